"""Deepgram's Nova and Flux. Its SDK cannot turn off compression or a proxy, so the socket is our own."""

from contextlib import AbstractAsyncContextManager
from typing import Unpack

from antiphon.audio.samples import LISTENING_RATE
from antiphon.models.asr.live import LiveRecogniser, Words, key_terms
from antiphon.models.asr.protocol import Hints
from antiphon.models.runtime.endpoint import DEEPGRAM, Given
from antiphon.models.runtime.vendor_socket import Frame, Json, Link


def deepgram(name: str, **given: Unpack[Given]) -> LiveRecogniser:
    return (Flux if name.startswith("flux") else Nova)(name, **given)


class _Deepgram(LiveRecogniser):
    provider, prefix = DEEPGRAM, "deepgram"
    goodbye = '{"type": "CloseStream"}'

    def _listen(self, path: str, query: Json) -> AbstractAsyncContextManager[Link]:
        query = {"model": self.name, "encoding": "linear16", "sample_rate": LISTENING_RATE} | query
        headers = {"Authorization": f"Token {self.endpoint.bearer}"}
        return self.dial(path, query | dict(self.endpoint.options), headers)

    def _check(self, event: Json) -> None:
        if event.get("type") == "Error":
            raise self.endpoint.refusal(str(event.get("description")))


def _terms(hints: Hints) -> list[str]:
    return [*key_terms(hints.vocabulary, most=100, characters=800)]  # its limit is 500 tokens


class Nova(_Deepgram):
    finish = '{"type": "Finalize"}'

    @property
    def keep_alive(self) -> Frame:
        return {"type": "KeepAlive"}

    def connect(self, hints: Hints) -> AbstractAsyncContextManager[Link]:
        terms = "keywords" if self.name.startswith(("nova-2", "enhanced", "base")) else "keyterm"
        # Smart formatting holds back a number until it is sure of its end.
        query = {"language": hints.language, "interim_results": True, "punctuate": True, "numerals": True}
        return self._listen("/v1/listen", query | {"endpointing": False, terms: _terms(hints)})

    def read(self, event: Json) -> Words | None:
        self._check(event)
        if event.get("type") != "Results":
            return None
        text = event["channel"]["alternatives"][0]["transcript"]
        return Words(text and f" {text}", bool(event.get("is_final")), bool(event.get("from_finalize")))


class Flux(_Deepgram):
    signals_turns, greeting = True, "Connected"
    finish = '{"type": "ForceEndTurn"}'

    def connect(self, hints: Hints) -> AbstractAsyncContextManager[Link]:
        language = {"language_hint": hints.language} if self.name.endswith("multi") else {}
        return self._listen("/v2/listen", {"keyterm": _terms(hints)} | language)

    def read(self, event: Json) -> Words | None:
        self._check(event)
        if event.get("type") != "TurnInfo":
            return None
        ends, text = event["event"] == "EndOfTurn", event["transcript"]
        return Words(text and f" {text}", ends, ends)
