"""The talker: the fast model that keeps the conversation going."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from antiphon.models.protocols import LanguageModel, Message, Request
from antiphon.reasoning.history import History, Item
from antiphon.reasoning.script import Script

KEPT_AFTER_TRIMMING = 6


def steady(words: str) -> str:
    """The caller's words without the punctuation that ASR changes from one pass to the next.

    One changed comma would cost the cached prompt from there on, and a last full stop costs a token.
    """
    return re.sub(r"(?<=\w)-(?=[^\W\d])|,(?= )|(?<!\.)[.,]$", " ", words).replace("  ", " ").strip()


class Talker:
    """Builds prompts that only ever grow at the end, so that the model's cache of them survives."""

    def __init__(self, model: LanguageModel, history: History, conversation: str, room: int | None) -> None:
        """`room` is how many characters the model's context can be trusted with, if that is known."""
        self.system = ""
        self._model, self._history, self._conversation, self._room = model, history, conversation, room
        self._forgotten = 0

    def request(self, words: str | None = None) -> Request:
        """The prompt for the history, and for the caller's `words` if they are not in it yet."""
        items = self._history.items
        if (
            self._room
            and len(self.system) + sum(len(i.text) + 25 for i in items[self._forgotten :]) > self._room
        ):
            # Dropping a little on every turn would spoil the cache on every turn.
            self._forgotten = max(self._forgotten, len(items) - KEPT_AFTER_TRIMMING)
        messages = [Message("system", self.system), *map(_message, items[self._forgotten :])]
        if words is not None:
            messages.append(Message("user", steady(words)))
        return Request(tuple(messages), conversation=self._conversation)

    def answer(self, words: str | None) -> "Answer":
        return Answer(self._model, self.request(words))


def _message(item: Item) -> Message:
    match item.role:
        case "caller":
            return Message("user", item.text if item.typed else steady(item.text))
        case "agent":
            return Message("assistant", item.text + ("…" if item.cut else ""))
        case "status":
            return Message("user", f"(Status, not from the caller: {item.text})")


class Answer(Script):
    def __init__(self, model: LanguageModel, request: Request) -> None:
        super().__init__()
        self._model, self.request = model, request

    async def text(self) -> AsyncGenerator[str, None]:
        async with aclosing(self._model.stream(self.request)) as deltas:
            async for delta in deltas:
                if isinstance(delta, str):
                    self.pieces.append(delta)
                    yield delta
