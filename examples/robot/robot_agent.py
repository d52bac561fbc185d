"""A simulated desk robot that takes spoken orders: `antiphon serve examples/robot/robot_agent.py`."""

import secrets
from dataclasses import replace

from robot_hardware import Place, Thing
from robot_job import Job, described
from robot_simulation import SimulatedDesk
from robot_skills import Robot

from antiphon import Agent, CallInfo, ToolContext, ToolError, tool


def agent_for(robot: Robot) -> Agent:
    @tool(halts=True, timeout=600)
    async def move_things(
        context: ToolContext, cup_to: Place | None = None, paper_to: Place | None = None
    ) -> str:
        """Put the cup, the paper or both in the tray, in the bin or on the desk."""
        wishes: dict[Thing, Place | None] = {"cup": cup_to, "paper": paper_to}
        if not (goal := {thing: place for thing, place in wishes.items() if place}):
            raise ToolError(f"{described(robot.camera.locate())} Where should they go?")
        return await Job(robot, goal, context).run()

    return Agent(
        instructions="You are a robot arm on a desk with a red cup, yellow paper, a tray and a bin.",
        greeting="What shall I move?",
        vocabulary=["cup", "paper", "tray", "bin"],
        tools=[move_things],
    )


def for_call(call: CallInfo) -> Agent:
    """Each call has a desk of its own. `?layout=7` always gives the same one."""
    layout = call.parameters.get("layout", "")
    desk = SimulatedDesk(int(layout) if layout.isdecimal() else secrets.randbits(32))
    return agent_for(Robot(desk, desk))


# Making one now fetches the arm, and has the model read its prompt, before anyone calls.
agent = replace(for_call(CallInfo("start-up", "none")), for_call=for_call)
