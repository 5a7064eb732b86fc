"""`bandwise export`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bandwise
from bandwise.cli import options
from bandwise.core.errors import InputError
from bandwise.deploy.targets import require_deployable


def export(
    run: Annotated[str, Argument(metavar="RUN", help="A run folder, or FOLDER:NAME for one of its learners.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="A new folder.")],
    learner: Annotated[str | None, Option(metavar="NAME", help="Which one, if the run has several.")] = None,
    training_seed: Annotated[int, Option(help="Which of its training seeds, counted from 0.")] = 0,
    plugins: options.Plugins = None,
    as_json: options.Json = False,
) -> None:
    """Write a trained policy as ONNX, with its description."""
    from bandwise.deploy.folder import DESCRIPTION, read_description

    with options.users_code(plugins):
        folder = bandwise.export(run, out, learner=learner, training_seed=training_seed)
    description = read_description(folder)
    if as_json:
        print(json.dumps({"folder": str(folder)} | description))
        return
    files = ", ".join([*description["files"], DESCRIPTION])
    print(f"Exported {description['policy']['name']} (training seed {training_seed}) to {folder}: {files}")
    print(f"In its run: {description['results']['verdict']}")
    if fixed := description["results"]["fixed_quotas"]:
        print(fixed)
    try:
        require_deployable(description, None, "rrm")
    except InputError as reason:
        print(f"`bandwise control` cannot run it. {reason}")
