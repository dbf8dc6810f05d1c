"""Environments in the manners of other libraries, which only these checks need."""

from types import SimpleNamespace

import gymnasium
import numpy as np
from gymnasium import spaces


class Prize(gymnasium.Env):
    """It draws its task in `reset`, and its noise in `step`."""

    observation_space = spaces.Dict(noise=spaces.Box(0, 1, (1,)), hidden=spaces.Dict())
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.prize = self.np_random.random() + np.random.rand()
        return {"noise": [0], "hidden": {}}, {}

    def step(self, action):
        self.steps = getattr(self, "steps", 0) + 1
        info = {"Grasp_Success": self.steps % 5 == 1}
        return {"noise": [self.np_random.random()], "hidden": {}}, self.prize, False, False, info


class InTurn(gymnasium.Env):
    """Each reset moves on to the next of three rewards."""

    observation_space = action_space = spaces.Box(-1, 1, (1,))
    resets = 0

    def reset(self, *, seed=None, options=None):
        self.resets += 1
        return np.zeros(1), {}

    def step(self, action):
        return np.zeros(1), self.resets % 3, False, False, {}


class Record:
    observation_space = action_space = spaces.Box(-1, 1, (1,))
    spec = SimpleNamespace(max_episode_length=7)

    def reset(self):
        return np.zeros(1), {}

    def step(self, action):
        return SimpleNamespace(observation=action, reward=1.0, terminal=False, timeout=False, env_info={})


class Lever(gymnasium.Env):
    """Of the actions -1, 0 and 1, only the first pays."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        return np.ones(1), {}

    def step(self, action):
        return np.ones(1), float(action == -1), False, False, {"success": action == -1}


class Quitter(Lever):
    def step(self, action):
        return np.ones(1), 1.0, False, action == 1, {}


class Wide(gymnasium.Env):
    """It pays its action, in the spaces of navigation-v1 but for the bounds."""

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Box(-50, 50, (2,))

    def reset(self, *, seed=None, options=None):
        return np.zeros(2), {}

    def step(self, action):
        return np.zeros(2), abs(float(action[0])), False, False, {}
