"""`bandwise tables`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bandwise
from bandwise.cli import options


def tables(
    folder: Annotated[Path, Argument(help="A folder that run or compare wrote.")],
    policy: Annotated[str | None, Option(help="A policy of that run; by default, that of its verdict.")] = None,
    episode: Annotated[int, Option(help="The test episode, from 0.")] = 0,
    training_seed: Annotated[int, Option(help="Which of a learner's models, from 0.")] = 0,
    steps: options.Steps = None,
    plugins: options.Plugins = None,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="By default, one inside the run folder.")] = None,
) -> None:
    """Write one test episode in full: tables by step, UE, packet and grant."""
    name = re.sub(r"[^\w=-]+", "_", policy or "verdict")[-80:]
    out = out or folder / "episodes" / f"{name}-seed{training_seed}-episode{episode}"
    with options.users_code(plugins):
        frames = bandwise.tables(folder, policy, episode, training_seed=training_seed, steps=steps, out=out)
    for name, frame in frames.items():
        print(f"{out / name}.parquet: {len(frame):,} rows")
