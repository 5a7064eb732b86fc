"""`bandwise report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bandwise
from bandwise.core.errors import InputError


def report(
    folder: Annotated[Path, Argument(help="A folder that another command wrote.")],
    rename: Annotated[
        list[str] | None, Option(metavar="NAME=POLICY", help="Show a policy under this name. Repeatable.")
    ] = None,
) -> None:
    """Rebuild a results folder's page, figures and tables, without simulating."""
    pairs = [each.partition("=") for each in rename or ()]
    if not all(policy for _, _, policy in pairs):
        raise InputError("--rename is not NAME=POLICY. Write, for example, --rename Today=gnb.")
    print(f"Report: {bandwise.write_report(folder, {policy: name for name, _, policy in pairs})}")
