"""One server process's parts, and the order in which they open and close."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext

from antiphon.agent import Agent
from antiphon.errors import AntiphonError
from antiphon.models.registry import Models
from antiphon.phone.dialler import Dialler
from antiphon.pipeline.call import Call
from antiphon.pipeline.switchboard import Switchboard
from antiphon.records.store import Records
from antiphon.server.monitoring import Monitor
from antiphon.settings import Settings
from antiphon.unattended.desk import Desk


class Worker:
    """Making one touches nothing. `url` is where other workers reach this one."""

    def __init__(self, agent: Agent, settings: Settings, url: str | None = None) -> None:
        self.switchboard = Switchboard(agent, settings, self._follow)
        self.records = Records(settings, url, self.switchboard.calls)
        self.monitor = Monitor(settings, self.records)
        self.dialler = Dialler(self.switchboard, self.records.engine)
        self.desk = Desk(self.switchboard, self.dialler, self.records.engine)
        self.switchboard.is_kept = self.records.is_kept
        self.is_open = False

    @asynccontextmanager
    async def open(
        self, models: Models | None = None, serving: AbstractAsyncContextManager[None] | None = None
    ) -> AsyncIterator[None]:
        """`serving` begins before the models are warm, and ends, with its calls, before they close."""
        if self.is_open:
            raise AntiphonError("This application has been started already: mount it once, with one lifespan")
        self.is_open = True
        try:
            with self.records, self.monitor:
                async with AsyncExitStack() as warm, serving or nullcontext():
                    await warm.enter_async_context(self.switchboard.open(models))
                    warm.push_async_callback(self.desk.store_late_news)
                    # They close first, so that event streams get their last event.
                    async with self.dialler.open(), self.desk.open():
                        yield
        finally:
            self.is_open = False

    def _follow(self, call: Call) -> None:
        for follower in self.monitor, self.records, self.dialler, self.desk:
            follower.follow(call)
