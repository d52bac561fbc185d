"""What a talker claims is settled before it is played."""

import asyncio

import pytest
from fakes import Model, fake_models, phone, small
from scripted import ACK, Diary, call, calling, following, news

from antiphon import Agent, ToolError, tool

pytestmark = pytest.mark.looptime(noop_cycles=0)


def judged(verdict, otherwise):
    return lambda request: verdict if request.conversation.endswith("/judge") else otherwise(request)


@pytest.mark.parametrize("words", ["I have booked 4 tickets.", "Sure. I'll send that now.", "It's all set"])
@pytest.mark.parametrize("verdict", ["yes", RuntimeError("down")])
async def test_no_word_of_a_false_claim_or_promise_is_played(words, verdict):
    async with calling(Diary().tools, judged([verdict], lambda _: "Not yet."), f"chat: {words}") as caller:
        await caller.say("Do it for me.")
        await asyncio.sleep(8)
    assert caller.replies[0].removesuffix(ACK).strip() in ("", "Sure.", "It's")
    assert caller.replies[1:] == ["Not yet."]


@pytest.mark.parametrize(
    ("verdict", "calls", "heard"),
    [
        ("yes", [], "Sure. Sorry, I can't do that."),
        ("no", [], "Sure. I have booked Monday."),
        ("yes", [call("book", day="Monday")], "Sure. Shall I book Monday for you?"),
    ],
)
async def test_a_hosted_reasoners_false_claim_is_not_played_and_its_call_is_made(verdict, calls, heard):
    reasoner = following({"Monday": ["Sure. I have booked Monday. ", "Enjoy." * bool(calls), *calls]})
    async with calling(Diary().tools, judged(verdict, reasoner)) as caller:
        await caller.say("Monday please.")
        await asyncio.sleep(12)
    assert " ".join(reply.strip() for reply in caller.replies[1:]) == heard


async def test_a_failed_write_is_not_reported_as_done():
    @tool(confirm="Shall I?")
    async def pay() -> None:
        raise ToolError("The card was refused.")

    def reasoner(request):
        return "It has been paid." if news(request)[0] else following({"Pay": [call("pay")]})(request)

    async with calling([pay], judged("yes", reasoner)) as caller:
        for words in "Pay it.", "Yes.":
            caller.type(words)
            await asyncio.sleep(8)
    assert "paid" not in " ".join(caller.replies) and caller.replies[-1].endswith("The card was refused.")


async def test_a_true_answer_that_only_looks_like_a_claim_is_whole():
    answer = "A table can be booked for up to eight. Shall I?"
    async with calling(Diary().tools, judged("no", lambda _: []), f"info: {answer}") as caller:
        await caller.say("How big are the tables?")
        await asyncio.sleep(8)
    assert caller.replies == [answer]


@pytest.mark.parametrize(
    ("written", "verdict", "again", "heard"),
    [
        ("We are at 123 Mill Street.", "yes", " Mill Street.", "We are at Mill Street."),
        (
            "It costs $4.50 today.",
            "yes",
            " five dollars.",
            "It costs … Sorry, I don't have that information.",
        ),
        ("Water boils at 100 degrees.", "no", "", "Water boils at 100 degrees."),
        ("We close at 5:30 pm.", "yes", "", "We close at 5:30 pm."),
    ],
)
async def test_a_small_talker_invents_no_number_about_the_business(written, verdict, again, heard):
    talker = Model(judged(verdict, lambda request: [again] if request.grammar else [*written]))
    agent = Agent(instructions="The shop is on Mill Street, and closes at 17:30.")
    async with phone(fake_models(small(talker)), agent) as caller:
        await caller.say("Tell me please.")
        assert await caller.hear_reply() == heard


@pytest.mark.parametrize(
    ("kind", "heard"), [("progress", "I'm still working on that."), ("other", f"It is {ACK}")]
)
async def test_a_small_talker_makes_up_no_result_of_work_under_way(kind, heard):
    def reasoner(request):
        if request.conversation.endswith("/judge"):
            return kind if "Under way" in request.messages[-1].content else "no"
        return following({"Monday": [call("find", day="Monday", seconds=60)]})(request)

    talker = Model(
        lambda request: "find" if "Monday" in request.messages[-1].content else "info: It is 25 degrees."
    )
    models = fake_models(small(talker), reasoner=Model(reasoner))
    async with phone(models, Agent(tools=Diary().tools)) as caller:
        for words in "Look up Monday.", "Any luck?":
            caller.type(words)
            await asyncio.sleep(3)
    assert caller.replies[1] == heard
