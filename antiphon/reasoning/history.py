"""The conversation so far. The agent's side holds only what was played."""

from dataclasses import dataclass, field
from typing import Literal

from antiphon.events import new_id


@dataclass(frozen=True)
class Item:
    # A status is a note to the talker that the caller never hears.
    role: Literal["caller", "agent", "status"]
    text: str
    id: str = field(default_factory=lambda: new_id("item"))
    cut: bool = False
    typed: bool = False


class History:
    def __init__(self) -> None:
        self.items: list[Item] = []

    def add(self, item: Item) -> None:
        self.items.append(item)

    def delete(self, item_id: str) -> None:
        self.items = [item for item in self.items if item.id != item_id]
