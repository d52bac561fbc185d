"""Each streaming recogniser in whole calls, against a stand-in that keeps its vendor's rules."""

import asyncio
import sys
from contextlib import asynccontextmanager

import numpy as np
import pytest
from fakes import Model, Recogniser, adapter, fake_models, phone, sound_of
from mock_upstreams import KEY
from speech_support import started
from vendor_recognisers import RECOGNISERS, AssemblyAI, Flux, InkTurns, Nova, Scribe
from vendor_server import vendor

from antiphon import Agent
from antiphon.adapters import LISTENING_RATE, RATE, Hints, ModelError, resample
from antiphon.adapters.contract import check_recogniser
from antiphon.errors import AntiphonError
from antiphon.events import DraftReady, Failed, Heard, Partial, TurnCommitted
from antiphon.models.asr import live
from antiphon.models.asr.clips import transcribe
from antiphon.models.asr.recovery import FallbackRecogniser
from antiphon.models.registry import names_needed
from antiphon.settings import DEFAULT_LLM, Settings

each_vendor = pytest.mark.parametrize("kind", RECOGNISERS, ids=lambda kind: kind.__name__)
ORDER = "One tea with milk please."


def ears(server, key=KEY, **given):
    return adapter("ASR model", server.kind.name, base_url=server.url, api_key=key, **given)


def spoken(text):
    return resample(np.concatenate([sound_of(word) for word in text.split()]), RATE, LISTENING_RATE)


@asynccontextmanager
async def call_through(kind, *faults, others=(), agent=None, **models):
    async with (
        vendor(kind, *faults) as server,
        started(FallbackRecogniser([ears(server), *others], Settings())) as asr,
        phone(fake_models(asr=asr, **models), agent) as caller,
    ):
        await asyncio.sleep(0.1)
        yield caller, server


def together(*jobs):
    """These tests wait on the real clock, so the vendors take their turns at once."""
    return asyncio.gather(*jobs)


async def test_each_keeps_the_contract():
    async def check(kind):
        async with vendor(kind) as server, started(ears(server)) as recogniser:
            await check_recogniser(recogniser, spoken("Good morning."), "Good morning.")

    await together(*map(check, RECOGNISERS))


async def test_each_holds_a_call_and_is_told_the_vocabulary():
    terms = ["Oolong", "A name that is too long for Scribe", *(f"term number {n}" for n in range(150))]

    async def call(kind):
        async with call_through(kind, agent=Agent(vocabulary=terms)) as (caller, server):
            await caller.say(ORDER)
            await caller.hear_reply()
            await caller.say("*")
            await asyncio.sleep(2.5)
            await caller.say("And a")
            await asyncio.sleep(0.4)
            await caller.say("scone.")
            await caller.hear_reply()
        assert caller.turns == [ORDER, "And a scone."] and not caller.all(Failed), kind
        assert "one tea" in [partial.text.lower() for partial in caller.all(Partial)]
        assert all(connection.terms[0] == "Oolong" for connection in server.connections)
        assert len(server.connections) == 1 or kind in (AssemblyAI, InkTurns)  # which say nothing of a noise

    await together(*map(call, RECOGNISERS))


@pytest.mark.parametrize("fault", ["drop", "stall", "mute", 503])
async def test_no_word_is_lost_when_the_connection_fails(fault):
    async def call(kind):
        async with call_through(kind, fault) as (caller, _):
            await caller.say(ORDER)
            await caller.hear_reply()
        assert caller.turns == [ORDER] and not caller.all(Failed), kind

    await together(*map(call, RECOGNISERS))


async def test_the_next_recogniser_is_given_only_what_the_first_had_not_settled():
    async with call_through(Nova, "drop", others=[backup := Recogniser()]) as (caller, _):
        await caller.say("Also a")
        await asyncio.sleep(0.4)
        await caller.say("big fat scone.")
        await caller.hear_reply()
    assert caller.turns == ["Also a big fat scone."] and backup.requests[-1][0] < 1.6


async def test_a_vendors_end_of_turn_shortens_the_wait_and_its_absence_lengthens_it():
    async def waits(kind):
        async with call_through(kind, scorer=None) as (caller, _):
            for words in ORDER, "I would like tea":
                await caller.say(words)
                await caller.hear_reply()
        return [turn.wait for turn in caller.all(TurnCommitted)]

    unsignalled, *signalled = await together(*map(waits, [Nova, Flux, AssemblyAI, InkTurns]))
    assert all(ended < 0.3 < unsignalled[0] and unended > 1.4 for ended, unended in signalled)


async def test_a_reply_is_drafted_from_the_partial_and_stands_if_the_final_agrees():
    async with call_through(AssemblyAI, talker=(talker := Model(delay=0))) as (caller, _):
        await caller.say(ORDER)
        await caller.hear_reply()
    assert [request.messages[-1].content for request in talker.requests] == ["one tea with milk please"]
    assert caller.all(DraftReady)[0].at < caller.all(Heard)[0].at and caller.turns == [ORDER]


@each_vendor
async def test_an_idle_connection_is_kept_alive(kind, monkeypatch):
    monkeypatch.setattr(live, "KEEP_ALIVE_EVERY", live.KEEP_ALIVE_EVERY / 20)
    monkeypatch.setattr(kind, "idle_limit", 10 / 20)
    async with call_through(kind) as (_, server):
        await asyncio.sleep(0.8)
    assert len(server.connections) == 1


@each_vendor
async def test_a_key_is_named_and_never_shown(kind, caplog):
    async with vendor(kind, 403) as server:
        for key, complaint in (
            ("not-the-right-key", "HTTP 401: check asr_key"),
            (KEY, r"HTTP 403: Not now, \*\*\*"),
        ):
            async with started(
                FallbackRecogniser([ears(server, key, key_setting="asr_key")], Settings())
            ) as asr:
                with pytest.raises(ModelError, match=complaint):
                    await transcribe(asr, spoken("Hello."), Hints())
    assert KEY not in caplog.text and "not-the-right" not in caplog.text


@each_vendor
async def test_a_missing_key_is_named(kind, monkeypatch):
    monkeypatch.delenv(variable := f"{kind.name.partition(':')[0].upper()}_API_KEY", raising=False)
    with pytest.raises(AntiphonError, match=f"Set {variable}"):
        await adapter("ASR model", kind.name).start()


def test_a_missing_extra_is_named(monkeypatch):
    for module in "antiphon.models.asr.cartesia", "antiphon.models.runtime.cartesia_sdk":
        monkeypatch.delitem(sys.modules, module, raising=False)
    monkeypatch.setitem(sys.modules, "cartesia", None)
    monkeypatch.delattr("antiphon.models.asr.cartesia", raising=False)
    with pytest.raises(AntiphonError, match="needs the cartesia extra"):
        adapter("ASR model", "cartesia:ink-2")


async def test_options_join_the_query():
    async with vendor(Scribe) as server, started(ears(server, options={"no_verbatim": True})) as asr:
        assert await transcribe(asr, spoken("Hi."), Hints()) == "Hi."
    assert server.connections[0].query["no_verbatim"] == ["true"]


def test_no_local_llm_is_needed_beside_a_recogniser_that_signals_turns():
    def needed(asr):
        return names_needed(Settings(asr=asr, talker="openai:m", tts="deepgram:aura"), Agent())

    assert needed(Flux.name) == ["deepgram:aura", Flux.name, "openai:m"] and DEFAULT_LLM in needed(Nova.name)
