"""Environments for gym 0.17, for test_environments.py."""

import gym


class Lamp(gym.Env):
    """Pays 2 at every step."""

    observation_space = gym.spaces.Dict(
        level=gym.spaces.Discrete(3), switches=gym.spaces.Tuple([gym.spaces.MultiDiscrete([2, 2])])
    )
    action_space = gym.spaces.MultiBinary(2)

    def reset(self):
        return {"level": 2, "switches": ([1, 0],)}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.reset(), 2.0, False, {}


def wrapped():
    return gym.wrappers.TimeLimit(gym.Wrapper(Lamp()), 3)


gym.envs.register("Lamp-v0", entry_point=Lamp, max_episode_steps=3)
