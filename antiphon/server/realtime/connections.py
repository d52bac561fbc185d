"""A Realtime call over each transport, from the first message to the last."""

import asyncio
import logging
import sys
from collections import deque
from collections.abc import Mapping
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect

from antiphon.audio.samples import Audio
from antiphon.errors import AntiphonError
from antiphon.pipeline.call import Call
from antiphon.pipeline.switchboard import Switchboard
from antiphon.server.realtime.session import RealtimeSession
from antiphon.server.realtime.session_config import SessionConfig
from antiphon.transport.webrtc import WebRtcPeer

log = logging.getLogger(__name__)

MOST_UNSENT = MOST_HELD = 5_000_000  # characters: about a minute of audio
MOST_EARLY_MESSAGES = 64


class WebSocketCall:
    def __init__(self, socket: WebSocket, switchboard: Switchboard, granted: SessionConfig | None) -> None:
        self._socket, self._switchboard = socket, switchboard
        self._unsent: asyncio.Queue[str] = asyncio.Queue()
        self._unsent_size = 0
        self.call = Call(self, "websocket", socket.query_params)
        self._session = RealtimeSession(self.call, self._send, granted)

    def play(self, frame: Audio) -> None:
        self._session.play(frame)

    def flush(self) -> None:
        """The client holds only playout's short lead, and drops it on `speech_started`."""

    async def run(self) -> None:
        call, early = self.call, deque[str | bytes]()
        holding = asyncio.create_task(self._hold(early))
        try:
            async with self._switchboard.answer(call, when_over=self._close):
                holding.cancel()
                self._session.begin()
                call.tasks.create_task(self._read(early, after=holding))
                call.tasks.create_task(self._write())
                await call.ended.wait()
        except AntiphonError as error:
            log.warning("%s: %s", call.id, error)
            await self._close()
        finally:
            holding.cancel()

    async def _close(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError, TimeoutError):
            async with asyncio.timeout(1):
                while not self._unsent.empty():
                    await self._socket.send_text(self._unsent.get_nowait())
                await self._socket.close()

    def _send(self, message: str) -> None:
        if self._unsent_size > MOST_UNSENT:
            return self.call.end("client_not_reading")
        self._unsent_size += len(message)
        self._unsent.put_nowait(message)

    async def _next_message(self) -> str | bytes | None:
        if (message := await self._socket.receive())["type"] == "websocket.receive":
            return message.get("text") or message.get("bytes") or ""
        self.call.end("caller_left")
        return None

    async def _hold(self, early: deque[str | bytes]) -> None:
        """Until the agent is on the line. Only by reading is a hang-up seen."""
        size = 0
        while size < MOST_HELD and (message := await self._next_message()) is not None:
            early.append(message)
            size += sys.getsizeof(message)

    async def _read(self, early: deque[str | bytes], after: asyncio.Task[None]) -> None:
        await asyncio.wait([after])
        while (message := early.popleft() if early else await self._next_message()) is not None:
            self._session.receive(message)
            await asyncio.sleep(0)  # a flood of messages must not keep the loop from other calls

    async def _write(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            while True:
                message = await self._unsent.get()
                await self._socket.send_text(message)
                self._unsent_size -= len(message)
        self.call.end("caller_left")


class WebRtcCall:
    def __init__(
        self, switchboard: Switchboard, parameters: Mapping[str, str], granted: SessionConfig | None
    ) -> None:
        self._switchboard, settings = switchboard, switchboard.settings
        self.call = Call(self, "webrtc", parameters)
        self.peer = WebRtcPeer(settings.host, self.call.hear, self._receive, settings.media_network)
        self._session = RealtimeSession(self.call, self.peer.send, granted)
        self._early: list[str | bytes] | None = []  # messages from before the agent is on the line

    def play(self, frame: Audio) -> None:
        self.peer.play(frame)
        self._session.outgoing.audio(None)

    def flush(self) -> None:
        self.peer.flush()

    async def run(self, session: SessionConfig | None) -> None:
        watching = asyncio.create_task(self._watch())
        try:
            await self._shake_hands()
            if self.call.ended.is_set():
                return
            async with self._switchboard.answer(self.call, when_over=self.peer.close):
                self._session.begin(session)
                early, self._early = self._early or [], None
                for message in early:
                    self._session.receive(message)
                await self.call.ended.wait()
        except AntiphonError as error:
            log.warning("%s: %s", self.call.id, error)
        finally:
            watching.cancel()
            await self.peer.close()

    async def _shake_hands(self) -> None:
        waits = asyncio.ensure_future(self.peer.connected()), asyncio.ensure_future(self.call.ended.wait())
        try:
            await next(asyncio.as_completed(waits))
        finally:
            for wait in waits:
                wait.cancel()

    def _receive(self, message: str | bytes) -> None:
        if self._early is None:
            self._session.receive(message)
        elif len(self._early) < MOST_EARLY_MESSAGES:
            self._early.append(message)

    async def _watch(self) -> None:
        await self.peer.disconnected()
        self.call.end("caller_left")
