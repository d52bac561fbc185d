"""Where a form's values may come from. One with no source is dropped, and asked for if it is needed."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from antiphon.language.days import Calendar
from antiphon.language.digits import digit_runs
from antiphon.models.protocols import ToolSpec
from antiphon.reasoning.forms import notation
from antiphon.reasoning.forms.mentions import days_in, times_in
from antiphon.reasoning.forms.results import has_rows, is_outcome, outcome_text
from antiphon.reasoning.grounding import was_said
from antiphon.reasoning.history import Item, spoken
from antiphon.reasoning.judge import UNSURE
from antiphon.reasoning.spoken_days import Schema
from antiphon.reasoning.tools import QUANTITIES, words_of

IDENTIFIERS = {"id", "ids", "ref", "reference", "code", "sku", "key", "uuid"}
COUNTS = {"number", "count", "amount", "size", *QUANTITIES}
PLACEHOLDERS = {
    "caller",
    "agent",
    "the",
    "unknown",
    "none",
    "null",
}  # written for a missing value
PHONE_DIGITS = 7
NO_COUNT = re.compile(
    r"(?i)\d+:\d\d|\w+ ?(?:[ap]\.?m\b|o'clock)|\b(?:that|this|which|the(?: \w+)?) one\b|\bone[- ]way"
)


@dataclass(frozen=True)
class Sources:
    caller: str
    latest: str  # the caller's last turn
    counted: str  # the caller's words, without days, times, phone numbers and "that one"
    agent: str
    results: str
    settled: str  # the results that leave no choice, or that the caller has spoken since
    mentioned: dict[str, dict[str, str]]  # days and times: each way of writing one, and what it means
    own_times: set[str]
    language: str
    texts: list[str]  # results, then what was said, up to the caller's last turn

    @classmethod
    def of(cls, items: Sequence[Item], calendar: Calendar) -> "Sources":
        """It blocks."""
        language = calendar.lexicon.language
        caller, agent = ([text for by, text in spoken(items) if by == who] for who in ("caller", "agent"))
        last = max((index for index, item in enumerate(items) if item.author == "caller"), default=0)
        results = {index: outcome_text(item) for index, item in enumerate(items) if is_outcome(item)}
        single = [text for text in results.values() if not has_rows(text) and not text.endswith(".")]
        days, times, counted = dict[str, str](), dict[str, str](), list[str]()
        for text in [*single, *agent, *caller]:
            days |= days_in(text, calendar.today, language)
            times |= times_in(text, language)
        for text in caller:
            said, text = days_in(text, calendar.today, language).values(), NO_COUNT.sub(" ", text)
            for words in said:
                text = text.replace(words, " ")
            for run in reversed(digit_runs(text, language)):
                text = text[: run.start] + text[run.end :] if len(run.digits) >= PHONE_DIGITS else text
            counted.append(text)
        own_times = {time for text in caller for time in times_in(text, language).values()}
        settled = [*single, *(text for index, text in results.items() if index < last)]
        said_in = [*results.values(), *agent[-1:], *caller]
        texts = ("\n".join(part) for part in (caller, caller[-1:], counted, agent, results.values(), settled))
        return cls(*texts, {"date": days, "time": times}, own_times, language, said_in)  # type: ignore[call-arg,arg-type]


@dataclass(frozen=True)
class Sieve:
    """For one form."""

    spec: ToolSpec
    sources: Sources
    earlier: list[tuple[str, Any]]  # the fields of earlier forms, which have been through it once
    odds_accepted: Callable[[str, Any], Awaitable[float]]

    async def kept(self, value: Any, name: str, schema: Schema, *, required: bool) -> Any:
        """The value as the tool is to get it, or None."""
        root, shapes = self.spec.parameters, notation.shapes(schema, self.spec.parameters)
        if isinstance(value, list):
            item: Schema = next((shape.get("items", {}) for shape in shapes if shape["type"] == "array"), {})
            parts = [await self.kept(part, name, item, required=required) for part in value]
            return [part for part in parts if part is not None] or None
        if isinstance(value, dict):
            shape = next((shape for shape in shapes if shape["type"] == "object"), {})
            fields, needed = shape.get("properties", {}), notation.required_of(shape, root)
            named = {
                key: 1  # "a latte"
                if part == 1 and part is not True and key in QUANTITIES
                else await self.kept(part, key, fields.get(key, {}), required=key in needed or not fields)
                for key, part in value.items()
            }
            given = {key: part for key, part in named.items() if part is not None}
            return given if given.keys() - QUANTITIES else None
        return None if value is None else await self._single(value, name, shapes, required)

    async def overlooked_day(self, name: str, schema: Schema) -> str | None:
        """The model often leaves out a day that is named in passing, as in "call off Saturday"."""
        days = {words for words in self.sources.mentioned["date"].values() if words in self.sources.latest}
        fields = notation.fields_of(self.spec).values()
        dates = [
            f for f in fields if "date" in map(notation.kind_of, notation.shapes(f, self.spec.parameters))
        ]
        if (
            len(days) == 1
            and dates == [schema]
            and await self.odds_accepted(name, day := days.pop()) > UNSURE
        ):
            return day
        return None

    async def _single(self, value: Any, name: str, shapes: list[Schema], required: bool) -> Any:
        sources, kinds = self.sources, {notation.kind_of(shape) for shape in shapes}

        def is_in(text: str) -> bool:
            return not isinstance(value, bool) and was_said(value, text, sources.language)

        async def if_accepted(meant: Any) -> Any:
            known = (name, meant) in self.earlier
            return meant if known or await self.odds_accepted(name, value) > UNSURE else None

        if "date" in kinds:
            return sources.mentioned["date"].get(value)
        if "time" in kinds:
            time = sources.mentioned["time"].get(value)
            return time if time is None or time in sources.own_times else await if_accepted(time)
        if IDENTIFIERS & {*words_of(name)} and is_in(sources.results):
            return value
        is_number = isinstance(value, int | float) or COUNTS & {*words_of(name)}
        if is_number and re.fullmatch(rf"-?\d{{1,{PHONE_DIGITS - 1}}}(\.\d+)?", str(value)):
            return value if is_in(sources.counted) or (name, value) in self.earlier else None
        if isinstance(value, bool) and not required:  # the model would say yes to what it saw in a result
            stems = {word[:4] for word in words_of(name) if len(word) > 3}
            if stems and not stems & {word[:4] for word in words_of(sources.caller)}:
                return None
        if is_in(sources.caller):
            return value
        if value in sources.mentioned["time"]:  # as text: the model takes the first that was offered
            return (
                value if sources.mentioned["time"][value] in sources.own_times else await if_accepted(value)
            )
        if is_in(sources.agent) or is_in(sources.results):
            # An option that the caller did not ask for would only narrow the search to what was found.
            if required and (is_in(sources.agent) or is_in(sources.settled)):
                return value
            if "choice" not in kinds or not is_in(sources.agent):
                return None
        if kinds <= {"string", "null"} and {*words_of(str(value))} <= {*words_of(name), *PLACEHOLDERS}:
            return None
        return await if_accepted(value)
