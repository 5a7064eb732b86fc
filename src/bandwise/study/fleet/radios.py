"""The simulated cell that stands for a measured one. Only its PRBs and a shift of all its SINRs are its own."""

import math
from collections.abc import Mapping
from typing import NamedTuple, cast

from bandwise.core.errors import InputError
from bandwise.phy.nr import MOST_PRBS
from bandwise.problems.loading import ScenarioSource, changed, load_scenario
from bandwise.problems.slicing.radios import NrCell
from bandwise.problems.slicing.scenario import Slice, SlicingScenario
from bandwise.traffic.models import Ftp

LTE_PRBS = {1.4: 6, 3.0: 15, 5.0: 25, 10.0: 50, 15.0: 75, 20.0: 100}
"""By channel width in MHz (TS 36.101, Table 5.6-1)."""
_NR_USUAL_MHZ = (10, 20, 40, 60, 80, 100, 200, 400)
_PLAIN_TRAFFIC = {"data": {"users": 20, "best_effort": True, "traffic": {"model": "ftp", "rate": "10 Mbit/s"}}}
_FILE_S = 0.02  # of the whole cell. Longer files give the same means, but take longer to settle.


class Radio(NamedTuple):
    """What is fitted."""

    prbs: int
    loss_db: float


class Template(NamedTuple):
    """What all the cells share: the rest of the radio, and the kind of traffic."""

    scenario: SlicingScenario
    lte: bool
    plain: bool
    """Whether its traffic is file downloads, since the user gave no slices."""

    @property
    def cell(self) -> NrCell:
        """The scenario's."""
        return cast(NrCell, self.scenario.cell)

    @property
    def usual_prbs(self) -> list[int]:
        """The widths among which the fit chooses, where none is stated."""
        if self.lte:
            return list(LTE_PRBS.values())
        return sorted({self.cell.total_prbs, *(n for mhz, n in self.cell.channels.items() if mhz in _NR_USUAL_MHZ)})

    def prbs_in(self, mhz: float) -> int:
        """0 if that is no channel. Past 20 MHz, LTE's aggregated carriers count as one."""
        if not self.lte:
            return self.cell.channels.get(mhz, 0)
        return LTE_PRBS.get(mhz) or (round(5 * mhz) if mhz % 5 == 0 and 0 < 5 * mhz <= MOST_PRBS else 0)

    def check_with(self, slices: Mapping[str, Slice]) -> None:
        """Raise if the cell cannot also have these slices."""
        changed(self.scenario.model_copy(update={"slices": self.scenario.slices | dict(slices)}), {})

    def at(self, radio: Radio, rate_bps: float, capacity_bps: float) -> SlicingScenario:
        """The cell with a radio and a downlink rate. Its capacity need only be about right."""
        keys = {"blocks": radio.prbs, "implementation_loss_db": self.cell.implementation_loss_db + radio.loss_db}
        slices, factor = {}, rate_bps / downlink_bps(self.scenario.slices)
        for name, each in self.scenario.slices.items():
            files = (
                {
                    "traffic": cast(Ftp, each.traffic).model_copy(
                        update={"size_bits": 8.0 * math.ceil(_FILE_S * capacity_bps / 8)}
                    )
                }
                if self.plain
                else {}
            )
            slices[name] = each.model_copy(update={"traffic_scale": each.traffic_scale * factor} | files)
        return self.scenario.model_copy(update={"cell": self.cell.model_copy(update=keys), "slices": slices})


def downlink_bps(slices: dict[str, Slice]) -> float:
    """Their mean rate."""
    return sum(each.load[1] for each in slices.values() if not each.uplink)


def steady_slices(source: ScenarioSource, option: str) -> tuple[SlicingScenario, dict[str, Slice]]:
    """A user's scenario, and its slices at their mean rates in every hour."""
    scenario = load_scenario(source)
    if not (
        isinstance(scenario, SlicingScenario) and isinstance(scenario.cell, NrCell) and scenario.objective == "sla"
    ):
        raise InputError(f"{option} needs the slices of an NR cell. Start from `bandwise scenarios slicing`.")
    if full := [name for name, each in scenario.slices.items() if each.full_buffer]:
        raise InputError(f"{option}: {full[0]} has full buffers, so it has no volume. Give its traffic a rate.")
    return scenario, {
        name: each.model_copy(
            update={
                "traffic": each.offered,
                "profile": None,
                "traffic_scale": each.traffic_scale * scenario.traffic_scale,
            }
        )
        for name, each in scenario.slices.items()
    }


def template_of(source: ScenarioSource | None, lte: bool) -> Template:
    """One cell of the user's scenario or, without one, a calibrated cell with two layers."""
    given = load_scenario("slicing", {"slices": _PLAIN_TRAFFIC, "cell.layers": 2}) if source is None else source
    scenario, slices = steady_slices(given, "--scenario")
    if not downlink_bps(slices):
        raise InputError("--scenario has no downlink slice, and the counters are the downlink's. Add one.")
    alone = {"slices": slices, "traffic_scale": 1.0, "cells": 1, "hot_spots": {}, "attachment_offsets": {}}
    as_lte = {"cell.subcarrier_spacing": "15 kHz", "cell.blocks": max(LTE_PRBS.values())}
    return Template(changed(scenario.model_copy(update=alone), as_lte if lte else {}), lte, source is None)
