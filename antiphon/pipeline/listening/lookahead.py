"""The local LLM's work before a turn is over: reading the prompt so far, and judging whether it is whole."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from antiphon.audio.samples import Audio
from antiphon.events import Scored, StageEnded, WorkedAhead
from antiphon.models.protocols import Message, ModelError, Request
from antiphon.models.registry import Models
from antiphon.models.turn.scorers import unpunctuated
from antiphon.pipeline.call import Call
from antiphon.reasoning.talker import Talker, steady

GUESSED_WORDS = 4


def cached_view(request: Request, models: Models) -> Request:
    """What the local model reads. When it only judges turns, the last exchange is enough."""
    if models.talker_can.cache:
        return request
    *_, asked, words = request.messages
    last_exchange = (replace(asked, content=asked.content[-120:]),) if asked.role == "assistant" else ()
    return replace(request, messages=(Message("system", "You are on a phone call."), *last_exchange, words))


def _spliced(read: str, final: str) -> str:
    """The words already read, then the end of the final ones: only the end decides whether it is whole."""
    old, new = steady(read).split(), steady(final).split()
    agreed = [i + 1 for i, (a, b) in enumerate(zip(old, new[:-2], strict=False)) if a.lower() == b.lower()]
    joint = max(agreed, default=0)
    return " ".join(old[:joint] + new[joint:])


def _spoils(words: str, earlier: str) -> bool:
    """Whether they change more than the earlier words' end, which is only ever a guess."""
    settled = steady(earlier).split()[:-GUESSED_WORDS]
    return steady(words).split()[: len(settled)] != settled


class Lookahead:
    def __init__(self, call: Call, models: Models, talker: Talker, *, prefill: bool) -> None:
        self._call, self._models, self._talker = call, models, talker
        self._cache = models.turn_cache if prefill else None
        self._task: asyncio.Task[None] | None = None
        self._next_words: str | None = None
        self._latest = self._accepted = self._read = ""
        self._prefilling = self._scoring = False

    def prefill(self, words: str = "") -> None:
        """Has the model read the history and these words. Only the latest request is kept."""
        words, previous, self._latest = unpunctuated(words), self._latest, unpunctuated(words)
        # ASR often rewrites an early word for one pass only, and reading it would cost all that follows.
        if words and _spoils(words, self._accepted) and _spoils(words, previous):
            return
        self._next_words = self._accepted = words
        if self._cache and not (self._prefilling or self._scoring or self._talker.resting):
            self.stop()
            self._prefilling, self._next_words = True, words
            self._task = self._call.tasks.create_task(self._prefill())

    def score(self, words: str, audio: Audio) -> None:
        self.stop()
        self._scoring = True
        self._task = self._call.tasks.create_task(self._score(words, audio))

    def stop_scoring(self) -> None:
        if self._scoring:
            self.stop()

    def stop(self) -> None:
        if self._scoring:  # given up on, but its time must still be accounted for
            self._scoring = False
            self._call.publish(StageEnded(self._call.clock(), "turn_score"))
        self._prefilling, self._next_words = False, None
        if self._task:
            self._task.cancel()

    async def _request(self, words: str) -> Request:
        return cached_view(await self._talker.informed(self._talker.request(words)), self._models)

    async def _prefill(self) -> None:
        assert self._cache
        while (words := self._next_words) is not None:
            self._next_words, since = None, self._call.clock()
            with suppress(ModelError):  # the reply will meet the same fault, and report it
                await self._cache.prefill(await self._request(words))
            self._read = words
            if words:
                self._call.publish(WorkedAhead(self._call.clock(), "prefill", since))
        self._prefilling = False

    async def _score(self, words: str, audio: Audio) -> None:
        finished = 0.5
        if not self._models.talker_can.cache:
            words = _spliced(self._read, words)
        if self._talker.resting:
            finished = 0.99
        elif self._models.scorer:
            with suppress(ModelError):
                finished = await self._models.scorer.score(await self._request(words), audio)
        self._scoring = False
        self._call.publish(StageEnded(self._call.clock(), "turn_score"))
        self._call.publish(Scored(self._call.clock(), finished))
