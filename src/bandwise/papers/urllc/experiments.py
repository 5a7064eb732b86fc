"""Bursts for delay and steady traffic for loss, over the paper's loads."""

from bandwise.evaluate.comparison import Comparison
from bandwise.papers.paper import Experiment, Results

NETWORK = "multipath"
BASELINES = ("greedy", "random", "sff", "tetris")
PEAK = 1.28
LOADS = (0.11, 0.24, 0.37, 0.5, 0.65, 0.86, 1.03, 1.15, PEAK)
BUSY_LOADS = (0.65, 0.86, 1.03, PEAK)
"""Where learners are trained."""
_RULES = (*BASELINES, "least-slack", "tuned")


def experiments(quick: bool) -> list[Experiment]:
    """A quick run has a tenth of the updates, and fewer loads."""
    scale, loads = (10, (0.11, 0.5, *BUSY_LOADS)) if quick else (1, LOADS)

    def burst(load: float, updates: int = 2000) -> dict[str, object]:
        size = {"evaluation.episodes": 300, "training.search_rounds": 3} if quick else {}
        return {"load": load, "training.updates": updates // scale, **size}

    def steady(load: float, deadline: str) -> dict[str, object]:
        size = {"evaluation.episodes": 10 if quick else 20, "evaluation.steps": 10_000 if quick else 50_000}
        return burst(load) | size | {"deadline": deadline}

    printed = {"decisions.order": "age", "decisions.masked": False}
    found = [Experiment(f"long-{PEAK}", (NETWORK,), burst(PEAK, 10_000))]
    for load in reversed(loads):
        learners = (NETWORK, "scorer") if load in BUSY_LOADS else ()
        found.append(Experiment(f"burst-{load}", (*learners, *_RULES), burst(load)))
        for ms in (1, 3):
            policies = (NETWORK, *_RULES) if load in BUSY_LOADS else _RULES
            found.append(Experiment(f"steady{ms}-{load}", policies, steady(load, f"{ms} ms")))
        if load == PEAK:
            found.append(Experiment("printed", (NETWORK,), burst(PEAK) | printed))
            found.append(Experiment("no-holding", (NETWORK, "tuned"), burst(PEAK) | {"decisions.may_wait": False}))
            found.append(Experiment(f"short-{PEAK}", (NETWORK,), burst(PEAK, 1000)))
            found.append(Experiment(f"brief-{PEAK}", (NETWORK,), burst(PEAK, 500)))
    return found


def by_load(results: Results, kind: str) -> dict[float, Comparison]:
    """The experiments of one kind, such as "burst", from the lightest load up."""
    return {load: results[f"{kind}-{load}"] for load in LOADS if f"{kind}-{load}" in results}


def updates_of(comparison: Comparison) -> int:
    """How long its learners were trained."""
    return int(comparison.scenario["training"]["updates"])
