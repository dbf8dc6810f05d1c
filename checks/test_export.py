"""Exported agents under onnxruntime, beside the agents that they were made from."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import quickpaw as qp
from exported import Exported

pytestmark = pytest.mark.filterwarnings("ignore:.*line search")
METHODS = {
    "posterior": {},
    "gaussian": {"agent.dams.sampler": "affine"},
    "learned": {"agent.dams.context": "learned", "agent.dams.sampler": "none"},
    "bruno": {"agent.kind": "bruno"},
    "rl2": {"agent.kind": "rl2"},
    "varibad": {"agent.kind": "varibad"},
}


def train(config, tmp_path, **settings):
    settings = {"iterations": 12, "env.horizon": 30} | settings
    run = qp.train(config, out=tmp_path / "run", set=settings, progress=False)
    path = run.export(tmp_path / "agent.onnx")
    onnx.checker.check_model(onnx.load(path), full_check=True)
    return run, path


@pytest.mark.parametrize("config", ["cheetah-vel-oneshot", "cheetah-reversed", "gridworld"])
@pytest.mark.parametrize("method", ["bruno", "rl2", "varibad", "learned"])
def test_the_file_acts_as_the_agent_does(method, config, tmp_path):
    run, path = train(config, tmp_path, **METHODS[method])
    env = qp.make(run.folder / "config.toml")
    trial, exported = run.start(), Exported(path)
    observation, _ = env.reset(seed=0)
    reward, ours, theirs = 0.0, [], []
    for step in range(29):
        theirs.append(trial.act(observation, mean=True))
        ours.append(exported.act(observation, reward, step == 0))
        following, reward, *_ = env.step(ours[-1])
        trial.observe(observation, ours[-1], reward, following, False)
        observation = following
    np.testing.assert_allclose(ours, theirs, atol=2e-3)


@pytest.mark.parametrize("changes", [0, 0.05])
@pytest.mark.parametrize("config", ["cheetah-vel-oneshot", "cheetah-reversed"])
@pytest.mark.parametrize("method", ["posterior", "gaussian"])
def test_the_file_believes_what_the_agent_does(method, config, changes, tmp_path):
    run, path = train(config, tmp_path, **METHODS[method], iterations=40, **{"env.task_changes": changes})
    env = qp.make(run.folder / "config.toml")
    trial, exported = run.start(), Exported(path)
    observation, _ = env.reset(seed=0)
    reward, means = 0.0, []
    for step in range(29):
        action = exported.act(observation, reward, step == 0)
        draws = trial.posterior(4000)
        assert list(draws) == json.loads(exported.metadata["posterior"])
        means.append(exported.outputs["posterior_mean"])
        np.testing.assert_allclose(means[-1], [own.mean() for own in draws.values()], atol=0.06)
        np.testing.assert_allclose(
            exported.outputs["posterior_std"], [own.std() for own in draws.values()], atol=0.08
        )
        following, reward, *_ = env.step(action)
        trial.observe(observation, action, reward, following, False)
        observation = following
    assert np.ptp(means, axis=0).max() > 0.15


def test_a_batch_is_so_many_agents_and_everything_is_named(tmp_path):
    _, path = train("cheetah-reversed", tmp_path)
    session = onnxruntime.InferenceSession(str(path))
    rng = np.random.default_rng(0)
    alone = [Exported(path) for _ in range(3)]
    state = np.zeros((3, session.get_inputs()[3].shape[1]), np.float32)
    for step in range(12):
        observations = rng.normal(size=(3, session.get_inputs()[0].shape[1])).astype(np.float32)
        first = np.float32([step == 0, step % 5 == 0, step % 7 == 0])
        inputs = {"observation": observations, "reward": np.zeros(3, np.float32), "first": first}
        actions, state = session.run(["action", "next_state"], inputs | {"state": state})
        # It was trained with `sees_reward = false`, so any reward is as good as none.
        each = [own.act(*seen) for own, *seen in zip(alone, observations, [9] * 3, first, strict=True)]
        np.testing.assert_allclose(actions, each, atol=1e-3)
    assert json.loads(alone[0].metadata["action"])[:2] == ["back_hip", "back_knee"]
    assert len(json.loads(alone[0].metadata["observation"])) == observations.shape[1]
