"""A success rate of ours is the one that `metaworld.evaluation` gives the same agent, and ML45 trains."""

import json
import subprocess
from pathlib import Path

import pytest
import quickpaw as qp
from conftest import ROOT

CONFIG = ROOT / "examples/python/metaworld.toml"
pytestmark = pytest.mark.usefixtures("benchmarks")


def test_the_two_scores_agree(quickpaw, monkeypatch):
    # BRUNO draws nothing but its actions, so the two must agree on nearly every goal.
    quickpaw("train --out run --set agent.kind=bruno --set env_steps=250000", CONFIG)
    protocol = ["--adapt-episodes=1", "--episodes=1"]
    test = "--set env.python=Meta-World/ML1-test --tasks 50 --steps 1 --mean-actions"
    ours = json.loads(quickpaw(f"eval run {test} --json", *protocol))["steps"][1]["success"]
    Path("quickpaw").symlink_to(Path(qp.__file__).parent)
    monkeypatch.setenv("PYTHONPATH", ".")
    theirs = float(subprocess.check_output(["python3", ROOT / "experiments/meta_world.py", "run", *protocol]))
    assert 0.1 < ours < 0.9
    assert ours == pytest.approx(theirs, abs=0.021)


def test_ml45_trains(quickpaw):
    quickpaw(
        "train --out run --threads 1 --set iterations=1 --set env={python='Meta-World/ML45-train'}", CONFIG
    )
    assert qp.load("run").progress["env_steps"][0] == 5000


def test_an_episode_of_ml10_does_not_depend_on_those_before_it(quickpaw):
    quickpaw(
        "train --out run --threads 1",
        CONFIG,
        "--set=iterations=1",
        "--set=env={python='Meta-World/ML10-train',horizon=10}",
    )
    line = "eval run --tasks 12 --threads 1 --json --set=env.python=Meta-World/ML10-test"
    few, more = (json.loads(quickpaw(f"{line} --steps 0 --episodes {count}"))["per_task"] for count in [1, 3])
    assert [task["returns"][0] for task in few] == [task["returns"][0][:1] for task in more]
    assert len({task["task"]["index"] // 50 for task in few}) > 2


def test_the_goals_are_those_that_meta_world_draws():
    program = """
import metaworld
from worker.benchmark import make_benchmark
ours, theirs = make_benchmark("ML10", seed=3), metaworld.ML10(seed=3)
assert (ours.train_tasks, ours.test_tasks) == (theirs.train_tasks, theirs.test_tasks)
"""
    subprocess.run(["python3", "-B", "-c", program], cwd=ROOT / "envs/src/python", check=True)
