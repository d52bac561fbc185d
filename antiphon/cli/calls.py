"""`antiphon calls`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError

from antiphon.cli import options
from antiphon.errors import AntiphonError, as_text, first_line

if TYPE_CHECKING:
    from antiphon.records.store import Records

app = typer.Typer(help="List, export, delete and adopt call records.", no_args_is_help=True)


@contextmanager
def open_records() -> Iterator["Records"]:
    from sqlalchemy.exc import SQLAlchemyError

    from antiphon.records.store import Records
    from antiphon.settings import load_settings

    # Reading must expire nothing: this folder's `retention_days` is not for other agents' calls.
    with Records(load_settings({}).model_copy(update={"retention_days": None})) as records:
        try:
            yield records
        except SQLAlchemyError as error:
            raise AntiphonError(f"Cannot use the call records: {first_line(error)}") from None


def heading(call: dict[str, str]) -> str:
    """A call in one line. One that is still to be dialled has neither a start nor a transport."""
    started = datetime.fromisoformat(call.get("started") or call["at"]).astimezone()
    return f"{call['id']}  {started:%Y-%m-%d %H:%M:%S}  {call.get('transport', '-')}  {call['status']}"


@app.command("list")
def list_calls(
    q: Annotated[str, typer.Argument(metavar="[WORDS]", help="Only the calls that have all of these.")] = "",
    day: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="In this machine's zone.")] = None,
    number: Annotated[str, typer.Option(help="Any part of the other side's number.")] = "",
    direction: Annotated[str | None, typer.Option(help="inbound, outbound or event.")] = None,
    outcome: Annotated[str, typer.Option(help="As listed, such as caller_left or busy.")] = "",
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="How many.")] = 20,
) -> None:
    """List the latest calls, or search them."""
    from antiphon.records.search import Search

    try:
        search = Search.model_validate(
            {"q": q, "day": day, "number": number, "direction": direction, "outcome": outcome}
        )
    except ValidationError as error:
        raise AntiphonError("Bad {loc[0]}: {msg}".format(**error.errors()[0])) from None
    with open_records() as records:
        for call in records.recent(limit, search=search):
            parts = heading(call), call["ended_as"], call["number"], call.get("excerpt")
            typer.echo(as_text("  ".join(filter(None, parts))))


@app.command()
def export(call: Annotated[str, typer.Argument(help="A call's id, or `last`.")] = "last") -> None:
    """Print a call as a scenario for `antiphon test`."""
    from antiphon.testing.export import scenario_of

    with open_records() as records:
        typer.echo(scenario_of(records.read(call)).encode(), nl=False)


@app.command()
def delete(calls: Annotated[list[str], typer.Argument(help="Calls' ids.")]) -> None:
    """Delete all that is kept of calls: words, timings and audio."""
    with open_records() as records:
        for call in calls:
            typer.echo(f"Deleted {records.delete(call)}")


@app.command()
def adopt(
    agent_file: options.AgentFile = None,
    former: Annotated[
        str | None, typer.Option("--from", help="Its former name or path. Default: the calls that have none.")
    ] = None,
) -> None:
    """Give an agent the calls that it had before it was moved, or before calls had owners."""
    from antiphon.settings import default_name

    name = options.configure(agent_file, None)[1].agent_name or default_name(agent_file)
    with open_records() as records:
        typer.echo(f"{records.adopt(name, former)} calls now belong to {name}")
