"""Python's own settings, for a process that is bandwise's alone. A user's program keeps its own."""

import gc
import os
import sys


def tune_process() -> None:
    """Call it before NumPy is imported."""
    # The work is spread over threads of our own; a BLAS pool beside them only spins.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba and JAX import very many lasting objects, which would be swept again and again.
    gc.set_threshold(100_000, 20, 20)
    # A thread that comes back from compiled code would otherwise wait 5 ms for one that is running Python.
    sys.setswitchinterval(2e-4)
