"""Simulated callers: the one that makes up its words, and the voice and line that carry them."""

import asyncio
from collections.abc import Sequence

import numpy as np

from antiphon.audio.g711 import G711Decoder, G711Encoder
from antiphon.audio.samples import FRAME, FRAME_SECONDS, Audio, level_db, silence
from antiphon.models.llm.completion import complete
from antiphon.models.protocols import LanguageModel, Message, Request, abilities_of
from antiphon.pipeline.chat import Chat, Exchange
from antiphon.pipeline.speaker import Speaker

SPEECH_DB, NOISE_DB = -24, -39
TO_BE_NOTICED = 0.5  # seconds
DONE = "DONE"
PART = (
    "You play a customer who phones a business, to test its assistant. Given the call so far, write the "
    "customer's next line: one short sentence, in the first person. Answer what the assistant asked, with "
    "only the facts in the goal. If it reads back a request that is right, say yes. "
    f"Once the goal is met or cannot be, write {DONE}."
)
_EXAMPLE = "Have a parcel collected on Monday from 4 Elm Road."
_CALL = [
    ("Assistant: Swift Couriers, hello.", "I'd like a parcel collected on Monday."),
    ("Assistant: From which address?", "From 4 Elm Road."),
    ("Assistant: Shall I book a collection on Monday from 4 Elm Road?", "Yes, please."),
    ("Assistant: It is booked.", DONE),
]


async def next_words(model: LanguageModel, goal: str, transcript: Sequence[tuple[str, str]]) -> str | None:
    """None when the caller has nothing more to do."""
    messages = [Message("system", PART)]
    for index, (heard, said) in enumerate(_CALL):
        messages += [Message("user", f"Goal: {_EXAMPLE}\n" * (not index) + heard), Message("assistant", said)]
    heard = f"A new call. Goal: {goal}\nAssistant:"
    for who, text in transcript:
        if who == "caller":
            messages += [Message("user", heard), Message("assistant", text)]
        heard = "Assistant:" if who == "caller" else f"{heard} {text}"
    grammar = r"root ::= [^\n]+" if abilities_of(model).takes_grammar else None
    request = Request((*messages, Message("user", heard)), conversation="simulated caller", grammar=grammar)
    return (await complete(model, request)).partition(DONE)[0].strip() or None


class Microphone:
    """Speaks into a call at the pace of speech. The line's noise goes on between the turns."""

    def __init__(self, chat: Chat, speaker: Speaker, line: str) -> None:
        self._chat, self._speaker, self._line = chat, speaker, line
        self._unsent = silence(0)
        chat.call.tasks.create_task(self._run())

    async def send(self, text: str) -> Exchange:
        speech = np.concatenate([silence(0), *(clip.audio for clip in await self._speaker.line(text))])
        gain = np.float32(10 ** ((SPEECH_DB - level_db(speech)) / 20))
        self._unsent = np.concatenate([silence(TO_BE_NOTICED), gain * speech, silence(TO_BE_NOTICED)])
        while len(self._unsent) and not self._chat.call.ended.is_set():  # noqa: ASYNC110
            await asyncio.sleep(FRAME_SECONDS)
        return await self._chat.listen()

    async def _run(self) -> None:
        call, chance = self._chat.call, np.random.default_rng(0)
        due, encoder, decoder = call.clock(), G711Encoder(), G711Decoder()
        while True:
            await asyncio.sleep((due := due + FRAME_SECONDS) - call.clock())
            frame: Audio = np.pad(self._unsent[:FRAME], (0, max(FRAME - len(self._unsent), 0)))
            self._unsent = self._unsent[FRAME:]
            if self._line == "noisy":
                frame = frame + chance.normal(0, 10 ** (NOISE_DB / 20), FRAME).astype(np.float32)
            call.hear(decoder.decode(encoder.encode(frame)) if self._line == "telephone" else frame)
