"""The floor alone, under any order of events."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon import events
from antiphon.language.lexicon import load_lexicon
from antiphon.language.values.formats import Format
from antiphon.pipeline.turns import floor_actions as do
from antiphon.pipeline.turns import patience
from antiphon.pipeline.turns.floor import Floor
from antiphon.pipeline.turns.floor_states import ReplyEnding
from antiphon.pipeline.turns.patience import Expectation
from antiphon.settings import Settings

ENGLISH = load_lexicon("en")
TEXTS = ["", "Okay.", "Stop.", "Yes.", "I'd like a", "4 1 5", "One large coffee please.", "Bye."]
EXPECTATIONS = [
    *map(Expectation, ("nothing", "yes_or_no", "story", "consent")),
    Expectation("value", Format("phone")),
]
SIX_DIGITS, ZIP = Expectation("value", Format("code", r"\d{6}")), Expectation("value", Format("postal_code"))
SPELLING, EMAIL = Expectation("value", Format("spelling")), Expectation("value", Format("email"))
SETTINGS = [Settings(), Settings(backchannels=True), Settings(drafts=0, fixed_silence=0.6)]


def any_event(chance, now, newest):
    reply = newest - (chance.random() < 0.2)  # stale ones too
    text, flags = chance.choice(TEXTS), chance.choices([True, False], k=2)
    listening = [events.VoiceStarted(now), events.VoicePaused(now), events.Heard(now, text)]
    return chance.choice(
        [
            *listening * 4,
            *(kind(now) for kind in (events.SoundStarted, events.ReplyRequested, events.CancelRequested)),
            *(
                kind(now, reply)
                for kind in (events.DraftReady, events.PlaybackStarted, events.PlaybackFinished)
            ),
            events.Tick(now),
            events.Partial(now, text),
            events.Scored(now, chance.random()),
            ReplyEnding(now, reply, chance.choice(EXPECTATIONS)),
            events.AgendaChanged(now, *flags),
        ]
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


@settings(max_examples=1000, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True), st.sampled_from(["en", "fi"]), st.sampled_from(SETTINGS))
def test_no_order_of_events_breaks_the_floor(chance, language, chosen):
    floor, world, now = Floor(chosen, load_lexicon(language)), World(), 0.0

    def step(event):
        if isinstance(event, events.PlaybackFinished) and event.reply == world.playing:
            world.playing = None
        for action in floor.handle(event, now) + floor.tick(now):
            world.perform(action)
        if floor.holder in ("agent", "thinking") and world.hushed:
            assert floor.deadline <= now + 1, "left quiet with nobody speaking"

    for _ in range(chance.randint(5, 120)):
        now += chance.choice([0, 0.05, 0.3, 1, 8])
        step(any_event(chance, now, world.newest))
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
        ("What's your phone number?", Expectation("value", Format("phone"))),
        ("Please read me the six-digit code.", SIX_DIGITS),
        ("What is your order number?", Expectation("value", Format("code"))),
        ("Could you spell that?", SPELLING),
        ("And your zip code?", ZIP),
        ("What's your e-mail address?", EMAIL),
        ("What is the number of people?", Expectation("anything")),
        ("Shall I send it to your email?", Expectation("yes_or_no")),
        ("I'll send it to your email.", Expectation()),
        ("Hello. How can I help?", Expectation("story")),
    ],
)
def test_what_a_reply_asks_for(said, expected):
    assert patience.expectation_after(said, ENGLISH) == expected


@pytest.mark.parametrize(
    ("text", "expects", "wait"),
    [
        ("No.", Expectation("yes_or_no"), patience.SHORT),
        ("Yes.", Expectation("consent"), patience.CONSENT),
        ("A latte with.", Expectation(), patience.UNFINISHED),
        ("It's 415.", SIX_DIGITS, patience.DICTATION),
        ("four one five, double two nine", SIX_DIGITS, patience.SHORT),
        ("J, O, N.", Expectation(), patience.SPELLING),
        ("15217.", ZIP, patience.SHORT),
        ("152.", ZIP, patience.DICTATION),
        ("17", Expectation("value", Format("postal_code"), "152"), patience.SHORT),
        ("Why do you need it?", ZIP, None),
        ("My zip code is 15217.", Expectation(), patience.SHORT),
        ("4111 1111 1111 1111", Expectation(), patience.SHORT),
        ("4111 1111 1111", Expectation(), patience.DICTATION),
        ("Call me on 412 268", Expectation(), patience.DICTATION),
        ("412 268 3027", Expectation(), patience.SHORT),
        ("June 12, 1984.", Expectation(), None),
        ("22,000.", Expectation(), None),
        ("ann dot lee", EMAIL, patience.DICTATION),
        ("ann dot lee at gmail dot com", EMAIL, patience.SHORT),
        ("At 10:30.", Expectation(), None),
        ("A large latte.", Expectation(), None),
    ],
)
def test_waits_that_need_no_model(text, expects, wait):
    assert patience.plain_wait(text, expects, ENGLISH) == wait


def test_the_wait_follows_the_scorer_and_the_callers_pauses_but_not_a_full_stop():
    def wait(finished, pauses=(), fade_db=20):
        return patience.judged_wait("A large one.", finished, fade_db, Expectation(), pauses)

    assert wait(0.99) == patience.SHORT < wait(0.5) < wait(0.01) == patience.UNFINISHED
    assert wait(0.99, [0.7, 0.8]) > 0.8
    assert wait(0.99, fade_db=2) >= patience.LONG
