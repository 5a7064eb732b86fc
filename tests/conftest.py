import os
from pathlib import Path

import pytest
from hypothesis import settings

# Compiled code checks every index under test. This must be set before Numba is imported.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the measured traces and the baseline simulator (../shared) are not beside this checkout")
    return folder
