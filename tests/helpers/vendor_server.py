"""What the stand-ins for speech vendors share. Their frames, both ways, must pass the SDKs' own types."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from urllib.parse import parse_qs, urlsplit

from mock_upstreams import KEY, unknown_fields
from pydantic import TypeAdapter
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed


class Closed(Exception):
    """The client broke one of the vendor's rules."""


class Connection:
    """One socket's. `fault` is drop, stall or mute."""

    idle_limit = None

    def __init__(self, server, socket, fault):
        self.server, self.socket, self.fault = server, socket, fault
        self.query = parse_qs(urlsplit(socket.request.path).query)
        self.is_stalled = False
        self.tasks = asyncio.TaskGroup()

    async def greet(self):
        pass

    async def send(self, kind, frame):
        TypeAdapter(kind).validate_python(frame)
        if not self.is_stalled:
            await self.socket.send(json.dumps(frame))

    def checked(self, kind, message):
        frame = json.loads(message)
        self.require(
            not unknown_fields(TypeAdapter(kind).validate_python(frame)), f"unknown fields in {frame}"
        )
        return frame

    def require(self, holds, problem):
        if not holds:
            raise Closed(problem)

    def break_down(self):
        self.is_stalled |= self.fault == "stall"
        if self.fault == "drop":
            self.socket.transport.abort()

    async def run(self):
        async with self.tasks:
            await self.greet()
            self.is_stalled = self.fault == "mute"
            while True:
                try:
                    message = await asyncio.wait_for(self.socket.recv(), self.idle_limit)
                except TimeoutError:
                    raise Closed("idle for too long") from None
                await self.take(message)


class Server:
    """Each of `faults` is for one connection, in order. A number is an HTTP refusal."""

    def __init__(self, kind, *faults):
        self.kind, self.faults, self.connections, self.broken_rules = kind, [*faults], [], []

    def admit(self, socket, request):
        header, scheme = self.kind.header
        if request.headers.get(header) != scheme + KEY:
            return socket.respond(401, f"Bad key {request.headers.get(header)}")
        if urlsplit(request.path).path != self.kind.path:
            return socket.respond(404, "No such route")
        if self.faults and isinstance(self.faults[0], int):
            return socket.respond(self.faults.pop(0), f"Not now, {KEY}")

    async def handle(self, socket):
        self.connections.append(self.kind(self, socket, self.faults.pop(0) if self.faults else None))
        try:
            await self.connections[-1].run()
        except* ConnectionClosed:
            pass
        except* Exception as errors:
            self.broken_rules += errors.exceptions
            with suppress(ConnectionClosed):
                await socket.close(1008, "A rule was broken")


@asynccontextmanager
async def vendor(kind, *faults, ssl=None):
    server = Server(kind, *faults)
    async with serve(
        server.handle, "127.0.0.1", 0, process_request=server.admit, close_timeout=0.1, ssl=ssl
    ) as up:
        server.url = f"http{'s' * bool(ssl)}://127.0.0.1:{up.sockets[0].getsockname()[1]}"
        yield server
    assert not server.broken_rules
