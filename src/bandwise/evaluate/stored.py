"""A comparison as a run folder holds it."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bandwise.contract.method import Model
from bandwise.contract.outcome import Metric
from bandwise.core.errors import InputError
from bandwise.evaluate.capacities import Capacities
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.floods import Harm
from bandwise.evaluate.folder import MANIFEST, Arrays, read_arrays, read_manifest
from bandwise.evaluate.goals import Terms
from bandwise.evaluate.samples import Sample, section
from bandwise.evaluate.verdict import LEARNED


def model_file(place: int, replica: int) -> str:
    """Checkpoints are named by a policy's place in the list, so that no user's text becomes a path."""
    return f"models/policy{place}-seed{replica}"


def sample_file(place: int, replica: int) -> str:
    """Where a model's test results are kept."""
    return f"samples/policy{place}-seed{replica}"


def model_from_arrays(arrays: Arrays) -> Model:
    """A stored model."""
    return Model(section(arrays, "arrays"), json.loads(str(arrays["settings"])), section(arrays, "curve"))


def restore_comparison(path: Path, described: Mapping[str, Any], fitted_in: Path | None = None) -> Comparison:
    """The comparison whose checkpoints are under `path`, though its models may have been `fitted_in` another folder."""
    metrics = {name: Metric(**fields) for name, fields in described["metrics"].items()}
    entries = []
    for place, each in enumerate(described["entries"]):
        seeds = range(each["seeds"])
        models = [
            model_from_arrays(read_arrays((fitted_in or path) / f"{model_file(place, seed)}.npz")) for seed in seeds
        ]
        samples = [Sample.from_arrays(read_arrays(path / f"{sample_file(place, seed)}.npz")) for seed in seeds]
        named = each["name"], each["method"], each["role"], each["summary"]
        entries.append(Entry(*named, metrics, models, samples, each["bursts"], each["reasons"]))
    columns, failing, notes = (described[key] for key in ("columns", "failing", "notes"))
    terms = Terms(**described["terms"])
    harms = {policy: [Harm(**each) for each in own] for policy, own in described["harms"].items()}
    capacities = described["capacities"] and Capacities.from_json(described["capacities"])
    return Comparison(
        described["scenario"], entries, columns, failing, notes, terms, described["chosen"], path, harms, capacities
    )


def open_run(folder: str | Path) -> Comparison:
    """Read what `run` or `compare` wrote. No code is run, and no input file is needed."""
    path = Path(folder)
    manifest = read_manifest(path, kinds=("run", "compare"))
    try:
        return restore_comparison(path, manifest["result"])
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path / MANIFEST} is damaged ({error!r}). Restore it, or repeat the run.") from error


def open_fitted(folder: str | Path, policy: str = "") -> tuple[Comparison, Entry]:
    """A policy of a run, by default its only learner; or of a plan, as it was fitted at its answer."""
    path = Path(folder)
    manifest = read_manifest(path, kinds=("run", "compare", "plan"))
    if manifest["request"]["kind"] != "plan":
        run = open_run(path)
        return run, run[policy or _only_learner(path, {each.name: each.role for each in run.entries})]
    fitted, roles = manifest["result"]["fitted"], manifest["result"]["roles"]
    policy = policy or _only_learner(path, roles)
    if policy not in fitted:
        advice = f"It has: {', '.join(fitted)}." if fitted else "Train one with `bandwise run`."
        raise InputError(f'{path} holds no fitted "{policy}" that meets the goal. {advice}')
    samples, models = (path.joinpath(*fitted[policy][key]) for key in ("tested_in", "fitted_in"))
    found = dataclasses.replace(restore_comparison(samples, fitted[policy]["comparison"], models), folder=path)
    return found, found[policy]


def _only_learner(path: Path, roles: Mapping[str, str]) -> str:
    learners = [name for name, role in roles.items() if role in LEARNED]
    if len(learners) != 1:
        names = ", ".join(learners or roles)
        raise InputError(f"{path} holds {len(learners)} learners. Write {path}:NAME with one of: {names}.")
    return learners[0]


def model_to_arrays(model: Model) -> Arrays:
    return {
        "settings": np.array(json.dumps(dict(model.settings))),
        **{f"arrays/{name}": np.asarray(array) for name, array in model.arrays.items()},
        **{f"curve/{name}": np.asarray(column) for name, column in model.curve.items()},
    }
