"""What a caller has just said, and the model has left out of its form."""

from collections import Counter
from dataclasses import dataclass
from datetime import time
from typing import Any

from antiphon.models.protocols import ToolSpec
from antiphon.reasoning.forms import notation
from antiphon.reasoning.forms.form import Form
from antiphon.reasoning.forms.mentions import spelt
from antiphon.reasoning.forms.second_look import SecondLook
from antiphon.reasoning.forms.sources import Sources
from antiphon.reasoning.grounding import was_said
from antiphon.reasoning.judge import LIKELY, SURE, UNSURE
from antiphon.reasoning.tools import words_of

MOST_NAMES = 2


@dataclass(frozen=True)
class Overlooked:
    form: Form
    sources: Sources
    look: SecondLook
    earlier: list[tuple[str, Any]]  # the fields of earlier forms

    async def added(self, twin: ToolSpec) -> Form:
        """The form is the `twin` tool's if the caller has named a day that only that one takes."""
        form = self.form
        found = await self._total() | await self._days(twin) | await self._options() | await self._names()
        if overlooked := await self._time():
            name, moment = overlooked
            form = form.updated(
                {name: f"{moment:%H:%M}"}, {name: spelt(moment, self.sources.calendar.lexicon)}
            )
        spec = twin if found.keys() - notation.fields_of(form.spec) else form.spec
        return Form(spec, form.values, form.written).updated(found, found)

    async def _total(self) -> dict[str, int]:
        """For "four adults and two children", the model writes 4."""
        values, times = self.form.values, self.sources.mentioned["time"].values()
        sentence, counts = self.sources.last_counts()
        used = [(int(it[:2]) - 1) % 12 + 1 if it in times else it for it in values.values()]
        left_out = sum((Counter(counts) - Counter(it for it in used if type(it) is int)).elements())
        for name, part in values.items() if left_out else ():
            is_new_count = type(part) is int and part in counts and (name, part) not in self.earlier
            if is_new_count and await self.look.is_the_total(sentence, name, part, part + left_out):
                return {name: part + left_out}
        return {}

    async def _days(self, spec: ToolSpec) -> dict[str, str]:
        """A day may be named in passing, as in "call off Saturday"."""
        sources, look, values, fields = (
            self.sources,
            self.look,
            self.form.values,
            notation.day_fields_of(spec),
        )
        free = [name for name in fields if not sources.has_just_named(values.get(name))]
        found: dict[str, str] = {}
        for day in sources.days_left_out(map(values.get, fields))[: len(free)]:
            name = await look.field_for(sources.prompting, sources.latest, day, fields)
            if name not in free or name in found:
                continue
            if name in self.form.missing:
                is_stated = await look.odds_stated(sources.latest, name, day) > UNSURE
            else:
                is_stated = await look.was_stated(sources.latest, name, day)
            if is_stated or (name not in values and await look.was_accepted(name, day)):
                found[name] = day
        return found

    async def _time(self) -> tuple[str, time] | None:
        """The model leaves out the hour in "Friday, around seven", or takes one from "five of us"."""
        sources, values, fields = self.sources, self.form.values, notation.fields_of(self.form.spec)
        names = [name for name, schema in fields.items() if notation.kind_of(schema) == "time"]
        if len(names) != 1 or (names[0], values.get(names[0])) in self.earlier:
            return None
        if not (moment := sources.time_left_out(values.values())):
            return None
        said = spelt(moment, sources.calendar.lexicon)
        was_asked = {*words_of(names[0])} <= {*words_of(sources.prompting)}
        is_stated = was_asked or await self.look.odds_stated(sources.latest, names[0], said) > LIKELY
        return (names[0], moment) if is_stated else None

    async def _options(self) -> dict[str, str]:
        sources, spec, values = self.sources, self.form.spec, self.form.values
        found: dict[str, str] = {}
        for name, schema in notation.fields_of(spec).items():
            if name in values or name in notation.needed_by(spec):
                continue
            choices = (
                it for shape in notation.shapes(schema, spec.parameters) for it in shape.get("enum", ())
            )
            said = [
                it
                for it in choices
                if isinstance(it, str) and it and was_said(it, sources.latest, sources.language)
            ]
            is_unused = len(said) == 1 and said[0] not in values.values()
            if is_unused and await self.look.was_stated(sources.latest, name, said[0]):
                found[name] = said[0]
        return found

    async def _names(self) -> dict[str, str]:
        """A place, a person or a title that is in no field may belong in one that the turn left alone."""
        sources, spec, values = self.sources, self.form.spec, self.form.values
        new = [value for name, value in values.items() if (name, value) not in self.earlier]
        new += [
            self.form.written.get(name)
            for name in self.form.missing
            if "enum" in notation.fields_of(spec)[name]
        ]
        if any(isinstance(it, str) and not was_said(it, sources.caller, sources.language) for it in new):
            return {}  # it may have been put in other words
        free = [
            name
            for name, schema in notation.fields_of(spec).items()
            if notation.is_text(schema) and name not in spec.formats
            if name not in values or not was_said(values[name], sources.latest, sources.language)
        ]
        found: dict[str, str] = {}
        for words in (
            sources.names_left_out([value for _, value in self.form.pairs])[:MOST_NAMES] if free else ()
        ):
            name = await self.look.field_of_name(sources.prompting, sources.latest, words, free)
            if name and name not in found and await self.look.odds_stated(sources.latest, name, words) > SURE:
                found[name] = words
        return found
