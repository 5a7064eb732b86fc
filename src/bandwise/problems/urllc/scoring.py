"""Reading a lane's counters as metrics."""

from collections.abc import Sequence

import numpy as np

from bandwise.contract.outcome import Histogram, Metric, Outcome, Tally
from bandwise.core.arrays import Array, Floats, Record
from bandwise.core.episodes import Episode
from bandwise.problems.urllc.engine.state import (
    BINS_PER_OCTAVE,
    DELAY_BINS,
    EXACT_BINS,
    HISTORY_COLUMNS,
    HISTORY_STEPS,
    World,
)
from bandwise.problems.urllc.scenario import UrllcScenario
from bandwise.traffic.holdout import block_of

POOLS = ("unlicensed", "licensed", "power")
METRICS = {
    "loss": Metric("Packets lost", "%", "lower", events=True),
    "slowdown": Metric("Slowdown", better="lower"),
    "delay_s": Metric("Mean delay", "s", "lower"),
    "delay_p99_s": Metric("99th percentile delay", "s", "lower", percentile=("delay_s", 99)),
    "delay_p999_s": Metric("99.9th percentile delay", "s", "lower", percentile=("delay_s", 99.9)),
    "late": Metric("Sent late", "%", "lower", events=True),
    "overflow": Metric("Lost to a full queue", "%", "lower", events=True),
    "pool_use": Metric("Pool use", "%"),
    "decisions": Metric("Decisions a step"),
    "optimal": Metric("Schedules proven best", "%", events=True),
    "exit_use": Metric("Decisions by exit", "%"),
    "decision_cost_s": Metric("Cost of a decision", "s", "lower"),
}


def _bin_ends() -> Floats:
    """The longest delay in each bin, in steps."""
    octave, place = np.divmod(np.arange(DELAY_BINS - EXACT_BINS), BINS_PER_OCTAVE)
    coarse = (BINS_PER_OCTAVE + place + 1) * (EXACT_BINS // BINS_PER_OCTAVE) * 2.0**octave - 1
    return np.concatenate([np.arange(EXACT_BINS), coarse])


_BIN_ENDS = _bin_ends()


def _timeline(scenario: UrllcScenario, state: Record) -> dict[str, Array]:
    """The last steps: units in use in each pool, blocks that others held, packets waiting and packets dropped."""
    steps = np.arange(max(0, state["clock"] - HISTORY_STEPS), state["clock"])
    columns = dict(zip(HISTORY_COLUMNS, state["history"][steps % HISTORY_STEPS].T, strict=True))
    columns["background"] = np.minimum(columns["background"], columns["unlicensed"])
    columns["dropped"] = np.diff(columns["dropped"], prepend=columns["dropped"][:1])
    return columns | {pool: getattr(scenario.pools, pool) - columns[pool] for pool in POOLS} | {"step": steps}


def outcome_of(scenario: UrllcScenario, state: Record, episode: Episode | None, with_timeline: bool) -> Outcome:
    """One lane's results. Delay, slowdown and lateness are those of the packets that were sent."""
    by_class = zip(*(state[name].tolist() for name in ("sent", "dropped", "late", "delay", "slowdown")), strict=True)
    short, long = by_class
    both = [one + other for one, other in zip(short, long, strict=True)]
    counts = state["delay_counts"][: state["top_bin"] + 1]
    filled = (counts[:, 0] | counts[:, 1]).nonzero()[0]
    delays_s, (short_counts, long_counts) = _BIN_ENDS[filled] * scenario.step_s, counts[filled].T
    tallies, histograms = {}, {}
    for suffix, (sent, dropped, late, delay, slowdown), class_counts in (
        ("", both, short_counts + long_counts),
        (".short", short, short_counts),
        (".long", long, long_counts),
    ):
        tallies[f"loss{suffix}"] = Tally(dropped, sent + dropped)
        tallies[f"slowdown{suffix}"] = Tally(slowdown, sent)
        tallies[f"delay_s{suffix}"] = Tally(delay * scenario.step_s, sent)
        tallies[f"late{suffix}"] = Tally(late, sent)
        histograms[f"delay_s{suffix}"] = Histogram(delays_s, class_counts)
    tallies["overflow"] = Tally(int(state["overflowed"]), tallies["loss"].out_of)
    steps = int(state["clock"])
    tallies["decisions"] = Tally(int(state["decisions"]), steps)
    for pool, used in zip(POOLS, state["used"].tolist(), strict=True):
        if capacity := getattr(scenario.pools, pool):
            tallies[f"pool_use.{pool}"] = Tally(used, capacity * steps)
    block = block_of(scenario, episode) if scenario.trace and episode else None
    return Outcome(tallies, histograms, _timeline(scenario, state) if with_timeline else {}, block)


def outcomes_of(scenario: UrllcScenario, world: World, episodes: Sequence[Episode]) -> list[Outcome]:
    """Each lane's results. Runs store only the first episode's timeline, and bursts are too many to make more."""
    return [
        outcome_of(scenario, state, episode, with_timeline=episode.number == 0)
        for state, episode in zip(world.states, episodes, strict=True)
    ]
