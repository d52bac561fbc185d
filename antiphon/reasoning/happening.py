"""What an agent acts on between calls, and what its tools can ask for there."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Protocol

Repeat = Literal["never", "daily", "weekdays", "weekly"]


@dataclass(frozen=True)
class Event:
    """A mail, a message, a webhook, a line of output or a timer. It is never the owner's word."""

    source: str
    content: str
    sender: str = ""
    subject: str = ""
    thread: str = ""  # events that share it are one conversation
    data: dict[str, Any] = field(default_factory=dict)  # for filters and tools; no model sees it
    id: str = ""  # given when it is stored

    @property
    def heading(self) -> str:
        return " ".join(
            filter(
                None,
                [self.source, self.sender and f"from {self.sender}", self.subject and f"({self.subject})"],
            )
        )


Filter = Callable[[Event], object]
Offer = Callable[[Event, str], Awaitable[None]]  # returns once it is stored. A repeated key is dropped


class Source:
    name: str
    only: Filter | None = None  # an event that it does not pass reaches no model

    async def run(self, offer: Offer) -> None:
        """For one that fetches its events. It is run again if it fails."""
        await asyncio.Future()


class BetweenCalls(Protocol):
    async def tell_owner(self, text: str, key: str, *, urgent: bool = False) -> None:
        """Once for each key."""

    async def set_timer(
        self, event: Event, at: datetime, key: str, *, repeat: Repeat = "never", is_chase: bool = False
    ) -> None:
        """A chase is called off by the next event in its thread."""
