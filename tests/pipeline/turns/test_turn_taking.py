"""Whole calls with fake models: waiting, yielding and carrying on."""

import asyncio
import itertools

import pytest
from fakes import LONG_ANSWER, NOISE, Model, Recogniser, fake_models, phone

from antiphon import Agent
from antiphon.events import Acoustic, ItemWithdrawn, ReplyEnded, TurnOpened

pytestmark = pytest.mark.looptime


def heard_kinds(caller):
    return [event.kind for event in caller.all(Acoustic) if not event.kind.startswith("speech")]


def talkative():
    return fake_models(Model(lambda request: LONG_ANSWER if len(request.messages) == 2 else "Right."))


async def test_a_reply_that_began_in_a_long_pause_is_taken_back():
    async with phone(talkative()) as caller:
        await caller.say("My sink is blocked.")
        await asyncio.sleep(2)
        assert caller.first_sound()
        await caller.say("And the tap drips.")
        await asyncio.sleep(3)
        said = [item.text for item in caller.call.history.items if item.author == "caller"]
    assert said == ["My sink is blocked And the tap drips."]


async def test_after_an_open_question_a_pause_between_sentences_is_waited_out():
    async with phone(agent=Agent(greeting="How can I help?")) as caller:
        await caller.hear_reply()
        paused = await caller.say("My sink is blocked.")
        await asyncio.sleep(0.9)
        last_sound = await caller.say("And the tap drips.")
        await caller.hear_reply()
    assert caller.first_sound(paused) > last_sound


async def test_a_hesitation_is_waited_out():
    async with phone() as caller:
        await caller.say("I'd like, um")
        await asyncio.sleep(1.2)
        last_sound = await caller.say("Thursday.")
        await caller.hear_reply()
    assert caller.turns == ["I'd like, um Thursday."]
    assert 1 < caller.first_sound() - last_sound < 1.2  # who has paused once may pause again
    assert heard_kinds(caller) == ["hesitation"]


@pytest.mark.parametrize("greeting", ["What is your phone number?", "Hello."])
async def test_a_dictated_number_is_one_turn_and_is_answered_at_once(greeting):
    async with phone(agent=Agent(greeting=greeting), backchannels=True) as caller:
        await caller.hear_reply()
        began = caller.now
        for group, pause in ("4 1 5.", 0.9), ("5 5 5.", 1.5), ("0 1 9 9", 0):
            last_sound = await caller.say(group)
            await asyncio.sleep(pause)
        await caller.hear_reply()
    assert caller.turns == ["4 1 5. 5 5 5. 0 1 9 9"]
    assert 0 < caller.first_sound(began) - last_sound < 0.5


async def test_late_text_still_belongs_to_its_turn():
    async with phone(fake_models(asr=Recogniser(0.8)), Agent(greeting="Is that right?")) as caller:
        await caller.hear_reply()
        await caller.say("no")
        await caller.hear_reply()
    assert caller.turns == ["no"]


async def test_going_on_just_as_the_reply_starts_merges_the_two_parts():
    async with phone(talkative()) as caller:
        await caller.say("Friday works.")
        await caller.hear_speech(0.1)
        await caller.say("in the morning.")
        await caller.until(lambda: len(caller.replies) == 2)
    assert [m.content for m in caller.models.talker.requests[-1].messages[1:]] == [
        "Friday works in the morning"
    ]
    assert len(caller.all(ItemWithdrawn)) == 2


async def test_backchannels_and_noises_do_not_stop_the_answer_but_wait_does():
    async with phone(talkative()) as caller:
        caller.type("Go")
        await caller.hear_speech(1)
        for sound in "Mm-hm.", "Okay.", NOISE:
            await caller.say(sound)
            await asyncio.sleep(1.5)
        assert not caller.replies and not caller.all(TurnOpened)
        assert max(b - a for (a, _), (b, _) in itertools.pairwise(caller.frames)) < 0.7
        await caller.say("No, wait.")
        await asyncio.sleep(3)
    assert heard_kinds(caller) == ["backchannel", "backchannel", "noise", "interruption"]
    assert [reply.status for reply in caller.all(ReplyEnded)] == ["cancelled"]
    assert caller.turns == ["No, wait."]


async def test_a_long_noise_does_not_keep_the_answer_paused():
    async with phone(talkative()) as caller:
        caller.type("Go")
        await caller.hear_speech(1)
        await caller.say(f"{NOISE} " * 15)
        assert await caller.hear_reply() == LONG_ANSWER
    assert max(b - a for (a, _), (b, _) in itertools.pairwise(caller.frames)) < 1


async def test_a_cough_after_a_question_does_not_lose_the_answer():
    async with phone(fake_models(Model(delay=0.5))) as caller:
        await caller.say("Are you open?")
        await asyncio.sleep(0.3)
        await caller.say(NOISE)
        assert await caller.hear_reply() == "That is fine."
    assert caller.turns == ["Are you open?"]


@pytest.mark.parametrize(("ending", "turns"), [("?", ["Yeah."]), (".", [])])
async def test_a_short_word_over_the_last_word_counts_only_after_a_question(ending, turns):
    async with phone(agent=Agent(greeting=f"So you want the large one with extra milk{ending}")) as caller:
        await caller.hear_speech(2.4)
        await caller.say("Yeah.")
        await asyncio.sleep(4)
    assert caller.turns == turns


async def test_a_faint_voice_in_the_room_does_not_take_the_floor():
    async with phone(talkative()) as caller:
        await caller.say("Tell me all about the menu.")
        await caller.say("and then she told him so " * 8, gain=10 ** (-18 / 20))
        await caller.until(lambda: caller.replies)
    assert caller.replies == [LONG_ANSWER]
    assert len(caller.turns) == 1 and caller.turns[0].startswith("Tell me all about the menu.")


async def test_a_quiet_answer_out_of_silence_is_heard():
    async with phone(fake_models(Model("With milk?"))) as caller:
        await caller.say("One large coffee.")
        await caller.hear_reply()
        await caller.say("No.", gain=10 ** (-18 / 20))
        await caller.hear_reply()
    assert caller.turns == ["One large coffee.", "No."]


@pytest.mark.parametrize("wanted", [True, False])
async def test_the_agent_murmurs_in_a_long_story_without_taking_the_floor(wanted):
    async with phone(backchannels=wanted) as caller:
        await caller.say("so we walked along the river and " * 4)
        await asyncio.sleep(1.1)
        murmured = bool(caller.frames)
        await caller.say("went home.")
        await caller.hear_reply()
    assert murmured == wanted == ("agent_backchannel" in heard_kinds(caller))
    assert len(caller.turns) == len(caller.replies) == 1


async def test_silence_gets_a_check_in_then_a_goodbye():
    async with phone(check_in_after=5, hang_up_after=3) as caller:
        await asyncio.wait_for(caller.call.ended.wait(), 15)
    assert caller.replies == ["Are you still there?", "I'll hang up now. Goodbye."]
    assert caller.first_sound() == pytest.approx(5, abs=0.2)
    assert caller.call.info.end_reason == "agent_hung_up"


@pytest.mark.parametrize(("words", "hangs_up"), [("Bye.", True), ("Wait, one more thing.", False)])
async def test_speaking_over_the_goodbye(words, hangs_up):
    async with phone(check_in_after=9, hang_up_after=1) as caller:
        await caller.hear_reply()
        await caller.hear_speech(0.5)
        await caller.say(words)
        await asyncio.sleep(4)
        assert caller.call.ended.is_set() == hangs_up


@pytest.mark.parametrize(
    ("language", "backchannel", "request_"),
    [("es", "Vale.", "Espera."), ("pt", "Tá.", "Peraí."), ("fi", "Joo.", "Odota hetki nyt vielä.")],
)
async def test_other_languages(language, backchannel, request_):
    async with phone(talkative(), Agent(vocabulary=["Antiphon"]), language=language) as caller:
        caller.type("Go")
        await caller.hear_speech(1)
        await caller.say(backchannel)
        await asyncio.sleep(1.5)
        assert not caller.replies
        await caller.say(request_)
        await caller.until(lambda: caller.turns)
    assert caller.turns == [request_]
    hints = caller.models.asr.requests[-1][1]
    assert hints.language == language and "Antiphon" in hints.vocabulary


async def test_a_caller_who_says_that_they_are_present_is_left_in_peace_until_they_stop():
    async with phone(check_in_after=5, hang_up_after=5) as caller:
        for _ in range(30):
            caller.send(type="antiphon.ping", present=True)
            await asyncio.sleep(1)
        assert not caller.replies and len(caller.sent("antiphon.pong")) == 30
        await caller.until(caller.call.ended.is_set)
