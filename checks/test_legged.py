"""What real robots' files ask for, against MuJoCo: cones, pairs, meshes and rough ground."""

import mujoco
import numpy as np
import pytest
from conftest import SHARED, require
from quadrupeds import load, playground
from random_robots import ENGINES, Maker, Steps, random_steps, words

MENAGERIE = ["anybotics_anymal_c", "unitree_a1", "unitree_go1", "unitree_go2"]


def stumbles(path):
    """Random actions about the first keyframe, from four places."""
    model = load(path)
    rng = np.random.default_rng(0)
    steps = Steps(path, frame_skip=5)
    for _ in range(4):
        data = mujoco.MjData(model)
        if model.nkey:
            mujoco.mj_resetDataKeyframe(model, data, 0)
        data.qpos[:2] = rng.uniform(-2, 2, 2)
        home = data.ctrl.copy()
        reach = np.where(model.actuator_biastype, 0.3, 0.3 * model.actuator_ctrlrange[:, 1])
        for _ in range(50):
            data.ctrl = home + reach * rng.uniform(-1, 1, model.nu)
            steps.take(model, data)
    return steps


def assert_follows(steps, engine, folder, median, tail=np.inf):
    errors = steps.errors(engine, folder)[steps.touches]
    print(engine, len(errors), "{:.0e}; {:.0e}".format(*np.quantile(errors, [0.5, 0.95])))
    assert len(errors) >= 20
    assert np.median(errors) <= median and np.quantile(errors, 0.95) <= tail


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", MENAGERIE)
def test_menageries_quadrupeds_move_as_in_mujoco(name, engine, tmp_path):
    path = SHARED / f"data/quadrupeds/{name}/scene.xml"
    require(path)
    assert_follows(stumbles(path), engine, tmp_path, 1e-3)


@pytest.mark.parametrize(("ground", "engine"), [("flat", "simd"), ("flat", "rapier"), ("rough", "rapier")])
def test_playgrounds_go1_moves_as_in_mujoco(ground, engine, tmp_path):
    assert_follows(stumbles(playground(ground)), engine, tmp_path, 1e-3)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("condim", [1, 3, 4, 6])
@pytest.mark.parametrize(("cone", "impratio"), [("elliptic", 1), ("elliptic", 100), ("pyramidal", 10)])
def test_friction_is_mujocos(cone, impratio, condim, engine, tmp_path):
    for seed in range(3):
        maker = Maker(np.random.default_rng(seed), seed == 0, limits=True, contacts=True, dry_friction=True)
        xml = maker.robot().replace(
            "<option ", f'<option cone="{cone}" impratio="{impratio}" tolerance="1e-14" '
        )
        xml = xml.replace("<default><geom ", f'<default><geom condim="{condim}" friction=".8 .02 .01" ')
        xml = xml.replace('type="plane"', 'type="plane" pos="0 0 .5"')
        assert_follows(random_steps(xml), engine, tmp_path, 1e-3, 1e-2)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "pair",
    ["", 'friction=".3 .3"', 'condim="1"', 'condim="6" solref=".04 .8" margin=".002"', 'solimp=".5 .9 .02"'],
)
def test_a_pair_has_its_own_contact(pair, engine, tmp_path):
    xml = f"""<mujoco><default><geom contype="0" conaffinity="0" friction="2"/></default><worldbody>
        <geom name="floor" type="plane" size="0 0 1"/>
        <body pos="0 0 .1"><freejoint/><geom name="a" size=".1"/>
        <body pos=".3 0 0"><joint name="j" axis="0 1 1" pos="-.1 0 0"/>
        <geom name="b" type="capsule" size=".05 .1" contype="1"/></body></body></worldbody>
        <contact><pair geom1="floor" geom2="a" {pair}/><pair geom1="b" geom2="floor" {pair}/>
        <pair geom1="a" geom2="b" {pair}/></contact><actuator><motor joint="j" gear="5"/></actuator></mujoco>"""
    assert_follows(random_steps(xml, speed=0.5), engine, tmp_path, 1e-4, 1e-2)


@pytest.mark.parametrize("corners", [5, 12, 40])
def test_a_convex_mesh_tumbles_as_in_mujoco(corners, tmp_path):
    points = np.random.default_rng(corners).uniform(-0.1, 0.1, (corners, 3))
    xml = f"""<mujoco><asset><mesh name="rock" vertex="{words(points)}" scale="1 2 1"/></asset><worldbody>
        <geom type="plane" size="0 0 1"/><body pos="0 0 .12"><freejoint/>
        <inertial pos="0 0 0" mass="1" diaginertia=".01 .01 .01"/><geom type="mesh" mesh="rock" euler="10 20 30"/>
        <body><joint name="j"/><geom size=".05" contype="0" conaffinity="0"/></body></body></worldbody>
        <actuator><motor joint="j" gear=".02"/></actuator></mujoco>"""
    assert_follows(random_steps(xml, speed=0.5), "rapier", tmp_path, 1e-3)
