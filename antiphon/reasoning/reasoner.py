"""The reasoner: works through its inbox in the background, and puts what it has to say on the agenda."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing

from antiphon.events import Failed
from antiphon.models.protocols import Delta, ModelError, ToolCall
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.backstage import Backstage
from antiphon.reasoning.inbox import Entry
from antiphon.reasoning.tasks import Task


class Reasoner(ABC):
    deadline: float  # seconds for one batch

    def __init__(self, backstage: Backstage) -> None:
        self.instructions = ""
        self.asked_question = False  # its last words were a question, so the next turn is probably for it
        self._backstage = backstage
        self._batch: list[Entry] = []
        self._thinking: asyncio.Task[None] | None = None
        self._unreported: list[Task] = []  # outcomes that the caller must hear about, whatever the model does
        self._responded = False

    @abstractmethod
    async def _think(self, batch: list[Entry]) -> None: ...

    async def run(self) -> None:
        backstage = self._backstage
        while True:
            self._batch = await backstage.inbox.take()
            backstage.thinking = True
            self._thinking = backstage.scope.create_task(self._deal_with(self._batch))
            await asyncio.wait([self._thinking])
            backstage.thinking = False
            backstage.changed()

    def take_turn(self, entry: Entry) -> None:
        self._backstage.post(entry)

    def stop_thinking(self) -> None:
        """Unfinished thoughts are dropped, and so are the requests behind them."""
        inbox = self._backstage.inbox
        inbox.entries = [entry for entry in inbox.entries if not entry.item_id]
        if self._thinking:
            self._thinking.cancel()

    def withdraw(self, item_id: str) -> None:
        inbox = self._backstage.inbox
        inbox.entries = [entry for entry in inbox.entries if entry.item_id != item_id]
        if self._thinking and any(entry.item_id == item_id for entry in self._batch):
            self._thinking.cancel()
            self._undo()
            self._backstage.agenda.supersede()
            inbox.put(*(entry for entry in self._batch if entry.item_id != item_id))
            self._batch = []

    def _undo(self) -> None:  # noqa: B027
        """Takes back what the current batch began."""

    async def _deal_with(self, batch: list[Entry]) -> None:
        backstage, lines = self._backstage, self._backstage.lines
        self._responded, failed = False, False
        for entry in batch:
            if entry.task:
                self._must_report(entry.task)
        try:
            async with asyncio.timeout(self.deadline):
                await self._think(batch)
        except (ModelError, TimeoutError) as error:
            failed = True
            backstage.publish(
                Failed(backstage.clock(), f"The reasoner failed: {str(error) or 'it took too long'}")
            )
        finally:
            unreported, self._unreported = self._unreported, []
            for task in unreported:
                failure = f"{lines['unsure' if task.in_doubt else 'failed']} {task.for_caller}".strip()
                backstage.agenda.add(
                    Remark(lines["done"] if task.status == "done" else failure, lasting=True)
                )
        ignored = not self._responded and any(entry.item_id for entry in batch)
        if (failed or ignored) and not unreported:
            backstage.agenda.add(Remark(lines["failed"]))

    def _must_report(self, task: Task) -> None:
        if task.status == "failed" or (task.status == "done" and task.is_write):
            self._unreported.append(task)

    async def _pass_on(self, deltas: AsyncGenerator[Delta, None]) -> tuple[str, list[ToolCall]]:
        """Puts a model's words on the agenda as they arrive. Its thinking is dropped."""
        remark, calls, text = None, [], ""
        try:
            async with aclosing(deltas):
                async for delta in deltas:
                    if isinstance(delta, ToolCall):
                        calls.append(delta)
                    elif isinstance(delta, str):
                        text += delta
                        if remark and not remark.complete:
                            remark.add(delta)
                        elif delta.strip():
                            remark = Remark(lasting=bool(self._unreported))
                            remark.add(delta)
                            self._backstage.agenda.add(remark)
        finally:
            if remark:
                remark.finish()
        if text.strip():
            self._responded, self._unreported = True, []
            self.asked_question = text.rstrip().endswith("?")
        return text, calls
