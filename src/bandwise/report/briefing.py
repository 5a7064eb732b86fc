"""A page's first screen: how each slice fared, what was assumed, and what the terms mean."""

from collections.abc import Iterable, Mapping
from typing import Any

from bandwise.contract.outcome import Metric
from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.display import metric_of
from bandwise.evaluate.parts import hardest_hit
from bandwise.problems.catalog import find_problem, problem_names
from bandwise.problems.loading import stored_scenario

RESULTS = ("fail", "likely fail", "no traffic", "likely pass", "pass")
_MOST_RESULTS = 12


def assumed(table: Mapping[str, Any]) -> dict[str, str]:
    """What a stored scenario simulates. A problem from elsewhere may not be registered now."""
    known = table["problem"] in problem_names()
    return find_problem(table["problem"]).assumed(stored_scenario(table)) if known else {}


def defined(metrics: Mapping[str, Metric], names: Iterable[str]) -> dict[str, str]:
    """The meaning of each metric, by its label."""
    return {each.label: each.meaning for each in (metric_of(metrics, name) for name in names)}


def worst_first(results: Mapping[str, str | None]) -> list[tuple[str, str]]:
    """Each part's result. Where they are many, the passes are counted."""
    found = sorted(((part, each) for part, each in results.items() if each), key=lambda pair: RESULTS.index(pair[1]))
    passes = sum(each == "pass" for _, each in found)
    return found if len(found) <= _MOST_RESULTS or passes < 2 else [*found[:-passes], (f"{passes} of them", "pass")]


def slice_results(comparison: Comparison) -> list[tuple[str, str]]:
    """Under the policy that wins."""
    return worst_first({part: each.result for part, each in comparison.slices()[comparison.verdict.winner].items()})


def who_suffers(comparison: Comparison) -> str:
    """Under the policy that wins."""
    terms = comparison.terms
    if not terms.goals:
        return ""
    counted, metric = next(iter(terms.goals.items()))
    limits = {f"{metric}.{part}": 1.0 for part in terms.promises}
    return hardest_hit(comparison[comparison.verdict.winner], limits, counted, metric)
