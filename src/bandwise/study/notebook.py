"""`figures`: a result's figures, to show, restyle or save."""

from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from bandwise.core.errors import InputError
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.stored import open_run
from bandwise.study.reporting import open_report
from bandwise.study.sweeps.page import sweep_page
from bandwise.study.sweeps.result import Sweep

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _Result(Protocol):
    @property
    def folder(self) -> Path | None: ...


def figures(result: _Result | str | Path) -> dict[str, Figure]:
    """The Matplotlib figures of a result, or of its folder, by the names that they have in its `figures/`."""
    folder = result if isinstance(result, str | Path) else result.folder
    if folder is None:
        raise InputError("This result has no folder. Give one that `run`, `compare` or `sweep` returned.")
    names = zip(open_run(folder).entries, result.entries, strict=True) if isinstance(result, Comparison) else ()
    rename = {old.name: new.name for old, new in names if old.name != new.name}
    page = sweep_page(result) if isinstance(result, Sweep) else open_report(folder, rename)
    return {name: chart.figure() for name, chart in page.charts.items()}
