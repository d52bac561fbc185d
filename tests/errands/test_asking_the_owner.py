import asyncio
import json
import re
from dataclasses import replace

import pytest
from fakes import Model
from far_end import ERRAND, INTRODUCTION, calling, local_model, thinker

from antiphon.errands.errand import Errand, KeysSent, OwnerAsked, QuestionClosed
from antiphon.errands.owner import find_code
from antiphon.errors import AntiphonError
from antiphon.events import Notice, ReplyStarted, SecretSpoken
from antiphon.pipeline.secrets import Secrets

pytestmark = pytest.mark.looptime

ASKING = "Let me ask Ada for that. One moment, please."
WAITING = "I'm still waiting for Ada. Thank you for your patience."


def listen_to_voice(them):
    """What really goes to the voice, which no subscriber sees."""
    spoken, speak = [], them.models.voice.speak

    async def noting(phrases):
        async for phrase in phrases:
            spoken.append(phrase.text)
            yield phrase

    them.models.voice.speak = lambda phrases: speak(noting(phrases))
    return spoken


async def ask_for_code(them):
    await them.exchange("Hello?")
    assert await them.exchange("I have sent a code. Can you read it to me?") == ASKING
    return them.errand.question.question_id


def covered(them, start, end):
    stretches = sorted((event.since, event.at) for event in them.all(SecretSpoken))
    for since, until in stretches:
        start = max(start, until) if since <= start else start
    return start >= end and all(until - since < 20 for since, until in stretches)


async def test_a_code_is_relayed_exactly_and_shows_nowhere(caplog):
    model = thinker(lambda last: "done" if "moved" in last else "say: That is fine.")
    async with calling(model, replace(ERRAND, fields={"day": "the new day", "price": ""})) as them:
        spoken, question = listen_to_voice(them), await ask_for_code(them)
        assert (
            them.all(OwnerAsked)[0].secret
            and them.all(OwnerAsked)[0].at < them.all(ReplyStarted)[-1].at + 0.1
        )
        await them.say("Sure, take your time.")
        await asyncio.sleep(25)
        assert await them.exchange("Lovely weather, is it not?") == "That is fine."
        assert them.replies[2:] == [WAITING, "That is fine."]

        them.errand.answer(question, "It's 048 297")
        await them.hear_speech(1)
        told = them.now
        assert await them.hear_reply() == "Here is the code. •••."
        assert "zero, four, eight. two, nine, seven." in " ".join(spoken)
        assert covered(them, told, them.now - 0.1)

        assert await them.exchange("Sorry, say that again?") == "Here is the code. •••."
        began = them.now
        await them.say("zero four eight")
        await asyncio.sleep(2.5)
        ended = await them.say("two nine seven?")
        assert await them.hear_reply() == "Yes, that's right."
        assert covered(them, began, ended)
        assert await them.exchange("So 048291?") == "Here is the code. •••."
        assert await them.exchange("Good, it is moved to Friday.") == "Thank you very much. Goodbye."
        report = await them.report

    assert (report.outcome, report.reason, report.goal_met) == ("completed", "agent_hung_up", True)
    assert (report.summary, report.fields) == ("It was moved.", {"day": "Friday", "price": None})
    assert report.transcript[:2] == (("them", "Hello?"), ("agent", INTRODUCTION))
    texts = [getattr(event, name, "") for event in them.events for name in ("text", "heard", "unheard")]
    texts += [text for _, text in (*report.transcript, *them.call.info.transcript)] + [caplog.text]
    texts += [message.content for request in model.requests for message in request.messages[1:]]
    assert not re.findall(r"\d|zero|four|eight|nine|seven", " ".join(texts).replace(ERRAND.context, ""))


async def test_a_new_code_supersedes_the_question_and_answers_are_taken_once():
    async with calling() as them:
        spoken, first = listen_to_voice(them), await ask_for_code(them)
        assert await them.exchange("That one expired, so I sent a new code.") == ASKING
        second = them.errand.question.question_id
        for question, text, complaint in [
            (first, "111222", "superseded"),
            ("question_x", "111222", "no question"),
            (second, " ", "1 to 1000"),
        ]:
            with pytest.raises(AntiphonError, match=complaint):
                them.errand.answer(question, text)
        them.errand.answer(second, "7351")
        with pytest.raises(AntiphonError, match="already been answered"):
            them.errand.answer(second, "9999")
        await them.hear_reply()
        assert "seven, three, five, one." in " ".join(spoken)
        assert [event.how for event in them.all(QuestionClosed)] == ["superseded", "answered"]


async def test_no_answer_is_handled_politely():
    async with calling(question_expiry=15, check_in_after=5) as them:
        question = await ask_for_code(them)
        assert "should they call you back?" in await them.hear_reply()
        with pytest.raises(AntiphonError, match="expired"):
            them.errand.answer(question, "123456")


@pytest.mark.parametrize(
    "talk", ["ask", "ask: their number", "say: It is 4417.", "It is four four one seven."]
)
async def test_what_the_agent_does_not_know_goes_to_the_owner(talk):
    async with calling(thinker(talk)) as them:
        await them.exchange("Hello?")
        assert (await them.exchange("What is the policy number?")) == ASKING
        assert (them.errand.question.text, them.errand.question.secret) == (
            "What is the policy number?",
            False,
        )
        them.errand.answer(them.errand.question.question_id, "There is [none].")
        assert (await them.hear_reply()).startswith("I've heard from Ada: There is none")


async def test_a_number_from_the_context_may_be_said():
    async with calling(thinker("say: In 1985.")) as them:
        await them.exchange("Hello?")
        assert await them.exchange("When were they born?") == "In 1985."
        assert (
            await them.exchange("Am I talking to a robot?")
            == "Yes, I'm an AI assistant, calling on behalf of Ada."
        )


async def test_a_local_model_may_give_only_a_name_from_the_errand():
    model, errand = thinker(), Errand("Book a checkup for my son Tim", 'He sees "Doctor Evans".')
    async with calling(model, errand, local=local_model()) as them:
        await them.exchange("Hello, my name is Paul.")
        await them.exchange("Sure. What name is it under?")
        replies = [json.loads(r) for r in model.requests[-1].grammar.removeprefix("root ::= ").split(" | ")]
        assert {f"say: The name is {name}." for name in ("Ada", "Tim", "Doctor Evans")} <= set(replies)
        assert not any("Paul" in reply for reply in replies)
        await them.exchange("What is the name of the medicine?")
        assert "The name is" not in model.requests[-1].grammar


async def test_a_menu_that_wants_a_code_gets_it_as_keys():
    async with calling() as them:
        await them.say("Please enter the code we sent, then press pound.")
        await them.until(lambda: them.errand.question)
        them.errand.answer(them.errand.question.question_id, "004217")
        await asyncio.sleep(1)
        assert (them.line.keys, them.frames) == (["004217#"], [])


async def test_a_short_code_that_is_keyed_in_is_masked_too():
    async with calling() as them:
        await them.say("Please enter the code we sent.")
        await them.until(lambda: them.errand.question)
        them.errand.answer(them.errand.question.question_id, "417")
        await asyncio.sleep(1)
        assert (them.line.keys, [event.keys for event in them.all(KeysSent)]) == (["417"], ["•••"])
        assert them.all(SecretSpoken)


async def test_a_person_is_answered_while_a_menus_question_is_still_open():
    async with calling() as them:
        await them.say("Please enter the code we sent.")
        await them.until(lambda: them.errand.question)
        await them.say("Are you still there?")
        await them.music(10)
        assert them.errand.question
        ended = await them.say("Hello, how can I help?")
        assert await them.hear_reply() == INTRODUCTION
        assert them.first_sound() - ended < 3
        assert ([event.how for event in them.all(QuestionClosed)], them.line.keys) == (["superseded"], [])


async def test_steering_reaches_the_talker_and_outside_events_are_not_read_out():
    async with calling(thinker(lambda last: "say: Monday, please." if "Monday" in last else "done")) as them:
        await them.exchange("Hello?")
        them.call.notify(Notice(0, "bank", "sms", "Your balance is low"))
        them.errand.steer("Make it Monday")
        assert await them.hear_reply() == "Monday, please."
        await asyncio.sleep(5)
        assert len(them.replies) == 2
    with pytest.raises(AntiphonError, match="not in progress"):
        them.errand.steer("Too late")


async def test_a_refused_transfer_returns_to_the_call():
    async with calling() as them:
        await them.exchange("Hello?")
        them.line.refuses_transfer = True
        with pytest.raises(AntiphonError, match="refused"):
            await them.errand.transfer("+15550100")
        assert "couldn't put you through" in await them.hear_reply()
        assert await them.exchange("Shall we say ten?") == "That is fine."
        them.line.refuses_transfer = False
        await them.errand.transfer("+15550100")
        assert (await them.report).reason == "transferred"
        assert them.replies[-1] == "I'll put you through to Ada now."


async def test_a_model_that_fails_still_leaves_an_introduction_and_a_report():
    async with calling(Model([RuntimeError("down")])) as them:
        assert (await them.exchange("Hello?")).endswith(f"The request is this: {ERRAND.goal}")
        report = await them.hang_up()
    assert (report.outcome, report.goal_met, len(report.transcript)) == ("completed", None, 2)
    assert "no summary" in report.summary


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        ("482-913", "482913"),
        ("it's 482913, good for 10 minutes", "482913"),
        ("four eight two nine", "4829"),
        ("use AB-12C", "AB12C"),
        ("bluebird", "bluebird"),
        ("I didn't get one", ""),
        ("no", ""),
    ],
)
def test_the_code_is_found_in_an_answer(answer, code):
    assert find_code(answer, "en") == code


@pytest.mark.parametrize(
    ("code", "text", "shown"),
    [
        ("482913", "So 482,913 it is", "So ••• it is"),
        ("482913", "forty-eight twenty-nine thirteen, yes?", "•••, yes?"),
        ("482913", "That was 4-8 to 9, one three then", "That was ••• then"),
        ("4829", "I heard 4729 there", "I heard ••• there"),
        ("1100", "double one double oh", "double •••"),
        ("AB12C", "Was it a b 1 2 c?", "Was it •••?"),
        ("AB12C", "It began A, B, 1", "It began •••"),
        ("482913", "Friday at 4, reference 7755", "Friday at 4, reference 7755"),
    ],
)
def test_a_code_is_masked_however_it_is_written(code, text, shown):
    secrets = Secrets(print)
    secrets.add(code)
    assert secrets.mask(text) == shown


@pytest.mark.parametrize(
    "question",
    [
        "When can the doctor see you?",
        "Is that a laptop or a computer?",
        "Let me check, what is the date of birth?",
        "Let me check, I need the date of birth.",
        "What is the error code?",
    ],
)
async def test_no_word_overrules_the_model(question):
    async with calling() as them:
        await them.exchange("Hello?")
        assert await them.exchange(question) == "That is fine."
        assert them.judged == ["person"] and not them.errand.question


@pytest.mark.parametrize(("label", "reply"), [("wait", "Sure, I'll wait."), ("code", ASKING)])
async def test_the_model_can_wait_and_ask_for_a_code(label, reply):
    async with calling(thinker(label)) as them:
        await them.exchange("Hello?")
        assert await them.exchange("It is on your phone, is it not?") == reply
        assert them.errand.question.secret if label == "code" else them.judged[-1] == "hold"


@pytest.mark.parametrize("steering", ["482 913", "If they ask, the code is 482913"])
async def test_a_code_in_steering_is_masked_and_can_be_given(steering):
    async with calling(model := thinker()) as them:
        await them.exchange("Hello?")
        spoken = listen_to_voice(them)
        them.errand.steer(steering)
        await them.hear_reply()
        assert await them.exchange("What is the verification code?") == "Here is the code. •••."
    assert "four, eight, two. nine, one, three." in " ".join(spoken)
    assert "913" not in str([request.messages for request in model.requests])


async def test_a_voicemail_leaves_out_what_a_model_finds_private():
    async with calling(thinker("private")) as them:
        await them.say("Please leave a message after the tone.")
        await them.beep()
        assert "dentist" not in await them.hear_reply()


@pytest.mark.parametrize(("said", "asks"), [("It is in New York.", True), ("It is Ada's, I think.", False)])
async def test_a_local_model_invents_no_name(said, asks):
    async with calling(thinker(f"say: {said}"), replace(ERRAND, context=""), local=local_model()) as them:
        await them.exchange("Hello?")
        assert await them.exchange("Which account is it?") == (ASKING if asks else said)


async def test_a_local_model_may_not_hang_up_on_a_question():
    async with calling(model := thinker(), local=local_model()) as them:
        await them.exchange("Hello, my name is Paul.")
        await them.exchange("Sure. Which day suits?")
        assert '"ask"' in model.requests[-1].grammar and '"done"' not in model.requests[-1].grammar
        await them.exchange("That is booked. Anything else?")
        assert '"done"' in model.requests[-1].grammar


@pytest.mark.parametrize("odds_of_none", [0.01, 0.99])
async def test_a_local_model_quotes_the_owners_note_before_it_troubles_them(odds_of_none):
    async def likeliest(request):
        return [("None", odds_of_none)]

    (local := local_model()).likeliest = likeliest
    note = "The car is blue."
    talker = Model(lambda request: note if note in (request.grammar or "") else "ask")
    async with calling(talker, replace(ERRAND, context=f"It is urgent. {note}"), local=local) as them:
        await them.exchange("Hello?")
        reply = await them.exchange("What colour is the car?")
        assert (note in reply, bool(them.errand.question)) == (odds_of_none < 0.5, odds_of_none > 0.5)
