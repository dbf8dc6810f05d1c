"""`import quickpaw`: a trained agent in the user's own loop, and as an ONNX model."""

import json
import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
import quickpaw as qp
from conftest import ROOT
from safetensors.numpy import load_file

CORRIDOR = ROOT / "examples/python/corridor.toml"
SMALL = {"batch": {"tasks": 4, "episodes": 3}, "agent.hidden": [8, 8], "env.horizon": 10, "iterations": 2}
# Each method's settings, and whether it has particles and a belief.
METHODS = {
    "score": ({"preset": "paper"}, True, False),
    "posterior": ({"preset": "oneshot"}, True, True),
    "learned": ({"preset": "oneshot", "agent.dams.context": "learned"}, True, True),
    "maml": ({"agent.kind": "maml"}, False, False),
    "bruno": ({"agent.kind": "bruno", "agent.bruno.model_steps": 2}, False, True),
    "multitask": ({"agent.kind": "multitask"}, False, False),
    "rl2": ({"agent.kind": "rl2", "optimizer": "ppo"}, False, False),
    "varibad": ({"agent.kind": "varibad", "agent.varibad.model_steps": 1}, False, True),
    "pearl": ({"agent.kind": "pearl", "optimizer": "sac"}, False, True),
}
# PEARL has no discrete actions.
CASES = [(method, "navigation") for method in METHODS] + [
    (method, CORRIDOR) for method in METHODS if method != "pearl"
]
pytestmark = pytest.mark.usefixtures("quickpaw")


def episode(trial, env, seed=0, horizon=200):
    observation, _ = env.reset(seed=seed)
    total = 0.0
    for time in range(1, horizon + 1):
        action = trial.act(observation)
        assert env.action_space.contains(action)
        after, reward, terminated, truncated, _ = env.step(action)
        done = terminated or truncated or time == horizon
        trial.observe(observation, action, reward, after, done)
        observation = after
        total += reward
        if done:
            return total


@pytest.mark.parametrize(("method", "config"), CASES)
def test_every_method_acts_adapts_and_repeats(method, config):
    settings, has_particles, has_belief = METHODS[method]
    run = qp.train(config, set=SMALL | settings, progress=False)
    env = qp.make(config, set={"env.horizon": 10})
    probe = np.full(env.observation_space.shape, 0.3)

    def adapted(seed):
        trial = run.start(seed=seed)
        before = (trial.particles, trial.belief)
        assert (before[0] is not None, before[1] is not None) == (has_particles, has_belief)
        returns = [episode(trial, env) for _ in range(5)]
        trial.adapt()
        assert trial.steps == 1
        for old, new in zip(before, (trial.particles, trial.belief), strict=True):
            assert old is None or old.shape == new.shape and np.isfinite(new).all() and (old != new).any()
        return returns, np.ravel(trial.act(probe, mean=True)).tolist()

    assert adapted(1) == adapted(1) != adapted(2)


@pytest.mark.parametrize(("name", "episodes"), [("cheetah-dir", 20), ("cheetah-dir-record", 1)])
def test_a_pretrained_agent_adapts_in_real_mujoco(name, episodes):
    cheetahs = runpy.run_path(str(ROOT / "examples/python/mujoco_cheetah.py"))
    env = cheetahs["PearlDirection" if "record" in name else "Direction"]()
    run = qp.load(ROOT / "pretrained" / name)
    for goal in (-1.0, 1.0):
        env.set_task({"goal": goal})
        trial = run.start()
        for seed in range(episodes):
            episode(trial, env, seed)
        trial.adapt()
        # An agent that runs the wrong way gets as much below 0.
        assert np.mean([episode(trial, env, seed) for seed in range(3)]) > 300


@pytest.mark.parametrize("method", METHODS)
def test_only_score_dams_must_explore_for_a_second_step(method, recwarn):
    run = qp.train("navigation", set=SMALL | METHODS[method][0], progress=False)
    env = qp.make("navigation", set={"env.horizon": 10})
    recwarn.clear()
    trial = run.start()
    steps = []
    for explore in (False, True, False):
        episode(trial, env)
        trial.adapt(explore=explore)
        steps.append(trial.steps)
    assert steps == ([1, 1, 2] if method == "score" else [1, 2, 3])
    assert ["explore=True" in str(warning.message) for warning in recwarn] == [True] * (method == "score")


def test_logged_steps_teach_as_much_as_live_ones_on_any_thread():
    run = qp.load(ROOT / "pretrained/cheetah-vel-record")
    env = gymnasium.make("quickpaw/cheetah-vel-pearl-v1", engine="simd")
    live, logged = run.start(), run.start()
    prior = live.particles.std(axis=0).mean()
    observation, _ = env.reset(seed=0)
    with ThreadPoolExecutor(1) as other:
        for _ in range(100):
            action = live.act(observation)
            after, reward, *_ = env.step(action)
            live.observe(observation, action, reward, after, False)
            other.submit(logged.observe, observation.tolist(), action, reward, after, False).result()
            observation = after
    live.adapt()
    logged.adapt()
    assert logged.belief == pytest.approx(live.belief, rel=1e-3, abs=1e-6)
    assert logged.particles.std(axis=0).mean() < 0.6 * prior


def test_wrong_steps_are_refused_and_leave_no_trace():
    run = qp.train(CORRIDOR, set=SMALL | {"preset": "oneshot"}, progress=False)
    trial = run.start()
    good = {"observation": [0.0], "action": 1, "reward": 1.0, "next_observation": [0.2], "done": False}
    for wrong in ([0, 0], [], None, "0", [np.nan], [np.inf], [1j], {"x": 0}, [[0], [0, 1]]):
        with pytest.raises(ValueError, match="observation"):
            trial.act(wrong)
        for name in good.keys() - {"done"}:
            with pytest.raises(ValueError, match=name.replace("_", " ")):
                trial.observe(**good | {name: wrong})
    for action in (2, -1, 0.5):
        with pytest.raises(ValueError, match="a whole number from 0 to 1"):
            trial.observe(**good | {"action": action})
    with pytest.raises(ValueError, match="nothing to adapt to"):
        trial.adapt()
    with pytest.raises(ValueError, match="seed"):
        run.start(seed=-1)
    with pytest.raises(TypeError, match="pickle its Run"):
        pickle.dumps(trial)
    assert (trial.belief == run.start().belief).all()


@pytest.mark.parametrize(("method", "config"), CASES)
def test_onnxruntime_acts_as_the_exported_tensors_do(method, config):
    activation = "relu" if method == "maml" else "tanh"
    run = qp.train(config, set=SMALL | METHODS[method][0] | {"agent.activation": activation}, progress=False)
    task = {"goal_x": 0.25} if config == "navigation" else {"side": -1}
    tensors = load_file(run.export("policy.safetensors", task=task, steps=2))
    model = onnx.load(run.export("policy.ONNX", task=task, steps=2), "protobuf")
    onnx.checker.check_model(model, full_check=True)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert task.items() <= json.loads(metadata["task"]).items()

    observations = np.random.default_rng(0).normal(size=(50, len(tensors["layer0.weight"]))).astype("f")
    hidden = observations
    for layer in range(3):
        outputs = hidden @ tensors[f"layer{layer}.weight"] + tensors[f"layer{layer}.bias"]
        hidden = np.tanh(outputs) if activation == "tanh" else outputs.clip(0)
    if method == "pearl":
        outputs = tensors["action_offset"] + tensors["action_scale"] * np.tanh(outputs)
    is_discrete = config == CORRIDOR
    expected = (
        outputs.argmax(1) if is_discrete else outputs.clip(tensors["action_low"], tensors["action_high"])
    )
    (actions,) = onnxruntime.InferenceSession("policy.ONNX").run(["action"], {"observation": observations})
    assert actions.dtype == expected.dtype and actions == pytest.approx(expected, abs=1e-5)


def test_an_onnx_cheetah_runs_at_the_speed_that_it_adapted_to(quickpaw):
    quickpaw("export --out policy.onnx --task goal=2", ROOT / "pretrained/cheetah-vel-record")
    session = onnxruntime.InferenceSession("policy.onnx")

    def total(goal):
        envs = qp.make_vec("cheetah-vel-pearl", 4, engine="simd")
        envs.set_task({"goal": goal})
        observations, _ = envs.reset(seed=0)
        returns = 0.0
        for _ in range(envs.horizon):
            observations, rewards, *_ = envs.step(session.run(None, {"observation": observations})[0])
            returns += rewards.mean()
        return returns

    assert total(2) > -60 and max(total(1), total(3)) < -150


def test_the_posterior_names_the_values_of_a_python_task():
    trial = qp.train(CORRIDOR, set={"env_steps": 20_000}, progress=False).start()
    assert 0.3 < np.mean(trial.posterior(1000)["side"] == 1) < 0.7
    # A move to the right that costs 1 says that the goal is on the left.
    trial.observe([0], 1, -1, [0.2], False)
    assert np.mean(trial.posterior(1000)["side"] == -1) > 0.95
    with pytest.raises(ValueError, match="expected 1 to"):
        trial.posterior(0)
    with pytest.raises(ValueError, match="has no posterior"):
        qp.train("navigation", set=SMALL, progress=False).start().posterior()
