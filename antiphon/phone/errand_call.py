"""Conducts one outbound call, from the first ring to the report."""

import asyncio
from dataclasses import replace

from antiphon.errands.brief import ErrandBrief
from antiphon.errands.dialogue import ErrandPolicy
from antiphon.errands.errand import Errand, OwnerAsked, Report
from antiphon.errands.navigator import TICK
from antiphon.errands.owner import Owner, checked_text
from antiphon.errors import AntiphonError
from antiphon.language.cards import Cards
from antiphon.phone.lines import hang_up_when_over
from antiphon.pipeline.call import Call, Mode
from antiphon.pipeline.cascade import Cascade
from antiphon.pipeline.listening.timing_meter import TimingMeter
from antiphon.pipeline.prepared_agent import PreparedAgent
from antiphon.pipeline.switchboard import Switchboard
from antiphon.reasoning.conversation import Conversation
from antiphon.reasoning.judge import Test, odds_of_yes
from antiphon.transport.line import Line, LineOutcome

LONGEST_ANNOUNCEMENT = 10.0
ENDINGS: dict[str, tuple[LineOutcome, str]] = {
    "message_left": ("voicemail", "Voicemail answered, and a message was left."),
    "message_cut": ("voicemail", "Voicemail answered, and cut the message short."),
    "mailbox_full": ("voicemail", "Voicemail answered, but takes no messages."),
    "hold_budget": ("failed", "Nobody came to the phone within the hold budget."),
    "menu_loop": ("failed", "The menus went round in a circle."),
    "not_in_service": ("failed", "An announcement said that the call cannot be put through."),
    "error": ("failed", "The call broke off with an error."),
}


class ErrandCall:
    def __init__(self, switchboard: Switchboard, call: Call, line: Line, errand: Errand) -> None:
        self._switchboard, self._call, self._line, self._errand = switchboard, call, line, errand
        self._owner = Owner(call, switchboard.settings)
        self._dialogue: ErrandPolicy | None = None

    @property
    def question(self) -> OwnerAsked | None:
        return self._owner.question

    @property
    def goal(self) -> str:
        return self._errand.goal

    @property
    def is_with_a_person(self) -> bool:
        return bool(self._dialogue and self._dialogue.navigator.answerer == "person")

    def check_connected(self) -> None:
        if not (self._live() and self._line.answered):
            raise AntiphonError("The call is not connected")

    def check_with_a_person(self) -> None:
        self.check_connected()
        if not self.is_with_a_person:
            raise AntiphonError("No person is on the line yet")

    def say(self, text: str) -> None:
        if self._dialogue:
            self._dialogue.say(text)

    async def odds(self, test: Test, case: str) -> float:
        request = replace(test.request(case, self._call.id), role="reasoner")  # the reply comes first
        return await odds_of_yes(self._judge, request)

    async def run(self) -> Report:
        """However the call goes, the line is hung up and there is a report."""
        call = self._call
        try:
            async with self._switchboard.answer(call, self._make_mode, self._conclude):
                call.tasks.create_task(self._keep_time())
                await hang_up_when_over(call, self._line)
        except AntiphonError as error:
            call.end("error")
            await self._conclude(str(error))
        finally:
            await self._line.hang_up()
        return self._result

    async def _conclude(self, problem: str = "") -> None:
        await self._line.hang_up()
        if (task := asyncio.current_task()) and not task.cancelling():
            self._result = await self._report(problem)
            self._call.info.summary = (
                Cards(self._switchboard.settings.language).read("", self._result.summary, " ").masked
            )

    def answer(self, question_id: str, text: str) -> None:
        self._owner.answer(question_id, text)

    def steer(self, text: str) -> None:
        self._live().steer(checked_text(text, "An instruction"))

    async def transfer(self, target: str) -> None:
        """If it is refused, raises AntiphonError, and the agent goes on with the call."""
        self.check_connected()
        to_a_person = await self._announce("transferring")
        try:
            await self._line.transfer(target)
        except AntiphonError:
            if to_a_person and not self._call.ended.is_set():
                self.say(self._brief.line("not_transferred"))
            raise

    async def _keep_time(self) -> None:
        await asyncio.sleep(self._switchboard.settings.max_outbound_seconds - self._call.clock())
        await self._announce("time_limit")
        self._call.end("time_limit")

    async def _announce(self, line: str) -> bool:
        """Says one of the fixed lines, unless a machine would be its only hearer."""
        if not (dialogue := self._dialogue) or dialogue.navigator.answerer != "person":
            return False
        remark, since = dialogue.say(self._brief.line(line)), self._call.clock()
        while not remark.settled and self._call.clock() - since < LONGEST_ANNOUNCEMENT:  # noqa: ASYNC110
            await asyncio.sleep(TICK)
        remark.settled = True
        return True

    def _live(self) -> ErrandPolicy:
        if not self._dialogue or self._call.ended.is_set():
            raise AntiphonError("The call is not in progress")
        return self._dialogue

    def _make_mode(self, call: Call, prepared: PreparedAgent) -> Mode:
        prepared = replace(prepared, agent=replace(prepared.agent, greeting=None))
        self._judge = prepared.models.reasoner or prepared.models.talker
        self._brief = ErrandBrief(self._errand, call, prepared)
        self._dialogue = ErrandPolicy(call, prepared, self._line, self._brief, self._owner)
        TimingMeter(call)
        return Cascade(call, prepared, Conversation(self._dialogue.work, prepared.models, self._dialogue))

    async def _report(self, problem: str) -> Report:
        call, end, dialogue = self._call, self._line.end, self._dialogue
        assert end
        reason = call.info.end_reason
        outcome, summary = ENDINGS.get(reason, (end.outcome, end.detail))
        if outcome == "completed" and dialogue and dialogue.navigator.answerer == "voicemail":
            outcome, summary = ENDINGS["message_cut"]
        transcript = [("agent" if who == "agent" else "them", text) for who, text in call.info.transcript]
        met: bool | None = None if reason == "error" else False
        fields = dict.fromkeys(self._errand.fields)
        if dialogue and dialogue.reached_a_person and outcome != "voicemail":
            met, written, fields = await self._brief.adviser.report(self._errand, transcript)
            summary = f"{written} {summary}".strip() or "A person answered, but no summary could be written."
        summary = problem or summary or f"Nobody was reached: {reason.replace('_', ' ')}."
        return Report(outcome, reason, end.sip_code, met, summary, fields, tuple(transcript))
