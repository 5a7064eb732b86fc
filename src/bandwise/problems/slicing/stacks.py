"""What each gNB stack reports about a UE, in which units and with what rounding. NumPy only.

The simulator forms reports by these descriptions, and `control` reads by them, so training meets the same errors.
A UE's or a slice's load is (bit/s, PRBs as a mean over all slots, delay in seconds or NaN).
"""

from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Array, Bools, Floats, Ints
from bandwise.phy.nr import MCS_EFFICIENCY, SUBCARRIERS_PER_PRB, slot_duration_s

KBIT = 1e3
_POOR_BITS_PER_HZ = 1.5
_UNSEEN_SLOTS = 0.5  # a delay that ends when the PDU is built lacks about this much of one that ends on the air


class Carrier(NamedTuple):
    """What it takes to read a cell's reports."""

    prbs: int
    block_hz: float
    step_s: float
    downlink_share: float = 1.0
    """Of the slots."""
    elements: float = 126.0
    """Resource elements with data in a PRB, as a mean over the downlink's slots."""

    @property
    def slot_s(self) -> float:
        """The length of a slot."""
        return slot_duration_s(self.block_hz / SUBCARRIERS_PER_PRB)

    def guessed_prbs(self, rate_bps: Floats) -> Floats:
        """A guess at the PRBs of a rate, for where no more is known."""
        return rate_bps / (_POOR_BITS_PER_HZ * self.block_hz)


class Stack(NamedTuple):
    """How a stack fills in the measurements of TS 28.552 over E2SM-KPM."""

    rounds_down: bool = False
    """Each UE's PRBs, or its percentage."""
    in_percent: bool = False
    """Whether it sends `RRU.PrbTotDl` alone, and no `RRU.PrbUsedDl`."""
    over_downlink_slots: bool = False
    """Whether its mean of PRBs leaves out the other slots. A percentage always does."""
    delay_unit_s: float = 1e-4
    delay_ends_at_pdu: bool = False
    over_the_period: bool = False
    """Whether its `DRB.UEThpDl` is known to be volume over the period, and not over the time spent sending."""

    def sent(self, counts: Array, carrier: Carrier) -> Floats:
        """[UE, (kbit/s, PRBs or percent, delay)], from a step's records of `ran.counters.UE_COUNTER`."""
        prbs = counts["prbs"] * carrier.slot_s / carrier.step_s / self._unit_prbs(carrier, self.in_percent)
        slots = _per(counts["latency_slots"], counts["sdus"]) + _UNSEEN_SLOTS * (not self.delay_ends_at_pdu)
        prbs = np.floor(prbs + 1e-9) if self.rounds_down else prbs
        rates = counts["received_bits"] / carrier.step_s / KBIT
        return np.column_stack([rates, prbs, slots * carrier.slot_s / self.delay_unit_s])

    def read(self, rows: Floats, in_percent: Bools | bool, carrier: Carrier) -> Floats:
        """Loads, from rows as `sent` gives them. Rounding took half a unit, or less from a UE with little traffic."""
        loads, unit_prbs = rows * (KBIT, 1.0, self.delay_unit_s), self._unit_prbs(carrier, in_percent)
        rate_bps, prbs, delay_s = loads.T
        prbs *= unit_prbs
        if self.rounds_down:
            prbs += np.minimum(unit_prbs / 2, np.where(prbs > 0, np.inf, carrier.guessed_prbs(rate_bps)))
        if self.delay_ends_at_pdu:
            delay_s += _UNSEEN_SLOTS * carrier.slot_s
        return loads

    def _unit_prbs(self, carrier: Carrier, in_percent: Bools | bool) -> Floats:
        whole = carrier.downlink_share if self.over_downlink_slots else 1.0
        return np.where(in_percent, carrier.downlink_share * carrier.prbs / 100, whole)


_SRSRAN = Stack(rounds_down=True, over_downlink_slots=True, delay_ends_at_pdu=True, over_the_period=True)
STACKS = {
    "generic": Stack(),
    "srsran": _SRSRAN,
    "ocudu": _SRSRAN,
    "oai": Stack(rounds_down=True, in_percent=True, delay_unit_s=1e-6, over_the_period=True),
}
SRSRAN_NAMES = ("srsran", "ocudu")
MAC_KEYS, RLC_KEYS = ("dl_brate", "dl_mcs", "dl_ri", "dl_nof_ok", "dl_nof_nok"), ("num_sdus", "sum_sdu_latency_us")
"""What is read of a UE in the JSON metrics of srsRAN's WebSocket, which give no PRBs."""


def sent_as_json(counts: Array, carrier: Carrier) -> Floats:
    """[UE, key] for `MAC_KEYS` and then `RLC_KEYS`. The rate is that of whole transport blocks."""
    grants = np.maximum(counts["acks"] + counts["nacks"], 1)
    mac = (
        counts["block_bits"] / carrier.step_s,
        np.rint(counts["mcs"] / grants),
        np.maximum(counts["ranks"] / grants, 1),
    )
    latency_us = np.rint(counts["latency_slots"] * carrier.slot_s * 1e6)
    return np.column_stack([*mac, counts["acks"], counts["nacks"], counts["sdus"], latency_us])


def read_json(rows: Floats, carrier: Carrier) -> Floats:
    """Loads, from rows as `sent_as_json` gives them. The PRBs are those that the rate takes at the mean MCS."""
    rate_bps, mcs, rank, acks, nacks, sdus, latency_us = rows.T
    prb_bits = carrier.elements * np.maximum(rank, 1) * np.interp(mcs, np.arange(len(MCS_EFFICIENCY)), MCS_EFFICIENCY)
    prbs = rate_bps * carrier.slot_s / prb_bits * (1 + nacks / np.maximum(acks, 1))
    prbs /= max(prbs.sum() / carrier.prbs, 1)
    return np.column_stack([rate_bps, prbs, _per(latency_us * 1e-6, sdus) + _UNSEEN_SLOTS * carrier.slot_s])


def by_slice(loads: Floats, owners: Ints, slices: int) -> Floats:
    """UEs' loads as their slices'. Reports count no packets, so delays are weighed by throughput."""
    rate_bps, prbs, delay_s = loads.T
    weights = (rate_bps + 1e-6) * (delay_s >= 0)
    sums = [np.bincount(owners, each, slices) for each in (rate_bps, prbs, weights * np.fmax(delay_s, 0.0), weights)]
    return np.array([*sums[:2], _per(*sums[2:])]).T


def _per(totals: Floats, counts: Floats) -> Floats:
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))
