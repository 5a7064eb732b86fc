"""Slices and operators in a result: which fails most and when, and what quota each had."""

import math
from collections.abc import Mapping

import numpy as np

from bandwise.contract.palette import clock_text
from bandwise.core.words import first_few
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.display import Cell, value_text
from bandwise.evaluate.entries import Entry


def hardest_hit(entry: Entry, limits: Mapping[str, float], counted: str, timed_by: str) -> str:
    """The part whose failures are highest against its limit, by metrics such as `loss.video`, and when it fails most.

    The hours are those of the metric `timed_by`, whose tallies name the parts in their order.
    """
    shares = {name: mean for name in limits if not math.isnan(mean := entry.means.get(name, math.nan))}
    if not shares:
        return ""
    worst = max(shares, key=lambda name: shares[name] / max(limits[name], 1e-12))
    if not shares[worst]:
        return f"No one, in this test: under {entry.name}, no {counted} failed."
    part = worst.partition(".")[2]
    order = [name.partition(".")[2] for name in entry.samples[0].tallies if name.startswith(f"{timed_by}.")]
    share = value_text(shares[worst], "%")
    return f"{part}: under {entry.name}, {share} of its {counted} fail.{_peak(entry, order.index(part))}"


def _peak(entry: Entry, part: int) -> str:
    sums = {name: np.sum([each.sums[name] for each in entry.samples], axis=0) for name in entry.samples[0].sums}
    if "hourly_missed" in sums:
        missed = sums["hourly_missed"][:, part]
        trials = np.broadcast_to(sums["hourly_steps"].T, sums["hourly_missed"].T.shape)[part]
    elif "cell_missed" in sums:
        missed, trials = sums["cell_missed"]
    else:
        return ""
    shares = missed / np.maximum(trials, 1e-300)
    at = int(shares.argmax())
    if not shares[at] or np.count_nonzero(trials) < 2:
        return ""
    if "cell_missed" in sums:
        return f" Over all slices, cell {at + 1} fails most, in {value_text(shares[at], '%')} of its steps."
    if len(hours := np.flatnonzero(np.isclose(shares, shares[at]))) > 1:
        return f" Its worst hours start at {first_few([clock_text(3600.0 * each) for each in hours], ', ')}."
    return f" Its worst hour is {clock_text(3600 * at)} to {clock_text(3600 * (at + 1))}."


def quota_rows(comparison: Comparison) -> list[list[Cell]]:
    """Headings, then each policy's minimum quotas. Empty if no policy has any."""
    rows: list[list[Cell]] = [
        [entry.name, quota_text(own)] for entry in comparison.ranking if any((own := quotas_of(entry)).values())
    ]
    return [["Policy", "Minimum quotas in PRBs (means, where they move)"], *rows] if rows else []


def quotas_of(entry: Entry) -> dict[str, float]:
    """By slice."""
    return {name.removeprefix("quota."): mean for name, mean in entry.means.items() if name.startswith("quota.")}


def quota_text(quotas: Mapping[str, float]) -> str:
    """Such as "embb 30, urllc 21"."""
    return ", ".join(f"{part} {round(prbs, 1):g}" for part, prbs in quotas.items())
