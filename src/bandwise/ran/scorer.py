"""The fitted scheduler: a UE's priority and BLER target from a few bounded inputs. It is written as a user's would be.

Its weights are a `core.residual.Residual`. No input names a slice or counts UEs, so they serve any cell.
"""

from typing import Any

import numpy as np

from bandwise.compiled.jit import part
from bandwise.compiled.small_layers import hidden_sum, weighted_sum
from bandwise.core.plugins import registered
from bandwise.core.residual import OUTPUTS, UNITS
from bandwise.ran.hook import Ue, scheduler

INPUTS = (
    "gain",  # about ln(its rate over its mean rate)
    "strength",  # its mean CQI
    "age",  # of its oldest packet, over the deadline
    "last_chance",  # 1 when no retransmission would be in time
    "effort",  # how much of the time that is left that packet needs the whole band for
    "hopeless",  # 1 if that is not enough
    "backlog",
    "usage",  # how much of the cell it has been taking, if it has a deadline
    "share",  # and if it has none
    "spent",  # of its slice's loss budget
    "fragile",  # how few packets that budget holds
    "load",
    "tight",  # how few retransmissions its deadline holds
    "best_effort",
    "one",
)
PRIORITY, BLER = range(2)
_COUNT = len(INPUTS)
_HIDDEN_AT, _OUTPUTS_AT = OUTPUTS * _COUNT, (OUTPUTS + UNITS) * _COUNT
# Against the odds of its slice's BLER target. The upper limit adds at most 0.15 points to a loss of 0.1%.
_LEAST_LOG_ODDS, _MOST_LOG_ODDS = -3.5, 0.9
_FULL = 0.98  # in a full cell a slice may have only its floor, and more margin would cost it packets


@part
def _share(one: Any, other: Any) -> Any:
    return one / (one + other)


@part
def inputs_of(ue: Ue) -> tuple[Any, ...]:
    """The `INPUTS`. The export runs this on symbols, so it uses only operators and NumPy's functions."""
    left_s, timed = np.fmax(ue.slack_s, 0.0), 1.0 * (ue.urgency > 0)
    possible_bits, usage = ue.rate_bps * (left_s + 0.2 * ue.harq_s), _share(10 * ue.average_bps, ue.mean_rate_bps)
    return (
        4 * _share(ue.rate_bps, ue.mean_rate_bps) - 2,
        0.2 * ue.mean_cqi - 2,
        timed * (1 - left_s / ue.deadline_s),
        timed * _share(ue.harq_s, left_s),
        timed * 2 * _share(ue.head_bits, possible_bits),
        timed * (ue.head_bits > possible_bits * (ue.slack_s >= 0)),
        _share(10 * ue.queue_bits, ue.mean_rate_bps * ue.deadline_s),
        timed * usage,
        (1 - timed) * usage,
        timed * 0.5 * (1 - ue.loss_budget),
        timed * _share(1.0, ue.allowed_losses) * (ue.load < _FULL),
        ue.load,
        _share(ue.harq_s, ue.deadline_s),
        1 - timed,
        1.0,
    )


@part
def bler_target_of(ue: Ue, score: Any) -> Any:
    """From the second output."""
    odds = ue.bler_target * np.exp(np.fmin(np.fmax(score, _LEAST_LOG_ODDS), _MOST_LOG_ODDS))
    return _share(odds, 1 - ue.bler_target)


@part
def _score(ue: Ue, output: int, deep: bool) -> float:
    inputs = inputs_of(ue)
    total = weighted_sum(inputs, ue.weights, output * _COUNT)
    return float(total + hidden_sum(inputs, ue.weights, _HIDDEN_AT, _OUTPUTS_AT + output * UNITS) if deep else total)


def formula_bler(ue: Ue) -> float:
    """`formula`'s BLER target."""
    return float(bler_target_of(ue, _score(ue, BLER, False)))


@scheduler(bler_target=formula_bler)
def formula(ue: Ue) -> float:
    """Without the hidden layer."""
    return _score(ue, PRIORITY, False)


def network_bler(ue: Ue) -> float:
    """`network`'s BLER target."""
    return float(bler_target_of(ue, _score(ue, BLER, True)))


@scheduler(bler_target=network_bler)
def network(ue: Ue) -> float:
    """With it."""
    return _score(ue, PRIORITY, True)


del registered["scheduler", "formula"], registered["scheduler", "network"]
