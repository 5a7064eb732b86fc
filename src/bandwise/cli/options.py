"""The arguments that several commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bandwise.core.errors import InputError
from bandwise.core.plugins import load_plugins
from bandwise.envs.registration import register_environments

INTERRUPTED = 130
"""The exit code after Ctrl-C."""

Pairs = list[str] | None
Plmn = Annotated[str, Option(metavar="MCCMNC", help="The operator's code.")]
Snssai = Annotated[Pairs, Option(metavar="SLICE=SST[:SD]", help="A slice's identity. Repeatable.")]
ScenarioName = Annotated[str, Argument(metavar="[SCENARIO]", help="A TOML file, or a name from `bandwise scenarios`.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one scenario key. Repeat it for more.")
]
Learners = Annotated[
    list[str] | None, Option("--learner", metavar="NAME", help="Train this: a name, or file.py:fit. Repeatable.")
]
Policies = Annotated[
    list[str] | None,
    Option(
        "--policy",
        metavar="POLICY",
        help="A baseline's name, a run folder, or file.py:Name. NAME= before it names its row. Repeatable.",
    ),
]
Plugins = Annotated[
    list[Path] | None,
    Option(
        "--plugin", metavar="FILE.py", help="Run this first, for the problems, schedulers, rewards or traffic in it."
    ),
]
Seed = Annotated[int, Option(help="Decides all traffic, fading and training.")]
Episodes = Annotated[int | None, Option(help="Test episodes.")]
Steps = Annotated[int | None, Option(help="Steps in a test episode.")]
Jobs = Annotated[int | None, Option(help="Cores to use; all by default. Results do not depend on it.")]
Out = Annotated[Path | None, Option(metavar="FOLDER", help="The results folder; a new one under runs/ by default.")]
Goal = Annotated[
    float | None,
    Option(metavar="SHARE", help="Also answer whether loss, drops or SLA violations are under this share."),
]
Of = Annotated[
    str | None, Option("--of", metavar="steps|packets", help="What the goal counts. In slicing the default is steps.")
]
Time = Annotated[str | None, Option(metavar="COLUMN", help="The times: a name, or a number from 1.")]
Where = Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Keep these rows. Repeatable.")]
TimeFormat = Annotated[str | None, Option(metavar="FORMAT", help='Such as "%d/%m/%Y %H:%M".')]
TimeUnit = Annotated[str | None, Option(metavar="UNIT", help="Of numeric times or intervals, such as ms.")]
Separator = Annotated[str | None, Option(metavar="CHARACTER", help='Or "tab" or "space".')]
Decimal = Annotated[str | None, Option(metavar="MARK", help='"." or ",", where 1,234 could be either.')]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]
Missing = Annotated[list[str] | None, Option(metavar="MARK", help="Also means no value. Repeatable.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


@contextmanager
def users_code(plugins: list[Path] | None) -> Iterator[None]:
    """Load the plug-ins. Inside the block, what users' code prints goes to stderr, so that `--json` stays JSON."""
    with redirect_stdout(sys.stderr):
        if plugins:
            register_environments()
            load_plugins(*plugins)
        yield


def by_key(option: str, pairs: Pairs) -> dict[str, str]:
    """The values of a repeated option."""
    found = {}
    for pair in pairs or ():
        key, _, value = (part.strip() for part in pair.partition("="))
        if not (key and value) or key in found:
            raise InputError(f'{option} "{pair}" is not KEY=VALUE. Give each key once.')
        found[key] = value
    return found
