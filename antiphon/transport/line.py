"""A telephone line, whoever carries it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from antiphon.voice.audio import Audio

Outcome = Literal["completed", "busy", "no_answer", "declined", "voicemail", "failed"]
LineState = Literal["dialling", "ringing", "connected", "held", "ended"]


@dataclass(frozen=True)
class LineEnd:
    outcome: Outcome
    reason: str  # such as "they_hung_up", "we_hung_up", "transferred", "no_media", "wrong_password"
    sip_code: int | None = None


class Line(ABC):
    """One call's line, which is also its `Output`. Audio is at 24 kHz, and may begin before the answer."""

    def __init__(self, transport: str, remote: str) -> None:
        self.transport, self.remote = transport, remote
        self.state: LineState = "dialling"
        self.end: LineEnd | None = None
        self.ended = asyncio.Event()
        self.on_audio: Callable[[Audio], None] = lambda audio: None
        self.on_key: Callable[[str], None] = lambda key: None
        self.watchers: list[Callable[[LineState], None]] = []

    def move_to(self, state: LineState) -> None:
        if self.state not in (state, "ended"):
            self.state = state
            for watcher in self.watchers:
                watcher(state)

    def finish(self, end: LineEnd) -> None:
        """The first cause stands."""
        self.end = self.end or end
        self.move_to("ended")
        self.ended.set()

    @abstractmethod
    def play(self, frame: Audio) -> None: ...

    @abstractmethod
    def flush(self) -> None: ...

    @abstractmethod
    async def press(self, keys: str) -> None:
        """Sends keys (0-9, * and #) as one sequence."""

    @abstractmethod
    async def transfer(self, target: str) -> None:
        """Hands the other side over, and ends. If refused, raises AntiphonError and stays connected."""

    @abstractmethod
    async def hang_up(self) -> None:
        """Ends it in any state, ringing included. It may be called again."""


class Carrier(Protocol):
    async def dial(self, target: str, *, ring_for: float) -> Line:
        """Returns at once. `target` is an E.164 number or a sip: URI. Any failure is the line's `end`."""
