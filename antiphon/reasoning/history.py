"""The conversation so far, which prompts, transcripts and protocol items are all made from.

The agent's side holds only what was played.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from antiphon.events import new_id
from antiphon.images import Image
from antiphon.models.protocols import ToolCall
from antiphon.reasoning.script import Author

MOST_ITEMS, KEPT_ITEMS = 2000, 1500  # some hours of talk


@dataclass(frozen=True)
class Turn:
    """A caller's turn, spoken or typed."""

    text: str
    started: float
    last_sound: float
    wait: float = 0
    faint: bool = False
    typed: bool = False
    audio: bytes = field(default=b"", repr=False)  # a WAV file, for a talker that hears


@dataclass(frozen=True)
class Item:
    # A status is a note to the talker that the caller never hears. Calls and results are the client's.
    author: Literal["caller", "status", "call", "result"] | Author
    text: str
    id: str = field(default_factory=lambda: new_id("item"))
    cut: bool = False
    typed: bool = False
    label: str = ""
    written: str = ""  # the talker's own spelling, markers and all, which is what its cache holds
    call: ToolCall | None = None  # that it makes, or answers
    images: tuple[Image, ...] = ()


class History:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self.earlier: list[Item] = []  # with another agent, and not shown to this one
        self.deleted: set[str] = set()
        self._held: list[Item] | None = None

    @property
    def all(self) -> list[Item]:
        """With those that wait for the reply to end."""
        return [*self.items, *(self._held or ())]

    def find(self, item_id: str) -> Item | None:
        return next((item for item in reversed(self.all) if item.id == item_id), None)

    def add(self, item: Item) -> None:
        """At the end, or in place of the item with its id."""
        if self.find(item.id):
            return self._change(item.id, item)
        self.items.append(item)
        if len(self.items) > MOST_ITEMS:
            del self.items[:-KEPT_ITEMS]

    def place(self, item: Item, before: Collection[str] = ()) -> None:
        """Before the first of those items, or else after all, including a reply that is playing."""
        index = next((index for index, other in enumerate(self.items) if other.id in before), None)
        if index is not None:
            self.items.insert(index, item)
        elif self._held is None:
            self.add(item)
        else:
            self._held.append(item)

    def add_status(self, text: str) -> None:
        self.place(Item("status", text))

    def hold(self) -> None:
        """An item that came between a turn and its reply would spoil the talker's cache of that reply."""
        self._held = self._held or []

    def release(self) -> None:
        held, self._held = self._held or [], None
        for item in held:
            self.add(item)

    def pass_on(self, *, shown: bool) -> None:
        """To another agent, whose talker must not copy the labels of the last one's tools."""
        kept = [replace(item, label="", written="") for item in self.items if item.text or item.call]
        self.earlier, self.items = (
            (self.earlier, kept) if shown else ([*self.earlier, *kept][-MOST_ITEMS:], [])
        )

    def delete(self, item_id: str) -> None:
        self.deleted |= {item_id} if self.find(item_id) else set()
        self._change(item_id)

    def _change(self, item_id: str, *into: Item) -> None:
        for items in self.items, self._held or []:
            items[:] = [new for old in items for new in (into if old.id == item_id else (old,))]


def spoken(items: Iterable[Item]) -> list[tuple[str, str]]:
    heard = [item for item in items if item.author not in ("status", "result") and item.text]
    return [("caller" if item.author == "caller" else "agent", item.text) for item in heard]
