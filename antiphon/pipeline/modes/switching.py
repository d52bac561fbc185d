"""A call's mode, which is made anew for each agent that a tool switches the call to."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace

from antiphon import events
from antiphon.agent import Agent
from antiphon.errors import AntiphonError
from antiphon.pipeline import commands
from antiphon.pipeline.call import Call, Mode
from antiphon.pipeline.cascade import Cascade
from antiphon.pipeline.modes.failover import Failover
from antiphon.pipeline.prepared_agent import PreparedAgent
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.conversation import Conversation
from antiphon.reasoning.halting import heed
from antiphon.reasoning.tasks import Task

Prepare = Callable[[Agent], Awaitable[PreparedAgent]]
LASTING = (commands.OptionsSet, commands.TurnRulesSet)  # a client's, which hold for every agent


class Switching:
    def __init__(self, call: Call, prepared: PreparedAgent, prepare: Prepare) -> None:
        self._call, self._prepare = call, prepare
        self._conversation, self._policy = prepared.conversation(call)
        self._work = self._conversation.work
        self._mode = self._mode_for(prepared)
        self._next: tuple[PreparedAgent, bool] | None = None
        self._lasting: dict[type, events.Event] = {}
        self._is_quiet, self._changed = True, asyncio.Event()
        self._held: list[events.Event] | None = None  # between one mode and the next
        self._missed: list[events.Event] = []
        call.switch = self._switch

    @property
    def obeys(self) -> Collection[type[events.Event]]:
        return self._mode.obeys

    def check_room(self) -> None:
        self._mode.check_room()

    def handle(self, event: events.Event) -> None:
        if dispatcher := self._policy.dispatcher:
            heed(event, self._work, dispatcher.cancel_work)
        if isinstance(event, LASTING):
            self._lasting[type(event)] = event
        elif isinstance(event, events.FloorChanged):
            self._is_quiet = event.holder == "nobody"
        if self._held is None:
            missed, self._missed = self._missed, []
            for each in (*missed, event):
                self._mode.handle(each)
        elif isinstance(event, (events.Notice, *commands.NAMES)):
            self._held.append(event)
        if self._next:
            self._changed.set()

    async def run(self) -> None:
        while True:
            async with asyncio.TaskGroup() as tasks:
                running = tasks.create_task(self._mode.run())
                await asyncio.sleep(0)
                self._catch_up()
                while not (self._next and self._is_quiet and not self._work.agenda.next()):
                    self._changed.clear()
                    await self._changed.wait()
                self._conversation.is_passed_on, self._held = True, []
                running.cancel()
            self._take_over(*self._next)

    async def _switch(self, task: Task) -> None:
        """If the agent cannot be made ready, the task fails and nothing changes."""
        assert task.switch
        agent, with_history = task.switch
        if not isinstance(agent, Agent):
            raise AntiphonError(f"switch_agent takes an Agent, not {type(agent).__name__}")
        prepared, work = await self._prepare(agent), self._work
        if not self._call.is_live:
            return
        if not self._next:
            work.inbox.entries[:0] = [entry for entry in self._policy.stop() if entry.task is not task]
        self._next, self._call.unfinished.agent = (prepared, with_history), agent
        work.is_switching, work.thinking, work.overhearing = True, False, False
        for waiting in work.tasks.having("awaiting_consent"):
            work.tasks.decline(waiting, "The call was passed to another agent.")

    def _take_over(self, prepared: PreparedAgent, with_history: bool) -> None:
        call, work = self._call, self._work
        call.history.pass_on(shown=with_history)
        call.history.add_status("the call has just been passed to you.")
        call.instructions, call.secrets.language = prepared.agent.instructions, prepared.settings.language
        work.equip(prepared.tools, prepared.lexicon)
        self._policy = prepared.policy(work)
        self._conversation = Conversation(work, prepared.models, self._policy)
        self._mode = self._mode_for(replace(prepared, agent=replace(prepared.agent, greeting=None)))
        self._next, work.is_switching = None, False
        work.agenda.add(Remark(prepared.agent.greeting or work.lines["taking_over"], "line", lasting=True))

    def _catch_up(self) -> None:
        held, self._held = self._held, None
        if held is not None:  # a mode handles events only inside `publish`, and these are no news to others
            self._missed = [*self._lasting.values(), *held]
            self._call.publish(events.AgendaChanged(self._call.clock(), True, self._work.busy))

    def _mode_for(self, prepared: PreparedAgent) -> Mode:
        if prepared.models.upstream:
            return Failover(self._call, prepared, self._conversation, self._policy)
        return Cascade(self._call, prepared, self._conversation)
