"""`import quickpaw`: a user's environment as an object, and the defaults of Python environments."""

import functools
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import quickpaw as qp
from conftest import ROOT
from PIL import Image, ImageSequence

CELL = """
import gymnasium, numpy as np
SPEED = 0.1

class Line(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gymnasium.spaces.Box(-1.0, 1.0, (1,))
    def __init__(self, fault=None, render_mode=None):
        self.fault, self.render_mode, self.goal = fault, render_mode, 0.0
    def sample_tasks(self, count):
        return [{"goal": goal} for goal in self.np_random.uniform(-1, 1, count)]
    def set_task(self, task):
        self.goal = task["goal"]
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0.0
        return np.zeros(1), {}
    def step(self, action):
        if self.fault:
            self.fault(self)
        self.x += SPEED * action[0]
        return np.array([self.x]), -abs(self.x - self.goal), False, False, {}
    def render(self):
        if self.render_mode == "rgb_array":
            picture = np.full((10, 60, 3), 200, np.uint8)
            picture[:, int(30 + 20 * self.goal)] = [255, 0, 0]
            return picture
"""
BRIEF = {"env.horizon": 10, "iterations": 2}
pytestmark = pytest.mark.usefixtures("quickpaw")


def define(cell=CELL):
    """The class as a notebook has it: in no file, and in no module that a worker could import."""
    names = {"__name__": "__main__"}
    exec(cell, names)  # noqa: S102
    return names["Line"]


def tensors(folder):
    saved = Path(folder, "checkpoint.safetensors").read_bytes()
    return saved[8 + int.from_bytes(saved[:8], "little") :]


def test_a_class_gives_the_bits_of_its_file_and_its_run_stands_alone(quickpaw):
    Path("line.py").write_text(CELL)
    Path("line.toml").write_text(
        "iterations = 4\nschedule = 'constant'\nenv = { python = 'line:Line', horizon = 10 }"
    )
    quickpaw("train line.toml --out file")
    qp.train(env=define(), out="object", set=BRIEF | {"schedule": "constant"})
    shutil.move("object", "moved")
    quickpaw("train --resume moved --set iterations=4")
    assert tensors("moved") == tensors("file")
    steps = json.loads(quickpaw("eval file --json --tasks 3"))["steps"]
    assert qp.load("moved").evaluate(tasks=3)["steps"] == steps
    elsewhere = qp.load("moved").evaluate(
        tasks=3, set={"env.python": "line:Line", "env.kwargs": {"fault": 0}}
    )
    assert elsewhere["steps"] == steps


def test_seeds_of_one_class_pool_across_processes_and_an_edited_class_does_not(quickpaw):
    for seed, cell in enumerate([CELL, CELL, CELL.replace("0.1", "0.2")]):
        code = f"{cell}\nimport quickpaw\nquickpaw.train(env=Line, out='{seed}', seed={seed}, set={BRIEF})"
        Path(f"session{seed}.py").write_text(code)
        subprocess.run([sys.executable, f"session{seed}.py"], check=True)
    assert "2 runs" in quickpaw("eval 0 1 --tasks 2")
    refusal = subprocess.run(["quickpaw", "eval", "0", "2"], capture_output=True, text=True, check=False)
    assert refusal.returncode == 2 and "env.code" in refusal.stderr


def test_a_factory_an_importable_class_and_an_id(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/python")
    from corridor import Corridor

    for env in (lambda: Corridor(3), Corridor, functools.partial(Corridor, 3), "CartPole-v1"):
        assert qp.train(env=env, set=BRIEF).progress["iteration"].tolist() == [1, 2]
    assert sorted(os.listdir("runs")) == ["CartPole-v1", "Corridor", "Corridor-2", "lambda"]


def test_a_users_exception_keeps_its_type_and_its_traceback():
    def broken(env):
        return {}["the missing key"]

    def late(env):
        assert env.goal != 7, "too far"

    Line = define()
    with pytest.raises(KeyError, match=r'in broken\n +return {}\["the missing key"\]'):
        qp.train(env=lambda: Line(broken), set=BRIEF)
    assert os.listdir() == []
    run = qp.train(env=lambda: Line(late), set=BRIEF)
    with pytest.raises(AssertionError, match="in late\n(.*\n)*AssertionError: too far"):
        run.export("policy.onnx", task={"goal": 7})


def test_what_cannot_train_is_named():
    Line = define()
    lock = threading.Lock()
    for env, settings, message in [
        (Line, {}, "^`env.horizon` is missing"),
        (Line(), BRIEF, "expected its class"),
        (lambda: Line(lock), BRIEF, "cannot be pickled"),
        (dict, BRIEF, "has no `observation_space`"),
    ]:
        with pytest.raises(ValueError, match=message):
            qp.train(env=env, set=settings)
    assert os.listdir() == []


@pytest.mark.parametrize("oracle", [False, True])
def test_render_uses_the_environments_own_pictures(oracle):
    run = qp.train(env=define(), set=BRIEF | {"env.oracle": oracle})
    with Image.open(run.render("line.gif", task={"goal": 0.5})) as film:
        durations = [frame.info["duration"] for frame in ImageSequence.Iterator(film)]
        row = np.array(film.convert("RGB"))[-1]
    # Each of the two panels is four times as wide as the picture.
    assert np.flatnonzero((row == [255, 0, 0]).all(axis=1)).tolist() == [*range(160, 164), *range(402, 406)]
    assert durations == [100] * 10


def test_render_names_a_missing_or_a_wrong_picture():
    for ending, message in [("None", "no `rgb_array`"), ("picture / 255", "expected uint8")]:
        run = qp.train(env=define(CELL.replace("return picture", f"return {ending}")), set=BRIEF)
        with pytest.raises((ValueError, RuntimeError), match=message):
            run.render("line.gif")
