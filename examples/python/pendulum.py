"""Gymnasium's pendulum, whose gravity and mass vary. The agent must feel them, and swing up."""

from gymnasium.envs.classic_control import PendulumEnv


class Pendulum(PendulumEnv):
    def sample_tasks(self, count: int) -> list[dict[str, float]]:
        draw = self.np_random.uniform
        return [{"gravity": draw(2, 20), "mass": draw(0.3, 1.5)} for _ in range(count)]

    def set_task(self, task: dict[str, float]) -> None:
        self.g = task["gravity"]
        self.m = task["mass"]
