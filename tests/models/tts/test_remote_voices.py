"""The real SDKs, against loopback servers that speak each service's wire format."""

import asyncio
import contextlib
import io
import wave
from pathlib import Path

import av
import numpy as np
import ormsgpack
import pytest
import uvicorn
from fakes import adapter
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, StreamingResponse
from speech_support import ToneVoice, caption, speak_all, started, stream, tone
from support import antiphon
from websockets.asyncio.server import serve

from antiphon.audio.samples import RATE, silence, to_frame, to_pcm16
from antiphon.audio.wav import to_wav, wav_header, write_wav
from antiphon.bench.speech import write_samples
from antiphon.errors import AntiphonError
from antiphon.models.asr.openai_transcriptions import OpenAITranscriber
from antiphon.models.asr.protocol import Hints
from antiphon.models.protocols import ModelError
from antiphon.models.providers import Supplies
from antiphon.models.registry import make_voice
from antiphon.models.runtime.endpoint import Endpoint
from antiphon.models.tts.fallback import FallbackVoice
from antiphon.models.tts.fish import Fish
from antiphon.models.tts.openai_speech import OpenAIVoice
from antiphon.pipeline.speaker import Speaker
from antiphon.settings import Settings
from antiphon.voice.library import build_library


def pcm_chunks(text, rate):
    """Half a second of silence, then a tone as long as the text, cut in the middle of samples."""
    data = to_pcm16(np.concatenate([silence(0.5, rate), tone(len(text) / 15, rate)]))
    return [data[start : start + 4001] for start in range(0, len(data), 4001)]


class FishServer:
    """Like the service, it keeps text until a flush."""

    def __init__(self):
        self.sockets, self.closed = [], asyncio.Event()
        self.fault, self.good_chunks, self.header = None, 0, b""

    def authorise(self, connection, request):
        if request.headers["Authorization"] != "Bearer good-key":
            return connection.respond(401, "Invalid token")
        return None

    async def handle(self, socket):
        try:
            await self.converse(socket)
            await socket.wait_closed()
        finally:
            self.closed.set()

    async def converse(self, socket):
        assert socket.request.path == "/v1/tts/live"
        record = ormsgpack.unpackb(await socket.recv())["request"]
        record |= {"model": socket.request.headers["model"], "flushed": []}
        self.sockets.append(record)
        text = ""
        async for message in socket:
            event = ormsgpack.unpackb(message)
            text += event.get("text", "")
            if event["event"] == "stop":
                return await socket.send(ormsgpack.packb({"event": "finish", "reason": "stop"}))
            if event["event"] == "flush":
                record["flushed"].append(text.strip())
                chunks, text = pcm_chunks(text, record["sample_rate"]), ""
                chunks[0] = self.header + chunks[0]
                for chunk in chunks[: self.good_chunks] if self.fault else chunks:
                    await socket.send(ormsgpack.packb({"event": "audio", "audio": chunk}))
                if self.fault == "error":
                    await socket.send(ormsgpack.packb({"event": "error", "error": "out of credit"}))
                if self.fault:
                    return await socket.close() if self.fault == "hang up" else None
        return None


@pytest.fixture
async def fish():
    fish = FishServer()
    async with serve(fish.handle, "127.0.0.1", 0, process_request=fish.authorise) as server:
        fish.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        fish.given = {"base_url": fish.url, "api_key": "good-key"}
        yield fish


def assert_is_the_tone(clips):
    audio = np.concatenate([clip.audio for clip in clips])
    assert np.abs(audio[:50]).max() > 0.05, "leading silence"
    assert np.abs(np.diff(audio[: RATE // 4])).max() < 0.02, "a click"
    assert np.argmax(np.abs(np.fft.rfft(audio[: RATE // 4]))) * 4 == 220


@pytest.mark.parametrize(("name", "model"), [("abc", "s3-pro"), ("s2-pro/abc", "s2-pro"), ("s1/abc", "s1")])
@pytest.mark.filterwarnings("ignore:Model 's1'")
async def test_fish_speaks_a_reply_on_one_socket(fish, name, model):
    async with started(adapter("voice", f"fish:{name}", **fish.given)) as voice:
        clips = await speak_all(voice, "It costs $3. [EMO:happy] [LAUGH] See you soon")
    [socket] = fish.sockets
    assert (socket["model"], socket["reference_id"], socket["format"]) == (model, "abc", "pcm")
    happy = "[happy] [laughing] See you soon"  # s2.1-pro serves s1's requests, and would read parentheses out
    assert socket["flushed"] == ["It costs three dollars.", happy]
    assert caption(clips) == "It costs $3. See you soon"
    assert_is_the_tone(clips)


async def test_fish_gets_the_nearest_clip_for_each_stretch(fish, tmp_path):
    for name in ("neutral", "happy-fast"):
        write_wav(tmp_path / f"{name}.wav", tone(2))
    build_library(tmp_path, lambda clip: clip.stem)
    async with started(Fish("", library=tmp_path, **fish.given)) as voice:
        await speak_all(voice, "Hello there. [EMO:sad] Oh dear. [EMO:happy] [SPEED:fast] Found it!")
    assert [(s["references"][0]["text"], s["prosody"]["speed"], len(s["flushed"])) for s in fish.sockets] == [
        ("neutral", 1, 2),
        ("happy-fast", 1, 1),
    ]
    assert fish.sockets[1]["references"][0]["audio"] == (tmp_path / "happy-fast.wav").read_bytes()


async def test_the_benchmark_writes_three_takes_for_a_library(fish, tmp_path):
    for name in ("neutral", "happy"):
        write_wav(tmp_path / f"{name}.wav", tone(2))
    build_library(tmp_path, lambda clip: clip.stem)
    files = await write_samples("fish:", fish.given, tmp_path, tmp_path / "out")
    assert [Path(file).stem for file in files] == ["fish-no-markers", "fish-one-reference", "fish-library"]
    used = [socket["references"][0]["text"] for socket in fish.sockets if socket["flushed"]]
    assert used[:2] == ["neutral", "neutral"] and used[-1] == "happy"


async def test_a_slow_talker_is_not_a_stalled_fish(fish):
    async with started(Fish("abc", **fish.given, deadline=1)) as voice:
        text = stream(["One moment please, ", "here it is."], every=1.5)
        clips = [clip async for clip in Speaker(voice).speak(text, slack=lambda: 0, on_phrase=lambda: None)]
    assert caption(clips) == "One moment please, here it is."


async def test_a_barge_in_closes_fishs_socket(fish):
    async with started(Fish("abc", **fish.given)) as voice:
        clips = Speaker(voice).speak(stream(["More of it. "] * 99), slack=lambda: 0, on_phrase=lambda: None)
        await anext(clips)
        await clips.aclose()
        await asyncio.wait_for(fish.closed.wait(), 10)
    assert len(fish.sockets[0]["flushed"]) < 99


@pytest.mark.parametrize("fault", ["stall", "error", "hang up"])
@pytest.mark.parametrize("good_chunks", [0, 20])
async def test_the_next_voice_takes_up_where_fish_broke_off(fish, fault, good_chunks):
    fish.fault, fish.good_chunks = fault, good_chunks
    text, spare = "We can see you on Monday morning if that suits you. Shall I book it?", ToneVoice()
    async with started(Fish("abc", **fish.given, deadline=0.5)) as voice:
        assert caption(await speak_all(FallbackVoice([voice, spare]), text)) == text
    taken_up = " ".join(spare.texts)
    assert text.endswith(taken_up) and "Monday" in taken_up
    assert good_chunks or taken_up == text
    assert fault != "stall" or not good_chunks or not taken_up.startswith("We")


async def test_fishs_key_stays_away_from_another_server(fish, monkeypatch):
    monkeypatch.setenv("FISH_API_KEY", "good-key")
    async with started(Fish("abc", base_url=fish.url, key_setting="tts_key")) as voice:
        with pytest.raises(ModelError, match=r"check tts_key$"):
            await speak_all(voice, "Hello.")


async def test_a_missing_fish_key(monkeypatch):
    monkeypatch.delenv("FISH_API_KEY", raising=False)
    with pytest.raises(AntiphonError, match="Set FISH_API_KEY"):
        await Fish("abc").start()  # This sends nothing.


async def test_say_sends_the_voices_own_key(fish, tmp_path):
    arguments = "say", "Hello.", "-o", "out.wav", "--tts", "fish:abc", "--tts-url", fish.url
    keys = {"ANTIPHON_TTS_KEY": "good-key", "FISH_API_KEY": "another"}
    result = await asyncio.to_thread(antiphon, *arguments, folder=tmp_path, **keys)
    assert result.returncode == 0 and fish.sockets[0]["flushed"] == ["Hello."]


@pytest.fixture
async def audio_api(monkeypatch):
    """The model's name picks the fault."""
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    app, over = FastAPI(), asyncio.Event()
    app.requests, app.file = [], None

    @app.post("/v1/audio/speech")
    async def speech(request: Request):
        app.requests.append(body := await request.json())

        async def chunks():
            if body["model"] == "stall":
                await over.wait()
            for chunk in pcm_chunks(body["input"], RATE) if body["model"] != "empty" else ():
                yield chunk

        if app.file:
            pieces = [app.file[:3], app.file[3:30], app.file[30:]]
            return StreamingResponse(stream(pieces, every=0.01), media_type="application/octet-stream")
        if status := {"locked": 401, "ended": 404}.get(body["model"]):
            return JSONResponse({"error": {"message": "no"}}, status)
        return StreamingResponse(chunks(), media_type="audio/mpeg" if body["model"] == "mp3" else "audio/pcm")

    @app.post("/v1/audio/transcriptions")
    async def transcriptions(request: Request):
        async with request.form() as form:
            app.requests.append(dict(form) | {"file": await form["file"].read()})
        if form["model"] == "stall":
            await over.wait()
        if form["model"] == "locked":
            return JSONResponse({"error": {"message": "no"}}, 401)
        return {} if form["model"] == "empty" else {"text": " A latte. "}

    server = uvicorn.Server(uvicorn.Config(app, port=0, log_level="critical", ws="none"))
    server.capture_signals = contextlib.nullcontext
    serving = asyncio.create_task(server.serve())
    while not server.started:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    app.url = f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}/v1"
    yield app
    over.set()
    server.should_exit = True
    await serving


async def test_openai_speech(audio_api):
    async with started(adapter("voice", "openai:hexgrad/Kokoro/af", base_url=audio_api.url)) as voice:
        clips = await speak_all(voice, "We open at 8:00. [EMO:happy] [SPEED:slow] See you.")
    fixed = {"model": "hexgrad/Kokoro", "voice": "af", "response_format": "pcm"}
    assert audio_api.requests == [
        fixed | {"input": "We open at eight o'clock.", "speed": 1},
        fixed | {"input": "See you.", "speed": 0.8},
    ]
    assert caption(clips) == "We open at 8:00. See you."
    assert_is_the_tone(clips)


def encoded(rate, codec="pcm_s16le", layout="mono", container="wav", **options):
    buffer = io.BytesIO()
    with av.open(buffer, "w", container, options=options) as file:
        track = file.add_stream(codec, rate, layout=layout)
        file.mux([*track.encode(to_frame(tone(2, rate), rate)), *track.encode(None)])
    return buffer.getvalue()


WAVS = {
    "24 kHz": lambda: encoded(24_000),
    "16 kHz": lambda: encoded(16_000),
    "48 kHz stereo": lambda: encoded(48_000, layout="stereo"),
    "floats": lambda: encoded(22_050, "pcm_f32le"),
    "24 bits": lambda: encoded(44_100, "pcm_s24le"),
    "mu-law": lambda: encoded(16_000, "pcm_mulaw"),
    "RF64": lambda: encoded(16_000, rf64="always"),
    "a length of zero": lambda: wav_header(0, 16_000) + to_pcm16(tone(2, 16_000)),
    "the greatest length": lambda: wav_header(2**32 - 37, 16_000) + to_pcm16(tone(2, 16_000)),
    "a tag at the end": lambda: to_wav(tone(2)) + b"LIST\x10\0\0\0INFOINAM\4\0\0\0Caf\xe9",
    "a file for each piece": lambda: to_wav(tone(1, 16_000), 16_000) * 2,
}


@pytest.mark.parametrize("kind", WAVS)
async def test_a_wav_plays_at_its_own_rate_and_format(audio_api, kind):
    audio_api.file = WAVS[kind]()
    async with started(OpenAIVoice("m", "af", base_url=audio_api.url, deadline=30)) as voice:
        clips = await speak_all(voice, "Hello there.")
    audio = np.trim_zeros(np.concatenate([clip.audio for clip in clips]))
    assert len(audio) / RATE == pytest.approx(2, abs=0.01) and caption(clips) == "Hello there."
    assert np.argmax(np.abs(np.fft.rfft(audio[:RATE]))) == 220
    assert np.abs(np.diff(audio)).max() < 0.03, "a click"


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (encoded(24_000, "flac", container="flac"), "a sound file where PCM was asked for"),
        (encoded(24_000, "mp3", container="mp3"), "a sound file where PCM was asked for"),
        (encoded(24_000, "libopus", container="ogg"), "a sound file where PCM was asked for"),
        (wav_header(100)[:30], "WAV file cannot be read"),
        (wav_header(100, rate=0) + bytes(100), "WAV file cannot be read"),
        (to_wav(tone(2)).replace(b"\1\0\1\0", b"\x77\x77\1\0", 1), "WAV file cannot be read"),
    ],
    ids=["flac", "mp3", "ogg", "half a header", "no rate", "an unknown codec"],
)
async def test_a_file_that_cannot_be_played_is_refused(audio_api, file, cause):
    audio_api.file = file
    async with started(OpenAIVoice("m", "af", base_url=audio_api.url, deadline=30)) as voice:
        with pytest.raises(ModelError, match=cause):
            await speak_all(voice, "Hello there.")


async def test_a_wav_on_fishs_socket_is_refused(fish):
    fish.header = wav_header(0)
    async with started(Fish("abc", **fish.given)) as voice:
        with pytest.raises(ModelError, match="a sound file where PCM was asked for"):
            await speak_all(voice, "Hello there.")


async def test_emotion_becomes_an_instruction_where_the_model_takes_one(audio_api):
    async with started(OpenAIVoice("gpt-4o-mini-tts", "coral", base_url=audio_api.url)) as voice:
        await speak_all(voice, "[EMO:happy] [STYLE:formal] Welcome.")
    assert audio_api.requests[0]["instructions"] == "Speak in a happy, formal tone."


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("stall", "no audio for"),
        ("locked", "HTTP 401"),
        ("mp3", "audio/mpeg"),
        ("empty", "ended before"),
    ],
)
async def test_openai_speech_failures(audio_api, model, cause):
    deadline = 0.2 if model == "stall" else 30
    async with started(OpenAIVoice(model, "af", base_url=audio_api.url, deadline=deadline)) as voice:
        with pytest.raises(ModelError, match=cause):
            await speak_all(voice, "Hello there.")


async def test_openais_ended_voice_names_its_successor(audio_api, monkeypatch):
    monkeypatch.setattr(Endpoint, "is_providers_own", True)
    async with started(OpenAIVoice("ended", "marin", base_url=audio_api.url, api_key="k")) as voice:
        with pytest.raises(ModelError, match=r"is gone: use realtime:\S+/marin"):
            await speak_all(voice, "Hello there.")


async def test_gpt_transcribe_gets_its_own_fields(audio_api):
    async with started(OpenAITranscriber("gpt-transcribe", base_url=audio_api.url)) as ears:
        await ears.transcribe(tone(1, 16_000), Hints("pt", ("latte",)))
    [request] = audio_api.requests
    assert (request["languages[]"], request["keywords[]"]) == ("pt", "latte")
    assert not {"language", "prompt"} & set(request)


async def test_openai_transcription(audio_api):
    async with started(OpenAITranscriber("whisper-1", base_url=audio_api.url)) as ears:
        assert await ears.transcribe(tone(1, 16_000), Hints("pt", ("latte", "mocha"))) == "A latte."
        assert await ears.transcribe(tone(0.01, 16_000), Hints()) == ""
    [request] = audio_api.requests
    assert (request["language"], request["prompt"]) == ("pt", "latte, mocha")
    with wave.open(io.BytesIO(request["file"])) as file:
        assert file.getframerate() == file.getnframes() == 16_000


@pytest.mark.parametrize(
    ("model", "cause"), [("stall", "no transcript in"), ("locked", "HTTP 401"), ("empty", "holds no")]
)
async def test_openai_transcription_failures(audio_api, model, cause):
    deadline = 0.2 if model == "stall" else 30
    async with started(OpenAITranscriber(model, base_url=audio_api.url, deadline=deadline)) as ears:
        with pytest.raises(ModelError, match=cause):
            await ears.transcribe(tone(1, 16_000), Hints())


@pytest.mark.parametrize("names", ["", "kristin", "openai:tts-1", "piper:a,,piper:b"])
def test_a_name_that_is_no_voice(names):
    with pytest.raises(AntiphonError, match="Unknown voice"):
        make_voice(names, Supplies(Settings()))
