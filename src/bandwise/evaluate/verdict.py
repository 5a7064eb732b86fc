"""Ranking policies, and saying in one sentence whether the learner beats the best rule."""

import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from bandwise.evaluate.display import estimate_text, label_of, metric_of, value_text
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.statistics import Estimate, estimate_difference, estimate_relative_change

Result = Literal["better", "worse", "no clear difference"]
LEARNED = ("learner", "own")
"""The roles that are set against the best rule."""


class Verdict(NamedTuple):
    """How `policy` fared against `against`. With nothing to set it against, the result is None."""

    result: Result | None
    sentence: str
    policy: str
    against: str | None = None

    @property
    def winner(self) -> str:
        """`policy`, unless it is worse."""
        return self.against if self.result == "worse" and self.against else self.policy


class _Unopposed(Verdict):
    """One against a reference or a bound, which cannot win."""

    @property
    def winner(self) -> str:
        return self.policy


def _cost(entry: Entry, headline: str) -> float:
    mean = entry.estimates[headline].mean if headline in entry.estimates else math.nan
    sign = -1 if metric_of(entry.metrics, headline).better == "higher" else 1
    return math.inf if math.isnan(mean) else sign * mean


def role_rank(role: str) -> int:
    """Contestants come first, then references, then bounds."""
    return {"reference": 1, "bound": 2}.get(role, 0)


def ranked(entries: Sequence[Entry], headline: str, failing: Collection[str]) -> list[Entry]:
    """Contestants first: those that meet the SLA, then those `failing` it, each best first."""
    return sorted(entries, key=lambda each: (role_rank(each.role), each.name in failing, _cost(each, headline)))


def result_of(difference: Estimate, higher_is_better: bool) -> Result:
    """A difference is clear when its interval leaves out zero."""
    if not (difference.low > 0 or difference.high < 0):
        return "no clear difference"
    return "better" if (difference.mean > 0) == higher_is_better else "worse"


def judge(
    entries: Sequence[Entry],
    headline: str,
    failing: Collection[str],
    chosen: str | None = None,
    promise: str = "the SLA",
) -> Verdict:
    """The `chosen` or else the best learner against the best rule. Without one of each, the best against the next.

    `promise` is what the `failing` policies break.
    """
    order = ranked([entry for entry in entries if headline in entry.estimates], headline, failing)
    if not order:
        return Verdict(None, f"No verdict: no policy here reports {headline}.", entries[0].name)
    learners = [entry for entry in order if entry.role in LEARNED and chosen in (None, entry.name)]
    rules = [entry for entry in order if entry.role == "rule"]
    metric, label = metric_of(order[0].metrics, headline), label_of(order[0].metrics, headline)
    if all(math.isnan(entry.estimates[headline].mean) for entry in order):
        return Verdict(
            None, "No verdict: the test had no traffic. Raise the rates, --steps or --episodes.", order[0].name
        )
    if len(order) == 1:
        figure = estimate_text(order[0].estimates[headline], metric.unit)
        return Verdict(None, f"{label} of {order[0].name}: {figure}. Add a policy for a verdict.", order[0].name)

    against_rule = bool(learners and rules)
    policy, other = (learners[0], rules[0]) if against_rule else order[:2]
    gap, detail = _gap(policy, other, headline)
    result = result_of(gap, metric.better == "higher")
    if (policy.name in failing) != (other.name in failing):
        result = "worse" if policy.name in failing else "better"
        detail = f"Only {other.name if result == 'worse' else policy.name} keeps {promise}. {detail}"
    elif policy.name in failing:
        detail = f"Neither keeps {promise}. {detail}"

    rival = f"{other.name}, the best rule" if against_rule else other.name
    opening = {
        "better": f"{policy.name} is better than {rival}.",
        "worse": f"{'The rule wins: ' if against_rule else ''}{policy.name} is worse than {other.name}.",
        "no clear difference": f"There is no clear difference between {policy.name} and {rival}.",
    }[result]
    aside = _outside_the_contest(order, policy, other, headline, failing, promise)
    kind = _Unopposed if role_rank(other.role) else Verdict
    return kind(result, f"{opening} {detail}{aside}", policy.name, other.name)


def _gap(policy: Entry, other: Entry, headline: str) -> tuple[Estimate, str]:
    """The paired relative change or, where events are too few for one, the paired difference; and it in words."""
    unit = metric_of(policy.metrics, headline).unit
    one, two = (entry.estimates[headline].mean for entry in (policy, other))
    tallies = policy.tallies(headline), other.tallies(headline)
    gap = estimate_relative_change(*tallies)
    words = f"a paired change of {estimate_text(gap, '%')} relative to {other.name}"
    if math.isnan(gap.low):
        gap = estimate_difference(*tallies)
        words = f"a paired difference of {estimate_text(gap, unit, two).replace('%', ' points')}"
    doubt = ", from too few episodes for an interval" if math.isnan(gap.low) else ""
    means = f"{value_text(one, unit, two)} against {value_text(two, unit)}"
    return gap, f"{label_of(policy.metrics, headline)}: {means}, {words}{doubt}."


def _outside_the_contest(
    order: Sequence[Entry], policy: Entry, other: Entry, headline: str, failing: Collection[str], promise: str
) -> str:
    """Name the best policy that beats both on the headline, but breaks a promise or is only a reference."""
    bar = min(_cost(policy, headline), _cost(other, headline))
    ahead = [
        entry
        for entry in order
        if (entry.role == "reference" or entry.name in failing) and _cost(entry, headline) < bar
    ]
    if not ahead:
        return ""
    best = min(ahead, key=lambda entry: _cost(entry, headline))
    figure = value_text(best.estimates[headline].mean, metric_of(best.metrics, headline).unit)
    catch = f"but breaks {promise}" if best.name in failing else f"by other means ({best.summary})"
    return f" {best.name} reaches {figure} {catch}."
