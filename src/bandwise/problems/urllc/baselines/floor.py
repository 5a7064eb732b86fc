"""The least loss that capacity allows: a linear programme that admits packets subject only to total capacity.

Give spectrum and power a price for each step, and let a sent packet be worth 1. By weak duality, no policy sends more
than the price of all capacity, plus the sum over packets of max(1 - the price of its needs, 0). This holds for any
prices, so the tightest are found on training traffic, and each test episode is then bounded in constant memory.
"""

import math
from collections.abc import Sequence

import numpy as np

from bandwise.contract.method import Fitting, Method, Model
from bandwise.contract.outcome import Outcome, Tally
from bandwise.core.arrays import Floats, Records
from bandwise.core.episodes import Episode, episodes
from bandwise.core.errors import InputError
from bandwise.problems.urllc.baselines.tuning import tuning_traffic
from bandwise.problems.urllc.engine.packets import packet_chunks, packets_of
from bandwise.problems.urllc.scenario import UrllcScenario
from bandwise.traffic.holdout import block_of

_PACKETS_TO_PRICE = 50_000


def _needs(scenario: UrllcScenario, packets: Records) -> Floats:
    """Spectrum and power [2, packet], in steps of the whole pool, needed by each packet that could end in time."""
    packets, pools = packets[packets["length"] <= scenario.whole_steps(scenario.deadline_s)], scenario.pools
    shares = packets["width"] / (pools.unlicensed + pools.licensed), packets["power"] / pools.power
    needs: Floats = np.stack(shares) * packets["length"]
    return needs


def _gains(needs: Floats, prices: Floats) -> float:
    return float(np.maximum(1 - prices[0] * needs[0] - prices[1] * needs[1], 0).sum())


def _horizon(scenario: UrllcScenario) -> int:
    """The steps in which anything can be sent."""
    if not scenario.drops:
        raise InputError('The floor is a bound on loss, so it needs a deadline. Add --set deadline="1 ms".')
    return scenario.evaluation.steps - 1 + scenario.whole_steps(scenario.deadline_s)


def _fit(scenario: UrllcScenario, fitting: Fitting) -> Model:
    from scipy.optimize import minimize

    sample, count = tuning_traffic(scenario, _PACKETS_TO_PRICE)
    horizon = _horizon(scenario) * count * sample.evaluation.steps / scenario.evaluation.steps
    needs = np.hstack([_needs(sample, packets_of(sample, each)) for each in episodes(fitting.seed, "train", count)])
    if (needs.sum(axis=1) <= horizon).all():
        return Model(settings={"prices": [0.0, 0.0]})
    found = minimize(
        lambda prices: horizon * np.abs(prices).sum() + _gains(needs, np.abs(prices)),
        0.2 / needs.mean(axis=1),
        method="Nelder-Mead",
    )
    return Model(settings={"prices": np.abs(found.x).tolist()})


def _outcome(scenario: UrllcScenario, prices: Floats, episode: Episode) -> Outcome:
    most_sent, possible, arrived = _horizon(scenario) * prices.sum(), 0, 0
    for packets in packet_chunks(scenario, episode):
        needs = _needs(scenario, packets)
        most_sent, possible, arrived = (
            most_sent + _gains(needs, prices),
            possible + needs.shape[1],
            arrived + len(packets),
        )
    lost = arrived - min(math.floor(most_sent), possible)
    return Outcome({"loss": Tally(lost, arrived)}, block=block_of(scenario, episode))


def _simulate(scenario: UrllcScenario, model: Model, batch: Sequence[Episode]) -> list[Outcome]:
    return [_outcome(scenario, np.abs(model.settings["prices"]), episode) for episode in batch]


FLOOR = Method[UrllcScenario]("bound", "The loss that total capacity alone forces on any policy.", _simulate, _fit)
