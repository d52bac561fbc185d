"""Puts passages into a call's prompts, each before the first turn that needed it."""

from collections.abc import Callable
from dataclasses import replace

from antiphon.language.lexicon import split_words
from antiphon.models.protocols import Message, Request
from antiphon.reasoning.inbox import Batch
from antiphon.reasoning.knowledge.index import Index
from antiphon.reasoning.knowledge.passages import Passage

DOCUMENTS = "(From our documents:"
MOST_REMEMBERED = 512  # turns and partial transcripts
NEAREST, IN_CONTEXT = 5, 2  # passages


def _key(words: str) -> str:
    return " ".join(split_words(words))


class Recall:
    def __init__(self, index: Index, on_use: Callable[[list[Passage]], None]) -> None:
        self._index, self._on_use = index, on_use
        self._found: dict[str, list[Passage]] = {}
        self._latest: list[Passage] = []

    def found_for(self, words: str) -> list[str]:
        return [passage.text for passage in self._found.get(_key(words), ())]

    async def look_up(self, words: str) -> None:
        if not (key := _key(words)):
            return
        if (found := self._found.pop(key, None)) is None:
            # What was read for an earlier partial stays in front, or it would be read again.
            found = await self._index.search(words)
            found = list(dict.fromkeys([*(passage for passage in self._latest if passage in found), *found]))
        self._found[key] = self._latest = found
        if len(self._found) > MOST_REMEMBERED:
            del self._found[next(iter(self._found))]
        self._on_use(found)

    async def nearest(self, question: str, earlier: str) -> list[str]:
        """For a model to choose among: a question such as "Where are you?" is near to no passage."""
        in_context = await self._index.nearest(f"{earlier} {question}", IN_CONTEXT) if earlier else {}
        found = [*in_context | await self._index.nearest(question, NEAREST)]
        self._on_use(found)
        return [*dict.fromkeys(passage.text for passage in found)]

    def added_to(self, request: Request) -> Request:
        messages: list[Message] = []
        shown: set[Passage] = set()
        for message in request.messages:
            turns = (
                [e.notice.content for e in message.entries]
                if isinstance(message, Batch)
                else [message.content]
            )
            found = [p for turn in turns if message.role == "user" for p in self._found.get(_key(turn), ())]
            if new := [passage for passage in dict.fromkeys(found) if passage not in shown]:
                shown.update(new)
                messages.append(Message("user", "\n".join([DOCUMENTS, *(p.text for p in new), ")"])))
            messages.append(message)
        return replace(request, messages=tuple(messages))
