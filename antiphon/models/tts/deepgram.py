"""Deepgram's Aura. Its audio has no label and no times."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from antiphon.audio.samples import RATE
from antiphon.models.runtime.endpoint import DEEPGRAM
from antiphon.models.runtime.vendor_socket import Frame, Json, Link
from antiphon.models.tts.live import Context, LiveVoice

LONGEST_TEXT = 2000


class Aura(LiveVoice):
    provider, prefix = DEEPGRAM, "deepgram"
    speaks_unasked, flushes_a_minute = False, 20

    def connect(self) -> AbstractAsyncContextManager[Link]:
        query = {"model": self.name, "encoding": "linear16", "sample_rate": RATE, **self.endpoint.options}
        return self.dial("/v1/speak", query, {"Authorization": f"Token {self.endpoint.bearer}"})

    def more(self, context: Context, text: str) -> list[Frame]:
        return [
            {"type": "Speak", "text": text[at : at + LONGEST_TEXT]}
            for at in range(0, len(text), LONGEST_TEXT)
        ]

    def ending(self, context: Context) -> list[Frame]:
        return [{"type": "Flush"}]

    def cancelling(self, context: Context, *, ended: bool) -> tuple[list[Frame], Callable[[Json], bool]]:
        return [{"type": "Clear"}], lambda event: event.get("type") == "Cleared"

    def read(self, context: Context, event: Json) -> bytes | None:
        if event.get("type") in ("Warning", "Error"):  # a warning is of text or a flush that it has dropped
            raise self.endpoint.refusal(str(event.get("description")), passes=event["type"] == "Warning")
        return None if event.get("type") == "Flushed" else bytes(event.get("audio", b""))
