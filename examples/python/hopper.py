"""Gymnasium's hopper, which is paid for keeping to a goal velocity."""

from typing import Any

from gymnasium.envs.mujoco.hopper_v5 import HopperEnv


class Hopper(HopperEnv):
    goal = 1.0

    def sample_tasks(self, count: int) -> list[dict[str, float]]:
        return [{"goal": goal} for goal in self.np_random.uniform(0, 2, count)]

    def set_task(self, task: dict[str, float]) -> None:
        self.goal = task["goal"]

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, info = super().step(action)  # type: ignore[no-untyped-call]
        # Staying up pays more than any miss costs.
        reward = 2 - abs(info["x_velocity"] - self.goal) + info["reward_ctrl"]
        return observation, reward, terminated, truncated, {}
