"""Chat completions with audio. The servers are loopback mocks, written from each dialect's description."""

import asyncio
import base64
import io
import wave
from contextlib import asynccontextmanager
from dataclasses import replace

import numpy as np
import pytest
from fakes import LONG_ANSWER, Detector, Model, Recogniser, Voice, able, fake_models, phone, recording
from loopback_provider import DROP, STALL, Json

from antiphon import Agent, tool
from antiphon.audio.samples import RATE, to_pcm16
from antiphon.audio.wav import to_wav
from antiphon.events import TurnTraced
from antiphon.models.asr.clips import transcribe
from antiphon.models.asr.protocol import Hints
from antiphon.models.llm import chat_omni
from antiphon.models.protocols import Sound, ToolCall
from antiphon.models.registry import open_models
from antiphon.settings import Settings

PATH = "/v1/chat/completions"
OUR_LEVEL, OWN_LEVEL = -13, -20  # of the fake voice, and of the model's


def hum(seconds, rate=RATE):
    return (0.141 * np.sin(2 * np.pi * 300 * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def chunk(finish=None, modality=None, **delta):
    return {"modality": modality, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def text(words):
    return [chunk(content=words), chunk("stop"), "[DONE]"]


def vllm(words):
    sound = chunk(modality="audio", content=base64.b64encode(to_wav(hum(0.2, 16000), 16000)).decode())
    return [chunk("stop", "text", content=words), sound, sound, "[DONE]"]


def dashscope(words):
    pcm = to_pcm16(hum(0.4))
    sounds = [chunk(audio={"data": base64.b64encode(part).decode()}) for part in (pcm[:999], pcm[999:])]
    return [chunk(audio={"transcript": words}), *sounds, chunk("stop"), "[DONE]"]


@asynccontextmanager
async def omni_call(server, **more):
    chosen = {"mode": "omni", "omni": "chat:qwen", "omni_url": f"{server.url}/v1", "turn_scorer": "none"}
    chosen |= {"drafts": 0, "partials": False} | more  # so that a turn is one request
    agent = Agent(tts=Voice(), asr=None if more.get("self_cascade") else Recogniser())
    async with (
        open_models(Settings(**chosen), agent) as models,
        phone(replace(models, detector=Detector), **chosen) as caller,
    ):
        caller.muted = True
        yield caller


async def ask(caller):
    caller.send(type="input_audio_buffer.append", audio=recording("A tea please.", 0.5))
    return await caller.hear_reply()


def levels(caller):
    return round(np.median([level for _, level in caller.frames]))


def seconds_in(wav):
    with wave.open(io.BytesIO(wav)) as file:
        return file.getnframes() / file.getframerate()


@pytest.mark.parametrize("dialect", [vllm, dashscope])
async def test_the_model_hears_the_turn_and_its_own_voice_answers(server, monkeypatch, dialect):
    if dialect is dashscope:
        monkeypatch.setattr(chat_omni, "DASHSCOPE_HOST", "127.0.0.1")
        monkeypatch.setattr(chat_omni, "DASHSCOPE", replace(chat_omni.DASHSCOPE, url=server.url))
        monkeypatch.setenv("DASHSCOPE_API_KEY", "for-dashscope")
    monkeypatch.setenv("OPENAI_ORG_ID", "for-openai")
    server.script(PATH, dialect("Coming up."))
    async with omni_call(server, upstream_voice="Tina") as caller:
        assert await ask(caller) == "Coming up."
    [request] = server.received
    assert "for-openai" not in request.headers.values()
    assert request.body["modalities"] == ["text", "audio"] and request.body["audio"]["voice"] == "Tina"
    prefix, _, data = request.body["messages"][-1]["content"][0]["input_audio"]["data"].rpartition(",")
    assert 0.9 <= seconds_in(base64.b64decode(data)) < 1.5
    assert bool(prefix) == ("for-dashscope" in request.headers["authorization"]) == (dialect is dashscope)
    assert levels(caller) == OWN_LEVEL and len(caller.frames) == pytest.approx(21, abs=1)
    assert caller.all(TurnTraced)[0].hidden == ("asr", "first_token", "first_phrase", "tts")


@pytest.mark.parametrize("refusal", [[], [Json(400, {"error": {"message": "No audio modality"}})]])
async def test_our_voice_speaks_for_a_model_that_only_writes(server, refusal):
    server.script(PATH, *refusal, text("One."), text("Two."))
    async with omni_call(server) as caller:
        assert [await ask(caller), await ask(caller)] == ["One.", "Two."]
    assert levels(caller) == OUR_LEVEL and server.bodies(PATH)[-1]["modalities"] == ["text"]
    assert [message["content"] for message in server.bodies(PATH)[-1]["messages"][1:-1]] == [
        "A tea please",
        "One.",
    ]


async def test_a_self_cascade_transcribes_and_then_answers_the_text(server):
    server.script(PATH, text("A coffee please."), vllm("Coming up."))
    async with omni_call(server, self_cascade=True) as caller:
        assert await ask(caller) == "Coming up."
    first, second = (body["messages"][-1]["content"] for body in server.bodies(PATH))
    assert first[0]["type"] == "input_audio" and second == "A coffee please"
    assert "asr" not in caller.all(TurnTraced)[0].hidden


async def test_it_can_be_the_cascades_recogniser(server):
    server.script(PATH, text('"Hello"'), text("-"))
    settings = Settings(asr="chat:qwen", asr_url=f"{server.url}/v1", turn_scorer="none")
    async with open_models(settings, Agent(tts=Voice(), talker=Model())) as models:
        heard = [await transcribe(models.asr, hum(1, 16000), Hints(vocabulary=("Zoë",))) for _ in range(2)]
    assert heard == ["Hello", ""] and "Zoë" in server.bodies(PATH)[0]["messages"][0]["content"]


FAULTS = {
    "HTTP 401": Json(401, {"error": {"message": "Bad key"}}),
    "chat:qwen": [chunk(), DROP],
    "no first token": [STALL],
    "not a reply": [chunk(modality="audio", content="not base64!")],
    "something that is not": ['{"choices": [7]}'],
}


@pytest.mark.parametrize(
    ("cause", "self_cascade"), [*((cause, False) for cause in FAULTS), ("HTTP 401", True)]
)
async def test_a_failure_is_an_apology_and_a_log_line(server, caplog, cause, self_cascade):
    server.script(PATH, FAULTS[cause])
    patience = {"first_token_timeout": 0.3} if FAULTS[cause] == [STALL] else {}
    async with omni_call(server, self_cascade=self_cascade, **patience) as caller:
        caller.send(type="input_audio_buffer.append", audio=recording("A tea please.", 0.5))
        await caller.until(lambda: caller.sent("response.output_audio_transcript.delta"))
    assert caller.replies[0].startswith("Sorry") and cause in caplog.text


def omni_models(respond, **others):
    return fake_models(able(Model(respond), hears=True, speaks=True), **others)


@pytest.mark.looptime
async def test_the_draft_does_not_wait_for_the_side_transcript():
    async with phone(omni_models(["Yes.", Sound(hum(0.4))], asr=Recogniser(0.8)), mode="omni") as caller:
        last_sound = await caller.say("A tea please.")
        await caller.hear_reply()
    assert caller.first_sound() - last_sound < 0.95 and len(caller.models.talker.requests) == 1


@pytest.mark.looptime
async def test_a_cut_leaves_only_what_was_played_and_a_turn_that_goes_on_is_sent_whole():
    async with phone(omni_models([LONG_ANSWER, Sound(hum(14))]), mode="omni") as caller:
        await caller.say("A tea please.")
        await caller.hear_speech(0.1)
        await caller.say("with milk and sugar.")
        await caller.hear_speech(0)
        await asyncio.sleep(4)
        await caller.say("wait what was that?")
        await caller.hear_speech(1)
    *_, merged, last = caller.models.talker.requests
    assert len(merged.messages) == 2 and seconds_in(merged.messages[-1].audio) > 2.1
    said = last.messages[2].content.removesuffix("…")
    assert LONG_ANSWER.startswith(said) and 7 <= len(said.split()) <= 12


@pytest.mark.looptime
async def test_labels_are_never_spoken_and_our_voice_reads_back():
    booked = []

    @tool(confirm="Book it?")
    async def book() -> str:
        """Book a table."""
        booked.append(True)
        return "Booked."

    def respond(request):
        if request.voiced:
            assert not any("chat:" in message.content for message in request.messages)
            return ["Hello.", Sound(hum(0.5))]
        return "book" if caller.replies else "chat: Hello."

    reasoner = Model(lambda r: "Done." if r.messages[-1].role == "tool" else [ToolCall("1", "book", "{}")])
    async with phone(omni_models(respond, reasoner=reasoner), Agent(tools=[book]), mode="omni") as caller:
        await caller.say("Hi there.")
        assert await caller.hear_reply() == "Hello." and levels(caller) == OWN_LEVEL
        caller.frames.clear()
        await caller.say("A table please.")
        await caller.until(lambda: "Book it?" in caller.replies)
        assert not booked and levels(caller) == OUR_LEVEL
        await asyncio.sleep(0.3)
        await caller.say("Yes.")
        await caller.until(lambda: booked)


async def test_gpt_audio_is_asked_for_bare_samples_in_a_named_voice(server):
    def gpt_audio(body):
        if "voice" not in body["audio"]:
            return Json(400, {"error": {"message": "Missing required parameter: 'audio.voice'."}})
        if body["audio"]["format"] != "pcm16":
            return Json(400, {"error": {"message": "With stream=true, the supported values are: 'pcm16'."}})
        return dashscope("Certainly.")

    server.unscripted = gpt_audio
    async with omni_call(server) as caller:
        assert await ask(caller) == "Certainly."
    assert levels(caller) == OWN_LEVEL
