"""Steps a user's environments, one for each slot."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from .factory import Factory, horizon_of
from .generators import Generators
from .info import Info
from .pictures import picture_of
from .spaces import actions_of, observations_of
from .tasks import tasks_of
from .values import values_of, with_values
from .wrappers import Unfit

# What Python says when `reset` has no `seed`, if it is written in Python and if it is compiled.
REFUSALS_OF_SEED = ("unexpected keyword argument 'seed'", "takes no keyword arguments")


def unpacked(step: Any) -> Any:
    """The values of what `step` returned, which garage puts in a record."""
    if hasattr(step, "timeout") and hasattr(step, "terminal"):
        return step.observation, step.reward, step.terminal, step.timeout, step.env_info
    if not hasattr(step, "__len__"):
        raise Unfit(f"`step` returned a {type(step).__name__}: expected 5 values, the older 4, or an EnvStep")
    return step


class Slot:
    def __init__(self, factory: Factory, warn: Callable[[str], None]) -> None:
        self.generators = Generators()
        # One that draws its list of tasks when it is made must draw the same list every time.
        self.generators.seed(0)
        self.env = factory.make()
        self.info = Info(warn)


class Episodes:
    def __init__(self, request: dict[str, Any], warn: Callable[[str], None]) -> None:
        self.warn = warn
        self.factory = Factory(request["name"], request["folder"], request["kwargs"], request.get("pickle"))
        self.slots = {0: Slot(self.factory, warn)}
        # The slot that an exception would be about.
        self.busy: int | None = None
        env = self.slots[0].env
        self.tasks = tasks_of(env, warn)
        self.seen = observations_of(env.observation_space)
        self.actions = actions_of(env.action_space)
        # The latest task by its seed, since a task's episodes come in a row.
        self.drawn: dict[int, Any] = {}
        self.takes_seed = True

    def describe(self) -> dict[str, Any]:
        return {
            "observation_size": self.seen.size,
            "action_bounds": self.actions.bounds,
            "choices": self.actions.choices,
            "horizon": horizon_of(self.slots[0].env),
            "has_seeds_for_tasks": self.tasks.are_seeds,
        }

    def draw(self, slot: Slot, seed: int) -> Any:
        """The task of `seed`. Drawing it reseeds the slot, which must be between episodes."""
        if self.tasks.draw_sets or seed not in self.drawn:
            slot.generators.seed(seed, slot.env)
            self.drawn = {seed: self.tasks.draw(slot.env)}
        return copy.deepcopy(self.drawn[seed])

    def values(self, seed: int) -> dict[str, float]:
        return {name: value.number for name, value in values_of(self.draw(self.slots[0], seed)).items()}

    def reset(self, start: dict[str, Any]) -> bytes:
        self.busy = index = start["slot"]
        if index not in self.slots:
            self.slots[index] = Slot(self.factory, self.warn)
        slot = self.slots[index]
        drawn = self.draw(slot, start["task_seed"])
        task = with_values(drawn, start["values"])
        # An environment without tasks may draw one in `reset`, and must then draw the same all through a trial.
        seed = start["task_seed" if self.tasks.are_seeds else "seed"]
        slot.generators.seed(seed, slot.env)
        if task is not drawn or not self.tasks.draw_sets:
            self.tasks.set(slot.env, task)
        try:
            first = slot.env.reset(seed=seed % 2**32) if self.takes_seed else slot.env.reset()
        except TypeError as error:
            # No signature tells: a wrapper takes any option, and hands it to a `reset` that may take none.
            if not self.takes_seed or not any(part in str(error) for part in REFUSALS_OF_SEED):
                raise
            self.takes_seed = False
        else:
            if isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict):
                first = first[0]
            if self.tasks.are_seeds:
                slot.generators.seed(start["seed"], slot.env)
            slot.info = Info(self.warn)
            return np.asarray(self.flatten(first), "<f4").tobytes()
        return self.reset(start)

    def flatten(self, observation: Any) -> Any:
        if observation is None:
            raise Unfit(f"an observation is None, but the shape of `observation_space` has {self.seen.size}")
        values = self.seen.flatten(observation)
        if type(values) is not np.ndarray or values.ndim != 1:
            values = np.ravel(values)
        if len(values) != self.seen.size:
            found = f"an observation has {len(values)} numbers"
            raise Unfit(f"{found}, but the shape of `observation_space` has {self.seen.size}")
        return values

    def step(self, body: bytes) -> bytes:
        """Slots that do not run get zeros."""
        count = len(body) // (1 + 4 * len(self.actions.bounds))
        actions = self.actions.decode(np.frombuffer(body, "<f4", offset=count).reshape(count, -1))
        observations = np.zeros((count, self.seen.size), "<f4")
        rewards = np.zeros(count, "<f4")
        outcomes = bytearray(count)
        for index in range(count):
            if not body[index]:
                continue
            self.busy = index
            slot = self.slots[index]
            slot.generators.activate()
            result = slot.env.step(actions[index])
            if type(result) is not tuple:
                result = unpacked(result)
            if len(result) == 5:
                observation, reward, terminated, truncated, info = result
            elif len(result) == 4:
                observation, reward, truncated, info = result
                terminated = truncated and not (info or {}).get("TimeLimit.truncated")
            else:
                raise Unfit(f"`step` returned {len(result)} values: expected 5, or the older 4")
            observations[index] = self.flatten(observation)
            rewards[index] = reward.item() if type(reward) is np.ndarray else reward
            outcomes[index] = 1 if terminated else 2 if truncated else 0
            if info:
                slot.info.add(info)
        return observations.tobytes() + rewards.tobytes() + bytes(outcomes)

    def info(self, index: int) -> dict[str, float]:
        return self.slots[index].info.means() if index in self.slots else {}

    def picture(self, index: int) -> bytes:
        self.slots[index].generators.activate()
        return picture_of(self.slots[index].env)

    def close(self) -> None:
        for slot in self.slots.values():
            getattr(slot.env, "close", lambda: None)()
