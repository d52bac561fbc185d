"""What goes on behind the talker: tasks, consent, the inbox and the agenda, and how they feed each other."""

import asyncio
from collections.abc import Sequence

from antiphon.events import AgendaChanged, Clock, Notice, Publish, TaskChanged
from antiphon.reasoning.agenda import Agenda, Remark
from antiphon.reasoning.consent import Consent
from antiphon.reasoning.days import Calendar
from antiphon.reasoning.history import History
from antiphon.reasoning.inbox import Entry, Inbox
from antiphon.reasoning.tasks import Task, Tasks
from antiphon.reasoning.tools import CallInfo, Tool
from antiphon.voice.lexicon import Lexicon

FIRST_UPDATE, LATEST_UPDATE = 10.0, 40.0  # seconds of silence during work; the gaps double


class Backstage:
    def __init__(
        self,
        call: CallInfo,
        tools: Sequence[Tool],
        lexicon: Lexicon,
        clock: Clock,
        publish: Publish,
        scope: asyncio.TaskGroup,
    ) -> None:
        self.call, self.tools, self.lexicon, self.lines = call, tools, lexicon, lexicon.lines
        self.clock, self.publish, self.scope = clock, publish, scope
        self.history = History(call.transcript)
        self.inbox = Inbox()
        self.agenda = Agenda(self.changed)
        self.tasks = Tasks(call, on_change=self._task_changed, on_news=self.report, hang_up=self._hang_up)
        self.consent = Consent(self.tasks, self.agenda, clock, scope)
        self.thinking = False
        self.awaited: set[Task] = set()  # whoever put a task here reads its outcome, so the inbox need not
        self.last_spoke = 0.0
        self._published = (False, False)

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.call.now().date(), self.lexicon)

    @property
    def running(self) -> list[Task]:
        return [task for task in self.tasks.having("running") if not task.tool.background]

    @property
    def busy(self) -> bool:
        if self.consent.question and not self.consent.granting:
            return bool(self.running)  # it is the caller who is awaited
        return bool(self.thinking or self.inbox.entries or self.running or self.consent.granting)

    def changed(self) -> None:
        if (state := (self.agenda.next() is not None, self.busy)) != self._published:
            self._published = state
            self.publish(AgendaChanged(self.clock(), *state))

    def post(self, entry: Entry) -> None:
        self.inbox.put(entry)
        self.changed()

    async def keep_the_caller_company(self) -> None:
        gap, quiet_since = FIRST_UPDATE, self.clock()
        while True:
            await asyncio.sleep(0.5)
            if not self.busy:
                gap, quiet_since = FIRST_UPDATE, self.clock()
            elif self.clock() - max(quiet_since, self.last_spoke) >= gap and not self.agenda.next():
                gap, quiet_since = min(2 * gap, LATEST_UPDATE), self.clock()
                self.agenda.add(Remark(self.lines["working"], "aside"))

    def _task_changed(self, task: Task) -> None:
        self.publish(
            TaskChanged(self.clock(), task.id, task.tool.name, task.status, task.progress, task.message)
        )
        self.consent.task_changed(task)
        if task.finished.is_set():
            for remark in self.agenda.remarks:
                remark.settled |= remark.author == "aside"  # "still working" may no longer be true
            if task not in self.awaited:
                self.report(task, task.message)
        self.changed()

    def report(self, task: Task, content: str) -> None:
        # A recurring timer's latest ring replaces any that is still waiting.
        self.inbox.entries = [e for e in self.inbox.entries if (e.task, e.notice.content) != (task, content)]
        channel = "timer" if task.tool.name == "set_timer" else "tool"
        self.post(Entry(Notice(self.clock(), task.tool.name, channel, content, task.describe()), task=task))

    def _hang_up(self) -> None:
        self.agenda.add(Remark(self.lines["farewell"], "line", hangs_up=True))
