"""The named numbers in a task, which may be any Python object."""

from __future__ import annotations

import copy
import dataclasses
import enum
import inspect
import itertools
import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .wrappers import Unfit

# The most numbers of a task that get names, and the longest sequence whose items do.
MAX_VALUES = 32
# A task may refer to an object of any size, such as its simulator.
MAX_DEPTH = 6


class Value(NamedTuple):
    number: float
    # The keys, indices and fields that lead to it.
    path: tuple[Any, ...]


def is_number(part: Any) -> bool:
    if isinstance(part, np.ndarray):
        return part.ndim == 0 and part.dtype.kind in "biuf"
    return isinstance(part, (numbers.Real, np.bool_))


def fields_of(part: Any) -> Mapping[Any, Any]:
    """The named parts of a mapping, a named tuple, a dataclass or a plain object."""
    if isinstance(part, Mapping):
        return part
    if isinstance(part, enum.Enum) or callable(part) or inspect.ismodule(part):
        return {}
    if dataclasses.is_dataclass(part):
        names = [field.name for field in dataclasses.fields(part)]
    else:
        names = getattr(part, "_fields" if isinstance(part, tuple) else "__dict__", [])
    return {name: getattr(part, name, None) for name in names if not name.startswith("_")}


def is_sequence(part: Any) -> bool:
    if isinstance(part, np.ndarray):
        return part.ndim > 0
    return isinstance(part, (list, tuple)) and not hasattr(part, "_fields")


def walk(part: Any, name: str, path: tuple[Any, ...], seen: set[int]) -> Iterator[tuple[str, Value]]:
    """`seen` holds the objects around `part`, which it may refer back to."""
    if is_number(part):
        if math.isfinite(part):
            yield {"": "task", "seed": "task_seed"}.get(name, name), Value(float(part), path)
    elif id(part) in seen or len(path) == MAX_DEPTH:
        return
    elif is_sequence(part):
        if len(part) <= MAX_VALUES:
            for at, item in enumerate(part):
                yield from walk(item, f"{name or 'task'}_{at}", (*path, at), seen | {id(part)})
    else:
        for key, item in fields_of(part).items():
            yield from walk(item, f"{name}_{key}" if name else str(key), (*path, key), seen | {id(part)})


def values_of(task: Any) -> dict[str, Value]:
    return dict(itertools.islice(walk(task, "", (), set()), MAX_VALUES))


def with_values(task: Any, wanted: Mapping[str, float]) -> Any:
    """A task of the same type with these values, or `task` itself if it has them already."""
    values = values_of(task)
    for name, number in wanted.items():
        if name not in values:
            raise Unfit(f"this task has no `{name}`: it has [{', '.join(values)}]")
        if values[name].number != number:
            task = replaced(task, values[name].path, number)
    return task


def like(old: Any, number: float) -> Any:
    """`number` in the type of `old`, unless that is a type of whole numbers which cannot hold it."""
    if isinstance(old, np.ndarray):
        return np.array(like(old[()], number))
    if isinstance(old, (float, np.floating)):
        return type(old)(number)
    try:
        whole = type(old)(int(number))
    except (OverflowError, ValueError):
        return number
    return whole if whole == number else number


def replaced(part: Any, path: tuple[Any, ...], number: float) -> Any:
    if not path:
        return like(part, number)
    key = path[0]
    has_items = is_sequence(part) or isinstance(part, Mapping)
    item = replaced(part[key] if has_items else getattr(part, key), path[1:], number)
    if isinstance(part, tuple):
        if has_items:
            return type(part)([*part[:key], item, *part[key + 1 :]])
        return part._replace(**{key: item})  # type: ignore[attr-defined]
    if isinstance(part, np.ndarray) and part.dtype != object:
        changed = part.astype(np.promote_types(part.dtype, np.asarray(item).dtype))
    else:
        changed = copy.copy(part)
    if has_items:
        changed[key] = item
    else:
        # A frozen dataclass refuses `setattr`.
        object.__setattr__(changed, key, item)
    return changed
