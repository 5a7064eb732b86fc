"""Exports of counters, as different vendors and people write them, give the same rows."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from bandwise.core.errors import InputError
from bandwise.data import grid
from bandwise.study.fleet.counters import CounterFile, read_counters

pytestmark = pytest.mark.usefixtures("clean_slate")

CELLS, HOURS, START = 3, 48, datetime(2026, 3, 12)
GB, USE, MBPS, CQI = (
    np.random.default_rng(seed).integers(*ends, (CELLS, HOURS)) / scale
    for seed, (ends, scale) in enumerate([((1, 900), 100), ((2, 99), 100), ((10, 500), 10), ((50, 140), 10)])
)
CELL, TIME = pl.format("Site{}", "cell"), pl.col("time")
gb, use, mbps, cqi = map(pl.col, ("gb", "use", "mbps", "cqi"))
ROWS = pl.DataFrame(
    {
        "time": [START + timedelta(hours=hour) for hour in range(HOURS) for _ in range(CELLS)],
        "cell": [*range(CELLS)] * HOURS,
        **{name: each.T.ravel() for name, each in {"gb": GB, "use": USE, "mbps": MBPS, "cqi": CQI}.items()},
    }
)
PLAIN = {"time": TIME, "cell": CELL, "DL volume (GB)": gb, "PRB use": use, "UE throughput (Mbps)": mbps, "CQI": cqi}
VENDORS = {
    "plain": PLAIN,
    "dotted counters": {
        "Start Time": TIME.dt.strftime("%m/%d/%Y %H:%M"),
        "Period (min)": pl.lit(60),
        "eNodeB Name": pl.lit("North"),
        "Cell Name": CELL,
        "LocalCell Id": pl.col("cell"),
        "L.Thrp.bits.UL (bit)": gb * 1e9,
        "L.Thrp.bits.DL (bit)": gb * 8e9,
        "L.Thrp.bits.DL.LastTTI (bit)": gb * 1e8,
        "L.ChMeas.PRB.DL.Used.Avg": use * 100,
        "L.ChMeas.PRB.DL.Avail": pl.lit(100),
        "L.Traffic.User.Avg": mbps,
        "User DL Average Throughput (Mbit/s)": mbps,
        "Average CQI": cqi,
    },
    "a date and an hour": {
        "DATE_ID": TIME.dt.strftime("%Y-%m-%d"),
        "HOUR_ID": TIME.dt.hour(),
        "ERBS": pl.lit("North"),
        "EUtranCellFDD": CELL,
        "pmPdcpVolDlDrb": gb * 8e6,
        "pmPdcpVolUlDrb": gb * 1e6,
        "DL_PRB_Utilization": use * 100,
        "UL_PRB_Utilization": use * 10,
        "DL_User_Thp_kbps": mbps * 1e3,
        "Avg_CQI": cqi,
    },
    "long names": {
        "PERIOD_START_TIME": TIME.dt.strftime("%d.%m.%Y %H:%M:%S"),
        "LNBTS name": pl.lit("North"),
        "LNCEL name": CELL,
        "PDCP SDU Volume, DL (MB)": gb * 1e3,
        "PDCP SDU Volume, UL (MB)": gb * 1e2,
        "E-UTRAN Avg PRB usage per TTI DL (%)": use * 100,
        "Avg IP thp DL (kbit/s)": mbps * 1e3,
        "Average CQI": cqi,
    },
    "TS 28.552": {
        "endTime": (TIME + timedelta(hours=1)).dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "NRCellDU": CELL,
        "DRB.PdcpSduVolumeDL": gb * 8e3,
        "DRB.PdcpSduVolumeUL": gb * 1e3,
        "RRU.PrbTotDl": use * 100,
        "RRU.PrbTotUl": use * 10,
        "DRB.UEThpDl": mbps * 1e3,
        "DRB.UEThpUl": mbps * 1e2,
        "CARR.WBCQI": cqi,
    },
    "signs in the cells": PLAIN | {"PRB use": pl.format("{}%", (use * 100).round(1))},
    "a site and a number": {"time": TIME, "eNodeB ID": pl.col("cell") // 2, "Cell ID": pl.col("cell") % 2}
    | {name: each for name, each in PLAIN.items() if name not in ("time", "cell")},
}


def text_of(columns=PLAIN, rows=ROWS, **how):
    return rows.select(**columns).write_csv(datetime_format="%F %T", **how)


def read(text=None, file="export.csv", **options):
    if text is not None:
        Path(file).write_text(text)
    return read_counters(CounterFile(file=file, **options), None)


def check(counters, parts=1):
    assert (counters.start_s, counters.row_s) == (START.replace(tzinfo=UTC).timestamp(), 3600 / parts)
    for found, wanted in zip(counters.rows, (GB * 8e9 / 3600, USE, MBPS * 1e6, CQI), strict=False):
        np.testing.assert_allclose(found, wanted.repeat(parts, axis=1), rtol=1e-5)


@pytest.mark.parametrize("vendor", VENDORS)
def test_each_vendor_s_columns_are_found(vendor):
    counters = read(text_of(VENDORS[vendor]))
    check(counters)
    assert counters.template.lte == (
        vendor in ("dotted counters", "a date and an hour", "long names", "a site and a number")
    )
    assert counters.prbs.tolist() == [100 * (vendor == "dotted counters")] * CELLS


HEADER, *LINES = text_of().splitlines(keepends=True)
SAVED = {
    "semicolons and decimal commas": text_of(separator=";", decimal_comma=True),
    "tabs": text_of(separator="\t"),
    "a title": "Hourly report\nMade on 14 March 2026\n\n" + text_of(),
    "a footer": text_of() + "\nTotal 144 records\n",
    "empty rows": HEADER + ",,,,,\n\n".join(LINES),
    "shuffled": HEADER + "".join(np.random.default_rng(0).permutation(LINES)),
    "two exports that overlap": HEADER + "".join(LINES[:90] + LINES[60:]),
    "two exports, each with its header": HEADER + "".join(LINES[:90]) + HEADER + "".join(LINES[90:]),
    "letter case": HEADER.lower().replace("gb", "GB") + "".join(LINES[:90]) + "".join(LINES[90:]).upper(),
    "thousands": text_of(
        VENDORS["long names"]
        | {"Avg IP thp DL (kbit/s)": pl.format("{},{}00.0", mbps.floor().cast(int), (mbps * 10).round().cast(int) % 10)}
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_as_a_clean_one(how):
    check(read(SAVED[how]))


def test_quarter_hours_parquet_and_json_read_alike():
    quarters = pl.concat(ROWS.with_columns(TIME + timedelta(minutes=15 * part), gb / 4) for part in range(4))
    check(read(text_of(rows=quarters.sort("time"))), parts=4)
    ROWS.select(**PLAIN).write_parquet("export.parquet")
    ROWS.select(**PLAIN).write_ndjson("export.json")
    check(read(file="export.parquet"))
    check(read(file="export.json"))


def test_a_workbook_reads_alike():
    rows = ROWS.select(**PLAIN)
    with xlsxwriter.Workbook("export.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate((["Hourly report"], [], rows.columns, *rows.iter_rows())):
            sheet.write_row(number, 0, row)
    check(read(file="export.xlsx"))


def test_the_xml_of_ts_32_435_reads_alike():
    names = ["DRB.PdcpSduVolumeDL", "RRU.PrbTotDl", "DRB.UEThpDl", "CARR.WBCQI"]
    infos = (
        f'<measInfo><granPeriod duration="PT3600S" endTime="{START + timedelta(hours=hour + 1):%FT%TZ}"/>'
        f"<measTypes>{' '.join(names)}</measTypes>"
        + "".join(
            f'<measValue measObjLdn="NRCellDU={cell}"><measResults>{GB[cell, hour] * 8e3} {USE[cell, hour] * 100} '
            f"{MBPS[cell, hour] * 1e3} {CQI[cell, hour]}</measResults></measValue>"
            for cell in range(CELLS)
        )
        + "</measInfo>"
        for hour in range(HOURS)
    )
    check(read(f"<measCollecFile><measData>{''.join(infos)}</measData></measCollecFile>", "export.xml"))


def test_marks_for_no_value_and_absent_rows_are_missing():
    rows = ROWS.with_columns(use=pl.when(pl.col("cell") == 1).then(pl.lit("NIL")).otherwise(use.cast(str)))[:-1]
    found = read(text_of(rows=rows)).rows
    assert np.isnan(found.prb_use).sum(axis=1).tolist() == [0, HOURS, 1]
    assert np.isnan(found.rate_bps).sum(axis=1).tolist() == [0, 0, 1]


def test_widths_come_from_a_column_or_an_option_and_rows_before_a_widening_are_left_out():
    mhz = (
        pl.when((pl.col("cell") == 0) & (START + timedelta(hours=10) > TIME))
        .then(10)
        .otherwise(20 - 5 * pl.col("cell"))
    )
    counters = read(text_of(PLAIN | {"Bandwidth (MHz)": mhz}), technology="lte")
    assert counters.prbs.tolist() == [100, 75, 50]  # TS 36.101, Table 5.6-1
    assert np.isnan(counters.rows.rate_bps).sum(axis=1).tolist() == [10, 0, 0]
    assert read(text_of(), bandwidth="100 MHz").prbs.tolist() == [273] * CELLS  # TS 38.101-1, Table 5.3.2-1


@pytest.mark.parametrize(("name", "prbs"), [("CarrierBandwidth", 51), ("numRBs", 20)])
def test_a_named_column_counts_prbs_only_if_they_are_a_word_of_its_name(name, prbs):
    assert read(text_of(PLAIN | {name: pl.lit(20)}), bandwidth=name, prb_use="PRB use").prbs.tolist() == [prbs] * CELLS


def test_available_prbs_show_a_change_of_width_but_not_an_outage():
    hours = np.arange(24 * 8)
    available = {"narrowed": np.where(hours < 96, 100, 50), "down": np.where(hours < 24 * 7, 100 - hours // 48, 60)}
    tables = [
        {"time": [START + timedelta(hours=int(each)) for each in hours], "cell": name, "DL volume (GB)": 1.0}
        | {"L.ChMeas.PRB.DL.Used.Avg": 45, "L.ChMeas.PRB.DL.Avail": prbs}
        for name, prbs in available.items()
    ]
    counters = read(pl.concat(map(pl.DataFrame, tables)).write_csv())
    narrowed, down = map(counters.names.index, available)
    assert (counters.prbs[narrowed], counters.rows.prb_use[narrowed, -1]) == (50, pytest.approx(0.9))
    assert np.isnan(counters.rows.rate_bps[narrowed, :96]).all()
    assert not np.isnan(counters.rows.rate_bps[[narrowed, down], 120:]).any()
    assert not np.isnan(counters.rows.rate_bps[down]).any()


def without(*names):
    return {name: each for name, each in PLAIN.items() if name not in names}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (PLAIN | {"DL traffic (MB)": gb}, {}, '"DL volume (GB)" or "DL traffic (MB)" could be the volume'),
        (without("DL volume (GB)") | {"DL volume": gb}, {}, "--unit"),
        (without("UE throughput (Mbps)") | {"UE_THP_MBPS": mbps}, {}, "bits or bytes"),
        (without("PRB use", "UE throughput (Mbps)"), {}, "volumes alone"),
        (without("cell") | {"place": CELL}, {}, "no column plainly names the cell"),
        (PLAIN | {"cell": pl.col("cell") % 2}, {}, "have the cell and the time of another"),
        (PLAIN | {"PRB use": use * 200}, {}, "over 100%"),
        (PLAIN | {"CQI": cqi * 2}, {}, "no CQI"),
        (without("PRB use") | {"PRBs used": use * 50}, {}, "seems to count PRBs"),
        (PLAIN | {"time": START + (TIME - START) * 24}, {}, "hides the busy hour"),
        (PLAIN, {"bandwidth": "17 MHz"}, "17 MHz is no channel"),
        (PLAIN, {"bandwidth": "20"}, "Give a unit"),
        (PLAIN, {"cqi": "quality"}, "quality"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_cause(columns, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text_of(columns), **options)


def test_too_many_cells_and_a_stray_date_are_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(grid, "MOST_SERIES", 2)
        with pytest.raises(InputError, match="The limits are 2 cells"):
            read(text_of())
    with pytest.raises(InputError, match="first and last dates"):
        read(text_of() + LINES[0].replace("2026", "9026"))
