"""Cartesia's SDK, which opens the sockets of its recogniser and its voice."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from cartesia import AsyncCartesia

from antiphon.models.protocols import ModelError
from antiphon.models.runtime.endpoint import Provider
from antiphon.models.runtime.vendor_socket import Json, Link, Vendor

CARTESIA = Provider("wss://api.cartesia.ai", "CARTESIA_API_KEY", "", r"https://api\.cartesia\.ai")


class Cartesia(Vendor):
    provider, prefix = CARTESIA, "cartesia"

    async def start(self) -> None:
        await super().start()
        self.client = await asyncio.to_thread(self._make_client)

    async def close(self) -> None:
        await super().close()
        if hasattr(self, "client"):
            await self.client.close()

    def _make_client(self) -> AsyncCartesia:
        client = AsyncCartesia(api_key=self.endpoint.bearer, websocket_base_url=self.url)
        if not CARTESIA.owns(self.url):
            client._custom_headers = {}  # the SDK reads CARTESIA_CUSTOM_HEADERS, with no option against it
        _ = client.tts, client.stt.auto_finalize, client.stt.manual_finalize  # imported on first use
        return client

    @asynccontextmanager
    async def linked(self, opening: AbstractAsyncContextManager[Any]) -> AsyncIterator[Link]:
        """Its events stay plain JSON: a typed one for each piece of audio costs too much."""
        async with opening as connection:

            async def send(data: str | bytes) -> None:
                await connection.send(json.loads(data))

            async def receive() -> str:
                return str((await connection.recv_bytes()).decode())

            yield Link(getattr(connection, "send_raw", send), receive)  # the voice's has only `send`

    def refusal(self, event: Json) -> ModelError:
        return self.endpoint.refusal(
            f"{event.get('title')}: {event.get('message')}", event.get("status_code")
        )
