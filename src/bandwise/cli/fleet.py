"""`bandwise fleet`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bandwise
from bandwise.cli import options

_MOST_PRINTED = 30


def _column(what: str) -> Any:
    return Option(metavar="COLUMN", help=what)


def fleet(
    file: Annotated[str, Argument(metavar="FILE", help="Counters by cell and time: CSV, Parquet, xlsx, JSON or XML.")],
    cell: Annotated[list[str] | None, _column("The cell's name. Repeat it for a site and a number.")] = None,
    value: Annotated[str | None, _column("The downlink volume.")] = None,
    prb_use: Annotated[str | None, _column('The downlink PRB use. Any counter may be "none".')] = None,
    ue_throughput: Annotated[str | None, _column("The downlink UE throughput.")] = None,
    cqi: Annotated[str | None, _column("The mean CQI.")] = None,
    growth: Annotated[str | None, Option(metavar="25%", help="Of traffic in a year. Fitted by default.")] = None,
    target: Annotated[
        list[str] | None,
        Option(metavar="80%|5 Mbit/s|sla", help="PRB use or UE throughput in the busy hour. Repeatable."),
    ] = None,
    scenario: Annotated[
        str | None, Option(metavar="FILE", help="Divide the traffic among its slices, and judge by their SLA.")
    ] = None,
    wider: Annotated[
        str | None, Option(metavar="WIDTH", help='What if each cell had at least this, such as "40 MHz"?')
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="NAME", help="What if they ran this, such as tuned-scheduler?")
    ] = None,
    add_slice: Annotated[
        str | None, Option(metavar="FILE", help="What if each also had this scenario's slices?")
    ] = None,
    write_cell: Annotated[
        list[str] | None, Option(metavar="NAME", help="Write this cell as a scenario. Repeatable.")
    ] = None,
    bandwidth: Annotated[
        str | None, Option(metavar="COLUMN|WIDTH", help='Such as "20 MHz". Fitted by default.')
    ] = None,
    technology: Annotated[str | None, Option(metavar="lte|nr", help="By default LTE if the columns say so.")] = None,
    availability: Annotated[str | None, _column("The share of the time in which the cell was up.")] = None,
    latitude: Annotated[str | None, _column("For the map.")] = None,
    longitude: Annotated[str | None, _column("For the map.")] = None,
    time: options.Time = None,
    where: options.Where = None,
    unit: Annotated[str | None, Option("--unit", metavar="UNIT", help="Of the volume: GB, kbit, Mbit/s...")] = None,
    prb_unit: Annotated[str | None, Option(metavar="share|percent|prbs", help="Of the PRB use.")] = None,
    throughput_unit: Annotated[str | None, Option(metavar="UNIT", help="Of the UE throughput.")] = None,
    time_format: options.TimeFormat = None,
    time_unit: options.TimeUnit = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    plugins: options.Plugins = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """From an export of counters to the date on which each cell runs out."""
    given = {name: each for name, each in locals().items() if each is not None and name not in ("plugins", "as_json")}
    from bandwise.cli.printing import print_json, print_result

    with options.users_code(plugins):
        found = bandwise.fleet(**given)
    if as_json:
        print_json(found.to_json())
        return
    cut = [f"These are the worst {_MOST_PRINTED}. {Path(found.folder, 'cells.csv')} has all."] * (
        len(found.names) > _MOST_PRINTED
    )
    print_result([found.rows(_MOST_PRINTED), found.check_rows()], [*cut, *found.notes], found.answer, found.folder)
