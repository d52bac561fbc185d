"""One client's side of the Realtime protocol: its events become the call's, and the call's become its."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from pydantic import ValidationError

from antiphon import events
from antiphon.audio.samples import RATE, Audio
from antiphon.errors import AntiphonError
from antiphon.pipeline import commands
from antiphon.pipeline.call import Call
from antiphon.reasoning.history import Item
from antiphon.server.realtime import client_events as client
from antiphon.server.realtime.items import Entry
from antiphon.server.realtime.server_events import ServerEvents
from antiphon.server.realtime.session_config import Refused, ReplyConfig, SessionConfig, Skipped
from antiphon.server.realtime.wire_audio import WireAudio

log = logging.getLogger(__name__)

SHORTEST_COMMIT_MS = 100
UNSENT_MS = 2000  # audio leaves at the pace of speech, so a client's clock may be ahead of a cut reply


class RealtimeSession:
    def __init__(self, call: Call, send: Callable[[str], None], granted: SessionConfig | None = None) -> None:
        """`granted` is a browser token's session. Its holder cannot steer the model or read its prompt."""
        self._call, self._granted = call, granted
        self._config = SessionConfig()
        self._audio = WireAudio(call.clock)
        self.outgoing = ServerEvents(
            call,
            send,
            extended=call.info.parameters.get("antiphon") == "1",
            buffered=call.transport == "webrtc",
            trusted=granted is None,
        )
        call.subscribe(self.outgoing.read)

    def begin(self, offered: SessionConfig | None = None) -> None:
        """Once the agent is on the line, applies the token's session and the one sent with a WebRTC offer."""
        self._config = self._config.model_copy(update={"instructions": self._call.instructions})
        self._send_session("session.created", self._config.updated(self._granted or SessionConfig()))
        try:
            if self._granted:
                self._configure(self._granted)
            if offered:
                self._obey(client.SessionUpdate(type="session.update", session=offered))
        except Skipped as error:
            self._note(error)
        except Refused as error:
            self.outgoing.error(str(error), code=error.code, param=error.param)

    def _note(self, skipped: Skipped, event_id: str | None = None) -> None:
        log.warning("%s: %r", self._call.id, str(skipped)[:500])
        self.outgoing.trouble(str(skipped), code=skipped.code, param=skipped.param, event_id=event_id)

    def receive(self, message: str | bytes) -> None:
        """Acts on one message. A bad one gets an `error` event, and the call goes on."""
        try:
            return self._obey(client.client_event.validate_json(message))
        except ValidationError as error:
            code, param, problem = client.describe(error)
        except Skipped as error:
            return self._note(error, client.event_id(message))
        except Refused as error:
            code, param, problem = error.code, error.param, str(error)
        except AntiphonError as error:
            code, param, problem = "invalid_value", None, str(error)
        self.outgoing.error(problem, code=code, param=param, event_id=client.event_id(message))

    def play(self, frame: Audio) -> None:
        self.outgoing.audio(self._audio.encode(frame))

    def _obey(self, event: client.ClientEvent) -> None:
        now, outgoing, received = self._call.clock(), self.outgoing, self._call.incoming.received
        match event:
            case client.AudioAppend():
                self._call.hear(self._audio.decode(event.audio), strict=True)
            case client.Ping():
                if event.present:
                    self._call.publish(events.Present(now))
                outgoing.send("antiphon.pong")
            case client.SessionUpdate():
                self._configure(self._permitted(event.session))
                self._send_session("session.updated", self._config)
                event.session.refuse_unknown("session")
            case client.BufferCommand(type="input_audio_buffer.commit"):
                if (ms := 1000 * (received - outgoing.committed_until) / RATE) < SHORTEST_COMMIT_MS:
                    problem = f"The buffer holds {ms:.0f} ms of audio, and a turn needs {SHORTEST_COMMIT_MS}"
                    raise Refused(problem, "input_audio_buffer_commit_empty")
                self._command(
                    commands.BufferCommitted(now, outgoing.open_turn or events.new_id("item"), received)
                )
            case client.BufferCommand(type="input_audio_buffer.clear"):
                self._command(commands.BufferCleared(now, received))
                outgoing.committed_until = received
                outgoing.send("input_audio_buffer.cleared")
            case client.BufferCommand():
                if not self._cancel() or self._call.transport != "webrtc":
                    outgoing.send("output_audio_buffer.cleared", response_id=outgoing.last_response_id)
            case client.ItemCreate():
                self._create_item(event)
            case client.ItemCommand(type="conversation.item.retrieve"):
                if not (entry := outgoing.items.find(event.item_id)):
                    raise Refused(
                        f"There is no item {event.item_id!r}", "item_retrieve_invalid_item_id", "item_id"
                    )
                outgoing.send("conversation.item.retrieved", item=entry.wire(outgoing.items.content(entry)))
            case client.ItemCommand() | client.ItemTruncate() if event.item_id in outgoing.withdrawn:
                pass  # it crossed with the news that we had deleted the item
            case client.ItemCommand():
                self._edit(outgoing.items.get(event.item_id), commands.ItemDeleted(now, event.item_id))
            case client.ItemTruncate():
                self._truncate(outgoing.items.get(event.item_id), event.audio_end_ms)
            case client.ResponseCreate():
                self._create_response(wanted := event.response or client.ResponseConfig())
                wanted.refuse_unknown("response")
            case client.ResponseCancel():
                if event.response_id not in (None, outgoing.last_response_id) or not self._cancel():
                    raise Refused("There is no such response to cancel", "response_cancel_not_active")

    def _check(self, *wanted: events.Event) -> None:
        for command in wanted:
            if not self._call.obeys(command):
                name = commands.NAMES[type(command)]
                raise Refused(
                    f"The model that holds this call does not support {name}", "unsupported_in_mode"
                )

    def _command(self, *wanted: events.Event) -> None:
        self._check(*wanted)
        for command in wanted:
            self._call.publish(command)

    def _permitted(self, update: ReplyConfig) -> ReplyConfig:
        """For a token's holder, without the empty or unchanged settings that stock clients send."""
        if self._granted is None:
            return update
        locked = update.model_fields_set & {"instructions", "tools", "tool_choice"}
        for name in locked:
            if getattr(update, name) not in ("", (), "auto", getattr(self._granted, name)):
                raise Refused(f"A browser's token cannot change {name}", "permission_denied", name)
        kept = {name: getattr(update, name) for name in update.model_fields_set - locked}
        return update.model_construct(set(kept), **kept)

    def _configure(self, update: ReplyConfig) -> None:
        old, new, now = self._config, self._config.updated(update), self._call.clock()
        changes: list[events.Event] = []
        if update.instructions is not None:
            changes.append(events.InstructionsSet(now, update.instructions))
        if new.options != old.options:
            changes.append(commands.OptionsSet(now, new.options))
        if (rules := new.rules) != old.rules:
            changes.append(commands.TurnRulesSet(now, rules))
        self._check(*changes)
        self._config, self.outgoing.options = new, new.options
        timed = rules.ended_by == "silence"
        self.outgoing.padding, self.outgoing.silence = rules.padding * timed, rules.silence * timed
        self._audio.set_formats(new.audio.input.format, new.audio.output.format)
        self._command(*changes)

    def _send_session(self, kind: str, config: SessionConfig) -> None:
        hidden = {} if self._granted is None else {"instructions": ""}
        self.outgoing.send(kind, session=config.described(self._call.id) | hidden)

    def _read_item(self, sent: client.Item, earlier: Sequence[Item] = ()) -> Item:
        item = self.outgoing.items.read(sent, tuple(earlier))
        if self._granted is not None and item.author not in ("caller", "result"):
            raise Refused("A browser's token can add only the user's items", "permission_denied", "item")
        return item

    def _create_item(self, event: client.ItemCreate) -> None:
        items, now = self.outgoing.items, self._call.clock()
        item, before = self._read_item(event.item), items.following(event.previous_item_id)
        items.check_room(item)
        parts = event.item.content if isinstance(event.item, client.Message) else []
        sounds = [part.audio for part in parts if isinstance(part, client.AudioPart) and not part.transcript]
        command: events.Event
        if not sounds:
            typed = item.author == "caller"
            command = events.Typed(now, item.id, item.text) if typed else commands.ItemAdded(now, item)
        elif item.author == "caller" and all(sounds):
            audio = np.concatenate([self._audio.decode(sound or "") for sound in sounds])
            command = commands.ItemAdded(now, item, audio)
        else:
            raise Refused("An audio part needs a transcript or, from the user, audio", param="item.content")
        self._check(command)
        self._call.history.place(item, before)
        items.add(
            Entry(item.id, "caller" if item.author == "caller" else "talker", bool(sounds)), item, before
        )
        self._command(command)

    def _edit(self, entry: Entry, command: events.Event) -> None:
        self._check(command)
        if entry.status == "in_progress":
            self._cancel()
        self._command(command)

    def _truncate(self, entry: Entry, end_ms: int) -> None:
        if entry.author != "talker" or not entry.spoken:
            raise Refused(
                "Only the assistant's audio can be truncated", "unsupported_content_type", "item_id"
            )
        if end_ms > round(entry.sent_ms) + (UNSENT_MS if entry.status != "completed" else 0):
            problem = f"Audio content of {entry.sent_ms:.0f} ms is already shorter than {end_ms} ms"
            raise Refused(problem, param="audio_end_ms")
        kept = [(ms, word) for ms, word in entry.words if ms <= end_ms]
        heard = "".join(word for _, word in kept)
        if len(kept) < len(entry.words) or entry.status == "in_progress":
            self._edit(entry, events.ItemTruncated(self._call.clock(), entry.id, heard))
        entry.words, entry.sent_ms = kept, min(entry.sent_ms, end_ms)
        self.outgoing.send(
            "conversation.item.truncated", item_id=entry.id, content_index=0, audio_end_ms=end_ms
        )

    def _create_response(self, wanted: client.ResponseConfig) -> None:
        if (active := self.outgoing.response) and active.asked:
            problem = (
                f"The conversation already has an active response, {active.id}: wait for it, or cancel it"
            )
            raise Refused(problem, "conversation_already_has_active_response")
        permitted, context = self._permitted(wanted), list[Item]()
        config = self._config.updated(permitted)
        if config.audio.output.format.type != self._config.audio.output.format.type:
            raise Refused(
                "The audio format can be set only for the session", param="response.audio.output.format"
            )
        for sent in wanted.context or ():
            context.append(self._read_item(sent, context))
        options = replace(
            config.options,
            instructions=permitted.instructions,
            context=None if wanted.context is None else tuple(context),
            remembered=wanted.conversation == "auto",
        )
        now, plain = self._call.clock(), options == self.outgoing.options
        self._check(command := events.ReplyRequested(now) if plain else commands.ReplyOrdered(now, options))
        self._cancel()
        self.outgoing.ask(options, wanted.metadata)
        self._command(command)

    def _cancel(self) -> bool:
        """Whether there was a response to cancel."""
        if response := self.outgoing.response:
            self._check(command := events.CancelRequested(self._call.clock()))
            response.cancelled_by = "client_cancelled"
            self._command(command)
        return response is not None
