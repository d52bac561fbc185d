"""A second person is rung, briefed apart, and joined."""

import asyncio
from dataclasses import replace

import numpy as np
from app_server import app_server, until
from fake_carrier import BUSY, NUMBER, THEY_HUNG_UP, errand_models, picked_up
from fakes import Recogniser, Voice, fake_models
from sip_peers import baresip, seconds_of, tone

from antiphon import Agent, bring_in_person
from antiphon.audio.samples import silence
from antiphon.events import Joining
from antiphon.testing import ScriptedModel, call

OWNER = "+15550009999"


def said(call):
    return " ".join(text for who, text in call.info.transcript if who == "agent")


async def test_a_clerks_demand_brings_the_owner_in_and_the_agent_takes_over_when_they_leave(carrier):
    models = errand_models()
    respond = models.talker.respond
    models.talker.respond = lambda r: (
        ("no", "yes")["himself" in r.messages[-1].content] if "judge" in r.conversation else respond(r)
    )
    async with app_server(models, allowed_destinations=NUMBER, owner_number=OWNER) as server:
        await server.http.post("/v1/calls", json={"to": NUMBER, "goal": "Close the account"})
        errand = await picked_up(server)
        errand.call.subscribe((seen := []).append)
        errand.line.say("Hello?")
        await until(
            lambda: "Close the account" in said(errand.call) or "close the account" in said(errand.call)
        )
        errand.line.say("Get me Sam himself.")
        await until(lambda: len(carrier.lines) == 2)
        (owner := carrier.lines[1]).pick_up()
        await until(
            lambda: any("Sam himself. Shall I join you" in said(c) for c in server.live_calls().values())
        )
        await asyncio.sleep(0.2)
        owner.say("Yes.")
        await until(lambda: any(isinstance(event, Joining) and event.step == "joined" for event in seen))
        await asyncio.sleep(0.5)
        transcript, counts = errand.call.info.transcript, (len(errand.line.played_at), len(owner.played_at))
        errand.line.say("Is that Sam?")
        await asyncio.sleep(3)
        assert len(errand.line.played_at) == counts[0] and len(owner.played_at) > counts[1]
        assert errand.call.info.transcript == transcript and "join you" not in said(errand.call)
        owner.finish(THEY_HUNG_UP)
        await until(lambda: "back on the line" in said(errand.call))


async def test_with_no_answer_a_caller_is_promised_a_call_back_that_the_owner_is_asked_for(carrier):
    model = ScriptedModel({"manager": call("bring_in_person", reason="A refund.")})
    carrier.endings = [BUSY]
    async with app_server(
        fake_models(model, reasoner=model), Agent(tools=[bring_in_person]), transfer_to=OWNER
    ) as server:
        carrier.ring(NUMBER).say("The manager please.")
        await until(lambda: any("call you back" in said(call) for call in server.live_calls().values()))
        [ask] = (await server.http.get("/v1/desk")).json()["asks"]
    assert NUMBER in ask["text"] and "A refund." in ask["text"]


class ByPitch(Recogniser):
    async def transcribe(self, audio, hints):
        return "Yes." if seconds_of(1500, audio) else "Hello?"  # 1,000 Hz at this rate


class BriefsAtAnotherPitch(Voice):
    async def speak(self, phrases):
        async for clip in super().speak(phrases):
            is_briefing = "Psst" in clip.words[0].text
            yield replace(clip, audio=tone(880, clip.seconds)) if is_briefing else clip


async def test_two_real_peers_hear_each_other_and_neither_themselves_nor_the_briefing(tmp_path):
    """The briefing is at 880 Hz, the clerk at 700, and the owner's yes and talk 1,000."""
    (tmp_path / "owner").mkdir()
    clerk_says = np.concatenate([silence(11), tone(700, 40)])
    owner_says = np.concatenate([silence(6), tone(1000, 0.4), silence(1.5), tone(1000, 4)])
    models = fake_models(errand_models().talker, asr=ByPitch(), voice=BriefsAtAnotherPitch())
    agent = Agent(lines={"join_call": "Psst " * 8 + "?"})
    with baresip(tmp_path, says=clerk_says) as clerk, baresip(tmp_path / "owner", says=owner_says) as owner:
        async with app_server(models, agent, allowed_destinations="sip:*", transfer_to=owner.uri()) as server:
            placed = await server.http.post("/v1/calls", json={"to": clerk.uri(), "goal": "Ask"})
            await until(lambda: any(call.info.transcript for call in server.live_calls().values()))
            [errand], seen = server.live_calls().values(), []
            errand.subscribe(seen.append)
            assert (await server.http.post(f"{placed.headers['location']}/join")).status_code == 204
            await until(lambda: any(isinstance(event, Joining) and event.step == "left" for event in seen))
    assert seconds_of(700, clerk.heard()) < 0.1 and seconds_of(1000, owner.heard()) < 0.1
    assert seconds_of(880, owner.heard()) > 2 and seconds_of(880, clerk.heard()) == 0
    assert seconds_of(1000, clerk.heard()) > 2 and seconds_of(700, owner.heard()) > 2
