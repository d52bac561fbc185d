"""The conversation as a Realtime client knows it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from antiphon.events import new_id
from antiphon.images import IN_WORDS, Image
from antiphon.models.protocols import ToolCall
from antiphon.reasoning.history import MOST_ITEMS, History, Item
from antiphon.server.realtime import client_events as client
from antiphon.server.realtime.session_config import Refused

MOST_CHARACTERS = 1_000_000
ROLES = {"caller": "user", "status": "system"}
MOST_PICTURE_BYTES = 30_000_000


@dataclass
class Entry:
    """What only the protocol knows of an item. Its content is in the history."""

    id: str
    author: Literal["caller", "talker"] = "talker"  # for one that the history lacks, as nothing was heard
    spoken: bool = False  # its content is audio
    status: str = "completed"
    sent_ms: float = 0  # of a reply's audio
    words: list[tuple[float, str]] = field(default_factory=list)  # each with the time at which it is heard

    def wire(self, item: Item) -> dict[str, Any]:
        call = item.call
        common = {"id": item.id, "object": "realtime.item", "status": self.status}
        if call and item.author == "call":
            return common | {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
            }
        if call:
            return common | {"type": "function_call_output", "call_id": call.id, "output": item.text}
        role = ROLES.get(item.author, "assistant")
        side = "output" if role == "assistant" else "input"
        part = (
            {"type": f"{side}_audio", "transcript": item.text}
            if self.spoken
            else {"type": f"{side}_text", "text": item.text}
        )
        return common | {
            "type": "message",
            "role": role,
            "content": [] if self.status == "in_progress" else [part],
        }


class Items:
    def __init__(self, history: History, send: Callable[..., None]) -> None:
        self._history, self._send = history, send
        self._entries: list[Entry] = []

    @property
    def last_id(self) -> str | None:
        return self._entries[-1].id if self._entries else None

    def find(self, item_id: str) -> Entry | None:
        return next((entry for entry in reversed(self._entries) if entry.id == item_id), None)

    def content(self, entry: Entry) -> Item:
        return self._history.find(entry.id) or Item(entry.author, "", entry.id)

    def get(self, item_id: str, param: str = "item_id") -> Entry:
        if entry := self.find(item_id):
            return entry
        raise Refused(f"There is no item {item_id!r}", "item_not_found", param)

    def following(self, item_id: str | None) -> tuple[str, ...]:
        """The ids after that one. "root" comes before them all."""
        ids = tuple(entry.id for entry in self._entries)
        if item_id is None or item_id == "root":
            return ids if item_id else ()
        return ids[ids.index(self.get(item_id, "previous_item_id").id) + 1 :]

    def check_room(self, item: Item) -> None:
        if self.find(item.id):
            raise Refused(f"There is already an item {item.id!r}", "item_already_exists", "item.id")
        size = sum(len(i.text) + len(i.call.arguments if i.call else "") for i in self._history.all)
        pictures = sum(len(image.data) for i in (*self._history.all, item) for image in i.images)
        if len(self._entries) >= MOST_ITEMS or size > MOST_CHARACTERS or pictures > MOST_PICTURE_BYTES:
            raise Refused("The conversation is full: delete some items", "conversation_full")

    def add(self, entry: Entry, item: Item, before: tuple[str, ...] = ()) -> None:
        index = len(self._entries) - len(before)
        previous = self._entries[index - 1].id if index else None
        self._entries.insert(index, entry)
        del self._entries[:-MOST_ITEMS]
        self._send("conversation.item.added", item=entry.wire(item), previous_item_id=previous)
        if entry.status == "completed":
            self._send("conversation.item.done", item=entry.wire(item), previous_item_id=previous)

    def delete(self, item_id: str) -> None:
        self._entries = [entry for entry in self._entries if entry.id != item_id]
        self._send("conversation.item.deleted", item_id=item_id)

    def read(self, sent: client.Item, earlier: tuple[Item, ...] = ()) -> Item:
        """A client's item as the history holds it. A function's call may also be among `earlier`."""
        item_id = sent.id or new_id("item")
        match sent:
            case client.Reference():
                return self.content(self.get(sent.id, "input"))
            case client.FunctionCall():
                return Item("call", "", item_id, call=ToolCall(sent.call_id, sent.name, sent.arguments))
            case client.FunctionOutput():
                for item in (*earlier, *self._history.all):
                    if item.call and item.call.id == sent.call_id:
                        return Item("result", sent.output, item_id, call=item.call)
                raise Refused(
                    f"There is no function call {sent.call_id!r}", "invalid_tool_call_id", "item.call_id"
                )
        parts = [getattr(part, "text", None) or getattr(part, "transcript", None) for part in sent.content]
        text = " ".join(filter(None, parts))
        images = tuple(
            Image.at(part.image_url) for part in sent.content if isinstance(part, client.ImagePart)
        )
        if sent.role == "user":
            return Item("caller", text or IN_WORDS * bool(images), item_id, typed=True, images=images)
        if images:
            raise Refused("Only the user's message can hold a picture", param="item.content")
        return Item("talker" if sent.role == "assistant" else "status", text, item_id)
