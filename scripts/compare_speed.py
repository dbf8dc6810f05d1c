"""Times the engines beside MuJoCo, and the methods beside each other, for docs/performance.md.

Needs `quickpaw` on the PATH, mujoco, gymnasium, and a machine that is otherwise idle.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from importlib.resources import files
from statistics import median
from typing import Any

import mujoco
import numpy as np

FRAME_SKIP = 5


def bench(arguments: str) -> Any:
    command = ["quickpaw", "bench", "--json", *arguments.split()]
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))


def mujoco_steps_per_second(deviation: float) -> float:
    """Bare `mj_step`, under the random controls of `quickpaw bench`."""
    model = mujoco.MjModel.from_xml_path(str(files("gymnasium") / "envs/mujoco/assets/half_cheetah.xml"))
    world, episodes = (
        mujoco.MjData(model),
        np.random.default_rng(0).normal(0, deviation, (100, 100, model.nu)),
    )
    start = time.process_time()
    for controls in episodes:
        mujoco.mj_resetData(model, world)
        for control in controls:
            world.ctrl[:] = control
            mujoco.mj_step(model, world, FRAME_SKIP)
    return 100 * 100 * FRAME_SKIP / (time.process_time() - start)


def training_cost(arguments: str) -> tuple[float, float]:
    """CPU-seconds and peak megabytes of a whole `quickpaw train` on one thread."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["quickpaw", "train", "--threads", "1", "--out", folder, *arguments.split()]
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def speed_round() -> dict[str, float]:
    usual = bench("--iterations 2")
    exact, fifth, dams, dams_fifth, _ = usual["iterations"]
    rates = {(row["engine"], row["control_deviation"] > 0.5): row["steps_per_s"] for row in usual["physics"]}
    return {
        "DAMS over MAML, exact": dams["cpu_s"] / exact["cpu_s"],
        "DAMS over MAML, at 0.2": dams_fifth["cpu_s"] / fifth["cpu_s"],
        "simd over mj_step, weak controls": rates["simd", False] / mujoco_steps_per_second(0.1),
        "simd over mj_step, strong controls": rates["simd", True] / mujoco_steps_per_second(1.0),
    }


def growth_round() -> dict[str, float]:
    figures = {}
    for kind in ("dams", "maml"):
        exact = f"cheetah-dir --engine simd --set agent.kind={kind}"
        figures[f"{kind}: peak MB, exact"] = training_cost(f"{exact} --set iterations=2")[1]
        full = f"{exact} --set trpo.fisher_fraction=0.2"
        for iterations in (2, 12):
            peak = training_cost(f"{full} --set iterations={iterations}")[1]
            figures[f"{kind}: peak MB after {iterations} iterations"] = peak
        small = f"{full} --set iterations=4 --set batch.tasks=10 --set batch.episodes=10"
        base = training_cost(small)
        for key in ("tasks", "episodes"):
            seconds, peak = training_cost(f"{small} --set batch.{key}=100")
            figures[f"{kind}: ten times the {key}, time"] = seconds / base[0]
            figures[f"{kind}: ten times the {key}, memory"] = peak / base[1]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    figures = defaultdict(list)
    for round_ in [*(speed_round() for _ in range(arguments.rounds)), growth_round()]:
        for name, value in round_.items():
            figures[name].append(value)
    for name, values in figures.items():
        print(f"{name:45} {median(values):8.2f}   {min(values):.2f} to {max(values):.2f}")


if __name__ == "__main__":
    main()
