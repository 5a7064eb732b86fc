"""`bandwise report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import bandwise


def report(folder: Annotated[Path, Argument(help="A folder that another command wrote.")]) -> None:
    """Rebuild a results folder's page, figures and tables, without simulating."""
    print(f"Report: {bandwise.write_report(folder)}")
