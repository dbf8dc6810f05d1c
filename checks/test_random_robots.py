"""Every engine against MuJoCo on seeded random robots."""

import numpy as np
import pytest
from random_robots import Maker, one_step_errors

ENGINES = pytest.mark.parametrize(
    ("engine", "planar"), [("rapier", False), ("rapier", True), ("planar", True)]
)


def errors(engine, planar, folder, **kind):
    """A row of errors for each of eight robots."""
    robots = (Maker(np.random.default_rng(seed), planar, **kind).robot() for seed in range(8))
    rows = np.array([one_step_errors(robot, engine, folder) for robot in robots])
    print(
        engine,
        kind,
        f"median {np.median(rows):.1e}, worst robot's {np.median(rows, 1).max():.1e}, max {rows.max():.1e}",
    )
    return rows


@ENGINES
@pytest.mark.parametrize("length", [0.01, 0.3, 30])
def test_free_flight_at_any_size(engine, planar, length, tmp_path):
    assert errors(engine, planar, tmp_path, length=length).max() < {"rapier": 1e-3, "planar": 0.02}[engine]


@ENGINES
def test_joint_limits(engine, planar, tmp_path):
    rows = errors(engine, planar, tmp_path, limits=True)
    assert np.median(rows, axis=1).max() < {"rapier": 0.02, "planar": 1e-4}[engine]
    assert np.quantile(rows, 0.95) < {"rapier": 0.1, "planar": 1e-3}[engine]


@ENGINES
def test_contacts(engine, planar, tmp_path):
    rows = errors(engine, planar, tmp_path, limits=True, contacts=True)
    assert np.quantile(rows, 0.75) < {"rapier": 0.2, "planar": 1e-4}[engine]
