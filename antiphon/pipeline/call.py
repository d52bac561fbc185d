"""A call: one clock, one event stream, one task scope, and a mode between the two directions of audio."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from contextvars import copy_context
from typing import Any, Protocol

from antiphon.audio.echo import EchoGuard
from antiphon.audio.incoming import IncomingAudio
from antiphon.audio.samples import Audio
from antiphon.errors import AntiphonError, first_line
from antiphon.events import CallEnded, Event, Failed, Notice, Publish, TaskChanged, TaskPictured, new_id
from antiphon.images import Image
from antiphon.pipeline.secrets import Secrets
from antiphon.pipeline.trace import Tracer
from antiphon.reasoning.history import History, spoken
from antiphon.reasoning.tasks import Task
from antiphon.reasoning.tools import CallInfo, Telephone, ToolUse
from antiphon.reasoning.unfinished import Unfinished
from antiphon.usage import Meter, current_meter
from antiphon.voice.playout import Output, Playout

log = logging.getLogger(__name__)


class Mode(Protocol):
    """How audio becomes an answer. It reads `Call.incoming`, plays tracks, and publishes events."""

    @property
    def obeys(self) -> Collection[type[Event]]:
        """The client's commands that it can carry out. The rest are refused."""

    def handle(self, event: Event) -> None: ...

    def check_room(self) -> None:
        """Raises AntiphonError if it cannot take another outside event now."""

    async def run(self) -> None:
        """Runs until the call cancels it."""


class Tap(Protocol):
    """Listens to both directions of a call's audio, at 24 kHz, and changes nothing."""

    def heard(self, audio: Audio) -> None: ...

    def played(self, frame: Audio) -> None: ...


class _LiveInfo(CallInfo):
    def __init__(self, call_id: str, transport: str, parameters: dict[str, str], history: History) -> None:
        super().__init__(call_id, transport, parameters)
        self._history = history

    @property
    def transcript(self) -> list[tuple[str, str]]:
        return spoken([*self._history.earlier, *self._history.items])

    @transcript.setter
    def transcript(self, _: object) -> None:
        pass


class _Tasks(asyncio.TaskGroup):
    """Whoever starts one, be it a route or a transport's callback, what it uses is counted for this call."""

    def __init__(self, meter: Meter) -> None:
        super().__init__()
        self._meter = meter

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        (context := copy_context()).run(current_meter.set, self._meter)
        options["context"] = context
        return super().create_task(coro, **options)


class _Over(Exception):
    """Raised inside a call's task group to cancel all that is in it."""


class Call:
    def __init__(
        self,
        output: Output,
        transport: str,
        parameters: Mapping[str, str] | None = None,
        *,
        expect_echo: bool = False,
        call_id: str | None = None,
    ) -> None:
        self.id, self.transport = call_id or new_id("call"), transport
        self.history = History()
        self.info: CallInfo = _LiveInfo(self.id, transport, dict(parameters or {}), self.history)
        self.incoming = IncomingAudio(self.clock)
        self.meter = Meter()
        self.tasks: asyncio.TaskGroup = _Tasks(self.meter)
        self.echo = EchoGuard(expect_echo)
        self.playout = Playout(self, self.clock, self.publish, self.tasks)
        self.ended = asyncio.Event()
        self.taps: list[Tap] = []
        self.secrets = Secrets(self.publish)
        self.instructions = ""  # the agent's for this call, once it has been answered
        self.unfinished = Unfinished()
        self.telephone: Telephone | None = None
        # Whoever stores the call replaces this, to wait until its events so far are safe.
        self.recorded: Callable[[], Awaitable[None]] = lambda: asyncio.sleep(0)
        self.switch: Callable[[Task], Awaitable[None]] = lambda _: asyncio.sleep(0)  # likewise, its mode
        self.picture: Image | None = None  # the latest from a task
        self._diverted: Callable[[Audio], None] | None = None
        self._tool_calls: dict[str, ToolUse] = {}
        self._output = output
        self._began = asyncio.get_running_loop().time()
        self._readers: list[Publish] = [Tracer(self.publish).read, self._note_tool_use]
        self._undelivered: deque[Event] = deque()
        self._mode: Mode | None = None

    def clock(self) -> float:
        return asyncio.get_running_loop().time() - self._began

    def subscribe(self, reader: Publish) -> None:
        self._readers.append(reader)

    def publish(self, event: Event) -> None:
        """Every reader sees every event in the same order, including those that a reader publishes.

        Only the mode sees secrets.
        """
        self._undelivered.append(event)
        if len(self._undelivered) > 1:
            return
        try:
            while self._undelivered:
                shown = self.secrets.shown(self._undelivered[0])
                for reader in self._readers:
                    reader(shown)
                if self._mode:
                    self._mode.handle(self._undelivered[0])
                self._undelivered.popleft()
        finally:
            self._undelivered.clear()

    def _note_tool_use(self, event: Event) -> None:
        if isinstance(event, TaskPictured):
            self.picture = event.picture
        elif isinstance(event, TaskChanged):
            self._tool_calls[event.task_id] = ToolUse(
                event.tool, event.arguments, event.status, event.message
            )
            self.info.tool_calls = [*self._tool_calls.values()]

    @property
    def is_live(self) -> bool:
        """The agent is on the line."""
        return self._mode is not None

    def obeys(self, command: Event) -> bool:
        return self._mode is None or type(command) in self._mode.obeys

    def hear(self, audio: Audio, *, strict: bool = False) -> None:
        """Every transport's audio comes in here. A full backlog drops it, or raises if `strict`."""
        if self._diverted:
            return self._diverted(audio)
        with suppress(*[] if strict else [AntiphonError]):
            if self._mode:
                self.incoming.put(audio)
                for tap in self.taps:
                    tap.heard(audio)

    def divert(self, to: Callable[[Audio], None] | None) -> None:
        """The caller's audio goes to another person, and is neither heard by the agent nor recorded."""
        self._diverted = to

    def pass_on(self, frame: Audio) -> None:
        """That person's, likewise."""
        self._output.play(frame)

    def notify(self, notice: Notice) -> None:
        assert self._mode
        self._mode.check_room()
        self.publish(notice)

    def play(self, frame: Audio) -> None:
        self.echo.played(frame)
        self._output.play(frame)
        for tap in self.taps:
            tap.played(frame)

    def flush(self) -> None:
        self._output.flush()

    def end(self, reason: str) -> None:
        self.info.end_reason = self.info.end_reason or reason
        self.ended.set()

    async def stop_mode(self) -> None:
        """The mode hears and says no more, and the call stays up, so that last words can be played."""
        self._mode = None
        self._running.cancel()
        await asyncio.wait([self._running])

    @asynccontextmanager
    async def live(self, make_mode: Callable[["Call"], Mode]) -> AsyncIterator[None]:
        """The call runs for the length of the block. Leaving it cancels every task that it started."""
        try:
            async with self.tasks:
                try:
                    self._mode = make_mode(self)
                    self._running = self.tasks.create_task(self._mode.run())
                    yield
                finally:
                    self._mode = None
                raise _Over
        except* _Over:
            pass
        except* Exception as failures:
            log.error("%s failed", self.id, exc_info=failures)
            self.publish(Failed(self.clock(), f"The call failed: {first_line(failures)}"))
            self.info.end_reason = "error"
        finally:
            self.end("caller_left")
            self.publish(CallEnded(self.clock(), self.info.end_reason))
