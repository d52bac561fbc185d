"""A tool that `halts` is held from the caller's first sound, and stopped by their word. No model is asked."""

import re
from collections.abc import Callable

from antiphon import events
from antiphon.language.lexicon import split_words
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.call_work import CallWork


def heed(event: events.Event, work: CallWork, stop_the_rest: Callable[[], None]) -> None:
    kinds = events.VoiceStarted, events.Partial, events.Heard, events.Typed, events.TurnProgressed
    if not isinstance(event, kinds):
        return
    halting = [task for task in work.tasks.having("running") if task.tool.halts]
    if halting and not isinstance(event, events.VoiceStarted) and _says_stop(event.text, work):
        for task in halting:
            work.tasks.cancel(task)
        stop_the_rest()
        work.halted_at = event.at
        work.agenda.add(Remark(work.lines["cancelled"], "line", lasting=True))
    if isinstance(event, events.VoiceStarted):
        work.tasks.held.set()
    elif isinstance(event, events.Heard):
        work.tasks.held.clear()


def _says_stop(text: str, work: CallWork) -> bool:
    """In any clause. A stop that was not meant costs less than one that is missed."""
    lexicon = work.lexicon
    return any(
        lexicon.is_stop(clause) or lexicon.is_cancel(clause) or lexicon.stops.start(split_words(clause))
        for clause in re.split(r"[.,!?;]", text)
    )
