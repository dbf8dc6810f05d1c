"""Measures the Python bridge, both ways, against Gymnasium's own HalfCheetah: medians of ratios within
each of several rounds. Needs `pip install . 'gymnasium[mujoco]'`."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import gymnasium
import numpy as np
import quickpaw

sys.path.insert(0, str(Path(__file__).parent.parent / "python"))
from quickpaw_env import QuickpawVectorEnv

ROUNDS = 7
# As many as a worker of the bridge holds.
SLOTS = 16


def bare() -> float:
    """Steps per second in a plain loop, without even Gymnasium's wrappers."""
    envs = [gymnasium.make("HalfCheetah-v5").unwrapped for _ in range(SLOTS)]
    actions = np.random.default_rng(0).uniform(-1, 1, (600, SLOTS, 6)).astype(np.float32)
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    start = time.perf_counter()
    for row in actions:
        for env, action in zip(envs, row, strict=True):
            env.step(action)
    return len(actions) * SLOTS / (time.perf_counter() - start)


def checked(*arguments: str) -> float:
    """The speed that `env check` measures, in a loop of quickpaw's own."""
    output = subprocess.check_output(["quickpaw", "env", "check", *arguments, "--json"])
    return float(json.loads(output)["steps_per_second"])


def bridged() -> float:
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as config:
        print("env.python = 'HalfCheetah-v5'", file=config, flush=True)
        return checked(config.name)


def stepped(make: Callable[..., gymnasium.vector.VectorEnv[Any, Any, Any]]) -> float:
    """With the same five physics steps to an action, and resets included."""
    envs = make("cheetah-dir-pearl", 256, engine="simd")
    actions = np.random.default_rng(0).uniform(-1, 1, (1005, 256, 6)).astype(np.float32)
    envs.reset(seed=0)
    start = time.perf_counter()
    for row in actions:
        envs.step(row)
    seconds = time.perf_counter() - start
    envs.close()
    # Five of those steps only reset.
    return 1000 * 256 / seconds


if __name__ == "__main__":
    rounds = [(bare(), bridged(), stepped(QuickpawVectorEnv)) for _ in range(ROUNDS)]
    print(f"HalfCheetah-v5 alone: {median(own for own, _, _ in rounds):.0f} steps/s")
    print(f"the bridge adds {median(own / ours - 1 for own, ours, _ in rounds):.0%}")
    print(f"256 served cheetahs are {median(ours / own for own, _, ours in rounds):.0f} times as fast")
    shares = [
        stepped(quickpaw.make_vec) / checked("cheetah-dir-pearl", "--engine=simd") for _ in range(ROUNDS)
    ]
    print(f"256 cheetahs in this process have {median(shares):.0%} of the engine's speed")
