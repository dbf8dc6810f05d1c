"""`python -m quickpaw`."""

import sys
import sysconfig
from pathlib import Path

from ._command import main

if __name__ == "__main__":
    # Hints and Slurm's scripts name the program, and this file is none.
    sys.argv[0] = str(Path(sysconfig.get_path("scripts"), "quickpaw"))
    sys.exit(main())
