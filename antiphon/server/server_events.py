"""The call's event stream, written as Realtime server events."""

import base64
import dataclasses
import json
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from antiphon import events
from antiphon.voice.audio import Audio, to_pcm16

# What Realtime lacks. A client gets these only by asking.
EXTENSIONS: dict[type[events.Event], str] = {
    events.FloorChanged: "antiphon.floor",
    events.TurnProgressed: "antiphon.partial",
    events.Acoustic: "antiphon.acoustic",
    events.TurnTraced: "antiphon.trace",
    events.Overheard: "antiphon.overheard",
    events.TaskChanged: "antiphon.task",
    events.CallEnded: "antiphon.hangup",
}


class ServerEvents:
    def __init__(self, send: Callable[[str], None], *, extended: bool) -> None:
        self._send, self._extended = send, extended
        self._reply: events.ReplyStarted | None = None
        self._voice_started = 0.0
        self._last_partial = self._settled = ""
        self._last_item: str | None = None

    @property
    def responding(self) -> bool:
        return self._reply is not None

    def send(self, event_type: str, /, **fields: Any) -> None:
        self._send(json.dumps({"type": event_type, "event_id": events.new_id("event"), **fields}))

    def error(self, message: str, *, code: str, type: str = "invalid_request_error", **details: Any) -> None:
        self.send("error", error={"type": type, "code": code, "message": message, **details})

    def audio(self, frame: Audio) -> None:
        self.send(
            "response.output_audio.delta", **self._place, delta=base64.b64encode(to_pcm16(frame)).decode()
        )

    def read(self, event: events.Event) -> None:
        if self._extended and (name := EXTENSIONS.get(type(event))):
            self.send(name, **dataclasses.asdict(event))
        match event:
            case events.VoiceStarted(at):
                self._voice_started = at
            case events.TurnOpened(_, item_id):
                self._last_partial = self._settled = ""
                start = _ms(self._voice_started)
                self.send("input_audio_buffer.speech_started", item_id=item_id, audio_start_ms=start)
            case events.TurnProgressed(_, item_id, text):
                pairs = zip(self._last_partial.split()[:-1], text.split(), strict=False)
                agreed = " ".join(word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
                self._last_partial = text
                self._settle(item_id, agreed)
            case events.TurnDismissed(at, item_id):
                self.send("input_audio_buffer.speech_stopped", item_id=item_id, audio_end_ms=_ms(at))
            case events.TurnCommitted():
                self._commit(event)
            case events.Typed(_, item_id, text):
                self._add_item(_item(item_id, "user", "completed", {"type": "input_text", "text": text}))
            case events.ItemWithdrawn(_, item_id):
                self.send("conversation.item.deleted", item_id=item_id)
            case events.ReplyStarted():
                self._start_response(event)
            case events.WordPlayed(_, reply, text) if self._reply and self._reply.reply == reply:
                self.send("response.output_audio_transcript.delta", **self._place, delta=text)
            case events.ReplyEnded():
                self._end_response(event)
            case events.Failed(_, message):
                self.error(message, code="model_error", type="server_error")

    @property
    def _place(self) -> dict[str, Any]:
        # The agent's own "mm-hm" belongs to no response.
        item_id = self._reply.item_id if self._reply else "item_backchannel"
        response_id = item_id.replace("item", "resp")
        return {"response_id": response_id, "item_id": item_id, "output_index": 0, "content_index": 0}

    def _settle(self, item_id: str, text: str) -> None:
        """A delta cannot be taken back, so it goes out only if it extends what was sent."""
        if text.startswith(self._settled) and (delta := text.removeprefix(self._settled)):
            self._settled = text
            self.send(
                "conversation.item.input_audio_transcription.delta",
                item_id=item_id,
                content_index=0,
                delta=delta,
            )

    def _commit(self, turn: events.TurnCommitted) -> None:
        item_id = turn.item_id
        self.send("input_audio_buffer.speech_stopped", item_id=item_id, audio_end_ms=_ms(turn.last_sound))
        self.send("input_audio_buffer.committed", item_id=item_id, previous_item_id=self._last_item)
        self._add_item(_item(item_id, "user", "completed", {"type": "input_audio", "transcript": turn.text}))
        self._settle(item_id, turn.text)
        self.send(
            "conversation.item.input_audio_transcription.completed",
            item_id=item_id,
            content_index=0,
            transcript=turn.text,
            usage={"type": "duration", "seconds": round(max(0, turn.last_sound - self._voice_started), 2)},
        )

    def _add_item(self, item: dict[str, Any]) -> None:
        self.send("conversation.item.added", item=item, previous_item_id=self._last_item)
        self._last_item = item["id"]
        if item["status"] == "completed":
            self.send("conversation.item.done", item=item)

    def _start_response(self, reply: events.ReplyStarted) -> None:
        self._reply = reply
        item, place = _item(reply.item_id, "assistant", "in_progress"), self._place
        self.send("response.created", response=self._response("in_progress"))
        self.send("response.output_item.added", response_id=place["response_id"], output_index=0, item=item)
        self._add_item(item)
        self.send("response.content_part.added", **place, part={"type": "audio", "transcript": ""})

    def _end_response(self, reply: events.ReplyEnded) -> None:
        place, heard = self._place, reply.heard
        status = "incomplete" if reply.status == "cancelled" else "completed"
        item = _item(reply.item_id, "assistant", status, {"type": "output_audio", "transcript": heard})
        if self._extended and reply.status == "cancelled":
            self.send("antiphon.cut", at=reply.at, item_id=reply.item_id, heard=heard, unheard=reply.unheard)
        self.send("response.output_audio.done", **place)
        self.send("response.output_audio_transcript.done", **place, transcript=heard)
        self.send("response.content_part.done", **place, part={"type": "audio", "transcript": heard})
        self.send("response.output_item.done", response_id=place["response_id"], output_index=0, item=item)
        self.send("conversation.item.done", item=item)
        self.send("response.done", response=self._response(reply.status, item))
        self._reply = None

    def _response(self, status: str, *output: dict[str, Any]) -> dict[str, Any]:
        return {
            "id": self._place["response_id"],
            "object": "realtime.response",
            "status": status,
            "output": output,
        }


def _item(item_id: str, role: str, status: str, *content: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": item_id,
        "object": "realtime.item",
        "type": "message",
        "role": role,
        "status": status,
        "content": content,
    }


def _ms(seconds: float) -> int:
    return max(0, round(seconds * 1000))
