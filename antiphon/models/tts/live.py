"""What the streaming voices share. A reply goes out in contexts: runs of phrases that are spoken as one."""

import asyncio
import re
from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import dataclass

from antiphon.audio.samples import RATE
from antiphon.events import new_id
from antiphon.models.protocols import ModelError, Transient
from antiphon.models.runtime.failures import blamed
from antiphon.models.runtime.vendor_socket import Frame, Json
from antiphon.models.tts.protocol import AUDIO_DEADLINE
from antiphon.models.tts.socket_pool import PooledVoice, Socket
from antiphon.voice.arriving import ArrivingSpeech
from antiphon.voice.markers import Manner
from antiphon.voice.phrases import Phrase
from antiphon.voice.speech import Clip

LINGER = 0.5  # seconds that a context waits for another phrase. Cartesia's expire after 1


@dataclass(frozen=True)
class Context:
    id: str
    manner: Manner
    speech: ArrivingSpeech


class LiveVoice(PooledVoice):
    markers = frozenset({"pause", "thinking"})
    speaks_unasked = True  # it need not wait for the end of a context
    flushes_a_minute = 0  # its limit on contexts, if it has one

    def opening(self, context: Context) -> list[Frame]:
        return []

    @abstractmethod
    def more(self, context: Context, text: str) -> list[Frame]: ...

    @abstractmethod
    def ending(self, context: Context) -> list[Frame]: ...

    @abstractmethod
    def cancelling(
        self, context: Context, *, ended: bool
    ) -> tuple[list[Frame], Callable[[Json], bool] | None]:
        """What to send, and how to know the last message that may follow, if the socket must wait for it."""

    @abstractmethod
    def read(self, context: Context, event: Json) -> bytes | None:
        """Its audio, which may be none, or None at the context's end. Word times go to `context.speech`."""

    def lead(self, phrase: Phrase) -> str:
        return "Um, " * ("thinking" in phrase.sounds)

    async def speak(self, phrases: AsyncIterator[Phrase]) -> AsyncGenerator[Clip, None]:
        reply = _Reply(self, phrases)
        try:
            while await reply.has_more():
                with self.failures():
                    async with (
                        self._pool.lent(self._has_room) as socket,
                        aclosing(reply.clips(socket)) as clips,
                    ):
                        async for clip in clips:
                            yield clip
        except ModelError as error:
            raise blamed(self, error) from None
        finally:
            reply.upcoming.cancel()
            await asyncio.gather(reply.upcoming, return_exceptions=True)

    def _has_room(self, socket: Socket) -> bool:
        since = asyncio.get_running_loop().time() - 61
        return (
            not self.flushes_a_minute or sum(at > since for at in socket.flushed_at) < self.flushes_a_minute
        )


class _Reply:
    def __init__(self, voice: LiveVoice, phrases: AsyncIterator[Phrase]) -> None:
        self._voice, self._phrases, self._now = voice, phrases, asyncio.get_running_loop().time
        self.upcoming = asyncio.ensure_future(anext(phrases, None))
        self._is_taken, self._is_first = False, True
        self._heard_at, self._gap = 0.0, 0.0
        self._has_ended = False  # the vendor has been told that the context has no more text
        self._answered = asyncio.Event()

    async def has_more(self) -> bool:
        return await asyncio.shield(self._next()) is not None

    def _next(self) -> "asyncio.Future[Phrase | None]":
        if self._is_taken:
            self.upcoming, self._is_taken = asyncio.ensure_future(anext(self._phrases, None)), False
        return self.upcoming

    async def clips(self, socket: Socket) -> AsyncGenerator[Clip, None]:
        """Of one context."""
        voice, first = self._voice, self.upcoming.result()
        assert first
        context, self._has_ended = Context(new_id("context"), first.manner, ArrivingSpeech(RATE)), False
        if not (first.text or voice.lead(first)):
            self._is_taken = True
            context.speech.expect(first)
        else:
            sending, is_whole = asyncio.create_task(self._send(socket, context)), False
            try:
                while (pcm := voice.read(context, await self._receive(socket, sending))) is not None:
                    if clip := context.speech.add(pcm):
                        self._heard_at = self._now()
                        yield clip
                    if context.speech.answered:
                        self._answered.set()
                is_whole = True
            finally:
                sending.cancel()
                socket.cancel = None if is_whole else voice.cancelling(context, ended=self._has_ended)
                await asyncio.gather(sending, return_exceptions=True)
            if not context.speech.answered:
                raise Transient("the audio ended before the words did")
        if clip := context.speech.settle(self._gap):
            yield clip

    async def _receive(self, socket: Socket, sending: asyncio.Task[None]) -> Json:
        while True:
            try:
                async with asyncio.timeout(LINGER):
                    return await socket.receive()
            except TimeoutError:
                if sending.done():
                    sending.result()
                if self._now() - self._heard_at > AUDIO_DEADLINE:
                    raise Transient(f"no audio for {AUDIO_DEADLINE:g} s") from None

    async def _send(self, socket: Socket, context: Context) -> None:
        voice, self._heard_at = self._voice, self._now()
        # A voice that waits for the end gets the first phrase alone, and then all that comes in time.
        closes_at = self._now() + LINGER * (not self._is_first)
        self._is_first = False
        socket.flushed_at.append(self._now())
        await socket.send(*voice.opening(context))
        while self.upcoming.done() and (phrase := self.upcoming.result()) and phrase.manner == context.manner:
            self._is_taken, self._heard_at, self._gap = True, self._now(), phrase.gap
            lead = voice.lead(phrase)
            context.speech.expect(phrase, re.sub(r"\[\w+\]", "", lead))  # a tag is not timed as a word
            self._answered.clear()
            if lead or phrase.text:
                await socket.send(*voice.more(context, f"{lead}{phrase.text} "))
            if voice.speaks_unasked:
                if not context.speech.answered:  # the later the next phrase is cut, the more words it has
                    await self._answered.wait()
                closes_at = self._now() + LINGER
            if closes_at <= self._now():
                break
            await asyncio.wait([self._next()], timeout=closes_at - self._now())
        self._has_ended = True
        await socket.send(*voice.ending(context))
