"""The two learners as methods."""

from collections.abc import Callable

from bandwise.contract.method import Fitting, Method, Model
from bandwise.problems.sharing.engine.demand import for_training
from bandwise.problems.sharing.learners import neighbour_aware, per_band
from bandwise.problems.sharing.scenario import SharingScenario

Fit = Callable[[SharingScenario, Fitting], Model]


def _through_the_day(fit: Fit) -> Fit:
    return lambda scenario, fitting: fit(for_training(scenario), fitting)


LEARNERS: dict[str, Method[SharingScenario]] = {
    per_band.NAME: Method(
        "learner",
        "The paper's network, which scores each band and keeps learning during tests.",
        per_band.play,
        _through_the_day(per_band.fit),
    ),
    neighbour_aware.NAME: Method(
        "learner",
        "Sees its neighbours' backlog and gains, and learns when to stay silent.",
        neighbour_aware.play,
        _through_the_day(neighbour_aware.fit),
    ),
}
