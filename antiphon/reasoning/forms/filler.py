"""Has a model fill in forms from the conversation. They are the call's state: each turn updates the last."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from antiphon.language.days import Calendar
from antiphon.language.values.formats import Value
from antiphon.models.llm.completion import complete
from antiphon.models.protocols import LanguageModel, Request, ToolSpec, abilities_of
from antiphon.reasoning.forms import notation, prompt
from antiphon.reasoning.forms.dictated import value_meant
from antiphon.reasoning.forms.sources import Sieve, Sources
from antiphon.reasoning.grounding import was_said
from antiphon.reasoning.history import Item
from antiphon.reasoning.judge import odds_of_yes
from antiphon.reasoning.tools import words_of

MOST_TOKENS = 400
CHARACTERS_PER_TOKEN = 2.8


@dataclass(frozen=True)
class Form:
    spec: ToolSpec
    values: dict[str, Any]  # those that were given
    written: dict[str, Any]  # the same, as the model spelt them

    @property
    def missing(self) -> list[str]:
        root = self.spec.parameters
        return [name for name in notation.required_of(root, root) if name not in self.values]

    @property
    def arguments(self) -> dict[str, Any]:
        """A schema may require a field and let it be null."""
        return dict.fromkeys(self.spec.parameters.get("required", ())) | self.values

    @property
    def text(self) -> str:
        fields = notation.fields_of(self.spec)
        return notation.written(
            self.spec.name, {n: self.written.get(n) if n in self.values else None for n in fields}
        )


class Filler:
    def __init__(
        self, model: LanguageModel, specs: Sequence[ToolSpec], base: Request, calendar: Callable[[], Calendar]
    ) -> None:
        self.forms: dict[str, list[Form]] = {}  # by the item that each was written after
        self.carried: dict[str, Form] = {}  # the latest with a value for each field, since the last write
        self.corrections: dict[str, Value] = {}  # each dictated value, and what it has since become
        self._model, self._specs, self._base, self._calendar = model, specs, base, calendar
        self._cache = abilities_of(model).cache
        self._forgotten = 0

    def request(self, items: Sequence[Item], hint: str = "") -> Request:
        earlier = {item.id: self.forms[item.id] for item in items[:-1] if item.id in self.forms}
        texts = {
            key: "\n".join(form.text for form in forms) or notation.NO_TOOL for key, forms in earlier.items()
        }
        room = (self._cache.context - MOST_TOKENS) * CHARACTERS_PER_TOKEN if self._cache else 20_000
        while True:
            self._forgotten = min(self._forgotten, max(0, len(items) - 2))
            messages = prompt.messages(self._specs, items[self._forgotten :], texts, hint)
            if sum(len(message.content) for message in messages) <= room or self._forgotten >= len(items) - 2:
                return replace(self._base, messages=messages, max_tokens=MOST_TOKENS)
            self._forgotten += (len(items) - self._forgotten + 1) // 2  # each step costs the cached prompt

    async def odds_of_none(self, items: Sequence[Item]) -> float | None:
        chances = await self._cache.likeliest(self.request(items)) if self._cache else None
        names = tuple(spec.name.lower() for spec in self._specs)  # the examples teach it lower case
        acts = (
            p for token, p in chances or () if token and any(name.startswith(token.lower()) for name in names)
        )
        return None if chances is None else 1 - sum(acts)

    async def fill(
        self, items: Sequence[Item], among: Sequence[ToolSpec], *, optional: bool = False, hint: str = ""
    ) -> list[Form]:
        """The forms that follow the last item. They join the state only by `keep`."""
        sources = await asyncio.to_thread(Sources.of, items, self._calendar())
        grammar = notation.grammar_of(among, sources.mentioned, optional=optional, several=not hint)
        last = next((forms[-1].text for forms in reversed(self.forms.values()) if forms), "")
        request = replace(self.request(items, hint), grammar=grammar, guess=last)
        forms: list[Form] = []
        for line in dict.fromkeys((await complete(self._model, request)).splitlines()):
            name, written = notation.parsed(line)
            if spec := next((spec for spec in among if spec.name == name), None):
                forms.append(await self._sifted(spec, written, sources, request))
        return forms

    def keep(self, item_id: str, forms: list[Form]) -> None:
        self.forms[item_id] = forms
        self.carried |= {name: form for form in forms for name in form.values}

    def forget(self, item_ids: Collection[str]) -> None:
        gone = [form for item_id in item_ids for form in self.forms.pop(item_id, ())]
        values = [value for form in gone for value in form.values.values()]
        self.carried = {name: form for name, form in self.carried.items() if form.values[name] not in values}

    def strike(self, form: Form, names: Collection[str]) -> Form:
        """Takes values that a tool has refused out of the state."""
        struck = replace(
            form, values={name: value for name, value in form.values.items() if name not in names}
        )
        self.carried = {name: kept for name, kept in self.carried.items() if name not in names}
        for forms in self.forms.values():
            forms[:] = [struck if kept is form else kept for kept in forms]
        return struck

    async def _sifted(
        self, spec: ToolSpec, written: dict[str, Any], sources: Sources, asked: Request
    ) -> Form:
        earlier = [pair for forms in self.forms.values() for form in forms for pair in form.values.items()]
        sieve = Sieve(spec, sources, earlier, partial(self._odds_accepted, asked))
        required, values = notation.required_of(spec.parameters, spec.parameters), dict[str, Any]()
        for name, schema in notation.fields_of(spec).items():
            format = spec.formats.get(name)
            value: Any = None
            if format and written.get(name) is not None:
                given = str(written[name]), format, sources.texts, self.corrections, self._calendar().lexicon
                value = await asyncio.to_thread(value_meant, *given)
            if value is None and (not format or format.kind == "name"):
                value = await sieve.kept(written.get(name), name, schema, required=name in required)
            if value is None and name in required and name not in self.carried:
                value = await sieve.overlooked_day(name, schema)
                written |= {name: value} if value else {}
            # With one place or day said, it fills both "from" and "to" with it.
            twins = [other for other in values if isinstance(value, str) and values[other] == value]
            if twins and (name, value) not in earlier:
                said_again = (twins[0], value) in earlier and was_said(
                    value, sources.latest, sources.language
                )
                value = value if said_again else None
            if (
                value is None
                and written.get(name) is None
                and self._carries(spec, name, name in required, sources)
            ):
                value, written[name] = self.carried[name].values[name], self.carried[name].written[name]
                value = self.corrections.get(value, value) if format else value
            if format and value is not None:
                written[name] = value
            values |= {} if value is None else {name: value}
        return Form(spec, values, written)

    def _carries(self, spec: ToolSpec, name: str, is_required: bool, sources: Sources) -> bool:
        """Going from one lookup to another, the model drops the options that the caller had given."""
        if not (earlier := self.carried.get(name)):
            return False
        is_spoken_of = {*words_of(name)} & {*words_of(sources.latest)}  # as in "any class will do"
        is_callers = was_said(earlier.values[name], sources.caller, sources.language)
        return is_required or (earlier.spec is not spec and is_callers and not is_spoken_of)

    async def _odds_accepted(self, asked: Request, name: str, value: Any) -> float:
        *earlier, last = asked.messages
        question = prompt.ACCEPTED.format(value=notation.written("", {name: value})[1:-1])
        messages = (*earlier, replace(last, content=f"{last.content}\n\n{question}"))
        return await odds_of_yes(self._model, replace(asked, messages=messages, grammar=None, max_tokens=4))
