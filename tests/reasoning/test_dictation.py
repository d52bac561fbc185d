"""Dictated values on their way to a tool. The model writes only the first, empty form."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Annotated, Literal

import pytest
from fakes import Model, fake_models, phone, small
from scripted import ACK

from antiphon import Agent, CardNumber, Code, Email, Name, PhoneNumber, PostalCode, tool
from antiphon.errors import AntiphonError
from antiphon.language.days import Calendar
from antiphon.language.lexicon import load_lexicon
from antiphon.models.registry import names_needed
from antiphon.reasoning.tools import BadArguments
from antiphon.reasoning.vocabulary import MOST_CHARACTERS, choices_in, expected_words, terms_in
from antiphon.settings import DEFAULT_CHECKER, Settings

pytestmark = pytest.mark.looptime(noop_cycles=0)
OrderCode = Annotated[str, Code(pattern=r"[A-Z]{2}-\d{4}")]


@asynccontextmanager
async def at_the_shop(forms):
    calls = []

    @tool(confirm="Shall I have {people} called on {number}?")
    async def call_back(number: PhoneNumber, people: int = 1) -> str:
        """Arrange a call back."""
        calls.append(number)
        return "It is arranged."

    @tool
    async def track(order_code: OrderCode) -> str:
        """Track an order."""
        calls.append(order_code)
        return "It comes today."

    @tool(confirm=lambda name, email: f"Shall I sign up {name} at {email}?")
    async def sign_up(name: Name, email: Email) -> str:
        """Join the list."""
        calls.append((name, email))
        return "You are on it."

    def respond(request):
        last = request.messages[-1].content
        if not request.grammar:
            return "request" if "Action: " in last else "no"
        return [next((form for key, form in forms.items() if key in last.splitlines()[-1]), "none")]

    models = fake_models(Model("unknown"), reasoner=small(Model(respond)))
    async with phone(models, Agent(tools=[call_back, track, sign_up])) as caller:

        async def say(text, typed=False):
            count = len(caller.replies)
            caller.type(text) if typed else await caller.say(text)
            await asyncio.sleep(14)
            return " ".join(reply for reply in caller.replies[count:] if reply not in (ACK, "Got it."))

        yield say, calls


CALL_BACK = {"Ring me": "call_back(number=null, people=null)"}
TRACK = {"my order": "track(order_code=null)"}


async def test_a_number_over_several_turns_is_joined_and_one_digit_is_corrected():
    async with at_the_shop(CALL_BACK) as (say, calls):
        assert await say("Ring me back") == "Could you tell me the number?"
        assert await say("four one two") == "Go on."
        assert await say("two six eight") == "Go on."
        assert await say("thirty twenty-seven") == "Shall I have 1 called on 4 1 2, 2 6 8, 3 0 2 7?"
        assert await say("No, the last digit is four.") == "Shall I have 1 called on 4 1 2, 2 6 8, 3 0 2 4?"
        assert not calls
        assert await say("Yes.") == "It is arranged."
    assert calls == ["+14122683024"]


async def test_a_local_number_gets_its_area_code():
    async with at_the_shop(CALL_BACK) as (say, _):
        await say("Ring me back")
        assert await say("268-3027") == "And the area code?"
        assert "4 1 2, 2 6 8, 3 0 2 7" in await say("412")


async def test_a_correction_outlives_a_later_change_by_the_model():
    forms = {
        "Ring": 'call_back(number="412 268 3027", people=null)',
        "both": 'call_back(number="+14122683027", people=2)',
    }
    async with at_the_shop(forms) as (say, _):
        await say("Ring me on 412 268 3027")
        await say("It ends in 3099")
        assert await say("No, two of us, both") == "Shall I have 2 called on 4 1 2, 2 6 8, 3 0 9 9?"


async def test_a_number_that_nobody_said_is_asked_for():
    async with at_the_shop({"Ring": 'call_back(number="555 123 4567", people=null)'}) as (say, _):
        assert await say("Ring me back") == "Could you tell me the number?"


async def test_a_lookup_checks_what_it_heard_and_after_two_failures_asks_for_a_spelling():
    async with at_the_shop(TRACK) as (say, calls):
        await say("Where is my order")
        assert await say("B X 4 4 7 1") == "I have the order code as B-X, 4 4 7 1. Is that right?"
        assert await say("No.") == "Could you give me the order code again?"
        assert "D-X" in await say("D X 4 4 7 1")
        assert (await say("No.")).startswith("Could you spell the order code")
        assert "P-X" in await say("P as in Peter, X, double four seven one")
        assert not calls
        assert await say("Yes.") == "It comes today."
    assert calls == ["PX-4471"]


async def test_a_value_with_a_misheard_character_is_asked_for_again():
    async with at_the_shop(TRACK) as (say, _):
        await say("Where is my order")
        assert (await say("M J 7 fall fall 0")).endswith("I still need the order code. What is it?")


async def test_a_value_that_is_only_a_part_of_a_typed_one_is_checked():
    async with at_the_shop(TRACK) as (say, calls):
        await say("Not ABX-44719, but my order", typed=True)
        assert (await say("B X 4 4 7 1")).endswith("Is that right?")
    assert not calls


async def test_a_typed_value_needs_no_check():
    async with at_the_shop(TRACK) as (say, calls):
        await say("Where is my order")
        assert await say("BX 4471", typed=True) == "It comes today."
    assert calls == ["BX-4471"]


async def test_an_invalid_number_is_refused_aloud_and_then_asked_for_by_digits():
    async with at_the_shop(CALL_BACK) as (say, calls):
        await say("Ring me back")
        assert (await say("412 268 3027 5555")).startswith("That won't work")
        assert (await say("412 268 3027 5555")).endswith("one digit at a time?")
    assert not calls


async def test_a_refused_write_stays_refused():
    async with at_the_shop({"Ring": 'call_back(number="4122683027", people=null)'}) as (say, calls):
        await say("Ring me on 412 268 3027")
        assert (await say("No.")).startswith("Okay, I won't do that.")
        assert "Shall I" not in await say("Yes.")
        assert "Shall I" not in await say("724 555 0100")
    assert not calls


async def test_a_spelling_wins_over_the_word_and_a_function_reads_it_back():
    forms = {"Spear": 'sign_up(name="Ann Spear", email=null)'}
    async with at_the_shop(forms) as (say, calls):
        assert await say("Sign me up, Ann Spear, S-P-E-E-R") == "Could you tell me the email?"
        assert await say("ann dot s") == "Go on."
        question = await say("at gmail dot com")
        assert question == "Shall I sign up Ann Speer, A-N-N, S-P-E-E-R at A-N-N dot S at gmail dot com?"
        await say("Yes.")
    assert calls == [("Ann Speer", "ann.s@gmail.com")]


def test_a_model_may_pass_a_value_or_the_words_for_it():
    @tool
    def pay(
        card: CardNumber,
        zip: PostalCode,
        email: Email | None,
        names: list[Name],
        pin: Annotated[str, Code(length=3)],
    ):
        pass

    def validate(**changes):
        given = {
            "card": "4111-1111-1111-1111",
            "zip": "oh six seven oh eight",
            "email": None,
            "names": [],
            "pin": "a7k",
        }
        return pay.validate(given | changes, Calendar(None, load_lexicon("en")))

    assert validate() == {"card": "4" + "1" * 15, "zip": "06708", "email": None, "names": [], "pin": "A7K"}
    assert validate(email="a-b-c@Shop.org")["email"] == "a-b-c@shop.org"
    assert validate(names=["J-O-N", "O'Neil", "José A. Ruiz"])["names"] == ["Jon", "O'Neil", "José A. Ruiz"]
    assert pay.spec.formats.keys() == {"card", "zip", "email", "pin"}
    with pytest.raises(BadArguments) as refusal:
        validate(card="4111 1111 1111 1112", zip="1" * 5000, email="ann at", names=["412"], pin="ABCD")
    assert len(refusal.value.problems) == 5


@pytest.mark.parametrize("options", [{"length": 0}, {"pattern": "[A-"}, {"length": 3, "pattern": "A"}])
def test_a_bad_code_is_named(options):
    with pytest.raises(AntiphonError, match="Code"):
        Code(**options)


def test_vocabulary_comes_from_choices_knowledge_and_recent_names_within_its_budget():
    @tool
    def order(drinks: list[Literal["flat_white", "cortado"]], size: Literal[8, 12]):
        pass

    lasting = [
        *choices_in([order.spec]),
        *terms_in(["Mains: Pad thai, $15. Mild.", "We are on Canal Street."]),
    ]
    words = expected_words(["Invisalign"], lasting, ["You could see Dr. Okafor.", '[{"name": "Zuni Cafe"}]'])
    assert words == ("Invisalign", "Okafor", "Zuni Cafe", "flat white", "cortado", "Pad thai", "Canal Street")
    assert len(", ".join(expected_words([], [f"dish {n}" for n in range(9999)], []))) <= MOST_CHARACTERS


@pytest.mark.parametrize(
    ("said", "turn"), [("S-P-E-R", "S-P-E-E-R"), ("412 268 3027", "412 268 3027"), ("Hi.", "Hi.")]
)
async def test_only_letters_are_heard_a_second_time(said, turn):
    class Checker:
        async def transcribe(self, audio, hints):
            return f"S-P-E-E-R{'' if hints.style == 'letters' else '?'}"

    async with phone(replace(fake_models(), checker=Checker())) as caller:
        await caller.say(said)
        await caller.hear_reply()
    assert caller.turns == [turn]


async def test_the_question_guides_the_recogniser():
    async with phone(agent=Agent(greeting="Welcome to Zuni Cafe. What is your zip code?")) as caller:
        await caller.hear_reply()
        last_sound = await caller.say("15217")
        await caller.hear_reply()
    _, hints = caller.models.asr.requests[-1]
    assert (hints.style, hints.vocabulary) == ("digits", ("Zuni Cafe",))
    assert caller.first_sound(last_sound) - last_sound < 0.5


def test_the_stronger_recogniser_is_fetched_only_for_letters():
    def needs(hint, **settings):
        def take(value: hint): ...

        return DEFAULT_CHECKER in names_needed(Settings(**settings), Agent(tools=[tool(take)]))

    assert needs(Email) and needs(Name | None)
    assert not (needs(PhoneNumber) or needs(str) or needs(Email, asr_check="none"))
