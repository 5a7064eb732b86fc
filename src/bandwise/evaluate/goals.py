"""Whether a policy keeps a promise, for each slice or operator and for all of them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from bandwise.contract.problem import Problem
from bandwise.contract.scenario import Scenario
from bandwise.core.errors import InputError
from bandwise.evaluate.statistics import UNKNOWN, Estimate

Result = Literal["pass", "likely pass", "likely fail", "fail", "no traffic"]
"""A result is only "likely" where the mean is on one side of a limit, but the interval reaches the other."""


@dataclass(frozen=True)
class Terms:
    """What a scenario's results are judged by. They are stored, so that a folder needs no problem to be read."""

    goals: Mapping[str, str] = field(default_factory=dict)
    """The share of failures that a goal limits, by what it counts. The first is the default."""
    promises: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By slice or operator, the most that each share of failures may be when the user gives no goal."""
    part: str = ""
    """What those are called."""
    settled: bool = True
    """See `Problem.settles`."""
    premise: str = ""
    """See `Problem.premise`."""

    @staticmethod
    def of(problem: Problem[Any], scenario: Scenario) -> Terms:
        """A scenario's terms."""
        return Terms(
            problem.goals(scenario),
            problem.promises(scenario),
            problem.part,
            problem.settles(scenario),
            problem.premise(scenario),
        )

    def counted(self, of: str | None) -> str:
        """What a goal counts: what the user says, or else the default."""
        counted = of.lower().removesuffix("s") + "s" if of else next(iter(self.goals), "")
        if counted not in self.goals:
            raise InputError(f'--of is "{of}". Here a goal can count {" or ".join(self.goals) or "nothing"}.')
        return counted

    def metric(self, of: str | None) -> str:
        """The share of failures that counts these things."""
        return self.goals[self.counted(of)]

    def judged(self, metric: str) -> list[str]:
        """All that a goal on a metric must hold for: the whole, and each part."""
        return [metric, *(f"{metric}.{part}" for part in self.promises)]


class Judgement(NamedTuple):
    """How one slice or operator fared under one policy."""

    result: Result | None
    """None if nothing was asked of it."""
    limits: Mapping[str, float]
    reason: str
    """The likely cause, if it fails."""


def check_goal(goal: float | None, option: str = "--goal") -> None:
    """Refuse a goal that is no share."""
    if goal is not None and not 0 < goal < 1:
        raise InputError(f"{option} is {goal}. Give a share between 0 and 1, such as 0.05 for 5%.")


def result_under(
    estimates: Mapping[str, Estimate], limits: Iterable[tuple[str, float]], settled: bool = True
) -> Result:
    """A pass needs every whole interval under its limit, and a fail one wholly over it."""
    found = [(estimates.get(metric, UNKNOWN), limit) for metric, limit in limits]
    if any(each.mean > limit for each, limit in found):
        return "fail" if any(each.low > limit for each, limit in found) else "likely fail"
    if any(math.isnan(each.mean) for each, _ in found):
        return "no traffic"
    return "pass" if settled and all(each.high <= limit for each, limit in found) else "likely pass"


def times_longer(estimate: Estimate, limit: float) -> float:
    """About how many times the episodes would make a likely result clear, if its mean stayed as it is.

    An interval shrinks with the episodes while failures are few, and later with their square root.
    """
    reach = estimate.high - estimate.mean if estimate.mean <= limit else estimate.mean - estimate.low
    return (reach / max(abs(limit - estimate.mean), 1e-3 * limit, 1e-300)) ** (2 if reach < 2 * estimate.mean else 1)


def longer_text(times: float) -> str:
    """That, as advice."""
    return (
        "over 1,000 times the --episodes"
        if times > 1000
        else f"about {float(f'{max(times, 1.1):.2g}'):g} times the --episodes"
    )


def goal_answer(result: Result) -> str:
    """A result as the answer to whether a goal is met."""
    return {"pass": "yes", "fail": "no"}.get(result, "more packets needed")


def judge_part(
    estimates: Mapping[str, Estimate], part: str, limits: Mapping[str, float], reason: str, settled: bool
) -> Judgement:
    """One slice's or operator's result. `reason` is why it would fail."""
    own = [(f"{metric}.{part}", limit) for metric, limit in limits.items()]
    result = result_under(estimates, own, settled) if own else None
    return Judgement(result, limits, reason if result in ("fail", "likely fail") else "")


def worst(estimates: Mapping[str, Estimate], metrics: Sequence[str]) -> Estimate:
    """The highest mean and ends among the metrics that had anything to count."""
    known = [each for name in metrics if not math.isnan((each := estimates.get(name, UNKNOWN)).mean)]
    ends = ([end for end in column if not math.isnan(end)] for column in zip(*known, strict=True))
    return Estimate(*(max(column, default=math.nan) for column in ends)) if known else UNKNOWN
