"""Moshi and PersonaPlex: full-duplex models behind one WebSocket protocol, with Ogg/Opus both ways."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec
from urllib.parse import urlencode, urlsplit

import numpy as np
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus

from antiphon.audio.samples import RATE
from antiphon.errors import AntiphonError, needs_extra
from antiphon.models.protocols import ModelError
from antiphon.models.runtime.endpoint import Endpoint, Provider, given_for, socket_options
from antiphon.models.speech_to_speech import protocol as up
from antiphon.settings import Settings
from antiphon.voice.speech import Clip

HANDSHAKE, AUDIO, TEXT, ERROR = b"\0", b"\1", b"\2", b"\5"
MOSHI = Provider("ws://127.0.0.1:8998", key_variable="")  # only a proxy in front of it asks for a key
LONGEST_TARGET = 8170  # its server takes a request line of 8,190 bytes
SCHEMES = {"ws": "ws", "wss": "wss", "http": "ws", "https": "wss"}


class Moshi:
    """With a `voice`, it is PersonaPlex, which also takes the agent's instructions."""

    abilities = up.Abilities(owns_turns=True, transcribes=False)

    def __init__(self, voice: str, settings: Settings) -> None:
        self._voice, self._gap_timeout = voice, settings.gap_timeout
        if not find_spec("sphn"):
            raise AntiphonError(needs_extra(self, "moshi"))
        self._endpoint = Endpoint.of(MOSHI, **given_for("duplex", settings))
        url = urlsplit(self._endpoint.url)
        if url.scheme not in SCHEMES or not url.hostname:
            raise AntiphonError("--duplex-url must look like ws://127.0.0.1:8998")
        path = url.path.rstrip("/").removesuffix("/api/chat")
        self._url = f"{SCHEMES[url.scheme]}://{url.netloc}{path}/api/chat"

    def __str__(self) -> str:
        return f"personaplex:{self._voice}" if self._voice else "moshi"

    @asynccontextmanager
    async def connect(self, setup: up.ModelSetup) -> AsyncIterator["MoshiSession"]:
        voice = self._voice if "." in self._voice else f"{self._voice}.pt"
        query = "?" + urlencode({"text_prompt": setup.instructions, "voice_prompt": voice})
        if self._voice and (excess := len(urlsplit(self._url).path + query) - LONGEST_TARGET) > 0:
            raise ModelError(
                f"the instructions are {excess:,} bytes too long for PersonaPlex, which takes them in "
                f"a URL of {LONGEST_TARGET:,}"
            )
        try:
            socket = await connect(
                self._url + query * bool(self._voice),
                additional_headers={"Authorization": f"Bearer {key}"} if (key := self._endpoint.key) else {},
                ping_interval=None,  # The server computes on its event loop, so it may be slow to answer one.
                **socket_options(self._url),
            )
        except InvalidStatus as error:
            raise self._endpoint.refusal("it refused the connection", error.response.status_code) from None
        async with socket:
            if (await socket.recv(decode=False))[:1] != HANDSHAKE:  # earlier audio would lose its headers
                raise ModelError("it did not begin with Moshi's handshake")
            yield MoshiSession(socket, self._gap_timeout)


class MoshiSession:
    def __init__(self, socket: ClientConnection, gap_timeout: float) -> None:
        import sphn

        self._socket, self._gap_timeout = socket, gap_timeout
        self._writer, self._reader = sphn.OpusStreamWriter(RATE), sphn.OpusStreamReader(RATE)

    async def send(self, message: up.ToModel) -> None:
        assert isinstance(message, np.ndarray)
        if pages := self._writer.append_pcm(message):
            await self._socket.send(AUDIO + pages)

    async def receive(self) -> AsyncIterator[up.FromModel]:
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._gap_timeout
        while True:
            async with asyncio.timeout_at(deadline):
                message = await self._socket.recv(decode=False)
            kind, body = message[:1], message[1:]
            if kind == AUDIO and len(audio := self._reader.append_bytes(body)):
                deadline = clock() + self._gap_timeout  # it streams its silence too
                yield Clip(audio)
            elif kind == TEXT:
                yield up.caption(body.decode(errors="replace"))
            elif kind == ERROR:
                raise ModelError(body[:200].decode(errors="replace"))
            elif not kind or kind > b"\6":
                raise ValueError("an unknown kind of message")
