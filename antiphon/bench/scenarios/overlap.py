"""Sound over the agent's answer: `bargein` must end it; `overlap` and `echo` must not."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from antiphon.bench import synthetic
from antiphon.bench.caller import Caller, CallFailed, Echo
from antiphon.bench.corpus import Sample
from antiphon.bench.harness import Bench
from antiphon.bench.recording import AUDIBLE_DB, Recording, longest_pause
from antiphon.bench.report import Figure, Result, side_by_side
from antiphon.bench.stand_ins import LONG_QUESTION, SHORT_QUESTION
from antiphon.bench.stats import Row, column, ms, percent, percentile

BACKCHANNELS = ["I see.", "Okay.", "Yeah.", "Uh-huh.", "Right."]  # Piper cannot hum an "mm-hm"
REACTION = 0.03  # no server yields sooner than this, so an earlier quiet is a pause of the agent's own
YIELDS_WITHIN = 1.5  # a duplex model cancels nothing, so its answer has ended if it stops this soon
ECHO_DB = -15


async def _get_it_talking(caller: Caller, question: str) -> float:
    start = await caller.reply_start(await caller.type(question))
    if start is None:
        raise CallFailed("A typed question got no answer")
    return start


async def _speak_over(caller: Caller, question: str, sample: Sample) -> tuple[float, float, float]:
    """Says a clip a second into an answer, mid-word. Returns the answer's start and the clip's span."""
    start = await _get_it_talking(caller, question)
    await caller.listen_until(start + 1)
    await caller.until(caller.hears_agent, 5)
    if caller.recording.outcome(start):
        raise CallFailed("The answer was over before the caller could speak over it")
    return start, *caller.say(sample.trimmed())


def _stops(count: int) -> list[Sample]:
    return [synthetic.phrase("Stop.", index) for index in range(count)]


async def bargein(bench: Bench) -> Result:
    orders, stops = bench.clips("request", 10), _stops(bench.options.clips or 20)
    servers = await bench.contenders()
    ordered = await bench.trials(servers, orders, _interrupt)
    stopped = await bench.trials(servers, stops, _interrupt)

    def yielding(name: str, least: float | None, rows: list[Row]) -> list[Figure]:
        return [
            Figure(f"{name}: 12 dB quieter after, p50", percentile(rows, "quieter_ms"), "ms", at_most=200),
            Figure(f"{name}: silent after, p50", percentile(rows, "silent_ms"), "ms", at_most=450),
            Figure(f"{name}: silent after, p95", percentile(rows, "silent_ms", 95), "ms", better="lower"),
            Figure(f"{name}: answers ended", percent(rows, "ended"), "%", at_least=least, better="higher"),
        ]

    figures = side_by_side(ordered, partial(yielding, "An order", None))
    figures += side_by_side(stopped, partial(yielding, '"Stop"', 95))
    untimed = sum(row.get("quieter_ms", 0) is None for row in ordered + stopped)
    note = f"{untimed} trials met a pause of the agent's own, and are left out of the times."
    return Result(figures, ordered + stopped, [note])


async def _interrupt(caller: Caller, sample: Sample) -> Row:
    start, first, last = await _speak_over(caller, LONG_QUESTION, sample)
    await caller.until(lambda: caller.recording.outcome(start), last + 3 - caller.now)
    await caller.listen_until(caller.now + 0.4)  # for audio that is still on its way
    return read_interruption(caller.recording, start, first, caller.now)


def read_interruption(recording: Recording, start: float, voice: float, end: float) -> Row:
    """How the answer that began at `start` gave way to a voice. The next answer is not part of it."""
    end = min([end, *(event.at for event in recording.events("response.created", voice))])
    quieter = recording.quiet_from(voice, end, recording.speaking_level(start, voice) - 12) - voice
    silent = recording.quiet_from(voice, end, AUDIBLE_DB) - voice
    outcome, traces = recording.outcome(start), recording.events("antiphon.trace")
    duplex = any("end_of_turn" in trace.body.get("hidden", ()) for trace in traces)
    return {
        "quieter_ms": ms(quieter) if quieter > REACTION else None,
        "silent_ms": ms(silent) if silent > REACTION else None,
        "ended": outcome == "cancelled" or (duplex and outcome == "completed" and silent < YIELDS_WITHIN),
    }


async def overlap(bench: Bench) -> Result:
    count = bench.options.clips or 15
    words = [synthetic.phrase(BACKCHANNELS[index % len(BACKCHANNELS)], index) for index in range(count)]
    noises = bench.clips("noise")

    async def over_answer(caller: Caller, sample: Sample, question: str) -> Row:
        start, first, last = await _speak_over(caller, question, sample)
        recording = caller.recording
        if not await caller.until(lambda: recording.outcome(start) == "cancelled", last + 1 - caller.now):
            await bench.let_it_decide(caller, last)
        decided = caller.now
        await caller.until(lambda: recording.outcome(start) or recording.sounds(decided, caller.now), 5)
        return read_overlap(recording, start, first, decided, caller.now)

    async def backchannel(caller: Caller, sample: Sample) -> Row:
        began = caller.now
        row = await over_answer(caller, sample, SHORT_QUESTION)
        if row["goes_on"]:
            await caller.reply_end(began)
            await bench.let_it_decide(caller, caller.now)
        return row | _answers_after_the_first(caller.recording, began)

    async def noise(caller: Caller, sample: Sample) -> Row:
        return await over_answer(caller, sample, LONG_QUESTION)

    def going_on(name: str, rows: list[Row]) -> list[Figure]:
        return [
            Figure(f"{name}: the same answer goes on", percent(rows, "goes_on"), "%", at_least=90),
            Figure(f"{name}: hole p50", percentile(rows, "hole_ms"), "ms", at_most=700),
            Figure(f"{name}: hole p95", percentile(rows, "hole_ms", 95), "ms", better="lower"),
        ]

    def afterwards(rows: list[Row]) -> list[Figure]:
        answered = sum(row["answered"] for row in rows if row["goes_on"])
        return [Figure("Backchannels answered afterwards", answered, at_most=0)]

    servers = await bench.contenders()
    spoken = await bench.trials(servers, words, backchannel)
    noisy = await bench.trials(servers, noises, noise)
    figures = side_by_side(spoken, partial(going_on, "Backchannels"))
    figures += side_by_side(noisy, partial(going_on, "Noises")) + side_by_side(spoken, afterwards)
    return Result(figures, spoken + noisy)


def read_overlap(recording: Recording, start: float, sound: float, decided: float, end: float) -> Row:
    """Whether the answer that began at `start` outlived a sound, and its longest hole from that sound on."""
    outcome, sounds = recording.outcome(start), recording.sounds(start, end)
    goes_on = outcome == "completed" or (outcome is None and sounds[-1][1] > decided)
    before = sum(began <= sound for began, _ in sounds)
    return {"goes_on": goes_on, "hole_ms": ms(longest_pause(sounds[before - 1 :])) if goes_on else None}


def _answers_after_the_first(recording: Recording, since: float) -> Row:
    turns, replies = recording.turns(since), recording.events("response.created", since)
    return {"heard": " | ".join(turns), "answered": bool(turns) or len(replies) > 1}


@dataclass(frozen=True)
class Room:
    """A speakerphone, and what the caller says in it, if anything."""

    delay: float
    word: Sample | None = None
    synthetic: bool = True

    @property
    def name(self) -> str:
        return f"{ms(self.delay)} ms {self.word.name if self.word else ''}".strip()


async def echo(bench: Bench) -> Result:
    count = bench.options.clips or 20
    rooms = [Room(delay) for delay in np.linspace(0.12, 0.3, count).tolist()]
    stops = [Room(room.delay, stop) for room, stop in zip(rooms[::3], _stops(len(rooms[::3])), strict=True)]

    async def trial(caller: Caller, room: Room) -> Row:
        caller.echo, began = Echo(room.delay, ECHO_DB), caller.now
        if room.word:
            return await _interrupt(caller, room.word)
        start = await _get_it_talking(caller, SHORT_QUESTION)
        await caller.reply_end(start)
        hole = longest_pause(caller.recording.sounds(start, caller.now))
        await bench.let_it_decide(caller, caller.now + room.delay)
        row = {"interrupted": caller.recording.outcome(start) != "completed", "hole_ms": ms(hole)}
        return row | _answers_after_the_first(caller.recording, began)

    servers = await bench.servers(bench.system())
    alone, stopped = await bench.trials(servers, rooms, trial), await bench.trials(servers, stops, trial)
    figures = [
        Figure(f"Self-interruptions in {count} answers", sum(column(alone, "interrupted")), at_most=0),
        Figure("Self-answers", sum(column(alone, "answered")), at_most=0),
        Figure("Longest hole p50", percentile(alone, "hole_ms"), "ms"),
        Figure('"Stop" over echo: answers ended', percent(stopped, "ended"), "%", at_least=95),
        Figure('"Stop" over echo: silent after, p50', percentile(stopped, "silent_ms"), "ms"),
    ]
    return Result(
        figures, alone + stopped, ["Each answer is the first of its call: no canceller has converged."]
    )
