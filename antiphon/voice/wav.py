"""Sound as a WAV file."""

import io
import wave

from antiphon.voice.audio import RATE, Audio, to_pcm16


def to_wav(audio: Audio, rate: int = RATE) -> bytes:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, rate, len(audio), "NONE", ""))
        file.writeframes(to_pcm16(audio))
    return buffer.getvalue()
