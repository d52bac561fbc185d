"""AssemblyAI's streaming API. Its SDK queues audio without limit, so the socket is our own."""

import json
from contextlib import AbstractAsyncContextManager

from antiphon.audio.samples import LISTENING_RATE
from antiphon.models.asr.live import LiveRecogniser, Words, key_terms
from antiphon.models.asr.protocol import Hints
from antiphon.models.runtime.endpoint import Provider
from antiphon.models.runtime.vendor_socket import Frame, Json, Link

ASSEMBLYAI = Provider(
    "wss://streaming.assemblyai.com",
    "ASSEMBLYAI_API_KEY",
    "",
    r"(https|wss)://streaming(\.\w+)?\.assemblyai\.com",
)
PASSING = (3005, 3008, 3009)  # its own fault, a session that has expired, and too many at once


class AssemblyAI(LiveRecogniser):
    provider, prefix = ASSEMBLYAI, "assemblyai"
    signals_turns, greeting, pace = True, "Begin", 1.2
    finish, goodbye = {"type": "ForceEndpoint"}, {"type": "Terminate"}

    @property
    def keep_alive(self) -> Frame:
        return {"type": "KeepAlive"}

    def connect(self, hints: Hints) -> AbstractAsyncContextManager[Link]:
        query: Json = {"speech_model": self.name, "sample_rate": LISTENING_RATE, "format_turns": True}
        if terms := [*key_terms(hints.vocabulary, most=100, characters=5000)]:
            query["keyterms_prompt"] = terms
        query |= self.endpoint.options
        query = {
            name: json.dumps(value) if isinstance(value, list) else value for name, value in query.items()
        }
        return self.dial("/v3/ws", query, {"Authorization": self.endpoint.bearer})

    def read(self, event: Json) -> Words | None:
        if "error" in event:
            raise self.endpoint.refusal(event["error"], passes=event.get("error_code") in PASSING)
        if event.get("type") != "Turn":
            return None
        ends = event["end_of_turn"] and event["turn_is_formatted"]  # it may end once before, unformatted
        # An open turn's transcript lacks the words that may still change.
        text = "" if ends else " ".join(word["text"] for word in event["words"])
        text = text or event["transcript"]
        return Words(text and f" {text}", ends, ends)
