"""The suite's tasks against their short versions in MuJoCo."""

import runpy

import numpy as np
import pytest
from conftest import ROOT

SUITE = runpy.run_path(ROOT / "examples/python/mujoco_suite.py")
Client = runpy.run_path(ROOT / "python/quickpaw_env.py")["QuickpawVectorEnv"]
NAMES = [
    *["ant-dir-pearl", "ant-dir-varibad", "ant-goal-pearl", "ant-dir-maml", "ant-vel-maml"],
    *["humanoid-dir-pearl", "walker-params-pearl", "hopper-params-pearl"],
]
EPISODES = 8


def in_mujoco(name):
    env = SUITE[name.title().replace("-", "")]()
    env.np_random = np.random.default_rng(0)
    return env


@pytest.mark.parametrize("name", NAMES)
def test_observations_rewards_and_endings(name):
    theirs = in_mujoco(name)
    ours = Client(name, EPISODES)
    # The same episodes, with the whole state in view.
    states = Client(name, EPISODES, overrides=["env.observation=['qpos', 'qvel']"])
    tasks = theirs.sample_tasks(EPISODES)
    for envs in (ours, states):
        envs.set_task(tasks)
        before, _ = envs.reset(seed=0)
    ours.action_space.seed(0)
    assert ours.single_action_space == theirs.action_space
    errors = []
    endings = []
    is_running = np.full(EPISODES, True)
    for step in range(100):
        # Actions that are held throw an ant high enough to end its episode.
        if step % 10 == 0:
            actions = ours.action_space.sample()
        observations, rewards, terminated, _, _ = ours.step(actions)
        for slot in np.flatnonzero(is_running):
            theirs.set_task(tasks[slot])
            theirs.data.qpos, theirs.data.qvel = np.split(before[slot], [theirs.model.nq])
            theirs.update()
            observation, reward, is_over, _, _ = theirs.step(actions[slot])
            errors.append([np.abs(observation - observations[slot]).max(), abs(reward - rewards[slot])])
            endings.append([is_over, terminated[slot]])
        before = states.step(actions)[0]
        is_running &= ~terminated
    ours.close()
    states.close()
    print(name, len(errors), np.median(errors, axis=0), np.quantile(errors, 0.95, axis=0), np.sum(endings, 0))
    assert (np.quantile(errors, 0.95, axis=0) < [5e-3, 1e-3]).all()
    assert all(one == other for one, other in endings)
    assert np.any(endings) == (name != "ant-goal-pearl")


@pytest.mark.parametrize("name", NAMES)
def test_tasks_and_first_states_are_drawn_alike(name):
    count = 1000
    theirs = in_mujoco(name)
    ours = Client(name, count)
    first, _ = ours.reset(seed=0)
    own_tasks = ours.sample_tasks(count)
    ours.close()
    tasks = theirs.sample_tasks(count)
    assert own_tasks[0].keys() - {"seed"} == tasks[0].keys()

    def table(some):
        return np.array([[task[key] for key in tasks[0]] for task in some])

    expected_first = np.array([theirs.reset()[0] for _ in range(count)])
    for found, expected in [(table(own_tasks), table(tasks)), (first, expected_first)]:
        assert (np.abs(found.mean(0) - expected.mean(0)) <= 0.2 * expected.std(0)).all()
        assert found.std(0) == pytest.approx(expected.std(0), rel=0.2)
