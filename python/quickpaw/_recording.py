"""A run folder for a method of the user's own."""

import inspect
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, Self, SupportsFloat

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import Settings, StrPath, numbers, seed_of
from ._run import fields, warn
from ._trial import Trial

# The most tasks that a batched agent meets at once.
MAX_ROWS = 256


class Recording:
    """The curves and evaluations of your method, which `eval` and `report` take as a run. `record` makes one."""

    def __init__(self, native: _native.Recording, folder: StrPath) -> None:
        self._native = native
        self.folder = Path(folder).absolute()

    def log(
        self,
        *,
        env_steps: SupportsFloat,
        return_pre: SupportsFloat,
        return_post: SupportsFloat,
        wall_s: float | None = None,
        **others: SupportsFloat,
    ) -> None:
        """Adds a row to `progress.csv`. `env_steps` counts all steps so far, and `others` become columns."""
        steps = number("env_steps", env_steps)
        if not steps.is_integer() or not 0 <= steps < 2**53:
            raise ValueError(f"`env_steps` is {env_steps!r}: expected a whole number from 0 up")
        returns = [number("return_pre", return_pre), number("return_post", return_post)]
        columns = [(name, number(name, value)) for name, value in others.items()]
        self._native.log(int(steps), returns, wall_s, columns)

    def evaluate(
        self,
        start: Callable[[Any], Any],
        *,
        batched: bool = False,
        tasks: int | None = None,
        steps: int | None = None,
        episodes: int | None = None,
        adapt_episodes: int | None = None,
        split: Literal["train", "test"] | None = None,
        task: Mapping[str, float] | None = None,
        seed: int = 0,
        mean_actions: bool = False,
        engine: str | None = None,
        set: Settings | None = None,
    ) -> dict[str, Any]:
        """Measures your method as `quickpaw eval` would with these flags, and keeps and returns the result.

        `start(seed)` gives an agent for one new task, with `act`, `observe` and `adapt` as a `Trial` has them.
        With `batched` it gets a list of seeds, and those methods take and give a row for each.
        """
        if not callable(start):
            raise ValueError(f"`start` is {start!r}: expected a function that makes an agent from a seed")
        sizes = {"tasks": tasks, "steps": steps, "episodes": episodes, "adapt_episodes": adapt_episodes}
        setting = {"split": split, "engine": engine, "seed": seed, "mean_actions": bool(mean_actions)}
        trials = Trials(start, batched, self._native.action_size)
        options = fields(set, task, **sizes, **setting)
        text, cautions = self._native.evaluate(trials, MAX_ROWS if batched else 1, options)
        for caution in cautions:
            warn(caution)
        evaluation: dict[str, Any] = json.loads(text)
        return evaluation

    def close(self) -> None:
        """Marks the run as finished. So does the end of a `with` block, unless that is by an exception."""
        self._native.close(True)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._native.close(kind is None)

    def __fspath__(self) -> str:
        return str(self.folder)


class Trials:
    """The user's agent, as the compiled evaluation calls it."""

    def __init__(self, start: Callable[[Any], Any], is_batched: bool, action_size: int) -> None:
        self.make = start
        self.is_batched = is_batched
        self.action_size = action_size

    def start(self, streams: list[_native.TaskStream]) -> None:
        self.rows = len(streams)
        seeds = [stream.seed for stream in streams]
        self.agent = self.make(seeds if self.is_batched else seeds[0])
        for name in ("act", "observe", "adapt"):
            if not callable(getattr(self.agent, name, None)):
                raise ValueError(f"`start` gave a {type(self.agent).__name__}, which has no method `{name}`")
        # Our own agent also draws the actions and particles that it draws in `eval`.
        if isinstance(self.agent, Trial):
            self.agent._native.follow(streams[0])

    def table(self, values: bytearray) -> NDArray[np.float32]:
        return np.frombuffer(values, np.float32).reshape((self.rows, -1) if self.is_batched else -1)

    def act(self, observations: bytearray, mean: bool) -> NDArray[np.float32]:
        self.observations = self.table(observations)
        self.actions = self.agent.act(self.observations.copy(), **({"mean": True} if mean else {}))
        actions = numbers(self.actions, "what `act` returned")
        shape = (self.rows, self.action_size) if self.is_batched else (self.action_size,)
        if actions.shape != shape and (*actions.shape, 1) != shape:
            raise ValueError(f"`act` returned the shape {actions.shape}: expected {shape}")
        if not np.isfinite(actions).all():
            raise ValueError("`act` returned an action that is not finite")
        return actions.ravel()

    def observe(self, rewards: bytearray, next_observations: bytearray, done: bytearray) -> None:
        earned: Any = np.frombuffer(rewards, np.float32)
        ended: Any = np.frombuffer(done, np.bool_)
        if not self.is_batched:
            earned, ended = earned.item(), ended.item()
        self.agent.observe(self.observations, self.actions, earned, self.table(next_observations), ended)

    def adapt(self, explore: bool) -> None:
        if explore and "explore" in inspect.signature(self.agent.adapt).parameters:
            self.agent.adapt(explore=True)
        else:
            self.agent.adapt()

    def test(self) -> None:
        if isinstance(self.agent, Trial):
            self.agent._native.test()


def number(name: str, value: SupportsFloat) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, RuntimeError):
        raise ValueError(f"`{name}` is {value!r}: expected one number") from None


def record(
    config: StrPath,
    *,
    out: StrPath,
    name: str,
    seed: int = 0,
    engine: str | None = None,
    set: Settings | None = None,
) -> Recording:
    """Makes the run folder `out`, for a method that you train on the environment and the tasks of `config`.

    Runs with one `name` are seeds of one experiment. Each is paired with the runs of others that have its `seed`.
    """
    if not isinstance(name, str):
        raise ValueError(f"`name` is {name!r}: expected a text")
    return Recording(_native.Recording(config, out, name, seed_of(seed), fields(set, engine=engine)), out)
