"""Shows how far training has come."""

import math
import sys
import time
from collections.abc import Mapping

WIDTH = 20
# The least seconds between two redraws of a bar, and between two lines of a log.
REDRAW_EVERY = 0.2
LINE_EVERY = 2.0


class Meter:
    """A bar in a terminal or a notebook, and lines elsewhere."""

    def __init__(self, share: float) -> None:
        """`share` of the budget was spent before."""
        in_notebook = "ipykernel" in sys.modules
        # A notebook shows standard error in red.
        self.stream = sys.stdout if in_notebook else sys.stderr
        self.redraws = in_notebook or self.stream.isatty()
        self.first_share = share
        self.started = time.monotonic()
        self.shown_at = -float("inf")
        self.shown = ""
        self.latest = ""

    def show(self, row: Mapping[str, float], share: float) -> None:
        now = time.monotonic()
        spent = now - self.started
        left = spent * (1 - share) / max(share - self.first_share, 1e-12)
        clock = f"{duration(left)} left" if share < 1 else f"in {duration(spent)}"
        bar = ("#" * round(WIDTH * share)).ljust(WIDTH, ".")
        before, after = row["return_pre"], row["return_post"]
        decimals = max(1, 2 - math.floor(math.log10(max(abs(before), abs(after)) or 10)))
        returns = f"return {before:.{decimals}f} before, {after:.{decimals}f} after"
        self.latest = f"{share:4.0%} {bar} {returns}; {clock}"
        if now - self.shown_at >= (REDRAW_EVERY if self.redraws else LINE_EVERY):
            self.shown_at = now
            self.write()

    def close(self) -> None:
        if self.latest != self.shown:
            self.write()
        if self.redraws and self.shown:
            print(file=self.stream, flush=True)

    def write(self) -> None:
        text = "\r" + self.latest.ljust(len(self.shown)) if self.redraws else self.latest + "\n"
        print(text, end="", file=self.stream, flush=True)
        self.shown = self.latest


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"
