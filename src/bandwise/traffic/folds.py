"""The same scenario with another third of its measured files held out."""

from typing import Any

from bandwise.core.errors import InputError
from bandwise.core.settings import FileSettings, Settings
from bandwise.traffic.holdout import THIRDS, Holdout, thirds_held_out
from bandwise.traffic.profiles import MeasuredProfile


def holdouts(scenario: Settings) -> set[Holdout]:
    """The holdout of each measured file."""
    return {table.holdout for _, table in scenario.tables() if hasattr(table, "holdout")}


def holding_out[S: Settings](table: S, holdout: Holdout) -> S:
    """A copy with this holdout in every measured file. Each profile keeps its scale, so the traffic stays the same."""
    update: dict[str, Any] = {}
    for name, value in table:
        if isinstance(value, Settings):
            update[name] = holding_out(value, holdout)
        elif isinstance(value, dict) and all(isinstance(each, Settings) for each in value.values()):
            update[name] = {key: holding_out(each, holdout) for key, each in value.items()}
    if hasattr(table, "holdout"):
        update["holdout"] = holdout
    if isinstance(table, MeasuredProfile):
        update["mean"] = table.training_mean()
    return table.model_copy(update=update)


def folds_of[S: Settings](scenario: S) -> list[S]:
    """The scenario with each third held out in turn. Only itself if it sets a holdout, or a third is empty."""
    if holdouts(scenario) != {"interleaved"}:
        return [scenario]
    folds = [holding_out(scenario, third) for third in THIRDS]
    return folds if all(map(_readable, folds)) else [scenario]


def training_thirds[S: Settings](scenario: S) -> dict[int, S]:
    """For each training third, a scenario that trains on that third alone. Folds can share the work on these.

    If the training rows are not whole thirds, the result is `{0: scenario}`.
    """
    found = {thirds_held_out(each) for each in holdouts(scenario)}
    if len(found) != 1 or not (held_out := found.pop()):
        return {0: scenario}
    others = {1: (2, 3), 2: (1, 3), 3: (1, 2)}
    return {third: holding_out(scenario, others[third]) for third in THIRDS if third not in held_out}  # type: ignore[arg-type]


def _readable(scenario: Settings) -> bool:
    try:
        for _, table in scenario.tables():
            if isinstance(table, FileSettings):
                table.read()
    except InputError:
        return False
    return True
