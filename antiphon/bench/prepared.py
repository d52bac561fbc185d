"""Speech from Piper and readings from stock Whisper, made once and kept in the user's cache."""

import hashlib
import json
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from antiphon.audio.samples import LISTENING_RATE, RATE, Audio, from_pcm16, resample, to_pcm16
from antiphon.models.runtime.hub import cache_dir

STOCK_WHISPER = "openai/whisper-base"


class TimedWord(NamedTuple):
    text: str
    start: float
    end: float


def speak(text: str, voice: str, length_scale: float = 1.0, take: int = 0) -> Audio:
    """Piper never says a text the same way twice, so each `take` is another clip."""

    def synthesise() -> bytes:
        from piper import SynthesisConfig

        chunks = list(_piper(voice).synthesize(text, SynthesisConfig(length_scale=length_scale, volume=0.6)))
        audio = np.concatenate([chunk.audio_float_array for chunk in chunks])
        return to_pcm16(resample(audio, chunks[0].sample_rate, RATE))

    return from_pcm16(_cached(f"{voice} {length_scale} {take} {text}".encode(), synthesise))


def stock_words(audio: Audio) -> list[TimedWord]:
    """What faster-whisper hears in a whole clip, with its own defaults."""

    def transcribe() -> bytes:
        segments, _ = _whisper().transcribe(
            resample(audio, RATE, LISTENING_RATE), language="en", word_timestamps=True
        )
        return json.dumps([(w.word, w.start, w.end) for segment in segments for w in segment.words]).encode()

    reading = _cached(STOCK_WHISPER.encode() + audio.tobytes(), transcribe)
    return [TimedWord(*word) for word in json.loads(reading)]


def stock_text(audio: Audio) -> str:
    return "".join(word.text for word in stock_words(audio)).strip()


def _cached(key: bytes, make: Callable[[], bytes]) -> bytes:
    path = cache_dir().parent / "bench" / hashlib.sha256(key).hexdigest()[:32]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_bytes(make())
        partial.replace(path)
    return path.read_bytes()


# The libraries are imported late: with a warm cache the caller's process never loads them.


@cache
def _piper(voice: str) -> Any:
    from piper import PiperVoice

    from antiphon.models.tts.piper import fetch_piper

    return PiperVoice.load(fetch_piper(voice))


@cache
def _whisper() -> Any:
    from faster_whisper import WhisperModel

    from antiphon.models.asr.whisper import fetch_whisper

    return WhisperModel(str(fetch_whisper(STOCK_WHISPER)), device="cpu", compute_type="int8")
