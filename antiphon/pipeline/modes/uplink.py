"""All that goes to a speech-to-speech model, in order, from code that cannot wait."""

import asyncio
import math

from antiphon.audio.samples import LISTENING_RATE, RATE, Audio, Resampler, silence
from antiphon.models.llm.quirks import MOST_IMAGES, with_latest_images
from antiphon.models.protocols import Message, ModelError
from antiphon.models.speech_to_speech import protocol as up
from antiphon.pipeline.call import Call
from antiphon.reasoning.history import History, Item

MOST_WAITING = 20_000  # messages
LONGEST_PIECE = RATE // 2
LATE, FILLING = 0.3, 0.04  # once the caller's audio is this late, silence goes in its place, in these pieces
FILLED_IN_TURNS = 10.0  # enough for any model to end the turn; more would only be billed


class Uplink:
    def __init__(self, call: Call, history: History, abilities: up.Abilities) -> None:
        self._call, self._history, self._abilities = call, history, abilities
        self._waiting: asyncio.Queue[up.ToModel] = asyncio.Queue()
        self._shared = {item.id for item in history.items}
        self._down, self._up = Resampler(LISTENING_RATE), Resampler(RATE)
        self._filled_until = call.clock() + LATE
        self._fill_until = math.inf if abilities.owns_turns else 0

    def without_echo(self, audio: Audio) -> Audio:
        """The canceller works at 16 kHz, so its output is used only where there is echo."""
        if len(audio) > LONGEST_PIECE:  # a recording, not a microphone
            return audio
        cleaned = self._call.echo.clean(self._down.feed(audio, RATE))
        return self._up.feed(cleaned, LISTENING_RATE) if self._call.echo.echoing else audio

    def add_audio(self, audio: Audio) -> None:
        for start in range(0, len(audio), LONGEST_PIECE):
            self._waiting.put_nowait(audio[start : start + LONGEST_PIECE])
        self._filled_until = self._call.clock() + min(len(audio) / RATE, 1) + LATE
        self._fill_until = max(self._fill_until, self._filled_until + FILLED_IN_TURNS)

    def put(self, message: up.ToModel) -> None:
        if self._abilities.can_truncate if isinstance(message, up.Cut) else self._abilities.takes_results:
            self._share_history()
            self._waiting.put_nowait(message)

    def step(self, now: float) -> None:
        """A model's time passes only as audio arrives, and a muted client may send none."""
        if self._waiting.qsize() > MOST_WAITING:
            raise ModelError("it has stopped taking audio")
        while self._filled_until <= min(now, self._fill_until):
            self._waiting.put_nowait(silence(FILLING))
            self._filled_until += FILLING
        if self._abilities.takes_results:
            self._share_history()

    async def run(self, session: up.Session) -> None:
        while True:
            await session.send(await self._waiting.get())
            if self._waiting.qsize():
                await asyncio.sleep(0)  # a backlog must not hold up other calls

    def _share_history(self) -> None:
        """The model knows what it heard and said. It is told the rest."""
        for item in self._history.items:
            if item.id not in self._shared:
                self._shared.add(item.id)
                if item.text and (item.typed or item.author not in ("caller", "talker")):
                    self._waiting.put_nowait(as_message(item, self._abilities))


def as_message(item: Item, abilities: up.Abilities) -> Message:
    if item.author == "status":
        return Message("system", f"Status, not from the caller: {item.text}")
    message = Message("user" if item.author == "caller" else "assistant", item.text, images=item.images)
    return with_latest_images([message], MOST_IMAGES * abilities.sees)[0]
