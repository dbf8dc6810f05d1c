"""Checks what the caller gives, and puts it as the compiled module takes it."""

import json
import operator
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

StrPath = str | os.PathLike[str]
# Keys of a config with their values, such as {"agent.kind": "maml"}, or texts as for `--set`.
Settings = Mapping[str, Any] | Sequence[str]


def assignments(settings: Settings | None) -> list[str]:
    """`KEY=VALUE` for each setting."""
    if isinstance(settings, Mapping):
        return [f"{key}={toml(value, key)}" for key, value in settings.items()]
    if (
        settings is None
        or isinstance(settings, list | tuple)
        and all(isinstance(one, str) for one in settings)
    ):
        return list(settings or ())
    raise ValueError(f'the settings are {settings!r}: expected a dict such as {{"env.horizon": 50}}')


def toml(value: Any, key: str) -> str:
    match value:
        case np.generic() | np.ndarray():
            return toml(value.tolist(), key)
        case bool() | str():
            return json.dumps(value, ensure_ascii=False)
        case int() | float():
            return repr(value)
        case os.PathLike():
            return toml(os.fspath(value), key)
        case list() | tuple() | range():
            return "[" + ", ".join(toml(item, key) for item in value) + "]"
        case Mapping():
            pairs = (f"{toml(str(name), key)} = {toml(item, key)}" for name, item in value.items())
            return "{" + ", ".join(pairs) + "}"
    raise ValueError(f"`{key}` has {value!r}: expected numbers, texts, booleans, lists and dicts")


def numbers(values: ArrayLike, what: str) -> NDArray[np.float32]:
    """`values` as an aligned array in C's order, which is no copy if they are one already."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{what}: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(
            f"{what}: expected real numbers, and got {type(values).__name__} of dtype {array.dtype}"
        )
    is_ready = array.dtype == np.float32 and array.flags.c_contiguous and array.flags.aligned
    return array if is_ready else np.array(array, np.float32, order="C")


def seed_of(value: Any) -> int:
    if not isinstance(value, int | np.integer) or not 0 <= operator.index(value) < 2**64:
        raise ValueError(f"the seed is {value!r}: expected a whole number from 0 to 2**64 - 1")
    return int(value)
