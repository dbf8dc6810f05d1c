"""Sums up the numbers that an episode's steps report in `info`."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

MAX_NAMES = 256
# A set, since `isinstance` on NumPy's types is slow enough to show.
NUMBERS = {float, int, bool, *(np.dtype(code).type for code in "?efdgbhilqBHILQ")}


class Info:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self.warn = warn
        # For each name, the sum and the count of its finite numbers.
        self.totals: dict[Any, list[float]] = {}

    def add(self, info: Mapping[Any, Any]) -> None:
        totals = self.totals
        for name, value in info.items():
            if type(value) in NUMBERS:
                number = float(value)
            elif type(value) is np.ndarray and value.size == 1 and value.dtype.type in NUMBERS:
                number = float(value.item())
            else:
                if value is not None and not isinstance(value, (str, bytes)):
                    self.warn(f"`{name}` of `info` is not logged, since it is not one number")
                continue
            if math.isfinite(number):
                total = totals.get(name) or totals.setdefault(name, [0.0, 0])
                total[0] += number
                total[1] += 1
            else:
                self.warn(f"`{name}` of `info` is not finite in some steps, which its mean leaves out")

    def means(self) -> dict[str, float]:
        """Each number's mean over the episode, but for a success whether any step had it."""
        means = {str(name): total / count for name, (total, count) in self.totals.items()}
        successes = {
            name: float(means.pop(name) > 0) for name in list(means) if name.lower().endswith("success")
        }
        if len(means) > MAX_NAMES:
            self.warn(f"`info` has more than {MAX_NAMES} numbers: only the first, and successes, are logged")
        # A sum may overflow, and JSON has no infinity.
        finite = {name: mean for name, mean in list(means.items())[:MAX_NAMES] if math.isfinite(mean)}
        return {**finite, **successes}
