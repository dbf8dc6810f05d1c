"""Prints one library's work per CPU-second, after a warm-up that leaves compilation out.

The sizes are those that ../compare_peers.py gives quickpaw. Each case imports only its own library,
since rltools cannot share a process with PyTorch.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

SAC_WIDTH = 256
SAC_BATCH = 256


def per_second(work: Callable[[], object], units: int, repeats: int) -> float:
    work()
    start = time.process_time()
    for _ in range(repeats):
        work()
    return repeats * units / (time.process_time() - start)


def cheetah() -> Any:
    return gymnasium.make("HalfCheetah-v5", max_episode_steps=200)


def steps_per_second(algorithm: Any, policy: str, cheetahs: int, steps: int, **settings: Any) -> float:
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    herd = VecNormalize(DummyVecEnv([cheetah] * cheetahs))
    model = algorithm(policy, herd, n_steps=steps, n_epochs=3, device="cpu", seed=0, **settings)
    return per_second(lambda: model.learn(cheetahs * steps, reset_num_timesteps=False), cheetahs * steps, 4)


def ppo() -> float:
    from stable_baselines3 import PPO

    return steps_per_second(PPO, "MlpPolicy", 32, 200, batch_size=800, policy_kwargs={"net_arch": [64, 64]})


def recurrent_ppo() -> float:
    from sb3_contrib import RecurrentPPO

    shape = {"net_arch": [64, 64], "lstm_hidden_size": 64, "shared_lstm": True, "enable_critic_lstm": False}
    return steps_per_second(RecurrentPPO, "MlpLstmPolicy", 128, 50, batch_size=800, policy_kwargs=shape)


def updates_per_second(algorithm: Any) -> float:
    """Of the updates alone."""
    shape = {"net_arch": [SAC_WIDTH, SAC_WIDTH]}
    model = algorithm("MlpPolicy", cheetah(), learning_starts=2000, policy_kwargs=shape, device="cpu", seed=0)
    model.learn(2000)
    return per_second(lambda: model.train(gradient_steps=100, batch_size=SAC_BATCH), 100, 5)


def sac() -> float:
    from stable_baselines3 import SAC

    return updates_per_second(SAC)


def sbx() -> float:
    from sbx import SAC

    return updates_per_second(SAC)


def rltools() -> float:
    """It has no call for an update alone, so the time of the cheetah's steps is taken off."""
    from rltools import SAC

    sizes = {"ACTOR_HIDDEN_DIM": SAC_WIDTH, "CRITIC_HIDDEN_DIM": SAC_WIDTH}
    sizes |= {"ACTOR_BATCH_SIZE": SAC_BATCH, "CRITIC_BATCH_SIZE": SAC_BATCH}
    state = SAC(cheetah, enable_evaluation=False, EPISODE_STEP_LIMIT=200, **sizes).State(0)
    for _ in range(2 * SAC_BATCH):
        state.step()
    alone = cheetah().unwrapped
    alone.reset(seed=0)
    stepping = per_second(lambda: alone.step(np.zeros(6)), 1, 500)
    return 1 / (1 / per_second(state.step, 1, 500) - 1 / stepping)


def product() -> float:
    """Floating-point operations of PyTorch's product of the shape `ROWS DEPTH COLUMNS`."""
    import torch

    rows, depth, columns = map(int, sys.argv[2:])
    left, right, result = torch.rand(rows, depth), torch.rand(depth, columns), torch.empty(rows, columns)
    flops = 2 * rows * depth * columns
    return max(per_second(lambda: torch.mm(left, right, out=result), flops, 10**9 // flops) for _ in range(5))


if __name__ == "__main__":
    cases = {case.__name__: case for case in (ppo, recurrent_ppo, sac, sbx, rltools, product)}
    print(cases[sys.argv[1]]())
