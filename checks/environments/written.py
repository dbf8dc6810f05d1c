"""Environments as people write them, for test_environments.py. Each reward shows what the environment got."""

import collections
import dataclasses
import multiprocessing
import os
import random
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class Plain(gymnasium.Env):
    """Pays its goal at every step."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Box(-1, 1, (1,))
    goal = 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.zeros(1), {}

    def step(self, action):
        self.time += 1
        return np.array([self.time]), self.reward(action), False, False, self.info()

    def reward(self, action):
        return self.goal

    def info(self):
        return {}


gymnasium.register("Unversioned", Plain)


class Settable(Plain):
    def set_task(self, task):
        self.goal = task


class Sampled(Settable):
    def sample_tasks(self, count):
        return np.random.uniform(1, 2, count)


class Noisy(Sampled):
    def reward(self, action):
        return random.gauss(0, 1) + np.random.randn() + self.np_random.normal()


class Shared(Plain):
    clock = 0

    def reset(self, **options):
        Shared.clock = 0
        return super().reset(**options)

    def reward(self, action):
        Shared.clock += 1
        return Shared.clock


class Exclusive(Plain):
    is_taken = False

    def __init__(self):
        assert not Exclusive.is_taken, "the simulator is taken"
        Exclusive.is_taken = True


class Unseeded(Plain):
    def reward(self, action):
        return np.random.default_rng().normal()


class Sparse(Sampled):
    def reward(self, action):
        return float(action[0] > self.goal) - 0.1 * action[0] ** 2


class Redrawn(Plain):
    def reset_task(self, task):
        self.goal = random.uniform(1, 2) if task is None else task[0]

    def get_task(self):
        return np.array([self.goal])


class Uncounted(Settable):
    def sample_tasks(self):
        self.set_task(self.np_random.uniform(1, 2))
        return self.reset()


Pair = collections.namedtuple("Pair", "goal name")


@dataclasses.dataclass(frozen=True)
class Frozen:
    goal: int
    name: str


class Bare:
    def __init__(self, goal):
        self.goal = goal
        self.owner = self


class Typed(Plain):
    def __init__(self, kind):
        tasks = {"tuple": Pair(3, "x"), "dataclass": Frozen(3, "x"), "object": Bare(3)}
        self.task = tasks.get(kind, {"goal": np.array([3])})

    def sample_tasks(self, count):
        return [self.task] * count

    def set_task(self, task):
        assert type(task) is type(self.task)
        self.goal = task["goal"][0] if isinstance(task, dict) else task.goal
        assert isinstance(self.goal, (int, np.integer)) == (self.goal % 1 == 0)


ACTIONS = {
    "few": spaces.MultiDiscrete([3, 2], start=[-1, 0]),
    "many": spaces.MultiDiscrete([[5, 2], [4, 3]]),
    "bits": spaces.MultiBinary(3),
    "many-bits": spaces.MultiBinary([2, 4]),
    "float64": spaces.Box(-0.1, 0.1, (2,), np.float64),
    "nested": spaces.Dict(
        gear=spaces.Discrete(3, start=1), more=spaces.Tuple([Plain.action_space, spaces.MultiBinary(2)])
    ),
}


class Acting(Plain):
    """Pays the share of an action's flattened numbers that are near those of a fixed action."""

    def __init__(self, kind):
        self.action_space = ACTIONS[kind]
        self.action_space.seed(0)
        self.best = spaces.flatten(self.action_space, self.action_space.sample())

    def reward(self, action):
        assert self.action_space.contains(action), repr(action)
        return np.mean(np.isclose(spaces.flatten(self.action_space, action), self.best, atol=0.05))


class Talkative(Plain):
    def info(self):
        odd = {"Gap": 1, "gap": 2, "once": np.nan if self.time == 1 else 4.0, "pose": np.zeros(3)}
        return {**{f"n{at}": at for at in range(100)}, **odd, "success": self.time == 2}


class Forking(Plain):
    def reward(self, action):
        multiprocessing.get_context("fork").Process(target=time.sleep, args=(1000,)).start()
        os.kill(os.getpid(), signal.SIGKILL)


class Stalling(Sampled):
    """Stalls in a worker's 30th task, after those that the check draws."""

    drawn = 0

    def sample_tasks(self, count):
        Stalling.drawn += 1
        time.sleep(1000 * (Stalling.drawn == 30))
        return super().sample_tasks(count)


class Counted(Plain):
    """Notes how many workers there are."""

    def __init__(self, variant=0):
        children = Path(f"/proc/{os.getppid()}/task").glob("*/children")
        with open("workers", "a") as log:
            print(sum(len(path.read_text().split()) for path in children), file=log)
