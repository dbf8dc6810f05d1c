"""Meta-training."""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _native, _pickled
from ._arguments import Settings, StrPath, assignments
from ._meter import Meter
from ._run import Run

Callback = Callable[[dict[str, float]], bool | None]


def train(
    config: StrPath | None = None,
    *,
    env: Callable[..., Any] | str | None = None,
    out: StrPath | None = None,
    engine: str | None = None,
    seed: int | None = None,
    set: Settings | None = None,
    init: StrPath | None = None,
    resume: StrPath | None = None,
    threads: int | None = None,
    device: str | None = None,
    callback: Callback | None = None,
    progress: bool = True,
    trust: bool = False,
) -> Run:
    """Does what `quickpaw train` does with these flags, to the same bits.

    `config` is a TOML file or a built-in config. `env` is your own environment, alone or in place of the
    config's: a class or a function that makes it, or a Gymnasium id. `set` changes settings, as in
    `{"agent.kind": "maml"}`. `callback` gets each iteration's row of `progress.csv`, and stops the run by
    returning `False`. A run that was stopped or interrupted goes on with `train(resume=folder)`.
    """
    if (config is None and env is None) == (resume is None):
        raise ValueError("expected either `config`, `env` or both for a new run, or `resume` for an old one")
    if callback is not None and not callable(callback):
        raise ValueError(f"`callback` is {callback!r}: expected a function of one iteration's progress")
    started_in = Path.cwd()
    watcher = Watcher(callback, progress)
    with tempfile.TemporaryDirectory() as scratch:
        settings = assignments(set)
        if env is not None:
            name, own = describe(env, Path(scratch))
            settings = assignments(own) + settings
            if config is None:
                config = Path(scratch, f"{name}.toml")
                config.touch()
        paths = {"config": config, "out": out, "init": init, "resume": resume}
        options = {"engine": engine, "seed": seed, "set": settings, "threads": threads, "device": device}
        try:
            _native.train({**paths, **options, "trust": trust}, watcher.start, watcher.observe)
        except BaseException as error:
            if watcher.folder is not None:
                error.add_note(
                    f"The last checkpoint is intact; go on with train(resume={str(watcher.folder)!r})"
                )
            elif error.args and isinstance(error.args[0], str) and error.args[0].startswith(scratch):
                # The user has never seen the empty config that the message names.
                error.args = (type(error.args[0])(error.args[0].partition(".toml: ")[2]),)
            raise
        finally:
            if watcher.meter:
                watcher.meter.close()
    assert watcher.folder is not None
    # A callback may have changed the working folder.
    return Run(watcher.folder if Path.cwd() == started_in else started_in / watcher.folder)


def describe(env: Callable[..., Any] | str, scratch: Path) -> tuple[str, dict[str, Any]]:
    """A name for `env`, and the settings that select it. A file that they need is put in `scratch`."""
    if isinstance(env, str):
        return env.replace(":", "/").rpartition("/")[2], {"env.python": env, "env.python_path": Path.cwd()}
    if not callable(env):
        raise ValueError(
            f"`env` is an instance of {type(env).__name__}: expected its class, or a function that makes one"
        )
    file = scratch / "environment.json"
    file.write_text(_pickled.saved(env))
    name = _pickled.name_of(env)
    return name, {"env.python": name, "env.python_path": Path.cwd(), "env.pickle": file}


class Watcher:
    """Hears from the training loop, and passes that on to the user."""

    def __init__(self, callback: Callback | None, shows_progress: bool) -> None:
        self.callback = callback
        self.shows_progress = shows_progress
        self.folder: Path | None = None
        self.meter: Meter | None = None
        self.warned: list[str] = []

    def start(self, folder: Path, share: float, cautions: list[str]) -> None:
        self.folder = folder
        self.warn(cautions)
        self.meter = Meter(share) if self.shows_progress else None

    def observe(self, row: dict[str, float], share: float, cautions: list[str]) -> bool:
        self.warn(cautions)
        if self.meter:
            self.meter.show(row, share)
        verdict = self.callback(row) if self.callback else None
        return verdict is None or bool(verdict)

    def warn(self, cautions: list[str]) -> None:
        for caution in cautions:
            if caution not in self.warned:
                self.warned.append(caution)
                warnings.warn(caution, stacklevel=4)
