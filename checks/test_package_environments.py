"""`import quickpaw`: our environments in the user's process."""

import copy
import multiprocessing
import pickle
import runpy

import gymnasium
import numpy as np
import pytest
import quickpaw as qp
from conftest import ROOT
from gymnasium.utils.env_checker import check_env

POGO = ROOT / "examples/robot/pogo.toml"
CORRIDOR = ROOT / "examples/python/corridor.toml"
IDS = [name for name, spec in gymnasium.registry.items() if spec.namespace == "quickpaw" and spec.kwargs]
# Our spaces have no bounds on observations, and some protocols' actions are not within ±1.
pytestmark = pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")


@pytest.mark.parametrize(
    ("config", "engine"), [("walker-params", "simd"), ("navigation", None), (POGO, None), (CORRIDOR, None)]
)
def test_the_vector_environment_is_the_one_file_clients(config, engine):
    client = runpy.run_path(str(ROOT / "python/quickpaw_env.py"))["QuickpawVectorEnv"]

    def history(make, keyword):
        envs = make(config, num_envs=5, engine=engine, **{keyword: ["env.horizon=30"]})
        envs.action_space.seed(0)
        found = [envs.single_action_space, envs.observation_space, envs.horizon, envs.reset(seed=4)]
        found += [envs.step(envs.action_space.sample()) for _ in range(40)]
        envs.set_task(envs.sample_tasks(5))
        found += [envs.reset(options={"reset_mask": np.arange(5) < 2})]
        found += [envs.step(envs.action_space.sample()) for _ in range(40)]
        envs.close()
        return found

    np.testing.assert_equal(history(qp.make_vec, "set"), history(client, "overrides"))


@pytest.mark.parametrize("name", IDS)
def test_every_id_passes_gymnasiums_checker(name):
    env = gymnasium.make(name)
    check_env(env)
    env.set_task(env.sample_tasks(1)[0])
    assert gymnasium.make_vec(name, 2).single_observation_space == env.observation_space


def test_a_single_environment_is_the_first_of_a_vector():
    env = qp.make(POGO, set={"env.horizon": 8})
    check_env(env)
    envs = qp.make_vec(POGO, 3, set={"env.horizon": 8})
    assert (env.reset(seed=2)[0] == envs.reset(seed=2)[0][0]).all()
    action = np.full(env.action_space.shape, 0.2)
    for _ in range(8):
        np.testing.assert_equal(env.step(action)[:4], [part[0] for part in envs.step([action] * 3)[:4]])
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(action)


def test_the_picture_follows_the_robot():
    env = gymnasium.make("quickpaw/cheetah-vel-pearl-v1", engine="simd", render_mode="rgb_array")
    with pytest.raises(ValueError, match="must be reset"):
        env.render()
    env.reset(seed=0)
    first = env.render()
    for _ in range(5):
        env.step(np.ones(6))
    assert first.dtype == np.uint8 and first.shape[2] == 3 and env.metadata["render_fps"] == 20
    assert (first != env.render()).any(axis=2).mean() > 0.005
    with pytest.raises(ValueError, match="render_mode"):
        qp.make("navigation", render_mode="rgb_array")


def test_any_real_array_steps_and_anything_else_is_refused():
    def step(actions):
        envs.reset(seed=0)
        return envs.step(actions)[0].tolist()

    envs = qp.make_vec("cheetah-dir", 4, engine="simd")
    with pytest.raises(RuntimeError, match="must be reset"):
        envs.step(np.zeros((4, 6)))
    actions = np.arange(24).reshape(4, 6) % 3 - 1
    unaligned = np.frombuffer(b"\0" + actions.astype("f").tobytes(), "f", offset=1).reshape(4, 6)
    strided = actions.astype("f").repeat(2, 1)[:, ::2]
    for same in (
        actions.tolist(),
        actions.astype(">f4"),
        np.asfortranarray(actions, "f"),
        strided,
        unaligned,
    ):
        assert step(same) == step(actions)
    for wrong in (
        actions.T,
        actions[1:],
        actions.ravel(),
        actions * 1j,
        actions.astype(str),
        None,
        actions * np.nan,
    ):
        with pytest.raises(ValueError, match="action"):
            step(wrong)
    for task, message in [
        ({"gaol": 1}, "did you mean `goal`"),
        ({"goal": np.nan}, "finite"),
        (1.5, "one task"),
    ]:
        with pytest.raises(ValueError, match=message):
            envs.set_task(task)
    for count in (0, -1, 10**6):
        with pytest.raises(ValueError, match="expected 1 to 16384"):
            qp.make_vec("navigation", count)


def test_returned_arrays_are_the_callers():
    envs = qp.make_vec("navigation", 2)
    envs.reset(seed=0)
    first = envs.step(np.ones((2, 2)))
    kept = copy.deepcopy(first)
    envs.step(np.ones((2, 2)))
    np.testing.assert_equal(first, kept)


def test_pickles_go_on_or_ask_for_a_reset():
    env = qp.make("cheetah-vel", render_mode="rgb_array")
    env.reset(seed=1)
    env.step(np.ones(6))
    twin = pickle.loads(pickle.dumps(env))
    np.testing.assert_equal(*[[one.step(-np.ones(6)), one.render(), one.reset()] for one in (env, twin)])

    envs = qp.make_vec("cheetah-vel", 2, engine="simd")
    envs.reset(seed=1)
    envs.set_task({"goal": 0.3})
    twins = copy.deepcopy(envs)
    with pytest.raises(RuntimeError, match="must be reset"):
        twins.step(np.ones((2, 6)))
    np.testing.assert_equal(*[[one.reset(), one.step(np.ones((2, 6)))] for one in (envs, twins)])


def in_fork(work):
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    child = context.Process(target=lambda: results.put(work()))
    child.start()
    child.join(60)
    assert child.exitcode == 0
    return results.get()


def test_a_fork_goes_on_or_is_told_and_never_harms_its_parent():
    envs = qp.make_vec("cheetah-vel", 2)
    envs.reset(seed=0)
    np.testing.assert_equal(in_fork(lambda: envs.step(np.ones((2, 6)))), envs.step(np.ones((2, 6))))

    bridged = [qp.make(CORRIDOR)]
    bridged[0].reset(seed=0)

    def child():
        with pytest.raises(RuntimeError, match="do not survive `fork`"):
            bridged[0].step(1)
        bridged[0] = qp.make(CORRIDOR)
        bridged[0].reset(seed=0)
        return bridged.pop().step(1)

    np.testing.assert_equal(in_fork(child), bridged[0].step(1))


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_gymnasium_runs_them_in_other_processes(context):
    name = "quickpaw/navigation-v1"
    envs = gymnasium.make_vec(name, 2, vectorization_mode="async", vector_kwargs={"context": context})
    own = gymnasium.make_vec(name, 2)
    np.testing.assert_equal(*[[one.reset(seed=0), one.step(np.ones((2, 2)))] for one in (envs, own)])
    envs.close()
