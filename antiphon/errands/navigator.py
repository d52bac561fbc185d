"""Judges who is on the line, and deals with every machine until a person speaks.

The floor still takes each turn, but a machine's turns get no reply. They gather here, and are acted on
once enough silence has followed them.
"""

import asyncio
import re
from collections.abc import Callable

from antiphon.errands.brief import ErrandBrief
from antiphon.errands.errand import Answerer, AnswererJudged, KeysSent
from antiphon.errands.menus import MenuLoop, Menus
from antiphon.errands.owner import Owner
from antiphon.errands.sounds import Sounds
from antiphon.errors import AntiphonError
from antiphon.events import Event, Failed, FloorChanged, Joining, SecretSpoken
from antiphon.language.cards import MASK
from antiphon.pipeline.call import Call
from antiphon.reasoning.agenda import Agenda, Remark
from antiphon.reasoning.history import Turn
from antiphon.transport.line import Line

TICK = 0.1
# Seconds of silence that end each thing.
AFTER_QUESTION, AFTER_GREETING, AFTER_ANNOUNCEMENT, AFTER_MENU, WITHOUT_BEEP = 0.7, 1.2, 2.0, 2.5, 4.0
SILENT_ANSWER, MUSIC, AFTER_BEEP, STALE = 2.0, 3.0, 0.4, 8.0
LONG_GREETING = 16  # words
MOST_TURNS = 40


class Navigator:
    def __init__(
        self,
        call: Call,
        line: Line,
        brief: ErrandBrief,
        owner: Owner,
        agenda: Agenda,
        on_change: Callable[[], None],
    ) -> None:
        self.answerer: Answerer | None = None
        self.turns: dict[str, Turn] = {}  # by item, those not yet acted on
        self.sounds = Sounds(call.clock)
        self.floor_is_free, self._is_joined = True, False
        self._call, self._line, self._brief, self._cues = call, line, brief, brief.cues
        self._agenda, self._on_change = agenda, on_change
        self._owner, self._menus = owner, Menus(brief, owner)
        self._since = self._acted_at = 0.0  # the answer or the last sound of a voice; our last move
        self._held = 0.0
        self._turns_with_person = 0
        self._message: Remark | None = None
        call.taps.append(self.sounds)
        call.subscribe(self._read)

    @property
    def words(self) -> str:
        """A pause after a key ends its option, though ASR may write no full stop."""
        return " ".join(re.sub(r"(?<=\d)$", ".", turn.text) for turn in self.turns.values())

    def takes(self, text: str) -> bool:
        """Whether a turn is a machine's. Once a person is there, that takes more: they may say anything."""
        if self.answerer != "person":
            return True
        cues = self._cues
        waits = cues.only_asks_to_wait(text)
        if text.endswith("?"):
            return False
        if self._turns_with_person == 0 and (verdict := cues.answerer(text)) in ("screener", "menu", "hold"):
            return verdict != "hold" or waits or cues.has("hold", text)
        return waits or cues.has("tone", text) or any(option.keys for option in cues.options(text))

    def take_turn(self, item_id: str, turn: Turn) -> None:
        self._since = turn.last_sound
        if not self.takes(turn.text):
            self._turns_with_person += 1
            return self.sounds.note_background()
        greets = self._cues.has("person", turn.text) and self._cues.answerer(turn.text) == "person"
        if greets and self._menus.awaits_owner:  # the menu gave up waiting, and put us through
            self._owner.close("superseded")
            self._forget()
        # The end of a menu may still be arriving after we have made our choice.
        if self.answerer != "menu" or turn.last_sound > self._acted_at + AFTER_QUESTION:
            self.turns = dict([*self.turns.items(), (item_id, turn)][-MOST_TURNS:])
        verdict = self._cues.answerer(self.words)
        if self.answerer == "person":
            self.judge(verdict if verdict and verdict != "person" else "hold")
        elif verdict and verdict != "person" and self._line.answered:
            self.judge(verdict)

    def judge(self, answerer: Answerer) -> None:
        if answerer != self.answerer:
            self.answerer = answerer
            self._call.publish(AnswererJudged(self._call.clock(), answerer))
            self._on_change()

    async def run(self) -> None:
        while not self._call.ended.is_set():
            await asyncio.sleep(TICK)
            if self._is_joined:
                continue
            self._held += TICK * (self.answerer != "person" and self._line.answered)
            if self._held > self._brief.settings.hold_budget:
                self._call.end("hold_budget")
            elif self.answerer == "menu" and self._menu_is_over():
                await self._answer_menu()
            elif self.floor_is_free:
                self._step(self._call.clock() - self._since)

    def _read(self, event: Event) -> None:
        if isinstance(event, FloorChanged):
            self.floor_is_free = event.holder == "nobody"
        elif isinstance(event, Joining):
            self._is_joined = event.step == "joined"

    def _step(self, quiet: float) -> None:
        words, cues, sounds = self.words, self._cues, self.sounds
        if not self._turns_with_person and cues.has("not_in_service", words) and quiet > AFTER_GREETING:
            return self._call.end("not_in_service")
        if not self._line.answered:
            self._since = self._call.clock() if not words else self._since
            sounds.tone = None
            return self._forget() if quiet > STALE else None
        verdict = cues.answerer(words) if words else None
        if self._line.state == "held" or (quiet > MUSIC and sounds.sustained_for(MUSIC) and sounds.lingering):
            self._forget()
            return self.judge("hold")
        if self._heed_tone(verdict) or self.answerer == "person":
            return None
        if verdict in ("person", None) and (words or self.answerer != "voicemail"):
            return self._look_for_person(words, quiet)
        self.judge(verdict or "voicemail")
        if self.answerer == "voicemail":
            self._leave_message(ready=quiet > WITHOUT_BEEP)
        elif verdict == "screener" and quiet > AFTER_GREETING and not sounds.lingering:
            self._say(Remark(self._brief.introduction, "line"))
        elif quiet > (STALE if verdict == "menu" else AFTER_ANNOUNCEMENT):
            self._forget()
        return None

    def _heed_tone(self, verdict: Answerer | None) -> bool:
        """Whether a beep or ringing has just ended, and settles what to do."""
        tone, now = self.sounds.tone, self._call.clock()
        if not tone or now - tone.ended < AFTER_BEEP:
            return tone is not None
        self.sounds.tone = None
        if self.sounds.sustained_for(AFTER_BEEP) and self.sounds.lingering:
            return False  # a note in music
        if self.answerer == "voicemail" or verdict == "voicemail":
            self._leave_message(ready=True)
        elif (
            self._since > tone.ended or self._turns_with_person > 1 or verdict in ("screener", "menu", "hold")
        ):
            return False
        elif tone.may_be_ringing:
            self._forget()
            self.judge("hold")
        elif self.words or self.answerer in (None, "person"):
            self._leave_message(ready=True)
        return True

    def _look_for_person(self, words: str, quiet: float) -> None:
        if not words:
            if (
                self.answerer is None and quiet > SILENT_ANSWER and self.sounds.silent_for(SILENT_ANSWER)
            ) or (self.answerer is None and quiet > STALE):
                self.judge("person")
            return
        unsure = len(words.split()) > LONG_GREETING or self.answerer in ("voicemail", "menu")
        needed = AFTER_QUESTION if words.endswith("?") else AFTER_ANNOUNCEMENT if unsure else AFTER_GREETING
        if quiet > needed and not self.sounds.lingering:
            self.sounds.note_background()
            self._message = None
            self.judge("person")
            self._forget()

    def _leave_message(self, *, ready: bool) -> None:
        self.judge("voicemail")
        if self._cues.has("mailbox_full", self.words):
            self._call.end("mailbox_full")
        elif self._message and self._message.settled:
            self._call.end("message_cut")
        elif ready and not self._message:
            self._message = Remark(self._brief.message, "line", hangs_up=True)
            self._say(self._message)

    def _menu_is_over(self) -> bool:
        paused = self.floor_is_free and self._call.clock() - self._since > AFTER_MENU
        return bool(self.turns) and (
            self._menus.has_repeated(self.words) or (paused and self._menus.asks(self.words))
        )

    async def _answer_menu(self) -> None:
        heard = self.words
        try:
            choice = await self._menus.choose(heard)
        except MenuLoop:
            return self._call.end("menu_loop")
        if self.answerer != "menu" or not self._menus.asks(self.words):
            return None
        if not choice:
            return self._forget()
        self._menus.chose(choice)
        if not choice.keys:
            return self._say(Remark(choice.label, "line"))
        self._forget()
        call, began, private = self._call, self._call.clock(), choice.private or len(choice.keys) > 3
        try:
            await self._line.press(choice.keys)
        except AntiphonError as error:
            return call.publish(Failed(call.clock(), f"Keys could not be sent: {error}"))
        self._acted_at = began
        call.publish(KeysSent(call.clock(), MASK if private else choice.keys))
        return call.publish(SecretSpoken(call.clock(), began)) if private else None

    def _say(self, remark: Remark) -> None:
        self._forget()
        self._agenda.add(remark)

    def _forget(self) -> None:
        self.turns = {}
