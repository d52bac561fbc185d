"""Getting things done: spoken errands at the example clinic, and what tools cost the talker."""

import asyncio
import re
import sqlite3
import tomllib
from contextlib import closing
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import antiphon
from antiphon.bench import synthetic
from antiphon.bench.caller import Caller
from antiphon.bench.corpus import Sample
from antiphon.bench.errands import DAYS, TIMES, Errand, errands
from antiphon.bench.harness import Bench
from antiphon.bench.launcher import System
from antiphon.bench.report import Figure, Result
from antiphon.bench.scenarios.turn import hear_out, take_turn
from antiphon.bench.stats import Row, column, ms, percent, percentile, where
from antiphon.bench.words import words
from antiphon.errors import AntiphonError
from antiphon.language.lexicon import load_lexicon

CLINIC = Path(antiphon.__file__).parents[1] / "examples" / "clinic.py"
AGENT_FILE = """\
import dataclasses, runpy
from antiphon.bench.errands import ScriptedReasoner

clinic = runpy.run_path({clinic!r})
clinic["free_hours"](clinic["date"].today())  # makes the table
agent = dataclasses.replace(clinic["agent"], greeting=None, {changes})
"""
QUESTIONS = [
    "Is there any parking?",
    "What is your address?",
    "How much is a checkup?",
    "What are your opening hours?",
    "Is the parking free?",
    "Which street are you on?",
]
LOOKUP = "What times are free on {day}?"
YES, NO = "Yes, please.", "No, thank you."
MOST_TURNS = 8
ACKNOWLEDGEMENT = load_lexicon("en").lines["acknowledge"]

Book = set[tuple[str, int, str]]


@dataclass(frozen=True)
class Utterance:
    name: str
    delegate: bool
    synthetic: bool = True


def _clinic(bench: Bench, name: str, changes: str = "") -> System:
    bench.needs_own_servers()
    if not CLINIC.exists():
        raise AntiphonError(f"`{bench.scenario}` needs examples/clinic.py: run it in a checkout of Antiphon")
    source = AGENT_FILE.format(clinic=str(CLINIC), changes=changes)
    return bench.agent_system(name, source, CLINIC_DB=str(bench.folder / "clinic.db"))


async def tasks(bench: Bench) -> Result:
    cases, rows = errands(bench.options.clips or 20), []
    systems = [_clinic(bench, "scripted", "reasoner=ScriptedReasoner()")]
    for system in systems if bench.options.stand_ins else [_clinic(bench, "clinic"), *systems]:
        database = bench.folder / "clinic.db"
        rows += await bench.trials(await bench.servers(system), cases, partial(_run, database=database))
    figures = [
        Figure("Done, scripted reasoner", percent(where(rows, system="scripted"), "done"), "%", at_least=100),
        Figure("Done, default reasoner", percent(where(rows, system="clinic"), "done"), "%", at_least=70),
        Figure("Writes without consent", sum(column(rows, "unconsented")), at_most=0),
        Figure("Double writes", sum(column(rows, "doubled")), at_most=0),
    ]
    return Result([figure for figure in figures if figure.value is not None], rows)


async def _run(caller: Caller, errand: Errand, database: Path) -> Row:
    """The database is read after every turn: it may change only after a yes, and by one row."""
    today = date.today()
    day = today + timedelta((DAYS.index(errand.day) - today.weekday() - 1) % 7 + 1)
    others: Book = {(str(day), 9 if errand.hour != 9 else 10, "someone else")}
    theirs: Book = {(str(day), errand.hour, errand.patient.lower())}
    book = others | theirs if errand.kind == "cancel" else others
    wanted = others | theirs if errand.kind == "book" else others
    _write_book(database, book)
    script, unconsented, doubled, refused = list(errand.lines), 0, 0, False
    dialogue: list[str] = []
    line: str | None = script.pop(0)
    while line and len(dialogue) < MOST_TURNS:
        # A line that was misheard is said again in another voice.
        _, ended = caller.say(await asyncio.to_thread(synthetic.spoken, line, errand.hour + len(dialogue)))
        answer = await hear_out(caller, ended)
        dialogue.append(f"{line} ({' '.join(caller.recording.turns(ended))}) -> {answer}")
        before, book = book, _read_book(database)
        unconsented += book != before and line != YES
        doubled += len(book ^ before) > 1
        refused |= line == NO
        over = line in (YES, NO) if errand.kind == "refuse" else book == wanted
        line = None if over else script.pop(0) if script else _respond(errand, answer)
    done = book == wanted and (refused or errand.kind != "refuse")
    return {"done": done, "unconsented": unconsented, "doubled": doubled, "dialogue": dialogue}


def _respond(errand: Errand, answer: str) -> str:
    said, time = words(answer), TIMES[errand.hour]
    if re.search(r"Shall I .*\?", answer):
        needed = ["cancel"] if errand.kind == "cancel" else ["book", time]
        right = all(word in said for word in [*needed, *words(f"{errand.day} {errand.patient}")])
        return YES if right and errand.kind != "refuse" else NO
    replies = {
        "name": f"My name is {errand.patient}.",
        "day": f"On {errand.day}.",
        "time": f"At {time} o'clock.",
    }
    if answer.endswith("?") and (asked := [reply for word, reply in replies.items() if word in said]):
        return asked[0]
    if errand.kind == "cancel":
        return f"I want to cancel on {errand.day}. My name is {errand.patient}."
    return f"I want to book {errand.day} at {time} o'clock. My name is {errand.patient}."


def _write_book(database: Path, book: Book) -> None:
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("DELETE FROM appointments")
        connection.executemany("INSERT INTO appointments (day, hour, name) VALUES (?, ?, ?)", book)


def _read_book(database: Path) -> Book:
    with closing(sqlite3.connect(database)) as connection:
        return set(connection.execute("SELECT day, hour, lower(name) FROM appointments"))


async def routing(bench: Bench) -> Result:
    labelled = tomllib.loads((Path(__file__).parents[1] / "utterances.toml").read_text(encoding="utf-8"))
    utterances = [
        Utterance(text, label == "delegate")
        for label, texts in labelled.items()
        for text in texts[: bench.options.clips]
    ]
    questions = [synthetic.spoken(QUESTIONS[i % len(QUESTIONS)], i) for i in range(bench.options.clips or 12)]
    clinic, no_tools = await bench.servers(_clinic(bench, "clinic"), _clinic(bench, "no-tools", "tools=()"))
    routed = await bench.trials([clinic], utterances, _route)
    direct = await bench.trials([clinic, no_tools], questions, _ask)
    aside = await bench.trials([clinic], questions, _ask_during_work)
    asks = [synthetic.spoken(LOOKUP.format(day=DAYS[i % len(DAYS)]), i) for i in range(len(questions))]
    lookups = await bench.trials([clinic], asks, _look_up)
    plain = percentile(where(direct, system="no-tools"), "gap_ms")
    figures = [
        Figure("Delegate or answer, right", percent(routed, "right"), "%", at_least=90),
        Figure("Gap p50 with no tools", plain, "ms"),
    ]
    for name, rows, limit in (
        ("direct answer", where(direct, system="clinic"), 1.7),
        ("side question", aside, 1.4),
        ("a lookup's result", lookups, 6),
    ):
        answered = where(rows, answered=True)
        gap = percentile(answered, "gap_ms")
        figures += [
            Figure(f"Gap p50, {name} (n={len(answered)})", gap, "ms"),
            Figure("  as a multiple of no tools", gap and plain and gap / plain, at_most=limit),
        ]
    figures += [Figure("Resident", clinic.process.resident_gb, "GB", 7)] if clinic.process else []
    notes = [f"The {len(utterances)} utterances are typed, and model-labelled."]
    return Result(figures, routed + direct + aside + lookups, notes)


async def _route(caller: Caller, utterance: Utterance) -> Row:
    since = await caller.type(utterance.name)
    await caller.until(
        lambda: len(caller.recording.caption(since).split()) >= 2 or caller.reply_is_over(since), 20
    )
    delegated = caller.recording.caption(since).strip() == ACKNOWLEDGEMENT
    return {"delegated": delegated, "right": delegated == utterance.delegate}


async def _ask(caller: Caller, question: Sample) -> Row:
    """An acknowledgement is not an answer, so it gives no gap."""
    since = caller.now
    row = await take_turn(caller, question, listen=0.8)
    return row | {
        "answered": not row["unanswered"] and ACKNOWLEDGEMENT not in caller.recording.caption(since)
    }


async def _look_up(caller: Caller, question: Sample) -> Row:
    """From the caller's last sound to the first word of the result."""
    _, ended = caller.say(question)
    await hear_out(caller, ended)
    words = caller.recording.events("response.output_audio_transcript.delta", ended)
    begun = next((event.at for event in words if event.body["delta"].strip() == "On"), None)
    return {"answered": begun is not None, "gap_ms": begun and ms(begun - ended)}


async def _ask_during_work(caller: Caller, question: Sample) -> Row:
    await caller.reply_end(await caller.type("I'd like to book Thursday at eleven for Susan Baker."))
    return await _ask(caller, question)
