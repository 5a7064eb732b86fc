"""Scenarios that were stored in an older format of results folder, with the old values of new keys written in."""

from typing import Any


def scenario_from_format_1(table: dict[str, Any]) -> None:
    """In format 1 only `[quotas]` lent PRBs, and no slice had precedence for them."""
    if table.get("problem") == "slicing":
        table.setdefault("inter_slice", "lending" if table.get("quotas") else "isolated")
        for each in table.get("slices", {}).values():
            each.setdefault("scheduling_priority", 1.0)
