"""What the adapters that go through a provider's SDK share."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Generic, Protocol, TypeVar, Unpack

import httpx2

from antiphon.models.runtime.endpoint import OPENAI, Endpoint, Given


class Client(Protocol):
    async def close(self) -> None: ...


C = TypeVar("C", bound=Client)


class SdkModel(ABC, Generic[C]):
    """Call `start` first."""

    provider, prefix = OPENAI, "openai"
    resource: str  # the part of the client that it uses, which the SDK imports on first use
    sdk_error: type[Exception]
    _client: C

    def __init__(self, model: str, **given: Unpack[Given]) -> None:
        self.model, self._endpoint = model, Endpoint.of(self.provider, **given)

    def __str__(self) -> str:
        return f"{self.prefix}:{self.model}"

    @abstractmethod
    def _connect(self) -> C: ...

    async def start(self) -> None:
        self._client = await asyncio.to_thread(self._connect)
        await asyncio.to_thread(attrgetter(self.resource), self._client)

    async def close(self) -> None:
        if hasattr(self, "_client"):
            await self._client.close()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (self.sdk_error, httpx2.HTTPError, json.JSONDecodeError) as error:
            raise self._endpoint.failure(error) from None
