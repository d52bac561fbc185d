"""What the streaming recognisers share: one socket a call, which is sent each turn as it is spoken."""

import asyncio
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass

from antiphon.audio.samples import LISTENING_RATE, Audio, to_pcm16
from antiphon.models.asr.protocol import Hints
from antiphon.models.asr.recovery import NothingHeard
from antiphon.models.protocols import ModelError, Transient
from antiphon.models.runtime.vendor_socket import CONNECT_DEADLINE, Frame, Json, Link, Vendor
from antiphon.usage import count

CHUNK_SECONDS = 0.064
CHUNK = round(2 * LISTENING_RATE * CHUNK_SECONDS)  # bytes
KEEP_ALIVE_EVERY = 4.0
OWN_END_WITHIN = 0.8  # seconds that a vendor gets to end a turn by itself
STALE_FOR = 0.4  # an end of turn this soon after the caller went on is about their earlier words
ANSWER_WITHIN, NOISE_WITHIN = 1.5, 0.4  # the latter, where silence is the likely answer
CLEAR_VOICE, CLEAR_SECONDS = 0.9, 0.6
ENDED, NOT_ENDED = 0.95, 0.3  # as a turn scorer's chances
BURST = 1.0  # seconds of audio that may go at once, ahead of a vendor's `pace`
MOST_WAITING = 20_000  # pieces of audio


@dataclass(frozen=True)
class Words:
    """The vendor's words for its open stretch, with their leading space."""

    text: str
    settled: bool = False  # they will not change, and another stretch begins
    ends: bool = False  # its turn has ended, or it has done what `finish` asked


class LiveRecogniser(Vendor, ABC):
    signals_turns = False
    always_answers = False  # `finish` gets an answer even where there are no words
    shortest = 0.0  # seconds of audio that it needs before a `finish`
    pace = math.inf  # times real time
    greeting = ""  # a part of the message that shows it to be ready
    finish: Frame | None = None  # asks for the open stretch's words now
    goodbye: Frame | None = None

    @abstractmethod
    def connect(self, hints: Hints) -> AbstractAsyncContextManager[Link]: ...

    @abstractmethod
    def read(self, event: Json) -> Words | None:
        """Raises ModelError for the vendor's errors."""

    def framed(self, pcm: bytes) -> Frame:
        return pcm

    @property
    def keep_alive(self) -> Frame:
        return self.framed(bytes(CHUNK))

    @asynccontextmanager
    async def open(self, hints: Hints) -> AsyncIterator["_Stream"]:
        stream, failure = None, ModelError("the connection was closed")
        try:
            with self.failures():
                async with asyncio.timeout(CONNECT_DEADLINE) as deadline, self.connect(hints) as link:
                    while self.greeting and self.greeting not in (event := await link.receive()).values():
                        self.read(event)
                    deadline.reschedule(None)
                    stream = _Stream(self, link)
                    try:
                        async with asyncio.TaskGroup() as tasks:
                            running = [tasks.create_task(stream.send()), tasks.create_task(stream.receive())]
                            yield stream
                            for task in running:
                                task.cancel()
                    finally:
                        with suppress(Exception):  # it ends the bill sooner, and no more
                            await asyncio.wait_for(link.send(*filter(None, [self.goodbye])), 0.1)
        except ModelError as error:
            failure = error
            raise
        finally:
            if stream:
                stream.fail(failure)


def key_terms(terms: Iterable[str], *, most: int, characters: int, longest: int = 50) -> Iterator[str]:
    """The first that fit a vendor's limits. More would have it refuse the call."""
    for term in [term for term in terms if len(term) <= longest][:most]:
        if (characters := characters - len(term)) >= 0:
            yield term


@dataclass(frozen=True)
class _Asked:
    """For the words of all the audio before it."""

    hints: Hints
    answered: asyncio.Event


class _Stream:
    """Utterances take turns on the socket, so that no word can be put down to the wrong one."""

    def __init__(self, vendor: LiveRecogniser, link: Link) -> None:
        self.failure: ModelError | None = None
        self._vendor, self._link, self._now = vendor, link, asyncio.get_running_loop().time
        self._waiting: deque[tuple[_LiveUtterance, bytes | _Asked]] = deque()
        self._utterances: set[_LiveUtterance] = set()
        self._owner = _LiveUtterance(self)
        self._changed = asyncio.Event()
        self._unsent = b""
        self._unsettled = 0.0  # seconds sent since the last final
        self._has_spoken = False  # the vendor, in that time
        self._ended_at = self._stale_until = self._sent_until = -math.inf

    def begin(self) -> "_LiveUtterance":
        self._utterances.add(utterance := _LiveUtterance(self))
        return utterance

    def end(self, utterance: "_LiveUtterance") -> None:
        self._utterances.discard(utterance)

    def put(self, utterance: "_LiveUtterance", item: bytes | _Asked) -> None:
        if len(self._waiting) > MOST_WAITING:
            self.fail(Transient("it has stopped taking audio"))
        else:
            self._waiting.append((utterance, item))
            self._changed.set()

    def fail(self, failure: ModelError) -> None:
        self.failure = self.failure or failure
        for utterance in self._utterances:
            utterance.news.set()

    async def receive(self) -> None:
        while True:
            words, owner = self._vendor.read(await self._link.receive()), self._owner
            self._has_spoken = True
            if words:
                owner.settled += words.text * words.settled
                owner.open = "" if words.settled else words.text
                self._ended_at = self._now() if words.ends else self._ended_at
                owner.news.set()
                self._changed.set()

    async def send(self) -> None:
        while True:
            if not await self._until(lambda: bool(self._waiting), KEEP_ALIVE_EVERY):
                await self._link.send(self._vendor.keep_alive)
                continue
            utterance, item = self._waiting.popleft()
            if utterance is not self._owner:
                await self._settle(Hints(voiced=0))
                self._owner = utterance
            if isinstance(item, bytes):
                self._has_spoken &= self._unsettled > 0
                self._unsettled += len(item) / 2 / LISTENING_RATE
                await self._send_audio(item)
            else:
                try:
                    await self._settle(item.hints)
                except NothingHeard as doubt:
                    utterance.doubt = doubt
                item.answered.set()
                utterance.news.set()

    async def _settle(self, hints: Hints) -> None:
        vendor, owner, asked_at = self._vendor, self._owner, self._now()
        if not self._unsettled:
            return
        is_clear = hints.voiced > CLEAR_VOICE and self._unsettled > CLEAR_SECONDS

        def has_ended() -> bool:
            # An end that may be stale stands if no word follows it, as after the "k" of "milk".
            stands = not owner.open and self._now() > asked_at + STALE_FOR
            return self._ended_at > (asked_at if stands else max(asked_at, self._stale_until))

        def goes_on() -> bool:
            return bool(self._waiting)

        padding = max(0, round(2 * LISTENING_RATE * (vendor.shortest - self._unsettled)))
        await self._send_audio(bytes(padding + -(len(self._unsent) + padding) % CHUNK))
        owner.finished = 0.5
        if vendor.signals_turns and hints.may_wait:
            await self._send_silence_until(lambda: has_ended() or goes_on(), OWN_END_WITHIN)
            if goes_on() and not has_ended():
                self._stale_until = self._now() + STALE_FOR
                return
            owner.finished = ENDED if has_ended() or not owner.open else NOT_ENDED
        if not has_ended():
            is_owed = vendor.always_answers or owner.open or is_clear
            limit = ANSWER_WITHIN if is_owed or not vendor.finish else NOISE_WITHIN
            if vendor.finish:
                self._stale_until = -math.inf
                await self._link.send(vendor.finish)
                await self._until(has_ended, limit)
            else:
                await self._send_silence_until(has_ended, limit)
        self._unsettled = 0
        if not has_ended() and (vendor.always_answers or owner.open.strip()):
            raise TimeoutError
        if not self._has_spoken and is_clear:
            raise NothingHeard("it said nothing of a clear voice")

    async def _send_silence_until(self, condition: Callable[[], bool], limit: float) -> None:
        """A vendor's time passes only as audio arrives."""
        for _ in range(math.ceil(limit / CHUNK_SECONDS)):
            if await self._until(condition, CHUNK_SECONDS):
                return
            count(self._vendor, seconds=CHUNK_SECONDS)
            await self._send_audio(bytes(CHUNK))

    async def _send_audio(self, pcm: bytes) -> None:
        pcm, step = self._unsent + pcm, 4 * CHUNK
        whole = len(pcm) // CHUNK * CHUNK
        self._unsent = pcm[whole:]
        for start in range(0, whole, step):
            piece = pcm[start : min(start + step, whole)]
            seconds = len(piece) / 2 / LISTENING_RATE / self._vendor.pace
            self._sent_until = max(self._sent_until, self._now()) + seconds
            if (early := self._sent_until - BURST - self._now()) > 0:
                await asyncio.sleep(early)
            async with asyncio.timeout(ANSWER_WITHIN):
                await self._link.send(self._vendor.framed(piece))

    async def _until(self, condition: Callable[[], bool], limit: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(limit):
                while not condition():
                    self._changed.clear()
                    await self._changed.wait()
        return condition()


class _LiveUtterance:
    def __init__(self, stream: _Stream) -> None:
        self.settled = self.open = ""
        self.finished = 0.5
        self.doubt: NothingHeard | None = None
        self.news, self._stream = asyncio.Event(), stream

    @property
    def _text(self) -> str:
        return (self.settled + self.open).strip()

    def push(self, audio: Audio, quiet: float = 0) -> None:
        self._stream.put(self, to_pcm16(audio))

    async def partials(self, hints: Callable[[], Hints]) -> AsyncIterator[tuple[str, float]]:
        told = ""
        while True:
            if self._text != told:
                yield (told := self._text), 0
            else:
                await self._wait()

    async def final(self, hints: Hints) -> str:
        self.doubt = None
        self._stream.put(self, asked := _Asked(hints, asyncio.Event()))
        while not asked.answered.is_set():
            await self._wait()
        if self.doubt:
            raise self.doubt
        return self._text

    def close(self) -> None:
        self._stream.put(self, _Asked(Hints(voiced=0), asyncio.Event()))  # or its words would open the next
        self._stream.end(self)

    async def _wait(self) -> None:
        if self._stream.failure:
            raise self._stream.failure
        self.news.clear()
        await self.news.wait()
