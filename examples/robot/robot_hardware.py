"""All that the skills know of the hardware. Metres and seconds; the base is at 0, and faces along x."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

Thing = Literal["cup", "paper"]
Place = Literal["tray", "bin", "desk"]
THINGS: tuple[Thing, ...] = ("cup", "paper")
PLACES: tuple[Place, ...] = ("tray", "bin", "desk")

TICK = 0.02
REACH, SWEEP, HEIGHT = (0.15, 0.27), 1.35, (0.008, 0.11)  # the workspace
TOP_SPEED = 0.5  # of the gripper


class Point(NamedTuple):
    """Polar, since a straight line between two such points would pass too near the base."""

    reach: float
    bearing: float
    height: float

    @classmethod
    def at(cls, x: float, y: float, z: float) -> "Point":
        return cls(math.hypot(x, y), math.atan2(y, x), float(z))

    @property
    def xyz(self) -> tuple[float, float, float]:
        return self.reach * math.cos(self.bearing), self.reach * math.sin(self.bearing), self.height

    @property
    def is_in_reach(self) -> bool:
        return REACH[0] <= self.reach <= REACH[1] and abs(self.bearing) <= SWEEP

    def gap(self, other: "Point") -> float:
        """As seen from above."""
        return math.dist(self.xyz[:2], other.xyz[:2])


HOME = Point(0.18, 0, 0.095)


@dataclass(frozen=True)
class Scene:
    points: Mapping[str, Point]  # of the things, the tray and the bin
    places: Mapping[Thing, Place | Literal["gripper", "lost"]]

    @property
    def held(self) -> Thing | None:
        return next((thing for thing, place in self.places.items() if place == "gripper"), None)


class Arm(Protocol):
    faults: list[str]  # collisions and broken limits, in words

    def pose(self) -> tuple[Point, float]:
        """Where the fingertips were last sent, and the jaw, from 0 (shut) to 1 (open)."""

    def drive(self, point: Point, jaw: float) -> None:
        """Sends the servos there, with the fingers down, and returns one `TICK` later."""

    def is_moving(self) -> bool: ...

    def halt(self) -> None:
        """Stops the jaw too, unless it is gripping, and returns once all is still."""


class Camera(Protocol):
    def locate(self) -> Scene: ...

    def picture(self) -> bytes:
        """As a JPEG."""
