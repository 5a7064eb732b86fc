"""The two learners as methods."""

from bandwise.contract.method import Method
from bandwise.problems.sharing.learners import neighbour_aware, per_band
from bandwise.problems.sharing.scenario import SharingScenario

LEARNERS: dict[str, Method[SharingScenario]] = {
    per_band.NAME: Method(
        "learner", "The paper's network, which scores each band and learns as it plays.", per_band.play, per_band.fit
    ),
    neighbour_aware.NAME: Method(
        "learner",
        "Sees its neighbours' backlog and gains, and learns when to stay silent.",
        neighbour_aware.play,
        neighbour_aware.fit,
    ),
}
