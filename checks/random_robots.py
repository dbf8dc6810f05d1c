"""Seeded random robots, as MJCF, and how far an engine is from MuJoCo on any robot."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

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
    xml: str, engine: str, frame_skip: int, cases: list[dict[str, object]], folder: Path
) -> list[dict[str, Array]]:
    """What `quickpaw env replay` answers to each case."""
    (folder / "robot.xml").write_text(xml)
    config = folder / "robot.toml"
    config.write_text(
        f"[env]\nrobot = 'robot.xml'\nreward = 'vx'\nframe_skip = {frame_skip}\nengine = '{engine}'"
    )
    lines = "".join(json.dumps(case) + "\n" for case in cases)
    output = subprocess.check_output(["quickpaw", "env", "replay", config], input=lines, text=True)
    return [{key: np.array(rows) for key, rows in json.loads(line).items()} for line in output.splitlines()]


def one_step_errors(xml: str, engine: str, folder: Path) -> Array:
    """The velocity error of an action over its velocity change, at 100 states from MuJoCo episodes."""
    model = mujoco.MjModel.from_xml_string(xml)
    rng = np.random.default_rng(0)
    cases: list[dict[str, object]] = []
    before = []
    after = []
    for _ in range(2):
        data = mujoco.MjData(model)
        data.qvel = rng.normal(0, 0.1, model.nv)
        for _ in range(50):
            data.ctrl = rng.uniform(-1, 1, model.nu)
            cases.append(
                {"qpos": data.qpos.tolist(), "qvel": data.qvel.tolist(), "actions": [data.ctrl.tolist()]}
            )
            before.append(data.qvel.copy())
            mujoco.mj_step(model, data, 4)
            after.append(data.qvel.copy())
    ours = np.array([answer["qvel"][0] for answer in replay(xml, engine, 4, cases, folder)])
    return np.array(np.linalg.norm(ours - after, axis=1) / np.linalg.norm(np.subtract(after, before), axis=1))
