"""The files that close a run folder."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from bandwise.core.files import replacing
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.folder import Folder
from bandwise.study.request import Request

if TYPE_CHECKING:
    import polars as pl


_LIBRARIES = ("polars", "matplotlib.figure", "matplotlib.backends.backend_pdf", "fontTools.subset")


def load_libraries() -> None:
    """Import what writes tables and figures. A core does this while the others still simulate."""
    for name in _LIBRARIES:
        importlib.import_module(name)


def finish_run(request: Request, comparison: Comparison, folder: Folder) -> None:
    """Add the scenario and the tables to a folder that holds the checkpoints, and mark it as done."""
    request.write_scenario(folder)
    write_table(folder.path / "summary.parquet", comparison.table())
    write_table(folder.path / "results.parquet", comparison.episode_table())
    folder.finish(comparison.describe())


def write_table(path: Path, table: pl.DataFrame) -> None:
    """Store a table as Parquet."""
    with replacing(path) as file:
        table.write_parquet(file)
