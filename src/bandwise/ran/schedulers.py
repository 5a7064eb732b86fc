"""The built-in schedulers. Each is written as a user's would be."""

import math

from bandwise.core.plugins import find_registered, registered
from bandwise.ran.hook import SchedulerFunction, Ue, scheduler


@scheduler(allocation="equal")
def round_robin(ue: Ue) -> float:
    """Equal shares for all waiting UEs, and the rest in turn."""
    return -ue.turn


@scheduler
def proportional_fair(ue: Ue) -> float:
    """The highest rate against its own average first."""
    return ue.rate_bps / ue.average_bps


@scheduler
def earliest_deadline(ue: Ue) -> float:
    """The packet nearest to its deadline first."""
    return -ue.slack_s


@scheduler
def max_cqi(ue: Ue) -> float:
    """The best channel first."""
    # Equal CQIs are common, and the first UE should not always win them.
    return ue.rate_bps * (1 + 1e-6 * ue.draw)


@scheduler
def m_lwdf(ue: Ue) -> float:
    """Proportional fair times the weighted delay (Andrews and others, 2001)."""
    # Best effort has no urgency, and shares what is left by proportional fair.
    return max(ue.urgency, 1e-9) * ue.rate_bps / ue.average_bps


@scheduler
def exp_pf(ue: Ue) -> float:
    """Proportional fair times an exponential of the weighted delay (Rhee, Holtzman and Kim, 2003)."""
    exponent = (ue.urgency - ue.mean_urgency) / (1 + math.sqrt(ue.mean_urgency))
    return math.exp(exponent) * ue.rate_bps / ue.average_bps


SCHEDULERS = {
    "round-robin": round_robin,
    "proportional-fair": proportional_fair,
    "earliest-deadline": earliest_deadline,
    "max-cqi": max_cqi,
    "m-lwdf": m_lwdf,
    "exp-pf": exp_pf,
}
for _each in SCHEDULERS.values():
    del registered["scheduler", _each.__name__]


def find_scheduler(name: str) -> SchedulerFunction:
    """A built-in scheduler, or a user's by the name of its function."""
    found: SchedulerFunction = SCHEDULERS.get(name) or find_registered("scheduler", name, SCHEDULERS)
    return found
