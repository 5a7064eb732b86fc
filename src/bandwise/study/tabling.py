"""`tables`: one test episode of one policy, played again and recorded in full."""

from pathlib import Path

import polars as pl

from bandwise.contract.outcome import Outcome
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.core.files import sha256_of
from bandwise.core.workers import computed
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.folder import read_manifest
from bandwise.evaluate.stored import open_run
from bandwise.problems.catalog import find_problem
from bandwise.problems.loading import load_scenario, stored_scenario
from bandwise.study.candidates import OWN, PolicySource, find_candidates
from bandwise.study.finishing import write_table


def tables(
    run: Comparison | str | Path,
    policy: PolicySource = None,
    episode: int = 0,
    *,
    training_seed: int = 0,
    steps: int | None = None,
    out: str | Path | None = None,
) -> dict[str, pl.DataFrame]:
    """The tables "steps", "ues", "packets" and "grants" of a policy on one of a run's test episodes.

    `run` is what `run` or `compare` returned, or its folder. `policy` is a name in it, by default that of its verdict.
    A policy of your own must be given again as it was then. `steps` shortens the episode, and `out` is a folder for
    Parquet files.
    """
    comparison = run if isinstance(run, Comparison) else open_run(run)
    assert comparison.folder
    request = read_manifest(comparison.folder, finished=False)["request"]
    stored = stored_scenario(comparison.scenario)
    if not 0 <= episode < stored.evaluation.episodes:
        raise InputError(f"--episode is {episode}. The test episodes are 0 to {stored.evaluation.episodes - 1}.")
    scenario = load_scenario(stored, {} if steps is None else {"evaluation.steps": steps})
    for file, digest in request["inputs"].items():
        if sha256_of(Path(file)) != digest:
            raise InputError(f"{file} has changed since {comparison.folder} was made. Restore it, or repeat the run.")
    problem, known = find_problem(scenario.problem), {entry.name: entry for entry in comparison.entries}
    entry = known.get(policy if isinstance(policy, str) else comparison.verdict.policy if policy is None else "")
    if entry and entry.method != OWN:
        method, models = problem.methods[entry.method], entry.models
    elif policy is None:
        raise InputError(f"A run folder does not hold the code of {comparison.verdict.policy}. Give it as --policy.")
    elif isinstance(policy, str) and ".py" not in policy:
        advice = "Give the function or object itself." if entry else f"Give one of: {', '.join(known)}."
        raise InputError(f'{comparison.folder} cannot play "{policy}". {advice}')
    else:
        candidate, *_ = find_candidates(problem, [policy])
        method, models = candidate.method, list(candidate.models)
    if not models:
        raise InputError("That is a learner, and tables does not train. Give the policy that it returns.")
    if not 0 <= training_seed < len(models):
        raise InputError(f"--training-seed is {training_seed}. This policy has the seeds 0 to {len(models) - 1}.")
    played = [Episode(request["seed"], "test", episode, recorded=True)]
    (outcome,) = computed(method.play, scenario, models[training_seed], played)
    if not outcome.tables:
        raise InputError(f"The {scenario.problem} problem keeps no such tables. Its run folder has results.parquet.")
    frames = _frames(outcome)
    for name, frame in frames.items() if out else ():
        write_table(Path(out or "") / f"{name}.parquet", frame)
    return frames


def _frames(outcome: Outcome) -> dict[str, pl.DataFrame]:
    labels = {name: pl.Series(texts, dtype=pl.Enum(texts)) for name, texts in outcome.labels.items()}
    return {
        table: pl.DataFrame(
            {name: labels[name].gather(column) if name in labels else column for name, column in columns.items()},
            nan_to_null=True,
        )
        for table, columns in outcome.tables.items()
    }
