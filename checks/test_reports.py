"""Evaluation and figures of a Python environment."""

import csv
import json
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT


@pytest.fixture
def boat(quickpaw):
    env = f"{{ python = 'boat:Boat', python_path = '{ROOT}/checks/environments', horizon = 20 }}"
    Path("boat.toml").write_text(f"preset = 'oneshot'\niterations = 2\nbatch.tasks = 2\nenv = {env}")
    quickpaw("train boat.toml --out run")
    return quickpaw


def column(name, quantity):
    rows = csv.DictReader(Path("points.csv").read_text().splitlines())
    return [float(row[name]) for row in rows if row["quantity"] == quantity]


def test_a_task_and_a_grid_reach_the_environment(boat):
    # In 20 steps the boat moves 4 at most, and a step costs its distance from the goal.
    found = json.loads(boat("eval run --task goal=100 --tasks 2 --steps 0 --json"))
    assert found["steps"][0]["mean"] == pytest.approx(-2000, abs=80)
    boat("report run --plot goal --grid goal=-200:100:2 --tasks 2 --steps 0 --out points.csv")
    assert column("y", "before adaptation") == pytest.approx([-4000, -2000], abs=80)


def test_report_takes_other_tasks_and_plots_success(boat):
    flags = "--plot goal,success --tasks 3 --steps 0 --out points.csv"
    boat(f"report run {flags} --set env.task.goal={{uniform=[100,200]}} --set env.horizon=1")
    goals = column("x", "before adaptation")
    assert len(goals) == 3 and 100 <= min(goals) and max(goals) <= 200
    assert column("y", "before adaptation") == pytest.approx([-goal for goal in goals], abs=0.21)
    logged = csv.DictReader(Path("run/progress.csv").read_text().splitlines())
    assert column("y", "info_success") == [float(row["info_success"]) for row in logged]

    wrong = subprocess.run(
        ["quickpaw", "eval", "run", "--set", "env.task.gaol={choice=[1]}"], capture_output=True, check=False
    )
    assert wrong.returncode == 2 and b"did you mean `goal`?" in wrong.stderr
