"""`trace`: what the importer makes of a file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from bandwise.core.errors import InputError, suggest
from bandwise.core.files import write_atomically
from bandwise.core.units import DAY_S, format_quantity
from bandwise.core.words import counted
from bandwise.data.busy_hour import busy_hour, mean_rate_bps
from bandwise.data.clock import HOURS_AND_MINUTES, TIMES_OF_DAY
from bandwise.data.meaning import interpret, usual_step_s
from bandwise.data.options import LINEAR, conditions_of, validated_options
from bandwise.data.quality import check_measured
from bandwise.data.rates import is_volume
from bandwise.data.samples import Samples, read_samples
from bandwise.data.series import Curve, Packets
from bandwise.data.words import inline_toml, option, quoted, spoken
from bandwise.study.tracing.picture import Sketch, figure, terminal_plot
from bandwise.traffic.channel import check_range
from bandwise.traffic.files import ChannelFile, LoadFile, PacketFile, TraceFile
from bandwise.traffic.profiles import summary_of
from bandwise.traffic.replay import require_test_packets

_TABLES: dict[str, type[TraceFile]] = {"load": LoadFile, "packets": PacketFile, "channel": ChannelFile}
_SCENARIO_KEYS = {"load": "profile", "packets": "traffic", "channel": "channel"}
_CHANNEL_UNITS = '"cqi", "dB" or "linear"'
_PICTURES = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class Trace:
    """A file as it was understood. The figures are after `where`, before any resampling, in the file's own unit."""

    rows: int
    """Those whose value is missing are included."""
    missing: int
    duration_s: float
    """The last time minus the first."""
    mean: float
    total: float
    minimum: float
    maximum: float
    step_s: float
    """The median time between distinct times."""
    longest_step_s: float
    repeated: int
    """Rows with the same time as the one before."""
    unit: str | None
    understood: Mapping[str, str]
    """The format, and how each column was read."""
    notes: tuple[str, ...]
    problem: str | None
    """Why a scenario would refuse the file with these options, if it would."""
    scenario_line: str
    series: Curve | Packets | None
    """What a simulator would replay."""
    sketch: Sketch | None
    picture: Path | None
    mean_bps: float | None = None
    """The mean rate of packets, or of a load with a unit."""
    busy_hour_bps: float | None = None
    """The mean rate in the 60 minutes with the most traffic, if there is a whole hour."""
    busy_hour_start: str | None = None
    """When those begin: a date and time, a time of day, or the time since the first row."""

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        keys = "rows missing duration_s mean total minimum maximum step_s longest_step_s repeated unit notes problem"
        return {key: getattr(self, key) for key in [*keys.split(), "mean_bps", "busy_hour_bps", "busy_hour_start"]}

    def __str__(self) -> str:
        unit = f" {self.unit}" if self.unit else ""
        facts = {
            **self.understood,
            "Rows": f"{self.rows:,}, of which {self.missing:,} ({self.missing / self.rows:.2%}) have no value",
            "Span": f"{spoken(self.duration_s)} ({self.duration_s:,.12g} s)",
            "Step": f"usually {spoken(self.step_s)}, at most {spoken(self.longest_step_s)}",
            "Values": f"mean {self.mean:,.7g}{unit}, from {self.minimum:,.8g} to {self.maximum:,.8g}, "
            f"total {self.total:,.11g}",
        }
        if self.mean_bps is not None:
            facts["Rate"] = f"mean {_rate(self.mean_bps)} ({self.mean_bps:,.1f} bit/s)"
        if self.busy_hour_bps is not None:
            facts["Busy"] = f"{_rate(self.busy_hour_bps)} in the busy hour, which starts at {self.busy_hour_start}"
        elif self.mean_bps is not None and isinstance(self.series, Curve):
            facts["Busy"] = "unknown: the busy hour needs 60 minutes with no gap, in rows of an hour or less"
        if self.sketch:
            training, held_out = self.sketch.periods_s()
            facts["Periods"] = f"{len(training)} for training, {len(held_out)} held out for testing"
        parts = [
            [f"{name:8}{text}" for name, text in facts.items()],
            list(self.notes),
            terminal_plot(self.sketch) if self.sketch else [],
            [f"A scenario cannot use it yet. {self.problem}"]
            if self.problem
            else ["To use it, put this in a slice's table of a scenario file in this folder:", self.scenario_line],
            [f"Picture: {self.picture}"] if self.picture else [],
        ]
        return "\n\n".join("\n".join(part) for part in parts if part)


def trace(
    file: str | Path,
    kind: str = "load",
    *,
    where: Mapping[str, str | int | float] | Iterable[str] = (),
    out: str | Path | None = None,
    **options: object,
) -> Trace:
    """Read a file as a scenario would. Print the result to see it in words.

    `kind` is "load", "packets" or "channel". `options` are the keys of a scenario's file table, such as `time`, `value`
    and `step`. `where` may be `COLUMN=VALUE` texts. `out` is a folder for `trace.png`, or a PNG, SVG or PDF file.
    """
    source = _source(file, kind, {**options, "where": conditions_of(where)})
    samples = read_samples(source)
    quantity = samples.quantity
    if kind == "channel":
        check_measured(source, samples)
    series, problem = None, None
    try:
        # Packets of both directions still have a rate and a picture, which help to choose one.
        series = interpret(source, replace(samples, mixture=None) if kind == "packets" else samples)
        if samples.mixture:
            raise samples.table.error(samples.mixture)
        if isinstance(series, Packets):
            require_test_packets(source.file, series, "interleaved")
        elif kind == "load":
            summary_of(source.file, series, "interleaved")
        elif quantity:
            check_range(source.file, series, quantity)
        else:
            problem = (
                f"Links follow CQI or SNR. If {samples.value_label} is one, give {option('unit')}: {_CHANNEL_UNITS}."
            )
    except InputError as error:
        problem = str(error)
    label = "Mbit/s" if kind == "packets" else quoted(samples.value_name or "value")[1:-1]
    label = "SINR (dB)" if samples.unit == LINEAR else label
    sketch = Sketch(series, label) if series else None

    known = samples.values[~np.isnan(samples.values)] if samples.missing else samples.values
    steps_s, total = np.diff(samples.times_s), float(known.sum())
    busiest = busy_hour(series) if series else None
    return Trace(
        rows=len(samples.values),
        missing=samples.missing,
        duration_s=_tidy(float(samples.times_s[-1])),
        mean=total / len(known),
        total=total,
        minimum=float(known.min()),
        maximum=float(known.max()),
        step_s=usual_step_s(samples.times_s),
        longest_step_s=_tidy(float(steps_s.max(initial=0))),
        repeated=len(steps_s) - int(np.count_nonzero(steps_s)),
        unit=samples.unit or ("B" if kind == "packets" else None),
        understood=_understood(source, samples),
        notes=(series or samples).notes,
        problem=problem,
        scenario_line=_scenario_line(file, source, samples, quantity),
        series=series,
        sketch=sketch,
        picture=_draw(sketch, source.file.name, Path(out)) if sketch and out else None,
        mean_bps=mean_rate_bps(series) if series else None,
        busy_hour_bps=busiest.rate_bps if busiest else None,
        busy_hour_start=_moment(samples, getattr(series, "start_s", samples.start_s), busiest.start_s)
        if busiest
        else None,
    )


def _source(file: str | Path, kind: str, options: Mapping[str, object]) -> TraceFile:
    if kind not in _TABLES:
        raise InputError(f"{option('kind')} is {quoted(kind)}. {suggest(kind, _TABLES)}")
    return validated_options(_TABLES[kind], file, options)


def _tidy(seconds: float) -> float:
    """Without the error that subtracting two times leaves in the last digits."""
    return float(f"{seconds:.13g}")


def _rate(rate_bps: float) -> str:
    return format_quantity(float(f"{rate_bps:.4g}"), "rate")


def _moment(samples: Samples, start_s: float, after_s: float) -> str:
    """The time `after_s` into a trace that begins at `start_s`, as the file would write it, or in UTC."""
    moment_s = round(start_s + after_s, 6)
    if samples.dated and abs(moment_s) < 1e10:
        return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=moment_s):%Y-%m-%d %H:%M:%S}"
    if samples.time_reading in (TIMES_OF_DAY, HOURS_AND_MINUTES):
        day, rest_s = divmod(round(moment_s), int(DAY_S))
        return f"{timedelta(seconds=rest_s)}" + (f" on day {day + 1}" if day else "")
    return f"{timedelta(seconds=round(after_s))} after the first row"


def _understood(source: TraceFile, samples: Samples) -> dict[str, str]:
    table, (_, *clock) = samples.table, samples.columns
    columns = " and ".join(table.label(index) for index in clock if index is not None)
    time = f"{columns}, {samples.time_reading}".removeprefix(", ")
    if samples.dated:
        time += f", from {_moment(samples, samples.start_s, 0)}"
    if samples.unit == LINEAR:
        meaning = "a linear ratio, which is converted to dB"
    elif samples.unit:
        per_row = source.kind == "load" and not source.cumulative and is_volume(samples.unit)
        meaning = f"in {samples.unit}{' a row' if per_row else ''}"
    else:
        meaning = {
            "load": f"with no unit; only its shape is used, unless you give {option('unit')}",
            "packets": "taken as bytes",
        }.get(source.kind, "")
    understood = {
        "File": f"{quoted(source.file.name)[1:-1]}: {table.form}, {counted(len(table.names), 'column')}",
        "Time": time,
        "Value": f"{samples.value_label}, {meaning}".removesuffix(", "),
    }
    if source.where:
        understood["Where"] = ", ".join(f"{column} is {wanted}" for column, wanted in source.where.items())
    return understood


def _scenario_line(file: str | Path, source: TraceFile, samples: Samples, quantity: str | None) -> str:
    """The file's table, with the columns that were found written out so that they cannot change."""
    table, columns = samples.table, samples.columns
    keys: dict[str, object] = {"model": "trace"} if source.kind == "packets" else {}
    keys["file"] = Path(file).as_posix()
    if columns.time is not None:
        keys["time" if source.gap is None else "gap"] = table.key(columns.time)
    if source.step_s:
        keys["step"] = format_quantity(source.step_s, "time")
    if columns.value is not None:
        keys["value"] = table.key(columns.value)
    if source.kind == "channel" and quantity:
        keys["quantity"] = quantity
    given = source.model_dump(mode="json", exclude_defaults=True)
    keys |= {key: value for key, value in given.items() if key not in keys}
    return f"{_SCENARIO_KEYS[source.kind]} = {inline_toml(keys)}"


def _draw(sketch: Sketch, title: str, out: Path) -> Path:
    path = out if out.suffix.lower() in _PICTURES else out / "trace.png"
    if path.parent.is_file():
        raise InputError(f"{option('out')} is the file {path.parent}. Give a folder, or a name that ends in .png.")
    write_atomically(path, figure(sketch, title, path.suffix[1:].lower()))
    return path
