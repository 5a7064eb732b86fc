"""Learn how to divide radio spectrum, and prove whether the result beats a simple rule.

Each command is a function here of the same name. They are listed in `__init__.pyi`, and load on first use.
"""

import sys
from pathlib import Path

import lazy_loader

from bandwise.envs.registration import register_environments

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# Gymnasium expects this import to register our ids. The command line starts twice as fast without it.
if [Path(program).stem for program in sys.orig_argv[-len(sys.argv) :][:1]] != ["bandwise"]:
    register_environments()
