"""The cascade mode: listener, talker and voice, doing what the floor decides."""

import asyncio
import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from antiphon import events
from antiphon.audio.samples import Audio
from antiphon.events import Acoustic, Event
from antiphon.models.protocols import ModelError
from antiphon.pipeline import commands
from antiphon.pipeline.call import Call
from antiphon.pipeline.client_edits import ClientEdits
from antiphon.pipeline.listening.listener import Listener
from antiphon.pipeline.listening.lookahead import Lookahead
from antiphon.pipeline.player import Player
from antiphon.pipeline.prepared_agent import PreparedAgent
from antiphon.pipeline.trace import StagesHidden
from antiphon.pipeline.turns import floor_actions as do
from antiphon.pipeline.turns.floor import Floor
from antiphon.pipeline.turns.floor_states import ReplyEnding
from antiphon.pipeline.turns.patience import Expectation, expectation_after
from antiphon.pipeline.turns.plain_turns import PlainTurns
from antiphon.pipeline.turns.turn_log import TurnLog
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.conversation import Conversation
from antiphon.reasoning.history import Item, Turn
from antiphon.reasoning.script import Script
from antiphon.voice.playout import Track


class Cascade:
    obeys: Collection[type[Event]] = commands.NAMES.keys()

    def __init__(self, call: Call, prepared: PreparedAgent, conversation: Conversation) -> None:
        agent, settings, models = prepared.agent, prepared.settings, prepared.models
        self._call, self._settings, self._prepared = call, settings, prepared
        self._lexicon, self._lines, self._speaker = prepared.lexicon, prepared.lexicon.lines, prepared.speaker
        from_partials = getattr(models.asr, "streams", False) and not models.talker_can.queues
        self._floor = Floor(
            settings, self._lexicon, by_ear=models.talker_can.hears, from_partials=from_partials
        )
        self._conversation = conversation
        self._history, self._policy, self._talker = (
            call.history,
            conversation.policy,
            conversation.policy.talker,
        )
        self._listener = Listener(call, models, prepared.hints(), settings)
        self._lookahead = Lookahead(call, models, self._talker, prefill=settings.prefill)
        self._turns, self._player = TurnLog(call, conversation), Player(call, prepared, conversation)
        self._edits = ClientEdits(conversation, self._lookahead, call.publish)
        self._plain = PlainTurns(call, self._floor, self._listener, self._turns, conversation)
        self._answered_id, self._answered_audio = "", list[Audio]()
        self._greeting = None if self._history.items else agent.greeting
        self._holder = "nobody"
        self._deadline_moved = asyncio.Event()

    async def run(self) -> None:
        try:
            await self._conversation.start()
            async with self._listener.listening():
                try:
                    await self._keep_time()
                finally:
                    if self._conversation.work.consent.question and (
                        last := await self._listener.last_turn()
                    ):
                        self._turns.commit(last)
        finally:
            self._player.end(whole=False)
            await self._conversation.close()

    async def _keep_time(self) -> None:
        if self._greeting:
            self._call.publish(events.ReplyRequested(self._call.clock()))
        else:
            self._lookahead.prefill()
        while True:
            self._deadline_moved.clear()
            delay = self._floor.deadline - self._call.clock()
            try:
                async with asyncio.timeout(None if math.isinf(delay) else delay + 0.001):
                    await self._deadline_moved.wait()
            except TimeoutError:
                self._call.publish(events.Tick(self._call.clock()))

    def check_room(self) -> None:
        self._conversation.work.check_room()

    def handle(self, event: Event) -> None:
        self._observe(event)
        self._edits.read(event)
        self._plain.read(event)
        now = self._call.clock()
        self._floor.handle(self._plain.pending, now)
        # Ticking at once saves a turn of the event loop when a draft is ready and the wait is over.
        for action in self._floor.handle(event, now) + self._floor.tick(now):
            self._perform(action, now)
        if self._floor.leaving:
            self._call.end("agent_hung_up")
        if (holder := self._floor.holder) != self._holder:
            self._holder = holder
            self._call.publish(events.FloorChanged(now, holder))
        self._listener.gate.agent_speaking = holder in ("agent", "both")
        self._listener.style = self._floor.expected_now.style(self._lexicon)
        self._listener.gate.eager = self._floor.expects.kind != "nothing"
        self._deadline_moved.set()

    def _observe(self, event: Event) -> None:
        reply = self._player.reply
        match event:
            case events.VoiceStarted(at):
                self._call.publish(Acoustic(at, "speech_start"))
                self._lookahead.stop_scoring()
                self._conversation.caller_stirred()
            case events.VoicePaused(at):
                self._call.publish(Acoustic(at, "speech_end"))
            case events.Partial(_, words) | events.Heard(_, words) if words and self._turns.open_id:
                self._turns.progress(text := self._floor.turn_text(words))
                if isinstance(event, events.Partial):
                    self._lookahead.prefill(text)
            case events.Notice():
                self._policy.notice(event)
            case events.PlaybackEnding(at, number, text) if reply and reply.number == number:
                results = [task.message for task in self._conversation.work.tasks.having("done")[:-3:-1]]
                self._listener.hints = self._prepared.hints([text, *results])
                expects = self._expectation(reply.script, text)
                self._call.publish(ReplyEnding(at, number, expects, reply.script.hangs_up))
            case events.PlaybackFinished(_, number) if reply and reply.number == number:
                self._player.end(whole=True)
                self._lookahead.prefill()

    def _expectation(self, script: Script, said: str) -> Expectation:
        """What should come next, by the form's open field or else the question."""
        dictation = self._conversation.work.dictation
        if script.asks_consent:
            return Expectation("consent")
        if dictation.awaited and script.author != "aside":
            return Expectation("value", dictation.awaited.format, dictation.so_far())
        return expectation_after(said, self._lexicon)

    def _perform(self, action: do.Action, now: float) -> None:
        publish = self._call.publish
        match action:
            case do.OpenTurn():
                self._turns.open()
                self._lookahead.prefill(self._floor.turn_text(""))
            case do.Score(text):
                self._lookahead.score(text, self._listener.turn.audio)
            case do.Draft(number, turn):
                if (draft := self._policy.answer(self._with_audio(turn))).silent:
                    publish(events.DraftReady(now, number))
                else:
                    self._begin_reply(number, draft)
            case do.Commit(number, turn):
                self._commit(number, self._with_audio(turn), now)
            case do.Dismiss(kind, text):
                self._listener.forget(was_caller=False)
                if kind:
                    publish(Acoustic(now, kind, text))
                if self._turns.open_id and kind and self._listener.failed:
                    self._conversation.work.agenda.add(Remark(self._lines["apology"], "line"))
                self._turns.dismiss()
            case do.Speak(number, reason):
                if (script := self._script_for(reason)) and not script.silent:
                    self._begin_reply(number, script)
                    self._play(drafted=False)
                else:  # what was owed has just been superseded
                    publish(events.CancelRequested(now))
            case do.Drop(_, interrupted):
                was_heard = self._player.reply and self._player.reply.track.heard
                self._player.end(whole=False)
                if interrupted and was_heard:
                    self._history.add(Item("status", "they cut in, and did not hear the rest."))
            case do.Withdraw():
                item_ids = [self._answered_id, *([self._player.reply.item_id] if self._player.reply else [])]
                self._player.end(whole=False)
                self._listener.turn.pieces[:0] = self._answered_audio
                for item_id in item_ids:
                    self._conversation.withdraw(item_id)
                    publish(events.ItemWithdrawn(now, item_id))
            case do.SetPlayout(to):
                getattr(self._call.playout, to)()
            case do.Note(kind, text):
                publish(Acoustic(now, kind, text))
            case do.Murmur():
                self._call.tasks.create_task(self._murmur())

    def _script_for(self, reason: str) -> Script | None:
        if reason == "owed":
            return self._conversation.owed()
        if reason != "requested":
            return Script(self._lines[reason], hangs_up=reason == "goodbye")
        greeting, self._greeting = self._greeting, None
        return Script(greeting) if greeting and not self._history.items else self._policy.answer()

    def _with_audio(self, turn: Turn) -> Turn:
        return replace(turn, audio=self._listener.turn.wav()) if self._floor.by_ear else turn

    def _commit(self, number: int | None, turn: Turn, now: float) -> None:
        answer = self._policy.answer(turn)
        draft = self._player.reply
        drafted = bool(draft and draft.options == self._talker.options and draft.script.stands_for(answer))
        if not drafted:
            self._player.end(whole=False)
        self._answered_audio = [self._listener.turn.audio] if turn.audio else []
        self._listener.forget(was_caller=not turn.faint)
        self._answered_id = self._turns.commit(turn)
        if number is None and not self._floor.rules.answers:  # the client will ask for the reply
            return
        if number is None or answer.silent:
            self._conversation.begin(None)
            if number is not None:  # the floor has been given to a reply that will not come
                self._call.publish(events.CancelRequested(now))
            return
        if not drafted:
            self._begin_reply(number, answer)
        self._play(drafted=drafted)

    def _begin_reply(self, number: int, script: Script) -> None:
        self._lookahead.stop()
        self._player.draft(number, script)

    def _play(self, *, drafted: bool) -> None:
        assert self._player.reply
        if self._settings.mode == "omni":
            inside = ("first_token", "first_phrase", "tts") if self._player.reply.script.voiced else ()
            self._call.publish(StagesHidden(self._call.clock(), ("asr",) * self._floor.by_ear + inside))
        self._player.play(drafted=drafted)
        if self._plain.pending.speaking:  # they went on before a yes was transcribed
            self._conversation.caller_stirred()

    async def _murmur(self) -> None:
        with suppress(ModelError):
            (track := Track(0)).finish(*await self._speaker.line(self._lines["backchannel"]))
            if self._floor.holder == "caller" and not self._talker.options.text_only:
                self._call.publish(Acoustic(self._call.clock(), "agent_backchannel"))
                self._call.playout.play(track)
