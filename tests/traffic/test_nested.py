"""JSON, JSON lines and the XML counters of TS 32.435."""

import gzip
import io
import json
import random
import tomllib
import zipfile
from datetime import UTC, datetime

import pytest

from bandwise.core.errors import InputError
from bandwise.data import formats, records
from bandwise.study.tracing.trace import trace
from bandwise.traffic.files import LoadFile

TIMES, LOADS = [1_700_000_000 + 60 * row for row in range(5)], [1.5, 2, 4.125, 8, 16]
PAIRS = list(zip(TIMES, LOADS, strict=True))
ROWS = [{"time": time, "load": load} for time, load in PAIRS]


def lines(items):
    return "\n".join(map(json.dumps, items)) + "\n"


SHAPES = {
    "records": json.dumps(ROWS),
    "lines": lines(ROWS),
    "indented documents in a row": "".join(json.dumps(row, indent=1) for row in ROWS),
    "a last line cut short": lines(ROWS) + '{"time": 17',
    "nested keys": lines({"meta": {"time": time}, "kpi": {"dl": {"load": load}}} for time, load in PAIRS),
    "records under keys": json.dumps({"count": 5, "made": "2024-01-01 10:00", "result": {"rows": ROWS}}),
    "columns": json.dumps({"time": TIMES, "load": LOADS, "tags": ["a", "b"]}),
    "pairs": json.dumps(PAIRS),
    "pairs under a header": json.dumps([("time", "load"), *PAIRS]),
    "pairs beside their names": json.dumps({"columns": ["time", "load"], "data": PAIRS}),
    "keyed by time": json.dumps(dict(PAIRS)),
    "records keyed by time": json.dumps({time: {"load": load} for time, load in PAIRS}),
    "columns keyed by row": json.dumps({"time": dict(enumerate(TIMES)), "load": dict(enumerate(LOADS))}),
    "a labelled series": json.dumps({"result": [{"metric": {"cell": "a"}, "values": [[t, str(v)] for t, v in PAIRS]}]}),
    "a warning first": "warning: UDP block size exceeds TCP MSS\n" + json.dumps(ROWS),
    "comments": "# cell 7\n" + lines(ROWS[:2]) + "// restarted\n" + lines(ROWS[2:]),
    "UTF-16": json.dumps(ROWS).encode("utf-16"),
    "gzip": gzip.compress(lines(ROWS).encode()),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_json_gives_the_same_curve(saved, shape):
    line = trace(saved(SHAPES[shape], "load.dat")).scenario_line
    curve = LoadFile(**tomllib.loads(line)["profile"]).read()
    assert (curve.start_s, curve.row_s, curve.values.tolist()) == (TIMES[0], 60, LOADS)


def test_null_nan_and_an_absent_key_are_missing_values(saved):
    rows = [*ROWS, {"time": TIMES[-1] + 60, "load": None}, {"time": TIMES[-1] + 120, "load": float("nan")}]
    found = trace(saved(lines([*rows, {"time": TIMES[-1] + 180}])))
    assert (found.rows, found.missing, found.total) == (8, 3, sum(LOADS))


def test_a_list_inside_each_record_does_not_multiply_the_records_own_values(saved):
    ues = [{"rnti": 70, "cqi": 5}, {"rnti": 71, "cqi": 12}]
    path = saved(lines({**row, "ues": ues} for row in ROWS))
    assert trace(path, value="load").total == sum(LOADS)
    with pytest.raises(InputError, match=r'2 series in "ues\.rnti"'):
        trace(path, "channel")
    assert trace(path, "channel", value="cqi", where=["rnti=71"]).series.values.tolist() == [12] * 5


def test_a_last_key_that_two_columns_share_is_asked_about(saved):
    path = saved(lines({"time": time, "dl": {"bytes": 9}, "ul": {"bytes": 1}} for time in TIMES))
    with pytest.raises(InputError, match=r'"dl\.bytes" or "ul\.bytes"'):
        trace(path, value="bytes")


def interval(start, size, omitted=False):
    total = {"bytes": size, "end": start + 1, "omitted": omitted, "seconds": 1, "start": start}
    return {"streams": [{**total, "socket": socket, "bytes": size // 2} for socket in (5, 7)], "sum": total}


INTERVALS = [interval(0, 9_000, omitted=True), *(interval(start, 125_000) for start in range(4))]


@pytest.mark.parametrize("value", [None, "bytes", "sum.bytes"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"start": {"connected": [{"socket": 5}]}, "intervals": INTERVALS, "end": {"sum": {"bytes": 1}}}),
        lines([{"event": "start", "data": {}}, *({"event": "interval", "data": item} for item in INTERVALS)]),
    ],
    ids=["json", "json-stream"],
)
def test_iperf3_gives_the_sum_of_its_streams_without_the_omitted_start(saved, content, value):
    found = trace(saved(content), value=value)
    assert (found.rows, found.total, found.mean_bps) == (4, 500_000, 1e6)


def test_iperf3_in_both_directions_asks_which(saved):
    both = [{**item, "sum_bidir_reverse": {**item["sum"], "bytes": 10}} for item in INTERVALS]
    path = saved(json.dumps({"intervals": both}))
    with pytest.raises(InputError, match=r"sum_bidir_reverse\.bytes"):
        trace(path)
    assert trace(path, value="sum_bidir_reverse.bytes").total == 40


def listed(cell, volume):
    return f'<measValue measObjLdn="NRCellDU={cell}"><measResults>7 {volume}</measResults></measValue>'


def placed(cell, volume):
    return f'<measValue measObjLdn="NRCellDU={cell}"><r p="9">{volume}</r><r p="2">7</r></measValue>'


NAMES = {
    listed: "<measTypes>ues\n volDl</measTypes>",
    placed: '<measType p="2">ues</measType><measType p="9">volDl</measType>',
}


def period(hour, form=listed, duration="PT1H", volume=None):
    gran = f'<granPeriod duration="{duration}" endTime="2024-03-13T{hour:02}:00:00+02:00"/>'
    cells = form("a", volume or 100 * hour) + form("b", 1)
    board = '<measTypes>cpu</measTypes><measValue measObjLdn="Board=1"><measResults>55</measResults></measValue>'
    return f"<measInfo>{gran}{NAMES[form]}{cells}</measInfo><measInfo>{gran}{board}</measInfo>"


def counters(*periods, start=""):
    namespace = "http://www.3gpp.org/ftp/specs/archive/32_series/32.435#measCollec"
    data = f'<measData><managedElement localDn="gNB=1"/>{"".join(periods)}</measData>'
    return f'<?xml version="1.0"?>\n{start}<measCollecFile xmlns="{namespace}">{data}</measCollecFile>'


def with_prefix(text):
    return text.replace("<m", "<x:m").replace("</m", "</x:m").replace("xmlns=", "xmlns:x=")


def one_file_a_period(hours):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for hour in hours:
            archive.writestr(f"A{hour}.xml.gz", gzip.compress(counters(period(hour)).encode()))
    return packed.getvalue()


HOURS = range(10, 14)
EXPORTS = {
    "lists": counters(*map(period, HOURS)),
    "positions": counters(*(period(hour, placed) for hour in HOURS)),
    "both": counters(*(period(hour, (listed, placed)[hour % 2]) for hour in HOURS)),
    "a prefix": with_prefix(counters(*map(period, HOURS))),
    "a DTD that is only named": counters(*map(period, HOURS), start='<!DOCTYPE measCollecFile SYSTEM "absent.dtd">'),
    "gzip": gzip.compress(counters(*map(period, HOURS)).encode()),
    "a zip of periods": one_file_a_period(reversed(HOURS)),
}
CELL_A = {"value": "volDl", "unit": "MB", "where": ["measObjLdn=NRCellDU=a"]}


@pytest.mark.parametrize("export", EXPORTS)
def test_every_form_of_counters_gives_a_cells_volumes_from_the_start_of_their_periods(saved, export):
    path = saved(EXPORTS[export])
    with pytest.raises(InputError, match='2 series in "measObjLdn"'):
        trace(path, value="volDl")
    curve = trace(path, **CELL_A).series
    assert curve.values.tolist() == [1000, 1100, 1200, 1300]
    assert curve.start_s == datetime(2024, 3, 13, 7, tzinfo=UTC).timestamp()
    assert trace(path, value="cpu").rows == 4


def test_a_volume_covers_its_own_period_even_if_only_one_period_an_hour_was_kept(saved):
    path = saved(counters(*(period(hour, duration="PT900S", volume=450) for hour in HOURS)))
    assert trace(path, **CELL_A).mean_bps == pytest.approx(4e6)


def test_nil_is_missing_and_suspect_results_are_noted(saved):
    text = counters(*map(period, HOURS)).replace("7 1100", "7 NIL")
    found = trace(saved(text.replace("1300</measResults>", "1300</measResults><suspect>true</suspect>")), **CELL_A)
    assert (found.missing, found.total, "1 row of the file as suspect" in found.notes[0]) == (1, 3500, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"time": 1}\n{"time": oops}\n{"time": 3}', "line 2: it cannot be read as JSON"),
        ('{"error": "unable to connect"}', "no list of measurements"),
        ("[]", "no list of measurements"),
        ("[" * 100_000, "nested too deeply"),
        ('<?xml version="1.0"?><html/>', "not measCollecFile"),
        (EXPORTS["lists"][:-30], "cannot be read as XML"),
        (EXPORTS["lists"].replace("7 1100", "1100"), "do not match the list of counters"),
        (EXPORTS["positions"].replace('<r p="9">', '<r p="8">'), "do not match the list of counters"),
        (EXPORTS["lists"].replace("PT1H", "hourly"), "needs a granPeriod"),
        (EXPORTS["positions"].replace(">1100<", ">11,4<"), "is not a number|does not fit"),
        (counters(period(10), start='<!DOCTYPE a [<!ENTITY b "text">]>'), "declares an XML entity"),
    ],
    ids=range(11),
)
def test_bad_json_and_xml_are_refused_with_their_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        trace(saved(content), **CELL_A)


@pytest.mark.parametrize("content", [SHAPES["records"], EXPORTS["lists"], EXPORTS["a zip of periods"]], ids=range(3))
@pytest.mark.parametrize(("module", "limit"), [(formats, "MOST_NESTED_BYTES"), (records, "MOST_VALUES")])
def test_json_and_xml_past_the_limits_are_refused(saved, monkeypatch, content, module, limit):
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(InputError, match="which is the limit"):
        trace(saved(content))


def test_json_of_any_shape_ends_in_a_result_or_a_message(saved):
    draws = random.Random(0)

    def drawn(depth):
        kind = draws.randrange(3 if depth else 1)
        if kind == 0:
            return draws.choice([1.5, 1_700_000_000 + draws.randrange(9), "a", "", None, True])
        items = [drawn(depth - 1) for _ in range(draws.randrange(5))]
        keys = draws.choice([["time", "load", "", "columns"], ["1", "2", "3", "4"], ["event", "data", "sum", "a.b"]])
        return items if kind == 1 else dict(zip(keys, items, strict=False))

    for _ in range(300):
        try:
            trace(saved(json.dumps(draws.choice([[drawn(3), drawn(3)], {"intervals": drawn(3), "a": drawn(3)}]))))
        except InputError as error:
            assert "trace.csv" in str(error)  # noqa: PT017
