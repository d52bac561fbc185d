"""A restaurant's line: its menu and policies are knowledge, and tables and takeaway are kept in SQLite.

Run it with `antiphon serve examples/restaurant.py`.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, time
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from antiphon import Agent, ToolContext, ToolError, tool

DATABASE = os.environ.get("RESTAURANT_DB", "restaurant.db")
SEATS = 24  # for each hour
Dish = Literal[
    "spring rolls",
    "chicken satay",
    "tom yum soup",
    "pad thai",
    "green curry",
    "massaman curry",
    "cashew stir-fry",
    "mango sticky rice",
]
PRICES: dict[Dish, int] = {
    "spring rolls": 7,
    "chicken satay": 9,
    "tom yum soup": 8,
    "pad thai": 15,
    "green curry": 16,
    "massaman curry": 18,
    "cashew stir-fry": 15,
    "mango sticky rice": 8,
}


@contextmanager
def books() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(DATABASE)) as database, database:
        database.executescript(
            "CREATE TABLE IF NOT EXISTS tables"
            " (name TEXT COLLATE NOCASE, day TEXT, time TEXT, people INT, request TEXT UNIQUE);"
            "CREATE TABLE IF NOT EXISTS orders"
            " (name TEXT, dish TEXT, quantity INT, request TEXT, UNIQUE (request, dish))"
        )
        yield database


def while_open(when: time) -> time:
    if not time(17) <= when <= time(21, 30):
        raise ValueError("tables are from 5 pm to 9:30 pm")
    return when


def not_monday(day: date) -> date:
    if day.weekday() == 0:
        raise ValueError("we are closed on Mondays")
    return day


def few_enough(people: int) -> int:
    if not 1 <= people <= 8:
        raise ValueError("a table seats up to 8")
    return people


# These are checked before the read-back, so that the caller agrees to something that can be done.
Day = Annotated[date, AfterValidator(not_monday)]
Time = Annotated[time, AfterValidator(while_open)]
People = Annotated[int, AfterValidator(few_enough)]
Name = Annotated[str, Field(description="The caller's name")]


class Line(BaseModel):
    dish: Dish
    quantity: int = Field(1, ge=1, le=20)


def say(day: date, when: time) -> str:
    return f"{day:%A, %B} {day.day} at {when.hour - 12}:{when:%M} pm"


def seat(
    database: sqlite3.Connection, name: str, day: date, when: time, people: int, context: ToolContext
) -> None:
    if day < context.call.now().date():
        raise ToolError("That day has passed.")
    query = "SELECT total(people) FROM tables WHERE day = ? AND time LIKE ?"
    if database.execute(query, [str(day), f"{when:%H}:%"]).fetchone()[0] + people > SEATS:
        raise ToolError("We are full at that time.")
    row = [name, str(day), f"{when:%H:%M}", people, context.idempotency_key]
    database.execute("INSERT OR IGNORE INTO tables VALUES (?, ?, ?, ?, ?)", row)


@tool(confirm="Shall I book a table for {number_of_people} on {day} at {time}, for {name}?")
def book_table(day: Day, time: Time, number_of_people: People, name: Name, context: ToolContext) -> str:
    """Book a table."""
    with books() as database:
        seat(database, name, day, time, number_of_people, context)
    return f"Your table is booked for {say(day, time)}."


@tool(confirm="Shall I change the booking for {name} to a table for {number_of_people} on {day} at {time}?")
def change_booking(day: Day, time: Time, number_of_people: People, name: Name, context: ToolContext) -> str:
    """Move or change an existing booking."""
    with books() as database:  # an error rolls the deletion back
        query = "DELETE FROM tables WHERE name = ? AND day >= ?"
        if (count := database.execute(query, [name, str(context.call.now().date())]).rowcount) != 1:
            raise ToolError(f"I have {'more than one' if count else 'no'} booking for {name}.")
        seat(database, name, day, time, number_of_people, context)
    return f"Your booking is now for {say(day, time)}."


@tool
def find_booking(name: Name, context: ToolContext) -> str:
    """Look up an existing booking."""
    with books() as database:
        query = "SELECT day, time, people FROM tables WHERE name = ? AND day >= ? ORDER BY day, time"
        rows = database.execute(query, [name, str(context.call.now().date())]).fetchall()
    found = [f"a table for {n} on {say(date.fromisoformat(d), time.fromisoformat(t))}" for d, t, n in rows]
    return f"{name} has {' and '.join(found)}." if found else f"I have no booking for {name}."


@tool(confirm="Shall I cancel the booking on {day} for {name}?")
def cancel_booking(name: Name, day: date) -> str:
    """Cancel a booking."""
    with books() as database:
        if not database.execute("DELETE FROM tables WHERE name = ? AND day = ?", [name, str(day)]).rowcount:
            raise ToolError(f"I have no booking for {name} that day.")
    return "Your booking is cancelled."


def order_read_back(dishes: list[Line], name: str) -> str:
    listed = " and ".join(f"{line.quantity} {line.dish}" for line in dishes)
    return (
        f"Shall I order {listed} for {name}, at ${sum(PRICES[line.dish] * line.quantity for line in dishes)}?"
    )


@tool(confirm=order_read_back)
def order_takeaway(dishes: list[Line], name: Name, context: ToolContext) -> str:
    """Order food to take away."""
    quantities = {
        line.dish: sum(each.quantity for each in dishes if each.dish == line.dish) for line in dishes
    }
    with books() as database:
        rows = [(name, dish, quantity, context.idempotency_key) for dish, quantity in quantities.items()]
        database.executemany("INSERT OR IGNORE INTO orders VALUES (?, ?, ?, ?)", rows)
    return "Your order is in. It will be ready in 25 minutes."


agent = Agent(
    instructions="You answer the phone at Lantern, a Thai restaurant. Answer in one short sentence.",
    greeting="Lantern, how can I help?",
    tools=[book_table, find_booking, change_booking, cancel_booking, order_takeaway],
    knowledge=[Path(__file__).parent / "restaurant_knowledge"],
)
