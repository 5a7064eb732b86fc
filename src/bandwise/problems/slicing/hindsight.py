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
        self._isolated = scenario.isolated
        self._share_per_prb = self._shares.total / scenario.cell.total_prbs
        self._per_need = np.full(len(most), 1.3)
        self._steps = 0

    def find(self, running: RunningCell, others: Ints) -> Ints:
        """The least shares for the coming step; `most` + 1 where none is enough.

        Where slices lend to each other, the rest are held at `others`, or as near to it as there is room for.
        """
        bases = self._bases(running)
        guesses = np.rint(bases * self._per_need).astype(int).tolist()
        found = np.array(
            [
                least_that(functools.partial(self._passes, running, number, others), guess, int(least), most)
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

    def _passes(self, running: RunningCell, number: int, others: Ints, share: int) -> bool:
        if self._isolated:
            return running.meets_alone(number, share)
        trial = others.copy()
        trial[number] = 0
        room = self._shares.total - share
        trial = trial * room // trial.sum() if trial.sum() > room else trial
        trial[number] = share
        running.simulate(trial)
        return bool(running.cell.slices["met"][number])


def transfers(split: Ints, size: int, shares: Shares) -> Iterator[Ints]:
    """Every feasible split that is one move of `size` from one slice to another away."""
    for giver, taker in itertools.permutations(range(len(split)), 2):
        if split[giver] - size >= shares.least[giver] and split[taker] + size <= shares.most[taker]:
            moved = split.copy()
            moved[giver] -= size
            moved[taker] += size
            yield moved


def climb(
    starts: Sequence[Ints], cost: Callable[[Ints], float], shares: Shares, size: int, enough: float = -np.inf
) -> Ints:
    """From the best start, move shares between slices while that lowers `cost`. When no move does, halve its size."""
    cost_of = functools.cache(lambda key: cost(np.array(key)))
    best = min((tuple(split.tolist()) for split in starts), key=cost_of)
    while size and cost_of(best) > enough:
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
                and expected.sum() < self._shares.total
                and running.simulate(split := self._shares.repair(expected))
            ):
                return split
            return self._from_least_shares(running, self._least.find(running, self._last))

        def cost(split: Ints) -> float:
            running.simulate(split)
            _, utility, _, shortfall = self._scorer.score(running.counts)
            return shortfall or (-utility if self._for_utility else 0.0)

        size = max(self._shares.total // 12, 1)
        self._last = climb([self._last], cost, self._shares, size, -np.inf if self._for_utility else 0.0)
        return self._last

    def _from_least_shares(self, running: RunningCell, least: Ints) -> Ints:
        weights: Floats = least.astype(np.float64)
        if least.sum() > self._shares.total or (least > self._shares.most).any():
            return self._shares.repair(weights)
        # Spare PRBs shorten the queues that the next step inherits. But more PRBs also reshuffle decoding
        # errors, so the generous split is tried before it is trusted.
        generous = Shares(self._shares.parts, self._shares.total, least, self._shares.most).repair(weights)
        return generous if running.simulate(generous) else least
