"""Consent. Only a yes to a whole read-back, and the quiet after it, can start a task that needs it."""

import asyncio
from collections.abc import Awaitable, Callable, Collection

from antiphon.events import Clock
from antiphon.reasoning.agenda import Agenda, Remark
from antiphon.reasoning.history import Turn
from antiphon.reasoning.script import Played
from antiphon.reasoning.tasks import QUICK, Task, Tasks

QUIET = 1.0  # seconds after the yes
MOST_ASKS = 3


class ReadBack(Remark):
    asks_consent = True

    def __init__(self, task: Task, question: str, clock: Clock) -> None:
        super().__init__(question, "line", lasting=True)
        self.task, self._clock = task, clock
        self.played_at: float | None = None  # set only while it is the agent's last word, played whole
        self.shown_at: float | None = None  # likewise for someone who reads it, and need not hear it out
        self.agreed: Turn | None = None  # a yes whose quiet has not passed, or has just been broken
        self.unjudged = ""  # an answer that is being weighed. No later yes can make up for it
        self.waits = False  # for the reasoner, which has been given an answer that was no yes
        self.asks = self.starts = 0  # how often any of it was heard, and how often it had the floor

    @property
    def due(self) -> bool:
        return super().due and self.played_at is None and not self.waits

    def commit(self) -> None:
        self.starts += 1

    def ended(self, played: Played) -> None:
        self.asks += bool(played.of_script.strip()) and not played.failed
        self.played_at = self._clock() if played.whole and not played.failed else None
        self.shown_at = None if played.failed else played.shown_at
        self._hold_after(played)


class Consent:
    def __init__(self, tasks: Tasks, agenda: Agenda, clock: Clock, scope: asyncio.TaskGroup) -> None:
        self.giving_up = ""  # the line for it
        self._tasks, self._agenda, self._clock, self._scope = tasks, agenda, clock, scope
        self._granting: asyncio.Task[None] | None = None
        self._stirred = False  # the caller has made a sound since the answer that is being weighed
        self._weighing: Callable[[], Awaitable[bool]] | None = None

    @property
    def question(self) -> ReadBack | None:
        """The read-back whose turn it is."""
        return next((r for r in self._agenda.remarks if isinstance(r, ReadBack) and not r.settled), None)

    @property
    def granting(self) -> bool:
        return self._granting is not None

    def ask(self, task: Task, question: str) -> None:
        task.question = question
        self._agenda.add(ReadBack(task, question, self._clock))

    def task_changed(self, task: Task) -> None:
        for remark in self._agenda.remarks:
            if isinstance(remark, ReadBack) and remark.task is task and task.status != "awaiting_consent":
                if remark.agreed or remark.unjudged:  # or its yes would pass to the next question
                    self._stop_granting()
                remark.settled = True

    def decline_asked(self, why: str) -> None:
        if (question := self.question) and question.asks:
            self._tasks.decline(question.task, why)

    def could_grant(self, yes: Turn) -> bool:
        if not (question := self.question) or yes.faint:
            return False
        asked_at = question.shown_at if yes.typed and question.shown_at is not None else question.played_at
        return bool(question.agreed) or (asked_at is not None and asked_at <= yes.started)

    def grant(self, yes: Turn) -> None:
        question = self.question
        assert question and self.could_grant(yes)

        async def after_the_quiet() -> None:
            await asyncio.sleep(yes.last_sound + QUIET - self._clock())
            await self._start_before_the_next(question)

        question.agreed, question.played_at = yes, self._clock()
        self._stop_granting()
        self._granting = self._scope.create_task(after_the_quiet())

    def weigh(self, answer: Turn, agrees: Callable[[], Awaitable[bool]], *, gone: bool = False) -> None:
        """For an answer that needs a judge. Another turn stops it, and is then judged with the answer."""
        question, may_grant = self.question, self.could_grant(answer)
        assert question

        async def weigh() -> None:
            granted = await agrees() and may_grant
            self._granting, self._weighing, question.unjudged = None, None, ""
            if granted and self._stirred:  # as when a plain yes has had its quiet broken
                question.played_at = question.shown_at = None
            elif granted:
                self.grant(answer)
            else:
                self.lapse()
            self._agenda.on_change()

        self._stop_granting()
        question.unjudged, self._stirred = question.unjudged or answer.text, False
        question.agreed, question.played_at = answer if may_grant else None, self._clock()
        # If the caller has `gone`, so have the call's tasks, and it is left to `hung_up`.
        self._granting, self._weighing = None if gone else self._scope.create_task(weigh()), agrees

    def wait_for_the_reasoner(self) -> None:
        if (question := self.question) and question.asks:
            question.waits = True

    def give_way(self, proposed: Collection[Task]) -> None:
        """A read-back that was answered with a change goes, once the changed action has been proposed."""
        if (question := self.question) and question.waits and question.task not in proposed:  # noqa: SIM102
            if any(task.tool is question.task.tool for task in proposed):
                self._tasks.decline(question.task, "The caller changed it.")

    def ask_again(self) -> None:
        if (question := self.question) and question.waits:
            question.waits = False
            self.lapse()

    async def hung_up(self) -> None:
        """A hang-up keeps the quiet too."""
        if (agrees := self._weighing) and (question := self.question):
            self._stop_granting()
            if question.agreed and not self._stirred and await agrees():
                self._tasks.start(question.task)
        self._quiet_kept()

    def _quiet_kept(self) -> None:
        granted, self._granting = self._granting, None
        if granted and (question := self.question):
            self._tasks.start(question.task)

    async def _start_before_the_next(self, agreed: ReadBack) -> None:
        """A quick outcome goes before the next read-back, or that would have to be asked twice."""
        others = (r for r in self._agenda.remarks if isinstance(r, ReadBack) and r is not agreed)
        if following := next((other for other in others if not other.settled), None):
            following.waits = True
        self._quiet_kept()
        if following and (task := agreed.task).runner:
            await asyncio.wait([task.runner], timeout=QUICK)
        if following and (agreed.task.switch or agreed.task.parent or not agreed.task.finished.is_set()):
            following.waits = False
            self._agenda.on_change()

    def quiet_broken(self) -> None:
        """What broke it may be more of the yes. If it is nothing at all, the question is due again."""
        if self._weighing:  # a cough must not cost them their answer
            self._stirred = True
            return
        if self._granting and (question := self.question):
            question.played_at = question.shown_at = None
        self._stop_granting()

    def not_heard_whole(self) -> None:
        self._stop_granting()
        self.lapse()

    def lapse(self) -> None:
        """Something else has been said, so a yes would no longer be to the read-back."""
        if (question := self.question) and not self._granting:
            question.played_at = question.shown_at = question.agreed = None
            question.unjudged = ""
            if question.asks >= MOST_ASKS and not question.waits:
                self._tasks.decline(question.task, "The caller did not confirm it.")
                self._agenda.add(Remark(self.giving_up, "line", lasting=True))

    def _stop_granting(self) -> None:
        if self._granting:
            self._granting.cancel()
        self._granting = self._weighing = None
