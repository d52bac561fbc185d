"""Fake models and a fake caller, for whole calls on a virtual clock (`pytest.mark.looptime`).

A spoken word is a stretch of one constant sample value, which the fake recogniser looks up.
"""

import asyncio
import base64
import itertools
import json
from contextlib import asynccontextmanager
from typing import get_args

import numpy as np
from openai.types.realtime import RealtimeServerEvent

from antiphon import Agent
from antiphon.audio.samples import FRAME, FRAME_SECONDS, RATE, level_db, silence
from antiphon.events import ReplyEnded, TurnCommitted
from antiphon.models.protocols import Abilities
from antiphon.models.providers import Supplies, make
from antiphon.models.registry import Models
from antiphon.pipeline.call import Call
from antiphon.pipeline.switchboard import Switchboard
from antiphon.server.realtime.session import RealtimeSession
from antiphon.settings import Settings
from antiphon.voice.speech import Clip

WORD = 0.3  # seconds, for both sides
NOISE = "*"  # a "word" that the VAD hears and the recogniser does not
LONG_ANSWER = " ".join(f"Sentence number {name} is here." for name in "abcdefgh")
known_words = {}  # by sample value
_server_events = {
    get_args(kind.model_fields["type"].annotation)[0]: kind
    for kind in get_args(get_args(RealtimeServerEvent)[0])
}


def checked(event):
    """A server's event, once it has passed as one of the `openai` package's own."""
    if not event["type"].startswith("antiphon."):
        _server_events[event["type"]].model_validate(event)
    return event


def sound_of(word, gain=1.0):
    value = round((1000 + 2 * len(known_words)) * gain) * 4
    value = next((v for v, known in known_words.items() if known == (word, gain)), value)
    while known_words.setdefault(value, (word, gain)) != (word, gain):
        value += 4
    return np.full(round(WORD * RATE), value / 32768, np.float32)


def recording(*parts):
    """Words and seconds of silence, as base64."""
    sounds = [s for p in parts for s in (map(sound_of, p.split()) if isinstance(p, str) else [silence(p)])]
    return base64.b64encode((np.concatenate(sounds) * 32768).astype("<i2").tobytes()).decode()


class Detector:
    async def probabilities(self, frames):
        return [float(level_db(frame) > -50) for frame in frames]

    def reset(self):
        pass


class Recogniser:
    def __init__(self, delay=0.1):
        self.delay, self.requests = delay, []

    async def transcribe(self, audio, hints):
        self.requests.append((len(audio) / 16000, hints))
        await asyncio.sleep(self.delay)
        return words_in(audio)


def words_in(audio):
    words = []
    for value, run in itertools.groupby(np.round(audio[::160] * 32768 / 4) * 4):
        words += [known_words.get(value, (NOISE,))[0]] * round(len(list(run)) / 100 / WORD + 0.01)
    return " ".join(word for word in words if word != NOISE)


class Scorer:
    """Takes a turn for finished if it ends in a full stop or a question mark."""

    async def score(self, request, audio):
        return 0.5 if request.messages[-1].content.endswith("maybe") else 0.99


class Model:
    """Answers with `respond(request)`: a string, or a list of deltas, pauses in seconds and exceptions."""

    def __init__(self, respond="That is fine.", delay=0.1):
        self.respond = respond if callable(respond) else lambda request: respond
        self.delay, self.requests, self.open = delay, [], 0

    async def stream(self, request):
        self.requests.append(request)
        self.open += 1
        try:
            await asyncio.sleep(self.delay)
            reply = self.respond(request)
            if isinstance(reply, str):
                first, *rest = reply.split(" ")
                reply = [first, *(part for word in rest for part in (0.02, f" {word}"))]
            for part in reply:
                if isinstance(part, Exception):
                    raise part
                if isinstance(part, int | float):
                    await asyncio.sleep(part)
                else:
                    yield part
        finally:
            self.open -= 1


class Voice:
    markers = frozenset({"pause"})

    def __init__(self, delay=0.05):
        self.delay = delay

    async def speak(self, phrases):
        async for phrase in phrases:
            await asyncio.sleep(self.delay)
            seconds = WORD * len(phrase.terms)
            tone = 0.3 * np.sin(2 * np.pi * 440 * np.arange(round(seconds * RATE)) / RATE)
            yield Clip(tone.astype(np.float32), phrase.estimate_words(seconds))


def able(model, **abilities):
    model.abilities = Abilities(**abilities)
    return model


def small(model, cache=None):
    """As a local model declares itself."""
    return able(model, takes_grammar=True, small=True, cache=cache)


def adapter(kind, name, **given):
    return make(kind, name, Supplies(Settings(), given=given))


def fake_models(talker=None, **others):
    parts = {"asr": Recogniser(), "voice": Voice(), "scorer": Scorer()} | others
    return Models(detector=Detector, talker=talker or Model(), **parts)


class Phone:
    """The caller's end: a microphone that keeps sending, and all that came back."""

    def __init__(self, models, granted=None, **parameters):
        self.models, self.events, self.wire, self.frames = models, [], [], []
        self.muted = False
        self._unsent = silence(0)
        self.call = Call(self, "test", {"antiphon": "1"} | parameters)
        self.call.subscribe(self.events.append)
        self.session = RealtimeSession(self.call, self._received, granted)

    def _received(self, text):
        self.wire.append(checked(json.loads(text)))

    @property
    def now(self):
        return self.call.clock()

    def play(self, frame):
        self.frames.append((self.now, level_db(frame)))
        self.session.play(frame)

    def flush(self):
        pass

    async def microphone(self):
        while True:
            await asyncio.sleep(FRAME_SECONDS)
            frame, self._unsent = self._unsent[:FRAME], self._unsent[FRAME:]
            if not self.muted:
                self.call.hear(np.pad(frame, (0, FRAME - len(frame))))

    async def say(self, text, gain=1.0):
        """Returns the time of the last sound, once it has passed."""
        audio = np.concatenate([sound_of(word, gain) for word in text.split()])
        if text.endswith((".", "?")):
            audio[-RATE * 9 // 100 :] *= 0.2  # a sentence dies away
        self._unsent = np.concatenate([self._unsent, audio])
        await asyncio.sleep(len(audio) / RATE)
        return self.now

    def send(self, **event):
        self.session.receive(json.dumps(event))

    def type(self, text):
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
        self.send(type="conversation.item.create", item=item)
        self.send(type="response.create")

    def sent(self, kind):
        return [event for event in self.wire if event["type"] == kind]

    def all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def turns(self):
        return [turn.text for turn in self.all(TurnCommitted)]

    @property
    def replies(self):
        return [reply.heard.strip() for reply in self.all(ReplyEnded)]

    def first_sound(self, since=0):
        return next((at for at, _ in self.frames if at >= since), None)

    async def until(self, condition, timeout=60):
        async with asyncio.timeout(timeout):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.01)

    async def hear_speech(self, seconds):
        """Waits until the agent has been speaking for this long."""
        since = self.now
        await self.until(lambda: self.first_sound(since) is not None)
        await asyncio.sleep(seconds)

    async def hear_reply(self):
        """Waits for the next reply to end, and returns what was heard of it."""
        count = len(self.replies)
        await self.until(lambda: len(self.replies) > count)
        return self.replies[count]


@asynccontextmanager
async def phone(models=None, agent=None, granted=None, **settings):
    models = models or fake_models()
    switchboard = Switchboard(agent or Agent(), Settings(**settings), lambda call: None)
    caller, failure = Phone(models, granted), None
    async with switchboard.open(models), switchboard.answer(caller.call):
        caller.session.begin()
        caller.call.tasks.create_task(caller.microphone())
        try:
            yield caller
        except Exception as error:  # the call would take a failed assertion for its own failure
            failure = error
    if failure:
        raise failure
    assert caller.call.info.end_reason != "error"
