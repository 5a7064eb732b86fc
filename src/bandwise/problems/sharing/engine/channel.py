"""Fading, interference, rates and movement, in compiled code. Gains are relative to the noise."""

import math

import numpy as np

from bandwise.compiled.bits import float_bits
from bandwise.compiled.draws import fork
from bandwise.compiled.jit import inline, part, vectorised
from bandwise.core.arrays import Floats, Ints, Record
from bandwise.problems.sharing.engine.accounts import bring_up_to_date
from bandwise.problems.sharing.engine.far_cells import far_interference
from bandwise.problems.sharing.engine.state import FADING_STARTS, State
from bandwise.ran.queues import NEVER

SYMBOLS_PER_SLOT = np.float32(180)  # a sub-channel of 180 kHz for 1 ms
_ONE, _HALF, _ROOT_TWO = np.float32(1), np.float32(0.5), np.float32(math.sqrt(2))
_NOISE = np.float32(4096)  # in the units that interference is added up in
_SERIES = tuple(np.float32(2 / math.log(2) / power) for power in (1, 3, 5, 7))


@inline
def log2(value: np.float32) -> np.float32:
    """The logarithm of a positive float32, from the series for artanh. Unlike the library's, it runs as SIMD."""
    word = float_bits(value)
    mantissa = _ONE + np.float32(np.int32(word & 0x7FFFFF)) * np.float32(2.0**-23)
    high = mantissa > _ROOT_TWO
    exponent = np.float32(np.int32((word >> 23) - 127 + high))
    mantissa = mantissa * _HALF if high else mantissa
    odd = (mantissa - _ONE) / (mantissa + _ONE)
    even = odd * odd
    return exponent + odd * (_SERIES[0] + even * (_SERIES[1] + even * (_SERIES[2] + even * _SERIES[3])))


@part
def efficiency(run: Record, sinr: np.float32) -> np.float32:
    """Bit/s/Hz at a linear SINR. The paper's Eq. (6) has no cap, and its Eq. (5) no noise."""
    bits: np.float32 = min(run.attenuation * log2(_ONE + sinr), run.most_efficiency)
    return bits if sinr >= run.least_sinr else np.float32(0)


@vectorised
def _add_interference(total: Floats, mean: np.float32, fading: Floats, power: Floats) -> None:
    """Each term is a whole number, so float64 adds and later removes it exactly, in any order."""
    for group in range(len(total)):
        total[group] += np.float64(np.rint(mean * fading[group]) * power[group])


@vectorised
def _bits(
    run: Record, mean: np.float32, fading: Floats, interference: Floats, widths: Floats, senders: Ints, alone: np.int32
) -> int:
    """Whole bits in one slot, so that any run of slots can be served at once with no rounding."""
    total = np.int32(0)
    for group in range(len(widths)):
        sinr = mean * fading[group] / np.float32(interference[group])
        bits = np.int32(efficiency(run, sinr) * (widths[group] * SYMBOLS_PER_SLOT) + _HALF)
        total = np.int32(total + bits * (senders[group] == alone))
    return int(total)


@inline
def fading_start(link_key: int, site: int) -> int:
    """The index in `rayleigh` at which a link's gains start, one for each group. So a link needs only one draw."""
    return fork(link_key, site) & (FADING_STARTS - 1)


@part
def update_rate(state: State, queue_index: int) -> None:
    """Find what a queue delivers in a slot, given exactly the transmissions on the air.

    While its UE, its fading and its own cell stay the same, only the cells that just changed are looked at.
    """
    run, queue, interference = state.run[0], state.queues[queue_index], state.interference[queue_index]
    ue, queue.heard_round = state.files[queue.served].ue, run.round
    stamp = run.fading_interval * len(state.ues) + ue
    changed = afresh = queue.heard_for != stamp
    queue.heard_for, key = stamp, fork(run.fading_key, stamp)
    for band in range(len(state.operators) if afresh else 0):
        far = far_interference(state, queue, ue, band) if run.sample_slots and queue.sends >> band & 1 else 0
        for group in range(state.operators[band].first_group, state.operators[band].end_group):
            interference[group] = _NOISE + np.rint(_NOISE * far)
    heard = state.near.shape[1] if run.sample_slots else len(state.cells)
    for position in range(heard if afresh else run.changed_count):
        site = (state.near[ue, position] if run.sample_slots else position) if afresh else state.active[1, position]
        if site == queue.cell or (run.sample_slots and not afresh and state.far_gains[ue, site]):
            continue
        if (state.cells[site].on_air if afresh else state.cells[site].moved) & queue.sends:
            mean, fading = _NOISE * state.gains[ue, site], state.rayleigh[fading_start(key, site) :]
            _add_interference(interference, mean, fading, state.power[site, 0 if afresh else 1])
            changed = True
    if changed:
        bring_up_to_date(state, queue)
        mean, fading = _NOISE * state.gains[ue, queue.cell], state.rayleigh[fading_start(key, queue.cell) :]
        senders, alone = state.senders[queue.cell], np.int32(1 << queue.operator)
        queue.bits_per_slot = _bits(run, mean, fading, interference, state.widths, senders, alone)
    if queue.booked_slot == run.now:
        slots = math.ceil(min(state.files[queue.served].left_bits / queue.bits_per_slot, NEVER))
        state.ends[queue_index] = min(run.now + slots, NEVER)


@part
def serving_cell(state: State, ue_index: int) -> int:
    """The UE's strongest site, after bringing a moving UE's gains up to this coherence interval."""
    run, ue = state.run[0], state.ues[ue_index]
    if run.metres_per_slot and ue.placed_interval != run.fading_interval:
        ue.placed_interval = run.fading_interval
        along_m = ue.first_along_m + run.metres_per_slot * run.fading_interval * run.coherence_slots
        along_m = ue.length_m - abs(along_m % (2 * ue.length_m) - ue.length_m)
        east_m = ue.from_east_m + along_m * ue.heading_east
        north_m = ue.from_north_m + along_m * ue.heading_north
        gains, ue.cell = state.gains[ue_index], 0
        for site in range(len(state.cells)):
            cell = state.cells[site]
            median = _median_gain(state.gain_by_metre, state.shifts_m, east_m - cell.east_m, north_m - cell.north_m)
            gains[site] = median * state.shadowing[ue_index, site]
            if gains[site] > gains[ue.cell]:
                ue.cell = site
    cell_index: int = ue.cell
    return cell_index


@part
def _median_gain(gain_by_metre: Floats, shifts_m: Floats, east_m: float, north_m: float) -> float:
    nearest_m2 = np.inf
    for copy in range(len(shifts_m)):
        nearest_m2 = min(nearest_m2, (east_m - shifts_m[copy, 0]) ** 2 + (north_m - shifts_m[copy, 1]) ** 2)
    distance_m = min(math.sqrt(nearest_m2), len(gain_by_metre) - 2)
    metre = int(distance_m)
    gain: float = gain_by_metre[metre] + (distance_m - metre) * (gain_by_metre[metre + 1] - gain_by_metre[metre])
    return gain
