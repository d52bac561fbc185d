"""Stand-ins for streaming vendors: Deepgram's Nova and Flux, and Cartesia's voice. Nothing here listens.

A word counts as heard once its middle has been spoken, and every answer leaves 100 ms after its cause.
"""

import asyncio
import base64
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from antiphon.audio.samples import RATE, to_pcm16
from antiphon.bench import stand_ins

Script = list[tuple[str, float, float]]  # each word, with its start and end on the machine's steady clock
Json = dict[str, Any]
BETWEEN_PARTIALS = 0.25  # seconds of audio
SHORTEST_ENDPOINT, FLUX_SILENCE = 0.1, 0.16
ORDER = "A small coffee, please."  # what Flux hears, whoever calls
PIECE = RATE // 2  # bytes of speech in a message


def streaming_routes(script: Script, voice: stand_ins.RecordedVoice) -> APIRouter:
    routes = APIRouter()

    @routes.websocket("/v1/listen")
    async def nova(socket: WebSocket) -> None:
        endpointing = socket.query_params.get("endpointing", "10")
        pause = max(int(endpointing) / 1000, SHORTEST_ENDPOINT) if endpointing.isdecimal() else None
        settled, untold = time.monotonic(), 0.0
        async with _answering(socket, stand_ins.ASR_DELAY) as answer:
            async for message in _messages(socket):
                now, asked = time.monotonic(), isinstance(message, dict) and message["type"] == "Finalize"
                words = [word for word, start, end in script if settled < (start + end) / 2 <= now]
                untold += len(message) / 32000 if isinstance(message, bytes) else 0
                has_paused = bool(pause and words and not any(s < now < e + pause for _, s, e in script))
                if asked or has_paused or untold >= BETWEEN_PARTIALS:
                    await answer([_results("".join(words).strip(), asked=asked, has_paused=has_paused)])
                    settled, untold = now if asked or has_paused else settled, 0

    @routes.websocket("/v2/listen")
    async def flux(socket: WebSocket) -> None:
        """It takes any silence that Antiphon adds for the end of a turn."""
        voiced = quiet = untold = 0.0
        async with _answering(socket, stand_ins.ASR_DELAY) as answer:
            await socket.send_json({"type": "Connected", "request_id": "r", "sequence_id": 0})
            async for message in _messages(socket):
                seconds = len(message) / 32000 if isinstance(message, bytes) else 0
                is_voiced = isinstance(message, bytes) and bool(message.strip(b"\0"))
                voiced += seconds * is_voiced
                quiet = 0 if is_voiced else quiet + seconds
                untold += seconds
                ends = voiced and (quiet >= FLUX_SILENCE or not seconds)
                if ends or untold >= BETWEEN_PARTIALS:
                    text = " ".join(ORDER.split()[: None if ends else int(voiced / BETWEEN_PARTIALS)])
                    await answer(
                        [{"type": "TurnInfo", "event": "EndOfTurn" if ends else "Update", "transcript": text}]
                    )
                    voiced, untold = 0 if ends else voiced, 0

    @routes.websocket("/tts/websocket")
    async def sonic(socket: WebSocket) -> None:
        spoken: dict[str, float] = {}
        async with _answering(socket, stand_ins.TTS_DELAY) as answer:
            async for request in _messages(socket):
                assert isinstance(request, dict)
                context = request["context_id"]
                frame: Json = {"context_id": context, "status_code": 206, "done": False}
                frames, since = [], time.monotonic()
                if text := request.get("transcript", "").strip():
                    clip, began = await voice.say(stand_ins.phrase_of(text)), spoken.get(context, 0)
                    starts = [began + word.start for word in clip.words]
                    spoken[context] = began + clip.seconds
                    times = {"words": text.split(), "start": starts, "end": [*starts[1:], spoken[context]]}
                    frames.append(frame | {"type": "timestamps", "word_timestamps": times})
                    pcm = to_pcm16(clip.audio)
                    pieces = (
                        base64.b64encode(pcm[at : at + PIECE]).decode() for at in range(0, len(pcm), PIECE)
                    )
                    frames += [frame | {"type": "chunk", "data": piece, "step_time": 0} for piece in pieces]
                if not request.get("continue"):
                    spoken.pop(context, None)
                    frames += [frame | {"type": "done", "done": True}] * (not request.get("cancel"))
                await answer(frames, since)

    return routes


def _results(text: str, *, asked: bool, has_paused: bool) -> Json:
    words = [{"word": word, "start": 0, "end": 0, "confidence": 1} for word in text.split()]
    model = dict.fromkeys(("name", "version", "arch"), "stand-in")
    return {
        **{"type": "Results", "channel_index": [0, 1], "start": 0, "duration": 0},
        **{"is_final": asked or has_paused, "speech_final": has_paused, "from_finalize": asked},
        "channel": {"alternatives": [{"transcript": text, "confidence": 1, "words": words}]},
        "metadata": {"request_id": "r", "model_uuid": "m", "model_info": model},
    }


async def _messages(socket: WebSocket) -> AsyncIterator[bytes | Json]:
    while (message := await socket.receive())["type"] == "websocket.receive":
        yield json.loads(message["text"]) if message.get("text") else message.get("bytes") or b""


@asynccontextmanager
async def _answering(socket: WebSocket, delay: float) -> AsyncIterator[Callable[..., Awaitable[None]]]:
    """Yields a function that sends frames, in order, `delay` after they were asked for."""
    due: asyncio.Queue[tuple[float, list[Json]]] = asyncio.Queue(1000)

    async def send() -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            while True:
                at, frames = await due.get()
                await asyncio.sleep(at - time.monotonic())
                for frame in frames:
                    await socket.send_json(frame)

    await socket.accept()
    async with asyncio.TaskGroup() as tasks:
        sending = tasks.create_task(send())
        yield lambda frames, since=None: due.put(((since or time.monotonic()) + delay, frames))
        sending.cancel()
