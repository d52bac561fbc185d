"""From what a model wrote to a form. A value with no source is dropped, and asked for if it is needed."""

import asyncio
import re
from dataclasses import dataclass
from typing import Any

from antiphon.language.values.formats import Value
from antiphon.models.protocols import ToolSpec
from antiphon.reasoning.forms import notation
from antiphon.reasoning.forms.dictated import value_meant
from antiphon.reasoning.forms.form import Form
from antiphon.reasoning.forms.overlooked import Overlooked
from antiphon.reasoning.forms.second_look import SecondLook
from antiphon.reasoning.forms.sources import NO_COUNT, PHONE_DIGITS, SHORT_WORD, Sources
from antiphon.reasoning.grounding import was_said
from antiphon.reasoning.judge import SURE, UNSURE
from antiphon.reasoning.spoken_days import Schema
from antiphon.reasoning.tools import QUANTITIES, words_of

IDENTIFIERS = {"id", "ids", "ref", "reference", "code", "sku", "key", "uuid"}
COUNTS = {"number", "count", "amount", "size", *QUANTITIES}
# The model is told to write an amount as a bare number, but in a text field it copies these.
BOUND = re.compile(r"([\d.]+) (?:or|and) (?:more|less|higher|lower|above|below|over|under|up|better)")
LARGEST_COUNT = 20  # a larger number may name a thing, which "the first one" can go back to
PLACEHOLDERS = {"caller", "agent", "the", "unknown", "none", "null"}  # written for a missing value


@dataclass(frozen=True)
class Sieve:
    spec: ToolSpec
    sources: Sources
    look: SecondLook
    earlier: list[tuple[str, Any]]  # the fields of earlier forms, which have been through it once
    carried: dict[str, Form]  # the latest with a value for each field
    corrections: dict[str, Value]

    async def sifted(self, written: dict[str, Any], twin: ToolSpec) -> Form:
        """The form is the `twin` tool's if the caller has named a day that only that one takes."""
        sources, needed, values = self.sources, notation.needed_by(self.spec), dict[str, Any]()
        for name, schema in notation.fields_of(self.spec).items():
            format = self.spec.formats.get(name)
            value: Any = None
            if type(written.get(name)) is int and notation.with_a_count(name, schema) is not schema:
                written[name] = str(written[name])
            if "enum" not in str(schema) and (bound := BOUND.fullmatch(str(written.get(name)))):
                written[name] = bound[1]
            if format and written.get(name) is not None:
                given = str(written[name]), format, sources.texts, self.corrections, sources.calendar.lexicon
                value = await asyncio.to_thread(value_meant, *given)
            if value is None and (not format or format.kind == "name"):
                value = await self._kept(written.get(name), name, schema, required=name in needed)
            alike = [it for it in values if str(values[it]).lower() == str(value).lower()]
            if isinstance(value, str) and alike and (name, value) not in self.earlier:
                value = await self._one_of_two(value, name, alike[0], values)
            last, is_blank = self.carried.get(name), written.get(name) is None
            if last and (
                (name in needed or self._is_wanted(last, name))
                if is_blank
                else self._has_slipped(name, written[name], value, schema)
            ):
                value, written[name] = last.values[name], last.written[name]
                value = self.corrections.get(value, value) if format else value
            if format and value is not None:
                written[name] = value
            values |= {} if value is None else {name: value}
        await self._place_a_lone_day(values, written)
        return await Overlooked(Form(self.spec, values, written), sources, self.look, self.earlier).added(
            twin
        )

    async def _place_a_lone_day(self, values: dict[str, Any], written: dict[str, Any]) -> None:
        """The model puts any first day in the first field, even for "until Friday"."""
        sources, fields = self.sources, notation.day_fields_of(self.spec)
        if len(fields) == 2 and [name in values for name in fields] == [True, False]:
            first, day = fields[0], values[fields[0]]
            if (first, day) not in self.earlier and sources.has_just_named(day):
                name = await self.look.field_for(sources.prompting, sources.latest, day, fields) or first
                values[name], written[name] = values.pop(first), written.pop(first)

    async def _one_of_two(self, value: str, name: str, other: str, values: dict[str, Any]) -> str | None:
        """With one place said, the model fills both "from" and "to" with it. The loser leaves `values`."""
        if not isinstance(values[other], str):  # two guests may want "2" rooms
            return value
        if (other, value) in self.earlier:
            return value if self._was_just_said(value) else None
        if name in notation.day_fields_of(self.spec):
            return None
        odds = [await self.look.odds_stated(self.sources.caller, it, value) for it in (name, other)]
        if odds[0] <= odds[1]:
            return None
        del values[other]
        return value

    def _was_just_said(self, value: Any) -> bool:
        return was_said(value, self.sources.latest, self.sources.language)

    def _is_named_in_part(self, choice: Any, shapes: list[Schema]) -> bool:
        """As "bedroom" names "Bedroom speaker", if no other choice has that word."""
        others = (it for shape in shapes for it in shape.get("enum", ()) if it != choice)
        shared = {word for it in others for word in words_of(str(it))}
        said = [word for word in words_of(str(choice)) if word not in shared and self._was_just_said(word)]
        return len("".join(said)) > SHORT_WORD

    async def _was_counted(self, name: str, number: Any) -> bool:
        sources, digits = self.sources, str(number)
        is_year = len(digits) == 4 and re.search(rf"['’]{digits[2:]}\b", sources.caller)
        if is_year or was_said(number, sources.counted, sources.language) or (name, number) in self.earlier:
            return True
        is_implied = bool(COUNTS & {*words_of(name)}) and not self._was_just_said(number)  # "my wife and me"
        return is_implied and await self.look.odds_stated(sources.latest, name, number) > SURE

    def _has_slipped(self, name: str, written: Any, kept: Any, schema: Schema) -> bool:
        """Unasked, the model flips a switch, or goes back to a value that had been replaced."""
        if self.spec.name in self.sources.called:  # "turn it back down" does ask for that
            return False
        if isinstance(written, bool):
            return kept is None
        if (name, kept) not in self.earlier or not (last := self.carried.get(name)):
            return False
        if name in notation.day_fields_of(self.spec):
            return not self.sources.names_a_day
        if isinstance(kept, int) and kept <= LARGEST_COUNT and not IDENTIFIERS & {*words_of(name)}:
            return not was_said(kept, NO_COUNT.sub(" ", self.sources.latest), self.sources.language)
        return "enum" in schema and last.spec is not self.spec and not self._was_just_said(kept)

    def _is_wanted(self, last: Form, option: str) -> bool:
        """Going to another tool, or taking an answer, the model drops options that the caller gave."""
        sources = self.sources
        named, said = ({word.removesuffix("s") for word in words_of(it)} for it in (option, sources.latest))
        was_optional = option not in notation.needed_by(last.spec)
        is_choice = "enum" in notation.fields_of(last.spec)[option]  # which the caller may have accepted
        is_callers = (
            was_optional or is_choice or was_said(last.values[option], sources.caller, sources.language)
        )
        is_dropped = last.spec is not self.spec or bool(last.missing)
        return is_dropped and is_callers and not named & said  # as in "any class will do"

    async def _as_a_name(self, value: Any, name: str) -> Any:
        """The model takes "my cat" for the name of a pet. Any answer to a question for a name is one."""
        sources = self.sources
        is_plain = (name, value) in self.earlier or "name" in words_of(sources.prompting)
        if not (is_plain or sources.has_capitals(str(value))) and await self.look.is_a_description(
            sources.caller, name, value
        ):
            return None
        return sources.as_written(value)

    async def _kept(self, value: Any, name: str, schema: Schema, *, required: bool) -> Any:
        """The value as the tool is to get it, or None."""
        root, shapes = self.spec.parameters, notation.shapes(schema, self.spec.parameters)
        if isinstance(value, list):
            item: Schema = next((shape.get("items", {}) for shape in shapes if shape["type"] == "array"), {})
            parts = [await self._kept(part, name, item, required=required) for part in value]
            # For "two curries", it may write two of them twice.
            parts = [it for at, it in enumerate(parts) if not (_is_several(it) and it in parts[:at])]
            return [part for part in parts if part is not None] or None
        if isinstance(value, dict):
            shape = next((shape for shape in shapes if shape["type"] == "object"), {})
            fields, needed = shape.get("properties", {}), notation.required_of(shape, root)
            named = {
                key: 1  # "a latte"
                if part == 1 and part is not True and key in QUANTITIES
                else await self._kept(part, key, fields.get(key, {}), required=key in needed or not fields)
                for key, part in value.items()
            }
            given = {key: part for key, part in named.items() if part is not None}
            return given if given.keys() - QUANTITIES else None
        return None if value is None else await self._single(value, name, shapes, required)

    async def _single(self, value: Any, name: str, shapes: list[Schema], required: bool) -> Any:
        sources, kinds = self.sources, {notation.kind_of(shape) for shape in shapes}

        def is_in(text: str) -> bool:
            return not isinstance(value, bool) and was_said(value, text, sources.language)

        async def if_accepted(meant: Any) -> Any:
            return (
                meant if (name, meant) in self.earlier or await self.look.was_accepted(name, value) else None
            )

        if "date" in kinds:
            return sources.mentioned["date"].get(value)
        if "time" in kinds:
            time = sources.mentioned["time"].get(value)
            return time if time is None or time in sources.own_times else await if_accepted(time)
        if IDENTIFIERS & {*words_of(name)} and is_in(sources.results):
            return value
        is_number = isinstance(value, int | float) or COUNTS & {*words_of(name)}
        if is_number and re.fullmatch(rf"-?\d{{1,{PHONE_DIGITS - 1}}}(\.\d+)?", str(value)):
            return value if await self._was_counted(name, value) else None
        if is_in(sources.caller):
            is_a_name = "name" in words_of(name) and "choice" not in kinds
            return await self._as_a_name(value, name) if is_a_name else value
        if (name, value) in self.earlier or sources.has_initials_of(value):
            return value
        if "choice" in kinds and self._is_named_in_part(value, shapes):
            return value
        # Nobody asks for an option that is dropped, so one from a short list gets the benefit of the doubt.
        is_option = not required and kinds & {"choice", "boolean"}
        if is_option and await self.look.odds_stated(sources.latest, name, value) > UNSURE:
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
            return await if_accepted(value)
        if kinds <= {"string", "null"} and {*words_of(str(value))} <= {*words_of(name), *PLACEHOLDERS}:
            return None
        if isinstance(value, bool) and required:  # a bare "no" means something only after the question
            return await if_accepted(value)
        return value if await self.look.was_stated(sources.caller, name, value) else None


def _is_several(item: Any) -> bool:
    return isinstance(item, dict) and any(item.get(key) not in (None, 1) for key in QUANTITIES)
