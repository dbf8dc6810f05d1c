"""quickpaw's environments as a Gymnasium `VectorEnv`. It needs Gymnasium 1.1, and `quickpaw` on the PATH.

envs = QuickpawVectorEnv("cheetah-vel", num_envs=256, engine="simd")
envs.reset(seed=0)  # seeds the tasks too
envs.set_task(envs.sample_tasks(256))
observations, info = envs.reset()
observations, rewards, terminated, truncated, info = envs.step(envs.action_space.sample())
"""

from __future__ import annotations

import json
import operator
import os
import struct
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

try:
    from gymnasium.vector import AutoresetMode, VectorEnv
except ImportError as error:
    raise ImportError("quickpaw's client needs Gymnasium 1.1 or later") from error

# A `seed`, and named values that replace those that the seed gives. Either may be left out.
Task = Mapping[str, float]


class QuickpawError(RuntimeError):
    """quickpaw refused a request, or has ended."""


class QuickpawVectorEnv(VectorEnv[Any, Any, Any]):
    """`num_envs` episodes of a config, in one `quickpaw env serve` process.

    An episode that has ended starts again at the next step, in the same task. Until `set_task` is
    called, each environment has a task of its own, which the seed of `reset` decides.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        config: str | os.PathLike[str],
        num_envs: int = 1,
        *,
        engine: str | None = None,
        overrides: Sequence[str] = (),
        program: str | os.PathLike[str] = "quickpaw",
    ) -> None:
        """`overrides` are as for `--set`, such as "env.horizon=50"."""
        num_envs = operator.index(num_envs)
        flags = [f"--set={override}" for override in overrides] + ([f"--engine={engine}"] if engine else [])
        command = [program, "env", "serve", *flags, "--", config]
        self._server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        described = json.loads(self._ask(b"O", json.dumps({"slots": num_envs}).encode()))
        self.num_envs, self.horizon = num_envs, described["horizon"]
        self._size, self._action_size = described["observation_size"], len(described["action_bounds"])

        self.single_observation_space = spaces.Box(-np.inf, np.inf, (self._size,), np.float32)
        if described["choices"]:
            self.single_action_space = spaces.Discrete(
                described["choices"], start=int(described["action_bounds"][0][0])
            )
        else:
            low, high = np.array(described["action_bounds"], np.float32).T
            self.single_action_space = spaces.Box(
                np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
            )
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

        self._generators = [np.random.default_rng() for _ in range(num_envs)]
        self._chosen: list[Task] | None = None
        self._tasks: list[Task] = [{"seed": _draw(generator)} for generator in self._generators]
        self._observations = np.zeros((num_envs, self._size), np.float32)
        self._ended = np.zeros(num_envs, bool)

    def sample_tasks(self, count: int) -> list[dict[str, float]]:
        """New tasks, drawn with `np_random`, which `reset(seed=...)` seeds."""
        seeds = [_draw(self.np_random) for _ in range(count)]
        return [{"seed": seed, **json.loads(self._ask(b"T", b"%d" % seed))} for seed in seeds]

    def set_task(self, task: Task | Sequence[Task]) -> None:
        """One task for all environments, or one for each. It holds from each one's next episode."""
        tasks = [task] * self.num_envs if isinstance(task, Mapping) else list(task)
        if len(tasks) != self.num_envs:
            raise ValueError(f"{len(tasks)} tasks: expected one, or a list of {self.num_envs}")
        self._chosen = [dict(task) for task in tasks]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """With a whole number as `seed`, environment `i` gets `seed + i`. `options` may hold a `reset_mask`."""
        seeds: list[int | None] = [None] * self.num_envs
        if isinstance(seed, (int, np.integer)):
            seeds = [int(seed) + index for index in range(self.num_envs)]
        elif seed is not None:
            seeds = list(seed)
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)), bool)
        if len(seeds) != self.num_envs or mask.shape != (self.num_envs,):
            raise ValueError(f"expected {self.num_envs} seeds, and a mask of that length")
        if seeds[0] is not None:
            super().reset(seed=int(seeds[0]))
        for slot, own in enumerate(seeds):
            if mask[slot] and own is not None:
                self._generators[slot] = seeding.np_random(int(own))[0]
                self._tasks[slot] = {"seed": _draw(self._generators[slot])}
        self._restart(mask)
        return self._observations.copy(), {}

    def step(
        self, actions: Any
    ) -> tuple[
        NDArray[np.float32], NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]
    ]:
        """Actions are clipped to their bounds."""
        rows = np.asarray(actions, "<f4").reshape(self.num_envs, self._action_size)
        answer = self._ask(b"S", (~self._ended).tobytes() + rows.tobytes())
        numbers = np.frombuffer(answer, "<f4", self.num_envs * (self._size + 1))
        self._observations = numbers[: -self.num_envs].reshape(self.num_envs, self._size).copy()
        outcomes = np.where(self._ended, 0, np.frombuffer(answer[-self.num_envs :], np.uint8))
        infos: dict[str, Any] = {}
        for slot in np.flatnonzero(outcomes).tolist():
            infos = self._add_info(infos, json.loads(self._ask(b"I", b"%d" % slot)), slot)
        self._restart(self._ended)
        self._ended = outcomes != 0
        return (
            self._observations.copy(),
            numbers[-self.num_envs :].astype(np.float64),
            outcomes == 1,
            outcomes == 2,
            infos,
        )

    def close_extras(self, **kwargs: Any) -> None:
        self._server.communicate()

    def _restart(self, mask: NDArray[np.bool_]) -> None:
        starts = []
        for slot in np.flatnonzero(mask).tolist():
            task = (self._chosen or self._tasks)[slot]
            values = {name: float(value) for name, value in task.items() if name != "seed"}
            seed = _draw(self._generators[slot])
            starts.append(
                {"slot": slot, "seed": seed, "task_seed": int(task.get("seed", 0)), "values": values}
            )
        if starts:
            answer = self._ask(b"R", json.dumps(starts).encode())
            self._observations[mask] = np.frombuffer(answer, "<f4").reshape(-1, self._size)
            self._ended = self._ended & ~mask

    def _ask(self, kind: bytes, body: bytes) -> bytes:
        assert self._server.stdin and self._server.stdout
        try:
            self._server.stdin.write(struct.pack("<I", len(body) + 1) + kind + body)
            self._server.stdin.flush()
            (length,) = struct.unpack("<I", self._server.stdout.read(4))
        except (BrokenPipeError, struct.error):
            raise QuickpawError(
                f"quickpaw ended with status {self._server.wait()}: see its message"
            ) from None
        answer: bytes = self._server.stdout.read(length)
        if answer[:1] != b"K":
            raise QuickpawError(json.loads(answer[1:])["message"])
        return answer[1:]


def _draw(generator: np.random.Generator) -> int:
    return int(generator.integers(2**53))
