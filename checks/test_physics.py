"""The engines against MuJoCo."""

from importlib.resources import files
from pathlib import Path

import mujoco
import numpy as np
import pytest
from conftest import ROOT, SHARED, mujoco_gap
from random_robots import ENGINES, Steps, random_steps, replay

GYMNASIUM = Path(str(files("gymnasium"))) / "envs/mujoco/assets"


@pytest.mark.parametrize("engine", ENGINES)
def test_the_cheetah_moves_as_in_mujoco(engine):
    policy = ["--policy", SHARED / "data/ars-cheetah-policy.json"]
    gap = mujoco_gap(policy, ["cheetah-dir-pearl", "--engine", engine])
    assert gap["error_median"] <= 1e-4
    assert gap["error_p95"] <= 1e-3
    assert gap["speed"] == pytest.approx(gap["speed_mujoco"], rel=0.1)


def gap_of(model, frame_skip, engine, tmp_path):
    config = tmp_path / "robot.toml"
    config.write_text(
        f"[env]\nrobot = '{model}'\nframe_skip = {frame_skip}\nreward = 'vx'\nengine = '{engine}'"
    )
    print(model.name, engine, end=" ")
    return mujoco_gap(["--model", model, "--frame-skip", str(frame_skip)], [config])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("model", "frame_skip"),
    [
        (GYMNASIUM / "ant.xml", 5),
        (GYMNASIUM / "humanoid.xml", 5),
        (GYMNASIUM / "hopper.xml", 4),
        (GYMNASIUM / "walker2d_v5.xml", 4),
        (ROOT / "envs/robots/ant.xml", 2),
        (ROOT / "envs/robots/walker.xml", 4),
        (ROOT / "examples/robot/pogo.xml", 4),
        (ROOT / "checks/kitchen_sink.xml", 4),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_robot_files_move_as_in_mujoco(model, frame_skip, engine, tmp_path):
    gap = gap_of(model, frame_skip, engine, tmp_path)
    assert gap["error_median"] <= 1e-4
    assert gap["error_p95"] <= 1e-3


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("model", sorted(GYMNASIUM.glob("*.xml")), ids=lambda model: model.name)
def test_each_of_gymnasiums_files_runs_as_written(model, engine, tmp_path):
    xml = model.read_text()
    if model.name == "point.xml":
        # Its ball lies exactly on the floor, so that in MuJoCo the last bit decides whether it touches.
        xml = xml.replace('name="floor" pos="0 0 0"', 'name="floor" pos="0 0 0.001"')
    steps = random_steps(xml)
    errors = steps.errors(engine, tmp_path)
    print(model.name, engine, np.quantile(errors, [0.5, 0.95]))
    for part in [errors, errors[steps.touches]] if any(steps.touches) else [errors]:
        assert np.median(part) <= 1e-4
        assert np.quantile(part, 0.95) <= 1e-2


@pytest.mark.parametrize("engine", ENGINES)
def test_the_pushers_hand_moves_its_object_as_in_mujoco(engine, tmp_path):
    """Random controls never bring the two together, so the object is put against the hand."""
    steps = Steps((GYMNASIUM / "pusher_v5.xml").read_text(), frame_skip=5)
    model = mujoco.MjModel.from_xml_string(steps.xml)
    data = mujoco.MjData(model)
    rng = np.random.default_rng(1)
    hand, puck = data.body("tips_arm"), data.body("object")
    while len(steps.cases) < 100:
        mujoco.mj_resetData(model, data)
        data.qpos[:7] = rng.uniform(*model.jnt_range[:7].T)
        data.qvel[:7] = rng.normal(0, 0.3, 7)
        mujoco.mj_kinematics(model, data)
        if abs(hand.xpos[2] - puck.xpos[2]) < 0.05:
            data.qpos[7:9] = model.jnt_axis[7:9] @ (hand.xpos - puck.xpos + rng.normal(0, 0.1, 3))
            mujoco.mj_forward(model, data)
            owners = model.geom_bodyid[data.contact.geom]
            meets_hand = ((owners == puck.id).any(axis=1) & (owners > 0).all(axis=1)).any()
            # The object has no vertical slider, so a touch from above does not move it.
            if meets_hand and data.contact.dist.min() > -0.005 and np.abs(data.qacc[7:9]).max() > 1e-6:
                steps.take(model, data)
    errors = steps.errors(engine, tmp_path, dofs=slice(7, 9))
    print(engine, np.quantile(errors, [0.5, 0.95]))
    assert np.median(errors) <= 1e-4
    assert np.quantile(errors, 0.95) <= 1e-2


def test_a_free_body_with_several_joints_tumbles_as_in_mujoco(tmp_path):
    model = tmp_path / "tumbler.xml"
    model.write_text("""<mujoco><worldbody><body pos="1 2 3" euler="20 30 40"><freejoint/>
        <geom type="box" size="0.1 0.2 0.3" pos="0.1 0 0" euler="10 0 50" density="100"/>
        <body pos="0.3 0.1 0"><joint name="a" axis="1 2 0" damping="0.1"/><joint name="b" axis="0 -1 1" pos="0 0.1 0"/>
        <joint name="c" type="slide" axis="1 1 1" stiffness="50" damping="1"/>
        <geom type="ellipsoid" size="0.1 0.2 0.05" pos="0.2 0 0" contype="0" conaffinity="0"/></body></body></worldbody>
        <actuator><motor joint="a" gear="3"/><motor joint="b" gear="3"/><motor joint="c" gear="20"/></actuator></mujoco>""")
    for engine in ENGINES:
        assert gap_of(model, 5, engine, tmp_path)["error_median"] <= 1e-4


@pytest.mark.parametrize("engine", ENGINES)
def test_a_limp_ant_stands_as_high_as_in_mujoco(engine, tmp_path):
    xml = (GYMNASIUM / "ant.xml").read_text()
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    case = {"qpos": data.qpos.tolist(), "qvel": data.qvel.tolist(), "actions": [data.ctrl.tolist()]}
    [answer] = replay(xml, engine, 200, [case], tmp_path)
    mujoco.mj_step(model, data, 200)
    print(answer["qpos"][0, 2], data.qpos[2])
    assert answer["qpos"][0, 2] == pytest.approx(data.qpos[2], abs=1e-3)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("integrator", ["implicitfast", "implicit"])
@pytest.mark.parametrize(
    ("joint", "more"),
    [
        ("<freejoint/>", ""),
        ("<freejoint/>", '<body pos=".2 .1 0"><geom size=".08"/></body>'),
        ('<joint type="free" damping=".3" armature=".2"/>', '<geom size=".1" pos=".1 .2 .3"/>'),
    ],
)
def test_an_implicit_integrator_spins_a_lone_body_as_in_mujoco(joint, more, integrator, engine, tmp_path):
    spinner = f'<body euler="10 20 30">{joint}<geom type="box" size=".04 .1 .2"/>{more}</body>'
    wheel = '<body pos="0 2 0"><joint name="a"/><geom size=".1"/></body>'
    for bodies in (spinner + wheel, wheel + spinner):
        xml = f"""<mujoco><option integrator="{integrator}" timestep=".005" gravity="0 0 0"/>
            <default><geom contype="0"/></default><worldbody>{bodies}</worldbody>
            <actuator><motor joint="a" gear=".01"/></actuator></mujoco>"""
        assert np.median(random_steps(xml, speed=8).errors(engine, tmp_path)) <= 1e-4
