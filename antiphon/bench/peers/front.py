"""What both fronts share: their settings, and a call in the few Realtime events that the bench reads."""

import asyncio
import base64
import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, urlsplit

RATE = 24_000
WARM_UP = "This sentence warms the models up, before the first call."


@dataclass(frozen=True)
class Setup:
    """With no `voice`, it is at `url` too. With no `whisper`, so are Deepgram and Cartesia."""

    best: bool
    instructions: str
    url: str
    key: str = "none"
    slot: int = 0
    whisper: str | None = None
    voice: str | None = None

    @classmethod
    def read(cls) -> "Setup":
        return cls(**json.loads(os.environ["FRONT"]))

    @property
    def sampling(self) -> dict[str, Any]:
        """Antiphon's own. A slot to itself keeps a peer from finding another's turn in the prompt cache."""
        return {"temperature": 0, "max_tokens": 150, "id_slot": self.slot}


class Call:
    def __init__(self, path: str) -> None:
        self.greeting = parse_qs(urlsplit(path).query).get("greeting", [None])[0]
        self._unsent: asyncio.Queue[str] = asyncio.Queue(10_000)
        self._turns = self._untranscribed = 0
        self._holds_words = False
        self._unanswered = ""

    def send(self, kind: str, **fields: Any) -> None:
        self._unsent.put_nowait(json.dumps({"type": kind, **fields}))

    async def post(self, send: Callable[[str], Awaitable[None]]) -> None:
        while True:
            await send(await self._unsent.get())

    def play(self, pcm: bytes) -> None:
        self._unanswered = ""
        self.send("response.output_audio.delta", delta=base64.b64encode(pcm).decode())

    def voice_began(self) -> None:
        """The floor is the caller's until the peer has dealt with this, so that the bench waits for it."""
        self._untranscribed += 1
        self.send("antiphon.floor", holder="caller")

    def transcribed(self, text: str) -> None:
        self._untranscribed = max(self._untranscribed - 1, 0)
        self._holds_words |= bool(text.strip())
        self._settle()

    def _settle(self) -> None:
        if not (self._untranscribed or self._holds_words):
            self.send("antiphon.floor", holder="nobody")

    def took_turn(self, text: str) -> None:
        """Turns with no sound between them are reported as one, since a caller cannot tell them apart."""
        if self._unanswered:
            self.send("conversation.item.deleted", item_id=self._turns)
        self._turns += 1
        self._unanswered = f"{self._unanswered} {text}".strip()
        kind = "conversation.item.input_audio_transcription.completed"
        self.send(kind, item_id=self._turns, transcript=self._unanswered)
        self._holds_words = False
        self._settle()

    def said(self, text: str) -> None:
        self.send("response.output_audio_transcript.delta", delta=text)

    def reply_ended(self, interrupted: bool) -> None:
        self.send("response.done", response={"status": "cancelled" if interrupted else "completed"})


def read(message: str | bytes) -> bytes | str | None:
    """A client's audio, or its typed turn."""
    match json.loads(message):
        case {"type": "input_audio_buffer.append", "audio": audio}:
            return base64.b64decode(audio)
        case {"type": "conversation.item.create", "item": {"content": [{"text": str(text)}]}}:
            return text
    return None
