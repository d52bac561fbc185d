"""SIP calls in and out. The stack starts when it is first needed."""

import asyncio
import logging
import re
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from typing import Any

from baresip.call import Call
from baresip.errors import BaresipError, RegistrationError
from baresip.events import Event, StackEvent

from antiphon.errors import AntiphonError
from antiphon.settings.carriers import CarrierSettings
from antiphon.transport.line import Line
from antiphon.transport.sip.address import route_to, trunk_host
from antiphon.transport.sip.line import SipLine, connection_problem
from antiphon.transport.sip.stack import Stack, interface_for, run_stack
from antiphon.transport.sip.wire import Wire

log = logging.getLogger(__name__)


class SipCarrier:
    def __init__(self, settings: CarrierSettings, on_incoming: Callable[[Line], bool]) -> None:
        self._settings, self._on_incoming = settings, on_incoming
        self._wire = Wire(settings.sip_allow)
        self._stack: Stack | None = None
        self._interface: str | None = None
        self._listening = False
        self._starting = asyncio.Lock()
        self._exits = AsyncExitStack()
        self._lines: set[SipLine] = set()
        self._tasks: set[asyncio.Task[None]] = set()

    async def listen(self) -> None:
        """Starts now and stays up, to be called. A registration that fails is logged, and tried again."""
        all_local = self._settings.sip_allow and all(peers.is_loopback for peers in self._settings.sip_allow)
        stack = await self._start_for(trunk_host(self._settings) or ("localhost" if all_local else ""))
        self._listening = True
        stack.trunk.on(_log_failed_registration)
        if self._settings.sip_register:
            self._spawn(self._register_quietly())

    async def register(self, *, refusal_matters: bool = True) -> None:
        stack = await self._start_for(trunk_host(self._settings))
        try:
            await stack.trunk.register(timeout=self._settings.line_timeout)
        except RegistrationError as error:
            if not error.status:
                raise AntiphonError(connection_problem(error.reason or "no reply")) from error
            if refusal_matters or (error.status in (401, 407) and self._settings.sip_password):
                advice = "check sip_user, sip_auth_user and sip_password"
                raise AntiphonError(f"The trunk refused to register us ({error.status}): {advice}") from error

    async def dial(self, target: str, *, ring_for: float) -> Line:
        to, line = route_to(target, self._settings), SipLine(target, self._settings, self._wire)

        async def connect() -> None:
            stack = await self._start_for(to.host)
            if not line.end:
                self._lines.add(line)
                await stack.dial(to, line.attach)

        self._spawn(self._carry(line, connect, ring_for))
        return line

    async def close(self) -> None:
        await asyncio.gather(*(line.hang_up() for line in self._lines))
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._exits.aclose()

    async def _start_for(self, host: str) -> Stack:
        async with self._starting:
            interface = interface_for(host, self._settings)
            # One stack cannot reach both loopback and the network, so an idle one changes sides.
            idle = not self._lines and not self._listening
            if not self._stack or (interface != self._interface and idle and self._stack.can_close):
                self._stack, self._interface = None, interface
                await self._exits.aclose()
                running = run_stack(self._settings, interface, self._wire, self._ring)
                self._stack = await self._exits.enter_async_context(running)
            return self._stack

    async def _register_quietly(self) -> None:
        with suppress(AntiphonError):
            await self.register()

    def _ring(self, call: Call) -> None:
        caller = re.sub(r"^\w+:|[@;].*", "", call.peer or "")
        line = SipLine(caller, self._settings, self._wire)
        line.move_to("ringing")
        line.attach(call)
        self._lines.add(line)

        async def connect() -> None:
            allowed = await self._wire.came_from_allowed_peer(call.call_id)
            if allowed and not line.end and self._on_incoming(line):
                return await call.answer()
            with suppress(BaresipError):
                await call.reject()
            raise AntiphonError("The call was refused")

        self._spawn(self._carry(line, connect, self._settings.line_timeout))

    async def _carry(
        self, line: SipLine, connect: Callable[[], Coroutine[Any, Any, None]], ring_for: float
    ) -> None:
        try:
            await line.run(connect, ring_for)
        except Exception:
            log.exception("A SIP call failed")
        finally:
            self._lines.discard(line)

    def _spawn(self, job: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(job)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _log_failed_registration(event: StackEvent) -> None:
    if event.event is Event.REGISTER_FAIL:
        log.warning("SIP registration failed (%r). `antiphon doctor` checks the trunk", event.text)
