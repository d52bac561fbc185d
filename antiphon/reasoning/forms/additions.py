"""For "Oh, and some rice", a model writes the whole order again. What has been ordered comes off."""

from itertools import takewhile
from typing import Any

from antiphon.reasoning.call_work import REPLACES, CallWork
from antiphon.reasoning.forms.form import Form, pairs_of
from antiphon.reasoning.forms.outcomes import Outcomes
from antiphon.reasoning.forms.results import is_outcome
from antiphon.reasoning.judge import UNSURE, Judge, Test
from antiphon.reasoning.tools import words_of

ADDS_OR_REPEATS = Test(
    "A caller's order has been placed, and they now ask for more. Say what they want: extra (only what they "
    "name now) or repeat (the first order a second time too).",
    (
        ("Could you add a vase?", "extra"),
        ("I'll have all that again, and a card with it.", "repeat"),
        ("I forgot, we need some ribbon as well.", "extra"),
        ("Another lot of the same, but with lilies too.", "repeat"),
    ),
)


async def only_the_additions(form: Form, work: CallWork, outcomes: Outcomes, judge: Judge) -> Form:
    tool = outcomes.tools[form.spec.name]
    if REPLACES & {*words_of(tool.name)} or not (done := work.tasks.standing(tool)):
        return form
    since = takewhile(lambda item: not is_outcome(item), reversed(work.history.all))
    said = " ".join(reversed([item.text for item in since if item.author == "caller"]))
    for name, items in (outcomes.valid(tool, form.values) or {}).items():
        if not (isinstance(items, list) and len(items) == len(given := form.values.get(name) or ())):
            continue
        earlier = [item for task in done for item in task.arguments.get(name) or ()]
        new = [part for item, part in zip(items, given, strict=True) if item not in earlier]
        named = {*words_of(said)} - _words_in(new)
        kept = [part for part in given if part in new or _words_in(part) & named]
        if new and len(kept) < len(given) and (await judge.labels(ADDS_OR_REPEATS, said))["extra"] > UNSURE:
            form = form.updated({name: kept}, {name: kept})
    return form


def _words_in(value: Any) -> set[str]:
    return {word for _, part in pairs_of("", value) if isinstance(part, str) for word in words_of(part)}
