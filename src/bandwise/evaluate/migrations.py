"""Bringing the description of an older results folder up to today's format. The folder itself is left as it is."""

import contextlib
from typing import Any

from bandwise.contract.upgrades import scenario_from_format_1

_GOALS_IN_FORMAT_1 = {"slicing": {"steps": "sla_miss"}, "urllc": {"packets": "loss"}, "sharing": {"files": "drop"}}


def from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 judged no slice alone, allowed for no unseen burst, and chose the verdict's learner on the test."""
    kind, result = manifest["request"]["kind"], manifest.get("result")
    # What is missing or damaged is named afterwards, by the check of the whole manifest.
    with contextlib.suppress(AttributeError, KeyError, TypeError):
        scenario_from_format_1(manifest["request"].get("scenario", {}))
        if result is None:
            return manifest
        if kind == "sweep":
            result["left_out"] = {}
        elif kind == "plan":
            result |= {"part": "", "quotas": {}, "fitted": {}, "pattern": None, "hardest_hit": ""}
            result["slices"] = {policy: {} for policy in result["policies"]}
        elif kind == "reproduce":
            for comparison in (each for paper in result.values() for each in paper.values()):
                _comparison_from_format_1(comparison)
        else:
            _comparison_from_format_1(result)
    return manifest


def _comparison_from_format_1(comparison: dict[str, Any]) -> None:
    goals = _GOALS_IN_FORMAT_1.get(comparison["scenario"]["problem"], {})
    comparison |= {"terms": {"goals": goals, "promises": {}, "part": "", "settled": True}, "chosen": None, "harms": {}}
    comparison["capacities"] = None
    scenario_from_format_1(comparison["scenario"])
    for metric in comparison["metrics"].values():
        metric["meaning"] = ""
    for entry in comparison["entries"]:
        entry |= {"bursts": {}, "reasons": {}}
