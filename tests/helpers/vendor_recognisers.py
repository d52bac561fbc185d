"""Stand-ins for the streaming recognisers, which know the fake caller's words."""

import asyncio
import base64
import json
import time

import numpy as np
from assemblyai.streaming.v3 import models as assembly
from cartesia.types import stt as cartesia
from deepgram.listen.v1 import types as nova
from deepgram.listen.v2 import types as flux
from elevenlabs import types as eleven
from fakes import words_in
from pydantic import TypeAdapter
from vendor_server import Connection

from antiphon.audio.samples import from_pcm16, silence


class Ears(Connection):
    """A fault comes at the third word. One that `ends_turns` does so a moment after a sentence."""

    ends_turns, is_talkative, gives_up_after = False, False, 5

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.open, self.told, self.seconds, self.forced = silence(0), "", 0, 0

    async def hear(self, pcm):
        self.open = np.concatenate([self.open, from_pcm16(pcm)])
        self.seconds += len(pcm) / 32000
        if len((text := words_in(self.open)).split()) > 2:
            self.break_down()
        quiet = self.gives_up_after if not text.endswith((".", "?")) else 0.25
        if self.ends_turns and text and not self.open[-round(quiet * 16000) :].any():
            await self.end()
        elif text != self.told or self.is_talkative:
            self.told = text
            await self.tell(text, ends=False)

    async def end(self):
        text, self.open, self.told = words_in(self.open), silence(0), ""
        await self.tell(text, ends=True)

    async def force(self):
        self.forced += 1
        await asyncio.sleep(0.05)
        await self.end()


class Nova(Ears):
    name, path, header, idle_limit = "deepgram:nova-3", "/v1/listen", ("Authorization", "Token "), 10
    is_talkative = True

    async def greet(self):
        self.terms = self.query.get("keyterm", [])
        self.require(len(" ".join(self.terms)) < 1500, "over 500 tokens of key terms")
        self.require(
            (self.query["encoding"], self.query["sample_rate"]) == (["linear16"], ["16000"]), "format"
        )

    async def take(self, message):
        if isinstance(message, bytes):
            self.require(message, "an empty message closes the stream")
            return await self.hear(message)
        kind = json.loads(message)["type"]
        self.checked(getattr(nova, f"ListenV1{kind}"), message)
        if kind == "Finalize":
            await self.force()

    async def tell(self, text, ends):
        model = {
            "request_id": "r",
            "model_uuid": "m",
            "model_info": dict.fromkeys(["name", "version", "arch"], ""),
        }
        frame = {
            "type": "Results",
            "channel_index": [0, 1],
            "start": 0,
            "duration": self.seconds,
            "metadata": model,
        }
        frame["channel"] = {"alternatives": [{"transcript": text, "confidence": 1, "words": []}]}
        if text or not ends:  # a Finalize with nothing to give may get no answer
            await self.send(nova.ListenV1Results, frame | {"is_final": ends, "from_finalize": ends})


class Flux(Nova):
    name, path, ends_turns = "deepgram:flux-general-en", "/v2/listen", True

    async def greet(self):
        await super().greet()
        await self.send(flux.ListenV2Connected, {"type": "Connected", "request_id": "r", "sequence_id": 0})

    async def take(self, message):
        if isinstance(message, bytes):
            return await self.hear(message)
        kind = json.loads(message)["type"]
        self.checked(getattr(flux, f"ListenV2{kind}"), message)  # it has no KeepAlive
        if kind == "ForceEndTurn":
            await self.force()

    async def tell(self, text, ends):
        frame = {"type": "TurnInfo", "request_id": "r", "sequence_id": 1, "turn_index": 0, "words": []}
        frame |= {
            "audio_window_start": 0,
            "audio_window_end": self.seconds,
            "end_of_turn_confidence": 0.9 * ends,
        }
        if text or not ends:
            event = "EndOfTurn" if ends else "Update"
            await self.send(flux.ListenV2TurnInfo, frame | {"event": event, "transcript": text})


class AssemblyAI(Ears):
    name, path, header, ends_turns = (
        "assemblyai:universal-streaming-english",
        "/v3/ws",
        ("Authorization", ""),
        True,
    )

    async def greet(self):
        query = {name: value for name, [value] in self.query.items()}
        self.terms, self.began = json.loads(query.pop("keyterms_prompt", "[]")), time.monotonic()
        self.require(
            assembly.RealTimeParameters(**query).sample_rate == 16000 and len(self.terms) <= 100, "query"
        )
        await self.send(assembly.BeginEvent, {"type": "Begin", "id": "s", "expires_at": 2e9})

    async def take(self, message):
        if isinstance(message, bytes):
            self.require(0.05 <= len(message) / 32000 <= 1, "3007: chunk length")
            self.require(
                self.seconds < 1.25 * (time.monotonic() - self.began) + 1.5, "3007: faster than real time"
            )
            return await self.hear(message)
        kinds = assembly.ForceEndpoint | assembly.KeepAlive | assembly.TerminateSession
        if self.checked(kinds, message)["type"] == "ForceEndpoint":
            await self.force()

    async def tell(self, text, ends):
        """A turn ends twice, and an open one's transcript lacks its last word."""
        word = {"start": 0, "end": 0, "confidence": 1, "word_is_final": True}
        frame = {"type": "Turn", "turn_order": 0, "end_of_turn": ends, "end_of_turn_confidence": 0.9 * ends}
        frame["words"] = [word | {"text": each} for each in text.lower().rstrip(".?").split()]
        for is_formatted in [False, *[True] * ends] if text else []:
            transcript = text if is_formatted else text.lower().rpartition(" ")[0]
            await self.send(
                assembly.TurnEvent, frame | {"turn_is_formatted": is_formatted, "transcript": transcript}
            )


class Scribe(Ears):
    name, path, header = "elevenlabs:scribe_v2_realtime", "/v1/speech-to-text/realtime", ("xi-api-key", "")
    idle_limit = 15

    async def greet(self):
        self.terms = self.query.get("keyterms", [])
        self.require(len(self.terms) <= 50 and all(len(term) <= 20 for term in self.terms), "key terms")
        frame = {"message_type": "session_started", "session_id": "s", "config": {}}
        await self.send(eleven.SessionStartedPayload, frame)

    async def take(self, message):
        frame = self.checked(eleven.InputAudioChunkPayload, message)
        await self.hear(base64.b64decode(frame["audio_base_64"]))
        if frame["commit"]:
            self.require(len(self.open) >= 0.3 * 16000, "a commit of under 0.3 s")
            await self.force()

    async def tell(self, text, ends):
        kind = eleven.CommittedTranscriptPayload if ends else eleven.PartialTranscriptPayload
        await self.send(kind, {"message_type": kind.model_fields["message_type"].default, "text": text})


class InkWhisper(Ears):
    name, path, header = "cartesia:ink-whisper", "/stt/websocket", ("Authorization", "Bearer ")
    idle_limit, has_spoken = 180, False

    async def greet(self):
        self.terms = self.query.get("keyterm", [])
        self.require(len(self.terms) <= 100 and len("".join(self.terms)) <= 1200, "key terms")
        self.require("cartesia-version" in self.socket.request.headers, "no version")

    async def take(self, message):
        if isinstance(message, bytes):
            return await self.hear(message)
        if TypeAdapter(cartesia.STTManualFinalizeWebsocketRequest).validate_python(message) == "finalize":
            await self.force()

    async def tell(self, text, ends):
        """Its finals are deltas, which may part in the middle of a word."""
        kind, text = cartesia.STTManualFinalizeWebsocketResponse, " " * self.has_spoken + text
        for piece in (text[:4], text[4:]) if ends else (text,):
            await self.send(kind, {"type": "transcript", "request_id": "r", "is_final": ends, "text": piece})
        if ends:
            self.has_spoken = True
            await self.send(kind, {"type": "flush_done", "request_id": "r"})


class InkTurns(InkWhisper):
    name, path, ends_turns = "cartesia:ink-2", "/stt/turns/websocket", True

    async def greet(self):
        await super().greet()
        self.gives_up_after = float(self.query.get("turn_end_timeout_ms", [5600])[0]) / 1000
        self.require(0.64 <= self.gives_up_after <= 11.2, "turn_end_timeout_ms")
        await self.send(cartesia.STTAutoFinalizeWebsocketResponse, {"type": "connected", "request_id": "r"})

    async def take(self, message):
        if isinstance(message, bytes):
            return await self.hear(message)
        self.checked(cartesia.STTAutoFinalizeWebsocketRequest, message)

    async def tell(self, text, ends):
        frame = {"type": "turn.end" if ends else "turn.update", "request_id": "r", "transcript": text}
        await self.send(cartesia.STTAutoFinalizeWebsocketResponse, frame)


RECOGNISERS = [Nova, Flux, AssemblyAI, Scribe, InkWhisper, InkTurns]
