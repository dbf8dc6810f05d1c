"""The `quickpaw` command, and how the package runs it."""

import re
import signal
import subprocess
import sys
import warnings

from . import _native
from ._errors import exception

# The exit status for wrong input.
WRONG_INPUT = 2


def main() -> int:
    # Python's handler would only take note of Ctrl-C, until the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command_line(sys.argv)


def call(*words: str) -> str:
    """Runs a command in a process of its own, which Ctrl-C can end at once, and returns what it prints."""
    command = [sys.executable, "-P", "-m", "quickpaw", *words]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    said, *failure = re.split("^error: ", done.stderr, maxsplit=1, flags=re.MULTILINE)
    for line in said.splitlines():
        if line.startswith("warning: "):
            warnings.warn(line.removeprefix("warning: "), stacklevel=4)
        elif not line.startswith("evaluating "):
            print(line, file=sys.stderr)
    if done.returncode:
        message = failure[0] if failure else f"`quickpaw {words[0]}` ended with status {done.returncode}"
        message = re.split("\n\n(?:Usage:|For more information)", message)[0].rstrip()
        raise exception(message, done.returncode == WRONG_INPUT)
    return done.stdout
