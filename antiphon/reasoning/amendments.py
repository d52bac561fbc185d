"""Replies to dictation that need no model: "Go on", and a new read-back after a correction."""

from functools import partial

from pydantic_core import to_jsonable_python

from antiphon.language.values.formats import Value
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.script import Script
from antiphon.reasoning.tasks import Task
from antiphon.reasoning.tools import BadArguments

MOST_FAILURES = 4


def reply_to_dictation(work: CallWork, turn: str, latest: str) -> Script | None:
    """`latest` is the part of the turn that is not in the history yet. It has no effect until committed."""
    dictation, question = work.dictation, work.consent.question
    refused = dictation.awaited and dictation.awaited.task
    task = question.task if question and question.asks else refused
    change = dictation.correction(task, turn) if task else {}
    if dictation.awaited and refused and (value := dictation.take(latest)) and not change:
        change = {dictation.awaited.name: value}
    if task and change:
        return Script(work.lines["got_it"], "aside", effect=partial(_amend, work, task, *change.popitem()))
    if line := dictation.request_for_more(turn, latest):
        return Script(line)
    if (awaited := dictation.awaited) and refused and awaited.format.is_under_way(turn, work.lexicon):
        ask = partial(_ask_again, work, refused, awaited.name, work.lines["not_valid"])
        return Script(work.lines["acknowledge"], "aside", effect=ask)
    return None


def _amend(work: CallWork, task: Task, name: str, value: Value) -> None:
    dictation = work.dictation
    dictation.awaited = None
    dictation.failures[name] += task.status == "awaiting_consent"
    work.tasks.decline(task, "The caller corrected it, and the new one is being read back.")
    try:
        given = to_jsonable_python(task.arguments, fallback=str) | {name: value}
        work.propose(task.tool, task.arguments | {name: task.tool.validate(given, work.calendar)[name]})
        dictation.replace(task.arguments[name], value)
    except Exception as error:  # validators and confirm= formats are the user's code
        problem = error.problems.get(name) if isinstance(error, BadArguments) else None
        _ask_again(work, task, name, (problem or work.lines["not_valid"]).removeprefix("Value error, "))


def _ask_again(work: CallWork, task: Task, name: str, reason: str) -> None:
    dictation, lines = work.dictation, work.lines
    dictation.awaited = None
    dictation.failures[name] += 1
    question = lines["cannot"]
    if dictation.failures[name] <= MOST_FAILURES:
        question = dictation.ask_again(task, [name])
    work.agenda.add(Remark(f"{lines['invalid'].format(reason=reason.rstrip('.')[:200])} {question}", "line"))
