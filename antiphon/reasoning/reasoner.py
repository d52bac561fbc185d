"""The reasoner: works through its inbox in the background, and puts what it has to say on the agenda."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing

from antiphon.errors import first_line
from antiphon.events import Failed
from antiphon.models.protocols import Delta, Message, ToolCall
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.inbox import Entry
from antiphon.reasoning.reasoner_view import Said
from antiphon.reasoning.unspoken_results import UnspokenResults


class Reasoner(ABC):
    deadline: float  # seconds for one batch
    overhears = False  # it is shown the turns that the talker has answered, too

    def __init__(self, work: CallWork, *, explains_failures: bool = True) -> None:
        self.instructions = ""
        self.unspoken = UnspokenResults(work)
        self._work, self._explains_failures = work, explains_failures
        self._view: list[Message | str] = []
        self._batch: list[Entry] = []
        self._thinking: asyncio.Task[bool] | None = None
        self._muted = False  # it has only overheard, and has not acted
        self._last_resort = ""  # what the caller hears if their request gets no other response

    @abstractmethod
    async def _think(self, batch: list[Entry]) -> None: ...

    def _take_in(self, batch: list[Entry]) -> None:  # noqa: B027
        """Records a batch, even one that is never thought about."""

    def _undo(self, kept: list[Entry]) -> None:  # noqa: B027
        """Takes back what the current batch began, and all record of it but `kept`."""

    async def run(self) -> None:
        work = self._work
        while True:
            self._batch = batch = await work.inbox.take()
            work.thinking = True
            requests = [entry for entry in batch if entry.is_request]
            self._last_resort = work.lines[_last_resort(requests[-1])] if requests else ""
            work.overhearing = self._muted = all(entry.overheard or entry.for_the_record for entry in batch)
            self.unspoken.add(*batch)
            self._take_in(batch)
            self._thinking = thinking = work.scope.create_task(self._try_to_think(batch))
            try:
                await asyncio.wait([thinking])
            finally:
                thinking.cancel()
            stopped = thinking.cancelled()
            finished = not stopped and thinking.result()
            leaving = any(remark.hangs_up for remark in work.agenda.remarks)
            waits_for_the_rest = finished and work.running
            if stopped or leaving or waits_for_the_rest or work.inbox.has_request:
                self.unspoken.drop_lookups()
            self.unspoken.tell(by_choice=finished)
            if self._last_resort and not stopped:
                work.agenda.add(Remark(self._last_resort))
            work.thinking = work.overhearing = False
            if not any(entry.item_id for entry in work.inbox.entries):
                work.consent.ask_again()
            work.changed()

    def take_turn(self, entry: Entry) -> None:
        self._work.post(entry)

    def stop_thinking(self) -> None:
        """Unfinished thoughts are dropped, and so are the requests behind them."""
        inbox = self._work.inbox
        inbox.entries = [entry for entry in inbox.entries if not entry.item_id]
        if self._thinking:
            self._thinking.cancel()

    def withdraw(self, item_id: str) -> None:
        inbox = self._work.inbox
        if self._thinking and any(entry.item_id == item_id for entry in self._batch):
            batch, self._batch = self._batch, []
            self._thinking.cancel()
            self._undo([entry for entry in batch if not entry.item_id])
            if not self._muted:
                self._work.agenda.supersede()
            inbox.put(*(entry for entry in batch if entry.item_id not in ("", item_id)))

    async def _try_to_think(self, batch: list[Entry]) -> bool:
        try:
            async with asyncio.timeout(self.deadline):
                for item in filter(None, (self._work.history.find(entry.item_id) for entry in batch)):
                    if self._work.recall:  # the talker may never have been asked about it
                        await self._work.recall.look_up(item.text)
                if not all(entry.for_the_record for entry in batch):
                    await self._think(batch)
        except Exception as error:  # the model may be the user's own object
            why = "it took too long" if isinstance(error, TimeoutError) else first_line(error)
            self._work.publish(Failed(self._work.clock(), f"The reasoner failed: {why}"))
            return False
        return True

    @property
    def _lasting(self) -> bool:
        """Whether its next words must be heard, whatever the caller asks for meanwhile."""
        return self.unspoken.lasting

    async def _pass_on(self, deltas: AsyncGenerator[Delta, None]) -> Said:
        """Puts a model's words on the agenda as they arrive. Its thinking is dropped."""
        work = self._work
        remark, calls, text, unheard = None, [], "", ""
        remarks: list[Remark] = []
        try:
            async with aclosing(deltas):
                async for delta in deltas:
                    if isinstance(delta, ToolCall):
                        calls.append(delta)
                    elif isinstance(delta, str) and not self._muted:
                        text += delta
                        if remark and not remark.complete:
                            remark.add(delta)
                            work.changed()
                        elif unheard or (work.inbox.has_request and not self._lasting):
                            unheard += delta  # the caller has already asked for something newer
                        elif delta.strip():
                            remarks.append(remark := Remark(lasting=self._lasting))
                            remark.reports = self.unspoken.outcomes
                            remark.add(delta)
                            work.agenda.add(remark)
        finally:
            if remark:
                remark.finish()
        if unheard.strip():
            work.note_unheard(unheard)
        if text.strip():
            self.unspoken.spoken(text, final=not calls, covers_failures=self._explains_failures)
            self._last_resort = self._last_resort if calls else ""
        return Said("assistant", text, tuple(calls), remarks=tuple(remarks))


def _last_resort(turn: Entry) -> str:
    """After a success, "that didn't work" would be taken for its outcome."""
    return (
        "declined" if turn.refuses else "unknown" if turn.follows else "apology" if turn.answers else "failed"
    )
