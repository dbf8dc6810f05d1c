"""Both engines against MuJoCo on seeded random robots."""

import numpy as np
import pytest
from random_robots import ENGINES, Maker, random_steps

KINDS = {
    "free flight": {},
    "free flight of 1 cm": {"length": 0.01},
    "free flight of 30 m": {"length": 30},
    "limits": {"limits": True},
    "contacts": {"limits": True, "contacts": True},
    "RK4": {"integrator": "RK4", "limits": True, "contacts": True},
    "self-collision": {"self_contacts": True, "contacts": True},
    "cylinders and ellipsoids": {"round_shapes": True, "contacts": True},
    "servos": {"servos": True},
    "implicit servos": {"servos": True, "integrator": "implicitfast"},
    "servos under RK4": {"servos": True, "integrator": "RK4", "limits": True},
    "dry friction": {"dry_friction": True, "limits": True, "contacts": True},
    "fluid": {"fluid": True},
}


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("name", KINDS)
def test_random_robots_move_as_in_mujoco(name, planar, tmp_path):
    kind = KINDS[name]
    robots = [random_steps(Maker(np.random.default_rng(seed), planar, **kind).robot()) for seed in range(8)]
    for engine in ENGINES:
        rows = np.array([steps.errors(engine, tmp_path) for steps in robots])
        medians, tails = np.quantile(rows, [0.5, 0.95], axis=1)
        print(f"{name}, {engine}: the worst robot's median {medians.max():.0e}, 95th {tails.max():.0e}")
        assert medians.max() < 1e-4
        assert tails.max() < 1e-2
        if kind.get("contacts"):
            touching = rows[np.array([steps.touches for steps in robots])]
            assert len(touching) > 100
            assert np.median(touching) < 1e-4
            assert np.quantile(touching, 0.95) < 1e-2
        else:
            assert np.quantile(rows, 0.95) < 1e-3
            assert kind.get("limits") or rows.max() < 0.02
