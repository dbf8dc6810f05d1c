"""Saves a user's class or function for the workers, which cannot import it from a notebook."""

import base64
import io
import json
import marshal
import os
import pickletools
import re
import site
import sys
import sysconfig
import types
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Gymnasium depends on it.
import cloudpickle

# Texts in a pickle that change from one session to the next: a class's id, and the file of a cell.
INCIDENTAL = re.compile(r"[0-9a-f]{32}|.*\.py|<[\w :-]+>")


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the file names in code, which tracebacks need and cloudpickle drops."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def name_of(maker: Callable[..., Any]) -> str:
    """A name for outputs and for the run folder."""
    named = getattr(maker, "func", maker)
    return re.sub(r"\W", "", getattr(named, "__name__", type(named).__name__))


def saved(maker: Callable[..., Any]) -> str:
    """The text of the file that `env.pickle` names."""
    pickled = io.BytesIO()
    try:
        Pickler(pickled).dump(maker)
    except Exception as error:
        advice = "create files, locks and connections in its constructor"
        raise ValueError(f"`env` cannot be pickled for the workers: {error}; {advice}") from error
    plain = cloudpickle.dumps(maker)
    record = {
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "checksum": checksum(plain),
        "modules": own_modules(plain),
        "path": [os.path.abspath(folder) for folder in sys.path],
        "pickle": base64.b64encode(pickled.getvalue()).decode(),
    }
    return json.dumps(record, indent=2) + "\n"


def own_modules(pickled: bytes) -> dict[str, str]:
    """The folder of each module that the pickle only names, unless it is installed. Its text counts as code too."""
    names = {value.partition(".")[0] for _, value, _ in pickletools.genops(pickled) if isinstance(value, str)}
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    found = {}
    for name in sorted(names - {"__main__"}):
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and not any(Path(file).is_relative_to(folder) for folder in installed):
            found[name] = str(Path(file).absolute().parents[Path(file).stem == "__init__"])
    return found


def checksum(pickled: bytes) -> str:
    """A checksum of the code and the constants, by which seeds of one experiment know each other."""
    texts = set()
    numbers = []
    for opcode, value, _ in pickletools.genops(pickled):
        # Whether a text is repeated or referred to is an accident, so each counts once.
        if isinstance(value, str | bytes | bytearray):
            if not (isinstance(value, str) and INCIDENTAL.fullmatch(value)):
                texts.add(repr(value))
        elif re.search("INT|FLOAT|LONG\\d|TRUE|FALSE", opcode.name):
            numbers.append(opcode.name + repr(value))
    return f"{zlib.crc32(repr([sorted(texts), numbers]).encode()):08x}"
