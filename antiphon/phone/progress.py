"""A live call as its owner sees it: a status, an open question, and captions."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from antiphon import events
from antiphon.errands.errand import AnswererJudged, KeysSent, OwnerAsked, QuestionClosed, Steered
from antiphon.transport.line import LineState

Update = dict[str, Any]

REMEMBERED = 200
MOST_UNREAD = 1000


class Progress:
    """Turns a call's events into updates. `on_change` gets those that are not captions."""

    def __init__(self, call_id: str, on_change: Callable[[Update], None] = lambda update: None) -> None:
        self.id, self._on_change = call_id, on_change
        self._status: Update = {"type": "dialling", "id": call_id}
        self._line = "connected"
        self._music = False
        self._questions: dict[str, Update] = {}
        self._speaking, self._spoken = "", ""
        self._history: deque[Update] = deque(maxlen=REMEMBERED)
        self._readers: set[asyncio.Queue[Update | None]] = set()
        self._over = False

    @property
    def status(self) -> str:
        return str(self._status["type"])

    def line_moved(self, state: LineState) -> None:
        if state != "ended":  # that is announced with the result
            self._line = state
        elif self._line in ("connected", "held"):
            self._line = "summing_up"
        self._review()

    def read(self, event: events.Event) -> None:
        match event:
            case events.TurnProgressed(_, item_id, text):
                self._caption(item_id, "them", text, final=False)
            case events.TurnCommitted(_, item_id, text) | events.Typed(_, item_id, text):
                self._caption(item_id, "them", text)
            case events.TurnDismissed(_, item_id) | events.ItemWithdrawn(_, item_id):
                self._caption(item_id, "them", "")
            case events.ReplyStarted(item_id=item_id):
                self._speaking, self._spoken = item_id, ""
            case events.WordPlayed(_, reply, text) if reply and self._speaking:
                self._spoken += text
                self._caption(self._speaking, "agent", self._spoken, final=False)
            case events.ReplyEnded(item_id=item_id, heard=heard):
                self._speaking = ""
                self._caption(item_id, "agent", heard)
            case KeysSent(_, keys):
                self._send({"type": "keys", "keys": keys})
            case events.Joining(_, step):
                self._send({"type": "joining", "step": step})
            case Steered(_, text):
                self._send({"type": "steered", "text": text})
            case AnswererJudged(_, answerer):
                self._music = answerer == "hold"
                self._send({"type": "answerer", "answerer": answerer})
                self._review()
            case OwnerAsked(_, question_id, text, expires_in, secret):
                expiry = (datetime.now(UTC) + timedelta(seconds=expires_in)).isoformat(timespec="seconds")
                question = {"question_id": question_id, "text": text, "expires_at": expiry, "secret": secret}
                self._questions[question_id] = question
                self._review()
            case QuestionClosed(_, question_id, how):
                self._questions.pop(question_id, None)
                self._on_change(
                    self._send({"type": "question_closed", "question_id": question_id, "how": how})
                )
                self._review()

    def close(self, last: Update) -> None:
        """`last` is the result, or the time of the next attempt."""
        if self._over:
            return
        self._change(last)
        self._over = True
        for reader in self._readers:
            reader.put_nowait(None)

    async def follow(self) -> AsyncGenerator[Update, None]:
        """What has happened so far, then what happens. For a reader who falls far behind, it just stops."""
        past = [update for update in self._history if update["type"] != "needs_input"]
        reader: asyncio.Queue[Update | None] = asyncio.Queue(MOST_UNREAD + 1)
        for update in past + [self._status] * (not any(update is self._status for update in past)):
            reader.put_nowait(update)
        if self._over:
            reader.put_nowait(None)
        self._readers.add(reader)
        try:
            while unread := await reader.get():
                yield unread
        finally:
            self._readers.discard(reader)

    def _review(self) -> None:
        if self._over:
            return
        if self._questions:
            self._change({"type": "needs_input", **[*self._questions.values()][-1]})
        elif self._line == "held" or (self._music and self._line == "connected"):
            self._change({"type": "on_hold"})
        else:
            self._change({"type": self._line})

    def _change(self, status: Update) -> None:
        if status | {"id": self.id} != self._status:
            self._status = self._send(status)
            self._on_change(self._status)

    def _caption(self, item_id: str, speaker: str, text: str, *, final: bool = True) -> None:
        self._send(
            {"type": "caption", "item_id": item_id, "speaker": speaker, "text": text.strip(), "final": final}
        )

    def _send(self, update: Update) -> Update:
        update = update | {"id": self.id}
        if update.get("final", True):
            self._history.append(update)
        for reader in [*self._readers]:
            if reader.qsize() < MOST_UNREAD:
                reader.put_nowait(update)
            else:
                reader.put_nowait(None)
                self._readers.remove(reader)
        return update
