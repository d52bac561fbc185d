"""A reasoner that is an agent elsewhere, with its own history and tools."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from antiphon.errors import AntiphonError
from antiphon.events import BackEndOpened, new_id
from antiphon.models.protocols import Question, RemoteAgent, RemoteTurn, ToolSpec
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.history import spoken
from antiphon.reasoning.inbox import Batch, Entry
from antiphon.reasoning.reasoner import Reasoner
from antiphon.reasoning.reasoner_view import Said, render
from antiphon.reasoning.tools import Tool
from antiphon.voice.markers import without_markers

BRIEFING = "Your reply is spoken to someone on a call, so keep it to a few plain sentences."
TITLE_PREFIX, TITLE_LENGTH = "Antiphon: ", 48
MESSAGES_REMEMBERED = 100


async def _nothing(*_: Any) -> None:
    pass


# The agent runs the action itself. This gives its request the same consent rules as our own tools.
APPROVAL = Tool(
    spec=ToolSpec("approval", "", {}), validate=lambda given, _: given, run=_nothing, confirm=True
)


@dataclass
class Session:
    """A back end's conversation for one call."""

    id: str = ""
    title: str = ""  # until a turn has succeeded
    instructions: str = ""  # as last sent
    missed_from: str | None = None  # the first item that went to another back end; "" for all of them


@dataclass
class BackEnds:
    """A call's state, so it lasts through a change of agent or a resumed call, and goes with the call."""

    names: tuple[str, ...] = ()
    chosen: str = ""
    _sessions: dict[str, Session] = field(default_factory=dict)

    def offer(self, names: tuple[str, ...]) -> None:
        self.names, self.chosen = names, self.chosen if self.chosen in names else names[0]

    def choose(self, name: str) -> None:
        """For the next turn. One that is under way is finished where it began."""
        if not self.names:
            raise AntiphonError("This call's reasoner is not a back end, so it cannot be switched")
        if (name := name.removesuffix(":")) not in self.names:
            raise AntiphonError(f"Unknown back end {name[:40]!r}: use {' or '.join(self.names)}")
        self.chosen = name

    def session_for(self, name: str, item_id: str) -> Session:
        """The one that gets this turn. The others miss it."""
        session = self._sessions.setdefault(name, Session(missed_from="" if self._sessions else None))
        for other in self._sessions.values():
            if other is not session and other.missed_from is None:
                other.missed_from = item_id
        return session


class RemoteReasoner(Reasoner):
    deadline = 600

    def __init__(self, work: CallWork, agents: Mapping[str, RemoteAgent]) -> None:
        super().__init__(work)
        self._agents, self._back_ends = agents, work.call.state(BackEnds)
        self._back_ends.offer(tuple(agents))
        self._clarifying: tuple[Remark, asyncio.Future[str]] | None = None
        self._approved = False

    @property
    def _lasting(self) -> bool:
        return self._approved or super()._lasting

    def take_turn(self, entry: Entry) -> None:
        match self._clarifying:
            case question, answer if (question.settled or question.cuts) and not answer.done():
                answer.set_result(entry.notice.content)
            case _:
                super().take_turn(entry)

    async def _think(self, batch: list[Entry]) -> None:
        self._approved = False
        name = self._back_ends.chosen
        session = self._back_ends.session_for(name, next((e.item_id for e in batch if e.item_id), ""))
        turn, said = self._turn(name, session, batch), Said("assistant", "[stopped]")
        self._view.append(Batch.of(batch))
        try:
            said = await self._pass_on(self._agents[name].run(turn))
            session.title = ""
        finally:
            self._view.append(said)
            del self._view[:-MESSAGES_REMEMBERED]

    def _turn(self, name: str, session: Session, batch: list[Entry]) -> RemoteTurn:
        work, instructions = self._work, f"{self.instructions}\n{BRIEFING}"
        if not session.id:
            request = next((entry for entry in batch if entry.item_id), batch[0]).notice.content
            session.title = TITLE_PREFIX + request.strip().partition("\n")[0][:TITLE_LENGTH]

        def taken(session_id: str) -> None:
            if session_id != session.id and not work.call.end_reason:
                work.publish(BackEndOpened(work.clock(), name, session_id))
            session.id, session.instructions, session.missed_from = session_id, instructions, None

        return RemoteTurn(
            Batch.of(batch).content,
            work.call.id,
            instructions,
            self._ask,
            taken,
            session_id=session.id,
            title=session.title,
            is_briefed=instructions == session.instructions,
            missed="" if session.missed_from is None else self._transcript(session.missed_from, batch),
            earlier=[*render(self._view, work.history)],
        )

    def _transcript(self, first_id: str, batch: list[Entry]) -> str:
        """From that item, or else from the start, and without the new turn."""
        items, new = self._work.history.items, {entry.item_id for entry in batch}
        start = next((index for index, item in enumerate(items) if item.id == first_id), 0)
        said = spoken(item for item in items[start:] if item.id not in new)
        return "\n".join(f"{who}: {' '.join(text.split())}" for who, text in said)

    async def _ask(self, question: Question) -> str:
        for remark in self._work.agenda.remarks:
            if not remark.complete:  # or the question would wait for the rest of it
                remark.finish()
        text = without_markers(question.text)
        return await (self._get_approval(text) if question.approval else self._get_answer(text))

    async def _get_answer(self, text: str) -> str:
        work = self._work
        question, answer = Remark(text, lasting=True), asyncio.Future[str]()
        self._clarifying, work.thinking = (question, answer), False
        work.agenda.add(question)
        try:
            return await answer
        finally:
            question.settled = work.thinking = True
            work.changed()

    async def _get_approval(self, text: str) -> str:
        work = self._work
        task = work.tasks.add(APPROVAL, {"request": new_id("approval")})
        work.awaited.add(task)
        work.consent.ask(task, text)
        try:
            await task.finished.wait()
        finally:
            work.tasks.cancel(task)
        if task.status != "done":
            if not self._approved:  # A run that ends in silence at a refusal has not failed.
                self._last_resort = ""
            return "no"
        # It acts now, so a run that then breaks has not simply failed.
        self._approved, self._last_resort = True, work.lines["unsure"]
        return "yes"
