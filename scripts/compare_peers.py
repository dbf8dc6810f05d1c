"""Times quickpaw beside other libraries, in turns, and prints the tables of docs/performance.md.

Needs `quickpaw` and `cargo` on the PATH, peers/requirements.txt, and a Linux machine that is otherwise idle.
With QUICKPAW_ISA=avx2, every peer that can be capped is capped alike: faer and rltools cannot.
"""

import argparse
import json
import math
import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

PEERS = Path(__file__).parent / "peers"
IS_CAPPED = os.environ.get("QUICKPAW_ISA") == "avx2"
AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
CHEETAH = "cheetah-dir-oneshot env.engine=simd"
MAML = "cheetah-dir-gym env.engine=simd agent.kind=maml"
ON_POLICY = f"""{CHEETAH} optimizer=ppo agent.hidden=[64,64] value.hidden=[64,64]
    agent.activation=tanh value.optimizer=adam value.horizon=false policy.final_std=learned
    ppo.epochs=3 ppo.minibatch=800 ppo.max_kl=100 value.epochs=3 value.minibatch=800"""
PPO = f"{ON_POLICY} agent.kind=multitask batch.tasks=32"
RL2 = f"{ON_POLICY} agent.kind=rl2 agent.rl2.memory=64 agent.rl2.embedding=64 agent.rl2.span=50"
UPDATE_RATIO = 0.25
# Standardised observations would put off the updates until the second iteration.
SAC = f"""cheetah-dir-sac agent.hidden=[256,256] sac.hidden=[256,256] sac.actor_every=1
    sac.update_ratio={UPDATE_RATIO} agent.dams.model_steps=1 agent.dams.warm_up=1
    agent.normalize_observations=false"""
# Rows, depth and columns: hidden layers of three policies and of SAC, a first layer, and a last.
SHAPES = ["256 64 64", "256 100 100", "256 128 128", "256 256 256", "256 20 64", "256 64 6"]
# With the iterations to time. The models' warm-up is left out, as it is a small part of a run.
METHODS = {
    "MAML": (MAML, 2),
    "DAMS, the score": ("cheetah-dir-gym env.engine=simd", 3),
    "the default on rapier": ("cheetah-vel-oneshot", 30),
    "the default on simd": (CHEETAH, 40),
    "DAMS, PPO": (f"{CHEETAH} optimizer=ppo", 20),
    "DAMS, SAC": ("cheetah-dir-sac agent.dams.warm_up=1", 3),
    "VariBAD": (f"{CHEETAH} agent.kind=varibad agent.varibad.warm_up=1", 20),
    **{name: (f"{CHEETAH} agent.kind={name.lower()}", 20) for name in ("BRUNO", "RL2", "PEARL")},
}
RETURNS = {"vel": -30, "dir": 1500}
BUDGETS = [500_000, 750_000, 1_000_000, 1_500_000, 2_000_000, 3_000_000, 5_000_000]
PEER_SECONDS = 600.0


def last_line(*command: object) -> str:
    """Runs `command` on one core."""
    environment = (
        os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | (AVX2 if IS_CAPPED else {})
    )
    pinned = ["taskset", "--cpu-list", min(os.sched_getaffinity(0)), *command]
    return subprocess.check_output(list(map(str, pinned)), env=environment, text=True).splitlines()[-1]


def library(*arguments: str) -> float:
    return float(last_line(sys.executable, PEERS / "libraries.py", *arguments))


def bench(case: str, iterations: int, threads: int = 1) -> Any:
    config, *keys = case.split()
    command = ["quickpaw", "bench", config, "--json", f"--iterations={iterations}", f"--threads={threads}"]
    return json.loads(subprocess.check_output(command + [f"--set={key}" for key in keys]))["iterations"][0]


def steps_per_second(case: str, iterations: int) -> float:
    found = bench(case, iterations)
    return float(found["env_steps"] / found["cpu_s"])


def maml() -> dict[str, float]:
    # Of the second iteration: the first also warms PyTorch up.
    row = json.loads(last_line(sys.executable, PEERS / "maml.py", "--iterations=2"))
    theirs = row["sample_cpu_s"] + row["update_cpu_s"]
    figures = {"MAML on PyTorch, CPU-s": theirs}
    for fraction in (1, 0.2):
        ours = bench(f"{MAML} trpo.fisher_fraction={fraction}", 3)["cpu_s"]
        figures[f"ours at fisher_fraction {fraction}, CPU-s"] = ours
        figures[f"  times faster, at {fraction}"] = theirs / ours
    return figures


def learners() -> dict[str, float]:
    figures = {}
    for name, case, iterations, per_step, peers in [
        ("PPO, steps", PPO, 50, 1, ["ppo"]),
        ("RL², steps", RL2, 30, 1, ["recurrent_ppo"]),
        ("SAC, updates", SAC, 1, UPDATE_RATIO, ["sac", "sbx", "rltools"]),
    ]:
        figures[f"{name} a second"] = rate = per_step * steps_per_second(case, iterations)
        figures |= {f"  times {peer}": rate / library(peer) for peer in peers}
    return figures


def products() -> dict[str, float]:
    target = PEERS.parent.parent / "target/peers"
    build = ["cargo", "build", "--quiet", "--release", f"--target-dir={target}"]
    subprocess.check_call(build + ([] if IS_CAPPED else ["--features=avx512"]), cwd=PEERS / "products")
    figures = {}
    for shape in SHAPES:
        peak, ours, gemm, faer = map(float, last_line(target / "release/products", *shape.split()).split())
        torch = library("product", *shape.split()) / 1e9
        figures["peak GFLOP/s"] = peak
        figures[f"{shape}: % of peak"] = 100 * ours / peak
        for name, theirs in {"gemm": gemm, "faer": faer, "PyTorch": torch}.items():
            figures[f"{shape}: times {name}"] = ours / theirs
    return figures


def threads() -> dict[str, float]:
    figures = {}
    for name, (case, iterations) in METHODS.items():
        one, two = (bench(case, iterations, count) for count in (1, 2))
        figures[f"{name}: two threads over one"] = one["wall_s"] / two["wall_s"]
        figures[f"{name}: serial share, %"] = 100 * two["serial_share"]
        with ThreadPoolExecutor(2) as pool:
            apart = max(run["wall_s"] for run in pool.map(bench, [case] * 2, [iterations] * 2))
        figures[f"{name}: two processes over one"] = 2 * one["wall_s"] / apart
    return figures


def time_to_return(task: str, engine: str, seed: int) -> float:
    """The CPU-seconds of the shortest of some budgets whose run ends with the return. A run needs its budget in advance."""
    for steps in BUDGETS:
        with TemporaryDirectory() as folder:
            flags = [f"--engine={engine}", f"--seed={seed}", f"--set=env_steps={steps}", "--threads=1"]
            train = ["quickpaw", "train", f"cheetah-{task}-oneshot", f"--out={folder}", *flags]
            before = os.times()
            subprocess.run(train, check=True, capture_output=True)
            seconds = sum(os.times()[2:4]) - sum(before[2:4])
            # The peers' goals, and a trial's first episode.
            goals = [round(0.15 + 0.3 * at, 2) for at in range(10)] if task == "vel" else [-1, 1]
            test = ["--steps=0", "--mean-actions", "--split=test", f"--set=tasks.test={goals}", "--threads=1"]
            found = json.loads(last_line("quickpaw", "eval", folder, "--json", *test))
        if found["steps"][0]["mean"] >= RETURNS[task]:
            return seconds
    return math.inf


def returns() -> dict[str, float]:
    """A peer that has not arrived within its limit counts as if it had then."""
    figures = {}
    for task, wanted in RETURNS.items():
        peers = [
            (library, algorithm) for library in ("sbx", "stable_baselines3") for algorithm in ("SAC", "PPO")
        ]
        fastest = PEER_SECONDS
        for peer in peers:
            found = json.loads(
                last_line(sys.executable, PEERS / "time_to_return.py", *peer, task, wanted, fastest)
            )
            figures[f"{task}: best return of {' '.join(peer)}"] = found["best"]
            fastest = min(fastest, found["cpu_s"])
        figures[f"{task}: the fastest peer, CPU-s"] = fastest
        for engine in ("rapier", "simd"):
            ours = median(time_to_return(task, engine, seed) for seed in range(3))
            figures |= {
                f"{task}: ours on {engine}, CPU-s": ours,
                f"{task}: times sooner on {engine}": fastest / ours,
            }
    return figures


def main() -> None:
    tables = {table.__name__: table for table in (maml, learners, products, threads, returns)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    figures = defaultdict(list)
    for _ in range(arguments.rounds):
        for name, value in tables[arguments.table]().items():
            figures[name].append(value)
    for name, values in figures.items():
        print(f"{name:45} {median(values):10.2f}   {min(values):.2f} to {max(values):.2f}")


if __name__ == "__main__":
    main()
