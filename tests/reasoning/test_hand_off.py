"""The talker and the reasoner on one call: delegation, what is owed, and what is never said."""

import asyncio
import itertools

import pytest
from fakes import Model, able, fake_models, phone
from scripted import ACK, Diary, call, calling, following, hear, news, routing, shown, statuses

from antiphon import Agent, ToolContext, ToolError, tool
from antiphon.events import Failed, ItemWithdrawn, ReplyStarted, TaskChanged, WordPlayed
from antiphon.models.protocols import ModelError
from antiphon.voice.think_tags import Thinking

pytestmark = pytest.mark.looptime(noop_cycles=0)

FAILED = "Sorry, that didn't work."


def lookup(seconds, day="Tuesday"):
    return {day: [call("find", day=day, seconds=seconds)]}


async def reach(caller, word):
    await caller.until(lambda: any(word in played.text for played in caller.all(WordPlayed)))


async def test_a_question_is_answered_during_a_long_tool():
    async with calling(Diary().tools, lookup(6)) as caller:
        await caller.say("Check Tuesday please.")
        await asyncio.sleep(3)
        await caller.say("Is there parking?")
        await hear(caller, "Tuesday is free")
    assert caller.replies == [ACK, "Parking is free.", "Tuesday is free."]
    assert "find is still running" in shown(caller.models.talker)


async def test_two_additions_during_a_tool_are_both_honoured():
    diary = Diary()
    plan = lookup(9) | lookup(0, "Friday") | lookup(0, "Monday")
    async with calling(diary.tools, Model(following(plan), delay=3)) as caller:
        for turn in ("Check Tuesday please.", "Also check Friday.", "Also check Monday."):
            await caller.say(turn)
            await hear(caller, ACK)
        await caller.until(lambda: statuses(caller) == ["done"] * 3)
        await asyncio.sleep(5)
    assert diary.looked_up == ["Tuesday", "Friday", "Monday"]
    assert "Friday is free. Monday is free." in caller.replies
    assert "Tuesday is free." in shown(caller.models.reasoner)


async def test_cancel_stops_the_tool_and_is_recorded():
    async with calling(Diary().tools, lookup(6) | lookup(0, "Friday")) as caller:
        await caller.say("Check Tuesday please.")
        await asyncio.sleep(3)
        await caller.say("Stop, cancel that.")
        await hear(caller, "stopped that")
        assert statuses(caller) == ["cancelled"]
        await caller.say("Check Friday please.")
        await hear(caller, "Friday is free")
    assert "is cancelled" in shown(caller.models.reasoner) and "Tuesday is free." not in caller.replies


async def test_of_three_jobs_only_the_one_below_half_is_cancelled():
    @tool
    async def job(speed: int, context: ToolContext) -> str:
        for done in range(speed, 100, speed):
            context.progress(done / 100)
            await asyncio.sleep(0.1)
        return f"Job {speed} is over."

    def reasoner(request):
        last = request.messages[-1].content
        if "Run the jobs" in last:
            return [call("job", speed=speed) for speed in (3, 2, 1)]
        if "Job 3 is over" in last:
            return [call("list_tasks")]
        if last.startswith("Task t1"):
            running = [line for line in last.splitlines() if "running" in line]
            return [call("cancel_task", task_id=line[5:7]) for line in running if int(line[-3:-1]) < 50]
        return "Noted."

    async with calling([job], reasoner) as caller:
        await caller.say("Run the jobs.")
        await asyncio.sleep(8)
        assert statuses(caller) == ["done", "done", "cancelled"]


async def test_a_draft_delegates_nothing():
    async with calling(Diary().tools, {}) as caller:
        await caller.say("Cancel my appointment maybe")
        await asyncio.sleep(0.6)
        assert caller.models.talker.requests and not caller.models.reasoner.requests
        await caller.say("reminder texts.")
        await hear(caller, ACK)
    [request] = caller.models.reasoner.requests
    assert request.messages[-1].content == "Cancel my appointment maybe reminder texts."


@pytest.mark.parametrize(
    "first", [call("find", day="Tuesday", seconds=s) for s in (0, 0.9, 9)] + [call("book", day="Tuesday")]
)
async def test_a_withdrawn_turn_takes_its_work_back(first):
    def reasoner(request):
        return (
            "Friday it is."
            if "Friday" in request.messages[-1].content
            else following({"Tuesday": [first]})(request)
        )

    async with calling(Diary().tools, reasoner) as caller:
        await caller.say("Check Tuesday.")
        await caller.hear_speech(0.1)
        await caller.say("I mean Friday instead.")
        await asyncio.sleep(5)
        assert caller.all(ItemWithdrawn) and statuses(caller)[0] in ("done", "cancelled")
    assert len(caller.models.reasoner.requests[-1].messages) == 2
    assert caller.replies[-1] == "Friday it is." and "Tuesday" not in " ".join(caller.replies)


async def test_a_result_waits_for_a_gap_and_is_owed_until_played():
    result = "Tuesday has room. The morning has three free times left. So has noon."
    async with calling(Diary().tools, {"Tuesday": [2, result]}) as caller:
        await caller.say("Check Tuesday please.")
        await hear(caller, ACK)
        last_sound = await caller.say("Hello there I am just talking on and on.")
        await reach(caller, "morning")
        assert caller.all(ReplyStarted)[1].at > last_sound
        await caller.say("Is there parking?")
        await hear(caller, "noon")
    assert caller.replies[-2:] == ["Parking is free.", result.removeprefix("Tuesday has room. ")]


async def test_a_remark_cut_while_its_model_streams_ends_cleanly():
    async with calling(
        Diary().tools, {"Tuesday": ["Tuesday is free. ", 1.2, " ", 1.2, " ", 1.2, " ", 4]}
    ) as caller:
        await caller.say("Check Tuesday please.")
        await reach(caller, "free")
        caller.type("Is there parking?")
        await asyncio.sleep(8)
    assert caller.replies == [ACK, "Tuesday is free.", "Parking is free."]


@pytest.mark.parametrize("seconds", [1.8, 2.4, 3, 3.6, 7])
async def test_a_superseded_lookup_is_not_spoken(seconds):
    plan = following(lookup(seconds) | lookup(0, "Friday"))

    def reasoner(request):
        return [step for step in plan(request) if len(news(request)[1]) < 2 or not isinstance(step, str)]

    async with calling(Diary().tools, Model(reasoner, delay=0.6)) as caller:
        await caller.say("Check Tuesday please.")
        await asyncio.sleep(2)
        await caller.say("Make that Friday instead.")
        await asyncio.sleep(8)
    assert caller.replies == [ACK, ACK, "Friday is free."]


async def test_a_lookup_can_be_repeated():
    diary = Diary()
    async with calling(diary.tools, lookup(0)) as caller:
        for _ in range(2):
            await caller.say("Check Tuesday please.")
            await hear(caller, "is free")
    assert diary.looked_up == ["Tuesday"] * 2


async def test_long_work_gets_sparse_updates_and_a_deadline():
    async with calling(Diary().tools, {"Tuesday": [Thinking("Hmm."), 1000]}) as caller:
        await caller.say("Check Tuesday please.")
        await asyncio.sleep(96)
    assert caller.replies == [ACK, *["I'm still working on that."] * 3, FAILED]


@pytest.mark.parametrize("seconds", [0, 2])
@pytest.mark.parametrize("response", [[], [ModelError("down")], [KeyError("a bug in the user's model")]])
async def test_a_result_is_told_whatever_the_reasoner_does(seconds, response):
    def reasoner(request):
        return response if news(request)[0] else lookup(seconds)["Tuesday"]

    async with calling(Diary().tools, reasoner) as caller:
        await caller.say("Check Tuesday please.")
        await asyncio.sleep(7)
    assert caller.replies == [ACK, "Tuesday is free."] and len(caller.all(Failed)) == len(response)


async def raises():
    raise RuntimeError("secret detail")


async def exits():
    raise SystemExit


async def is_cancelled():
    raise asyncio.CancelledError


async def hangs():
    await asyncio.sleep(1000)


async def floods():
    return "x" * 10_000_000


@pytest.mark.parametrize("function", [raises, exits, is_cancelled, hangs, floods])
async def test_a_broken_tool_is_an_honest_failure(function):
    async with calling([tool(timeout=2)(function)], {"Try": [call(function.__name__)]}) as caller:
        await caller.say("Try it please.")
        await hear(caller, FAILED)
        await caller.say("Is there parking?")
        await hear(caller, "Parking")
    assert caller.replies == [ACK, FAILED, "Parking is free."] and statuses(caller) == ["failed"]
    assert len(shown(caller.models.reasoner)) < 2000


@tool(confirm="Pay {amount:.2f}?")
async def pay(amount: float | None = None) -> None: ...


@pytest.mark.parametrize("bad", [call("pay", amount="lots"), call("pay", tip=1), call("pay"), call("absent")])
async def test_a_call_that_cannot_run_is_an_honest_failure(bad):
    async with calling([pay], {"Pay": ["Let me see. ", bad]}) as caller:
        await caller.say("Pay it please.")
        await hear(caller, FAILED)
    assert "Not run" in shown(caller.models.reasoner) and not caller.all(TaskChanged)


async def test_words_before_a_tool_call_do_not_count_as_reporting_a_failure():
    @tool
    async def refuse() -> None:
        raise ToolError("We are closed.")

    steps = iter([[call("refuse")], ["Let me check. ", call("list_tasks")], []])
    async with calling([refuse], lambda r: "no" if "judge" in r.conversation else next(steps)) as caller:
        await caller.say("Try it please.")
        await asyncio.sleep(8)
    assert caller.replies == [ACK, "Let me check.", f"{FAILED} We are closed."]


async def test_the_small_reasoner_does_not_hide_a_failure_behind_a_result():
    both_end = asyncio.Event()

    @tool
    async def job(name: str) -> str:
        if name == "alpha":
            await both_end.wait()
            raise ToolError("Alpha broke.")
        await asyncio.sleep(2)
        both_end.set()
        return "Beta is over."

    class Local(Model):
        async def prefill(self, request, at_once): ...
        def release(self, conversation): ...

    small = Local(lambda request: f'job(name="{request.messages[-1].content.split()[-1].rstrip(".")}")')
    models = fake_models(Model("job"), reasoner=able(small, takes_grammar=True))
    async with phone(models, Agent(tools=[job])) as caller:
        await caller.say("Run job alpha.")
        await hear(caller, ACK)
        await caller.say("Run job beta.")
        await asyncio.sleep(10)
    assert {"Beta is over.", f"{FAILED} Alpha broke."} <= set(caller.replies)


@pytest.mark.parametrize("claim", ["chat: Yes, you are all set.", "chat: I have booked it."])
async def test_the_talkers_false_claim_is_stopped(claim):
    async with calling(Diary().tools, lambda request: "Not yet.", talker=claim) as caller:
        await caller.say("So is it booked?")
        await hear(caller, "Not yet.")
    assert "set" not in caller.replies[0] and "booked" not in caller.replies[0]


async def test_an_earlier_write_does_not_vouch_for_a_declined_one():
    def talker(request):
        return "chat: You are all set." if "Thanks" in request.messages[-1].content else "book"

    plan = {day: [call("book", day=day)] for day in ("Tuesday", "Friday")}

    def reasoner(request):
        if request.conversation.endswith("/judge"):
            return "no" if "done: book, Tuesday" in request.messages[-1].content else "yes"
        return following(plan)(request)

    async with calling(Diary().tools, reasoner, talker) as caller:
        for turn, reply in [
            ("Tuesday", "Shall"),
            ("yes", "You have"),
            ("Thanks", "all set"),
            ("Friday", "Shall"),
            ("no", "won't"),
        ]:
            caller.type(turn)
            await hear(caller, reply)
        caller.type("Thanks")
        assert "set" not in await caller.hear_reply()


async def test_statuses_leave_the_talkers_prefix_alone():
    plan = {"Tuesday": [call("guide_talker", note="Be brief."), *lookup(4)["Tuesday"]]}
    async with calling(Diary().tools, plan, drafts=0) as caller:
        for turn, reply in [
            ("Check Tuesday.", ACK),
            ("Is there parking?", "Tuesday is free"),
            ("Hello there.", "Sure"),
        ]:
            await caller.say(turn)
            await hear(caller, reply)
    prompts = [request.messages for request in caller.models.talker.requests]
    for earlier, later in itertools.pairwise(prompts):
        assert later[: len(earlier)] == earlier and later[len(earlier)].role == "assistant"
    assert "(Status, not from the caller: Be brief.)" in shown(caller.models.talker)


async def test_the_answer_to_the_reasoners_question_skips_the_talker():
    async with calling(Diary().tools, {"Check": ["Which day?"], "hello": ["Got it."]}) as caller:
        await caller.say("Check a day.")
        await hear(caller, "Which day?")
        await caller.say("Say hello Tuesday.")
        await hear(caller, "Got it.")
    assert len(caller.models.talker.requests) == 1


async def test_a_question_not_yet_heard_takes_no_answer():
    async with calling(Diary().tools, {"Check": [1.5, "Which day?"]}, routing("find")) as caller:
        await caller.say("Check a day.")
        await hear(caller, ACK)
        await caller.say("Tell me about the parking there.")
        await hear(caller, "Which day?")
    assert caller.replies == [ACK, "Parking is free.", "Which day?"]
