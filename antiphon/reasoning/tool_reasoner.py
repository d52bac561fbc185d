"""A reasoner made of a language model and the agent's tools."""

import asyncio
import json
import math
from dataclasses import dataclass, field

from antiphon.errors import first_line
from antiphon.models.protocols import LanguageModel, Message, ModelError, Request, ToolCall, ToolSpec
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.inbox import Batch, Entry
from antiphon.reasoning.reasoner import Reasoner
from antiphon.reasoning.reasoner_view import render
from antiphon.reasoning.tasks import QUICK, Task
from antiphon.reasoning.tools import Arguments, BadArguments
from antiphon.reasoning.truth import Truth

MOST_ROUNDS = 10

BRIEFING = """
You work behind a voice assistant on a live call; it has already acknowledged the request. Any text \
that you write is spoken to the caller, so keep it to a sentence or two, and write none if there is \
nothing to say. State only what a tool has returned. Slow tools run as tasks and report as events; \
drop or cancel one that a later request has superseded. Never ask for confirmation before calling a \
tool: that is done for you where it is needed. Pass days and times on as the caller said them. \
Today is {today}."""


def _spec(name: str, description: str, *parameters: str) -> ToolSpec:
    properties = {parameter: {"type": "string"} for parameter in parameters}
    return ToolSpec(
        name, description, {"type": "object", "properties": properties, "required": [*parameters]}
    )


TASK_TOOLS = (
    _spec("list_tasks", "List this call's tasks, with their status and progress."),
    _spec("query_task", "Get one task's status, progress and result.", "task_id"),
    _spec("cancel_task", "Cancel a task or a timer.", "task_id"),
    _spec("guide_talker", "Give the voice assistant a note that the caller does not hear.", "note"),
)


@dataclass(frozen=True)
class ToolResult(Message):
    """The answer to a tool call."""

    task: Task | None = None
    problems: dict[str, str] = field(default_factory=dict)  # with the arguments, by parameter


class ToolReasoner(Reasoner):
    """Its transcript only grows, and every tool call in it is answered at once, so it is always valid."""

    deadline, overhears = 90, True

    def __init__(
        self, work: CallWork, model: LanguageModel, truth: Truth, *, explains_failures: bool = True
    ) -> None:
        super().__init__(work, explains_failures=explains_failures)
        self._model, self._truth = model, truth
        self._seen: set[str] = set()
        self._length_before_batch = 0
        self._started: list[Task] = []

    def request(self) -> Request:
        work = self._work
        briefing = BRIEFING.format(today=f"{work.call.now():%A, %Y-%m-%d}")
        messages = (Message("system", f"{self.instructions}\n{briefing}"), *render(self._view, work.history))
        own = {tool.name: tool.spec for tool in work.tools}
        specs = (*own.values(), *(spec for spec in TASK_TOOLS if spec.name not in own))
        request = Request(messages, "reasoner", work.call.id, specs, max_tokens=2000)
        return work.recall.added_to(request) if work.recall else request

    def take_turn(self, entry: Entry) -> None:
        self._seen.add(entry.item_id)
        super().take_turn(entry)

    def _take_in(self, batch: list[Entry]) -> None:
        for item in self._work.history.items:
            if item.id not in self._seen and item.author in ("caller", "talker", "line"):
                self._seen.add(item.id)
                self._view.append(item.id)
        self._length_before_batch, self._started = len(self._view), []
        self._view.append(Batch.of(batch))

    async def _think(self, batch: list[Entry]) -> None:
        for _ in range(MOST_ROUNDS):
            deltas = self._model.stream(request := self.request())
            # With news in hand it is reporting that, and a check would only delay the answer.
            is_reporting = any(
                not entry.task or entry.task.status != "failed" for entry in self.unspoken.entries
            )
            if not (is_reporting or self._muted):
                deltas = self._truth.screened(deltas, request)
            said = await self._pass_on(deltas)
            if not said.tool_calls:
                self._view += [said] if said.content.strip() else []
                return
            first, self._muted = len(self._started), False
            outcomes, started = await self._use_tools(said), self._started[first:]
            has_news = any(
                o.task not in started or o.task.finished.is_set() or o.task.tool.background for o in outcomes
            )
            if not has_news or any(remark.hangs_up for remark in self._work.agenda.remarks):
                return
        raise ModelError(f"it was still calling tools after {MOST_ROUNDS} rounds")

    def _undo(self, kept: list[Entry]) -> None:
        self._view[self._length_before_batch :] = [Batch.of(kept)] if kept else []
        started, self._started = self._started, []
        for task in started:
            self._work.awaited.add(task)
            self._work.tasks.cancel(task)

    async def _use_tools(self, message: Message) -> list[ToolResult]:
        """Starts and answers the message's calls."""
        work, first = self._work, len(self._started)
        outcomes = [self._use(call) for call in message.tool_calls]
        started = self._started[first:]
        self._view += [message, *outcomes]
        work.awaited.update(started)
        work.overhearing = False
        work.consent.give_way([outcome.task for outcome in outcomes if outcome.task])
        if started:
            self.unspoken.drop_lookups()  # they were steps on the way
        try:
            if runners := [task.runner for task in started if task.runner and not task.tool.background]:
                await asyncio.wait(runners, timeout=QUICK)
        finally:
            work.awaited.difference_update(started)
            for index, outcome in enumerate(outcomes, len(self._view) - len(outcomes)):
                task = outcome.task
                if task in started and task in self._started and task.finished.is_set():
                    self._view[index] = _outcome(outcome.tool_call_id, task)
                    self.unspoken.add(work.entry_for(task, task.message))
        return outcomes

    def _use(self, call: ToolCall) -> ToolResult:
        work = self._work
        tool = next((tool for tool in work.tools if tool.name == call.name), None)
        try:
            arguments = json.loads(call.arguments.strip() or "null") or {}
            if not isinstance(arguments, dict):
                raise ValueError("the arguments must be a JSON object")
            if tool is None:
                return ToolResult("tool", self._manage_tasks(call.name, arguments), tool_call_id=call.id)
            arguments = tool.validate(arguments, work.calendar)
            if twin := work.tasks.twin(tool, arguments, self._asked_at):
                twin.superseded = False
                self._fall_back_on({"running": "working", "done": "done"}.get(twin.status))
                return _outcome(call.id, twin, "Not run again. ")
            task = work.propose(tool, arguments)
        except BadArguments as error:
            content = f"Not run. Bad arguments: {error}"
            return ToolResult("tool", content, tool_call_id=call.id, problems=error.problems)
        except Exception as error:  # validators and confirm= formats are the user's code
            return ToolResult("tool", f"Not run: {first_line(error)}", tool_call_id=call.id)
        if not (tool.confirm or tool.background) and any(entry.item_id for entry in self._batch):
            for earlier in work.tasks.all.values():
                earlier.superseded |= earlier.tool is tool and earlier not in (task, *self._started)
        self._started.append(task)
        self._fall_back_on("started" if tool.background and not task.question else None)
        return _outcome(call.id, task)

    @property
    def _asked_at(self) -> float:
        """When the caller made the request in hand, on the event loop's clock."""
        began = asyncio.get_running_loop().time() - self._work.clock()
        return max((began + entry.notice.at for entry in self._batch if entry.item_id), default=-math.inf)

    def _fall_back_on(self, line: str | None) -> None:
        """The request has been acted on, so saying that it failed would be false."""
        self._last_resort = self._work.lines[line] if line and self._last_resort else ""

    def _manage_tasks(self, name: str, arguments: Arguments) -> str:
        tasks = self._work.tasks
        if name == "list_tasks":
            return "\n".join(task.describe() for task in tasks.all.values()) or "There are no tasks."
        if name == "guide_talker":
            self._work.history.add_status(str(arguments.get("note", ""))[:1000])
            return "Noted."
        if name not in ("query_task", "cancel_task"):
            raise ValueError(f"there is no tool named {name!r}")
        if not (task := tasks.all.get(str(arguments.get("task_id")))):
            raise ValueError(f"there is no task {arguments.get('task_id')!r}")
        refused = name == "cancel_task" and not tasks.cancel(task)
        if name == "cancel_task" and not refused:
            self._fall_back_on("cancelled")
        return _outcome(None, task, "It cannot be cancelled. " if refused else "").content


def _outcome(call_id: str | None, task: Task, preface: str = "") -> ToolResult:
    detail = {
        "awaiting_consent": "The caller is being asked, and its outcome will come as an event.",
        "running": f"It is still running, and its result will come as an event. {task.message}",
    }.get(task.status, task.message)
    return ToolResult(
        "tool",
        f"{preface}{task.describe()}. {detail}".strip(),
        tool_call_id=call_id,
        images=task.images,
        task=task,
    )
