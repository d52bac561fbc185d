"""What a reasoner has seen. It names the history's items by id, so a deleted one goes from here too."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from antiphon.models.protocols import Message
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.history import History
from antiphon.reasoning.inbox import Batch


@dataclass(frozen=True)
class Said(Message):
    """A reasoner's message, with the remarks in which the caller was to hear it."""

    remarks: tuple[Remark, ...] = ()


def render(view: list[Message | str], history: History) -> Iterator[Message]:
    items = {item.id: item for item in history.items}
    for message in view:
        if isinstance(message, str):
            if (item := items.get(message)) and item.text:
                yield Message(
                    "user" if item.author == "caller" else "assistant", item.text, images=item.images
                )
        elif isinstance(message, Batch):
            kept = [entry for entry in message.entries if entry.item_id not in history.deleted]
            yield message if len(kept) == len(message.entries) else Batch.of(kept)
        elif isinstance(message, Said) and any(history.deleted & set(r.item_ids) for r in message.remarks):
            yield from [replace(message, content="")] * bool(message.tool_calls)
        else:
            yield message
