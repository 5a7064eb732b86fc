"""What replaying a step reveals: each slice's least sufficient share, and the best split."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bandwise.contract.actions import Shares
from bandwise.core.arrays import Floats, Ints
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.problems.slicing.scenario import SlicingScenario
from bandwise.problems.slicing.scoring import Scorer

_MOVES = 6


def least_that(passes: Callable[[int], bool], guess: int, least: int, most: int) -> int:
    """The least number in a range that passes, or `most` + 1. It gallops out from a guess, then bisects."""
    failed, passed, stride = least - 1, most + 1, 1
    trial = min(max(guess, least), most)
    while passed - failed > 1:
        failed, passed = (failed, trial) if passes(trial) else (trial, passed)
        if failed < least:
            trial = max(passed - stride, least)
        elif passed > most:
            trial = min(failed + stride, most)
        else:
            trial = (failed + passed) // 2
        stride *= 2
    return passed


class LeastShares:
    """Finds, step after step of one episode, the least share at which each slice meets its target."""

    def __init__(self, scenario: SlicingScenario, most: Ints) -> None:
        self._shares = scenario.shares
        self._most = most.tolist()
        self._share_per_prb = self._shares.total / scenario.cell.total_prbs
        self._per_need = np.full(len(most), 1.3)
        self._steps = 0

    def find(self, running: RunningCell) -> Ints:
        """The least shares for the coming step, behind walls; `most` + 1 where none is enough."""
        bases = self._bases(running)
        guesses = np.rint(bases * self._per_need).astype(int).tolist()
        found = np.array(
            [
                least_that(functools.partial(running.meets_alone, number), guess, int(least), most)
                for number, (guess, least, most) in enumerate(zip(guesses, self._shares.least, self._most, strict=True))
            ]
        )
        self._steps += 1
        self._per_need += max(0.3, 1 / self._steps) * (np.minimum(found / bases, 2 * self._per_need) - self._per_need)
        return found

    def expected(self, running: RunningCell) -> Floats | None:
        """What the least shares should be in the coming step, going by the earlier ones, if there were any."""
        return self._bases(running) * self._per_need if self._steps else None

    def _bases(self, running: RunningCell) -> Floats:
        return (running.coming_need() + 2) * self._share_per_prb


def transfers(split: Ints, size: int, shares: Shares) -> Iterator[Ints]:
    """Every feasible split that is one move of `size` from one slice to another away."""
    for giver, taker in itertools.permutations(range(len(split)), 2):
        if split[giver] - size >= shares.least[giver] and split[taker] + size <= shares.most[taker]:
            moved = split.copy()
            moved[giver] -= size
            moved[taker] += size
            if (shares.sums(moved) == shares.sums(split)).all():
                yield moved


def toward(split: Ints, failures: Floats, size: float, shares: Shares) -> Ints:
    """The split with about `size` more for the slices that fail, by how much they do, and less for the others."""
    gaining = failures / np.maximum(shares.sums(failures), 1e-12)
    spare = (split - shares.least) * (gaining < 1 / shares.sums(np.ones(len(split)))) * (shares.sums(gaining) > 0)
    return shares.repair(split + size * (gaining - spare / np.maximum(shares.sums(spare), 1)))


def climb(starts: Sequence[Ints], cost: Callable[[Ints], float], shares: Shares, size: int) -> Ints:
    """From the best start, move shares between slices while that lowers `cost`. When no move does, halve its size."""
    cost_of = functools.cache(lambda key: cost(np.array(key)))
    best = min((tuple(split.tolist()) for split in starts), key=cost_of)
    while size:
        moves = (tuple(moved.tolist()) for moved in transfers(np.array(best), size, shares))
        better = next((moved for moved in moves if cost_of(moved) < cost_of(best)), None)
        best, size = (better, size) if better else (best, size // 2)
    return np.array(best)


class Clairvoyant:
    """Chooses each step's split by trying it on that step's real arrivals and fading."""

    def __init__(self, scenario: SlicingScenario, scorer: Scorer) -> None:
        self._shares = scenario.shares
        self._scorer = scorer
        self._for_utility = scenario.objective == "utility"
        self._least = LeastShares(scenario, self._shares.most) if scenario.isolated and not self._for_utility else None
        self._last = self._shares.repair(np.ones(len(scenario.slices)))

    def choose(self, running: RunningCell) -> Ints:
        """The split for the coming step."""
        if self._least:
            # Most steps have room to spare. If the expected split passes, there is no need to search.
            expected = self._least.expected(running)
            if (
                expected is not None
                and self._shares.fits(expected)
                and running.simulate(split := self._shares.repair(expected))
            ):
                return split
            return self._from_least_shares(running, self._least.find(running))
        if not self._for_utility:
            self._last = self._toward_the_failing(running)
            return self._last

        def cost(split: Ints) -> float:
            running.simulate(split)
            _, utility, _, shortfall = self._scorer.score(running.counts)
            return shortfall or -utility

        self._last = climb([self._last], cost, self._shares, max(self._shares.total // 12, 1))
        return self._last

    def _toward_the_failing(self, running: RunningCell) -> Ints:
        """Where slices lend: from the last split, a few moves toward those that fail, however many slices there are."""
        split, size, tried = self._last, self._shares.total / 3, []
        # No split saves a step whose mean need is well over the cell.
        for _ in range(
            1 if self._shares.sums(running.coming_need()).max() > 1.1 * running.scenario.cell.total_prbs else _MOVES
        ):
            if running.simulate(split):
                return split
            tried.append((self._scorer.score(running.counts)[3], split))
            split = toward(split, 1.0 - running.cell.slices["met"], size, self._shares)
            size *= 0.6
        return min(tried, key=lambda pair: pair[0])[1]

    def _from_least_shares(self, running: RunningCell, least: Ints) -> Ints:
        weights: Floats = least.astype(np.float64)
        if not self._shares.fits(least) or (least > self._shares.most).any():
            return self._shares.repair(weights)
        # Spare PRBs shorten the queues that the next step inherits. But more PRBs also reshuffle decoding
        # errors, so the generous split is tried before it is trusted.
        generous = self._shares.divide(weights, least, self._shares.most)
        return generous if running.simulate(generous) else least
