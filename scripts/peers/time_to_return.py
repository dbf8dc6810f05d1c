"""Prints a library's CPU-seconds to a return on PEARL's cheetah in MuJoCo, with the goal in its observation.

python time_to_return.py {stable_baselines3,sbx} {SAC,PPO} {vel,dir} RETURN SECONDS

The last line is JSON. If SECONDS run out first, it has `reached` false. The settings are those of rl-baselines3-zoo
for HalfCheetah. Tests take mean actions, and their time is not counted.
"""

import importlib
import json
import sys
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

HORIZON = 200
# A multiple of PPO's batch.
STEPS_PER_TEST = 5120
GOALS = {"vel": np.linspace(0.15, 2.85, 10), "dir": np.array([-1.0, 1.0] * 3)}
PPO = {"batch_size": 64, "n_steps": 512, "gamma": 0.98, "learning_rate": 2.0633e-05, "ent_coef": 0.000401762}
PPO |= {"clip_range": 0.1, "n_epochs": 20, "gae_lambda": 0.92, "max_grad_norm": 0.8, "vf_coef": 0.58096}


class Told(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Draws a goal for each episode, and shows it."""

    def __init__(self, task: str) -> None:
        sys.path.append(str(Path(__file__).parents[2] / "examples/python"))
        cheetahs = importlib.import_module("mujoco_cheetah")
        self.cheetah = {"vel": cheetahs.PearlVelocity, "dir": cheetahs.PearlDirection}[task]()
        super().__init__(gymnasium.wrappers.TimeLimit(self.cheetah, HORIZON))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (21,), np.float64)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed)
        self.cheetah.set_task(options or self.cheetah.sample_tasks(1)[0])
        return np.append(observation, self.cheetah.goal), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return np.append(observation, self.cheetah.goal), reward, terminated, truncated, info


def make(library: str, algorithm: str, task: str) -> Any:
    envs = DummyVecEnv([lambda: Told(task)])
    kind = getattr(importlib.import_module(library), algorithm)
    if algorithm == "SAC":
        return kind("MlpPolicy", envs, learning_starts=10_000, device="cpu", seed=0)
    relu = (
        importlib.import_module("jax").nn.relu
        if library == "sbx"
        else importlib.import_module("torch").nn.ReLU
    )
    network = {"log_std_init": -2, "ortho_init": False, "activation_fn": relu, "net_arch": [256, 256]}
    return kind(
        "MlpPolicy", VecNormalize(envs, gamma=0.98), policy_kwargs=network, device="cpu", seed=0, **PPO
    )


def test(model: Any, envs: list[Told], goals: Any) -> float:
    normaliser = model.get_vec_normalize_env()
    seen = np.array(
        [env.reset(seed=0, options={"goal": goal})[0] for env, goal in zip(envs, goals, strict=True)]
    )
    total = 0.0
    for _ in range(HORIZON):
        actions = model.predict(normaliser.normalize_obs(seen) if normaliser else seen, deterministic=True)[0]
        steps = [env.step(action) for env, action in zip(envs, actions, strict=True)]
        seen = np.array([step[0] for step in steps])
        total += sum(step[1] for step in steps)
    return total / len(envs)


def main(library: str, algorithm: str, task: str, wanted: str, limit: str) -> None:
    model = make(library, algorithm, task)
    envs = [Told(task) for _ in GOALS[task]]
    seconds = 0.0
    best = -np.inf
    while best < float(wanted) and seconds < float(limit):
        start = time.process_time()
        model.learn(STEPS_PER_TEST, reset_num_timesteps=False)
        seconds += time.process_time() - start
        best = max(best, test(model, envs, GOALS[task]))
        found = {
            "cpu_s": seconds,
            "steps": model.num_timesteps,
            "best": best,
            "reached": bool(best >= float(wanted)),
        }
        print(json.dumps(found), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
