"""One call's conversation, as text. A mode asks it what to say, and tells it what was heard."""

from antiphon.events import Notice
from antiphon.models.protocols import Request
from antiphon.models.registry import Models
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.backstage import Backstage
from antiphon.reasoning.dispatcher import Dispatcher
from antiphon.reasoning.history import Item, Turn
from antiphon.reasoning.outside_events import OutsideEvents
from antiphon.reasoning.reasoner import Reasoner
from antiphon.reasoning.remote_reasoner import RemoteReasoner
from antiphon.reasoning.routing import ANY_TASK, Routes, claims_too_much
from antiphon.reasoning.script import Script
from antiphon.reasoning.small_reasoner import SmallReasoner
from antiphon.reasoning.talker import Answer, RoutedAnswer, Talker
from antiphon.reasoning.tool_reasoner import ToolReasoner


class Conversation:
    def __init__(self, backstage: Backstage, models: Models, instructions: str, style: str) -> None:
        self.history = backstage.history
        self.backstage, self._models, self._style = backstage, models, style
        self._started = False
        self._reasoner: Reasoner | None = None
        self._small: SmallReasoner | None = None
        specs = [tool.spec for tool in backstage.tools]
        if models.remote_agent:
            self._reasoner, specs = RemoteReasoner(backstage, models.remote_agent), [ANY_TASK]
        elif models.reasoner and (specs or models.reasoner_was_chosen):
            if models.local_reasoner:
                self._small = SmallReasoner(models.reasoner, backstage)
            model = self._small or models.reasoner
            self._reasoner = ToolReasoner(backstage, model, explains_failures=not self._small)
            specs = specs or [ANY_TASK]
        self.specs = specs if self._reasoner else []
        self.talker = Talker(
            models, self.history, backstage.call.id, Routes(specs) if self._reasoner else None
        )
        self.dispatcher = Dispatcher(backstage, self._reasoner) if self._reasoner else None
        self._outside = OutsideEvents(backstage, self.dispatcher, models.reasoner)
        self.instruct(instructions)

    def instruct(self, instructions: str) -> None:
        self.instructions = instructions
        self.talker.instructions = f"{instructions}\n{self._style}".strip()
        if self._reasoner:
            self._reasoner.instructions = instructions

    def reasoner_opening(self) -> Request | None:
        """The prompt that a local reasoner should have cached."""
        if self._small and isinstance(self._reasoner, ToolReasoner):
            return self._small.opening(self._reasoner.request())
        return None

    def start(self) -> None:
        if self._reasoner and not self._started:
            self._started = True
            self.backstage.scope.create_task(self._reasoner.run())
            self.backstage.scope.create_task(self.backstage.keep_the_caller_company())

    async def close(self) -> None:
        for model in filter(None, (self._models.prefilled, self._models.local_reasoner)):
            model.release(self.backstage.call.id)
        await self.backstage.tasks.close()

    def add_turn(self, item_id: str, turn: Turn) -> None:
        self.history.add(Item("caller", turn.text, item_id, typed=turn.typed))
        if self.dispatcher:
            self.dispatcher.add_turn(item_id, turn)

    def withdraw(self, item_id: str) -> None:
        self.history.delete(item_id)
        if self.dispatcher:
            self.dispatcher.withdraw(item_id)

    def caller_stirred(self) -> None:
        """They have begun to speak, or have typed."""
        self.backstage.consent.quiet_broken()
        self.backstage.changed()

    def answer(self, turn: Turn | None = None) -> Script:
        """The reply to a turn that is not in the history yet, or else to those that are. It has no effect."""
        request = self.talker.request(turn.text if turn else None)
        dispatcher, routes = self.dispatcher, self.talker.routes
        if not (dispatcher and routes):
            return Answer(self.talker.model, request)
        if script := dispatcher.by_rule(turn):
            if script.author == "aside":  # the talker is shown the label that it last chose for this work
                labels = [item.label for item in self.history.items if item.label in routes.labels]
                script.label = labels[-1] if labels else ""
            return script
        acknowledgement = self.backstage.lines["acknowledge"]
        return RoutedAnswer(self.talker, request, acknowledgement, dispatcher.hand_off, self._claims_too_much)

    def owed(self) -> Script | None:
        return self.backstage.agenda.next()

    def begin(self, script: Script | None) -> None:
        """A script has the floor. None: the caller's turn needs no reply."""
        if self.dispatcher and (not isinstance(script, Remark) or script.asks_consent):
            self.dispatcher.answering()
        if script:
            self.history.hold()
            script.commit()
        self.backstage.consent.lapse()
        self.backstage.changed()

    def ended(self, script: Script, item_id: str, heard: str, *, whole: bool, as_written: bool) -> None:
        if heard.strip() or script.author == "aside":
            written = "".join(script.pieces) if whole and as_written and not script.line else ""
            cut = not whole
            self.history.add(Item(script.author, heard.strip(), item_id, cut, False, script.label, written))
        self.history.release()
        if self.dispatcher and heard.strip():
            self.dispatcher.heard(script)
        if whole:
            self.backstage.agenda.release()
        # A read-back that ended in an apology has not been played whole.
        script.ended(heard, whole=whole and (as_written or not script.asks_consent))
        self.backstage.last_spoke = self.backstage.clock()
        self.backstage.changed()

    def check_room(self) -> None:
        """For outside events. The rest are bounded by the caller's pace and the number of tasks."""
        self._outside.check_room()

    def notice(self, notice: Notice) -> None:
        self._outside.take(notice)

    def _claims_too_much(self, text: str) -> bool:
        backstage = self.backstage
        return claims_too_much(text, backstage.tools, backstage.tasks.on_record(), backstage.lexicon)
