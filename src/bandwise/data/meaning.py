"""What a file's times and values mean for traffic: packets in bits, or a curve in rows of equal length."""

import numpy as np

from bandwise.core.arrays import Floats, Ints
from bandwise.core.units import unit_factor
from bandwise.core.words import counted
from bandwise.data.mixtures import check_repeats_agree
from bandwise.data.options import ReadOptions
from bandwise.data.quality import as_quality, check_measured
from bandwise.data.rates import unit_bps, volume_bits
from bandwise.data.samples import Samples
from bandwise.data.series import Curve, Packets
from bandwise.data.volumes import Intervals, counter_rises, marks_ends, own_intervals
from bandwise.data.words import option, spoken

MOST_FILLED_ROWS = 3
LEAST_ROWS = 3
MOST_PACKET_BITS = 8e9


def interpret(source: ReadOptions, samples: Samples) -> Curve | Packets:
    """The packets or the curve that a simulator replays."""
    if samples.times_s[-1] == 0 or len(samples.values) - samples.missing < LEAST_ROWS:
        raise samples.table.error(
            f"it needs at least {LEAST_ROWS} rows with a value, at different times. "
            f"Check {option('time')} and {option('where')}."
        )
    if samples.mixture:
        raise samples.table.error(samples.mixture)
    if source.kind == "channel":
        check_measured(source, samples)
    return _packets(source, samples) if source.kind == "packets" else _curve(source, samples)


def usual_step_s(times_s: Floats) -> float:
    """The median time between distinct times. A long trace is sampled at evenly spaced places."""
    stride = len(times_s) // 100_000 + 1
    steps_s = times_s[1::stride] - times_s[:-1:stride]
    steps_s = steps_s[steps_s > 0] if steps_s.any() else np.diff(np.unique(times_s))
    return float(f"{np.quantile(steps_s, 0.5, method='lower'):.7g}") if len(steps_s) else 0.0


def _packets(source: ReadOptions, samples: Samples) -> Packets:
    times_s, sizes, notes = samples.times_s, samples.values, list(samples.notes)
    if samples.missing:
        known = ~np.isnan(sizes)
        times_s, sizes = times_s[known], sizes[known]
        times_s = times_s - times_s[0]
        notes.append(f"Left out {counted(samples.missing, 'packet')} with no size.")
    bits_each = float(unit_factor(source.unit, "size") or 0) if source.unit else volume_bits(samples.unit or "B")
    if not bits_each:
        raise samples.table.error(
            f'"{samples.unit}" is not plainly a size. Give {option("unit")}, such as "kB" or "kbit".'
        )
    if not 0 < sizes.max() * bits_each <= MOST_PACKET_BITS or times_s[-1] == 0:
        raise samples.table.error(
            f"the largest packet is {sizes.max():g} {samples.unit or 'B'}, and it must be a size above zero and up to "
            f"1 GB. Check {option('value')} and {option('unit')}."
        )
    return Packets(times_s, sizes * bits_each, tuple(notes))


def _curve(source: ReadOptions, samples: Samples) -> Curve:
    times_s, notes = samples.times_s, list(samples.notes)
    values = as_quality(source, samples, notes) if source.kind == "channel" else samples.values
    row_s = usual_step_s(times_s)
    steps_s = np.diff(times_s)
    even = 0.8 * row_s < steps_s.min() and steps_s.max() < 1.2 * row_s
    if not even:
        times_s, values = _merge_repeats(source, samples, values, notes)
    curve, intervals = Curve(times_s, values, row_s, start_s=samples.start_s), None
    if source.kind == "load":
        curve, intervals = _as_load(source, samples, curve, bool(even), notes)
    known = ~np.isnan(curve.values)
    if np.count_nonzero(known) >= LEAST_ROWS and not (even and known.all()):
        if intervals and not even:
            rows, values = intervals.in_rows(samples.table, row_s)
            count = round(intervals.ends_s[-1] / row_s)
        else:
            rows, values = _mean_by(np.rint(curve.times_s[known] / row_s).astype(np.int64), curve.values[known])
            count = round(curve.times_s[-1] / row_s) + 1
        rows, values = _fill_holes(rows, values, max(count, rows[-1] + 1), row_s, notes)
        curve = curve._replace(times_s=rows * row_s, values=values)
    if min(int(np.count_nonzero(known)), len(curve.values)) < LEAST_ROWS:
        raise samples.table.error(f"it needs at least {LEAST_ROWS} rows with a value. Check {option('value')}.")
    return curve._replace(notes=tuple(notes))


def _as_load(
    source: ReadOptions, samples: Samples, curve: Curve, even: bool, notes: list[str]
) -> tuple[Curve, Intervals | None]:
    """The curve with its unit and its true start, and the interval of each value if they are volumes that differ."""
    times_s, values, row_s = curve.times_s, curve.values, curve.row_s
    name = "" if source.unit else samples.value_name
    if source.cumulative:
        rises = counter_rises(times_s, values, row_s, notes)
        scale_bps = unit_bps(samples.unit, name, row_s, notes, cumulative=True)
        return curve._replace(times_s=rises.starts_s, values=rises.values, unit_bps=scale_bps), rises
    if len(values) > 20 and values[-1] > values[0] and (values[1:] >= values[:-1]).all():
        notes.append(f"The values never fall. If they are a running total, set {option('cumulative')}.")
    period_s = samples.table.period_s
    intervals = None if even or period_s else own_intervals(source, samples, times_s, values, row_s, notes)
    # Where steps jitter, their mean keeps the total volume, and their median does not.
    period_s = period_s or (float(f"{times_s[-1] / (len(times_s) - 1):.7g}") if even else row_s)
    if source.gap is None and marks_ends(samples.table, samples.columns):
        curve = curve._replace(start_s=curve.start_s - (float(intervals.ends_s[0]) if intervals else period_s))
    return curve._replace(unit_bps=unit_bps(samples.unit, name, period_s, notes)), intervals


def _merge_repeats(source: ReadOptions, samples: Samples, values: Floats, notes: list[str]) -> tuple[Floats, Floats]:
    """One value for each distinct time, missing only if all of that time's are."""
    times_s = samples.times_s
    starts = np.flatnonzero(np.diff(times_s, prepend=-1.0))
    repeats = len(times_s) - len(starts)
    if not repeats:
        return times_s, values
    if source.kind == "load" and source.combine is None:
        check_repeats_agree(samples.table, times_s, values)
    totals, counts = (
        np.add.reduceat(np.nan_to_num(values), starts),
        np.add.reduceat(~np.isnan(values), starts, dtype=int),
    )
    notes.append(f"Merged {counted(repeats, 'row')} with a repeated time, by their {source.combine or 'mean'}.")
    if source.combine == "sum" and (short := int(np.count_nonzero((counts > 0) & (counts < np.median(counts))))):
        notes.append(f"Some series have no value at {counted(short, 'time')}, where the sum may be too low.")
    return times_s[starts], np.where(counts, totals / (1 if source.combine == "sum" else counts.clip(1)), np.nan)


def _mean_by(rows: Ints, values: Floats) -> tuple[Ints, Floats]:
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    if len(starts) == len(rows):
        return rows, values
    return rows[starts], np.add.reduceat(values, starts) / np.diff(starts, append=len(rows))


def _fill_holes(rows: Ints, values: Floats, count: int, row_s: float, notes: list[str]) -> tuple[Ints, Floats]:
    """Bridge holes of a few rows by linear interpolation. Longer holes, and holes at the two ends, are left out."""
    holes = np.diff(rows) - 1
    short = np.flatnonzero((holes > 0) & (holes <= MOST_FILLED_ROWS))
    gaps = np.array([rows[0], *holes[holes > MOST_FILLED_ROWS], count - 1 - rows[-1]])
    if len(short):
        added = np.sort(np.concatenate([rows[short[holes[short] > k]] + k + 1 for k in range(MOST_FILLED_ROWS)]))
        places = np.searchsorted(rows, added)
        rows, values = np.insert(rows, places, added), np.insert(values, places, np.interp(added, rows, values))
        notes.append(
            f"Filled {counted(len(added), 'row')} from their neighbours, in holes of up to {MOST_FILLED_ROWS}."
        )
    if gaps.any():
        notes.append(
            f"Left out {counted(int(np.count_nonzero(gaps)), 'gap')} with no values: {spoken(gaps.sum() * row_s)} in "
            f"all, the longest {spoken(gaps.max() * row_s)}."
        )
    return rows, values
