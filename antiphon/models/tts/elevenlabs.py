"""ElevenLabs' multi-context socket. The SDK's helper for it is synchronous."""

import base64
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from urllib.parse import quote

from antiphon.audio.samples import RATE
from antiphon.models.runtime.endpoint import ELEVENLABS
from antiphon.models.runtime.vendor_socket import Frame, Json, Link
from antiphon.models.tts.live import Context, LiveVoice

DEFAULT_MODEL = "eleven_flash_v2_5"
SLOWEST, FASTEST = 0.7, 1.2
IN_A_CONTEXT = ("voice_settings", "generation_config", "pronunciation_dictionary_locators")  # options


class ElevenLabs(LiveVoice):
    provider, prefix = ELEVENLABS, "elevenlabs"
    markers = LiveVoice.markers | {"speed"}
    idle_limit = 140.0

    def connect(self) -> AbstractAsyncContextManager[Link]:
        query: Json = {"model_id": self.model or DEFAULT_MODEL, "output_format": f"pcm_{RATE}"}
        query |= {"inactivity_timeout": 180, "sync_alignment": True}
        query |= {} if self.model else {"language_code": self.language}  # not every model takes one
        query |= {name: value for name, value in self.endpoint.options.items() if name not in IN_A_CONTEXT}
        path = f"/v1/text-to-speech/{quote(self.voice, safe='')}/multi-stream-input"
        return self.dial(path, query, {"xi-api-key": self.endpoint.bearer})

    def opening(self, context: Context) -> list[Frame]:
        frame = {name: value for name, value in self.endpoint.options.items() if name in IN_A_CONTEXT}
        if context.manner.speed != 1:
            speed = min(max(context.manner.speed, SLOWEST), FASTEST)
            frame["voice_settings"] = frame.get("voice_settings", {}) | {"speed": speed}
        return [frame | {"context_id": context.id, "text": " "}]

    def more(self, context: Context, text: str) -> list[Frame]:
        return [{"context_id": context.id, "text": text, "flush": True}]

    def ending(self, context: Context) -> list[Frame]:
        return [{"context_id": context.id, "close_context": True}]

    def cancelling(self, context: Context, *, ended: bool) -> tuple[list[Frame], Callable[[Json], bool]]:
        frames = [] if ended else self.ending(context)
        return frames, lambda event: _is_of(context, event) and _is_final(event)

    def read(self, context: Context, event: Json) -> bytes | None:
        if event.get("error"):
            raise self.endpoint.refusal(str(event.get("message") or event["error"]))
        if not _is_of(context, event):
            return b""
        if _is_final(event):
            return None
        # A dictionary changes the letters, and so what the plain alignment counts.
        is_respelt = "pronunciation_dictionary_locators" in self.endpoint.options
        if times := event.get("normalizedAlignment" if is_respelt else "alignment"):
            began = context.speech.received  # each message's times start from zero
            for letter, start, length in zip(
                times["chars"], times["charStartTimesMs"], times["charDurationsMs"], strict=False
            ):
                context.speech.timed(letter, began + start / 1000, began + (start + length) / 1000)
        return base64.b64decode(event.get("audio") or "")


def _is_of(context: Context, event: Json) -> bool:
    return context.id in (event.get("contextId"), event.get("context_id"))


def _is_final(event: Json) -> bool:
    return bool(event.get("isFinal") or event.get("is_final"))
