"""Checks against outside programs. They need `quickpaw` on the PATH."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


@pytest.fixture
def quickpaw(tmp_path, monkeypatch):
    """Runs the command in an empty folder, and returns what it prints."""
    monkeypatch.chdir(tmp_path)
    return lambda line, *more: subprocess.check_output(["quickpaw", *line.split(), *more], text=True)


def mujoco_gap(options, replay):
    command = [sys.executable, SHARED / "tools/mujoco_gap.py", *options, "--", "quickpaw", "env", "replay"]
    gap = json.loads(subprocess.check_output([*command, *replay]))
    print(gap)
    return gap
