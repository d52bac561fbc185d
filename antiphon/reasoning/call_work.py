"""What goes on behind the talker: tasks, consent, the inbox and the agenda, and how they feed each other."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from pydantic_core import to_jsonable_python

from antiphon.errors import AntiphonError
from antiphon.events import AgendaChanged, Event, Notice, TaskChanged, TaskPictured
from antiphon.images import Image
from antiphon.language.days import Calendar
from antiphon.language.lexicon import Lexicon
from antiphon.reasoning.agenda import MOST_OWED, Agenda, Remark
from antiphon.reasoning.consent import Consent
from antiphon.reasoning.dictation import Dictation
from antiphon.reasoning.history import History
from antiphon.reasoning.inbox import RUNTIME, Entry, Inbox
from antiphon.reasoning.knowledge.recall import Recall
from antiphon.reasoning.read_back import read_back
from antiphon.reasoning.tasks import Task, TaskHost, Tasks, is_sentence
from antiphon.reasoning.tools import Arguments, Tool, words_of
from antiphon.reasoning.unfinished import Unfinished
from antiphon.voice.markers import without_markers

REPLACES = {"set", "change", "update", "move", "reschedule", "edit", "modify", "amend"}  # in a tool's name
FIRST_UPDATE, LATEST_UPDATE = 10.0, 40.0  # seconds of silence during work; the gaps double
KEYPADS = ("sip", "twilio")  # transports
MOST_NEWS = 8  # waiting reports from one task


class Host(TaskHost, Protocol):
    """What the work needs of its call."""

    history: History
    tasks: asyncio.TaskGroup

    @property
    def unfinished(self) -> Unfinished: ...

    def clock(self) -> float: ...

    def publish(self, event: Event) -> None: ...


class CallWork:
    def __init__(self, host: Host, tools: Sequence[Tool], lexicon: Lexicon) -> None:
        self.call = host.info
        self.clock, self.publish, self.scope, self.history = (
            host.clock,
            host.publish,
            host.tasks,
            host.history,
        )
        self.inbox = Inbox()
        self.agenda = Agenda(self.changed)
        self.tasks = Tasks(
            host,
            host.unfinished.seed,
            on_change=self._task_changed,
            on_news=self.report,
            hang_up=self._hang_up,
        )
        self.consent = Consent(self.tasks, self.agenda, self.clock, self.scope)
        self.equip(tools, lexicon)
        self.agenda.holds_goodbye = self.tasks.has_untold_write
        self.thinking = self.overhearing = self.is_switching = False
        self.recall: Recall | None = None
        self.follow_ups: dict[Task, Entry] = {}  # a question that came with a yes waits for the outcome
        self.sorting = 0  # outside events that a model is still deciding about
        self.awaited: set[Task] = set()  # whoever put a task here reads its outcome, so the inbox need not
        self.subject: Task | None = None  # what "that" means in "cancel that"
        self.last_spoke, self.halted_at = 0.0, -1.0
        self._progress_noted = ""
        self._slow: set[Task] = set()  # the talker has been told that these are under way
        self._published = (False, False)
        self._unfinished, self._has_unfinished = host.unfinished, False

    def equip(self, tools: Sequence[Tool], lexicon: Lexicon) -> None:
        """For an agent. Its tasks and all that is owed outlast it."""
        self.tools, self.lexicon, self.lines = tools, lexicon, lexicon.lines
        self.consent.giving_up = self.lines["declined"]
        self.dictation = Dictation(self.history, self.tasks, lexicon, self.call.transport in KEYPADS)

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.call.now().date(), self.lexicon)

    @property
    def running(self) -> list[Task]:
        waiting = {step.parent for step in self.tasks.having("awaiting_consent")}  # for the caller
        return [
            task for task in self.tasks.having("running") if not (task.tool.background or task in waiting)
        ]

    @property
    def latest_progress(self) -> str:
        return next((without_markers(task.message) for task in self.running if is_sentence(task.message)), "")

    @property
    def busy(self) -> bool:
        if (question := self.consent.question) and not (self.consent.granting or question.waits):
            return bool(self.running)  # it is the caller who is awaited
        return bool(
            self.is_switching or self.thinking or self.inbox.entries or self.running or self.consent.granting
        )

    @property
    def at_work(self) -> bool:
        """As the caller sees it, for whom a turn that has been answered is over."""
        return self.busy and bool(self.running or self.inbox.has_request or not self.overhearing)

    async def take_over(self) -> None:
        """Goes on with what the call that this one resumes left unfinished."""
        if self._has_unfinished:
            return
        left, now = self._unfinished, asyncio.get_running_loop().time()
        await left.in_hand.acquire()
        self._has_unfinished = True
        for task in left.tasks:
            self.tasks.adopt(task)
        for words, reports in left.remarks:
            self.agenda.add(remark := Remark(words, lasting=True))
            remark.reports = reports
        for entry in left.entries:
            self.post(entry)
        for task in left.running:
            if task.finished.is_set():
                self._task_changed(task)
        tools = {tool.name: tool for tool in self.tools}
        for task in (
            task
            for task in left.broken_off
            if task.tool.name in tools and not (task.tool.halts or task.parent)
        ):
            arguments = task.arguments
            if task.is_timer and not arguments.get("repeat") and "seconds" in arguments:
                arguments = arguments | {"seconds": max(0, arguments["seconds"] - (now - task.began))}
            asks = bool(task.question and not task.runner)
            if (again := self.tasks.add(tools[task.tool.name], arguments, asks=asks)).is_write or asks:
                self.consent.ask(again, task.question)

    def propose(self, tool: Tool, arguments: Arguments, *, parent: Task | None = None) -> Task:
        """Starts it, or first reads it back."""
        question = read_back(tool, arguments, self.calendar) if tool.confirm else ""
        if callable(tool.confirm) and not question:
            tool = replace(tool, confirm=False, stoppable=True)
        question = (
            self._counted(question, tool, arguments) if tool.confirm else self.dictation.check(arguments)
        )
        for earlier in self.tasks.having("running") if tool.halts and not parent else ():
            if earlier.tool.name == tool.name:
                self.tasks.cancel(earlier)
        task = self.tasks.add(tool, arguments, asks=bool(question), parent=parent)
        if question or tool.confirm:
            self.consent.ask(task, question)
        return task

    def show(self, task: Task, picture: Image) -> None:
        self.publish(TaskPictured(self.clock(), task.id, picture))

    def note_progress(self) -> None:
        """For the talker, and only once the caller speaks, since they may be asking about it."""
        for task in self.running:
            if task.message and not task.parent and task.message != self._progress_noted:
                self._progress_noted = task.message
                self.history.add_status(f"{task.tool.name} is under way. {task.message}")

    def _counted(self, question: str, tool: Tool, arguments: Arguments) -> str:
        if count := len(self.tasks.standing(tool, arguments)):
            return f"{self.lines['second' if count == 1 else 'another'].format(count=count)} {question}"
        # Asked to move a booking, a model may only make another.
        earlier = [] if REPLACES & {*words_of(tool.name)} else self.tasks.standing(tool)
        is_alike = any(
            2 * sum(task.arguments.get(name) == value for name, value in arguments.items()) >= len(arguments)
            for task in earlier
        )
        return f"{self.lines['as_well']} {question}" if is_alike else question

    async def close(self, unspoken: Sequence[Entry]) -> None:
        """A write that the caller agreed to is seen through, even if they have hung up."""
        await self.consent.hung_up()
        owed = [r for r in self.agenda.remarks if not (r.settled or r.hangs_up or r.asks_consent)]
        news = [e for e in (*unspoken, *self.inbox.entries) if not (e.item_id or e.for_the_record)]
        broken_off = self.tasks.break_off()
        if self._has_unfinished:
            left, self._has_unfinished = self._unfinished, False
            left.tasks, left.running = [*self.tasks.all.values()], self.tasks.having("running")
            left.remarks = [(r.words, r.reports) for r in owed if r.words and r.author != "aside"]
            left.entries, left.broken_off = news, broken_off
            left.in_hand.release()
        await self.tasks.settle()

    def changed(self) -> None:
        if not self.busy:
            self._drop_updates()
        # Someone who waits in silence for a timer has not left.
        timing = any(task.is_timer and not task.notified for task in self.tasks.having("running"))
        if (state := (self.agenda.next() is not None, self.busy or timing)) != self._published:
            self._published = state
            self.publish(AgendaChanged(self.clock(), *state))

    def check_room(self) -> None:
        """For outside events. The rest are bounded by the caller's pace and the number of tasks."""
        if (waiting := len(self.inbox.entries) + len(self.agenda.remarks) + self.sorting) >= MOST_OWED:
            raise AntiphonError(f"The call's inbox is full: {waiting} events are waiting")

    def post(self, entry: Entry) -> None:
        self.inbox.put(entry)
        self.changed()

    def note(self, content: str, context: str, *, for_the_record: bool = False) -> None:
        """From the runtime to the reasoner."""
        notice = Notice(self.clock(), RUNTIME, "note", content, context)
        self.post(Entry(notice, for_the_record=for_the_record))

    def note_unheard(self, text: str) -> None:
        self.note(text, "The caller never heard this from you.")

    def read_out(self, notice: Notice) -> str:
        """An outside event, as the caller hears it."""
        source, content = without_markers(notice.source), without_markers(notice.content)
        return self.lines["message"].format(source=source, content=content)

    async def keep_the_caller_company(self) -> None:
        gap, quiet_since, told = FIRST_UPDATE, self.clock(), ""
        while True:
            running = self.running
            await asyncio.sleep(0.5)
            for task in running:
                if task.status == "running" and task not in self._slow and not task.parent:
                    self._slow.add(task)
                    self.history.add_status(f"{task.tool.name} is still running, with no result yet.")
            if not self.at_work:
                gap, quiet_since = FIRST_UPDATE, self.clock()
                self.changed()
            elif self.clock() - max(quiet_since, self.last_spoke) >= gap and not self.agenda.next():
                gap, quiet_since = min(2 * gap, LATEST_UPDATE), self.clock()
                latest = self.latest_progress
                self.agenda.add(
                    Remark(latest if latest not in ("", told) else self.lines["working"], "aside")
                )
                told = latest

    def _drop_updates(self) -> None:
        """That we are still working may no longer be true."""
        for remark in self.agenda.remarks:
            remark.settled |= remark.author == "aside"

    def _task_changed(self, task: Task) -> None:
        arguments = to_jsonable_python(task.arguments, fallback=str, inf_nan_mode="strings")
        state = task.status, task.progress, task.message, arguments, task.key, task.in_doubt
        self.publish(
            TaskChanged(self.clock(), task.id, task.tool.name, *state, task.parent.id if task.parent else "")
        )
        self.subject = task
        self.consent.task_changed(task)
        if task.runner:
            self.dictation.failures.clear()
        if task.finished.is_set():
            if task.images:
                self.show(task, task.images[-1])
            if not task.parent:
                self._drop_updates()
            if task in self._slow:
                self.history.add_status(f"{task.tool.name} is over: {task.status}.")
            if task.status == "cancelled" and task.in_doubt:
                self.agenda.add(Remark(self.lines["unsure"], "line", lasting=True))
            if task.switch:  # no reasoner is left to word it
                task.told_at = asyncio.get_running_loop().time()
                if words := without_markers(task.message) if is_sentence(task.message) else "":
                    self.agenda.add(Remark(words, "line", lasting=True))
            elif task not in self.awaited:
                self.report(task, task.message)
            if (question := self.follow_ups.pop(task, None)) and task.runner:
                self.post(question)
        self.changed()

    def report(self, task: Task, content: str) -> None:
        # A recurring timer's latest ring replaces any that is still waiting.
        waiting = [entry for entry in self.inbox.entries if entry.task is task]
        kept = [entry for entry in waiting if entry.notice.content != content][1 - MOST_NEWS :]
        self.inbox.entries = [e for e in self.inbox.entries if e.task is not task or e in kept]
        self.subject = task
        self.post(self.entry_for(task, content))

    def entry_for(self, task: Task, content: str) -> Entry:
        channel = "timer" if task.is_timer else "tool"
        notice = Notice(self.clock(), task.tool.name, channel, content, task.describe())
        return Entry(
            notice, task=task, images=task.images, for_the_record=task.status in ("cancelled", "declined")
        )

    def _hang_up(self) -> None:
        self.agenda.add(Remark(self.lines["farewell"], "line", hangs_up=True))
