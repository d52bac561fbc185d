"""A voice's warm sockets. A reply has one to itself, so no vendor's limit on contexts can be reached."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Unpack

from antiphon.models.protocols import ModelError, Transient
from antiphon.models.runtime.endpoint import Given
from antiphon.models.runtime.vendor_socket import CONNECT_DEADLINE, Frame, Json, Link, Vendor

MOST_UNREAD = 256  # messages
CANCEL_DEADLINE = 3.0
LONGEST_PAUSE = 30.0  # between attempts to keep one warm


class PooledVoice(Vendor, ABC):
    idle_limit = 60.0

    def __init__(self, name: str, language: str = "en", **given: Unpack[Given]) -> None:
        """`name` is VOICE or MODEL/VOICE."""
        super().__init__(name, **given)
        self.language, (self.model, _, self.voice) = language, name.rpartition("/")
        self._pool = SocketPool(self)

    @abstractmethod
    def connect(self) -> AbstractAsyncContextManager[Link]: ...

    async def start(self) -> None:
        await super().start()
        self._pool.start()

    async def close(self) -> None:
        await self._pool.close()
        await super().close()


class Socket:
    """Its task reads it all the time, so that one which has dropped is never lent."""

    def __init__(self, voice: PooledVoice) -> None:
        self.used_at = asyncio.get_running_loop().time()
        self.flushed_at: deque[float] = deque(maxlen=100)
        self.cancel: tuple[list[Frame], Callable[[Json], bool] | None] | None = None  # and the end of it
        self._failure: ModelError = Transient("the connection was closed")
        self._link: Link | None = None
        self._unread: asyncio.Queue[Json | None] = asyncio.Queue(MOST_UNREAD)
        self._settled = asyncio.Event()
        self.task = asyncio.create_task(self._hold(voice))
        self.task.add_done_callback(self._closed)

    async def send(self, *frames: Frame) -> None:
        await self._settled.wait()
        if not self._link:
            raise self._failure
        await self._link.send(*frames)

    async def receive(self) -> Json:
        if (self.task.done() and self._unread.empty()) or (event := await self._unread.get()) is None:
            raise self._failure
        return event

    async def _hold(self, voice: PooledVoice) -> None:
        try:
            with voice.failures():
                async with asyncio.timeout(CONNECT_DEADLINE) as deadline, voice.connect() as self._link:
                    deadline.reschedule(None)
                    self._settled.set()
                    while True:
                        await self._unread.put(await self._link.receive())
        except ModelError as error:
            self._failure = error

    def _closed(self, _: object) -> None:
        self._link = None
        self._settled.set()
        with suppress(asyncio.QueueFull):
            self._unread.put_nowait(None)


class SocketPool:
    def __init__(self, voice: PooledVoice) -> None:
        """A socket is replaced before the vendor's `idle_limit`, so none needs a keep-alive."""
        self._voice, self._idle_limit = voice, voice.idle_limit
        self._idle: list[Socket] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._lent = 0

    def start(self) -> None:
        self._own(asyncio.create_task(self._keep_one_warm()))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @asynccontextmanager
    async def lent(self, suits: Callable[[Socket], bool]) -> AsyncIterator[Socket]:
        socket = next((s for s in reversed(self._idle) if not s.task.done() and suits(s)), None)
        if socket:
            self._idle.remove(socket)
        socket = socket or self._new()
        self._lent += 1
        try:
            yield socket
        except Exception:
            socket.task.cancel()
            raise
        finally:
            self._lent -= 1
            socket.used_at = asyncio.get_running_loop().time()
            if socket.cancel:
                self._own(asyncio.create_task(self._clear(socket)))
            elif not socket.task.cancelling():
                self._idle.append(socket)

    async def _clear(self, socket: Socket) -> None:
        """Audio goes on arriving after a cancel, and not every vendor says which reply it is of."""
        assert socket.cancel
        (frames, is_over), socket.cancel = socket.cancel, None
        try:
            async with asyncio.timeout(CANCEL_DEADLINE):
                await socket.send(*frames)
                while is_over and not is_over(await socket.receive()):
                    pass
        except Exception:  # whatever is wrong with it, another is made
            socket.task.cancel()
        else:
            self._idle.append(socket)

    async def _keep_one_warm(self) -> None:
        now, pause = asyncio.get_running_loop().time, 1.0
        while True:
            dropped = any(socket.task.done() for socket in self._idle)
            for socket in [s for s in self._idle if s.task.done() or now() - s.used_at > self._idle_limit]:
                self._idle.remove(socket)
                socket.task.cancel()
            if not (self._idle or self._lent):
                self._idle.append(self._new())
            pause = min(2 * pause, LONGEST_PAUSE) if dropped else 1.0
            await asyncio.sleep(pause)

    def _new(self) -> Socket:
        self._own((socket := Socket(self._voice)).task)
        return socket

    def _own(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
