"""An errand: what an outbound call is for, what its owner hears of it, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from antiphon.events import Event
from antiphon.transport.line import LineOutcome

Answerer = Literal["person", "voicemail", "screener", "menu", "hold"]


@dataclass(frozen=True)
class Errand:
    goal: str
    context: str = ""
    fields: Mapping[str, str] = field(default_factory=dict)  # what to find out: a name and its description
    owner: str | None = None  # for whom, if not the `owner` setting


@dataclass(frozen=True)
class AnswererJudged(Event):
    answerer: Answerer


@dataclass(frozen=True)
class KeysSent(Event):
    keys: str


@dataclass(frozen=True)
class Steered(Event):
    text: str


@dataclass(frozen=True)
class OwnerAsked(Event):
    question_id: str
    text: str
    expires_in: float
    secret: bool  # the answer is a code, which is masked everywhere


@dataclass(frozen=True)
class QuestionClosed(Event):
    question_id: str
    how: Literal["answered", "expired", "superseded"]


@dataclass(frozen=True)
class Report:
    outcome: LineOutcome
    reason: str
    sip_code: int | None = None
    goal_met: bool | None = False  # None: the model that judges it failed
    summary: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)
    transcript: tuple[tuple[str, str], ...] = ()  # ("them" or "agent", the words, with secrets masked)
