"""What quickpaw writes, as the programs that it is meant for read it."""

import csv
import json
import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

CORRIDOR = ROOT / "examples/python/corridor.toml"
SMALL = "--set batch.tasks=3 --set batch.episodes=4 --set iterations=3"


def test_tensorboard_shows_every_column_once_after_a_resume(quickpaw):
    quickpaw(f"train cheetah-vel --out run {SMALL}")
    quickpaw("train --resume run --set iterations=5")
    rows = list(csv.DictReader(Path("run/progress.csv").read_text().splitlines()))
    events = EventAccumulator("run").Reload()
    assert set(events.Tags()["scalars"]) == set(rows[0]) - {"iteration"}
    for name in events.Tags()["scalars"]:
        assert [event.step for event in events.Scalars(name)] == [1, 2, 3, 4, 5]
        expected = [float(row[name]) for row in rows]
        assert [event.value for event in events.Scalars(name)] == pytest.approx(expected, rel=1e-6, abs=1e-4)


@pytest.mark.parametrize("kind", ["dams", "maml"])
@pytest.mark.parametrize(
    ("config", "size"),
    [("cheetah-vel", 20), ("cheetah-vel-gym", 20), ("cheetah-vel-oneshot", 20), (CORRIDOR, 1)],
)
def test_the_manuals_numpy_lines_act_as_rust_does(quickpaw, config, size, kind):
    quickpaw(f"train {config} --out run {SMALL} --set agent.kind={kind}")
    quickpaw("export run --out policy.safetensors")
    lines = re.search("```python\n(.*?)```", (ROOT / "docs/files.md").read_text(), re.DOTALL)[1]
    Path("manual.py").write_text(lines)
    names = runpy.run_path("manual.py")
    for observation in np.random.default_rng(0).normal(0, 3, (5, size)):
        command = [ROOT / "target/release/examples/act", "policy.safetensors", *map(str, observation)]
        assert np.atleast_1d(names["act"](observation)) == pytest.approx(
            json.loads(subprocess.check_output(command)), abs=1e-4
        )
