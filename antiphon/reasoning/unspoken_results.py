"""What the reasoner has been shown and the caller has not heard. Plain words stand in if it fails them."""

from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.inbox import RUNTIME, Entry
from antiphon.reasoning.tasks import Task, is_sentence
from antiphon.voice.markers import without_markers


class UnspokenResults:
    def __init__(self, work: CallWork) -> None:
        self.entries: list[Entry] = []
        self._work = work

    @property
    def lasting(self) -> bool:
        """Whether it holds something that no later request can outdate."""
        return not all(map(_is_lookup, self.entries))

    @property
    def outcomes(self) -> list[Task]:
        return [entry.task for entry in self.entries if entry.task and not _is_news(entry)]

    def add(self, *entries: Entry) -> None:
        self.entries += [
            e for e in entries if not (e.item_id or e.for_the_record or e.notice.source == RUNTIME)
        ]

    def spoken(self, text: str, *, final: bool, covers_failures: bool) -> None:
        """Words before a tool call may be only "let me check", so they count just for what they quote."""

        def told(entry: Entry) -> bool:
            if entry.task and entry.task.status == "failed":
                return final and covers_failures
            return final or bool(entry.notice.content and entry.notice.content in text)

        self.entries = [entry for entry in self.entries if not told(entry)]

    def drop_lookups(self) -> None:
        self.entries = [entry for entry in self.entries if not _is_lookup(entry)]

    def tell(self, *, by_choice: bool) -> None:
        """`by_choice`: the reasoner saw them and kept quiet, which it may do about mere news."""
        entries, self.entries = self.entries, []
        for entry in entries:
            if not (by_choice and _is_news(entry)):
                remark = Remark(self._plain_words(entry), lasting=not _is_lookup(entry))
                remark.reports = [entry.task] if entry.task and not _is_news(entry) else []
                self._work.agenda.add(remark)

    def _plain_words(self, entry: Entry) -> str:
        lines, task, result = self._work.lines, entry.task, entry.notice.content.strip()
        if not task:
            return self._work.read_out(entry.notice)
        if task.status == "failed" and not _is_news(entry):
            return task.apology(lines)
        if is_sentence(result):
            return without_markers(result)
        return lines["done" if not _is_news(entry) and (task.is_write or not result) else "apology"]


def _is_news(entry: Entry) -> bool:
    """An outside event that stopped nothing, or a report from a task before its outcome."""
    if task := entry.task:
        return not task.finished.is_set() or entry.notice.content != task.message
    return entry.notice.handling != "cancel"


def _is_lookup(entry: Entry) -> bool:
    task = entry.task
    return bool(task and task.status == "done" and not (task.is_write or task.tool.background))
