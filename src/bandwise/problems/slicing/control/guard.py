"""When `demand-model` should let the tuned rule decide."""

import numpy as np

from bandwise.core.arrays import Bools, Floats, Ints
from bandwise.problems.slicing.control.signals import EFFICIENCY, NEED
from bandwise.problems.slicing.reports import GRANTED, MISSED

_GUARD_WINDOW = 50


class Guard:
    """Says when the tuned rule should decide.

    That is when a slice's need or link efficiency is outside `familiar` [(low, high), slice, 2], or when the
    model has lately done worse than the rule. The rule is not played, so the test is this: steps that missed
    while the rule offered every failing slice more clearly outnumber the misses the model expected of the rule.
    """

    WATCHED = (NEED, EFFICIENCY)

    def __init__(self, familiar: Floats, lag_steps: int) -> None:
        self._familiar = familiar
        self._lag_steps = lag_steps
        self._offers: list[tuple[Ints, Floats]] = []
        self._regrets: Floats = np.zeros(1)
        self._expected: Floats = np.zeros(1)

    def objects(self, reports: Floats, signals: Floats, rule_prbs: Ints, rule_chance: Floats) -> Bools:
        """Whether each environment is handed over in this step."""
        if len(self._offers) > self._lag_steps:
            offered, chance = self._offers.pop(0)
            missed = reports[..., MISSED] > 0.5
            regret = missed.any(axis=-1) & (~missed | (offered > reports[..., GRANTED])).all(axis=-1)
            self._regrets = self._regrets * (1 - 1 / _GUARD_WINDOW) + regret
            self._expected = self._expected * (1 - 1 / _GUARD_WINDOW) + 1 - chance
        self._offers.append((rule_prbs, rule_chance))
        watched = signals.take(self.WATCHED, axis=-1)
        unfamiliar = ((watched < self._familiar[0]) | (watched > self._familiar[1])).any(axis=(-2, -1))
        objects: Bools = unfamiliar | (self._regrets > self._expected + 2 * np.sqrt(self._expected) + 2)
        return objects
