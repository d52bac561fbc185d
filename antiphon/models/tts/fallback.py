"""Several voices as one: when a voice fails, it or the next takes up the reply at the first unsaid word."""

from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Self

from antiphon.models.protocols import ModelError
from antiphon.models.runtime.rota import Attempts, Rota
from antiphon.models.tts.protocol import Voice
from antiphon.usage import count
from antiphon.voice.phrases import Phrase
from antiphon.voice.speech import Clip


class FallbackVoice(Rota[Voice]):
    def __init__(self, voices: Sequence[Voice]) -> None:
        super().__init__(voices)
        self.markers = voices[0].markers

    def __str__(self) -> str:
        return ",".join(map(str, self.members))

    async def speak(self, phrases: AsyncIterator[Phrase]) -> AsyncGenerator[Clip, None]:
        ledger, attempts = _Ledger(phrases), Attempts(self)
        async for voice in attempts:
            ledger.voice = voice
            try:
                async with aclosing(voice.speak(ledger)) as clips:
                    async for clip in clips:
                        ledger.strike(len(clip.words))
                        yield clip
                attempts.succeeded(voice)
                return
            except ModelError as error:
                attempts.failed(voice, error)
                ledger.rewind()
        raise ModelError(f"No voice could speak ({attempts.causes})")


class _Ledger:
    """Passes phrases on, and keeps what has not yet come back as audio."""

    def __init__(self, phrases: AsyncIterator[Phrase]) -> None:
        self.voice: Voice | None = None  # that is being given them
        self._phrases = phrases
        self._unsaid: deque[Phrase] = deque()
        self._again: deque[Phrase] = deque()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Phrase:
        phrase = self._again.popleft() if self._again else await anext(self._phrases)
        count(self.voice, characters=len(phrase.text))
        if phrase.terms:
            self._unsaid.append(phrase)
        return phrase

    def strike(self, words: int) -> None:
        for _ in range(words):
            phrase = self._unsaid.popleft()
            if rest := phrase.terms[1:]:
                self._unsaid.appendleft(replace(phrase, terms=rest, sounds=()))

    def rewind(self) -> None:
        self._again, self._unsaid = self._unsaid + self._again, deque()
