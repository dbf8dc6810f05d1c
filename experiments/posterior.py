"""Draws DAMS's particles on the sparse point over the true posterior, after paths that found nothing.

    python3 experiments/posterior.py --out docs/posterior.svg NIAF=RUN Gaussian=RUN

It needs `quickpaw` and matplotlib.
"""

import argparse
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import quickpaw
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
ANGLES = np.linspace(0, 180, 100)
# In degrees, in the order that they are tried.
MISSES = [90, 30, 150, 10, 110, 50]
STEPS = 20
STRIDE = 0.1
REACH = 0.2
# Each bar has five goals.
BINS = np.linspace(0, 180, 21)


def place(angle: float) -> Numbers:
    return np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])


def path(angle: float) -> Numbers:
    """Straight to the half-circle, and then still."""
    return np.outer(np.minimum(STRIDE * np.arange(STEPS + 1), 1), place(angle))


def is_left(paths: list[Numbers]) -> NDArray[np.bool_]:
    """For each goal, whether no step came near enough to find it."""
    points = np.concatenate(paths)
    return np.array([np.linalg.norm(points - place(goal), axis=1).min() > REACH for goal in ANGLES])


def own_miss(trial: quickpaw.Trial) -> list[Numbers]:
    """An episode by the agent's own actions, with no reward."""
    points = [np.zeros(2)]
    for step in range(STEPS):
        action = trial.act(points[-1], mean=True)
        points.append(points[-1] + STRIDE * np.asarray(action))
        trial.observe(points[-2], action, 0, points[-1], step == STEPS - 1)
    trial.adapt()
    return [np.array(points)]


def straight_misses(trial: quickpaw.Trial, misses: int) -> list[Numbers]:
    """Episodes that the agent would never choose."""
    paths = [path(angle) for angle in MISSES[:misses]]
    for points in paths:
        for step, (here, there) in enumerate(pairwise(points)):
            trial.observe(here, (there - here) / STRIDE, 0, there, step == STEPS - 1)
        trial.adapt()
    return paths


def guesses(run: quickpaw.Run, misses: int | None) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The goal nearest to each particle, and the goals that are left, after straight misses or its own."""
    trial = run.start()
    paths = own_miss(trial) if misses is None else straight_misses(trial, misses)
    goals = np.rint(np.degrees(trial.posterior(4000)["angle"]) / ANGLES[1])
    return np.array(goals, np.intp), is_left(paths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", metavar="LABEL=RUN")
    parser.add_argument("--out", required=True)
    arguments = parser.parse_args()
    plt.rcParams.update({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": ""})
    rows = len(arguments.runs)
    size = (8, 0.6 + 1.3 * rows)
    figure, axes = plt.subplots(rows, 3, figsize=size, sharex=True, squeeze=False, layout="constrained")
    for own, named in zip(axes, arguments.runs, strict=True):
        label, _, folder = named.partition("=")
        own[0].set_ylabel(label)
        for axis, count in zip(own, [None, 3, 6], strict=True):
            goals, left = guesses(quickpaw.load(folder), count)
            case = "Its own miss" if count is None else f"{count} straight misses"
            density = left / left.mean() / 180
            axis.fill_between(ANGLES, density, step="mid", color="0.8", label="True posterior")
            axis.hist(
                ANGLES[goals],
                BINS.tolist(),
                density=True,
                histtype="step",
                color="#0072b2",
                label="Particles",
            )
            axis.set(
                xticks=[0, 90, 180],
                yticks=[],
                title=f"{case}: {1 - left[goals].mean():.0%} ruled out",
            )
    figure.supxlabel("goal angle, in degrees", fontsize=8)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(arguments.out, metadata={"Date": None})


if __name__ == "__main__":
    main()
