"""Our environments as a Gymnasium VectorEnv."""

import re
import sys
import types

import gymnasium
import numpy as np
import pytest
from conftest import ROOT
from gymnasium.vector import AutoresetMode


@pytest.fixture
def make(quickpaw):
    client = {}
    exec(quickpaw("env client"), client)  # noqa: S102
    opened = []

    def make(*arguments, **options):
        opened.append(client["QuickpawVectorEnv"](*arguments, **options))
        return opened[-1]

    yield make
    for envs in opened:
        envs.close()


def test_spaces_and_seeding(make):
    envs = make("cheetah-vel-gym", 19, engine="simd")
    assert isinstance(envs, gymnasium.vector.VectorEnv)
    assert envs.single_action_space == gymnasium.spaces.Box(-10.0, 10.0, (6,))

    def episode(seed):
        first, info = envs.reset(seed=seed)
        envs.action_space.seed(0)
        seen, rewards, terminated, truncated, _ = envs.step(envs.action_space.sample() * 0)
        assert first in envs.observation_space and seen in envs.observation_space and info == {}
        assert rewards.shape == terminated.shape == truncated.shape == (19,) and terminated.dtype == bool
        return np.column_stack([first, seen, rewards])

    assert (episode(3) == episode(3)).all()
    assert (episode(3)[1:] == episode(4)[:-1]).all()
    assert (episode(list(range(3, 22))) == episode(3)).all()
    assert not (episode(None) == episode(None)).all()


def test_an_ended_episode_starts_again_at_the_next_step_in_its_task(make):
    envs = make("navigation", 2, overrides=["env.horizon=3"])
    assert envs.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP
    envs.set_task([{"goal_x": 0.1, "goal_y": 0.0}, {"goal_x": -0.5, "goal_y": 0.0}])
    envs.reset(seed=0)
    steps = [envs.step([[5.0, 0.0]] * 2) for _ in range(5)]
    x, rewards, terminated, truncated = (np.array([step[at] for step in steps]) for at in range(4))
    assert x[:, :, 0].T == pytest.approx(np.array([[0.1, 0, 0.1, 0, 0.1], [0.1, 0.2, 0.3, 0, 0.1]]))
    assert rewards.T == pytest.approx(np.array([[0] * 5, [-0.6, -0.7, -0.8, 0, -0.6]]))
    assert terminated.T.tolist() == [[1, 0, 1, 0, 1], [0] * 5]
    assert truncated.T.tolist() == [[0] * 5, [0, 0, 1, 0, 0]]
    assert envs.reset(options={"reset_mask": np.array([True, False])})[0][:, 0] == pytest.approx([0, 0.1])


def test_gymnasiums_wrappers_and_sampled_tasks(make):
    envs = make("walker-params", 4, engine="simd")
    envs.reset(seed=1)
    tasks = envs.sample_tasks(4)
    assert len({task["mass_scale"] for task in tasks}) == 4
    envs.set_task(tasks)
    wrapped = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
    wrapped.reset(seed=0)
    ends = sum("episode" in wrapped.step(wrapped.action_space.sample())[4] for _ in range(200))
    assert ends > 4


def test_the_documented_examples_repeat(quickpaw, monkeypatch):
    client = types.ModuleType("quickpaw_env")
    exec(quickpaw("env client"), vars(client))  # noqa: S102
    monkeypatch.setitem(sys.modules, "quickpaw_env", client)

    def first_rewards(example):
        names = dict(vars(client))
        exec(example.replace("envs.action_space.sample()", "np.zeros((256, 6))"), names)  # noqa: S102
        names["envs"].close()
        return names["rewards"].tolist()

    manual = re.search(
        "```python\n(from quickpaw_env.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL
    )
    assert first_rewards(manual[1]) == first_rewards(client.__doc__.partition("\n")[2])


def test_numpy_integers_are_whole_numbers(make):
    def start(whole):
        envs = make("cheetah-vel", whole(2), engine="simd")
        envs.reset(seed=[whole(1), whole(2)])
        tasks = envs.sample_tasks(whole(2))
        envs.set_task({"seed": whole(4), "goal": whole(1)})
        return tasks, envs.reset(seed=whole(3))[0].tolist()

    assert start(np.int64) == start(int)


def test_an_older_gymnasium_is_named(quickpaw, monkeypatch):
    monkeypatch.delattr(gymnasium.vector, "AutoresetMode")
    with pytest.raises(ImportError, match="Gymnasium 1.1 or later"):
        exec(quickpaw("env client"), {})  # noqa: S102


def test_mistakes_are_named(make):
    with pytest.raises(RuntimeError, match="status 2"):
        make("nowhere")
    envs = make("navigation", 2)
    with pytest.raises(RuntimeError, match="must be reset"):
        envs.step(np.zeros((2, 2)))
    envs.set_task({"gaol_x": 1})
    with pytest.raises(RuntimeError, match="did you mean `goal_x`"):
        envs.reset()
