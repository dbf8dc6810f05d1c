"""Writes experiments/curves from the runs of stages `default` and `record`: `python3 experiments/curves.py`."""

import csv
from pathlib import Path
from statistics import mean

RESULTS = Path("runs/results")
CURVES = Path(__file__).parent / "curves"
# The most rows of one seed.
POINTS = 200


def write(sweep: Path, name: str) -> None:
    lines = ["seed,env_steps,return"]
    for path in sorted(sweep.glob("seed=*/progress.csv")):
        seed = path.parent.name.removeprefix("seed=")
        rows = list(csv.DictReader(path.read_text().splitlines()))
        size = -(-len(rows) // POINTS)
        for first in range(0, len(rows), size):
            block = rows[first : first + size]
            value = mean(float(row["return_post"]) for row in block)
            lines.append(f"{seed},{block[-1]['env_steps']},{value:.1f}")
    if len(lines) == 1:
        raise SystemExit(f"{sweep} has no runs")
    (CURVES / f"{name}.csv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    for task in ("dir", "vel"):
        write(RESULTS / f"record/cheetah-{task}-record/dams", f"cheetah-{task}-record")
        write(RESULTS / f"default/cheetah-{task}-oneshot/dams", f"cheetah-{task}-posterior")
    write(RESULTS / "record/cheetah-vel-oneshot/learned", "cheetah-vel-learned")
