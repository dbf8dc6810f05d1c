"""Meta-World's ML1 loads and trains."""

import json

import pytest
from conftest import ROOT

CONFIG = ROOT / "examples/python/metaworld.toml"
pytestmark = pytest.mark.usefixtures("benchmarks")


def tiny(*settings):
    return [f"--set={setting}" for setting in ["iterations=1", "batch.tasks=3", "env.horizon=10", *settings]]


def test_ml1s_test_tasks_are_others(quickpaw):
    quickpaw("train --out run --threads 1", CONFIG, *tiny())
    line = "eval run --steps 0 --tasks 3 --threads 1 --json"
    trained, held_out = (
        json.loads(quickpaw(line, *more)) for more in [[], ["--set=env.python=Meta-World/ML1-test"]]
    )
    assert trained["steps"][0]["success"] == 0 < trained["steps"][0]["success_high"]
    assert len({task["returns"][0][0] for task in trained["per_task"] + held_out["per_task"]}) == 6
