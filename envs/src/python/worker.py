"""The Python side of quickpaw's bridge: steps a user's environments, as frames on descriptor 0 ask."""

from __future__ import annotations

import copy
import functools
import importlib
import inspect
import json
import math
import numbers
import os
import random
import select
import signal
import struct
import sys
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

# Of a task that are shown, and of `info` that are logged.
MAX_VALUES = 32
# A set, since `isinstance` on NumPy's types is slow enough to show.
NUMBERS = {float, int, bool, *(np.dtype(code).type for code in "?efdgbhilqBHILQ")}


class Unfit(Exception):
    """The environment breaks the contract, so its traceback would show nothing of use."""


def start_watchdog() -> int:
    """Kills this process group once nobody holds the other end of standard output."""
    watchdog = os.fork()
    if watchdog == 0:
        os.close(0)
        os.close(2)
        lifeline = select.poll()
        lifeline.register(1, select.POLLERR | select.POLLHUP)
        lifeline.poll()
        os.killpg(0, signal.SIGKILL)
    return watchdog


def method(env: Any, name: str) -> Any:
    """Gymnasium's wrappers do not pass on what they do not know."""
    while env is not None and not hasattr(env, name):
        env = getattr(env, "env", None)
    return getattr(env, name, None)


def seed_all(seed: int, env: Any = None) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if callable(old_style := method(env, "seed")):
        old_style(seed % 2**32)
    elif hasattr(inner := getattr(env, "unwrapped", env), "np_random"):
        inner.np_random = np.random.default_rng(seed)


def numbers_in(
    task: Any, name: str = "", path: tuple[Any, ...] = ()
) -> dict[str, tuple[tuple[Any, ...], float]]:
    """By name, the way to each number of a task, and that number."""
    if isinstance(task, (numbers.Real, np.bool_)):
        name = {"": "task", "seed": "task_seed"}.get(name, name)
        return {name: (path, float(task))} if math.isfinite(task) else {}
    if isinstance(task, dict):
        parts = [(f"{name}_{key}" if name else str(key), key) for key in task]
    elif isinstance(task, (list, tuple)) or isinstance(task, np.ndarray) and task.ndim > 0:
        parts = [(f"{name or 'task'}_{at}", at) for at in range(len(task)) if len(task) <= MAX_VALUES]
    else:
        return {}
    found = [item for inner, key in parts for item in numbers_in(task[key], inner, (*path, key)).items()]
    return dict(found[:MAX_VALUES])


def replaced(task: Any, path: tuple[Any, ...], value: float) -> Any:
    if not path:
        return int(value) if isinstance(task, numbers.Integral) and value == int(value) else value
    changed = list(task) if isinstance(task, tuple) else copy.copy(task)
    changed[path[0]] = replaced(task[path[0]], path[1:], value)
    return tuple(changed) if isinstance(task, tuple) else changed


def find_factory(name: str) -> Callable[..., Any]:
    module, _, attribute = name.rpartition(":")
    if module and all(part.isidentifier() for part in attribute.split(".")):
        found: Any = functools.reduce(getattr, attribute.split("."), importlib.import_module(module))
        return found  # type: ignore[no-any-return]
    import gymnasium

    # quickpaw enforces the horizon, which may be longer than the id's own.
    return functools.partial(gymnasium.make, name, max_episode_steps=sys.maxsize, disable_env_checker=True)


class Worker:
    def __init__(self) -> None:
        self.envs: list[Any] = []
        # For each slot, the sum and the count of each number in `info`.
        self.infos: list[dict[str, list[float]]] = []
        self.slot: int | None = None
        self.last_task: tuple[int, Any] = (-1, None)

    def env(self, slot: int) -> Any:
        while len(self.envs) <= slot:
            # One that draws its list of tasks when it is made must draw the same list every time.
            seed_all(0)
            self.envs.append(self.factory(**copy.deepcopy(self.kwargs)))
            self.infos.append({})
        return self.envs[slot]

    def open(self, request: dict[str, Any]) -> dict[str, Any]:
        sys.path.insert(0, request["folder"])
        self.factory, self.kwargs = find_factory(request["name"]), request["kwargs"]
        env = self.env(0)
        for needed in ("observation_space", "action_space", "reset", "step"):
            if getattr(env, needed, None) is None:
                raise Unfit(
                    f"it made a {type(env).__name__}, which has no `{needed}`: expected a Gymnasium Env"
                )
        can_set = method(env, "set_task") or method(env, "reset_task")
        if bool(can_set) != bool(method(env, "sample_tasks") or method(env, "get_all_task_idx")):
            raise Unfit(
                "an environment with tasks needs both `sample_tasks(n)` and `set_task` or `reset_task`"
            )

        seen, self.action_space = env.observation_space, env.action_space
        self.flatten: Callable[[Any], Any] | None = None
        if hasattr(seen, "low"):
            self.size = int(np.prod(seen.shape))
        else:
            from gymnasium import spaces

            self.size, self.flatten = int(spaces.flatdim(seen)), functools.partial(spaces.flatten, seen)
        self.observations = np.zeros((0, self.size), "<f4")
        self.is_discrete = type(self.action_space).__name__ == "Discrete"
        if not self.is_discrete and not hasattr(self.action_space, "low"):
            raise Unfit(f"its action space is {self.action_space}: expected a Box or a Discrete")
        ends = [] if self.is_discrete else [np.ravel(self.action_space.low), np.ravel(self.action_space.high)]
        self.action_size = len(ends[0]) if ends else 1
        horizon = getattr(getattr(env, "spec", None), "max_episode_steps", None)
        if horizon == sys.maxsize:
            horizon = sys.modules["gymnasium"].spec(env.spec.id).max_episode_steps
        return {
            "observation_size": self.size,
            "action_bounds": [
                [float(end) if abs(end) < 1e38 else None for end in pair] for pair in np.transpose(ends)
            ],
            "choices": int(self.action_space.n) if self.is_discrete else None,
            "horizon": horizon,
        }

    def task(self, seed: int) -> Any:
        if self.last_task[0] != seed:
            seed_all(seed, env := self.env(0))
            if indices := method(env, "get_all_task_idx"):
                self.last_task = (seed, {"index": int(random.choice(list(indices())))})
            elif sample := method(env, "sample_tasks"):
                self.last_task = (seed, sample(1)[0])
        return copy.deepcopy(self.last_task[1])

    def reset(self, start: dict[str, Any]) -> bytes:
        self.slot = slot = start["slot"]
        env, task = self.env(slot), self.task(start["task_seed"])
        for name, (path, value) in numbers_in(task).items():
            if start["values"].get(name, value) != value:
                task = replaced(task, path, start["values"][name])
        seed_all(start["seed"], env)
        if method(env, "get_all_task_idx"):
            (method(env, "reset_task") or method(env, "set_task"))(task["index"])
        elif method(env, "sample_tasks"):
            (method(env, "set_task") or method(env, "reset_task"))(task)
        parameters = inspect.signature(env.reset).parameters.values()
        takes_seed = any(one.name == "seed" or one.kind == one.VAR_KEYWORD for one in parameters)
        first = env.reset(seed=start["seed"] % 2**32) if takes_seed else env.reset()
        if isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict):
            first = first[0]
        if len(self.observations) <= slot:
            self.observations = np.resize(self.observations, (slot + 1, self.size))
        self.infos[slot] = {}
        self.observe(slot, first)
        return self.observations[slot : slot + 1].tobytes()

    def observe(self, slot: int, observation: Any) -> None:
        values = self.flatten(observation) if self.flatten else observation
        if type(values) is not np.ndarray or values.ndim != 1:
            values = np.ravel(values)
        if len(values) != self.size or observation is None:
            found = "is None" if observation is None else f"has {len(values)} numbers"
            raise Unfit(f"an observation {found}, but the shape of `observation_space` has {self.size}")
        self.observations[slot] = values

    def step(self, body: bytes) -> bytes:
        count = len(body) // (1 + 4 * self.action_size)
        drawn, space = np.frombuffer(body, "<f4", offset=count), self.action_space
        if self.is_discrete:
            actions = (drawn.astype(int) + getattr(space, "start", 0)).tolist()
        else:
            drawn = drawn.round() if np.issubdtype(space.dtype, np.integer) else drawn
            actions = list(drawn.astype(space.dtype).reshape(count, *space.shape))
        rewards, outcomes = np.zeros(count, "<f4"), bytearray(count)
        for slot in range(count):
            if not body[slot]:
                continue
            self.slot = slot
            result = self.envs[slot].step(actions[slot])
            if len(result) == 5:
                observation, reward, terminated, truncated, info = result
            elif len(result) == 4:
                observation, reward, truncated, info = result
                terminated = truncated and not (info or {}).get("TimeLimit.truncated")
            else:
                raise Unfit(f"`step` returned {len(result)} values: expected 5, or the older 4")
            self.observe(slot, observation)
            rewards[slot] = reward.item() if type(reward) is np.ndarray else reward
            outcomes[slot] = 1 if terminated else 2 if truncated else 0
            totals = self.infos[slot]
            for name, value in info.items() if info else ():
                if type(value) in NUMBERS:
                    total = totals.get(name) or totals.setdefault(name, [0.0, 0])
                    total[0] += float(value)
                    total[1] += 1
        return self.observations[:count].tobytes() + rewards.tobytes() + bytes(outcomes)

    def info(self, slot: int) -> dict[str, float]:
        """Each number's mean over the episode, but for `success` whether any step had it."""
        means = {str(name): total / count for name, (total, count) in self.infos[slot].items()}
        means.update({name: float(means[name] > 0) for name in ("success", "is_success") if name in means})
        return dict([item for item in means.items() if math.isfinite(item[1])][:MAX_VALUES])

    def answer(self, kind: bytes, body: bytes) -> bytes:
        self.slot = None
        if kind == b"S":
            return self.step(body)
        request = json.loads(body)
        if kind == b"R":
            return b"".join(map(self.reset, request))
        if kind == b"T":
            found: Any = {name: value for name, (_, value) in numbers_in(self.task(request)).items()}
        else:
            found = self.open(request) if kind == b"O" else self.info(request)
        return json.dumps(found).encode()


def main() -> None:
    watchdog = start_watchdog()
    # What the environment prints goes to standard error, and what it reads is empty.
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(0), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    worker = Worker()
    while len(head := reader.read(5)) == 5:
        try:
            answer = b"K" + worker.answer(head[4:], reader.read(struct.unpack("<I", head[:4])[0] - 1))
        except Exception as error:  # noqa: BLE001 (whatever the environment raises is reported)
            frames = [
                frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != "<string>"
            ]
            lines = ["Traceback (most recent call last):\n", *traceback.format_list(frames)] if frames else []
            shown = "".join(lines + traceback.format_exception_only(type(error), error)).rstrip()
            message = str(error) if isinstance(error, Unfit) else f"Python raised an exception\n{shown}"
            answer = (
                b"E"
                + json.dumps(
                    {"slot": worker.slot, "message": message.encode(errors="replace").decode()}
                ).encode()
            )
        writer.write(struct.pack("<I", len(answer)) + answer)
        writer.flush()
    for env in worker.envs:
        getattr(env, "close", lambda: None)()
    # Anything that the environment started ends with us. The watchdog is first, so that we can reap it.
    os.kill(watchdog, signal.SIGKILL)
    os.waitpid(watchdog, 0)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
