"""The calls that have been made, as the history has them."""

import json
from contextlib import suppress
from dataclasses import replace
from datetime import date, time
from typing import Any

from pydantic_core import to_jsonable_python

from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.forms.form import Form
from antiphon.reasoning.forms.mentions import spelt
from antiphon.reasoning.forms.results import is_a_list, is_outcome, outcome_item, outcome_text
from antiphon.reasoning.history import Item
from antiphon.reasoning.tasks import Task
from antiphon.reasoning.tools import Arguments, BadArguments, Tool


class Outcomes:
    def __init__(self, work: CallWork) -> None:
        self.tools = {tool.name: tool for tool in work.tools}
        self._work = work

    def record(self, task: Task) -> None:
        history = self._work.history
        if task.status in ("done", "failed") and not history.find(_item_id(task)):
            result = task.message if task.status == "done" else f"It failed. {task.for_caller}"
            history.place(replace(outcome_item(task.tool.name, task.arguments, result), id=_item_id(task)))

    @property
    def made(self) -> list[tuple[Tool, Arguments]]:
        """Those that succeeded, the latest first."""
        failed = {_item_id(task) for task in self._work.tasks.having("failed")}
        items = (
            item for item in reversed(self._work.history.all) if is_outcome(item) and item.id not in failed
        )
        calls = (item.call for item in items if item.call and item.call.name in self.tools)
        return [(self.tools[call.name], json.loads(call.arguments)) for call in calls]

    def form_of(self, item: Item) -> Form | None:
        """The form that would have led to this item, if it is the outcome of a call."""
        if not (is_outcome(item) and item.call and (tool := self.tools.get(item.call.name))):
            return None
        given, values, written = json.loads(item.call.arguments), dict[str, Any](), dict[str, Any]()
        for name, value in (self.valid(tool, given) or {}).items():
            if name in given and value is not None:
                values[name] = written[name] = to_jsonable_python(value, fallback=str)
                if type(value) in (date, time):
                    written[name] = spelt(value, self._work.lexicon)
                    values[name] = values[name].removesuffix(":00")
        return Form(tool.spec, values, written)

    def repeats(self, form: Form) -> bool:
        """Back to the last other write, which may have changed the answer, or undone it."""
        for tool, arguments in self.made:
            if tool.spec is form.spec and self._alike(tool, arguments, form.values):
                return True
            if tool.confirm and tool.spec is not form.spec:
                break
        return False

    def differs(self, form: Form) -> bool:
        """Whether it changes a value that the latest call of its tool had."""
        tool = self.tools[form.spec.name]
        given = next((given for made, given in self.made if made is tool), {})
        return bool(given) and not self._alike(
            tool, given, {n: form.values.get(n, v) for n, v in given.items()}
        )

    @property
    def last_search(self) -> Tool | None:
        """The tool of the latest call, if that gave a list of records. Any other may have done something."""
        item = next(filter(is_outcome, reversed(self._work.history.all)), None)
        tool = (
            self.tools.get(item.call.name) if item and item.call and is_a_list(outcome_text(item)) else None
        )
        return tool if tool and not (tool.confirm or tool.background) else None

    def problems(self, form: Form) -> dict[str, str]:
        """With the values that it has so far."""
        with suppress(Exception):  # validators are the user's code, and may need a value that is missing
            try:
                self.tools[form.spec.name].validate(form.arguments, self._work.calendar)
            except BadArguments as error:
                return {name: why for name, why in error.problems.items() if name in form.values}
        return {}

    def is_of(self, form: Form, task: Task) -> bool:
        return task.is_same(tool := self.tools[form.spec.name], self.valid(tool, form.values) or {})

    def _alike(self, tool: Tool, one: Arguments, other: Arguments) -> bool:
        valid = self.valid(tool, one)
        return valid is not None and str(valid).lower() == str(self.valid(tool, other)).lower()

    def valid(self, tool: Tool, values: Arguments) -> Arguments | None:
        with suppress(Exception):  # validators are the user's code
            return tool.validate(
                dict.fromkeys(tool.spec.parameters.get("required", ())) | values, self._work.calendar
            )
        return None


def _item_id(task: Task) -> str:
    return f"outcome_{task.id}"
