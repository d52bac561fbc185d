"""Saves the README's animation: a run in which a grasp misses and is tried again."""

from pathlib import Path

from PIL import Image
from robot_hardware import TICK, Point
from robot_simulation import SimulatedDesk
from robot_skills import Unattended
from robot_strategies import Run, checking

EVERY, FASTER = 10, 2  # ticks between frames; times real speed


class FilmedDesk(SimulatedDesk):
    def __init__(self, layout: int) -> None:
        super().__init__(layout, real_time=False, misses=0.3)
        self.frames: list[Image.Image] = []

    def drive(self, point: Point, jaw: float) -> None:
        super().drive(point, jaw)
        if not self.ticks % EVERY:
            self.frames.append(self.frame())


if __name__ == "__main__":
    checking(run := Run(desk := FilmedDesk(layout=1004)))
    run.robot.park(Unattended())
    palette = desk.frames[0].quantize(48, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in desk.frames)
    duration = 1000 * TICK * EVERY / FASTER
    first.save(
        Path(__file__).with_name("run.gif"), save_all=True, append_images=rest, duration=duration, loop=0
    )
