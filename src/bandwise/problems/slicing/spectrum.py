"""The cell's width as something to search over, and the reasons why width may not help."""

import math
from collections.abc import Mapping

from bandwise.problems.slicing.engine.building import tries_in_time
from bandwise.problems.slicing.radios import NrCell
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.radio.nr import MOST_BLOCKS

_LABEL_SPACING = 1.5
_MOST_PAPER_WIDENING = 10


class CellWidth:
    """See `contract.spectrum.Spectrum`."""

    fixed_rule = "static"

    def blocks(self, scenario: SlicingScenario) -> tuple[int, int, int]:
        own, slices = scenario.cell.total_blocks, len(scenario.slices)
        most = MOST_BLOCKS if isinstance(scenario.cell, NrCell) else _MOST_PAPER_WIDENING * own
        # With quotas, an equal whole percent must come to at least one block.
        return math.ceil(100 / (100 // slices)) if scenario.quotas else slices, own, most

    def block_hz(self, scenario: SlicingScenario) -> float:
        return scenario.cell.block_hz

    def with_blocks(self, scenario: SlicingScenario, blocks: int) -> SlicingScenario:
        """An isolated slice's need hardly depends on the cell's width, so nearby widths share one set of labels."""
        least, own, most = self.blocks(scenario)
        anchor = round(own * _LABEL_SPACING ** round(math.log(blocks / own, _LABEL_SPACING)))
        training = scenario.training.model_copy(update={"label_blocks": min(max(anchor, least), most)})
        return scenario.model_copy(
            update={"cell": scenario.cell.model_copy(update={"blocks": blocks}), "training": training}
        )

    def channel_hz(self, scenario: SlicingScenario, blocks: int) -> float | None:
        return next((mhz * 1e6 for mhz, held in scenario.cell.channels.items() if held >= blocks), None)

    def explain(self, scenario: SlicingScenario, means: Mapping[str, float], goal: float) -> str:
        misses = {name: means[f"sla_miss.{name}"] for name in scenario.slices}
        failing = [name for name, share in misses.items() if share > goal or share == max(misses.values())]
        return " ".join(
            f"{name} misses its target in {misses[name]:.1%} of steps: {_reason(scenario, name, means)}."
            for name in failing
        )


def _reason(scenario: SlicingScenario, name: str, means: Mapping[str, float]) -> str:
    cell, each = scenario.cell, scenario.slices[name]
    errors, uncovered = (means[f"{metric}.{name}"] for metric in ("block_error", "out_of_coverage"))
    failed = 1 - means[f"qoe.{name}"]
    if isinstance(cell, NrCell):
        pause_slots = max(map(len, (2 * cell.pattern).split("D")))
        if pause_slots >= scenario.deadline_slots(each):
            return f"the TDD pattern pauses for {pause_slots} slots, which uses up its deadline"
        if uncovered > 0.02:
            return f"coverage is poor, with {uncovered:.0%} of its users out of reach and others at the edge"
        if tries_in_time(scenario, each) == 1 and errors > failed / 3:
            return (
                "its deadline is shorter than a retransmission, so every block error loses packets "
                f"({errors:.2%} of blocks fail, and its target allows {1 - each.target:.2%} of packets)"
            )
        if errors > failed / 3 and scenario.deadline_slots(each) <= cell.harq_slots * (cell.harq_tries - 1):
            return "its deadline leaves time for too few retransmissions. Lower its block_error_target"
    if each.min_rate_bps and means[f"delay_s.{name}"] < each.deadline_s / 4:
        return "its packets are in time, but slower than its min_rate"
    if each.max_share < 1:
        return f"max_share holds it to {each.max_share:.0%} of the cell"
    return "its peaks of traffic, or its weakest users' packets, need more blocks within the deadline than it gets"
