"""`antiphon test`, `init` and `calls export`."""

import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
from fakes import Model
from support import antiphon, environment

from antiphon import Agent, load_agent
from antiphon.errors import AntiphonError
from antiphon.pipeline.chat import chat_at
from antiphon.pipeline.switchboard import Switchboard
from antiphon.records.store import Records
from antiphon.settings import Settings
from antiphon.testing import ScriptedModel, call
from antiphon.testing.conversation import with_model
from antiphon.testing.runner import Runner
from antiphon.testing.scenarios import Scenario, read_scenarios

EXAMPLES = Path(__file__).parents[2] / "examples"
CLEAN = '[[scenario]]\nname = "Café"\nturns = [{ caller = """Two\nlines""", says = "it’s" }]\n'


@pytest.mark.parametrize(("example", "count"), [("clinic", 3), ("restaurant", 3)])
def test_the_examples_scenarios_pass(example, count, tmp_path):
    files = EXAMPLES / f"{example}.py", EXAMPLES / "tests" / f"{example}.toml"
    done = antiphon("test", *files, "--scripted", folder=tmp_path)
    assert done.returncode == 0 and f"{count} of {count} scenarios passed" in done.stdout, done.stdout


def test_init_writes_a_project_whose_tests_pass_and_replaces_nothing(tmp_path):
    assert antiphon("init", folder=tmp_path).returncode == 0
    own = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, env=environment(tmp_path), capture_output=True
    )
    assert b"1 passed" in own.stdout
    assert antiphon("test", "agent.py", "scenarios.toml", "--scripted", folder=tmp_path).returncode == 0
    (tmp_path / "agent.py").write_text("mine")
    assert "agent.py" in antiphon("init", folder=tmp_path).stderr
    assert (tmp_path / "agent.py").read_text() == "mine"


def test_a_failure_gives_a_report_junit_and_an_exit_code(tmp_path):
    (tmp_path / "s.toml").write_text(
        '[[scenario]]\nname = "<b>\\u001b[2J"\nrepeat = 2\nnever_says = "okay"\nturns = [{caller = "Hi"}]\n'
        '[[scenario]]\nname = "Goal"\ngoal = "Chat"\n'
    )
    arguments = "test", EXAMPLES / "clinic.py", "s.toml", "--scripted"
    done = antiphon(*arguments, "--junit", "out.xml", folder=tmp_path)
    assert done.returncode == 1 and "\x1b" not in done.stdout
    assert all(part in done.stdout for part in ("FAIL", "0 of 2", "said 'okay'", "Caller: Hi", "SKIP"))
    [suite] = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["2", "1", "1"]
    assert suite[0].get("name").startswith("<b>")
    assert antiphon(*arguments, "-k", "absent", folder=tmp_path).returncode == 2


def test_a_folder_for_junit_is_refused_before_anything_runs(tmp_path):
    (tmp_path / "s.toml").write_text(CLEAN, encoding="utf-8")
    done = antiphon("test", EXAMPLES / "clinic.py", "s.toml", "--scripted", "--junit", ".", folder=tmp_path)
    assert done.returncode == 2 and "Traceback" not in done.stderr and not done.stdout


@pytest.mark.parametrize("in_turn", ['"Booked."', "5", "[]"])
def test_results_in_turn_must_be_a_list(in_turn, tmp_path):
    (tmp_path / "s.toml").write_text(f"{CLEAN}results.book.in_turn = {in_turn}", encoding="utf-8")
    with pytest.raises(AntiphonError, match="results, book: in_turn must be a list"):
        read_scenarios(tmp_path)


def test_a_file_from_notepad_reads_as_a_clean_one(tmp_path):
    (tmp_path / "a.toml").write_text(CLEAN, encoding="utf-8")
    (tmp_path / "b.toml").write_text(CLEAN.rstrip(), encoding="utf-8-sig", newline="\r\n")
    clean, saved = read_scenarios(tmp_path).values()
    assert clean == saved and not [*clean[0].turns[0].faults("Yes, IT'S here", [])]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (CLEAN + "repeat = \n", "line 5"),
        (CLEAN.replace("says", "sayz"), "scenario 1, turns 1, sayz: there is no such field"),
        (CLEAN + CLEAN + "pass_rate = 80", "scenario 2, pass_rate"),
        (CLEAN + 'never_says = "a |"', "never_says 1: a phrase needs a word"),
        ('[[scenario]]\nname = "x"', "needs turns or a goal"),
        ("", "scenario: it is missing"),
    ],
)
def test_a_bad_file_names_the_line_or_the_field(text, complaint, tmp_path):
    (file := tmp_path / "bad.toml").write_text(text, encoding="utf-8")
    with pytest.raises(AntiphonError, match=complaint):
        read_scenarios(file)


async def test_a_model_plays_a_goal_and_repeats_give_a_pass_rate():
    answers = iter(["We open at nine.", "No idea.", "We open at nine."])

    def respond(request):
        if request.conversation != "simulated caller":
            return next(answers)
        return "When do you open?" if "Goal: Find the hours" in request.messages[-1].content else "DONE"

    scenario = Scenario(name="Hours", goal="Find the hours", says=["nine"], repeat=3, pass_rate=0.67)
    async with Runner.open(Agent(talker=Model(respond, 0)), Settings(), [scenario], None, False) as runner:
        outcome = await runner.run(scenario)
    assert (outcome.passes, outcome.failed) == (2, False)
    assert outcome.attempts[1].lines == ["Caller: When do you open?", "Agent:  No idea."]


async def test_an_exported_call_replays_without_running_its_tools(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = 'Book "Friday"\n[[scenario]] for Ana'
    model = ScriptedModel({"book": call("book", day="Friday", time="3 pm", name="Ana")})
    agent, settings = with_model(load_agent(EXAMPLES / "clinic.py"), model), Settings(data_dir=tmp_path)
    with Records(settings) as records:
        switchboard = Switchboard(agent, settings, records.follow)
        async with switchboard.open(text_only=True), chat_at(switchboard) as chat:
            await chat.listen()
            await chat.send(words)
            await chat.send("Yes.")
    (tmp_path / "clinic.db").unlink()
    exported = antiphon("calls", "export", chat.call.id, folder=tmp_path).stdout
    [scenario] = tomllib.loads(exported)["scenario"]
    assert [turn["caller"] for turn in scenario["turns"]] == [words.replace("\n", " "), "Yes."]
    (tmp_path / "past.toml").write_text(exported)
    done = antiphon("test", EXAMPLES / "clinic.py", "past.toml", "--scripted", "-v", folder=tmp_path)
    assert done.returncode == 0 and "You're booked for Friday" in done.stdout, done.stdout
    assert not (tmp_path / "clinic.db").exists()
