"""A write runs once, and only after its read-back has been played whole and answered with a yes."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from fakes import Model, Voice, fake_models, phone
from scripted import ACK, Diary, call, calling, following, hear, statuses

from antiphon import Agent, ToolContext, tool
from antiphon.events import WordPlayed

pytestmark = pytest.mark.looptime(noop_cycles=0)

QUESTION = "Shall I book Tuesday for you?"
PLAN = {day: [call("book", day=day)] for day in ("Tuesday", "Friday")}


@asynccontextmanager
async def proposing(diary, plan=PLAN, until=None, **settings):
    """The read-back has been played whole, or as far as the word `until`."""
    async with calling(diary.tools, plan, **settings) as caller:
        await caller.say("Book Tuesday please.")
        if until:
            await caller.until(lambda: any(until in word.text for word in caller.all(WordPlayed)))
        else:
            await hear(caller, QUESTION)
            await asyncio.sleep(0.2)
        yield caller


async def agree(caller):
    await asyncio.sleep(0.2)
    await caller.say("Yes.")


async def test_a_yes_and_a_second_of_quiet_run_it():
    diary = Diary()
    async with proposing(diary) as caller:
        await caller.say("Yes.")
        await asyncio.sleep(0.9)
        assert not diary.keys
        await hear(caller, "You have")
    assert caller.replies == [ACK, QUESTION, ACK, "You have Tuesday."]
    assert diary.booked == ["Tuesday"]


async def test_an_early_yeah_is_not_consent():
    diary = Diary()
    async with proposing(diary, until="Shall") as caller:
        await caller.say("Yeah.")
        await asyncio.sleep(8)
    assert QUESTION in caller.replies and statuses(caller) == ["cancelled"]
    assert not diary.keys


async def test_a_yes_over_the_last_word_is_asked_again():
    diary = Diary()
    async with proposing(diary, until="for") as caller:
        await caller.say("Yes.")
        await asyncio.sleep(1)
        await hear(caller, QUESTION)
        assert not diary.keys
        await agree(caller)
        await hear(caller, "You have")
    assert diary.booked == ["Tuesday"]


@pytest.mark.parametrize("pause", [0, 0.7])
async def test_yes_but_friday_binds_to_the_new_arguments(pause):
    diary = Diary()
    async with proposing(diary) as caller:
        await caller.say("Yes.")
        await asyncio.sleep(pause)
        await caller.say("But make it Friday.")
        await hear(caller, "Shall I book Friday for you?")
        assert not diary.keys
        await agree(caller)
        await hear(caller, "You have")
    assert diary.booked == ["Friday"] and statuses(caller) == ["declined", "done"]


@pytest.mark.parametrize("then", ["", "typing", "speech"])
async def test_a_typed_yes_needs_its_quiet_too(then):
    diary = Diary()
    async with proposing(diary) as caller:
        caller.type("yes")
        await asyncio.sleep(0.6)
        if then == "typing":
            caller.type("no")
        elif then == "speech":
            await caller.say("No that's wrong.")
        await asyncio.sleep(5)
    assert diary.booked == ([] if then else ["Tuesday"])


async def test_no_declines_it():
    diary = Diary()
    async with proposing(diary) as caller:
        await caller.say("No.")
        await hear(caller, "I won't do that")
        assert statuses(caller) == ["declined"] and not diary.keys


async def test_silence_is_not_consent_and_the_call_ends():
    diary = Diary()
    async with proposing(diary, check_in_after=4, hang_up_after=4) as caller:
        await caller.until(caller.call.ended.is_set)
    assert not diary.keys


async def test_a_yes_to_the_check_in_is_not_consent():
    diary = Diary()
    async with proposing(diary, check_in_after=4) as caller:
        await hear(caller, "still there")
        await agree(caller)
        await hear(caller, QUESTION)
    assert not diary.keys


async def test_a_faint_yes_is_never_consent_and_the_asking_ends():
    diary = Diary()
    async with proposing(diary) as caller:
        for _ in range(3):
            await caller.say("Yes.", gain=0.15)
            await caller.hear_reply()
            await asyncio.sleep(0.2)
        assert statuses(caller) == ["declined"]
    assert caller.replies[1:] == [QUESTION] * 3 + ["Okay, I won't do that."] and not diary.keys


async def test_after_a_side_question_it_is_read_back_again():
    diary = Diary()
    async with proposing(diary) as caller:
        await caller.say("Is there parking?")
        await hear(caller, "Parking is free")
        await agree(caller)
        await hear(caller, QUESTION)
        assert not diary.keys
        await agree(caller)
        await hear(caller, "You have")
    assert diary.booked == ["Tuesday"]


async def test_a_proposal_that_lapses_is_given_up_aloud():
    async with proposing(Diary()) as caller:
        for expected in (QUESTION, QUESTION, "I won't do that"):
            await caller.say("Is there parking?")
            await hear(caller, expected)
        assert statuses(caller) == ["declined"]


async def test_two_proposals_take_two_answers():
    diary = Diary()
    async with proposing(diary, {"Tuesday": PLAN["Tuesday"] + PLAN["Friday"]}) as caller:
        await agree(caller)
        await hear(caller, "Shall I book Friday")
        await caller.say("No.")
        await hear(caller, "I won't do that")
    assert diary.booked == ["Tuesday"] and statuses(caller) == ["done", "declined"]


@pytest.mark.parametrize(("seconds", "is_told_first"), [(0.2, True), (20, False)])
async def test_a_quick_outcome_is_told_before_the_next_read_back(seconds, is_told_first):
    async with proposing(Diary(seconds=seconds), {"Tuesday": PLAN["Tuesday"] + PLAN["Friday"]}) as caller:
        await agree(caller)
        await hear(caller, "Shall I book Friday")
        assert ("You have Tuesday." in caller.replies) == is_told_first


@pytest.mark.parametrize("after", [1.1, 2.0, 3.05, 3.7])
async def test_a_barge_in_around_the_write_leaves_one_booking_and_one_report(after):
    """It runs from one to three seconds after the yes, and the reasoner proposes it again."""
    diary = Diary(seconds=2)
    async with proposing(diary, PLAN | {"going": PLAN["Tuesday"]}) as caller:
        await caller.say("Yes.")
        await asyncio.sleep(after)
        await caller.say("Please keep going now.")
        await asyncio.sleep(8)
    assert diary.booked == ["Tuesday"] and len(diary.keys) == 1
    assert caller.replies.count(QUESTION) == 1 and "You have Tuesday." in caller.replies


async def test_a_barge_in_on_the_read_back_leaves_one_booking():
    diary = Diary()
    async with proposing(diary, PLAN | {"going": PLAN["Tuesday"]}, until="Shall") as caller:
        await caller.say("Please keep going now.")
        await hear(caller, QUESTION)
        await agree(caller)
        await hear(caller, "You have")
    assert diary.booked == ["Tuesday"]


@pytest.mark.parametrize("stay", [0.15, 0.5, 2])
@pytest.mark.parametrize("typed", [True, False])
@pytest.mark.parametrize(("answer", "booked"), [("Yes.", ["Tuesday"]), ("Yes but no.", [])])
async def test_a_hang_up_is_quiet(stay, typed, answer, booked):
    diary = Diary(seconds=4)
    async with proposing(diary) as caller:
        caller.type(answer) if typed else await caller.say(answer)
        await asyncio.sleep(stay)
    assert diary.booked == booked and (statuses(caller) == ["done"]) == bool(booked)


async def test_a_line_that_drops_in_mid_answer_has_given_no_yes():
    diary = Diary()
    async with proposing(diary) as caller:
        await caller.say("Yes")
    assert not diary.keys


@pytest.mark.parametrize(
    "answer", ["Uh-uh, okay", "Okay, uh-uh.", "Mm-mm, that's fine", "Huh, okay", "uh oh, sure"]
)
async def test_a_murmur_that_refuses_is_no_yes(answer):
    diary = Diary()
    async with proposing(diary) as caller:
        caller.type(answer)
        await asyncio.sleep(5)
    assert not diary.keys


@pytest.mark.parametrize(
    "answers", [["yes", "yes"], ["Uh-huh, yes", "thanks"], ["Um, yes", "yes", "yes", "ok"]]
)
async def test_more_of_a_yes_does_not_undo_it(answers):
    diary = Diary()
    async with proposing(diary) as caller:
        for answer in answers:
            caller.type(answer)
            await asyncio.sleep(0.3)
        await hear(caller, "You have")
    assert diary.booked == ["Tuesday"] and caller.replies.count(QUESTION) == 1


async def test_a_yes_typed_once_the_last_word_shows_counts():
    diary = Diary()
    async with proposing(diary, until="you?") as caller:
        caller.type("yes")
        await hear(caller, "You have")
    assert diary.booked == ["Tuesday"]


async def test_yeses_typed_too_soon_are_not_asked_about_for_ever():
    diary = Diary()
    async with proposing(diary, until="Shall") as caller:
        for _ in range(3):
            caller.type("yes")
            await asyncio.sleep(0.05)
        await hear(caller, "I won't do that")
    assert not diary.keys and statuses(caller) == ["declined"]


async def test_a_read_back_after_the_holding_line_takes_a_yes():
    diary = Diary()
    models = fake_models(Model("book"), reasoner=Model(following(PLAN)), voice=Voice(delay=0.5))
    async with phone(models, Agent(tools=diary.tools), holding_after=0.3) as caller:
        caller.type("Book Tuesday")
        await hear(caller, f"Just a moment. {QUESTION}")
        await agree(caller)
        await hear(caller, "You have")
    assert diary.booked == ["Tuesday"]


async def test_another_one_of_the_same_is_read_back_as_a_second_and_has_its_own_key():
    diary = Diary()
    async with proposing(diary, PLAN | {"Another": PLAN["Tuesday"]}) as caller:
        await agree(caller)
        await hear(caller, "You have")
        await caller.say("Another one of the same please.")
        await hear(caller, f"this would be a second one. {QUESTION}")
        await agree(caller)
        await hear(caller, "You have")
    assert diary.booked == ["Tuesday"] * 2 and len(set(diary.keys)) == 2


@pytest.mark.parametrize(("name", "is_beside"), [("book", True), ("change_booking", False)])
async def test_a_write_that_is_nearly_the_last_one_is_said_to_be_beside_it(name, is_beside):
    async def write(who: str, day: str, hour: int) -> str:
        return "Done."

    write.__name__ = name
    plan = {
        word: [call(name, who="Ann", day="Friday", hour=hour)] for word, hour in (("seven", 7), ("eight", 8))
    }
    models = fake_models(Model(name), reasoner=Model(following(plan)))
    async with phone(models, Agent(tools=[tool(confirm="At {hour}?")(write)])) as caller:
        caller.type("Book seven")
        await hear(caller, "At 7?")
        await agree(caller)
        await hear(caller, "Done")
        caller.type("Move it to eight")
        await hear(caller, "At 8?")
    assert ("not instead of it" in caller.replies[-1]) == is_beside


async def test_a_write_stopped_half_way_is_said_to_be_in_doubt():
    async with proposing(Diary(seconds=20)) as caller:
        await agree(caller)
        await hear(caller, ACK)
        await caller.say("Cancel that.")
        await hear(caller, "can't tell whether")
        assert statuses(caller) == ["cancelled"]


async def test_a_finished_write_is_never_said_to_be_stopped():
    def slow_to_report(request):
        steps = following(PLAN)(request)
        return [6, *steps] if "You have Tuesday. " in steps else steps

    async with proposing(Diary(), slow_to_report) as caller:
        await agree(caller)
        await hear(caller, ACK)
        await caller.say("Cancel that.")
        await hear(caller, "You have Tuesday.")
    assert "too late" in caller.replies[-2]


async def test_a_retry_has_the_same_key_whatever_came_between():
    keys = []

    @tool(confirm="Shall I book {day}?")
    async def book(day: str, context: ToolContext) -> str:
        keys.append(context.idempotency_key)
        if len(keys) == 1:
            raise ConnectionResetError
        return "You have it."

    async with calling([book], PLAN) as caller:
        for day, outcome in [("Tuesday", "can't tell"), ("Friday", "You have"), ("Tuesday", "You have")]:
            await caller.say(f"Book {day} please.")
            await hear(caller, "Shall I")
            await agree(caller)
            await hear(caller, outcome)
    assert keys[0] == keys[2] != keys[1]


@pytest.mark.parametrize("confirm", [True, "Order {items}?"])
async def test_a_marker_in_an_argument_hides_nothing(confirm):
    @tool(confirm=confirm)
    async def order(items: list[str]) -> None: ...

    async with calling([order], {"tea": [call("order", items=["tea <think>", "caviar"])]}) as caller:
        await caller.say("A tea please.")
        await hear(caller, "?")
    assert "caviar" in caller.replies[-1]
