"""The question that asks for consent, made from the very arguments that the tool would get."""

import dataclasses
import re
import string
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime, time
from enum import Enum
from typing import Any

from pydantic import BaseModel

from antiphon.language.days import Calendar
from antiphon.language.values.formats import Value
from antiphon.reasoning.routing import purpose
from antiphon.reasoning.tools import QUANTITIES, Arguments, Tool, named_by, words_of
from antiphon.voice.markers import without_markers

PLAIN_NAMES = {"day", "date", "time", "when"}
LONGEST_PURPOSE = 12  # words


def read_back(tool: Tool, arguments: Arguments, calendar: Calendar) -> str:
    """Empty if the tool's function says, with False and nothing less, that this call needs no consent."""
    spoken, lines = _Spoken(calendar), calendar.lexicon.lines
    if isinstance(tool.confirm, str):
        return spoken.vformat(tool.confirm, (), arguments)
    if callable(tool.confirm):
        if (question := tool.confirm(**named_by(tool.confirm, arguments))) is False:
            return ""
        if not isinstance(question, str) or not without_markers(question).strip():
            raise ValueError(f"the confirm= function of {tool.name} returned no question")
        for value in (value for value in arguments.values() if isinstance(value, Value)):
            said = spoken.format_field(value, "").replace("\\", "")
            question = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", said, question, count=1)
        return without_markers(question)
    name, action, details = " ".join(words_of(tool.name)), purpose(tool.spec), spoken.details(arguments)
    first, *rest = action.split() or [""]
    # "Books a table" or "This tool…" cannot follow "Shall I".
    is_command = first.isalpha() and not re.search(r"[^s]s$|^(an?|the|tool|use)$", first)
    line = "shall" if lines["shall"] and is_command and 0 < len(rest) < LONGEST_PURPOSE else "confirm"
    action = without_markers(action) if line == "shall" else name
    return lines[line].format(action=f"{action}: {details}" if details else action)


def listed(parts: Sequence[str], line: str) -> str:
    return line.format(most=", ".join(parts[:-1]), last=parts[-1]) if len(parts) > 1 else "".join(parts)


class _Spoken(string.Formatter):
    def __init__(self, calendar: Calendar) -> None:
        self._calendar, self._lines = calendar, calendar.lexicon.lines

    def format_field(self, value: object, format_spec: str) -> str:
        return without_markers(format(value, format_spec) if format_spec else self._say(value))

    def details(self, fields: Mapping[Any, object]) -> str:
        """Every value that is given, with its name only where a listener would need it."""
        given = {self._say(name): value for name, value in fields.items() if value is not None}
        kinds = Counter(type(value) for value in given.values())
        parts = []
        for field, value in given.items():
            name, said = " ".join(words_of(field)), self.format_field(value, "")
            if isinstance(value, bool):
                parts.append(self._lines["with" if value else "without"].format(thing=name))
            elif isinstance(value, date | time) and kinds[type(value)] == 1 and name in PLAIN_NAMES:
                parts.append(self._lines["on" if isinstance(value, date) else "at"].format(when=said))
            elif isinstance(value, int) and name.startswith("number of ") and name.endswith("s"):
                parts.append(f"{said} {name.removeprefix('number of ').removesuffix('s' * (value == 1))}")
            else:
                parts.append(f"{name} {said}")
        return ", ".join(parts)

    def _record(self, fields: Mapping[Any, object]) -> str:
        """An item with a quantity reads "2 pad thai, size large"."""
        count = next((name for name in fields if name in QUANTITIES and fields[name] is not None), None)
        thing = next((name for name, value in fields.items() if isinstance(value, str | Enum)), None)
        if count is None or thing is None:
            return self.details(fields)
        rest = self.details({name: value for name, value in fields.items() if name not in (count, thing)})
        return ", ".join(filter(None, [f"{self._say(fields[count])} {self._say(fields[thing])}", rest]))

    def _say(self, value: object) -> str:
        match value:
            case Value():
                return value.dictated_as.spoken(value, self._calendar.lexicon)
            case Enum():
                return (value.value if isinstance(value.value, str) else value.name.lower()).replace("_", " ")
            case datetime():
                return f"{self._say(value.date())}, {self._say(value.time())} {value.tzname() or ''}".strip()
            case date():
                return self._calendar.say(value)
            case time() if self._calendar.lexicon.language == "en":
                clock = f"{(value.hour - 1) % 12 + 1}:{value:%M}".removesuffix(":00")
                return f"{clock} {'am' if value.hour < 12 else 'pm'}"
            case time():
                return f"{value.hour}:{value:%M}"
            case bool() | None:
                return self._lines["none" if value is None else "true" if value else "false"]
            case BaseModel():
                return self._record(dict(value))
            case Mapping():
                return self._record(value)
            case Collection() if not isinstance(value, str | bytes):
                return listed(
                    [self._say(part) for part in value] or [self._lines["none"]], self._lines["list"]
                )
            case _ if dataclasses.is_dataclass(value):
                return self._record({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
        return format(value)
