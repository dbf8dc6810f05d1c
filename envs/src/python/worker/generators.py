"""Gives each episode its own `random` and `numpy.random`, so that its neighbours draw nothing from them."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from .wrappers import attribute

# Before NumPy 1.24, only the constructor can give the global `RandomState` another bit generator.
set_bit_generator: Any = getattr(
    np.random,
    "set_bit_generator",
    np.random.rand.__self__.__init__,  # type: ignore[attr-defined]
)


class Generators:
    """One state of both global generators."""

    active: Generators

    def __init__(self) -> None:
        self.python = random.Random(0)
        self.numpy = np.random.MT19937(0)

    def activate(self) -> None:
        Generators.active = self
        set_bit_generator(self.numpy)

    def seed(self, seed: int, env: Any = None) -> None:
        """Activates and seeds these generators, and seeds the environment's own."""
        self.activate()
        random.seed(seed)
        np.random.seed(seed % 2**32)
        old_style = attribute(env, "seed")
        inner = getattr(env, "unwrapped", env)
        if callable(old_style):
            old_style(seed % 2**32)
        elif isinstance(getattr(inner, "np_random", None), np.random.RandomState):
            inner.np_random = np.random.RandomState(seed % 2**32)
        elif hasattr(inner, "np_random"):
            inner.np_random = np.random.default_rng(seed)


def redirect_random() -> None:
    """Makes the functions of `random` use the active generators. It must precede the user's imports.

    Copying the module's state in and out instead would cost as much as a step of a small environment.
    """

    def redirected(name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            return getattr(Generators.active.python, name)(*arguments, **options)

        # Under these names it can be pickled, as the function that it replaces can.
        call.__module__ = "random"
        call.__name__ = call.__qualname__ = name
        return call

    Generators().activate()
    for name, function in list(vars(random).items()):
        if isinstance(getattr(function, "__self__", None), random.Random):
            setattr(random, name, redirected(name))
