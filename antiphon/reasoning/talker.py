"""The talker: the fast model that keeps the conversation going."""

import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from antiphon.models.protocols import LanguageModel, Message, Request
from antiphon.models.registry import Models
from antiphon.reasoning.history import History, Item
from antiphon.reasoning.routing import OWN_LABELS, Routes
from antiphon.reasoning.script import Script

KEPT_AFTER_TRIMMING = 6
CHARACTERS_PER_TOKEN = 2.5  # cautious, and leaves room for the answer


def steady(words: str) -> str:
    """The caller's words without the punctuation that ASR changes from one pass to the next.

    One changed comma would cost the cached prompt from there on, and a last full stop costs a token.
    """
    return re.sub(r"(?<=\w)-(?=[^\W\d])|,(?= )|(?<!\.)[.,]$", " ", words).replace("  ", " ").strip()


class Talker:
    """Builds prompts that only ever grow at the end, so that the model's cache of them survives."""

    def __init__(self, models: Models, history: History, conversation: str, routes: Routes | None) -> None:
        self.instructions = ""
        self.resting = False  # nobody is there to answer, so no prompt is read and no turn is scored
        self.model, self.routes = models.talker, routes
        self._history, self._conversation = history, conversation
        self._local = models.prefilled if models.talker_is_local else None
        self._forgotten = 0

    def request(self, words: str | None = None) -> Request:
        """The prompt for the history, and for the caller's `words` if they are not in it yet."""
        routes, items = self.routes, self._history.items
        system = f"{self.instructions}\n\n{routes.instructions}" if routes else self.instructions
        opening = [Message("system", system), *(routes.examples if routes else ())]
        size = sum(len(m.content) for m in opening) + sum(len(i.text) + 25 for i in items[self._forgotten :])
        if self._local and size > self._local.context * CHARACTERS_PER_TOKEN:
            # Dropping a little on every turn would spoil the cache on every turn.
            self._forgotten = max(self._forgotten, len(items) - KEPT_AFTER_TRIMMING)
        messages = [*opening, *filter(None, map(self._message, items[self._forgotten :]))]
        if words is not None:
            messages.append(Message("user", steady(words)))
        grammar = routes.grammar if routes and self._local else None
        return Request(tuple(messages), conversation=self._conversation, grammar=grammar)

    def _message(self, item: Item) -> Message | None:
        said = item.written or item.text + ("…" if item.cut else "")
        match item.author:
            case "caller":
                return Message("user", item.text if item.typed else steady(item.text))
            case "status":
                return Message("user", f"(Status, not from the caller: {item.text})")
            case "reasoner":
                return Message("user", f"(Status, not from the caller: you told them: {said})")
            case "aside":
                return Message("assistant", item.label) if item.label else None
            case _ if self.routes:
                return Message("assistant", f"{item.label or OWN_LABELS[0]}: {said.lstrip()}")
            case _:
                return Message("assistant", said)


class Answer(Script):
    """The talker's own words."""

    def __init__(self, model: LanguageModel, request: Request) -> None:
        super().__init__(author="talker")
        self._model, self._request = model, request

    def stands_for(self, other: Script) -> bool:
        return isinstance(other, Answer) and other._request == self._request

    async def text(self) -> AsyncGenerator[str, None]:
        async with aclosing(self._tokens()) as tokens:
            async for token in tokens:
                self.pieces.append(token)
                yield token

    async def _tokens(self) -> AsyncGenerator[str, None]:
        async with aclosing(self._model.stream(self._request)) as deltas:
            async for delta in deltas:
                if isinstance(delta, str):
                    yield delta


class RoutedAnswer(Answer):
    """The talker's own words, or an acknowledgement and a hand-off, which waits for the commit."""

    def __init__(
        self,
        talker: Talker,
        request: Request,
        acknowledgement: str,
        hand_off: Callable[[str], None],
        claims_too_much: Callable[[str], bool],
    ) -> None:
        super().__init__(talker.model, request)
        assert talker.routes
        self._routes, self._acknowledgement = talker.routes, acknowledgement
        self._hand_off, self._claims_too_much = hand_off, claims_too_much
        self._committed, self._proposal = False, ""

    def commit(self) -> None:
        self._committed = True
        if self.line:
            self._hand_off(self._proposal)

    async def _tokens(self) -> AsyncGenerator[str, None]:
        opening: str | None = ""
        async with aclosing(super()._tokens()) as tokens:
            async for token in tokens:
                if opening is not None:
                    opening += token
                    if not (parts := self._routes.split(opening, ended=False)):
                        continue
                    (self.label, token), opening = parts, None
                # The word that would complete a false claim is never passed on.
                if self.label in self._routes.labels or self._claims_too_much("".join(self.pieces) + token):
                    self._delegate()
                    return
                if token:
                    yield token
        if opening is not None:  # it ended on a tool's name that begins another's, or said nothing
            self.label = opening.strip()
            self._delegate()

    def _delegate(self) -> None:
        self._proposal = self.label
        if self.label not in self._routes.labels:
            self.label = self._routes.labels[0]
        self.line, self.author = self._acknowledgement, "aside"
        if self._committed:
            self._hand_off(self._proposal)
