"""Runs scenarios one after another, and reports them."""

import asyncio
import json
import os
import platform
import re
import signal
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from statistics import mean

import psutil
from rich.console import Console

from antiphon.bench import html_report, modes, report
from antiphon.bench.harness import Bench, Options
from antiphon.bench.peers.lineup import REQUIREMENTS
from antiphon.bench.report import FAILED, Figure, Result
from antiphon.bench.scenarios import (
    ablation,
    dialogues,
    engine,
    flood,
    floor,
    hearing,
    hosted,
    interpreter,
    lastword,
    load,
    noise,
    overlap,
    patience,
    phone,
    relay,
    reply,
    search,
    selfcheck,
    soak,
    tasks,
    values,
)
from antiphon.bench.stats import Row, column
from antiphon.errors import AntiphonError, first_line
from antiphon.models.runtime.worker import usable_cores
from antiphon.settings import load_settings

# They always run in this order, which restarts the fewest servers and gives `reply` a fresh one.
SCENARIOS: dict[str, Callable[[Bench], Awaitable[Result]]] = {
    "selfcheck": selfcheck.selfcheck,
    "reply": reply.reply,
    "lastword": lastword.lastword,
    "hesitation": patience.hesitation,
    "bargein": overlap.bargein,
    "overlap": overlap.overlap,
    "dictation": patience.dictation,
    "pauses": patience.pauses,
    "details": values.details,
    "noise": noise.noise,
    "noisy": hearing.noisy,
    "menu": hearing.menu,
    "echo": overlap.echo,
    "floor": floor.floor,
    "engine": engine.engine,
    "ablation": ablation.ablation,
    "capacity": load.capacity,
    "hosted": hosted.hosted,
    "hosted-load": load.hosted_load,
    "load": load.load,
    "soak": soak.soak,
    "flood": flood.flood,
    "overhead": reply.overhead,
    "relay": relay.relay,
    "curve": patience.curve,
    "routing": tasks.routing,
    "tasks": tasks.tasks,
    "values": values.values,
    "dialogues": dialogues.dialogues,
    "answers": dialogues.answers,
    "interpreter": interpreter.interpreter,
    "phone": phone.phone,
    "search": search.search,
}
SECRETS = ("KEY", "TOKEN", "SECRET", "PASS", "URL", "DATABASE", "AUTH", "OPTIONS")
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
            with _stopping_on_sigterm():
                for name in sorted(set(names), key=known.index):
                    bench.scenario = name
                    measure = _speech if name == "speech" else _calls
                    everything["scenarios"][name] = await measure(bench, tables)
                    everything["servers"] = [
                        {
                            "name": p.system.name,
                            "ready_seconds": p.ready_seconds,
                            "resident_gb": p.resident_gb,
                        }
                        for p in bench.launcher.launched
                    ]
                    everything["interrupted"] = bench.interrupted
                    if options.out:  # after each scenario, so that an interrupted run keeps what it finished
                        (options.out / "bench.json").write_text(to_json(everything), encoding="utf-8")
                        html_report.write(everything, options.out / "report.html")
                    if bench.interrupted:
                        break
        except asyncio.CancelledError:
            everything["interrupted"] = True
        finally:
            await bench.launcher.only()
            await bench.lineup.close()
    return everything


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """As on Ctrl-C, so that a CI job's time limit leaves a report and no servers."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    before = signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def to_json(everything: Row) -> str:
    return json.dumps(everything, indent=1, default=str)


async def _calls(bench: Bench, tables: Console) -> Row:
    scenario = SCENARIOS[bench.scenario]
    if "sip" in bench.options.transports:
        from antiphon.bench.sip import reply_over_sip as scenario
    result = bench.results[bench.scenario] = await scenario(bench)
    # A call that broke off is in no other figure, so it must show here.
    if failed := sum("failure" in row for row in result.trials):
        result.figures.append(Figure(FAILED, failed, at_most=0))
    synthetic = sum(row.get("synthetic", False) for row in result.trials)
    result.notes.append(f"{len(result.trials)} trials, {synthetic} of them with synthetic clips.")
    if any(waiting := column(result.trials, "waiting_cpu")):
        result.notes.append(
            f"The systems whose turn it was not used {mean(waiting):.1%} of a core between them."
        )
    result.notes += modes.notes(bench.options.modes)
    if bench.interrupted:
        result.notes.append("The run was interrupted, so these are only the trials that it had finished.")
    result.subject = result.trials[0].get("system", "") if result.trials else ""
    report.show(bench.scenario, result, tables)
    return result.to_json()


async def _speech(bench: Bench, tables: Console) -> Row:
    from antiphon.bench import speech

    await bench.launcher.only()
    figures: Row = await speech.run(load_settings({}), bench.options.out)
    speech.show(figures, tables)
    return figures


def _circumstances(options: Options) -> Row:
    settings = load_settings({})
    urls = [url.partition("?")[0] for url in options.urls]  # a query may hold a key
    pins = [
        pin.split("==") for peer, pins in REQUIREMENTS.items() if peer in str(options.peers) for pin in pins
    ]
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "options": asdict(options) | {"urls": urls, "transport": options.transport},
        "settings": {
            name: value
            for name, value in os.environ.items()
            if name.startswith("ANTIPHON_") and not any(secret in name for secret in SECRETS)
        },
        "models": {"asr": settings.asr, "talker": settings.talker, "tts": settings.voice},
        "hardware": {
            "system": platform.platform(),
            "processor": _processor(),
            "cores": psutil.cpu_count(),
            "usable_cores": usable_cores(),
            "memory_gb": round(psutil.virtual_memory().total / 1e9, 1),
        },
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in PACKAGES}
        | dict(pin for pin in pins if len(pin) == 2),
    }


def _processor() -> str:
    """On Linux, `platform` gives only the architecture."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return model[1] if model else platform.processor() or platform.machine()
