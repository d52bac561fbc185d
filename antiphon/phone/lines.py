"""Joins a telephone line to a call."""

from collections.abc import Mapping
from contextlib import suppress

from antiphon.errors import AntiphonError
from antiphon.events import KeyPressed
from antiphon.pipeline.call import Call
from antiphon.transport.line import Line, LineState
from antiphon.voice.audio import Audio


def call_on(line: Line, parameters: Mapping[str, str], call_id: str | None = None) -> Call:
    """A call that hears the line and ends with it. Whoever runs the call must hang up afterwards."""
    call = Call(line, line.transport, parameters, call_id=call_id)

    def hear(audio: Audio) -> None:
        with suppress(AntiphonError):  # a full backlog; media has no way to say so
            call.hear(audio)

    def watch(state: LineState) -> None:
        if line.end:
            call.end(line.end.reason)

    line.on_audio, line.on_key = hear, lambda key: call.publish(KeyPressed(call.clock(), key))
    line.watchers.append(watch)
    watch(line.state)
    return call
