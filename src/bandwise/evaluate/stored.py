"""A comparison as a run folder holds it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bandwise.contract.method import Model
from bandwise.contract.outcome import Metric
from bandwise.core.errors import InputError
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.folder import MANIFEST, Arrays, read_arrays, read_manifest
from bandwise.evaluate.goals import Terms
from bandwise.evaluate.samples import Sample, section


def model_file(place: int, replica: int) -> str:
    """Checkpoints are named by a policy's place in the list, so that no user's text becomes a path."""
    return f"models/policy{place}-seed{replica}"


def sample_file(place: int, replica: int) -> str:
    """Where a model's test results are kept."""
    return f"samples/policy{place}-seed{replica}"


def model_from_arrays(arrays: Arrays) -> Model:
    """A stored model."""
    return Model(section(arrays, "arrays"), json.loads(str(arrays["settings"])), section(arrays, "curve"))


def restore_comparison(path: Path, described: Mapping[str, Any]) -> Comparison:
    """The comparison whose checkpoints are under `path`."""
    metrics = {name: Metric(**fields) for name, fields in described["metrics"].items()}
    entries = []
    for place, each in enumerate(described["entries"]):
        seeds = range(each["seeds"])
        models = [model_from_arrays(read_arrays(path / f"{model_file(place, seed)}.npz")) for seed in seeds]
        samples = [Sample.from_arrays(read_arrays(path / f"{sample_file(place, seed)}.npz")) for seed in seeds]
        named = each["name"], each["method"], each["role"], each["summary"]
        entries.append(Entry(*named, metrics, models, samples, each["bursts"], each["reasons"]))
    columns, failing, notes = (described[key] for key in ("columns", "failing", "notes"))
    terms = Terms(**described["terms"])
    return Comparison(described["scenario"], entries, columns, failing, notes, terms, described["chosen"], path)


def open_run(folder: str | Path) -> Comparison:
    """Read what `run` or `compare` wrote. No code is run, and no input file is needed."""
    path = Path(folder)
    manifest = read_manifest(path, kinds=("run", "compare"))
    try:
        return restore_comparison(path, manifest["result"])
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path / MANIFEST} is damaged ({error!r}). Restore it, or repeat the run.") from error


def model_to_arrays(model: Model) -> Arrays:
    return {
        "settings": np.array(json.dumps(dict(model.settings))),
        **{f"arrays/{name}": np.asarray(array) for name, array in model.arrays.items()},
        **{f"curve/{name}": np.asarray(column) for name, column in model.curve.items()},
    }
