"""One call's conversation, as text. A mode asks it what to say, and tells it what was heard."""

from dataclasses import replace

from antiphon.errors import AntiphonError
from antiphon.events import Notice
from antiphon.models.protocols import LanguageModel, Request
from antiphon.models.registry import Models
from antiphon.reasoning.agenda import MOST_OWED, Remark
from antiphon.reasoning.backstage import Backstage
from antiphon.reasoning.history import Item, Turn
from antiphon.reasoning.inbox import CALLER, Entry, choose_handling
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
        self._backstage, self._models, self._style = backstage, models, style
        self._reasoner: Reasoner | None = None
        self._small: SmallReasoner | None = None
        specs = [tool.spec for tool in backstage.tools]
        if models.remote_agent:
            self._reasoner, specs = RemoteReasoner(backstage, models.remote_agent), [ANY_TASK]
        elif models.reasoner and (specs or models.reasoner_was_chosen):
            if models.local_reasoner:
                self._small = SmallReasoner(models.reasoner, backstage)
            self._reasoner, specs = (
                ToolReasoner(backstage, self._small or models.reasoner),
                specs or [ANY_TASK],
            )
        self.talker = Talker(
            models, self.history, backstage.call.id, Routes(specs) if self._reasoner else None
        )
        self._unanswered: list[tuple[str, Turn]] = []
        self._answering: list[tuple[str, Turn]] = []
        self._sorting = 0  # outside events that a model is still deciding about
        self.instruct(instructions)

    def instruct(self, instructions: str) -> None:
        self.talker.instructions = f"{instructions}\n{self._style}".strip()
        if self._reasoner:
            self._reasoner.instructions = instructions

    def reasoner_opening(self) -> Request | None:
        """The prompt that a local reasoner should have cached."""
        if self._small and isinstance(self._reasoner, ToolReasoner):
            return self._small.opening(self._reasoner.request())
        return None

    def start(self) -> None:
        if self._reasoner:
            self._backstage.scope.create_task(self._reasoner.run())
            self._backstage.scope.create_task(self._backstage.keep_the_caller_company())

    async def close(self) -> None:
        for model in filter(None, (self._models.prefilled, self._models.local_reasoner)):
            model.release(self._backstage.call.id)
        await self._backstage.tasks.close()

    def add_turn(self, item_id: str, turn: Turn) -> None:
        self.history.add(Item("caller", turn.text, item_id, typed=turn.typed))
        self._unanswered.append((item_id, turn))

    def withdraw(self, item_id: str) -> None:
        self.history.delete(item_id)
        if self._reasoner:
            self._reasoner.withdraw(item_id)

    def caller_stirred(self) -> None:
        """They have begun to speak, or have typed."""
        self._backstage.consent.quiet_broken()
        self._backstage.changed()

    def answer(self, turn: Turn | None = None) -> Script:
        """The reply to a turn that is not in the history yet, or else to those that are. It has no effect."""
        request = self.talker.request(turn.text if turn else None)
        if not self._reasoner:
            return Answer(self.talker.model, request)
        turns = [earlier for _, earlier in self._unanswered] + ([turn] if turn else [])
        if turns and (script := self._by_rule(replace(turns[-1], text=" ".join(t.text for t in turns)))):
            return script
        acknowledgement = self._backstage.lines["acknowledge"]
        return RoutedAnswer(self.talker, request, acknowledgement, self._hand_off, self._claims_too_much)

    def owed(self) -> Script | None:
        return self._backstage.agenda.next()

    def begin(self, script: Script | None) -> None:
        """A script has the floor. None: the caller's turn needs no reply."""
        if not isinstance(script, Remark) or script.asks_consent:
            self._answering, self._unanswered = self._unanswered, []
        if script:
            script.commit()
        self._backstage.consent.lapse()
        self._backstage.changed()

    def ended(self, script: Script, item_id: str, heard: str, *, whole: bool, as_written: bool) -> None:
        if heard.strip() or script.author == "aside":
            written = "".join(script.pieces) if whole and as_written and not script.line else ""
            cut = not whole
            self.history.add(Item(script.author, heard.strip(), item_id, cut, False, script.label, written))
        if whole:
            self._backstage.agenda.release()
        # A read-back that ended in an apology has not been played whole.
        script.ended(heard, whole=whole and (as_written or not script.asks_consent))
        self._backstage.last_spoke = self._backstage.clock()
        self._backstage.changed()

    def _by_rule(self, turn: Turn) -> Script | None:
        """The plain cases, which need no model."""
        backstage, lexicon, lines = self._backstage, self._backstage.lexicon, self._backstage.lines
        assert self._reasoner and self.talker.routes
        question, labels = backstage.consent.question, [item.label for item in self.history.items]
        if question and lexicon.is_yes(turn.text):
            if not backstage.consent.could_grant(turn):
                return question
            script = Script(lines["acknowledge"], "aside", effect=lambda: backstage.consent.grant(turn))
        elif question and lexicon.is_no(turn.text):
            script = Script(
                lines["declined"], effect=lambda: backstage.tasks.decline(question.task, "They said no.")
            )
        elif (question or backstage.busy) and lexicon.is_cancel(turn.text):
            writing = [task for task in backstage.running if task.is_write]
            stoppable = all(task.tool.stoppable for task in writing)
            line = (
                f"{lines['cancelled']} {lines['unsure'] if writing else ''}"
                if stoppable
                else lines["too_late"]
            )
            script = Script(line.strip(), effect=self._cancel_work)
        elif (question or self._reasoner.asked_question) and not turn.text.endswith("?"):
            script = Script(lines["acknowledge"], "aside", effect=self._hand_off)
        else:
            return None
        if script.author == "aside":  # the talker is shown the label that it last chose for this work
            script.label = next((label for label in labels[::-1] if label in self.talker.routes.labels), "")
        return script

    def _hand_off(self) -> None:
        backstage = self._backstage
        assert self._reasoner
        self._reasoner.asked_question = False
        now = backstage.clock()
        backstage.consent.decline_asked("The caller said something else instead of yes.")
        for text in backstage.agenda.supersede():
            backstage.post(
                Entry(Notice(now, "antiphon", "note", text, "The caller never heard this from you."))
            )
        for item_id, turn in self._answering:
            notice = Notice(now, CALLER, "text" if turn.typed else "voice", turn.text)
            self._reasoner.take_turn(Entry(notice, item_id))

    def _cancel_work(self) -> None:
        backstage = self._backstage
        if self._reasoner:
            self._reasoner.stop_thinking()
        for task in backstage.running + backstage.tasks.having("awaiting_consent"):
            backstage.tasks.cancel(task)
        backstage.agenda.supersede()

    def _claims_too_much(self, text: str) -> bool:
        backstage = self._backstage
        return claims_too_much(text, backstage.tools, backstage.tasks.having("done"), backstage.lexicon)

    def check_room(self) -> None:
        """For outside events. The rest are bounded by the caller's pace and the number of tasks."""
        waiting = len(self._backstage.inbox.entries) + len(self._backstage.agenda.remarks) + self._sorting
        if waiting >= MOST_OWED:
            raise AntiphonError(f"The call's inbox is full: {waiting} events are waiting")

    def notice(self, notice: Notice) -> None:
        """An outside event."""
        backstage, model = self._backstage, self._models.reasoner
        if notice.handling is None and self._reasoner and model and backstage.running:
            self._sorting += 1
            backstage.scope.create_task(self._sort(notice, model))
        elif notice.handling == "parallel" or not self._reasoner:
            text = backstage.lines["message"].format(source=notice.source, content=notice.content)
            backstage.agenda.add(Remark(text, lasting=True))
        else:
            if notice.handling == "cancel":
                self._cancel_work()
            backstage.post(Entry(notice))

    async def _sort(self, notice: Notice, model: LanguageModel) -> None:
        work = "; ".join(task.describe() for task in self._backstage.running)
        handling = await choose_handling(model, notice, work, self._backstage.call.id)
        self._sorting -= 1
        self.notice(replace(notice, handling=handling))
