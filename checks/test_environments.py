"""Python environments as people write them."""

import csv
import json
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT

CONFIG = f"""
iterations = 1
env = {{ python_path = '{ROOT}/checks/environments' }}
agent = {{ kind = 'maml', hidden = [8, 8] }}
batch = {{ tasks = 3, episodes = 2 }}
"""


@pytest.fixture
def run(quickpaw):
    """Runs a command with `--set` for each setting, and returns its output and its messages."""
    Path("mine.toml").write_text(CONFIG)

    def run(line, *settings, status=0):
        command = ["quickpaw", *line.split(), *(f"--set={setting}" for setting in settings)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
        assert done.returncode == status, done.stderr
        return done.stdout, done.stderr

    return run


@pytest.fixture
def train(run):
    """Trains on five steps of an environment of written.py, and returns the messages."""
    line = "train mine.toml --out run --threads 1"
    return lambda name, *more, status=0: run(line, *written(name), *more, status=status)[1]


def written(name):
    return f"env.python=written:{name}", "env.horizon=5"


def last_row():
    return list(csv.DictReader(Path("run/progress.csv").read_text().splitlines()))[-1]


def per_task(run, flags="--tasks 3 --episodes 2", *settings):
    return json.loads(run(f"eval run --steps 0 --threads 1 --json {flags}", *settings)[0])["per_task"]


def test_an_episode_does_not_depend_on_its_neighbours(run, train):
    train("Noisy")
    alone = per_task(run, "--tasks 1 --episodes 1")[0]["returns"][0]
    crowded = per_task(run, "--tasks 7 --episodes 3")
    assert crowded[0]["returns"][0][:1] == alone
    assert len({value for task in crowded for value in task["returns"][0]}) == 21
    assert per_task(run, "--tasks 2 --episodes 3", "env.isolate=true") == crowded[:2]


@pytest.mark.parametrize(("name", "expected"), [("Shared", 15), ("Exclusive", 5)])
def test_instances_that_share_a_simulator_are_refused_until_they_are_isolated(run, train, name, expected):
    advice = "`env.isolate = true`"
    assert advice in run("env check mine.toml", *written(name), status=2)[0]
    assert advice in run("sweep mine.toml --out run --seeds 0", *written(name), status=2)[1]
    assert advice in train(name, status=2)
    assert not Path("run").exists()
    train(name, "env.isolate=true")
    assert float(last_row()["return_pre"]) == float(last_row()["return_post"]) == expected
    assert advice in run("eval run", "env.isolate=false", status=2)[1]


def test_training_warns_of_what_it_can_live_with(run, train):
    assert "warning: the same task, seed and actions give different episodes" in train("Unseeded")
    assert "none if the reward is sparse" in run("env check mine.toml", *written("Sparse"))[0]


@pytest.mark.parametrize("name", ["Redrawn", "Uncounted"])
def test_each_convention_gives_tasks_that_can_be_drawn_and_set(run, train, name):
    train(name, "tasks.train=[7]")
    assert float(last_row()["return_pre"]) == 35
    tasks = per_task(run, "--tasks 3 --episodes 2", "tasks.train=0")
    goals = [value for task in tasks for key, value in task["task"].items() if key != "seed"]
    assert len(set(goals)) == 3
    assert [task["returns"][0] for task in tasks] == [pytest.approx([5 * goal] * 2) for goal in goals]


@pytest.mark.parametrize("name", ["Settable", "Unversioned"])
def test_an_environment_that_draws_no_task_is_one_task(train, name):
    assert train(name).count("def sample_tasks") == (name == "Settable")
    assert float(last_row()["return_pre"]) == 5


@pytest.mark.parametrize("kind", ["tuple", "dataclass", "object", "array"])
def test_a_task_keeps_its_type_and_its_names_and_gets_the_value_that_is_set(run, train, kind):
    name = "goal_0" if kind == "array" else "goal"
    train("Typed", f"env.kwargs.kind={kind}", f"tasks.train=[{{{name}=1.5}}]", "tasks.test=[2]")
    assert float(last_row()["return_pre"]) == 7.5
    [task] = per_task(run, "--split test --tasks 1 --episodes 1")
    assert (task["task"][name], task["returns"]) == (2, [[10]])


@pytest.mark.parametrize("kind", ["few", "many", "bits", "many-bits", "nested"])
def test_actions_with_several_parts_are_learned(train, kind):
    settings = ["agent.kind=multitask", "iterations=40", "trpo.max_kl=0.1", "batch.episodes=6"]
    train("Acting", f"env.kwargs.kind={kind}", *settings)
    assert float(last_row()["return_post"]) > 0.85 * 5


def test_actions_stay_within_float64_bounds(train):
    train("Acting", "env.kwargs.kind=float64")


def test_every_number_of_info_is_logged_or_named_once_in_a_warning(train):
    messages = train("Talkative")
    row = last_row()
    assert [float(row[f"info_n{at}"]) for at in range(100)] == list(range(100))
    assert [row[f"info_{name}"] for name in ("gap", "gap_2", "once", "success")] == ["2", "1", "4", "1"]
    assert messages.count("`once` of `info`") == messages.count("`pose` of `info`") == 1


def test_a_worker_that_dies_after_a_fork_is_not_waited_for(train):
    assert "died, with signal: 9" in train("Forking", "env.timeout=1000", status=1)


def test_a_stall_while_a_task_is_drawn_ends_the_command(run, train):
    train("Stalling", "iterations=0")
    messages = run("eval run --tasks 40 --steps 0", "env.timeout=3", status=1)[1]
    assert "cannot draw a task: the Python worker stalled" in messages


def test_the_working_folder_hides_no_module(train):
    for name in ("random", "json", "logging", "gymnasium"):
        Path(f"{name}.py").write_text("raise SystemExit(7)")
    train("Plain")


def test_a_sweep_keeps_no_worker_for_each_variant(run):
    variants = "--vary env.kwargs.variant=1,2,3,4,5,6"
    run(f"sweep mine.toml --out sweep --seeds 0 --threads 1 {variants}", *written("Counted"))
    assert max(map(int, Path("workers").read_text().split())) <= 4


@pytest.mark.parametrize(
    ("name", "settings", "steps"),
    [("wrapped", [], 3), ("Lamp-v0", [], 3), ("Lamp-v0", ["env.horizon=6"], 6)],
)
def test_old_gyms_wrappers_ids_and_spaces(run, benchmarks, name, settings, steps):
    run("train mine.toml --out run --threads 1", f"env.python=old:{name}", *settings)
    assert float(last_row()["return_pre"]) == 2 * steps
    run("eval run --tasks 1 --episodes 1 --steps 0 --trajectories seen.jsonl")
    assert json.loads(Path("seen.jsonl").read_text())["observations"][0] == [0, 0, 1, 0, 1, 1, 0]


def test_a_success_rate_has_its_interval_in_eval_tables_and_figures(run):
    Path("coin.py").write_text("""
import gymnasium

class Coin(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def sample_tasks(self, count):
        return [{"side": side} for side in self.np_random.integers(4, size=count)]

    def set_task(self, task):
        self.side = task["side"]

    def reset(self, seed=None):
        return [0.0], {}

    def step(self, action):
        return [0.0], 0.0, False, False, {"grasp_success": True, "success": self.side == 0}
""")
    coin = "env={python='coin:Coin',horizon=2}"
    run("sweep mine.toml --out all --seeds 0,1 --vary agent.kind=maml,multitask --threads 1", coin)
    flags = "--tasks 20 --steps 0 --threads 1"
    [step] = json.loads(run(f"eval all/agent.kind=maml_seed=0 {flags} --json")[0])["steps"]
    rate = [step[key] for key in ("success", "success_low", "success_high")]
    assert rate == pytest.approx([0.25, 0.1119, 0.4687], abs=1e-4)
    assert "25 (11 to 47)" in run(f"eval all/agent.kind=maml_seed=0 {flags}")[0]
    assert "success rate, %" in run(f"eval all {flags} --table all.csv")[0]
    assert [row["success"] for row in csv.DictReader(Path("all.csv").read_text().splitlines())] == [
        "0.25",
        "0.25",
        "0",
    ]
    run(f"report all {flags} --plot adapted_success --out points.csv")
    assert [row["y"] for row in csv.DictReader(Path("points.csv").read_text().splitlines())] == [
        "0.25",
        "0.25",
    ]
