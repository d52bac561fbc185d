"""A client's functions with a small local talker: it names the one that is meant, then fills it in."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from antiphon.models.protocols import Request, ToolCall, ToolSpec
from antiphon.reasoning.answers import Backing, RoutedAnswer
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.forms.filler import Filler
from antiphon.reasoning.history import Item
from antiphon.reasoning.routing import UNKNOWN
from antiphon.reasoning.talker import Talker
from antiphon.reasoning.tools import words_of

MOST_ITEMS = 8  # of the history, from which the values are taken


class FunctionAnswer(RoutedAnswer):
    def __init__(
        self,
        talker: Talker,
        request: Request,
        backing: Backing,
        work: CallWork,
        items: Sequence[Item],
        expected: Sequence[ToolSpec],
    ) -> None:
        """`expected` are tried before the talker is asked what is meant."""
        super().__init__(talker, request, backing)
        self.unfinished: tuple[ToolSpec, ...] = ()  # it has asked the caller for a value that this needs
        self._lines, self._expected, self._items = work.lines, expected, items[-MOST_ITEMS:]
        base = Request((), conversation=f"{request.conversation}/functions")  # spares the talker's cache
        self._filler = Filler(talker.model, talker.options.functions, base, lambda: work.calendar)
        self._meant: list[ToolSpec] = []

    async def _own_words(self, request: Request) -> AsyncGenerator[str, None]:
        if self._expected and await self._write_call(self._expected):
            return
        async with aclosing(super()._own_words(request)) as tokens:
            async for token in tokens:
                yield token
        if self._meant and not await self._write_call(self._meant):
            self.line = self._lines["cannot"]

    def _delegate(self) -> None:
        self._meant = [spec for spec in self._options.functions if spec.name == self.label]
        if self._meant:
            self.label = ""
        elif UNKNOWN in self._routes.labels:
            super()._delegate()
        else:
            self.line = self._lines["unknown"]

    async def _write_call(self, choices: Sequence[ToolSpec]) -> bool:
        if not (form := next(iter(await self._filler.fill(self._items, choices)), None)):
            return False
        if form.missing and not self._options.must_call:
            self.line = self._lines["ask"].format(thing=" ".join(words_of(form.missing[0])))
            self.unfinished = (form.spec,)
        else:
            self._call(ToolCall("", form.spec.name, json.dumps(form.arguments)))
        return True
