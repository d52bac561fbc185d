"""A speech vendor's WebSocket, whose every failure is a ModelError that holds no key."""

import asyncio
import json
import re
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any, Unpack
from urllib.parse import urlencode

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from antiphon.errors import AntiphonError, first_line
from antiphon.models.protocols import ModelError, Transient
from antiphon.models.runtime.endpoint import Endpoint, Given, Provider, socket_options

Json = dict[str, Any]
Frame = Json | str | bytes
CONNECT_DEADLINE = 3.0
PING = 5.0  # seconds between pings, and to answer one: nothing else shows a half-open socket
REFUSALS = (1007, 1008)  # closing codes after which the same request would fail again


@dataclass(frozen=True)
class Link:
    send_raw: Callable[[str | bytes], Awaitable[None]]
    receive_raw: Callable[[], Awaitable[str | bytes]]

    async def send(self, *frames: Frame) -> None:
        for frame in frames:
            await self.send_raw(json.dumps(frame) if isinstance(frame, dict) else frame)

    async def receive(self) -> Json:
        """Binary audio comes as `{"audio": bytes}`."""
        data = await self.receive_raw()
        return {"audio": data} if isinstance(data, bytes) else dict(json.loads(data))


class Vendor:
    """Call `start` first."""

    provider: Provider
    prefix: str

    def __init__(self, name: str, **given: Unpack[Given]) -> None:
        self.name, self.endpoint = name, Endpoint.of(self.provider, **given)
        self.url = re.sub("^http", "ws", self.endpoint.url).rstrip("/")
        if not re.match("wss?://[^/]", self.url):
            raise AntiphonError(f"The URL of {self} must look like {self.provider.url}")
        self.socket_options: dict[str, Any] = socket_options(self.url) | {
            "ping_interval": PING,
            "ping_timeout": PING,
        }

    def __str__(self) -> str:
        return f"{self.prefix}:{self.name}"

    async def start(self) -> None:
        self.endpoint.check_key()
        if self.url.startswith("wss"):  # it reads certificates from disk
            self.socket_options["ssl"] = await asyncio.to_thread(ssl.create_default_context)

    async def close(self) -> None:
        pass

    @asynccontextmanager
    async def dial(self, path: str, query: Mapping[str, Any], headers: dict[str, str]) -> AsyncIterator[Link]:
        """A list in the query repeats its name."""
        texts = {name: json.dumps(v) if isinstance(v, bool | dict) else v for name, v in query.items()}
        async with connect(
            f"{self.url}{path}?{urlencode(texts, doseq=True)}",
            additional_headers=headers,
            max_size=2**23,
            **self.socket_options,
        ) as socket:
            yield Link(socket.send, socket.recv)

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except Exception as errors:
            error: BaseException = errors
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            raise self._failure(error) from None

    def _failure(self, error: BaseException) -> ModelError:
        refusal = self.endpoint.refusal
        match error:
            case ModelError():
                return error
            case InvalidStatus(response=response):
                reason = (response.body or b"").decode(errors="replace") or "it refused the connection"
                return refusal(reason, response.status_code, response.headers)
            case ConnectionClosed(rcvd=closing) if closing and closing.code in REFUSALS:
                return refusal(f"it closed the connection: {closing}")
            case ConnectionClosed(rcvd=closing):
                return refusal(f"it dropped the connection: {closing or 'no reason'}", passes=True)
            case TimeoutError():
                return Transient("it stalled")
            case OSError() | WebSocketException():
                return refusal(f"no connection: {first_line(error)}", passes=True)
        return ModelError(f"it sent something that could not be read ({type(error).__name__})")
