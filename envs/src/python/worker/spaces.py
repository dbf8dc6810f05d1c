"""Between the spaces of Gymnasium or gym and quickpaw's rows of numbers."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .wrappers import Unfit

# A MultiDiscrete or MultiBinary with up to so many combinations is one discrete action.
MAX_COMBINATIONS = 64
# The most numbers in an action.
MAX_SCORES = 4096
KINDS = ("Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict", "Tuple")


class Observations(NamedTuple):
    size: int
    flatten: Callable[[Any], Any]


class Actions(NamedTuple):
    # The low and high end of each number in a row, with None for no bound.
    bounds: list[list[float | None]]
    # Makes a list of actions from an array with a row for each.
    decode: Callable[[Any], list[Any]]
    # If a row is one index, how many there are.
    choices: int | None = None


def kind_of(space: Any, role: str) -> str:
    """Goes by names, since the two libraries share no class and a user's own space may use neither."""
    if hasattr(space, "low"):
        return "Box"
    for base in type(space).__mro__:
        if base.__name__ in KINDS:
            return base.__name__
    raise Unfit(f"its {role} space is or holds {space}: expected one of {', '.join(KINDS)}")


def parts_of(space: Any) -> dict[Any, Any]:
    """The spaces in a Dict or a Tuple, by key or by place."""
    return dict(space.spaces if isinstance(space.spaces, Mapping) else enumerate(space.spaces))


def counts_of(space: Any, kind: str) -> Any:
    """How many values each component of a discrete space has, in the space's shape."""
    if kind == "MultiBinary":
        return np.full(space.n, 2)
    return np.asarray(space.n if kind == "Discrete" else space.nvec, np.int64)


def observations_of(space: Any) -> Observations:
    """Flattens as Gymnasium does, with each discrete component one-hot."""
    gymnasium = sys.modules.get("gymnasium")
    is_ours = hasattr(space, "low") or any(base.__name__ in ("Dict", "Tuple") for base in type(space).__mro__)
    if gymnasium and isinstance(space, gymnasium.Space) and not is_ours:
        flatten = functools.partial(gymnasium.spaces.flatten, space)
        return Observations(int(gymnasium.spaces.flatdim(space)), flatten)
    kind = kind_of(space, "observation")
    if kind in ("Box", "MultiBinary"):
        return Observations(int(np.prod(space.shape)), lambda seen: seen)
    if kind in ("Dict", "Tuple"):
        parts = {key: observations_of(part) for key, part in parts_of(space).items()}
        # One that has been emptied, as to hide a context, has nothing to put together.
        parts = {key: part for key, part in parts.items() if part.size}
        return Observations(
            sum(part.size for part in parts.values()),
            lambda seen: np.concatenate([np.ravel(part.flatten(seen[key])) for key, part in parts.items()]),
        )
    counts = counts_of(space, kind).ravel()

    def one_hot(seen: Any) -> Any:
        indices = np.ravel(seen) - np.ravel(getattr(space, "start", 0))
        if indices.shape != counts.shape or not np.all((indices >= 0) & (indices < counts)):
            raise Unfit(f"an observation holds {seen}, which is not in {space}")
        row = np.zeros(counts.sum(), np.float32)
        row[np.cumsum(counts) - counts + indices.astype(int)] = 1
        return row

    return Observations(int(counts.sum()), one_hot)


def actions_of(space: Any) -> Actions:
    """One discrete action where the choices are few, and otherwise continuous ones."""
    kind = kind_of(space, "action")
    if kind in ("Box", "Dict", "Tuple"):
        return continuous(space)
    counts = counts_of(space, kind)
    sizes = counts.ravel().tolist()
    # As a float, the product cannot wrap around.
    if kind != "Discrete" and np.prod(sizes, dtype=float) > MAX_COMBINATIONS:
        return continuous(space)

    first = int(getattr(space, "start", 0)) if kind == "Discrete" else 0

    def decode(rows: Any) -> list[Any]:
        indices = rows.astype(int) - first
        if kind != "Discrete":
            indices = np.column_stack(np.unravel_index(indices[:, 0], sizes))
        return members(space, indices.reshape(-1, *counts.shape))

    choices = int(np.prod(sizes))
    return Actions([[first, first + choices - 1]], decode, choices)


def members(space: Any, indices: Any) -> list[Any]:
    """The members of a discrete space, from each component's index. Those of a Discrete are `int`s."""
    values = indices + getattr(space, "start", 0)
    return list(values.tolist() if values.ndim == 1 else values.astype(space.dtype))


def continuous(space: Any) -> Actions:
    kind = kind_of(space, "action")
    if kind == "Box":
        return boxed(space)
    if kind not in ("Dict", "Tuple"):
        return scored(space, counts_of(space, kind))
    parts = {key: continuous(part) for key, part in parts_of(space).items()}
    ends = np.cumsum([len(part.bounds) for part in parts.values()])

    def decode(rows: Any) -> list[Any]:
        blocks = np.split(rows, ends[:-1], axis=1)
        columns = {key: part.decode(blocks[at]) for at, (key, part) in enumerate(parts.items())}
        actions = [{key: column[row] for key, column in columns.items()} for row in range(len(rows))]
        return actions if kind == "Dict" else [tuple(action.values()) for action in actions]

    return Actions([pair for part in parts.values() for pair in part.bounds], decode)


def boxed(space: Any) -> Actions:
    dtype = np.dtype(getattr(space, "dtype", np.float64))
    low = np.ravel(space.low)
    high = np.ravel(space.high)

    def decode(rows: Any) -> list[Any]:
        if dtype != np.float32:
            # The rows are clipped already, but to the nearest float32, which may lie outside.
            rows = np.clip((rows if dtype.kind == "f" else rows.round()).astype(np.float64), low, high)
        return list(rows.astype(dtype).reshape(len(rows), *space.shape))

    pairs = np.column_stack([low, high]).astype(float).tolist()
    return Actions([[end if abs(end) < 1e38 else None for end in pair] for pair in pairs], decode)


def scored(space: Any, counts: Any) -> Actions:
    """A component with two values is the sign of one number. Any other is the highest of a score for each."""
    widths = np.where(counts == 2, 1, counts).ravel()
    ends = np.cumsum(widths)

    def decode(rows: Any) -> list[Any]:
        blocks = enumerate(np.split(rows, ends[:-1], axis=1))
        indices = [block[:, 0] > 0 if counts.flat[at] == 2 else block.argmax(axis=1) for at, block in blocks]
        return members(space, np.column_stack(indices).astype(int).reshape(-1, *counts.shape))

    if ends[-1] > MAX_SCORES:
        raise Unfit(f"its action space {space} needs {ends[-1]} numbers: the limit is {MAX_SCORES}")
    return Actions([[None, None]] * int(ends[-1]), decode)
