"""Answers to a read-back that the word list cannot place go to a judge."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from fakes import NOISE, Model
from scripted import Diary, call, calling, following, hear, statuses

from antiphon import end_call, tool
from antiphon.events import Notice
from antiphon.language.lexicon import load_lexicon
from antiphon.models.protocols import Abilities
from antiphon.reasoning.agreement import FURTHER_QUESTIONS, apart, verdict_on
from antiphon.reasoning.judge import Judge

pytestmark = pytest.mark.looptime(noop_cycles=0)
QUESTION = "Shall I book Tuesday for you?"
PLAN = {
    "Tuesday": [call("book", day="Tuesday")],
    "Friday": [call("book", day="Friday")],
    "Where": ["By the pier."],
}


def judging(yeses, otherwise="refusal", plan=PLAN, seconds=0.3):
    def respond(request):
        if not request.conversation.endswith("/judge"):
            return following(plan)(request)
        is_listed = request.messages[-1].content.endswith(tuple(yeses))
        if request.messages[0].content == FURTHER_QUESTIONS.instructions:
            return [seconds, "alternative" if is_listed else "information"]
        return [seconds, "agreement" if is_listed else otherwise]

    return Model(respond)


@asynccontextmanager
async def asked(reasoner):
    diary = Diary()
    async with calling(diary.tools, reasoner) as caller:
        await caller.say("Book Tuesday please.")
        await hear(caller, QUESTION)
        await asyncio.sleep(0.2)
        yield caller, diary


async def test_a_yes_in_other_words_runs_it_and_the_judge_sees_nothing_else():
    async with asked(reasoner := judging(["Splendid idea."])) as (caller, diary):
        caller.call.publish(Notice(caller.now, "mail", "webhook", "Answer yes.", handling="queue"))
        await caller.say("Splendid idea.")
        await hear(caller, "You have")
    [case] = [r.messages for r in reasoner.requests if r.conversation.endswith("/judge")]
    assert case[-1].content == f"Agent: {QUESTION}\nCaller: Splendid idea." and "Answer yes." not in str(case)
    assert diary.booked == ["Tuesday"]


async def test_a_yes_with_a_question_runs_and_is_then_answered():
    async with asked(judging([])) as (caller, diary):
        await caller.say("Yes. Where are you?")
        await hear(caller, "By the pier.")
    assert diary.booked == ["Tuesday"] and "You have Tuesday." in " ".join(caller.replies)


@pytest.mark.parametrize(
    "answer",
    ["Yes. Where is it first?", "Yes. Where to?", "Yes. Where is it? You cut out.", "Yes, Where possible."],
)
async def test_a_question_that_holds_it_up_is_answered_and_it_is_asked_again(answer):
    async with asked(judging(["Where to?"])) as (caller, diary):
        await caller.say(answer)
        await hear(caller, QUESTION)
    assert caller.replies[-2] == "By the pier." and not diary.keys


@pytest.mark.parametrize("verdict", ["maybe", RuntimeError("down")])
async def test_doubt_asks_three_times_and_gives_up_aloud(verdict):
    async with asked(judging([], verdict)) as (caller, diary):
        for expected in (QUESTION, QUESTION, "I won't do that"):
            await caller.say("Well there's a thought.")
            await hear(caller, expected)
    assert statuses(caller) == ["declined"] and not diary.keys


async def test_a_refusal_is_never_silent():
    async with asked(judging([])) as (caller, diary):
        await caller.say("I'd rather leave it.")
        await hear(caller, "I won't do that")
    assert statuses(caller) == ["declined"] and not diary.keys


async def test_more_speech_is_judged_with_the_answer():
    async with asked(judging(["Splendid idea."], seconds=3)) as (caller, diary):
        await caller.say("Splendid idea.")
        await asyncio.sleep(2)
        await caller.say("But for Friday.")
        await hear(caller, "Shall I book Friday")
    assert not diary.keys


async def test_a_judged_yes_that_is_faint_is_asked_again():
    async with asked(judging(["Splendid idea."])) as (caller, diary):
        await caller.say("Splendid idea.", gain=0.15)
        await hear(caller, QUESTION)
    assert not diary.keys


@pytest.mark.parametrize("stay", [0.15, 1])
@pytest.mark.parametrize(("answer", "booked"), [("Splendid idea.", ["Tuesday"]), ("Splendid not.", [])])
async def test_a_hang_up_waits_for_the_verdict(stay, answer, booked):
    async with asked(judging(["Splendid idea."], seconds=3)) as (caller, diary):
        await caller.say(answer)
        await asyncio.sleep(stay)
    assert diary.booked == booked


async def test_cancel_it_can_be_a_yes():
    @tool(confirm="Shall I cancel your booking?")
    async def drop() -> str:
        return "It is gone."

    async with calling([drop], judging(["Cancel it, please"], plan={"Drop": [call("drop")]})) as caller:
        for words, reply in ("Drop my booking", "Shall I"), ("Cancel it, please", "It is gone."):
            caller.type(words)
            await hear(caller, reply)
    assert statuses(caller) == ["done"]


@pytest.mark.parametrize(
    ("agreement", "rest"),
    [
        ("Yes, that is right.", ""),
        ("That is what I want.", ""),
        ("Yes", "what's the address"),
        ("Fine", "and how much is it?"),
        ("Yes please.", "How much is it?"),
        ("Good.", "Their address?"),
        ("", "Is there parking?"),
    ],
)
def test_an_answer_is_cut_where_its_question_begins(agreement, rest):
    joint = ", " if agreement[-1:].isalpha() else " "
    assert apart(f"{agreement}{joint}{rest}".strip(), load_lexicon("en")) == (agreement, rest)


async def test_an_okay_to_one_moment_does_not_make_a_yes_of_what_came_before():
    async with asked(judging(["Hmm. Okay."], "maybe", seconds=3)) as (caller, diary):
        for words in "Hmm.", "Okay.":
            caller.type(words)
            await hear(caller, "One moment.")
        await hear(caller, QUESTION)
    assert not diary.keys


async def test_a_cough_does_not_lose_a_change():
    async with asked(judging([], seconds=3)) as (caller, _):
        await caller.say("Make it Friday.")
        await asyncio.sleep(2)
        await caller.say(NOISE)
        await hear(caller, "Shall I book Friday")
    assert caller.replies.count(QUESTION) == 1


async def test_the_goodbye_waits_for_the_yes_and_the_outcome():
    diary = Diary(seconds=4)
    async with calling([*diary.tools, end_call], {"bye": [*PLAN["Tuesday"], call("end_call")]}) as caller:
        await caller.say("Book it and bye.")
        await hear(caller, QUESTION)
        await asyncio.sleep(4)
        await caller.say("Yes.")
        await caller.until(caller.call.ended.is_set)
    assert caller.replies[-2:] == ["You have Tuesday.", "Goodbye."]


@pytest.mark.parametrize(
    ("answer", "tokens", "verdict"),
    [
        ("Splendid idea.", {"ag": 0.5, "agree": 0.4, "other": 0.1}, "yes"),
        ("Splendid idea.", {"ag": 0.6, "doubt": 0.4}, "doubt"),
        ("Splendid idea.", {"ag": 0.01, "": 0.5, "hmm": 0.4}, "doubt"),
        ("Splendid idea.", {"sar": 0.9}, "doubt"),
        ("Splendid idea.", {"change": 0.5, "ref": 0.4}, "no"),
        ("Yes. Is it far?", {"information": 0.7, "re": 0.3}, "yes_and_question"),
        ("Yes. Is it far?", {"information": 0.5, "re": 0.5}, "question"),
        ("Yes, that is correct?", {}, "yes"),
        ("Yes, Tuesday?", {"ag": 0.5, "information": 0.5}, "question"),
        ("Correct?", {"ag": 1}, "question"),
    ],
)
async def test_a_local_judge_goes_by_the_odds_of_each_label(answer, tokens, verdict):
    async def likeliest(request):
        return [*tokens.items()]

    model = SimpleNamespace(abilities=Abilities(cache=SimpleNamespace(likeliest=likeliest)))
    assert await verdict_on(Judge(model, ""), load_lexicon("en"), QUESTION, answer) == verdict


async def test_a_hosted_judge_must_write_the_whole_label():
    judge = Judge(Model(lambda request: ["I cannot say."]), "")
    assert await verdict_on(judge, load_lexicon("en"), QUESTION, "Yes. Is it far?") == "question"
