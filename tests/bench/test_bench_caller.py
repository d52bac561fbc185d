"""The caller against a small Realtime server on loopback."""

import base64
import json
from contextlib import asynccontextmanager

import numpy as np
import pytest
from websockets.asyncio.server import serve

from antiphon.audio.samples import FRAME, RATE, from_pcm16, to_pcm16
from antiphon.bench.caller import CallFailed, Echo, call
from antiphon.bench.corpus import Sample

HUM = np.full(RATE // 5, 0.5, np.float32)


@asynccontextmanager
async def server(microphone):
    """Keeps the frames that it gets, hums at a typed turn, and hangs up when a reply is cancelled."""

    async def answer(socket):
        await socket.send(json.dumps({"type": "session.created"}))
        async for text in socket:
            match json.loads(text):
                case {"type": "input_audio_buffer.append", "audio": audio}:
                    microphone.append(from_pcm16(base64.b64decode(audio)))
                case {"type": "response.create"}:
                    delta = base64.b64encode(to_pcm16(HUM)).decode()
                    await socket.send(json.dumps({"type": "response.output_audio.delta", "delta": delta}))
                    await socket.send(
                        json.dumps({"type": "response.done", "response": {"status": "completed"}})
                    )
                case {"type": "response.cancel"}:
                    return

    async with serve(answer, "127.0.0.1", 0) as running:
        yield f"http://127.0.0.1:{running.sockets[0].getsockname()[1]}"


def sounding(frames):
    audio = np.concatenate([np.zeros(0), *frames])
    return audio[audio != 0]


async def test_every_sample_of_a_clip_is_sent_once_in_whole_frames():
    frames = []
    async with server(frames) as url, call(url) as caller:
        caller.say(Sample.measured("hum", HUM))
        await caller.until(lambda: len(sounding(frames)) and not frames[-1].any(), 10)
    assert {len(frame) for frame in frames} == {FRAME}
    assert sounding(frames) == pytest.approx(HUM, abs=0.001)


async def test_what_is_heard_comes_back_as_echo():
    frames = []
    async with server(frames) as url, call(url) as caller:
        caller.echo = Echo(delay=0.2, gain_db=-20)
        typed = await caller.type("Hello")
        assert await caller.reply_start(typed) is not None
        assert await caller.reply_end(typed)
        await caller.until(lambda: len(sounding(frames)) and not frames[-1].any(), 10)
    assert sounding(frames) == pytest.approx(HUM / 10, abs=0.001)


async def test_a_call_that_breaks_off_cannot_pass_for_a_quiet_agent():
    async with server([]) as url, call(url) as caller:
        await caller.cancel_reply()
        with pytest.raises(CallFailed, match="broke off"):
            await caller.listen_until(10)


async def test_a_stock_server_is_asked_for_a_transcriber_that_will_last():
    updates = []

    async def answer(socket):
        await socket.send(json.dumps({"type": "session.created"}))
        async for text in socket:
            updates.extend(filter(None, [json.loads(text).get("session")]))

    async with (
        serve(answer, "127.0.0.1", 0) as running,
        call(f"http://127.0.0.1:{running.sockets[0].getsockname()[1]}") as caller,
    ):
        await caller.instruct("Be brief.")
        await caller.until(lambda: updates, 10)
    assert updates[-1]["audio"]["input"]["transcription"] == {"model": "gpt-transcribe"}
