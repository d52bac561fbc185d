"""The floor: who may speak. A pure state machine, with no I/O and no clock of its own.

    Idle ──voice──▶ Listening ◀──voice── Waiting ──wait over, draft ready──▶ Speaking ──played──▶ Idle
                        │  └────pause────▶  ▲                                 │   ▲
                        └──────words────────┴────────── Overlapped ◀──voice───┘   │
                                                            └──"mm-hm", a noise───┘

Events go into `handle` and actions come out. The owner also calls `tick` at `deadline`, which is how
every state ends if nothing else happens. A turn is committed as late as possible, when its answer
could be played: until then the caller can go on at no cost.
"""

import itertools
import math
from collections import deque
from dataclasses import dataclass, field, replace
from typing import Literal

from antiphon.events import (
    AgendaChanged,
    CancelRequested,
    DraftReady,
    Event,
    Heard,
    Joining,
    Partial,
    PlaybackFinished,
    PlaybackStarted,
    Present,
    ReplyRequested,
    Scored,
    SoundStarted,
    Typed,
    VoicePaused,
    VoiceStarted,
)
from antiphon.language.lexicon import Lexicon, split_words
from antiphon.language.sentences import without_stops
from antiphon.pipeline.commands import BufferCleared, BufferCommitted, TurnRules, TurnRulesSet
from antiphon.pipeline.turns import floor_actions as do
from antiphon.pipeline.turns import patience
from antiphon.pipeline.turns.floor_actions import Action
from antiphon.pipeline.turns.floor_states import (
    Idle,
    Listening,
    Overlapped,
    ReplyDue,
    ReplyEnding,
    Speaking,
    Speech,
    State,
    TurnsPending,
    Waiting,
)
from antiphon.pipeline.turns.patience import Expectation
from antiphon.settings import Settings

PAUSE_AFTER = 0.28  # an overlapping voice ducks the reply at once, and pauses it after this long
UNDECIDED_LIMIT = 5.0  # the longest that a reply stays paused under an unbroken voice
STARTLE, BETWEEN_STARTLES = 0.4, 3.0  # a sound that may become a voice ducks the reply for this long
SHORTEST_INTERRUPTION = 0.6  # for a language with no word lists
DRAFT_GRACE = 1.5  # how long past the wait a commit is held for the draft's audio
GAP, GAP_AFTER_QUESTION = 0.3, 2.5  # the silence before the agent brings something up
STORY, MURMUR_AFTER = 7.0, 0.5
ASR_LIMIT, LONGEST_TURN, LONGEST_REPLY = 15.0, 180.0, 900.0


@dataclass
class Floor:
    settings: Settings
    lexicon: Lexicon
    state: State = field(default_factory=lambda: Idle(0))
    expects: Expectation = field(default_factory=Expectation)
    leaving: bool = False  # the goodbye has been played
    by_ear: bool = False  # the talker hears the audio, so a draft need not wait for the words
    from_partials: bool = False  # they are seldom far behind, and a draft costs this machine nothing
    rules: TurnRules = field(default_factory=TurnRules)

    def __post_init__(self) -> None:
        self._replies = itertools.count(1)
        self._pauses: deque[float] = deque(maxlen=5)
        self._agenda = AgendaChanged(0, owed=False, busy=False)
        self._pending = TurnsPending(0)
        self._requested = self._checked_in = False
        self._present_at, self._is_hushed = -math.inf, False

    def handle(self, event: Event, now: float) -> list[Action]:
        state = self.state
        speaking = state.speaking if isinstance(state, Overlapped) else state
        match state, event:
            case _, VoiceStarted() | SoundStarted() if self.rules.plain:
                pass
            case Idle(), VoiceStarted(at):
                self.state = Listening(Speech(at, self.expects))
                return [do.OpenTurn()]
            case Listening(speech), Partial(_, text) if text:
                speech.words = text
            case Listening(speech), VoicePaused(at):
                self.state = waiting = Waiting(speech, at)
                return self._draft_from_partial(waiting)
            case Waiting(speech, heard_at=None), Partial(_, text) if text and self.from_partials:
                speech.words = text
                return self._draft_from_partial(state)
            case Waiting(speech, since), VoiceStarted(at):
                self.state = Listening(speech)
                return self._drop_draft(state) + self._note_pause(state, at - since)
            case Waiting(speech, heard_at=None), Heard(_, text):
                speech.faint, speech.fade_db, speech.finished = event.faint, event.fade_db, event.finished
                return self._heard(state, text, now)
            case Waiting(speech, heard_at=float() | int(), wait=None), Scored(_, finished):
                rambles = speech.hesitated or state.since - speech.started > patience.LONG_TURN
                finished = patience.together(finished, speech.finished)
                wait = patience.judged_wait(
                    speech.text, finished, speech.fade_db, speech.expects, self._pauses, rambles
                )
                return self._set_wait(state, wait * self.patience)
            case Waiting(draft=draft), DraftReady(_, reply) if reply == draft:
                state.ready = True
            case Speaking(), VoiceStarted(at):
                return self._overlap(state, at)
            case Speaking(ending=None), SoundStarted(at) if at - state.startled_at > BETWEEN_STARTLES:
                state.startled_at, state.ducked = at, True
                return [do.SetPlayout("duck")]
            case Overlapped(), VoiceStarted(at):
                state.paused_at = None
                if state.playout == "resume" and not state.over_last_words:
                    state.playout, state.since = "duck", at
                    return [do.SetPlayout("duck")]
            case Overlapped(playout="pause", paused_at=None), Partial(_, ""):
                state.playout = "resume"  # a long noise
                return [do.SetPlayout("resume")]
            case Overlapped(), VoicePaused(at):
                state.paused_at = at
            case Overlapped(), Partial(_, text) if self._is_surely_for_us(text):
                state.speech.words = text
                return self._yield(state, text)
            case Overlapped(paused_at=float() | int()), Heard(_, text):
                state.speech.faint, state.speech.fade_db = event.faint, event.fade_db
                return self._decide_overlap(state, text, now)
            case _, PlaybackStarted(at, reply) if isinstance(speaking, Speaking) and reply == speaking.reply:
                speaking.audible_at = at
            case _, ReplyEnding(_, reply) if isinstance(speaking, Speaking) and reply == speaking.reply:
                speaking.ending, self.expects = event, event.expects
            case Speaking(reply), PlaybackFinished(at, finished) if finished == reply:
                self._finish(state, at)
            case Overlapped(Speaking(reply)), PlaybackFinished(_, finished) if finished == reply:
                state.playout = "finished"
            case _, AgendaChanged():
                self._agenda = event
                if isinstance(state, Idle):
                    state.since = max(state.since, now - GAP_AFTER_QUESTION)
            case _, ReplyRequested() | CancelRequested():
                self._requested, self._checked_in = isinstance(event, ReplyRequested), False
                return self._cut(now)
            case _, Typed() if not self.rules.plain:
                self._checked_in = False
                return self._cut(now)
            case _, Present(at):
                self._present_at, self._checked_in = at, False
            case _, Joining(at, step):
                self._is_hushed, self._present_at = step == "joined", at
                return self._abandon_turn(now) + self._cut(now) if self._is_hushed else []
            case _, TurnsPending():
                self._pending = event
            case _, ReplyDue():
                self._requested = True
            case _, TurnRulesSet(_, rules):
                self.rules = rules
                return self._abandon_turn(now) if rules.plain else []
            case _, BufferCommitted() | BufferCleared():
                return self._abandon_turn(now)
        return []

    @property
    def patience(self) -> float:
        return self.settings.patience * self.rules.patience

    @property
    def holder(self) -> Literal["nobody", "caller", "thinking", "agent", "both"]:
        match self.state:
            case Idle():
                return "caller" if self._pending.speaking else "nobody"
            case Speaking() if self._pending.speaking:
                return "both"
            case Listening() | Waiting():
                return "caller"
            case Speaking(audible_at=audible_at):
                return "thinking" if math.isinf(audible_at) else "agent"
            case Overlapped():
                return "both"

    @property
    def expected_now(self) -> Expectation:
        """Of the turn in progress, which may have begun before a withdrawn reply, or else of the next."""
        return self.state.speech.expects if isinstance(self.state, Listening | Waiting) else self.expects

    def turn_text(self, words: str) -> str:
        """The caller's turn if these are its latest words: it may have begun before a withdrawn reply."""
        state = self.state
        return replace(state.speech, words=words).text if isinstance(state, Listening | Waiting) else words

    @property
    def deadline(self) -> float:
        match self.state:
            case Idle(since):
                wait, reason = self._idle_plan()
                return wait + (max(since, self._present_at) if reason in ("check_in", "goodbye") else since)
            case Listening(speech):
                return speech.started + LONGEST_TURN
            case Waiting(since=since, heard_at=None) as state:
                return since + (patience.SHORT if self.by_ear and self._may_draft(state) else ASR_LIMIT)
            case Waiting(heard_at=float() | int() as heard_at, wait=None):
                return heard_at + patience.LONG  # the scorer has stalled
            case Waiting(_, since, _, wait, draft, ready) as state:
                assert wait is not None
                if self._may_murmur(state):
                    return since + MURMUR_AFTER
                return since + wait + (DRAFT_GRACE if draft and not ready else 0)
            case Speaking(ducked=True, startled_at=startled_at):
                return startled_at + STARTLE
            case Speaking(since=since):
                return since + LONGEST_REPLY
            case Overlapped(since=since, playout=playout, paused_at=paused_at):
                if playout == "duck":
                    return since + PAUSE_AFTER
                if paused_at is not None:
                    return paused_at + ASR_LIMIT
                if not self.lexicon.known:
                    return since + 2 * SHORTEST_INTERRUPTION
                return since + (UNDECIDED_LIMIT if playout == "pause" else ASR_LIMIT)

    def tick(self, now: float) -> list[Action]:
        if now < self.deadline:
            return []
        match state := self.state:
            case Idle():
                reason = self._idle_plan()[1]
                self._requested = False
                self._checked_in |= reason == "check_in"
                self.state = speaking = Speaking(next(self._replies), now)
                return [do.Speak(speaking.reply, reason)]
            case Listening(speech):
                self.state = waiting = Waiting(speech, now)
                return self._commit(waiting, now) if speech.text else self._heard(waiting, "", now)
            case Waiting(heard_at=None) if self.by_ear and self._may_draft(state):
                return self._draft(state)
            case Waiting(speech, heard_at=None):
                return self._heard(state, speech.words, now)
            case Waiting(wait=None):
                return self._set_wait(state, patience.UNSURE)
            case Waiting(speech) if self._may_murmur(state):
                speech.murmured = now
                return [do.Murmur()]
            case Waiting():
                return self._commit(state, now)
            case Speaking(ducked=True):
                state.ducked = False
                return [do.SetPlayout("resume")]
            case Speaking():
                return self._cut(now)
            case Overlapped(playout="duck"):
                state.playout = "pause"
                return [do.SetPlayout("pause")]
            case Overlapped(paused_at=None) if not self.lexicon.known:
                return self._yield(state, "")
            case Overlapped(playout="pause", paused_at=None):
                state.playout = "resume"
                return [do.SetPlayout("resume")]
            case Overlapped():
                return self._carry_on(state, do.Dismiss("noise"), now)

    def _idle_plan(self) -> tuple[float, Literal["requested", "owed", "check_in", "goodbye"]]:
        if self._pending.awaited or self._is_hushed:
            return math.inf, "requested"
        if self._requested:
            return 0, "requested"
        if self._agenda.owed and not self._pending.speaking:
            return (GAP if self.expects.kind == "nothing" else GAP_AFTER_QUESTION), "owed"
        # Work has a deadline of its own, and a client that runs the turns minds the silences too.
        if self._agenda.busy or self.rules.plain or not self.rules.answers:
            return math.inf, "owed"
        if self._checked_in:
            return self.settings.hang_up_after or math.inf, "goodbye"
        return self.settings.check_in_after or math.inf, "check_in"

    def _heard(self, state: Waiting, words: str, now: float) -> list[Action]:
        speech = state.speech
        speech.words, state.heard_at = words, now
        if not speech.text:
            self.state = Idle(now)
            return [*self._drop_draft(state), do.Dismiss("noise")]
        drafts = self._draft_from_partial(state)
        if self.settings.fixed_silence:
            return drafts + self._set_wait(state, self.settings.fixed_silence)
        if wait := patience.plain_wait(speech.text, speech.expects, self.lexicon):
            return drafts + self._set_wait(state, wait * self.patience)
        return [*drafts, do.Score(speech.text)]

    def _draft_from_partial(self, state: Waiting) -> list[Action]:
        """A draft for the latest words, in place of one for others."""
        words = state.speech.text
        if not self.from_partials or self.by_ear or without_stops(words) == without_stops(state.drafted_for):
            return []
        dropped = self._drop_draft(state)
        state.draft, state.ready, state.drafted_for = None, False, words
        return dropped + self._draft(state) if self._may_draft(state) else dropped

    def _set_wait(self, state: Waiting, wait: float) -> list[Action]:
        state.wait = max(wait, patience.CONSENT) if state.speech.expects.kind == "consent" else wait
        return self._draft(state) if self._may_draft(state) else []

    def _may_draft(self, state: Waiting) -> bool:
        return not state.draft and state.speech.drafts < self.settings.drafts and self.rules.answers

    def _draft(self, state: Waiting) -> list[Action]:
        state.speech.drafts += 1
        state.draft = next(self._replies)
        return [do.Draft(state.draft, state.turn)]

    def _commit(self, state: Waiting, now: float) -> list[Action]:
        if not (self.rules.answers or state.draft):
            self.state = Idle(now)
            return [do.Commit(None, state.turn)]
        state.speech.paused_at = state.since
        # A yes starts a tool, and that cannot be withdrawn.
        answers = None if state.speech.expects.kind == "consent" else state.speech
        self.state = speaking = Speaking(state.draft or next(self._replies), now, answers)
        self.expects, self._requested, self._checked_in = Expectation(), False, False
        return [do.Commit(speaking.reply, state.turn)]

    def _drop_draft(self, state: Waiting) -> list[Action]:
        return [do.Drop(state.draft)] if state.draft else []

    def _note_pause(self, state: Waiting, seconds: float) -> list[Action]:
        if seconds < 0.45 or patience.is_dictating(state.speech.text, state.speech.expects, self.lexicon):
            return []
        self._pauses.append(seconds)
        state.speech.hesitated = True
        return [do.Note("hesitation")]

    def _may_murmur(self, state: Waiting) -> bool:
        speech = state.speech
        return (
            self.settings.backchannels
            and (state.wait or 0) > patience.UNSURE
            and state.since - max(speech.started, speech.murmured) > STORY
            and speech.expects.kind not in ("value", "consent")
            and not patience.is_dictating(speech.text, speech.expects, self.lexicon)
        )

    def _overlap(self, state: Speaking, at: float) -> list[Action]:
        speech = Speech(at, self.expects)
        since, was_ducked, state.ducked = state.startled_at if state.ducked else at, state.ducked, False
        if state.ending and not (state.ending.hangs_up or was_ducked) and not state.goes_on_in(speech):
            self.state = Overlapped(state, speech, "resume", over_last_words=True, since=since)
            return []
        playout: Literal["duck", "pause"] = "pause" if at < state.audible_at else "duck"
        self.state = Overlapped(state, speech, playout, over_last_words=False, since=since)
        return [do.SetPlayout(playout)]

    def _is_surely_for_us(self, partial: str) -> bool:
        """A partial may be half a backchannel, so it takes more than a final does."""
        if self.lexicon.is_backchannel(partial) or self.lexicon.is_farewell(partial):
            return False
        return self.lexicon.is_stop(partial) or len(split_words(partial)) >= 3

    def _decide_overlap(self, state: Overlapped, text: str, now: float) -> list[Action]:
        assert state.paused_at is not None
        speech, ending, paused_at = state.speech, state.speaking.ending, state.paused_at
        if not text:
            return self._carry_on(state, do.Dismiss("noise"), now)
        if self.lexicon.known:
            idle_word = self.lexicon.is_backchannel(text) or self.lexicon.is_farewell(text)
        else:
            idle_word = paused_at - speech.started < SHORTEST_INTERRUPTION
        if idle_word and not (state.over_last_words and ending and ending.expects.kind != "nothing"):
            return self._carry_on(state, do.Dismiss("backchannel", text), now)
        actions = self._yield(state, text)
        self.state = waiting = Waiting(speech, paused_at)
        if self.lexicon.is_stop(text) and speech.expects.kind == "nothing" and not self._agenda.busy:
            speech.words = text
            self.state, self._checked_in = Idle(now), False
            return [*actions, do.Commit(None, waiting.turn)]
        return actions + self._heard(waiting, text, now)

    def _yield(self, state: Overlapped, text: str) -> list[Action]:
        speaking, speech = state.speaking, state.speech
        self.state = Listening(speech) if state.paused_at is None else Waiting(speech, state.paused_at)
        if speaking.answers and speaking.goes_on_in(speech) and not self.lexicon.is_stop(text):
            first = speaking.answers
            speech.earlier, speech.started, speech.expects = first.text, first.started, first.expects
            speech.hesitated = True
            return [do.Withdraw(speaking.reply), do.OpenTurn()]
        if state.playout == "finished":
            return [do.OpenTurn()]
        if state.over_last_words:
            return [do.Drop(speaking.reply), do.OpenTurn()]
        return [do.Note("interruption", text), do.Drop(speaking.reply, interrupted=True), do.OpenTurn()]

    def _carry_on(self, state: Overlapped, dismiss: do.Dismiss, now: float) -> list[Action]:
        self.state = state.speaking
        if state.playout == "finished":
            self._finish(state.speaking, now)
        return [dismiss, do.SetPlayout("resume")]

    def _abandon_turn(self, now: float) -> list[Action]:
        match state := self.state:
            case Listening() | Waiting():
                self.state = Idle(now)
                return [*(self._drop_draft(state) if isinstance(state, Waiting) else []), do.Dismiss(None)]
            case Overlapped():
                return self._carry_on(state, do.Dismiss(None), now)
        return []

    def _finish(self, state: Speaking, now: float) -> None:
        self.leaving = bool(state.ending and state.ending.hangs_up)
        self.state = Idle(now)

    def _cut(self, now: float) -> list[Action]:
        match state := self.state:
            case Speaking(reply):
                self.state = Idle(now)
                return [do.Drop(reply)]
            case Overlapped():
                return self._yield(state, "")
        return []
