"""Checks against outside programs. They need `quickpaw` on the PATH."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def pytest_configure(config):
    # The summary then says why each skipped check was skipped.
    config.option.reportchars += "s"
    # A shell starts a background job with Ctrl-C ignored, and the checks that send it would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def own_data_folder(tmp_path_factory):
    """What the checks train on is not added to what the user trusts."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture
def quickpaw(tmp_path, monkeypatch):
    """Runs the command in an empty folder, and returns what it prints."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        require(*more)
        return subprocess.check_output(["quickpaw", *line.split(), *more], text=True)

    return run


@pytest.fixture
def benchmarks(monkeypatch):
    """Has workers run the Python with old gym and Meta-World, which `.ci/run` installs."""
    assert (ROOT / "target/venv-benchmarks").exists()
    monkeypatch.setenv("PATH", str(ROOT / "target/venv-benchmarks/bin"), prepend=os.pathsep)


def require(*arguments):
    """Skips the check if one of `arguments` is an outside file that is absent."""
    for path in arguments:
        if isinstance(path, Path) and path.is_relative_to(SHARED) and not path.exists():
            pytest.skip(f"needs {path}, which is not part of this repository")


def mujoco_gap(options, replay):
    command = [sys.executable, SHARED / "tools/mujoco_gap.py", *options, "--", "quickpaw", "env", "replay"]
    require(*command)
    gap = json.loads(subprocess.check_output([*command, *replay]))
    print(gap)
    return gap
