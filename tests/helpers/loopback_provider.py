"""An HTTP server on loopback that plays scripted replies and notices when a client hangs up."""

import asyncio
import json
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field

STALL = object()  # in a stream: only keep-alives from here on
DROP = object()  # in a stream: the connection breaks


@dataclass
class Json:
    status: int
    body: dict
    gate: asyncio.Event | None = None  # The answer waits for it.
    headers: str = ""


@dataclass
class Received:
    path: str
    headers: dict
    body: dict | None
    hung_up: asyncio.Event = field(default_factory=asyncio.Event)


class LoopbackProvider:
    """A reply is a `Json`, a list of events to stream, or a function from the body to either."""

    def __init__(self):
        self.received = []
        self.unscripted = Json(404, {"error": {"message": "Not found"}})
        self.arrived = asyncio.Event()
        self._replies = defaultdict(deque)
        self._handlers = set()

    def script(self, path, *replies):
        self._replies[path].extend(replies)

    def bodies(self, path):
        return [request.body for request in self.received if request.path == path]

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for handler in self._handlers:
            handler.cancel()
        await asyncio.gather(*self._handlers)

    async def _serve(self, reader, writer):
        self._handlers.add(asyncio.current_task())
        with suppress(asyncio.CancelledError, asyncio.IncompleteReadError, ConnectionError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            is_json = body and "json" in headers["content-type"]
            request = Received(first.split()[1], headers, json.loads(body) if is_json else None)
            self.received.append(request)
            self.arrived.set()
            replies = self._replies[request.path]
            reply = replies.popleft() if replies else self.unscripted
            reply = reply(request.body) if callable(reply) else reply
            if isinstance(reply, Json):
                if reply.gate:
                    await reply.gate.wait()
                writer.write(
                    _head(reply.status, "application/json", reply.headers) + _chunk(json.dumps(reply.body))
                )
                writer.write(_chunk(""))
            else:
                await _stream(reply, reader, writer)
                request.hung_up.set()
        writer.close()


async def _stream(events, reader, writer):
    writer.write(_head(200, "text/event-stream"))
    for event in events:
        if event is DROP:
            return
        if event is STALL:
            while not (reader.at_eof() or writer.is_closing()):
                writer.write(_chunk(": keep-alive\n\n"))
                await asyncio.sleep(0.01)
            return
        name = f"event: {event['type']}\n" if "type" in event else ""
        writer.write(_chunk(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n"))
    writer.write(_chunk(""))


def _head(status, content_type, more=""):
    return (
        f"HTTP/1.1 {status} Scripted\r\nContent-Type: {content_type}\r\n{more}"
        "Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
    ).encode()


def _chunk(text):
    return f"{len(text.encode()):x}\r\n{text}\r\n".encode()
