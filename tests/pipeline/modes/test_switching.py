"""Several agents in one call."""

import asyncio

import pytest
from fakes import Model, Voice, fake_models, phone
from scripted import call, following, hear, statuses

from antiphon import Agent, ToolContext, tool

pytestmark = pytest.mark.looptime(noop_cycles=0)
PLAN = {
    word: [call(name)] for word, name in {"billing": "to_billing", "book": "book", "slow": "slow"}.items()
}


def desk(billing, *, history=True):
    @tool
    async def to_billing(context: ToolContext) -> str:
        """Pass the call on."""
        context.switch_agent(billing, history=history)
        return "Passing you on."

    @tool(confirm="Shall I book it?")
    async def book() -> str:
        """Book."""
        raise AssertionError("it had no consent")

    @tool(timeout=100)
    async def slow() -> str:
        """Take a while."""
        await asyncio.sleep(15)
        return "The slow job is finished."

    talker = Model(
        lambda r: "unknown" if any(word in r.messages[-1].content for word in PLAN) else "chat: Sure."
    )
    return fake_models(talker, reasoner=Model(following(PLAN))), Agent(
        instructions="Desk.", tools=[to_billing, book, slow]
    )


@tool
async def pay() -> None:
    """Pay."""


class CountingVoice(Voice):
    replies = 0

    def speak(self, phrases):
        self.replies += 1
        return super().speak(phrases)


@pytest.mark.parametrize("history", [True, False])
async def test_instructions_tools_voice_and_language_change(history):
    billing = Agent(instructions="Cobros.", tools=[pay], language="es", tts=CountingVoice())
    models, agent = desk(billing, history=history)
    async with phone(models, agent) as caller:
        await caller.say("secret billing please.")
        await hear(caller, "¿En qué puedo ayudarle?")
        assert caller.replies[-2] == "Passing you on." and billing.tts.replies
        await caller.say("hola amigo.")
        await hear(caller, "Sure.")
    system, *rest = (message.content for message in models.talker.requests[-1].messages)
    assert system.startswith("Cobros.") and "pay:" in system and "to_billing" not in system
    assert ("secret" in str(rest)) == history and models.asr.requests[-1][1].language == "es"
    assert caller.call.info.transcript[0] == ("caller", "secret billing please.")


@pytest.mark.parametrize("tools", [[pay], []])
async def test_consent_lapses_and_a_running_task_still_reports(tools):
    async with phone(*desk(Agent(greeting="Billing here.", tools=tools))) as caller:
        caller.type("slow")
        await asyncio.sleep(3)
        caller.type("book")
        await hear(caller, "Shall I book it?")
        caller.type("Can I have billing?")
        await hear(caller, "Billing here.")
        caller.type("Yes")
        await hear(caller, "The slow job is finished.")
        assert statuses(caller) == ["done", "declined", "done"]


async def test_an_agent_that_cannot_be_made_ready_leaves_the_call_where_it_was():
    models, agent = desk(Agent(for_call=lambda call: None))
    async with phone(models, agent) as caller:
        caller.type("billing")
        await caller.until(lambda: statuses(caller) == ["failed"])
        await asyncio.sleep(5)
        caller.type("Hello")
        await hear(caller, "Sure.")
    assert models.talker.requests[-1].messages[0].content.startswith("Desk.")
