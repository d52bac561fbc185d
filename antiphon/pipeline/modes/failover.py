"""The Omni and duplex modes, which outlive their model: it is tried again, replaced, or apologised for."""

import itertools
import logging
import math
from collections.abc import Collection

from websockets.exceptions import ConnectionClosed, WebSocketException

from antiphon import events
from antiphon.errors import AntiphonError, first_line
from antiphon.pipeline import goodbye
from antiphon.pipeline.call import Call
from antiphon.pipeline.cascade import Cascade
from antiphon.pipeline.modes.relay import Outdated, Relay
from antiphon.pipeline.prepared_agent import PreparedAgent
from antiphon.pipeline.trace import StagesHidden
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.agent_policy import AgentPolicy
from antiphon.reasoning.conversation import Conversation

log = logging.getLogger(__name__)

HIDDEN = ("asr", "turn_score", "queue", "first_token", "first_phrase", "tts")
BETWEEN_FAILURES = 60.0  # a model that fails twice in this time is given up


class Failover:
    def __init__(
        self, call: Call, prepared: PreparedAgent, conversation: Conversation, policy: AgentPolicy
    ) -> None:
        assert prepared.models.upstream
        self._call, self._prepared, self._upstream = call, prepared, prepared.models.upstream
        self._conversation, self._policy = conversation, policy
        self._numbers = itertools.count(1)
        greeting = None if self._conversation.history.items else prepared.agent.greeting
        self._mode: Relay | Cascade | None = self._relay(greeting)

    def _relay(self, opening: str | None) -> Relay:
        return Relay(self._call, self._prepared, self._conversation, self._policy, self._numbers, opening)

    @property
    def obeys(self) -> Collection[type[events.Event]]:
        if isinstance(self._mode, Cascade):
            return self._mode.obeys
        in_text = [events.Typed, events.ReplyRequested, events.InstructionsSet]
        return [events.CancelRequested, *in_text * self._upstream.abilities.takes_results]

    def handle(self, event: events.Event) -> None:
        if self._mode:
            self._mode.handle(event)

    def check_room(self) -> None:
        self._conversation.work.check_room()

    async def run(self) -> None:
        call, failed_at = self._call, -math.inf
        await self._conversation.start()
        call.publish(
            StagesHidden(call.clock(), HIDDEN + ("end_of_turn",) * self._upstream.abilities.owns_turns)
        )
        try:
            while isinstance(relay := self._mode, Relay):
                problem = ""
                try:
                    await relay.run()
                except* Outdated:
                    pass
                except* Exception as errors:  # the model may be the user's own object
                    problem = f"{self._upstream} failed: {_cause(errors)}"
                    log.debug("The details of its failure", exc_info=errors)
                if not problem:
                    self._mode = self._relay(relay.opening)
                    if relay.is_asked:
                        self._mode.handle(events.ReplyRequested(call.clock()))
                    continue
                if self._prepared.settings.fallback == "cascade":
                    self._report(problem, "The call goes on in the cascade.")
                    return await self._fall_back()
                if not relay.connected or call.clock() - failed_at < BETWEEN_FAILURES:
                    self._report(problem, "The call ends with an apology.")
                    return await self._give_up()
                self._report(problem, "Connecting again.")
                failed_at, self._mode = call.clock(), self._relay(self._prepared.lexicon.lines["apology"])
        finally:
            await self._conversation.close()

    def _report(self, problem: str, remedy: str) -> None:
        log.error("%s: %s. %s", self._call.id, problem.rstrip("."), remedy)
        self._call.publish(events.Failed(self._call.clock(), problem))

    async def _fall_back(self) -> None:
        call, work = self._call, self._conversation.work
        call.publish(StagesHidden(call.clock(), ()))
        self._mode = Cascade(call, self._prepared, self._conversation)
        spoken = [item for item in work.history.items if item.author not in ("status", "aside")]
        if spoken and spoken[-1].author == "caller" and not work.busy:
            call.publish(events.ReplyRequested(call.clock()))
        elif spoken or not self._prepared.agent.greeting:
            work.agenda.add(Remark(work.lines["apology"], "line"))
        call.publish(events.AgendaChanged(call.clock(), self._conversation.owed() is not None, work.busy))
        await self._mode.run()

    async def _give_up(self) -> None:
        self._mode = None
        await goodbye.say(self._call, self._prepared, self._prepared.lexicon.lines["unavailable"])
        self._call.end("upstream_failed")


def _cause(error: BaseException) -> str:
    """Never quotes what could not be read, which may hold the caller's words."""
    match error:
        case BaseExceptionGroup():
            return _cause((error.subgroup(TimeoutError) or error).exceptions[0])
        case AntiphonError():
            return str(error)
        case TimeoutError():
            return "it stalled"
        case ConnectionClosed() | EOFError():
            return "it dropped the connection"
        case OSError() | WebSocketException():
            return f"no connection: {first_line(error)}"
    return f"it sent something that could not be read ({type(error).__name__})"
