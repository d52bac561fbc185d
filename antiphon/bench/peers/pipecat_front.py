"""Pipecat, one pipeline for each call. Its own WebSocket transport paces the output.

At its best, Whisper decodes greedily, it takes three words to interrupt, and no late transcript is awaited.
"""

import asyncio
import functools
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import numpy as np
import uvicorn
from fastapi import FastAPI, WebSocket
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.frames import frames
from pipecat.observers.base_observer import BaseObserver
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.serializers.base_serializer import FrameSerializer
from pipecat.services.cartesia.tts import CartesiaTTSService
from pipecat.services.deepgram.stt import DeepgramSTTService
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.services.openai.tts import OpenAITTSService
from pipecat.services.piper import tts as piper
from pipecat.services.whisper import stt as whisper
from pipecat.transports.websocket.fastapi import FastAPIWebsocketParams, FastAPIWebsocketTransport
from pipecat.turns.user_start import MinWordsUserTurnStartStrategy
from pipecat.turns.user_turn_strategies import UserTurnStrategies
from pipecat.workers.runner import WorkerRunner

from .front import RATE, WARM_UP, Call, Setup, read

SETUP = Setup.read()
app = FastAPI()
app.get("/readyz")(lambda: None)

# Pipecat's services load their model in the constructor, and so for every call. These are loaded once.
whisper.WhisperModel = functools.cache(whisper.WhisperModel)
piper.PiperVoice.load = functools.cache(piper.PiperVoice.load)


def make_stt() -> Any:
    # A turn that words start waits out this allowance after its transcript, less the VAD's 200 ms.
    allowance = {"ttfs_p99_latency": 0.21} if SETUP.best else {}
    if not SETUP.whisper:
        return DeepgramSTTService(base_url=SETUP.url, api_key=SETUP.key, **allowance)
    settings = whisper.WhisperSTTService.Settings(model=SETUP.whisper)
    return whisper.WhisperSTTService(device="cpu", compute_type="int8", settings=settings, **allowance)


def watched(stt: Any, call: Call) -> Any:
    """Reports each pass, even one that finds no words and so makes no frame."""
    if not SETUP.whisper:
        return stt
    run = stt.run_stt

    async def run_and_report(audio: bytes) -> AsyncIterator[Any]:
        results = [frame async for frame in run(audio)]
        call.transcribed("".join(getattr(frame, "text", "") for frame in results))
        for frame in results:
            yield frame

    stt.run_stt = run_and_report
    return stt


def make_tts() -> Any:
    if not SETUP.whisper:
        url = f"{SETUP.url.replace('http', 'ws')}/tts/websocket"
        voice_id = CartesiaTTSService.Settings(voice="v")
        return CartesiaTTSService(url=url, api_key=SETUP.key, settings=voice_id)
    if not SETUP.voice:
        return OpenAITTSService(base_url=SETUP.url, api_key=SETUP.key)
    voice = Path(SETUP.voice)
    settings = piper.PiperTTSService.Settings(voice=voice.stem)
    return piper.PiperTTSService(download_dir=voice.parent, settings=settings)


class Realtime(FrameSerializer):
    """Also takes the input from 24 to 16 kHz, with a filter that delays it by only 1 ms."""

    TAPS = 2 * np.sinc(np.arange(-48, 49) * 0.31) * 0.31 * np.hamming(97)

    def __init__(self, call: Call) -> None:
        super().__init__()
        self._call, self._tail = call, np.zeros(96)

    async def serialize(self, frame: Any) -> None:
        if isinstance(frame, frames.OutputAudioRawFrame):
            self._call.play(frame.audio)
        elif isinstance(frame, frames.InterruptionFrame):
            self._call.send("input_audio_buffer.speech_started")

    async def deserialize(self, data: str | bytes) -> Any:
        match read(data):
            case str(text):
                return frames.LLMMessagesAppendFrame([{"role": "user", "content": text}], run_llm=True)
            case bytes(pcm):
                doubled = np.zeros(len(pcm))
                doubled[::2] = np.frombuffer(pcm, "<i2")
                signal = np.concatenate([self._tail, doubled])
                out = np.convolve(signal, self.TAPS, "valid")[::3]
                self._tail = signal[3 * len(out) :]
                return frames.InputAudioRawFrame(out.clip(-32768, 32767).astype("<i2").tobytes(), 16000, 1)


class Watcher(BaseObserver):
    def __init__(self, call: Call) -> None:
        super().__init__()
        self._call = call
        self._seen: set[int] = set()

    async def on_push_frame(self, data: Any) -> None:
        frame = data.frame
        if frame.id in self._seen or data.direction.name != "DOWNSTREAM":
            return
        if isinstance(frame, frames.VADUserStartedSpeakingFrame):
            self._call.voice_began()
        elif isinstance(frame, frames.TranscriptionFrame) and not SETUP.whisper:
            self._call.transcribed(frame.text)
        elif isinstance(frame, frames.LLMFullResponseStartFrame):
            self._call.send("response.created")
        elif type(frame) is frames.AggregatedTextFrame:
            self._call.said(f"{frame.text} ")
        else:
            return
        self._seen.add(frame.id)


@app.websocket("/v1/realtime")
async def answer(socket: WebSocket) -> None:
    await socket.accept()
    call = Call(str(socket.url))
    transport = FastAPIWebsocketTransport(
        socket,
        FastAPIWebsocketParams(audio_in_enabled=True, audio_out_enabled=True, serializer=Realtime(call)),
    )
    settings = OpenAILLMService.Settings(
        model="local", system_instruction=SETUP.instructions, extra={"extra_body": SETUP.sampling}
    )
    llm = OpenAILLMService(base_url=SETUP.url, api_key=SETUP.key, settings=settings)
    llm.supports_developer_role = False
    params = LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer())
    if SETUP.best:
        params.user_turn_strategies = UserTurnStrategies(start=[MinWordsUserTurnStartStrategy(min_words=3)])
    user, assistant = LLMContextAggregatorPair(LLMContext(), user_params=params)
    worker = PipelineWorker(
        Pipeline(
            [
                transport.input(),
                watched(make_stt(), call),
                user,
                llm,
                make_tts(),
                transport.output(),
                assistant,
            ]
        ),
        params=PipelineParams(audio_in_sample_rate=16000, audio_out_sample_rate=RATE),
        observers=[Watcher(call)],
        enable_rtvi=False,
    )

    async def started(*_: Any) -> None:
        call.send("session.created")
        if call.greeting:
            await worker.queue_frame(frames.TTSSpeakFrame(call.greeting))

    async def hung_up(*_: Any) -> None:
        await worker.cancel()

    worker.add_event_handler("on_pipeline_started", started)
    user.add_event_handler("on_user_turn_message_added", lambda _, turn: call.took_turn(turn.content))
    assistant.add_event_handler("on_assistant_turn_stopped", lambda _, it: call.reply_ended(it.interrupted))
    transport.add_event_handler("on_client_disconnected", hung_up)
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    posting = asyncio.create_task(call.post(socket.send_text))
    await runner.run()
    posting.cancel()
    await asyncio.gather(posting, return_exceptions=True)


if __name__ == "__main__":
    if SETUP.whisper:
        model = make_stt()._model
        if SETUP.best:  # Pipecat has no setting for it
            model.transcribe = functools.partial(model.transcribe, beam_size=1)
        list(model.transcribe(np.zeros(16000, np.float32), language="en", temperature=0, max_new_tokens=5)[0])
    if SETUP.voice:
        list(make_tts()._voice.synthesize(WARM_UP))
    uvicorn.run(
        app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning", ws_per_message_deflate=False
    )
