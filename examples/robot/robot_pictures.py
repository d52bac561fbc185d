"""Overhead pictures of a long object, each with the turn of the wrist that would grasp it across."""

import math
from typing import Any, Self

import numpy as np
from robot_engine import mujoco

SIZE, TURNS, MATS = 24, 4, 4
SCENE = f"""
<mujoco>
  <visual><headlight active="0"/><quality offsamples="0" numslices="10" numstacks="6"/></visual>
  <worldbody>
    <light directional="true" castshadow="false" specular="0 0 0"/>
    <camera pos="0 0 0.3" fovy="24"/>
    <geom type="box" size="0.2 0.2 0.001" pos="0 0 -0.003"/>
    {'<geom type="box" size="0.01 0.01 0.0002"/>' * MATS}
    <geom name="object" type="box" size="0.04 0.01 0.01"/>
  </worldbody>
</mujoco>"""
SHAPES = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_ELLIPSOID


class Studio:
    def __enter__(self) -> Self:
        self._model = mujoco.MjModel.from_xml_string(SCENE)
        self._model.geom_sameframe = 0  # or MuJoCo would ignore a new position
        self._data, self._renderer = mujoco.MjData(self._model), mujoco.Renderer(self._model, SIZE, SIZE)
        return self

    def __exit__(self, *_: object) -> None:
        self._renderer.close()

    def shoot(self, count: int, varied: set[str], seed: int) -> tuple[Any, Any]:
        """`varied` may hold "background", "object" and "light". The object's pose always varies."""
        chance, pictures = np.random.default_rng(seed), []
        turns = chance.integers(TURNS, size=count)
        for turn in turns:
            self._lay_background(chance, "background" in varied)
            self._lay_object(chance, "object" in varied, (turn + chance.uniform(-0.4, 0.4)) * math.pi / TURNS)
            self._light(chance, "light" in varied)
            mujoco.mj_forward(self._model, self._data)
            self._renderer.update_scene(self._data, 0)
            noise = chance.normal(0, chance.uniform(0, 0.05) * ("light" in varied), (SIZE, SIZE, 3))
            pictures.append(self._renderer.render() / 255 + noise)
        return np.array(pictures, np.float32), turns

    def _lay_background(self, chance: np.random.Generator, varied: bool) -> None:
        desk = chance.uniform(0.1, 0.9, 3) if varied else np.array([0.76, 0.68, 0.57])
        self._model.geom(0).rgba[:3] = desk
        for index in range(1, MATS + 1):
            mat = self._model.geom(index)
            mat.rgba[:3] = (desk + varied * chance.uniform(-0.2, 0.2, 3)).clip(0, 1)
            mat.size[:2] = chance.uniform(0.01, 0.05, 2)
            mat.pos = [*chance.uniform(-0.07, 0.07, 2), -0.0004 * index]
            mat.quat = _turned(chance.uniform(0, math.pi))

    def _lay_object(self, chance: np.random.Generator, varied: bool, angle: float) -> None:
        thing = self._model.geom("object")
        thing.type = SHAPES[chance.integers(2) if varied else 0]
        thing.rgba[:3] = chance.uniform(0, 1, 3) if varied else [0.85, 0.1, 0.1]
        thing.size[:2] = chance.uniform([0.03, 0.006], [0.05, 0.014]) if varied else [0.04, 0.01]
        thing.pos, thing.quat = [*chance.uniform(-0.015, 0.015, 2), 0.01], _turned(angle)

    def _light(self, chance: np.random.Generator, varied: bool) -> None:
        light = self._model.light(0)
        light.dir = [*(varied * chance.uniform(-0.8, 0.8, 2)), -1]
        light.diffuse = chance.uniform(0.2, 1) * chance.uniform(0.7, 1, 3) if varied else 0.7
        light.ambient = chance.uniform(0.05, 0.4) if varied else 0.3


def _turned(angle: float) -> list[float]:
    return [math.cos(angle / 2), 0, 0, math.sin(angle / 2)]
