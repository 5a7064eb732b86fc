"""What a controller remembers of the reports so far. `demand-model` and `tuned-plus` get exactly the same."""

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.problems.slicing import reports as field

# Each signal, and the size below which it is as good as zero. Needs, backlog and grants are in PRBs a slot.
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

# How fast each running mean forgets: the first follows recent reports, and the rest the usual ones.
_RATES = np.array([0.3, *[0.08] * 7])[:, None, None]


class Memory:
    """Turns a stream of reports [env, slice, field] into signals [env, slice, signal]."""

    def __init__(self) -> None:
        self._count = 0
        self._needs: list[Floats] = []
        self._delay: Floats = np.zeros(1)
        self._means: Floats = np.zeros(1)

    def update(self, reports: Floats) -> Floats:
        """Take in the next report."""
        fields = reports.transpose(2, 0, 1)
        need, used, failed = fields[field.NEEDED].copy(), fields[field.USED], fields[field.FAILED]
        kilobits = fields[field.ARRIVED_BITS] / 1e3
        self._count += 1
        self._needs = [need, *(self._needs or [need, need])[:2]]
        self._delay = np.where(np.isnan(fields[field.DELAY]), self._delay, fields[field.DELAY])
        swing = np.abs(need - self._needs[1])
        newest = np.array([need, need, swing, kilobits, used, fields[field.CQI], self._delay, np.minimum(failed, 0.05)])
        # Until there are enough reports to start forgetting, all weigh alike.
        self._means = self._means + np.maximum(_RATES, 1 / self._count) * (newest - self._means)
        recent, usual, usual_swing, usual_kilobits, usual_used, usual_cqi, usual_delay, usual_failed = self._means
        efficiency = usual_kilobits / np.maximum(usual, 1e-9)
        signals = [
            *self._needs,
            recent,
            usual,
            usual_swing,
            need.sum(axis=-1, keepdims=True) - need,
            used,
            fields[field.GRANTED],
            fields[field.BACKLOG_BITS] / 1e3 / np.maximum(efficiency, 1.0),
            kilobits,
            fields[field.ARRIVED],
            efficiency,
            usual_used / np.maximum(usual, 1e-3),
            usual_cqi,
            self._delay,
            usual_delay,
            failed,
            usual_failed,
        ]
        return np.maximum(np.array(signals).transpose(1, 2, 0), 0.0, order="C")
