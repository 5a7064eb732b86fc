"""`export`: a trained policy as ONNX, with its description."""

import dataclasses
import math
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from bandwise.contract.export import Export
from bandwise.contract.scenario import Scenario
from bandwise.core.arrays import Array
from bandwise.core.episodes import episodes
from bandwise.core.errors import InputError
from bandwise.core.progress import note
from bandwise.core.settings import FileSettings
from bandwise.deploy.folder import write_export
from bandwise.deploy.graphs import describe, to_onnx
from bandwise.deploy.ocudu.quotas import socket_yaml
from bandwise.deploy.runtime import RUNTIME, runtime_archive
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.folder import read_manifest
from bandwise.evaluate.stored import open_fitted
from bandwise.problems.catalog import find_problem
from bandwise.problems.loading import stored_scenario
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.study.fixed_quotas import as_yaml, fixed_quotas, quotas_of

_RECORDED_EPISODES = 8
GNB_SETTINGS = "gnb.yaml"


def export(run: str | Path, out: str | Path, *, learner: str | None = None, training_seed: int = 0) -> Path:
    """Write the learner of a run or a plan to the new folder `out`, and return that folder.

    If the run has several learners, name one as `learner` or in `RUN:NAME`. `training_seed` counts from 0. The
    default is the first, not the best: choosing by test results would make those results too good.
    """
    comparison, entry = _chosen(str(run), learner)
    if not 0 <= training_seed < len(entry.models):
        raise InputError(
            f"--training-seed is {training_seed}. {entry.name} has the seeds 0 to {len(entry.models) - 1}."
        )
    assert comparison.folder
    scenario, manifest = stored_scenario(comparison.scenario), read_manifest(comparison.folder, finished=False)
    rules = {each.name: each for each in comparison.entries if each.role == "rule"}
    problem, rule_models = find_problem(scenario.problem), {name: each.models[0] for name, each in rules.items()}
    exported = problem.export(scenario, entry.method, entry.models[training_seed], rule_models)
    seen = _training_inputs(exported, scenario, manifest["request"]["seed"])
    description = {
        "bandwise": metadata.version("bandwise"),
        "problem": scenario.problem,
        "policy": {"name": entry.method, "summary": entry.summary, "training_seed": training_seed},
        "trained_by": manifest["command"],
        "usage": exported.usage,
        "fallback": {"name": exported.fallback, "summary": problem.methods[exported.fallback].summary},
        "results": _results(comparison, entry, training_seed),
        "graphs": {f"{name}.onnx": describe(graph, seen) for name, graph in exported.graphs.items()},
        "settings": exported.settings,
        "scenario": comparison.scenario,
    }
    files = {f"{name}.onnx": to_onnx(name, graph) for name, graph in exported.graphs.items()}
    sets_quotas = problem.name == "slicing" and not problem.methods[entry.method].in_the_slot
    if sets_quotas and isinstance(scenario, SlicingScenario) and scenario.on_srsran:
        quotas = quotas_of(scenario, np.array(exported.settings["fallback_shares"]))
        files[GNB_SETTINGS] = (socket_yaml(scenario.step_s) + as_yaml(scenario, quotas)).encode()
    write_export(Path(out), description, files | ({RUNTIME: runtime_archive()} if sets_quotas else {}))
    return Path(out)


def _chosen(run: str, learner: str | None) -> tuple[Comparison, Entry]:
    folder, _, named = run.rpartition(":")
    if Path(run).is_dir() or not (folder and Path(folder).is_dir()):
        folder, named = run, ""
    if named and learner and named != learner:
        raise InputError(f"{run} names {named}, but --learner names {learner}. Give one of them.")
    return open_fitted(folder, learner or named)


def _training_inputs(exported: Export, scenario: Scenario, seed: int) -> dict[str, Array]:
    gone = [
        table.file for _, table in scenario.tables() if isinstance(table, FileSettings) and not table.file.is_file()
    ]
    if gone and exported.graphs:
        note(f"{gone[0]} is gone, so the description will have no training ranges.")
    return dict(exported.record(episodes(seed, "train", _RECORDED_EPISODES))) if exported.graphs and not gone else {}


def _results(comparison: Comparison, entry: Entry, training_seed: int) -> dict[str, Any]:
    """The run's own figures, and those of the exported seed alone."""
    own = dataclasses.replace(entry, models=[entry.models[training_seed]], samples=[entry.samples[training_seed]])
    run = comparison.to_json()
    return {
        "verdict": comparison.verdict.sentence,
        "fixed_quotas": fixed_quotas(comparison),
        "this_seed": {name: each.to_json() for name, each in own.estimates.items() if not math.isnan(each.mean)},
        "policies": {
            policy: {name: metrics[name] for name in comparison.columns if name in metrics}
            for policy, metrics in run["policies"].items()
        },
        "notes": run["notes"],
    }
