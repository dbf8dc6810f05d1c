"""A TensorBoard server that is already running shows what `progress.csv` holds."""

import csv
import json
import re
import shutil
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

TRAIN = "train navigation --out runs/one --threads 1 --set batch={tasks=2,episodes=2}"


@pytest.fixture(params=["true", "false"], ids=["data-server", "python-loader"])
def ask(request, quickpaw):
    """Starts a server on `runs`, and returns a function that asks it for data."""
    Path("runs").mkdir()
    flags = f"--logdir runs --host 127.0.0.1 --port 0 --reload_interval 1 --load_fast {request.param}"
    with subprocess.Popen(["tensorboard", *flags.split()], stderr=subprocess.PIPE, text=True) as server:
        found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr)
        address = next(filter(None, found))[0]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def ask(route):
            try:
                with opener.open(f"{address}/data/{route}") as answer:
                    return json.load(answer)
            except urllib.error.HTTPError:
                return []

        yield ask
        # It sometimes hangs in its handler of SIGTERM.
        server.kill()


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.1)
    return False


def column(name):
    rows = csv.DictReader(Path("runs/one/progress.csv").read_text().splitlines())
    return [(int(row["iteration"]), pytest.approx(float(row[name]), abs=1e-4)) for row in rows]


def test_a_live_and_a_resumed_run_are_shown(quickpaw, ask):
    def shown(name):
        return [(step, value) for _, step, value in ask(f"plugin/scalars/scalars?run=one&tag={name}")]

    def train_to(iterations):
        quickpaw(f"train --resume runs/one --threads 1 --set iterations={iterations}")
        assert eventually(lambda: all(shown(name) == column(name) for name in ("return_post", "wall_s")))

    # The server has the file open before its first row, which brings new columns.
    quickpaw(f"{TRAIN} --set iterations=0")
    assert eventually(lambda: "one" in ask("runs"))
    train_to(3)
    shutil.copy("runs/one/checkpoint.safetensors", "third")
    train_to(6)
    # As after a kill, the logs are now ahead of the checkpoint.
    shutil.copy("third", "runs/one/checkpoint.safetensors")
    train_to(8)
