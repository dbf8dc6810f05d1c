"""`quickpaw.record`: a method of the user's own, beside ours."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import quickpaw as qp
from test_package_trials import CASES, METHODS, SMALL

TINY = {"env.horizon": 10}
pytestmark = pytest.mark.usefixtures("quickpaw")


class Steady:
    """Takes one action in all tasks."""

    def __init__(self, seeds, push=0.5):
        self.shape = (*np.shape(seeds), 6)
        self.push = push

    def act(self, observation):
        return np.full(self.shape, self.push)

    def observe(self, *step):
        pass

    def adapt(self):
        self.push = -self.push


class Each:
    """Trials side by side."""

    def __init__(self, trials):
        self.trials = trials
        self.ended = [False] * len(trials)

    def act(self, observations, mean):
        rows = zip(self.trials, observations, self.ended, strict=True)
        return [0 if ended else trial.act(seen, mean=mean) for trial, seen, ended in rows]

    def observe(self, *step):
        for trial, ended, *own in zip(self.trials, self.ended, *step, strict=True):
            assert not ended or (own[2] == 0 and own[4])
            if not ended:
                trial.observe(*own)
        self.ended = step[4] & ~step[4].all()

    def adapt(self):
        for trial in self.trials:
            trial.adapt()


def record(out="all/mine-0", name="Mine", seed=0):
    return qp.record("cheetah-vel-oneshot", out=out, name=name, seed=seed, set=TINY)


def refusal(line):
    done = subprocess.run(["quickpaw", *line.split()], capture_output=True, text=True, check=False)
    assert done.returncode == 2, done.stderr
    return done.stderr


@pytest.mark.filterwarnings("ignore:the agent gets")
@pytest.mark.parametrize(("method", "config"), CASES[: len(METHODS) + 1])
def test_our_own_agent_gets_what_eval_gives(method, config):
    settings = {**SMALL, **METHODS[method][0]}
    ours = qp.train(config, out="ours", set=settings, progress=False, threads=1)
    protocol = {"tasks": 3, "steps": 2, "seed": 5}
    with qp.record(config, out="copy", name="Copy", set=settings) as run:
        found = run.evaluate(ours.start, **protocol)
    expected = ours.evaluate(**protocol, threads=1)
    assert found["per_task"] == expected["per_task"]
    assert found["steps"] == [
        {k: v for k, v in step.items() if k != "posterior"} for step in expected["steps"]
    ]


@pytest.mark.filterwarnings("ignore:the environment offers no tasks")
def test_the_batched_form_gets_the_same_where_episodes_end_at_different_steps():
    Path("pole.toml").write_text("env.python = 'CartPole-v1'")
    settings = {"agent.kind": "rl2", "iterations": 1, "batch.tasks": 4, "env.horizon": 200}
    ours = qp.train("pole.toml", out="ours", set=settings, progress=False, threads=1)
    protocol = {"tasks": 8, "steps": 1, "episodes": 2, "mean_actions": True}
    with qp.record("pole.toml", out="copy", name="Copy", set=settings) as run:
        found = run.evaluate(
            lambda seeds: Each([ours.start(seed) for seed in seeds]), batched=True, **protocol
        )
    assert found["per_task"] == ours.evaluate(**protocol, threads=1)["per_task"]
    assert len({task["returns"][0][0] for task in found["per_task"]}) > 1


def test_it_stands_beside_ours_in_tables_and_reports(quickpaw):
    means = []
    for seed in range(2):
        with record(f"all/mine-{seed}", "<My> method", seed) as run:
            run.log(env_steps=100, return_pre=-3, return_post=np.float32(-2), success=0.5)
            run.log(env_steps=2e2, return_pre=-3, return_post=-1, loss=7)
            found = run.evaluate(lambda seeds, seed=seed: Steady(seeds, seed), batched=True, tasks=4, steps=1)
        ours = qp.train(
            "cheetah-vel-oneshot", out=f"all/dams-{seed}", seed=seed, set={**TINY, "iterations": 2}
        )
        means.append(ours.evaluate(tasks=4, steps=1)["steps"][1]["mean"] - found["steps"][1]["mean"])
    [gap] = json.loads(quickpaw("eval all --tasks 4 --steps 1 --json"))["differences"]
    assert (gap["minus"], gap["steps"][1]["mean"]) == ("<My> method", pytest.approx(np.mean(means)))
    quickpaw("report all --tasks 4 --steps 1 --out all.html")
    assert "&#60;My&#62; method (2 seeds)" in Path("all.html").read_text()
    progress = qp.load("all/mine-0").progress
    assert (list(progress["env_steps"]), progress["info_success"][0], progress["loss"][1]) == (
        [100, 200],
        0.5,
        7,
    )

    kept = "only with --steps 1 --tasks 4 --adapt-episodes 1 --episodes 1 --seed 0"
    for other in [
        "--seed 1",
        "--episodes 2",
        "--mean-actions",
        "--split test",
        "--task goal=1",
        "--engine simd",
    ]:
        assert kept in refusal(f"eval all --tasks 4 --steps 1 {other}"), other
    assert kept in refusal("report all --out other.html")
    for line in ["train --resume", "export --out a.onnx", "render --out a.gif", "train navigation --init"]:
        assert "recorded run" in refusal(f"{line} all/mine-0"), line


def test_wrong_input_is_named_and_what_was_logged_stays(quickpaw):
    with pytest.raises(ValueError, match="name"):
        record(name=" ")
    assert not Path("all").exists()
    with pytest.raises(ZeroDivisionError), record() as run:
        run.log(env_steps=5, return_pre=0, return_post=1)
        for wrong, part in [
            ({"env_steps": 4}, "after 5"),
            ({"return_pre": np.nan}, "finite"),
            ({"a": []}, "`a`"),
        ]:
            with pytest.raises(ValueError, match=part):
                run.log(**{"env_steps": 6, "return_pre": 0, "return_post": 0, **wrong})
        for start, part in [(str, "no method `act`"), (lambda _: Steady([0]), r"expected \(6,\)")]:
            with pytest.raises(ValueError, match=part):
                run.evaluate(start)
        with pytest.raises(ValueError, match="not finite"):
            run.evaluate(lambda seed: Steady(seed, np.nan))
        run.evaluate(lambda seed: 1 / 0)
    assert list(qp.load(run).progress["return_post"]) == [1]
    assert "no evaluation" in refusal("eval all")
    assert not json.loads(Path("all/mine-0/record.json").read_text())["is_finished"]
    with pytest.raises(ValueError, match="not an empty folder"):
        record()
    with pytest.raises(ValueError, match="closed"):
        run.log(env_steps=9, return_pre=0, return_post=0)
