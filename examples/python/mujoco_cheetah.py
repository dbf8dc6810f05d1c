"""The cheetahs in real MuJoCo, to test policies that quickpaw's engines trained.

`Direction` and `Velocity` are `cheetah-*-v1`. `PearlDirection` and `PearlVelocity` are `cheetah-*-pearl-v1`.
"""

from importlib.resources import files
from typing import Any

import gymnasium
import mujoco
import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
TORSO = 1


class Direction(gymnasium.Env[Numbers, NDArray[np.float32]]):
    def __init__(self) -> None:
        mujoco.set_mju_user_warning(lambda _: None)
        self.model = mujoco.MjModel.from_xml_path(
            str(files("gymnasium") / "envs/mujoco/assets/half_cheetah.xml")
        )
        self.data, self.goal = mujoco.MjData(self.model), 1.0
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (20,), np.float64)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (6,))

    def sample_tasks(self, count: int) -> list[dict[str, float]]:
        return [{"goal": goal} for goal in self.np_random.choice([-1.0, 1.0], count)]

    def set_task(self, task: dict[str, float]) -> None:
        self.goal = task["goal"]

    def progress(self, velocity: float) -> float:
        return self.goal * velocity

    def start_noise(self) -> Numbers:
        return self.np_random.normal(0, 0.01, 9)

    def advance(self) -> tuple[Numbers, float]:
        """Runs the physics for one action, and gives the observation and the velocity."""
        mujoco.mj_step(self.model, self.data)
        return self.observe(), self.data.subtree_linvel[TORSO, 0]

    def observe(self) -> Numbers:
        # A step leaves these as they were before it.
        for update in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel, mujoco.mj_subtreeVel):
            update(self.model, self.data)
        return np.concatenate([self.data.qpos[1:], self.data.qvel, self.data.subtree_com[TORSO]])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Numbers, dict[str, Any]]:
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos += self.start_noise()
        self.data.qvel += self.np_random.normal(0, 0.1, 9)
        return self.observe(), {}

    def step(self, action: NDArray[np.float32]) -> tuple[Numbers, float, bool, bool, dict[str, Any]]:
        self.data.ctrl[:] = action
        observation, velocity = self.advance()
        return observation, self.progress(velocity) - 0.05 * float(action @ action), False, False, {}


class Velocity(Direction):
    top_speed = 2.0

    def sample_tasks(self, count: int) -> list[dict[str, float]]:
        return [{"goal": goal} for goal in self.np_random.uniform(0, self.top_speed, count)]

    def progress(self, velocity: float) -> float:
        return -abs(velocity - self.goal)


class PearlDirection(Direction):
    def start_noise(self) -> Numbers:
        return self.np_random.uniform(-0.1, 0.1, 9)

    def advance(self) -> tuple[Numbers, float]:
        before = self.data.qpos[0]
        mujoco.mj_step(self.model, self.data, nstep=5)
        return self.observe(), (self.data.qpos[0] - before) / (5 * self.model.opt.timestep)

    def observe(self) -> Numbers:
        mujoco.mj_kinematics(self.model, self.data)
        return np.concatenate([self.data.qpos[1:], self.data.qvel, self.data.xpos[TORSO]])


class PearlVelocity(PearlDirection, Velocity):
    top_speed = 3.0
