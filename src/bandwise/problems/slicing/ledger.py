"""An episode's running totals."""

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.problems.slicing.reports import GRANTED, MISSED
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.scoring import Score, judged_counts
from bandwise.ran.counters import COUNTS

TIMELINE_STEPS = 288


class Ledger:
    """Totals over the steps of all cells, and the first cell's first steps in full."""

    def __init__(self, scenario: SlicingScenario) -> None:
        slices, cells = len(scenario.slices), scenario.cell_count
        self.steps = 0
        self.violations, self.judged = [0] * cells, [0] * cells
        self.efficiency = self.utility = self.reward = 0.0
        self.counts = np.zeros((cells, slices * (1 + scenario.exempts), len(COUNTS)))
        self.slice_violations = np.zeros(slices)
        self.slice_idle = [0] * slices
        self.quotas = np.zeros(slices)
        self.reports: list[Floats] = []
        self._flooders = {number for number, each in enumerate(scenario.slices.values()) if each.flood > 1}

    def add(self, cell: int, counts: Floats, report: Floats, score: Score) -> None:
        """Enter a cell's step. A slice is judged only if one of its packets was delivered or lost."""
        efficiency, utility, reward, shortfall = score
        self.steps += 1
        self.efficiency += efficiency
        self.utility += utility
        self.reward += reward
        self.counts[cell] += counts
        self.quotas += report[:, GRANTED]
        idle = {at for at, row in enumerate(counts[: len(report)].tolist()) if not judged_counts(row)[1]}
        self.judged[cell] += len(idle | self._flooders) < len(report)
        for number in idle:
            self.slice_idle[number] += 1
        if shortfall or self._flooders:
            self.violations[cell] += shortfall > 0
            self.slice_violations += report[:, MISSED]
        if cell == 0 and len(self.reports) < TIMELINE_STEPS:
            self.reports.append(report)
