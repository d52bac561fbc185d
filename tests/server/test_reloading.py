import asyncio
import sys
from contextlib import asynccontextmanager

from app_server import until

from antiphon import load_agent
from antiphon.pipeline.chat import chat_at
from antiphon.pipeline.switchboard import Switchboard
from antiphon.server.reloading import Reloader
from antiphon.settings import Settings

AGENT = """
from pathlib import Path
from antiphon import Agent
from fakes import Model, Recogniser, Voice
import shop_words

echo = Model(lambda request: "info: " + " ".join(m.content for m in request.messages[-2:]), 0)
models = {"talker": echo, "asr": Recogniser(), "tts": Voice()}
agent = Agent(greeting=f"{shop_words.NAME} one.", **models, knowledge=[Path(__file__).parent / "facts"])
"""


@asynccontextmanager
async def reloading(folder):
    (folder / "facts").mkdir()
    (folder / "facts" / "hours.md").write_text("We open at nine.")
    (folder / "shop_words.py").write_text("NAME = 'Shop'")
    (file := folder / "agent.py").write_text(AGENT)
    settings, told = Settings(turn_scorer="none"), []
    switchboard = Switchboard(load_agent(file), settings, lambda call: None)

    async def save(name, text):
        count = len(told)
        (folder / name).write_text(text)
        await until(lambda: len(told) > count)
        return told[-1]

    async with switchboard.open(text_only=True), asyncio.TaskGroup() as tasks:
        watching = tasks.create_task(
            Reloader(file, lambda: (load_agent(file), settings), told.append).run(switchboard)
        )
        await asyncio.sleep(0.05)  # files' times are coarse
        yield switchboard, save
        watching.cancel()
    sys.modules.pop("shop_words", None)


async def greeting(switchboard):
    async with chat_at(switchboard) as chat:
        return (await chat.listen()).text


async def test_the_next_call_gets_each_edit_on_warm_models_and_an_error_keeps_the_old_agent(tmp_path):
    async with reloading(tmp_path) as (switchboard, save):
        first = switchboard.preparer
        async with chat_at(switchboard) as live:
            assert await save("agent.py", AGENT.replace("one", "two")) == "Reloaded agent.py"
            assert await greeting(switchboard) == "Shop two." and (await live.listen()).text == "Shop one."
        assert "agent.py, line 2" in await save("agent.py", "x = 1\nx +")
        assert await greeting(switchboard) == "Shop two."
        await save("agent.py", AGENT)
        await save("shop_words.py", "NAME = 'Mart'")
        assert await greeting(switchboard) == "Mart one."
        await save("facts/parking.md", "Parking is free behind the shop.")
        async with chat_at(switchboard) as chat:
            await chat.listen()
            await chat.send("Where is the parking?")
        assert "behind the shop" in str(first.served.agent.talker.requests)
        assert switchboard.preparer.served.models is first.served.models
