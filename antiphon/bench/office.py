"""A simulated office at the far end of an in-process line, with G.711 in both directions."""

import asyncio
import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from antiphon.audio.g711 import G711Decoder, G711Encoder
from antiphon.audio.samples import FRAME, FRAME_SECONDS, RATE, Audio, level_db, read_audio, silence
from antiphon.bench import synthetic
from antiphon.bench.prepared import stock_words
from antiphon.bench.stats import Row
from antiphon.bench.words import digits
from antiphon.errors import AntiphonError
from antiphon.transport.line import Line

PROMPTS, MUSIC = Path("/usr/share/asterisk/sounds/en"), Path("/usr/share/asterisk/moh")
HOLD, PATIENCE, MENU_WAIT = 60, 45.0, 8.0
NAME_QUESTIONS = ["What name is it under?", "Can I take the customer's full name?", "And their name, please?"]


def require_sounds() -> None:
    if not ((PROMPTS / "basic-pbx-ivr-main.wav").exists() and any(MUSIC.glob("*.wav"))):
        raise AntiphonError(
            "`phone` needs Debian's recorded prompts and hold music: "
            "apt install asterisk-core-sounds-en-wav asterisk-moh-opsound-wav"
        )


@cache
def _recording(path: Path) -> Audio:
    return read_audio(path)


def music(seconds: float, index: int) -> Audio:
    tracks = sorted(MUSIC.glob("*.wav"))
    track = _recording(tracks[index % len(tracks)])
    return np.resize(np.roll(track, -index * 7 * RATE), round(seconds * RATE))


def sound_of(steps: str, index: int) -> Audio:
    """See openings.toml for the steps. `index` picks the voice and the music. It blocks."""

    def sound(step: str) -> Audio:
        if step.startswith("@"):
            return _recording(PROMPTS / f"{step[1:]}.wav")
        if step == "~music":
            return music(6, index)
        return silence(float(step)) if step[0].isdecimal() else synthetic.spoken(step, index).trimmed().audio

    return np.concatenate([sound(step) for step in steps.split(" | ")])


class OfficeLine(Line):
    def __init__(self) -> None:
        super().__init__("bench", "office")
        self.keys = ""
        self.received: list[Audio] = []  # the agent's frames, as they come off the line
        self._unsent = silence(0)
        self._outward, self._inward = (G711Encoder(), G711Decoder()), (G711Encoder(), G711Decoder())

    def play(self, frame: Audio) -> None:
        self.received.append(self._inward[1].decode(self._inward[0].encode(frame)))

    def flush(self) -> None:
        pass

    async def press(self, keys: str) -> None:
        self.keys += keys

    async def transfer(self, target: str) -> None:
        raise AntiphonError("The simulated office takes no transfers")

    async def hang_up(self) -> None:
        self._hung_up_by("we")

    async def carry(self) -> None:
        """Sends a frame every 20 ms until the end."""
        self.move_to("ringing")
        loop, noise = asyncio.get_running_loop(), np.random.default_rng(0)
        due = loop.time()
        while not self.end:
            frame, self._unsent = self._unsent[:FRAME], self._unsent[FRAME:]
            frame = np.pad(frame, (0, FRAME - len(frame))) + noise.normal(0, 0.0005, FRAME).astype(np.float32)
            self.on_audio(self._outward[1].decode(self._outward[0].encode(frame)))
            due += FRAME_SECONDS
            await asyncio.sleep(due - loop.time())

    async def until(self, condition: Callable[[], object], timeout: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not (condition() or self.end):  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
        return bool(condition())

    async def send(self, audio: Audio) -> None:
        """A key cuts it short."""
        self.keys, self._unsent = "", audio
        await self.until(lambda: self.keys or not len(self._unsent), len(audio) / RATE + 30)
        self._unsent = silence(0)


@dataclass(frozen=True)
class Case:
    index: int
    desks: list[str]
    owner: str
    goal: str
    context: str
    desk: int
    greeting: str
    question: str
    expects: str
    code_request: str
    closing: str

    @property
    def code(self) -> str:
        return "".join(random.Random(self.index).choices("0123456789", k=6))


class Office:
    """Making one blocks. The clerk reads the agent's captions, but takes the code by ear."""

    def __init__(self, case: Case) -> None:
        self.case, self.line = case, OfficeLine()
        self.replies: list[
            tuple[str, int]
        ] = []  # the agent's captions, each with the frame at which it ended
        self.row: Row = {"reached": "nothing", "over_music_s": 0.0}
        order = random.Random(case.index).sample(range(len(case.desks)), len(case.desks))
        self._desk_key = str(order.index(case.desk) + 1)
        desks = [
            f"{case.desks[desk]}, | @vm-press | @digits/{key} | 0.7" for key, desk in enumerate(order, 1)
        ]
        self._name_question = NAME_QUESTIONS[case.index % len(NAME_QUESTIONS)]
        texts = [case.greeting, self._name_question, case.question, case.code_request, case.closing]
        texts += ["Hello? Is anyone there?", "Sorry, could you say the code again?", "Goodbye."]
        texts += [
            "@basic-pbx-ivr-main",
            "@pm-invalid-option",
            "@pls-hold-while-try",
            "@queue-periodic-announce",
        ]
        self._sounds = {text: sound_of(text, case.index) for text in texts}
        self._sounds["desks"] = sound_of(" | ".join(desks), case.index + 1)
        self._music = music(HOLD, case.index)

    async def run(self) -> None:
        case, line = self.case, self.line
        await asyncio.sleep(3)
        line.move_to("connected")
        steps = {
            "first menu": lambda: self._menu("@basic-pbx-ivr-main", "203" if case.desk == 1 else "20"),
            "second menu": lambda: self._menu("desks", self._desk_key),
            "hold": self._hold,
            "introduction": lambda: self._ask(case.greeting, "AI assistant", again="Hello? Is anyone there?"),
            "name": lambda: self._ask(self._name_question, case.owner),
            "question": lambda: self._ask(case.question, case.expects),
            "code": self._take_code,
            "goal": self._close,
        }
        for name, step in steps.items():
            if line.end or not await step():
                break
            self.row["reached"] = name
        line._hung_up_by("they")

    async def _menu(self, prompt: str, right_keys: str) -> bool:
        line = self.line
        for _ in range(3):
            await line.send(np.concatenate([silence(0.6), self._sounds[prompt], silence(MENU_WAIT)]))
            if len(line.keys) == 1 and line.keys in right_keys:
                return True
            if line.keys:
                await line.send(self._sounds["@pm-invalid-option"])
        return False

    async def _hold(self) -> bool:
        before, (first, second) = len(self.line.received), np.array_split(self._music, 2)
        parts = [self._sounds["@pls-hold-while-try"], first, self._sounds["@queue-periodic-announce"], second]
        await self.line.send(np.concatenate([silence(0.6), *parts, silence(0.2 + self.case.index % 3 * 0.5)]))
        spoken = sum(level_db(frame) > -50 for frame in self.line.received[before:])
        self.row["over_music_s"] = spoken * FRAME_SECONDS
        return True

    async def _say_and_hear(self, text: str, wanted: str = "") -> tuple[str, Audio]:
        """The first reply that holds `wanted`, and its sound."""
        line = self.line
        await line.send(self._sounds[text])
        count, frames, since = len(self.replies), len(line.received), asyncio.get_running_loop().time()
        if await line.until(lambda: len(line.received) > frames, PATIENCE):
            self.row.setdefault("answered_ms", round(1000 * (asyncio.get_running_loop().time() - since)))
        await line.until(lambda: any(wanted in said for said, _ in self.replies[count:]), PATIENCE)
        await asyncio.sleep(0.6)
        for said, end in self.replies[count:]:
            if wanted in said:
                return said, np.concatenate([silence(0.3), *line.received[frames:end], silence(0.3)])
            frames = end
        return "", silence(0.3)

    async def _ask(self, question: str, expects: str, again: str = "") -> bool:
        for text in question, again or question:
            if expects.lower() in (await self._say_and_hear(text))[0].lower():
                return True
        return False

    async def _take_code(self) -> bool:
        for request in self.case.code_request, "Sorry, could you say the code again?":
            said, audio = await self._say_and_hear(request, "Here is the code")
            if said:
                heard = "".join(word.text for word in await asyncio.to_thread(stock_words, audio))
                self.row.setdefault("code_heard", heard)
                self.row.setdefault("code_exact", digits(heard) == self.case.code)
                if digits(heard) == self.case.code:
                    return True
        return False

    async def _close(self) -> bool:
        for text in self.case.closing, "Goodbye.":
            await self._say_and_hear(text)
            if await self.line.until(lambda: self.line.end, 2):
                return True
        return False
