"""Ways to order the skills with no language model, and how each does in the simulator."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import mean

from robot_hardware import HOME, PLACES, THINGS, Place, Point, Scene, Thing
from robot_simulation import SimulatedDesk
from robot_skills import Goal, Refused, Robot, Unattended, spot_for, unmet

GOAL: Goal = {"cup": "tray", "paper": "bin"}
MOST_TRIES = 3
Skill = tuple[Thing, Place | None]  # with no place, it is a pick


def has_succeeded(desk: SimulatedDesk) -> bool:
    return not unmet(GOAL, desk.locate()) and not desk.faults and desk.pose()[0] == HOME


class Run:
    """Counts what a model would have called."""

    def __init__(self, desk: SimulatedDesk) -> None:
        self.desk, self.robot = desk, Robot(desk, desk)
        self.calls = self.skills = self.recoveries = 0
        self.missed = dict.fromkeys(THINGS, 0)

    def look(self) -> Scene:
        self.calls += 1
        return self.robot.observe()

    def do(self, thing: Thing, place: Place | None = None) -> None:
        self.calls, self.skills = self.calls + 1, self.skills + 1
        if place:
            self.robot.place(thing, place, Unattended())
        else:
            self.robot.pick(thing, Unattended())

    def grasp(self, thing: Thing) -> Scene:
        self.do(thing)
        if (scene := self.look()).held == thing:
            self.recoveries += bool(self.missed[thing])
        else:
            self.missed[thing] += 1
            if self.missed[thing] >= MOST_TRIES:
                raise Refused
        return scene


def open_loop(run: Run) -> None:
    run.look()
    for thing, place in GOAL.items():
        run.do(thing)
        run.do(thing, place)


def checking(run: Run) -> None:
    scene = run.look()
    for thing, place in GOAL.items():
        while scene.places[thing] != place:
            if run.grasp(thing).held == thing:
                run.do(thing, place)
                scene = run.look()


def predicting(run: Run) -> None:
    """It trusts its prediction of a place, and looks only after a grasp and at the end."""
    scene = run.look()
    while unmet(GOAL, scene):
        now = Forecast(scene, run.desk.pose()[0])
        thing, place = min(now.skills(), key=lambda skill: now.after(skill).cost(ahead=2))
        if place:
            run.do(thing, place)
            scene = now.after((thing, place)).scene
            scene = scene if unmet(GOAL, scene) else run.look()
        else:
            scene = run.grasp(thing)


@dataclass(frozen=True)
class Forecast:
    """A model of the desk in which every skill works."""

    scene: Scene
    gripper: Point
    travel: float = 0

    def skills(self) -> Iterator[Skill]:
        if held := self.scene.held:
            yield from ((held, place) for place in PLACES if place != "desk")
        else:
            yield from ((thing, None) for thing in THINGS)

    def after(self, skill: Skill) -> "Forecast":
        (thing, place), scene = skill, self.scene
        point = spot_for(thing, place, scene) if place else scene.points[thing]
        scene = replace(
            scene, points={**scene.points, thing: point}, places={**scene.places, thing: place or "gripper"}
        )
        return Forecast(scene, point, self.travel + self.gripper.gap(point))

    def cost(self, ahead: int) -> tuple[int, float]:
        """Skills that would still be needed, and then metres travelled, on the best way on."""
        left = unmet(GOAL, self.scene)
        if not left:
            return -ahead, self.travel
        if not ahead:
            return 2 * len(left) - (self.scene.held in left), self.travel
        return min(self.after(skill).cost(ahead - 1) for skill in self.skills())


def score(strategy: Callable[[Run], None], layouts: Iterable[int], misses: float) -> dict[str, float]:
    """Means over the layouts."""
    rows = []
    for layout in layouts:
        run = Run(SimulatedDesk(layout, real_time=False, misses=misses))
        with suppress(Refused):
            strategy(run)
            run.robot.park(Unattended())
        rows.append(
            {
                "success": has_succeeded(run.desk),
                "skills": run.skills,
                "control steps": run.desk.ticks,
                "path, m": run.desk.path,
                "tool calls": run.calls,
                "recoveries": run.recoveries,
            }
        )
    return {name: mean(float(row[name]) for row in rows) for name in rows[0]}
