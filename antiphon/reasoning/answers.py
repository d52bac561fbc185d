"""The talker's replies: its own words, or a hand-off."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from itertools import chain

from antiphon.events import new_id
from antiphon.language.sentences import without_stops
from antiphon.models.protocols import Request, Sound, ToolCall
from antiphon.reasoning.routing import FACTS, UNKNOWN
from antiphon.reasoning.script import Played, Script
from antiphon.reasoning.talker import Talker
from antiphon.reasoning.truth import Truth, Unfounded


class Answer(Script):
    """The talker's own words."""

    def __init__(self, talker: Talker, request: Request) -> None:
        super().__init__(author="talker")
        self.voiced = request.voiced
        self._talker, self._model, self._request, self._options = (
            talker,
            talker.model,
            request,
            talker.options,
        )

    def stands_for(self, other: Script) -> bool:
        return isinstance(other, Answer) and _unpunctuated(other._request) == _unpunctuated(self._request)

    async def text(self) -> AsyncGenerator[str, None]:
        async with aclosing(self._tokens()) as tokens:
            async for token in tokens:
                if len(self.pieces) == self._options.max_tokens:
                    self.capped = True
                    return
                self.pieces.append(token)
                yield token

    async def _tokens(self) -> AsyncGenerator[str, None]:
        async with aclosing(self._stream(await self._talker.informed(self._request))) as tokens:
            async for token in tokens:
                yield token

    async def _stream(self, request: Request) -> AsyncGenerator[str, None]:
        async with aclosing(self._model.stream(request)) as deltas:
            async for delta in deltas:
                if isinstance(delta, str):
                    yield delta
                elif isinstance(delta, Sound):
                    self.on_sound(delta.audio)
                elif isinstance(delta, ToolCall) and any(tool.name == delta.name for tool in request.tools):
                    self._call(delta)

    def _call(self, call: ToolCall) -> None:
        if not (self.calls and self._options.one_call):
            self.calls.append(replace(call, id=new_id("call")))


def _unpunctuated(request: Request) -> Request:
    """A final transcript often differs from the last partial only in its capitals and stops."""
    *earlier, last = request.messages
    return replace(request, messages=(*earlier, replace(last, content=without_stops(last.content))))


class CheckedAnswer(Answer):
    """A small talker's, with nobody behind it."""

    def __init__(self, talker: Talker, request: Request, truth: Truth) -> None:
        super().__init__(talker, request)
        self._truth = truth

    def _tokens(self) -> AsyncGenerator[str, None]:
        return self._truth.mended(super()._tokens(), self._model, self._request)


@dataclass(frozen=True)
class Backing:
    """What stands behind a talker that routes."""

    truth: Truth
    acknowledgement: str
    asks: Callable[[str], bool]  # whether a turn has a question in it
    hand_off: Callable[[str], None] = lambda label: None
    overhear: Callable[[Script], None] = lambda reply: None
    progress: Callable[[str], Awaitable[str]] | None = None  # the reply, if a turn asks how the work is going


class RoutedAnswer(Answer):
    """The talker's own words, or an acknowledgement and a hand-off. The reasoner hears of either once."""

    def __init__(self, talker: Talker, request: Request, backing: Backing) -> None:
        super().__init__(talker, request)
        assert talker.routes
        self._routes, self._backing = talker.routes, backing
        self._committed = self._written = False
        self._proposal = ""

    def commit(self) -> None:
        self._committed = True
        self._tell_the_reasoner()

    def ended(self, played: Played) -> None:
        if not self._written:
            self._written = True
            self._tell_the_reasoner()

    def _tell_the_reasoner(self) -> None:
        if self._committed and self._written and self.author == "aside":
            self._backing.hand_off(self._proposal)
        elif self._committed and self._written and not self.calls:
            self._backing.overhear(self)

    async def _tokens(self) -> AsyncGenerator[str, None]:
        request, can = await self._talker.informed(self._request), self._talker.can
        may_hand_off = UNKNOWN in self._routes.labels and request.grammar == self._routes.grammar
        said, recall = request.messages[-1].content, self._talker.recall
        if self._backing.progress and (progress := await self._backing.progress(said)):
            self.label = FACTS
            yield progress
            return
        # The odds cost no pass, as the first token needs the same one.
        if can.cache and may_hand_off and self._routes.is_in_doubt(await can.cache.likeliest(request)):
            request = replace(request, grammar=self._routes.hand_off_grammar)
        elif may_hand_off and recall and self._backing.asks(said) and (passages := recall.found_for(said)):
            if self._talker.has_results:  # "What time did I book for?" finds a passage too
                request = replace(request, grammar=f'root ::= "{UNKNOWN}"')
            else:  # "Is it spicy?" may be about what was found for an earlier turn
                earlier = [it for m in self._request.messages[:-1] if (it := recall.found_for(m.content))]
                request = replace(request, grammar=self._routes.quoting([*passages, *chain(*earlier[-1:])]))
        words = self._backing.truth.checked(self._own_words(request), request, small=can.small)
        try:
            async with aclosing(words):
                async for token in words:
                    yield token
        except Unfounded:
            self.label = UNKNOWN
            self._delegate()
        self._written = True
        self._tell_the_reasoner()

    async def _own_words(self, request: Request) -> AsyncGenerator[str, None]:
        opening: str | None = ""
        async with aclosing(self._stream(request)) as tokens:
            async for token in tokens:
                if opening is not None:
                    opening += token
                    if not (parts := self._routes.split(opening, ended=False)):
                        continue
                    (self.label, token), opening = parts, None
                if self.label in self._routes.labels:
                    self._delegate()
                    return
                if token:
                    yield token
        # It ended on a tool's name that begins another's, or said nothing.
        if opening is not None and not self.calls:
            self.label = opening.strip()
            self._delegate()

    def _delegate(self) -> None:
        self._proposal = self.label
        if self.label not in self._routes.labels:
            self.label = self._routes.labels[-1]
        self.line, self.author = self._backing.acknowledgement, "aside"
