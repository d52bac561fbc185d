"""LiveKit Agents with its local turn model, one session for each call, and no room or server.

It has no plugin for Whisper or Piper, so both are here, and Whisper always decodes greedily.
At its best, it also synthesises before the turn is over.
"""

import asyncio
import sys
import time
from collections import deque
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import aiohttp
import numpy as np
import soxr
from faster_whisper import WhisperModel
from livekit import local_inference, rtc
from livekit.agents import DEFAULT_API_CONNECT_OPTIONS, Agent, AgentSession, inference, stt, tts, utils
from livekit.agents.voice import io
from livekit.agents.voice.transcription import TranscriptSynchronizer
from livekit.plugins import cartesia, deepgram, openai
from piper import PiperVoice
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

from .front import RATE, WARM_UP, Call, Setup, read

FRAME_BYTES = 960
SETUP = Setup.read()
whisper: Any = SETUP.whisper and WhisperModel(SETUP.whisper, device="cpu", compute_type="int8")
voice: Any = SETUP.voice and PiperVoice.load(SETUP.voice)


def transcribe(samples: Any, rate: int, **options: Any) -> str:
    segments, _ = whisper.transcribe(soxr.resample(samples, rate, 16000), "en", beam_size=1, **options)
    return " ".join(s.text.strip() for s in segments if s.no_speech_prob < 0.4)  # as Pipecat filters them


def synthesise(text: str) -> bytes:
    samples = np.concatenate([np.zeros(0, np.int16), *(c.audio_int16_array for c in voice.synthesize(text))])
    return bytes(soxr.resample(samples, voice.config.sample_rate, RATE))


class Whisper(stt.STT):
    def __init__(self) -> None:
        super().__init__(capabilities=stt.STTCapabilities(streaming=False, interim_results=False))

    async def _recognize_impl(self, buffer: Any, **_: Any) -> Any:
        frame = rtc.combine_audio_frames(buffer)
        samples = np.frombuffer(frame.data, np.int16).astype(np.float32) / 32768
        text = await asyncio.to_thread(transcribe, samples, frame.sample_rate)
        return stt.SpeechEvent(
            stt.SpeechEventType.FINAL_TRANSCRIPT, alternatives=[stt.SpeechData("en", text)]
        )


def watched(recogniser: Any, call: Call) -> Any:
    """Reports each pass, even one that finds no words and so makes no event."""
    recognise = recogniser.recognize

    async def recognise_and_report(*arguments: Any, **options: Any) -> Any:
        event = await recognise(*arguments, **options)
        call.transcribed("".join(each.text for each in event.alternatives))
        return event

    recogniser.recognize = recognise_and_report
    return recogniser


class Piper(tts.TTS):
    def __init__(self) -> None:
        super().__init__(capabilities=tts.TTSCapabilities(streaming=False), sample_rate=RATE, num_channels=1)

    def synthesize(self, text: str, *, conn_options: Any = DEFAULT_API_CONNECT_OPTIONS) -> Any:
        return Sentence(tts=self, input_text=text, conn_options=conn_options)


class Sentence(tts.ChunkedStream):
    async def _run(self, emitter: Any) -> None:
        emitter.initialize(
            request_id=utils.shortuuid(), sample_rate=RATE, num_channels=1, mime_type="audio/pcm"
        )
        emitter.push(await asyncio.to_thread(synthesise, self.input_text))
        emitter.flush()


class Microphone(io.AudioInput):
    def __init__(self) -> None:
        super().__init__(label="socket")
        self.frames: asyncio.Queue[Any] = asyncio.Queue(1000)

    async def __anext__(self) -> Any:
        return await self.frames.get()


class Captions(io.TextOutput):
    def __init__(self, call: Call) -> None:
        super().__init__(label="socket", next_in_chain=None)
        self._call = call

    async def capture_text(self, text: str) -> None:
        self._call.said(text)

    def flush(self) -> None:
        """The speaker reports the end of a reply."""


class Speaker(io.AudioOutput):
    """Like LiveKit's room output: real time, 200 ms queued ahead, and a pause drops that queue."""

    def __init__(self, call: Call) -> None:
        super().__init__(
            label="socket", capabilities=io.AudioOutputCapabilities(pause=True), sample_rate=RATE
        )
        self._call, self._wake = call, asyncio.Event()
        self._chunks: deque[bytes] = deque()
        self._open = self._started = self._flushed = self._paused = False
        self._sent = self._dry_at = 0.0

    async def capture_frame(self, frame: Any) -> None:
        await super().capture_frame(frame)
        if not self._open:  # and not on `speech_created`, which also fires for speculative replies
            self._open = True
            self._call.send("response.created")
        pcm = bytes(frame.data)
        self._chunks.extend(pcm[i : i + FRAME_BYTES] for i in range(0, len(pcm), FRAME_BYTES))
        self._wake.set()

    def flush(self) -> None:
        super().flush()
        self._flushed = self._open
        self._wake.set()

    def clear_buffer(self) -> None:
        if self._open:
            super().flush()
            self._chunks.clear()
            self._drop_queue()
            self._finish(interrupted=True)

    def pause(self) -> None:
        self._paused = True
        self._drop_queue()

    def resume(self) -> None:
        self._paused = False
        self._wake.set()

    async def play(self) -> None:
        while True:
            if self._chunks and not self._paused and self._queued() < 0.2:
                chunk = self._chunks.popleft()
                self._call.play(chunk)
                self._dry_at = max(self._dry_at, time.monotonic()) + len(chunk) / 2 / RATE
                self._sent += len(chunk) / 2 / RATE
                if not self._started:
                    self._started = True
                    self.on_playback_started(created_at=time.time())
            elif self._queued():
                await asyncio.sleep(min(0.02, self._queued()))
            elif self._flushed and not self._chunks:
                self._finish(interrupted=False)
            else:
                self._wake.clear()
                await self._wake.wait()

    def _queued(self) -> float:
        return max(0.0, self._dry_at - time.monotonic())

    def _drop_queue(self) -> None:
        self._sent -= self._queued()
        self._dry_at = 0.0
        self._call.send("output_audio_buffer.cleared")

    def _finish(self, interrupted: bool) -> None:
        position, self._sent = self._sent, 0.0
        self._open = self._started = self._flushed = False
        self._call.reply_ended(interrupted)
        self.on_playback_finished(playback_position=position, interrupted=interrupted)


async def answer(socket: ServerConnection) -> None:
    assert socket.request
    call, remote = Call(socket.request.path), {"base_url": SETUP.url, "api_key": SETUP.key}
    http = aiohttp.ClientSession()
    if whisper:
        ears = watched(Whisper(), call)
        mouth = Piper() if voice else openai.TTS(model="tts-1", response_format="pcm", **remote)
    else:
        ears = deepgram.STT(base_url=f"{SETUP.url}/v1/listen", api_key=SETUP.key, http_session=http)
        mouth = cartesia.TTS(http_session=http, **remote)
    session = AgentSession(
        stt=ears,
        llm=openai.LLM(model="local", extra_body=SETUP.sampling, **remote),
        tts=mouth,
        turn_handling={
            "turn_detection": inference.TurnDetector(version="v1-mini"),
            "interruption": {"mode": "vad"},  # the adaptive mode is a hosted service
            "preemptive_generation": {"preemptive_tts": SETUP.best},
        },
        aec_warmup_duration=None,  # or it would ignore the caller for the first seconds of an answer
    )
    microphone, speaker = Microphone(), Speaker(call)
    synchroniser = TranscriptSynchronizer(next_in_chain_audio=speaker, next_in_chain_text=Captions(call))
    session.input.audio = microphone
    session.output.audio, session.output.transcription = synchroniser.audio_output, synchroniser.text_output
    typed: set[str] = set()

    def item_added(event: Any) -> None:
        if getattr(event.item, "role", None) == "user" and event.item.text_content not in typed:
            call.took_turn(event.item.text_content)

    if not whisper:
        session.on(
            "user_input_transcribed", lambda it: call.transcribed(it.transcript) if it.is_final else None
        )
    session.on("conversation_item_added", item_added)
    session.on("user_state_changed", lambda it: call.voice_began() if it.new_state == "speaking" else None)
    tasks = [asyncio.create_task(call.post(socket.send)), asyncio.create_task(speaker.play())]
    await session.start(Agent(instructions=SETUP.instructions), record=False)
    call.send("session.created")
    if call.greeting:
        session.say(call.greeting)
    with suppress(ConnectionClosed):
        async for message in socket:
            match read(message):
                case bytes(pcm):
                    await microphone.frames.put(rtc.AudioFrame(pcm, RATE, 1, len(pcm) // 2))
                case str(text):
                    typed.add(text)
                    session.generate_reply(user_input=text)
    await session.aclose()
    await synchroniser.aclose()
    await http.close()
    await utils.aio.cancel_and_wait(*tasks)


async def main() -> None:
    def readiness(socket: ServerConnection, request: Any) -> Any:
        return socket.respond(HTTPStatus.OK, "") if request.path == "/readyz" else None

    async with serve(answer, "127.0.0.1", int(sys.argv[1]), process_request=readiness) as server:
        await server.serve_forever()


if __name__ == "__main__":
    local_inference.init_vad()
    local_inference.init_eot()
    local_inference.EOT().predict(np.zeros(16000, np.int16))
    if whisper:
        transcribe(np.zeros(16000, np.float32), 16000, temperature=0, max_new_tokens=5)
    if voice:
        synthesise(WARM_UP)
    asyncio.run(main())
