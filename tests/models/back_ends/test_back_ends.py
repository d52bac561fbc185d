"""What every back end must do, against stand-ins. Hermes has a file of its own."""

import asyncio
import logging

import pytest
from back_end_stand_ins import Bridge, OpenCode, OpenSquilla
from back_end_support import KEY, Caller, hear, run, started
from fakes import Model, fake_models, phone
from loopback_provider import Json, LoopbackProvider
from scripted import routing

from antiphon import Agent
from antiphon.errors import AntiphonError
from antiphon.events import TaskChanged
from antiphon.models.protocols import ModelError, Question
from antiphon.models.registry import open_models
from antiphon.settings import Settings


@pytest.fixture(params=[OpenCode, OpenSquilla, Bridge])
async def server(request):
    async with request.param() as server:
        yield server


@pytest.fixture
async def agent(server):
    async with started(server.name, server.url) as agent:
        yield agent


async def test_only_the_answer_is_spoken_and_only_the_new_turn_is_sent(server, agent):
    await agent.check()
    caller = Caller()
    assert await hear(agent, caller=caller, title="A title") == "Looking."
    assert "Be brief." in getattr(server, "system", server.messages[0])
    await hear(agent, "And then", caller, session_id="s0", is_briefed=True)
    assert server.messages[1] == "And then" and caller.sessions == ["s0", "s0"]
    assert server.titles == {"s0": "A title"} and not server.stopped.is_set()


@pytest.mark.parametrize("answer", ["yes", "no"])
async def test_an_approval_is_asked_of_the_caller(server, agent, answer):
    caller = Caller(answer)
    assert await hear(agent, "Tidy carefully", caller) == "Looking.\nDone."
    assert caller.questions == [Question("Shall I go ahead with rm -r old?", approval=True)]
    assert server.decisions == [getattr(server, answer)]


async def test_closing_stops_the_turn(server, agent):
    await anext(texts := run(agent, "Tidy forever"))
    await texts.aclose()
    await asyncio.wait_for(server.stopped.wait(), 5)


async def test_cancelling_stops_a_turn_that_has_yet_to_begin(server, agent):
    server.may_begin.clear()
    hearing = asyncio.create_task(hear(agent, "Tidy forever"))
    await server.arrived.wait()
    hearing.cancel()
    await asyncio.sleep(0.05)
    server.may_begin.set()
    await asyncio.wait_for(server.stopped.wait(), 5)
    await asyncio.wait([hearing])


async def test_a_long_transcript_loses_its_start(server, agent):
    await hear(agent, missed=f"first {'word ' * 50_000}last")
    [message] = server.messages
    assert "first" not in message and "last" in message and message.endswith("Tidy up")


async def test_a_failure_is_explained_without_the_key(server, agent, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(ModelError, match="failed: No credit") as failure:
        await hear(agent, "Tidy badly")
    shown = f"{failure.value} {caplog.text}"
    assert KEY[-12:] not in shown and server.authorization.split()[1] not in shown


async def test_a_lost_conversation_is_a_failure(agent):
    with pytest.raises(ModelError, match=r"(?i)not found"):
        await hear(agent, session_id="lost")


@pytest.mark.parametrize("key", ["", "a-wrong-key"])
async def test_a_wrong_key_is_named(server, key):
    async with started(server.name, server.url, key) as agent:
        for attempt in hear(agent), agent.check():
            with pytest.raises(ModelError, match="check reasoner_key"):
                await attempt


@pytest.mark.parametrize("name", ["hermes", "opencode", "opensquilla", "bridge"])
async def test_a_redirect_is_not_followed(name):
    async with LoopbackProvider() as server, LoopbackProvider() as elsewhere:
        url = elsewhere.url.replace("http", "ws") if name == "opensquilla" else elsewhere.url
        server.unscripted = Json(307, {}, headers=f"Location: {url}/\r\n")
        async with started(name, server.url) as agent:
            with pytest.raises(ModelError):
                await hear(agent)
    assert server.received and not elsewhere.received


async def test_hanging_up_stops_a_turn_that_awaits_approval():
    async with Bridge() as server, started("bridge", server.url) as agent:
        async with phone(fake_models(Model(routing("task")), remote_agents={"bridge": agent})) as caller:
            caller.type("Tidy carefully")
            await caller.until(lambda: caller.all(TaskChanged))
        await asyncio.wait_for(server.stopped.wait(), 5)
    assert server.decisions == []


async def test_in_a_list_the_url_and_key_are_the_first_ones(monkeypatch):
    async with Bridge() as first, OpenCode() as second:
        monkeypatch.setenv("OPENCODE_BASE_URL", second.url)
        settings = Settings(reasoner="bridge:, opencode:", reasoner_url=first.url, reasoner_key=KEY)
        monkeypatch.delenv("OPENCODE_SERVER_PASSWORD", raising=False)
        async with open_models(settings, Agent(talker=Model()), text_only=True) as models:
            assert list(models.remote_agents) == ["bridge", "opencode"]
            await models.remote_agents["bridge"].check()
            with pytest.raises(ModelError, match="check OPENCODE_SERVER_PASSWORD"):
                await models.remote_agents["opencode"].check()


@pytest.mark.parametrize("names", [{"talker": "bridge:"}, {"reasoner": "opencode:,openai:m"}])
async def test_a_back_end_stands_in_for_no_model(names):
    agent = Agent() if "talker" in names else Agent(talker=Model())
    with pytest.raises(AntiphonError, match="can only be the reasoner"):
        async with open_models(Settings(**names), agent, text_only=True):
            pass
