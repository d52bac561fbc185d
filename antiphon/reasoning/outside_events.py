"""The three ways in for an outside event: cancel the work, queue behind it, or be read out beside it."""

from dataclasses import replace

from antiphon.errors import AntiphonError
from antiphon.events import Notice
from antiphon.models.protocols import LanguageModel
from antiphon.reasoning.agenda import MOST_OWED, Remark
from antiphon.reasoning.backstage import Backstage
from antiphon.reasoning.dispatcher import Dispatcher
from antiphon.reasoning.inbox import Entry, choose_handling


class OutsideEvents:
    def __init__(
        self, backstage: Backstage, dispatcher: Dispatcher | None, model: LanguageModel | None
    ) -> None:
        """With no `dispatcher` there is no reasoner, and every event is read out."""
        self._backstage, self._dispatcher, self._model = backstage, dispatcher, model
        self._sorting = 0  # events that the model is still deciding about

    def check_room(self) -> None:
        waiting = len(self._backstage.inbox.entries) + len(self._backstage.agenda.remarks) + self._sorting
        if waiting >= MOST_OWED:
            raise AntiphonError(f"The call's inbox is full: {waiting} events are waiting")

    def take(self, notice: Notice) -> None:
        backstage = self._backstage
        if notice.handling is None and self._model and backstage.running:
            self._sorting += 1
            backstage.scope.create_task(self._sort(notice, self._model))
        elif notice.handling == "parallel" or not self._dispatcher:
            text = backstage.read_out(notice)
            backstage.agenda.add(Remark(text, lasting=True))
            if self._dispatcher:
                backstage.note(text, "An outside event, already read to the caller.", for_the_record=True)
        else:
            if notice.handling == "cancel":
                self._dispatcher.cancel_work()
            backstage.post(Entry(notice))

    async def _sort(self, notice: Notice, model: LanguageModel) -> None:
        work = "; ".join(task.describe() for task in self._backstage.running)
        handling = await choose_handling(model, notice, work, self._backstage.call.id)
        self._sorting -= 1
        self.take(replace(notice, handling=handling))
