"""What a recogniser, a language model or a voice of your own needs. docs/models.md has an example."""

from antiphon.audio.samples import LISTENING_RATE, RATE, Audio, from_pcm16, resample, to_pcm16
from antiphon.images import Image
from antiphon.models.asr.protocol import Hints, Recogniser, Recognition, StreamingRecogniser, Utterance
from antiphon.models.protocols import (
    Delta,
    LanguageModel,
    Message,
    ModelError,
    Request,
    ToolCall,
    ToolSpec,
    Transient,
)
from antiphon.models.runtime.endpoint import Given
from antiphon.models.tts.protocol import Voice
from antiphon.voice.phrases import Phrase
from antiphon.voice.speech import Clip, Word

__all__ = [
    "LISTENING_RATE",
    "RATE",
    "Audio",
    "Clip",
    "Delta",
    "Given",
    "Hints",
    "Image",
    "LanguageModel",
    "Message",
    "ModelError",
    "Phrase",
    "Recogniser",
    "Recognition",
    "Request",
    "StreamingRecogniser",
    "ToolCall",
    "ToolSpec",
    "Transient",
    "Utterance",
    "Voice",
    "Word",
    "from_pcm16",
    "resample",
    "to_pcm16",
]
