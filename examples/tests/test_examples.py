"""The examples' tools and consent, on real databases, with a scripted model."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from antiphon import chat, load_agent
from antiphon.testing import ScriptedModel, call, fixed_clock, replace_tools

EXAMPLES = Path(__file__).parents[1]
BOOK = call("book", day="Friday", time="3 pm", name="Ana")
TABLE = {"time": "7 pm", "number_of_people": 2, "name": "Ana"}


@pytest.fixture(autouse=True)
def on_a_wednesday_with_empty_databases(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    monkeypatch.chdir(tmp_path)
    with fixed_clock("2030-01-02T10:00"):
        yield


def test_the_clinic_books_a_time_once() -> None:
    model = ScriptedModel({"book": BOOK, "free": call("find_slots", day="Friday")})
    with chat(load_agent(EXAMPLES / "clinic.py"), model) as caller:
        assert "January 4" in str(caller.say("Book Friday at three, for Ana.").read_back)
        assert caller.say("Yes.").tool_calls[0].status == "done"
        assert "3 pm" not in caller.say("What is free on Friday?").text


def test_the_clinic_books_nothing_after_a_no() -> None:
    booked: list[str] = []
    clinic = replace_tools(load_agent(EXAMPLES / "clinic.py"), book=lambda name: booked.append(name))
    with chat(clinic, ScriptedModel({"book": BOOK})) as caller:
        caller.say("Book Friday at three, for Ana.")
        assert caller.say("No.").tool_calls[0].status == "declined"
    assert not booked


def test_the_restaurant_refuses_a_monday_before_any_read_back() -> None:
    model = ScriptedModel({day: call("book_table", day=day, **TABLE) for day in ("Monday", "Tuesday")})
    with chat(load_agent(EXAMPLES / "restaurant.py"), model) as caller:
        refused = caller.say("A table for two on Monday at seven, for Ana.")
        assert "closed on Mondays" in refused.text and not refused.read_back
        assert caller.say("Tuesday, then.").read_back
        assert "booked for Tuesday, January 8 at 7:00 pm" in caller.say("Yes, please.").text


def test_the_front_desk_passes_to_billing_and_back() -> None:
    script = {
        "bill": call("pass_to_billing", room=12),
        "owe": call("balance"),
        "desk": call("back_to_the_desk"),
    }
    model = ScriptedModel(script, extracted={"topic": "billing", "room": 12})
    with chat(load_agent(EXAMPLES / "front_desk.py"), model) as caller:
        assert caller.say("It's about the bill for room 12.").text.endswith("Billing, how can I help?")
        assert "Room 12 owes $240." in caller.say("What do I owe?").text
        assert caller.say("The desk again, please.").text.endswith("Front desk, how can I help?")
    assert (caller.call.extracted.topic, len(caller.call.tool_calls)) == ("billing", 3)
