"""Starts a worker under `python3 -c`, from arguments that give each module's name and then its source."""

import sys

# With `-c`, the working folder comes first, and a `random.py` there would replace the standard one.
if sys.path[0] == "":
    del sys.path[0]

PACKAGE = "_quickpaw_worker"
sources = sys.argv[1:]
# Some environments parse the command line when they are imported.
del sys.argv[1:]
sys.modules[PACKAGE] = type(sys)(PACKAGE)
for at in range(0, len(sources), 2):
    module = type(sys)(f"{PACKAGE}.{sources[at]}")
    module.__package__ = PACKAGE
    sys.modules[module.__name__] = module
    exec(compile(sources[at + 1], "<quickpaw>", "exec"), vars(module))  # noqa: S102
sys.modules[f"{PACKAGE}.main"].main()
