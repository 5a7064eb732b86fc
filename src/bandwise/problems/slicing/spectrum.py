"""The cell's width as something to search over."""

import math

from bandwise.problems.slicing.radios import NrCell
from bandwise.problems.slicing.scenario import SlicingScenario

_LABEL_SPACING, _LENDING_LABEL_SPACING = 2.0, 1.5
_MOST_PAPER_WIDENING = 10


class CellWidth:
    """See `contract.spectrum.Spectrum`."""

    fixed_rule = "static"

    def blocks(self, scenario: SlicingScenario) -> tuple[int, int, int]:
        cell, own = scenario.cell, scenario.cell.total_prbs
        most = cell.most_prbs if isinstance(cell, NrCell) else min(_MOST_PAPER_WIDENING * own, cell.most_prbs)
        return scenario.least_prbs, own, most

    def block_hz(self, scenario: SlicingScenario) -> float:
        return scenario.cell.block_hz

    def with_blocks(self, scenario: SlicingScenario, blocks: int) -> SlicingScenario:
        """An isolated slice's need hardly depends on the cell's width, so nearby widths share one set of labels."""
        least, own, most = self.blocks(scenario)
        spacing = _LABEL_SPACING if scenario.isolated and not scenario.quotas else _LENDING_LABEL_SPACING
        anchor = round(own * spacing ** round(math.log(blocks / own, spacing)))
        training = scenario.training.model_copy(update={"label_blocks": min(max(anchor, least), most)})
        return scenario.model_copy(
            update={"cell": scenario.cell.model_copy(update={"blocks": blocks}), "training": training}
        )

    def channel_hz(self, scenario: SlicingScenario, blocks: int) -> float | None:
        return next((mhz * 1e6 for mhz, held in scenario.cell.channels.items() if held >= blocks), None)
