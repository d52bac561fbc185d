"""ElevenLabs' Scribe. Its SDK takes seconds to import and has no socket options, so the socket is our own."""

import base64
from contextlib import AbstractAsyncContextManager

from antiphon.audio.samples import LISTENING_RATE
from antiphon.models.asr.live import LiveRecogniser, Words, key_terms
from antiphon.models.asr.protocol import Hints
from antiphon.models.runtime.endpoint import ELEVENLABS
from antiphon.models.runtime.vendor_socket import Json, Link

PASSING = (
    *("error", "transcriber_error", "rate_limited", "queue_overflow", "resource_exhausted"),
    *("session_time_limit_exceeded", "insufficient_audio_activity", "commit_throttled"),
)


def _chunk(pcm: bytes, *, commit: bool) -> Json:
    audio = {"audio_base_64": base64.b64encode(pcm).decode(), "sample_rate": LISTENING_RATE}
    return {"message_type": "input_audio_chunk", "commit": commit} | audio


class Scribe(LiveRecogniser):
    provider, prefix = ELEVENLABS, "elevenlabs"
    always_answers, greeting = True, "session_started"
    shortest = 0.35  # a commit of under 0.3 s closes the session
    finish = _chunk(b"", commit=True)

    def connect(self, hints: Hints) -> AbstractAsyncContextManager[Link]:
        query = {
            "model_id": self.name,
            "audio_format": f"pcm_{LISTENING_RATE}",
            "commit_strategy": "manual",
            "language_code": hints.language,
            "keyterms": [*key_terms(hints.vocabulary, most=50, characters=1000, longest=20)],
            **self.endpoint.options,
        }
        return self.dial("/v1/speech-to-text/realtime", query, {"xi-api-key": self.endpoint.bearer})

    def framed(self, pcm: bytes) -> Json:
        return _chunk(pcm, commit=False)

    def read(self, event: Json) -> Words | None:
        kind = event.get("message_type")
        if "error" in event:
            status = 401 if kind == "auth_error" else None
            raise self.endpoint.refusal(f"{kind}: {event['error']}", status, passes=kind in PASSING)
        if kind not in ("partial_transcript", "committed_transcript"):
            return None
        ends = kind == "committed_transcript"
        return Words(event["text"] and f" {event['text']}", ends, ends)
