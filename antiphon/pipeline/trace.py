"""Reads the event stream, and accounts for every millisecond of each turn's gap."""

import math
from collections import deque
from dataclasses import dataclass

from antiphon.events import (
    Consulted,
    DraftDropped,
    DraftReady,
    Event,
    PlaybackStarted,
    Publish,
    ReplyStarted,
    Span,
    StageEnded,
    TurnCommitted,
    TurnOpened,
    TurnTraced,
    Typed,
    VoicePaused,
    WorkedAhead,
)


@dataclass(frozen=True)
class StagesHidden(Event):
    """From now on these stages happen inside one model, where they cannot be timed."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Answered(Event):
    """The timing meter has heard a speech-to-speech model begin its answer."""

    last_sound: float
    stages: tuple[tuple[str, float], ...]  # each with the time at which it ended


class Tracer:
    def __init__(self, publish: Publish) -> None:
        self._publish = publish
        self._turns = 0
        self._hidden: tuple[str, ...] = ()
        self._answered = -math.inf  # a model's transcript of a turn may come after its answer
        self._zero = self._over_at = 0.0  # the last sound, and when the wait after it ran out
        self._stages: list[tuple[str, float]] = []
        self._ahead: deque[WorkedAhead] = deque(maxlen=40)
        self._begin_turn()

    def _begin_turn(self) -> None:
        self._ahead.clear()
        self._passages: tuple[str, ...] = ()
        self._drafts = self._wasted_tokens = 0
        self._awaits_answer = self._drafted = self._ready = self._holding = False
        self._reply: int | None = None

    def read(self, event: Event) -> None:
        match event:
            case TurnOpened():
                self._drafts = self._wasted_tokens = 0
                self._awaits_answer, self._reply = False, None
            case VoicePaused(at) if not self._awaits_answer:
                self._zero, self._stages, self._ready = at, [], False
            case Typed(at):
                self._begin_turn()
                self._zero = self._over_at = at
                self._stages, self._awaits_answer = [], True
            case StagesHidden(_, names):
                self._hidden = names
            case Answered(at, last_sound, stages):
                self._zero = self._over_at = self._answered = last_sound
                self._stages = list(stages)
                self._finish(at)
            case Consulted(_, sources):
                self._passages = sources
            case WorkedAhead():
                self._ahead.append(event)
            case StageEnded(at, name) if not (self._awaits_answer and name in ("end_of_turn", "asr")):
                self._stages.append((name, at))
            case DraftReady(at):
                self._ready = True
                self._stages.append(("tts", at))
                if self._holding:
                    self._finish(at)
            case DraftDropped(_, tokens):
                self._drafts += 1
                self._wasted_tokens += tokens
                self._ready = False
            case TurnCommitted(at, last_sound=last_sound, wait=wait) if last_sound > self._answered:
                self._zero, self._over_at, self._awaits_answer = last_sound, last_sound + wait, True
            case ReplyStarted(at, reply, _, drafted) if self._awaits_answer:
                self._reply, self._drafted = reply, drafted
                if self._ready or not drafted:
                    self._stages.append(("hold" if self._ready else "end_of_turn", at))
            case PlaybackStarted(at, reply) if reply == self._reply:
                # A holding line is not the answer, so the gap runs on.
                self._holding = not self._ready
                if self._ready:
                    self._finish(at)

    def _finish(self, at: float) -> None:
        def ms(time: float) -> int:
            return round((time - self._zero) * 1000)

        spans: list[Span] = []
        start = 0
        for name, ended in [*self._stages, ("playout", at)]:
            if ms(ended) > start:
                early = start < ms(self._over_at) and name not in ("end_of_turn", "hold", "playout")
                if name in self._hidden:  # our own ASR runs only beside such a model
                    name = "side_asr" if name == "asr" else "model"
                if spans and name == spans[-1].name == "model":
                    start = spans.pop().start_ms
                spans.append(Span(name, start, ms(ended), early))
                start = ms(ended)
        overlaps = tuple(Span(work.name, ms(work.since), ms(work.at), True) for work in self._ahead)
        self._turns += 1
        drafts = self._drafts + self._drafted
        account = (start, tuple(spans), overlaps, drafts, self._drafted, self._wasted_tokens)
        self._publish(TurnTraced(at, self._turns, *account, self._hidden, self._passages))
        self._begin_turn()
