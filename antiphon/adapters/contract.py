"""The checks that every adapter must pass. Each takes one that has been started, and raises `Broken`."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import aclosing, closing

import numpy as np

from antiphon.audio.samples import LISTENING_RATE, RATE, Audio, level_db, silence
from antiphon.language.lexicon import split_words
from antiphon.models.asr.clips import streaming
from antiphon.models.asr.protocol import Hints, Recogniser, StreamingRecogniser
from antiphon.models.llm.completion import complete
from antiphon.models.protocols import LanguageModel, Message, ModelError, Request, ToolCall, ToolSpec
from antiphon.models.tts.protocol import Voice
from antiphon.settings import Settings
from antiphon.voice.phrases import Phrase, Term

DEADLINE = 60.0
LOOK_UP = ToolSpec(
    "parcels.look_up",
    "Look up where a parcel is.",
    {"type": "object", "properties": {"parcel": {"type": "string"}}, "required": ["parcel"]},
)
NO_PARAMETERS = ToolSpec(
    "list_tasks", "List this call's tasks.", {"type": "object", "properties": {}, "required": []}
)


class Broken(ModelError, AssertionError):
    """An adapter has not kept its side of the interface."""


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise Broken(problem)


async def check_voice(voice: Voice) -> None:
    """Every word comes back once and in order, with audio, even after a reply that was cut off."""

    async def phrases(*texts: str) -> AsyncIterator[Phrase]:
        for text in texts:
            yield Phrase(tuple(Term(f" {word}", word) for word in text.split()))

    async with asyncio.timeout(DEADLINE):
        async with aclosing(voice.speak(phrases("This one is cut off long before its end."))) as cut:
            await anext(cut, None)
        clips = [clip async for clip in voice.speak(phrases("Good morning.", "How can I help?"))]
    said = "".join(word.text for clip in clips for word in clip.words)
    _require(said == " Good morning. How can I help?", f"The voice's words were {said!r}")
    for clip in clips:
        _require(clip.audio.dtype == np.float32 and clip.audio.ndim == 1, "A clip must be mono float32")
        _require(np.abs(clip.audio).max(initial=0) <= 1, "A clip's samples must be from -1 to 1")
        _require(
            all(0 <= word.start <= clip.seconds for word in clip.words), "A word begins outside its clip"
        )
    audio = np.concatenate([clip.audio for clip in clips])
    _require(0.7 < len(audio) / RATE < 6, f"Six words took {len(audio) / RATE:.1f} s at 24 kHz")
    _require(level_db(audio) > -50, "The voice made no sound")


async def check_recogniser(recogniser: Recogniser | StreamingRecogniser, speech: Audio, words: str) -> None:
    """`speech` is `words` at 16 kHz. A turn can go on after its final, and none leaks into the next."""
    hints, wanted = Hints(), split_words(words)
    async with (
        asyncio.timeout(DEADLINE),
        streaming(recogniser, Settings.model_validate({})).open(hints) as recognition,
    ):
        with closing(recognition.begin()) as abandoned:
            abandoned.push(speech)
        with closing(recognition.begin()) as utterance:
            for times in 1, 2:
                utterance.push(np.concatenate([speech, silence(0.1, LISTENING_RATE)]), 0.1)
                heard = await utterance.final(hints)
                _require(split_words(heard) == times * wanted, f"After {times} of {words!r} it had {heard!r}")
            _require(0 <= utterance.finished <= 1, "`finished` must be a chance")
        with closing(recognition.begin()) as quiet:
            quiet.push(silence(0.2, LISTENING_RATE), 0.2)
            heard = await quiet.final(Hints(voiced=0))
            _require(not heard.strip(), f"In silence it heard {heard!r}")


async def check_language_model(model: LanguageModel, *, tools: tuple[ToolSpec, ...] | None = ()) -> None:
    """It answers after speaking first, calls a tool, and takes the result. With `tools=None`, only the first.

    `tools` are offered as well, so that a name or a schema which the provider refuses is found.
    """
    opening = (
        Message("system", "You answer the phone for a courier. Answer in one short sentence."),
        Message("assistant", "Hello, how can I help?"),
        Message("user", "Good morning."),
    )
    async with asyncio.timeout(DEADLINE):
        answer = await complete(model, Request((*opening, Message("user", "Can you hear me?"))))
        _require(answer, "It answered with no words")
        if tools is None:
            return
        specs = tuple({spec.name: spec for spec in (LOOK_UP, NO_PARAMETERS, *tools)}.values())
        messages = (*opening, Message("user", "Please look up where parcel 118 is."))
        deltas = [d async for d in model.stream(Request(messages, "reasoner", "", specs, None, 2000, True))]
        calls = tuple(delta for delta in deltas if isinstance(delta, ToolCall))
        _require(calls, "It was told to call a tool, and did not")
        for call in calls:
            _require(call.id and call.name in [spec.name for spec in specs], f"It called {call.name!r}")
            _require(_is_object(call.arguments), "A call's arguments must be a JSON object")
        said = Message("assistant", "".join(delta for delta in deltas if isinstance(delta, str)), calls)
        results = (Message("tool", "It is at the depot.", tool_call_id=call.id) for call in calls)
        request = Request((*messages, said, *results), "reasoner", "", specs, max_tokens=2000)
        deltas = [delta async for delta in model.stream(request)]
    _require(any(isinstance(delta, str | ToolCall) for delta in deltas), "It said nothing of a tool's result")


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False
