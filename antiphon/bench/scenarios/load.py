"""Many calls in one process: `load` with stand-ins of known delay, and `capacity` with the real models."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import replace

import psutil

from antiphon.bench import synthetic
from antiphon.bench.corpus import Sample
from antiphon.bench.crowd import Utterance, crowd
from antiphon.bench.harness import Bench
from antiphon.bench.launcher import Server, cpu_seconds, go_quiet
from antiphon.bench.report import Figure, Result, titled
from antiphon.bench.scenarios.reply import ending_abruptly
from antiphon.bench.stats import Row, column, ms, percentile, where
from antiphon.errors import AntiphonError

CALLS = {"ws": 30, "webrtc": 6}
TITLES = {"ws": "WebSocket", "webrtc": "WebRTC"}
TURNS = 6
ARRIVALS = 4  # seconds over which the calls begin, so that their turns do not fall together
CROWDS = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32]
SLOWDOWN = 1.5


async def fixed_delay_server(bench: Bench) -> tuple[Server, Utterance]:
    """Real VAD, and one short order for every turn, so that only the load can move a gap."""
    # The silence is shorter than the stand-ins' delays, so that no lateness can hide inside it.
    variables = {"ANTIPHON_TURN_SCORER": "none", "ANTIPHON_FIXED_SILENCE": "0.3"}
    system = bench.system("under_load", models="fixed_delays", **variables)
    [server] = await bench.servers(system)
    return server, Utterance(ending_abruptly(_order()))


async def load(bench: Bench) -> Result:
    return await _under_load(bench, *await fixed_delay_server(bench), bench.options.transports or CALLS)


async def hosted_load(bench: Bench) -> Result:
    """Every model is behind its real adapter. Their stand-ins and the callers share the machine."""
    bench.needs_own_servers()
    [server] = await bench.servers(bench.hosted_system("all_hosted", "deepgram:flux-general-en"))
    assert server.process
    idle = server.process.resident_bytes() / 1e6
    result = await _under_load(bench, server, Utterance(_order()), bench.options.transports or ["ws"])
    result.figures += [
        Figure("Ready after", server.process.ready_seconds, "s", at_most=3),
        Figure("Resident when ready", idle, "MB", at_most=400),
        Figure("Resident after the calls", server.process.resident_bytes() / 1e6, "MB", at_most=400),
    ]
    return result


def _order() -> Sample:
    return synthetic.corpus("request", 1)[0]


async def _under_load(bench: Bench, server: Server, order: Utterance, ways: Iterable[str]) -> Result:
    result = Result([], [], ["A frame is late if the player has run dry. CPU is in % of one core."])
    for way in ways:
        count, turns = bench.options.calls or CALLS[way], [order] * (bench.options.clips or TURNS)
        alone, lone_costs = await _together(
            bench, replace(server, name=f"{way} alone", transport=way), [turns]
        )
        rows, costs = await _together(
            bench, replace(server, name=f"{way} {count}", transport=way), [turns] * count
        )
        result.trials += alone + rows
        usual, slow = percentile(alone, "gap_ms", 95), percentile(rows, "gap_ms", 95)
        figures = [
            Figure("calls at once", count, at_least=CALLS[way]),
            Figure("gap p95, one call", usual, "ms"),
            Figure("gap p50", percentile(rows, "gap_ms"), "ms"),
            Figure("gap p95", slow, "ms"),
            Figure("gap p95 above one call's", usual and slow and slow - usual, "ms", at_most=100),
            Figure("late frames", _late(rows), "%", at_most=0.1),
            Figure("the callers' own CPU", costs["callers_cpu"], "%"),
            Figure("the callers' own worst lag", costs["callers_lag_ms"], "ms"),
        ]
        if server.process:
            grown = costs["resident_mb"] - lone_costs["resident_mb"]
            figures += [
                Figure("CPU, one call", lone_costs["cpu"], "%"),
                Figure("CPU for each call", costs["cpu"] / count, "%", better="lower"),
                Figure("memory for each further call", grown / max(count - 1, 1), "MB"),
            ]
        result.figures += titled(TITLES[way], figures)
    return result


async def capacity(bench: Bench) -> Result:
    if bench.options.stand_ins:
        raise AntiphonError("`capacity` measures the real models. `load` is the one with stand-ins")
    orders = [Utterance(clip) for clip in bench.clips("request", 4)]
    [server] = await bench.servers(bench.system())
    note = f"Held: every turn is answered, and the gap's p50 and p95 are within {SLOWDOWN} times one call's."
    result, held = Result([], [], [note]), 0
    for count in CROWDS:
        # Every call says the same orders, each starting from another.
        scripts = [orders[index % len(orders) :] + orders[: index % len(orders)] for index in range(count)]
        rows, costs = await _together(bench, replace(server, name=f"{count} at once"), scripts)
        result.trials += rows
        gaps = {f"Gap p{rank}, ms": percentile(rows, "gap_ms", rank) for rank in (50, 95)}
        result.table.append(
            {"Calls": count, **gaps, "Late frames, %": _late(rows), "CPU, %": costs.get("cpu")}
        )
        if where(rows) != rows or any(
            gap > SLOWDOWN * result.table[0][name] for name, gap in gaps.items() if gap
        ):
            break
        held = count
    result.figures.append(Figure("Calls held", held, better="higher"))
    return result


async def _together(bench: Bench, server: Server, scripts: list[list[Utterance]]) -> tuple[list[Row], Row]:
    """A call for each script, and what they cost between the last arrival and the first departure."""
    watched = {"callers_cpu": [psutil.Process()]} | ({"cpu": server.process.tree()} if server.process else {})
    await go_quiet()
    with bench.progress.status(f"{bench.scenario}: {server.name}"):
        async with crowd() as callers, asyncio.TaskGroup() as group:
            calls: list[asyncio.Task[list[Row]]] = []
            for script in scripts:
                await asyncio.sleep(ARRIVALS / len(scripts) * bool(calls))
                calls.append(group.create_task(callers.call(server, script)))
            began, before = time.monotonic(), {name: cpu_seconds(tree) for name, tree in watched.items()}
            await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
            seconds = time.monotonic() - began
            costs = {
                name: 100 * (cpu_seconds(tree) - before[name]) / seconds for name, tree in watched.items()
            }
            costs["resident_mb"] = server.process.resident_bytes() / 1e6 if server.process else 0
    rows = [{"system": server.name, "call": i} | row for i, call in enumerate(calls) for row in call.result()]
    bench.progress.print(f"{bench.scenario} {server.name}: gaps {column(rows, 'gap_ms')[:30]}", markup=False)
    return rows, costs | {"callers_lag_ms": ms(callers.worst_lag)}


def _late(rows: list[Row]) -> float | None:
    frames = sum(column(rows, "frames"))
    return 100 * sum(column(rows, "late_frames")) / frames if frames else None
