"""SIP addresses. Only these forms go on the wire, so that no text of a user's can become a header."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from antiphon.errors import AntiphonError
from antiphon.settings.carriers import HOST, USER, CarrierSettings
from antiphon.transport.line import NUMBER

# No escapes, headers or parameters such as maddr, which would hide where the call really goes.
URI = re.compile(
    rf"sip(?P<secure>s)?:(?P<user_at>(?P<user>{USER})@)?(?P<place>(?P<host>{HOST})(:(?P<port>[0-9]{{1,5}}))?)"
    r"(;user=phone|;transport=(?P<transport>udp|tcp|tls))*",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class Route:
    uri: str
    host: str  # the first hop
    on_trunk: bool  # only the trunk is ever shown our credentials


def host_of(place: str) -> str:
    """Of "host", "host:port" or "[v6]:port"."""
    try:
        return urlsplit(f"//{place}").hostname or ""
    except ValueError:
        raise AntiphonError(f"{place!r} is not a host name or an address") from None


def trunk_host(settings: CarrierSettings) -> str:
    return host_of(settings.sip_proxy or settings.sip_trunk or "")


def is_dialable(target: str) -> bool:
    uri = URI.fullmatch(target)
    return 0 < int(uri["port"] or 5060) < 65536 if uri else bool(NUMBER.fullmatch(target))


def route_to(target: str, settings: CarrierSettings) -> Route:
    """Where a number or a sip: URI leads."""
    if NUMBER.fullmatch(target):
        if not settings.sip_trunk:
            raise AntiphonError("Calling a number needs a carrier: set sip_trunk or twilio_account")
        target = f"sip:{target}@{settings.sip_trunk}"
    if not is_dialable(target) or not (uri := URI.fullmatch(target)):
        raise AntiphonError(f"{target!r} is not a number or a URI like sip:user@host:5060;transport=tcp")
    place, trunk = uri["place"].lower(), (settings.sip_trunk or "").lower()
    on_trunk = place.removesuffix(":5060") == trunk.removesuffix(":5060")
    usual = settings.sip_transport if on_trunk else "udp"
    transport = "tls" if uri["secure"] or usual == "tls" else (uri["transport"] or usual).lower()
    host = trunk_host(settings) if on_trunk else host_of(place)
    return Route(f"sip:{uri['user_at'] or ''}{place};transport={transport}", host, on_trunk)
