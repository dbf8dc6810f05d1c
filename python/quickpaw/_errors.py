"""Turns quickpaw's messages into exceptions."""

import functools
import linecache
import re
import sys

# What a worker says of an exception in the user's code: its frames, and then the name of its type.
RAISED = re.compile(r"Python raised an exception\nTraceback .*\n(?: .*\n)+([\w.]+)")
# A frame without its source, as in a notebook's cell, which only this process knows.
BARE_FRAME = re.compile(r'^  File "(.*)", line (\d+), in .*\n(?!    )', re.MULTILINE)


class Message(str):
    """Text that keeps its lines in a `KeyError`, which shows the `repr` of its argument."""

    def __repr__(self) -> str:
        return str(self)


def exception(message: str, is_input: bool) -> Exception:
    """The user's own exception with its traceback, `ValueError` for wrong input, or else `RuntimeError`."""
    raised = RAISED.search(message)
    if raised is None:
        return ValueError(message) if is_input else RuntimeError(message)
    message = Message(BARE_FRAME.sub(with_source, message))
    for module, name in [("builtins", raised[1]), ("__main__", raised[1]), raised[1].rpartition(".")[::2]]:
        try:
            error = functools.reduce(getattr, name.split("."), sys.modules[module])(message)  # type: ignore[operator]
        except (AttributeError, KeyError, TypeError):
            continue
        if isinstance(error, Exception):
            return error
    return RuntimeError(message)


def with_source(frame: re.Match[str]) -> str:
    line = linecache.getline(frame[1], int(frame[2])).strip()
    return frame[0] + (f"    {line}\n" if line else "")
