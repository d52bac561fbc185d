"""One attempt at a placed call, from dialling to the report."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import sqlalchemy as sql

from antiphon.errands.errand import Errand, Report
from antiphon.errors import AntiphonError
from antiphon.phone.call_control import CallControl
from antiphon.phone.destinations import destination
from antiphon.phone.errand_call import ErrandCall
from antiphon.phone.lines import call_on
from antiphon.phone.progress import Progress
from antiphon.pipeline.call import Call
from antiphon.pipeline.switchboard import Switchboard
from antiphon.records.placed import is_late
from antiphon.transport.line import Carrier, Line

log = logging.getLogger(__name__)

Control = Callable[[Call, Progress, Line], CallControl]


class Attempt:
    def __init__(self, row: sql.Row[Any], progress: Progress) -> None:
        self.row, self.progress = row, progress
        self._call: Call | None = None
        self._stopped = ""

    def stop(self, reason: str) -> None:
        self._stopped = self._stopped or reason
        if self._call:
            self._call.end(reason)

    def is_worth_another(self, report: Report) -> bool:
        tries_left = self.row.attempts <= self.row.request["retries"]
        return tries_left and report.outcome in ("busy", "no_answer") and self._stopped != "cancelled"

    async def run(self, switchboard: Switchboard, carrier: Carrier, control: Control) -> Report:
        """Whatever happens, there is a report."""
        if is_late(self.row, switchboard.settings):
            return Report("failed", "too_late")
        try:
            return await self._conduct(switchboard, carrier, control)
        except AntiphonError as error:
            return Report("failed", "forbidden", summary=str(error))
        except asyncio.CancelledError:
            return Report("failed", "shutdown")
        except Exception:
            log.exception("%s failed", self.row.id)
            return Report("failed", "error")

    async def _conduct(self, switchboard: Switchboard, carrier: Carrier, control: Control) -> Report:
        row, progress, request, settings = self.row, self.progress, self.row.request, switchboard.settings
        # The rules may have changed since the call was placed.
        target = await asyncio.to_thread(destination, request["to"], settings, by_hand=row.by_hand)
        if self._stopped:
            return Report("failed", self._stopped)
        line = await carrier.dial(target, ring_for=settings.ring_for)
        call = self._call = call_on(line, {"to": target}, row.id)
        if self._stopped:
            call.end(self._stopped)
        call.subscribe(progress.read)
        line.watchers.append(progress.line_moved)
        progress.line_moved(line.state)
        errand = ErrandCall(
            switchboard, call, line, Errand(request["goal"], request["context"], request["fields"])
        )
        (controls := control(call, progress, line)).errand = errand
        if settings.owner_number:
            call.subscribe(partial(controls.three_way.join_on_demand, errand))
        with switchboard.listing(call):  # until it has been summed up
            return await errand.run()
