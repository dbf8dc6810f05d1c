"""What sampling a particle costs: `PYTHONPATH=python python3 experiments/sampling_cost.py SWEEP`.

Prints the return of a trial's second episode on the test split, with a sampled particle and with the
mean of the particles, which is what an exported policy has. Both hold the first episode's belief.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

import numpy as np
from quickpaw_env import QuickpawVectorEnv
from safetensors.numpy import load_file

EPISODES = 16


def quickpaw(*arguments: object) -> bytes:
    command = ["quickpaw", *map(str, arguments), "--steps", "1", "--mean-actions"]
    return subprocess.check_output(command, stderr=subprocess.DEVNULL)


def at_the_mean(run: Path, goal: float, seed: int, envs: QuickpawVectorEnv) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "policy.safetensors"
        quickpaw("export", run, "--task", f"goal={goal}", "--seed", seed, "--out", path)
        tensors = load_file(path)
    envs.set_task({"goal": goal})
    x, _ = envs.reset(seed=seed)
    total = 0.0
    while True:
        for n in range(sum(name.endswith(".weight") for name in tensors)):
            x = (np.tanh(x) if n else x) @ tensors[f"layer{n}.weight"] + tensors[f"layer{n}.bias"]
        x, rewards, _, truncated, _ = envs.step(x.clip(-1, 1))
        total += float(rewards.mean())
        if truncated.all():
            return total


sampled = []
unsampled = []
for run in sorted(Path(sys.argv[1]).glob("seed=*")):
    held = ["--set", "agent.dams.within_episode=false"]
    found = json.loads(quickpaw("eval", run, "--split", "test", "--episodes", EPISODES, "--json", *held))
    envs = QuickpawVectorEnv(str(run / "config.toml"), num_envs=EPISODES)
    for seed, task in enumerate(found["per_task"]):
        sampled.append(mean(task["returns"][1]))
        unsampled.append(at_the_mean(run, task["task"]["goal"], seed, envs))
    envs.close()
print(f"sampled {mean(sampled):.1f}, at the mean {mean(unsampled):.1f}")
