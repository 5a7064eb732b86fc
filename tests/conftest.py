import os
from pathlib import Path

import pytest
from hypothesis import settings

from bandwise.core import plugins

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


@pytest.fixture
def clean_slate(tmp_path, monkeypatch):
    """An empty folder and nothing registered. Drawing has its own tests, and costs more than most others."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bandwise.report.chart.Chart.files", lambda chart: (b"", b""))
    yield
    plugins.registered.clear()
    plugins.plugin_files.clear()
