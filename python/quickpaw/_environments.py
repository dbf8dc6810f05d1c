"""Our environments in this process, by Gymnasium's two interfaces."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import Settings, StrPath, numbers, seed_of
from ._episodes import Episodes, Start, Task

Observations = NDArray[np.float32]
Flags = NDArray[np.bool_]

# The id that takes any `config`.
ANY_CONFIG = "quickpaw/config-v1"


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """`num_envs` episodes of a config. `make_vec` makes one.

    An episode that has ended starts again at the next step, in the same task. Until `set_task` is called,
    each environment has a task of its own, which the seed of `reset` decides.
    """

    metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        config: StrPath,
        num_envs: int = 1,
        *,
        engine: str | None = None,
        set: Settings | None = None,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        self._episodes = Episodes(config, num_envs, engine, set, max_episode_steps)
        self.metadata = {**self.metadata, **self._episodes.prepare_film(render_mode)}
        self.render_mode = render_mode
        self.num_envs = self._episodes.count
        self.horizon = self._episodes.slots.horizon
        self.single_observation_space = self._episodes.observation_space
        self.single_action_space = self._episodes.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def np_random(self) -> np.random.Generator:
        """What draws `sample_tasks`. Setting it also decides the episodes that follow."""
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random = generator
        self._np_random_seed = -1
        self._episodes.follow(generator)

    def sample_tasks(self, count: int) -> list[dict[str, float]]:
        """New tasks, drawn with `np_random`, which `reset(seed=...)` seeds."""
        return self._episodes.sample_tasks(count, self.np_random)

    def set_task(self, task: Task | Sequence[Task]) -> None:
        """One task for all environments, or one for each. It holds from each one's next episode."""
        self._episodes.set_task(task)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """With a whole number as `seed`, environment `i` gets `seed + i`. `options` may hold a `reset_mask`."""
        seeds: list[int | None] = [None] * self.num_envs
        if isinstance(seed, Sequence | np.ndarray):
            seeds = list(seed)
        elif seed is not None:
            seeds = [seed_of(seed) + index for index in range(self.num_envs)]
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)), bool)
        if len(seeds) != self.num_envs or mask.shape != (self.num_envs,):
            raise ValueError(f"expected {self.num_envs} seeds, and a mask of that length")
        if seeds[0] is not None:
            super().reset(seed=seed_of(seeds[0]))
        for slot in np.flatnonzero(mask).tolist():
            if (own := seeds[slot]) is not None:
                self._episodes.seed(slot, own)
            self._episodes.restart(slot)
        return self._episodes.observations(), {}

    def step(
        self, actions: ArrayLike
    ) -> tuple[Observations, NDArray[np.float64], Flags, Flags, dict[str, Any]]:
        """Actions are clipped to their bounds. `infos` has what the episodes that end here report."""
        rewards, ends, ended = self._episodes.step(actions)
        infos: dict[str, Any] = {}
        for slot in np.flatnonzero(ends[0] | ends[1]).tolist():
            infos = self._add_info(infos, self._episodes.slots.info(slot), slot)
        for slot in ended:
            self._episodes.restart(slot)
        return self._episodes.observations(), rewards, ends[0], ends[1], infos

    def render(self) -> Any:
        """With `render_mode="rgb_array"`, a picture of each environment."""
        return self.render_mode and tuple(map(self._episodes.frame, range(self.num_envs)))

    def close_extras(self, **kwargs: Any) -> None:
        self._episodes.close()


class Env(gymnasium.Env[Observations, Any]):
    """One episode of a config at a time. `make` and `gymnasium.make` make one.

    Until `set_task` is called, the seed of `reset` decides the task.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    _spec: EnvSpec | None = None

    def __init__(
        self,
        config: StrPath,
        *,
        engine: str | None = None,
        set: Settings | None = None,
        render_mode: str | None = None,
    ) -> None:
        # `gymnasium.make` keeps its `max_episode_steps` for a wrapper, which could shorten an episode but not
        # lengthen it, and has no way to tell the environment.
        caller = sys._getframe(1)
        limit = caller.f_locals.get("max_episode_steps") if caller.f_code is gymnasium.make.__code__ else None
        self._episodes = Episodes(config, 1, engine, set, None if limit == -1 else limit)
        self.horizon = self._episodes.slots.horizon
        self.observation_space = self._episodes.observation_space
        self.action_space = self._episodes.action_space
        self.metadata = self._episodes.prepare_film(render_mode)
        self.render_mode = render_mode
        # The episode so far, from which a pickled copy runs it again.
        self._start: Start | None = None
        self._actions: list[NDArray[np.float32]] = []
        self._has_ended = True

    @property
    def spec(self) -> EnvSpec | None:
        """How it was made. It has the horizon, which no wrapper enforces."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and dataclasses.replace(spec, max_episode_steps=self.horizon)

    @property
    def np_random(self) -> np.random.Generator:
        """What draws `sample_tasks`. Setting it also decides the episodes that follow."""
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random = generator
        self._np_random_seed = -1
        self._episodes.follow(generator)

    def sample_tasks(self, count: int) -> list[dict[str, float]]:
        """New tasks, drawn with `np_random`, which `reset(seed=...)` seeds."""
        return self._episodes.sample_tasks(count, self.np_random)

    def set_task(self, task: Task) -> None:
        """The task from the next `reset` on, such as `{"goal": 1.5}` or one of `sample_tasks`."""
        self._episodes.set_task(task)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        if seed is not None:
            super().reset(seed=seed_of(seed))
            self._episodes.seed(0, seed)
        self._start = self._episodes.restart(0)
        self._actions = []
        self._has_ended = False
        return self._episodes.observations()[0], {}

    def step(self, action: ArrayLike) -> tuple[Observations, float, bool, bool, dict[str, Any]]:
        """The action is clipped to its bounds. The last `info` has what the episode reports, if anything."""
        if self._has_ended:
            raise gymnasium.error.ResetNeeded("the environment must be reset before it steps")
        row = numbers(action, "the action")[None].copy()
        if row.shape not in self._episodes.action_shapes:
            raise ValueError(f"the action has the shape {row.shape[1:]}: expected {self.action_space.shape}")
        rewards, ends, _ = self._episodes.step(row)
        self._actions.append(row)
        terminated, truncated = ends[:, 0].tolist()
        self._has_ended = terminated or truncated
        info = self._episodes.slots.info(0) if self._has_ended else {}
        return self._episodes.observations()[0], rewards.item(), terminated, truncated, info

    def render(self) -> Any:
        """With `render_mode="rgb_array"`, the robot as an array of (height, width, 3) bytes."""
        return self.render_mode and self._episodes.frame(0)

    def close(self) -> None:
        self._episodes.close()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._episodes.slots.prepare_film(self.render_mode is not None)
        if self._start is not None:
            self._episodes.slots.reset(0, *self._start)
            for row in self._actions:
                self._episodes.step(row)


def make_vec(
    config: StrPath,
    num_envs: int = 1,
    *,
    engine: str | None = None,
    set: Settings | None = None,
    max_episode_steps: int | None = None,
    render_mode: str | None = None,
) -> VectorEnv:
    """A vector environment of an id, a built-in config or a TOML file.

    `set` changes settings, as in `{"env.horizon": 50}`, which is also what `max_episode_steps` sets.
    """
    return VectorEnv(
        config, num_envs, engine=engine, set=set, max_episode_steps=max_episode_steps, render_mode=render_mode
    )


def make(
    config: StrPath, *, engine: str | None = None, set: Settings | None = None, render_mode: str | None = None
) -> Env:
    """A single environment of an id, a built-in config or a TOML file."""
    return cast(
        Env, gymnasium.make(ANY_CONFIG, config=config, engine=engine, set=set, render_mode=render_mode)
    )


def register() -> None:
    for name, arguments in {
        ANY_CONFIG: {},
        **{f"quickpaw/{id}": {"config": id} for id in _native.ids()},
    }.items():
        # Without Gymnasium's wrappers, which would hide `sample_tasks` and `set_task`.
        gymnasium.register(
            name,
            entry_point="quickpaw:Env",
            vector_entry_point="quickpaw:make_vec",
            kwargs=arguments,
            order_enforce=False,
            disable_env_checker=True,
        )
