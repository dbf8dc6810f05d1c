"""The example's Go1, trained here and exported, walks in MuJoCo."""

import mujoco
import numpy as np
import quickpaw
from conftest import ROOT
from exported import Exported
from quadrupeds import load, playground

NOISE = np.repeat([0.06, 0.12, 0.03, 0.017, 0.87, 0], [3, 3, 3, 12, 12, 15])


def change_task(model, plain, rng):
    model.body("trunk").mass = plain.body("trunk").mass * rng.uniform(0.8, 1.8)
    model.geom_friction[:, 0] = plain.geom_friction[:, 0] * rng.uniform(0.5, 1.5)
    strengths = np.ones((12, 1))
    strengths[rng.integers(12)] = rng.uniform(0.2, 1)
    for name in ["actuator_gainprm", "actuator_biasprm", "actuator_forcerange"]:
        getattr(model, name)[:] = strengths * getattr(plain, name)


def senses(data):
    """The trunk's velocity, spin and down, in its own frame."""
    axes = np.empty(9)
    mujoco.mju_quat2Mat(axes, data.qpos[3:7])
    axes = axes.reshape(3, 3)
    return data.qvel[:3] @ axes, data.qvel[3:6], -axes[2]


def episode(model, plain, agent, rng):
    """The task of examples/robot/go1.toml, written again. Gives the return, and each step's miss in m/s."""
    change_task(model, plain, rng)
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, model.key("home").id)
    last = data.ctrl.copy()
    total, misses = 0, []
    for step in range(300):
        if step == 0 or rng.random() < 0.004:
            command = rng.uniform(-1, 1, 3) * [1, 0.5, 1]
        if rng.random() < 0.004:
            change_task(model, plain, rng)
        observation = np.concatenate([*senses(data), data.qpos[7:], data.qvel[6:], last, command])
        action = agent.act(observation + rng.normal(0, NOISE), 0, step == 0)
        data.ctrl = last
        mujoco.mj_step(model, data, 5)
        velocity, spin, down = senses(data)
        misses.append(np.linalg.norm(velocity[:2] - command[:2]))
        total += 1 + 3 * np.exp(-2 * misses[-1]) + np.exp(-2 * abs(spin[2] - command[2]))
        total -= 0.5 * velocity[2] ** 2 + 0.02 * spin[:2] @ spin[:2] + 2 * down[:2] @ down[:2]
        total -= 0.03 * np.sum((action - last) ** 2) + 5e-5 * np.sum(data.actuator_force**2)
        total -= 0.3 * np.sum((data.qpos[7:] - model.key("home").qpos[7:]) ** 2)
        last = action
        if down[2] > -0.6 or data.qpos[2] < 0.16:
            break
    return total, misses


def test_the_exported_go1_keeps_its_return_in_mujoco(tmp_path):
    robot = playground("flat")
    settings = {"env.robot": robot, "env_steps": 8_000_000}
    run = quickpaw.train(ROOT / "examples/robot/go1.toml", out=tmp_path / "run", set=settings, progress=False)
    ours = run.evaluate(tasks=200, episodes=1, steps=0, mean_actions=True)["steps"][0]["mean"]
    path = run.export(tmp_path / "agent.onnx")
    model, plain, rng = load(robot), load(robot), np.random.default_rng(0)
    returns, misses = zip(*(episode(model, plain, Exported(path), rng) for _ in range(60)), strict=True)
    miss = np.concatenate(misses).mean()
    print(f"{ours:.0f} here, and {np.mean(returns):.0f} in MuJoCo, where it misses by {miss:.2f} m/s")
    assert np.mean(returns) >= 0.9 * ours
    # Standing still misses by 0.6.
    assert miss < 0.25
