"""Gemini Live through its SDK, against a stand-in whose frames pass the SDK's types."""

import asyncio
import json
import ssl
from contextlib import asynccontextmanager

import numpy as np
import pytest
from fakes import Model, fake_models, words_in
from google.genai import types
from mock_upstreams import KEY, calling, encoded
from scripted_upstream import tone
from support import self_signed
from vendor_server import Connection, vendor

from antiphon import Agent, tool
from antiphon.audio.samples import from_pcm16, silence
from antiphon.events import Failed, ReplyEnded, TurnTraced, new_id
from antiphon.models.protocols import ToolCall
from antiphon.reasoning.inbox import Batch


class Gemini(Connection):
    """It answers after a silence, with its transcript of the caller trailing the reply's start."""

    path = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"
    header = "x-goog-api-key", ""

    async def tell(self, **frame):
        types.LiveServerMessage.model_validate_json(json.dumps(frame))
        await self.socket.send(json.dumps(frame).encode())

    async def greet(self):
        self.setup = types.LiveClientSetup.model_validate(json.loads(await self.socket.recv())["setup"])
        self.heard, self.contents, self.results, self.is_speaking = silence(0), [], [], False
        if self.fault == "wrong model":
            await self.socket.close(1008, f"That model is not found, {KEY}")
        await self.tell(setupComplete={})
        await self.tell(sessionResumptionUpdate={"newHandle": "first", "resumable": True})

    async def take(self, text):
        message = types.LiveClientMessage.model_validate_json(text)
        if content := message.client_content:
            self.require(content.turn_complete or not self.is_speaking, "content cut a reply off")
            self.contents += [turn.parts[0].text for turn in content.turns]
            await (self.reply("As you typed.") if content.turn_complete else asyncio.sleep(0))
        elif message.tool_response:
            self.results += [(each.id, each.response) for each in message.tool_response.function_responses]
            await self.reply(f"So: {self.results[-1][1]['output']}")
        else:
            self.require(message.realtime_input.audio.mime_type == "audio/pcm;rate=16000", "format")
            await self.hear(from_pcm16(message.realtime_input.audio.data))

    async def hear(self, audio):
        self.heard = np.concatenate([self.heard, audio])
        words = words_in(self.heard)
        if words and self.is_speaking:
            self.is_speaking = False
            await self.tell(serverContent={"interrupted": True, "turnComplete": True})
        if len(words.split()) > 2 and self.fault == "leaves":
            self.fault = None
            await self.tell(goAway={"timeLeft": "50s"})
        elif len(words.split()) > 2:
            self.break_down()
        if words and not self.heard[-4800:].any():
            self.heard = silence(0)
            if "book" in words:
                await self.tell(
                    toolCall={"functionCalls": [{"id": "c1", "name": "book", "args": {"day": "Friday"}}]}
                )
                await self.tell(serverContent={"inputTranscription": {"text": words}})
            else:
                await self.reply(
                    "It is all done." if "Yes" in words else "Hello there.",
                    words,
                    9 if "story" in words else 0.4,
                )

    async def reply(self, text, heard="", seconds=0.4):
        self.is_speaking = True
        sound = {"inlineData": {"mimeType": "audio/pcm;rate=24000", "data": encoded(tone(min(seconds, 4)))}}
        await self.tell(
            serverContent={"modelTurn": {"parts": [sound]}, "outputTranscription": {"text": text}}
        )
        for piece in (heard[:3], heard[3:]) if heard else ():
            await self.tell(serverContent={"inputTranscription": {"text": piece}})
        await self.tell(serverContent={"turnComplete": True, "interactionStatus": "IN_PROGRESS"})
        if seconds < 4:
            self.is_speaking = False
            await self.tell(serverContent={"turnComplete": True, "interactionStatus": "IDLE"})
            await self.tell(sessionResumptionUpdate={"newHandle": "later", "resumable": True})


@pytest.fixture
def gemini(tmp_path, monkeypatch):
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*self_signed(tmp_path))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))

    @asynccontextmanager
    async def call(*faults, agent=None, models=None, **settings):
        async with (
            vendor(Gemini, *faults, ssl=context) as server,
            calling(server.url, agent, models, mode="omni", omni="gemini:live-3", **settings) as caller,
        ):
            await caller.until(lambda: server.connections and hasattr(server.connections[0], "heard"))
            yield caller, server.connections

    return call


async def test_spoken_and_typed_turns_are_answered_traced_and_cut_off(gemini):
    agent = Agent(instructions="Sell tea.", greeting="Hi.", vocabulary=["Oolong"])
    async with gemini(agent=agent, upstream_voice="Puck", omni_options={"temperature": 0.2}) as (
        caller,
        [seen],
    ):
        await caller.hear_reply()
        await caller.say("A story please.")
        await caller.hear_speech(0.8)
        await caller.say("Good morning.")
        await caller.until(lambda: len(caller.replies) == 3 and len(caller.turns) == 2)
        caller.type("And this")
        assert await caller.hear_reply() == "As you typed."
    assert caller.turns == ["A story please.", "Good morning."] and seen.contents == ["Hi.", "And this"]
    assert [reply.status for reply in caller.all(ReplyEnded)][1:3] == ["cancelled", "completed"]
    assert "first_token" in caller.all(TurnTraced)[0].hidden and not caller.all(Failed)
    config = seen.setup.generation_config
    assert (config.temperature, config.speech_config.voice_config.prebuilt_voice_config.voice_name) == (
        0.2,
        "Puck",
    )
    assert seen.setup.input_audio_transcription.custom_vocabulary == ["Oolong"]
    assert (
        seen.setup.system_instruction.parts[0].text == "Sell tea." and seen.setup.context_window_compression
    )


async def test_a_write_runs_once_after_our_read_back_and_the_model_cannot_claim_it_sooner(gemini):
    runs = []

    @tool(confirm="Shall I book {day}?")
    async def book(day: str) -> str:
        """Book a day."""
        runs.append(day)
        return "You have Friday."

    def reason(request):
        last = request.messages[-1]
        asked = isinstance(last, Batch) and any(
            e.item_id and "book" in e.notice.content for e in last.entries
        )
        return (
            [ToolCall(new_id("call"), "book", '{"day": "Friday"}')]
            if asked
            else ["You have Friday."] * bool(runs)
        )

    async with gemini(agent=Agent(tools=[book]), models=fake_models(reasoner=Model(reason))) as (
        caller,
        [seen],
    ):
        await caller.say("Please book Friday.")
        await caller.until(lambda: "Shall I book Friday?" in caller.replies)
        await asyncio.sleep(0.3)
        assert not runs
        await caller.say("Yes.")
        await caller.until(lambda: "So: You have Friday." in caller.replies)
    assert runs == ["Friday"] and seen.results == [("c1", {"output": "You have Friday."})]
    assert not any("done" in reply or "No result" in reply for reply in caller.replies)
    assert seen.setup.tools[0].function_declarations[0].parameters_json_schema["required"] == ["day"]


@pytest.mark.parametrize("fault", ["leaves", "drop"])
async def test_the_session_is_resumed_in_mid_turn_with_no_word_lost(gemini, fault):
    async with gemini(fault) as (caller, connections):
        await asyncio.sleep(0.2)
        await caller.say("One tea with milk please.")
        await caller.until(lambda: caller.turns and caller.replies)
    assert (caller.turns, caller.replies) == (["One tea with milk please."], ["Hello there."])
    assert [each.setup.session_resumption.handle for each in connections] == [None, "first"]
    assert not caller.all(Failed)


async def test_a_refusal_ends_the_call_with_its_cause_and_no_key(gemini):
    async with gemini("wrong model") as (caller, connections):
        await caller.call.ended.wait()
    assert "not found, ***" in caller.all(Failed)[0].message and len(connections) == 1
