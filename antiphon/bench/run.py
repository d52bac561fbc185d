"""Runs scenarios one after another, and reports them."""

import json
import os
import platform
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import psutil
from rich.console import Console

from antiphon.bench import report
from antiphon.bench.harness import Bench, Options
from antiphon.bench.report import Figure, Result, Row
from antiphon.bench.scenarios import noise, overlap, patience, reply, tasks
from antiphon.errors import AntiphonError, first_line

# They always run in this order, which restarts the fewest servers and gives `reply` a fresh one.
SCENARIOS: dict[str, Callable[[Bench], Awaitable[Result]]] = {
    "reply": reply.reply,
    "hesitation": patience.hesitation,
    "dictation": patience.dictation,
    "bargein": overlap.bargein,
    "overlap": overlap.overlap,
    "echo": overlap.echo,
    "noise": noise.noise,
    "overhead": reply.overhead,
    "curve": patience.curve,
    "routing": tasks.routing,
    "tasks": tasks.tasks,
}
PACKAGES = ["antiphon", "faster-whisper", "ctranslate2", "xllamacpp", "piper-tts", "onnxruntime", "aiortc"]


async def run(names: list[str], options: Options, tables: Console, progress: Console) -> Row:
    """Shows each scenario's table as it ends, and returns everything as JSON data."""
    known = [*SCENARIOS, "speech"]
    if unknown := [name for name in names if name not in known]:
        raise AntiphonError(f"Unknown scenario {unknown[0]!r}: choose from {', '.join(known)}")
    if options.out:
        try:
            options.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise AntiphonError(f"Cannot write to {options.out}: {first_line(error)}") from error
    everything: Row = _circumstances(options) | {"scenarios": {}}
    with tempfile.TemporaryDirectory(prefix="antiphon-bench-") as scratch:
        bench = Bench(options, options.out or Path(scratch), progress)
        try:
            for name in sorted(set(names), key=known.index):
                bench.scenario = name
                everything["scenarios"][name] = await (_speech if name == "speech" else _calls)(bench, tables)
                everything["servers"] = [
                    {
                        "name": server.name,
                        "ready_seconds": server.ready_seconds,
                        "resident_gb": server.resident_gb,
                    }
                    for server in bench.launcher.launched
                ]
                if options.out:  # after each scenario, so that an interrupted run keeps what it finished
                    (options.out / "bench.json").write_text(to_json(everything), encoding="utf-8")
        finally:
            await bench.launcher.only()
    return everything


def to_json(everything: Row) -> str:
    return json.dumps(everything, indent=1, default=str)


async def _calls(bench: Bench, tables: Console) -> Row:
    result = bench.results[bench.scenario] = await SCENARIOS[bench.scenario](bench)
    # A call that broke off is in no other figure, so it must show here.
    if failed := sum("failure" in row for row in result.trials):
        result.figures.append(Figure("Calls that failed", failed, at_most=0))
    synthetic = sum(row["synthetic"] for row in result.trials)
    result.notes.append(f"{len(result.trials)} calls, {synthetic} of them with synthetic clips.")
    report.show(bench.scenario, result, tables)
    return result.to_json()


async def _speech(bench: Bench, tables: Console) -> Row:
    from antiphon.bench import speech
    from antiphon.settings import load_settings

    await bench.launcher.only()
    figures: Row = await speech.run(load_settings({}), bench.options.out)
    speech.show(figures, tables)
    return figures


def _circumstances(options: Options) -> Row:
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "options": asdict(options),
        "settings": {
            name: value
            for name, value in os.environ.items()
            if name.startswith("ANTIPHON_") and not any(s in name for s in ("KEY", "TOKEN", "SECRET", "URL"))
        },
        "hardware": {
            "system": platform.platform(),
            "processor": platform.processor() or platform.machine(),
            "cores": psutil.cpu_count(),
            "memory_gb": round(psutil.virtual_memory().total / 1e9, 1),
        },
        "versions": {"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
    }
