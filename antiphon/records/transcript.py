"""A call's stored events, as the caller heard them."""

from collections.abc import Iterator, Sequence
from typing import Any


def as_heard(events: Sequence[dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each kind and its data, less the turns that were withdrawn and the words that were never played."""
    withdrawn, truncated = (
        {event["data"]["item_id"]: event["data"] for event in events if event["kind"] == kind}
        for kind in ("withdrawn", "truncated")
    )
    for event in events:
        data, item_id = event["data"], event["data"].get("item_id")
        if item_id not in withdrawn and event["kind"] != "truncated":
            cut = (
                {"heard": truncated[item_id]["heard"], "status": "cancelled"} if item_id in truncated else {}
            )
            yield event["kind"], data | cut
