"""Turns `env.python` into a way to make environments."""

from __future__ import annotations

import base64
import copy
import functools
import importlib
import importlib.util
import inspect
import json
import os
import pickle
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .benchmark import IDS, Benchmark, BenchmarkEnv, make_benchmark
from .wrappers import Unfit, attribute


class Factory:
    def __init__(self, name: str, folder: str, kwargs: dict[str, Any], saved: str | None) -> None:
        module, _, rest = name.rpartition(":")
        if module:
            # The user's module may import from the working folder, which comes last so as to hide nothing.
            sys.path[:] = [folder, *sys.path, os.getcwd()]
        self.kwargs = kwargs
        benchmark, self.split = IDS.get(rest, ("", "train"))
        if saved:
            self.create = unpickled(json.loads(saved))
        else:
            self.create = (
                functools.partial(make_benchmark, benchmark) if benchmark else find_maker(module, rest)
            )
        self.benchmark: Benchmark | None = None

    def make(self) -> Any:
        if self.benchmark:
            return BenchmarkEnv(self.benchmark)
        env = self.create(**copy.deepcopy(self.kwargs))
        if hasattr(type(env), "train_classes") and hasattr(env, "train_tasks"):
            self.benchmark = Benchmark(env, self.split)
            return self.make()
        for needed in ("observation_space", "action_space", "reset", "step"):
            if getattr(env, needed, None) is None:
                kind = type(env).__name__
                raise Unfit(f"it made a {kind}, which has no `{needed}`: expected a Gymnasium Env")
        return env


def unpickled(saved: dict[str, Any]) -> Callable[..., Any]:
    """The class or function that `quickpaw.train(env=...)` was given."""
    version = f"{sys.version_info[0]}.{sys.version_info[1]}"
    if saved["python"] != version:
        raise Unfit(f"it was pickled by Python {saved['python']}, whose code does not run in {version}")
    sys.path.extend(saved["path"])
    maker: Callable[..., Any] = pickle.loads(base64.b64decode(saved["pickle"]))
    return maker


def find_maker(module: str, name: str) -> Callable[..., Any]:
    """An attribute of `module`, or else an id that Gymnasium or gym knows once `module` is imported."""
    missing = None
    if module:
        imported = importlib.import_module(module)
        try:
            maker: Any = functools.reduce(getattr, name.split("."), imported)
            return maker  # type: ignore[no-any-return]
        except AttributeError as error:
            missing = error if all(part.isidentifier() for part in name.split(".")) else None
    installed = [library for library in ("gymnasium", "gym") if importlib.util.find_spec(library)]
    # The library that the module has imported is the one that it registers with.
    for library in sorted(installed, key=lambda library: library not in sys.modules):
        if knows(importlib.import_module(library), name):
            return maker_of(library, name)
    if missing:
        raise missing
    if not installed:
        raise Unfit("expected module:name, since neither Gymnasium nor gym is installed to look up an id")
    # The library's own error suggests the ids that it has.
    return maker_of(installed[0], name)


def knows(library: Any, name: str) -> bool:
    """Whether `name` is a registered id, with or without its version."""
    registry = library.envs.registry
    ids = registry if isinstance(registry, dict) else registry.env_specs
    return any(name in (known, known.rpartition("-v")[0]) for known in ids)


def maker_of(library: str, name: str) -> Callable[..., Any]:
    """Makes an id without its time limit: quickpaw enforces the horizon, which may be longer."""
    make = sys.modules[library].make
    if library == "gymnasium":
        return functools.partial(make, name, max_episode_steps=sys.maxsize, disable_env_checker=True)
    unchecked = {key: True for key in inspect.signature(make).parameters if key == "disable_env_checker"}

    def make_unlimited(**kwargs: Any) -> Any:
        env = make(name, **{**unchecked, **kwargs})
        return env.env if type(env).__name__ == "TimeLimit" else env

    return make_unlimited


def horizon_of(env: Any) -> int | None:
    """The length of an episode, by the environment's id or else by an attribute of another library's."""
    horizon = getattr(getattr(env, "spec", None), "max_episode_steps", None)
    if horizon == sys.maxsize:
        horizon = sys.modules["gymnasium"].spec(env.spec.id).max_episode_steps
        env = env.unwrapped
    horizon = horizon or attribute(env, "_max_episode_steps", "max_path_length", "max_episode_length")
    horizon = horizon or getattr(getattr(env, "spec", None), "max_episode_length", None)
    return (
        int(horizon) if isinstance(horizon, (int, float, np.integer)) and 1 <= horizon < sys.maxsize else None
    )
