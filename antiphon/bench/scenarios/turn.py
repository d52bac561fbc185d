"""The trial that most scenarios share: say a clip, and time the answer."""

import math
import re

from antiphon.bench.caller import Caller
from antiphon.bench.corpus import Sample
from antiphon.bench.recording import Recording, Span, longest_pause
from antiphon.bench.stats import Row, ms
from antiphon.bench.words import words
from antiphon.language.lexicon import load_lexicon

ANSWER_TIMEOUT = 20  # seconds after the last sound, beyond which a turn counts as unanswered
PAUSE = 0.2  # the shortest silence that a listener takes for the end of a phrase
FILLERS = ["um", "uh", "er", "hmm", "just a moment", "one moment", "let me see", "let me think"]
FILLER = re.compile(rf"(?:(?:{'|'.join(FILLERS)})(?: |$))+")


async def take_turn(caller: Caller, sample: Sample, listen: float = 0.0) -> Row:
    """Says a clip to its end, whatever the agent does, then hears `listen` seconds of the answer."""
    first, last = caller.say(sample)
    await caller.listen_until(last)
    answer = await caller.reply_start(last, ANSWER_TIMEOUT)
    if answer is not None:
        # Listening goes on to a sound past the limit, so that a hole at the limit is heard in full.
        await caller.until(
            lambda: (
                caller.reply_is_over(answer) or caller.recording.sounds(answer + max(listen, 0.1), caller.now)
            ),
            listen + 10,
        )
        await caller.until(lambda: _end_of_filler(caller.recording, last) != math.inf, ANSWER_TIMEOUT)
    if answer is not None and caller.calls_peer:
        # It may be answering half of the clip, with the rest still in its recogniser.
        await caller.until(lambda: caller.recording.floor() == "nobody", 4)
    row = read_turn(caller.recording, (first, last), caller.now)
    if answer is not None and listen:
        row |= read_answer(caller.recording, answer, caller.now)
    if answer is not None and not caller.calls_peer:
        if not caller.recording.outcome(answer):
            await caller.cancel_reply()
            await caller.until(lambda: caller.recording.outcome(answer), 1)
        if caller.recording.events("antiphon.floor"):
            await caller.until(lambda: caller.recording.events("antiphon.trace", last), 0.5)
    traces = caller.recording.events("antiphon.trace", last)
    return row | {"trace": traces[0].body if traces else None}


async def hear_out(caller: Caller, since: float) -> str:
    """What the agent says, up to the end of a reply that is not an acknowledgement."""
    fillers = [load_lexicon("en").lines[name] for name in ("acknowledge", "working", "got_it")]

    def replies() -> list[str]:
        done = caller.recording.events("response.output_audio_transcript.done", since)
        return [text for event in done if (text := event.body["transcript"].strip()) and text not in fillers]

    await caller.until(replies, 45)
    await caller.listen_until(caller.now + 0.4)
    return " ".join(replies())


def read_turn(recording: Recording, speech: Span, end: float) -> Row:
    first, last = speech
    sounds, turns = recording.sounds(first, end), recording.turns(first)
    gap = recording.onset(sounds[0][0]) - last if sounds else None
    cut_off = gap is not None and gap < 0
    filler = _end_of_filler(recording, last)
    if gap is not None and filler is not None:
        gap = None if filler == math.inf else max(gap, filler - last)
    return {
        "heard": " | ".join(turns),
        "filler": filler is not None,
        "gap_ms": None if gap is None or cut_off else ms(gap),
        "cut_off": cut_off,
        "unanswered": not sounds or sounds[-1][1] <= last,
        # A turn that closed before the last sound was split, however late its answer came.
        "one_turn": len(turns) == len(recording.turns(last)) == 1 and bool(sounds) and not cut_off,
    }


def _end_of_filler(recording: Recording, since: float) -> float | None:
    """When the first word after an opening filler came: None with no filler, and infinity until it comes."""
    said, filled = "", False
    for event in recording.events("response.output_audio_transcript.delta", since):
        said += event.body["delta"]
        opening = " ".join(words(said))
        if filler := FILLER.match(opening):
            filled = True
            if filler.end() < len(opening) and not _may_become_filler(opening[filler.end() :]):
                return event.at
        elif not _may_become_filler(opening):
            return None
    return math.inf if filled or (said and not recording.outcome(since)) else None


def _may_become_filler(opening: str) -> bool:
    return any(f"{filler} ".startswith(f"{opening.strip()} ") for filler in FILLERS) or not opening


def read_answer(recording: Recording, start: float, end: float) -> Row:
    sounds = recording.sounds(start - 0.01, end)
    if not recording.outcome(start):
        sounds.append((end, end))  # an answer that has stalled is one long hole
    pauses = [sounds[i - 1][1] for i in range(1, len(sounds)) if sounds[i][0] - sounds[i - 1][1] >= PAUSE]
    began = max((event.at for event in recording.events("response.created") if event.at <= start), default=0)
    return {
        "hole_ms": ms(longest_pause(sounds)),
        "opening_words": len(words(recording.caption(began, pauses[0] if pauses else end))),
        "answer": recording.caption(began),
    }


def stage_ms(row: Row, name: str) -> float:
    return float(sum(s["end_ms"] - s["start_ms"] for s in row["trace"]["spans"] if s["name"] == name))
