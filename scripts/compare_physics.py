#!/usr/bin/env python3
"""Physics steps per CPU-second of both engines, beside `mujoco.rollout` and EnvPool.

All run Gymnasium's files with each file's own integrator, on one thread, under the same random controls. No
episode ends early. Our time is that of `quickpaw env serve` and its client, observations and rewards included.
It needs Linux, `quickpaw` on the PATH and `pip install gymnasium[mujoco]`. EnvPool is measured if it is there.
"""

import argparse
import os
import runpy
import statistics
import tempfile
import time
from collections.abc import Callable
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from mujoco import rollout
from numpy.typing import NDArray

Controls = NDArray[np.float32]
Client = runpy.run_path(str(Path(__file__).parent.parent / "python/quickpaw_env.py"))["QuickpawVectorEnv"]
# Each robot's file, its physics steps in an action, and its name in EnvPool.
ROBOTS = {
    "cheetah": ("half_cheetah.xml", 5, "HalfCheetah-v4"),
    "ant": ("ant.xml", 5, "Ant-v4"),
    "humanoid": ("humanoid.xml", 5, "Humanoid-v4"),
    "walker": ("walker2d.xml", 4, "Walker2d-v4"),
    "hopper": ("hopper.xml", 4, "Hopper-v4"),
}
ACTIONS = 200
EPISODES = 512
# The slower simulators run only the first of those.
THEIR_EPISODES = 16


def cpu_seconds(work: Callable[[], object]) -> float:
    """The time of this process and of the children that `work` has waited for."""

    def clock() -> float:
        return time.process_time() + os.times().children_user + os.times().children_system

    start = clock()
    work()
    return clock() - start


def play(envs: Any, controls: Controls) -> None:
    envs.reset()
    for actions in controls:
        envs.step(actions)
    envs.close()


def in_quickpaw(engine: str, file: str, frame_skip: int, controls: Controls) -> float:
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "robot.toml")
        config.write_text(
            f"[env]\nrobot = '{file}'\nreward = 'vx'\nframe_skip = {frame_skip}\nreset_noise = 0"
        )
        return cpu_seconds(lambda: play(Client(config, controls.shape[1], engine=engine), controls))


def in_mujoco(model: Any, frame_skip: int, controls: Controls) -> float:
    data = mujoco.MjData(model)
    start = np.concatenate([[0], data.qpos, data.qvel])
    held = controls.repeat(frame_skip, axis=0).transpose(1, 0, 2).astype(np.float64, order="C")
    return cpu_seconds(lambda: rollout.rollout(model, data, start, held))


def in_envpool(name: str, controls: Controls) -> float:
    import envpool

    options = {"num_threads": 1, "reset_noise_scale": 0.0}
    if name != "HalfCheetah-v4":
        options["terminate_when_unhealthy"] = False
    envs = envpool.make_gymnasium(name, num_envs=controls.shape[1], **options)
    return cpu_seconds(lambda: play(envs, controls))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    for robot, (name, frame_skip, pooled) in ROBOTS.items():
        file = str(files("gymnasium") / "envs/mujoco/assets" / name)
        model = mujoco.MjModel.from_xml_path(file)
        low, high = model.actuator_ctrlrange.T
        controls = (
            np.random.default_rng(0).uniform(low, high, (ACTIONS, EPISODES, model.nu)).astype(np.float32)
        )
        few = controls[:, :THEIR_EPISODES].copy()
        steps = ACTIONS * frame_skip
        speeds: dict[str, list[float]] = {}
        for _ in range(repeats):
            for engine in ("rapier", "simd"):
                seconds = in_quickpaw(engine, file, frame_skip, controls)
                speeds.setdefault(engine, []).append(EPISODES * steps / seconds)
            speeds.setdefault("mujoco", []).append(THEIR_EPISODES * steps / in_mujoco(model, frame_skip, few))
            if find_spec("envpool"):
                speeds.setdefault("envpool", []).append(THEIR_EPISODES * steps / in_envpool(pooled, few))
        for simulator, own in speeds.items():
            ratios = [one / baseline for one, baseline in zip(own, speeds["mujoco"], strict=True)]
            print(
                f"{robot:9}{simulator:8}{statistics.median(own):10,.0f} steps/s"
                f"{statistics.median(ratios):6.1f} times MuJoCo ({min(ratios):.1f} to {max(ratios):.1f})"
            )


if __name__ == "__main__":
    main()
