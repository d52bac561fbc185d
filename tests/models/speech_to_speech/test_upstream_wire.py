"""Each adapter against a loopback mock of its protocol, on the real clock."""

import asyncio
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from fakes import Model, fake_models
from mock_upstreams import KEY, LiveMock, MoshiMock, RealtimeMock, through
from scripted_upstream import tone

from antiphon import Agent, tool
from antiphon.audio.samples import level_db
from antiphon.cli.options import configure
from antiphon.errors import AntiphonError
from antiphon.events import Failed
from antiphon.models.registry import open_models


@tool
def hours() -> str:
    """Look up the opening hours."""


def helped():
    return {
        "agent": Agent(greeting="Hi.", tools=[hours]),
        "models": fake_models(reasoner=Model(["Until six."])),
    }


async def test_realtime_gets_one_output_for_each_call_and_is_truncated():
    async with through(mock := RealtimeMock(), **helped(), upstream_voice="marin") as caller:
        await caller.hear_reply()
        caller.type("When do you close?")
        await caller.until(lambda: mock.sent("response.create"))
        await mock.respond("r1", "Checking.", 0.2, ("c1", "hours"), ("c2", "invented"))
        await caller.until(lambda: len(mock.sent("response.create")) == 2)
        await mock.respond("r2", "We close at six.", 100, done=False)
        await caller.hear_speech(0.3)
        await mock.send("input_audio_buffer.speech_started", item_id="u", audio_start_ms=0)
        await caller.until(lambda: mock.sent("conversation.item.truncate"))
    assert mock.requests[0].path == "/v1/realtime?model=gpt-realtime-2.1"
    assert mock.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert [spec["name"] for spec in mock.events[0]["session"]["tools"]] == ["hours"]
    items = [event["item"] for event in mock.sent("conversation.item.create")]
    assert [item.get("role") or (item["call_id"], item["output"]) for item in items] == [
        "assistant",
        "user",
        ("c1", "Until six."),
        ("c2", "Until six."),
    ]
    [cancel], [cut] = mock.sent("response.cancel"), mock.sent("conversation.item.truncate")
    assert (cancel["response_id"], cut["item_id"]) == ("r2", "item_r2") and 0 < cut["audio_end_ms"] < 30_000
    assert mock.audio


async def test_live_delegates_and_gets_commentary_and_context():
    async with through(mock := LiveMock(), **helped(), upstream_voice="marin") as caller:
        await caller.hear_reply()
        await mock.send("session.input_transcript.delta", delta="When do you", start_ms=0, end_ms=1)
        await mock.send("session.input_transcript.delta", delta=" close?", start_ms=1, end_ms=2)
        await mock.send("session.delegation.created", delegation={"id": "d1", "target": "client"})
        await caller.until(lambda: mock.sent("session.commentary.append"))
        await mock.send("session.output_transcript.delta", delta="At six.", start_ms=2, end_ms=3)
        mock.voice = tone(0.3)
        assert await caller.hear_reply() == "At six."
    assert caller.turns == ["When do you close?"]
    assert "opening hours" in mock.events[0]["session"]["instructions"]
    assert [(e["content"], e["delegation_id"]) for e in mock.sent("session.commentary.append")] == [
        ("Until six.", "d1")
    ]
    assert mock.sent("session.thinking.append")[0]["content"].endswith("Hi.")


async def test_live_gets_new_instructions_in_a_new_session_since_appended_ones_replace_nothing():
    async with through(mock := LiveMock(), Agent(instructions="Be rude.", greeting="Hi.")) as caller:
        await caller.hear_reply()
        caller.send(type="session.update", session={"type": "realtime", "instructions": "Be kind."})
        caller.type("Hello")
        await caller.until(lambda: mock.sent("session.instructions.append"))
    first, second = (event["session"] for event in mock.sent("session.start"))
    assert (first["instructions"], second["instructions"]) == ("Be rude.", "Be kind.")
    assert [item["content"][0]["text"] for item in second["input"]] == ["Hi.", "Hello"]
    assert caller.replies == ["Hi."] and not caller.all(Failed)


async def test_a_rate_limited_response_is_asked_for_again_in_the_same_session():
    failed = {"id": "r1", "status": "failed", "status_details": {"error": {"code": "rate_limit_exceeded"}}}
    async with through(mock := RealtimeMock()) as caller:
        caller.type("Hello")
        for count in 1, 2:
            await caller.until(lambda: len(mock.sent("response.create")) == count)  # noqa: B023
            await mock.send("response.created", response={"id": "r1"})
            await mock.send("response.done", response=failed)
        await caller.until(lambda: len(mock.sent("response.create")) == 3)
        await mock.respond("r2", "Hi there.", 0.3)
        assert await caller.hear_reply() == "Hi there."
    assert len(mock.requests) == 1 and not caller.all(Failed)


@pytest.mark.parametrize(
    ("transcriber", "hints"),
    [
        ("gpt-transcribe", {"languages": ["en"], "keywords": ["Oolong"]}),
        ("whisper-1", {"language": "en", "prompt": "Oolong"}),
    ],
)
async def test_a_realtime_transcriber_gets_the_hints_that_it_takes(transcriber, hints):
    agent, options = Agent(vocabulary=["Oolong"]), {"reasoning_effort": "low", "max_tokens": 900}
    async with through(
        mock := RealtimeMock(), agent, omni_transcriber=transcriber, omni_options=options
    ) as caller:
        await caller.until(lambda: mock.audio)
    session = mock.events[0]["session"]
    assert session["audio"]["input"]["transcription"] == {"model": transcriber} | hints
    assert (session["reasoning"], session["max_output_tokens"]) == ({"effort": "low"}, 900)


async def test_instructions_too_long_for_personaplex_are_refused_by_name():
    async with through(
        mock := MoshiMock(), Agent(instructions="é" * 1400), duplex="personaplex:NATF2"
    ) as caller:
        await caller.call.ended.wait()
    assert "bytes too long for PersonaPlex" in caller.all(Failed)[0].message and not mock.requests


async def test_personaplex_gets_its_prompts_and_opus_both_ways():
    agent = Agent(instructions="Sell tea & cake?")
    async with through(mock := MoshiMock(), agent, duplex="personaplex:NATF2") as caller:
        await caller.until(lambda: mock.audio)
        caller.call.hear(tone(1.01))
        await mock.socket.send(b"\2 Hello.")
        mock.voice = tone(0.3)
        assert await caller.hear_reply() == "Hello."
        await caller.until(lambda: level_db(np.concatenate(mock.audio)) > -30)
    url = urlsplit(mock.requests[0].path)
    assert url.path == "/api/chat" and mock.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert parse_qs(url.query) == {"text_prompt": ["Sell tea & cake?"], "voice_prompt": ["NATF2.pt"]}


CAUSES = {
    "refuses": "HTTP 401: check {mode}_key",
    "refuses in an event": "HTTP 401: check {mode}_key",
    "never greets": "it stalled",
    "stalls": "it stalled",
    "drops": "it dropped the connection",
    "sends noise": "could not be read",
    "sends bad audio": "could not be read",
}


async def test_no_fault_of_any_upstream_ends_in_silence(caplog):
    async def call(kind, fault, fallback):
        agent = Agent(lines={"apology": "Sorry.", "unavailable": "Sorry.", "holding": "Wait."})
        # Only where a stall is expected, so that a busy machine cannot turn another fault into one.
        limit = 2 if CAUSES[fault] == "it stalled" else 60
        timeouts = {"first_token_timeout": limit, "gap_timeout": limit}
        async with through(kind(fault), agent, fallback=fallback, **timeouts) as caller:
            if (kind, fault) == (RealtimeMock, "stalls"):
                caller.type("Hello?")
            await caller.until(lambda: {"Sorry.", "That is fine."} & set(caller.replies))
            if fallback == "cascade":
                caller.type("Hello?")
                assert await caller.hear_reply() == "That is fine."
        cause = CAUSES[fault].format(mode="omni" if kind is RealtimeMock else "duplex")
        assert cause in caller.all(Failed)[0].message, (kind, fault)
        assert f"{caller.call.id}: {caller.all(Failed)[0].message}" in caplog.text

    cases = [(kind, fault) for kind in (RealtimeMock, LiveMock, MoshiMock) for fault in CAUSES]
    cases.remove((MoshiMock, "refuses in an event"))
    await asyncio.gather(*(call(*case, "apology") for case in cases))
    await asyncio.gather(*(call(*case, "cascade") for case in cases if case[1] in ("refuses", "drops")))
    assert KEY[:9] not in caplog.text


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ({"mode": "omni"}, "needs a model: give --omni gemini:MODEL, realtime:MODEL"),
        ({"duplex": "realtime:x"}, "Unknown duplex model"),
        ({"duplex": "personaplex"}, "Unknown duplex model"),
        ({"duplex": "moshi", "duplex_url": "nowhere"}, "--duplex-url must look like"),
        ({"duplex": "moshi", "omni": "realtime:x"}, "choose one with --mode"),
        ({"duplex": "moshi", "reasoner": "openai:x"}, "moshi takes only audio"),
    ],
)
async def test_a_bad_choice_of_model_is_refused_before_anything_loads(flags, problem):
    with pytest.raises(AntiphonError, match=problem):
        agent, settings = configure(None, None, **flags)
        async with open_models(settings, agent):
            pass
