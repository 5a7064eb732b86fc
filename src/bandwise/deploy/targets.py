"""What each kind of gNB honours, and the refusal of a policy that needs more."""

from collections.abc import Mapping
from typing import Any

from bandwise.core.errors import InputError, suggest

FORMATS = ("rrm", "ccc", "rc", "plain")
HOLD_REPORTS = 3
"""Bad reports in a row that are answered with the last quotas, before the fallback takes over."""
_SRSRAN_MOST_UPDATES = 16


def require_deployable(description: Mapping[str, Any], target: str | None, form: str) -> str:
    """Raise unless `target` can run this policy, sent in this form. Returns it, by default the one trained for."""
    if (problem := description["problem"]) != "slicing":
        raise InputError(
            f"This is a {problem} policy, and only slicing policies set quotas. Run its graph inside the scheduler, "
            "as its export.json says."
        )
    settings = description["settings"]
    if settings["kind"] == "slot":
        raise InputError(
            "This policy is a scheduler, and sets no quotas. Run its graphs inside the gNB, as its export.json says, "
            "or train one that does with `bandwise run slicing-oran`."
        )
    _require_standard(settings)
    # Here, since the command line's help needs this file and no NumPy.
    from bandwise.problems.slicing.stacks import SRSRAN_NAMES, STACKS

    if target not in (None, *STACKS):
        raise InputError(f'"{target}" is not a target. {suggest(str(target), STACKS)}')
    # The CCC form is srsRAN's own, so its limits hold whatever the target is called.
    target = target or ("srsran" if form == "ccc" else str(settings["quotas"]["target"]))
    if form == "ccc" or target in SRSRAN_NAMES:
        _require_srsran(settings, form)
    return target


def _require_standard(settings: Mapping[str, Any]) -> None:
    flaws = {}
    if settings["observations"] != "standard":
        flaws["reads reports that no gNB sends"] = "--set control.observations=standard"
    if not settings["quotas"]:
        flaws["gives out PRBs, not whole-percent quotas"] = "--set quotas.headroom=10 --set borrowing=false"
    if flaws:
        raise InputError(
            f"This policy {' and '.join(flaws)}. Train one with `bandwise run slicing-oran`, or repeat your own run "
            f"with {' '.join(flaws.values())}, and export that."
        )


def _require_srsran(settings: Mapping[str, Any], form: str) -> None:
    if form == "rc":
        raise InputError("srsRAN applies E2SM-RC ratios to one UE's grants, not to slices. Give --format ccc.")
    if settings["quotas"]["dedicated"]:
        raise InputError(
            "This policy was trained with dedicated ratios, which srsRAN ignores. "
            "Train it again with --set quotas.target=srsran --set quotas.dedicated=0."
        )
    if form == "ccc" and 0 in settings["least"]:
        raise InputError(
            "srsRAN's CCC needs a minimum of 1% or more. Train again with min_share = 0.01 or more for each slice."
        )
    if len(settings["slices"]) > _SRSRAN_MOST_UPDATES:
        raise InputError(f"srsRAN takes {_SRSRAN_MOST_UPDATES} slices in a request at most. Train with fewer slices.")
