"""The cell's width as something to search over."""

import bisect
import math

from bandwise.problems.slicing.radios import NrCell
from bandwise.problems.slicing.scenario import SlicingScenario

_WALLS_SPACING, _LENDING_SPACING, _QUOTAS_SPACING = 2.0, 3.0, 1.5  # between the widths that are labelled
_MOST_PAPER_WIDENING = 10


class CellWidth:
    """See `contract.spectrum.Spectrum`."""

    fixed_rule = "static"

    def blocks(self, scenario: SlicingScenario) -> tuple[int, int, int]:
        cell, own = scenario.cell, scenario.cell.total_prbs
        most = cell.most_prbs if isinstance(cell, NrCell) else min(_MOST_PAPER_WIDENING * own, cell.most_prbs)
        rates = any(each.guaranteed_rate_bps for each in scenario.slices.values())
        widths = range(scenario.least_prbs, own if rates else 0)
        too_narrow = bisect.bisect_left(widths, True, key=lambda prbs: not _resized(scenario, prbs).floor_mistakes())
        return scenario.least_prbs + too_narrow, own, most

    def block_hz(self, scenario: SlicingScenario) -> float:
        return scenario.cell.block_hz

    def with_blocks(self, scenario: SlicingScenario, blocks: int) -> SlicingScenario:
        """A slice's need hardly depends on the cell's width, so nearby widths share one set of labels."""
        least, own, most = self.blocks(scenario)
        spacing = (
            _QUOTAS_SPACING
            if scenario.quotas or scenario.borrowing
            else _LENDING_SPACING
            if scenario.lends
            else _WALLS_SPACING
        )
        anchor = round(own * spacing ** round(math.log(blocks / own, spacing)))
        training = scenario.training.model_copy(update={"label_blocks": min(max(anchor, least), most)})
        return _resized(scenario, blocks).model_copy(update={"training": training})

    def channel_hz(self, scenario: SlicingScenario, blocks: int) -> float | None:
        return next((mhz * 1e6 for mhz, held in scenario.cell.channels.items() if held >= blocks), None)


def _resized(scenario: SlicingScenario, prbs: int) -> SlicingScenario:
    return scenario.model_copy(update={"cell": scenario.cell.model_copy(update={"blocks": prbs})})
