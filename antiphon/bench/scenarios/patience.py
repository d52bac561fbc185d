"""Letting the caller finish: `hesitation`, `pauses`, `dictation`, and the `curve` of cut-offs."""

from antiphon.bench.caller import Caller
from antiphon.bench.corpus import Sample
from antiphon.bench.harness import Bench
from antiphon.bench.pauses import with_hesitation, with_real_pause
from antiphon.bench.prepared import stock_text, stock_words
from antiphon.bench.report import Figure, Result, side_by_side
from antiphon.bench.scenarios.reply import usual_gap
from antiphon.bench.scenarios.turn import take_turn
from antiphon.bench.stats import Row, percent, percentile, where
from antiphon.bench.words import digits
from antiphon.errors import AntiphonError

QUESTION = "What is your ten-digit phone number?"
OPENER = "How can I help?"
UNASKED_ONE_IN = 4
PATIENCES = ["0.25", "0.5", "1", "2"]
TIMER_WAITS_MS = [200, 300, 400, 600, 800, 1000, 1200]
CURVE_CLIPS = 15


async def hesitation(bench: Bench) -> Result:
    orders = bench.clips("request")
    clips = _hesitant(bench, orders)
    rows = await bench.contest(clips, take_turn)
    figures = side_by_side(
        rows,
        lambda rows: [
            Figure("One turn, with no cut-off", percent(rows, "one_turn"), "%", at_least=85),
            Figure("Cut-offs", percent(rows, "cut_off"), "%", better="lower"),
            Figure("Gap p50", _gap(rows), "ms", better="lower"),
        ],
    )
    left_out = len(orders) - len(clips)
    note = f"Pauses are spliced at model-labelled word boundaries. {left_out} orders had no place for one."
    return Result(figures, rows, [note])


async def pauses(bench: Bench) -> Result:
    orders = bench.clips("request")
    with bench.progress.status("Finding word boundaries with stock Whisper"):
        clips = [with_real_pause(orders, index, stock_words(o.audio)) for index, o in enumerate(orders)]

    async def answer(caller: Caller, sample: Sample) -> Row:
        return await take_turn(caller, sample) | {"pause_s": round(sample.longest_pause, 2)}

    rows, usual = await bench.contest(clips, answer, question=OPENER), usual_gap(bench)
    figures = side_by_side(
        rows,
        lambda rows: [
            Figure("Cut-offs", percent(rows, "cut_off"), "%", at_most=8),
            Figure("Gap p50", _gap(rows), "ms", usual and usual + 250, better="lower"),
            Figure("Kept as one turn", percent([{"one": "|" not in r["heard"]} for r in rows], "one"), "%"),
        ],
    )
    return Result(figures, rows, ["The pauses are spliced in, at model-labelled boundaries."])


def _gap(rows: list[Row]) -> float | None:
    """An answer to half of what was said may come soon after the end, but it is not a fast answer."""
    return percentile(where(rows, one_turn=True), "gap_ms")


def _hesitant(bench: Bench, orders: list[Sample]) -> list[Sample]:
    with bench.progress.status("Finding word boundaries with stock Whisper"):
        clips = [clip for order in orders if (clip := with_hesitation(order, stock_words(order.audio)))]
    if not clips:
        raise AntiphonError("None of these orders has a point at which it is clearly unfinished")
    return clips


async def dictation(bench: Bench) -> Result:
    clips = bench.clips("dictation")
    with bench.progress.status("Reading the numbers with stock Whisper"):
        stock = {clip.name: digits(stock_text(clip.audio)) for clip in clips}

    async def dictate(caller: Caller, sample: Sample) -> Row:
        row = await take_turn(caller, sample)
        return row | {
            "digits": sample.digits,
            "right": digits(row["heard"]) == sample.digits,
            "stock_right": stock[sample.name] == sample.digits,
        }

    asked = await bench.contest(clips, dictate, question=QUESTION)
    unasked = await bench.contest(clips[::UNASKED_ONE_IN], dictate)
    usual = usual_gap(bench)

    def when_asked(rows: list[Row]) -> list[Figure]:
        gap, stock_right = _gap(rows), percent(rows, "stock_right")
        return [
            Figure("One turn, with no cut-off", percent(rows, "one_turn"), "%", at_least=90),
            Figure("Gap after the last digit, p50", gap, "ms", usual and usual + 300, better="lower"),
            Figure("All digits right", percent(rows, "right"), "%", at_least=stock_right),
            Figure("  stock Whisper on the whole clip", stock_right, "%"),
        ]

    def when_unasked(rows: list[Row]) -> list[Figure]:
        count = len(clips[::UNASKED_ONE_IN])
        return [
            Figure(f"Unasked ({count} clips): one turn", percent(rows, "one_turn"), "%", better="higher"),
            Figure("Unasked: gap p50", _gap(rows), "ms", better="lower"),
            Figure("Unasked: all digits right", percent(rows, "right"), "%", better="higher"),
        ]

    figures = side_by_side(asked, when_asked) + side_by_side(unasked, when_unasked)
    notes = [] if usual else ["The gap's target is that of `reply` plus 300 ms: run the two together."]
    return Result(figures, asked + unasked, notes)


async def curve(bench: Bench) -> Result:
    bench.needs_own_servers()
    orders = bench.clips("request", CURVE_CLIPS)
    hesitant = _hesitant(bench, orders)
    systems = [bench.system(f"patience_{p}", models="instant", ANTIPHON_PATIENCE=p) for p in PATIENCES]
    table, rows = [], []
    for patience, system in zip(PATIENCES, systems, strict=True):  # one at a time, as each holds an LLM
        servers = await bench.servers(system)
        fluent = await bench.trials(servers, orders, take_turn)
        paused = await bench.trials(servers, hesitant, take_turn)
        rows += fluent + paused
        wait = percentile(fluent, "gap_ms")
        table.append(_point(f"Antiphon, patience {patience}", wait, fluent, paused))
    for wait in TIMER_WAITS_MS:
        table.append(_point("Silence timer", float(wait), _timer(orders, wait), _timer(hesitant, wait)))
    note = (
        "Antiphon's wait is its gap p50 on the fluent orders, ASR and turn scorer included. "
        "The timer's is its silence alone: it is computed from the clips' pauses, as if ASR took no time."
    )
    return Result([], rows, [note], table)


def _timer(clips: list[Sample], wait_ms: float) -> list[Row]:
    return [{"cut_off": clip.longest_pause * 1000 > wait_ms} for clip in clips]


def _point(name: str, wait: float | None, fluent: list[Row], paused: list[Row]) -> Row:
    return {
        "End of turn": name,
        "Wait, ms": wait,
        "Cut-offs in fluent orders, %": percent(fluent, "cut_off"),
        "Cut-offs in hesitations, %": percent(paused, "cut_off"),
    }
