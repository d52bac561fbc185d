"""What OpenAI's two speech protocols share: the SDK's WebSocket, JSON events and base64 audio."""

import base64
import json
import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import openai

from antiphon.audio.samples import RATE, Audio, from_pcm16, to_pcm16
from antiphon.models.protocols import Message, ModelError
from antiphon.models.runtime.endpoint import Endpoint, Given, socket_options
from antiphon.models.runtime.openai_sdk import OpenAIModel
from antiphon.voice.speech import Clip

log = logging.getLogger(__name__)

PCM = {"type": "audio/pcm", "rate": RATE}
Json = dict[str, Any]


class Socket:
    """Events are plain dictionaries: the SDK's typed calls cost milliseconds on each frame of audio."""

    def __init__(self, connection: Any, endpoint: Endpoint) -> None:
        self._connection, self._endpoint = connection, endpoint

    async def send(self, kind: str, **fields: Any) -> None:
        await self._connection.send_raw(json.dumps({"type": kind, **fields}))

    async def send_audio(self, kind: str, audio: Audio) -> None:
        await self.send(kind, audio=base64.b64encode(to_pcm16(audio)).decode())

    async def receive(self) -> Json:
        event: Json = json.loads(await self._connection.recv_bytes())
        return event

    async def wait_for(self, kind: str) -> None:
        while (event := await self.receive())["type"] != kind:
            if event["type"] == "error":
                raise self.failure(event["error"])

    def failure(self, error: Json) -> ModelError:
        status = 401 if error.get("code") == "invalid_api_key" else None
        passes = bool({error.get("code"), error.get("type")} & {"rate_limit_exceeded", "server_error"})
        return self._endpoint.refusal(str(error.get("message") or error.get("code")), status, passes=passes)

    def warn(self, error: Json) -> None:
        """An error in mid-session refuses one event. If it was worse, a close or a stall follows."""
        log.warning("The upstream model reported an error: %s", self.failure(error))


class SocketModel(OpenAIModel):
    def __init__(self, model: str, given: Given) -> None:
        super().__init__(model, **given | Given(base_url=re.sub("^ws", "http", given.get("base_url") or "")))

    @asynccontextmanager
    async def _open(self, **query: str) -> AsyncIterator[Socket]:
        options = socket_options(self._endpoint.url) | {"use_sdk_errors": True}
        api = getattr(self._client, self.resource)
        try:
            async with api.connect(**query, websocket_connection_options=options) as connection:
                yield Socket(connection, self._endpoint)
        except openai.OpenAIError as error:
            raise self._endpoint.failure(error) from None


def decoded(audio: str) -> Clip:
    return Clip(from_pcm16(base64.b64decode(audio, validate=True)))


def item(message: Message, system_role: str) -> Json:
    part = {"type": "output_text" if message.role == "assistant" else "input_text", "text": message.content}
    role = system_role if message.role == "system" else message.role
    pictures = [{"type": "input_image", "image_url": image.url} for image in message.images]
    return {"type": "message", "role": role, "content": [part, *pictures]}
