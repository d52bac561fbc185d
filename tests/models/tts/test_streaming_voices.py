"""Each streaming voice in whole calls, against a stand-in that keeps its vendor's rules."""

import asyncio
from contextlib import asynccontextmanager

import numpy as np
import pytest
from fakes import Model, adapter, fake_models, phone
from mock_upstreams import KEY
from speech_support import started
from vendor_server import vendor
from vendor_voices import VOICES, Aura, ElevenLabs, Reader, Sonic, words_played

from antiphon.adapters import ModelError
from antiphon.adapters.contract import check_voice
from antiphon.events import Failed
from antiphon.models.tts.fallback import FallbackVoice
from antiphon.pipeline.speaker import Speaker

each_vendor = pytest.mark.parametrize("kind", VOICES, ids=lambda kind: kind.__name__)
ANSWER = "Well, here goes. Our teas come from small farms in distant hills. Each one tastes different."


def mouth(server, key=KEY, **given):
    return adapter("voice", server.kind.name, base_url=server.url, api_key=key, **given)


async def said(voice, text):
    async def tokens():
        yield text

    return [clip async for clip in Speaker(voice).speak(tokens(), slack=lambda: 0, on_phrase=lambda: None)]


def heard_in(clips):
    return words_played(np.concatenate([clip.audio for clip in clips]))


class Ear:
    def __init__(self):
        self.frames = []
        self.played = self.frames.append

    def heard(self, audio):
        pass


@asynccontextmanager
async def speaking(kind, *faults, others=()):
    async with vendor(kind, *faults) as server, started(FallbackVoice([mouth(server), *others])) as voice:
        await asyncio.sleep(0.1)
        yield voice, server


@each_vendor
async def test_it_keeps_the_contract(kind):
    async with vendor(kind) as server, started(mouth(server)) as voice:
        await check_voice(voice)


async def test_each_holds_a_call_and_nothing_of_a_cut_reply_comes_after_it():
    async def call(kind):
        talker = Model(
            lambda request: "Fine then." if "Enough" in request.messages[-1].content else 9 * f"{ANSWER} "
        )
        async with speaking(kind) as (voice, server), phone(fake_models(talker, voice=voice)) as caller:
            caller.call.taps.append(ear := Ear())
            caller.type("Tell me")
            await caller.hear_speech(1.2)
            caller.type("Enough")
            await caller.until(lambda: len(caller.replies) == 2)
        cut, after, rest = words_played(np.concatenate(ear.frames)).partition(" Fine then.")
        assert ANSWER.startswith(cut) and after and not rest and not caller.all(Failed), kind
        assert abs(len(cut.split()) - len(caller.replies[0].split())) <= 1 and len(server.connections) <= 2

    await asyncio.gather(*map(call, VOICES))


@pytest.mark.parametrize("kind", [ElevenLabs, Sonic])
async def test_words_are_placed_by_the_vendors_times(kind):
    async with speaking(kind) as (voice, _):
        clips = await Speaker(voice).line("Extraordinarily complicated arrangements go on.")
    ends = np.cumsum([clip.seconds for clip in clips])
    starts = [
        end - clip.seconds + word.start for clip, end in zip(clips, ends, strict=True) for word in clip.words
    ]
    assert starts == pytest.approx([0, 0.2, 0.4, 0.6, 0.8], abs=0.01)


@pytest.mark.parametrize("fault", ["drop", "stall", "mute", 429])
async def test_each_word_is_said_once_when_the_connection_fails(fault):
    async def speak(kind):
        async with speaking(kind, *[fault] * (2 if fault == 429 else 1)) as (voice, _):
            clips = await Speaker(voice).line(ANSWER)
        # With no times from the voice, the word at the break is a guess, which may leave that word out.
        assert heard_in(clips) in (ANSWER, *[ANSWER.replace("small ", "")] * (kind is Aura)), kind
        assert "".join(word.text for clip in clips for word in clip.words) == ANSWER, kind

    await asyncio.gather(*map(speak, VOICES))


async def test_the_next_voice_goes_on_from_the_first_unsaid_word():
    async with vendor(Sonic) as backup, speaking(ElevenLabs, "drop", others=[mouth(backup)]) as (voice, _):
        assert heard_in(await Speaker(voice).line(ANSWER)) == ANSWER
    assert backup.connections[0].frames[0]["transcript"].startswith("teas come")


@each_vendor
async def test_many_replies_keep_to_the_limits(kind):
    async with speaking(kind) as (voice, server):
        for _ in range(12):
            assert heard_in(await said(voice, "Yes, very good. Bye.")) == "Yes, very good. Bye."
        assert len(server.connections) == (2 if kind is Aura else 1)  # it has used up its flushes
        crowd = await asyncio.gather(*(said(voice, "Good day.") for _ in range(8)))
    assert {heard_in(clips) for clips in crowd} == {"Good day."}


async def test_a_context_is_ended_before_it_can_expire():
    async def slowly():
        yield "One two three. "
        await asyncio.sleep(1.5)
        yield "Four five."

    async with speaking(Sonic) as (voice, _):
        clips = [
            clip async for clip in Speaker(voice).speak(slowly(), slack=lambda: 0, on_phrase=lambda: None)
        ]
    assert heard_in(clips) == "One two three. Four five."


async def test_an_idle_socket_is_replaced_before_the_vendor_would_close_it(monkeypatch):
    async with vendor(Sonic) as server:
        monkeypatch.setattr(type(mouth(server)), "idle_limit", 0.3)
        monkeypatch.setattr(Sonic, "idle_limit", 1.8)
        async with started(mouth(server)):
            await asyncio.sleep(2.3)
    assert len(server.connections) > 1


async def test_markers_become_what_each_can_express():
    text = "[EMO:happy] [SPEED:2x] [LAUGH] Good news today. [EMO:thinking] [SPEED:normal] Or not."
    async with speaking(Sonic) as (voice, server):
        await said(voice, text)
    first, *_, last = server.connections[0].frames
    assert (
        first["generation_config"] == {"speed": 1.5, "emotion": "happy"}
        and "[laughter]" in first["transcript"]
    )
    assert last["generation_config"] == {"emotion": "contemplative"}
    async with speaking(ElevenLabs) as (voice, server):
        assert heard_in(await said(voice, text)) == "Good news today. Or not."
    assert server.connections[0].frames[0]["voice_settings"] == {"speed": 1.2}


async def test_a_realtime_models_own_words_are_never_played():
    async with speaking(Reader, "improvises") as (voice, _):
        assert heard_in(await said(voice, "Shall I book it?")) == "Shall I book it?"


@each_vendor
async def test_a_refused_key_is_named_and_never_shown(kind, caplog):
    async with (
        vendor(kind) as server,
        started(mouth(server, "not-the-right-key", key_setting="tts_key")) as voice,
    ):
        with pytest.raises(ModelError, match=r"failed: HTTP 401: check tts_key$"):
            await said(voice, "Hello.")
    assert "not-the-right" not in caplog.text
