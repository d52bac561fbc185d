"""A reasoner that is an agent elsewhere, with its own history and tools."""

import asyncio
from typing import Any

from antiphon.events import new_id
from antiphon.models.protocols import Question, RemoteAgent, ToolSpec
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.backstage import Backstage
from antiphon.reasoning.inbox import Batch, Entry
from antiphon.reasoning.reasoner import Reasoner
from antiphon.reasoning.tools import Tool

BRIEFING = "Your reply is spoken to someone on a call, so keep it to a few plain sentences."


async def _nothing(*_: Any) -> None:
    pass


# The agent runs the action itself. This gives its request the same consent rules as our own tools.
APPROVAL = Tool(
    spec=ToolSpec("approval", "", {}), validate=lambda given, _: given, run=_nothing, confirm=True
)


class RemoteReasoner(Reasoner):
    deadline = 600

    def __init__(self, backstage: Backstage, agent: RemoteAgent) -> None:
        super().__init__(backstage)
        self._agent = agent
        self._answer: asyncio.Future[str] | None = None

    def take_turn(self, entry: Entry) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(entry.notice.content)
        else:
            super().take_turn(entry)

    async def _think(self, batch: list[Entry]) -> None:
        instructions = f"{self.instructions}\n{BRIEFING}"
        conversation = self._backstage.call.id
        turn = Batch.of(batch).content
        await self._pass_on(
            self._agent.run(turn, conversation=conversation, instructions=instructions, ask=self._ask)
        )

    async def _ask(self, question: Question) -> str:
        backstage = self._backstage
        if not question.approval:
            self._answer = asyncio.get_running_loop().create_future()
            self.asked_question = True
            backstage.thinking = False
            backstage.agenda.add(Remark(question.text))
            answer = await self._answer
            backstage.thinking = True
            backstage.changed()
            return answer
        task = backstage.tasks.add(APPROVAL, {"request": new_id("approval")})
        backstage.awaited.add(task)
        backstage.consent.ask(task, question.text)
        try:
            await task.finished.wait()
        finally:
            backstage.tasks.cancel(task)
        return "yes" if task.status == "done" else "no"
