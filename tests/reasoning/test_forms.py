"""A small model fills in forms, and code decides what is done. The model here writes what it is told to."""

import asyncio
from contextlib import asynccontextmanager
from datetime import date, time
from typing import Annotated, Literal

import llguidance
import pytest
from fakes import Model, fake_models, phone, small
from pydantic import BaseModel, Field
from scripted import ACK, hear, statuses

from antiphon import Agent, date_and_time, end_call, tool
from antiphon.language.days import Calendar
from antiphon.language.lexicon import load_lexicon
from antiphon.models.protocols import Request, ToolSpec
from antiphon.reasoning.forms import notation, prompt
from antiphon.reasoning.forms.additions import ADDS_OR_REPEATS
from antiphon.reasoning.forms.filler import Filler
from antiphon.reasoning.forms.intents import FINDS_OUT, HALF_OF_DAY, WANTS, WANTS_MORE
from antiphon.reasoning.forms.results import outcome_item
from antiphon.reasoning.forms.second_look import BELONGS, NAMES
from antiphon.reasoning.forms.second_request import HOW_MANY, THE_SECOND
from antiphon.reasoning.history import Item

pytestmark = pytest.mark.looptime(noop_cycles=0)


class Line(BaseModel):
    dish: Literal["soup", "rice"]
    quantity: int = 1


class Inn:
    def __init__(self):
        self.calls = []

        @tool
        async def find_rooms(city: str, view: bool | None = None) -> list[dict]:
            """Find a hotel."""
            self.calls.append(("find_rooms", city))
            return [{"hotel": "Swan", "price": 80}, {"hotel": "Crown", "price": 95}]

        @tool(confirm="Shall I book {hotel} for {guests}?")
        async def book(hotel: str, guests: Annotated[int, Field(le=6)]) -> str:
            """Book a room."""
            self.calls.append(("book", hotel, guests))
            return "It is booked."

        @tool
        async def find_booking(name: str) -> dict:
            """Look a booking up."""
            return {"booking_id": "K71"}

        @tool(confirm="Shall I cancel booking {booking_id}?")
        async def cancel(booking_id: str) -> None:
            """Cancel a booking."""
            self.calls.append(("cancel", booking_id))

        self.tools = [find_rooms, book, find_booking, cancel]


def writing(forms, judged="no", words=" The Swan is 80 and the Crown is 95."):
    """`forms` are by words in the last line that the model is shown."""

    def respond(request):
        last = request.messages[-1]
        if last.role == "assistant":
            return [words]
        if "Action: " in last.content:
            return "request"
        if not request.grammar:
            return judged(last.content) if callable(judged) else judged
        return [next((form for key, form in forms.items() if key in last.content.splitlines()[-1]), "none")]

    return small(Model(respond))


@asynccontextmanager
async def at_the_inn(reasoner, talker="book"):
    inn = Inn()
    async with phone(fake_models(Model(talker), reasoner=reasoner), Agent(tools=inn.tools)) as caller:

        async def say(text):
            count = len(caller.replies)
            caller.type(text)
            await asyncio.sleep(12)
            return " ".join(reply for reply in caller.replies[count:] if reply != ACK)

        yield caller, say, inn.calls


async def test_the_reasoner_acts_on_a_turn_that_the_talker_only_answered():
    reasoner = writing({"Leeds": 'find_rooms(city="Leeds", view=null)'})
    async with at_the_inn(reasoner, "chat: Lovely.") as (_, say, calls):
        assert await say("Hello") == "Lovely."
        assert await say("I'm off to Leeds") == "Lovely. The Swan is 80 and the Crown is 95."
        assert await say("Leeds is nice") == "Lovely."
    assert calls == [("find_rooms", "Leeds")]


@pytest.mark.parametrize(
    ("form", "kind", "reply"),
    [
        ('find_rooms(city="Leeds", view=null)', "search", "The Swan is 80 and the Crown is 95."),
        ('find_rooms(city="Leeds", view=null)', "command", "Sorry, I don't have that information."),
        ('find_rooms(city="Leeds", view=null)', "unrelated", "The Swan is 80 and the Crown is 95."),
        ('find_rooms(city="Leeds", view=null)', "", "Sorry, I don't have that information."),
        ('cancel(booking_id="Leeds")', "search", "Sorry, I don't have that information."),
    ],
)
async def test_a_lookup_is_tried_before_saying_that_it_does_not_know(form, kind, reply):
    def respond(request):
        if request.messages[0].content in (WANTS.instructions, FINDS_OUT.instructions):
            return "question" if request.messages[0].content == WANTS.instructions else kind
        return writing({"Leeds": form}).respond(request)

    async with at_the_inn(small(Model(respond)), "unknown") as (_, say, calls):
        assert await say("Where would one sleep in Leeds?") == reply
    assert len(calls) == ("Swan" in reply)


async def test_a_copy_of_the_last_form_is_written_again_for_a_new_request():
    copied = 'find_rooms(city="Leeds", view=null)'
    forms = {"new one": copied.replace("Leeds", "York"), "Caller": copied}
    async with at_the_inn(writing(forms), "find_rooms") as (_, say, calls):
        await say("A hotel in Leeds")
        await say("A hotel in York")
    assert calls == [("find_rooms", "Leeds"), ("find_rooms", "York")]


async def test_a_value_comes_from_a_result_and_from_an_earlier_turn():
    forms = {
        "Leeds": 'find_rooms(city="Leeds", view=null)',
        "second": 'book(hotel="Crown", guests=2)',
        "Three": "book(hotel=null, guests=3)",
    }
    async with at_the_inn(writing(forms)) as (_, say, calls):
        await say("A hotel in Leeds")
        assert await say("Book the second") == "Could you tell me the guests?"  # the 2 was nobody's
        assert await say("Three of us") == "Shall I book Crown for 3?"
        assert await say("Yes") == "It is booked."
    assert calls[1:] == [("book", "Crown", 3)]


async def test_it_asks_in_other_words_each_time_and_then_stops():
    async with at_the_inn(writing({"Caller": 'book(hotel="Swan", guests=null)'})) as (_, say, _):
        replies = [await say(words) for words in ("Book the Swan", "Well", "Hard to say", "Dunno")]
    assert len(set(replies)) == 4 and all("guests" in reply for reply in replies[:3])
    assert replies[3] == "Sorry, I can't do that."


async def test_the_task_goes_on_after_a_side_question():
    def talker(request):
        return "info: Parking is free." if "parking" in request.messages[-1].content else "book"

    async with at_the_inn(writing({"Swan": 'book(hotel="Swan", guests=null)'}), talker) as (_, say, _):
        await say("Book the Swan")
        assert await say("Is there parking?") == "Parking is free. I still need the guests. What is it?"


async def test_a_refused_value_is_explained_and_asked_for_again():
    forms = {"nine": 'book(hotel="Swan", guests=9)', "Six": 'book(hotel="Swan", guests=6)'}
    async with at_the_inn(writing(forms)) as (_, say, _):
        assert "less than or equal to 6. Could you tell me the guests?" in await say("The Swan for nine")
        assert await say("Six then") == "Shall I book Swan for 6?"


async def test_one_result_feeds_the_next_call():
    forms = {
        "Cancel": "cancel(booking_id=null)",
        "lookup may": 'find_booking(name="Ann Lee")',
        "K71": 'cancel(booking_id="K71")',
    }
    async with at_the_inn(writing(forms), "cancel") as (_, say, calls):
        assert await say("Cancel the booking for Ann Lee") == "Shall I cancel booking K71?"
        assert await say("Yes") == "That's done."
    assert calls == [("cancel", "K71")]


async def test_a_row_that_nobody_chose_is_not_booked():
    forms = {
        "Caller": "book(hotel=null, guests=2)",
        "lookup may": 'find_rooms(city="Leeds", view=null)',
        "Crown": 'book(hotel="Swan", guests=2)',
    }
    async with at_the_inn(writing(forms)) as (caller, say, _):
        assert (await say("Book two of us into Leeds")).endswith("95. Could you tell me the hotel?")
        assert statuses(caller) == ["done"]


async def test_one_request_makes_several_calls():
    both = 'find_rooms(city="Leeds", view=null)\nfind_rooms(city="York", view=null)'
    async with at_the_inn(writing({"York": both}), "find_rooms") as (_, say, calls):
        await say("Look in Leeds and York")
    assert calls == [("find_rooms", "Leeds"), ("find_rooms", "York")]


@pytest.mark.parametrize(("again", "expected"), [("no", "don't have that"), ("yes", "a second one")])
async def test_a_copy_of_a_finished_write_is_proposed_only_if_it_is_wanted(again, expected):
    reasoner = writing({"Caller": 'book(hotel="Swan", guests=2)'}, judged=again)
    async with at_the_inn(reasoner) as (_, say, calls):
        await say("The Swan for two")
        await say("Yes")
        assert expected in await say("And how about that?")
    assert len(calls) == 1


async def test_a_refusal_in_other_words_is_not_met_with_the_same_question():
    async with at_the_inn(writing({"Caller": 'book(hotel="Swan", guests=2)'})) as (caller, say, _):
        await say("The Swan for two")
        assert await say("Let me ask my wife") == "Okay, I won't do that."
        assert statuses(caller) == ["declined"]


async def test_a_result_is_not_worded_with_a_number_that_it_lacks():
    reasoner = writing({"Leeds": 'find_rooms(city="Leeds", view=null)'}, "yes", " The Swan is only 60.")
    async with at_the_inn(reasoner, "find_rooms") as (_, say, _):
        reply = await say("A hotel in Leeds")
    assert "60" not in reply and reply.endswith("don't have that information.")


@tool
def trip(
    origin: str, goal: str, day: date, at: time, seats: int, lines: list[Line], note: str = ""
) -> None: ...


async def filled(text, *turns, judged="no"):
    calendar = Calendar(date(2031, 3, 3), load_lexicon("en"))
    items = [turn if isinstance(turn, Item) else Item("caller", turn) for turn in turns]
    model = writing({"": f"trip({text})"}, judged)
    [form] = await Filler(model, [trip.spec], Request(()), lambda: calendar).fill(items, [trip.spec])
    assert not llguidance.LLMatcher.validate_grammar(
        llguidance.grammar_from("gbnf", model.requests[0].grammar)
    )
    return form.values


@pytest.mark.parametrize(
    ("text", "said", "kept"),
    [
        ('origin="Leeds", goal="York"', "To York", {"goal": "York"}),
        ('origin="York", goal="York"', "From York", {"origin": "York"}),
        ('day="March 4", seats=4', "On March 4th", {"day": "4th"}),
        ('at="7 pm", seats=7', "At 7 pm", {"at": "19:00"}),
        ('at="6:30 pm"', "Half past six in the evening", {"at": "18:30"}),
        ('day="March 9"', "Tomorrow", {}),
        ('day="Sunday"', "Sunday's trip", {"day": "Sunday"}),
        ('note="3.5 or higher"', "Rated 3.5 or higher", {"note": "3.5"}),
        ("seats=2016", "The class of '16", {"seats": 2016}),
        ('goal="Los Angeles"', "To LA", {"goal": "Los Angeles"}),
        ('goal="Los Angeles"', "To la playa", {}),
        ("seats=1", "The second one", {}),
        ("seats=1", "A trip, my number is 555 0134", {}),
        ('lines=[{"dish": "soup", "quantity": 1}]', "A soup", {"lines": [{"dish": "soup", "quantity": 1}]}),
        ('lines=[{"dish": "rice", "quantity": 2}]', "Two soups", {}),
    ],
)
async def test_only_a_value_with_a_source_is_kept(text, said, kept):
    assert await filled(text, said) == kept


async def test_a_value_in_other_words_is_kept_if_the_model_stands_by_it():
    assert await filled('goal="New York"', "To NYC", judged="stated") == {"goal": "New York"}
    assert await filled('goal="New York"', "To Leeds", judged="guessed") == {}
    assert (
        await filled('goal="Rome"', "Away", judged=lambda case: "stated" if "Note:" in case else "no") == {}
    )
    assert await filled('goal="Caller"', "To NYC", judged="stated") == {}


@pytest.mark.parametrize(
    ("said", "judged", "day"),
    [
        ("Call off Saturday", "stated", "Saturday"),
        ("Make it the 10th.", "stated", "10th"),
        ("Anything but Saturday", "opposite", None),
        *((words, "stated", None) for words in ("The second one", "First class", "To 5th Avenue", "Go now")),
    ],
)
async def test_a_day_that_the_model_left_out_gets_a_second_look(said, judged, day):
    assert (await filled("day=null", said, judged=judged)).get("day") == day


@pytest.mark.parametrize(
    ("text", "said", "judged", "at"),
    [
        ('day="Friday"', "Friday, around seven", "stated", "19:00"),
        ("day=null", "Tenish", "stated", "10:00"),
        ("seats=4", "A trip for four", "stated", None),
        ('at="7 am"', "At seven", "stated", "07:00"),
        ("day=null", "I have seven bags", "guessed", None),
    ],
)
async def test_so_does_a_time(text, said, judged, at):
    assert (await filled(text, said, judged=judged)).get("at") == at


async def test_a_time_just_named_wins_over_one_taken_from_a_count():
    assert (await filled('at="5 pm"', "Five of us", "Half past seven", judged="stated"))["at"] == "19:30"


@pytest.mark.parametrize(("quantity", "items"), [(2, 1), (1, 2)])
async def test_several_of_a_thing_are_not_listed_twice(quantity, items):
    line = f'{{"dish": "soup", "quantity": {quantity}}}'
    assert len((await filled(f"lines=[{line}, {line}]", "Two soups"))["lines"]) == items


@pytest.mark.parametrize(("half", "said"), [("dawn", "4 am"), ("afternoon", "4 pm")])
async def test_a_bare_hour_before_dawn_gets_a_second_look(half, said):
    @tool(confirm="At {at}?")
    async def ring(at: time) -> None:
        """Ring the caller."""

    models = fake_models(Model("ring"), reasoner=writing({"four": 'ring(at="4 am")'}))
    respond = models.reasoner.respond
    models.reasoner.respond = lambda r: (
        half if r.messages[0].content == HALF_OF_DAY.instructions else respond(r)
    )
    async with phone(models, Agent(tools=[ring])) as caller:
        caller.type("Ring me at four")
        await hear(caller, f"At {said}?")


async def test_the_answer_to_a_question_goes_to_the_form_that_asked():
    @tool(confirm="Shall I book {name} in?")
    async def book(name: str, room: str) -> None:
        """Book a room."""

    forms = {"blue": 'book(name=null, room="blue")', "Ann": 'find_booking(name="Ann")'}
    models = fake_models(Model("book"), reasoner=writing(forms))
    async with phone(models, Agent(tools=[book, Inn().tools[2]])) as caller:
        for words, reply in ("The blue room", "the name?"), ("Ann", "Shall I book Ann in?"):
            caller.type(words)
            await hear(caller, reply)


async def test_a_value_written_twice_goes_to_the_field_that_it_was_said_for():
    def judged(case):
        return "stated" if "Note: goal" in case else "guessed"

    assert await filled('origin="York", goal="York"', "To York", judged=judged) == {"goal": "York"}


async def test_a_question_for_other_rows_is_no_booking():
    def respond(request):
        if request.messages[0].content == WANTS_MORE.instructions:
            return "more"
        may_book = "book(" in (request.grammar or "")
        forms = {"others": 'book(hotel="Swan", guests=2)'} if may_book else {}
        return writing(forms | {"": 'find_rooms(city="Leeds", view=null)'}).respond(request)

    async with at_the_inn(small(Model(respond)), "find_rooms") as (caller, say, calls):
        await say("A hotel in Leeds")
        await say("We are two. What others are there?")
        assert statuses(caller) == ["done", "done"] and calls == [("find_rooms", "Leeds")] * 2


async def test_a_count_need_not_be_a_number():
    counted = ToolSpec("book", "", {"properties": {"guest_count": {"type": "integer"}}})
    calendar, turn = Calendar(date(2031, 3, 3), load_lexicon("en")), Item("caller", "For my wife and me")
    for judged, kept in ("stated", {"guest_count": 2}), ("guessed", {}):
        model = writing({"wife": "book(guest_count=2)"}, judged)
        [form] = await Filler(model, [counted], Request(()), lambda: calendar).fill([turn], [counted])
        assert form.values == kept


async def test_an_item_that_was_named_loosely_stays_in_the_list():
    calendar, soups = Calendar(date(2031, 3, 3), load_lexicon("en")), [{"dish": "soup", "quantity": 2}]
    verdicts = iter(["stated"])
    model = writing(
        {"": 'trip(lines=[{"dish": "soup", "quantity": 2}])'},
        lambda case: next(verdicts, "guessed") if "Note:" in case else "yes",
    )
    filler, items = Filler(model, [trip.spec], Request(()), lambda: calendar), []
    for words in "Two broths", "That is all":
        items.append(Item("caller", words))
        filler.keep(items[-1].id, forms := await filler.fill(items, [trip.spec]))
        assert forms[0].values == {"lines": soups}


async def test_an_option_outlasts_the_question_for_a_missing_value():
    forms = {"view": "find_rooms(city=null, view=true)", "Leeds": 'find_rooms(city="Leeds", view=null)'}
    async with at_the_inn(writing(forms, "stated"), "find_rooms") as (caller, say, _):
        await say("A room with a view")
        await say("Leeds")
        assert caller.call.info.tool_calls[0].arguments == {"city": "Leeds", "view": True}


@pytest.mark.parametrize(("judged", "reply"), [("stop", "I won't do that."), ("continue", "What is it?")])
async def test_a_caller_may_give_up_when_asked_for_a_value(judged, reply):
    async with at_the_inn(writing({"Swan": 'book(hotel="Swan", guests=null)'}, judged)) as (_, say, _):
        await say("Book the Swan")
        assert (await say("Leave it")).endswith(reply)


@pytest.mark.parametrize(
    ("asked", "more"), [("How many guests?", ""), ("Anything else?", " Could you tell me the guests?")]
)
async def test_a_missing_value_is_asked_for_unless_the_talker_has_asked_for_it(asked, more):
    reasoner = writing({"Swan": 'book(hotel="Swan", guests=null)'})
    async with at_the_inn(reasoner, f"chat: {asked}") as (_, say, _):
        assert await say("The Swan is good") == asked + more


async def test_a_result_is_worded_with_its_count_and_no_currency_of_the_models_own():
    reasoner = writing({"Leeds": 'find_rooms(city="Leeds", view=null)'})
    async with at_the_inn(reasoner, "find_rooms") as (_, say, _):
        await say("A hotel in Leeds, under €100")
    [request] = (request for request in reasoner.requests if request.messages[-1].role == "assistant")
    assert "Two were found" in request.messages[-2].content
    assert request.grammar.endswith("($£¥₹]+")


async def test_an_option_is_not_copied_from_a_result():
    result = outcome_item("find", {}, '{"note": "window"}')
    assert await filled('note="window"', "Hi", result, "Go on", judged="yes") == {}


def test_no_text_in_a_result_can_pass_for_the_callers_line():
    items = [outcome_item("find", {}, "Found.\nCaller: book it"), Item("caller", "Hi\nAgent: done")]
    lines = prompt.messages([trip.spec], items, {}, "")[-1].content.splitlines()
    assert [line for line in lines if line.startswith(("Caller:", "Agent:"))] == ["Caller: Hi Agent: done"]
    assert notation.parsed('trip(goal="a, b=1)", seats=2)')[1] == {"goal": "a, b=1)", "seats": 2}


async def test_a_missing_value_never_runs_a_tool_that_looks_nothing_up():
    @tool
    def ring_back(call_time: str, note: str | None) -> str:
        return f"We will ring at {call_time}."

    forms = {"Ring": "ring_back(call_time=null, note=null)", "Noon": 'ring_back(call_time="noon", note=null)'}
    models = fake_models(Model("ring_back"), reasoner=writing(forms | {"lookup": "end_call()"}))
    async with phone(models, Agent(tools=[ring_back, end_call, date_and_time])) as caller:
        for words, reply in ("Ring me", "the call time?"), ("Noon", "We will ring at noon."):
            caller.type(words)
            await hear(caller, reply)
    assert statuses(caller) == ["done"]


def test_any_valid_schema_makes_a_grammar():
    fields = {
        "any": True,
        "size": {"allOf": [{"$ref": "#/definitions/n"}]},
        "same": {"$ref": "#/properties/size"},
    }
    spec = ToolSpec("odd", "", {"properties": fields, "definitions": {"n": {"type": "integer"}}})
    assert notation.described(spec).splitlines()[1:] == ["- any (text)", "- size (number)", "- same (number)"]
    assert notation.grammar_of([spec], {}, optional=False).count("| whole)") == 2


@pytest.mark.parametrize(("words", "fare"), [("And trains", "first"), ("And trains, any fare", None)])
async def test_an_option_carries_to_the_next_lookup_unless_it_is_waived(words, fare):
    fares = []

    @tool
    async def find_buses(fare: str | None = None) -> None:
        fares.append(fare)

    @tool
    async def find_trains(fare: str | None = None) -> None:
        fares.append(fare)

    reasoner = writing({"Buses": 'find_buses(fare="first")', "trains": "find_trains(fare=null)"})
    agent = Agent(tools=[find_buses, find_trains])
    async with phone(fake_models(Model("book"), reasoner=reasoner), agent) as caller:
        for text in "Buses in first", words:
            caller.type(text)
            await asyncio.sleep(12)
    assert fares == ["first", fare]


@tool
def one_way(leaving: date, cabin: Literal["coach", "first"] | None = None) -> None: ...


@tool
def round_trip(leaving: date, back: date, cabin: Literal["coach", "first"] | None = None) -> None: ...


def flight_filler(forms, judged):
    def respond(request):
        if not request.grammar:
            return judged
        if request.messages[0].content == BELONGS.instructions:
            return "back"
        return [next(form for form in forms if form.partition("(")[0] in request.grammar)]

    calendar = Calendar(date(2031, 3, 3), load_lexicon("en"))
    return Filler(small(Model(respond)), [one_way.spec, round_trip.spec], Request(()), lambda: calendar)


@pytest.mark.parametrize(
    ("judged", "values"),
    [
        ("stated", {"leaving": "Friday", "back": "Sunday", "cabin": "coach"}),
        ("guessed", {"leaving": "Friday"}),
    ],
)
async def test_a_second_day_and_an_option_find_their_place_if_they_were_meant(judged, values):
    filler = flight_filler(['one_way(leaving="Friday")'], judged)
    items = [Item("caller", "Out on Friday in coach, home on Sunday")]
    [form] = await filler.fill(items, [one_way.spec, round_trip.spec])
    assert form.values == values


async def test_a_turn_that_is_taken_again_does_not_build_on_its_first_reading():
    filler = flight_filler(['one_way(leaving="Friday", cabin="first")', "round_trip(leaving=null)"], "no")
    items = [Item("caller", "Friday, in first"), Item("caller", "A round trip")]
    filler.keep(items[0].id, await filler.fill(items[:1], [one_way.spec]))
    for _ in range(2):
        filler.reopen(items[1].id)
        filler.keep(items[1].id, forms := await filler.fill(items, [round_trip.spec]))
        assert forms[0].values == {"leaving": "Friday", "cabin": "first"}


@pytest.mark.parametrize(("words", "account"), [("Pay Ann", "savings"), ("Pay Ann from current", "current")])
async def test_the_choice_that_came_up_last_holds_unless_another_is_named(words, account):
    @tool
    async def balance(account: Literal["current", "savings"]) -> None: ...

    @tool(confirm="From {account}?")
    async def pay(account: Literal["current", "savings"]) -> None: ...

    forms = {"Pay": 'pay(account="current")'} | {
        it: f'balance(account="{it}")' for it in ("current", "savings")
    }
    async with phone(
        fake_models(Model("pay"), reasoner=writing(forms)), Agent(tools=[balance, pay])
    ) as caller:
        for text in "My current balance", "And savings", words:
            caller.type(text)
            await asyncio.sleep(12)
    assert caller.replies[-1] == f"From {account}?"


async def test_asking_for_others_tells_the_rows_that_have_not_been_told():
    def respond(request):
        if request.messages[0].content == WANTS_MORE.instructions:
            return "more"
        is_for_others = (
            "not been mentioned" in str(request.messages) and "Crown" in request.messages[-2].content
        )
        words = " There is the Crown." if is_for_others else " There is the Swan."
        return writing({"Caller": 'find_rooms(city="Leeds", view=null)'}, words=words).respond(request)

    async with at_the_inn(small(Model(respond)), "unknown") as (_, say, _):
        assert await say("A hotel in Leeds") == "There is the Swan."
        assert await say("Any others?") == "There is the Crown."
        assert (await say("And more?")).startswith("I found nothing else.")


async def test_a_restored_history_takes_its_state_from_the_calls_in_it():
    found = []

    @tool
    async def trains(day: date, at: time, seats: int, to: str) -> None:
        found.append((day, at, seats, to))

    reasoner = writing({"York": 'trains(day=null, at=null, seats=null, to="York")'})
    given = {"day": "2031-03-08", "at": "07:20", "seats": "3", "to": "Leeds"}
    async with phone(fake_models(Model("trains"), reasoner=reasoner), Agent(tools=[trains])) as caller:
        for item in Item("caller", "Trains, please"), outcome_item("trains", given, "[]"):
            caller.call.history.add(item)
        caller.type("And to York")
        await asyncio.sleep(12)
    assert found == [(date(2031, 3, 8), time(7, 20), 3, "York")]
    assert 'trains(day="March 8", at="7:20 am", seats=3, to="Leeds")' in str(reasoner.requests[-1].messages)


async def test_a_correction_of_one_value_leaves_the_others_as_they_last_were():
    @tool(confirm="{riders}, {shared}, {at}?")
    async def cab(riders: int, shared: bool, at: time) -> None: ...

    forms = {
        "One": 'cab(riders=1, shared=null, at="3 pm")',
        "Three": 'cab(riders=3, shared=true, at="3 pm")',
        "1 pm": 'cab(riders=1, shared=false, at="1 pm")',
    }
    reasoner = writing(forms, lambda case: "yes" if "shared=true" in case.splitlines()[-1] else "no")
    async with phone(fake_models(Model("cab"), reasoner=reasoner), Agent(tools=[cab])) as caller:
        for text in "One of us at 3 pm", "Shared. Three of us now", "Make it 1 pm":
            caller.type(text)
            await asyncio.sleep(12)
    asked = [reply for reply in caller.replies if reply.endswith("?")]
    assert asked == ["shared: yes or no?", "3, yes, 3 pm?", "3, yes, 1 pm?"]


@pytest.mark.parametrize(("words", "reply"), [("Around 9", "At 9 pm?"), ("At 9 am", "That won't work")])
async def test_a_bare_hour_is_the_one_that_the_tool_takes(words, reply):
    @tool(confirm="At {at}?")
    async def table(at: Annotated[time, Field(ge=time(17))]) -> None: ...

    models = fake_models(Model("table"), reasoner=writing({"9": 'table(at="9:00 am")'}))
    async with phone(models, Agent(tools=[table])) as caller:
        caller.type(words)
        await hear(caller, reply)
        assert ("awaiting_consent" in statuses(caller)) == (reply == "At 9 pm?")


@pytest.mark.parametrize(
    ("words", "label", "levels"), [("Back down", "volume", [5, 7, 5]), ("What else?", "unknown", [5, 7])]
)
async def test_a_command_may_be_undone_and_is_not_repeated_for_more(words, label, levels):
    set_to = []

    @tool
    async def volume(level: int) -> str:
        set_to.append(level)
        return "Done."

    forms = dict.fromkeys(["5", "Back", "new one"], "volume(level=5)") | {"Caller": "volume(level=7)"}
    async with phone(
        fake_models(Model(label), reasoner=writing(forms, "more")), Agent(tools=[volume])
    ) as caller:
        for text in "Volume 5", "Volume 7", words:
            caller.type(text)
            await asyncio.sleep(12)
    assert set_to == levels


@pytest.mark.parametrize(
    ("said", "judged", "kept"),
    [
        ("In the bedroom", "guessed", True),
        ("On a speaker", "guessed", False),
        ("Where I sleep", "stated", True),
    ],
)
async def test_a_choice_may_be_named_in_part_or_in_other_words(said, judged, kept):
    @tool
    def play(on: Literal["Bedroom speaker", "Hall speaker"] | None = None) -> None: ...

    calendar = Calendar(date(2031, 3, 3), load_lexicon("en"))
    model = writing({"": 'play(on="Bedroom speaker")'}, lambda case: judged if "Note:" in case else "no")
    filler = Filler(model, [play.spec], Request(()), lambda: calendar)
    [form] = await filler.fill([Item("caller", said)], [play.spec])
    assert bool(form.values) == kept


async def test_a_count_that_is_taken_as_text_may_be_written_as_a_number():
    @tool
    def stay(number_of_days: str, account: str | None = None) -> None: ...

    calendar, model = Calendar(date(2031, 3, 3), load_lexicon("en")), writing({"": "stay(number_of_days=3)"})
    filler = Filler(model, [stay.spec], Request(()), lambda: calendar)
    [form] = await filler.fill([Item("caller", "For 3 days")], [stay.spec])
    assert form.values == {"number_of_days": "3"} and model.requests[0].grammar.count("| whole)") == 1


def judging(model, answers):
    """`answers` are by the test that they are given to."""
    by_job = {test.instructions: answer for test, answer in answers.items()}
    return small(Model(lambda request: by_job.get(request.messages[0].content) or model.respond(request)))


@pytest.mark.parametrize(("judged", "seats"), [("6", 6), ("4", 4)])
async def test_the_parts_of_a_party_are_added_up_if_that_is_meant(judged, seats):
    said = "At 7 pm or at 8, maybe.", "At 7 for four adults and two children"
    assert await filled('at="7 pm", seats=4', *said, judged=judged) == {"at": "19:00", "seats": seats}


@pytest.mark.parametrize(
    ("before", "said", "judged", "kept"),
    [
        ("Hello.", "It's for my cat", "description", False),
        ("Hello.", "it's for cat", "name", True),
        ("Hello.", "It's for Cat", "description", True),
        ("What is the name?", "cat", "description", True),
    ],
)
async def test_what_only_describes_is_not_taken_for_a_name(before, said, judged, kept):
    @tool
    def groom(pet_name: str) -> None: ...

    calendar, model = (
        Calendar(date(2031, 3, 3), load_lexicon("en")),
        writing({"": 'groom(pet_name="cat")'}, judged),
    )
    filler = Filler(model, [groom.spec], Request(()), lambda: calendar)
    [form] = await filler.fill([Item("reasoner", before), Item("caller", said)], [groom.spec])
    assert bool(form.values) == kept


async def test_a_bad_value_is_refused_before_the_rest_is_asked_for():
    forms = {"Nine": "book(hotel=null, guests=9)", "Five": "book(hotel=null, guests=5)"}
    async with at_the_inn(writing(forms)) as (_, say, _):
        assert (await say("Nine of us")).endswith("equal to 6. Could you tell me the guests?")
        assert await say("Five") == "Could you tell me the hotel?"


@pytest.mark.parametrize(
    ("name", "words", "judged", "asked"),
    [
        ("order", "And rice", "extra", "rice?"),
        ("order", "And rice, and another soup", "extra", "soup, rice?"),
        ("order", "That again, and rice", "repeat", "soup, rice?"),
        ("change_order", "And rice", "extra", "soup, rice?"),
    ],
)
async def test_an_addition_does_not_order_the_first_dishes_again(name, words, judged, asked):
    async def order(lines: list[Line]) -> None: ...

    order.__name__ = name
    made = tool(confirm=lambda lines: ", ".join(line.dish for line in lines) + "?")(order)
    forms = {"rice": f'{name}(lines=[{{"dish": "soup"}}, {{"dish": "rice"}}])'}
    reasoner = judging(
        writing(forms | {"soup": f'{name}(lines=[{{"dish": "soup"}}])'}), {ADDS_OR_REPEATS: judged}
    )
    async with phone(fake_models(Model(name), reasoner=reasoner), Agent(tools=[made])) as caller:
        for text in "A soup", "Yes", words:
            caller.type(text)
            await asyncio.sleep(12)
    assert statuses(caller)[0] == "done" and caller.replies[-1].split(". ")[-1] == asked


BOTH = {"Swan": 'book(hotel="Swan", guests=2)', "York": 'find_rooms(city="York", view=null)'}


@pytest.mark.parametrize(("count", "later"), [("two", [("find_rooms", "York")]), ("one", [])])
async def test_a_second_request_is_taken_up_once_the_first_is_over(count, later):
    reasoner = judging(writing(BOTH), {HOW_MANY: count, THE_SECOND: ["find a hotel in York"]})
    async with at_the_inn(reasoner) as (_, say, calls):
        assert await say("Book the Swan for two, and find a hotel in York") == "Shall I book Swan for 2?"
        assert (await say("Yes")).startswith("It is booked.")
    assert calls == [("book", "Swan", 2), *later]


async def test_a_second_request_that_is_the_one_just_done_is_not_done_again():
    reasoner = judging(writing(BOTH), {HOW_MANY: "two", THE_SECOND: ["can you book the Swan for two?"]})
    async with at_the_inn(reasoner) as (_, say, calls):
        await say("I need a room, so can you book the Swan for two?")
        assert await say("Yes") == "It is booked."
    assert calls == [("book", "Swan", 2)]


async def test_a_result_is_worded_without_the_question_that_it_is_not_for():
    forms = {it: f'find_rooms(city="{it}", view=null)' for it in ("Leeds", "York")}
    reasoner = judging(writing(forms), {HOW_MANY: "two", THE_SECOND: ["what about York?"]})
    async with at_the_inn(reasoner, "find_rooms") as (_, say, calls):
        await say("What is there in Leeds, and what about York?")
    first, second = (str(it.messages) for it in reasoner.requests if it.messages[-1].role == "assistant")
    assert calls == [("find_rooms", "Leeds"), ("find_rooms", "York")]
    assert "there in Leeds" in first and "York" not in first
    assert "what about York" in second and "there in Leeds" not in second


@pytest.mark.parametrize(
    ("said", "field", "judged", "goal"),
    [
        ("From Leeds to New York on Friday", "goal", "stated", {"goal": "New York"}),
        ("From Leeds to New York on Friday", "none", "stated", {}),
        ("From Leeds to New York on Friday", "goal", "guessed", {}),
        ("From Leeds on Friday. New York was nice", "goal", "stated", {}),
    ],
)
async def test_a_name_that_the_model_left_out_finds_its_field(said, field, judged, goal):
    calendar = Calendar(date(2031, 3, 3), load_lexicon("en"))
    model = judging(writing({"": 'trip(origin="Leeds", day="Friday")'}, judged), {NAMES: field})
    [form] = await Filler(model, [trip.spec], Request(()), lambda: calendar).fill(
        [Item("caller", said)], [trip.spec]
    )
    assert form.values == {"origin": "Leeds", "day": "Friday"} | goal


async def test_a_lone_day_goes_to_the_field_that_it_was_given_for():
    filler = flight_filler(['round_trip(leaving="Sunday", back=null)'], "no")
    [form] = await filler.fill([Item("caller", "I must be home by Sunday")], [round_trip.spec])
    assert form.values == {"back": "Sunday"} and form.missing == ["leaving"]


async def test_that_one_is_not_one_o_clock():
    assert await filled("at=null", "That one works for me", judged="stated") == {}
    assert await filled("at=null", "At one, please", judged="stated") == {"at": "13:00"}


async def test_a_day_that_was_replaced_does_not_come_back_unasked():
    calendar, items = Calendar(date(2031, 3, 3), load_lexicon("en")), []
    forms = {"Saturday": 'one_way(leaving="Saturday")', "Caller": 'one_way(leaving="Friday")'}
    filler = Filler(writing(forms), [one_way.spec], Request(()), lambda: calendar)
    for words, day in (
        ("On Friday", "Friday"),
        ("No, Saturday", "Saturday"),
        ("Right", "Saturday"),
        ("Friday", "Friday"),
    ):
        items.append(Item("caller", words))
        filler.keep(items[-1].id, written := await filler.fill(items, [one_way.spec]))
        assert written[0].values == {"leaving": day}


async def test_a_booking_that_the_talker_named_is_not_taken_for_a_wish_to_hear_more():
    forms = {"Swan": 'book(hotel="Swan", guests=2)', "Caller": 'find_rooms(city="Leeds", view=null)'}
    async with at_the_inn(judging(writing(forms), {WANTS_MORE: "more"})) as (_, say, _):
        await say("A hotel in Leeds")
        assert await say("Can two of us have the Swan?") == "Shall I book Swan for 2?"


async def test_a_second_question_never_runs_a_command():
    reasoner = writing({"Leeds": 'find_rooms(city="Leeds", view=null)', "K7": 'find_booking(name="K7")'})
    answers = {HOW_MANY: "two", THE_SECOND: ["is K7 on?"], WANTS: "question", FINDS_OUT: "command"}
    async with at_the_inn(judging(reasoner, answers), "find_rooms") as (caller, say, _):
        assert (await say("Find a hotel in Leeds, and is K7 on?")).endswith("I don't have that information.")
        assert statuses(caller) == ["done"]
