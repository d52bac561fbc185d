"""`antiphon trace`."""

from contextlib import closing
from datetime import UTC
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

LABELS = 25  # the columns left of the bars


def trace(call: Annotated[str, typer.Argument(help="A call's id, or `last`.")] = "last") -> None:
    """Draw a call's waterfall: where each turn's time went."""
    from antiphon.server.records import Records
    from antiphon.settings import load_settings

    with closing(Records(load_settings({}).data_dir)) as records:
        row, events = records.read(call)
    console = Console(markup=False, highlight=False, emoji=False)
    started = row.started.replace(tzinfo=UTC).astimezone()
    console.print(f"{row.id}  {started:%Y-%m-%d %H:%M:%S}  {row.transport}", style="bold")
    for kind, data in events:
        match kind:
            case "caller" | "typed":
                console.print(f"\nCaller: {data['text']}")
            case "agent":
                console.print(
                    f"Agent:  {data['heard']}{' [cut off]' if data['status'] == 'cancelled' else ''}"
                )
            case "withdrawn":
                console.print("(withdrawn)", style="dim")
            case "task" if data["progress"] is None:
                console.print(f"Task:   {data['tool']} {data['status']}", style="dim")
            case "trace":
                _draw(console, data)
    console.print("\n█ in order   ▒ speculative: begun before the turn was judged to be over", style="dim")


def _draw(console: Console, turn: dict[str, Any]) -> None:
    overlaps = turn["overlaps"][-4:]
    first = min([0, *(span["start_ms"] for span in overlaps)])
    scale = max(console.width - LABELS - 2, 10) / max(turn["gap_ms"] - first, 1)
    draft = "draft kept" if turn["draft_hit"] else "no draft kept"
    summary = (
        f"  Turn {turn['turn']}: gap {turn['gap_ms']} ms, {draft}, {turn['wasted_tokens']} tokens wasted"
    )
    console.print(summary, style="bold")
    for span in overlaps + turn["spans"]:
        start, end = (round((span[edge] - first) * scale) for edge in ("start_ms", "end_ms"))
        bar = ("▒" if span["speculative"] else "█") * max(1, end - start)
        label = f"  {span['name']:<13}{span['end_ms'] - span['start_ms']:>6} ms "
        console.print(Text.assemble(label, " " * start, (bar, "cyan")), no_wrap=True, overflow="crop")
