"""A synthetic caller, who speaks into the Realtime WebSocket at the pace of speech."""

import asyncio
import base64
import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from websockets import ConnectionClosed
from websockets.asyncio.client import ClientConnection, connect

from antiphon.adapters import RATE, Audio, resample, to_pcm16

VOICE = "en/en_US/john/medium/en_US-john-medium.onnx"
FRAME = RATE // 50


@cache
def _voice() -> PiperVoice:
    hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    return PiperVoice.load(hf_hub_download("rhasspy/piper-voices", VOICE))


def spoken(text: str) -> Audio:
    """A little different each time, and cut to its first and last sound."""
    audio = np.concatenate([chunk.audio_float_array for chunk in _voice().synthesize(text)])
    loud = np.flatnonzero(np.abs(audio) > 0.02)
    return resample(0.4 * audio[loud[0] : loud[-1]], _voice().config.sample_rate, RATE)


class Caller:
    def __init__(self, socket: ClientConnection) -> None:
        self.events: list[dict[str, Any]] = []
        self._socket, self._unsent = socket, np.zeros(0, np.float32)

    async def say(self, speech: Audio) -> tuple[float, float]:
        """When it began and ended, by `time.monotonic`."""
        self._unsent, began = speech, time.monotonic()
        await until(lambda: not len(self._unsent), 60)
        return began, began + len(speech) / RATE

    async def type(self, text: str) -> None:
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
        await self._socket.send(json.dumps({"type": "conversation.item.create", "item": item}))
        await self._socket.send(json.dumps({"type": "response.create"}))

    def drop(self) -> None:
        """With no goodbye and no closing handshake."""
        self._socket.transport.abort()

    def seen(self, kind: str) -> list[dict[str, Any]]:
        return [event for event in self.events if event["type"].endswith(kind)]

    async def send_audio(self) -> None:
        due = time.monotonic()
        with suppress(ConnectionClosed):
            while True:
                await asyncio.sleep((due := due + FRAME / RATE) - time.monotonic())
                frame, self._unsent = self._unsent[:FRAME], self._unsent[FRAME:]
                audio = base64.b64encode(to_pcm16(np.pad(frame, (0, FRAME - len(frame))))).decode()
                await self._socket.send(json.dumps({"type": "input_audio_buffer.append", "audio": audio}))

    async def listen(self) -> None:
        with suppress(ConnectionClosed):
            async for message in self._socket:
                self.events.append(json.loads(message))


@asynccontextmanager
async def calling(url: str) -> AsyncIterator[Caller]:
    """From the end of the greeting."""
    async with connect(url, proxy=None) as socket, asyncio.TaskGroup() as group:
        caller = Caller(socket)
        tasks = group.create_task(caller.send_audio()), group.create_task(caller.listen())
        await until(lambda: caller.seen("response.done"), 60)
        yield caller
        for task in tasks:
            task.cancel()


async def until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    return bool(condition())
