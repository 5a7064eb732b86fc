"""The page of a `fleet`: when cells run out, which ones, and how well the model knows them."""

import functools
from collections.abc import Iterator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bandwise.contract.palette import FAILURE, NEUTRAL, SERIES
from bandwise.core.arrays import Array, Floats
from bandwise.core.words import first_few
from bandwise.evaluate.folder import read_arrays, read_manifest
from bandwise.report.chart import Chart
from bandwise.report.charts import add_legend, short
from bandwise.report.origin import origin_of
from bandwise.report.page import Page, Section
from bandwise.report.table import Table, inert
from bandwise.study.fleet.result import EXHAUSTED, FORECAST, NEW_SLICE, NOW, STATUSES, Fleet, open_fleet
from bandwise.study.fleet.rows import WEEKS_A_CHART

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LISTED, _QUARTERS = 100, 12
_COUNTERS = (("PRB use (%)", 100.0), ("UE throughput (Mbit/s)", 1e-6))


def page_of(folder: Path) -> Page:
    """The page of a finished folder, from that folder alone."""
    fleet, manifest, shown = (
        open_fleet(folder),
        read_manifest(folder, finished=False),
        read_arrays(folder / "shown.npz"),
    )
    headings, *rows = fleet.rows(_MOST_LISTED)
    cut = f" These are the first {len(rows)}; cells.csv has all {len(fleet.names):,}." * (len(rows) < len(fleet.names))
    doubtful = [
        [name, STATUSES[status]]
        for name, status in zip(fleet.names, fleet.arrays["status"], strict=True)
        if status > FORECAST
    ]
    checks = fleet.check_rows()
    caption = (
        "The median over cells. Each predictor knows only a row's volume, and was fitted on the cell's other rows."
    )
    sections = [
        Section("When cells run out", [*_quarters(fleet), *_map(fleet)], fleet.notes),
        Section(
            "The cells",
            [
                Table(
                    "ranked",
                    "Worst first",
                    headings,
                    rows,
                    f"The busy hour is the mean of each day's busiest.{cut}",
                    deciding=4,
                )
            ],
        ),
        Section(
            "No confident date",
            [Table("doubtful", "Why not", ["Cell", "Reason"], doubtful, folded=len(doubtful) > _MOST_LISTED)]
            * bool(doubtful),
        ),
        Section(
            "Measured against predicted",
            [Table("checks", "On held-out rows", checks[0], checks[1:], caption), *_scatter(shown["points"])]
            if checks
            else [],
        ),
        Section("The worst cells' last week", list(_weeks(fleet, shown))),
        Section("How the file was read", paragraphs=fleet.understood),
    ]
    cells = fleet.table()
    csv = cells.with_columns(cells["cell"].map_elements(inert, return_dtype=cells["cell"].dtype)).write_csv()
    scenarios = {"The simulated cell, before each one's width and loss": manifest["request"]["scenario"]}
    return Page(
        "bandwise fleet",
        fleet.answer,
        sections,
        scenarios,
        origin_of(folder, manifest),
        "When does each cell run out, as its traffic grows?",
        facts=_facts(fleet),
        texts={"cells.csv": csv},
    )


def _facts(fleet: Fleet) -> dict[str, str]:
    status, days = fleet.arrays["status"], fleet.arrays["days"][:, 0]
    dated = np.flatnonzero((status == FORECAST) & np.isfinite(days))
    now = [fleet.names[each] for each in np.flatnonzero(status == EXHAUSTED)]
    soon = [f"{fleet.names[each]} on {fleet.day(days[each])}" for each in dated[days[dated].argsort(kind="stable")][:3]]
    error = fleet.checks.get("prb_use", {}).get("held_out", {}).get("model")
    checked = f" On held-out days, the median cell's PRB use is predicted to {100 * error:.1f} points." if error else ""
    return {
        "Exhausted now": first_few(now, ", "),
        "Next": ", ".join(soon),
        "Radio": f"A simulated downlink for each cell, fitted to its own counters up to {fleet.last_day}.{checked}",
        "Traffic": "Each cell's busy hour grows and keeps its mix of UEs. Neighbours' interference stays as it is.",
        "Headroom": "How many times its recent traffic a cell carries before it passes the target.",
    }


def _quarters(fleet: Fleet) -> Iterator[Table | Chart]:
    first = 4 * fleet.last_day.year + (fleet.last_day.month - 1) // 3
    names = ["Already", *(f"{each // 4} Q{each % 4 + 1}" for each in range(first, first + _QUARTERS)), "Later"]

    def counts(days: Floats) -> list[int]:
        dates = (fleet.last_day + timedelta(float(min(each, 9999))) for each in days[days > NOW])
        places = [min(4 * day.year + (day.month - 1) // 3 - first, _QUARTERS) for day in dates]
        return [int((days == NOW).sum()), *np.bincount(np.array(places, int), minlength=_QUARTERS + 1).tolist()]

    cases = {"As they are": counts(fleet.arrays["days"][:, 0])}
    cases |= {f"With {label}": counts(fleet.days_with(key)) for key, label in fleet.what_ifs.items()}
    if not any(cases["As they are"][1:]):
        return

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.bar(names, cases["As they are"], color=[FAILURE, *[SERIES[0]] * _QUARTERS, NEUTRAL])
        axes.tick_params(axis="x", rotation=90, length=0)
        axes.locator_params(axis="y", integer=True)
        axes.set_ylabel("Cells that run out")
        axes.grid(axis="y")

    yield Chart("quarters", "By quarter", draw, "By each cell's most likely date.")
    rows = [[name, *(f"{each[place]:,}" for each in cases.values())] for place, name in enumerate(names)]
    yield Table("quarters", "Cells that run out in each quarter", ["Quarter", *cases], rows, folded=len(cases) == 1)


def _map(fleet: Fleet) -> Iterator[Chart]:
    places, days = fleet.arrays["places"], fleet.arrays["days"][:, 0]
    placed = (np.abs(places) <= [180, 90]).all(axis=1) & places.any(axis=1)
    if not placed.any():
        return

    def draw(figure: Figure, kinds: Mapping[str, tuple[Array, str, Any]]) -> None:
        axes = figure.subplots()
        # A site's sectors stand on one spot, so the worst are drawn last and smallest.
        for depth, (label, (chosen, colour, marker)) in enumerate(kinds.items()):
            if (chosen & placed).any():
                axes.scatter(
                    places[chosen & placed, 0],
                    places[chosen & placed, 1],
                    s=min(6000 / placed.sum(), 40) * (1 - depth / 6) + 1,
                    c=colour,
                    marker=marker,
                    lw=0,
                    label=label,
                    rasterized=True,
                )
        axes.set(xlabel="Longitude", ylabel="Latitude")
        axes.set_aspect(1 / max(np.cos(np.radians(places[placed, 1].mean())), 0.1), "datalim")
        axes.locator_params(nbins=4)
        add_legend(figure, axes)

    kinds = {
        "No date": (np.isnan(days), NEUTRAL, "s"),
        "Later": (days > 365, SERIES[0], "o"),
        "Within a year": ((days > NOW) & (days <= 365), SERIES[1], "^"),
        "Already": (days == NOW, "#A50F15", "X"),
    }
    yield Chart("map", "Where cells run out", functools.partial(draw, kinds=kinds), height_in=3.8)
    if NEW_SLICE in fleet.what_ifs:
        fits = np.array(fleet.fits())
        kinds = {
            "Unclear": (~np.isin(fits, ["yes", "no"]), NEUTRAL, "s"),
            "Fits": (fits == "yes", SERIES[0], "o"),
            "Does not": (fits == "no", "#A50F15", "X"),
        }
        yield Chart("map-slice", "Where the new slice fits", functools.partial(draw, kinds=kinds), height_in=3.8)


def _scatter(points: Floats) -> Iterator[Chart]:
    for number, (label, scale) in enumerate(_COUNTERS):
        pairs = scale * points[:, number]
        if not (pairs := pairs[:, np.isfinite(pairs).all(axis=0)]).size:
            continue

        def draw(figure: Figure, pairs: Floats = pairs, label: str = label, logarithmic: bool = bool(number)) -> None:
            axes = figure.subplots()
            ends = (0.8 * pairs.min(), 1.2 * pairs.max()) if logarithmic else (0, 100)
            axes.plot(ends, ends, color="black", linewidth=0.8)
            axes.scatter(pairs[1], pairs[0], s=5, c=SERIES[0], lw=0, alpha=0.5, rasterized=True)
            kind = "log" if logarithmic else "linear"
            axes.set(xlabel=f"Predicted {label}", ylabel="Measured", xscale=kind, yscale=kind, xlim=ends, ylim=ends)

        yield Chart(
            f"predicted-{number + 1}",
            label.partition(" (")[0],
            draw,
            f"{pairs.shape[1]:,} rows of held-out days, from all cells.",
            3.4,
        )


def _weeks(fleet: Fleet, shown: Mapping[str, Array]) -> Iterator[Chart]:
    from matplotlib.dates import DateFormatter, DayLocator

    times, weeks = shown["times_s"].astype("datetime64[s]"), shown["weeks"]
    counter = int(np.isnan(weeks[0, 0]).all() and not np.isnan(weeks[0, 1]).all())
    label, scale = _COUNTERS[counter]

    def draw(figure: Figure, places: range) -> None:
        panels = figure.subplots(len(places), sharex=True, squeeze=False)[:, 0]
        for axes, place in zip(panels, places, strict=True):
            axes.fill_between(
                times, scale * weeks[0, counter, place], color=SERIES[4], alpha=0.6, lw=0, label="Measured"
            )
            axes.plot(
                times, scale * weeks[1, counter, place], color="black", linewidth=0.7, label="Predicted from volume"
            )
            axes.set(title=short(fleet.names[shown["bad"][place]], 50), ylim=(0, None if counter else 103))
            axes.margins(x=0)
        axes.xaxis.set(major_locator=DayLocator(), major_formatter=DateFormatter("%a\n%d"))  # type: ignore[no-untyped-call]
        figure.supylabel(label, fontsize="medium")
        add_legend(figure, axes)

    for first in range(0, len(shown["bad"]), WEEKS_A_CHART):
        places = range(first, min(first + WEEKS_A_CHART, len(shown["bad"])))
        title = f"Cells {first + 1} to {places.stop} of the list"
        yield Chart(
            f"weeks-{first // WEEKS_A_CHART + 1}",
            title,
            functools.partial(draw, places=places),
            height_in=0.8 + len(places),
        )
