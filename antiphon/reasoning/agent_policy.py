"""The policy of an agent that has been called: a talker, with a reasoner behind it."""

import asyncio
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import takewhile

from antiphon.events import Consulted, Notice
from antiphon.models.protocols import Message, Request, ToolSpec
from antiphon.models.registry import Models
from antiphon.reasoning.agreement import ANSWERS, FURTHER_QUESTIONS, has_question
from antiphon.reasoning.answers import Answer, Backing, CheckedAnswer, RoutedAnswer
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.client_functions import FunctionAnswer
from antiphon.reasoning.dispatcher import Dispatcher
from antiphon.reasoning.forms.form_reasoner import FormReasoner
from antiphon.reasoning.forms.wording import Wording
from antiphon.reasoning.history import Item, Turn
from antiphon.reasoning.inbox import Entry
from antiphon.reasoning.judge import Judge
from antiphon.reasoning.knowledge.index import Index
from antiphon.reasoning.knowledge.passages import Passage
from antiphon.reasoning.knowledge.recall import Recall
from antiphon.reasoning.outside_events import OutsideEvents
from antiphon.reasoning.policy import Policy
from antiphon.reasoning.progress import ABOUT_THE_WORK, progress_if_asked
from antiphon.reasoning.reasoner import Reasoner
from antiphon.reasoning.remote_reasoner import RemoteReasoner
from antiphon.reasoning.reply_options import ReplyOptions
from antiphon.reasoning.routing import ANY_TASK, Routes
from antiphon.reasoning.script import Played, Script
from antiphon.reasoning.steps import Steps
from antiphon.reasoning.talker import ROOMY_CAP, Talker
from antiphon.reasoning.tool_reasoner import ToolReasoner
from antiphon.reasoning.truth import ABOUT_US, OVERCLAIMS, Truth
from antiphon.reasoning.voiced_answer import VoicedAnswer


class AgentPolicy(Policy):
    def __init__(
        self, work: CallWork, models: Models, instructions: str, style: str, knowledge: Index | None = None
    ) -> None:
        self.history = work.history
        self.work, self._models, self._style = work, models, style
        self._last_script = Script()
        self._running: list[asyncio.Task[None]] = []
        self.talker = Talker(models, self.history, work.call.id, None)
        self.talker.holding_line = work.lines["holding"]
        work.recall = self.talker.recall = Recall(knowledge, self._consulted) if knowledge else None
        has_work = work.tools or knowledge or work.tasks.all  # the last, from the agent before this one
        reasons = bool(models.reasoner and (has_work or models.reasoner_was_chosen))
        self._judge = Judge(models.reasoner or models.talker, work.call.id)
        self._truth = Truth(work, self._judge, has_reasoner=reasons or bool(models.remote_agents))
        self._reasoner: Reasoner | None = None
        if model := models.reasoner:
            work.tasks.steps_for = lambda task: Steps(work, model, task).carry_out
        if models.remote_agents:
            self._reasoner = RemoteReasoner(work, models.remote_agents)
        elif models.reasoner and reasons and models.reasoner_can.takes_grammar:
            wording = Wording(work, models.reasoner, self._truth, self.talker.with_note)
            self._reasoner = FormReasoner(work, models.reasoner, self._truth, wording)
        elif models.reasoner and reasons:
            self._reasoner = ToolReasoner(work, models.reasoner, self._truth)
        self.specs = [tool.spec for tool in work.tools if not models.remote_agents] if self._reasoner else []
        if self._reasoner and not (self.specs or isinstance(self._reasoner, FormReasoner)):
            self.specs = [ANY_TASK]
        self.dispatcher = Dispatcher(work, self._reasoner, self._judge) if self._reasoner else None
        self._outside = OutsideEvents(work, self.dispatcher, models.reasoner)
        self.instructions = instructions
        self.configure(self.talker.options)
        self.instruct(instructions)

    def _consulted(self, passages: list[Passage]) -> None:
        self.work.publish(Consulted(self.work.clock(), tuple(passage.source for passage in passages)))

    def instruct(self, instructions: str) -> None:
        self.instructions = instructions
        self._brief_talker()
        if self._reasoner:
            self._reasoner.instructions = instructions

    def configure(self, options: ReplyOptions) -> None:
        """A local talker chooses among a client's functions as it does among the agent's tools."""
        specs = [
            *(self.specs if options.in_conversation else ()),
            *(options.functions if self.talker.can.takes_grammar else ()),
        ]
        has_reasoner = bool(self._reasoner) and options.in_conversation
        self.talker.options = options
        self.talker.routes = Routes(specs, has_reasoner=has_reasoner) if specs or has_reasoner else None
        self._brief_talker()

    def _brief_talker(self) -> None:
        options = self.talker.options
        ours_speaks = not (options.text_only or self._models.talker_can.speaks)  # only it can read markers
        style = self._style if ours_speaks else self.work.lines["language"]
        instructions = self.instructions if options.instructions is None else options.instructions
        self.talker.instructions = f"{instructions}\n{style}".strip()

    def openings(self) -> list[Request]:
        """The prompts, beside the talker's, that a local model should have read before any call."""
        # An agent that is made for each call has no tools yet.
        tests = [ABOUT_US] * self.talker.can.small + [OVERCLAIMS, ANSWERS, FURTHER_QUESTIONS] * bool(
            self._models.reasoner
        )
        requests = [test.request() for test in tests]
        if isinstance(self._reasoner, FormReasoner):
            requests += [*self._reasoner.openings(), ABOUT_THE_WORK.request(), self.talker.request("")]
        return requests

    def start(self) -> None:
        if self._reasoner:
            jobs = self._reasoner.run(), self.work.keep_the_caller_company()
            self._running = [self.work.scope.create_task(job) for job in jobs]

    def stop(self) -> Sequence[Entry]:
        """For another agent to take over. Returns what the caller has yet to be told."""
        for task in self._running:
            task.cancel()
        if not self._reasoner:
            return ()
        self._reasoner.stop_thinking()
        return self._reasoner.unspoken.entries

    def close(self) -> Sequence[Entry]:
        if self.dispatcher:
            self.dispatcher.hung_up()
        return self._reasoner.unspoken.entries if self._reasoner else ()

    def notice(self, notice: Notice) -> None:
        self._outside.take(notice)

    def ended(self, script: Script, played: Played) -> Played:
        self._last_script = script
        return played

    def answer(self, turn: Turn | None = None) -> Script:
        """The reply to a turn that is not in the history yet, or else to those that are. It has no effect."""
        talker, dispatcher, lines = self.talker, self.dispatcher, self.work.lines
        options, routes = talker.options, talker.routes
        voiced = self._models.talker_can.speaks and not options.text_only
        if not (turn or self._sees) and any(item.images for item in self._unanswered):
            return Script(lines["cannot_see"])
        if not routes:
            request = self._request(talker, turn, voiced=voiced)
            checked = talker.can.small and not voiced
            return CheckedAnswer(talker, request, self._truth) if checked else Answer(talker, request)
        if dispatcher and options.in_conversation and (script := dispatcher.by_rule(turn)):
            if script.author == "aside":  # the talker is shown the label that it last chose for this work
                labels = [item.label for item in self.history.items if item.label in routes.labels]
                script.label = labels[-1] if labels else ""
            return script
        request = self._request(talker, turn)
        backing = Backing(self._truth, lines["acknowledge"], partial(has_question, lexicon=self.work.lexicon))
        if dispatcher and options.in_conversation:
            backing = replace(backing, hand_off=dispatcher.hand_off, overhear=dispatcher.overhear)
            if talker.can.small:
                backing = replace(backing, progress=partial(progress_if_asked, self.work, self._judge))
        if options.functions and talker.can.takes_grammar:
            items = [*(options.context or self.history.items), *([Item("caller", turn.text)] if turn else [])]
            expected = self._expected_functions(items[-1].text if items else "")
            return FunctionAnswer(talker, request, backing, self.work, items, expected)
        if not voiced:
            return RoutedAnswer(talker, request, backing)
        unrouted = copy(talker)
        unrouted.routes = None
        answer = VoicedAnswer(talker, request, backing)
        return answer.spoken_for(self._request(unrouted, turn, voiced=True))

    @property
    def _sees(self) -> bool:
        return self.talker.can.sees or bool(self._reasoner and self._models.reasoner_can.sees)

    @property
    def _unanswered(self) -> Iterator[Item]:
        return takewhile(lambda item: item.author in ("caller", "status"), reversed(self.history.items))

    def _request(self, talker: Talker, turn: Turn | None, *, voiced: bool = False) -> Request:
        request = talker.request(turn.text if turn else None)
        if turn and turn.audio:
            request = replace(
                request, messages=(*request.messages[:-1], Message("user", "", audio=turn.audio))
            )
        return replace(request, voiced=True, max_tokens=ROOMY_CAP) if voiced else request

    def _expected_functions(self, words: str) -> tuple[ToolSpec, ...]:
        options, last = self.talker.options, self._last_script
        if options.must_call:
            return options.functions
        unfinished = last.unfinished if isinstance(last, FunctionAnswer) and not words.endswith("?") else ()
        return tuple(spec for spec in unfinished if spec in options.functions)
