"""One call's conversation, as text. A mode asks it what to say, and tells it what was heard."""

from dataclasses import replace

from antiphon.models.registry import Models
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.history import Item, Turn
from antiphon.reasoning.policy import Policy
from antiphon.reasoning.script import Played, Script


class Conversation:
    def __init__(self, work: CallWork, models: Models, policy: Policy) -> None:
        self.work, self.history, self.policy, self.dispatcher = work, work.history, policy, policy.dispatcher
        self._models, self._started = models, False
        self.is_passed_on = False  # to another agent, which goes on with the work
        self._last_reply: tuple[str, Script] = ("", Script())

    async def start(self) -> None:
        if self._started:
            return
        self._started = True
        await self.work.take_over()
        self.policy.start()

    async def close(self) -> None:
        for cache in filter(None, (self._models.turn_cache, self._models.reasoner_can.cache)):
            cache.release(self.work.call.id)
        if not self.is_passed_on:
            await self.work.close(self.policy.close())

    def add_turn(self, item_id: str, turn: Turn) -> None:
        turn = self.policy.take_turn(item_id, turn)
        self.work.note_progress()
        images = placed.images if (placed := self.history.find(item_id)) else ()
        self.history.add(Item("caller", turn.text, item_id, typed=turn.typed, images=images))
        self.policy.talker.recordings = {item_id: turn.audio} if turn.audio else {}
        if self.dispatcher and turn.text:
            self.dispatcher.add_turn(item_id, turn)

    def item_added(self, item: Item) -> None:
        """A client's. The agent's side of a history that is being restored answers the turns before it."""
        if self.dispatcher and item.author == "talker" and self.history.all[-1:] == [item]:
            self.dispatcher.answering()

    def delete(self, item_id: str) -> None:
        """Unlike `withdraw`, it leaves alone the work that a turn has begun."""
        self.truncate(item_id, "")
        if self.dispatcher:
            self.dispatcher.forget(item_id)

    def withdraw(self, item_id: str) -> None:
        self.history.delete(item_id)
        if self.dispatcher:
            self.dispatcher.withdraw(item_id)

    def truncate(self, item_id: str, heard: str) -> None:
        """Less was heard than was played."""
        if item := self.history.find(item_id):
            self.history.add(replace(item, text=heard.strip(), cut=True, written=""))
            if not heard.strip():
                self.history.delete(item_id)
        if item_id == self._last_reply[0] and self._last_reply[1].asks_consent:
            self.work.consent.not_heard_whole()
            self.work.changed()

    def caller_stirred(self) -> None:
        """They have begun to speak, or have typed."""
        self.work.note_progress()
        self.work.consent.quiet_broken()
        self.work.changed()

    def owed(self) -> Script | None:
        return self.work.agenda.next()

    def begin(self, script: Script | None) -> None:
        """A script has the floor. None: the caller's turn needs no reply."""
        answers = self.policy.talker.options.remembered and (
            not isinstance(script, Remark) or script.asks_consent
        )
        if self.dispatcher and answers:
            self.dispatcher.answering()
        if script:
            self.history.hold()
            script.commit()
        self.work.consent.lapse()
        self.work.changed()

    def ended(self, script: Script, item_id: str, played: Played) -> None:
        played = self.policy.ended(script, played)
        heard, whole = played.heard, played.whole
        as_written = not played.failed and heard == played.of_script
        only_held = script.calls and not script.words  # a talker would copy the holding line
        if (heard.strip() and not only_held) or script.author == "aside":
            written = "".join(script.pieces) if whole and as_written and not script.line else ""
            cut = not whole
            script.item_ids.append(item_id)
            self.history.add(Item(script.author, heard.strip(), item_id, cut, False, script.label, written))
        for call in script.calls if whole else ():
            self.history.add(Item("call", "", call.id, call=call))
        if heard.strip():
            self.policy.talker.recordings = {}
        self._last_reply = item_id, script
        self.history.release()
        if self.dispatcher and heard.strip():
            self.dispatcher.heard(script)
        if whole and not played.failed:
            self.work.agenda.release()
        script.ended(played)
        self.work.last_spoke = self.work.clock()
        self.work.changed()
