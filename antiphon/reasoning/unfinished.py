"""What a call leaves for the one that resumes it."""

import asyncio
import secrets
from dataclasses import dataclass, field
from typing import Any

from antiphon.reasoning.inbox import Entry
from antiphon.reasoning.tasks import Task


@dataclass(eq=False)
class Unfinished:
    """One is shared by a call and all that resume it, and one of them has it in hand at a time."""

    call_ids: list[str] = field(default_factory=list)
    # Of the idempotency keys. Were it known, a key would give away the arguments that it is made of.
    seed: str = field(default_factory=secrets.token_hex)
    tasks: list[Task] = field(default_factory=list)  # all of them: a later write must know of earlier ones
    broken_off: list[Task] = field(default_factory=list)  # cancelled only because the call ended
    running: list[Task] = field(default_factory=list)  # writes that went on after it
    entries: list[Entry] = field(default_factory=list)  # outcomes and events not yet put into words
    remarks: list[tuple[str, list[Task]]] = field(default_factory=list)  # never heard, and what they report
    agent: Any = None  # that the call was last switched to
    in_hand: asyncio.Lock = field(default_factory=asyncio.Lock)
