"""The call's event stream, written as Realtime server events."""

import dataclasses
import json
from collections import deque
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from antiphon import events
from antiphon.pipeline.call import Call
from antiphon.reasoning.history import Item
from antiphon.reasoning.reply_options import ReplyOptions
from antiphon.server.realtime.items import Entry, Items
from antiphon.server.realtime.response import Response

# What Realtime lacks. A client gets these only by asking.
EXTENSIONS: dict[type[events.Event], str] = {
    events.FloorChanged: "antiphon.floor",
    events.TurnProgressed: "antiphon.partial",
    events.Acoustic: "antiphon.acoustic",
    events.TurnTraced: "antiphon.trace",
    events.Overheard: "antiphon.overheard",
    events.TaskChanged: "antiphon.task",
    events.BackEndOpened: "antiphon.back_end",
    events.CallEnded: "antiphon.hangup",
}
TRANSCRIPTION = "conversation.item.input_audio_transcription"


class ServerEvents:
    def __init__(
        self, call: Call, send: Callable[[str], None], *, extended: bool, buffered: bool, trusted: bool
    ) -> None:
        """`buffered`: the audio travels apart from the events, so the client is told when it plays."""
        self.items = Items(call.history, self.send)
        self._incoming, self.options = call.incoming, ReplyOptions()
        self.padding = self.silence = 0.0  # what a turn's times include around the voice
        self.committed_until = 0  # the samples received by the end of the last turn
        self.response: Response | None = None
        self._murmur: Response | None = None  # the agent's "mm-hm", which joins no conversation
        self._last_failure = ""
        self.withdrawn: deque[str] = deque(maxlen=16)
        self.last_response_id = self.open_turn = ""
        self._send, self._extended, self._buffered, self._trusted = send, extended, buffered, trusted
        self._voice_started = self._voice_paused = self._turn_started = 0.0
        self._last_partial = ""
        self._next: tuple[ReplyOptions, object] | None = None  # asked for during a line that cannot be cut
        self._settled: dict[str, str] = {}  # the words sent so far of each turn that awaits the rest
        self._unanswered = self._audible = False

    def send(self, event_type: str, /, **fields: Any) -> None:
        self._send(json.dumps({"type": event_type, "event_id": events.new_id("event"), **fields}))

    def error(self, message: str, *, code: str, type: str = "invalid_request_error", **details: Any) -> None:
        self.send("error", error={"type": type, "code": code, "message": message, **details})

    def trouble(self, message: str, **details: Any) -> None:
        """An error that the call outlives. Pipecat stops reading at one, so stock clients get none."""
        if self._extended:
            self.error(message, **details)

    def audio(self, delta: str | None) -> None:
        """A frame has been played. `delta` is its sound, if that travels in the events."""
        if not (response := self.response if self.response and self.response.reply else self._murmur):
            return
        response.count_frame()
        if delta:
            self.send("response.output_audio.delta", **response.place, delta=delta)
        elif response is self.response and self._buffered and not self._audible:
            self._audible = True
            self.send("output_audio_buffer.started", response_id=response.id)

    def ask(self, options: ReplyOptions, metadata: object) -> None:
        if self.response:
            self._next = options, metadata
        else:
            self._open_response(options, asked=True, metadata=metadata)

    def _open_response(self, options: ReplyOptions, *, asked: bool, metadata: object = None) -> Response:
        self._end_murmur()
        self.response = Response(self.send, self.items, options, asked=asked, metadata=metadata)
        self.last_response_id, self._unanswered = self.response.id, False
        return self.response

    def _begin_murmur(self, at: float) -> None:
        """Stock clients discard audio that no response has announced."""
        self._end_murmur()
        if not (self._buffered or self.response):
            self._murmur = Response(self.send, self.items, ReplyOptions(remembered=False), asked=False)
            self._murmur.start(events.ReplyStarted(at, 0, events.new_id("item")))

    def _end_murmur(self) -> None:
        murmur, self._murmur = self._murmur, None
        if murmur:
            murmur.end("completed")

    def read(self, event: events.Event) -> None:
        if self._extended and (name := EXTENSIONS.get(type(event))):
            self.send(name, **{k: v for k, v in dataclasses.asdict(event).items() if k != "idempotency_key"})
        response = self.response
        match event:
            case events.WordPlayed(_, reply, text) if (
                response and response.reply and response.reply.reply == reply
            ):
                response.add_word(text)
            case events.ReplyStarted():
                (response or self._open_response(self.options, asked=self._unanswered)).start(event)
            case events.Acoustic(at, "agent_backchannel"):
                self._begin_murmur(at)
            case events.PlaybackFinished(_, 0):
                self._end_murmur()
            case events.TaskPictured(_, task_id) if self._extended and self._trusted:
                self.send("antiphon.picture", task_id=task_id)
            case events.FunctionCalled() if response:
                response.add_call(event)
            case events.ReplyEnded(at, _, item_id, status, heard, unheard) if response:
                if self._extended and status == "cancelled":
                    self.send("antiphon.cut", at=at, item_id=item_id, heard=heard, unheard=unheard)
                self._end_response(response, status, heard)
            case events.CallEnded(_, "error" | "upstream_failed") if not self._extended:
                self.error(self._last_failure or "The call failed", code="model_error", type="server_error")
            case events.CancelRequested() | events.CallEnded() if response and not response.reply:
                self._end_response(response, "cancelled")
            case events.CancelRequested():
                self._next = None
            case events.ItemWithdrawn(_, item_id) if self.items.find(item_id):
                self._settled.pop(item_id, None)
                self.items.delete(item_id)
                self.withdrawn.append(item_id)
            case events.Failed(_, message):
                # A provider's complaint may quote the prompt.
                self._last_failure = (
                    message if self._trusted else "The agent had a problem; the server's log has the cause"
                )
                self.trouble(self._last_failure, code="model_error", type="server_error")
            case _:
                self._read_caller(event)

    def _end_response(self, response: Response, status: events.ReplyStatus, heard: str = "") -> None:
        response.end(status, heard, self._last_failure)
        if self._audible:
            self.send(
                f"output_audio_buffer.{'cleared' if status == 'cancelled' else 'stopped'}",
                response_id=response.id,
            )
        waiting, self._next, self.response, self._audible = self._next, None, None, False
        if waiting:
            self.ask(*waiting)

    def _read_caller(self, event: events.Event) -> None:
        match event:
            case events.VoiceStarted(at, position):
                self._voice_started = at if position is None else position
            case events.VoicePaused(at, position):
                self._voice_paused = at if position is None else position
            case events.TurnOpened(_, item_id):
                self._last_partial = ""
                self.open_turn, self._turn_started = item_id, self._voice_started
                start = _ms(self._voice_started - self.padding)
                self.send("input_audio_buffer.speech_started", item_id=item_id, audio_start_ms=start)
            case events.TurnProgressed(_, item_id, text):
                pairs = zip(self._last_partial.split()[:-1], text.split(), strict=False)
                agreed = " ".join(word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
                self._last_partial = text
                self._settle(item_id, agreed)
            case events.TurnDismissed(_, item_id) if item_id == self.open_turn:
                self._settled.pop(item_id, None)
                self._stop_speech(item_id)
            case events.TurnClosed(_, item_id):
                self._close_turn(item_id)
            case events.TurnCommitted(_, item_id, text):
                self._unanswered = True
                self._transcribed(self.items.find(item_id) or self._close_turn(item_id, text), text)

    def _stop_speech(self, item_id: str) -> None:
        if item_id == self.open_turn:
            self.open_turn, end = "", max(self._voice_paused, self._voice_started) + self.silence
            self.send("input_audio_buffer.speech_stopped", item_id=item_id, audio_end_ms=_ms(end))

    def _close_turn(self, item_id: str, text: str = "") -> Entry:
        seconds = max(0, self._voice_paused - self._turn_started) if item_id == self.open_turn else 0
        entry = Entry(item_id, "caller", spoken=True, sent_ms=1000 * seconds)
        self._stop_speech(item_id)
        self.send("input_audio_buffer.committed", item_id=item_id, previous_item_id=self.items.last_id)
        self.items.add(entry, Item("caller", text, item_id))
        self.committed_until = self._incoming.received
        return entry

    def _settle(self, item_id: str, text: str) -> None:
        """A delta cannot be taken back, so it goes out only if it extends what was sent."""
        settled = self._settled.get(item_id, "")
        if text.startswith(settled) and (delta := text.removeprefix(settled)):
            self._settled[item_id] = text
            self.send(f"{TRANSCRIPTION}.delta", item_id=item_id, content_index=0, delta=delta)

    def _transcribed(self, entry: Entry, text: str) -> None:
        item_id, usage = entry.id, {"type": "duration", "seconds": round(entry.sent_ms / 1000, 2)}
        self._settle(item_id, text)
        self._settled.pop(item_id, None)
        self.send(
            f"{TRANSCRIPTION}.completed", item_id=item_id, content_index=0, transcript=text, usage=usage
        )


def _ms(seconds: float) -> int:
    return max(0, round(seconds * 1000))
