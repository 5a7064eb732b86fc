"""One small table, saved in the ways that people and programs save tables."""

import bz2
import gzip
import io
import struct
import zipfile
from datetime import UTC, datetime, timedelta, timezone
from functools import partial

import dpkt
import polars as pl
import pytest
import xlsxwriter

from bandwise.core.errors import InputError
from bandwise.data.formats import read_table
from bandwise.study.tracing.trace import trace

# 48 half-hourly rows of 990.25, 991.25, ..., which cross midnight from the 12th to the 13th.
TIMES = [datetime(2024, 3, 12, 9) + timedelta(minutes=30 * row) for row in range(48)]
VALUES = [990.25 + row for row in range(48)]
FACTS = (48, 0, 47 * 1800, 48 * 990.25 + 47 * 48 / 2)


def facts(found):
    return found.rows, found.missing, found.duration_s, found.total


def rows(template="{t:%Y-%m-%d %H:%M:%S},{v}"):
    return [
        template.format(
            t=t, v=v, comma=str(v).replace(".", ","), row=row + 1, unix=int(t.replace(tzinfo=UTC).timestamp())
        )
        for row, (t, v) in enumerate(zip(TIMES, VALUES, strict=True))
    ]


PLAIN = ["time,load", *rows()]
TEXT = "\n".join(PLAIN) + "\n"
LAYOUTS = {
    "plain": PLAIN,
    "semicolons": ["time;load", *rows("{t};{v}")],
    "decimal commas": ["Zeit;Last", *rows("{t:%d.%m.%Y %H:%M};{comma}")],
    "quoted decimal commas": ["time,load", *rows('{t},"{comma}"')],
    "thousands": ["time,load", *rows('{t},"{v:,}"')],
    "tabs": ["time\tload", *rows("{t}\t{comma}")],
    "bars and a rule": ["time | load", "-----|-----", *rows("{t} | {v}")],
    "spaces": ["time load", *rows("{t} {v}")],
    "spaces that widen": ["time load", *rows("{unix} {v}")[:-1], rows("{unix}    {v}")[-1]],
    "aligned": ["  time        load", *rows("  {unix} {v:10}")],
    "a commented header": ["# written by a simulator", "# time load", *rows("{unix} {v}")],
    "an ns-3 header": ["% time\tload", *rows("{unix}\t{v}")],
    "no header": rows(),
    "a title and no header": ["Cell load", *rows("{unix},{v}")],
    "export details": ['Report "KPI', "Exported,2024-03-14", "Period,30", "", *PLAIN],
    "a row of units": ["time,load", "UTC,Mbit/s", *rows()],
    "units in the cells": ["time,load", *rows("{t},{v} Mbps")],
    "group names": ["Period,Traffic,Traffic", "time,cell,load", *rows("{t},A,{v}")],
    "comments and empty rows": [*PLAIN[:9], "", "# restarted, twice, here", ",", "  ", *PLAIN[9:], "", ","],
    "a repeated header": [*PLAIN[:20], PLAIN[0], *PLAIN[20:]],
    "totals": [*PLAIN, "Total,48660", "Total 48 Records"],
    "a query's footer": [*PLAIN, "", "(48 rows affected)"],
    "row numbers from R": ['"time","load"', *rows('"{row}","{t}",{v}')],
    "row numbers from pandas": [",time,load", *rows("{row},{t},{v}")],
    "trailing separators": ["time,load", *rows("{t},{v},")],
    "stray spaces": [" TIME , Load ", *rows(" {t} , {v} ")],
    "newest first": ["time,load", *reversed(rows())],
    "date and time apart": ["Date,Time,load", *rows("{t:%m/%d/%Y},{t:%H:%M},{v}")],
    "periods": ["Date,Period,load", *rows("{t:%Y-%m-%d},{t:%H:%M}-{t:%H}:59,{v}")],
    "start and end": ["Start Time,End Time,Period (min),load", *rows("{t},{t},30,{v}")],
    "a header of two lines": ['time,"mean', 'load"', *rows()],
    "counter codes": ["PERIOD_START_TIME;load", ";LTE_5212A", *rows("{t:%m.%d.%Y %H:%M:%S};{comma}")],
    "hours and minutes apart": ["DATE_ID,HOUR_ID,MIN_ID,load", *rows("{t:%Y-%m-%d},{t.hour},{t.minute},{v}")],
    "mixed units": ["time,load", *rows("{t},{v} Mb/s")[:-1], f"{TIMES[-1]},1.03725 Gb/s"],
    "a stray quotation mark": ["time,load,note", *rows("{t},{v},ok")[:-5], rows('{t},{v},"5 in')[-5], *rows()[-4:]],
    "a last line cut short": [*PLAIN, "2024-03-1"],
    "a header of numbers": ["time,4159", *rows()],
}
SPELLINGS = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%dT%H:%M:%S.000+01:00",
    "%Y-%m-%d %H:%M",
    "%Y-%m-%d %H:%M:%S UTC",
    "%Y-%m-%d %H:%M:%S,000",
    "%Y-%m-%d %H:%M:%S:000",
    "%b %d, %Y %H:%M:%S.000 W. Europe Standard Time",
    "%Y/%m/%d %H:%M",
    "%Y.%m.%d_%H.%M.%S",
    "%d.%m.%Y %H:%M",
    "%d.%m.%y %H:%M",
    "%d/%m/%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%m/%d/%y %H:%M",
    "%d-%b-%Y %H:%M",
    "%d-%b-%y %I.%M.%S %p",
    "%d %b %Y %H:%M",
    "%b %d, %Y %H:%M:%S.000000000 CET",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%a %b %d %H:%M:%S %Y",
    "%Y%m%d%H%M%S",
    "%Y%m%d%H%M",
    "%Y%m%dT%H%M%S",
    "%Y%m%d %H:%M",
    "%H:%M:%S",
    "%H:%M",
    "%I:%M %p",
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_rows(saved, layout):
    value = "load" if "row numbers" in layout or layout == "start and end" else None
    assert facts(trace(saved(LAYOUTS[layout]), value=value)) == FACTS


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_date_spelling_gives_the_same_times(saved, spelling):
    found = trace(saved(["time,load", *rows(f'"{{t:{spelling}}}",{{v}}')]))
    assert facts(found) == FACTS
    assert found.series.values.tolist() == VALUES


@pytest.mark.parametrize("zeros", ["", ".0", "000", "000000", "000000000"])
def test_unix_times_show_their_unit_by_their_size(saved, zeros):
    assert facts(trace(saved(["ts,load", *rows(f"{{unix}}{zeros},{{v}}")]))) == FACTS


@pytest.mark.parametrize(
    ("header", "time", "options"),
    [
        ("time_ms", lambda row: row * 1_800_000, {}),
        ("Time (min)", lambda row: row * 30, {}),
        ("t", lambda row: row * 1800 + 0.5, {}),
        ("t", lambda row: row / 2, {"time_unit": "h"}),
        ("elapsed", lambda row: f"{20 + row // 2}:{row % 2 * 30:02}:00", {}),
        ("time", lambda row: 45363.375 + row / 48, {}),
        ("wait", lambda row: 1800, {"gap": "wait", "time_unit": "s"}),
        ("id", lambda row: 7, {"step": "30 min"}),
        ("when", lambda row: f"{TIMES[row]:%Hh%M on %d/%m}", {"time": "when", "time_format": "%Hh%M on %d/%m"}),
    ],
)
def test_times_since_the_start_intervals_and_steps_agree(saved, header, time, options):
    lines = [f"{header},load", *(f"{time(row)},{value}" for row, value in enumerate(VALUES))]
    assert facts(trace(saved(lines), **options)) == FACTS


def test_a_change_to_summer_time_is_no_gap_when_offsets_are_written(saved):
    zones = [timezone(timedelta(hours=1 + (row > 20))) for row in range(48)]
    times = [time.replace(tzinfo=UTC).astimezone(zone).isoformat() for time, zone in zip(TIMES, zones, strict=True)]
    assert facts(trace(saved([f"{time},{value}" for time, value in zip(times, VALUES, strict=True)]))) == FACTS


@pytest.mark.parametrize("first", [0, 1])
def test_a_date_and_an_hour_make_one_time_even_at_hour_24(saved, first):
    found = trace(saved(["Date,Hour,load", *(f"2024-03-{1 + row // 24:02},{first + row % 24},5" for row in range(72))]))
    assert facts(found) == (72, 0, 71 * 3600, 360)


@pytest.mark.parametrize("lines", [rows("{v}"), ["load", *rows("{v:e}")]])
def test_one_column_needs_only_a_step(saved, lines):
    assert facts(trace(saved(lines), step="30 min")) == FACTS


@pytest.mark.parametrize(
    ("lines", "options"),
    [(["time load", *rows("{unix} {comma}")], {}), (["Last", *rows("{comma}")], {"step": "30 min"})],
)
def test_a_comma_that_could_mark_decimals_asks_for_the_separator(saved, lines, options):
    with pytest.raises(InputError, match="could part two columns or mark decimals"):
        trace(saved(lines), **options)
    assert facts(trace(saved(lines), separator="space", **options)) == FACTS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("ends", ["\r\n", "\r"])
def test_encodings_and_line_ends_change_nothing(saved, encoding, ends):
    lines = ["time;Zelle;Débit", *rows("{t};Zürich;{comma}")]
    path = saved(ends.join(lines).encode(encoding))
    assert facts(trace(path, time="time", value="débit", where=["zelle=zürich"])) == FACTS


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("export/load.csv", content)
    return packed.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, zipped, *(partial(bz2.compress, compresslevel=n) for n in (1, 5, 9))])
def test_compressed_files_are_known_by_their_content(saved, pack):
    assert facts(trace(saved(pack(TEXT.encode()), "load [1].dat"))) == FACTS


@pytest.mark.parametrize("time", [pl.Datetime("ns"), pl.Datetime("ms", "Europe/Rome"), pl.String])
def test_parquet_keeps_its_types(tmp_path, time):
    frame = pl.DataFrame({"time": TIMES, "cell": "a", "load": VALUES})
    frame.cast({"time": time, "cell": pl.Categorical, "load": pl.Float32}).write_parquet(tmp_path / "load.parquet")
    assert facts(trace(tmp_path / "load.parquet", where={"cell": "A"})) == FACTS


def test_a_workbook_is_read_from_the_sheet_with_the_table(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "load.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        book.add_worksheet("About").write(0, 0, "Exported by hand")
        sheet = book.add_worksheet("Data")
        sheet.write(0, 1, "Load of one cell")
        for row, cells in enumerate([("Time", "Load"), *zip(TIMES, VALUES, strict=True), ("Total", 1)]):
            sheet.write_row(row + 2, 1, cells)
    assert facts(trace(tmp_path / "load.xlsx")) == FACTS


@pytest.mark.parametrize("shown_as", ["[h]:mm:ss", "hh:mm"])
@pytest.mark.parametrize("first_h", [0, 12, 1500])
def test_a_workbooks_durations_run_past_24_hours(tmp_path, shown_as, first_h):
    with xlsxwriter.Workbook(tmp_path / "load.xlsx") as book:
        sheet, style = book.add_worksheet(), book.add_format({"num_format": shown_as})
        sheet.write_row(0, 0, ("Time", "Load"))
        for row in range(9):
            sheet.write_number(row + 1, 0, (first_h + 6 * row) / 24, style)
            sheet.write_number(row + 1, 1, row)
    assert trace(tmp_path / "load.xlsx").series.times_s.tolist() == [6 * 3600 * row for row in range(9)]


def test_an_opendocument_sheets_durations_run_past_24_hours(tmp_path):
    cell = '<table:table-cell office:value-type="{}" office:{}value="{}"/>'.format
    cells = (cell("time", "time-", f"PT{hour:02}H30M00S") + cell("float", "", 5) for hour in range(6, 60, 6))
    sheet = "".join(f"<table:table-row>{row}</table:table-row>" for row in cells)
    with zipfile.ZipFile(tmp_path / "load.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<office:body><table:table table:name="a">{sheet}</table:table></office:body>')
    assert facts(trace(tmp_path / "load.ods")) == (9, 0, 48 * 3600, 45)


def frame_from(sender, size):
    udp = dpkt.udp.UDP(sport=5000, dport=443, data=bytes(size - 42))
    return bytes(dpkt.ethernet.Ethernet(data=dpkt.ip.IP(src=bytes([10, 0, 0, sender]), dst=bytes(4), p=17, data=udp)))


@pytest.mark.parametrize("writer", [dpkt.pcap.Writer, dpkt.pcapng.Writer])
def test_a_capture_gives_each_packet_its_time_size_and_sender(saved, writer):
    content = io.BytesIO()
    capture = writer(content)
    for number in range(20):
        capture.writepkt(frame_from(1 + number % 2, 100 + number), 1_700_000_000 + number * 0.001)
    found = trace(saved(content.getvalue()), "packets", where=["source=10.0.0.2", "protocol=udp"])
    assert facts(found) == (10, 0, 0.018, sum(range(101, 120, 2)))
    cut = trace(saved(content.getvalue()[:-130]), "packets")
    assert cut.rows == 19
    assert "cut short" in cut.notes[0]


@pytest.mark.parametrize("order", "<>")
def test_a_capture_of_headers_only_gives_the_sizes_on_the_wire(saved, order):
    header = struct.pack(f"{order}IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 64, 1)
    records = [struct.pack(f"{order}IIII", second, 0, 64, 1400) + frame_from(1, 1400)[:64] for second in range(5)]
    assert facts(trace(saved(header + b"".join(records)), "packets")) == (5, 0, 4, 7000)


def test_a_wireshark_export_is_read_with_no_options(saved):
    info = 'GET /a,b ""x"" [ACK] Seq=1; Win=5'
    lines = [f'"{n}","{n * 0.25:.9f}","10.0.0.1","10.0.0.2","TCP","{n + 60}","{info}"' for n in range(1, 11)]
    path = saved(['"No.","Time","Source","Destination","Protocol","Length","Info"', *lines])
    assert facts(trace(path, "packets")) == (10, 0, 2.25, 655)


def test_a_plain_table_gives_texts_and_numbers_by_name(saved):
    table = read_table(saved("Sites\n\nOperator;X (m)\na;1,5\n\n# moved\nb;-3,25\n"))
    found = table.read([0, 1], skip_empty=True)
    assert (found["0"].to_list(), table.numbers("x", found).tolist()) == (["a", "b"], [1.5, -3.25])


@pytest.mark.parametrize("date", ["%b %d %H:%M:%S", "%d %b %Y %H:%M", "%a %Y-%m-%d %H:%M:%S"])
@pytest.mark.parametrize("mark", ",;\t")
@pytest.mark.parametrize("title", [[], ["Load of one cell", ""]])
def test_the_spaces_in_a_date_do_not_part_columns(saved, date, mark, title):
    lines = [f"{time:{date}}{mark}{int(value)}" for time, value in zip(TIMES, VALUES, strict=True)]
    assert facts(trace(saved([*title, f"time{mark}Mbps", *lines]))) == (*FACTS[:3], FACTS[3] - 48 * 0.25)


def test_a_format_of_dates_alone_is_refused_beside_a_column_of_hours(saved):
    path = saved(["Date,Time,MB", *rows("{t:%d/%m/%Y},{t:%H:%M},{v}")])
    with pytest.raises(InputError, match="Give both"):
        trace(path, time_format="%d/%m/%Y")
    assert facts(trace(path, time_format="%d/%m/%Y %H:%M")) == FACTS
