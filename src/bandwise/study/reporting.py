"""`report`: the page, figures and tables of any results folder, from that folder alone."""

import importlib
from collections.abc import Mapping
from pathlib import Path

from bandwise.core.errors import InputError
from bandwise.evaluate.folder import MANIFEST, read_manifest
from bandwise.report.page import PAGE_FILE, Page

# For each kind of folder, the module whose `page_of(folder)` reads it.
_READERS = {
    "fleet": "study.fleet.page",
    "plan": "study.planning.page",
    "run": "study.comparison_page",
    "compare": "study.comparison_page",
    "reproduce": "papers.page",
    "sweep": "study.sweeps.page",
}


def open_report(folder: str | Path, rename: Mapping[str, str] | None = None) -> Page:
    """A folder's report, not yet drawn: `open_report(folder).charts["headline"].figure()` is a Matplotlib figure."""
    path = Path(folder)
    kind = read_manifest(path)["request"]["kind"]
    if kind not in _READERS:
        raise InputError(f"{path} was written by `{kind}`, which has no report. Give another folder.")
    if rename and kind not in ("run", "compare"):
        raise InputError(f"The rows of a `{kind}` are named as it is made. Repeat it with --policy NAME=POLICY.")
    try:
        page: Page = importlib.import_module(f"bandwise.{_READERS[kind]}").page_of(path, *[rename] * bool(rename))
    except (KeyError, TypeError) as error:
        raise InputError(f"{path / MANIFEST} is damaged ({error!r}). Restore it, or repeat the run.") from error
    return page


def write_report(folder: str | Path, rename: Mapping[str, str] | None = None) -> Path:
    """Write a folder's `report.html`, `figures/` and `tables/` anew. Nothing is simulated, and no stored code runs.

    For a `run` or a `compare`, `rename` gives policies other names in them: `{"gnb": "Today"}`.
    """
    return open_report(folder, rename).write(Path(folder))


def ensure_report(folder: Path) -> None:
    """Write the report of a finished folder, unless it has one."""
    if not (folder / PAGE_FILE).exists():
        write_report(folder)
