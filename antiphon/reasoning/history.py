"""The conversation so far. The agent's side holds only what was played."""

from dataclasses import dataclass, field
from typing import Literal

from antiphon.events import new_id
from antiphon.reasoning.script import Author


@dataclass(frozen=True)
class Turn:
    """A caller's turn, spoken or typed."""

    text: str
    started: float
    last_sound: float
    wait: float = 0
    faint: bool = False
    typed: bool = False


@dataclass(frozen=True)
class Item:
    # A status is a note to the talker that the caller never hears.
    author: Literal["caller", "status"] | Author
    text: str
    id: str = field(default_factory=lambda: new_id("item"))
    cut: bool = False
    typed: bool = False
    label: str = ""
    written: str = ""  # the talker's own spelling, markers and all, which is what its cache holds


class History:
    def __init__(self, transcript: list[tuple[str, str]]) -> None:
        """`transcript` is kept in step, for an agent's own code to read. A resumed call begins with one."""
        self.items = [Item("caller" if who == "caller" else "line", text) for who, text in transcript]
        self._transcript = transcript
        self._held: list[str] | None = None

    def add(self, item: Item) -> None:
        self.items.append(item)
        self._transcript += _spoken([item])

    def add_status(self, text: str) -> None:
        if self._held is None:
            self.add(Item("status", text))
        else:
            self._held.append(text)

    def hold_statuses(self) -> None:
        """One that came between a turn and its reply would spoil the talker's cache of that reply."""
        self._held = self._held or []

    def release_statuses(self) -> None:
        held, self._held = self._held or [], None
        for text in held:
            self.add_status(text)

    def delete(self, item_id: str) -> None:
        self.items = [item for item in self.items if item.id != item_id]
        self._transcript[:] = _spoken(self.items)


def _spoken(items: list[Item]) -> list[tuple[str, str]]:
    heard = [item for item in items if item.author != "status" and item.text]
    return [("caller" if item.author == "caller" else "agent", item.text) for item in heard]
