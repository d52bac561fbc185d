"""Chat completions with audio in and out: vllm-omni, DashScope, and audio-in servers such as llama.cpp."""

import asyncio
import base64
import io
import logging
import wave
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import replace
from typing import Any, Unpack
from urllib.parse import urlsplit

from openai.types.chat import ChatCompletionChunk, ChatCompletionMessageParam
from openai.types.chat.chat_completion_chunk import ChoiceDelta

from antiphon.audio.samples import LISTENING_RATE, RATE, Audio, Resampler, from_pcm16
from antiphon.audio.wav import to_wav
from antiphon.errors import first_line
from antiphon.models.asr.protocol import Hints
from antiphon.models.llm.chat import ChatModel, ChunkReader
from antiphon.models.llm.quirks import Quirk
from antiphon.models.protocols import Abilities, Delta, Message, ModelError, Request, Sound, Transient
from antiphon.models.runtime.endpoint import Endpoint, Given, Provider
from antiphon.models.runtime.failures import BadRequest, CutShort

log = logging.getLogger(__name__)

DASHSCOPE_HOST = ".aliyuncs.com"
# Anyone can rent a host under aliyuncs.com, so the key goes only to Model Studio's.
DASHSCOPE = Provider(
    "https://dashscope-intl.aliyuncs.com",
    "DASHSCOPE_API_KEY",
    other_origins=r"https://(dashscope(-us)?|[\w.-]+\.(dashscope|maas))\.aliyuncs\.com",
)
OUR_VOICE, OPENAI_VOICE = "none", "marin"
TRANSCRIBE = (
    "Transcribe the audio word for word, in its own language. Do not answer it, and add nothing. "
    "It may stop in mid-sentence. If it holds no speech, write only: -"
)
TRANSCRIPT_DEADLINE = 10.0


class ChatOmni(ChatModel):
    def __init__(
        self, model: str, *, voice: str | None = None, hears: bool = True, **given: Unpack[Given]
    ) -> None:
        super().__init__(model, **given)
        self._dashscope = (urlsplit(self._endpoint.url).hostname or "").endswith(DASHSCOPE_HOST)
        if DASHSCOPE.owns(self._endpoint.url):
            self._endpoint = Endpoint.of(DASHSCOPE, **given | Given(base_url=self._endpoint.url))
        self._voice, self._hears = voice, hears
        # No API says whether it speaks; its first answer does.
        self._speaks: bool | None = False if voice == OUR_VOICE else None

    def __str__(self) -> str:
        return f"chat:{self.model}"

    @property
    def abilities(self) -> Abilities:
        return Abilities(hears=self._hears, speaks=self._speaks is not False)

    async def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        answered = False
        try:
            async with aclosing(self._readable(request)) as deltas:
                async for delta in deltas:
                    answered |= isinstance(delta, str)
                    self._speaks = isinstance(delta, Sound) or self._speaks
                    yield delta
        except BadRequest as error:
            if not (request.voiced and self._speaks is None):
                raise
            log.warning("%s would not answer in audio (%s), so it is asked for text", self, error)
            async with aclosing(self._readable(replace(request, voiced=False))) as deltas:
                async for delta in deltas:
                    answered = True
                    yield delta
        if answered and request.voiced and self._speaks is None:
            self._speaks = False
            log.warning("%s answers only in text, so our own voice will speak for it", self)

    def _fields(self, request: Request) -> dict[str, Any]:
        voice = self._voice or OPENAI_VOICE * (Quirk.NAMED_VOICE in self.quirks)
        audio = {"format": "pcm16" if Quirk.BARE_SAMPLES in self.quirks else "wav"} | (
            {"voice": voice} if voice else {}
        )
        wanted = (
            {"modalities": ["text", "audio"], "audio": audio} if request.voiced else {"modalities": ["text"]}
        )
        return wanted | super()._fields(request)

    async def _readable(self, request: Request) -> AsyncGenerator[Delta, None]:
        try:
            async with aclosing(super().stream(request)) as deltas:
                async for delta in deltas:
                    yield delta
        except (AttributeError, TypeError, ValueError, EOFError, wave.Error) as error:
            raise ModelError(f"it sent something that is not a reply: {first_line(error)}") from None

    def _reader(self) -> ChunkReader:
        return _SoundReader(self._endpoint.url)

    def _message(self, message: Message) -> ChatCompletionMessageParam:
        if not message.audio:
            return super()._message(message)
        data = ("data:;base64," if self._dashscope else "") + base64.b64encode(message.audio).decode()
        return {
            "role": "user",
            "content": [{"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}],
        }


class _SoundReader(ChunkReader):
    """vllm-omni sends a WAV file as each chunk's content, and DashScope bare samples in `delta.audio`."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._rate, self._resampler, self._odd_byte = RATE, Resampler(RATE), b""

    def add(self, delta: ChoiceDelta, chunk: ChatCompletionChunk) -> Iterator[Delta]:
        if getattr(chunk, "modality", None) == "audio":
            data = delta.content
        else:
            audio = dict(getattr(delta, "audio", None) or {})
            data = audio.get("data")
            yield from super().add(
                delta.model_copy(update={"content": delta.content or audio.get("transcript")}), chunk
            )
        if data and len(sound := self._decode(base64.b64decode(data, validate=True))):
            yield Sound(sound)

    def _decode(self, data: bytes) -> Audio:
        if data.startswith(b"RIFF"):
            with wave.open(io.BytesIO(data)) as file:
                is_16_bit_mono = (file.getnchannels(), file.getsampwidth()) == (1, 2)
                if not (is_16_bit_mono and 8000 <= file.getframerate() <= 96_000):
                    raise ValueError("its audio is not 16-bit mono at a usual rate")
                self._rate, data = file.getframerate(), file.readframes(len(data))
        data = self._odd_byte + data
        whole = len(data) // 2 * 2
        audio, self._odd_byte = from_pcm16(data[:whole]), data[whole:]
        return audio if self._rate == RATE else self._resampler.feed(audio, self._rate)


class ChatTranscriber:
    """A chat model that hears, as a recogniser. Each partial is a longer prefix of the turn's audio."""

    def __init__(self, model: str, **given: Unpack[Given]) -> None:
        self._model = ChatOmni(model, **given)
        self.start, self.close = self._model.start, self._model.close

    def __str__(self) -> str:
        return str(self._model)

    async def transcribe(self, audio: Audio, hints: Hints) -> str:
        words = f" It may hold these words: {', '.join(hints.vocabulary)}." if hints.vocabulary else ""
        messages = (
            Message("system", TRANSCRIBE + words),
            Message("user", "", audio=to_wav(audio, LISTENING_RATE)),
        )
        text = ""
        try:
            async with (
                asyncio.timeout(TRANSCRIPT_DEADLINE),
                aclosing(self._model.stream(Request(messages, max_tokens=300))) as deltas,
            ):
                async for delta in deltas:
                    text += delta if isinstance(delta, str) else ""
        except CutShort:
            pass
        except (ModelError, TimeoutError) as error:
            problem = f"{self._model}: {str(error) or f'no transcript in {TRANSCRIPT_DEADLINE:g} s'}"
            log.warning("%s", problem)
            raise (Transient if isinstance(error, Transient) else ModelError)(problem) from None
        return text.strip().strip('"') if any(map(str.isalnum, text)) else ""
