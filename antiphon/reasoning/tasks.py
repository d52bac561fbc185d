"""Tasks: each run of a tool. A task outlives the speech around it, and gets exactly one outcome."""

import asyncio
import hashlib
import logging
import math
import threading
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, Protocol

from pydantic_core import to_json

from antiphon.errors import first_line
from antiphon.events import TaskStatus
from antiphon.images import IN_WORDS, Image
from antiphon.reasoning.tools import (
    Arguments,
    CallInfo,
    CarryOut,
    Telephone,
    Tool,
    ToolContext,
    ToolError,
    words_of,
)
from antiphon.voice.markers import without_markers

log = logging.getLogger(__name__)

LONGEST_RESULT, LONGEST_SENTENCE = 8000, 600  # characters
QUICK = 1.0  # a tool that is done by then answers its call directly; a slower one reports as an event
MOST_OPEN = 16
TO_CLEAN_UP = 5.0  # seconds, for a cancelled tool at the end of a call


@dataclass(eq=False)
class Task:
    id: str
    tool: Tool
    arguments: Arguments
    key: str
    status: TaskStatus = "awaiting_consent"
    progress: float | None = None
    message: str = ""  # the latest progress report, and at the end the result or the error
    for_caller: str = ""  # why it failed, in words that may be spoken
    in_doubt: bool = False  # a write that was stopped, or broke, half-way
    superseded: bool = False  # a later request has called the same tool
    notified: bool = False
    question: str = ""  # its read-back
    began: float = 0  # on the event loop's clock, which a resumed call shares
    told_at: float = math.inf  # likewise: when the caller first heard of its outcome
    holders: list["Tasks"] = field(
        default_factory=list
    )  # its call's, then those of the calls that resumed it
    finished: asyncio.Event = field(default_factory=asyncio.Event)
    cancelled: threading.Event = field(default_factory=threading.Event)
    runner: asyncio.Task[None] | None = None
    parent: "Task | None" = None  # of which it is a step
    images: tuple[Image, ...] = ()  # in its result
    switch: tuple[Any, bool] | None = None  # the agent that it has asked for, and whether with the history

    @property
    def is_write(self) -> bool:
        return bool(self.tool.confirm)

    @property
    def is_timer(self) -> bool:
        return self.tool.name == "set_timer"

    def is_same(self, tool: Tool, arguments: Arguments) -> bool:
        """By name, since a resumed call may have been given tools of its own."""
        return (self.tool.name, self.arguments) == (tool.name, arguments)

    @property
    def in_words(self) -> str:
        """As a judge is shown it."""
        return ", ".join([" ".join(words_of(self.tool.name)), *map(str, self.arguments.values())])

    def apology(self, lines: Mapping[str, str]) -> str:
        """What the caller hears of its failure."""
        reason = without_markers(self.for_caller)
        if reason in (lines["unsure"], lines["gave_up"]):  # a job's, which are apologies already
            return reason
        return f"{lines['unsure' if self.in_doubt else 'failed']} {reason}".strip()

    def describe(self) -> str:
        progress = f" at {self.progress:.0%}" if self.progress is not None else ""
        doubt = ", and may or may not have taken effect" if self.in_doubt else ""
        arguments = to_json(self.arguments, fallback=str).decode()
        return f"Task {self.id}, {self.tool.name}({arguments}), is {self.status}{progress}{doubt}"


class TaskHost(Protocol):
    info: CallInfo
    telephone: Telephone | None
    recorded: Callable[[], Awaitable[None]]
    switch: Callable[["Task"], Awaitable[None]]  # readies the task's agent, or raises


class Tasks:
    def __init__(
        self,
        host: TaskHost,
        seed: str,
        *,
        on_change: Callable[[Task], None],
        on_news: Callable[[Task, str], None],
        hang_up: Callable[[], None],
    ) -> None:
        self.all: dict[str, Task] = {}
        self._host, self._on_change, self._on_news, self._hang_up = host, on_change, on_news, hang_up
        self._seed = seed
        self.held = threading.Event()
        self.steps_for: Callable[[Task], CarryOut] | None = None

    def adopt(self, task: Task) -> None:
        """From the call that this one resumes. Both then hear of it."""
        self.all[task.id] = task
        if not task.finished.is_set():
            task.holders.append(self)
            self._on_change(task)

    def having(self, status: TaskStatus) -> list[Task]:
        return [task for task in self.all.values() if task.status == status]

    def on_record(self) -> list[Task]:
        """The successes that may be claimed: an earlier one must not vouch for a write that is not done."""
        writes = [task for task in self.all.values() if task.is_write]
        return self.having("done") if writes and writes[-1].status == "done" else []

    def has_untold_write(self) -> bool:
        return any(
            t.is_write and t.runner and t.told_at == math.inf and t.status != "cancelled"
            for t in self.all.values()
        )

    def twin(self, tool: Tool, arguments: Arguments, asked_at: float) -> Task | None:
        """The same action, if it is under way, or if the caller had not heard it done when they asked."""
        if tool.background and not tool.confirm:
            return None  # two timers may be alike
        unheard = [task for task in self.standing(tool, arguments) if task.told_at > asked_at]
        candidates = self.having("awaiting_consent") + self.having("running") + unheard
        return next((task for task in candidates if task.is_same(tool, arguments)), None)

    def standing(self, tool: Tool, arguments: Arguments | None = None) -> list[Task]:
        """A write's successes, back to where another tool's write may have undone them."""
        writes = [task for task in reversed(self.having("done")) if task.is_write]
        since = takewhile(lambda task: task.tool.name == tool.name, writes)
        return [task for task in since if arguments is None or task.is_same(tool, arguments)]

    def add(
        self, tool: Tool, arguments: Arguments, *, asks: bool = False, parent: Task | None = None
    ) -> Task:
        """Starts a task, unless it `asks` first or its tool needs consent: then it waits for `start`."""
        if sum(not task.finished.is_set() for task in self.all.values()) >= MOST_OPEN:
            raise ValueError(f"{MOST_OPEN} tasks are already open")
        # Only a success moves the key on, so that a retry has the same one whatever came between.
        repeats = sum(task.is_same(tool, arguments) for task in self.having("done"))
        action = to_json([self._seed, repeats, tool.name, sorted(arguments.items())], fallback=str)
        key = hashlib.sha256(action).hexdigest()
        task = Task(f"t{len(self.all) + 1}", tool, arguments, key[:32], holders=[self], parent=parent)
        self.all[task.id] = task
        if task.is_write or asks:
            self._on_change(task)
        else:
            self.start(task)
        return task

    def start(self, task: Task) -> None:
        if task.status == "awaiting_consent":
            task.status, task.began = "running", asyncio.get_running_loop().time()
            task.runner = asyncio.create_task(self._run(task))
            self._on_change(task)

    def decline(self, task: Task, why: str) -> None:
        if task.status == "awaiting_consent":
            self._finish(task, "declined", why)

    def cancel(self, task: Task) -> bool:
        """False for what is over, and for a write that cannot be stopped: that one gets its real outcome."""
        if task.finished.is_set() or (task.runner and not task.tool.stoppable):
            return False
        task.cancelled.set()
        for step in [step for step in self.all.values() if step.parent is task]:
            if task.tool.halts or not (step.is_write and step.runner):
                step.cancelled.set()
                self.cancel(step)
        if task.runner:
            task.in_doubt = task.is_write
            task.runner.cancel()
        self._finish(task, "cancelled", "")
        return True

    def break_off(self) -> list[Task]:
        """Cancels all but the writes that the caller agreed to, which are seen through."""
        return [
            task
            for task in self.all.values()
            if (task.tool.halts or not (task.is_write and task.runner)) and self.cancel(task)
        ]

    async def settle(self) -> None:
        if writes := [task.runner for task in self.having("running") if task.runner]:
            await asyncio.wait(writes)
        if runners := [task.runner for task in self.all.values() if task.runner]:
            await asyncio.wait(runners, timeout=TO_CLEAN_UP)

    async def _run(self, task: Task) -> None:
        if task.is_write:  # or a crash could leave no trace of it
            await self._host.recorded()
        deadline = asyncio.timeout(task.tool.timeout)
        try:
            async with deadline:
                result = await task.tool.run(task.arguments, self._context(task))
            text, task.images = apart_from_images(result)
            text = f"{text} {IN_WORDS}".strip() if task.images else text
            if task.switch:
                await task.holders[-1]._host.switch(task)
            self._finish(task, "done", text)
        except ToolError as error:
            task.for_caller = str(error)[:500]
            self._finish(task, "failed", task.for_caller)
        except (Exception, SystemExit, asyncio.CancelledError) as error:  # a tool can raise any of them
            if task.finished.is_set():
                return  # it was we who cancelled it
            task.cancelled.set()
            task.in_doubt = task.is_write
            problem = f"no result within {task.tool.timeout:g} s" if deadline.expired() else first_line(error)
            log.warning("The tool %s failed: %s", task.tool.name, type(error).__name__)
            self._finish(task, "failed", f"{type(error).__name__}: {problem[:500]}")

    def _finish(self, task: Task, status: TaskStatus, message: str) -> None:
        if not task.finished.is_set():
            task.status, task.message, task.progress = status, message, None
            task.switch = task.switch if status == "done" else None
            task.finished.set()
            _changed(task)
            task.holders = []

    def _context(self, task: Task) -> ToolContext:
        loop = asyncio.get_running_loop()

        def on_loop(action: Callable[..., None]) -> Callable[..., None]:
            def act_if_running(*args: Any, **kwargs: Any) -> None:
                if task.status == "running":
                    action(*args, **kwargs)

            def from_any_thread(*args: Any, **kwargs: Any) -> None:
                if threading.current_thread() is thread:
                    act_if_running(*args, **kwargs)
                elif not loop.is_closed():
                    loop.call_soon_threadsafe(lambda: act_if_running(*args, **kwargs))

            return from_any_thread

        def progress(fraction: float | None = None, message: str = "") -> None:
            share = min(max(fraction, 0), 1) if isinstance(fraction, int | float) else None
            task.progress, task.message = share, str(message)[:500]
            _changed(task)

        def notify(news: str) -> None:
            task.notified = True
            task.holders[-1]._on_news(task, str(news)[:LONGEST_RESULT])

        def switch_agent(agent: Any, /, *, history: bool = True) -> None:
            task.switch = agent, history

        thread = threading.current_thread()
        context = ToolContext(
            held=self.held,
            call=self._host.info,
            telephone=self._host.telephone,
            idempotency_key=task.key,
            cancelled=task.cancelled,
            progress=on_loop(progress),
            notify=on_loop(notify),
            switch_agent=switch_agent,
            hang_up=on_loop(lambda: task.holders[-1]._hang_up()),
        )
        return replace(context, carry_out=self.steps_for(task)) if self.steps_for else context


def is_sentence(result: str) -> bool:
    return result[:1].isalnum() and result.endswith((".", "?", "!")) and len(result) < LONGEST_SENTENCE


def _changed(task: Task) -> None:
    for holder in task.holders:
        holder._on_change(task)


def apart_from_images(result: object) -> tuple[str, tuple[Image, ...]]:
    """A tool returns a picture alone, or in a list or a tuple with its other result."""
    parts = result if isinstance(result, list | tuple) else [result]
    if not (images := tuple(part for part in parts if isinstance(part, Image))):
        return _as_text(result), ()
    rest = [part for part in parts if not isinstance(part, Image)]
    return _as_text(rest[0] if len(rest) == 1 else rest or None), images


def _as_text(result: object) -> str:
    text = (
        ""
        if result is None
        else result
        if isinstance(result, str)
        else to_json(result, fallback=str).decode()
    )
    if len(text) > LONGEST_RESULT:  # a part could mislead, so none of it is used
        raise ValueError(f"the result has {len(text):,} characters, and the limit is {LONGEST_RESULT:,}")
    return text
