"""baresip, configured from our settings. A process can run only one at a time."""

import asyncio
import atexit
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Literal

import certifi
from baresip.call import Call
from baresip.config import Account, Config
from baresip.errors import BaresipError, NoLocalAddressError
from baresip.events import Event, StackEvent
from baresip.runtime import Runtime
from baresip.ua import UserAgent

from antiphon.errors import AntiphonError, first_line
from antiphon.settings.carriers import CarrierSettings
from antiphon.transport.sip.address import Route, host_of
from antiphon.transport.sip.wire import Wire

REGISTER_EVERY = 300
LINGER = 0.2  # for the last BYE or CANCEL to be challenged and sent again


@dataclass
class Stack:
    runtime: Runtime
    trunk: UserAgent
    anonymous: UserAgent  # it has no password, so a stranger's challenge gets no digest to crack
    # A call whose INVITE could not even be sent stays in the stack, and closing would free it twice.
    can_close: bool = True

    async def dial(self, to: Route, attach: Callable[[Call], None]) -> None:
        # The binding starts to listen only once `dial` returns, by when a quick answer has come and gone.
        early: list[StackEvent] = []
        self.runtime.subscribe(early.append)
        try:
            call = await (self.trunk if to.on_trunk else self.anonymous).dial(to.uri)
        except NoLocalAddressError:
            raise AntiphonError(f"{to.host} cannot be reached from our SIP address (sip_listen)") from None
        except BaresipError:
            self.can_close &= not any(event.event is Event.CALL_OUTGOING for event in early)
            raise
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
            _check(settings, interface)
            await runtime.start(_config(settings, interface))
            # A REFER from the other side could make us dial anywhere at our user's cost.
            trunk, anonymous = [
                await UserAgent.create(runtime, account, transfer_policy="reject")
                for account in _accounts(settings, interface)
            ]
        except (BaresipError, OSError, ValueError) as error:
            with suppress(BaresipError):  # it never started
                await runtime.close()
            where = f" on {settings.sip_listen} (sip_listen)" if settings.sip_listen else ""
            raise AntiphonError(f"Cannot start SIP{where}: {first_line(error)}") from error
        for agent in trunk, anonymous:
            agent.on_incoming(on_incoming)
        stack = Stack(runtime, trunk, anonymous)
        try:
            yield stack
        finally:
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(LINGER)
            if stack.can_close:
                await runtime.close()
            else:
                atexit.unregister(runtime._forced_teardown)


def interface_for(host: str | None, settings: CarrierSettings) -> str | None:
    """The address to bind, or None for all. The stack leaves loopback out unless it is the only one."""
    if settings.sip_listen and (listen := host_of(settings.sip_listen)) not in ("0.0.0.0", "::"):
        return listen
    if not host:
        return None
    with suppress(ValueError):
        return ("127.0.0.1" if "." in host else "::1") if ip_address(host).is_loopback else None
    return "127.0.0.1" if host == "localhost" else None


def _check(settings: CarrierSettings, interface: str | None) -> None:
    """The stack would start without a word, and then trust any certificate or listen nowhere."""
    if settings.sip_password and {'"', "\\"} & set(settings.sip_password.get_secret_value()):
        raise AntiphonError("sip_password cannot hold a double quote or a backslash")
    if settings.sip_ca_file:
        try:
            ssl.create_default_context(cafile=settings.sip_ca_file)
        except OSError as error:
            raise AntiphonError(f"Cannot read sip_ca_file as PEM: {first_line(error)}") from None
    if interface:
        with socket.socket(socket.AF_INET6 if ":" in interface else socket.AF_INET) as probe:
            probe.bind((interface, 0))


def _config(settings: CarrierSettings, interface: str | None) -> Config:
    jitter = settings.sip_jitter_ms
    lines = {
        "sip_listen": settings.sip_listen,
        # Without a file of authorities, the stack accepts any certificate.
        "sip_cafile": settings.sip_ca_file or certifi.where(),
        "sip_verify_server": "yes",
        "sip_certificate": settings.sip_certificate,
        "dns_getaddrinfo": "yes",
        "dns_fallback": "127.0.0.1:53",  # always routable, so an offline lookup leaves `can_close` true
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
        registrar=settings.sip_proxy and f"{settings.sip_proxy};transport={settings.sip_transport}",
        reg_interval=REGISTER_EVERY if settings.sip_register else 0,
        transport=settings.sip_transport,
        dtmf_mode="auto",
        extra_params=(*media, "catchall=yes"),
    )
    # An account takes calls on its own transport only. With TLS, no other should.
    other: Literal["udp", "tcp"] = "tcp" if settings.sip_transport == "udp" else "udp"
    options = (*media, *["catchall=yes"] * (settings.sip_transport != "tls"))
    return [
        trunk,
        Account(
            "antiphon", here, "", reg_interval=0, transport=other, dtmf_mode="auto", extra_params=options
        ),
    ]
