"""OpenSquilla, through its gateway's WebSocket."""

import asyncio
import json
import logging
import re
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

from websockets import ConnectionClosed
from websockets.asyncio.client import ClientConnection, connect

from antiphon.events import new_id
from antiphon.models.back_ends.back_end import LARGEST_EVENT, REQUEST_TIMEOUT, Event, Run
from antiphon.models.protocols import ModelError
from antiphon.models.runtime.endpoint import OPENSQUILLA, socket_options

POLL_AFTER = 0.25  # seconds of quiet. No event announces an approval
PING_EVERY = 30  # It hangs up after 120 s without a frame, and WebSocket pings don't count.
REPLY_TAG = re.compile(r"\[\[\s*reply_to[^\]\n]*\]\]")
UNFINISHED_TAG = re.compile(r"\[(\[[^\]\n]{0,80}\]?)?\Z")
# At the debug level, websockets would log the frame that holds the token.
QUIET = logging.Logger(__name__, logging.CRITICAL)


class _Direct(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc  # The token would be sent to wherever it leads.


class OpenSquilla(Run):
    name, provider, probe = "OpenSquilla", OPENSQUILLA, "/api/approvals"
    longest_message = 19_000  # From 20,000 it shows its model only a preview.
    _socket: ClientConnection
    _early: deque[Event]  # events that came ahead of a response
    _task = ""

    async def connect(self) -> None:
        url = f"ws{str(self.http.base_url).removeprefix('http').rstrip('/')}/ws"
        # Frames pile up while the caller is asked something, and a full queue would leave pings unanswered.
        opening = _Direct(url, logger=QUIET, max_queue=4096, max_size=LARGEST_EVENT, **socket_options(url))
        self._socket, self._early = await self.exits.enter_async_context(opening), deque()
        auth = {"auth": {"token": self.endpoint.key}} if self.endpoint.key else {}
        await self._call("connect", minProtocol=1, maxProtocol=3, **auth)
        self.exits.callback(asyncio.create_task(self._keep_alive()).cancel)
        if not self.session_id:
            self.session_id = (await self._call("sessions.create", displayName=self.turn.title))["key"]
        await self._call("sessions.messages.subscribe", key=self.session_id)
        self._early.clear()

    async def send(self) -> None:
        message = self.message(with_instructions=True)
        self._task = (await self._call("sessions.send", key=self.session_id, message=message))["task_id"]

    async def follow(self) -> AsyncGenerator[str, None]:
        held, answer_streamed = "", False
        while True:
            frame = await self._next_event()
            about = frame.get("payload") or {}
            match frame.get("event"):
                case "session.event.text_delta":
                    text = REPLY_TAG.sub("", held + about["text"])
                    held = tag[0] if (tag := UNFINISHED_TAG.search(text)) else ""
                    answer_streamed |= bool(text.strip())
                    yield text.removesuffix(held)
                case "session.event.tool_use_start" if answer_streamed:
                    yield f"{held}\n"
                    held, answer_streamed = "", False
                case "session.event.done" if about.get("reason") != "aborted":
                    yield held
                    return
                case "session.event.error":
                    raise self.endpoint.refusal(about.get("error_message") or about["message"])
                case "task.cancelled" | "task.failed" | "task.timeout" | "task.abandoned" as ending:
                    if about.get("task_id") == self._task:
                        raise ModelError(f"the turn ended with {ending}")

    async def _next_event(self) -> Event:
        while not self._early:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_AFTER):
                    return await self._receive()
            for approval in (await self._pending())[:1]:
                action = approval["command"] or approval["toolName"]
                approved = await self.approves(action)
                await self._call("exec.approval.resolve", id=approval["id"], approved=approved)
        return self._early.popleft()

    async def _pending(self) -> list[Event]:
        pending = (await self.request("GET", "/api/approvals"))["pending"]
        return [approval for approval in pending if approval["sessionKey"] == self.session_id]

    async def stop(self) -> None:
        await self._call("sessions.abort", key=self.session_id)
        for approval in await self._pending():  # They outlive the turn, and the next would ask them.
            await self._call("exec.approval.resolve", id=approval["id"], approved=False)

    async def _call(self, method: str, **params: object) -> Any:
        request = {"type": "req", "id": new_id("req"), "method": method, "params": params}
        async with asyncio.timeout(REQUEST_TIMEOUT):
            await self._socket.send(json.dumps(request))
            while (frame := await self._receive()).get("id") != request["id"]:
                if frame["type"] == "hello-ok":  # the response to `connect`
                    return frame
                self._early.append(frame)
        if not frame["ok"]:
            error = frame["error"]
            is_the_key = method == "connect" and error["code"] == "UNAUTHORIZED"
            raise self.endpoint.refusal(error["message"], 401 if is_the_key else None)
        return frame["payload"]

    async def _receive(self) -> Event:
        frame: Event = json.loads(await self._socket.recv())
        return frame

    async def _keep_alive(self) -> None:
        with suppress(ConnectionClosed):
            while True:
                await asyncio.sleep(PING_EVERY)
                await self._socket.send('{"type": "ping"}')
