import aioice
import pytest
from aiortc import RTCSessionDescription
from aiortc.rtp import RtpPacket
from aiortc.sdp import SessionDescription

from antiphon.transport import ice


async def offer_from(host):
    connection = ice.peer_connection(host)
    connection.addTransceiver("audio")
    await connection.setLocalDescription()
    sdp = connection.localDescription.sdp
    await connection.close()
    return sdp


@pytest.mark.parametrize(
    ("host", "addresses"),
    [("127.0.0.1", ["127.0.0.1"]), ("localhost", ["127.0.0.1"]), ("0.0.0.0", ["127.0.0.1", "127.0.0.1"])],
)
async def test_candidates_are_gathered_on_the_bind_address(host, addresses, monkeypatch):
    monkeypatch.setattr(ice, "get_host_addresses", lambda *_: ["127.0.0.1"])
    [audio] = SessionDescription.parse(await offer_from(host)).media
    assert [(c.ip, c.type) for c in audio.ice_candidates] == [(address, "host") for address in addresses]


async def test_other_users_of_aioice_keep_its_behaviour():
    connection = aioice.Connection(ice_controlling=True)
    [candidate] = await connection.get_component_candidates(1, ["127.0.0.2"])
    await connection.close()
    assert candidate.host == "127.0.0.2"


async def test_on_loopback_only_loopback_candidates_are_kept():
    unwanted = ["192.0.2.1", "2001:db8::1", "0a1b.local"]
    lines = "".join(f"a=candidate:1 1 udp 1 {host} 9 typ host\r\n" for host in unwanted)
    offer = await offer_from("127.0.0.1")
    connection = ice.peer_connection("127.0.0.1")
    # With no local description there is no socket, so nothing is sent even if the filter is broken.
    await connection.setRemoteDescription(
        RTCSessionDescription(offer.replace("a=end-of-candidates\r\n", lines), "offer")
    )
    kept = connection.getReceivers()[0].transport.transport.getRemoteCandidates()
    await connection.close()
    [own] = SessionDescription.parse(offer).media[0].ice_candidates
    assert [(c.ip, c.port) for c in kept] == [(own.ip, own.port)]


async def test_the_attribute_that_holds_the_jitter_buffer_still_exists():
    connection = ice.peer_connection("127.0.0.1")
    receiver = connection.addTransceiver("audio").receiver
    before = set(vars(receiver))
    ice.shorten_jitter_buffer(receiver)
    assert set(vars(receiver)) == before
    await connection.close()


@pytest.mark.parametrize(
    ("arrivals", "released"),
    [
        pytest.param([1, 2, 3], [[1], [2], [3]], id="in order, nothing waits"),
        pytest.param([1, 3, 2, 4], [[1], [], [2, 3], [4]], id="swapped"),
        pytest.param([1, 3, 4, 5, 6], [[1], [], [], [3, 4, 5], [6]], id="a loss leaves no lasting delay"),
        pytest.param([1, 3, 4, 5, 2, 5, 6], [[1], [], [], [3, 4, 5], [], [], [6]], id="late and doubled"),
        pytest.param([65534, 0, 65535, 1], [[65534], [], [65535, 0], [1]], id="numbers wrap"),
        pytest.param([5000, 7, 8], [[5000], [7], [8]], id="the sender starts again"),
    ],
)
def test_reorder_buffer(arrivals, released):
    buffer = ice.ReorderBuffer()
    packets = [RtpPacket(sequence_number=n, timestamp=n, payload=b"x") for n in arrivals]
    assert [[frame.timestamp for frame in buffer.add(packet)[1]] for packet in packets] == released


def test_padding_packets_never_reach_the_decoder():
    assert ice.ReorderBuffer().add(RtpPacket(payload=b"")) == (False, [])
