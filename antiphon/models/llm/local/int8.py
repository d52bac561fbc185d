"""A local language model on our int8 engine. It chooses whose orders share each pass."""

import asyncio
import itertools
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from antiphon.models.llm.local.orders import SHARED, Chances, Order, Progress
from antiphon.models.protocols import Delta, ModelError, Request
from antiphon.models.runtime.failures import CutShort, classify
from antiphon.models.runtime.scheduler import Job, Priority, Scheduler
from antiphon.models.runtime.worker import Worker, usable_cores
from antiphon.settings import Settings

ENGINE = "antiphon.models.llm.local.int8_engine:Int8Engine"
# A pass cannot be interrupted, so a short piece is the longest that the talker can be kept waiting.
SHORT_PIECE, LONG_PIECE = 24, 96


@dataclass
class _Placed:
    unsent: Order | None
    priority: Priority
    steps: int = 0
    # It is bounded by the order's `max_tokens`.
    news: asyncio.Queue[Progress | ModelError] = field(default_factory=asyncio.Queue)


class Int8Model:
    def __init__(self, folder: Path, scheduler: Scheduler, settings: Settings) -> None:
        self._scheduler = scheduler
        self._worker = Worker(
            scheduler, ENGINE, folder, settings.context, usable_cores(), settings.llm_drafts
        )
        self._placed: dict[int, _Placed] = {}
        self._released: list[str] = []
        self._numbers, self._wake = itertools.count(), asyncio.Event()
        self._driver: asyncio.Task[None] | None = None

    async def start(self) -> None:
        await self._worker.start()
        self._driver = asyncio.create_task(self._drive())

    async def close(self) -> None:
        if self._driver:
            self._driver.cancel()
            await asyncio.wait([self._driver])
        await self._worker.close()

    def release(self, conversation: str) -> None:
        self._released.append(f"{conversation}/")
        self._wake.set()

    async def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        async with aclosing(self._place("write", request, _priority(request))) as news:
            async for progress in news:
                if progress.tokens:
                    usage = request.usage
                    usage.input_tokens, usage.cached_tokens, usage.output_tokens = progress.tokens
                if progress.text:
                    yield progress.text
                if progress.end == "cut":
                    raise CutShort

    async def prefill(self, request: Request, *, at_once: bool = False) -> None:
        priority = Priority.PREFILL if request.role == "talker" else Priority.BACKGROUND
        if at_once:
            request, priority = (
                replace(request, conversation=f"{SHARED}{next(self._numbers)}"),
                Priority.TALKER,
            )
        async with aclosing(self._place("keep" if at_once else "read", request, priority)) as news:
            async for _ in news:
                pass

    async def likeliest(self, request: Request, opening: str | None = None) -> Chances:
        async with aclosing(self._place("peek", request, _priority(request), opening=opening)) as news:
            return (await anext(news)).chances or []

    async def _place(
        self, kind: Any, request: Request, priority: Priority, opening: str | None = None
    ) -> AsyncGenerator[Progress, None]:
        """An order that its process dies under, before any news, is placed again after the restart."""
        messages = [(str(message.role), message.content) for message in request.messages]
        piece = LONG_PIECE if priority is Priority.TALKER else SHORT_PIECE
        order = Order(
            kind,
            f"{request.conversation}/{request.role}",
            messages,
            piece,
            opening,
            request.grammar,
            request.max_tokens,
            request.guess,
        )
        may_retry, number = True, next(self._numbers)
        async with self._scheduler.run(Job(priority, self._worker, (self, order.sequence))):
            placed = self._placed[number] = _Placed(order, priority)
            try:
                while True:
                    self._wake.set()
                    if isinstance(progress := await placed.news.get(), ModelError):
                        if not may_retry:
                            raise progress
                        may_retry, self._placed[number], placed.unsent = False, placed, order
                        continue
                    if progress.end == "failed":
                        raise classify(progress.text)
                    may_retry = False
                    yield progress
                    if progress.end:
                        return
            finally:
                self._placed.pop(number, None)

    async def _drive(self) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            while self._placed or self._released:
                try:
                    await self._step()
                except ModelError as error:
                    lost, self._placed, self._released = self._placed, {}, []
                    for placed in lost.values():
                        placed.news.put_nowait(error)
                for _ in range(3):  # whoever has had enough leaves before another pass is spent on them
                    await asyncio.sleep(0)

    async def _step(self) -> None:
        await self._worker.running()
        first = min((placed.priority for placed in self._placed.values()), default=None)
        urgent = [number for number, placed in self._placed.items() if placed.priority is first]
        urgent.sort(key=lambda number: self._placed[number].steps)  # a reply under way has audio in hand
        orders, released, self._released = {}, self._released, []
        for number, placed in self._placed.items():
            orders[number], placed.unsent = placed.unsent, None
        for number, progress in (await self._worker.exchange("step", orders, urgent, released)).items():
            if number in self._placed:
                self._placed[number].steps += 1
                self._placed[number].news.put_nowait(progress)
                if progress.end:
                    del self._placed[number]


def _priority(request: Request) -> Priority:
    return Priority.TALKER if request.role == "talker" else Priority.BACKGROUND
