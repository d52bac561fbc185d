"""What a caller's turn does to the work: consent, a refusal, a cancellation, or a hand-off."""

from dataclasses import replace
from typing import Any

from antiphon.events import Notice
from antiphon.language.lexicon import split_words
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.agreement import Verdict, apart, verdict_on
from antiphon.reasoning.amendments import reply_to_dictation
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.consent import MOST_ASKS, ReadBack
from antiphon.reasoning.history import Turn
from antiphon.reasoning.inbox import CALLER, Entry
from antiphon.reasoning.judge import Judge
from antiphon.reasoning.reasoner import Reasoner
from antiphon.reasoning.script import Script
from antiphon.reasoning.tasks import Task
from antiphon.reasoning.tools import words_of

SAID_NO = "They said no."
ANSWERED = "The voice assistant has replied to this. Call a tool if it needs one, and otherwise do nothing."
AGREED = "They said this to a read-back, and the action has been run. Only their question is left to answer."
UNDECIDED = "They said this to a read-back, which will be asked again unless you propose a changed action."


class Dispatcher:
    def __init__(self, work: CallWork, reasoner: Reasoner, judge: Judge) -> None:
        self._work, self._reasoner, self._judge = work, reasoner, judge
        self._unanswered: dict[str, Turn] = {}
        self._answering: dict[str, Turn] = {}
        self._asked = False  # the caller has heard the reasoner ask something, so their next turn is for it
        self._was_asked = False

    def add_turn(self, item_id: str, turn: Turn) -> None:
        self._unanswered[item_id] = turn
        lexicon = self._work.lexicon
        if not (lexicon.is_farewell(turn.text) or lexicon.is_backchannel(turn.text)):
            for remark in self._work.agenda.remarks:
                remark.settled |= remark.hangs_up  # they have more to say

    def answering(self) -> None:
        """The turns so far are getting their reply."""
        self._answering, self._unanswered, self._was_asked = self._unanswered, {}, self._asked

    def forget(self, item_id: str) -> None:
        self._unanswered.pop(item_id, None)
        self._answering.pop(item_id, None)
        inbox = self._work.inbox
        inbox.entries = [entry for entry in inbox.entries if entry.item_id != item_id]

    def withdraw(self, item_id: str) -> None:
        self._asked = self._was_asked
        self.forget(item_id)
        self._reasoner.withdraw(item_id)

    def heard(self, script: Script) -> None:
        """The caller has heard some or all of it."""
        self._asked |= script.author == "reasoner" and script.words.endswith("?")
        if script.author == "talker":
            self._work.subject = None

    def by_rule(self, latest: Turn | None) -> Script | None:
        """The reply in the plain cases, which need no model. It has no effect until it is committed."""
        work, lexicon, lines = self._work, self._work.lexicon, self._work.lines
        if not (turn := self._whole_turn(latest)):
            return None
        if work.halted_at >= turn.started and (lexicon.is_stop(turn.text) or lexicon.is_cancel(turn.text)):
            (heeded := Script()).silent = True  # that it has stopped is on the agenda
            return heeded
        question = work.consent.question
        if question and self._agrees(turn):
            if work.consent.could_grant(turn):
                return Script(lines["acknowledge"], "aside", effect=lambda: work.consent.grant(turn))
            return question if question.starts < MOST_ASKS else self._decline(question.task)
        if script := reply_to_dictation(work, turn.text, latest.text if latest else ""):
            return script
        # "Cancel it" may be a yes to "Shall I cancel your booking?".
        of_cancelling = question and question.asks and lexicon.cancels.within(split_words(question.words))
        if question and question.asks and lexicon.is_no(turn.text):
            return self._refuse(question.task)
        if (question or work.at_work or self._cancellable()) and lexicon.is_cancel(turn.text):  # noqa: SIM102
            if not of_cancelling:
                return Script(lines["too_late" if self._too_late() else "cancelled"], effect=self.cancel_work)
        asks = turn.text.endswith("?")
        if question and question.asks and (self._reasoner.overhears or not asks):  # noqa: SIM102
            if (
                question.agreed or question.unjudged or apart(turn.text, lexicon)[0]
            ):  # or it is only a question
                return Script(lines["acknowledge"], "aside", effect=lambda: self._weigh(question, turn))
        if (question or self._asked) and not asks:
            return Script(lines["acknowledge"], "aside", effect=self.hand_off)
        return None

    def hung_up(self) -> None:
        """A yes that had no time for its reply still counts."""
        consent, turn = self._work.consent, self._whole_turn(None)
        if turn and (question := consent.question) and consent.could_grant(turn):
            if self._agrees(turn):
                self._work.tasks.start(question.task)
            else:
                self._weigh(question, turn, gone=True)

    def hand_off(self, label: str = "", context: str = "", **marks: Any) -> None:
        work, question = self._work, self._work.consent.question
        answers = self._asked or "refuses" in marks or bool(question and question.asks and not label)
        self._asked, work.subject = False, None
        work.dictation.moved_on()
        if not self._reasoner.overhears:
            work.consent.decline_asked("The caller said something else instead of yes.")
        for text in work.agenda.supersede():
            work.note_unheard(text)
        for entry in self._entries(context, label=label, answers=answers, **marks):
            work.consent.wait_for_the_reasoner()
            self._reasoner.take_turn(entry)

    def overhear(self, reply: Script) -> None:
        """The talker has answered, but what it made of the turn does not bind the reasoner."""
        self._work.dictation.moved_on()
        if self._reasoner.overhears:
            for entry in self._entries(ANSWERED, overheard=reply):
                self._reasoner.take_turn(entry)

    def _entries(self, context: str, **marks: Any) -> list[Entry]:
        now, find = self._work.clock(), self._work.history.find
        return [
            Entry(
                Notice(now, CALLER, "text" if turn.typed else "voice", turn.text, context),
                item_id,
                images=item.images if (item := find(item_id)) else (),
                **marks,
            )
            for item_id, turn in self._answering.items()
        ]

    def _weigh(self, question: ReadBack, turn: Turn, *, gone: bool = False) -> None:
        work, task = self._work, question.task
        turn = replace(turn, text=f"{question.agreed.text} {turn.text}") if question.agreed else turn
        work.follow_ups.pop(task, None)
        first = question.unjudged

        async def agrees() -> bool:
            verdict = await verdict_on(self._judge, work.lexicon, question.words, turn.text)
            if first and verdict.startswith("yes"):  # the rest may be only an "okay" to "One moment"
                alone = await verdict_on(self._judge, work.lexicon, question.words, first)
                verdict = verdict if alone.startswith("yes") else "doubt"
            if verdict == "yes_and_question":
                for entry in self._entries(AGREED, follows=task):
                    rest = replace(entry.notice, content=apart(turn.text, work.lexicon)[1])
                    work.follow_ups[task] = replace(entry, notice=rest)
            elif verdict != "yes":
                question.agreed = None
                self._not_a_yes(task, verdict)
            return verdict in ("yes", "yes_and_question")

        work.consent.weigh(turn, agrees, gone=gone)

    def _not_a_yes(self, task: Task, verdict: Verdict) -> None:
        work = self._work
        if verdict == "no":
            work.tasks.decline(task, "The caller said something else instead of yes.")
            if self._reasoner.overhears:
                self.hand_off(refuses=task)
            else:
                work.agenda.add(Remark(work.lines["declined"], "line", lasting=True))
        elif self._reasoner.overhears and verdict == "question":
            self.hand_off(context=UNDECIDED)
        elif self._reasoner.overhears:
            for entry in self._entries(UNDECIDED, overheard=Script(), answers=True):
                work.consent.wait_for_the_reasoner()
                self._reasoner.take_turn(entry)

    def cancel_work(self) -> None:
        self._asked, self._work.dictation.awaited = False, None
        self._reasoner.stop_thinking()
        for task in self._cancellable():
            self._work.tasks.cancel(task)
        self._work.agenda.supersede()

    def _whole_turn(self, latest: Turn | None) -> Turn | None:
        turns = [*self._unanswered.values(), *([latest] if latest else [])]
        if not turns:
            return None
        return replace(turns[-1], text=" ".join(turn.text for turn in turns), started=turns[0].started)

    def _agrees(self, turn: Turn) -> bool:
        if not (question := self._work.consent.question) or question.unjudged:
            return False
        text = f"{question.agreed.text} {turn.text}" if question.agreed else turn.text
        return self._work.lexicon.is_yes(text, to=words_of(question.task.tool.name)[0])

    def _decline(self, task: Task) -> Script:
        work, why = self._work, "The caller did not confirm it."
        return Script(work.lines["declined"], effect=lambda: work.tasks.decline(task, why))

    def _refuse(self, task: Task) -> Script:
        work = self._work

        def effect() -> None:
            work.tasks.decline(task, SAID_NO)
            script.line = work.dictation.after_refusal(task)

        return (script := Script(work.lines["declined"], effect=effect))

    def _cancellable(self) -> list[Task]:
        """What "cancel that" stops. A timer counts only while it is what was last spoken of."""
        work, subject = self._work, self._work.subject
        tasks = work.running + work.tasks.having("awaiting_consent")
        return tasks or ([subject] if subject and subject.status == "running" else [])

    def _too_late(self) -> bool:
        """Whether a write cannot be stopped, or is done and has yet to be reported."""
        waiting = self._work.inbox.entries + self._reasoner.unspoken.entries
        return any(e.task and e.task.is_write and e.task.status == "done" for e in waiting) or any(
            task.runner and not task.tool.stoppable for task in self._cancellable()
        )
