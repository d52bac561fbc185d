"""Gemini Live's messages as turns and replies, neither of which it marks."""

import json
from collections.abc import Iterator, Sequence

from google.genai import types

from antiphon.audio.samples import from_pcm16
from antiphon.events import new_id
from antiphon.models.llm.portable import own_name
from antiphon.models.protocols import ToolSpec
from antiphon.models.speech_to_speech import protocol as up
from antiphon.voice.speech import Clip

WORDS_SETTLE, WORDS_BEGIN = 0.4, 1.5  # the transcript keeps no order with the reply, and may trail it


class GeminiTurns:
    def __init__(self, tools: Sequence[ToolSpec]) -> None:
        self.was_asked = False  # the next reply is to us, and not to the caller's voice
        self.words_due: float | None = None  # a turn has been taken, and more of its words may come
        self._tools, self._calls = tools, list[types.FunctionCall]()
        self._reply, self._words = "", ""
        self._has_heard = self._is_muted = False

    @property
    def is_busy(self) -> bool:
        return bool(self._reply or self._calls or self.was_asked)

    def answer_calls(self, *, aloud: bool) -> list[types.FunctionCall]:
        """It replies to any result, so the reply to one that is not for the caller is dropped."""
        calls, self._calls = self._calls, []
        if calls:
            self.was_asked, self._is_muted = True, not aloud
        return calls

    def late_words(self) -> up.CallerWords:
        words, self._words, self.words_due = self._words, "", None
        return up.CallerWords(words)

    def read(self, message: types.LiveServerMessage, now: float) -> Iterator[up.FromModel]:
        content = message.server_content or types.LiveServerContent()
        if content.interrupted:
            yield from self._end_reply(cancelled=True)
            yield from () if self.was_asked else self._notice_caller()
        if heard := content.input_transcription:
            yield from self._hear(heard, now)
        parts = (content.model_turn and content.model_turn.parts) or []
        sounds = [part.inline_data.data for part in parts if part.inline_data and part.inline_data.data]
        said = content.output_transcription and content.output_transcription.text
        if message.tool_call or ((sounds or said) and not self._is_muted):
            yield from self._begin_reply(now)
            yield from [up.caption(said)] if said else []
            yield from (Clip(from_pcm16(sound)) for sound in sounds)
        if message.tool_call:
            for call in message.tool_call.function_calls or ():
                self._calls.append(call)
                yield up.Delegated(own_name(call.name or "", self._tools), json.dumps(call.args or {}))
            yield from self._end_reply()  # it waits for the results, with no word of that
        if cancelled := message.tool_call_cancellation:
            self._calls = [call for call in self._calls if call.id not in (cancelled.ids or ())]
        if content.turn_complete and content.interaction_status != types.InteractionStatus.IN_PROGRESS:
            self.was_asked &= not self._is_muted
            yield from self._end_reply()

    def _hear(self, heard: types.Transcription, now: float) -> Iterator[up.FromModel]:
        if self.words_due is not None:
            self._words, self.words_due = self._words + (heard.text or ""), now + WORDS_SETTLE
            yield from [self.late_words()] if heard.finished else []
        elif heard.text:
            yield from () if self._reply else self._notice_caller()
            yield up.CallerWords(heard.text)

    def _notice_caller(self) -> Iterator[up.FromModel]:
        """It never says that they have stopped, so that is left to our own VAD."""
        if not self._has_heard:
            self._has_heard, self._is_muted = True, False
            yield from (up.CallerSpeaking(True), up.CallerSpeaking(False))

    def _begin_reply(self, now: float) -> Iterator[up.FromModel]:
        if self._reply:
            return
        if self._has_heard or not self.was_asked:
            yield from [self.late_words()] if self.words_due is not None else []
            self.words_due = now + (WORDS_SETTLE if self._has_heard else WORDS_BEGIN)
            yield up.TurnTaken()
        self._reply, self._has_heard, self.was_asked = new_id("reply"), False, False
        yield up.ReplyBegan(self._reply)

    def _end_reply(self, *, cancelled: bool = False) -> Iterator[up.FromModel]:
        reply, self._reply, self._is_muted = self._reply, "", False
        yield from [up.ReplyOver(reply, cancelled)] if reply else []
