"""`antiphon calls`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from antiphon.errors import AntiphonError, first_line

if TYPE_CHECKING:
    from antiphon.server.records import Records

app = typer.Typer(help="List and delete call records.", no_args_is_help=True)


@contextmanager
def open_records() -> Iterator["Records"]:
    from sqlalchemy.exc import SQLAlchemyError

    from antiphon.server.records import Records
    from antiphon.settings import load_settings

    with closing(Records(load_settings({}))) as records:
        try:
            yield records
        except SQLAlchemyError as error:
            raise AntiphonError(f"Cannot use the call records: {first_line(error)}") from None


def heading(call: dict[str, str]) -> str:
    """A call in one line. One that is still to be dialled has neither a start nor a transport."""
    started = datetime.fromisoformat(call.get("started") or call["at"]).astimezone()
    return f"{call['id']}  {started:%Y-%m-%d %H:%M:%S}  {call.get('transport', '-')}  {call['status']}"


@app.command("list")
def list_calls(limit: Annotated[int, typer.Option(min=1, max=10**6, help="How many.")] = 20) -> None:
    """List the latest calls."""
    with open_records() as records:
        for call in records.recent(limit):
            typer.echo(heading(call))


@app.command()
def delete(calls: Annotated[list[str], typer.Argument(help="Calls' ids.")]) -> None:
    """Delete all that is kept of calls: words, timings and audio."""
    with open_records() as records:
        for call in calls:
            typer.echo(f"Deleted {records.delete(call)}")
