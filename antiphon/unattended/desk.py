"""Takes events in, works through the queue, and keeps the threads."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import partial

import sqlalchemy as sql
from sqlalchemy.exc import SQLAlchemyError

from antiphon import events
from antiphon.errors import AntiphonError, first_line
from antiphon.phone.dialler import Dialler
from antiphon.phone.progress import Update
from antiphon.pipeline.call import Call
from antiphon.pipeline.preparing import HOOK_TIMEOUT
from antiphon.pipeline.switchboard import TOKEN_ID, Switchboard, Unavailable
from antiphon.reasoning.happening import Event, Repeat, Source
from antiphon.reasoning.history import Item
from antiphon.reasoning.tools import call_users_function
from antiphon.records.asks import Asks
from antiphon.records.jobs import Jobs
from antiphon.unattended.owner import Owner
from antiphon.unattended.runner import EARLIER, Runner, recalled

log = logging.getLogger(__name__)

BEAT, SWEEP, AFTER_A_FAULT = 1.0, 5.0, 10.0
INTAKE_PAUSE, WORK_PAUSE = 0.01, 0.25  # between events, while someone is on a call
LONGEST_WAIT = 60  # for calls to end, where they would share a local model
MOST_ARRIVING = 200


class Desk:
    def __init__(self, switchboard: Switchboard, dialler: Dialler, engine: sql.Engine) -> None:
        self._switchboard, settings = switchboard, switchboard.settings
        self.sources = {source.name: source for source in switchboard.agent.sources}
        self.jobs = Jobs(engine, settings)
        self.asks = Asks(self.jobs, settings)
        self._owner, self._runner = Owner(self.asks, dialler), Runner(switchboard, self.jobs, self.asks)
        self._intake, self._arriving, self.news = asyncio.Lock(), 0, asyncio.Event()
        self._tasks: asyncio.TaskGroup | None = None
        self._late: list[Callable[[], None]] = []
        switchboard.before_answering, dialler.on_news = self._carry_on, self._report_call

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        if self._switchboard.settings.only_own_calls:  # a command that makes one call
            yield
            return
        await self._owner.start()
        loops = [self._work, self._sweep, self._owner.push, self._owner.call]
        loops += [partial(source.run, partial(self.offer, source)) for source in self.sources.values()]
        running = asyncio.create_task(self._run(loops))
        try:
            yield
        finally:
            running.cancel()
            await asyncio.wait([running])

    def follow(self, call: Call) -> None:
        call.info.between_calls = self

    async def offer(self, source: Source, event: Event, key: str) -> None:
        if self._arriving >= MOST_ARRIVING:
            raise Unavailable(f"{MOST_ARRIVING} events are being taken in")
        self._arriving += 1
        try:
            async with self._intake:  # one at a time keeps their order, and paces a flood
                why_not = await _why_not(source, event)
                skipped = {"status": "skipped", "outcome": why_not} if why_not else {}
                await asyncio.to_thread(self.jobs.add, "event", event, key, **skipped)
                await asyncio.sleep(INTAKE_PAUSE * bool(self._switchboard.admitted))
        finally:
            self._arriving -= 1
        self.news.set()

    async def tell_owner(self, text: str, key: str, *, urgent: bool = False) -> None:
        await asyncio.to_thread(self.asks.add, text, key, urgent=urgent)

    async def set_timer(
        self, event: Event, at: datetime, key: str, *, repeat: Repeat = "never", is_chase: bool = False
    ) -> None:
        plan = {"repeat": repeat, "time": f"{at:%H:%M}"}
        await asyncio.to_thread(
            self.jobs.add, "chase" if is_chase else "timer", event, key, due=at.timestamp(), plan=plan
        )

    async def _run(self, loops: Sequence[Callable[[], Awaitable[object]]]) -> None:
        try:
            async with asyncio.TaskGroup() as self._tasks:
                for step in loops:
                    self._tasks.create_task(_for_ever(step))
        finally:
            self._tasks = None

    async def _work(self) -> None:
        switchboard, clock = self._switchboard, asyncio.get_running_loop().time
        assert switchboard.preparer
        models, since = switchboard.preparer.served.models, clock()
        is_shared = models.reasoner_can.queues or models.talker_can.queues
        while switchboard.admitted and clock() - since < (LONGEST_WAIT if is_shared else WORK_PAUSE):  # noqa: ASYNC110
            await asyncio.sleep(WORK_PAUSE)
        self.news.clear()
        if not switchboard.draining and (job := await asyncio.to_thread(self.jobs.claim)):
            return await self._runner.run(job)
        with suppress(TimeoutError):
            await asyncio.wait_for(self.news.wait(), BEAT)

    async def _sweep(self) -> None:
        for job in await asyncio.to_thread(self.jobs.abandoned):
            await self._runner.broke_off(job, "The server stopped.", retry_after=0)
        await asyncio.to_thread(self.jobs.expire)
        await asyncio.to_thread(self.asks.expire)
        await asyncio.sleep(SWEEP)

    async def _carry_on(self, call: Call) -> None:
        """A call with `thread` begins with what has passed in it, and is added to it."""
        if not (job_id := call.info.parameters.get("thread")):
            return
        is_owner = TOKEN_ID not in call.info.parameters and job_id.isprintable()
        if not (past := await asyncio.to_thread(self.jobs.thread_of, job_id, EARLIER) if is_owner else []):
            raise AntiphonError("There is no such thread, or it needs the server's key")
        call.info.event = event = Event(
            **next((job for job in past[::-1] if job.kind != "talk"), past[-1]).event
        )
        call.history.items = call.history.items or [Item("line", recalled(job)) for job in past]
        known = len(call.history.items)

        def add(ended: events.Event) -> None:
            if isinstance(ended, events.CallEnded) and (said := call.info.transcript[known:]):
                words = " ".join(f"{'Owner' if who == 'caller' else 'Agent'}: {text}" for who, text in said)
                talk = Event(event.source, words, thread=event.thread)
                self._store(partial(self.jobs.add, "talk", talk, call.id, status="done", call_id=call.id))

        call.subscribe(add)

    def _report_call(self, row: sql.Row[tuple[object, ...]], update: Update) -> None:
        """Nobody is watching a call that was set for later."""
        if (
            row.request["at"]
            and update["type"] in ("ended", "needs_input")
            and update.get("reason") != "cancelled"
        ):
            news = update.get("text") or update["summary"] or update["reason"].replace("_", " ")
            text, key = f"The call to {row.request['to']}: {news}", f"{row.id} {update.get('question_id')}"
            self._store(partial(self.asks.add, text, key))

    def _store(self, write: Callable[[], None]) -> None:
        if self._tasks:
            self._tasks.create_task(_stored(write))
        elif not self._switchboard.settings.only_own_calls:
            self._late.append(write)

    async def store_late_news(self) -> None:
        """That of the calls which were wound up after the desk had closed."""
        while self._late:
            await _stored(self._late.pop(0))


async def _stored(write: Callable[[], None]) -> None:
    try:
        await asyncio.to_thread(write)
    except SQLAlchemyError as error:
        log.error("News for the owner was lost: %s", first_line(error))


async def _why_not(source: Source, event: Event) -> str:
    if event.data.get("is_auto_reply"):
        return "It is an automatic reply."
    if not source.only:
        return ""
    try:
        async with asyncio.timeout(HOOK_TIMEOUT):  # every source's events wait behind it
            return "" if await call_users_function(source.only, event) else "The filter left it out."
    except Exception as error:
        log.exception("The filter of %s failed", source.name)
        return f"The filter failed: {first_line(error)}"


async def _for_ever(step: Callable[[], Awaitable[object]]) -> None:
    told = ""
    while True:
        try:
            await step()
            told = ""
        except Exception as error:  # a database or a mail server may be away for a while
            if told != (told := first_line(error)):
                log.error("Work between calls is held up: %s", told)
            await asyncio.sleep(AFTER_A_FAULT)
