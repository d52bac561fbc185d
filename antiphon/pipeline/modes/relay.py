"""Omni and duplex: one session with a speech-to-speech model, and our reasoner and consent beside it."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from typing import Literal

from antiphon import events
from antiphon.errors import AntiphonError
from antiphon.models.speech_to_speech import protocol as up
from antiphon.pipeline.call import Call
from antiphon.pipeline.modes.delegation import BRIEFING, IN_HAND, NOTHING_MORE, Delegations
from antiphon.pipeline.modes.model_reply import ModelReply
from antiphon.pipeline.modes.relay_player import RelayPlayer
from antiphon.pipeline.modes.uplink import Uplink, as_message
from antiphon.pipeline.prepared_agent import PreparedAgent
from antiphon.pipeline.spoken_reply import SpokenReply
from antiphon.pipeline.trace import Answered
from antiphon.pipeline.turns.caller_turns import CallerTurns, OpenTurn
from antiphon.pipeline.turns.floor import GAP
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.agent_policy import AgentPolicy
from antiphon.reasoning.conversation import Conversation
from antiphon.reasoning.history import Turn
from antiphon.reasoning.script import Script
from antiphon.usage import count
from antiphon.voice.speech import Clip

TICK = 0.04  # for deadlines only: audio and events are acted on as they come
OUR_VOICE_YIELDS_AFTER = 0.5


class Outdated(Exception):
    """The session cannot be told of a change, so another must take its place."""


class Relay:
    def __init__(
        self,
        call: Call,
        prepared: PreparedAgent,
        conversation: Conversation,
        policy: AgentPolicy,
        numbers: Iterator[int],
        opening: str | None,
    ) -> None:
        assert prepared.models.upstream
        self._call, self._settings, self._lexicon = call, prepared.settings, prepared.lexicon
        self._conversation, self._work = conversation, conversation.work
        self._policy = policy
        self._upstream, self._abilities = prepared.models.upstream, prepared.models.upstream.abilities
        hints = prepared.hints()
        history = tuple(as_message(item, self._abilities) for item in conversation.history.items if item.text)
        self._setup = up.ModelSetup(self._instructions(), hints, history, tuple(policy.specs))
        self._tasks = asyncio.TaskGroup()
        self._uplink = Uplink(call, conversation.history, self._abilities)
        self._turns = CallerTurns(call, prepared, conversation, self._abilities, hints)
        self._player = RelayPlayer(call, prepared, conversation, self._uplink, numbers)
        self._delegations = Delegations(conversation, self._uplink)
        self.connected = False
        self.is_asked = False  # for a reply that the next session must give
        self.opening = opening
        self._owed_since: float | None = None  # the model owes us its handshake, or a reply
        self._idle_since = call.clock()
        self._held_the_line = self._checked_in = False
        self._present_at = 0.0
        self._busy = conversation.work.busy
        self._stages: list[tuple[str, float]] = []
        self._holder = "nobody"

    async def run(self) -> None:
        """Raises if the model fails or stalls."""
        self._owed_since, listener = self._call.clock(), self._turns.listener
        async with listener.listening():
            try:
                async with self._tasks:
                    self._tasks.create_task(self._pass_audio_on())
                    self._tasks.create_task(self._converse())
                    while True:
                        self._watch(self._call.clock())
                        self._step()
                        await asyncio.sleep(TICK)
            finally:
                self._player.cut()
                if self._work.consent.question and (last := await listener.last_turn()):
                    self._turns.log.commit(last)
                self._turns.log.dismiss()

    async def _pass_audio_on(self) -> None:
        while True:
            if len(audio := self._uplink.without_echo(await self._call.incoming.read())):
                with suppress(AntiphonError):  # a full backlog
                    self._turns.audio.put(audio)
                self._uplink.add_audio(audio)

    async def _converse(self) -> None:
        async with self._upstream.connect(self._setup) as session, AsyncExitStack() as closing:
            self.connected = True
            count(self._upstream)  # for a price by the minute
            self._owe(self._call.clock() if self._stages else None)  # a reply may have been asked for
            sending = self._tasks.create_task(self._uplink.run(session))
            closing.callback(sending.cancel)  # or it would take our own closing for the cause
            async for message in session.receive():
                self._take(message)
                self._step()
        raise ConnectionError

    def handle(self, event: events.Event) -> None:
        self._turns.read(event)
        match event:
            case events.VoiceStarted():
                self._caller_stirred()
            case events.Typed(at, item_id, text):
                self._caller_stirred()
                self._player.cut()
                self.opening = None
                self._delegations.close(IN_HAND)
                self._delegations.take_turn(text)
                self._conversation.add_turn(item_id, Turn(text, at, at, typed=True))
            case events.ReplyRequested() if self._is_outdated and not self.opening:
                self._player.cut()
                self.is_asked = True
            case events.ReplyRequested(at) if not self.opening and not self._rule():
                self._player.cut()
                self._player.muted = False
                self._uplink.put(up.Respond())
                self._stages.append(("end_of_turn", at))
                self._owe(at)
                self._show_floor()
            case events.CancelRequested():
                self._player.cut()
                self._player.muted = self._abilities.owns_turns  # or it would go on in mid-sentence
            case events.InstructionsSet(_, instructions):
                self._policy.instruct(instructions)
                if not self._abilities.keeps_instructions:
                    self._uplink.put(up.Instruct(self._instructions()))
            case events.AgendaChanged(busy=busy):
                self._busy = busy
            case events.Present(at):
                self._present_at, self._checked_in = at, False
            case events.Notice():
                self._policy.notice(event)
            case events.PlaybackFinished(_, number):
                self._player.played(number)
                self._play()
            case events.Overheard(at, "gap", ms) if isinstance(reply := self._player.reply, ModelReply):
                stages = (*self._stages, ("model", reply.first_sound or at))
                self._call.publish(Answered(at + ms / 1000, at, stages))

    def _take(self, message: up.FromModel) -> None:
        player, now = self._player, self._call.clock()
        match message:
            case Clip() if self._abilities.owns_turns:
                player.add_to_stream(message)
            case Clip():
                if player.incoming and not player.incoming.track.complete:
                    player.incoming.add(message)
            case up.ReplyBegan(name):
                player.begin(name)
                self._owe(now if player.incoming else None)
            case up.ReplyOver(name, cancelled):
                if (reply := player.incoming) and reply.name == name:
                    self._owe(None)
                    player.cut() if cancelled else player.finish()
                    if not (reply.has_audio or cancelled):
                        self._unanswered()
            case up.Delegated():
                self._stages.append(("model", now))
                self._delegations.add(message)
            case _:
                self._turns.take(message)
                self._conversation.caller_stirred()
                if message == up.CallerSpeaking(True):
                    self._give_way(now)
                elif message == up.TurnTaken():
                    self._stages.append(("end_of_turn", now))
                    self._owe(None if player.muted else now)
        if player.incoming and player.incoming.first_sound is not None:
            self._owe(None)

    def _give_way(self, now: float) -> None:
        if self._player.reply:
            self._call.publish(events.Acoustic(now, "interruption"))
        self._caller_stirred()
        self._player.cut()
        self._owe(None)
        self._delegations.close(IN_HAND)  # a server may refuse to go on with a call unanswered

    def _caller_stirred(self) -> None:
        self._conversation.caller_stirred()
        self._player.muted, self._stages = False, []

    def _step(self) -> None:
        now, player, turns = self._call.clock(), self._player, self._turns
        self._uplink.step(now)
        # A stock client drops its audio at this news, so it gets none while the agent goes on.
        if turns.open and not player.reply and (turns.open.noticed or self._abilities.owns_turns):
            turns.announce()
        if finished := turns.finished(now):
            self._commit(*finished, now)
        if not turns.open:
            self._delegations.hand_off()
        cuts_in = turns.voice_since is not None and now - turns.voice_since > OUR_VOICE_YIELDS_AFTER
        if cuts_in and isinstance(player.reply, SpokenReply) and self._abilities.takes_results:
            self._call.publish(events.Acoustic(now, "interruption"))
            player.end(whole=False)
        if player.incoming and player.incoming.name is None and player.incoming.has_died_away:
            player.finish()
        self._play()
        self._show_floor()
        if self._holder != "nobody" or player.incoming:
            self._idle_since = now
        elif self.connected:
            self._speak_up(now)

    def _play(self) -> None:
        """A read-back stays the last word. The answer to a possible yes waits: it may claim the deed."""
        question = self._work.consent.question
        if question and question.played_at is not None and not self._turns.open:
            if self._player.incoming:
                self._player.drop_incoming()
                self._owe(None)
        elif not (question and question.asks and self._turns.open):
            self._player.play_incoming()

    def _commit(self, heard: OpenTurn, turn: Turn, now: float) -> None:
        publish, player = self._call.publish, self._player
        if heard.plain and not (heard.noticed or self._abilities.owns_turns):
            self._owe(self._owed_since or turn.last_sound)  # a second "hello?" buys it no more time
        over_the_agent = player.reply and not (heard.noticed or heard.answered)
        if turn.text and not (over_the_agent and self._lexicon.is_backchannel(turn.text)):
            self.opening, self._checked_in = None, False
            self._delegations.take_turn(turn.text)
            self._turns.log.commit(turn)
            if not self._rule() and not player.incoming and self._lexicon.is_stop(turn.text):
                self._owe(None)
            return
        if heard.taken:
            self._delegations.take_turn(turn.text)
        self._work.agenda.release()  # whatever it cut short is due again
        publish(events.Acoustic(now, "backchannel" if turn.text else "noise", turn.text))
        self._turns.log.dismiss()

    def _rule(self) -> bool:
        if script := self._delegations.ruling():
            self._player.cut()
            self._player.muted = True
            self._owe(None)
            self._player.say(script)
        return script is not None

    def _speak_up(self, now: float) -> None:
        """Nobody is speaking or about to."""
        player, lines, quiet = self._player, self._lexicon.lines, now - self._idle_since
        if self.opening:
            opening, self.opening = self.opening, None
            player.say(Script(opening))
        elif isinstance(remark := self._conversation.owed(), Remark):
            if remark.author != "reasoner" or not self._abilities.takes_results:
                if quiet >= GAP:
                    player.say(remark)
            elif remark.complete:
                self._stages.append(("reasoner", now))
                self._delegations.open = False
                player.tell(remark)
                self._owe(now)
        else:
            if not (self._work.busy or self._work.consent.question):
                self._delegations.close(NOTHING_MORE)
            limit = self._settings.hang_up_after if self._checked_in else self._settings.check_in_after
            if self._busy:
                self._idle_since = now
            elif limit and min(quiet, now - self._present_at) > limit:
                line, self._checked_in = "goodbye" if self._checked_in else "check_in", True
                player.say(Script(lines[line], hangs_up=line == "goodbye"))

    def _owe(self, since: float | None) -> None:
        if self.connected:  # until then, the handshake's deadline stands
            self._owed_since = since
            self._held_the_line &= since is not None

    def _unanswered(self) -> None:
        """The model has said nothing. If it had something to pass on, our own voice does that."""
        self._owe(None)
        told, self._player.told = self._player.told, None
        if told and told is self._conversation.owed():
            self._player.say(told)
        elif not (told or self._delegations.open or self._abilities.owns_turns):
            self._player.say(Script(self._lexicon.lines["apology"]))

    def _watch(self, now: float) -> None:
        is_idle = self._holder == "nobody" and not (self._player.incoming or self._delegations.open)
        if is_idle and self._is_outdated:
            raise Outdated
        settings, turns, reply = self._settings, self._turns, self._player.incoming
        last_sound = now if turns.voice_since is not None else turns.last_sound
        turn = turns.open
        if turn and turn.going_on and now - max(last_sound, turn.news_at) > settings.first_token_timeout:
            raise TimeoutError
        starved = reply and reply.committed and not self._abilities.owns_turns and not reply.track.slack
        if reply and starved and now - max(last_sound, reply.arrived_at) > settings.gap_timeout:
            raise TimeoutError
        if self._owed_since is None:
            return
        waited = now - self._owed_since
        if self.connected and self._abilities.owns_turns:  # it is free to keep quiet
            if waited > settings.holding_after and not turn:
                self._unanswered()
        elif waited > settings.first_token_timeout:
            raise TimeoutError
        elif waited > settings.holding_after and not (self._held_the_line or self._player.reply):
            self._held_the_line = True
            # A remark is no answer, so the turn can still be handed off.
            self._player.say(Remark(self._lexicon.lines["holding"], "aside"))

    def _show_floor(self) -> None:
        speaking, listening = self._player.reply is not None, self._turns.open is not None
        holder: Literal["nobody", "caller", "thinking", "agent", "both"]
        if speaking:
            holder = "agent" if self._turns.voice_since is None else "both"
        else:
            holder = "caller" if listening else "nobody" if self._owed_since is None else "thinking"
        self._turns.listener.gate.agent_speaking = speaking
        self._turns.listener.gate.eager = self._work.consent.question is not None
        if holder != self._holder:
            self._holder = holder
            self._call.publish(events.FloorChanged(self._call.clock(), holder))

    @property
    def _is_outdated(self) -> bool:
        return self._abilities.keeps_instructions and self._instructions() != self._setup.instructions

    def _instructions(self) -> str:
        briefing = BRIEFING if self._policy.specs else ""
        return f"{self._policy.instructions}{briefing}\n{self._lexicon.lines['language']}".strip()
