"""Python environments, through the bridge."""

import csv
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from conftest import ROOT

MODULE = """
import os, random, sys, time
import gymnasium, numpy as np

class Env(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2, 1))
    action_space = gymnasium.spaces.Box(10.0, 30.0, (1,))
    def __init__(self, fault=""):
        self.fault, self.goal = fault, None
        print("a print"); os.write(1, b"a raw write")
        open(f"pid-{os.getpid()}", "w").close()
    def sample_tasks(self, n):
        return [{"goal": np.array([random.random() + np.random.rand() + self.np_random.random()]), "name": "x"} for _ in range(n)]
    def set_task(self, task):
        self.goal = task["goal"][0]
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.np_random.normal(size=(2, 1)), {}
    def step(self, action):
        assert self.action_space.contains(action)
        self.time += 1
        if self.fault == "raise" or self.fault == "late" and self.goal == 9: 1 / 0
        if self.fault == "die": os._exit(3)
        if self.fault == "stall": open("stalled", "w").close(); sum(range(10**13))
        seen = np.full(3 if self.fault == "shape" else (2, 1), np.nan if self.fault == "nan" else np.random.rand())
        return seen, self.goal + 0 * action[0], False, False, {"success": self.time == 2, "My Time": self.time, "text": "x"}

class Old:
    "As PEARL's: its tasks are indices, and `step` gives four values."
    observation_space, action_space = Env.observation_space, Env.action_space
    def __init__(self): self.tasks = list(np.random.rand(5))
    def get_all_task_idx(self): return range(5)
    def reset_task(self, index): self.goal = self.tasks[index]
    def reset(self): return np.zeros(2)
    def step(self, action): return np.zeros(2), self.goal, True, {}

wrapped = lambda: gymnasium.wrappers.TimeLimit(Env(), 3)
"""
SMALL = "--set batch.tasks=6 --set batch.episodes=4 --set agent.hidden=[4,4] --set agent.bruno.model_steps=2"


@pytest.fixture
def desk(quickpaw):
    Path("code").mkdir()
    Path("code/mine.py").write_text(MODULE)
    config = "iterations = 2\nschedule = 'constant'\nenv = { python = 'mine:Env', horizon = 5 }"
    Path("code/mine.toml").write_text(config)
    return lambda line: quickpaw(f"train code/mine.toml {SMALL} {line}")


def rows(run):
    lines = Path(run, "progress.csv").read_text().splitlines()
    return [{name: value for name, value in row.items() if name != "wall_s"} for row in csv.DictReader(lines)]


def workers_end():
    def is_running(pid):
        status = Path(f"/proc/{pid}/status")
        return status.exists() and "zombie" not in status.read_text()

    for _ in range(100):
        if not any(is_running(path.name[4:]) for path in Path().glob("pid-*")):
            return True
        time.sleep(0.05)
    return False


@pytest.mark.parametrize("kind", ["dams", "maml", "bruno"])
def test_every_command_works_and_threads_change_nothing(desk, quickpaw, kind):
    desk(f"--out unbroken --threads 1 --set iterations=3 --set agent.kind={kind}")
    quickpaw(f"sweep code/mine.toml --out sweep --seeds 0 {SMALL} --set agent.kind={kind}")
    shutil.move("sweep/seed=0", "moved")
    quickpaw("train --resume moved --set iterations=3 --threads 2")
    assert rows("moved") == rows("unbroken")
    assert (rows("moved")[0]["info_success"], rows("moved")[0]["info_my_time"]) == ("1", "3")

    found = json.loads(quickpaw("eval moved --tasks 4 --steps 1 --json"))
    assert len({task["task"]["goal_0"] for task in found["per_task"]}) == 4
    for task in found["per_task"]:
        assert task["returns"][1][0] == pytest.approx(5 * task["task"]["goal_0"])
    quickpaw("report moved --out report.html --tasks 2")
    assert workers_end()


def test_listed_tasks_old_environments_and_wrappers(desk, quickpaw):
    desk("--out listed --set tasks.train=[7]")
    assert float(rows("listed")[0]["return_pre"]) == 35
    desk("--out wrapped --set env.python=mine:wrapped")
    assert rows("wrapped")[0]["episode_length"] == "3"
    desk("--out old --set env.python=mine:Old")
    tasks = json.loads(quickpaw("eval old --steps 0 --json"))["per_task"]
    assert len({(task["task"]["index"], value) for task in tasks for value in task["returns"][0]}) == 5


@pytest.mark.parametrize(
    ("setting", "status", "parts"),
    [
        ("env.kwargs.fault=raise", 1, ["Traceback", "mine.py", "1 / 0", "ZeroDivisionError"]),
        ("env.kwargs.fault=late --set tasks.train=[9]", 1, ["ZeroDivisionError", "episode 0"]),
        ("env.kwargs.fault=die", 1, ["died", "3"]),
        ("env.kwargs.fault=stall", 1, ["stalled", "env.timeout"]),
        ("env.kwargs.fault=shape", 1, ["has 3 numbers"]),
        ("env.kwargs.fault='nan'", 1, ["observation[0] is NaN"]),
        ("env.kwargs.falt=1", 2, ["falt"]),
        ("env.python=mine:Missing", 2, ["Missing"]),
        ("env.python=nowhere:Env", 2, ["No module named 'nowhere'"]),
    ],
)
def test_a_failure_is_named_and_leaves_no_worker(desk, setting, status, parts):
    line = f"quickpaw train code/mine.toml --out run --set env.timeout=1 {SMALL} --set {setting}"
    done = subprocess.run(line.split(), capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stdout, os.path.exists("run")) == (status, "", "late" in setting)
    assert all(part in done.stderr for part in parts), done.stderr
    assert workers_end()


def test_a_busy_worker_does_not_outlive_a_killed_run(desk):
    run = subprocess.Popen(["quickpaw", "train", "code/mine.toml", "--set", "env.kwargs.fault=stall"])
    while not os.path.exists("stalled"):
        assert run.poll() is None
        time.sleep(0.05)
    run.kill()
    assert workers_end()
    run.wait()


def test_a_plain_id_with_discrete_actions_is_learned(quickpaw):
    Path("pole.toml").write_text(
        "iterations = 25\nenv.python = 'CartPole-v1'\nbatch = { tasks = 2, episodes = 8 }"
    )
    assert "offers no tasks" in quickpaw("env check pole.toml")
    quickpaw("train pole.toml --out run --set agent.kind=multitask --set agent.normalize_observations=true")
    assert float(rows("run")[-1]["return_post"]) > 100


def test_the_example_learns_to_adapt(quickpaw):
    quickpaw("train --out run", ROOT / "examples/python/corridor.toml")
    first, second = json.loads(quickpaw("eval run --steps 1 --json"))["steps"]
    # Half of the first moves go the wrong way, and each costs 1.
    assert -0.9 < first["mean"] < -0.2 and second["mean"] > -0.1 and second["info"]["success"] == 1


@pytest.mark.parametrize(
    ("task", "name", "least"),
    [
        ("dir", "Direction", 450),
        ("vel", "Velocity", -75),
        ("dir-record", "PearlDirection", 2000),
        ("vel-record", "PearlVelocity", -30),
    ],
)
def test_our_cheetahs_adapt_in_real_mujoco(quickpaw, monkeypatch, task, name, least):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "examples/python"))
    line = f"eval --steps 1 --tasks 10 --episodes 5 --json --set env.python=mujoco_cheetah:{name}"
    assert json.loads(quickpaw(line, ROOT / f"pretrained/cheetah-{task}"))["steps"][1]["mean"] > least
