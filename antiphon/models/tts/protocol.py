"""What a voice must offer."""

from collections.abc import AsyncGenerator, AsyncIterator
from typing import Protocol

from antiphon.voice.phrases import Phrase
from antiphon.voice.speech import Clip

AUDIO_DEADLINE = 3.0  # seconds that a remote voice may owe audio before it counts as failed


class Voice(Protocol):
    """Shared by all calls. It may have async `start` and `close`."""

    @property
    def markers(self) -> frozenset[str]:
        """What it can express, of: emo, speed, style, pause, thinking, breath, sigh, laugh."""

    def speak(self, phrases: AsyncIterator[Phrase]) -> AsyncGenerator[Clip, None]:
        """The audio of one reply, or of its stretch between two pauses. Failures raise ModelError.

        A phrase is cut when it is asked for, so ask only when ready to work on it: the later, the
        more words it has. Cancelling that wait is safe. Every term comes back as one word, in order.
        """


def tone_of(phrase: Phrase) -> str:
    """For a voice that takes instructions: "happy, casual", or nothing."""
    manner = phrase.manner
    return ", ".join(word for word in (manner.emotion, manner.style) if word and word != "neutral")
