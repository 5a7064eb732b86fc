"""Reading an environment's counters as metrics."""

from collections.abc import Sequence

import numpy as np

from bandwise.contract.outcome import Histogram, Metric, Outcome, Tally
from bandwise.core.arrays import Array, Floats, Ints, Record
from bandwise.core.episodes import Episode
from bandwise.problems.urllc.engine.state import HISTORY_COLUMNS, HISTORY_STEPS, POOLS, World
from bandwise.problems.urllc.scenario import UrllcScenario
from bandwise.ran.delays import BIN_ENDS
from bandwise.traffic.holdout import block_of

METRICS = {
    "loss": Metric(
        "Packets lost", "%", "lower", events=True, meaning="The share of arrived packets that were dropped."
    ),
    "slowdown": Metric(
        "Slowdown", better="lower", meaning="A sent packet's delay over its length. Losing packets lowers it."
    ),
    "offered_delay_s": Metric(
        "Mean delay, losses included",
        "s",
        "lower",
        meaning="Over all packets. A lost one counts as one step past the deadline, or past the slowest sent.",
    ),
    "delay_s": Metric(
        "Mean delay of packets sent",
        "s",
        "lower",
        meaning="From arrival to the end of sending. Losing packets lowers it.",
    ),
    "delay_p99_s": Metric(
        "99th percentile delay",
        "s",
        "lower",
        percentile=("delay_s", 99),
        meaning="Over all packets, lost ones included. Exact up to 512 steps, and within 1.6% beyond.",
    ),
    "delay_p999_s": Metric("99.9th percentile delay", "s", "lower", percentile=("delay_s", 99.9), meaning="Likewise."),
    "late": Metric(
        "Late or lost",
        "%",
        "lower",
        events=True,
        meaning="The share of packets that were lost, or had a delay over late_after.",
    ),
    "overflow": Metric(
        "Lost to a full queue", "%", "lower", events=True, meaning="The part of the loss that met a full queue."
    ),
    "pool_use": Metric("Pool use", "%", meaning="The mean share of each pool in use, until the last packet ends."),
    "decisions": Metric("Decisions a step", meaning="How often the policy is asked."),
    "optimal": Metric(
        "Schedules proven best",
        "%",
        events=True,
        meaning="The share of episodes in which cp-sat proved its schedule the best.",
    ),
    "exit_use": Metric("Decisions by exit", "%", meaning="The share of multipath's decisions that left by each exit."),
    "decision_cost_s": Metric(
        "Cost of a decision", "s", "lower", meaning="The time that each of multipath's exits takes."
    ),
}


def _timeline(scenario: UrllcScenario, state: Record) -> dict[str, Array]:
    """The last steps: units in use in each pool, PRBs of background traffic, packets waiting and dropped."""
    steps = np.arange(max(0, state["clock"] - HISTORY_STEPS), state["clock"])
    columns = dict(zip(HISTORY_COLUMNS, state["history"][steps % HISTORY_STEPS].T, strict=True))
    columns["background"] = np.minimum(columns["background"], columns["unlicensed"])
    columns["dropped"] = np.diff(columns["dropped"], prepend=columns["dropped"][:1])
    return columns | {pool: getattr(scenario.pools, pool) - columns[pool] for pool in POOLS} | {"step": steps}


def _delay_counts(scenario: UrllcScenario, state: Record, any_lost: bool) -> tuple[Floats, Ints]:
    """Delays [bin] in steps, and how many short and long packets had each [bin, class].

    Lost packets have the last bin, one step past the deadline or, if there is none, past the slowest packet sent.
    """
    counts = state["delay_counts"][: state["top_bin"] + 1]
    filled = (counts[:, 0] | counts[:, 1]).nonzero()[0]
    delays, counts = BIN_ENDS[filled], counts[filled]
    longest = scenario.whole_steps(scenario.deadline_s) if scenario.drops else BIN_ENDS[state["top_bin"]]
    if scenario.drops:
        delays = np.minimum(delays, longest)  # a wide bin may reach past the deadline
    if not any_lost:
        return delays, counts
    return np.concatenate([delays, [longest + 1]]), np.concatenate([counts, state["dropped"][None]])


def outcome_of(
    scenario: UrllcScenario, state: Record, episode: Episode | None, with_timeline: bool, booked: Ints | None = None
) -> Outcome:
    """One environment's results. Only `delay_s` and `slowdown` leave lost packets out.

    `booked` [pool] is the part of `state["used"]` that lies ahead of the clock, in an episode that has not ended.
    """
    by_class = zip(*(state[name].tolist() for name in ("sent", "dropped", "late", "delay", "slowdown")), strict=True)
    short, long = by_class
    both = [one + other for one, other in zip(short, long, strict=True)]
    delays, counts = _delay_counts(scenario, state, any_lost=both[1] > 0)
    delays_s, (short_counts, long_counts) = delays * scenario.step_s, counts.T
    lost_s = float(delays_s[-1]) if both[1] else 0.0
    tallies, histograms = {}, {}
    for suffix, (sent, dropped, late, delay, slowdown), class_counts in (
        ("", both, short_counts + long_counts),
        (".short", short, short_counts),
        (".long", long, long_counts),
    ):
        tallies[f"loss{suffix}"] = Tally(dropped, sent + dropped)
        tallies[f"slowdown{suffix}"] = Tally(slowdown, sent)
        tallies[f"delay_s{suffix}"] = Tally(delay * scenario.step_s, sent)
        tallies[f"offered_delay_s{suffix}"] = Tally(delay * scenario.step_s + dropped * lost_s, sent + dropped)
        tallies[f"late{suffix}"] = Tally(late + dropped, sent + dropped)
        histograms[f"delay_s{suffix}"] = Histogram(delays_s, class_counts)
    tallies["overflow"] = Tally(int(state["overflowed"]), tallies["loss"].out_of)
    steps = int(state["clock"])
    tallies["decisions"] = Tally(int(state["decisions"]), steps)
    for pool, used in zip(POOLS, (state["used"] if booked is None else state["used"] - booked).tolist(), strict=True):
        if capacity := getattr(scenario.pools, pool):
            tallies[f"pool_use.{pool}"] = Tally(used, capacity * steps)
    block = block_of(scenario, episode) if scenario.trace and episode else None
    return Outcome(tallies, histograms, _timeline(scenario, state) if with_timeline else {}, block)


def outcomes_of(scenario: UrllcScenario, world: World, episodes: Sequence[Episode]) -> list[Outcome]:
    """Each environment's results. Only episode 0 gets a timeline, since a run stores no other."""
    return [
        outcome_of(scenario, state, episode, with_timeline=episode.number == 0)
        for state, episode in zip(world.states, episodes, strict=True)
    ]
