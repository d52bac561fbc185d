"""Twilio lines, through the real server's routes, against a mock."""

import asyncio
import base64
import hashlib
from contextlib import asynccontextmanager
from unittest.mock import AsyncMock
from xml.etree import ElementTree

import pytest
from fake_carrier import errand_models
from fakes import WORD
from line_support import Ear, carrier_with, connected, ending, play, until
from sip_peers import free_port, seconds_of, tone
from twilio_mock import PUBLIC, TOKEN, signature, twilio_and_server

from antiphon import Agent
from antiphon.audio.samples import RATE, silence
from antiphon.cli import checkup
from antiphon.errors import AntiphonError
from antiphon.events import ReplyEnded, ReplyRequested, Typed, WordPlayed

VOICE = f"{PUBLIC}/twilio/voice"
CALLER = {"CallSid": "CA1", "From": "+12025550123"}


@asynccontextmanager
async def in_call(**settings):
    async with twilio_and_server(**settings) as twilio:
        ear = Ear(await twilio.carrier.dial("+12025550123", ring_for=20))
        twilio.order = await twilio.next_request()
        await twilio.webhook(twilio.order["StatusCallback"], CallStatus="ringing")
        async with twilio.stream(twilio.order["Twiml"]) as stream:
            await connected(ear.line)
            yield twilio, stream, ear


async def test_an_outbound_call_with_audio_and_keys_both_ways():
    async with in_call() as (twilio, stream, ear):
        assert twilio.order["path"] == "/2010-04-01/Accounts/AC1/Calls.json"
        assert (twilio.order["To"], twilio.order["From"]) == ("+12025550123", "+12025550100")
        assert base64.b64decode(twilio.order["authorization"].split()[1]).decode() == f"AC1:{TOKEN}"
        await stream.say(tone(440, 0.3))
        await stream.send("dtmf", digit="7")
        await until(lambda: seconds_of(440, ear.audio) > 0.2 and ear.keys == ["7"])

        play(ear.line, tone(2000, 0.3))
        await until(lambda: seconds_of(2000, stream.heard()) > 0.2)

        await ear.line.hang_up()
        assert (await twilio.next_request())["Status"] == "completed"
        assert await ending(ear.line) == ("completed", "we_hung_up", None)
        assert ear.states == ["ringing", "connected", "ended"]


async def test_keys_are_pressed_by_twilio_since_menus_ignore_tones_in_a_stream():
    async with in_call() as (twilio, stream, ear):
        pressing = asyncio.create_task(ear.line.press("12#"))
        twiml = (await twilio.next_request())["Twiml"]
        keys, connect = ElementTree.fromstring(twiml)
        assert (keys.tag, keys.get("digits"), connect.tag) == ("Play", "12#", "Connect")
        await stream.send("stop")
        await stream.socket.wait_closed()
        async with twilio.stream(twiml) as second:
            await pressing
            await second.say(tone(440, 0.3))
            await until(lambda: seconds_of(440, ear.audio) > 0.2)
            assert not ear.line.end and not stream.events("media")


async def test_a_trial_account_is_named_by_the_doctor_and_by_a_call():
    async with twilio_and_server() as twilio:
        settings = twilio.server.switchboard.settings
        assert "can stream" in await checkup.trunk(Agent(), settings)
        twilio.account_type = "Trial"
        with pytest.raises(AntiphonError, match="is a trial"):
            await checkup.trunk(Agent(), settings)
        line = await twilio.carrier.dial("+12025550123", ring_for=20)
        await ending(line)
        assert "is a trial" in line.end.detail


async def test_a_placed_call_goes_out_by_twilio_and_comes_back_with_its_result():
    models = errand_models()
    models.asr.transcribe = AsyncMock(return_value="Hello?")  # the fake words do not survive G.711
    async with twilio_and_server(models, allowed_destinations="+1202*") as twilio:
        http = twilio.server.http
        placed = await http.post("/v1/calls", json={"to": "(202) 555-0123", "goal": "<Hangup/> Move it"})
        order = await twilio.next_request()
        assert order["To"] == "+12025550123" and "Hangup" not in order["Twiml"]
        async with twilio.stream(order["Twiml"]) as stream, asyncio.timeout(60):
            await stream.say(tone(330, 0.5) + tone(990, 0.5))  # one pitch would be taken for ringing
            while not stream.events("mark"):
                await stream.say(silence(0.1))
                await asyncio.sleep(0.1)
            await stream.send("stop")
            await http.get(f"{placed.headers['location']}/events")
        result = (await http.get(placed.headers["location"])).json()
    assert (result["outcome"], result["reason"], result["goal_met"]) == ("completed", "they_hung_up", True)
    assert result["transcript"][0] == {"speaker": "them", "text": "Hello?"} and stream.heard().any()


async def test_what_was_heard_follows_the_marks_and_not_those_returned_by_a_clear():
    async with twilio_and_server(agent=Agent(greeting="One two three four five six.")) as twilio:
        async with twilio.stream((await twilio.webhook(VOICE, **CALLER)).text) as stream:
            [call] = (await until(lambda: twilio.server.live_calls())).values()
            events = []
            call.subscribe(events.append)

            def of(kind):
                return [event for event in events if isinstance(event, kind)]

            await until(lambda: len(stream.heard()) > 4 * WORD * RATE)
            assert not of(WordPlayed)
            for mark in stream.events("mark")[:2]:
                await stream.send("mark", **mark["mark"])
            await until(lambda: len(of(WordPlayed)) == 2)
            stale = stream.events("mark")[2:]
            call.publish(Typed(call.clock(), "item_1", "Stop"))
            call.publish(ReplyRequested(call.clock()))
            await until(lambda: stream.events("clear"))
            for mark in stale:
                await stream.send("mark", **mark["mark"])
            await stream.send("stop")
            await call.ended.wait()
        assert len(of(WordPlayed)) == 2 and of(ReplyEnded)[0].heard.strip() == "One two"
        assert (call.info.parameters["from"], call.info.end_reason) == (CALLER["From"], "they_hung_up")


async def test_only_signed_requests_and_unused_tokens_are_taken():
    async with twilio_and_server(twilio_signing_key="shared") as twilio:
        for wrong in "", signature(VOICE, CALLER, "another key"), signature(VOICE, CALLER | {"From": "+1"}):
            assert (await twilio.webhook(VOICE, {"X-Twilio-Signature": wrong}, **CALLER)).status_code == 403
        shared_key = {
            "X-Twilio-Signature": signature(VOICE, CALLER, "shared", hashlib.sha256),
            "X-Twilio-Webhooks-Signature-Settings": "key=1,algorithm=HMAC_SHA256",
        }
        twiml = (await twilio.webhook(VOICE, shared_key, **CALLER)).text
        assert "<Reject" in (await twilio.webhook(VOICE, **CALLER)).text  # a replay
        async with twilio.stream(twiml):
            await until(lambda: twilio.server.live_calls())
            for refused in twiml, twiml.replace('value="', 'value="é'):
                async with twilio.stream(refused) as second:
                    await second.socket.wait_closed()
                    assert second.socket.close_code == 1008
        async with twilio.server.connect("/twilio/stream") as socket:
            await socket.send("[")
            await socket.wait_closed()
            assert socket.close_code == 1008


async def test_a_full_server_is_busy():
    async with twilio_and_server(max_calls=1) as twilio:
        first = await twilio.webhook(VOICE, **CALLER)
        assert 'reason="busy"' in (await twilio.webhook(VOICE, CallSid="CA2")).text
        async with twilio.stream(first.text):
            await until(lambda: twilio.server.live_calls())


async def test_status_callbacks_and_refusals_become_outcomes():
    async with twilio_and_server() as twilio:
        for status, expected in [
            ("busy", ("busy", "busy", 486)),
            ("busy", ("declined", "declined", 603)),
            ("no-answer", ("no_answer", "no_answer", 487)),
            ("failed", ("failed", "bad_number", 404)),
        ]:
            line = await twilio.carrier.dial("+12025550123", ring_for=20)
            callback = (await twilio.next_request())["StatusCallback"]
            await twilio.webhook(callback, CallStatus=status, SipResponseCode=str(expected[2]))
            assert await ending(line) == expected
            await line.hang_up()
            twilio.requests.clear()
        for code, reason in (21211, "bad_number"), (20003, "wrong_password"), (21215, "rejected"):
            twilio.reply = 400, {"code": code, "message": "No."}
            assert await ending(await twilio.carrier.dial("+1202", ring_for=20)) == ("failed", reason, None)


async def test_silence_from_twilio_ends_in_time():
    async with twilio_and_server(twilio_api_url=f"http://127.0.0.1:{free_port()}") as twilio:
        line = await twilio.carrier.dial("+12025550123", ring_for=20)
        assert await ending(line) == ("failed", "unreachable", None)
    async with twilio_and_server(line_timeout=1) as twilio:
        line = await twilio.carrier.dial("+12025550123", ring_for=60)
        await twilio.webhook((await twilio.next_request())["StatusCallback"], CallStatus="in-progress")
        assert await ending(line) == ("failed", "no_media", None)


async def test_a_transfer_that_is_refused_or_unanswered_returns_to_the_call():
    async with in_call() as (twilio, stream, ear):
        line = ear.line
        with pytest.raises(AntiphonError, match="not a number"):
            await line.transfer("+1</Number><Number>+1900")
        twilio.reply = 400, {"message": "No."}
        with pytest.raises(AntiphonError, match="Twilio refused"):
            await line.transfer("+12025550199")
        twilio.reply, twilio.requests = (200, {}), []

        transfer = asyncio.create_task(line.transfer("+12025550199"))
        dial = ElementTree.fromstring((await twilio.next_request())["Twiml"]).find("Dial")
        assert dial.find("Number").text == "+12025550199"
        await stream.send("stop")
        await stream.socket.wait_closed()
        back = await twilio.webhook(dial.get("action"), CallStatus="in-progress", DialCallStatus="busy")
        async with twilio.stream(back.text) as stream:
            with pytest.raises(AntiphonError, match="not transferred"):
                await transfer
            play(line, tone(2000, 0.2))
            await until(lambda: seconds_of(2000, stream.heard()))

            transfer = asyncio.create_task(line.transfer("sip:desk@pbx.example"))
            target = ElementTree.fromstring((await twilio.next_request())["Twiml"]).find("Dial/Sip")
            await stream.send("stop")
            await twilio.webhook(target.get("statusCallback"), CallStatus="in-progress")
            await transfer
        await line.hang_up()
        assert await ending(line) == ("completed", "transferred", None) and not twilio.requests


async def test_twilio_needs_its_settings():
    account = {"twilio_account": "AC1", "twilio_token": TOKEN, "twilio_number": "+12025550100"}
    with pytest.raises(AntiphonError, match="twilio_public_url"):
        async with carrier_with(**account):
            pass
