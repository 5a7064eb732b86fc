"""A trace's mean rate and its busy hour: the hour with the most traffic, as in ITU-T E.600."""

from typing import NamedTuple

import numpy as np

from bandwise.data.series import Curve, Packets

HOUR_S = 3600
_PACKET_STEP_S = 60


class BusyHour(NamedTuple):
    """The 60 minutes in a row with the most traffic. Among equals it is the first."""

    start_s: float
    """From the trace's first row."""
    rate_bps: float


def mean_rate_bps(series: Curve | Packets) -> float | None:
    """The mean over a curve's rows, or from the first packet to the last. `None` for a curve with no unit."""
    if isinstance(series, Packets):
        return float(series.bits.sum() / series.times_s[-1])
    return None if series.unit_bps is None else float(series.values.mean()) * series.unit_bps


def busy_hour(series: Curve | Packets) -> BusyHour | None:
    """`None` for a curve with no unit or with rows longer than an hour, and if there is no whole hour."""
    curve = _by_minute(series) if isinstance(series, Packets) else series
    rows = round(HOUR_S / curve.row_s)
    if curve.unit_bps is None or curve.row_s > 1.01 * HOUR_S or rows > len(curve.values):
        return None
    totals = np.cumsum(curve.values)
    hours = totals[rows - 1 :].copy()
    hours[1:] -= totals[:-rows]
    gaps = np.flatnonzero(curve.times_s[1:] - curve.times_s[:-1] > 1.5 * curve.row_s)
    for gap in gaps:
        hours[max(gap - rows + 2, 0) : gap + 1] = -1
    if hours.max() < 0:
        return None
    first = int(np.argmax(hours >= hours.max() * (1 - 1e-9)))  # so that rounding does not choose among equals
    return BusyHour(float(curve.times_s[first]), float(curve.values[first : first + rows].mean()) * curve.unit_bps)


def _by_minute(packets: Packets) -> Curve:
    edges_s = np.arange(packets.times_s[-1] // _PACKET_STEP_S + 2) * _PACKET_STEP_S
    if packets.times_s[-1] < HOUR_S:
        return Curve(edges_s[:0], edges_s[:0], _PACKET_STEP_S)
    bits = np.cumsum(np.append(0.0, packets.bits))[np.searchsorted(packets.times_s, edges_s)]
    return Curve(edges_s[:-1], np.diff(bits), _PACKET_STEP_S, unit_bps=1 / _PACKET_STEP_S)
