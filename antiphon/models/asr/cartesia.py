"""Cartesia's Ink: the route that detects turns, or for ink-whisper the one that is told of them."""

from contextlib import AbstractAsyncContextManager
from typing import Any, Unpack

from antiphon.audio.samples import LISTENING_RATE
from antiphon.models.asr.live import OWN_END_WITHIN, LiveRecogniser, Words, key_terms
from antiphon.models.asr.protocol import Hints
from antiphon.models.runtime.cartesia_sdk import Cartesia
from antiphon.models.runtime.endpoint import Given
from antiphon.models.runtime.vendor_socket import Json, Link


def ink(name: str, **given: Unpack[Given]) -> LiveRecogniser:
    return (InkWhisper if "whisper" in name else InkTurns)(name, **given)


class _Ink(Cartesia, LiveRecogniser):
    def _listen(self, route: Any, query: Json) -> AbstractAsyncContextManager[Link]:
        opening = route.websocket(
            model=self.name,
            encoding="pcm_s16le",
            sample_rate=LISTENING_RATE,
            extra_query=query | dict(self.endpoint.options),
            websocket_connection_options=self.socket_options,
        )
        return self.linked(opening)


class InkTurns(_Ink):
    signals_turns, greeting = True, "connected"
    goodbye = '{"type": "close"}'

    def connect(self, hints: Hints) -> AbstractAsyncContextManager[Link]:
        # It cannot be asked for the words, so it must give up on a turn soon after we do.
        timeout = {"turn_end_timeout_ms": round(1000 * (OWN_END_WITHIN + 0.2))}
        terms = [*key_terms(hints.vocabulary, most=100, characters=1200)]
        return self._listen(self.client.stt.auto_finalize, {"keyterm": terms} | timeout)

    def read(self, event: Json) -> Words | None:
        if event["type"] == "error":
            raise self.refusal(event)
        ends, text = event["type"] == "turn.end", event.get("transcript", "").strip()
        return Words(text and f" {text}", ends, ends) if "transcript" in event else None


class InkWhisper(_Ink):
    always_answers = True
    finish, goodbye = "finalize", "close"

    def connect(self, hints: Hints) -> AbstractAsyncContextManager[Link]:
        terms = [*key_terms(hints.vocabulary, most=100, characters=1200)]
        return self._listen(self.client.stt.manual_finalize, {"language": hints.language, "keyterm": terms})

    def read(self, event: Json) -> Words | None:
        match event["type"]:
            case "error":
                raise self.refusal(event)
            case "transcript":
                return Words(event["text"], event["is_final"])  # a piece may end in the middle of a word
            case "flush_done":
                return Words("", settled=True, ends=True)
        return None
