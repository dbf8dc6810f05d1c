"""Both engines against MuJoCo."""

import pytest
from conftest import SHARED, mujoco_gap


@pytest.mark.parametrize(
    ("engine", "median", "tail", "speed"), [("planar", 1e-4, 1e-3, 0.9), ("rapier", 0.025, 0.25, 0.7)]
)
def test_the_cheetah_moves_as_in_mujoco(engine, median, tail, speed):
    policy = ["--policy", SHARED / "data/ars-cheetah-policy.json"]
    gap = mujoco_gap(policy, ["cheetah-dir-pearl", "--engine", engine])
    assert gap["error_median"] <= median
    assert gap["error_p95"] <= tail
    assert gap["speed"] >= speed * gap["speed_mujoco"]
