"""Every change to the internals of aiortc and aioice, which is why their versions are pinned."""

import asyncio
import socket
from contextvars import ContextVar
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any

import aioice.ice
from aiortc import RTCConfiguration, RTCPeerConnection, RTCRtpReceiver, RTCSessionDescription
from aiortc.jitterbuffer import MAX_MISORDER, JitterFrame
from aiortc.rtp import RtpPacket
from aiortc.sdp import SessionDescription

Address = IPv4Address | IPv6Address

REORDER_PACKETS = 2  # how many packets may overtake one before it counts as lost

_bind_address: ContextVar[Address] = ContextVar("bind_address")
_interface_addresses = aioice.ice.get_host_addresses


def _host_addresses(use_ipv4: bool, use_ipv6: bool) -> list[str]:
    address = _bind_address.get(None)
    if address is None:  # someone else's connection in this process
        return _interface_addresses(use_ipv4, use_ipv6)
    if address.is_unspecified:
        return [*_interface_addresses(use_ipv4, address.version == 6), "127.0.0.1"]
    return [str(address)]


# aioice has no setting for the bind address, and skips loopback.
aioice.ice.get_host_addresses = _host_addresses
# Notice a peer that vanished in about 6 s, not 33.
aioice.ice.CONSENT_INTERVAL = 1
aioice.ice.CONSENT_FAILURES = 4


def peer_connection(host: str) -> RTCPeerConnection:
    """A connection that uses no STUN server and listens only on `host`."""
    return _BoundConnection(host)


def shorten_jitter_buffer(receiver: RTCRtpReceiver) -> None:
    """aiortc's audio buffer holds 80 ms, and stalls for 260 ms when a packet is lost."""
    receiver._RTCRtpReceiver__jitter_buffer = ReorderBuffer()  # type: ignore[attr-defined]


class ReorderBuffer:
    """Releases each audio packet as it arrives, and waits only while an earlier one is missing."""

    def __init__(self) -> None:
        self._next: int | None = None
        self._held: dict[int, RtpPacket] = {}

    def add(self, packet: RtpPacket, retransmitted: bool = False) -> tuple[bool, list[JitterFrame]]:
        if self._next is None:
            self._next = packet.sequence_number
        ahead = (packet.sequence_number - self._next + 0x8000) % 0x10000 - 0x8000
        if abs(ahead) >= MAX_MISORDER:  # a long outage, or the sender started again
            self._next, self._held, ahead = packet.sequence_number, {}, 0
        if ahead >= 0:
            self._held[self._next + ahead] = packet

        if len(self._held) > REORDER_PACKETS:
            self._next = min(self._held)
        frames = []
        while ready := self._held.pop(self._next, None):
            self._next += 1
            if ready.payload:  # an empty packet would tell the decoder that the stream is over
                frames.append(JitterFrame(ready.payload, ready.timestamp))
        return False, frames


class _BoundConnection(RTCPeerConnection):
    def __init__(self, host: str) -> None:
        super().__init__(RTCConfiguration(iceServers=[]))
        self._host = host
        self._connecting: set[asyncio.Task[Any]] = set()

    async def setLocalDescription(self, sessionDescription: RTCSessionDescription | None = None) -> None:
        token = _bind_address.set(await _resolve(self._host))
        try:
            await super().setLocalDescription(sessionDescription)
        finally:
            _bind_address.reset(token)

    async def setRemoteDescription(self, sessionDescription: RTCSessionDescription) -> None:
        local = await _resolve(self._host)
        description = SessionDescription.parse(sessionDescription.sdp)
        for media in description.media:
            media.ice_candidates = [c for c in media.ice_candidates if _may_send(local, c.ip)]
            # Even with no candidate left, the peer's own checks will show where it is.
            media.ice_candidates_complete = False
        await super().setRemoteDescription(RTCSessionDescription(str(description), sessionDescription.type))

    async def close(self) -> None:
        # First, or a handshake that ends meanwhile starts consent checks that never stop.
        for task in self._connecting:
            task.cancel()
        await super().close()
        await asyncio.gather(*self._connecting, return_exceptions=True)

    async def _RTCPeerConnection__connect(self) -> None:
        """aiortc runs this in tasks that it forgets, so they would outlive `close`."""
        if task := asyncio.current_task():
            self._connecting.add(task)
        await super()._RTCPeerConnection__connect()  # type: ignore[misc]


async def _resolve(host: str) -> Address:
    try:
        return ip_address(host)
    except ValueError:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, family=socket.AF_INET)
        return ip_address(found[0][4][0])


def _may_send(local: Address, host: str) -> bool:
    try:
        remote = ip_address(host)
    except ValueError:  # a .local name, which would cost a second of multicast look-up
        return False
    return remote.is_loopback or not local.is_loopback
