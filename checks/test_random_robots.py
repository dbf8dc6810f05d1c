"""Every engine against MuJoCo on seeded random robots."""

import numpy as np
import pytest
from random_robots import Maker, one_step_errors

ENGINES = pytest.mark.parametrize(
    ("engine", "planar"), [("rapier", False), ("rapier", True), ("planar", True), ("simd", False)]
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
    assert errors(engine, planar, tmp_path, length=length).max() < (1e-3 if engine == "rapier" else 0.02)


@ENGINES
def test_joint_limits(engine, planar, tmp_path):
    rows = errors(engine, planar, tmp_path, limits=True)
    assert np.median(rows, axis=1).max() < (0.02 if engine == "rapier" else 1e-4)
    assert np.quantile(rows, 0.95) < (0.1 if engine == "rapier" else 1e-3)


@ENGINES
def test_contacts(engine, planar, tmp_path):
    rows = errors(engine, planar, tmp_path, limits=True, contacts=True)
    assert np.quantile(rows, 0.75) < (0.2 if engine == "rapier" else 1e-4)


# Each kind of robot, and the median error that rapier3d stays within, if it has the integrator.
KINDS = {
    "RK4": ({"integrator": "RK4", "limits": True, "contacts": True}, None),
    "self-collision": ({"self_contacts": True, "contacts": True}, 0.1),
    "cylinders and ellipsoids": ({"round_shapes": True, "contacts": True}, 0.1),
    "servos": ({"servos": True}, 1e-4),
    "implicit servos": ({"servos": True, "integrator": "implicitfast"}, 1e-4),
    "servos under RK4": ({"servos": True, "integrator": "RK4", "limits": True}, None),
    "dry friction": ({"dry_friction": True, "limits": True, "contacts": True}, 0.2),
    "fluid": ({"fluid": True}, 1e-4),
}


@pytest.mark.parametrize("name", KINDS)
def test_each_feature(name, tmp_path):
    kind, on_rapier = KINDS[name]
    for planar in (False, True):
        rows = errors("simd", planar, tmp_path, **kind)
        assert np.median(rows, axis=1).max() < 1e-4
        assert np.quantile(rows, 0.95, axis=1).max() < 1e-2
    if on_rapier:
        assert np.median(errors("rapier", False, tmp_path, **kind)) < on_rapier
