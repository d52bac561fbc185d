"""From a model's arguments to the read-back and the function."""

import enum
from dataclasses import dataclass
from datetime import date, datetime, time

import pytest
from fakes import Model, fake_models, phone
from pydantic import BaseModel
from scripted import Diary, call, calling, following, hear, shown

from antiphon import Agent, ToolContext, tool
from antiphon.errors import AntiphonError
from antiphon.events import ReplyEnded, WordPlayed
from antiphon.language.days import Calendar
from antiphon.language.lexicon import load_lexicon
from antiphon.models.protocols import ToolCall
from antiphon.reasoning.grounding import was_said
from antiphon.reasoning.read_back import read_back
from antiphon.reasoning.tools import BadArguments

CALENDAR = Calendar(date(2031, 3, 7), load_lexicon("en"))
virtual_clock = pytest.mark.looptime(noop_cycles=0)


class Size(enum.Enum):
    XL = "extra large"


class Line(BaseModel):
    dish: str
    count: int


@dataclass
class Guest:
    date_of_birth: date
    stay: tuple[date, date] | None = None


@pytest.mark.parametrize(
    ("kind", "given", "said"),
    [
        (str, "<5 mg", "<5 mg"),
        (Size, "extra large", "extra large"),
        (list[Size], ["extra large"], "extra large"),
        (list[Line], [{"dish": "soup", "count": 2}], "2 soup"),
        (list[time], ["09:00", "10:30", "14:15"], "9 am, 10:30 am and 2:15 pm"),
        (datetime, "2031-03-08T09:00", "Saturday, March 8, 9 am"),
        (list[date], ["tonight", "tomorrow"], "Friday, March 7 and Saturday, March 8"),
        (dict[str, date | None], {"out": "tomorrow", "back": None}, "out Saturday, March 8"),
        (Guest, {"date_of_birth": "June 12, '38"}, "date of birth Sunday, June 12, 1938"),
        (bool, False, "no"),
        (list[str], [], "none"),
    ],
)
def test_a_read_back_speaks_values_as_a_person_would(kind, given, said):
    def act(value): ...

    act.__annotations__["value"] = kind
    act = tool(confirm="Shall I use {value}?")(act)
    assert read_back(act, act.validate({"value": given}, CALENDAR), CALENDAR) == f"Shall I use {said}?"


def test_an_unclear_day_deep_inside_is_a_bad_argument():
    @tool
    def act(guests: list[Guest], day: date): ...

    guest = {"date_of_birth": "May 1, 1990", "stay": ["tomorrow", "soon"]}
    with pytest.raises(BadArguments) as raised:
        act.validate({"guests": [guest]}, CALENDAR)
    assert "soon" in raised.value.problems["guests"] and "day" in raised.value.problems


async def test_any_named_parameter_works_and_the_rest_are_refused():
    @tool
    def act(x: str, /, _id: str, context: ToolContext, *, schema: int = 1, model_name: str = "m"):
        return x, _id, context, schema, model_name

    assert list(act.spec.parameters["properties"]) == ["x", "_id", "schema", "model_name"]
    arguments = act.validate({"x": "a", "_id": "b", "schema": 2}, CALENDAR)
    assert await act.run(arguments, "context") == ("a", "b", "context", 2, "m")
    with pytest.raises(AntiphonError, match=r"cannot take \*more"):

        @tool
        def other(x: str, *more: str): ...


@virtual_clock
@pytest.mark.parametrize("arguments", ["", " ", "\n", "null"])
async def test_empty_arguments_are_no_arguments(arguments):
    @tool
    async def act() -> str:
        return "It ran."

    async with calling([act], {"Go": [ToolCall("c", "act", arguments)]}) as caller:
        caller.type("Go")
        await hear(caller, "It ran.")


@pytest.mark.parametrize(
    ("value", "said", "expected"),
    [
        ("Mia Smith", "I'm Mia Wong", False),
        ("555 9999", "555 1234", False),
        (4, "a table for two", False),
        ("mia wong", "I'm Mia Wong.", True),
        ("5551234", "five five five, 12 34", True),
        ("3:00 PM", "at three p.m.", True),
        (2, "a table for two", True),
    ],
)
def test_a_value_must_have_been_said_whole(value, said, expected):
    assert was_said(value, said) == expected


class Dish(BaseModel):
    name: str
    quantity: int
    spicy: bool | None = None


def test_a_read_back_that_is_made_for_you_sounds_like_a_person():
    @tool(confirm=True)
    def ReserveTable(
        day: date,
        time: time,
        number_of_seats: int,
        dishes: list[Dish],
        outside: bool,
        note: str | None = None,
    ):
        """Reserve a table. It is held for an hour."""

    dishes = [{"name": "soup", "quantity": 2}, {"name": "curry", "quantity": 1, "spicy": False}]
    given = {
        "day": "2031-03-03",
        "time": "half past six pm",
        "number_of_seats": 1,
        "dishes": dishes,
        "outside": True,
    }
    assert read_back(ReserveTable, ReserveTable.validate(given, CALENDAR), CALENDAR).startswith(
        "Shall I reserve a table: on Monday, March 3"
    )
    assert read_back(ReserveTable, ReserveTable.validate(given, CALENDAR), CALENDAR).endswith(
        "at 6:30 pm, 1 seat, dishes 2 soup and 1 curry, without spicy, with outside?"
    )


def test_a_function_can_make_the_read_back():
    def pay(amount: int, payee: str) -> None:
        """Pays a bill."""

    arguments = {"amount": 250, "payee": "Ann [SPEED:fast]"}
    for confirm, question in [
        (lambda amount: f"Pay ${amount / 100:.2f}?", "Pay $2.50?"),
        (lambda **given: f"Pay {given['payee']}?", "Pay Ann"),
        (True, "Shall I go ahead with pay: amount 250, payee Ann"),
    ]:
        said = read_back(tool(confirm=confirm)(pay), arguments, CALENDAR)
        assert said.startswith(question) and "[" not in said
    with pytest.raises(ValueError, match="returned no question"):
        read_back(tool(confirm=lambda: None)(pay), arguments, CALENDAR)
    with pytest.raises(AntiphonError, match="no parameter 'price'"):
        tool(confirm=lambda price: "?")(pay)


@virtual_clock
async def test_a_result_cut_after_a_title_is_repeated_from_its_start():
    result = "You will see Dr. Lee on Friday at nine in room two."
    async with calling(Diary().tools, {"When": [result]}) as caller:
        caller.type("When is it?")
        await caller.until(lambda: any("Lee" in word.text for word in caller.all(WordPlayed)))
        caller.type("hello")
        await hear(caller, result)


@virtual_clock
async def test_a_deleted_item_is_gone_from_every_prompt():
    reasoner = Model(following({"Quillfeather": ["Noted, Zanzibar."], "free": [call("find", day="Monday")]}))
    async with calling(Diary().tools, reasoner) as caller:
        caller.type("hello, I am Marmaduke")
        await hear(caller, "Sure")
        caller.type("Note Quillfeather")
        await hear(caller, "Zanzibar")
        typed = [
            e["item"]["id"] for e in caller.sent("conversation.item.added") if e["item"]["role"] == "user"
        ]
        for item_id in *typed, caller.all(ReplyEnded)[-1].item_id:
            caller.send(type="conversation.item.delete", item_id=item_id)
        caller.type("What is free?")
        await hear(caller, "Monday is free")
    for word in "Marmaduke", "Quillfeather", "Zanzibar":
        assert word not in shown(reasoner) + shown(caller.models.talker)


@virtual_clock
async def test_the_session_shows_the_calls_own_instructions():
    async with phone(fake_models(), Agent(for_call=lambda call: Agent(instructions="Own."))) as caller:
        caller.send(type="session.update", session={"type": "realtime"})
    assert [event["session"]["instructions"] for event in caller.wire[:2]] == ["Own.", "Own."]
