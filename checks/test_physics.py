"""The engines against MuJoCo."""

from importlib.resources import files
from pathlib import Path

import mujoco
import numpy as np
import pytest
from conftest import ROOT, SHARED, mujoco_gap
from random_robots import one_step_errors, replay

GYMNASIUM = Path(str(files("gymnasium"))) / "envs/mujoco/assets"


@pytest.mark.parametrize(
    ("engine", "median", "tail", "speed"), [("planar", 1e-4, 1e-3, 0.9), ("rapier", 0.025, 0.25, 0.7)]
)
def test_the_cheetah_moves_as_in_mujoco(engine, median, tail, speed):
    policy = ["--policy", SHARED / "data/ars-cheetah-policy.json"]
    gap = mujoco_gap(policy, ["cheetah-dir-pearl", "--engine", engine])
    assert gap["error_median"] <= median
    assert gap["error_p95"] <= tail
    assert gap["speed"] >= speed * gap["speed_mujoco"]


def gap_of(model, frame_skip, engine, tmp_path, *options):
    config = tmp_path / "robot.toml"
    config.write_text(
        f"[env]\nrobot = '{model}'\nframe_skip = {frame_skip}\nreward = 'vx'\nengine = '{engine}'"
    )
    print(model.name, engine, *options, end=" ")
    return mujoco_gap(["--model", model, "--frame-skip", str(frame_skip), *options], [config])


@pytest.mark.parametrize(
    ("model", "frame_skip", "on_planar", "on_rapier"),
    [
        (GYMNASIUM / "hopper.xml", 4, 1e-4, 0.03),
        (GYMNASIUM / "walker2d_v5.xml", 4, 1e-4, 0.04),
        (GYMNASIUM / "ant.xml", 5, None, 0.01),
        (ROOT / "envs/robots/ant.xml", 2, None, 0.15),
        (ROOT / "envs/robots/walker.xml", 4, 1e-4, 0.03),
        (ROOT / "examples/robot/pogo.xml", 4, 1e-4, 0.02),
        (ROOT / "checks/kitchen_sink.xml", 4, 1e-4, 0.08),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_robot_files_move_as_in_mujoco(model, frame_skip, on_planar, on_rapier, tmp_path):
    assert gap_of(model, frame_skip, "rapier", tmp_path, "--euler")["error_median"] <= on_rapier
    if on_planar:
        gap = gap_of(model, frame_skip, "planar", tmp_path, "--euler")
        assert gap["error_median"] <= on_planar
        assert gap["error_p95"] <= 10 * on_planar


@pytest.mark.parametrize("model", sorted(GYMNASIUM.glob("*.xml")), ids=lambda model: model.name)
def test_the_simd_engine_runs_each_of_gymnasiums_files_as_written(model, tmp_path):
    xml = model.read_text()
    if model.name == "point.xml":
        # Its ball lies exactly on the floor, so that in MuJoCo the last bit decides whether it touches.
        xml = xml.replace('name="floor" pos="0 0 0"', 'name="floor" pos="0 0 0.001"')
    errors = one_step_errors(xml, "simd", tmp_path)
    print(model.name, np.quantile(errors, [0.5, 0.95]))
    assert np.median(errors) <= 1e-4
    assert np.quantile(errors, 0.95) <= 1e-2


@pytest.mark.parametrize(
    ("name", "frame_skip"), [("ant", 5), ("humanoid", 5), ("hopper", 4), ("walker2d_v5", 4)]
)
def test_the_fields_robots_move_as_in_mujoco(name, frame_skip, tmp_path):
    gap = gap_of(GYMNASIUM / f"{name}.xml", frame_skip, "simd", tmp_path)
    assert gap["error_median"] <= 1e-4
    assert gap["error_p95"] <= 1e-2
    assert gap_of(GYMNASIUM / f"{name}.xml", frame_skip, "rapier", tmp_path)["error_median"] <= 0.15


@pytest.mark.parametrize(
    ("moving", "fixed"), [("sphere", "box"), ("sphere", "cylinder"), ("capsule", "cylinder")]
)
def test_a_shape_meets_an_obstacle_as_in_mujoco(moving, fixed, tmp_path):
    xml = f"""<mujoco><option timestep="0.004"><flag multiccd="disable"/></option><worldbody>
        <geom type="{fixed}" size="0.3 0.4 0.2" euler="8 5 20"/>
        <body pos="0.1 0.1 0.56" euler="50 10 0"><freejoint/><geom type="{moving}" size="0.1 0.05"/>
        <body><joint name="a" armature="0.1"/><geom size="0.05"/></body></body></worldbody>
        <actuator><motor joint="a"/></actuator></mujoco>"""
    errors = one_step_errors(xml, "simd", tmp_path)
    print(moving, fixed, np.quantile(errors, [0.5, 0.95]))
    assert np.quantile(errors, 0.95) <= 1e-2


def test_a_free_body_with_several_joints_tumbles_as_in_mujoco(tmp_path):
    model = tmp_path / "tumbler.xml"
    model.write_text("""<mujoco><worldbody><body pos="1 2 3" euler="20 30 40"><freejoint/>
        <geom type="box" size="0.1 0.2 0.3" pos="0.1 0 0" euler="10 0 50" density="100"/>
        <body pos="0.3 0.1 0"><joint name="a" axis="1 2 0" damping="0.1"/><joint name="b" axis="0 -1 1" pos="0 0.1 0"/>
        <joint name="c" type="slide" axis="1 1 1" stiffness="50" damping="1"/>
        <geom type="ellipsoid" size="0.1 0.2 0.05" pos="0.2 0 0" contype="0" conaffinity="0"/></body></body></worldbody>
        <actuator><motor joint="a" gear="3"/><motor joint="b" gear="3"/><motor joint="c" gear="20"/></actuator></mujoco>""")
    for engine in ("rapier", "simd"):
        assert gap_of(model, 5, engine, tmp_path)["error_median"] <= 1e-4


@pytest.mark.parametrize(("engine", "integrator"), [("rapier", "Euler"), ("simd", "RK4")])
def test_a_limp_ant_stands_as_high_as_in_mujoco(engine, integrator, tmp_path):
    xml = (GYMNASIUM / "ant.xml").read_text().replace("RK4", integrator)
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    case = {"qpos": data.qpos.tolist(), "qvel": data.qvel.tolist(), "actions": [data.ctrl.tolist()]}
    [answer] = replay(xml, engine, 200, [case], tmp_path)
    mujoco.mj_step(model, data, 200)
    print(answer["qpos"][0, 2], data.qpos[2])
    assert answer["qpos"][0, 2] == pytest.approx(data.qpos[2], abs=0.02)
