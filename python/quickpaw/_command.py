"""The `quickpaw` command."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's handler would only take note of Ctrl-C, until the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command_line(sys.argv)
