"""The desk robot in real physics, with a scripted model."""

import asyncio
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import pytest

from antiphon import chat, load_agent
from antiphon.adapters import ToolCall
from antiphon.testing import ScriptedModel, call

try:
    from robot_agent import agent_for
    from robot_hardware import HOME, Point
    from robot_pictures import Studio
    from robot_policies import Policy
    from robot_simulation import SimulatedDesk
    from robot_skills import Refused, Robot, Unattended
    from robot_strategies import checking, has_succeeded, open_loop, predicting, score
except (ImportError, OSError, AttributeError) as error:  # PyOpenGL raises the last without OSMesa
    if os.environ.get("CI"):
        raise
    pytest.skip(f"needs requirements.txt and libosmesa6: {error}", allow_module_level=True)

import robot_skills

CUP = [call("pick", thing="cup"), call("place", where="tray")]
PAPER = [call("pick", thing="paper"), call("place", where="bin")]


class Desk(SimulatedDesk):
    """Something can happen to it in the middle of a move."""

    def __init__(
        self, midway: Callable[[], object] = lambda: None, misses: float = 0, after: int = 15
    ) -> None:
        super().__init__(1000, real_time=False, misses=misses)
        self.midway, self.after, self.commands, self.ticks_at_midway = midway, after, 0, 0

    def drive(self, point: Point, jaw: float) -> None:
        super().drive(point, jaw)
        self.commands += 1
        if self.commands == self.after:
            self.ticks_at_midway = self.ticks
            self.midway()


def scripted(steps: Sequence[ToolCall | str]) -> ScriptedModel:
    script = {
        "tidy": call("move_things", cup_to="tray", paper_to="bin"),
        "instead": call("move_things", paper_to="bin"),
    }
    return ScriptedModel(script, jobs={"cup": steps, "paper": [call("place", where="desk"), *PAPER]})


def tidy(desk: Desk, steps: Sequence[ToolCall | str]) -> tuple[str, list[str]]:
    with chat(agent_for(Robot(desk, desk)), scripted(steps)) as caller:
        return caller.say("Tidy up.").text, [f"{use.name} {use.status}" for use in caller.call.tool_calls]


def test_a_request_is_carried_out_and_the_arm_parks() -> None:
    said, _ = tidy(desk := Desk(), [call("observe_scene"), *CUP, call("verify_state"), *PAPER])
    assert "Done. The cup is in the tray, and the paper is in the bin." in said and has_succeeded(desk)


def test_the_models_word_proves_nothing() -> None:
    said, _ = tidy(Desk(), [*CUP, "Both are put away."])
    assert "could not finish" in said and "paper is on the desk" in said and "put away" not in said


def test_three_misses_end_the_job_and_nothing_is_placed() -> None:
    said, uses = tidy(Desk(misses=1), CUP * 5)
    assert "cannot get hold of the cup" in said
    assert uses == ["move_things failed", *["pick failed"] * 3]


def test_the_stop_tool_ends_the_job() -> None:
    said, _ = tidy(desk := Desk(), [call("stop"), *CUP])
    assert "stopped the arm" in said and not desk.commands


def test_a_thing_that_leaves_the_workspace_ends_the_job() -> None:
    desk: Desk = Desk(lambda: desk.put("paper", Point(0.5, 0, 0.015)))
    said, uses = tidy(desk, CUP + PAPER)
    assert "left the work area" in said and "place done" not in uses


@pytest.mark.parametrize("words", ["Stop!", None], ids=["stop", "hang-up"])
async def test_the_caller_stops_the_arm_in_the_middle_of_a_move(words: str | None) -> None:
    moving, go_on = threading.Event(), threading.Event()

    def linger() -> None:
        moving.set()
        go_on.wait(20)

    robot = Robot(desk := Desk(linger), desk)
    async with chat(agent_for(robot), scripted(CUP + PAPER)) as caller:
        asking = asyncio.create_task(caller.say("Tidy up."))
        assert await asyncio.to_thread(moving.wait, 20)
        asking.cancel()
        if words:
            assert "stopped" in (await caller.say(words)).text
            go_on.set()
            await asyncio.to_thread(robot.observe)
    go_on.set()
    await asyncio.to_thread(robot.observe)  # it waits for the skill to end
    assert desk.commands == 15 and abs(desk.data.qvel).max() < 0.05 and not desk.faults


def test_a_new_request_puts_down_what_the_last_left_in_the_gripper() -> None:
    with chat(agent_for(Robot(desk := Desk(), desk)), scripted(CUP[:1])) as caller:
        assert "cup is in the gripper" in caller.say("Tidy up.").text
        assert "cup is on the desk, and the paper is in the bin" in caller.say("The paper instead.").text


def test_the_arm_waits_while_it_is_held_and_then_goes_on() -> None:
    signals, seen = Unattended(), []

    def release() -> None:
        seen.append(desk.commands)
        signals.held.clear()

    def hold() -> None:
        signals.held.set()
        threading.Timer(0.2, release).start()

    desk = Desk(hold)
    Robot(desk, desk).pick("cup", signals)
    assert seen == [15] and desk.locate().held == "cup" and not desk.faults


@pytest.mark.parametrize("after", [75, 100, 230], ids=["shutting", "nearly shut", "opening"])
def test_a_slow_jaw_stops_with_the_arm_and_the_work_can_go_on(after: int) -> None:
    signals = Unattended()
    robot = Robot(desk := Desk(signals.cancelled.set, after=after), desk)
    with pytest.raises(Refused, match="stopped"):
        robot.pick("cup", signals)
        robot.place("cup", "tray", signals)
    assert desk.ticks - desk.ticks_at_midway <= 10 and not desk.is_moving()
    if not desk.locate().held:
        robot.pick("cup", Unattended())
    robot.place("cup", "tray", Unattended())
    assert desk.locate().places["cup"] == "tray" and not desk.faults


def test_a_skill_keeps_to_its_range_and_time(monkeypatch: pytest.MonkeyPatch) -> None:
    robot = Robot(desk := Desk(), desk)
    desk.put("paper", Point(0.4, 0, 0.015))
    with pytest.raises(Refused, match="reach"):
        robot.pick("paper", Unattended())
    assert desk.pose()[0] == HOME
    monkeypatch.setattr(robot_skills, "TIME_LIMIT", 0.5)
    with pytest.raises(Refused, match="too long"):
        robot.pick("cup", Unattended())


@pytest.mark.parametrize(
    ("name", "value", "fault"), [("SPEED", 3, "too fast"), ("HOME", HOME._replace(height=0.01), "hit the")]
)
def test_a_fault_stops_the_arm(monkeypatch: pytest.MonkeyPatch, name: str, value: object, fault: str) -> None:
    monkeypatch.setattr(robot_skills, name, value)
    with pytest.raises(Refused, match=fault):
        Robot(desk := Desk(), desk).place("cup", "bin", Unattended())


def test_only_a_strategy_that_looks_recovers_from_a_miss() -> None:
    blind, *looking = (score(strategy, [1004], 0.3) for strategy in (open_loop, checking, predicting))
    assert not blind["success"] and all(row["success"] and row["recoveries"] for row in looking)


def test_a_policy_learns_from_pictures() -> None:
    with Studio() as studio:
        policy = Policy(*studio.shoot(80, set(), seed=0), seed=0, steps=150)
        assert policy.accuracy(*studio.shoot(40, set(), seed=1)) > 0.7


def test_the_agent_file_gives_a_call_its_desk() -> None:
    agent = load_agent(Path(__file__).with_name("robot_agent.py"))
    with chat(agent, ScriptedModel({"move": call("move_things")}), parameters={"layout": "x"}) as caller:
        assert "The cup is on the desk" in caller.say("Move it.").text
