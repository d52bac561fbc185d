"""Stand-ins for speech-to-speech models, with known delays: `python -m antiphon.bench.upstream PORT`.

They speak the Realtime and GPT-Live protocols, find speech by its level alone, and understand nothing.
"""

import asyncio
import json
import math
import sys
import time
from contextlib import AbstractAsyncContextManager
from typing import Any

import numpy as np
from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from antiphon.audio.samples import RATE, Audio, level_db, silence
from antiphon.bench import stand_ins
from antiphon.bench.links import decoded, encoded
from antiphon.events import new_id

END_OF_TURN, MODEL_DELAY = 0.5, 0.3  # Omni: the silence that ends a turn, and the time to answer it
DUPLEX_DELAY = 0.65  # from the caller's last sound to the model's first
YIELDS_AFTER = 0.2  # seconds of voice
TRANSCRIPT = "(The stand-in hears no words.)"
STEP, CHUNK = RATE // 100, RATE // 10


class StandIn:
    """Its clock is the number of samples that it has heard."""

    def __init__(self, socket: ServerConnection, answers: dict[str, Audio]) -> None:
        self._socket, self._answers = socket, answers
        self._pending, self._asked = silence(0), ""
        self._heard = self._last_sound = self._voiced = 0
        self._peak_db = -math.inf

    async def _send(self, kind: str, **fields: Any) -> None:
        await self._socket.send(json.dumps({"type": kind, "event_id": new_id("event"), **fields}))

    def _hear(self, audio: str) -> None:
        self._pending = np.concatenate([self._pending, decoded(audio)])
        while len(self._pending) >= STEP:
            level, self._pending = level_db(self._pending[:STEP]), self._pending[STEP:]
            self._heard, self._peak_db = self._heard + STEP, max(self._peak_db, level)
            if level > max(-45, self._peak_db - 30):
                self._last_sound, self._voiced = self._heard, self._voiced + STEP

    @property
    def _has_turn(self) -> bool:
        return self._voiced >= YIELDS_AFTER * RATE

    def _answer(self) -> tuple[str, Audio]:
        text, self._asked = stand_ins.answer_to(self._asked), ""
        return text, self._answers[text]


class Omni(StandIn):
    _replying: asyncio.Task[None] | None = None

    async def run(self) -> None:
        await self._send("session.created", session={"type": "realtime"})
        announced = False
        async with asyncio.TaskGroup() as self._tasks:
            async for message in self._socket:
                match json.loads(message):
                    case {"type": "session.update", "session": session}:
                        await self._send("session.updated", session=session)
                    case {"item": {"role": "user", "content": [{"text": text}]}}:
                        self._asked = text
                    case {"type": "response.create"}:
                        self._replying = self._tasks.create_task(self._reply(time.monotonic()))
                    case {"type": "response.cancel"} if self._replying:
                        self._replying.cancel()
                    case {"type": "input_audio_buffer.append", "audio": audio}:
                        self._hear(audio)
                        if self._has_turn and not announced:
                            announced = True
                            await self._send("input_audio_buffer.speech_started", item_id="turn")
                            if self._replying:
                                self._replying.cancel()
                        # It wakes a frame early, so that the end of the turn is not rounded up to one.
                        if (left := END_OF_TURN - (self._heard - self._last_sound) / RATE) < 0.02:
                            self._voiced = 0
                            if announced:
                                announced = False
                                await asyncio.sleep(left)
                                await self._take_turn()

    async def _take_turn(self) -> None:
        self._replying = self._tasks.create_task(self._reply(time.monotonic()))
        await self._send("input_audio_buffer.speech_stopped", item_id="turn")
        await self._send("input_audio_buffer.committed", item_id="turn")
        await self._send(
            "conversation.item.input_audio_transcription.completed", item_id="turn", transcript=TRANSCRIPT
        )

    async def _reply(self, since: float) -> None:
        name, status, (text, speech) = new_id("resp"), "cancelled", self._answer()
        place = {"response_id": name, "item_id": new_id("item"), "output_index": 0, "content_index": 0}
        try:
            await self._send("response.created", response={"id": name, "status": "in_progress"})
            for token in stand_ins.tokens(text):
                await self._send("response.output_audio_transcript.delta", **place, delta=token)
            for start in range(0, len(speech), CHUNK):  # at four times the pace of speech
                await asyncio.sleep(since + MODEL_DELAY + start / RATE / 4 - time.monotonic())
                await self._send(
                    "response.output_audio.delta", **place, delta=encoded(speech[start:][:CHUNK])
                )
            status = "completed"
        finally:
            await self._send("response.done", response={"id": name, "status": status})


class Duplex(StandIn):
    async def run(self) -> None:
        self._speech, spoken = silence(0), 0
        async for message in self._socket:
            match json.loads(message):
                case {"type": "session.start", "session": session}:
                    await self._send("session.started", session=session)
                case {"type": "session.thinking.append", "content": text}:
                    self._asked = text
                case {"type": "session.instructions.append"} if self._asked:
                    await self._begin(round(DUPLEX_DELAY * RATE))
                case {"type": "session.input_audio.append", "audio": audio}:
                    self._hear(audio)
                    while spoken <= self._heard:  # each chunk leaves as its first sample is due
                        await self._speak(spoken)
                        spoken += CHUNK

    async def _speak(self, position: int) -> None:
        wait = self._last_sound + round(DUPLEX_DELAY * RATE) - position
        if self._has_turn:
            self._speech = silence(0)
            if wait < CHUNK:
                await self._send("session.input_transcript.delta", delta=TRANSCRIPT, start_ms=0, end_ms=0)
                await self._begin(max(wait, 0))
        if wait < CHUNK:
            self._voiced = 0
        chunk, self._speech = self._speech[:CHUNK], self._speech[CHUNK:]
        await self._send("session.output_audio.delta", delta=encoded(np.pad(chunk, (0, CHUNK - len(chunk)))))

    async def _begin(self, wait: int) -> None:
        text, speech = self._answer()
        self._speech = np.pad(speech, (wait, 0))
        for token in stand_ins.tokens(text):
            await self._send("session.output_transcript.delta", delta=token, start_ms=0, end_ms=0)


def serving(port: int, answers: dict[str, Audio]) -> AbstractAsyncContextManager[Server]:
    def ready(socket: ServerConnection, request: Request) -> Response | None:
        return socket.respond(200, "") if request.path == "/readyz" else None

    async def answer(socket: ServerConnection) -> None:
        assert socket.request
        try:
            await (Duplex if "/live/" in socket.request.path else Omni)(socket, answers).run()
        except* ConnectionClosed:
            pass

    return serve(answer, "127.0.0.1", port, process_request=ready, compression=None)


async def main(port: int) -> None:
    voice, answers = stand_ins.RecordedVoice(), {}
    for text in (stand_ins.USUAL_ANSWER, *stand_ins.ANSWERS.values()):
        speech = (await voice.say(stand_ins.phrase_of(text))).audio
        answers[text] = speech[np.argmax(np.abs(speech) > 0.05) :]  # so that its start is beyond dispute
    async with serving(port, answers) as server:
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
