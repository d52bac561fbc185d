"""What a recogniser must offer: whole clips, or a stream. `clips.py` makes the first kind into the second."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from antiphon.audio.samples import Audio
from antiphon.language.values import Style


@dataclass(frozen=True)
class Hints:
    """What a recogniser is told beside the audio."""

    language: str = "en"
    vocabulary: tuple[str, ...] = ()
    voiced: float = 1.0  # how sure the VAD ever was that this is speech
    urgent: bool = True  # False for a partial, which must never delay other work
    may_wait: bool = False  # for the recogniser's own end of turn, as nothing else depends on the words yet
    style: Style = ""  # of the value that the caller is expected to dictate, or has begun to
    draft: str = ""  # the last transcript of this turn. It may speed the pass up, and changes no word


class Recogniser(Protocol):
    async def transcribe(self, audio: Audio, hints: Hints) -> str:
        """The words in up to 30 s of 16 kHz audio; empty if it holds no speech."""


class Utterance(Protocol):
    """One of the caller's turns, on its way to words. Failures raise ModelError."""

    finished: float  # after `final`: the recogniser's own chance that the turn is over, or 0.5 for no opinion

    def push(self, audio: Audio, quiet: float = 0) -> None:
        """More of it, at 16 kHz. By its end the voice has been silent for `quiet` seconds."""

    def partials(self, hints: Callable[[], Hints]) -> AsyncIterator[tuple[str, float]]:
        """Ever better guesses at all of its words, each with the seconds that it took. It never ends."""

    async def final(self, hints: Hints) -> str:
        """The words of all that has been pushed. If the caller goes on, more is pushed afterwards."""

    def close(self) -> None: ...


class Recognition(Protocol):
    """One call's."""

    def begin(self) -> Utterance: ...


@runtime_checkable
class StreamingRecogniser(Protocol):
    """Shared by all calls. If it sets `signals_turns`, no local model is loaded to judge them."""

    def open(self, hints: Hints) -> AbstractAsyncContextManager[Recognition]:
        """One call's connection. After a failure another is opened, and given the turn's audio again."""
