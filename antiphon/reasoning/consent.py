"""Consent. No model takes part in it: only `Consent.grant` can start a task that needs it."""

import asyncio
import string
from datetime import date

from antiphon.events import Clock
from antiphon.reasoning.agenda import Agenda, Remark
from antiphon.reasoning.days import Calendar
from antiphon.reasoning.history import Turn
from antiphon.reasoning.script import without_markers
from antiphon.reasoning.tasks import Task, Tasks
from antiphon.reasoning.tools import Arguments, Tool

QUIET = 1.0  # seconds after the yes
MOST_ASKS = 3


def read_back(tool: Tool, arguments: Arguments, calendar: Calendar) -> str:
    """The question, made from the very arguments that the tool would get."""
    spoken = _Spoken(calendar)
    if isinstance(tool.confirm, str):
        return spoken.vformat(tool.confirm, (), arguments)
    details = [
        f"{without_markers(name).replace('_', ' ')} {spoken.format_field(value, '')}"
        for name, value in arguments.items()
        if value is not None
    ]
    return calendar.lexicon.lines["confirm"].format(action=", ".join([tool.name.replace("_", " "), *details]))


class _Spoken(string.Formatter):
    def __init__(self, calendar: Calendar) -> None:
        self._calendar = calendar

    def format_field(self, value: object, format_spec: str) -> str:
        if type(value) is date and not format_spec:
            return self._calendar.say(value)
        return without_markers(format(value, format_spec))


class ReadBack(Remark):
    asks_consent = True

    def __init__(self, task: Task, question: str, clock: Clock) -> None:
        super().__init__(question, "line", lasting=True)
        self.task, self._clock = task, clock
        self.played_at: float | None = None  # set only while it is the agent's last word, played whole
        self.asks = 0

    @property
    def due(self) -> bool:
        return super().due and self.played_at is None

    def ended(self, heard: str, *, whole: bool) -> None:
        self.asks += bool(heard)
        self.played_at = self._clock() if whole else None
        self.held = bool(heard) and not whole


class Consent:
    def __init__(
        self, tasks: Tasks, agenda: Agenda, clock: Clock, scope: asyncio.TaskGroup, giving_up: str
    ) -> None:
        self._giving_up = giving_up
        self._tasks, self._agenda, self._clock, self._scope = tasks, agenda, clock, scope
        self._granting: asyncio.Task[None] | None = None

    @property
    def question(self) -> ReadBack | None:
        """The read-back whose turn it is."""
        return next((r for r in self._agenda.remarks if isinstance(r, ReadBack) and not r.settled), None)

    @property
    def granting(self) -> bool:
        return self._granting is not None

    def ask(self, task: Task, question: str) -> None:
        self._agenda.add(ReadBack(task, question, self._clock))

    def task_changed(self, task: Task) -> None:
        for remark in self._agenda.remarks:
            if isinstance(remark, ReadBack) and remark.task is task and task.status != "awaiting_consent":
                remark.settled = True

    def decline_asked(self, why: str) -> None:
        if (question := self.question) and question.asks:
            self._tasks.decline(question.task, why)

    def could_grant(self, yes: Turn) -> bool:
        question = self.question
        return bool(
            question
            and question.played_at is not None
            and question.played_at <= yes.started
            and not yes.faint
        )

    def grant(self, yes: Turn) -> None:
        question = self.question
        assert question and self.could_grant(yes)

        async def after_the_quiet() -> None:
            await asyncio.sleep(yes.last_sound + QUIET - self._clock())
            self._granting = None
            self._tasks.start(question.task)

        self._granting = self._scope.create_task(after_the_quiet())

    def quiet_broken(self) -> None:
        if self._granting:
            self._granting.cancel()
            self._granting = None
            self.lapse()

    def lapse(self) -> None:
        """Something else has been said, so a yes would no longer be to the read-back."""
        if (question := self.question) and not self._granting:
            question.played_at = None
            if question.asks >= MOST_ASKS:
                self._tasks.decline(question.task, "The caller did not confirm it.")
                self._agenda.add(Remark(self._giving_up, "line", lasting=True))
