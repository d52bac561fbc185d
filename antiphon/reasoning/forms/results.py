"""A tool's result as a small model reads it best: numbered rows, with no punctuation to spare."""

import json
from collections import Counter
from typing import Any

from pydantic_core import to_jsonable_python

from antiphon.events import new_id
from antiphon.models.protocols import ToolCall
from antiphon.reasoning.forms.notation import written
from antiphon.reasoning.grounding import was_said
from antiphon.reasoning.history import Item

LONGEST = 1500  # characters; the model reads about 300 of them a second
MOST_ROWS = 20


def outcome_item(name: str, arguments: dict[str, Any], result: str) -> Item:
    """For the history, where the talker sees it too."""
    given = {
        key: value for key, value in to_jsonable_python(arguments, fallback=str).items() if value is not None
    }
    call = ToolCall(new_id("call"), name, json.dumps(given))
    return Item("status", f"Result of {written(name, given)}:\n{readable(result)}", call=call)


def is_outcome(item: Item) -> bool:
    return bool(item.call) and item.author in ("status", "result")


def outcome_text(item: Item) -> str:
    assert item.call
    return item.text if item.author == "status" else f"Result of {item.call.name}:\n{readable(item.text)}"


def is_a_list(outcome: str) -> bool:
    return "\n1. " in outcome


def has_rows(outcome: str) -> bool:
    return "\n2. " in outcome


def rows_of(result: str) -> list[Any]:
    """Empty if it is no list."""
    try:
        value = json.loads(result)
    except (ValueError, RecursionError):
        return []
    return value if isinstance(value, list) else []


def untold_rows(result: str, told: str, language: str) -> list[dict[str, Any]] | None:
    """Those that have no name, place or the like of their own in what was told. None: it is no list."""
    if not (rows := rows_of(result)) or not all(isinstance(row, dict) for row in rows):
        return None
    texts = [{v for v in row.values() if isinstance(v, str) and len(v) > 3} for row in rows[:MOST_ROWS]]
    counts = Counter(text for own in texts for text in own)
    return [
        row
        for row, own in zip(rows, texts, strict=False)
        if not any(counts[text] == 1 and was_said(text, told, language) for text in own)
    ]


def readable(result: str) -> str:
    try:
        value = json.loads(result)
    except (ValueError, RecursionError):
        return _flat(result)[:LONGEST] or "done"
    if not isinstance(value, list) or not any(isinstance(row, dict) for row in value):
        return _flat(value)[:LONGEST] or "nothing"
    rows = [row if isinstance(row, dict) else {"value": row} for row in value]
    shared = {k: v for k, v in rows[0].items() if len(rows) > 1 and all(row.get(k) == v for row in rows)}
    lines = [f"{_flat(shared)}"] * bool(shared)
    for number, row in enumerate(rows, 1):
        if sum(map(len, lines)) > LONGEST:
            return "\n".join([*lines, f"and {len(rows) - number + 1} more"])
        lines.append(f"{number}. {_flat({k: v for k, v in row.items() if k not in shared})[:LONGEST]}")
    return "\n".join(lines)


def _flat(value: Any, inner: bool = False) -> str:
    if isinstance(value, dict):
        text = ", ".join(f"{key}: {_flat(part, True)}" for key, part in value.items())
    elif isinstance(value, list):
        text = ", ".join(_flat(part, True) for part in value)
    else:
        return " ".join(str(value).split())  # no line of a result can pass for the caller's
    return f"({text})" if inner else text
