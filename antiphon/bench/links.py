"""The ways to reach a Realtime server. Each carries audio and events, and keeps no time."""

import asyncio
import base64
import json
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Protocol
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import av
from aiortc import MediaStreamTrack, RTCSessionDescription
from pydantic import SecretStr
from websockets.asyncio.client import ClientConnection, connect

from antiphon.audio.samples import RATE, Audio, Resampler, from_pcm16, to_frame, to_pcm16
from antiphon.models.runtime.endpoint import is_loopback
from antiphon.transport.ice import peer_connection, shorten_jitter_buffer

Message = dict[str, Any]
OnAudio = Callable[[Audio], None]
OnEvent = Callable[[Message], None]

http = build_opener(ProxyHandler({}))  # a proxy would add its own delay to every figure


class Link(Protocol):
    # True where the agent's audio is one endless stream, silence included, that events cannot flush.
    continuous: bool

    async def open(self) -> None: ...

    async def receive(self) -> None:
        """Delivers what the server sends, until the call ends."""

    async def send_audio(self, frame: Audio) -> None: ...

    async def send(self, event: Message) -> None: ...

    async def close(self) -> None: ...


class WebSocketLink:
    continuous = False

    def __init__(self, url: str, on_audio: OnAudio, on_event: OnEvent, key: SecretStr | None = None) -> None:
        self._url, self._on_audio, self._on_event = _route(url, "/v1/realtime"), on_audio, on_event
        self._headers = authorisation(key)
        self._socket: ClientConnection | None = None

    async def open(self) -> None:
        address = "ws" + self._url.removeprefix("http")
        self._socket = await connect(
            address, additional_headers=self._headers, compression=None, proxy=None, max_size=None
        )

    async def receive(self) -> None:
        assert self._socket
        async for text in self._socket:
            event = json.loads(text)
            # Many servers still use the names from before GA.
            event["type"] = event["type"].replace("response.audio", "response.output_audio")
            if event["type"] == "response.output_audio.delta":
                self._on_audio(decoded(event["delta"]))
            else:
                self._on_event(event)

    @staticmethod
    def encode(frame: Audio) -> str:
        return json.dumps({"type": "input_audio_buffer.append", "audio": encoded(frame)})

    async def send_audio(self, frame: Audio) -> None:
        await self.send_encoded(self.encode(frame))

    async def send(self, event: Message) -> None:
        await self.send_encoded(json.dumps(event))

    async def send_encoded(self, message: str) -> None:
        assert self._socket
        await self._socket.send(message)

    async def vanish(self) -> None:
        assert self._socket
        self._socket.transport.abort()

    async def close(self) -> None:
        if self._socket:
            await self._socket.close()


class Microphone(MediaStreamTrack):
    """Hands aiortc ready Opus packets, since its own stereo encoder costs several times the CPU."""

    kind = "audio"

    def __init__(self) -> None:
        super().__init__()
        self._packets: asyncio.Queue[Any] = asyncio.Queue()
        self._samples = 0
        self._opus = av.CodecContext.create("libopus", "w")
        self._opus.sample_rate, self._opus.layout, self._opus.format = RATE, "mono", "flt"
        self._opus.bit_rate, self._opus.time_base = 32_000, Fraction(1, RATE)
        self._opus.options = {"application": "voip", "compression_level": "3"}

    def push(self, audio: Audio) -> None:
        frame = to_frame(audio, RATE)
        frame.pts, frame.time_base = self._samples, Fraction(1, RATE)
        for packet in self._opus.encode(frame):
            packet.pts, packet.time_base = self._samples, Fraction(1, RATE)
            self._packets.put_nowait(packet)
        self._samples += len(audio)

    async def recv(self) -> Any:
        return await self._packets.get()


class WebRTCLink:
    continuous = True

    def __init__(self, url: str, on_audio: OnAudio, on_event: OnEvent, key: SecretStr | None = None) -> None:
        self._url, self._on_audio = _route(url, "/v1/realtime/calls"), on_audio
        self._headers = {"Content-Type": "application/sdp"} | authorisation(key)
        on_loopback = is_loopback(urlsplit(url).hostname)
        self._peer = peer_connection("127.0.0.1" if on_loopback else "0.0.0.0")
        self._microphone = Microphone()
        self._receiver = self._peer.addTransceiver(self._microphone).receiver
        shorten_jitter_buffer(self._receiver)
        self._channel = self._peer.createDataChannel("oai-events")
        self._channel.on("message", lambda text: on_event(json.loads(text)))

    async def open(self) -> None:
        opened = asyncio.Event()
        self._channel.on("open", opened.set)
        await self._peer.setLocalDescription(await self._peer.createOffer())
        offer = self._peer.localDescription.sdp.encode()
        request = Request(self._url, offer, self._headers)
        with await asyncio.to_thread(http.open, request, timeout=10) as answer:
            await self._peer.setRemoteDescription(RTCSessionDescription(answer.read().decode(), "answer"))
        await opened.wait()

    async def receive(self) -> None:
        resampler = Resampler(RATE)
        while True:
            frame = await self._receiver.track.recv()
            assert isinstance(frame, av.AudioFrame)
            self._on_audio(resampler.convert(frame))

    async def send_audio(self, frame: Audio) -> None:
        self._microphone.push(frame)

    async def send(self, event: Message) -> None:
        self._channel.send(json.dumps(event))

    async def vanish(self) -> None:
        """Closes the sockets first, so that no goodbye can be sent."""
        await self._receiver.transport.transport.stop()

    async def close(self) -> None:
        await self._peer.close()


def _route(url: str, path: str) -> str:
    """A route of the server at `url`, which keeps its query, and its path if that ends in /realtime."""
    root, _, query = url.partition("?")
    path = path.removeprefix("/v1/realtime") if root.endswith("/realtime") else path
    return f"{root}{path}?{query}{'&' * bool(query)}antiphon=1"


def encoded(audio: Audio) -> str:
    return base64.b64encode(to_pcm16(audio)).decode()


def decoded(audio: str) -> Audio:
    return from_pcm16(base64.b64decode(audio))


def authorisation(key: SecretStr | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}


MakeLink = Callable[[str, OnAudio, OnEvent, SecretStr | None], Link]
LINKS: dict[str, MakeLink] = {"ws": WebSocketLink, "webrtc": WebRTCLink}
