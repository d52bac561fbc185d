"""The cascade mode: listener, talker and voice, doing what the floor decides."""

import asyncio
import math
from contextlib import suppress

from antiphon import events
from antiphon.agent import Agent
from antiphon.events import Acoustic, Event
from antiphon.models.protocols import Hints, ModelError
from antiphon.models.registry import Models
from antiphon.pipeline import floor_actions as do
from antiphon.pipeline.call import Call
from antiphon.pipeline.floor import Floor, ReplyEnding
from antiphon.pipeline.listener import Listener
from antiphon.pipeline.lookahead import Lookahead
from antiphon.pipeline.patience import Expectation, expectation_after
from antiphon.pipeline.reply import Reply
from antiphon.pipeline.speaker import Speaker
from antiphon.reasoning.conversation import Conversation
from antiphon.reasoning.history import Item
from antiphon.reasoning.script import Script
from antiphon.reasoning.talker import Answer
from antiphon.settings import Settings
from antiphon.voice.audio import Audio
from antiphon.voice.lexicon import load_lexicon
from antiphon.voice.playout import Track


class Cascade:
    owns_turns = False
    can_truncate = True
    takes_results = True

    def __init__(self, call: Call, agent: Agent, settings: Settings, models: Models) -> None:
        self._call, self._settings = call, settings
        self._lexicon = load_lexicon(settings.language)
        self._lines = self._lexicon.lines | dict(agent.lines)
        self._floor = Floor(settings, self._lexicon)
        self._speaker = Speaker(
            models.voice,
            language=settings.language,
            pronunciations=agent.pronunciations,
            early_phrase=settings.early_phrase,
        )
        style = f"{self._speaker.marker_prompt} {self._lines['language']}"
        self._conversation = Conversation(call.id, models, agent.instructions, style)
        self._history, self._talker = self._conversation.history, self._conversation.talker
        self._lookahead = Lookahead(call, models, self._talker, prefill=settings.prefill)
        hints = Hints(settings.language, tuple(agent.vocabulary))
        self._listener = Listener(
            models.detector(), models.asr, hints, settings, call.echo, call.clock, call.publish, call.tasks
        )
        self._greeting = agent.greeting
        self._reply: Reply | None = None
        self._turn_id = self._answered_id = ""
        self._holder = "nobody"
        self._deadline_moved = asyncio.Event()

    def hear(self, audio: Audio) -> None:
        self._listener.hear(audio)

    async def run(self) -> None:
        self._call.tasks.create_task(self._listener.run())
        if self._greeting:
            self._call.publish(events.ReplyRequested(self._call.clock()))
        else:
            self._lookahead.prefill()
        try:
            while True:
                self._deadline_moved.clear()
                delay = self._floor.deadline - self._call.clock()
                try:
                    async with asyncio.timeout(None if math.isinf(delay) else delay + 0.001):
                        await self._deadline_moved.wait()
                except TimeoutError:
                    self._call.publish(events.Tick(self._call.clock()))
        finally:
            self._end_reply(whole=False)
            self._lookahead.close()

    def handle(self, event: Event) -> None:
        self._observe(event)
        now = self._call.clock()
        # Ticking at once saves a turn of the event loop when a draft is ready and the wait is over.
        for action in self._floor.handle(event, now) + self._floor.tick(now):
            self._perform(action, now)
        if self._floor.leaving:
            self._call.end("agent_hung_up")
        if (holder := self._floor.holder) != self._holder:
            self._holder = holder
            self._call.publish(events.FloorChanged(now, holder))
        self._listener.gate.agent_speaking = holder in ("agent", "both")
        self._listener.gate.eager = self._floor.expects.kind != "nothing"
        self._deadline_moved.set()

    def _observe(self, event: Event) -> None:
        reply = self._reply
        match event:
            case events.VoiceStarted(at):
                self._call.publish(Acoustic(at, "speech_start"))
                self._lookahead.stop_scoring()
            case events.VoicePaused(at):
                self._call.publish(Acoustic(at, "speech_end"))
            case events.Partial(at, words) | events.Heard(at, words) if self._floor.holder == "caller":
                text = self._floor.turn_text(words)
                self._call.publish(events.TurnProgressed(at, self._turn_id, text))
                if isinstance(event, events.Partial):
                    self._lookahead.prefill(text.rpartition(" ")[0])  # the last word may be half said
            case events.Typed(_, item_id, text):
                if reply and reply.committed:  # or its played part would come after the new message
                    self._end_reply(whole=False)
                self._history.add(Item("caller", text, item_id, typed=True))
            case events.InstructionsSet(_, instructions):
                self._conversation.instruct(instructions)
                self._lookahead.prefill()
            case events.PlaybackEnding(at, number, text) if reply and reply.number == number:
                consent = reply.script.asks_consent
                expects = Expectation("consent") if consent else expectation_after(text, self._lexicon)
                self._call.publish(ReplyEnding(at, number, expects, reply.script.hangs_up))
            case events.PlaybackFinished(_, number) if reply and reply.number == number:
                self._end_reply(whole=True)

    def _perform(self, action: do.Action, now: float) -> None:
        publish = self._call.publish
        match action:
            case do.OpenTurn():
                self._turn_id = events.new_id("item")
                publish(events.TurnOpened(now, self._turn_id))
                self._lookahead.prefill(self._floor.turn_text("").rstrip(".?!"))
            case do.Score(text):
                self._lookahead.score(text, self._listener.transcript.audio)
            case do.Draft(number, turn):
                self._begin_reply(number, self._talker.answer(turn.text))
            case do.Commit(number, turn):
                self._commit(number, turn, now)
            case do.Dismiss(kind, text):
                self._listener.forget(was_caller=False)
                publish(Acoustic(now, kind, text))
                if self._turn_id:
                    publish(events.TurnDismissed(now, self._turn_id))
                self._turn_id = ""
            case do.Speak(number, reason):
                self._begin_reply(number, self._script_for(reason))
                self._play(drafted=False)
            case do.Drop(_, interrupted):
                was_heard = self._reply and self._reply.track.heard
                self._end_reply(whole=False)
                if interrupted and was_heard:
                    self._history.add(Item("status", "they cut in, and did not hear the rest."))
            case do.Withdraw():
                item_ids = [self._answered_id, *([self._reply.item_id] if self._reply else [])]
                self._end_reply(whole=False)
                for item_id in item_ids:
                    self._history.delete(item_id)
                    publish(events.ItemWithdrawn(now, item_id))
            case do.SetPlayout(to):
                getattr(self._call.playout, to)()
            case do.Note(kind, text):
                publish(Acoustic(now, kind, text))
            case do.Murmur():
                self._call.tasks.create_task(self._murmur())

    def _script_for(self, reason: str) -> Script:
        if reason != "requested":
            return Script(self._lines[reason], hangs_up=reason == "goodbye")
        greeting, self._greeting = self._greeting, None
        return Script(greeting) if greeting and not self._history.items else self._talker.answer(None)

    def _commit(self, number: int | None, turn: do.Turn, now: float) -> None:
        answer, draft = self._talker.answer(turn.text), self._reply and self._reply.script
        drafted = isinstance(draft, Answer) and draft.request == answer.request
        if not drafted:
            self._end_reply(whole=False)
        self._listener.forget(was_caller=not turn.faint)
        self._answered_id, self._turn_id = self._turn_id, ""
        self._history.add(Item("caller", turn.text, self._answered_id))
        self._call.publish(
            events.TurnCommitted(now, self._answered_id, turn.text, turn.last_sound, turn.wait)
        )
        if number is not None:
            if not drafted:
                self._begin_reply(number, answer)
            self._play(drafted=drafted)

    def _begin_reply(self, number: int, script: Script) -> None:
        self._lookahead.stop()
        self._reply = Reply(number, script, self._call, self._speaker, self._lines)

    def _play(self, *, drafted: bool) -> None:
        assert self._reply
        self._reply.commit(drafted=drafted, holding_after=self._settings.holding_after)

    def _end_reply(self, *, whole: bool) -> None:
        reply, self._reply = self._reply, None
        if not reply:
            return
        reply.end(whole=whole)
        if not reply.committed:
            self._call.publish(events.DraftDropped(self._call.clock(), len(reply.script.pieces)))
            return
        if not whole:
            self._call.playout.stop()
        # The model's own spelling, markers and all, is what its cache holds.
        said = "".join(reply.script.pieces) if whole and reply.is_as_written else reply.track.heard.strip()
        if said:
            self._history.add(Item("agent", said, reply.item_id, cut=not whole))
        reply.script.ended(reply.track.heard, whole=whole)
        if whole:
            self._lookahead.prefill()

    async def _murmur(self) -> None:
        with suppress(ModelError):
            track = Track(0)
            for clip in await self._speaker.line(self._lines["backchannel"]):
                track.add(clip)
            track.finish()
            if self._floor.holder == "caller":
                self._call.publish(Acoustic(self._call.clock(), "agent_backchannel"))
                self._call.playout.play(track)
