"""Tells the caller that they are being recorded, before any mode says a word."""

import asyncio
from collections import deque

from antiphon.errors import AntiphonError
from antiphon.events import Event, Tick
from antiphon.pipeline import last_words
from antiphon.pipeline.call import Call, Mode
from antiphon.pipeline.cast import Cast
from antiphon.voice.audio import Audio

MOST_HELD = 500


class Announced:
    """The notice cannot be cut short. What the caller does meanwhile reaches the mode afterwards."""

    def __init__(self, call: Call, cast: Cast, mode: Mode) -> None:
        self._call, self._cast, self._mode = call, cast, mode
        self.obeys = mode.obeys
        self._audio: deque[Audio] = deque(maxlen=MOST_HELD)
        self._events: deque[Event] = deque(maxlen=MOST_HELD)
        self._told = False

    def hear(self, audio: Audio) -> None:
        if self._told:
            self._mode.hear(audio)
        else:
            self._audio.append(audio)

    def handle(self, event: Event) -> None:
        if getattr(event, "reply", None) != last_words.REPLY:
            self._events.append(event)
        while self._told and self._events:
            self._mode.handle(self._events.popleft())

    def check_room(self) -> None:
        if len(self._events) == MOST_HELD:
            raise AntiphonError("Too many events are waiting for the call to begin")
        self._mode.check_room()

    async def run(self) -> None:
        """If the notice cannot be said, the call fails: nobody is recorded unawares."""
        await last_words.say(self._call, self._cast, self._cast.lexicon.lines["recorded"])
        catching_up = asyncio.get_running_loop().call_soon(self._catch_up)  # once the mode has started
        try:
            await self._mode.run()
        finally:
            catching_up.cancel()

    def _catch_up(self) -> None:
        self._told = True
        self._call.publish(Tick(self._call.clock()))  # a mode handles events only inside `publish`
        while self._audio:
            self._mode.hear(self._audio.popleft())
