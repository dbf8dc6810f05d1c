"""A boat must find its mooring. The reward tells it how far away that is."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]


class Boat(gymnasium.Env[Vector, Vector]):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gymnasium.spaces.Box(-1.0, 1.0, (1,))
    goal = 0.0

    def sample_tasks(self, count: int) -> list[dict[str, float]]:
        return [{"goal": goal} for goal in self.np_random.uniform(-1, 1, count)]

    def set_task(self, task: dict[str, float]) -> None:
        self.goal = task["goal"]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self.position = 0.0
        return np.array([self.position], np.float32), {}

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        self.position += 0.2 * float(action[0])
        distance = abs(self.position - self.goal)
        return np.array([self.position], np.float32), -distance, False, False, {"success": distance < 0.05}
