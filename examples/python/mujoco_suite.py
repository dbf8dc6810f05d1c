"""The locomotion suite in real MuJoCo, on Gymnasium's robot files: to check our tasks, and to test policies."""

from importlib.resources import files
from typing import Any, ClassVar

import gymnasium
import mujoco
import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
Task = dict[str, float]
TORSO = 1


class Robot(gymnasium.Env[Numbers, NDArray[np.float32]]):
    file: str
    frame_skip = 5
    timestep: float
    noise: float

    def __init__(self) -> None:
        self.model = mujoco.MjModel.from_xml_path(str(files("gymnasium") / "envs/mujoco/assets" / self.file))
        self.model.opt.timestep = self.timestep
        self.data = mujoco.MjData(self.model)
        self.task: Task = {}
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, self.observe().shape, np.float64)
        self.action_space = gymnasium.spaces.Box(*self.model.actuator_ctrlrange.T.astype(np.float32))

    def set_task(self, task: Task) -> None:
        self.task = task

    def observe(self) -> Numbers:
        return np.concatenate([self.data.qpos[2:], self.data.qvel])

    def tracked(self) -> Numbers:
        """The point whose mean velocity over an action is rewarded."""
        return np.array(self.data.xpos[TORSO])

    def reward(self, velocity: Numbers, control_cost: float) -> float:
        raise NotImplementedError

    def is_healthy(self) -> bool:
        return bool(0.2 <= self.data.qpos[2] <= 1)

    def shake(self) -> None:
        self.data.qpos += self.np_random.uniform(-self.noise, self.noise, self.model.nq)
        self.data.qvel += self.np_random.uniform(-self.noise, self.noise, self.model.nv)

    def update(self) -> None:
        """Brings the bodies up to date with the state, which a step does not."""
        mujoco.mj_normalizeQuat(self.model, self.data.qpos)
        for update in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel, mujoco.mj_subtreeVel):
            update(self.model, self.data)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Numbers, dict[str, Any]]:
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self.shake()
        self.update()
        return self.observe(), {}

    def step(self, action: NDArray[np.float32]) -> tuple[Numbers, float, bool, bool, dict[str, Any]]:
        before = self.tracked()
        self.data.ctrl[:] = action
        mujoco.mj_step(self.model, self.data, self.frame_skip)
        self.update()
        velocity = (self.tracked() - before) / (self.frame_skip * self.timestep)
        return self.observe(), self.reward(velocity, float(action @ action)), not self.is_healthy(), False, {}


def toward(angle: float, velocity: Numbers) -> float:
    return float(velocity[:2] @ [np.cos(angle), np.sin(angle)])


class AntDirPearl(Robot):
    file = "ant.xml"
    timestep = 0.01

    def sample_tasks(self, count: int) -> list[Task]:
        return [{"goal": goal} for goal in self.np_random.choice([-1.0, 1.0], count)]

    def shake(self) -> None:
        self.data.qpos += self.np_random.uniform(-0.1, 0.1, self.model.nq)
        self.data.qvel += self.np_random.normal(0, 0.1, self.model.nv)

    def reward(self, velocity: Numbers, control_cost: float) -> float:
        return float(self.task["goal"] * velocity[0] + 1 - 0.5 * control_cost)


class AntDirVaribad(AntDirPearl):
    def reward(self, velocity: Numbers, control_cost: float) -> float:
        return toward(self.task["goal"], velocity) + 1 - 0.5 * control_cost


class AntGoalPearl(AntDirPearl):
    def sample_tasks(self, count: int) -> list[Task]:
        goals = 3 * np.sqrt(self.np_random.random(count)) * np.exp(2j * np.pi * self.np_random.random(count))
        return [{"goal_x": goal.real, "goal_y": goal.imag} for goal in goals]

    def observe(self) -> Numbers:
        return np.concatenate([self.data.qpos, self.data.qvel])

    def reward(self, velocity: Numbers, control_cost: float) -> float:
        offset = self.data.qpos[:2] - [self.task["goal_x"], self.task["goal_y"]]
        return float(-np.abs(offset).sum() - 0.1 * control_cost)

    def is_healthy(self) -> bool:
        return True


class AntDirMaml(AntDirPearl):
    frame_skip = 1
    timestep = 0.02

    def __init__(self) -> None:
        super().__init__()
        self.model.geom_solimp[:, :3] = [0.8, 0.8, 0.01]

    def observe(self) -> Numbers:
        return np.concatenate([self.data.qpos, self.data.qvel])

    def shake(self) -> None:
        self.data.qpos[2] = 0.55
        self.data.qpos[8::2] = [1, -1, -1, 1]
        self.data.qpos += self.np_random.normal(0, 0.01, self.model.nq)
        self.data.qvel += self.np_random.normal(0, 0.1, self.model.nv)

    def progress(self, speed: float) -> float:
        return self.task["goal"] * speed

    def reward(self, velocity: Numbers, control_cost: float) -> float:
        return self.progress(self.data.subtree_linvel[TORSO, 0]) + 0.05 - 0.005 * control_cost


class AntVelMaml(AntDirMaml):
    def sample_tasks(self, count: int) -> list[Task]:
        return [{"goal": goal} for goal in self.np_random.uniform(0, 3, count)]

    def progress(self, speed: float) -> float:
        return 1 - abs(speed - self.task["goal"])


class HumanoidDirPearl(Robot):
    file = "humanoid.xml"
    timestep = 0.003
    noise = 0.01

    def sample_tasks(self, count: int) -> list[Task]:
        return [{"goal": goal} for goal in self.np_random.uniform(0, 2 * np.pi, count)]

    def observe(self) -> Numbers:
        return np.concatenate([super().observe(), self.data.subtree_linvel[TORSO]])

    def tracked(self) -> Numbers:
        return np.array(self.data.subtree_com[TORSO])

    def reward(self, velocity: Numbers, control_cost: float) -> float:
        return 1.25 * toward(self.task["goal"], velocity) + 5 - 0.1 * control_cost

    def is_healthy(self) -> bool:
        return bool(1 <= self.data.qpos[2] <= 2)


class WalkerParamsPearl(Robot):
    file = "walker2d.xml"
    frame_skip = 4
    timestep = 0.004
    noise = 0.005
    legs: ClassVar[list[str]] = ["right_", "left_"]

    def __init__(self) -> None:
        super().__init__()
        bodies = ["torso"] + [leg + part for leg in self.legs for part in ("thigh", "shin", "foot")]
        joints = [leg + joint for leg in self.legs for joint in ("hip", "knee", "ankle")]
        inertias = [f"{body}_inertia_{axis}" for body in bodies for axis in "xyz"]
        groups = [
            ([f"{body}_mass" for body in bodies], self.model.body_mass[1:]),
            (inertias, self.model.body_inertia[1:].reshape(-1)),
            ([f"{geom}_friction" for geom in ["ground", *bodies]], self.model.geom_friction[:, 0]),
            ([f"{joint}_damping" for joint in joints], self.model.dof_damping[3:]),
        ]
        # The names of a group's factors, its numbers in the model, and what those were.
        self.groups = [([f"{name}_scale" for name in names], own, own.copy()) for names, own in groups]

    def sample_tasks(self, count: int) -> list[Task]:
        bases = {name: 1.3 if "damping" in name else 1.5 for names, _, _ in self.groups for name in names}
        return [{name: bases[name] ** self.np_random.uniform(-3, 3) for name in bases} for _ in range(count)]

    def set_task(self, task: Task) -> None:
        for names, own, usual in self.groups:
            own[:] = usual * [task[name] for name in names]

    def observe(self) -> Numbers:
        return np.concatenate([self.data.qpos[1:], self.data.qvel.clip(-10, 10)])

    def reward(self, velocity: Numbers, control_cost: float) -> float:
        return float(velocity[0] + 1 - 0.001 * control_cost)

    def is_healthy(self) -> bool:
        return bool(0.8 < self.data.qpos[1] < 2 and abs(self.data.qpos[2]) < 1)


class HopperParamsPearl(WalkerParamsPearl):
    file = "hopper.xml"
    legs: ClassVar[list[str]] = [""]

    def is_healthy(self) -> bool:
        is_tame = (np.abs([*self.data.qpos[2:], *self.data.qvel]) < 100).all()
        return bool(is_tame and self.data.qpos[1] > 0.7 and abs(self.data.qpos[2]) < 0.2)
