"""Statistics, verdicts, saved runs and the report, on made-up trials whose right answer is known."""

import json
import re

import numpy as np
import pytest

from antiphon.bench import compare, html_report
from antiphon.bench.report import FAILED, Figure, Result, difference, ratio, side_by_side
from antiphon.bench.scenarios.reply import _summary, gap_shares, gaps
from antiphon.errors import AntiphonError


def trials(system, times, **fields):
    return [
        {
            "system": system,
            "round": index,
            "clip": f"clip {index}",
            "gap_ms": time,
            "cut_off": False,
            **fields,
        }
        for index, time in enumerate(times)
    ]


def run_of(*figures, rows=(), table=()):
    result = Result(list(figures), list(rows), table=list(table))
    return json.loads(json.dumps({"hardware": {"cores": 2}, "scenarios": {"reply": result.to_json()}}))


def test_drift_that_both_systems_share_does_not_widen_the_interval():
    drift = np.linspace(1000, 5000, 30)
    share = ratio("", trials("a", drift / 4), trials("b", drift), "gap_ms")
    assert (share.value, *share.interval) == pytest.approx((0.25, 0.25, 0.25))


def test_the_interval_holds_the_true_ratio_about_nineteen_times_in_twenty():
    chance, held = np.random.default_rng(1), 0
    for _ in range(100):
        ours, theirs = 1000 * chance.lognormal(0, 0.3, 40), 3000 * chance.lognormal(0, 0.3, 40)
        low, high = ratio("", trials("a", ours), trials("b", theirs), "gap_ms").interval
        held += low <= 1 / 3 <= high
        assert high - low < 0.25
    assert held >= 90


def test_only_rounds_that_both_answered_are_compared_and_a_few_give_no_interval():
    ours, theirs = trials("a", [100, None, 300, 9000]), trials("b", [150, 9000, 350])
    gained = difference("", theirs[::-1], ours, "gap_ms")
    assert (gained.value, gained.interval) == (50, None)
    assert ratio("", ours, [], "gap_ms", at_most=1).met is False


def test_the_better_peer_is_chosen_for_each_percentile():
    rows = trials("antiphon", [1000] * 20) + trials("serial", [5000] * 20)
    rows += trials("pipecat", [2000] * 15 + [9000] * 5) + trials("livekit", [4000] * 20)
    rows += trials("livekit-best", [2600] * 20)
    notes = []
    medians, tails = gap_shares(rows, 50, notes), gap_shares(rows, 95, notes)
    assert [(round(f.value, 2), f.met) for f in medians] == [(0.2, True), (0.5, False), (0.38, True)]
    assert (tails[1].value, tails[1].at_most) == pytest.approx((0.25, 0.27))
    assert [note.split()[-1] for note in notes] == ["pipecat.", "livekit."]


def test_the_first_system_is_set_beside_the_others_without_their_failed_calls():
    rows = trials("antiphon", [900]) + trials("serial", [100]) + trials("pipecat", [700])
    rows.append({"system": "pipecat", "failure": "The call broke off", "gap_ms": 1})
    median = side_by_side(rows, gaps)[1]
    assert (median.value, median.baseline, median.others) == (900, 100, {"pipecat": 700})
    assert median.verdict == "behind pipecat"
    assert side_by_side([], gaps)[1].value is None


@pytest.mark.parametrize(
    ("figure", "verdict"),
    [
        (Figure("", 200, "ms", 450, others={"a": 500, "b": 215}), "level"),
        (Figure("", 200, "ms", 450, others={"a": 500, "b": None}), "ahead"),
        (Figure("", 90, "%", at_least=85, others={"a": 50, "b": 95}), "behind b"),
        (Figure("", None, "ms", 450, others={"a": 500}), "behind a"),
        (Figure("", 40, others={"a": 39}), None),
    ],
)
def test_a_verdict_is_against_the_best_of_the_others(figure, verdict):
    assert figure.verdict == verdict


@pytest.fixture
def worse(tmp_path):
    def worse(old, *new):
        (tmp_path / "old.json").write_text(json.dumps(run_of(old)))
        return compare.regressions(compare.load(tmp_path / "old.json", ["reply"]), run_of(*new), 0.1)

    return worse


def test_a_run_is_worse_only_beyond_the_tolerance_and_in_the_bad_direction(worse):
    def gap(time):
        return Figure("Gap p50", time, "ms", better="lower")

    assert worse(gap(1000), gap(1090)) == worse(gap(1000), gap(300)) == []
    assert worse(gap(1000), gap(1110)) == ["reply: Gap p50 was 1000 ms, and is 1110 ms"]
    assert worse(gap(1000)) == worse(gap(1000), gap(None)) == ["reply: Gap p50 was 1000 ms, and is missing"]
    assert worse(gap(1000), gap(1000), Figure(FAILED, 2, at_most=0)) == ["reply: 2 calls failed"]
    assert worse(Figure(FAILED, 2, at_most=0), gap(1000)) == []
    assert worse(Figure("Slots", 95, "%", at_least=90), Figure("Slots", 92, "%", at_least=90))
    assert not worse(Figure("Gaps timed", 40), Figure("Gaps timed", 10))


def test_a_ratio_is_worse_only_if_its_whole_interval_is(worse):
    old = Figure("share", 0.3, at_most=0.33)
    assert not worse(old, Figure("share", 0.4, at_most=0.33, interval=(0.31, 0.5)))
    assert worse(old, Figure("share", 0.4, at_most=0.33, interval=(0.36, 0.5)))


def test_a_run_saved_by_the_first_release_can_be_compared(tmp_path):
    figure = {"name": "Cut-offs", "value": 0, "unit": "%", "at_most": 3, "at_least": None, "baseline": 0}
    reply = {"figures": [figure | {"met": True}], "trials": [], "notes": [], "table": []}
    (tmp_path / "old.json").write_text(json.dumps({"scenarios": {"reply": reply, "speech": {"speed": 1}}}))
    saved = compare.load(tmp_path / "old.json", ["reply"])
    assert compare.regressions(saved, run_of(Figure("Cut-offs", 10, "%", 3)), 0.1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "Cannot read"),
        ("{", "not the JSON"),
        ("[]", "not the JSON"),
        ('{"scenarios": {}}', "no figures"),
    ],
)
def test_a_bad_saved_run_is_named(tmp_path, text, cause):
    if text:
        (tmp_path / "old.json").write_text(text)
    with pytest.raises(AntiphonError, match=cause):
        compare.load(tmp_path / "old.json", ["reply"])


def test_the_report_has_its_charts_and_no_outside_reference_or_live_markup():
    trace = {"spans": [{"name": "asr", "start_ms": 100, "end_ms": 400}]}
    rows = trials("antiphon", [400, 500, 600], trace=trace) + trials("<script>x</script>", [900, None, 1100])
    page = html_report.render(run_of(*side_by_side(rows, gaps), rows=rows))
    for text in "p50 500, p95 590", "(n=2)", "median turn", "300 ms", "Cut-offs against wait", "&lt;script":
        assert text in page
    assert not re.search(r"<script|src=|href=|url\(", page)


def test_a_stage_inside_a_model_is_shown_as_hidden():
    def traced(system, hidden):
        trace = {
            "spans": [{"name": "asr", "start_ms": 0, "end_ms": 90}],
            "hidden": hidden,
            "wasted_tokens": 0,
        }
        return trials(system, [500], trace=trace, slot_words={"heard": 1, "wanted": 1})

    rows = traced("omni", ["asr"]) + traced("cascade", []) + traced("duplex", ["asr"])
    [grid] = Result(side_by_side(rows, _summary), rows).grids()
    assert next(row for row in grid if row[0] == "Stage asr, p50")[1:4] == ["hidden", "90 ms", "hidden"]
