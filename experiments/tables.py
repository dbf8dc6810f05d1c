"""Prints the tables of docs/results.md from runs/results: `python3 experiments/tables.py STAGE`."""

import csv
import json
import subprocess
import sys
import tomllib
from functools import cache
from pathlib import Path
from statistics import mean, stdev
from typing import Any

RESULTS = Path("runs/results")
TASKS = ("dir", "vel")
# The factor of a 95% interval, by the number of seeds.
STUDENT = {3: 4.303, 5: 2.776}
ABLATED = (("dir", 60), ("vel", 120))


def evaluate(folders: list[Path], flags: str = "") -> Any:
    flags += "" if "--tasks" in flags else " --tasks 100 --episodes 10"
    command = ["quickpaw", "eval", *map(str, folders), "--json", *flags.split()]
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))


def cell(evaluation: Any, step: int) -> str:
    """The mean, and half the width of its 95% interval."""
    found = evaluation["steps"][step]
    return f"{found['mean']:.1f} ± {found['high'] - found['mean']:.1f}".replace("-", "−")


def gaps(ours: Any, theirs: Any) -> list[float]:
    """Seed by seed, after one step."""
    return [a["means"][1] - b["means"][1] for a, b in zip(ours["runs"], theirs["runs"], strict=True)]


def paired(differences: list[float]) -> str:
    margin = STUDENT[len(differences)] * stdev(differences) / len(differences) ** 0.5
    return f"{mean(differences):+.1f} ± {margin:.1f}".replace("-", "−")


def column(folder: Path, name: str) -> list[float]:
    """By iteration, the mean over a sweep's runs."""
    tables = [csv.DictReader(path.read_text().splitlines()) for path in folder.glob("*/progress.csv")]
    return [mean(float(row[name]) for row in rows) for rows in zip(*tables, strict=True)]


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def by_seed(evaluation: Any, digits: int = 1) -> str:
    """Each seed's return after one step."""
    return ", ".join(f"{run['means'][1]:.{digits}f}" for run in evaluation["runs"])


def by_step(folder: str, flags: str = "") -> None:
    found = evaluate([RESULTS / folder], flags)
    row(folder, flags, *(cell(found, step) for step in range(len(found["steps"]))), by_seed(found))
    best = max((run["means"] for run in found["runs"]), key=lambda means: means[1])
    row("its best seed", "", *(f"{value:.1f}" for value in best))


@cache
def trial(folder: Path) -> Any:
    """Each episode of a trial as long as training's, with mean actions, on the test set if there is one."""
    config = tomllib.loads(next(folder.glob("*/config.toml")).read_text())
    split = "--split test" if config["tasks"]["test"] else ""
    steps = config["agent"]["inner_steps"]
    tasks = 240 if config["env"]["horizon"] > 100 or "python" in config["env"] else 2000
    return evaluate([folder], f"--steps {steps} --mean-actions --tasks {tasks} --episodes 1 {split}")


def spread(values: list[float]) -> str:
    return f"{values[0]:.1f}" if len(values) == 1 else paired(values).lstrip("+")


def trials(stage: str) -> None:
    """The first episode, the last and their whole trial; the last by seed; and each value's coverage."""
    for folder in sorted(RESULTS.glob(f"{stage}/*/*")):
        found = trial(folder)
        runs = [run["means"] for run in found["runs"]]
        returns = [means[0] for means in runs], [means[-1] for means in runs], [sum(means) for means in runs]
        fits = [step.get("posterior", {}) for step in found["steps"]]
        coverage = (f"{name} {mean(fit[name]['coverage'] for fit in fits):.1%}" for name in fits[0])
        last = ", ".join(f"{value:.1f}" for value in returns[1])
        row(folder.parent.name, folder.name, *map(spread, returns), last, ", ".join(coverage))


def flow() -> None:
    trials("flow")
    for folder in sorted(RESULTS.glob("flow/*")):
        pair = RESULTS / "default" / folder.name / "dams", folder / "affine"
        niaf, affine = ([sum(run["means"]) for run in trial(one)["runs"]] for one in pair)
        row(folder.name, "NIAF − affine", paired([a - b for a, b in zip(niaf, affine, strict=True)]))


def seeds() -> None:
    for folder in sorted((RESULTS / "seeds").iterdir()):
        blind, oracle = (trial(folder / name)["steps"][0]["mean"] for name in ("blind", "oracle"))
        found = [run["means"][1] for run in trial(folder / "dams")["runs"]]
        share = (min(found) - blind) / (oracle - blind)
        row(
            folder.name,
            *(f"{value:.1f}" for value in (blind, oracle, mean(found), min(found))),
            f"{share:.0%}",
        )


def robots() -> None:
    """Also the Go1's mean miss of the commanded velocity, over all steps of first episodes."""
    trials("robots")
    for run in sorted(RESULTS.glob("robots/go1/*/seed=*")):
        flags = "--steps 0 --mean-actions --tasks 192 --episodes 1 --set env.reward="
        sums = ('"hypot(body_vx-forward,body_vy-sideways)"', '"abs(wz-turn)"', '"1"')
        miss, turn, steps = (evaluate([run], flags + one)["steps"][0]["mean"] for one in sums)
        row(run.parent.name, run.name, f"{miss / steps:.3f}", f"{turn / steps:.2f}", f"{steps:.0f}")


def reproduce() -> None:
    by_step("reproduce-dir")
    by_step("reproduce-vel", "--adapt-episodes 20 --split test --tasks 40 --episodes 20")
    by_step("reproduce-navigation", "--adapt-episodes 40")


def converged() -> None:
    by_step("converged-dir")


def bruno() -> None:
    for task in TASKS:
        for kind in ("bruno", "dams", "maml"):
            folder = RESULTS / (f"bruno-{task}" if kind == "bruno" else f"compare-{task}/{kind}-tanh")
            seeds = [folder / f"seed={seed}" for seed in range(3)]
            few, many = (evaluate(seeds, f"--steps 1 --adapt-episodes {n}") for n in (2, 20))
            row(task, kind, cell(few, 1), cell(many, 1))


def meta_world() -> None:
    """The return and the success rate on the test goals, after ten episodes."""
    flags = "--set env.python=Meta-World/ML1-test --tasks 50 --adapt-episodes 10 --episodes 3 --steps"
    for folder in sorted(RESULTS.glob("meta-world/*/*")):
        steps = int(folder.name != "multitask")
        runs = [evaluate([run], f"{flags} {steps}")["steps"][-1] for run in sorted(folder.glob("seed=*"))]
        rates = [100 * run["success"] for run in runs]
        row(folder.parent.name, folder.name, spread([run["mean"] for run in runs]), spread(rates), rates)


def tune() -> None:
    for setting in sorted(path.name for path in (RESULTS / "tune-vel").iterdir()):
        curves = [column(RESULTS / f"tune-{task}" / setting, "return_post") for task in TASKS]
        row(setting, *(f"{mean(curve[100:]):.1f}" for curve in curves))


def compare() -> None:
    for task in TASKS:
        folder = RESULTS / f"compare-{task}"
        for activation in ("tanh", "relu"):
            found = [evaluate([folder / f"{kind}-{activation}"], "--steps 1") for kind in ("dams", "maml")]
            row(task, activation, *(cell(one, 1) for one in found), paired(gaps(*found)))
        row(task, "oracle", cell(evaluate([folder / "oracle"], "--steps 0"), 0))


def ablate() -> None:
    def runs(folder: str, iteration: int) -> Any:
        seeds = [RESULTS / folder / f"seed={seed}" for seed in range(3)]
        return evaluate(seeds, f"--steps 1 --checkpoint {iteration}")

    full = {task: runs(f"compare-{task}/dams-tanh", at) for task, at in ABLATED}
    row("full", *(cell(found, 1) for found in full.values()))
    for name in sorted(path.name for path in (RESULTS / "ablate-vel").iterdir()):
        row(name, *(paired(gaps(runs(f"ablate-{task}/{name}", at), full[task])) for task, at in ABLATED))


def fisher() -> None:
    for folder in sorted(RESULTS.glob("fisher/*")):
        row(folder.name, cell(evaluate([folder], "--steps 1"), 1))


if __name__ == "__main__":
    own = (flow, seeds, robots, reproduce, converged, tune, compare, bruno, meta_world, ablate, fisher)
    stages = {stage.__name__.replace("_", "-"): stage for stage in own}
    stages.get(sys.argv[1], lambda: trials(sys.argv[1]))()
