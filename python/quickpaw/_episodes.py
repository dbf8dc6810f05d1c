"""What the single and the vector environment share: spaces, tasks and seeds."""

import copy
import operator
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import Settings, StrPath, assignments, numbers, seed_of

# A `seed`, and named values that replace those that the seed gives. Either may be left out.
Task = Mapping[str, float]


class Start(NamedTuple):
    """All that decides an episode, but for its actions."""

    task_seed: int
    values: dict[str, float]
    seed: int


class Episodes:
    """`count` episodes, which draw their seeds as those of the one-file client do."""

    def __init__(
        self, config: StrPath, count: int, engine: str | None, settings: Settings | None, horizon: int | None
    ) -> None:
        if horizon is not None:
            settings = assignments(settings) + assignments({"env.horizon": horizon})
        self.count = operator.index(count)
        self.slots = _native.Slots(config, self.count, engine, assignments(settings))
        # A pickled copy may wake in another working folder.
        path = os.path.abspath(config) if os.path.isfile(config) else config
        self.recipe = (path, self.count, engine, assignments(settings))
        self.is_filmed = False
        for warning in self.slots.warnings:
            warnings.warn(warning, stacklevel=4)

        self.observation_space = spaces.Box(-np.inf, np.inf, (self.slots.observation_size,), np.float32)
        low, high = np.array(self.slots.action_bounds, np.float32).T
        choices = self.slots.choices
        self.action_space: spaces.Space[Any] = (
            spaces.Discrete(choices, start=int(low[0])) if choices else spaces.Box(low, high)
        )
        self.action_shapes = [(self.count, len(low))] + [(self.count,)] * (len(low) == 1)
        self.observation_shape = (self.count, self.slots.observation_size)

        self.generators = [np.random.default_rng() for _ in range(self.count)]
        # Each one's own task, which holds until others are chosen.
        self.own_tasks = [draw(generator) for generator in self.generators]
        self.chosen: list[tuple[int, dict[str, float]]] | None = None

    def seed(self, slot: int, seed: int) -> None:
        self.generators[slot] = seeding.np_random(seed_of(seed))[0]
        self.own_tasks[slot] = draw(self.generators[slot])

    def follow(self, generator: np.random.Generator) -> None:
        """Seeds every slot from the state of `generator`, and leaves that as it is."""
        generator = copy.deepcopy(generator)
        for slot in range(self.count):
            self.seed(slot, draw(generator))

    def prepare_film(self, render_mode: str | None) -> dict[str, Any]:
        """Returns what `metadata` says of drawing."""
        self.is_filmed = render_mode is not None
        seconds = self.slots.prepare_film(self.is_filmed)
        modes = [] if seconds is None else ["rgb_array"]
        if render_mode not in [None, *modes]:
            raise ValueError(f"`render_mode` is {render_mode!r}: {self.recipe[0]} has only {[None, *modes]}")
        return {"render_modes": modes} | ({"render_fps": max(1, round(1 / seconds))} if seconds else {})

    def frame(self, slot: int) -> NDArray[np.uint8]:
        width, pixels = self.slots.frame(slot)
        return np.frombuffer(pixels, np.uint8).reshape(-1, width, 3)

    def close(self) -> None:
        """Ends any workers."""
        vars(self).pop("slots", None)

    def sample_tasks(self, count: int, generator: np.random.Generator) -> list[dict[str, float]]:
        seeds = [draw(generator) for _ in range(count)]
        return [{"seed": seed, **self.slots.task(seed, {})} for seed in seeds]

    def set_task(self, task: Task | Sequence[Task]) -> None:
        tasks = task if isinstance(task, Sequence | np.ndarray) else [task] * self.count
        if len(tasks) != self.count or not all(isinstance(one, Mapping) for one in tasks):
            raise ValueError(f'expected one task such as {{"goal": 1.5}}, or a list of {self.count}')
        self.chosen = [self.checked(one) for one in tasks]

    def checked(self, task: Task) -> tuple[int, dict[str, float]]:
        seed = seed_of(task.get("seed", 0))
        values = {name: float(value) for name, value in task.items() if name != "seed"}
        self.slots.task(seed, values)
        return seed, values

    def restart(self, slot: int) -> Start:
        task_seed, values = self.chosen[slot] if self.chosen else (self.own_tasks[slot], {})
        start = Start(task_seed, values, draw(self.generators[slot]))
        self.slots.reset(slot, *start)
        return start

    def step(self, actions: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.bool_], list[int]]:
        """The rewards, a row of terminated and one of truncated, and the slots that had ended before."""
        rows = numbers(actions, "the actions")
        if rows.shape not in self.action_shapes:
            raise ValueError(f"the actions have the shape {rows.shape}: expected {self.action_shapes[0]}")
        rewards = np.empty(self.count)
        ends = np.empty((2, self.count), np.uint8)
        ended = self.slots.step(rows, rewards, ends)
        return rewards, ends.view(np.bool_), ended

    def observations(self) -> NDArray[np.float32]:
        observations = np.empty(self.observation_shape, np.float32)
        self.slots.observe(observations)
        return observations

    def __getattr__(self, name: str) -> Any:
        """Opens the slots again after `close`, since Stable-Baselines3's checker resets what it has closed."""
        if name != "slots":
            raise AttributeError(name)
        self.slots = _native.Slots(*self.recipe)
        self.slots.prepare_film(self.is_filmed)
        return self.slots

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "slots"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The copy has the tasks and the generators, and no episode under way."""
        vars(self).update(state)
        self.slots = _native.Slots(*self.recipe)


def draw(generator: np.random.Generator) -> int:
    return int(generator.integers(2**53))
