"""Cartesia's Sonic."""

import base64
from contextlib import AbstractAsyncContextManager
from typing import Any

from antiphon.audio.samples import RATE
from antiphon.models.runtime.cartesia_sdk import Cartesia
from antiphon.models.runtime.vendor_socket import Frame, Json, Link
from antiphon.models.tts.live import Context, LiveVoice
from antiphon.voice.phrases import Phrase

DEFAULT_MODEL = "sonic-3.5"
SLOWEST, FASTEST = 0.6, 1.5
EMOTIONS = {"thinking": "contemplative"}  # it knows the others by our names
LAUGH = "[laughter]"


class Sonic(LiveVoice, Cartesia):
    markers = LiveVoice.markers | {"emo", "speed", "laugh"}
    idle_limit = 240.0

    def connect(self) -> AbstractAsyncContextManager[Link]:
        options: Any = self.socket_options
        return self.linked(self.client.tts.websocket_connect(websocket_connection_options=options))

    def lead(self, phrase: Phrase) -> str:
        return f"{LAUGH} " * ("laugh" in phrase.sounds) + super().lead(phrase)

    def more(self, context: Context, text: str) -> list[Frame]:
        """Every request of a context must have the same fields."""
        manner, options = context.manner, dict(self.endpoint.options)
        config = dict(options.pop("generation_config", {}))
        if manner.speed != 1:
            config["speed"] = min(max(manner.speed, SLOWEST), FASTEST)
        if manner.emotion != "neutral":
            config["emotion"] = EMOTIONS.get(manner.emotion, manner.emotion)
        request = {
            "model_id": self.model or DEFAULT_MODEL,
            "voice": {"mode": "id", "id": self.voice},
            "language": self.language,
            "output_format": {"container": "raw", "encoding": "pcm_s16le", "sample_rate": RATE},
            "add_timestamps": True,
            "max_buffer_delay_ms": 0,  # the phrases are cut already
            **({"generation_config": config} if config else {}),
        }
        return [request | options | {"context_id": context.id, "transcript": text, "continue": bool(text)}]

    def ending(self, context: Context) -> list[Frame]:
        return self.more(context, "")

    def cancelling(self, context: Context, *, ended: bool) -> tuple[list[Frame], None]:
        return [{"context_id": context.id, "cancel": True}], None

    def read(self, context: Context, event: Json) -> bytes | None:
        if event.get("context_id") not in (None, context.id):
            return b""
        match event["type"]:
            case "error":
                raise self.refusal(event)
            case "done":
                return None
            case "timestamps" if times := event.get("word_timestamps"):
                for word, start, end in zip(times["words"], times["start"], times["end"], strict=False):
                    context.speech.timed(word.replace(LAUGH, ""), start, end)
        return base64.b64decode(event.get("data") or "")
