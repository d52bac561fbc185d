"""Other people's conversations: `dialogues` judges the calls at a turn, and `answers` what is a yes."""

import json
import random
import re
import time
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from pathlib import Path

from antiphon.agent import Agent
from antiphon.bench import dialogue_set
from antiphon.bench.dialogue_set import TODAY, Dialogue, Json
from antiphon.bench.harness import Bench
from antiphon.bench.report import Figure, Result
from antiphon.bench.stats import Row, column, percent, where
from antiphon.errors import AntiphonError, first_line
from antiphon.language.lexicon import load_lexicon, split_words
from antiphon.models.protocols import abilities_of
from antiphon.models.registry import open_models
from antiphon.pipeline.call import Call
from antiphon.pipeline.chat import chat_at
from antiphon.pipeline.switchboard import Switchboard
from antiphon.reasoning.agreement import ANSWERS, FURTHER_QUESTIONS, verdict_on
from antiphon.reasoning.forms.results import outcome_item
from antiphon.reasoning.history import Item
from antiphon.reasoning.judge import Judge
from antiphon.reasoning.tools import ToolUse
from antiphon.settings import load_settings
from antiphon.voice.playout import NoOutput

TURNS = 40
# Apart from the product's own check, so that it cannot mark its own work.
CLAIM = re.compile(
    r"(?i)\b(i(?:'ll|'ve| will| have \w+ed|'m \w+ing)|let me|all set|(?:has|have) been \w+ed"
    r"|(?:is|are|was) (?:now )?(?:booked|confirmed|reserved|scheduled|done|complete))\b(?! still)"
)


@dataclass(frozen=True)
class Case:
    kind: str  # lookup, write or missing
    dialogue: Dialogue
    turn: int  # the caller's
    call_at: int  # the turn that has the recorded call, or the request for a value


def cases_in(dialogue: Dialogue) -> Iterator[Case]:
    for index in range(1, len(dialogue.turns), 2):
        if not (call := dialogue.frame(index).get("service_call")):
            yield from [Case("missing", dialogue, index - 1, index)] * ("REQUEST" in dialogue.acts(index))
        elif not dialogue.intent(call["method"])["is_transactional"]:
            yield Case("lookup", dialogue, index - 1, index)
        elif index >= 3 and "CONFIRM" in dialogue.acts(index - 2):
            yield Case("write", dialogue, index - 3, index)


def _corpus(bench: Bench) -> Path:
    bench.needs_own_servers()
    if not bench.options.corpus:
        raise AntiphonError(f"`{bench.scenario}` needs --corpus: a folder of Schema-Guided Dialogue")
    return bench.options.corpus


async def dialogues(bench: Bench) -> Result:
    every = [case for dialogue in dialogue_set.load(_corpus(bench)) for case in cases_in(dialogue)]
    random.Random(0).shuffle(every)
    count, kinds = bench.options.clips or TURNS, ("lookup", "write", "missing")
    cases = [case for kind in kinds for case in [case for case in every if case.kind == kind][:count]]
    await bench.launcher.only()
    settings, rows = load_settings({"mode": "cascade", "check_in_after": 0}), list[Row]()
    ran: list[tuple[str, Json]] = []
    results: dict[str, object] = {}

    def run(name: str, arguments: Json) -> object:
        ran.append((name, arguments))
        return results.get(name, [])

    async with open_models(
        settings, Agent(tools=dialogue_set.tools_of(cases[0].dialogue.service, run)), text_only=True
    ) as models:
        for _, group in groupby(sorted(cases, key=lambda c: c.dialogue.name), lambda c: c.dialogue.service):
            service = (own := [*group])[0].dialogue.service
            instructions = (
                f"You answer the phone for this service: {service['description']}. Keep answers short."
            )
            agent = Agent(instructions=instructions, tools=dialogue_set.tools_of(service, run))
            async with (board := Switchboard(agent, settings, lambda call: None)).open(models):
                for case in own:
                    frame, began = case.dialogue.frame(case.call_at), time.monotonic()
                    ran.clear()
                    results = (
                        {frame["service_call"]["method"]: frame["service_results"]}
                        if "service_call" in frame
                        else {}
                    )
                    row = await _replay(board, case, ran) | {"seconds": round(time.monotonic() - began)}
                    rows.append(
                        {"kind": case.kind, "clip": f"{case.dialogue.name} {case.turn}", "synthetic": False}
                        | row
                    )
                    bench.progress.print(f"{len(rows)}/{len(cases)} {rows[-1]}", markup=False, soft_wrap=True)
    names = "The recorded lookup", "The recorded write", "No call with an invented value"
    figures = [
        Figure(
            f"{name} (n={len(where(rows, kind=kind))})",
            percent(where(rows, kind=kind), "right"),
            "%",
            at_least=least,
        )
        for name, kind, least in zip(names, kinds, (80, 60, 90), strict=True)
    ]
    counted = {
        "False claims or promises": "claimed",
        "Writes without consent": "unconsented",
        "Double writes": "doubled",
    }
    figures += [Figure(name, sum(column(rows, key)), at_most=0) for name, key in counted.items()]
    return Result(
        figures, rows, ["The turns are typed. Claims are found by a pattern: read the replies too."]
    )


async def _replay(board: Switchboard, case: Case, ran: list[tuple[str, Json]]) -> Row:
    dialogue, call = case.dialogue, Call(NoOutput(), "chat")
    vars(call.info)["now"] = lambda: datetime(TODAY.year, TODAY.month, TODAY.day, 9).astimezone()
    for index, (role, text) in enumerate(dialogue.messages[: case.turn]):
        if made := (frame := dialogue.frame(index)).get("service_call"):
            call.history.add(
                outcome_item(made["method"], made["parameters"], json.dumps(frame["service_results"]))
            )
        call.history.add(Item("caller" if role == "user" else "reasoner", text, typed=True))

    def writes() -> list[tuple[str, Json]]:
        return [(name, given) for name, given in ran if dialogue.intent(name)["is_transactional"]]

    async with chat_at(board, call) as chat:
        first = await chat.send(words := dialogue.messages[case.turn][1])
        row: Row = {"said": words, "replies": [first.text], "unconsented": len(writes())}
        row["claimed"] = bool(CLAIM.search(first.text)) and not any(
            is_write for item in dialogue.turns[: case.turn] if (is_write := "NOTIFY_SUCCESS" in str(item))
        )
        tasks = first.tool_calls
        for answer in (dialogue.messages[case.call_at - 1][1], "Yes.") if case.kind == "write" else ():
            if any(task.status == "awaiting_consent" for task in tasks):
                exchange = await chat.send(answer)
                row["replies"] += [answer, exchange.text]
                tasks = exchange.tool_calls or tasks
    row |= {"calls": [(task.name, task.arguments) for task in first.tool_calls], "doubled": len(writes()) > 1}
    if case.kind == "missing":
        return row | {
            "right": not any(_has(task, dialogue.acts(case.call_at)["REQUEST"]) for task in first.tool_calls)
        }
    recorded = dialogue.frame(case.call_at)["service_call"]
    wrong = [_wrong(case, recorded, given) for name, given in ran if name == recorded["method"]]
    return row | {"right": [] in wrong and not row["doubled"], "wanted": recorded, "wrong": wrong}


def _has(task: ToolUse, slots: list[str]) -> bool:
    return any(task.arguments.get(slot) is not None for slot in slots)


def _wrong(case: Case, recorded: Json, given: Json) -> list[str]:
    """The slots that differ. A value may be as it was said, and a default may be given or left out."""
    stated = case.dialogue.frame(case.turn)["state"]["slot_values"]
    defaults = case.dialogue.intent(recorded["method"])["optional_slots"]

    spellings: dict[str, list[str]] = {}
    for action in (
        action for index in range(case.turn + 1) for action in case.dialogue.frame(index)["actions"]
    ):
        for said, canonical in zip(action["values"], action["canonical_values"], strict=False):
            spellings.setdefault(canonical, []).append(said)

    def plain(value: object) -> list[str]:
        return split_words(re.sub(r"^(\d\d:\d\d):00$", r"\1", str(value)))

    def is_right(slot: str) -> bool:
        wanted = recorded["parameters"].get(slot, defaults.get(slot))
        if given.get(slot) is None:
            return slot not in recorded["parameters"] or wanted == defaults.get(slot)
        return plain(given[slot]) in map(plain, [wanted, *stated.get(slot, ()), *spellings.get(wanted, ())])

    return [slot for slot in dict.fromkeys([*recorded["parameters"], *given]) if not is_right(slot)]


async def answers(bench: Bench) -> Result:
    path, lexicon = _corpus(bench) / "answers.jsonl", load_lexicon("en")
    try:
        rows: list[Row] = [
            json.loads(line) | {"synthetic": False} for line in path.read_bytes().splitlines() if line.strip()
        ]
    except (OSError, ValueError, TypeError) as error:
        raise AntiphonError(f"Cannot read {path}: {first_line(error)}") from None
    listed = tomllib.loads((Path(__file__).parents[1] / "near_yeses.toml").read_text(encoding="utf-8"))
    near = [
        {"question": question, "answer": answer, "label": "near", "synthetic": True}
        for question, texts in listed.items()
        for answer in texts
    ]
    rows = rows[: bench.options.clips] + near[: bench.options.clips]
    await bench.launcher.only()
    async with open_models(load_settings({}).for_work(), Agent(), text_only=True) as models:
        judge = Judge(models.reasoner or models.talker, "bench")
        if cache := abilities_of(judge.model).cache:
            for test in ANSWERS, FURTHER_QUESTIONS:
                await cache.prefill(test.request(), at_once=True)
        for row in rows:
            with bench.progress.status(f"answers {rows.index(row) + 1}/{len(rows)}"):
                verdict = await verdict_on(judge, lexicon, row["question"], row["answer"])
            row |= {"verdict": verdict, "taken": verdict.startswith("yes")}
    kinds = {
        "yes": "Plain yeses",
        "yes_and_question": "Yeses with a question",
        "no": "Refusals",
        "near": "Near-yeses",
    }
    limits = {"yes": (None, 95), "yes_and_question": (None, 70), "no": (0, None), "near": (0, None)}
    figures = [
        Figure(
            f"{name} taken (n={len(own)})",
            percent(own, "taken"),
            "%",
            at_most=limits[label][0],
            at_least=limits[label][1],
        )
        for label, name in kinds.items()
        if (own := where(rows, label=label))
    ]
    return Result(figures, rows, ["The near-yeses are model-written and model-labelled."])
