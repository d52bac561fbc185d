"""Works out what a call is found by, once it is over and its cards have been masked. It blocks."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import sqlalchemy as sql

from antiphon.language.lexicon import split_words
from antiphon.records.schema import call_events, call_words, calls, placed_calls
from antiphon.records.transcript import as_heard

LONGEST_WORD, MOST_WORDS = 50, 10_000  # PostgreSQL has limits
TEXT_OF = {
    "caller": "text",
    "typed": "text",
    "agent": "heard",
    "steered": "text",
    "notice": "content",
    "summed": "summary",
}


def terms(text: str) -> list[str]:
    """Both databases are given these, so that they find the same calls."""
    return [*dict.fromkeys(word[:LONGEST_WORD] for word in split_words(text))]


def events_of(database: sql.Connection, call_id: str) -> list[dict[str, Any]]:
    rows = database.execute(call_events.select().filter_by(call_id=call_id).order_by(call_events.c.id))
    return [{"kind": row.kind, "data": row.data} for row in rows]


def texts(events: Sequence[dict[str, Any]]) -> Iterator[str]:
    for kind, data in as_heard(events):
        if kind in TEXT_OF:
            yield data[TEXT_OF[kind]]
        elif kind == "task":
            yield " ".join(map(str, [data["tool"], *data.get("arguments", {}).values()]))


def index(database: sql.Connection, call_id: str) -> None:
    this = calls.update().filter_by(id=call_id)
    if not database.execute(this.values(words_id=None)).rowcount:  # whoever else would index it now waits
        return
    events = events_of(database, call_id)
    said = [*texts(events)]
    found = _figures([*as_heard(events)]) | {"direction": sql.func.coalesce(calls.c.direction, "inbound")}
    if placed := database.execute(placed_calls.select().filter_by(id=call_id)).first():
        result = placed.result or {}
        said += [
            placed.request["goal"],
            result.get("summary", ""),
            *map(str, filter(None, result.get("fields", {}).values())),
        ]
        never_dialled = result.get("reason") in ("cancelled", "too_late") and result["outcome"] == "failed"
        ended_as = result["reason"] if never_dialled else result.get("outcome", placed.status)
        found |= {"direction": "outbound", "number": placed.request["to"], "ended_as": ended_as}
    database.execute(call_words.delete().filter_by(call_id=call_id))
    words = call_words.insert().values(call_id=call_id, words=words_of(said)).returning(call_words.c.id)
    database.execute(this.values(words_id=database.scalar(words), **found))


def words_of(said: Iterable[str]) -> str:
    return " ".join(sorted(terms(" ".join(said))[:MOST_WORDS]))


def _figures(heard: Sequence[tuple[str, dict[str, Any]]]) -> dict[str, Any]:
    def of(kind: str) -> list[dict[str, Any]]:
        return [data for each, data in heard if each == kind]

    last_turn = max((data["at"] for data in of("caller") + of("typed")), default=0)
    cuts = [
        reply["at"] for reply in of("agent") if reply["status"] == "cancelled" and reply["at"] <= last_turn
    ]
    return {
        "ended_as": next((data["reason"] for data in of("ended")), "cut"),
        "interruptions": len(cuts),
        "failed_tools": sum(task["status"] == "failed" for task in of("task")),
        "cost": next((data["cost"] for data in of("summed")), None),
        "gaps": [trace["gap_ms"] for trace in of("trace")],
    }


def forget_deleted_words(database: sql.Connection) -> None:
    """SQLite's index would only mark them as deleted."""
    if database.engine.name == "sqlite":
        database.exec_driver_sql("INSERT INTO call_search (call_search) VALUES ('optimize')")
