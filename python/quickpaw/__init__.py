"""Fast meta-reinforcement learning: train an agent, adapt it to a new task, or step our environments.

    run = quickpaw.train("cheetah-vel-oneshot", out="runs/a")
    trial = quickpaw.load("runs/a").start(seed=0)
    envs = quickpaw.make_vec("cheetah-vel-pearl", num_envs=256)

Importing it also registers each environment with Gymnasium, as `quickpaw/ID`.
"""

from ._environments import Env, VectorEnv, make, make_vec, register
from ._native import __version__
from ._recording import Recording, record
from ._run import Run, load
from ._training import train
from ._trial import Trial

__all__ = [
    "Env",
    "Recording",
    "Run",
    "Trial",
    "VectorEnv",
    "__version__",
    "load",
    "make",
    "make_vec",
    "record",
    "train",
]

register()
del register
