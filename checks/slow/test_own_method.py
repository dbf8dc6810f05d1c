"""The example of a method in PyTorch learns, and ends in a table beside DAMS."""

import subprocess
import sys

import quickpaw as qp
from conftest import ROOT


def test_the_example_ends_in_a_table(tmp_path):
    subprocess.run(
        [sys.executable, ROOT / "examples/python/own_method.py", "500000"], cwd=tmp_path, check=True
    )
    assert "| DAMS (posterior) − Mine | 3 |" in (tmp_path / "sweeps/own/table.md").read_text()
    returns = qp.load(tmp_path / "sweeps/own/mine-0").progress["return_post"]
    assert returns[-5:].mean() > returns[:5].mean() + 30
