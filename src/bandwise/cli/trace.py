"""`bandwise trace`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bandwise.cli import options


def trace(
    file: Annotated[str, Argument(metavar="FILE", help="CSV, JSON, XML counters, Parquet, xlsx or pcap(ng).")],
    kind: Annotated[str, Option(metavar="load|packets|channel", help="What the file holds.")] = "load",
    time: options.Time = None,
    value: Annotated[str | None, Option(metavar="COLUMN", help="The load, packet size, CQI or SNR.")] = None,
    where: options.Where = None,
    gap: Annotated[str | None, Option(metavar="COLUMN", help="Intervals since the row before, for --time.")] = None,
    step: Annotated[str | None, Option(metavar="TIME", help='The time between rows, such as "1 h".')] = None,
    time_format: options.TimeFormat = None,
    time_unit: options.TimeUnit = None,
    unit: Annotated[str | None, Option("--unit", metavar="UNIT", help="Of the values: Mbit/s, MB, linear...")] = None,
    size: Annotated[str | None, Option("--size", metavar="SIZE", help='Of every packet, such as "1500 B".')] = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    combine: Annotated[str | None, Option(metavar="sum|mean", help="Use several series as one.")] = None,
    cumulative: Annotated[bool, Option("--cumulative", help="The load is a running total.")] = False,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Draw trace.png here, or name a picture file.")] = None,
    as_json: options.Json = False,
) -> None:
    """Show what the importer makes of a file."""
    from bandwise.study.tracing.trace import trace

    result = trace(
        file,
        kind,
        time=time,
        value=value,
        where=where or (),
        gap=gap,
        step=step,
        time_format=time_format,
        time_unit=time_unit,
        unit=unit,
        size=size,
        separator=separator,
        decimal=decimal,
        sheet=sheet,
        missing=missing,
        combine=combine,
        cumulative=cumulative,
        out=out,
    )
    print(json.dumps(result.to_json(), allow_nan=False) if as_json else result)
