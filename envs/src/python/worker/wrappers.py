"""Finds what an environment offers, behind however many wrappers."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any


class Unfit(Exception):
    """The environment breaks the contract, so its traceback would show nothing of use."""


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and last the environment itself."""
    while env is not None:
        yield env
        env = getattr(env, "env", None)


def attribute(env: Any, *names: str) -> Any:
    """The first of `names` that any layer has, or None. Gymnasium's wrappers pass none of them on."""
    found = (getattr(layer, name, None) for name in names for layer in layers(env))
    return next((value for value in found if value is not None), None)


def accepts(function: Callable[..., Any], *arguments: Any) -> bool:
    """Whether the signature of `function` allows these arguments. One without a signature allows any."""
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    except ValueError:
        pass
    return True
