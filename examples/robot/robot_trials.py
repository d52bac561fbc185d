"""Spoken trials through a real server, judged from the simulator and not from what the agent says."""

import argparse
import asyncio
import random
import socket
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import uvicorn
from robot_agent import agent, agent_for
from robot_caller import Caller, calling, spoken, until
from robot_simulation import SimulatedDesk
from robot_skills import Robot
from robot_strategies import has_succeeded

from antiphon import Agent, CallInfo, create_app
from antiphon.testing import ScriptedModel, call

REQUEST = "Put the cup in the tray and the paper in the bin."
STEPS = [
    call("pick", thing="cup"),
    call("place", where="tray"),
    call("pick", thing="paper"),
    call("place", where="bin"),
]
SCRIPT = ScriptedModel(
    {"paper": call("move_things", cup_to="tray", paper_to="bin"), "": "Okay."}, jobs={"cup": STEPS}
)
Dial = Callable[[SimulatedDesk], AbstractAsyncContextManager[Caller]]


@asynccontextmanager
async def serving(scripted: bool, records: str) -> AsyncIterator[Dial]:
    desks: list[SimulatedDesk] = []

    def for_call(call: CallInfo) -> Agent:
        desk = desks[int(call.parameters["desk"])]
        return agent_for(Robot(desk, desk))

    served = replace(agent, for_call=for_call)
    app = create_app(replace(served, talker=SCRIPT) if scripted else served, data_dir=records)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))

    def dial(desk: SimulatedDesk) -> AbstractAsyncContextManager[Caller]:
        desks.append(desk)
        port = listener.getsockname()[1]
        return calling(f"ws://127.0.0.1:{port}/v1/realtime?antiphon=1&desk={len(desks) - 1}")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = asyncio.create_task(server.serve([listener]))
        await until(lambda: server.started or running.done(), 3600)
        try:
            yield dial
        finally:
            server.should_exit = True
            await running


def outcomes(caller: Caller) -> list[dict[str, Any]]:
    return [task for task in caller.seen("antiphon.task") if task["status"] != "running"]


def ending(caller: Caller) -> str:
    return next((task["status"] for task in outcomes(caller) if task["tool"] == "move_things"), "")


def heard(caller: Caller) -> list[str]:
    return [event["transcript"] for event in caller.seen("transcription.completed")]


async def tidy(dial: Dial, layout: int) -> bool:
    desk, request = SimulatedDesk(layout), spoken(REQUEST)
    async with dial(desk) as caller:
        _, asked = await caller.say(request)
        if await until(lambda: caller.seen("antiphon.task"), 60):
            await until(lambda: ending(caller), 180)
        success = ending(caller) == "done" and has_succeeded(desk)
        steps = [f"{task['tool']}{[*task['arguments'].values()]}" for task in outcomes(caller)]
        print(f"{layout}: {success}, {time.monotonic() - asked:.0f} s", heard(caller), *steps, *desk.faults)
    return success


async def interrupt(dial: Dial, layout: int, by_voice: bool) -> tuple[float, float, bool] | None:
    """Seconds to the last motion from the word's start and end, and whether the job was cancelled."""
    desk, stop = SimulatedDesk(layout), await asyncio.to_thread(spoken, "Stop!")
    async with dial(desk) as caller:
        await caller.type(REQUEST)
        if not await until(lambda: desk.path, 60):
            print(f"{layout}: the arm never started", heard(caller))
            return None
        await asyncio.sleep(random.Random(layout).uniform(0, 2.5))
        await until(lambda: time.monotonic() - desk.moved_at < 0.02, 60)
        if by_voice:
            began, ended = await caller.say(stop)
            await until(lambda: ending(caller), 10)
        else:
            began = ended = time.monotonic()
            caller.drop()
        await asyncio.sleep(1.5)  # an arm that sets off again is not still
        print(f"{layout}: {1000 * (desk.moved_at - ended):.0f} ms", heard(caller), *desk.faults)
        return desk.moved_at - began, desk.moved_at - ended, ending(caller) == "cancelled"


def summarise(name: str, seconds: list[float]) -> None:
    if seconds:
        median, p95, worst = 1000 * np.percentile(seconds, [50, 95, 100])
        print(f"{name}: median {median:.0f} ms, p95 {p95:.0f} ms, worst {worst:.0f} ms, of {len(seconds)}")


async def interruptions(dial: Dial, layouts: range, together: int) -> None:
    lines = asyncio.Semaphore(together)

    async def trial(layout: int, by_voice: bool) -> tuple[float, float, bool] | None:
        async with lines:
            return await interrupt(dial, layout, by_voice)

    stops = [*filter(None, await asyncio.gather(*(trial(layout, True) for layout in layouts)))]
    summarise("From the start of the word", [stop[0] for stop in stops])
    summarise("From its end", [stop[1] for stop in stops])
    print(f"{sum(stop[2] for stop in stops)} of {len(stops)} jobs were cancelled")
    drops = await asyncio.gather(*(trial(layout, False) for layout in layouts[::4]))
    summarise("From a dropped call", [drop[1] for drop in drops if drop])


async def main(given: argparse.Namespace, records: str) -> None:
    layouts = range(given.first, given.first + given.count)
    async with serving(given.scripted, records) as dial:
        if given.kind == "tidy":
            print(f"{sum([await tidy(dial, layout) for layout in layouts])} of {len(layouts)} succeeded")
        else:
            await interruptions(dial, layouts, given.together)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["tidy", "stop"])
    parser.add_argument("--first", type=int, default=0, help="the first layout's seed")
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--together", type=int, default=1, help="calls at a time, for stop")
    parser.add_argument("--scripted", action="store_true", help="with no language model")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(parser.parse_args(), folder))
