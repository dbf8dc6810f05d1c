"""Python environments that follow other libraries' conventions, and ours under Gymnasium's."""

import json
import os
import subprocess
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import quickpaw as qp
from conftest import ROOT
from exported import Exported

FOLDER = ROOT / "checks/environments"
NAVIGATION = "quickpaw/navigation-v1"
pytestmark = pytest.mark.filterwarnings("ignore:.*(offers no tasks|line search)")


def config(tmp_path, name, horizon="horizon = 5"):
    path = tmp_path / "config-of-mine.toml"
    path.write_text(f'[env]\npython = "conventions:{name}"\npython_path = "{FOLDER}"\n{horizon}\n')
    return path


def train(tmp_path, name, horizon="horizon = 5", **settings):
    settings = {"iterations": 1, "agent.kind": "multitask"} | settings
    return qp.train(config(tmp_path, name, horizon), out=tmp_path / "run", set=settings, progress=False)


def test_a_task_that_reset_draws_lasts_a_trial_and_the_noise_does_not(tmp_path, quickpaw):
    with pytest.warns(UserWarning, match="offers no tasks"):
        run = train(tmp_path, "Prize")
    assert run.progress["info_grasp_success"] == [1]
    quickpaw("eval run --tasks 3 --episodes 2 --steps 0 --trajectories episodes.jsonl")
    episodes = [json.loads(line) for line in Path("episodes.jsonl").read_text().splitlines()]
    assert len({(one["task_index"], one["rewards"][0]) for one in episodes}) == 3
    assert len({one["rewards"][0] for one in episodes}) == 3
    assert len({one["observations"][1][0] for one in episodes}) == 6


def test_an_environment_with_a_past_is_not_taken_for_a_shared_simulator(tmp_path):
    with pytest.warns(UserWarning, match="depends on the episodes before it"):
        train(tmp_path, "InTurn")


def test_a_step_may_be_a_record(tmp_path):
    assert train(tmp_path, "Record", horizon="").progress["return_post"] == [7]


def test_an_early_truncation_is_said_to_be_bootstrapped(tmp_path):
    with pytest.warns(UserWarning, match="`truncated` before the horizon, so it is bootstrapped"):
        train(tmp_path, "Quitter")


def test_a_discrete_action_is_the_environments_own(tmp_path):
    run = train(tmp_path, "Lever", iterations=40, **{"agent.kind": "rl2"})
    trial = run.start()
    assert trial.act([1], mean=True) == -1
    trial.observe([1], -1, 1.0, [1], False)
    with pytest.raises(ValueError, match="from -1 to 1"):
        trial.observe([1], 2, 1.0, [1], False)
    assert Exported(run.export(tmp_path / "agent.onnx")).act([1], 0, True) == -1
    assert qp.make(config(tmp_path, "Lever")).action_space == gymnasium.spaces.Discrete(3, start=-1)


def test_another_environment_gets_the_actions_as_the_run_scaled_them(tmp_path):
    settings = {"iterations": 0, "env.scale_actions": False, "env.horizon": 1}
    run = qp.train("navigation", out=tmp_path / "run", set=settings, progress=False)
    other = {"env.python": "conventions:Wide", "env.python_path": FOLDER}
    assert 0 < run.evaluate(steps=0, set=other)["steps"][0]["mean"] < 2


def test_the_time_limit_is_gymnasiums():
    env = gymnasium.make(NAVIGATION, max_episode_steps=300)
    env.reset(seed=0)
    assert [env.step(np.zeros(2))[3] for _ in range(300)] == [False] * 299 + [True]
    assert gymnasium.make(NAVIGATION).spec.max_episode_steps == 100
    gymnasium.wrappers.TimeAwareObservation(gymnasium.make(NAVIGATION)).reset()
    envs = gymnasium.make_vec(NAVIGATION, 2, max_episode_steps=1, render_mode=None)
    envs.reset(seed=0)
    assert envs.step(np.zeros((2, 2)))[3].all()


def test_a_vector_environment_is_drawn():
    envs = qp.make_vec("cheetah-vel", 2, render_mode="rgb_array")
    envs.reset(seed=0)
    first, second = envs.render()
    assert first.shape == second.shape and first.shape[2] == 3 and (first != second).any()


@pytest.mark.parametrize("make", [qp.make, qp.make_vec])
def test_setting_the_generator_decides_the_episode(make):
    def first(seed):
        env = make("cheetah-vel")
        env.np_random = np.random.default_rng(seed)
        return env.reset()[0].tolist()

    assert first(5) == first(5) != first(6)


def test_a_vector_has_the_infos_of_single_environments_and_closes_its_workers(tmp_path):
    def workers():
        found = subprocess.run(["pgrep", "-P", str(os.getpid())], capture_output=True, check=False)
        return set(found.stdout.split())

    before = workers()
    infos = []
    for mode in ["sync", "vector_entry_point"]:
        envs = gymnasium.make_vec(
            "quickpaw/config-v1", 2, mode, config=config(tmp_path, "Lever", "horizon = 1")
        )
        envs.reset(seed=0)
        infos.append({name: values.tolist() for name, values in envs.step(np.array([-1, 0]))[4].items()})
        assert workers() - before
        envs.close()
        assert not workers() - before
    assert infos[0] == infos[1] == {"success": [1, 0], "_success": [True, True]}


def test_a_closed_environment_can_be_reset_and_drawn():
    env = qp.make("cheetah-vel", render_mode="rgb_array")
    first, _ = env.reset(seed=0)
    env.close()
    assert (env.reset(seed=0)[0] == first).all() and env.render().ndim == 3
