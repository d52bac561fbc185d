"""Models with a known delay, or none. The bench's agent files load them, inside the server."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

import numpy as np

from antiphon.audio.samples import RATE, Audio
from antiphon.models.asr.protocol import Hints
from antiphon.models.protocols import Delta, Request
from antiphon.models.tts.piper import fetch_piper
from antiphon.unattended.hooks import Webhook
from antiphon.voice.phrases import Phrase, Term
from antiphon.voice.speech import Clip, Word

ASR_DELAY, TALKER_DELAY, TTS_DELAY = 0.1, 0.2, 0.1
TOKENS_PER_SECOND = 100
AGENT_VOICE = "en_US-kristin-medium"
HOOK_SECRET = "known to the bench"

# Typed to get any talker going, for about 6 s and for over 10 s.
SHORT_QUESTION = "In two sentences, how is tea made?"
LONG_QUESTION = "Describe in detail, in five long sentences, how coffee gets from the farm to the cup."
USUAL_ANSWER = "Certainly, that will be ready in a moment."
ANSWERS = {
    SHORT_QUESTION: "Tea leaves are picked by hand and dried in warm air. Then we steep them in hot water.",
    LONG_QUESTION: (
        "Coffee grows on small trees in the hills where farmers pick the ripe red cherries by hand. "
        "The beans inside are washed and dried in the sun before they travel across the sea in sacks. "
        "We roast them until they turn brown and grind them just before we brew each cup."
    ),
}


def answer_to(asked: str) -> str:
    return next((answer for question, answer in ANSWERS.items() if question in asked), USUAL_ANSWER)


def tokens(text: str) -> list[str]:
    return re.findall(r"\s*(?:\w+|\S)", text)


def phrase_of(text: str) -> Phrase:
    return Phrase(tuple(Term(word, word) for word in text.split()))


def instant() -> dict[str, Any]:
    return {"talker": ScriptedTalker(0), "tts": RecordedVoice()}


def fixed_delays() -> dict[str, Any]:
    return {"asr": DelayedRecogniser(), "talker": ScriptedTalker(TALKER_DELAY), "tts": DelayedTone()}


def with_a_webhook() -> dict[str, Any]:
    return fixed_delays() | {"sources": [Webhook("flood", HOOK_SECRET)]}


class DelayedRecogniser:
    async def transcribe(self, audio: Audio, hints: Hints) -> str:
        await asyncio.sleep(ASR_DELAY)
        return "A small coffee, please."


class ScriptedTalker:
    def __init__(self, delay: float) -> None:
        self._delay = delay

    async def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        await asyncio.sleep(self._delay)
        yield answer_to(request.messages[-1].content)


class DelayedTone:
    """A voice that is at full level from its first sample."""

    markers: frozenset[str] = frozenset()

    async def speak(self, phrases: AsyncIterator[Phrase]) -> AsyncGenerator[Clip, None]:
        async for phrase in phrases:
            await asyncio.sleep(TTS_DELAY)
            tone = 0.2 * np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE)
            yield Clip(tone.astype(np.float32), phrase.estimate_words(1))


class RecordedVoice:
    """The default voice, with the scripted answers synthesised beforehand and cut to fit each phrase."""

    markers: frozenset[str] = frozenset()

    def __init__(self) -> None:
        # Imported here, to keep it out of the caller's process.
        from antiphon.models.tts.piper_engine import PiperEngine

        self._piper = PiperEngine(fetch_piper(AGENT_VOICE), threads=1)
        self._answers = [self._piper.say(phrase_of(answer)) for answer in [USUAL_ANSWER, *ANSWERS.values()]]

    async def speak(self, phrases: AsyncIterator[Phrase]) -> AsyncGenerator[Clip, None]:
        async for phrase in phrases:
            yield await self.say(phrase)

    async def say(self, phrase: Phrase) -> Clip:
        # Fixed lines, such as the greeting, are not in the script.
        return self._excerpt(phrase) or await asyncio.to_thread(self._piper.say, phrase)

    def _excerpt(self, phrase: Phrase) -> Clip | None:
        wanted = [term.written.strip(" ,.") for term in phrase.terms]
        for answer in self._answers:
            script = [word.text.strip(" ,.") for word in answer.words]
            starts = [0.0, *(word.start for word in answer.words[1:]), answer.seconds]
            for first in range(len(script)):
                if script[first : first + len(wanted)] == wanted:
                    start, end = starts[first], starts[first + len(wanted)]
                    words = [
                        Word(term.written, starts[first + i] - start) for i, term in enumerate(phrase.terms)
                    ]
                    return Clip(answer.audio[round(start * RATE) : round(end * RATE)], tuple(words))
        return None
