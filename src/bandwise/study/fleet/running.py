"""The public function `fleet`."""

import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from bandwise.core.arrays import Array
from bandwise.core.errors import InputError, suggest
from bandwise.core.executor import using_jobs
from bandwise.core.files import sha256_of
from bandwise.core.progress import note, progress
from bandwise.core.settings import input_files
from bandwise.core.units import parse_quantity
from bandwise.core.workers import in_threads, side_by_side
from bandwise.data.options import Column, conditions_of, validated_options
from bandwise.evaluate.claiming import claim_folder
from bandwise.evaluate.folder import Folder
from bandwise.problems.loading import ScenarioSource
from bandwise.problems.slicing.methods import METHODS
from bandwise.study.candidates import listed
from bandwise.study.cluster import connected
from bandwise.study.fleet.counters import CounterFile, Counters, read_counters
from bandwise.study.fleet.forecast import WhatIf, forecast
from bandwise.study.fleet.history import Calendar
from bandwise.study.fleet.model import CapacityModel, Case
from bandwise.study.fleet.radios import Radio, Template, steady_slices
from bandwise.study.fleet.result import CELLS_FILE, FORECAST, NEW_SLICE, WIDER, Fleet, open_fleet
from bandwise.study.fleet.rows import FIT_FILE, shown_rows, write_fit
from bandwise.study.fleet.scenarios import place_of
from bandwise.study.fleet.summaries import Job, Summary, summarise
from bandwise.study.fleet.targets import parse_growth, parse_targets
from bandwise.study.reporting import ensure_report
from bandwise.study.request import check_seed

_ROWS_A_JOB = 200_000


def fleet(
    file: str | Path,
    *,
    cell: Column | Sequence[Column] = (),
    where: Mapping[str, str | int | float] | Iterable[str] = (),
    growth: str | float | None = None,
    target: str | float | Sequence[str | float] = (),
    scenario: ScenarioSource | None = None,
    wider: str | None = None,
    scheduler: str | None = None,
    add_slice: ScenarioSource | None = None,
    write_cell: str | Sequence[str] = (),
    seed: int = 0,
    jobs: int | None = None,
    cluster: str | None = None,
    out: str | Path | None = None,
    **options: object,
) -> Fleet:
    """Fit every cell of an export of counters, and find when each runs out.

    `target` is a PRB use such as "80%", which is the default, or a UE throughput such as "5 Mbit/s". With `scenario`,
    each cell's traffic is divided among its slices, and the default is their SLA. `growth` is in a year, such as "25%";
    without it, it is fitted. `wider`, `scheduler` and `add_slice` each add a what-if. `options` say how to read the
    file: `value`, `prb_use`, `ue_throughput`, `cqi`, `bandwidth` and the others of `bandwise fleet --help`.
    """
    check_seed(seed)
    reading = {"cell": listed(cell), "where": conditions_of(where), **options}
    source, rate = validated_options(CounterFile, file, reading), parse_growth(growth)
    with connected(cluster) as client, using_jobs(jobs):
        with progress("Reading the export", 1):
            counters = read_counters(source, scenario)
        for sentence in counters.understood:
            note(sentence)
        template = counters.template
        targets = parse_targets(listed(target), template.scenario.has_sla)  # type: ignore[arg-type]
        if targets.throughput_bps and not counters.rows.throughput_bps.size:
            raise InputError(f"--target is a UE throughput, and {file} has none. Give its column as --ue-throughput.")
        for name in listed(write_cell):
            place_of(counters.names, str(name))
        what_ifs = _what_ifs(template, wider, scheduler, add_slice)
        asked = {
            "growth": growth,
            "target": listed(target),
            "scenario": scenario,
            "wider": wider,
            "scheduler": scheduler,
            "add_slice": add_slice,
            "seed": seed,
        }
        added = {
            name: each.model_dump(mode="json") for own in what_ifs.values() for name, each in own.case.added.items()
        }
        tables = [template.scenario, *(each for own in what_ifs.values() for each in own.case.added.values())]
        files = input_files(source, *tables)
        request = {
            "kind": "fleet",
            "seed": seed,
            "file": source.model_dump(mode="json"),
            "scenario": template.scenario.as_table(),
            **{"lte": template.lte, "plain": template.plain, "growth": rate, "added": added, **targets._asdict()},
            "what_ifs": {key: each.label for key, each in what_ifs.items()},
            "inputs": {str(each): sha256_of(each) for each in files},
        }
        with claim_folder(out, f"{Path(file).stem}-fleet", _command(file, reading | asked), request) as folder:
            if not (folder.finished and (folder.path / FIT_FILE).exists()):
                model = CapacityModel(template, seed, folder)
                calendar = Calendar(counters.start_s, counters.row_s, ~np.isnan(counters.rows.rate_bps).all(axis=0))
                cells = _summaries(counters, calendar, model, folder, client)
                ranked = folder.arrays(
                    CELLS_FILE, lambda: _ranked(counters, forecast(model, counters, cells, targets, rate, what_ifs))
                )
                folder.arrays("shown", lambda: shown_rows(counters, calendar, model.usual, cells.checked, ranked))
                with progress("Writing every row's prediction", 1):
                    write_fit(folder.path, counters, calendar, model.usual, cells.checked)
                last_day = datetime.fromtimestamp(calendar.times_s[-1], UTC).date().isoformat()
                folder.finish(
                    {
                        "last_day": last_day,
                        "target": str(targets),
                        "growth": rate,
                        "what_ifs": request["what_ifs"],
                        "understood": counters.understood,
                    }
                )
            ensure_report(folder.path)
            found = open_fleet(folder.path)
            for name in listed(write_cell):
                note(f"Wrote {found.write_scenario(str(name))}.")
            return found


def _what_ifs(
    template: Template, wider: str | None, scheduler: str | None, add_slice: ScenarioSource | None
) -> dict[str, WhatIf]:
    found = {}
    if wider:
        try:
            mhz = parse_quantity(wider, "frequency") / 1e6
        except InputError as error:
            raise InputError(f'--wider "{wider}" {error}') from None
        if not template.prbs_in(mhz):
            known = (
                "1.4, 3 or a multiple of 5 up to 55"
                if template.lte
                else ", ".join(f"{each:g}" for each in template.cell.channels)
            )
            raise InputError(f'--wider is "{wider}", which is no channel of these cells. Give {known} MHz.')
        found[WIDER] = WhatIf(f"{mhz:g} MHz", least_prbs=template.prbs_in(mhz))
    if scheduler:
        schedulers = [name for name, each in METHODS.items() if each.in_the_slot and each.role == "rule"]
        if scheduler not in schedulers:
            raise InputError(f'--scheduler is "{scheduler}". {suggest(scheduler, schedulers)}')
        found["scheduler"] = WhatIf(scheduler, Case("scheduler", scheduler))
    if add_slice is not None:
        slices = steady_slices(add_slice, "--add-slice")[1]
        if taken := sorted(slices.keys() & template.scenario.slices.keys()):
            raise InputError(f"--add-slice: the cells already have a slice {taken[0]}. Give a file with only new ones.")
        if not any(each.judged for each in slices.values()):
            raise InputError(
                "--add-slice: the slice has no target, so it fits anywhere. Give it a deadline or a min_rate."
            )
        template.check_with(slices)
        found[NEW_SLICE] = WhatIf(f"the slice {' and '.join(slices)}", Case("added", added=slices))
    return found


def _summaries(counters: Counters, calendar: Calendar, model: CapacityModel, folder: Folder, client: Any) -> Summary:
    """Jobs have the same cells wherever they run, and each is a checkpoint."""
    size, usual, version = max(_ROWS_A_JOB // len(calendar.exported), 1), model.usual, metadata.version("bandwise")
    stated_bps = np.where(counters.prbs > 0, counters.prbs * model.survey.capacity_bps(Radio(1, 0.0)), np.nan)
    with progress("Fitting the cells", len(counters.names)) as advance:

        def summary_of(first: int) -> Mapping[str, Array]:
            cells = slice(first, first + size)
            job = Job(counters.rows.take(cells), stated_bps[cells], calendar, usual, version)
            found = folder.arrays(
                f"fits/from{first}",
                lambda: client.submit(summarise, job, pure=False).result() if client else summarise(job),
            )
            advance(len(job.stated_bps))
            return found

        parts = (side_by_side if client else in_threads)(summary_of, range(0, len(counters.names), size))
    return Summary._make(np.concatenate([each[name] for each in parts]) for name in Summary._fields)


def _ranked(counters: Counters, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """By date, then by headroom. Cells with no confident date come last."""
    status = arrays["status"]
    days, headroom = (np.nan_to_num(arrays[name][:, 0], nan=np.inf, posinf=np.inf) for name in ("days", "headroom"))
    order = np.lexsort((headroom, days, np.maximum(status, FORECAST)))
    names = np.frombuffer(json.dumps([counters.names[each] for each in order]).encode(), np.uint8)
    return {name: each[order] for name, each in arrays.items()} | {"names": names, "order": order}


def _command(file: str | Path, options: Mapping[str, object]) -> str:
    words = ["bandwise", "fleet", str(file)]
    for key, value in options.items():
        values = (
            [f"{column}={each}" for column, each in value.items()]
            if isinstance(value, dict)
            else value
            if isinstance(value, list | tuple)
            else [value]
        )
        words += [
            f"--{key.replace('_', '-')}={each if isinstance(each, str | Path | int | float) else '<a scenario>'}"
            for each in values
            if each is not None
        ]
    return shlex.join(words)
