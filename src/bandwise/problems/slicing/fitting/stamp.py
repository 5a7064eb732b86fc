"""What a model remembers of the scenario it was fitted on, so that it can refuse one that it does not fit."""

from typing import Any

from bandwise.contract.method import Model
from bandwise.core.errors import InputError
from bandwise.problems.slicing.scenario import SlicingScenario


def stamp(scenario: SlicingScenario) -> dict[str, Any]:
    """Entries for `Model.settings`."""
    return {
        "slices": list(scenario.slices),
        "control.observations": scenario.control.observations,
        "step": scenario.step_s,
        "shares": f"{scenario.shares.total} {'percent' if scenario.quotas else 'blocks'}",
    }


def require_fit(scenario: SlicingScenario, model: Model, same_width: bool) -> None:
    """Raise unless the model's inputs and outputs mean the same here. Only a list of splits needs the same width."""
    for key, value in stamp(scenario).items():
        if model.settings[key] != value and (same_width or key != "shares"):
            raise InputError(
                f"This policy was fitted with {key} = {model.settings[key]}, but the scenario has {value}. "
                "Use the scenario.toml in its run folder, with --set cell.blocks=N for a plan's answer, or train again."
            )
