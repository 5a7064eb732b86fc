"""What a controller remembers of the reports so far. `demand-model` and `tuned-plus` get exactly the same."""

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.problems.slicing import reports as field

# Each signal, and the size below which it is as good as zero. Needs, backlog and grants are in blocks a slot.
SIGNALS = {
    "need": 0.1,
    "need_1_back": 0.1,
    "need_2_back": 0.1,
    "need_recent": 0.1,
    "need_usual": 0.1,
    "need_swing": 0.02,
    "need_of_others": 0.1,
    "used": 0.1,
    "granted": 1.0,
    "backlog": 0.003,
    "kilobits": 1.0,
    "packets": 1.0,
    "kilobits_per_block": 1.0,
    "used_per_need": 0.1,
    "cqi": 1.0,
    "delay": 0.01,
    "delay_usual": 0.01,
    "failed": 0.001,
    "failed_usual": 0.001,
}
NEED, EFFICIENCY = (list(SIGNALS).index(name) for name in ("need", "kilobits_per_block"))
FLOORS = np.array(list(SIGNALS.values()))

_RECENT, _USUAL = 0.3, 0.08


class Memory:
    """Turns a stream of reports [lane, slice, field] into signals [lane, slice, signal]."""

    def __init__(self) -> None:
        self._count = 0
        self._needs: list[Floats] = []
        self._means: dict[str, Floats] = {}

    def _mean(self, name: str, value: Floats, rate: float) -> Floats:
        """A running mean, which weighs all reports alike until it has seen enough to start forgetting."""
        old = self._means.get(name, value)
        self._means[name] = old + max(rate, 1 / self._count) * (value - old)
        return self._means[name]

    def update(self, reports: Floats) -> Floats:
        """Take in the next report."""
        self._count += 1
        need, used, kilobits = (
            reports[..., field.NEEDED].copy(),
            reports[..., field.USED],
            reports[..., field.ARRIVED_BITS] / 1e3,
        )
        self._needs = [need, *(self._needs or [need, need])[:2]]
        last_delay = self._means.get("delay", np.zeros_like(need))
        delay = self._mean(
            "delay", np.where(np.isnan(reports[..., field.DELAY]), last_delay, reports[..., field.DELAY]), 1.0
        )
        usual = self._mean("usual", need, _USUAL)
        efficiency = self._mean("kilobits", kilobits, _USUAL) / np.maximum(usual, 1e-9)
        signals = [
            *self._needs,
            self._mean("recent", need, _RECENT),
            usual,
            self._mean("swing", np.abs(need - self._needs[1]), _USUAL),
            need.sum(axis=-1, keepdims=True) - need,
            used,
            reports[..., field.GRANTED],
            reports[..., field.BACKLOG_BITS] / 1e3 / np.maximum(efficiency, 1.0),
            kilobits,
            reports[..., field.ARRIVED],
            efficiency,
            self._mean("used", used.copy(), _USUAL) / np.maximum(usual, 1e-3),
            self._mean("cqi", reports[..., field.CQI].copy(), _USUAL),
            delay,
            self._mean("usual delay", delay, _USUAL),
            reports[..., field.FAILED],
            self._mean("failed", np.minimum(reports[..., field.FAILED], 0.05), _USUAL),
        ]
        return np.maximum(np.stack(signals, axis=-1), 0.0)
