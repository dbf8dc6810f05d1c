"""A Gymnasium environment with tasks: one end of a corridor has the food."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

Observation = NDArray[np.float32]


class Corridor(gymnasium.Env[Observation, np.int64]):
    def __init__(self, length: int = 4) -> None:
        self.observation_space = gymnasium.spaces.Box(-1.0, 1.0, (1,))
        self.action_space = gymnasium.spaces.Discrete(2)
        self.length, self.side, self.position = length, 1, 0

    def sample_tasks(self, count: int) -> list[dict[str, int]]:
        return [{"side": int(side)} for side in self.np_random.choice([-1, 1], count)]

    def set_task(self, task: dict[str, int]) -> None:
        self.side = task["side"]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.position = 0
        return np.zeros(1, np.float32), {}

    def step(self, action: np.int64) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        move = 1 if action else -1
        self.position = max(-self.length, min(self.length, self.position + move))
        is_fed = self.position == self.side * self.length
        observation = np.array([self.position / self.length], np.float32)
        # The smell grows toward the food, and each step costs something.
        return observation, 0.5 * move * self.side - 0.5, is_fed, False, {"success": is_fed}
