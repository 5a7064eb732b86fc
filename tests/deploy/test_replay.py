import csv
import io
import json

import pytest
import xlsxwriter

import bandwise
from bandwise import InputError
from bandwise.deploy.ocudu.frames import recorded_frames
from bandwise.deploy.recorded import Log, recorded_reports
from bandwise.problems.slicing.reports import USED
from bandwise.study.controlling import for_the_socket


def test_a_log_by_user_becomes_one_report_a_step_in_standard_units(tmp_path):
    log = tmp_path / "log.csv"
    rows = ["0,a,2,4,1", "500,a,4,6,", "250,b,1,1,3", "750,b,1,3,5", "3000,a,8,9,2", "3500,a,8,9,2"]
    log.write_text("\n".join(["t [ms],UE,rate (Mbit/s),RRU.PrbUsedDl,wait [ms]", *rows]))
    columns = {"DRB.UEThpDl": "rate", "DRB.RlcSduDelayDl": "wait"}
    first, *gap, last = recorded_reports(Log(log, columns), 1.0, 1e-4, ["embb"], False)
    measured = {
        user: [row[key] for key in ("DRB.UEThpDl", "RRU.PrbUsedDl", "DRB.RlcSduDelayDl", "slice")]
        for user, row in first["users"].items()
    }
    assert measured == {"a": [3000, 5, 10, "embb"], "b": [1000, 2, 40, "embb"]}
    assert (first["time"], gap, last["time"]) == (0, [None, None], 3)


def test_a_log_by_slice_gets_the_answers_that_its_reports_would(oran, report, tmp_path):
    reports = [report(time, embb=(9000 + 900 * time, 9 + time, 30)) for time in range(9)]
    with (tmp_path / "log.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time", "slice", *reports[0]["slices"]["embb"]])
        writer.writerows(
            [each["time"], name, *row.values()] for each in reports for name, row in each["slices"].items()
        )
    live, replayed = io.StringIO(), io.StringIO()
    bandwise.control(oran, reports, live)
    bandwise.control(oran, output=replayed, replay=tmp_path / "log.csv", time_unit="s")
    assert replayed.getvalue() == live.getvalue()


def test_the_tractor_log_replays_with_no_options(oran_run, exported, shared):
    log, output = shared / "data" / "tractor_embb_gnb_kpi.csv", io.StringIO()
    sources = bandwise.control(exported(oran_run, "tuned"), output=output, replay=log, format="plain")
    answers = [json.loads(line) for line in output.getvalue().splitlines()]
    assert len(answers) == 3662  # it lasts 3661.75 s
    assert {answer["reason"] for answer in answers} == {"", "the report is missing"}
    assert sources["fallback"] > 400  # its longest gap is 411 s
    rows = [
        row for each in recorded_reports(Log(log), 1.0, 1e-4, ["embb"], False) if each for row in each["users"].values()
    ]
    assert sum(row["DRB.UEThpDl"] for row in rows) / len(rows) == pytest.approx(202.264, rel=0.01)
    assert 10 < max(row["RRU.PrbUsedDl"] for row in rows) <= 50  # a 10 MHz LTE cell


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("time_s,load\n0,1\n1,1", {}, "--column DRB.UEThpDl=COLUMN"),
        ("n,DRB.UEThpDl,RRU.PrbUsedDl\n5,1,1\n3,1,1", {}, "--column time=COLUMN"),
        ("time_s,DRB.UEThpDl,RRU.PrbUsedDl\n0,1,1\n0,1,1", {}, "--column user=COLUMN"),
        ("time_s,DRB.UEThpDl,RRU.PrbUsedDl\n0,1,1\n1,1,many", {}, 'line 3: "many"'),
        ("time_s,DRB.UEThpDl,RRU.PrbUsedDl\n0,1,1", {"columns": {"usr": "1"}}, 'Did you mean "user"'),
        ("time_s,DRB.UEThpDl,RRU.PrbUsedDl\n0,1,1", {"time_unit": "kg"}, "--time-unit"),
    ],
)
def test_a_log_that_could_be_misread_is_refused(oran, tmp_path, text, options, message):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        bandwise.control(oran, output=io.StringIO(), replay=tmp_path / "log.csv", **options)


def replayed(export, path, **options):
    output = io.StringIO()
    bandwise.control(export, output=output, replay=path, format="plain", **options)
    return [json.loads(line) for line in output.getvalue().splitlines()]


@pytest.mark.parametrize(("target", "delay"), [("generic", 30), ("oai", 3000)])
def test_percent_slice_numbers_jitter_and_a_second_sheet_replay_as_on_stdin(oran, tmp_path, target, delay):
    names = ["DRB.UEThpDl", "RRU.PrbTotDl", "DRB.RlcSduDelayDl"]
    steps = [{0: [9000 + 900 * time, 20 + 2 * time, delay], 1: [3000, 12, delay / 5]} for time in range(9)]
    rows = [
        [1_780_000_000 + time - 0.02 * (time % 2), 7 + ue, ue, *each[ue]]
        for time, each in enumerate(steps)
        for ue in each
    ]
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        for sheet, last in (("short", 4), ("kpm", None)):
            page = book.add_worksheet(sheet)
            for number, row in enumerate([["time", "user", "slice_id", *names], *rows[:last]]):
                page.write_row(number, 0, row)
    controller = bandwise.Controller(oran, format="plain", target=target, users={0: "embb", 1: "urllc"})
    reports = [{ue: dict(zip(names, row, strict=True)) for ue, row in each.items()} for each in steps]
    live = [controller.decide({"time": time, "users": each}).message["quotas"] for time, each in enumerate(reports)]
    options = {"sheet": "kpm", "target": target}
    assert [each["quotas"] for each in replayed(oran, tmp_path / "log.xlsx", **options)] == live
    swapped = replayed(oran, tmp_path / "log.xlsx", slice_ids={"0": "urllc", "1": "embb"}, **options)
    assert swapped[-1]["quotas"] != live[-1]


def test_the_recorded_connection_replays_with_the_prbs_that_the_cell_counted(oran, altered, shared):
    path, users = shared / "recordings" / "ocudu_websocket.jsonl", {"0x44": "embb", 1: "urllc"}
    answers = replayed(oran, path, users=users)
    assert [each["time"] for each in answers] == pytest.approx([0.7025 + second for second in range(14)])
    assert {each["source"] for each in answers} <= {"policy", "guard"}
    reader = for_the_socket(altered(downlink_share=0.7, elements=816 / 7), {"users": users}, live=False).reader
    for report in recorded_frames(path, reader):
        assert reader.read(report)[:, USED] == pytest.approx([34.7 / 2] * 2, rel=0.06)


@pytest.mark.parametrize(
    ("head", "time", "options"),
    [
        ("time,{}\nms,,", "{}000", {}),
        ("Date,Time,{}", "2026-03-10,12:00:0{}", {}),
        ("time,{}", "01/02/2026 12:00:0{}", {"time_format": "%d/%m/%Y %H:%M:%S"}),
    ],
)
def test_a_log_s_times_are_read_as_the_importer_reads_them(tmp_path, head, time, options):
    lines = [head.format("DRB.UEThpDl,RRU.PrbUsedDl"), *(f"{time.format(each)},900,9" for each in (1, 2, 3))]
    (log := tmp_path / "log.csv").write_text("\n".join([*lines, f"Total{',' * time.count(',')},2700,27"]))
    assert [each["time"] for each in recorded_reports(Log(log, **options), 1.0, 1e-4, ["embb"], False)] == [0, 1, 2]
