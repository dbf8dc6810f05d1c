"""A trained agent in one new task."""

import operator
import warnings
from typing import Any, NoReturn, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import numbers

MAX_DRAWS = 1_000_000


class Trial:
    """An agent in one task of any simulator that has the spaces it was trained in. `Run.start` makes one.

    Call `act` and `observe` in turn, and `adapt` between episodes. Observations and actions are flattened.
    """

    def __init__(self, native: _native.Trial) -> None:
        self._native = native

    def act(self, observation: ArrayLike, *, mean: bool = False) -> Any:
        """A drawn action, or with `mean` the likeliest: an array within the bounds, or an `int` if discrete."""
        action = self._native.act(flat(observation, "the observation"), bool(mean))
        return int(action[0]) if self._native.is_discrete else np.array(action, np.float32)

    def observe(
        self,
        observation: ArrayLike,
        action: ArrayLike,
        reward: SupportsFloat,
        next_observation: ArrayLike,
        done: bool,
    ) -> None:
        """Takes in one step. `done` is `terminated or truncated`. The action need not come from `act`."""
        rewards = flat(reward, "the reward")
        ends = flat(done, "`done`")
        if len(rewards) != 1 or len(ends) != 1:
            raise ValueError(f"{len(rewards)} rewards and {len(ends)} values of `done`: expected one of each")
        before = flat(observation, "the observation")
        after = flat(next_observation, "the next observation")
        self._native.observe(before, flat(action, "the action"), rewards[0], after, bool(ends[0]))

    def adapt(self, *, explore: bool = False) -> None:
        """Takes one adaptation step, on the episodes since the last. One that is under way ends here.

        With `explore`, the agent goes on to collect for a further step as it does in `evaluate`. Only DAMS
        with the score context acts differently then: it learns only from its prior's episodes.
        """
        if not self._native.adapt(bool(explore)):
            warnings.warn(
                "this method learns only from episodes of its prior, so the adapted policy's have changed "
                "nothing: pass explore=True to each adapt() but the last",
                stacklevel=2,
            )

    def posterior(self, draws: int = 1000) -> dict[str, NDArray[np.float64]]:
        """Draws of each of the task's values, in their own units, from the posterior as of the latest step."""
        if not 1 <= operator.index(draws) <= MAX_DRAWS:
            raise ValueError(f"`draws` is {draws}: expected 1 to {MAX_DRAWS}")
        found = self._native.posterior(draws)
        if not found:
            raise ValueError('this agent has no posterior: that needs DAMS with `context = "posterior"`')
        return {name: np.array(values) for name, values in found}

    @property
    def steps(self) -> int:
        """The adaptation steps taken."""
        return self._native.steps

    @property
    def particles(self) -> NDArray[np.float32] | None:
        """A row for each particle, as of the latest step. None for a method without particles."""
        particles = self._native.particles()
        return None if particles is None else np.array(particles, np.float32)

    @property
    def belief(self) -> NDArray[np.float32] | None:
        """Two rows: each latent's mean, and the share of its prior variance that is left. Or None."""
        belief = self._native.belief()
        return None if belief is None else np.array(belief, np.float32).reshape(2, -1)

    def __repr__(self) -> str:
        return f"<quickpaw.Trial after {self.steps} adaptation steps>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Trial cannot be pickled or copied: pickle its Run, and call `start` on the copy")


def flat(values: Any, what: str) -> list[float]:
    found: list[float] = numbers(values, what).ravel().tolist()
    return found
