"""The records that everything else passes around.

A call is one stream of these. `at` is seconds since the call began. The wire protocol, the trace and
the call record are readers of that stream and nothing else.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import uuid4

from antiphon.images import Image
from antiphon.usage import Usage


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid4().hex[:16]}"


@dataclass(frozen=True)
class Event:
    at: float


Publish = Callable[[Event], None]
Clock = Callable[[], float]


# From the listener.


@dataclass(frozen=True)
class SoundStarted(Event):
    """A sudden sound over the agent. The VAD does not take the "s" of "stop" for a voice."""


@dataclass(frozen=True)
class VoiceStarted(Event):
    position: float | None = None  # seconds into the caller's audio, which a client may send at any pace


@dataclass(frozen=True)
class VoicePaused(Event):
    """`at` is the last sound, which is a little before this is known."""

    position: float | None = None


@dataclass(frozen=True)
class Partial(Event):
    text: str


@dataclass(frozen=True)
class Heard(Event):
    """Everything said up to the current pause. It is final unless the voice starts again."""

    text: str
    faint: bool = False  # much quieter than the caller has been: perhaps someone else
    fade_db: float = 30  # how far the voice had died away when it stopped
    finished: float = 0.5  # the recogniser's own chance that the turn is over


@dataclass(frozen=True)
class Scored(Event):
    finished: float  # the turn scorer's chance that the caller is done


# From the client.


@dataclass(frozen=True)
class Typed(Event):
    item_id: str
    text: str


@dataclass(frozen=True)
class Present(Event):
    """The caller is there, though silent: they are typing, or have muted themselves."""


@dataclass(frozen=True)
class ReplyRequested(Event):
    pass


@dataclass(frozen=True)
class CancelRequested(Event):
    pass


@dataclass(frozen=True)
class InstructionsSet(Event):
    instructions: str


@dataclass(frozen=True)
class ItemTruncated(Event):
    """The client played less of a reply than playout sent."""

    item_id: str
    heard: str


@dataclass(frozen=True)
class KeyPressed(Event):
    """On the other side's telephone keypad."""

    key: str


@dataclass(frozen=True)
class Notice(Event):
    """Something that happened outside the conversation. Its content is never the caller's word."""

    source: str  # who it is from: a tool, a timer, another system
    channel: str  # how it came: "tool", "timer", "webhook", "sms"…
    content: str
    context: str = ""  # what it is about
    handling: Literal["cancel", "queue", "parallel"] | None = None  # None: let the agent decide


# From playout. `reply` numbers a call's replies, drafts included.


@dataclass(frozen=True)
class PlaybackStarted(Event):
    reply: int


@dataclass(frozen=True)
class WordPlayed(Event):
    reply: int
    text: str


@dataclass(frozen=True)
class PlaybackEnding(Event):
    """Only the last word or two are left."""

    reply: int
    text: str


@dataclass(frozen=True)
class PlaybackFinished(Event):
    reply: int


# From a mode.


@dataclass(frozen=True)
class Tick(Event):
    """One of the floor's deadlines has come."""


@dataclass(frozen=True)
class FloorChanged(Event):
    holder: Literal["nobody", "caller", "thinking", "agent", "both"]


AcousticKind = Literal[
    "speech_start",
    "speech_end",
    "interruption",
    "backchannel",
    "hesitation",
    "noise",
    "agent_backchannel",
]


@dataclass(frozen=True)
class Acoustic(Event):
    """Something heard beside the words. A model that hears laughter or mood would add kinds here."""

    kind: AcousticKind
    text: str = ""


@dataclass(frozen=True)
class TurnOpened(Event):
    item_id: str


@dataclass(frozen=True)
class TurnProgressed(Event):
    item_id: str
    text: str


@dataclass(frozen=True)
class TurnDismissed(Event):
    """What seemed to be a turn held no words."""

    item_id: str


@dataclass(frozen=True)
class TurnClosed(Event):
    """The turn is over, but its words are not known yet. They follow in `TurnCommitted`."""

    item_id: str


@dataclass(frozen=True)
class TurnCommitted(Event):
    item_id: str
    text: str
    last_sound: float
    wait: float  # how long a silence the floor asked for


@dataclass(frozen=True)
class ItemWithdrawn(Event):
    item_id: str


@dataclass(frozen=True)
class DraftReady(Event):
    """A reply has its first audio."""

    reply: int


@dataclass(frozen=True)
class DraftDropped(Event):
    tokens: int


@dataclass(frozen=True)
class ReplyStarted(Event):
    reply: int
    item_id: str
    drafted: bool = False


@dataclass(frozen=True)
class FunctionCalled(Event):
    """The reply ends in a call of one of the client's functions."""

    call_id: str  # also its item's id
    name: str
    arguments: str


ReplyStatus = Literal["completed", "cancelled", "failed", "incomplete"]  # the last: at the client's cap


@dataclass(frozen=True)
class ReplyEnded(Event):
    reply: int
    item_id: str
    status: ReplyStatus
    heard: str
    unheard: str = ""


@dataclass(frozen=True)
class StageEnded(Event):
    """A step on the way from the caller's last sound to the agent's first."""

    name: str


@dataclass(frozen=True)
class WorkedAhead(Event):
    """Work done while the caller was still speaking."""

    name: str
    since: float


@dataclass(frozen=True)
class Consulted(Event):
    """The passages that were found for the caller's words so far."""

    sources: tuple[str, ...]


@dataclass(frozen=True)
class Span:
    name: str
    start_ms: int
    end_ms: int
    speculative: bool = False


@dataclass(frozen=True)
class TurnTraced(Event):
    turn: int
    gap_ms: int
    spans: tuple[Span, ...]
    overlaps: tuple[Span, ...]
    drafts: int
    draft_hit: bool
    wasted_tokens: int
    hidden: tuple[str, ...] = ()  # stages inside a speech-to-speech model, which cannot be timed
    passages: tuple[str, ...] = ()  # where in the agent's knowledge each comes from


@dataclass(frozen=True)
class Overheard(Event):
    """A stretch that the timing meter measured on the two audio streams. It began at `at`."""

    kind: Literal["caller", "agent", "gap", "overlap", "yield"]
    ms: int


# From the reasoner's side.

TaskStatus = Literal["awaiting_consent", "running", "done", "failed", "cancelled", "declined"]


@dataclass(frozen=True)
class TaskChanged(Event):
    task_id: str
    tool: str
    status: TaskStatus
    progress: float | None = None
    message: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)  # as JSON would hold them
    idempotency_key: str = ""
    in_doubt: bool = False  # a write that may or may not have taken effect
    step_of: str = ""  # another task's id


@dataclass(frozen=True)
class TaskPictured(Event):
    task_id: str
    picture: Image


@dataclass(frozen=True)
class AgendaChanged(Event):
    owed: bool  # there is something to tell the caller
    busy: bool  # work is going on, so the caller's silence means nothing


# About the call.


@dataclass(frozen=True)
class SecretSpoken(Event):
    """Either side may have said a secret between `since` and `at`, so no recording may hold that stretch."""

    since: float


@dataclass(frozen=True)
class Joining(Event):
    """Of a second person. From "joined" until "left", the agent says nothing."""

    step: Literal["ringing", "joined", "left", "not_joined"]


@dataclass(frozen=True)
class BackEndOpened(Event):
    """The conversation that an agent elsewhere keeps for this call."""

    name: str
    session_id: str


@dataclass(frozen=True)
class Failed(Event):
    """Something went wrong, and the call goes on."""

    message: str


@dataclass(frozen=True)
class CallEnded(Event):
    reason: str


@dataclass(frozen=True)
class CallSummed(Event):
    """The one event that follows `CallEnded`."""

    usage: dict[str, Usage]  # by model
    cost: float | None
    summary: str = ""
    extracted: dict[str, Any] | None = None
