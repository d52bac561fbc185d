"""The recovery rules, on scripted models and a simulated clock."""

import asyncio
import math

import pytest

from antiphon.models.llm import trimming
from antiphon.models.llm.resilient import THINKING_ROOM, Resilient
from antiphon.models.protocols import Message, ModelError, Request, ToolCall
from antiphon.models.runtime.failures import WRITING_CALL, CapRefused, ContextFull, CutShort
from antiphon.models.runtime.rota import REST
from antiphon.voice.think_tags import Thinking

pytestmark = pytest.mark.looptime

SYSTEM = Message("system", "Be brief.")
HELLO = Request((SYSTEM, Message("user", "Hello")))
BOOK = ToolCall("call_1", "book", "{}")
DOWN = ModelError("down")


class Scripted:
    """Each reply is a list of deltas to yield, seconds to wait and errors to raise."""

    def __init__(self, *replies, name="scripted"):
        self.replies = list(replies)
        self.requests = []
        self.name = name

    def __str__(self):
        return self.name

    async def stream(self, request):
        self.requests.append(request)
        for step in self.replies.pop(0):
            if isinstance(step, Exception):
                raise step
            if isinstance(step, float):
                await asyncio.sleep(step)
            else:
                yield step


class Small:
    """Has room for a fixed number of messages."""

    def __init__(self, room):
        self.room = room
        self.refusals = 0

    async def stream(self, request):
        if len(request.messages) > self.room:
            self.refusals += 1
            raise ContextFull("full")
        self.messages = request.messages
        yield "Hi"


def resilient(*models, first=2.0, gap=1.0):
    return Resilient(models, first_token_timeout=first, gap_timeout=gap)


async def read(model, request=HELLO):
    return [delta async for delta in model.stream(request)]


def conversation(turns, name="call"):
    messages = [SYSTEM]
    for turn in range(turns):
        messages += [Message("user", f"Question {turn}"), *tool_use(turn), Message("assistant", "Done.")]
    return Request((*messages, Message("user", "And now?")), conversation=name)


def tool_use(number):
    call = ToolCall(f"call_{number}", "find", "{}")
    return Message("assistant", "", (call,)), Message("tool", "A result", tool_call_id=call.id)


@pytest.mark.parametrize("split", [list, lambda text: [text]], ids=["by letter", "at once"])
@pytest.mark.parametrize(
    ("said", "again", "whole"),
    [
        ("Yes, we open at", " nine.", "Yes, we open at nine."),
        ("Yes, we open at", "Yes, we open at nine.", "Yes, we open at nine."),
        ("Yes, we open at", "we open at nine.", "Yes, we open at nine."),
        ("Yes, we open at ", "Yes, we open at nine.", "Yes, we open at nine."),
        (" Yes, we op", " Yes, we open.", " Yes, we open."),
        ("\nYes, we op", "\n\nYes, we open.", "\nYes, we open."),
        ("Yes, we open at", "Yes, we open at", "Yes, we open at"),
        ("Yes, we open at", "Yes, we", "Yes, we open at"),
        ("Dial five five five", " five five five six", "Dial five five five five five five six"),
        ("We open early. ", "We open on Sundays too.", "We open early. We open on Sundays too."),
        ("Ask if you can call ", "you", "Ask if you can call you"),
        ("No", " not today.", "No not today."),
    ],
)
async def test_a_continuation_may_repeat_the_text_or_not(said, again, whole, split):
    model = Scripted([said, CutShort()], split(again))
    assert "".join(await read(resilient(model))) == whole
    assert model.requests[1].messages == (*HELLO.messages, Message("assistant", said))


async def test_a_requests_own_prefill_is_extended_and_never_yielded():
    model = Scripted(["We open", " at", CutShort()], ["We open at", " nine."])
    request = Request((*HELLO.messages, Message("assistant", "We open")))
    assert await read(resilient(model), request) == [" at", " nine."]
    assert model.requests[1].messages == (*HELLO.messages, Message("assistant", "We open at"))


async def test_a_second_cut_ends_the_reply():
    model = Scripted(["One", CutShort()], [" two", CutShort()])
    assert await read(resilient(model)) == ["One", " two"]


async def test_a_grammar_is_never_continued():
    request = Request(HELLO.messages, grammar="root ::= .*")
    assert await read(resilient(Scripted(["One", CutShort()])), request) == ["One"]
    with pytest.raises(ModelError, match="down"):
        await read(resilient(Scripted(["One", DOWN]), Scripted(["Two"])), request)


async def test_a_reply_cut_before_any_text_gets_more_room():
    model = Scripted([Thinking("Hm"), CutShort()], [BOOK])
    assert await read(resilient(model)) == [Thinking("Hm"), BOOK]
    assert model.requests[1] == Request(HELLO.messages, max_tokens=150 + THINKING_ROOM)


@pytest.mark.parametrize("error", [DOWN, CutShort(), ContextFull("full")])
async def test_a_tool_call_is_never_asked_for_twice(error):
    model = resilient(Scripted([BOOK, error], [BOOK]), Scripted([BOOK]))
    assert await read(model, conversation(2)) == [BOOK]


async def test_a_cap_is_retried_only_once():
    model = Scripted([CapRefused("at most 100", 100)], [CapRefused("at most 50", 50)], ["Hi"])
    with pytest.raises(ModelError, match="at most 50"):
        await read(resilient(model))


async def test_a_trim_keeps_whole_turns_and_is_remembered():
    small = Small(room=30)
    model = resilient(small)
    await read(model, conversation(8))
    first = small.messages
    assert first == (SYSTEM, *conversation(8).messages[1 - len(first) :])
    assert first[1].role == "user"
    await read(model, conversation(9))
    assert small.messages[: len(first) - 1] == first[:-1]
    assert small.refusals == 1


async def test_a_trim_binds_neither_other_calls_nor_a_shortened_history():
    small = Small(room=30)
    model = resilient(small)
    await read(model, conversation(8))
    await read(model, conversation(7, "another"))
    assert small.messages == conversation(7).messages
    await read(model, conversation(1))
    assert small.messages[-1].content == "And now?"


async def test_a_long_chain_of_tools_loses_its_oldest_pairs_but_not_the_question():
    small = Small(room=6)
    chain = [message for number in range(8) for message in tool_use(number)]
    await read(resilient(small), Request((*HELLO.messages, *chain)))
    assert small.messages == (*HELLO.messages, *tool_use(6), *tool_use(7))


async def test_old_trims_are_forgotten(monkeypatch):
    monkeypatch.setattr(trimming, "CONVERSATIONS_REMEMBERED", 2)
    small = Small(room=30)
    model = resilient(small)
    for name in "abacab":
        await read(model, conversation(8, name))
    assert small.refusals == 4


async def test_a_turn_that_cannot_fit_falls_back_without_resting_the_model():
    model = resilient(Small(room=2), Scripted(["Large"]))
    assert await read(model, Request((*HELLO.messages, *tool_use(0)))) == ["Large"]
    assert await read(model) == ["Hi"]


async def test_blank_text_does_not_put_off_the_deadline():
    with pytest.raises(ModelError, match="no first token in 2 s"):
        await read(resilient(Scripted([1.5, "\n", 1.5, "Hi"])))


async def test_a_long_tool_call_is_not_a_stall():
    assert await read(resilient(Scripted([0.9, WRITING_CALL] * 10 + [BOOK]))) == [BOOK]


async def test_a_slow_reader_is_not_a_stall():
    deltas = resilient(Scripted(["One", 0.5, " two"])).stream(HELLO)
    assert await anext(deltas) == "One"
    await asyncio.sleep(10)
    assert [delta async for delta in deltas] == [" two"]


async def test_deadlines_can_be_turned_off():
    model = resilient(Scripted([99.0, "One", 99.0, " two"]), first=math.inf, gap=math.inf)
    assert await read(model) == ["One", " two"]


async def test_a_fallback_gets_longer_to_begin():
    assert await read(resilient(Scripted([3.0, "First"]), Scripted([3.0, "Second"]))) == ["Second"]


async def test_a_failed_model_rests_and_then_returns():
    model = resilient(Scripted([DOWN], ["First"]), Scripted(["Second"], ["Second"]))
    assert await read(model) + await read(model) == ["Second", "Second"]
    await asyncio.sleep(REST + 1)
    assert await read(model) == ["First"]


async def test_all_causes_are_named_and_resting_models_are_still_tried():
    model = resilient(Scripted([DOWN], ["Back"], name="a"), Scripted(["Hi", 5.0], name="b"))
    with pytest.raises(ModelError, match=r"a: down; b: stalled for 1 s"):
        await read(model)
    assert await read(model) == ["Back"]
