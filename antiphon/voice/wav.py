"""Sound as a WAV file."""

import io
import wave
from pathlib import Path

from antiphon.errors import AntiphonError
from antiphon.voice.audio import RATE, Audio, to_pcm16


def to_wav(audio: Audio, rate: int = RATE) -> bytes:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, rate, len(audio), "NONE", ""))
        file.writeframes(to_pcm16(audio))
    return buffer.getvalue()


def write_wav(path: Path, audio: Audio) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(to_wav(audio))
    except OSError as error:
        raise AntiphonError(f"Cannot write {path}: {error.strerror}") from error
