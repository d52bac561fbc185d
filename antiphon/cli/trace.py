"""`antiphon trace`."""

import json
import statistics
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

from antiphon.cli.calls import heading, open_records
from antiphon.errors import as_text

LABELS = 25  # the columns left of the bars
OVERHEARD = {
    "caller": "Caller's turns",
    "agent": "Agent's turns",
    "gap": "Gaps",
    "overlap": "Overlaps",
    "yield": "Time to yield",
}


def trace(call: Annotated[str, typer.Argument(help="A call's id, or `last`.")] = "last") -> None:
    """Draw a call's waterfall: where each turn's time went."""
    with open_records() as records:
        record = records.read(call)
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(heading(record), style="bold")
    events = [(event["kind"], event["data"]) for event in record["events"]]
    for kind, data in events:
        match kind:
            case "caller" | "typed":
                console.print(f"\nCaller: {as_text(data['text'])}")
            case "agent":
                cut = " [cut off]" if data["status"] == "cancelled" else ""
                console.print(f"Agent:  {as_text(data['heard'])}{cut}")
            case "withdrawn":
                console.print("(withdrawn)", style="dim")
            case "truncated":
                console.print(f"(heard only: {as_text(data['heard'])})", style="dim")
            case "task" if data["progress"] is None:
                arguments = json.dumps(data["arguments"], ensure_ascii=False) if data.get("arguments") else ""
                outcome = "in doubt" if data.get("in_doubt") else data["status"]
                console.print(f"Task:   {data['tool']} {outcome} {as_text(arguments)}".rstrip(), style="dim")
            case "trace":
                _draw(console, data)
            case "summed":
                _sum_up(console, data)
    for kind, label in OVERHEARD.items():
        if lengths := [data["ms"] for name, data in events if name == "overheard" and data["kind"] == kind]:
            console.print(f"{label:<15}{len(lengths):>3}, median {statistics.median(lengths):.0f} ms")
    console.print("\n█ in order   ▒ speculative: begun before the turn was judged to be over", style="dim")


def _sum_up(console: Console, summed: dict[str, Any]) -> None:
    console.print(f"\n{as_text(summed['summary'])}".rstrip())
    if summed["extracted"]:
        console.print(as_text(json.dumps(summed["extracted"], ensure_ascii=False)))
    for model, used in summed["usage"].items():
        amounts = [
            f"{round(amount, 6):,} {name.replace('_', ' ')}" for name, amount in used.items() if amount
        ]
        console.print(f"{model}: {', '.join(amounts) or 'connected'}", style="dim")
    if summed["cost"] is not None:
        console.print(f"Cost: {summed['cost']:.4f}")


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
    if passages := turn.get("passages"):
        console.print(Text(f"  knowledge: {'; '.join(passages)}"))
    for name in turn.get("hidden", ()):
        console.print(f"  {name:<13}{'hidden':>9}", style="dim")
