"""What the stack leaves out, made up from its trace: who really sent a call, who replied, and lost ACKs."""

import asyncio
import logging
import re
import socket
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_address

log = logging.getLogger(__name__)

# The first line is the stack's own, from the socket. The rest is the sender's.
TRACED = re.compile(
    r"(?P<way>RX|TX) (?P<transport>\w+) \[?(?P<source>\S+?)\]?:\d+ -> \[?(?P<host>\S+?)\]?:(?P<port>\d+)\n"
    r"(?P<message>(?P<start>INVITE|ACK|SIP/2\.0) (?P<status>\d{3})?.*)",
    re.DOTALL,
)
CALL_ID = re.compile(r"^(?:call-id|i)[ \t]*:\s*(\S+)", re.IGNORECASE | re.MULTILINE)
SEQUENCE = re.compile(r"^cseq[ \t]*:\s*(\d+)\s+(?:INVITE|ACK)", re.IGNORECASE | re.MULTILINE)
REMEMBERED = 1000


@dataclass
class _Dialog:
    admitted: bool = False
    replied: bool = False
    ack: re.Match[str] | None = None


class Wire(logging.Handler):
    def __init__(self, allowed: Sequence[IPv4Network | IPv6Network]) -> None:
        super().__init__()
        self._allowed = allowed
        self._dialogs: dict[str | None, _Dialog] = {}  # by Call-ID. A stranger's INVITE adds none
        self._strangers: deque[str] = deque(maxlen=100)  # their Call-IDs
        self._logged: set[str] = set()
        self._loop = asyncio.get_running_loop()

    @contextmanager
    def watching(self) -> Iterator[None]:
        trace = logging.getLogger("baresip.native.sip")
        trace.setLevel(logging.DEBUG)
        trace.propagate = False  # it holds password digests, SRTP keys and pressed digits
        trace.addHandler(self)
        try:
            yield
        finally:
            trace.removeHandler(self)

    def was_replied_to(self, call_id: str | None) -> bool:
        return call_id in self._dialogs and self._dialogs[call_id].replied

    async def came_from_allowed_peer(self, call_id: str | None) -> bool:
        # The trace comes by another thread, and may trail the event.
        for _ in range(200):
            if call_id in self._dialogs and self._dialogs[call_id].admitted:
                del self._dialogs[call_id]
                return True
            if call_id in self._strangers:
                break
            await asyncio.sleep(0.01)
        return False

    def emit(self, record: logging.LogRecord) -> None:
        self._loop.call_soon_threadsafe(self._read, record.getMessage())

    def _read(self, text: str) -> None:
        if not (traced := TRACED.match(text)) or not (call_id := CALL_ID.search(text)):
            return
        dialog = self._dialogs.get(call_id[1])
        match traced["way"], traced["start"]:
            case "TX", "INVITE":
                self._dialogs.setdefault(call_id[1], _Dialog())
            case "RX", "INVITE" if any(ip_address(traced["source"]) in peers for peers in self._allowed):
                self._dialogs.setdefault(call_id[1], _Dialog(admitted=True))
            case "RX", "INVITE" if not dialog:
                self._strangers.append(call_id[1])
                if traced["source"] not in self._logged and len(self._logged) < 20:  # scanners never stop
                    self._logged.add(traced["source"])
                    log.warning("Refusing SIP calls from %s, which is not in sip_allow", traced["source"])
            case "TX", "ACK" if dialog and traced["transport"] == "UDP":
                dialog.ack = traced
            case "RX", "SIP/2.0" if dialog:
                dialog.replied = True
                ack = dialog.ack
                if ack and traced["status"] == "200" and SEQUENCE.findall(text) == SEQUENCE.findall(ack[0]):
                    _send_again(ack)
        if len(self._dialogs) > REMEMBERED:
            del self._dialogs[next(iter(self._dialogs))]


def _send_again(ack: re.Match[str]) -> None:
    """The stack's own repeat of an ACK is an empty datagram, so a lost one would end the call after 32 s."""
    family = socket.AF_INET6 if ":" in ack["host"] else socket.AF_INET
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as sender:
        sender.setblocking(False)
        sender.bind((ack["source"], 0))
        sender.sendto(f"{ack['message']}\r\n\r\n".encode(), (ack["host"], int(ack["port"])))
