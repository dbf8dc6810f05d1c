"""Held-out tasks and pooled runs, where the environment is Python code."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

ENVIRONMENT = """
import numpy as np
from gymnasium import Env, spaces

from pay import SCALE


class Doors(Env):
    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Box(-1, 1, (1,))
    door = 0

    def get_all_task_idx(self):
        return range(12)

    def reset_task(self, index):
        self.door = index

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), SCALE * self.door, False, False, {}
"""
CONFIG = """
iterations = 1
env = { python = "doors:Doors", horizon = 2 }
batch = { tasks = 2, episodes = 2 }
tasks = { train = 8, test = 4 }
"""


@pytest.fixture
def doors(quickpaw: Callable[..., str]) -> Callable[..., str]:
    """The command, in a folder with an environment of twelve tasks. Task `i` returns `2 * i`."""
    Path("doors.py").write_text(ENVIRONMENT)
    Path("pay.py").write_text("SCALE = 1.0\n")
    Path("doors.toml").write_text(CONFIG)
    return quickpaw


def test_counted_sets_share_no_task(doors: Callable[..., str]) -> None:
    doors("train doors.toml --out run")
    outputs = [doors(f"eval run --split {split} --steps 0 --json") for split in ("train", "test")]
    returns = [task["returns"][0][0] for output in outputs for task in json.loads(output)["per_task"]]
    assert len(set(returns[:40]) & set(returns[40:])) == 0
    assert sorted(set(returns)) == list(range(0, 24, 2))


def test_runs_on_edited_code_are_not_pooled(
    doors: Callable[..., str], capfd: pytest.CaptureFixture[str]
) -> None:
    doors("train doors.toml --out first")
    Path("unrelated.py").write_text("import doors\n")
    doors("train doors.toml --out second --seed 1")
    assert "2 runs" in doors("eval first second --steps 0 --tasks 1")

    Path("pay.py").write_text("SCALE = 10.0\n")
    doors("train doors.toml --out third --seed 2")
    with pytest.raises(subprocess.CalledProcessError):
        doors("eval first third --steps 0 --tasks 1")
    assert "`env.code` is" in capfd.readouterr().err
