"""What the arm can do, within limits of range, speed and time. Every tick asks whether it may go on."""

import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol

from robot_hardware import HEIGHT, HOME, SWEEP, TICK, Arm, Camera, Place, Point, Scene, Thing

SPEED, LIFT_SPEED, JAW_SPEED = 0.36, 0.2, 4.0  # at their peaks
RAMP = 0.12  # seconds to reach them
TIME_LIMIT = 5.0  # seconds of motion in one skill
GRASP_HEIGHT, RELEASE_HEIGHT = 0.012, 0.016
SIDE = {"cup": 0.022, "paper": -0.022}  # each has its half of a container

Goal = Mapping[Thing, Place]


class Refused(Exception):
    """The skill cannot be done, or was broken off. The arm is still."""


class Signals(Protocol):
    """A `ToolContext` has these."""

    @property
    def held(self) -> threading.Event: ...
    @property
    def cancelled(self) -> threading.Event: ...


class Unattended:
    def __init__(self) -> None:
        self.held, self.cancelled = threading.Event(), threading.Event()


class Robot:
    def __init__(self, arm: Arm, camera: Camera) -> None:
        self.arm, self.camera = arm, camera
        self._busy = threading.Lock()  # a new job waits for the one that it replaces to halt
        self._signals: Signals = Unattended()
        self._spent = 0.0

    def observe(self) -> Scene:
        with self._busy:
            return self.camera.locate()

    def pick(self, thing: Thing, signals: Signals) -> None:
        with self._skill(signals) as scene:
            if scene.held:
                raise Refused(f"The gripper already holds the {scene.held}.")
            self._visit(scene.points[thing]._replace(height=GRASP_HEIGHT), arriving=1, leaving=0)

    def place(self, thing: Thing, place: Place, signals: Signals) -> None:
        """It does not check that the thing is held, so that a caller who never looks can be compared."""
        with self._skill(signals) as scene:
            self._visit(spot_for(thing, place, scene), arriving=0, leaving=1)

    def park(self, signals: Signals) -> None:
        with self._skill(signals):
            self._go_above(HOME)

    def stop(self) -> None:
        with self._busy:
            self.arm.halt()

    @contextmanager
    def _skill(self, signals: Signals) -> Iterator[Scene]:
        with self._busy:
            self._signals, self._spent = signals, 0
            try:
                yield self.camera.locate()
            finally:
                self.arm.halt()

    def _visit(self, point: Point, arriving: float, leaving: float) -> None:
        if not (point.is_in_reach and HEIGHT[0] <= point.height <= HEIGHT[1]):
            raise Refused("That is out of the arm's reach.")
        self._move(self.arm.pose()[0], arriving)  # a stop may have left the jaw half shut
        self._go_above(point)
        self._move(point, arriving)
        self._grip(point, leaving)
        self._move(point._replace(height=HOME.height), leaving)

    def _grip(self, point: Point, jaw: float) -> None:
        """The jaw lags, so this waits for it."""
        while True:
            self._move(point, jaw)
            if not self._had_to_wait():
                self._spent += TICK
                self.arm.drive(point, jaw)
                if not self.arm.is_moving():
                    return

    def _go_above(self, point: Point) -> None:
        here, jaw = self.arm.pose()
        self._move(here._replace(height=HOME.height), jaw)
        self._move(point._replace(height=HOME.height), jaw)

    def _move(self, target: Point, jaw: float) -> None:
        while self.arm.pose() != (target, jaw):
            for pose in _path(*self.arm.pose(), target, jaw):
                if self._had_to_wait():
                    break  # to start again from rest
                self._spent += TICK
                self.arm.drive(*pose)

    def _had_to_wait(self) -> bool:
        held, cancelled = self._signals.held, self._signals.cancelled
        if waits := held.is_set():
            self.arm.halt()
            while held.is_set() and not cancelled.is_set():
                time.sleep(TICK)
        if cancelled.is_set():
            raise Refused("The arm was stopped.")
        if self.arm.faults:
            raise Refused(f"The arm has stopped, because {self.arm.faults[0]}.")
        if self._spent >= TIME_LIMIT:
            raise Refused("The move took too long.")
        return waits


def spot_for(thing: Thing, place: Place, scene: Scene) -> Point:
    if place != "desk":
        middle = scene.points[place]
        return Point(middle.reach, middle.bearing + SIDE[thing] / middle.reach, RELEASE_HEIGHT)

    def room(spot: Point) -> float:
        others = (item for item in scene.points.items() if item[0] != thing)
        return min(spot.gap(point) - (0.02 if name in SIDE else 0.075) for name, point in others)

    spots = (Point(0.21, SWEEP * step / 13, RELEASE_HEIGHT) for step in range(-12, 13))
    if room(best := max(spots, key=room)) < 0.03:
        raise Refused("There is no room on the desk.")
    return best


def unmet(goal: Goal, scene: Scene) -> dict[Thing, Place]:
    return {thing: place for thing, place in goal.items() if scene.places[thing] != place}


def _path(start: Point, jaw: float, end: Point, last_jaw: float) -> Iterator[tuple[Point, float]]:
    """A pose for each tick, with the speed ramped up and down."""
    across = math.hypot(end.reach - start.reach, max(start.reach, end.reach) * (end.bearing - start.bearing))
    cruise = max(
        across / SPEED, abs(end.height - start.height) / LIFT_SPEED, abs(last_jaw - jaw) / JAW_SPEED, RAMP
    )
    for tick in range(1, math.ceil((cruise + RAMP) / TICK)):
        t = tick * TICK
        share = (t * t - max(t - RAMP, 0) ** 2 - max(t - cruise, 0) ** 2) / (2 * RAMP * cruise)
        point = Point(*(a + share * (b - a) for a, b in zip(start, end, strict=True)))
        yield point, jaw + share * (last_jaw - jaw)
    yield end, last_jaw
