"""Each pair of shapes against MuJoCo, at steps in which the two touch. An engine follows it, or warns."""

import itertools
import subprocess

import mujoco
import numpy as np
import pytest
from random_robots import ENGINES, Steps

MOVING = {
    "sphere": ".08",
    "capsule": ".05 .12",
    "box": ".06 .08 .12",
    "cylinder": ".07 .1",
    "ellipsoid": ".06 .08 .12",
}
FIXED = {
    "plane": "0 0 1",
    "sphere": ".3",
    "capsule": ".2 .3",
    "box": ".3 .25 .2",
    "cylinder": ".3 .2",
    "ellipsoid": ".3 .25 .2",
}
SCENE = """<mujoco><option>{flag}</option><worldbody>
    <geom type="{fixed}" size="{fixed_size}" euler="{tilt}"/>
    <body><freejoint/><geom type="{moving}" size="{moving_size}"/></body>
    <body pos="0 0 2"><joint name="a"/><geom size=".1" contype="0" conaffinity="0"/></body>
    </worldbody><actuator><motor joint="a"/></actuator></mujoco>"""


def touches(moving, fixed, tilts, flag=""):
    """Steps of a body that is lowered onto another until it is up to 3 mm deep.

    It lies on its side, with one of the deviations `tilts`. Without any, it is any way up.
    """
    tilt = "0 90 0" if fixed == "capsule" else "0 0 0"
    sizes = {"moving_size": MOVING[moving], "fixed_size": FIXED[fixed]}
    steps = Steps(SCENE.format(moving=moving, fixed=fixed, tilt=tilt, flag=flag, **sizes), frame_skip=1)
    model = mujoco.MjModel.from_xml_string(steps.xml)
    data = mujoco.MjData(model)
    rng = np.random.default_rng(0)
    while len(steps.cases) < 100:
        mujoco.mj_resetData(model, data)
        turn = rng.normal(size=4)
        if tilts:
            turn = [1, 0, 1, 0] + turn * rng.choice(tilts)
        data.qpos[:7] = [*rng.uniform(-0.3, 0.3, 2), 0.5, *turn / np.linalg.norm(turn)]
        data.qvel[:6] = rng.normal(0, 0.05, 6)
        while data.ncon == 0 and data.qpos[2] > 0:
            data.qpos[2] -= 0.001
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
        data.qpos[2] -= rng.uniform(0.0002, 0.002)
        if data.ncon:
            steps.take(model, data)
    return steps


def warns(folder):
    command = ["quickpaw", "env", "replay", folder / "robot.toml"]
    return " meet, " in subprocess.run(command, input="", capture_output=True, text=True, check=True).stderr


@pytest.mark.parametrize("lying", [False, True])
@pytest.mark.parametrize(("moving", "fixed"), list(itertools.product(MOVING, FIXED)))
def test_two_shapes_meet_as_in_mujoco(moving, fixed, lying, tmp_path):
    # A capsule that lies just along a cylinder's side has one contact, and any point is as deep as another.
    tilts = [0.003] if (moving, fixed) == ("cylinder", "capsule") else [0, 0.003]
    steps = touches(moving, fixed, tilts if lying else [])
    for engine in ENGINES:
        errors = steps.errors(engine, tmp_path)
        median, tail = np.quantile(errors, [0.5, 0.95])
        warned = warns(tmp_path)
        print(
            f"{moving} on {fixed}, {lying=}, {engine}: {median:.0e}; {tail:.0e}; {np.mean(errors > 1e-2):.0%} off, {warned=}"
        )
        if warned:
            assert fixed != "plane" and not {moving, fixed} <= {"sphere", "capsule"}
            assert engine == "simd" or lying or median < 1e-2
        else:
            assert median < 1e-4 and tail < 1e-2


@pytest.mark.parametrize("engine", ENGINES)
def test_a_capsule_has_one_contact_on_a_cylinder_without_multiccd(engine, tmp_path):
    steps = touches("capsule", "cylinder", [0.003], flag='<flag multiccd="disable"/>')
    assert np.quantile(steps.errors(engine, tmp_path), 0.9) < 1e-2
