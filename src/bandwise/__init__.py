"""Learn how to divide radio spectrum, and prove whether the result beats a simple rule.

Each command is a function of the same name, with its own help:

    run, compare    train a learner, or take your own policies, and set them against the rules
    plan            the least bandwidth or reserve, or the most traffic, at an SLA
    sweep           a run for every combination of some settings
    fleet           the date on which each cell of an export of counters runs out
    trace           what bandwise makes of a traffic file
    tables          every step, UE, packet and grant of an episode
    export, control deploy a policy, and control a gNB with it
    reproduce       check the claims of the three papers

    >>> print(bandwise.compare("slicing", ["gnb", "guaranteed"]))

Bring your own code with `scheduler`, `rule`, `transitions` and the Gymnasium environments in `bandwise.envs`.
`scenarios()` lists what is built in, and `open_run` reads a result back.
"""

import sys
from pathlib import Path

import lazy_loader

from bandwise.envs.registration import register_environments

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# Gymnasium expects this import to register our ids. The command line starts twice as fast without it.
if [Path(program).stem for program in sys.orig_argv[-len(sys.argv) :][:1]] != ["bandwise"]:
    register_environments()
