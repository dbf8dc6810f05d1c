"""Stable-Baselines3 trains on our environments."""

import functools

import gymnasium
import pytest
import quickpaw
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import SubprocVecEnv

torch.set_num_threads(1)


def test_its_checker_accepts_an_id():
    check_env(
        gymnasium.make("quickpaw/cheetah-vel-pearl-v1", render_mode="rgb_array"), skip_render_check=False
    )


@pytest.mark.parametrize("processes", [False, True])
def test_ppo_learns_to_reach_a_goal(processes):
    task = {"goal_x": {"choice": [0.4]}, "goal_y": {"choice": [-0.4]}}
    settings = {"env.horizon": 20, "env.task": task}
    make = functools.partial(quickpaw.make, "navigation", set=settings)
    options = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}} if processes else {}
    # Its PPO is tuned for actions within ±1.
    rescale = functools.partial(gymnasium.wrappers.RescaleAction, min_action=-1, max_action=1)
    envs = make_vec_env(make, n_envs=4, seed=0, wrapper_class=rescale, **options)
    tuning = {"n_steps": 128, "n_epochs": 4, "gamma": 0.9, "policy_kwargs": {"log_std_init": -1}}
    model = PPO("MlpPolicy", envs, seed=0, **tuning)
    before, _ = evaluate_policy(model, envs)
    after, _ = evaluate_policy(model.learn(12_000), envs)
    envs.close()
    print(before, after)
    # Standing still gets -11.3, and the straight way -0.8.
    assert before < -9 and after > -5
