import pytest

from bandwise.core import plugins
from bandwise.report.chart import Chart


@pytest.fixture(autouse=True)
def _clean_slate(tmp_path, monkeypatch):
    """An empty folder and nothing registered. Drawing has its own tests, and costs more than all else here."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Chart, "files", lambda chart: (b"", b""))
    yield
    plugins.registered.clear()
    plugins.plugin_files.clear()
