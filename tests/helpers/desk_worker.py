"""A server whose model and write can be made to hang, so that it can be killed at either."""

import asyncio
from pathlib import Path

from desk_support import SECRET
from fakes import fake_models

from antiphon import Agent, ToolContext, Webhook, tool
from antiphon.records import jobs
from antiphon.server import serving
from antiphon.settings import load_settings
from antiphon.testing import ScriptedModel, call
from antiphon.unattended import desk, runner

jobs.LEASE, runner.SIGN_OF_LIFE, desk.SWEEP = 3, 0.2, 0.2


def note(line):
    with Path("log").open("a") as log:
        log.write(f"{line}\n")
    return Path(f"hang at {line.split()[0]}").exists()


@tool
async def look(context: ToolContext) -> None:
    await asyncio.sleep(1000 * note(f"look {context.call.event.content}"))


@tool(confirm="Shall I pay?")
async def pay() -> None:
    await asyncio.sleep(1000 * note("pay"))


JOBS = {"second": [call("look")], "invoice": [call("pay"), call("look")], "": [call("look")]}


async def main():
    model = ScriptedModel({}, jobs=JOBS)
    agent, settings = Agent(tools=[look, pay], sources=[Webhook("shop", SECRET)]), load_settings({})
    with serving.listen(settings) as listener:
        async with serving.running(agent, settings, listener, fake_models(reasoner=model)):
            print(serving.url_of(settings, listener), flush=True)
            await asyncio.Event().wait()


asyncio.run(main())
