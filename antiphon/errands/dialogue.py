"""An errand's conversation with a person. Rules take the turns where a slip would cost most."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from antiphon.errands.brief import ErrandBrief
from antiphon.errands.caller_talk import CallersAnswer, CallerTalker, Quoted, invents_a_name, invents_a_number
from antiphon.errands.errand import Steered
from antiphon.errands.navigator import TICK, Navigator
from antiphon.errands.owner import Owner, OwnersAnswer, code_in_steering
from antiphon.events import Notice, ReplyRequested
from antiphon.language.digits import digit_runs
from antiphon.language.lexicon import split_words
from antiphon.models.protocols import ModelError
from antiphon.pipeline.call import Call
from antiphon.pipeline.prepared_agent import PreparedAgent
from antiphon.pipeline.secrets import resembles
from antiphon.reasoning.agenda import Remark
from antiphon.reasoning.call_work import CallWork
from antiphon.reasoning.history import Turn
from antiphon.reasoning.inbox import Entry
from antiphon.reasoning.policy import Policy
from antiphon.reasoning.script import Played, Script
from antiphon.transport.line import Line
from antiphon.voice.markers import without_markers

COMPANY_EVERY = 20.0
MOST_INTRODUCTIONS = 3  # to one person, who keeps cutting in


class Silence(Script):
    silent = True


class ErrandPolicy(Policy):
    """It has no tools: the other side is a stranger, and cannot consent for the owner."""

    talker: CallerTalker

    def __init__(
        self, call: Call, prepared: PreparedAgent, line: Line, brief: ErrandBrief, owner: Owner
    ) -> None:
        self.work = work = CallWork(call, [], prepared.lexicon)
        self.history = call.history
        self.talker = CallerTalker(
            prepared.models, self.history, call.id, brief, prepared.lexicon.lines["language"]
        )
        self.talker.holding_line = prepared.lexicon.lines["holding"]
        self.navigator = Navigator(call, line, brief, owner, work.agenda, self._answerer_changed)
        self.reached_a_person = False
        self._call, self._brief, self._owner = call, brief, owner
        self._cues, self._lexicon, self._language = brief.cues, prepared.lexicon, prepared.settings.language
        self._unanswered = ""  # what a person said before we knew that they were one
        self._introductions_left = MOST_INTRODUCTIONS
        self._code, self._just_told_code = "", False
        self._relay: Remark | None = None
        self._fields_asked: set[str] = set()
        self._reading: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._call.tasks.create_task(self._brief.prepare())
        self._call.tasks.create_task(self.navigator.run())
        self._read_ahead()
        self._update()

    def close(self) -> Sequence[Entry]:
        self._owner.close("expired")
        return ()

    def notice(self, notice: Notice) -> None:
        """An outside event is for the agent, and is never read out to a stranger."""
        self.history.add_status(self._call.secrets.mask(f"{notice.source} reports: {notice.content}"))

    def steer(self, text: str) -> None:
        if code := code_in_steering(text, self._cues, self._language, asked=self._owner.awaits_code):
            self._call.secrets.add(code)
            self._code = code
            if self._owner.awaits_code:
                self._owner.close("answered", OwnersAnswer(code, is_code=True))
        self._brief.add_note(text := self._call.secrets.mask(text))
        self._call.publish(Steered(self._call.clock(), text))
        self.history.add_status(f"{self._brief.owner} now tells you: {text}")
        if self.navigator.answerer == "person" and self.navigator.floor_is_free:
            self._call.publish(ReplyRequested(self._call.clock()))

    def say(self, text: str) -> Remark:
        self.work.agenda.add(remark := Remark(text, "line", lasting=True))
        return remark

    def take_turn(self, item_id: str, turn: Turn) -> Turn:
        if self.navigator.takes(turn.text):
            self.talker.machines_items.add(item_id)
        else:
            self.reached_a_person = True
        self._unanswered = ""
        self.navigator.take_turn(item_id, turn)
        return replace(turn, text=self._call.secrets.mask(turn.text))

    def answer(self, turn: Turn | None = None) -> Script:
        text = turn.text if turn else self._unanswered
        if self.navigator.takes(text) if turn else self.navigator.answerer != "person":
            return Silence()
        return self._by_rule(text) or self._talkers_answer(text, in_history=not turn)

    def ended(self, script: Script, played: Played) -> Played:
        heard, whole = played.heard, played.whole
        if heard.strip():
            self._unanswered = ""
            self._just_told_code = bool(self._code) and script.line == self._brief.spelt(self._code)
            if script.line.startswith(self._brief.who) and self.navigator.answerer == "person":
                self._introductions_left = 0 if whole else self._introductions_left - 1
        if whole and script.hangs_up and self.navigator.answerer == "voicemail":
            self._call.end("message_left")
        return replace(played, heard=self._call.secrets.mask(heard, unfinished=not whole))

    def _answerer_changed(self) -> None:
        navigator = self.navigator
        self._update()
        if navigator.answerer in ("hold", "person"):  # a menu's choice may have taken its place in the cache
            self._read_ahead()
        if navigator.answerer == "person":
            self._unanswered = navigator.words
            self.reached_a_person |= bool(navigator.words)
            self.talker.machines_items -= navigator.turns.keys()
            if self._cues.has("person", navigator.words):  # a greeting, so someone new
                self._introductions_left = MOST_INTRODUCTIONS
            self._call.publish(ReplyRequested(self._call.clock()))

    def _read_ahead(self) -> None:
        """A local model needs many seconds for the prompt, which a person would otherwise wait out."""
        model = self.talker.can.cache
        if not (model and self._brief.settings.prefill) or (self._reading and not self._reading.done()):
            return

        async def read() -> None:
            with suppress(ModelError):  # the reply will meet the same fault, and report it
                await model.prefill(self.talker.opening())

        self._reading = self._call.tasks.create_task(read())

    def _update(self) -> None:
        """While the agent waits for a machine or its owner, silence is no reason to check in."""
        self.talker.resting = self.navigator.answerer != "person"
        self.work.thinking = self.talker.resting or self._owner.question is not None
        self.work.changed()

    def _by_rule(self, text: str) -> Script | None:
        brief, cues, asks = self._brief, self._cues, text.endswith("?")
        if asks and cues.only_asks_to_wait(text):
            return self._move("wait", text)
        if self._introductions_left > 0:
            return Script(brief.introduction)
        if script := self._about_a_code(text):
            return script
        if asks and cues.asks_if_robot(text):
            return Script(brief.line("am_ai"))
        if self._owner.question and text and not asks and len(split_words(text)) <= 6:
            return Silence()  # "Sure, take your time."
        return None

    def _about_a_code(self, text: str) -> Script | None:
        cues, code = self._cues, self._code
        numbers = [run for run in digit_runs(text, self._language) if len(run.digits) >= 3]
        named, awaited = cues.names_a_secret(text), self._owner.awaits_code
        if (awaited or self._just_told_code or (code and named)) and cues.has("new_code", text):
            return self._ask_owner(text, secret=True)
        if self._relay and not self._relay.settled:
            return self._relay
        if code and (read_back := next((run for run in numbers if resembles(run.digits, code)), None)):
            if len(split_words(text[read_back.end :])) > 4 and code in read_back.digits:
                return None
            right = code.endswith(read_back.digits) or code in read_back.digits
            if not right and code.startswith(read_back.digits) and not text.endswith("?"):
                return Silence()  # the rest is coming
            return Script(self._brief.line("code_right") if right else self._brief.spelt(code))
        sent = cues.has("sent", text)
        wanted = named and not numbers and (sent or "?" in text or cues.has("wants", text))
        if code and (wanted or (self._just_told_code and cues.has("again", text))):
            return Script(self._brief.spelt(code))
        if wanted and awaited:
            return Script(self._brief.line("awaiting_owner"))
        if wanted and (sent or not cues.has("code", self._brief.errand.context)):
            return self._ask_owner(text, secret=True)
        return None

    def _talkers_answer(self, text: str, *, in_history: bool) -> Script:
        request = self.talker.request(None if in_history else self._call.secrets.mask(text))
        if self.talker.can.small:
            request = replace(request, grammar=f"root ::= {self._allowed_replies(text)}")
        known = " ".join(
            [self._brief.owner, self._brief.facts, *(item.text for item in self.history.items), text]
        )

        def label_for(sentence: str) -> str:
            if self._lexicon.is_farewell(sentence) and "?" not in text:
                return "done"  # it has said goodbye, and must not stay on the line
            gives_up = "?" in text and self._cues.has("ignorance", sentence)
            is_lost = self.talker.can.small and (gives_up or invents_a_name(sentence, known))
            return "ask" * (is_lost or invents_a_number(sentence, known, self._language))

        async def move(label: str) -> Script:
            brief, may_know = self._brief, label == "ask" and not self._cues.names_a_secret(text)
            if may_know and (note := await brief.adviser.note_for(text, brief.errand.context)):
                return Quoted(brief.line("owners_note", note=without_markers(note)))
            return self._move(label, text)

        return CallersAnswer(self.talker, request, label_for, move)

    def _allowed_replies(self, text: str) -> str:
        """Left free, a small model would give the clerk's name as the client's, or hang up on a question."""
        if self._cues.asks_whose_name(text):
            replies = [f"say: {self._brief.line('name_is', person=name)}" for name in self._brief.names]
            replies += [] if self._brief.named_owner else ["ask"]
            return " | ".join(json.dumps(reply, ensure_ascii=False) for reply in replies)
        may_end = not self._owner.question and ("?" not in text or self._cues.has("anything_else", text))
        sentence = r'"say: " ([^\n.?!] | "Dr." | "Mr." | "Ms." | "St.")+ [.?!]'
        return f'{sentence} | "ask" | "code" | "wait"' + ' | "done"' * may_end

    def _move(self, label: str, text: str) -> Script:
        brief = self._brief
        if label == "wait":
            return Script(brief.line("will_hold"), effect=lambda: self.navigator.judge("hold"))
        if self._owner.question:
            return Script(brief.line("awaiting_owner"))
        if label == "code" and self._code:
            return Script(brief.spelt(self._code))
        if label in ("ask", "code"):
            return self._ask_owner(text, secret=label == "code" or self._cues.names_a_secret(text))
        if self.talker.can.small:  # it forgets what it was to find out
            said = " ".join(i.text for i in self.history.items if i.id not in self.talker.machines_items)
            for name, description in brief.errand.fields.items():
                if name not in self._fields_asked and not set(split_words(name)) & set(
                    split_words(said + text)
                ):
                    line = brief.line("find_out", thing=description or name.replace("_", " "))
                    return Script(line, effect=lambda: self._fields_asked.add(name))  # noqa: B023
        return Script(brief.line("thanks"), hangs_up=True)

    def _ask_owner(self, text: str, *, secret: bool) -> Script:
        def ask() -> None:
            if secret:
                self._code = ""
            if self._relay:
                self._relay.settled = True
            self._call.tasks.create_task(self._await_owner(self._owner.ask(text, secret=secret)))
            self._update()

        return Script(self._brief.line("asking_owner"), effect=ask)

    async def _await_owner(self, pending: "asyncio.Future[OwnersAnswer | None]") -> None:
        brief, navigator = self._brief, self.navigator
        while not (await asyncio.wait([pending], timeout=COMPANY_EVERY))[0]:
            lull = self._call.clock() - self.work.last_spoke > COMPANY_EVERY / 2
            if lull and navigator.answerer == "person" and navigator.floor_is_free:
                self.say(brief.line("awaiting_owner")).lasting = False
        self.work.agenda.supersede()
        if pending.cancelled():
            return
        while navigator.answerer != "person" and not navigator.sounds.silent_for(2):  # noqa: ASYNC110
            await asyncio.sleep(TICK)
        if not (answer := pending.result()):
            text = brief.line("no_reply")
        elif answer.is_code:
            self._code, text = answer.text, brief.spelt(answer.text)
        else:
            text = brief.line("owner_says", answer=without_markers(answer.text))
        self._relay = self.say(text)
        self._update()
