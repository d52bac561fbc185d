"""Which of a role's models is asked next, and for how long they are asked again."""

import asyncio
import logging
import math
from collections.abc import Iterable
from typing import Generic, Self, TypeVar

from antiphon.models.protocols import ModelError, Transient

log = logging.getLogger(__name__)

T = TypeVar("T")
REST = 30.0  # seconds for which a model that failed is asked last
RETRY_FOR = 3.0  # seconds from the first failure
FIRST_PAUSE = 0.05


class Rota(Generic[T]):
    """Models in order of preference. All calls share it, so one call's failure spares the rest."""

    def __init__(self, members: Iterable[T]) -> None:
        self.rests_until = dict.fromkeys(members, -math.inf)
        self.members = [*self.rests_until]

    def in_order(self) -> list[T]:
        now = asyncio.get_running_loop().time()
        return sorted(self.members, key=lambda member: self.rests_until[member] > now)

    async def start(self) -> None:
        for member in self.members:
            await getattr(member, "start", _nothing)()

    async def close(self) -> None:
        for member in self.members:
            await getattr(member, "close", _nothing)()


class Attempts(Generic[T]):
    """One job's: each model in turn, then those whose failure may pass, after ever longer pauses."""

    def __init__(self, rota: Rota[T], retry_for: float = RETRY_FOR) -> None:
        self._rota, self._retry_for = rota, retry_for
        self._waiting = rota.in_order()
        self._again: list[T] = []
        self._causes: dict[T, str] = {}
        self._pause, self._not_before, self._ends_at = FIRST_PAUSE, math.inf, math.inf

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        if not self._waiting:
            now = asyncio.get_running_loop().time()
            if not self._again or max(now, self._not_before) > self._ends_at:
                raise StopAsyncIteration
            await asyncio.sleep(self._not_before - now)
            self._waiting, self._again = self._again, []
            self._pause, self._not_before = 3 * self._pause, math.inf
        return self.take()

    def take(self) -> T:
        """The first needs no wait."""
        return self._waiting.pop(0)

    def succeeded(self, member: T) -> None:
        self._rota.rests_until[member] = -math.inf

    def failed(self, member: T, error: ModelError, *, its_fault: bool = True) -> None:
        now = asyncio.get_running_loop().time()
        self._causes[member] = str(error) if str(error).startswith(str(member)) else f"{member}: {error}"
        log.warning("%s", self._causes[member])
        self._ends_at = min(self._ends_at, now + self._retry_for)
        if its_fault:
            self._rota.rests_until[member] = now + REST
        if isinstance(error, Transient):
            self._again.append(member)
            self._not_before = min(self._not_before, now + max(self._pause, error.retry_after))

    @property
    def causes(self) -> str:
        return "; ".join(self._causes.values())


async def _nothing() -> None:
    pass
