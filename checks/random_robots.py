"""Seeded random robots, as MJCF, and how far an engine is from MuJoCo on any robot."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

ENGINES = ["rapier", "simd"]
Array = NDArray[np.float64]
SIZES = {"sphere": 1, "capsule": 2, "box": 3, "cylinder": 2, "ellipsoid": 3}


def words(numbers: ArrayLike) -> str:
    return " ".join(f"{number:.6g}" for number in np.ravel(numbers))


@dataclass
class Maker:
    """Draws one robot whose parts are about `length` metres long, with the features that are switched on."""

    rng: np.random.Generator
    planar: bool
    length: float = 0.3
    limits: bool = False
    contacts: bool = False
    round_shapes: bool = False
    self_contacts: bool = False
    servos: bool = False
    dry_friction: bool = False
    fluid: bool = False
    integrator: str = "Euler"
    joints: int = 0

    def point(self) -> Array:
        return self.length * self.rng.uniform(-1, 1, 3) * [1, not self.planar, 1]

    def orientation(self) -> str:
        angles = self.rng.uniform(-180, 180, 3) * [not self.planar, 1, not self.planar]
        return f'euler="{words(angles if self.rng.random() < 0.7 else 90 * np.round(angles / 90))}"'

    def geom(self) -> str:
        kinds = 2 if self.self_contacts else 3 if self.contacts and not self.round_shapes else 5
        kind = self.rng.choice(list(SIZES)[:kinds])
        size = self.length * self.rng.uniform(0.1, 0.6, SIZES[kind])
        if kind == "capsule" and not self.contacts and self.rng.random() < 0.5:
            size[0] /= 50
        mass = 100 * self.length**3 * self.rng.uniform(0.2, 1)
        place = f'pos="{words(self.point())}" {self.orientation()}'
        return f'<geom type="{kind}" size="{words(size)}" mass="{mass}" {place}/>'

    def joint(self, kind: str) -> tuple[str, str]:
        """A joint and its motor, which are as strong as suits the robot's size."""
        self.joints += 1
        axis = self.point() if self.rng.random() < 0.5 else np.eye(3)[self.rng.choice([0, 2])]
        if kind == "hinge" and (self.planar or self.rng.random() < 0.3):
            axis = np.array([0, self.rng.choice([-1, 1]), 0])
        reach = 1 if kind == "hinge" else self.length
        inertia = 100 * self.length**5 / reach**2
        stiffness, damping, armature = (
            inertia * self.rng.uniform(0, [50, 1, 0.1]) * (self.rng.random(3) < 0.6)
        )
        ends = self.rng.uniform(0, 0.3, 2) * [-1, 1] * (57 if kind == "hinge" else self.length)
        force = 10 * inertia * reach
        extras = f'frictionloss="{self.rng.uniform(0, force)}" ' if self.dry_friction else ""
        motor = f'<motor joint="j{self.joints}" gear="{force}"/>'
        if self.servos:
            extras += f'actuatorfrcrange="{words([-3 * force, 2 * force])}"' * (self.rng.random() < 0.5)
            laws = [f'position kp="{force / reach}" kv="{inertia}"', f'velocity kv="{inertia}"']
            laws.append(f'position kp="{force / reach}" dampratio="0.1"')
            bounds = f'forcerange="{words([-force / 2, force])}"' * (self.rng.random() < 0.5)
            motor = (
                f'<{self.rng.choice(laws)} joint="j{self.joints}" gear="{self.rng.uniform(1, 2)}" {bounds}/>'
            )
        joint = (
            f'<joint name="j{self.joints}" type="{kind}" axis="{words(axis)}" pos="{words(self.point() / 3)}" '
            f'stiffness="{stiffness}" damping="{damping}" armature="{armature + 1e-2 * inertia}" '
            f'limited="{str(self.limits).lower()}" range="{words(ends)}" {extras}/>'
        )
        return joint, motor

    def robot(self) -> str:
        floating = '<joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/><joint axis="0 1 0"/>'
        root = (floating if self.planar else "<freejoint/>") * (self.contacts or self.rng.random() < 0.7)
        bodies = f'<body pos="0 0 {3 * self.length}">{root}{self.geom()}'
        depth = 1
        motors = ""
        for _ in range(self.rng.integers(1, 6)):
            climb = self.rng.integers(depth) * (self.rng.random() < 0.5)
            depth += 1 - climb
            bodies += "</body>" * climb + f'<body pos="{words(self.point())}" {self.orientation()}>'
            for kind in ["slide"] * (self.rng.random() < 0.3) + ["hinge"]:
                joint, motor = self.joint(kind)
                bodies += joint
                motors += motor
            bodies += "".join(self.geom() for _ in range(self.rng.integers(1, 3)))
        fluid = 'density="30" viscosity="0.2" wind="1 0.5 0"' * self.fluid
        return f"""<mujoco>
          <option timestep="{self.rng.choice([0.002, 0.005, 0.01])}" gravity="0 0 {-30 * self.length}"
            integrator="{self.integrator}" {fluid}/>
          <default><geom contype="{int(self.contacts)}" conaffinity="{int(self.self_contacts)}"/></default>
          <worldbody><geom type="plane" size="0 0 1" conaffinity="1"/>{bodies}{"</body>" * depth}</worldbody>
          <actuator>{motors}</actuator>
        </mujoco>"""


def replay(
    xml: str | Path, engine: str, frame_skip: int, cases: list[dict[str, object]], folder: Path
) -> list[dict[str, Array]]:
    """What `quickpaw env replay` answers to each case."""
    if isinstance(xml, str):
        (folder / "robot.xml").write_text(xml)
        xml = Path("robot.xml")
    config = folder / "robot.toml"
    config.write_text(
        f"[env]\nrobot = '{xml}'\nreward = 'vx'\nframe_skip = {frame_skip}\nengine = '{engine}'"
    )
    lines = "".join(json.dumps(case) + "\n" for case in cases)
    output = subprocess.check_output(["quickpaw", "env", "replay", config], input=lines, text=True)
    return [{key: np.array(rows) for key, rows in json.loads(line).items()} for line in output.splitlines()]


@dataclass
class Steps:
    """Actions that MuJoCo took, each from a state of its own."""

    xml: str | Path
    frame_skip: int = 4
    cases: list[dict[str, object]] = field(default_factory=list)
    before: list[Array] = field(default_factory=list)
    after: list[Array] = field(default_factory=list)
    # Whether anything touched during the action.
    touches: list[bool] = field(default_factory=list)

    def take(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        """Takes an action with the controls of `data`."""
        self.cases.append(
            {"qpos": data.qpos.tolist(), "qvel": data.qvel.tolist(), "actions": [data.ctrl.tolist()]}
        )
        self.before.append(data.qvel.copy())
        contacts = 0
        for _ in range(self.frame_skip):
            mujoco.mj_step(model, data)
            contacts += data.ncon
        self.after.append(data.qvel.copy())
        self.touches.append(contacts > 0)

    def errors(self, engine: str, folder: Path, dofs: slice = slice(None)) -> Array:
        """The engine's velocity error of each action, over its velocity change."""
        answers = replay(self.xml, engine, self.frame_skip, self.cases, folder)
        misses = np.subtract([answer["qvel"][0] for answer in answers], self.after)[:, dofs]
        changes = np.subtract(self.after, self.before)[:, dofs]
        return np.array(np.linalg.norm(misses, axis=1) / np.linalg.norm(changes, axis=1))


def random_steps(xml: str, speed: float = 0.1) -> Steps:
    """100 actions from two episodes with random controls, whose first velocities have the deviation `speed`."""
    model = mujoco.MjModel.from_xml_string(xml)
    rng = np.random.default_rng(0)
    steps = Steps(xml)
    for _ in range(2):
        data = mujoco.MjData(model)
        data.qvel = rng.normal(0, speed, model.nv)
        for _ in range(50):
            data.ctrl = rng.uniform(-1, 1, model.nu)
            steps.take(model, data)
    return steps


def one_step_errors(xml: str, engine: str, folder: Path) -> Array:
    return random_steps(xml).errors(engine, folder)
