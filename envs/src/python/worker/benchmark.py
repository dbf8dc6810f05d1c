"""One of Meta-World's benchmarks as one environment, whose task decides the class that it steps."""

from __future__ import annotations

import importlib
from collections.abc import Mapping, Sequence
from typing import Any

# Meta-World registers these for vector environments only. Each is a benchmark's class and one set of its tasks.
IDS = {
    f"Meta-World/{name}-{split}": (name, split)
    for name in ("ML1", "ML10", "ML25", "ML45")
    for split in ("train", "test")
}


def make_benchmark(name: str, **kwargs: Any) -> Any:
    """It draws each goal by a reset, which also settles the arm. That decides no goal, and would take minutes."""
    metaworld = importlib.import_module("metaworld")
    settle = metaworld.SawyerXYZEnv._reset_hand
    metaworld.SawyerXYZEnv._reset_hand = lambda env, steps=1: settle(env, 1)
    try:
        return getattr(metaworld, name)(**kwargs)
    finally:
        metaworld.SawyerXYZEnv._reset_hand = settle


class Benchmark:
    """One set of a benchmark, and the instances that no episode is using. Both are slow to make."""

    def __init__(self, benchmark: Any, split: str) -> None:
        self.classes: Mapping[str, Any] = getattr(benchmark, f"{split}_classes")
        self.tasks: Sequence[Any] = getattr(benchmark, f"{split}_tasks")
        self.idle: dict[str, list[Any]] = {name: [] for name in self.classes}

    def take(self, name: str) -> Any:
        return self.idle[name].pop() if self.idle[name] else self.classes[name]()


class BenchmarkEnv:
    def __init__(self, benchmark: Benchmark) -> None:
        self.benchmark = benchmark
        self.tasks = benchmark.tasks
        self.name = self.tasks[0].env_name
        self.env = benchmark.take(self.name)
        self.observation_space = self.env.observation_space
        self.action_space = self.env.action_space

    def set_task(self, task: Any) -> None:
        if task.env_name != self.name:
            self.benchmark.idle[self.name].append(self.env)
            self.name = task.env_name
            self.env = self.benchmark.take(self.name)
        self.env.set_task(task)

    def reset(self, seed: int) -> Any:
        self.env.seed(seed)
        return self.env.reset()

    def step(self, action: Any) -> Any:
        return self.env.step(action)

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()
