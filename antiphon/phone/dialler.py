"""The telephone of one worker: it takes orders, dials those that are due, and answers the line."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine
from contextlib import ExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import asdict
from functools import partial
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import SQLAlchemyError

from antiphon.errors import AntiphonError, first_line
from antiphon.events import CallSummed, Event
from antiphon.phone.attempt import Attempt
from antiphon.phone.call_control import CallControl
from antiphon.phone.calling_out import call_later, call_out
from antiphon.phone.carriers import Carriers, open_carrier
from antiphon.phone.destinations import destination
from antiphon.phone.lines import Keypad, call_on, check_can_dial, hang_up_when_over
from antiphon.phone.progress import Progress, Update
from antiphon.phone.three_way import ThreeWay
from antiphon.phone.webhooks import Webhooks
from antiphon.pipeline.call import Call
from antiphon.pipeline.switchboard import Switchboard, Unavailable
from antiphon.reasoning.call_work import KEYPADS
from antiphon.records.placed import CANCELLED, CUT, Description, Order, PlacedCalls, ending
from antiphon.transport.line import Line

log = logging.getLogger(__name__)

BEAT = 1.0
SWEEP = 5.0
TO_WIND_UP = 5.0


class Dialler:
    carrier: Carriers

    def __init__(self, switchboard: Switchboard, engine: sql.Engine) -> None:
        self.settings = switchboard.settings
        self.placed = PlacedCalls(engine, self.settings)
        self.switchboard = switchboard
        self._webhooks = Webhooks(self.settings.webhook_secret)
        self._webhooks.check(self.settings.webhook)
        self.on_news: Callable[[sql.Row[Any], Update], None] = lambda row, update: None
        self._own: set[str] = set()
        self._attempts: dict[str, Attempt] = {}  # claimed, and not yet written back
        self._tasks: set[asyncio.Task[None]] = set()
        self._turn = asyncio.Lock()  # at the database, so that what is here and what is there agree
        self._news = asyncio.Event()
        self._open = False

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        async with open_carrier(self.settings, self._ring) as self.carrier:
            self._open = True
            self._spawn(self._keep_time())
            try:
                yield
            finally:
                self._open = False
                self._news.set()
                await self._wind_up()

    def follow(self, call: Call) -> None:
        """Every call can be watched, and its tools can use the telephone."""
        if not call.telephone:
            self._control(call, Progress(call.id)).show_incoming()
        attempt = self._attempts.get(call.id)

        def tell(event: Event) -> None:
            if isinstance(event, CallSummed) and call.transport != "event":
                about = {
                    "direction": "outbound"
                    if attempt or (call.transport in KEYPADS and "to" in call.info.parameters)
                    else "inbound",
                    "end_reason": call.info.end_reason,
                }
                summed = {name: value for name, value in asdict(event).items() if name != "at"}
                url = (attempt and attempt.row.request["webhook"]) or self.settings.webhook
                self._webhooks.send(
                    url, {"type": "summary", "id": call.id, "user": call.info.user} | about | summed
                )

        call.subscribe(tell)

    def control_of(self, call_id: str) -> CallControl | None:
        call = self.switchboard.calls.get(call_id)
        return call.telephone if call and isinstance(call.telephone, CallControl) else None

    async def place(
        self, order: Order, key: str | None, *, by_hand: bool = False
    ) -> tuple[Description, bool]:
        """The call, and whether it is new. One that is due, and has room, is dialled before this returns."""
        self.switchboard.check_ready()
        if not self._open:
            raise Unavailable("The telephone is still warming up")
        check_can_dial(self.settings)
        target = await asyncio.to_thread(destination, order.to, self.settings, by_hand=by_hand)
        self.carrier.check(target)
        self._webhooks.check(order.webhook)
        order = order.model_copy(update={"to": target})
        async with self._turn:
            call, is_new = await asyncio.to_thread(self.placed.add, order, key, by_hand=by_hand)
        if self.settings.only_own_calls:
            self._own.add(call["id"])
        with suppress(SQLAlchemyError):  # it is stored, so it will be dialled
            await asyncio.shield(self._spawn(self._dial_due()))
        if attempt := self._attempts.get(call["id"]):
            call |= {"status": attempt.progress.status, "attempts": attempt.row.attempts}
        return call, is_new

    async def hang_up(self, call_id: str) -> bool:
        """Ends a live call, or cancels one that is still to come. False if there is neither here."""
        if (control := self.control_of(call_id)) and not control.errand:
            control.call.end("cancelled")
            return True
        async with self._turn:
            if attempt := self._attempts.get(call_id):
                attempt.stop("cancelled")
                return True
            rows = await asyncio.to_thread(self.placed.cancel, call_id)
        for row in rows:
            self._announce(row, {"type": "ended", **ending(row, CANCELLED)})
        return bool(rows)

    async def updates(self, call_id: str) -> AsyncGenerator[Update, None]:
        """Until the call has ended, or has been dialled by another worker."""
        told: Update = {}
        while self._open:
            if not (live := self._attempts.get(call_id) or self.control_of(call_id)):
                async with self._turn:  # so that it is not found between being claimed and being dialled
                    live = self._attempts.get(call_id)
                    call = await asyncio.to_thread(self.placed.describe, call_id)
            if live:
                async with aclosing(live.progress.follow()) as updates:
                    async for told in updates:
                        yield told
            elif not call:
                return
            elif (call["status"], call["attempts"]) != (told.get("type"), told.get("attempts")):
                yield (told := {"type": call["status"], **call})
            if told["type"] != "scheduled":
                return
            await asyncio.sleep(BEAT / 2)

    async def _wind_up(self) -> None:
        for attempt in self._attempts.values():
            attempt.stop("shutdown")
        for call in self.switchboard.calls.values():
            call.end("shutdown")
        while self._tasks:  # a call that has to be cancelled still gets time to write down its result
            _, late = await asyncio.wait(self._tasks, timeout=TO_WIND_UP)
            for task in late:
                task.cancel()
        await self._webhooks.close()

    def _ring(self, line: Line) -> bool:
        if self.settings.only_own_calls or not self._open:
            return False
        try:
            self._spawn(self._pick_up(line, self.switchboard.admit()))
        except Unavailable:
            return False
        return True

    async def _pick_up(self, line: Line, place: ExitStack) -> None:
        """Gives an incoming line to the served agent."""
        moved = asyncio.Event()
        line.watchers.append(lambda state: moved.set())
        with place:
            try:
                if line.state == "ringing":
                    await moved.wait()
                if line.end:
                    return
                call = call_on(line, {"from": line.remote})
                self._control(call, Progress(call.id), line).show_incoming()
                async with self.switchboard.answer(call):
                    call.tasks.create_task(Keypad(call).run())
                    await hang_up_when_over(call, line)  # before the tools and `on_end`, which may be slow
            except AntiphonError as error:
                log.warning("An incoming call was dropped: %s", error)
            finally:
                await line.hang_up()

    def _control(self, call: Call, progress: Progress, line: Line | None = None) -> CallControl:
        calling = partial(call_out, self, call), partial(call_later, self)
        call.telephone = CallControl(
            call, self.settings, *calling, ThreeWay(self, call, line), progress, line
        )
        return call.telephone

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _keep_time(self) -> None:
        clock, next_sweep, failing = asyncio.get_running_loop().time, 0.0, False
        while self._open:
            self._news.clear()
            try:
                async with self._turn:  # or a status could land on the next attempt, at another worker
                    if statuses := {key: attempt.progress.status for key, attempt in self._attempts.items()}:
                        await asyncio.to_thread(self.placed.renew, statuses)
                if failing:  # the other workers must have time to show that they are alive
                    next_sweep, failing = clock() + SWEEP, False
                if clock() >= next_sweep:
                    next_sweep = clock() + SWEEP
                    for row in await asyncio.to_thread(self.placed.sweep):
                        self._announce(row, {"type": "ended", **ending(row, CUT)})
                await self._dial_due()
            except SQLAlchemyError as error:
                if not failing:
                    log.error("No call can be dialled while the database is away: %s", first_line(error))
                failing = True
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), BEAT)

    async def _dial_due(self) -> None:
        async with self._turn:
            among = [*self._own] if self.settings.only_own_calls else None
            for call_id in await asyncio.to_thread(self.placed.due, among):
                if not self._open or len(self._attempts) >= self.settings.max_outbound_calls:
                    return
                with suppress(Unavailable), self.switchboard.admit() as place:
                    if row := await asyncio.to_thread(self.placed.claim, call_id):
                        attempt = Attempt(row, Progress(call_id, partial(self._announce, row)))
                        self._attempts[call_id] = attempt
                        self._spawn(self._see_through(attempt, place.pop_all()))

    async def _see_through(self, attempt: Attempt, place: ExitStack) -> None:
        row, progress = attempt.row, attempt.progress
        with place:
            report = await attempt.run(self.switchboard, self.carrier, self._control)
            result = {"type": "ended", **ending(row, report)}
            while True:
                try:
                    async with self._turn:
                        again = attempt.is_worth_another(report)
                        retry = await asyncio.to_thread(self.placed.retry, row) if again else None
                        if not retry:
                            await asyncio.to_thread(self.placed.finish, row, report)
                        del self._attempts[row.id]
                    break
                except SQLAlchemyError:
                    if not again:
                        progress.close(result)  # its owner need not wait for the database
                    await asyncio.sleep(BEAT)
            progress.close({"type": "scheduled", **retry, "reason": report.reason} if retry else result)

    def _announce(self, row: sql.Row[Any], update: Update) -> None:
        self._webhooks.send(row.request["webhook"] or self.settings.webhook, update)
        self.on_news(row, update)
        self._news.set()
