"""Has a model fill in forms from the conversation. They are the call's state: each turn updates the last."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from antiphon.language.days import Calendar
from antiphon.language.values.formats import Value
from antiphon.models.llm.completion import complete
from antiphon.models.protocols import LanguageModel, Request, ToolSpec, abilities_of
from antiphon.reasoning.forms import notation, prompt
from antiphon.reasoning.forms.form import Form
from antiphon.reasoning.forms.second_look import SecondLook
from antiphon.reasoning.forms.sieve import Sieve
from antiphon.reasoning.forms.sources import Sources
from antiphon.reasoning.history import Item

MOST_TOKENS = 400
CHARACTERS_PER_TOKEN = 2.8


class Filler:
    def __init__(
        self, model: LanguageModel, specs: Sequence[ToolSpec], base: Request, calendar: Callable[[], Calendar]
    ) -> None:
        self.forms: dict[str, list[Form]] = {}  # by the item that each was written after
        self.corrections: dict[str, Value] = {}  # each dictated value, and what it has since become
        self._model, self._specs, self._base, self._calendar = model, specs, base, calendar
        self._cache = abilities_of(model).cache
        self._forgotten = 0
        self._carried: dict[str, dict[str, Form]] = {}  # by item and by field, since the last write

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
        grammar = notation.grammar_of(
            among, sources.mentioned, optional=optional, several=not hint, counts=True
        )
        last = next((forms[-1].text for forms in reversed(self.forms.values()) if forms), "")
        request = replace(self.request(items, hint), grammar=grammar, guess=last)
        forms, look = list[Form](), SecondLook(self._model, request)
        earlier = [pair for kept in self.forms.values() for form in kept for pair in form.pairs]
        carried = {name: form for kept in self._carried.values() for name, form in kept.items()}
        for line in dict.fromkeys((await complete(self._model, request)).splitlines()):
            name, written = notation.parsed(line)
            if spec := next((spec for spec in among if spec.name == name), None):
                sieve = Sieve(spec, sources, look, earlier, carried, self.corrections)
                forms.append(await sieve.sifted(written, _twin_of(spec, among)))
        return forms

    def keep(self, item_id: str, forms: list[Form]) -> None:
        self.forms[item_id] = forms
        self._carried[item_id] = {name: form for form in forms for name in form.values}

    def reopen(self, item_id: str) -> None:
        """For a turn that is taken again: what was made of its first words does not count."""
        self.forms.pop(item_id, None)
        self._carried.pop(item_id, None)

    def settle(self) -> None:
        """After a write, no value is carried on unless the model writes it."""
        self._carried.clear()

    def forget(self, item_ids: Collection[str]) -> None:
        gone = [form for item_id in item_ids for form in self.forms.pop(item_id, ())]
        values = [value for form in gone for value in form.values.values()]
        self._stop_carrying(lambda name, form: form.values[name] in values)

    def strike(self, form: Form, names: Collection[str]) -> Form:
        """Takes values that a tool has refused out of the state."""
        struck = replace(
            form, values={name: value for name, value in form.values.items() if name not in names}
        )
        self._stop_carrying(lambda name, _: name in names)
        for forms in self.forms.values():
            forms[:] = [struck if kept is form else kept for kept in forms]
        return struck

    def _stop_carrying(self, is_gone: Callable[[str, Form], bool]) -> None:
        for item_id, forms in self._carried.items():
            self._carried[item_id] = {name: form for name, form in forms.items() if not is_gone(name, form)}


def _twin_of(spec: ToolSpec, among: Sequence[ToolSpec]) -> ToolSpec:
    """One that only needs more days, as a round trip does beside a one-way search. Or else itself."""
    fields = notation.fields_of(spec).keys()
    for other in among if notation.day_fields_of(spec) else ():
        more = {*notation.needed_by(other)} - fields
        if fields <= notation.fields_of(other).keys() and more and more <= {*notation.day_fields_of(other)}:
            return other
    return spec
