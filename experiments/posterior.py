"""Draws DAMS's particles on the sparse point over the true posterior, after 0, 3 and 6 misses.

    python3 experiments/posterior.py --out docs/posterior.svg NIAF=RUN Gaussian=RUN

A particle stands for the goal that leaves the nearest belief once it is found. It needs `quickpaw` and matplotlib.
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


def particles(run: quickpaw.Run, episodes: list[tuple[float, Numbers]]) -> Numbers:
    """After episodes toward these angles, with these rewards."""
    trial = run.start()
    for angle, paid in episodes:
        for step, (here, there) in enumerate(pairwise(path(angle))):
            trial.observe(here, (there - here) / STRIDE, paid[step], there, step == STEPS - 1)
        trial.adapt()
    return np.array(trial.particles, np.float64)


def guesses(run: quickpaw.Run) -> list[NDArray[np.intp]]:
    """For each number of misses, the goal that each particle stands for."""
    found = np.array([particles(run, [(goal, rewards(goal, goal))]).mean(axis=0) for goal in ANGLES])
    clouds = [particles(run, [(angle, np.zeros(STEPS)) for angle in MISSES[:count]]) for count in SHOWN]
    return [np.linalg.norm(cloud[:, None] - found, axis=2).argmin(axis=1) for cloud in clouds]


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
        for axis, count, goals in zip(own, SHOWN, guesses(quickpaw.load(folder)), strict=True):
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
