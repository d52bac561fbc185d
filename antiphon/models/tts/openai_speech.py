"""A voice behind /v1/audio/speech: OpenAI, or a server such as Kokoro, Speaches or vLLM."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing
from typing import Unpack

import httpx2
import openai

from antiphon.models.protocols import ModelError
from antiphon.models.runtime.endpoint import Given
from antiphon.models.runtime.failures import blamed
from antiphon.models.runtime.openai_sdk import OpenAIModel
from antiphon.models.tts.protocol import AUDIO_DEADLINE, tone_of
from antiphon.voice.arriving import ArrivingSpeech, unwrapped
from antiphon.voice.phrases import Phrase
from antiphon.voice.speech import Clip

PCM_RATE = 24_000  # the API fixes it, and the response does not state it
SUCCESSOR = "realtime:gpt-realtime-2.1-mini"  # OpenAI ends this route's models on 2027-01-06
_NOT_PCM = ("json", "html", "mpeg", "mp3", "ogg", "flac", "aac", "opus")


class OpenAIVoice(OpenAIModel):
    resource = "audio.speech"

    def __init__(
        self, model: str, voice: str, *, deadline: float = AUDIO_DEADLINE, **given: Unpack[Given]
    ) -> None:
        super().__init__(model, **given)
        self._voice, self._deadline = voice, deadline
        self._takes_instructions = model.startswith("gpt-")
        tone = {"emo", "style"} if self._takes_instructions else set()
        self.markers = frozenset({"speed", "pause", "thinking", *tone})

    def __str__(self) -> str:
        return f"openai:{self.model}/{self._voice}"

    async def speak(self, phrases: AsyncIterator[Phrase]) -> AsyncGenerator[Clip, None]:
        async for phrase in phrases:
            try:
                async with aclosing(self._say(phrase)) as clips:
                    async for clip in clips:
                        yield clip
            except TimeoutError:
                raise ModelError(f"{self} failed: no audio for {self._deadline:g} s") from None
            except (openai.OpenAIError, httpx2.HTTPError, ValueError) as error:
                if self._endpoint.is_providers_own and getattr(error, "status_code", None) in (404, 410):
                    raise ModelError(f"{self} is gone: use {SUCCESSOR}/{self._voice}") from None
                raise blamed(self, self._endpoint.failure(error)) from None

    async def _say(self, phrase: Phrase) -> AsyncGenerator[Clip, None]:
        text = f"Um, {phrase.text}".strip() if "thinking" in phrase.sounds else phrase.text
        speech = ArrivingSpeech(PCM_RATE)
        speech.expect(phrase)
        async with AsyncExitStack() as stack:
            if text:
                request = self._client.audio.speech.with_streaming_response.create(
                    model=self.model,
                    voice=self._voice,
                    input=text,
                    response_format="pcm",
                    speed=phrase.manner.speed,
                    instructions=self._instructions(phrase) or openai.omit,
                    extra_body=self._endpoint.options,
                )
                response = await asyncio.wait_for(stack.enter_async_context(request), self._deadline)
                kind = response.headers.get("content-type", "")
                if any(name in kind for name in _NOT_PCM):
                    raise ModelError(f"{self} failed: it sent {kind} where PCM was asked for")
                chunks = unwrapped(self._in_time(response.iter_bytes()), PCM_RATE)
                async for pcm in await stack.enter_async_context(aclosing(chunks)):
                    if clip := speech.add(pcm):
                        yield clip
        if not speech.answered:
            raise ModelError(f"{self} failed: the audio ended before the words did")
        if clip := speech.settle(phrase.gap):
            yield clip

    async def _in_time(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        while (chunk := await asyncio.wait_for(anext(chunks, None), self._deadline)) is not None:
            yield chunk

    def _instructions(self, phrase: Phrase) -> str:
        tone = tone_of(phrase)
        return f"Speak in a {tone} tone." if tone and self._takes_instructions else ""
