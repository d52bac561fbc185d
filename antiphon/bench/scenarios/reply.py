"""How soon an answer is heard: `reply` with the models, and `overhead` with known delays in their place."""

from dataclasses import replace

import numpy as np

from antiphon.audio.samples import RATE
from antiphon.bench import stand_ins, synthetic
from antiphon.bench.caller import Caller
from antiphon.bench.corpus import Sample
from antiphon.bench.harness import Bench
from antiphon.bench.peers.lineup import BEST, PEERS
from antiphon.bench.recording import STEP, levels_db
from antiphon.bench.report import SERIAL, Figure, Result, by_system, ratio, side_by_side
from antiphon.bench.scenarios.turn import stage_ms, take_turn
from antiphon.bench.stats import Row, column, ms, percent, percentile, where
from antiphon.bench.words import slot_words_heard
from antiphon.settings.optimisations import OPTIMISATIONS

SERIAL_CASCADE = {"ANTIPHON_FIXED_SILENCE": "0.6", "ANTIPHON_TURN_SCORER": "none"} | {
    f"ANTIPHON_{name.upper()}": off for name, off in OPTIMISATIONS.items()
}
STAGES = [
    "end_of_turn",
    "asr",
    "turn_score",
    "queue",
    "first_token",
    "first_phrase",
    "tts",
    "model",
    "hold",
    "playout",
]
LISTEN_SECONDS = 6
PEERS_HEARD_OUT = 8  # one order in this many: only their holes need it, and it would add half to the run
FIXED_SILENCE = 0.4
LESS_ASR = "Gap less the final ASR pass, p50"


async def reply(bench: Bench) -> Result:
    clips, options = bench.clips("request"), bench.options
    serial = replace(bench.system(SERIAL), variables=SERIAL_CASCADE)
    servers = await bench.contenders(*[serial] * (options.baseline and not options.url))
    heard_out = {clip.name for clip in clips[::PEERS_HEARD_OUT]}

    async def trial(caller: Caller, sample: Sample) -> Row:
        brief = caller.calls_peer and sample.name not in heard_out
        return await order(caller, sample, 0 if brief else LISTEN_SECONDS)

    rows = await bench.trials(servers, clips, trial)
    real_models = not options.stand_ins
    measured = {figure.name: figure for figure in side_by_side(rows, _summary)}
    figures, notes = [measured.pop("Gaps timed")], list[str]()
    for rank in 50, 95:
        shares = gap_shares(rows, rank, notes)
        figures += [
            measured.pop(f"Gap p{rank}"),
            *(f if real_models else replace(f, at_most=None) for f in shares),
        ]
    slots = measured["Slot words heard"]
    floors = [value - 2 for name, value in slots.others.items() if name in PEERS and value is not None]
    floors += [] if slots.baseline is None else [slots.baseline - 3]
    measured[slots.name] = replace(slots, at_least=max(floors, default=None))
    if not real_models:
        measured[LESS_ASR] = replace(measured[LESS_ASR], at_most=350)
    figures += [
        figure
        for figure in measured.values()
        if figure.hidden_in or any(value is not None for value in (figure.value, *figure.others.values()))
    ]
    if real_models and (ours := servers[0].process):
        stock = bench.launcher.running.get(SERIAL)
        figures += [
            Figure(
                "Ready after", ours.ready_seconds, "s", 12, baseline=stock.ready_seconds if stock else None
            ),
            Figure("Resident", ours.resident_gb, "GB", 4, baseline=stock.resident_gb if stock else None),
        ]
    if options.peers:
        notes.append(f"The peers' holes are from {len(heard_out)} of the orders.")
    return Result(
        figures, rows, [*notes, "Stages are the server's own account. Their medians need not add up."]
    )


def usual_gap(bench: Bench) -> float | None:
    """The gap p50 of `reply`, if that has run."""
    figures = bench.results["reply"].figures if "reply" in bench.results else []
    return next((figure.value for figure in figures if figure.name == "Gap p50"), None)


def gap_shares(rows: list[Row], rank: int, notes: list[str]) -> list[Figure]:
    """The first system's gap over each rival's. Of the peers, the one that flatters it least is taken."""
    trials = by_system(rows)
    ours, *rivals = [*trials] or [""]
    groups = [
        ("the baseline", [SERIAL], {50: 0.42, 95: 0.5}),
        ("the better peer's defaults", [name for name in PEERS if BEST not in name], {50: 0.22, 95: 0.27}),
        ("the better peer at its best", [name for name in PEERS if BEST in name], {50: 0.4}),
        *((name, [name], {}) for name in rivals if name not in (SERIAL, *PEERS)),
    ]
    figures = []
    for title, names, limits in groups:
        shares = {
            name: ratio(
                f"  as a share of {title}", trials[ours], trials[name], "gap_ms", rank, limits.get(rank)
            )
            for name in names
            if name in rivals
        }
        if shares:
            better = max(shares, key=lambda name: shares[name].value or 0)
            figures.append(replace(shares[better], better="lower"))
            if len(shares) > 1:
                notes.append(f"At p{rank}, {title} means {better}.")
    return figures


async def order(caller: Caller, sample: Sample, listen: float = 0.0) -> Row:
    row = await take_turn(caller, sample, listen)
    heard, wanted = slot_words_heard(sample.slots, row["heard"])
    return row | {"slot_words": {"heard": heard, "wanted": wanted}}


def slot_words(rows: list[Row]) -> float | None:
    heard, wanted = (sum(row["slot_words"][key] for row in rows) for key in ("heard", "wanted"))
    return 100 * heard / wanted if wanted else None


def wasted_tokens(rows: list[Row]) -> float | None:
    wasted = [row["trace"]["wasted_tokens"] for row in rows if row["trace"]]
    return round(float(np.mean(wasted)), 1) if wasted else None


def gaps(rows: list[Row], p50_at_most: float | None = None) -> list[Figure]:
    return [
        Figure("Gaps timed", len(column(rows, "gap_ms"))),
        Figure("Gap p50", percentile(rows, "gap_ms"), "ms", p50_at_most, better="lower"),
        Figure("Gap p95", percentile(rows, "gap_ms", 95), "ms", better="lower"),
        Figure("Cut-offs", percent(rows, "cut_off"), "%", at_most=3),
        Figure("Unanswered", sum(column(rows, "unanswered")), at_most=0),
    ]


def _summary(rows: list[Row]) -> list[Figure]:
    traced = [
        row["trace"]
        | {stage: stage_ms(row, stage) for stage in STAGES if stage in _visible(row)}
        | {"less_asr": row["gap_ms"] - stage_ms(row, "asr") if "asr" in _visible(row) else None}
        for row in rows
        if row["trace"] and row["gap_ms"] is not None
    ]
    return [
        *gaps(rows),
        Figure("Taken whole, as one turn", percent(rows, "one_turn"), "%", better="higher"),
        Figure("Longest hole p95", percentile(rows, "hole_ms", 95), "ms", at_most=400),
        Figure("Slot words heard", slot_words(rows), "%", better="higher"),
        Figure("Fillers, timed to the word after", sum(column(rows, "filler"))),
        Figure("First turn after start-up", percentile(where(rows, first_call=True), "gap_ms"), "ms"),
        Figure("Words before the first pause, p50", percentile(traced and rows, "opening_words")),
        Figure(LESS_ASR, percentile(traced, "less_asr"), "ms"),
        *(_stage(traced, stage) for stage in STAGES),
        Figure("Draft hits", percent(traced, "draft_hit"), "%"),
        Figure("Wasted tokens a turn", wasted_tokens(rows)),
    ]


def _stage(traces: list[Row], name: str) -> Figure:
    hidden = any(name in trace.get("hidden", ()) for trace in traces)
    return Figure(f"Stage {name}, p50", percentile(traces, name), "ms", hidden_in=("",) * hidden)


def _visible(row: Row) -> set[str]:
    """A speech-to-speech model hides some stages inside one of its own, which a cascade lacks."""
    return set(STAGES) - set(row["trace"].get("hidden") or ["model"])


async def overhead(bench: Bench) -> Result:
    bench.needs_own_servers()
    clips = [ending_abruptly(clip) for clip in synthetic.corpus("request", bench.options.clips or 12)]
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


def ending_abruptly(sample: Sample) -> Sample:
    """Cut at the loudest moment of its second second, so that its last sound is beyond dispute."""
    end = 1 + STEP * (int(levels_db(sample.audio[RATE : 2 * RATE]).argmax()) + 1)
    return replace(sample, audio=sample.audio[: round(end * RATE)], speech_end=end)
