"""Keeps payment cards out of one call's record."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from antiphon import events
from antiphon.language.cards import Cards, Passage

REMEMBERED = 100  # rows
SPEAKERS = {"caller": "caller", "typed": "caller", "agent": "agent"}
WORDS = ("text", "heard", "unheard", "message", "content", "context", "arguments", "keys")


@dataclass(eq=False)
class Row:
    kind: str
    template: dict[str, Any]  # with a Passage for each text that could hold a card
    sound: tuple[float, float] | None  # where it is in the recording
    data: dict[str, Any] | None = None  # as it was last stored
    id: int | None = None


class MaskedRows:
    """A number given over several turns is known only at its end, and then the earlier rows are rewritten."""

    def __init__(self, language: Callable[[], str], blank: Callable[[float, float], None]) -> None:
        self._language, self._blank = language, blank
        self._cards = cache(Cards)  # one for each language, which another agent may change
        self._rows: deque[Row] = deque(maxlen=REMEMBERED)
        self._voice_began: float | None = None
        self._reply_began = self._turn_ended = 0.0
        self._latest_words = ""

    def follow(self, event: events.Event) -> None:
        match event:
            case events.VoiceStarted(at) | events.KeyPressed(at) if self._voice_began is None:
                self._voice_began = at
            case events.Partial(_, text) | events.Heard(_, text) if text:
                self._latest_words = text
            case events.ReplyStarted(at):
                self._reply_began = at

    def add(self, kind: str, data: dict[str, Any]) -> list[Row]:
        """The new row, and any earlier ones whose `data` has changed."""
        if kind == "ended" and self._latest_words:  # no turn was made of them, but they are in the recording
            self._rows.append(self._row("caller", {"at": data["at"], "text": self._latest_words}))
            self._rows[-1].kind = ""
        new = self._row(kind, data)
        has_words = any(name in data for name in WORDS)
        earlier = [*self._rows] if has_words or kind == "ended" else []
        self._rows += [new] * has_words
        return [row for row in (*earlier, new) if self._refresh(row) and row.kind]

    def _row(self, kind: str, data: dict[str, Any]) -> Row:
        sound = None
        if kind == "agent":
            sound = self._reply_began, data["at"]
        elif kind == "caller" or (kind == "typed" and self._voice_began is not None):
            sound = self._turn_ended if self._voice_began is None else self._voice_began, data["at"]
            if kind == "caller":
                self._latest_words = ""
            self._voice_began, self._turn_ended = None, data["at"]
        read = {name: self._read(SPEAKERS.get(kind, kind), data[name]) for name in WORDS if name in data}
        return Row(kind, data | read | ({"began": sound[0]} if sound else {}), sound)

    def _read(self, speaker: str, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self._read(speaker, part, key) for key, part in value.items()}
        if isinstance(value, list):
            return [self._read(speaker, part, name) for part in value]
        if not isinstance(value, str | int):
            return value
        cards = self._cards(self._language())
        return value, cards.read(speaker, str(value), name or " " * (speaker not in SPEAKERS))

    def _refresh(self, row: Row) -> bool:
        hidden: list[Passage] = []

        def filled(value: Any) -> Any:
            match value:
                case tuple([original, Passage() as passage]):
                    hidden.extend([passage] * bool(passage.hidden))
                    return passage.masked if passage.hidden else original
                case dict():
                    return {key: filled(part) for key, part in value.items()}
                case list():
                    return [filled(part) for part in value]
            return value

        before, row.data = row.data, filled(row.template)
        if hidden and row.sound:
            self._blank(*row.sound)
            row.sound = None
        return bool(row.data != before)
