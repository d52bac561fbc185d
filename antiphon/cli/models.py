"""`antiphon models`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from antiphon.cli import options
from antiphon.errors import AntiphonError

app = typer.Typer(help="Fetch the local models ahead of time, or list them.", no_args_is_help=True)

Names = Annotated[
    list[str] | None,
    typer.Argument(help="provider:model names, or an agent file. Default: the configured models."),
]


@app.command()
def pull(names: Names = None) -> None:
    """Download and convert models, so that they work offline."""
    for name, fetch in _local_models(names):
        typer.echo(f"{name}  {fetch(name.partition(':')[2])}")


@app.command("list")
def list_models(names: Names = None) -> None:
    """Show whether each model is ready, without using the network."""
    from antiphon.models import hub

    table = Table("Model", "Ready", "Size", box=None)
    with hub.cached_only():
        for name, fetch in _local_models(names):
            try:
                path = fetch(name.partition(":")[2])
            except AntiphonError:
                table.add_row(name, "no", "")
            else:
                size = sum(file.stat().st_size for file in [path, *path.glob("*")])
                table.add_row(name, "yes", f"{size / 1e6:,.0f} MB")
    Console(markup=False, emoji=False).print(table)


def _local_models(names: list[str] | None) -> Iterator[tuple[str, Callable[[str], Path]]]:
    from antiphon.models.llama import fetch_llama
    from antiphon.models.piper import fetch_piper
    from antiphon.models.registry import scorer_name, split_names
    from antiphon.models.turn_scorers import fetch_smart_turn
    from antiphon.models.whisper import fetch_whisper

    fetchers = {
        "whisper": fetch_whisper,
        "local": fetch_llama,
        "piper": fetch_piper,
        "smart-turn": fetch_smart_turn,
    }
    if not names or names[0].endswith(".py"):
        _, settings = options.configure(Path(names[0]) if names else None, None)
        scorer = scorer_name(settings, split_names(settings.talker)[0])
        smart_turn = settings.smart_turn and f"smart-turn:{settings.smart_turn}"
        configured = (settings.asr, settings.talker, settings.reasoner, scorer, settings.voice, smart_turn)
        names = [
            n for n in split_names(",".join(filter(None, configured))) if n.partition(":")[0] in fetchers
        ]
    for name in dict.fromkeys(names):
        if (provider := name.partition(":")[0]) not in fetchers:
            raise AntiphonError(f"Unknown model {name!r}: use whisper:MODEL, local:MODEL or piper:VOICE")
        yield name, fetchers[provider]
