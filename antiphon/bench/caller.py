"""A simulated caller: a microphone that never stops, a loudspeaker, and a clock of its own."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from pydantic import SecretStr
from websockets.exceptions import WebSocketException

from antiphon.audio.samples import FRAME_SECONDS, Audio, level_db
from antiphon.bench.corpus import Sample
from antiphon.bench.links import LINKS, MakeLink, Message
from antiphon.bench.recording import AUDIBLE_DB, Recording, Span
from antiphon.errors import AntiphonError, first_line

FLUSHES = ("input_audio_buffer.speech_started", "output_audio_buffer.cleared")
LONGEST_LEAD = 0.5  # seconds that a server which paces its audio may be ahead


class CallFailed(AntiphonError):
    """The call could not be made, or broke off."""


@dataclass(frozen=True)
class Echo:
    """A speakerphone: what the caller hears comes back into their microphone."""

    delay: float
    gain_db: float


class Caller:
    """One call. Times are seconds since it began. Make one with `call`."""

    def __init__(self, url: str, transport: str | MakeLink, key: SecretStr | None = None) -> None:
        self.system = ""  # the name of what it is calling
        self.calls_peer = False  # a peer's front takes no `response.cancel`, and sends no trace
        self.recording = Recording()
        self.echo: Echo | None = None
        self.worst_lag = 0.0  # how late a microphone frame has left, when the machine was busy
        link = LINKS[transport] if isinstance(transport, str) else transport
        self._link = link(url, self._hear, self._note, key)
        self._began = time.monotonic()
        self._tasks: list[asyncio.Task[None]] = []
        self._held_end: tuple[asyncio.TimerHandle, Message] | None = None

    @property
    def now(self) -> float:
        return time.monotonic() - self._began

    def say(self, sample: Sample) -> Span:
        """Starts to say a clip and returns at once, with the times of its first and last sound."""
        begins = max(self.now, self.recording.said.busy_until)
        self.recording.said.play(sample.audio, begins)
        return begins + sample.speech_start, begins + sample.speech_end

    async def type(self, text: str) -> float:
        """Sends a typed turn, and returns its time."""
        typed = self.now
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
        await self._link.send({"type": "conversation.item.create", "item": item})
        await self._link.send({"type": "response.create"})
        return typed

    async def instruct(self, instructions: str) -> None:
        """A stock server has no agent of its own, and sends no transcripts unless it is asked."""
        audio = {"input": {"transcription": {"model": "gpt-transcribe"}}}
        session = {"type": "realtime", "instructions": instructions, "audio": audio}
        await self._link.send({"type": "session.update", "session": session})

    async def cancel_reply(self) -> None:
        await self._link.send({"type": "response.cancel"})

    async def until(self, condition: Callable[[], object], timeout: float) -> bool:
        """Whether the condition came true in time. Figures come from the recording, not from this poll."""
        deadline = self.now + timeout
        while not condition():
            if self.now >= deadline:
                return False
            ended, _ = await asyncio.wait(self._tasks, timeout=0.04, return_when=asyncio.FIRST_COMPLETED)
            if ended:
                error = ended.pop().exception()
                raise CallFailed(
                    f"The call broke off: {first_line(error) if error else 'the server hung up'}"
                )
        return True

    async def listen_until(self, moment: float) -> None:
        await self.until(lambda: False, moment - self.now)

    async def reply_start(self, since: float, timeout: float = 20) -> float | None:
        """Waits for the agent's first sound after `since`, and returns its time."""
        await self.until(lambda: self.recording.sounds(since, self.now), since + timeout - self.now)
        return next((start for start, _ in self.recording.sounds(since, self.now)), None)

    async def reply_end(self, since: float, timeout: float = 40) -> bool:
        """Waits until a reply that ends after `since` has finished playing."""
        return await self.until(lambda: self.reply_is_over(since), timeout)

    def reply_is_over(self, since: float) -> bool:
        return bool(self.recording.outcome(since)) and not self.recording.sounds(self.now - 0.1, self.now + 1)

    def hears_agent(self) -> bool:
        return bool(self.recording.sounds(self.now - 0.04, self.now))

    def _hear(self, audio: Audio) -> None:
        # After a stall a browser catches up by skipping silence; without that the delay would only grow.
        behind = self._link.continuous and self.recording.heard.busy_until - self.now > FRAME_SECONDS
        if not (behind and level_db(audio) < AUDIBLE_DB - 25):
            self.recording.heard.play(audio, self.now)

    def _note(self, event: Message) -> None:
        buffered = 0 if self._link.continuous else self.recording.heard.busy_until - self.now
        if event["type"] == "response.done" and buffered > LONGEST_LEAD:
            # A stock server sends an answer faster than it plays. To a caller, it ends when it has played.
            self._end_reply()
            self._held_end = asyncio.get_running_loop().call_later(buffered, self._end_reply), event
            return
        self.recording.note(event, self.now)
        if event["type"] in FLUSHES and buffered > 0:
            self.recording.heard.drop_buffered(self.now)
            self._end_reply(status="cancelled")

    def _end_reply(self, **changes: str) -> None:
        if self._held_end:
            (timer, event), self._held_end = self._held_end, None
            timer.cancel()
            self.recording.note(event | {"response": event["response"] | changes}, self.now)

    async def _stream_microphone(self) -> None:
        first = round(self.now, 3)  # whole milliseconds are whole samples
        for index in itertools.count():
            # As from a real microphone, a frame exists only once its last sample has been spoken.
            start = first + index * FRAME_SECONDS
            end = start + FRAME_SECONDS
            await asyncio.sleep(end - self.now)
            self.worst_lag = max(self.worst_lag, self.now - end)
            frame = self.recording.said.between(start, end)
            if echo := self.echo:
                delay = round(echo.delay, 3)
                frame += self.recording.heard.between(start - delay, end - delay) * 10 ** (echo.gain_db / 20)
            await self._link.send_audio(frame)

    async def _connect(self, url: str) -> None:
        try:
            await asyncio.wait_for(self._link.open(), 10)
        except (OSError, WebSocketException) as error:
            raise CallFailed(f"Cannot call {url}: {first_line(error)}") from error
        self._tasks = [asyncio.create_task(job) for job in (self._link.receive(), self._stream_microphone())]
        if not await self.until(lambda: self.recording.events("session.created"), 10):
            raise CallFailed(f"{url} did not send session.created")

    async def _hang_up(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._link.close()


@asynccontextmanager
async def call(
    url: str, transport: str | MakeLink = "ws", key: SecretStr | None = None
) -> AsyncIterator[Caller]:
    """A call to the server at `url` (http://host:port), hung up on leaving."""
    caller = Caller(url, transport, key)
    try:
        await caller._connect(url)
        yield caller
    finally:
        await caller._hang_up()
