"""A recogniser behind /v1/audio/transcriptions: OpenAI, or a server such as Speaches or vLLM."""

import asyncio
import json
from typing import Any, Unpack

import openai

from antiphon.audio.samples import LISTENING_RATE, Audio
from antiphon.audio.wav import to_wav
from antiphon.models.asr.protocol import Hints
from antiphon.models.protocols import ModelError
from antiphon.models.runtime.endpoint import Given
from antiphon.models.runtime.failures import blamed
from antiphon.models.runtime.openai_sdk import OpenAIModel

SHORTEST_AUDIO = 0.1  # seconds; OpenAI refuses less


def hinted(model: str, hints: Hints) -> dict[str, Any]:
    """The fields for a language and words. A server ignores the wrong ones, so only the name can tell."""
    language = hints.language.partition("-")[0]
    fields: dict[str, Any] = {"language": language, "prompt": ", ".join(hints.vocabulary)}
    if model.startswith(("gpt-transcribe", "gpt-live-transcribe")):
        fields = {"languages": [language] * bool(language), "keywords": [*hints.vocabulary]}
    elif model.startswith("gpt-realtime"):
        del fields["prompt"]
    return {name: value for name, value in fields.items() if value}


class OpenAITranscriber(OpenAIModel):
    resource = "audio.transcriptions"

    def __init__(self, model: str, *, deadline: float = 10.0, **given: Unpack[Given]) -> None:
        super().__init__(model, **given)
        self._deadline = deadline

    async def transcribe(self, audio: Audio, hints: Hints) -> str:
        if len(audio) < SHORTEST_AUDIO * LISTENING_RATE:
            return ""
        try:
            async with asyncio.timeout(self._deadline):
                result = await self._client.audio.transcriptions.create(
                    model=self.model,
                    file=("speech.wav", to_wav(audio, LISTENING_RATE), "audio/wav"),
                    response_format="json",
                    extra_body=hinted(self.model, hints) | dict(self._endpoint.options),
                )
        except TimeoutError:
            raise ModelError(f"{self} failed: no transcript in {self._deadline:g} s") from None
        except (openai.OpenAIError, json.JSONDecodeError) as error:
            raise blamed(self, self._endpoint.failure(error)) from None
        if not isinstance(text := getattr(result, "text", None), str):
            raise ModelError(f"{self} failed: its answer holds no transcript")
        return text.strip()
