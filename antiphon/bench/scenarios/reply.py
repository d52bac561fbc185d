"""How soon an answer is heard: `reply` with the models, and `overhead` with known delays in their place."""

from dataclasses import replace

import numpy as np

from antiphon.bench import stand_ins, synthetic
from antiphon.bench.caller import Caller
from antiphon.bench.corpus import Sample
from antiphon.bench.harness import OURS, Bench
from antiphon.bench.recording import STEP, levels_db
from antiphon.bench.report import Figure, Result, Row, column, ms, percent, percentile, where
from antiphon.bench.scenarios.turn import stage_ms, take_turn
from antiphon.bench.words import slot_words_heard
from antiphon.voice.audio import RATE

SERIAL = {
    "ANTIPHON_FIXED_SILENCE": "0.6",
    "ANTIPHON_TURN_SCORER": "none",
    "ANTIPHON_SHORT_WINDOW": "false",
    "ANTIPHON_PARTIALS": "false",
    "ANTIPHON_PREFILL": "false",
    "ANTIPHON_DRAFTS": "0",
    "ANTIPHON_EARLY_PHRASE": "false",
    "ANTIPHON_SCHEDULER": "false",
}
STAGES = [
    "end_of_turn",
    "asr",
    "turn_score",
    "queue",
    "first_token",
    "first_phrase",
    "tts",
    "hold",
    "playout",
]
LISTEN_SECONDS = 6
FIXED_SILENCE = 0.4


async def reply(bench: Bench) -> Result:
    clips, options = bench.clips("request"), bench.options
    systems = [bench.system()]
    if options.baseline and not options.url:
        systems.append(replace(bench.system("serial"), variables=SERIAL))
    servers = await bench.servers(*systems)
    rows = await bench.trials(servers, clips, _order)
    ours, serial = where(rows, system=OURS), where(rows, system="serial")
    real_models = not options.stand_ins

    figures = []
    for rank, most in (50, 0.42), (95, 0.5):
        gap, theirs = percentile(ours, "gap_ms", rank), percentile(serial, "gap_ms", rank)
        figures.append(Figure(f"Gap p{rank}", gap, "ms", baseline=theirs))
        if theirs:
            ratio = gap and gap / theirs
            figures.append(
                Figure("  as a share of the baseline", ratio, at_most=most if real_models else None)
            )
    mine, stock = _summary(ours), _summary(serial) if serial else {}
    limits: dict[str, float] = {"Cut-offs": 3, "Unanswered": 0, "Longest hole p95": 400}
    if not real_models:
        limits["Gap less the final ASR pass, p50"] = 350
    for name, (value, unit) in mine.items():
        theirs = stock[name][0] if name in stock else None
        least = theirs - 3 if name == "Slot words heard" and theirs is not None else None
        if value is not None:
            figures.append(Figure(name, value, unit, limits.get(name), least, theirs))
    if servers[0].process and real_models:
        ready, memory = zip(
            *[(s.process.ready_seconds, s.process.resident_gb) for s in servers if s.process], strict=True
        )
        figures.append(
            Figure("Ready after", ready[0], "s", at_most=20, baseline=ready[1] if serial else None)
        )
        figures.append(Figure("Resident", memory[0], "GB", at_most=5, baseline=memory[1] if serial else None))
    return Result(figures, rows, ["Stages are the server's own account. Their medians need not add up."])


async def _order(caller: Caller, sample: Sample) -> Row:
    row = await take_turn(caller, sample, LISTEN_SECONDS)
    heard, wanted = slot_words_heard(sample.slots, row["heard"])
    return row | {"slot_words": {"heard": heard, "wanted": wanted}}


def _summary(rows: list[Row]) -> dict[str, tuple[float | None, str]]:
    traced = [
        row["trace"]
        | {stage: stage_ms(row, stage) for stage in STAGES}
        | {"less_asr": row["gap_ms"] - stage_ms(row, "asr")}
        for row in rows
        if row["trace"] and row["gap_ms"] is not None
    ]
    heard, wanted = (sum(row["slot_words"][key] for row in rows) for key in ("heard", "wanted"))
    wasted = column(traced, "wasted_tokens")
    return {
        "Gaps timed": (len(column(rows, "gap_ms")), ""),
        "First turn after start-up": (percentile(where(rows, first_call=True), "gap_ms"), "ms"),
        "Cut-offs": (percent(rows, "cut_off"), "%"),
        "Taken whole, as one turn": (percent(rows, "one_turn"), "%"),
        "Unanswered": (sum(column(rows, "unanswered")), ""),
        "Longest hole p95": (percentile(rows, "hole_ms", 95), "ms"),
        "Slot words heard": (100 * heard / wanted if wanted else None, "%"),
        "Words before the first pause, p50": (percentile(rows, "opening_words"), ""),
        "Gap less the final ASR pass, p50": (percentile(traced, "less_asr"), "ms"),
        **{f"Stage {stage}, p50": (percentile(traced, stage), "ms") for stage in STAGES},
        "Draft hits": (percent(traced, "draft_hit"), "%"),
        "Wasted tokens a turn": (round(float(np.mean(wasted)), 1) if wasted else None, ""),
    }


async def overhead(bench: Bench) -> Result:
    bench.needs_own_servers()
    clips = [_ending_abruptly(clip) for clip in synthetic.corpus("request", bench.options.clips or 12)]
    system = bench.system(
        "fixed_delays",
        models="fixed_delays",
        ANTIPHON_FIXED_SILENCE=str(FIXED_SILENCE),
        ANTIPHON_TURN_SCORER="none",
        ANTIPHON_DRAFTS="0",
        ANTIPHON_PARTIALS="false",  # so that no delay can hide inside the silence
    )
    delays = ms(FIXED_SILENCE + stand_ins.ASR_DELAY + stand_ins.TALKER_DELAY + stand_ins.TTS_DELAY)

    async def trial(caller: Caller, sample: Sample) -> Row:
        row = await take_turn(caller, sample)
        if (gap := row["gap_ms"]) is None:
            return row
        disagreement = round(abs(gap - row["trace"]["gap_ms"])) if row["trace"] else None
        return row | {"added_ms": gap - delays, "trace_error_ms": disagreement}

    rows = await bench.trials(await bench.servers(system), clips, trial)
    most = 40 if bench.options.transport == "ws" else None
    figures = [
        Figure("Known delays", delays, "ms"),
        Figure("Added by Antiphon, p50", percentile(rows, "added_ms"), "ms", at_most=most),
        Figure("Added by Antiphon, p95", percentile(rows, "added_ms", 95), "ms"),
        Figure("Added by Antiphon, least", percentile(rows, "added_ms", 0), "ms", at_least=0),
        Figure(
            "Trace against the caller's clock, p50", percentile(rows, "trace_error_ms"), "ms", at_most=most
        ),
        Figure("Trace against the caller's clock, p95", percentile(rows, "trace_error_ms", 95), "ms"),
        Figure("Gaps timed", len(column(rows, "gap_ms")), at_least=len(clips)),
    ]
    return Result(figures, rows)


def _ending_abruptly(sample: Sample) -> Sample:
    """Cut at the loudest moment of its second second, so that its last sound is beyond dispute."""
    end = 1 + STEP * (int(levels_db(sample.audio[RATE : 2 * RATE]).argmax()) + 1)
    return replace(sample, audio=sample.audio[: round(end * RATE)], speech_end=end)
