"""Keeps a turn's words coming: when a recogniser fails, it or the next is given the turn's audio again."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from antiphon.audio.samples import LISTENING_RATE, Audio
from antiphon.errors import first_line
from antiphon.models.asr.clips import streaming
from antiphon.models.asr.protocol import Hints, Recogniser, Recognition, StreamingRecogniser, Utterance
from antiphon.models.protocols import ModelError, Transient
from antiphon.models.runtime.rota import Attempts, Rota
from antiphon.settings import Settings
from antiphon.usage import count

Member = Recogniser | StreamingRecogniser


class NothingHeard(Transient):
    """A recogniser that is silent about noise said nothing of a clear voice, so it may have stalled."""


class FallbackRecogniser(Rota[Member]):
    def __init__(
        self, members: Sequence[Member], settings: Settings, checker: Recogniser | None = None
    ) -> None:
        super().__init__(members)
        self.settings, self.checker = settings, checker
        self.signals_turns = getattr(members[0], "signals_turns", False)
        self.streams = isinstance(members[0], StreamingRecogniser)

    @asynccontextmanager
    async def open(self, hints: Hints) -> AsyncIterator["_Connections"]:
        """It does not wait for the connection, so a call is answered at once."""
        connections = _Connections(self, hints)
        connections.to(self.in_order()[0])
        try:
            yield connections
        finally:
            for task in connections.tasks:
                task.cancel()
            await asyncio.gather(*connections.tasks, return_exceptions=True)


class _Connection:
    """Held in a task of its own, since it is given up from whichever task finds it broken."""

    def __init__(self, recogniser: StreamingRecogniser, hints: Hints) -> None:
        self.recognition: Recognition | None = None
        self.failure = ModelError("the connection was closed")
        self.is_broken, self.settled = False, asyncio.Event()
        self.task = asyncio.create_task(self._hold(recogniser, hints))
        self.task.add_done_callback(lambda _: self.settled.set())

    async def _hold(self, recogniser: StreamingRecogniser, hints: Hints) -> None:
        try:
            async with recogniser.open(hints) as self.recognition:
                self.settled.set()
                await asyncio.Future()
        except Exception as error:  # the recogniser may be the user's own object
            self.failure = error if isinstance(error, ModelError) else ModelError(first_line(error))
        finally:
            self.recognition, self.is_broken = None, True


class _Connections:
    """One call's."""

    def __init__(self, rota: FallbackRecogniser, hints: Hints) -> None:
        self.rota, self._hints = rota, hints
        self.tasks: set[asyncio.Task[None]] = set()
        self._open: dict[Member, _Connection] = {}

    def to(self, member: Member) -> _Connection:
        if member not in self._open or self._open[member].is_broken:
            recogniser = streaming(member, self.rota.settings, self.rota.checker)
            self._open[member] = _Connection(recogniser, self._hints)
            self.tasks.add(task := self._open[member].task)
            task.add_done_callback(self.tasks.discard)
        return self._open[member]

    def begin(self) -> "_RecoveringUtterance":
        return _RecoveringUtterance(self)


class _RecoveringUtterance:
    def __init__(self, connections: _Connections) -> None:
        self.finished = 0.5
        self._connections, self._attempts = connections, Attempts(connections.rota)
        self._member: Member | None = self._attempts.take()
        self._connection = connections.to(self._member)
        self._inner: Utterance | None = None
        self._unsettled: list[tuple[Audio, float]] = []  # since the last final
        self._settled = self._earlier = ""  # that final's words, and the words that `_inner` did not hear
        self._silences = 0
        self._attach()

    def push(self, audio: Audio, quiet: float = 0) -> None:
        self._unsettled.append((audio, quiet))
        if self._inner:
            self._send(self._inner, audio, quiet)
        elif self._member:
            self._attach()

    async def partials(self, hints: Callable[[], Hints]) -> AsyncIterator[tuple[str, float]]:
        while True:
            try:
                async for text, seconds in (await self._attached()).partials(hints):
                    yield f"{self._earlier} {text}".strip(), seconds
                return
            except ModelError as error:
                if not self._give_up_connection(error):
                    raise

    async def final(self, hints: Hints) -> str:
        covered = len(self._unsettled)
        while True:
            try:
                inner = await self._attached()
                text = await inner.final(hints)
            except ModelError as error:
                self._silences += isinstance(error, NothingHeard)
                if isinstance(error, NothingHeard) and self._silences > 1:
                    self._silences = 0  # two connections agree, so it was a laugh or the like
                    del self._unsettled[:covered]
                    return self._settled
                if not self._give_up_connection(error):
                    self._attempts = Attempts(self._connections.rota)  # for when the caller goes on
                    raise
            else:
                del self._unsettled[:covered]
                self._settled, self.finished = f"{self._earlier} {text}".strip(), inner.finished
                return self._settled

    def close(self) -> None:
        if self._inner:
            self._inner.close()

    def _attach(self) -> None:
        if not self._inner and self._connection.recognition:
            self._inner, self._earlier = self._connection.recognition.begin(), self._settled
            for audio, quiet in self._unsettled:
                self._send(self._inner, audio, quiet)

    def _send(self, inner: Utterance, audio: Audio, quiet: float) -> None:
        if hasattr(self._member, "open"):  # the passes of the other kind are counted as they are made
            count(self._member, seconds=len(audio) / LISTENING_RATE)
        inner.push(audio, quiet)

    async def _attached(self) -> Utterance:
        if not self._member:
            if not (member := await anext(self._attempts, None)):
                raise ModelError(self._attempts.causes)
            self._member, self._connection = member, self._connections.to(member)
        await self._connection.settled.wait()
        self._attach()
        if not self._inner:
            raise self._connection.failure
        return self._inner

    def _give_up_connection(self, error: ModelError) -> bool:
        """False if there was none, as every recogniser has been tried."""
        if not self._member:
            return False
        self.close()
        self._connection.is_broken = True
        self._connection.task.cancel()
        self._attempts.failed(self._member, error, its_fault=not isinstance(error, NothingHeard))
        self._member = self._inner = None
        return True
