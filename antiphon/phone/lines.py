"""Joins a telephone line to a call."""

import asyncio
from collections.abc import Mapping

from antiphon.errors import AntiphonError
from antiphon.events import Event, KeyPressed, ReplyRequested, Typed, new_id
from antiphon.pipeline.call import Call
from antiphon.settings import Settings
from antiphon.transport.line import Line, LineState

KEY_PAUSE = 2.5
MOST_KEYS = 64
LAST_WORD = 0.4  # seconds for our last sound to cross the line


def check_can_dial(settings: Settings) -> None:
    if settings.mode != "cascade" and settings.fallback != "cascade":
        raise AntiphonError("Outbound calls use the cascade: set fallback=cascade")


def call_on(line: Line, parameters: Mapping[str, str], call_id: str | None = None) -> Call:
    """A call that hears the line and ends with it. Whoever runs the call must hang up afterwards."""
    call = Call(line, line.transport, parameters, call_id=call_id)

    def watch(state: LineState) -> None:
        if line.end:
            call.end(line.end.reason)

    line.on_audio, line.on_key = call.hear, lambda key: call.publish(KeyPressed(call.clock(), key))
    call.playout.when_played = line.when_played
    line.watchers.append(watch)
    watch(line.state)
    return call


async def hang_up_when_over(call: Call, line: Line) -> None:
    """A hang-up would overtake the end of the goodbye, which is still in the other side's buffers."""
    await call.ended.wait()
    await asyncio.sleep(LAST_WORD * line.answered)
    await line.hang_up()


class Keypad:
    """Gathers a caller's keys into a typed turn, which # or a pause ends."""

    def __init__(self, call: Call) -> None:
        self._call, self._keys = call, ""
        self._pressed = asyncio.Event()
        call.subscribe(self._read)

    async def run(self) -> None:
        while True:
            self._pressed.clear()
            try:
                await asyncio.wait_for(self._pressed.wait(), KEY_PAUSE if self._keys else None)
            except TimeoutError:
                self._type()

    def _read(self, event: Event) -> None:
        if isinstance(event, KeyPressed):
            self._keys += event.key
            self._pressed.set()
            if event.key == "#" or len(self._keys) >= MOST_KEYS:
                self._type()

    def _type(self) -> None:
        call, keys, self._keys = self._call, self._keys, ""
        if keys:
            call.publish(Typed(call.clock(), new_id("item"), keys.removesuffix("#") or keys))
            call.publish(ReplyRequested(call.clock()))
