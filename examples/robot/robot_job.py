"""One spoken request: the five tools that the model gets for it, and the checks that are left to code."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from robot_hardware import PLACES, THINGS, Place, Scene, Thing
from robot_skills import Goal, Refused, Robot, unmet

from antiphon import Image, ToolContext, ToolError, tool

INSTRUCTIONS = "You drive a robot arm. Pick a thing up, then place it. Pick again after a miss."
MOST_MISSES, MOST_STEPS = 3, 16
WHERE = {
    "tray": "in the tray",
    "bin": "in the bin",
    "desk": "on the desk",
    "gripper": "in the gripper",
    "lost": "out of reach",
}


def described(scene: Scene) -> str:
    return f"The cup is {WHERE[scene.places['cup']]}, and the paper is {WHERE[scene.places['paper']]}."


def wording(goal: Goal) -> str:
    return " and ".join(f"the {thing} {WHERE[place]}" for thing, place in goal.items())


class _Over(Exception):
    """Ends the steps without asking the model, whose word would prove nothing."""


class Job:
    def __init__(self, robot: Robot, goal: Goal, context: ToolContext) -> None:
        self._robot, self._goal, self._context = robot, goal, context
        self._misses: Counter[Thing] = Counter()
        self._problem = ""
        self._scene: Scene
        self._has_looked = False

    async def run(self) -> str:
        with suppress(_Over):
            await self._context.carry_out(
                f"Put {wording(self._goal)}.",
                self._tools,
                look=self._look,
                instructions=INSTRUCTIONS,
                max_steps=MOST_STEPS,
            )
        return await asyncio.to_thread(self._conclude)

    def _conclude(self) -> str:
        if not self._problem:
            self._try(lambda: self._robot.park(self._context))
        scene = self._inspect()
        if self._problem or unmet(self._goal, scene):
            raise ToolError(f"{self._problem or 'I could not finish.'} {described(scene)}")
        return f"Done. {described(scene)}"

    def _inspect(self) -> Scene:
        scene = self._robot.observe()
        if faults := self._robot.arm.faults:
            self._problem = f"The arm has stopped, because {faults[0]}."
        elif "lost" in scene.places.values():
            self._problem = "I have stopped, because something has left the work area."
        return scene

    def _look(self) -> tuple[str, Image]:
        self._scene = scene = self._inspect()
        if self._problem or not (left := unmet(self._goal, scene)):
            raise _Over
        held = f"holds the {scene.held}" if scene.held else "is empty"
        picture = Image(self._robot.camera.picture(), "image/jpeg")
        return f"The gripper {held}. Still to put: {wording(left)}.", picture

    def _try(self, skill: Callable[[], None]) -> None:
        try:
            skill()
        except Refused as refusal:
            self._problem = str(refusal)

    def _move(self, news: str, skill: Callable[[], None]) -> Scene:
        self._has_looked = False
        self._context.progress(1 - len(unmet(self._goal, self._scene)) / len(self._goal), news)
        self._try(skill)
        if self._problem:
            raise ToolError(self._problem)
        return self._robot.observe()

    def _tools(self) -> list[Any]:
        """Only what can be done now: a small model takes whatever it is offered."""
        robot, held = self._robot, self._scene.held

        def pick(thing: Thing, context: ToolContext) -> str:
            """Pick a thing up."""
            if self._move(f"I am picking up the {thing}.", lambda: robot.pick(thing, context)).held == thing:
                return "Picked up."
            self._misses[thing] += 1
            if self._misses[thing] >= MOST_MISSES:
                self._problem = f"I cannot get hold of the {thing}."
            raise ToolError("The grasp missed.")

        def place(where: Place, context: ToolContext) -> str:
            """Put down what is held."""
            assert held
            news = f"I am putting {wording({held: where})}."
            scene = self._move(news, lambda: robot.place(held, where, context))
            return f"The {held} is {WHERE[scene.places[held]]}."

        def observe_scene() -> str:
            """See where things are."""
            self._has_looked = True
            return described(robot.observe())

        def verify_state() -> str:
            """Check the goal."""
            self._has_looked = True
            left = unmet(self._goal, robot.observe())
            return f"Still to put: {wording(left)}." if left else "The goal is met."

        def stop() -> str:
            """Give up, in danger."""
            robot.stop()
            self._problem = "I have stopped the arm."
            return self._problem

        # A thing that the caller has not asked to move stays where it is.
        left = unmet(self._goal, self._scene)
        pick.__annotations__["thing"] = Literal[tuple(thing for thing in THINGS if thing in left)]
        place.__annotations__["where"] = Literal[PLACES if held in self._goal else ("desk",)]
        looks = [] if self._has_looked else [tool(observe_scene), tool(verify_state)]
        # The skills keep their own time, which does not run while the caller speaks.
        return [tool(timeout=None)(place if held else pick), *looks, tool(stop)]
