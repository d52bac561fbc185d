"""A reasoner for a model that cannot be trusted to call tools. It fills in forms, and code acts on them."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from itertools import pairwise

from antiphon.events import new_id
from antiphon.models.protocols import LanguageModel, Message, ModelError, Request, ToolCall
from antiphon.reasoning.agreement import has_question
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.forms.answering import Answering
from antiphon.reasoning.forms.form import Form
from antiphon.reasoning.forms.notation import fields_of
from antiphon.reasoning.forms.outcomes import Outcomes
from antiphon.reasoning.forms.second_request import Asked
from antiphon.reasoning.forms.wishes import Wishes
from antiphon.reasoning.forms.wording import Wording
from antiphon.reasoning.inbox import RUNTIME, Entry
from antiphon.reasoning.tasks import Task
from antiphon.reasoning.tool_reasoner import ToolReasoner
from antiphon.reasoning.tools import words_of
from antiphon.reasoning.truth import Truth

MOST_STEPS = 3  # lookups on the way to one action


class FormReasoner(ToolReasoner):
    def __init__(self, work: CallWork, model: LanguageModel, truth: Truth, wording: Wording) -> None:
        super().__init__(work, model, truth, explains_failures=False)
        self._wording, self._outcomes = wording, Outcomes(work)
        self._wishes = Wishes(work, model, self._outcomes)
        self._answering = Answering(work, model, wording)
        self._goal: Form | None = None  # it lacks a value
        self._awaited: list[Task] = []  # lookups that may give that value
        self._opening = Asked()  # the turn that began the request in hand, which may hold a second one
        self._has_outcome = False  # in this batch

    def openings(self) -> list[Request]:
        return [*self._wishes.openings(), *self._answering.openings()]

    async def run(self) -> None:
        with suppress(ModelError):  # the first turn will meet the same fault, and report it
            await self._wishes.catch_up([*self._work.history.items])
        await super().run()

    def _take_in(self, batch: list[Entry]) -> None:
        self._started, self._has_outcome = [], False
        for entry in batch:
            if entry.task and entry.task.finished.is_set():
                self._record(entry.task)

    def _undo(self, kept: list[Entry]) -> None:
        super()._undo([])
        self._goal, self._opening = None, Asked()

    async def _think(self, batch: list[Entry]) -> None:
        turns = [entry for entry in batch if entry.item_id]
        news = [entry for entry in batch if not (entry.item_id or entry.for_the_record)]
        if not turns and any(entry.task in self._awaited for entry in batch):
            await self._go_on(news, MOST_STEPS)
        else:
            await self._report(news)
        following = {one.id: other.id for one, other in pairwise(self._work.history.items)}
        for turn in turns:
            if all(following.get(turn.item_id) != other.item_id for other in turns):  # or it runs on
                await self._take(turn)
        await self._take_what_is_left()

    async def _take_what_is_left(self) -> None:
        work = self._work
        is_busy = self._goal or work.consent.question or work.running or work.inbox.entries
        if is_busy or not self._has_outcome or any(remark.hangs_up for remark in work.agenda.remarks):
            return
        opening, self._opening = self._opening, Asked()
        work.overhearing = True  # the caller has had an answer, and is waiting for no other
        forms, question = await self._wishes.left_of(opening)
        self._muted, self._wording.request = False, opening.second
        if forms:
            await self._pursue(forms, MOST_STEPS)
        elif question and (answer := await self._answering.answer(question, self.instructions)):
            await self._pass_on(answer)
        elif question:
            await self._say(work.lines["unknown"])

    async def _take(self, turn: Entry) -> None:
        work, words = self._work, turn.notice.content
        reply = turn.overheard.words if turn.overheard else ""
        talker_asked = reply.endswith("?")
        if await self._take_dictation(turn):
            return None
        is_fresh = not (self._goal or work.consent.question or turn.refuses)
        if not self._goal:
            self._wording.request = Asked(words)
        if forms := await self._wishes.of(turn, self._goal):
            if is_fresh:
                has_both = sum(not form.missing for form in forms) > 1
                self._opening = Asked() if has_both else self._wording.request
            # After a mere "Anything else?", the caller would take their request for done.
            lacking = {word for form in forms for name in form.missing for word in words_of(name)}
            is_asked_for = talker_asked and bool(lacking & {*words_of(reply)} - {"of", "to", "is"})
            self._muted = is_asked_for and all(form.missing for form in forms)
            return await self._pursue(forms, 0 if self._muted else MOST_STEPS)
        self._muted, asks = bool(turn.overheard), has_question(words, work.lexicon)
        self._last_resort = "" if work.consent.question else self._last_resort  # that will be asked again
        if turn.refuses:
            self._goal = None
            await self._say(work.dictation.after_refusal(turn.refuses))
        elif asks and not turn.overheard:
            if answer := await self._answering.answer(words, self.instructions):
                await self._pass_on(answer)
            elif lookups := await self._wishes.lookups_for(turn):
                self._opening = self._wording.request if is_fresh else self._opening
                return await self._pursue([*lookups, *filter(None, [self._goal])], 0)
            else:
                await self._say(work.lines["unknown"])
        elif self._goal and not turn.overheard and await self._wishes.gives_up(turn):
            self._goal = None
            await self._say(work.lines["declined"])
        elif not (turn.overheard or self._goal or work.consent.question):  # left to reply, it would invent
            await self._say(work.lines["anything_else" if turn.answers else "cannot"])
        if (asks or not turn.overheard) and not (work.consent.question or talker_asked):
            self._muted = False
            await self._ask()  # the task goes on

    async def _take_dictation(self, turn: Entry) -> bool:
        """Whether the turn was only the value that was asked for, which needs no model."""
        work, goal, words = self._work, self._goal, turn.notice.content
        awaited, value, work.dictation.awaited = work.dictation.awaited, work.dictation.take(), None
        if not (awaited and goal and awaited.name in goal.missing):
            return False
        if value:
            work.dictation.replace(value, value)
        if not awaited.format.is_all_of(words, work.lexicon):
            return False
        self._muted = False
        if not value:
            await self._ask({awaited.name: work.lines["not_valid"]})
            return True
        given = {awaited.name: value}
        form = goal.updated(given, given)
        self._wishes.filler.keep(turn.item_id, [form])
        await self._pursue([form], MOST_STEPS)
        return True

    async def _pursue(self, forms: list[Form], steps: int) -> None:
        work, ready = self._work, [form for form in forms if not form.missing]
        self._goal = next((form for form in forms if form.missing), None)
        if self._goal and not ready and (refused := self._outcomes.problems(self._goal)):
            self._goal, self._muted = self._wishes.filler.strike(self._goal, refused), False
            return await self._ask(refused)  # before the caller is put to the trouble of the rest
        if self._goal and not ready and steps:
            ready = await self._wishes.steps_towards(self._goal)
        calls = [ToolCall(new_id("call"), form.spec.name, json.dumps(form.arguments)) for form in ready]
        outcomes = await self._use_tools(Message("assistant", "", tuple(calls))) if calls else []
        self._view.clear()  # the history is this reasoner's memory
        self._awaited, news, problems = [], list[Entry](), dict[str, str]()
        for form, outcome in zip(ready, outcomes, strict=True):
            if bad := {name: why for name, why in outcome.problems.items() if name in fields_of(form.spec)}:
                self._goal, problems = self._wishes.filler.strike(form, bad), bad
            elif (task := outcome.task) and task.finished.is_set():
                self._record(task)
                news.append(work.entry_for(task, task.message))
            elif task and task.status == "awaiting_consent":
                self._awaited += [task] * (not task.is_write)
            elif task and task.status == "running":
                self._awaited += [task] * (not task.tool.background)
                if task.tool.background or task not in self._started:
                    await self._say(work.lines["started" if task.tool.background else "working"])
        if problems:
            await self._report(news)
            await self._ask(problems)
        elif not (self._awaited or any(remark.hangs_up for remark in work.agenda.remarks)):
            await self._go_on(news, steps)
        return None

    async def _go_on(self, news: list[Entry], steps: int) -> None:
        """With results in hand: the next call if they complete the goal, or else words."""
        found = [e for e in news if e.task and e.task.status == "done" and not e.task.is_write]
        if self._goal and found and steps:
            self._goal = await self._wishes.with_results(self._goal)
            if not self._goal.missing:
                self.unspoken.drop_lookups()  # they were steps on the way
                await self._report([entry for entry in news if entry not in found])
                return await self._pursue([self._goal], steps - 1)
        await self._report(news)
        await self._ask()

    async def _ask(self, problems: dict[str, str] | None = None) -> None:
        if self._goal and not self._muted:
            question = self._wording.question_for(self._goal, problems or {})
            self._goal = self._goal if question and self._goal.missing else None
            await self._say(question or self._work.lines["cannot"])

    async def _report(self, news: Sequence[Entry]) -> None:
        """Failures are left to the fixed lines."""

        async def words() -> AsyncGenerator[str, None]:
            for entry in news:
                if entry.task and entry.task.status in ("done", "running"):
                    async for piece in self._wording.result(entry.task, entry.notice.content):
                        yield piece
                elif not entry.task and entry.notice.source != RUNTIME:
                    yield self._work.read_out(entry.notice)
                yield " "

        await self._pass_on(words())
        self.unspoken.tell(by_choice=True)

    async def _say(self, line: str) -> None:
        async def words() -> AsyncGenerator[str, None]:
            yield line

        await self._pass_on(words())

    def _record(self, task: Task) -> None:
        self._outcomes.record(task)
        self._has_outcome |= task.status in ("done", "failed") and not task.is_timer
        if task.status == "done" and task.is_write:
            self._wishes.filler.settle()
            self._wording.asks.clear()
