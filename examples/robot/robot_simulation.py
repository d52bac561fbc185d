"""The arm and the camera, in MuJoCo. Nothing is attached to the gripper: only friction holds a thing."""

import atexit
import io
import itertools
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image
from robot_engine import arm_model, mujoco
from robot_hardware import HOME, THINGS, TICK, TOP_SPEED, Place, Point, Scene, Thing

JAW_SHUT, JAW_OPEN, JAW_TORQUE = 0.0, 0.5, 0.25  # radians, and newton metres
TOP_JOINT_SPEED, STILL = 4.0, 0.05  # radians a second
FINGERS = {"arm/gripper": "fixed jaw", "arm/moving_jaw_so101_v1": "moving jaw"}
CONTAINERS: tuple[Place, ...] = ("tray", "bin")
RESTING = {"cup": 0.019, "paper": 0.015, "tray": 0, "bin": 0}

_painter = ThreadPoolExecutor(1)  # an OpenGL context belongs to one thread


@cache
def desk_model() -> Any:
    desk = mujoco.MjSpec.from_file(str(Path(__file__).with_name("robot_desk.xml")))
    arm = mujoco.MjSpec.from_file(str(arm_model()))
    arm.body("gripper").add_site(name="grasp", pos=[0.0115, 0, -0.098], group=3)
    arm.actuator("gripper").forcerange = [-JAW_TORQUE, JAW_TORQUE]
    for material in arm.materials:
        if material.rgba[0] > 0.5:  # it comes in the paper's yellow
            material.rgba = [0.92, 0.92, 0.95, 1]
    desk.attach(arm, prefix="arm/", frame=desk.worldbody.add_frame())
    return desk.compile()


@cache
def _renderer() -> Any:
    renderer = mujoco.Renderer(desk_model(), 270, 400)
    atexit.register(renderer.close)  # while OpenGL is still loaded
    return renderer


def random_layout(seed: int) -> dict[str, Point]:
    chance = np.random.default_rng(seed)
    room = {"cup": 0.04, "paper": 0.04, "tray": 0.075, "bin": 0.075}
    while True:
        points = {
            name: Point(chance.uniform(0.18, 0.245), chance.uniform(-1.15, 1.15), height)
            for name, height in RESTING.items()
        }
        if all(points[a].gap(points[b]) > room[a] + room[b] for a, b in itertools.combinations(points, 2)):
            return points


class SimulatedDesk:
    """An `Arm` and a `Camera`. A share of its grasps, `misses`, fail because the jaw sticks open."""

    def __init__(self, layout: int, *, real_time: bool = True, misses: float = 0) -> None:
        self.model = model = desk_model()
        self.data, self._scratch = mujoco.MjData(model), mujoco.MjData(model)
        self.faults: list[str] = []
        self.ticks, self.path = 0, 0.0
        self.moved_at = -math.inf  # when any joint last moved, by `time.monotonic`
        self._real_time, self._due = real_time, 0.0
        self._misses, self._stuck, self._chance = misses, False, np.random.default_rng([layout, 1])
        self._lock = threading.Lock()
        joints = model.actuator_trnid[:, 0]
        self._angles, self._speeds = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self._ranges, self._site = model.jnt_range[joints], model.site("arm/grasp").id
        self._owners = [self._owner(body) for body in model.geom_bodyid]
        for name, point in random_layout(layout).items():
            self.put(name, point)
        self._pose = HOME, 1.0
        self._scratch.qpos[self._angles[3]] = 1
        self.data.qpos[self._angles] = self.data.ctrl[:] = [*self._solve(HOME), 0, JAW_OPEN]
        mujoco.mj_step(model, self.data, 20)

    def put(self, name: str, point: Point) -> None:
        """As a person's hand would."""
        facing = [math.cos(point.bearing / 2), 0, 0, math.sin(point.bearing / 2)]
        with self._lock:
            if name in CONTAINERS:
                index = self.model.body(name).mocapid[0]
                self.data.mocap_pos[index], self.data.mocap_quat[index] = point.xyz, facing
            else:
                self.data.joint(name).qpos = [*point.xyz, *facing]
            mujoco.mj_forward(self.model, self.data)

    def pose(self) -> tuple[Point, float]:
        return self._pose

    def drive(self, point: Point, jaw: float) -> None:
        if jaw < self._pose[1] == 1:
            self._stuck = self._chance.random() < self._misses
        self._pose = point, jaw
        opening = JAW_OPEN if self._stuck else JAW_SHUT + jaw * (JAW_OPEN - JAW_SHUT)
        self._tick(np.array([*self._solve(point), 0, opening]))

    def is_moving(self) -> bool:
        return bool(np.abs(self.data.qvel[self._speeds]).max() > STILL)

    def halt(self) -> None:
        targets, opening = self.data.ctrl.copy(), self.data.qpos[self._angles[-1]]
        is_gripping = targets[-1] < opening and self.locate().held
        if abs(targets[-1] - opening) > 0.01 and not (is_gripping or self._stuck):
            targets[-1] = opening  # the jaw is weak, and so can be a second behind its orders
            self._pose = self._pose[0], float((opening - JAW_SHUT) / (JAW_OPEN - JAW_SHUT))
        for _ in range(round(1 / TICK)):
            if not (self._tick(targets) or self._tick(targets)):  # one calm tick may be a swing's end
                return
        self._fault("the arm did not come to rest")

    def locate(self) -> Scene:
        with self._lock:
            points = {name: Point.at(*self.data.body(name).xpos) for name in RESTING}
            return Scene(points, {thing: self._place_of(thing, points[thing]) for thing in THINGS})

    def picture(self) -> bytes:
        self.frame().save(file := io.BytesIO(), "JPEG")
        return file.getvalue()

    def frame(self) -> Image.Image:
        def paint() -> Image.Image:
            with self._lock:
                _renderer().update_scene(self.data, "front")
            return Image.fromarray(_renderer().render())

        return _painter.submit(paint).result()

    def _solve(self, point: Point) -> Any:
        """Newton's method on four joints, for the position and the fingers' tilt."""
        model, data, joints = self.model, self._scratch, self._angles[:4]
        tilt = 8 * max(point.height - 0.05, 0)  # the wrist cannot point straight down from higher up
        jacobian = np.zeros((3, model.nv))
        for _ in range(30):
            mujoco.mj_kinematics(model, data)
            pitch = data.qpos[joints[1:]].sum()
            error = np.append(point.xyz - data.site_xpos[self._site], math.pi / 2 - tilt - pitch)
            if np.abs(error).max() < 1e-4:
                break
            mujoco.mj_comPos(model, data)
            mujoco.mj_jacSite(model, data, jacobian, None, self._site)
            slopes = np.vstack([jacobian[:, self._speeds[:4]], [0, 1, 1, 1]])
            data.qpos[joints] += np.linalg.solve(slopes, error).clip(-0.3, 0.3)
        return data.qpos[joints]

    def _tick(self, targets: Any) -> bool:
        """Whether the arm is moving. Limits are checked on what it does, and not on what it was told."""
        data, steps = self.data, round(TICK / self.model.opt.timestep)
        with self._lock:
            before, change = data.site_xpos[self._site].copy(), (targets - data.ctrl) / steps
            for _ in range(steps):
                data.ctrl += change
                mujoco.mj_step(self.model, data)
                for pair in self._touching():
                    if not _may_touch(*pair):
                        self._fault("the {} hit the {}".format(*pair))
            moved = math.dist(before, data.site_xpos[self._site])
            fastest, angles = np.abs(data.qvel[self._speeds]).max(), data.qpos[self._angles]
        self.ticks, self.path = self.ticks + 1, self.path + moved
        if moved > TOP_SPEED * TICK or fastest > TOP_JOINT_SPEED:
            self._fault("the arm went too fast")
        if (angles <= self._ranges[:, 0]).any() or (angles >= self._ranges[:, 1]).any():
            self._fault("a joint reached its limit")
        if self._real_time:  # lost time is never made up, since that would break the speed limit
            self._due = max(self._due + TICK, time.monotonic())
            time.sleep(max(self._due - time.monotonic(), 0))
        if moving := self.is_moving():
            self.moved_at = time.monotonic()
        return moving

    def _fault(self, what: str) -> None:
        if what not in self.faults:
            self.faults.append(what)

    def _owner(self, body: int) -> str:
        name = str(self.model.body(body).name)
        return name if name in RESTING else (FINGERS | {"world": "desk"}).get(name, "arm")

    def _touching(self) -> set[tuple[str, str]]:
        return {(self._owners[a], self._owners[b]) for a, b in self.data.contact.geom.tolist()}

    def _place_of(self, thing: Thing, point: Point) -> Place | Literal["gripper", "lost"]:
        touches = {name for pair in self._touching() if thing in pair for name in pair}
        if touches.issuperset(FINGERS.values()):
            return "gripper"
        for name in CONTAINERS:
            body = self.data.body(name)
            x, y, z = (point.xyz - body.xpos) @ body.xmat.reshape(3, 3)
            if abs(x) < 0.06 and abs(y) < 0.055 and z < 0.03:
                return name
        return "desk" if point.is_in_reach and point.height < 0.03 else "lost"


def _may_touch(a: str, b: str) -> bool:
    return (a in THINGS) != (b in THINGS) and "arm" not in (a, b)
