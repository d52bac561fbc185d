"""The way to the telephone network: SIP for URIs and for a trunk's numbers, or else Twilio."""

import importlib.util
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from antiphon.errors import AntiphonError, needs_extra
from antiphon.settings.carriers import CarrierSettings
from antiphon.transport.line import NUMBER, DeadLine, Line, LineEnd
from antiphon.transport.sip.address import is_dialable, route_to

if TYPE_CHECKING:
    from antiphon.transport.sip.carrier import SipCarrier
    from antiphon.transport.twilio.carrier import TwilioCarrier


class Carriers:
    def __init__(self, settings: CarrierSettings, on_incoming: Callable[[Line], bool]) -> None:
        self._settings, self._on_incoming = settings, on_incoming
        self.twilio: TwilioCarrier | None = None
        if settings.twilio_account:
            _require("twilio", extra="twilio")
            from antiphon.transport.twilio import carrier

            self.twilio = carrier.TwilioCarrier(settings, on_incoming)

    @cached_property
    def sip(self) -> "SipCarrier":
        _require("baresip", extra="sip")
        from antiphon.transport.sip.carrier import SipCarrier

        return SipCarrier(self._settings, self._on_incoming)

    def check(self, target: str) -> None:
        """Raises AntiphonError if nothing could carry a call to `target`."""
        self._carrier_for(target)

    async def dial(self, target: str, *, ring_for: float) -> Line:
        try:
            return await self._carrier_for(target).dial(target, ring_for=ring_for)
        except AntiphonError as error:
            reason = "no_carrier" if is_dialable(target) else "bad_number"
            return DeadLine(target, LineEnd("failed", reason, detail=str(error)))

    async def close(self) -> None:
        if "sip" in vars(self):
            await self.sip.close()
        if self.twilio:
            await self.twilio.close()

    def _carrier_for(self, target: str) -> "SipCarrier | TwilioCarrier":
        if self.twilio and goes_by_twilio(target, self._settings):
            return self.twilio
        route_to(target, self._settings)
        return self.sip


def goes_by_twilio(target: str, settings: CarrierSettings) -> bool:
    return bool(settings.twilio_account and not settings.sip_trunk and NUMBER.fullmatch(target))


@asynccontextmanager
async def open_carrier(
    settings: CarrierSettings, on_incoming: Callable[[Line], bool]
) -> AsyncIterator[Carriers]:
    """`on_incoming` is given each ringing line. It returns True to have it answered, or False for busy."""
    _check_sip_settings(settings)
    carriers = Carriers(settings, on_incoming)
    try:
        if settings.sip_allow or settings.sip_register:
            await carriers.sip.listen()
        yield carriers
    finally:
        await carriers.close()


async def check_trunk(settings: CarrierSettings) -> str | None:
    """What is wrong with the SIP trunk, and how to mend it. It places no call."""
    # A free port, in case a server is running. A trunk that takes no registrations still shows that it is up.
    address = settings.sip_listen and settings.sip_listen.rpartition(":")[0] + ":0"
    probing = {"sip_listen": address, "sip_register": True, "twilio_account": None}
    carriers = Carriers(settings.model_copy(update=probing), lambda line: False)
    try:
        _check_sip_settings(settings)
        if settings.sip_trunk:
            await carriers.sip.register(refusal_matters=settings.sip_register)
    except AntiphonError as error:
        return str(error)
    finally:
        await carriers.close()
    return None


async def check_twilio(settings: CarrierSettings) -> None:
    """Raises AntiphonError for an account that could carry no call. It places none."""
    _require("twilio", extra="twilio")
    from antiphon.transport.twilio.api import TRIAL, Api

    api = Api(settings)
    try:
        if (await api.account()).get("type") == "Trial":
            raise AntiphonError(TRIAL)
    finally:
        await api.close()


def _check_sip_settings(settings: CarrierSettings) -> None:
    if (settings.sip_register or settings.sip_password) and not settings.sip_trunk:
        raise AntiphonError("sip_password and sip_register are for a trunk: set sip_trunk too")
    if settings.sip_allow and not (settings.sip_listen or settings.sip_register):
        raise AntiphonError("To be called, set sip_listen (such as 0.0.0.0:5060) or sip_register")


def _require(module: str, *, extra: str) -> None:
    if not importlib.util.find_spec(module):
        raise AntiphonError(needs_extra("This", extra))
