"""Scenarios that were stored in an older format of results folder, with the old values of new keys written in."""

import contextlib
from collections.abc import Iterable
from typing import Any

from bandwise.core.errors import InputError
from bandwise.core.units import parse_quantity

_RADIO_IN_FORMAT_1 = {
    "sectors": 1,
    "antenna_rows": 1,
    "angular_spread": False,
    "indoor_share": 0.0,
    "in_cars": False,
    "least_distance": "10 m",
    "wrap_around": False,
    "bursty_neighbours": False,
    "mimo": "fixed",
    "special_symbols": 0,
    "harq_feedback": "any-slot",
    "grants_per_slot": 10_000,
    "average_slots": 100,
    "short_block_loss": "0 dB",
}


def scenario_from_format_1(table: dict[str, Any]) -> None:
    """In format 1 only `[quotas]` lent PRBs, no slice had precedence, and sites were isotropic and heard exactly."""
    if table.get("problem") == "sharing":
        table.setdefault("radio", {}).setdefault("far_cells", "exact")
    if table.get("problem") != "slicing":
        return
    table.setdefault("inter_slice", "lending" if table.get("quotas") else "isolated")
    if table.get("quotas"):
        table["quotas"].setdefault("rule", "ideal")
        table.setdefault("control", {}).setdefault("reports", "ideal")
    cell = table.get("cell", {})
    for each in table.get("slices", {}).values():
        each.setdefault("scheduling_priority", 1.0)
        if "channel" in each:
            each["channel"].setdefault("cqi_table", "256QAM")
    if cell.get("model") == "nr":
        with contextlib.suppress(InputError, KeyError, TypeError):  # the scenario's own checks name any damage
            _radio_from_format_1(cell, table["slices"].values())


def _radio_from_format_1(cell: dict[str, Any], slices: Iterable[dict[str, Any]]) -> None:
    """The spacing alone chose the table of widths, and the BLER target had two values."""
    spacing_hz = parse_quantity(cell["subcarrier_spacing"], "frequency")
    cell |= _RADIO_IN_FORMAT_1 | {"frequency_range": "FR2" if spacing_hz == 120e3 else "FR1"} | cell
    for each in slices:
        deadline_slots = int(parse_quantity(each["deadline"], "time") * spacing_hz / 15 + 1e-9)
        repeats = cell["harq_tries"] > 1 and deadline_slots > cell["harq_slots"]
        each.setdefault("block_error_target", 0.1 if repeats else 0.001)
