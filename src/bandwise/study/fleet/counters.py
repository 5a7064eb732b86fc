"""An export of counters, read once and put in base units."""

import dataclasses
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import numpy as np

from bandwise.core.arrays import Floats, Ints
from bandwise.core.errors import InputError
from bandwise.core.units import DAY_S, parse_quantity, unit_factor
from bandwise.core.words import counted
from bandwise.data.busy_hour import HOUR_S
from bandwise.data.columns import choose_columns
from bandwise.data.formats import read_table
from bandwise.data.grid import Grid, read_grid
from bandwise.data.options import Column
from bandwise.data.rates import is_rate, unit_bps
from bandwise.data.table import Table
from bandwise.data.words import option, quoted, spoken, unit_in
from bandwise.phy.nr import MOST_PRBS
from bandwise.problems.loading import ScenarioSource
from bandwise.study.fleet import columns as named
from bandwise.study.fleet.radios import Template, template_of
from bandwise.traffic.files import LoadFile

_OVER_FULL = 1.02  # counters that are rounded, or of a period that ran long, pass 100% by a little
_SAME_WIDTH = 0.1


class CounterFile(LoadFile):
    """How to read an export. `value` is its downlink volume."""

    cell: tuple[Column, ...] = ()
    prb_use: Column | None = None
    ue_throughput: Column | None = None
    cqi: Column | None = None
    availability: Column | None = None
    latitude: Column | None = None
    longitude: Column | None = None
    bandwidth: Column | None = None
    """A column, or one width for all cells."""
    prb_unit: Literal["share", "percent", "prbs"] | None = None
    throughput_unit: str | None = None
    technology: Literal["lte", "nr"] | None = None


class Rows(NamedTuple):
    """Each is [cell, row], and NaN where there is no measurement. A counter that the export lacks has no rows."""

    rate_bps: Floats
    prb_use: Floats
    throughput_bps: Floats
    cqi: Floats
    availability: Floats

    def take(self, cells: slice) -> Rows:
        """Some of the cells."""
        return Rows._make(each[cells] for each in self)

    def filled(self) -> Rows:
        """With rows of NaN for a counter that the export lacks."""
        return Rows._make(each if each.size else np.broadcast_to(np.nan, self.rate_bps.shape) for each in self)


@dataclasses.dataclass(frozen=True)
class Counters:
    """All of an export."""

    names: list[str]
    start_s: float
    row_s: float
    rows: Rows
    prbs: Ints
    """[cell]: 0 where the width is not stated."""
    places: Floats
    """[cell, (longitude, latitude)], or NaN."""
    template: Template
    understood: list[str]
    """What was made of the file, in sentences."""


def read_counters(source: CounterFile, scenario: ScenarioSource | None) -> Counters:
    """Raises `InputError`, with the option to give, wherever the file could be misread."""
    table = read_table(source.file, source.separator, source.sheet)
    if (volume := named.find_counter(table, named.VOLUME, source.value)) is None:
        raise table.error(f"no column is plainly the downlink volume. Give {option('value')}. {named.listed(table)}")
    table = table.holding(volume) if table.holding else table
    lte = source.technology == "lte" if source.technology else named.is_lte(table)
    template, stated_mhz = template_of(scenario, lte), _width_mhz(source.bandwidth)
    plain = named.PRB_USE, named.UE_THROUGHPUT, named.CQI, named.AVAILABILITY, named.LATITUDE, named.LONGITUDE
    found = {each: named.find_counter(table, each, getattr(source, each.key)) for each in plain}
    if not stated_mhz:
        found |= _width_column(table, source)
    at = {counter: index for counter, index in found.items() if index is not None}
    if not (stated_mhz or {named.PRB_USE, named.UE_THROUGHPUT, named.BANDWIDTH, named.AVAILABLE_PRBS} & {*at}):
        advice = f"Give {option('prb_use')}, {option('ue_throughput')} or {option('bandwidth')}."
        raise table.error(f"volumes alone do not show how full a cell is. {advice} {named.listed(table)}")
    keys, columns = (
        named.find_cell(table, source.cell),
        choose_columns(table, source.model_copy(update={"value": volume + 1})),
    )
    signed = {index: counter in (named.LATITUDE, named.LONGITUDE) for counter, index in at.items()}
    grid = read_grid(table, source, columns, keys, signed)
    if HOUR_S % grid.row_s:
        raise table.error(
            f"its rows last {spoken(grid.row_s)}, which hides the busy hour. Export it by hour or by a part of one."
        )
    reader = _Reader(table, source, grid, at, [])
    rate_bps, prbs = reader.rate_bps(volume), reader.prbs(template, stated_mhz)
    latest = _latest(prbs)
    # A cell that was widened is another cell.
    rate_bps[np.broadcast_to(prbs != latest[:, None], rate_bps.shape) & (prbs > 0)] = np.nan
    rows = Rows(
        rate_bps, reader.prb_use(latest), reader.throughput_bps(), reader.cqi(), reader.share(named.AVAILABILITY)
    )
    days = [
        f"{datetime.fromtimestamp(grid.start_s + each * grid.row_s, UTC):%Y-%m-%d %H:%M}"
        for each in (0, rate_bps.shape[1])
    ]
    understood = [
        f"{counted(len(grid.names), 'cell')} by {' and '.join(map(table.label, keys))}, "
        f"in rows of {spoken(grid.row_s)} from {days[0]} to {days[1]}.",
        *reader.readings,
        f"The cells are taken as {'LTE' if lte else 'NR'}. If they are not, give {option('technology')}.",
        *grid.notes,
    ]
    places = np.column_stack([_latest(reader.values(each)) for each in (named.LONGITUDE, named.LATITUDE)])
    return Counters(
        grid.names, grid.start_s, grid.row_s, rows, np.nan_to_num(latest).astype(np.int64), places, template, understood
    )


def _width_mhz(given: Column | None) -> float:
    """0 unless this is a width, and not a column."""
    try:
        return parse_quantity(given, "frequency") / 1e6
    except InputError:
        return 0.0


def _width_column(table: Table, source: CounterFile) -> dict[named.Counter, int | None]:
    if source.bandwidth is None:
        available = named.find_counter(table, named.AVAILABLE_PRBS, None)
        return (
            {named.BANDWIDTH: named.find_counter(table, named.BANDWIDTH, None)}
            if available is None
            else {named.AVAILABLE_PRBS: available}
        )
    if str(source.bandwidth).replace(".", "").isdecimal() and str(source.bandwidth) not in table.names:
        raise InputError(
            f'{option("bandwidth")} is {source.bandwidth}. Give a unit, as in "20 MHz", or a column\'s name.'
        )
    index = named.find_counter(table, named.BANDWIDTH, source.bandwidth)
    return {
        named.AVAILABLE_PRBS if index is not None and named.names_prbs(table.names[index]) else named.BANDWIDTH: index
    }


def _latest(values: Floats) -> Floats:
    """Each cell's last known value."""
    if not values.shape[1]:
        return np.full(len(values), np.nan)
    return np.asarray(values[np.arange(len(values)), -1 - np.isnan(values[:, ::-1]).argmin(axis=1)])


def _widths_by_day(available: Floats, rows_a_day: int) -> Floats:
    """Available PRBs are a mean over the row, and dip with any outage. So a width is a day's most, if it lasts."""
    days, starts = np.arange(available.shape[1]) // rows_a_day, np.arange(0, available.shape[1], rows_a_day)
    most = np.fmax.reduceat(available[:, ::-1], starts, axis=1).round()  # from the last day back
    most[most == 0] = np.nan
    lasting = np.fmax(most, np.column_stack([most[:, 1:], most[:, -1]]))
    latest = _latest(np.where(np.isnan(most), np.nan, lasting)[:, ::-1])[:, None]
    return np.where(np.abs(lasting - latest) <= _SAME_WIDTH * latest, latest, lasting)[:, days[::-1]]


class _Reader(NamedTuple):
    """Each method gives one counter in its base unit, and notes how it was read."""

    table: Table
    source: CounterFile
    grid: Grid
    at: dict[named.Counter, int]
    readings: list[str]

    def values(self, counter: named.Counter) -> Floats:
        known = counter in self.at
        return self.grid.values[self.at[counter]] if known else np.zeros((len(self.grid.names), 0), np.float32)

    def _note(self, counter: named.Counter, how: str) -> None:
        self.readings.append(f"The {counter.label} is {self.table.label(self.at[counter])}{how}.")

    def rate_bps(self, index: int) -> Floats:
        name, self.at[named.VOLUME] = self.table.names[index], index
        unit = self.grid.units[index] or named.known_unit(name)
        if not (
            scale_bps := unit_bps(unit, "" if self.source.unit else name, self.table.period_s or self.grid.row_s, [])
        ):
            raise self.table.error(
                f'{self.table.label(index)} could be in bits or bytes. Give {option("unit")}, such as "GB" or "kbit".'
            )
        self._note(named.VOLUME, f", in {unit}")
        return np.multiply(self.values(named.VOLUME), scale_bps, out=self.values(named.VOLUME))

    def throughput_bps(self) -> Floats:
        values = self.values(named.UE_THROUGHPUT)
        if (index := self.at.get(named.UE_THROUGHPUT)) is None:
            return values
        unit = self.source.throughput_unit or self.grid.units[index] or named.known_unit(self.table.names[index]) or ""
        if not (is_rate(unit) and (scale_bps := unit_factor(unit, "rate"))):
            advice = f'Give {option("throughput_unit")}, such as "Mbit/s" or "kbit/s".'
            raise self.table.error(f"{self.table.label(index)} does not say bits or bytes a second. {advice}")
        self._note(named.UE_THROUGHPUT, f", in {unit}")
        values[values == 0] = np.nan
        return np.multiply(values, float(scale_bps), out=values)

    def cqi(self) -> Floats:
        if named.CQI in self.at:
            self._require_under(named.CQI, 15, "no CQI")
            self._note(named.CQI, "")
        return self.values(named.CQI)

    def prb_use(self, prbs: Floats) -> Floats:
        values, unit = self.values(named.PRB_USE), self.source.prb_unit
        if not values.size or unit in ("share", "percent"):
            return self.share(named.PRB_USE, unit)
        name = self.table.names[self.at[named.PRB_USE]]
        if not (unit or (named.counts_prbs(name) and np.fmax.reduce(values, None) > _OVER_FULL)):
            return self.share(named.PRB_USE)
        if np.isnan(prbs).all():
            raise self.table.error(
                f"{quoted(name)} seems to count PRBs. Give the cells' {option('bandwidth')} or, if it does not, "
                f'{option("prb_unit")} as "percent".'
            )
        values /= prbs[:, None]
        self._require_under(
            named.PRB_USE, _OVER_FULL, f"more PRBs than the cell has. Check {option('bandwidth')}; a share of 1 is all"
        )
        self._note(named.PRB_USE, ", as a number of PRBs")
        return np.minimum(values, 1, out=values)

    def share(self, counter: named.Counter, unit: str | None = None) -> Floats:
        """Exports write "%" over shares too, so the values decide."""
        values = self.values(counter)
        if counter not in self.at:
            return values
        percent = (
            unit == "percent" if unit else np.count_nonzero(values > _OVER_FULL) > 0.02 * np.count_nonzero(values > 0)
        )
        self._require_under(counter, _OVER_FULL * (100 if percent else 1), "over 100%")
        self._note(counter, ", in percent" if percent else ", as a share")
        values /= 100 if percent else 1
        return np.minimum(values, 1, out=values)

    def prbs(self, template: Template, stated_mhz: float) -> Floats:
        """[cell, row], or one row for all."""
        if named.AVAILABLE_PRBS in self.at:
            self._require_under(named.AVAILABLE_PRBS, MOST_PRBS, "more PRBs than a carrier has")
            self._note(named.AVAILABLE_PRBS, "")
            return _widths_by_day(self.values(named.AVAILABLE_PRBS), max(round(DAY_S / self.grid.row_s), 1))
        if not (stated_mhz or named.BANDWIDTH in self.at):
            self.readings.append(f"Each cell's width is fitted. If you know it, give {option('bandwidth')}.")
            return np.full((len(self.grid.names), 1), np.nan)
        widths = np.full((len(self.grid.names), 1), stated_mhz) if stated_mhz else self._column_mhz()
        prbs = np.full(widths.shape, np.nan, np.float32)
        for mhz in np.unique(widths[widths > 0]):
            if not (count := template.prbs_in(round(float(mhz), 1))):
                kind = "LTE" if template.lte else f"NR at {template.cell.subcarrier_spacing_hz / 1e3:g} kHz"
                raise self.table.error(
                    f"{mhz:g} MHz is no channel of {kind}. Check {option('bandwidth')} and {option('technology')}."
                )
            prbs[widths == mhz] = count
        return prbs

    def _column_mhz(self) -> Floats:
        index, values = self.at[named.BANDWIDTH], self.values(named.BANDWIDTH)
        most, name = np.fmax.reduce(values, None), self.table.names[index]
        unit = unit_in(name, "frequency") or ("Hz" if most > 1e6 else "kHz" if most > 1e3 else "MHz")
        self._note(named.BANDWIDTH, f", in {unit}")
        return values * np.float32(float(unit_factor(unit, "frequency") or 0) / 1e6)

    def _require_under(self, counter: named.Counter, most: float, what: str) -> None:
        values = self.values(counter)
        if (over := values > most).any():
            cell, row = np.unravel_index(over.argmax(), over.shape)
            time = datetime.fromtimestamp(self.grid.start_s + int(row) * self.grid.row_s, UTC)
            raise self.table.error(
                f"{self.table.label(self.at[counter])} is {values[cell, row]:g} for {quoted(self.grid.names[cell])} at "
                f"{time:%Y-%m-%d %H:%M}, which is {what}. Fix it, list it in {option('missing')}, or give another "
                f"column as {option(counter.key)}."
            )
