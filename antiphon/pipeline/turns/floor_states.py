"""The floor's states. floor.py has the transitions between them."""

import math
from dataclasses import dataclass
from typing import Literal

from antiphon.events import Event
from antiphon.pipeline.turns.patience import Expectation
from antiphon.reasoning.history import Turn

MERGE_WITHIN = 0.5  # a voice this soon after the reply began is the same turn going on
LONGEST_PAUSE = 2.5  # so is one this soon after the turn's last sound, unless it answers a question


@dataclass(frozen=True)
class ReplyEnding(Event):
    """The reply's last words are playing."""

    reply: int
    expects: Expectation
    hangs_up: bool = False


@dataclass(frozen=True)
class ReplyDue(Event):
    """A turn that the floor did not follow is to be answered, once the agent is silent."""


@dataclass(frozen=True)
class TurnsPending(Event):
    """Under plain rules the floor is not told of the caller's voice, only this."""

    speaking: bool = False
    awaited: int = 0  # turns whose words are not known yet


@dataclass
class Speech:
    """The caller's turn so far."""

    started: float
    expects: Expectation
    faint: bool = False
    fade_db: float = math.inf
    finished: float = 0.5  # as the recogniser sees it
    earlier: str = ""
    words: str = ""
    drafts: int = 0
    hesitated: bool = False
    paused_at: float = -math.inf  # its last sound, once it has been answered
    murmured: float = -math.inf

    @property
    def text(self) -> str:
        return f"{self.earlier.rstrip('.?! ')} {self.words}".strip() if self.words else self.earlier


@dataclass
class Idle:
    since: float


@dataclass
class Listening:
    speech: Speech


@dataclass
class Waiting:
    speech: Speech
    since: float  # the last sound
    heard_at: float | None = None
    wait: float | None = None
    draft: int | None = None
    ready: bool = False
    drafted_for: str = ""  # a partial, if the draft did not wait for the final words

    @property
    def turn(self) -> Turn:
        return Turn(self.speech.text, self.speech.started, self.since, self.wait or 0, self.speech.faint)


@dataclass
class Speaking:
    reply: int
    since: float
    answers: Speech | None = None
    audible_at: float = math.inf
    ending: ReplyEnding | None = None
    startled_at: float = -math.inf
    ducked: bool = False

    def goes_on_in(self, speech: Speech) -> bool:
        """Whether that speech is more of the turn that this answers."""
        if self.answers is None:
            return False
        asked = self.ending is not None and self.ending.expects.kind != "nothing"
        paused = speech.started < self.answers.paused_at + LONGEST_PAUSE and not asked
        return paused or speech.started < self.audible_at + MERGE_WITHIN


@dataclass
class Overlapped:
    speaking: Speaking
    speech: Speech
    playout: Literal["duck", "pause", "resume", "finished"]
    over_last_words: bool
    since: float  # when this stretch of sound began
    paused_at: float | None = None


State = Idle | Listening | Waiting | Speaking | Overlapped
