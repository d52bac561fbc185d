"""Stand-ins for the streaming voices. Each word is its own sample value, so what was played can be read."""

import asyncio
import base64
import itertools
import json
import time
from contextlib import suppress

import numpy as np
from cartesia import types as cartesia
from deepgram.speak.v1 import types as aura
from elevenlabs import types as eleven
from fakes import known_words, sound_of
from openai.types import realtime
from vendor_server import Connection

from antiphon.audio.samples import RATE, to_pcm16

STRAGGLERS = 2  # words that still come after a cancel


def words_played(audio):
    runs = itertools.groupby(np.round(audio * 32768 / 4) * 4)
    return " ".join(
        known_words[value][0] for value, run in runs if value in known_words and len([*run]) > 500
    )


class Mouth(Connection):
    """A fault comes before a context's fifth word. Its pace is not the one that Antiphon would guess."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.contexts, self.frames = {}, []

    def seconds_of(self, word):
        return 0.2

    def queue(self, context, *items):
        if context not in self.contexts:
            self.contexts[context] = asyncio.Queue()
            self.tasks.create_task(self.speak(context, self.contexts[context]))
        for item in items:
            self.contexts[context].put_nowait(item)

    def cancel(self, context):
        if waiting := self.contexts.get(context):
            words = [waiting.get_nowait() for _ in range(waiting.qsize())]
            self.queue(context, *[*filter(None, words)][:STRAGGLERS], None)

    async def speak(self, context, waiting, expiry=None):
        at = 0
        with suppress(TimeoutError):
            for count in itertools.count():
                if not (word := await asyncio.wait_for(waiting.get(), expiry)):
                    break
                await asyncio.sleep(0.02)
                if count == 4:
                    self.break_down()
                seconds = self.seconds_of(word)
                await self.say(context, word, to_pcm16(np.resize(sound_of(word), round(seconds * RATE))), at)
                at += seconds
        del self.contexts[context]
        await self.done(context)


class ElevenLabs(Mouth):
    name, path, header = "elevenlabs:v", "/v1/text-to-speech/v/multi-stream-input", ("xi-api-key", "")

    async def greet(self):
        self.idle_limit = int(self.query.get("inactivity_timeout", [20])[0])
        self.require(self.idle_limit <= 180 and self.query["output_format"] == ["pcm_24000"], "query")

    async def take(self, message):
        sent = json.loads(message)
        is_new = (context := sent["context_id"]) not in self.contexts
        kind = eleven.InitializeConnectionMulti if is_new else eleven.SendTextMulti
        self.frames.append(self.checked(eleven.CloseContext if "close_context" in sent else kind, message))
        self.require("text" in sent or not is_new, "a context that is not open")
        self.require(0.7 <= sent.get("voice_settings", {}).get("speed", 1) <= 1.2, "speed")
        self.queue(context, *(sent["text"].split() if "text" in sent else [None]))
        self.require(len(self.contexts) <= 5, "a sixth context")

    async def say(self, context, word, pcm, at):
        """A word straddles two messages, each timed from zero."""
        letters, half = f"{word} ", len(pcm) // 4 * 2
        for chars, audio in (letters[:1], pcm[:half]), (letters[1:], pcm[half:]):
            step = 100 // len(chars)
            times = {
                "charStartTimesMs": [i * step for i in range(len(chars))],
                "charDurationsMs": [step] * len(chars),
            }
            frame = {"audio": base64.b64encode(audio).decode(), "alignment": times | {"chars": [*chars]}}
            await self.send(eleven.AudioOutputMulti, frame | {"contextId": context})

    async def done(self, context):
        await self.send(eleven.FinalOutputMulti, {"isFinal": True, "contextId": context})


class Sonic(Mouth):
    name, path, header, idle_limit = "cartesia:v", "/tts/websocket", ("Authorization", "Bearer "), 300

    async def take(self, message):
        frame = self.checked(cartesia.WebsocketClientEvent, message)
        if frame.get("cancel"):
            return self.cancel(frame["context_id"])
        earlier = [each for each in self.frames if each["context_id"] == frame["context_id"]]
        self.require(not earlier or frame["context_id"] in self.contexts, "a context that has expired")
        self.require(
            all(each.get("generation_config") == frame.get("generation_config") for each in earlier),
            "changed",
        )
        self.require(0.6 <= frame.get("generation_config", {}).get("speed", 1) <= 1.5, "speed")
        self.require(frame["max_buffer_delay_ms"] == 0 and frame["transcript"][-1:] in " ", "it would wait")
        self.frames.append(frame)
        self.queue(frame["context_id"], *frame["transcript"].split(), *[None] * (not frame["continue"]))

    async def speak(self, context, waiting):
        await super().speak(context, waiting, expiry=1)

    async def say(self, context, word, pcm, at):
        frame, kind = {"context_id": context, "done": False, "status_code": 206}, cartesia.WebsocketResponse
        times = {"words": [word], "start": [at], "end": [at + self.seconds_of(word)]}
        await self.send(kind, frame | {"type": "timestamps", "word_timestamps": times})
        await self.send(
            kind, frame | {"type": "chunk", "data": base64.b64encode(pcm).decode(), "step_time": 1}
        )

    async def done(self, context):
        frame = {"type": "done", "context_id": context, "done": True, "status_code": 200}
        await self.send(cartesia.WebsocketResponse, frame)


class Aura(Mouth):
    name, path, header = "deepgram:aura-2-thalia-en", "/v1/speak", ("Authorization", "Token ")

    async def greet(self):
        self.text, self.flushes, self.is_clearing = "", [], False

    def seconds_of(self, word):
        return (len(word) + 1) / 15  # it gives no times, so words are placed exactly only at this pace

    async def take(self, message):
        kind = json.loads(message)["type"]
        self.frames.append(self.checked(getattr(aura, f"SpeakV1{kind.replace('Speak', 'Text')}"), message))
        if kind == "Speak":
            self.require(len(self.frames[-1]["text"]) <= 2000, "too long")
            self.text += self.frames[-1]["text"]
        elif kind == "Flush":
            self.flushes = [at for at in self.flushes if at > time.monotonic() - 60] + [time.monotonic()]
            self.require(len(self.flushes) <= 20, "over 20 flushes a minute")
            self.queue("", *self.text.split(), None)
            self.text = ""
        else:
            self.text, self.is_clearing = "", True
            self.queue("")
            self.cancel("")

    async def say(self, context, word, pcm, at):
        if not self.is_stalled:
            await self.socket.send(pcm)

    async def done(self, context):
        kind, self.is_clearing = "Cleared" if self.is_clearing else "Flushed", False
        await self.send(getattr(aura, f"SpeakV1{kind}"), {"type": kind, "sequence_id": 0})


class Reader(Aura):
    """An OpenAI Realtime model. With the fault `improvises`, it adds a word."""

    name, path, header = "realtime:gpt-realtime-2.1-mini/marin", "/realtime", ("Authorization", "Bearer ")

    async def take(self, message):
        self.frames.append(frame := self.checked(realtime.RealtimeClientEvent, message))
        if frame["type"] == "response.create":
            words = json.loads(frame["response"]["instructions"].partition(": ")[2]).split()
            self.queue("", *["Sure!"] * (self.fault == "improvises"), *words, None)
            self.fault = None if self.fault == "improvises" else self.fault
        elif frame["type"] == "response.cancel":
            self.cancel("")

    async def say(self, context, word, pcm, at):
        place = {"event_id": "e", "response_id": "r", "item_id": "i", "output_index": 0, "content_index": 0}
        for kind, delta in ("audio_transcript", f" {word}"), ("audio", base64.b64encode(pcm).decode()):
            frame = {"type": f"response.output_{kind}.delta", "delta": delta}
            await self.send(realtime.RealtimeServerEvent, frame | place)

    async def done(self, context):
        frame = {"type": "response.done", "event_id": "e", "response": {"id": "r", "status": "completed"}}
        await self.send(realtime.RealtimeServerEvent, frame)


VOICES = [ElevenLabs, Sonic, Aura, Reader]
