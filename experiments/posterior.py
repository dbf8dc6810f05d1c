"""Draws DAMS's particles on the sparse point over the true posterior, after 0, 3 and 6 misses.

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
SHOWN = [0, 3, 6]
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


def rewards(angle: float, goal: float) -> Numbers:
    distances = np.linalg.norm(path(angle)[1:] - place(goal), axis=1)
    return np.where(distances <= REACH, 1 - distances, 0)


def guesses(run: quickpaw.Run, misses: int) -> NDArray[np.intp]:
    """The goal that is nearest to each particle, after so many misses."""
    trial = run.start()
    for angle in MISSES[:misses]:
        for step, (here, there) in enumerate(pairwise(path(angle))):
            trial.observe(here, (there - here) / STRIDE, 0, there, step == STEPS - 1)
        trial.adapt()
    goals = np.rint(np.degrees(trial.posterior(4000)["angle"]) / ANGLES[1])
    return np.array(goals, np.intp)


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
        for axis, count in zip(own, SHOWN, strict=True):
            goals = guesses(quickpaw.load(folder), count)
            is_left = np.array(
                [not any(rewards(miss, goal).any() for miss in MISSES[:count]) for goal in ANGLES]
            )
            density = is_left / is_left.mean() / 180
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
                title=f"{count} misses: {1 - is_left[goals].mean():.0%} on goals ruled out",
            )
    figure.supxlabel("goal angle, in degrees", fontsize=8)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(arguments.out, metadata={"Date": None})


if __name__ == "__main__":
    main()
