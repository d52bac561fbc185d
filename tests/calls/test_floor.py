"""The floor alone, under any order of events."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon import events
from antiphon.pipeline import floor_actions as do
from antiphon.pipeline import patience
from antiphon.pipeline.floor import Floor, ReplyEnding
from antiphon.pipeline.patience import Expectation
from antiphon.settings import Settings
from antiphon.voice.lexicon import load_lexicon

ENGLISH = load_lexicon("en")
texts = st.sampled_from(
    ["", "Okay.", "Stop.", "Yes.", "I'd like a", "4 1 5", "One large coffee please.", "Bye."]
)
expectations = st.sampled_from(["nothing", "yes_or_no", "digits", "consent"]).map(Expectation)


def any_event(draw, now, newest):
    reply = st.integers(max(0, newest - 1), newest)  # stale ones too
    at = st.just(now)
    return draw(
        st.one_of(
            *(st.builds(kind, at) for kind in (events.VoiceStarted, events.VoicePaused, events.SoundStarted)),
            *(st.builds(kind, at) for kind in (events.ReplyRequested, events.CancelRequested, events.Tick)),
            *(st.builds(kind, at, texts) for kind in (events.Partial, events.Heard)),
            *(st.builds(kind, at, reply) for kind in (events.DraftReady, events.PlaybackStarted)),
            st.builds(events.PlaybackFinished, at, reply),
            st.builds(events.Scored, at, st.floats(0, 1)),
            st.builds(ReplyEnding, at, reply, expectations),
            st.builds(events.AgendaChanged, at, st.booleans(), st.booleans()),
        )
    )


class World:
    """Follows the floor's actions, and objects to any that would be wrong."""

    def __init__(self):
        self.draft = self.playing = None
        self.newest, self.hushed, self.saying_goodbye = 0, False, False

    def perform(self, action):
        match action:
            case do.Draft(reply):
                assert self.draft is None and self.playing is None and reply > self.newest
                self.draft = self.newest = reply
            case do.Commit(reply) | do.Speak(reply) if reply is not None:
                assert self.playing is None, "two replies at once"
                assert (isinstance(action, do.Commit) and reply == self.draft) or (
                    self.draft is None and reply > self.newest
                ), "a dropped draft was played, or a draft was left behind"
                self.draft, self.playing, self.newest, self.hushed = None, reply, reply, False
                self.saying_goodbye = getattr(action, "reason", None) == "goodbye"
            case do.Drop(reply) | do.Withdraw(reply):
                self.draft = None if reply == self.draft else self.draft
                self.playing = None if reply == self.playing else self.playing
            case do.SetPlayout(to):
                self.hushed = to != "resume"


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.data(), st.sampled_from(["en", "fi"]), st.booleans())
def test_no_order_of_events_breaks_the_floor(data, language, backchannels):
    floor, world, now = Floor(Settings(backchannels=backchannels), load_lexicon(language)), World(), 0.0

    def step(event):
        if isinstance(event, events.PlaybackFinished) and event.reply == world.playing:
            world.playing = None
        for action in floor.handle(event, now) + floor.tick(now):
            world.perform(action)
        if floor.holder in ("agent", "thinking") and world.hushed:
            assert floor.deadline <= now + 1, "left quiet with nobody speaking"

    for _ in range(data.draw(st.integers(5, 40))):
        now += data.draw(st.sampled_from([0, 0.05, 0.3, 1, 8]))
        step(any_event(data.draw, now, world.newest))
    # From wherever that left it, its own deadlines must bring the call to a goodbye.
    step(events.AgendaChanged(now, owed=False, busy=False))
    for _ in range(20):
        assert math.isfinite(floor.deadline)
        now = max(now, floor.deadline)
        step(events.Tick(now))
    assert world.saying_goodbye


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("We open at nine.", Expectation()),
        ("Great. Would you like milk?", Expectation("yes_or_no")),
        ("Which day suits you?", Expectation("anything")),
        ("What's your phone number?", Expectation("digits", 10)),
        ("Please read me the six-digit code.", Expectation("digits", 6)),
        ("What is your order number?", Expectation("digits")),
        ("Could you spell that?", Expectation("spelling")),
    ],
)
def test_what_a_reply_asks_for(said, expected):
    assert patience.expectation_after(said, ENGLISH) == expected


@pytest.mark.parametrize(
    ("text", "expects", "wait"),
    [
        ("No.", Expectation("yes_or_no"), patience.SHORT),
        ("Yes.", Expectation("consent"), patience.CONSENT),
        ("A latte with.", Expectation(), patience.LONG),
        ("It's 415.", Expectation("digits", 6), patience.DICTATION),
        ("four one five, double two nine", Expectation("digits", 6), patience.SHORT),
        ("J, O, N.", Expectation(), patience.DICTATION),
        ("At 10:30.", Expectation(), None),
        ("A large latte.", Expectation(), None),
    ],
)
def test_waits_that_need_no_model(text, expects, wait):
    assert patience.plain_wait(text, expects, ENGLISH) == wait


def test_the_wait_follows_the_scorer_and_the_callers_pauses_but_not_a_full_stop():
    def wait(finished, pauses=()):
        return patience.judged_wait("A large one.", finished, Expectation(), pauses)

    assert wait(0.99) == patience.SHORT < wait(0.5) < wait(0.01) == patience.LONG
    assert wait(0.99, [0.7, 0.8]) > 0.8
