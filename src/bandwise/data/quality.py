"""Channel quality as links need it: measured, and in dB if it is an SNR."""

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.data.options import LINEAR, ReadOptions, quantity_named
from bandwise.data.samples import Samples
from bandwise.data.words import MISSING, option, plain

_LEAST_RATIO = 1e-6  # -60 dB, for a linear SINR that was rounded to 0
_RARE_DB = 40  # the top of the SS-SINR reporting range, TS 38.133 Table 10.1.16.1-1
_NS3_COLUMNS = {"cellid", "imsi", "sinr"}  # ns-3's LTE module writes its SINR as a ratio, and does not say so


def check_measured(source: ReadOptions, samples: Samples) -> None:
    """Refuse a column that only holds a placeholder, as on phones that do not report their SNR."""
    table, least = samples.table, np.nanmin(samples.values)
    if least != np.nanmax(samples.values) or len(samples.values) - samples.missing < 3:
        return
    others = [index for index in range(len(table.names)) if index != samples.columns.value]
    changing = [
        index
        for index in others
        if quantity_named(table.names[index]) and len({cell.lower() for cell in table.head[index]} - MISSING) > 1
    ]
    cqi = [index for index in changing if quantity_named(table.names[index]) == "cqi"]
    if least == 0 or (cqi and _is_snr(source, samples) and not source.unit and not source.where):
        instead = table.label((cqi or changing)[0]) if changing else "another column, such as the CQI,"
        unless = f' If the SNR is truly constant, give {option("unit")} as "dB".' if least else ""
        raise table.error(
            f"{samples.value_label} is always {least:g}, so the device did not measure it. "
            f"Give {instead} as {option('value')}.{unless}"
        )


def as_quality(source: ReadOptions, samples: Samples, notes: list[str]) -> Floats:
    """The values, with a linear SINR in dB. If it looks linear but has no unit, an error asks for the unit."""
    values, table = samples.values, samples.table
    if (samples.unit or "").lower() == LINEAR:
        if np.nanmin(values) < 0:
            raise table.error(
                f"{samples.value_label} falls to {np.nanmin(values):g}, and a linear SINR cannot be negative. "
                f'Give {option("unit")} as "dB", or list the value in {option("missing")}.'
            )
        return np.asarray(10 * np.log10(values.clip(_LEAST_RATIO)))
    if not _is_snr(source, samples):
        return values
    if samples.unit is None and _looks_linear(samples):
        raise table.error(
            f"{samples.value_label} has no unit, and its values, {np.nanmin(values):g} to {np.nanmax(values):g}, "
            f'could be a linear ratio. Give {option("unit")}: "linear" or "dB".'
        )
    if (zeros := np.count_nonzero(values == 0) / (len(values) - samples.missing)) > 0.5:
        notes.append(
            f"{zeros:.0%} of the values are exactly 0. If 0 means no measurement, list it in {option('missing')}."
        )
    return values


def _is_snr(source: ReadOptions, samples: Samples) -> bool:
    named = samples.quantity
    return (getattr(source, "quantity", None) or named) == "snr"


def _looks_linear(samples: Samples) -> bool:
    """A ratio is never negative. Read as dB it is either too high for a real link, or has a long upper tail."""
    if np.nanmin(samples.values) < 0:
        return False
    some = samples.values[~np.isnan(samples.values)] if samples.missing else samples.values
    some = some[:: len(some) // 10_000 + 1]
    median, upper = np.quantile(some, (0.5, 0.9))
    skewed = some.min() > 0 and some.mean() > 1.5 * median
    return bool(upper > _RARE_DB or skewed or {plain(name) for name in samples.table.names} >= _NS3_COLUMNS)
