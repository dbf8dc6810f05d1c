"""Runs that come from elsewhere, whose code changes, or whose process forks."""

import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import quickpaw as qp

MODULE = """
import gymnasium, numpy as np
open("imported", "w").close()

class Env(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))
    def sample_tasks(self, count):
        return [{"goal": GOAL}] * count
    def set_task(self, task):
        self.goal = task["goal"]
    def reset(self, *, seed=None, options=None):
        return np.zeros(1), {}
    def step(self, action):
        return np.zeros(1), self.goal, False, False, {}
"""
SMALL = {"iterations": 2, "env.horizon": 2, "batch.tasks": 2, "batch.episodes": 2, "agent.hidden": [8, 8]}
pytestmark = pytest.mark.filterwarnings("ignore:.*(all tasks are the same|line search|fork)")


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    Path("mine.py").write_text(MODULE.replace("GOAL", "1"))


def python(code):
    return subprocess.run(
        [sys.executable, "-c", f"import quickpaw; {code}"], capture_output=True, text=True, check=False
    )


def command(line):
    return subprocess.run(["quickpaw", *line.split()], capture_output=True, text=True, check=False)


def test_a_run_from_elsewhere_runs_its_code_only_once_it_is_trusted(tmp_path, monkeypatch):
    qp.train(env="mine:Env", out="run", set=SMALL | {"tasks.train": [{"goal": 2}]}, progress=False)
    assert command("eval run --tasks 1").returncode == 0
    for user, trusting in enumerate(["eval run --trust", "train --resume run --trust", None]):
        monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / f"user-{user}"))
        Path("imported").unlink()
        assert command("report run --out curve.svg --plot returns,return_post").returncode == 0
        assert python("print(quickpaw.load('run').progress['return_post'])").stdout == "[4. 4.]\n"
        assert "trust=True" in python("quickpaw.load('run').start()").stderr
        for line in ["eval run", "report run --out a.html", "export run --out a.onnx", "train --resume run"]:
            refusal = command(line)
            assert refusal.returncode == 2 and "--trust" in refusal.stderr
        assert not Path("imported").exists()
        trusted = command(trusting) if trusting else python("quickpaw.load('run', trust=True).start()")
        assert trusted.returncode == 0 and command("export run --out a.onnx").returncode == 0
    Path("mine.py").unlink()
    assert command("report run --out curve.svg").returncode == 0


def test_classes_of_different_code_are_not_pooled():
    for seed, goal in enumerate(["1", "1", "100"]):
        Path("mine.py").write_text(MODULE.replace("GOAL", goal))
        python(
            f"import mine; quickpaw.train(env=mine.Env, out='{seed}', seed={seed}, set={SMALL})"
        ).check_returncode()
        if seed == 1:
            assert command("eval 0 1 --tasks 1").returncode == 0
    assert "`env.code`" in command("eval 0 2").stderr

    def checksum(text):
        return qp._pickled.checksum(qp._pickled.cloudpickle.dumps(lambda: text))

    assert checksum('<mujoco gravity="1"/>') != checksum('<mujoco gravity="9"/>')


def test_an_edited_module_gives_its_new_tasks_while_an_earlier_trial_lives():
    trial = qp.train(env="mine:Env", out="old", set=SMALL, progress=False).start()
    Path("mine.py").write_text(MODULE.replace("GOAL", "7"))
    assert qp.train(env="mine:Env", out="new", set=SMALL, progress=False).progress["return_post"][0] == 14
    assert trial.steps == 0


def test_a_callback_may_fork_and_change_the_working_folder(tmp_path):
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(60,), daemon=True)
    os.mkdir("plots")

    def callback(row):
        if row["iteration"] == 1:
            child.start()
            os.chdir("plots")

    run = qp.train("navigation", out="run", set=SMALL, callback=callback, progress=False)
    assert run.folder == tmp_path / "run"
    assert len(qp.train(resume=run.folder, set={"iterations": 3}, progress=False).progress["kl"]) == 3
    child.kill()


@pytest.mark.parametrize(
    "settings", [{"agent.kind": "bruno"}, {"agent.kind": "maml", "agent.backend": "dfdx"}]
)
def test_a_trial_goes_on_after_a_fork(settings):
    trials = [qp.train("navigation", out="run", set=SMALL | settings, progress=False).start()]

    def adapt():
        trials[0].observe(np.zeros(2), trials[0].act(np.zeros(2)), -1.0, np.zeros(2), True)
        trials.pop().adapt()

    child = multiprocessing.get_context("fork").Process(target=adapt, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
