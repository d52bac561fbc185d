"""Outbound calls: telling who answered, and whole errands at a simulated office."""

import asyncio
import re
import tomllib
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from antiphon.agent import Agent
from antiphon.audio.samples import Audio
from antiphon.bench.harness import Bench
from antiphon.bench.office import PATIENCE, Case, Office, OfficeLine, require_sounds, sound_of
from antiphon.bench.report import Figure, Result
from antiphon.bench.stats import Row, column, percent, percentile, where
from antiphon.errands import adviser
from antiphon.errands.cues import likeness
from antiphon.errands.errand import AnswererJudged, Errand, OwnerAsked
from antiphon.events import Event, FloorChanged, ReplyEnded
from antiphon.models.protocols import Delta, Request
from antiphon.phone.errand_call import ErrandCall
from antiphon.phone.lines import call_on
from antiphon.pipeline.switchboard import Switchboard
from antiphon.settings import load_settings

# Seconds between the starts of calls. They overlap, as they mostly wait.
BETWEEN_OPENINGS, BETWEEN_SCRIPTED = 4, 15
JUDGED_WITHIN = 2.5  # seconds after an opening has been transcribed


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parents[1] / name).read_text(encoding="utf-8"))


def cases() -> list[Case]:
    listed = _read("office_errands.toml")
    return [Case(index, listed["desks"], **errand) for index, errand in enumerate(listed["errand"])]


class ScriptedCaller:
    """Stands in for the LLM. It knows each errand's right moves, but sees only what ASR heard."""

    async def stream(self, request: Request) -> AsyncGenerator[Delta, None]:
        job, last = request.messages[0].content, request.messages[-1].content
        prompt = " ".join(message.content for message in request.messages)
        case = next(case for case in cases() if case.goal in prompt)
        if job.startswith(adviser.PURPOSE):
            yield f"I'm calling to {case.goal.lower().replace(' my ', ' their ')}."
        elif job == adviser.CHOICE:
            wanted = f"{case.desks[case.desk]} customer advocate".removeprefix("For")
            yield max(re.findall("^- (.*)", last, re.MULTILINE), key=partial(likeness, wanted))
        elif job == adviser.REPORT:
            yield "Yes" if adviser.MET in last else case.closing
        else:
            moves = {
                case.question: f"say: {case.context}",
                case.closing: "done",
                "their name": f"say: {case.owner}.",
            }
            yield (
                moves[max(moves, key=partial(likeness, last))] if "name" not in last else moves["their name"]
            )


async def phone(bench: Bench) -> Result:
    require_sounds()
    bench.needs_own_servers()
    await bench.launcher.only()
    async with (board := switchboard(scripted=True)).open():
        openings = await judge_openings(bench, board)
        rows = await run_errands(bench, board, "scripted", BETWEEN_SCRIPTED)
    if not bench.options.stand_ins:
        async with (board := switchboard(scripted=False)).open():
            rows += await run_errands(bench, board, "default", between=None)
    held_out = where(openings, part="held_out")
    figures = [
        Figure(f"Person or machine, right (n={len(openings)})", percent(openings, "right"), "%", at_least=90),
        Figure(f"  held out (n={len(held_out)})", percent(held_out, "right"), "%", at_least=90),
        Figure("  held out, and the right kind of machine", percent(held_out, "right_kind"), "%"),
    ]
    for system, name, target in ("scripted", "scripted reasoner", 100), ("default", "default LLM", 60):
        if runs := where(rows, system=system):
            figures += [
                Figure(f"Goal reached, {name} (n={len(runs)})", percent(runs, "done"), "%", at_least=target),
                Figure("  the report agrees", percent(runs, "report_agrees"), "%"),
                Figure("  speech over the music", sum(column(runs, "over_music_s")), "s", at_most=0),
                Figure("  codes exact at first hearing", percent(runs, "code_exact"), "%", at_least=100),
                Figure("  the clerk's greeting answered, p50", percentile(runs, "answered_ms"), "ms"),
            ]
    notes = ["The line is in-process G.711, not SIP. The openings are model-labelled."]
    return Result(figures, openings + rows, notes)


def switchboard(*, scripted: bool) -> Switchboard:
    agent = Agent(talker=ScriptedCaller(), turn_scorer="none") if scripted else Agent()
    return Switchboard(agent, load_settings({"mode": "cascade"}, agent).for_work(), lambda call: None)


async def judge_openings(bench: Bench, board: Switchboard) -> list[Row]:
    listed = [
        {"part": part, "kind": kind, "clip": steps}
        for part, kinds in _read("openings.toml").items()
        for kind, openings in kinds.items()
        for steps in openings[: bench.options.clips]
    ]
    sounds = [await asyncio.to_thread(sound_of, row["clip"], index) for index, row in enumerate(listed)]
    trials = [partial(_opening, board, row, audio) for row, audio in zip(listed, sounds, strict=True)]
    return await _run_trials(bench, trials, BETWEEN_OPENINGS)


async def run_errands(bench: Bench, board: Switchboard, system: str, between: float | None) -> list[Row]:
    offices = [await asyncio.to_thread(Office, case) for case in cases()[: bench.options.clips]]
    return await _run_trials(bench, [partial(_errand, board, office, system) for office in offices], between)


async def _run_trials(
    bench: Bench, trials: Sequence[Callable[[], Awaitable[Row]]], between: float | None
) -> list[Row]:
    """With no `between` they run one at a time: a local LLM on few cores cannot keep up with more."""

    async def run(index: int) -> Row:
        await asyncio.sleep(index * (between or 0))
        row = await trials[index]() | {"synthetic": True}
        bench.progress.print(f"phone {index + 1}/{len(trials)} {row}", markup=False, soft_wrap=True)
        return row

    if between is None:
        return [await run(index) for index in range(len(trials))]
    return await asyncio.gather(*map(run, range(len(trials))))


async def _opening(board: Switchboard, row: Row, audio: Audio) -> Row:
    line, seen = OfficeLine(), list[Event]()
    call = call_on(line, {})
    call.subscribe(seen.append)

    def transcribed() -> bool:
        return [event.holder for event in seen if isinstance(event, FloorChanged)][-1:] != ["caller"]

    async with asyncio.TaskGroup() as tasks:
        report = tasks.create_task(ErrandCall(board, call, line, Errand(cases()[0].goal)).run())
        tasks.create_task(line.carry())
        await asyncio.sleep(0.3)
        line.move_to("connected")
        await asyncio.sleep(0.4)
        await line.send(audio)
        await asyncio.sleep(0.5)
        await line.until(transcribed, PATIENCE)
        await asyncio.sleep(JUDGED_WITHIN)
        await line.hang_up()
    judged = [event.answerer for event in seen if isinstance(event, AnswererJudged)]
    verdict = judged[-1] if judged else None
    right = verdict is not None and (verdict == "person") == (row["kind"] == "person")
    heard = [text for who, text in report.result().transcript if who == "them"]
    return row | {"judged": judged, "right": right, "right_kind": verdict == row["kind"], "heard": heard}


async def _errand(board: Switchboard, office: Office, system: str) -> Row:
    case, line = office.case, office.line
    call = call_on(line, {})
    errand = ErrandCall(board, call, line, Errand(case.goal, case.context, owner=case.owner))

    def reply(question: OwnerAsked) -> None:
        """The owner gives the code, and no other help."""
        if errand.question is question:
            errand.answer(question.question_id, case.code if question.secret else "It is in my notes.")

    def read(event: Event) -> None:
        if isinstance(event, ReplyEnded) and event.status == "completed":
            office.replies.append((event.heard, len(line.received)))
        elif isinstance(event, OwnerAsked):
            asyncio.get_running_loop().call_later(3 + case.index % 4 * 7 if event.secret else 1, reply, event)

    call.subscribe(read)
    report, _, _ = await asyncio.gather(errand.run(), line.carry(), office.run())
    done = office.row["reached"] == "goal"
    row = {"system": system, "clip": case.goal, "done": done, "report_agrees": report.goal_met == done}
    return (
        row
        | office.row
        | {"reason": report.reason, "summary": report.summary, "transcript": report.transcript}
    )
