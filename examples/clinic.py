"""An appointment line for a dental clinic, on SQLite. Run it with `antiphon serve examples/clinic.py`."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from typing import Annotated

from pydantic import AfterValidator

from antiphon import Agent, ToolContext, ToolError, tool

DATABASE = os.environ.get("CLINIC_DB", "clinic.db")
HOURS = [9, 10, 11, 14, 15, 16]
HOUR_WORDS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905


@contextmanager
def appointment_book() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(DATABASE)) as database, database:
        database.execute(
            "CREATE TABLE IF NOT EXISTS appointments"
            " (day TEXT, hour INT, name TEXT COLLATE NOCASE, request TEXT UNIQUE, PRIMARY KEY (day, hour))"
        )
        yield database


def hour_of(time: str) -> int:
    """The hour that a caller means by "3 pm", "three" or "15:00"."""
    text = re.sub("|".join(HOUR_WORDS), lambda word: str(HOUR_WORDS.index(word[0]) + 1), time.lower())
    if said := re.fullmatch(
        r"\D*(\d{1,2})(?:[:.]00)?\W*(?:o'? ?clock)?\W*(?:([ap])\.?m\.?|in the \w+)?", text
    ):
        for hour in HOURS:
            if int(said[1]) in (hour, hour - 12) and said[2] in (None, "a" if hour < 12 else "p"):
                return hour
    raise ValueError(f"appointments start at {say_hours(HOURS)}")


def say_hours(hours: list[int]) -> str:
    *most, last = [f"{(hour - 1) % 12 + 1} {'am' if hour < 12 else 'pm'}" for hour in hours]
    return f"{', '.join(most)} and {last}" if most else last


# Checked and spelt out before the read-back, so that the caller agrees to a time that exists.
Time = Annotated[str, AfterValidator(lambda time: say_hours([hour_of(time)]))]


def say_day(day: date) -> str:
    return f"{day:%A, %B} {day.day}"


def free_hours(day: date) -> list[int]:
    with appointment_book() as database:
        taken = {
            hour for (hour,) in database.execute("SELECT hour FROM appointments WHERE day = ?", [str(day)])
        }
    return [hour for hour in HOURS if hour not in taken and day.weekday() < 5]


@tool
def find_slots(day: date) -> str:
    """List the free appointment times on a day."""
    hours = free_hours(day)
    return f"On {say_day(day)} we have {say_hours(hours) if hours else 'nothing free'}."


@tool(confirm="Shall I book {day} at {time} for {name}?")
def book(day: date, time: Time, name: str, context: ToolContext) -> str:
    """Book an appointment."""
    hour = hour_of(time)
    if day.weekday() >= 5 or day < context.call.now().date():
        raise ToolError(f"We can't see you on {say_day(day)}.")
    with appointment_book() as database:
        # With the key, a retry finds its own booking instead of making another.
        key = context.idempotency_key
        database.execute(
            "INSERT OR IGNORE INTO appointments VALUES (?, ?, ?, ?)", [str(day), hour, name, key]
        )
        if not database.execute("SELECT 1 FROM appointments WHERE request = ?", [key]).fetchone():
            raise ToolError(f"{say_hours([hour])} is already taken that day.")
    return f"You're booked for {say_day(day)} at {say_hours([hour])}."


@tool
def find_appointments(name: str, context: ToolContext) -> str:
    """Look up a patient's appointments."""
    with appointment_book() as database:
        query = "SELECT day, hour FROM appointments WHERE name = ? AND day >= ? ORDER BY day, hour"
        rows = database.execute(query, [name, str(context.call.now().date())]).fetchall()
    times = [f"{say_day(date.fromisoformat(day))} at {say_hours([hour])}" for day, hour in rows]
    return f"{name} is booked for {' and '.join(times)}." if times else f"I have no appointment for {name}."


@tool(confirm="Shall I cancel the appointment on {day} for {name}?")
def cancel_appointment(day: date, name: str) -> str:
    """Cancel a patient's appointment."""
    with appointment_book() as database:
        if not database.execute(
            "DELETE FROM appointments WHERE day = ? AND name = ?", [str(day), name]
        ).rowcount:
            raise ToolError(f"I have no appointment for {name} that day.")
    return f"The appointment on {say_day(day)} is cancelled."


agent = Agent(
    instructions=(
        "You answer the phone at Harbor Dental, 12 Pier Street. It is open Monday to Friday, 9 to 5. "
        "Parking is free, behind the building. A checkup costs $80. Answer in one short sentence."
    ),
    greeting="Harbor Dental, how can I help?",
    tools=[find_slots, book, find_appointments, cancel_appointment],
)
