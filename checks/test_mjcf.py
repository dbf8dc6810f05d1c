"""Corners of MJCF: each is read as MuJoCo reads it, or refused by name."""

import subprocess

import numpy as np
import pytest
from random_robots import ENGINES, one_step_errors, random_steps

ROBOT = """<mujoco>{head}
  <worldbody>
    <geom type="plane" size="0 0 1" euler="0 0 0" {ground}/>{world}
    <body name="trunk" pos="0 0 0.1" {body}>
      <joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/><joint axis="0 1 0"/>
      <geom type="capsule" size="0.1 0.1" {geom}/>
      <body name="load" pos="0.3 0 0"><geom type="sphere" size="0.1"/>{load}</body>
      <body name="arm" pos="-0.3 0 0.2">
        <joint name="hinge" axis="0 1 0" {joint}/><geom type="sphere" size="0.05" pos="0.1 0 0.1"/>
      </body>
    </body>
  </worldbody>
  <actuator>{motor}</actuator>{tail}
</mujoco>"""
PLAIN = dict.fromkeys(["head", "ground", "world", "body", "geom", "load", "joint", "tail"], "")
PLAIN["motor"] = '<motor joint="hinge"/>'
GENERAL = '<general joint="hinge"/>'
FUSE = '<compiler fusestatic="true"/>'
TENDON = '<tendon><fixed {}><joint joint="hinge" coef="1"/></fixed></tendon>'


def default(text: str) -> str:
    return f"<default>{text}</default>"


READ = {
    "motor resets a servo": {"head": default('<position kp="40" gear="2" ctrlrange="-.5 .5"/>')},
    "general takes a motor": {"head": default('<motor gear="3" forcerange="-.2 .4"/>'), "motor": GENERAL},
    "motor takes a general": {"head": default('<general gear="3" gainprm="5" dyntype="filter"/>')},
    "motor after a damper": {"head": default('<damper kv="3" ctrlrange="0 1"/>')},
    "motor after inheritrange": {"head": default('<position inheritrange="1"/>'), "joint": 'range="-9 9"'},
    "class resets a servo": {
        "head": default('<position kp="40"/><default class="plain"><motor gear="2"/></default>'),
        "motor": '<general joint="hinge" class="plain"/>',
    },
    "general undoes a servo": {
        "head": default('<position kp="40"/>'),
        "motor": '<general joint="hinge" gainprm="1" biastype="none"/>',
    },
    "general takes a position": {"head": default('<position kp="40" kv=".1"/>'), "motor": GENERAL},
    "general takes a velocity": {"head": default('<velocity kv=".2"/>'), "motor": GENERAL},
    "general takes a gain": {"head": default('<general gainprm="5"/>'), "motor": GENERAL},
    "general with a bias": {
        "motor": '<general joint="hinge" biastype="affine" biasprm=".3 -2 -.1" gear="2"/>'
    },
    "position takes a velocity": {
        "head": default('<velocity kv=".2"/>'),
        "motor": '<position joint="hinge"/>',
    },
    "position of a joint with a reference": {
        "joint": 'ref="30"',
        "motor": '<position joint="hinge" kp="3"/>',
    },
    "inheritrange": {"joint": 'range="-9 20"', "motor": '<position joint="hinge" kp="3" inheritrange=".8"/>'},
    "inheritrange with no limit": {
        "joint": 'range="-9 20"',
        "motor": '<position joint="hinge" kp="3" inheritrange="1" ctrllimited="false"/>',
    },
    "gap": {"geom": 'margin=".01" gap=".02"'},
    "flag that is on again": {
        "head": '<option><flag gravity="disable" contact="disable"/></option><option><flag contact="enable"/></option>'
    },
    "flag that stays off": {
        "head": '<option><flag gravity="disable"/></option><option><flag contact="enable"/></option>'
    },
    "massless body": {"load": '<body pos=".1 0 -.06" euler="0 40 0"><geom size=".05" mass="0"/></body>'},
    "massless body in a frame": {
        "load": '<frame pos=".1 0 0"><body pos=".2 0 -.06"><geom size=".05" mass="0"/></body></frame>'
    },
    "massless inertial": {
        "load": '<body pos=".1 0 -.06"><inertial pos=".3 0 0" mass="0" diaginertia="0 0 0"/><geom size=".05"/></body>'
    },
    "massless body with a least mass": {"head": '<compiler boundmass="1"/>', "load": '<body pos=".2 0 .1"/>'},
    "fusestatic in a fluid": {"head": FUSE + '<option density="500" viscosity="1"/>'},
    "fusestatic and a mocap body": {
        "head": '<compiler fusestatic="true" settotalmass="5"/>',
        "world": '<body mocap="true" pos="3 0 1"><geom size=".2"/></body>',
    },
    "force range of a joint": {"joint": 'actuatorfrcrange="-.1 .3"'},
    "eulerdamp": {"head": '<option><flag eulerdamp="disable"/></option>', "joint": 'damping=".5"'},
    "frictionloss that is off": {
        "head": '<option><flag frictionloss="disable"/></option>',
        "joint": 'frictionloss="1"',
    },
    "solreffriction": {"joint": 'frictionloss=".5" solreffriction=".1 1" solimpfriction=".5 .9 .01"'},
    "gravity at a slant": {"head": '<option gravity="2 1 -9"/>'},
    "mocap obstacle": {"world": '<body mocap="true" pos="-.2 0 .35"><geom size=".06"/></body>'},
    "unused class": {"head": default('<default class="idle"><joint frictionloss="1"/><position/></default>')},
    "tendon undoes its class": {
        "head": default('<tendon stiffness="5"/>'),
        "tail": TENDON.format('stiffness="0"'),
    },
    "force range that is off": {"joint": 'actuatorfrcrange="-.1 .1" actuatorfrclimited="false"'},
    "quat over a default euler": {"head": default('<geom euler="0 60 0"/>'), "geom": 'quat="1 0 .1 0"'},
    "euler over a default quat": {"head": default('<geom quat="1 0 .1 0"/>'), "geom": 'euler="0 60 0"'},
    "zaxis over a default euler": {"head": default('<geom euler="0 60 0"/>'), "geom": 'zaxis="1 0 4"'},
    "density under a default mass": {"head": default('<geom mass="2"/>'), "geom": 'density="10"'},
    "part of a default solimp": {"head": default('<geom solimp=".5 .7 .02"/>'), "geom": 'solimp=".6"'},
    "childclass": {
        "head": default('<default class="heavy"><geom density="3000"/><joint damping=".1"/></default>'),
        "body": 'childclass="heavy"',
    },
    "group 6": {"load": '<geom size="0.2" pos="0 0 .3" group="6"/>'},
    "inertiagrouprange": {"head": '<compiler inertiagrouprange="0 1"/>', "geom": 'group="2"'},
    "solimp of width 0": {"ground": 'solimp=".2 .9 0"', "geom": 'solimp=".2 .9 0"'},
    "solimp of width 0 on one side": {"geom": 'solimp="0 1 0"'},
    "solimplimit of width 0": {"joint": 'range="-1 1" solimplimit=".2 .9 0"'},
    "margin over half the range": {"joint": 'range="-5 10" margin="0.2"'},
    "fusestatic": {"head": FUSE},
    "fusestatic and an exclusion": {
        "head": FUSE,
        "world": '<body name="post" pos="-.2 0 .35"><geom size=".06"/></body>',
        "tail": '<contact><exclude body1="post" body2="trunk"/></contact>',
    },
    "fusestatic and a total mass": {
        "head": '<compiler fusestatic="true" settotalmass="5"/>',
        "world": '<body pos="3 0 1"><geom size=".2"/></body>',
    },
}
REFUSED = {
    "general takes a filter": ("dyntype", {"head": default('<position timeconst="1"/>'), "motor": GENERAL}),
    "general takes a damper": ("<damper>", {"head": default('<damper ctrlrange="0 1"/>'), "motor": GENERAL}),
    "motor takes an armature": ("armature", {"head": default('<general armature="1"/>')}),
    "tendon takes a spring": (
        "stiffness",
        {"head": default('<tendon stiffness="5"/>'), "tail": TENDON.format("")},
    ),
    "tendon takes a nested class": (
        "range",
        {
            "head": default('<default class="short"><tendon range="0 .1"/></default>'),
            "tail": TENDON.format('class="short"'),
        },
    ),
}


@pytest.mark.parametrize("name", READ)
def test_it_is_read_as_mujoco_reads_it(name, tmp_path):
    steps = random_steps(ROBOT.format(**PLAIN | READ[name]))
    for engine in ENGINES:
        assert np.quantile(steps.errors(engine, tmp_path), 0.9) < 2e-3


SLIDER = """<mujoco>{head}<worldbody><geom type="plane" size="0 0 1"/>{above}
    <body pos="0 0 .1" {body}><joint name="x" type="slide" axis="1 0 0" range="-.01 .01" armature="9" {joint}/>
    <joint type="slide" axis="{axis}"/><geom size=".1" {geom}/>{more}</body>{below}
    </worldbody><actuator><motor joint="x" gear="300"/></actuator></mujoco>"""
SLIDERS = {
    "plain": {},
    "turned": {"body": 'euler="0 0 30"'},
    "told not to be simple": {"body": 'simple="false"'},
    "oblique axis": {"axis": "1 0 3"},
    "joint off centre": {"joint": 'pos=".1 0 0"'},
    "geom off centre": {"geom": 'pos=".001 0 0"'},
    "geom turned": {"geom": 'euler="0 10 0"'},
    "falling moments": {"more": '<geom type="box" size=".02 .04 .06"/>'},
    "rising moments": {"more": '<geom type="box" size=".06 .04 .02"/>'},
    "diaginertia": {"more": '<inertial pos="0 0 0" mass="2" diaginertia="2 3 4"/>'},
    "fullinertia": {"more": '<inertial pos="0 0 0" mass="2" fullinertia="2 3 4 0 0 0"/>'},
    "with a child": {"more": "<body/>"},
    "with a fused child": {"head": FUSE, "more": '<body><geom size=".05"/></body>'},
    "under a body": {"above": "<body>", "below": "</body>"},
    "under two": {"above": "<body><body>", "below": "</body></body>"},
    "under two that are fused": {"head": FUSE, "above": "<body><body>", "below": "</body></body>"},
}


@pytest.mark.parametrize("name", SLIDERS)
def test_a_body_on_sliders_has_mujocos_weight(name, tmp_path):
    plain = dict.fromkeys(["head", "above", "body", "joint", "geom", "more", "below"], "") | {"axis": "0 0 1"}
    errors = one_step_errors(SLIDER.format(**plain | SLIDERS[name]), "rapier", tmp_path)
    assert np.quantile(errors, 0.9) < 2e-3


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_inherited_is_refused_by_name(name, tmp_path, capfd):
    cause, parts = REFUSED[name]
    with pytest.raises(subprocess.CalledProcessError):
        one_step_errors(ROBOT.format(**PLAIN | parts), "rapier", tmp_path)
    assert cause in capfd.readouterr().err
