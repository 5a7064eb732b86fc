"""From the state of an episode to its metrics, overall and for each operator."""

from collections.abc import Iterator

import numpy as np

from bandwise.contract.outcome import Histogram, Metric, Outcome, Tally
from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.episodes import Episode
from bandwise.problems.sharing.engine.demand import window_of
from bandwise.problems.sharing.engine.state import PARTS, SLOTS_PER_STEP, TIME_BINS, State
from bandwise.problems.sharing.scenario import SharingScenario

METRICS = {
    "delay_s": Metric(
        "Delay", "s", "lower", meaning="From a file's arrival to its last bit. A dropped file counts its deadline."
    ),
    "delay_p95_s": Metric(
        "95th percentile delay",
        "s",
        "lower",
        percentile=("delay_s", 95),
        meaning="Over all files. A dropped one counts as 1 ms past its deadline.",
    ),
    "completed_delay_s": Metric("Delay of completed files", "s", "lower", meaning="Dropped files are left out."),
    "drop": Metric(
        "Dropped files",
        "%",
        "lower",
        events=True,
        meaning="The share of offered files that were not complete at their deadline.",
    ),
    "harmed": Metric(
        "Harmed files",
        "%",
        "lower",
        events=True,
        meaning="The share of files that end later than they would with no sharing.",
    ),
    "harm_s": Metric(
        "Harm per file",
        "s",
        "lower",
        meaning="How much later, averaged over all files. Those that end sooner count as zero.",
    ),
    "upt_bps": Metric(
        "User-perceived throughput", "bit/s", "higher", meaning="The mean over files of delivered bits over delay."
    ),
    "throughput_bps": Metric(
        "Sum throughput per cell",
        "bit/s",
        "higher",
        meaning="Bits delivered between the warm-up and the end of arrivals.",
    ),
    "goodput_bps": Metric("Goodput per cell", "bit/s", "higher", meaning="Those of the files that complete."),
    "usage": Metric(
        "Spectrum usage",
        "%",
        meaning="Sub-channel slots sent on, over those owned. A collision is shared equally. A borrower can pass 100%.",
    ),
    "collisions": Metric(
        "Transmissions that collided",
        "%",
        "lower",
        meaning="The share of transmissions on a band that another operator in the cell also used.",
    ),
    "lent": Metric("Lent", "%", meaning="Sub-channel slots that others used, over those owned."),
    "borrowed": Metric("Borrowed", "%", meaning="Others' sub-channel slots that it used, over those it owns."),
}
_THROUGHPUT_BINS_A_DECADE = 200
_LEAST_THROUGHPUT_BPS = 1e3


def lateness(state: State) -> Ints:
    """When each file ended, in half slots: a drop comes just after a completion at the deadline."""
    rank: Ints = 2 * state.files["end_slot"].astype(np.int64) + (state.files["left_bits"] > 0)
    return rank


def score(scenario: SharingScenario, episode: Episode, state: State, alone: Ints) -> Outcome:
    """The results so far. `alone` is the `lateness` of the same files with no sharing.

    A file counts in the time bin of its arrival. Bits and spectrum count in the bin in which they were sent, so
    what is sent after arrivals stop adds to no rate.
    """
    run, names = state.run[0], list(scenario.operators)
    bin_slots = int(run["end_slot"]) // TIME_BINS
    ended = np.flatnonzero(state.files["end_slot"])
    files, arrivals = state.files[ended], state.arrivals[ended]
    time_bin, delay_slots = arrivals["slot"] // bin_slots, files["end_slot"] - arrivals["slot"]
    delay_s, dropped = delay_slots / SLOTS_PER_STEP, files["left_bits"] > 0
    delivered_bits = arrivals["bits"].astype(np.int64) - files["left_bits"]
    upt_bps, harmed = delivered_bits / delay_s, lateness(state)[ended] > alone[ended]
    place = time_bin * len(names) + files["operator"]

    def binned(values: Array | None) -> Floats:
        return np.bincount(place, values, TIME_BINS * len(names)).reshape(TIME_BINS, -1).astype(np.float64)

    count = binned(None)
    cell_slots = len(state.cells) * np.clip(run["now"] - bin_slots * np.arange(TIME_BINS), 0, bin_slots)[:, None]
    cell_seconds = np.broadcast_to(cell_slots / SLOTS_PER_STEP, count.shape)
    series = {
        "delay_s": (binned(delay_s), count),
        "completed_delay_s": (binned(delay_s * ~dropped), binned(~dropped)),
        "drop": (binned(dropped), count),
        "harmed": (binned(harmed), count),
        "harm_s": (binned(harmed * (files["end_slot"] - alone[ended] // 2) / SLOTS_PER_STEP), count),
        "upt_bps": (binned(upt_bps), count),
        "throughput_bps": (state.delivered_bits[:TIME_BINS], cell_seconds),
        **_spectrum_series(state, cell_slots * state.operators["subchannels"]),
    }
    first_bin = int(run["first_scored_bin"])
    tallies: dict[str, Tally] = {}
    timeline: dict[str, Array] = {"time_s": (np.arange(TIME_BINS) + 1) * bin_slots / SLOTS_PER_STEP}
    for metric, (totals, out_of) in series.items():
        # Operators' throughputs add up, over the same seconds.
        overall = out_of[:, 0] if out_of is cell_seconds else out_of.sum(axis=1)
        both = np.stack([np.column_stack([totals.sum(axis=1), totals]), np.column_stack([overall, out_of])], axis=-1)
        timeline[metric] = both  # [time bin, overall then each operator, total then count]
        tallies |= zip(_keys(metric, names), map(Tally._make, both[first_bin:].sum(axis=0).tolist()), strict=True)
    good_bits = np.bincount(files["operator"], files["scored_bits"] * ~dropped, len(names)).tolist()
    for key, bits in zip(_keys("goodput_bps", names), [sum(good_bits), *good_bits], strict=True):
        tallies[key] = Tally(bits, tallies["throughput_bps"].out_of)
    timeline["sites_m"] = np.column_stack([state.cells["east_m"], state.cells["north_m"]])
    timeline["used"] = state.queues["used"][:, : len(names)].reshape(-1, len(names), len(names)) / max(run["now"], 1)
    scored = time_bin >= first_bin
    upt_bin = np.ceil(_THROUGHPUT_BINS_A_DECADE * np.log10(np.maximum(upt_bps, _LEAST_THROUGHPUT_BPS))).astype(int)
    histograms = {}
    # A dropped file lies one slot past the deadline, so that no percentile takes it for one that ended in time.
    for metric, bins in ("delay_s", delay_slots + dropped), ("upt_bps", upt_bin):
        for key, (found, counts) in zip(
            _keys(metric, names), _counted(bins[scored], files["operator"][scored], len(names)), strict=True
        ):
            values = found / SLOTS_PER_STEP if metric == "delay_s" else 10.0 ** (found / _THROUGHPUT_BINS_A_DECADE)
            histograms[key] = Histogram(values, counts)
    if not (window := window_of(scenario, episode, int(run["end_slot"]) // SLOTS_PER_STEP)):
        return Outcome(tallies, histograms, timeline)
    timeline["time_of_day_s"] = window.times_of_day_s(np.zeros(1))
    in_hour = (
        window.times_of_day_s(np.arange(TIME_BINS) * bin_slots / SLOTS_PER_STEP)[first_bin:] // 3600
        == np.arange(24)[:, None]
    )
    sums = {"hourly_missed": in_hour @ series["drop"][0][first_bin:], "hourly_steps": in_hour @ count[first_bin:]}
    return Outcome(tallies, histograms, timeline, window.block, window.weight, sums)


def _keys(metric: str, names: list[str]) -> list[str]:
    return [metric, *(f"{metric}.{name}" for name in names)]


def _spectrum_series(state: State, band_time: Ints) -> dict[str, tuple[Array, Array]]:
    """Sub-channel slots [time bin, operator], most of them as shares of the operator's own `band_time`."""
    radiated, collided = state.usage[:TIME_BINS, :, :-1], state.usage[:TIME_BINS, :, -1]
    ledger = (radiated * PARTS - state.overlap[:TIME_BINS]) // PARTS
    sent, own = ledger.sum(axis=2), np.diagonal(ledger, axis1=1, axis2=2)
    return {
        "usage": (sent, band_time),
        "collisions": (collided, radiated.sum(axis=2)),
        "lent": (ledger.sum(axis=1) - own, band_time),
        "borrowed": (sent - own, band_time),
    }


def _counted(bins: Ints, operator: Ints, operator_count: int) -> Iterator[tuple[Ints, Ints]]:
    """The bins that occur and how often: overall, then for each operator."""
    size = int(bins.max(initial=0)) + 1
    table = np.bincount(operator * size + bins, minlength=operator_count * size).reshape(operator_count, size)
    for counts in (table.sum(axis=0), *table):
        yield np.flatnonzero(counts), counts[counts > 0]
