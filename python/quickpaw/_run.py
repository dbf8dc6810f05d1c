"""A run folder."""

import json
import os
import tomllib
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import Settings, StrPath, assignments, seed_of
from ._trial import Trial

# An iteration must be one that `keep_every` kept.
Checkpoint = Literal["last", "best"] | int

COLUMNS = ["iteration", "env_steps", "wall_s", "return_pre", "return_post"]


class Run:
    """A trained agent with its settings and its curves. `train` and `load` make one."""

    def __init__(self, folder: StrPath) -> None:
        self._native = _native.Run(folder)
        self._typed = os.fspath(folder)
        self.folder = Path(folder).absolute()

    @property
    def config(self) -> dict[str, Any]:
        """Every setting, as `config.toml` has it."""
        return tomllib.loads((self.folder / "config.toml").read_text("utf-8-sig"))

    @property
    def progress(self) -> dict[str, NDArray[Any]]:
        """The columns of `progress.csv` by name, for `pandas.DataFrame`. An empty cell is NaN."""
        rows = self._native.rows()
        names = dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)])
        return {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}

    def start(self, seed: int = 0, *, checkpoint: Checkpoint = "last") -> Trial:
        """The agent in one new task, which you step. `seed` decides its actions and its particles."""
        return Trial(self._native.start(str(checkpoint), seed_of(seed)))

    def evaluate(
        self,
        *,
        tasks: int | None = None,
        steps: int | None = None,
        episodes: int | None = None,
        adapt_episodes: int | None = None,
        split: Literal["train", "test"] | None = None,
        task: Mapping[str, float] | None = None,
        seed: int = 0,
        checkpoint: Checkpoint = "last",
        mean_actions: bool = False,
        engine: str | None = None,
        set: Settings | None = None,
        threads: int | None = None,
        trust: bool = False,
    ) -> dict[str, Any]:
        """What `quickpaw eval --json` prints with these flags. Its "steps" go into `pandas.DataFrame`."""
        sizes = {"tasks": tasks, "steps": steps, "episodes": episodes, "adapt_episodes": adapt_episodes}
        setting = {"split": split, "engine": engine, "threads": threads}
        acting = {"seed": seed, "checkpoint": checkpoint, "mean_actions": bool(mean_actions), "trust": trust}
        text = _native.evaluate(self._name(), fields(set, task, **sizes, **setting, **acting), warn)
        evaluation: dict[str, Any] = json.loads(text)
        return evaluation

    def export(self, out: StrPath, **options: Any) -> Path:
        """Saves the adapted policy as .onnx or .safetensors. `options` are the flags of `quickpaw export`."""
        _native.export(self._name(), out, fields(**options), warn)
        return Path(out)

    def render(self, out: StrPath, **options: Any) -> Path:
        """Films the agent before and after it adapts, as a .gif. `options` are those of `quickpaw render`."""
        _native.render(self._name(), out, fields(**options), warn)
        return Path(out)

    def _name(self) -> StrPath:
        # Outputs name the folder as it was given, which holds until the working folder changes.
        return self._typed if Path(self._typed).absolute() == self.folder else self.folder

    def __repr__(self) -> str:
        return f"quickpaw.load({self._typed!r})"

    def _repr_svg_(self) -> str | None:
        """The learning curve, which a notebook shows."""
        curves = self.folder / "curves.svg"
        return curves.read_text("utf-8") if curves.exists() else None

    def __fspath__(self) -> str:
        return str(self.folder)

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self.folder,)


def fields(
    set: Settings | None = None, task: Mapping[str, float] | None = None, **others: Any
) -> dict[str, Any]:
    return {"set": assignments(set), "task": dict(task or {}), **others}


def warn(text: str) -> None:
    warnings.warn(text, stacklevel=3)


def load(folder: StrPath, *, trust: bool = False) -> Run:
    """Opens a run folder, which runs none of its code.

    Its agent needs its environment. If that is Python's, and the run came from elsewhere, pass `trust=True` once.
    """
    run = Run(folder)
    if trust:
        run._native.trust()
    return run
