"""What the stack's events leave out, read from its trace: who really sent a call, and who has replied."""

import asyncio
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ipaddress import IPv4Network, IPv6Network, ip_address

# The first line is the stack's own, from the socket. The rest is the sender's.
RECEIVED = re.compile(r"RX \w+ \[?(?P<source>\S+?)\]?:\d+ -> \S+\n(?:INVITE |SIP/2\.0 (?P<status>\d{3}))")
CALL_ID = re.compile(r"^(?:call-id|i)[ \t]*:\s*(\S+)", re.IGNORECASE | re.MULTILINE)
REMEMBERED = 1000


class Wire(logging.Handler):
    def __init__(self, allowed: Sequence[IPv4Network | IPv6Network]) -> None:
        super().__init__()
        self.statuses: dict[str, int | None] = {}  # our calls, and the last status that each was sent
        self._allowed = allowed
        self._invited: dict[str, None] = {}  # the Call-IDs of the latest INVITEs from allowed peers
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

    async def came_from_allowed_peer(self, call_id: str | None) -> bool:
        # The trace comes by another thread, and may trail the event.
        for _ in range(100 if self._allowed else 0):
            if call_id in self._invited:
                del self._invited[call_id]
                return True
            await asyncio.sleep(0.01)
        return False

    def emit(self, record: logging.LogRecord) -> None:
        self._loop.call_soon_threadsafe(self._read, record.getMessage())

    def _read(self, text: str) -> None:
        message, call_id = RECEIVED.match(text), CALL_ID.search(text)
        if not message or not call_id:
            return
        if message["status"]:
            if call_id[1] in self.statuses:
                self.statuses[call_id[1]] = int(message["status"])
        elif any(ip_address(message["source"]) in network for network in self._allowed):
            self._invited[call_id[1]] = None
            if len(self._invited) > REMEMBERED:
                del self._invited[next(iter(self._invited))]
