"""Fish Audio over its WebSocket: one socket a reply, and another when the speed or reference changes."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Unpack

from fishaudio import AsyncFishAudio, FlushEvent, ReferenceAudio, TTSConfig
from fishaudio.exceptions import APIError, AuthenticationError
from fishaudio.types import Prosody

from antiphon.errors import first_line
from antiphon.language.sentences import Break
from antiphon.models.protocols import ModelError
from antiphon.models.runtime.endpoint import Endpoint, Given, Provider
from antiphon.models.runtime.failures import blamed
from antiphon.models.tts.protocol import AUDIO_DEADLINE
from antiphon.voice.arriving import ArrivingSpeech
from antiphon.voice.library import Reference, load_library, nearest
from antiphon.voice.markers import FASTEST, SLOWEST, SOUNDS, Manner
from antiphon.voice.phrases import Phrase
from antiphon.voice.speech import Clip

FISH = Provider("https://api.fish.audio", "FISH_API_KEY", other_origins=r"wss://api\.fish\.audio")
DEFAULT_MODEL = "s3-pro"
FISH_RATE = 44_100  # its default, and so the one rate that every model is known to give
SETTLED = 0.25  # Fish never says that a flush is done; this long without audio stands for it

_TAGS = {"thinking": "uncertain", "sigh": "sighing", "laugh": "laughing"}


@dataclass(frozen=True)
class _Setup:
    """What is fixed for the life of a socket."""

    speed: float
    reference: Reference | None


class Fish:
    """`name` is VOICE or MODEL/VOICE. With a library, the nearest of its clips stands in for VOICE."""

    markers = frozenset({"emo", "speed", "style", "pause", *SOUNDS})

    def __init__(
        self,
        name: str,
        *,
        library: Path | None = None,
        deadline: float = AUDIO_DEADLINE,
        **given: Unpack[Given],
    ) -> None:
        model, _, self._voice = name.rpartition("/")
        self._name, self._model = name, model or DEFAULT_MODEL
        self._endpoint, self._library, self._deadline = Endpoint.of(FISH, **given), library, deadline
        self._references: list[Reference] = []
        self._client: AsyncFishAudio | None = None

    def __str__(self) -> str:
        return f"fish:{self._name}"

    async def start(self) -> None:
        self._endpoint.check_key()
        if self._library:
            self._references = await asyncio.to_thread(load_library, self._library)
        self._client = await asyncio.to_thread(
            AsyncFishAudio, api_key=self._endpoint.bearer, base_url=self._endpoint.url
        )

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    async def speak(self, phrases: AsyncIterator[Phrase]) -> AsyncGenerator[Clip, None]:
        assert self._client
        carried: Phrase | None = None
        while True:
            # The first socket opens before its phrase is known, so the handshake overlaps the LLM.
            setup = self._setup(carried.manner if carried else Manner())
            socket = _Socket(self._deadline, partial(self._suits, setup))
            audio = self._client.tts.stream_websocket(
                socket.texts(carried, phrases),
                config=self._config(setup),
                model=self._model,
                auto_flush=False,
            )
            try:
                async with aclosing(audio), aclosing(socket.clips(audio)) as clips:
                    async for clip in clips:
                        yield clip
            except AuthenticationError:
                raise ModelError(f"{self} refused the key: check {self._endpoint.key_name}") from None
            except Exception as error:  # the SDK lets some of its transport's errors through
                is_refused = isinstance(error, APIError) and error.status < 500 and error.status != 429
                raise blamed(self, self._endpoint.refusal(first_line(error), passes=not is_refused)) from None
            if not (carried := socket.left_over):
                return

    def _setup(self, manner: Manner) -> _Setup:
        if not self._references:
            return _Setup(manner.speed, None)
        reference = nearest(self._references, manner)
        # A cloned voice takes its pace from the clip, so only the difference is asked for.
        return _Setup(min(max(manner.speed / reference.entry.speed, SLOWEST), FASTEST), reference)

    def _suits(self, setup: _Setup, manner: Manner) -> bool:
        return self._setup(manner) == setup

    def _config(self, setup: _Setup) -> TTSConfig:
        clip = setup.reference
        config = TTSConfig(
            format="pcm",
            sample_rate=FISH_RATE,
            latency="low" if self._model.startswith("s3") else "balanced",
            prosody=Prosody(speed=setup.speed),
            reference_id=None if clip else self._voice or None,
            references=[ReferenceAudio(audio=clip.data, text=clip.entry.text)] if clip else [],
        )
        return config.model_copy(update=self._endpoint.options)


class _Socket:
    """The two directions of one socket. The SDK runs `texts` in a task of its own."""

    def __init__(self, deadline: float, suits: Callable[[Manner], bool]) -> None:
        self._deadline, self._suits = deadline, suits
        self._speech = ArrivingSpeech(FISH_RATE)
        self._answered = asyncio.Event()
        self._heard_at = time.monotonic()
        self._our_turn = False  # waiting for a phrase, so Fish owes nothing
        self.left_over: Phrase | None = None

    async def texts(
        self, first: Phrase | None, phrases: AsyncIterator[Phrase]
    ) -> AsyncIterator[str | FlushEvent]:
        tagged: Manner | None = None
        while True:
            self._our_turn = True
            phrase, first = first or await anext(phrases, None), None
            self._our_turn, self._heard_at = False, time.monotonic()
            if phrase is None or not self._suits(phrase.manner):
                self.left_over = phrase
                return
            self._speech.expect(phrase)
            self._answered.clear()
            yield tagged_text(phrase, with_manner=phrase.manner != tagged) + " "
            yield FlushEvent()  # or Fish keeps the text until more comes
            tagged = None if phrase.ending is Break.SENTENCE else phrase.manner  # a tag lasts one sentence
            if not self._speech.answered:
                await self._answered.wait()

    async def clips(self, audio: AsyncIterator[bytes]) -> AsyncGenerator[Clip, None]:
        while True:
            # Cancelling a read would close the socket, so it runs as a task while we watch the clock.
            read = asyncio.ensure_future(anext(audio, None))
            try:
                while not (await asyncio.wait([read], timeout=SETTLED))[0]:
                    if not self._our_turn and time.monotonic() - self._heard_at > self._deadline:
                        raise ModelError(f"no audio for {self._deadline:g} s")
                    if self._speech.answered and (clip := self._speech.settle()):
                        yield clip
            finally:
                read.cancel()
                await asyncio.gather(read, return_exceptions=True)
            pcm = read.result()
            if pcm is None:
                break
            clip = self._speech.add(pcm)
            if self._speech.answered:
                self._answered.set()
            if clip:
                self._heard_at = time.monotonic()
                yield clip
        if not self._speech.answered:
            raise ModelError("the audio ended before the words did")
        if clip := self._speech.settle():
            yield clip


def tagged_text(phrase: Phrase, *, with_manner: bool) -> str:
    manner = phrase.manner
    names = [manner.emotion] if with_manner and manner.emotion != "neutral" else []
    names += [manner.style] if with_manner and manner.style else []
    names += [sound for sound in phrase.sounds if sound != "thinking"]
    tags = [f"[{_TAGS.get(name, name)}]" for name in names]
    hesitation = ["Um,"] if "thinking" in phrase.sounds else []
    return " ".join([*tags, *hesitation, phrase.text]).strip()
