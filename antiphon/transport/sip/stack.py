"""baresip, configured from our settings. A process can run only one at a time."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_address

import certifi
from baresip.call import Call
from baresip.config import Account, Config
from baresip.errors import BaresipError
from baresip.events import StackEvent
from baresip.runtime import Runtime
from baresip.ua import UserAgent

from antiphon.errors import AntiphonError, first_line
from antiphon.settings.carriers import CarrierSettings
from antiphon.transport.sip.address import Destination, host_of
from antiphon.transport.sip.wire import Wire

REGISTER_EVERY = 300
LINGER = 0.2  # for the last BYE or CANCEL to be challenged and sent again


@dataclass(frozen=True)
class Stack:
    runtime: Runtime
    trunk: UserAgent
    anonymous: UserAgent  # it has no password, so a stranger's challenge gets no digest to crack

    async def dial(self, to: Destination, attach: Callable[[Call], None]) -> None:
        # The binding starts to listen only once `dial` returns, by when a quick answer has come and gone.
        early: list[StackEvent] = []
        self.runtime.subscribe(early.append)
        try:
            call = await (self.trunk if to.on_trunk else self.anonymous).dial(to.uri)
        finally:
            self.runtime.unsubscribe(early.append)
        attach(call)
        for event in early:
            call._on_stack_event(event)


@asynccontextmanager
async def run_stack(
    settings: CarrierSettings, interface: str | None, wire: Wire, on_incoming: Callable[[Call], None]
) -> AsyncIterator[Stack]:
    logging.getLogger("baresip").setLevel(logging.CRITICAL)  # its errors reach the user as outcomes
    runtime = Runtime()
    with wire.watching():
        try:
            accounts = _accounts(settings, interface)
            await runtime.start(_config(settings, interface))
        except ValueError as error:
            problem = "sip_password cannot hold quotes or backslashes" if "password" in str(error) else error
            raise AntiphonError(f"Bad SIP settings: {problem}") from None
        except BaresipError as error:
            where = f" on {settings.sip_listen} (sip_listen)" if settings.sip_listen else ""
            raise AntiphonError(f"Cannot start SIP{where}: {first_line(error)}") from error
        try:
            # A REFER from the other side could make us dial anywhere at our user's cost.
            agents = [await UserAgent.create(runtime, each, transfer_policy="reject") for each in accounts]
            for agent in agents:
                agent.on_incoming(on_incoming)
            yield Stack(runtime, *agents)
        finally:
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(LINGER)
            await runtime.close()


def interface_for(host: str | None, settings: CarrierSettings) -> str | None:
    """The address to bind, or None for all. The stack leaves loopback out unless it is the only one."""
    if settings.sip_listen and (listen := host_of(settings.sip_listen)) not in ("0.0.0.0", "::"):
        return listen
    if not host:
        return None
    with suppress(ValueError):
        return ("127.0.0.1" if "." in host else "::1") if ip_address(host).is_loopback else None
    return "127.0.0.1" if host == "localhost" else None


def _config(settings: CarrierSettings, interface: str | None) -> Config:
    jitter = settings.sip_jitter_ms
    lines = {
        "sip_listen": settings.sip_listen,
        # Without a file of authorities, the stack accepts any certificate.
        "sip_cafile": settings.sip_ca_file or certifi.where(),
        "sip_verify_server": "yes",
        "sip_certificate": settings.sip_certificate,
        "dns_getaddrinfo": "yes",
        "rtp_ports": settings.sip_rtp_ports,
        "call_hold_other_calls": "no",
        "audio_jitter_buffer_type": "adaptive" if jitter else "off",
        "audio_jitter_buffer_ms": f"{jitter}-{jitter + 100}",
    }
    return Config(
        net_interface=interface,
        max_concurrent_calls=None,
        sip_trace=True,
        rtp_timeout=max(1, round(6 * settings.line_timeout)),
        extra_config_text="".join(f'{name} "{value}"\n' for name, value in lines.items() if value),
    )


def _accounts(settings: CarrierSettings, interface: str | None) -> list[Account]:
    media = ["mediaenc=srtp-mand"] if settings.sip_srtp else []
    if settings.sip_stun:
        media += ["medianat=stun", f"stunserver=stun:{settings.sip_stun}"]
    here = interface if interface and ":" not in interface else "antiphon.invalid"
    trunk = Account(
        settings.sip_user,
        settings.sip_trunk or here,
        settings.sip_password.get_secret_value() if settings.sip_password else "",
        auth_user=settings.sip_auth_user,
        reg_interval=REGISTER_EVERY if settings.sip_register else 0,
        transport=settings.sip_transport,
        dtmf_mode="auto",
        extra_params=(*media, "catchall=yes"),
    )
    return [trunk, Account("antiphon", here, "", reg_interval=0, dtmf_mode="auto", extra_params=tuple(media))]
