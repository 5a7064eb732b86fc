"""`control --connect`, against the stand-in and against gNBs that misbehave. All are on loopback."""

import contextlib
import io
import itertools
import json
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed, ConnectionClosedError
from websockets.sync.client import connect
from websockets.sync.server import serve

import bandwise
from bandwise.core.episodes import Episode
from bandwise.deploy.ocudu import live
from bandwise.deploy.ocudu.quotas import command, in_safe_order
from bandwise.deploy.ocudu.replies import RemoteControl
from bandwise.deploy.ocudu.stand_in import StandIn
from bandwise.deploy.ratios import Cell, Quota
from bandwise.problems.loading import stored_scenario
from bandwise.problems.slicing.methods import METHODS
from bandwise.problems.slicing.quotas import moved
from bandwise.study.rehearsing import as_srsran

NAMES, USERS = ("embb", "urllc"), {"0-19": "embb", "20-29": "urllc"}
CELL, OPEN = Cell.named(NAMES, "00101", "1", {}), dict.fromkeys(NAMES, Quota(0, 0, 100))


def test_a_loop_between_two_processes_ends_as_in_evaluation_and_leaves_the_fallback(srsran_run, srsran):
    run, episode, steps = bandwise.open_run(srsran_run), Episode(0, "test", 1), 40
    scenario = stored_scenario(run.scenario)
    stand_in, minimums = StandIn(as_srsran(scenario), CELL, OPEN, episode, steps), []
    with stand_in.listening(0) as address:
        words = [
            "--connect",
            address,
            "--apply",
            "--timeout=60",
            *(f"--user={ues}={name}" for ues, name in USERS.items()),
        ]
        words = [sys.executable, "-m", "bandwise", "control", srsran, *words]
        with subprocess.Popen(words, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            assert stand_in.subscribed.wait(60)
            for _ in range(steps):
                stand_in.publish()
                assert json.loads(process.stdout.readline())["acknowledged"]
                minimums.append(stand_in.remote.quotas["embb"].minimum)
                stand_in.advance()
            process.send_signal(signal.SIGTERM)
            assert process.communicate()[1] == f"Connected to {address}.\nLeft the fallback quotas.\n"
    assert np.abs(np.diff(minimums)).max() == 3
    assert stand_in.remote.quotas == bandwise.Controller(srsran).fallback
    (evaluated,) = METHODS["tuned-plus"].play(scenario, run["tuned-plus"].models[0], [episode])
    assert stand_in.outcome().tallies == evaluated.tallies


def cells(*ues, count=1):
    keys = ("ue", "dl_brate", "dl_bs")
    listed = [{"dl_mcs": 15, "dl_nof_ok": 90, **dict(zip(keys, each, strict=False))} for each in ues]
    return json.dumps({"cells": [{"cell_metrics": {"pci": 1}} | ({"ue_list": listed} if ues else {})] * count})


def busy(step):
    return cells((0, 3e6 + 4e6 * (step % 5)), (20, 9e6 - 2e6 * (step % 5)))


class Scripted:
    """A gNB that pushes its script's next frames whenever the controller has written a line."""

    def __init__(self, script):
        self.script, self.lines, self.connections, self.mood = iter(script), [], 0, "well"
        self.remote = RemoteControl(CELL, {"embb": Quota(0, 15, 100), "urllc": Quota(0, 85, 100)})
        self.history, self.link, self.pending = [], None, []

    def talk(self, link):
        self.connections += 1
        with contextlib.suppress(ConnectionClosed):
            for text in link:
                if "subscribe" in text:
                    link.send(text)
                    self.link = link
                    self.write("") if self.connections == 1 else None
                    self.flush()
                elif self.mood == "refusing":
                    link.send('{"cmd": "rrm_policy_ratio_set", "error": "busy"}')
                elif self.mood == "well":
                    link.send(json.dumps(reply := self.remote.answer(text, len(self.history))))
                    self.history.append((reply, dict(self.remote.quotas)))

    def write(self, line):
        self.lines += [json.loads(line)] if line else []
        self.mood, *self.pending = next(self.script, ["well"])
        if self.mood == "dropping":
            self.link, self.mood = self.link.close_socket(), "well"

    def flush(self):
        with contextlib.suppress(ConnectionClosed):
            while self.link and self.pending:
                self.link.send(self.pending[0])
                self.pending.pop(0)

    def run(self, export, steps, **options):
        with serve(self.talk, "127.0.0.1", 0) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            address = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
            options = {"apply": True, "users": USERS, "timeout_s": 20} | options
            bandwise.control(export, output=self, connect=address, steps=steps, **options)
        return self.lines


def check_safe(gnb, export):
    assert gnb.history
    for reply, quotas in gnb.history:
        assert "error" not in reply
        assert quotas["embb"].minimum + quotas["urllc"].minimum <= 100
        assert quotas["urllc"].minimum >= 20
    assert gnb.remote.quotas == bandwise.Controller(export).fallback


def test_it_survives_garbage_errors_a_drop_no_reply_and_ues_that_come_and_go(srsran, monkeypatch):
    monkeypatch.setattr(live, "REPLY_S", 0.5)
    garbage = ["hello", b"\xff\x00", "[1]", '{"rlc_metrics": 7}', '{"du": {}}', '{"cmd": "other"}', "[" * 100_000]
    script = [
        ["well", busy(0)],
        ["well", *garbage, busy(4)],
        ["well", '{"cells": [5]}'],
        ["well", cells((0, -4))],
        ["refusing", busy(0)],
        ["well", cells()],
        ["dropping", cells((20, 2e6), (77, 0))],
        ["mute", busy(4)],
        ["well", cells((3, 5e6), (77, 1e6))],
        ["well", busy(2)],
    ]
    lines = (gnb := Scripted(script)).run(srsran, len(script))
    assert [number for number, each in enumerate(lines) if each["source"] != "policy"] == [2, 3, 8]
    assert [number for number, each in enumerate(lines) if not each["acknowledged"]] == [4, 7]
    assert 'UE "77" is in no known slice' in lines[8]["reason"]
    assert (len(lines[4]["commands"]), gnb.connections) == (1, 3)
    check_safe(gnb, srsran)


def test_a_silence_is_held_then_the_fallback_is_sent_and_it_subscribes_again(srsran):
    gnb = Scripted([["well", busy(4)], ["well"], ["well"], ["well", busy(4)]])
    lines = gnb.run(srsran, 4, hold=1, timeout_s=1.0)
    assert [each["source"] for each in lines] == ["policy", "hold", "fallback", "policy"]
    assert (lines[1]["commands"], len(lines[2]["commands"]), gnb.connections) == ([], 2, 2)
    check_safe(gnb, srsran)


def test_it_only_watches_until_it_is_told_to_apply(srsran):
    lines = (gnb := Scripted(["well", busy(step)] for step in range(3))).run(srsran, 3, apply=False)
    assert lines[0]["commands"][-1]["policies"]["rRMPolicyMemberList"] == [{"plmn": "00101", "sst": 1}]
    assert (gnb.history, [each["acknowledged"] for each in lines]) == ([], [False] * 3)


def test_quotas_that_were_acknowledged_but_have_no_effect_are_named_and_sent_again(srsran, caplog):
    starved = cells((0, 4.5e7), (20, 1e6, 500_000))
    lines = Scripted([["well", starved]] * 6).run(srsran, 6)
    assert [each["effect"]["urllc"] for each in lines] == ["untested", *["broken"] * 5]
    assert len(lines[5]["commands"]) == 3
    assert '"urllc" breaks its quota' in caplog.text


def test_a_gnb_with_two_cells_is_refused_and_sent_nothing(srsran):
    with pytest.raises(bandwise.InputError, match="several cells"):
        (gnb := Scripted([["well", cells((0, 1e6), count=2)]])).run(srsran, 1)
    assert gnb.history == []


def test_it_follows_no_redirect_and_no_proxy(srsran, monkeypatch):
    monkeypatch.setattr(live, "FIRST_CONTACT_S", 0.3)
    visits = []

    def redirect(link, _request):
        (response := link.respond(302, "")).headers["Location"] = f"ws://127.0.0.1:{other.socket.getsockname()[1]}"
        return response

    with (
        serve(print, "127.0.0.1", 0, create_connection=lambda *_, **__: visits.append(1)) as other,
        serve(print, "127.0.0.1", 0, process_request=redirect) as server,
    ):
        for each in (other, server):
            threading.Thread(target=each.serve_forever, daemon=True).start()
        monkeypatch.setenv("ws_proxy", f"http://127.0.0.1:{other.socket.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(bandwise.InputError, match=r"No gNB answers.*redirect"):
            bandwise.control(srsran, connect=f"ws://127.0.0.1:{server.socket.getsockname()[1]}", users=USERS)
    assert visits == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"apply": True}, "needs --connect"),
        ({"connect": "gnb", "users": USERS}, "ws://"),
        ({"connect": "gnb"}, "--user 0="),
    ],
)
def test_bad_options_are_refused_before_it_connects(srsran, options, message):
    with pytest.raises(bandwise.InputError, match=message):
        bandwise.control(srsran, output=io.StringIO(), **options)


splits = st.lists(st.integers(0, 80), min_size=3, max_size=3).map(lambda cuts: 5 + np.diff([0, *sorted(cuts), 80]))


@given(splits, splits, st.booleans(), st.integers(1, 100))
def test_no_move_and_no_order_overbooks_the_cell_or_breaks_a_floor(before, wanted, known, most):
    after = moved(before, wanted, most)
    assert np.abs(after - before).max() == min(most, np.abs(wanted - before).max())
    now, then = (
        {name: Quota(0, each, 100) for name, each in zip("abcd", split, strict=True)} for split in (before, after)
    )
    for name, quota in in_safe_order(dict(now) if known else None, then, dict.fromkeys("abcd", 5)):
        now[name] = quota
        assert quota.minimum >= 5
        assert sum(each.minimum for each in now.values()) <= 100
    assert now == then


@pytest.fixture
def stand_in(srsran_run):
    cell = Cell.named(NAMES, "00101", "1", {"embb": "1:000001"})
    own = StandIn(
        as_srsran(stored_scenario(bandwise.open_run(srsran_run).scenario)), cell, OPEN, Episode(0, "test", 0), 2
    )
    with own.listening(0) as address, connect(address, proxy=None) as link:
        yield own, link


def test_the_stand_in_answers_each_recorded_command_as_the_real_gnb_did(stand_in, shared):
    (own, link), changes = stand_in, {}
    records = list(map(json.loads, (shared / "recordings" / "ocudu_websocket.jsonl").read_text().splitlines()))
    pairs = [(n, *pair) for n, pair in enumerate(itertools.pairwise(records)) if pair[0]["from"] == "client"]
    for number, request, reply in pairs:
        before = dict(own.remote.quotas)
        link.send(request["text"])
        assert json.loads(link.recv(5)) | {"timestamp": 0} == json.loads(reply["text"]) | {"timestamp": 0}
        changes |= {number: {name: each[1:] for name, each in own.remote.quotas.items() if each != before[name]}}
        time.sleep(0.001)  # a slot
    assert len(pairs) == 45
    # The same value again, no SD, a wrong SD, a minimum over its maximum, an unknown slice, and other PLMNs.
    assert [changes[each] for each in (30, 34, 36, 38, 40, 62, 64)] == [{}] * 7
    assert [changes[each] for each in (22, 52, 54, 92)] == [
        {"embb": (30, 60)},
        {"embb": (0, 50)},
        {"embb": (40, 100)},
        {"urllc": (80, 100)},
    ]


def test_the_stand_in_drops_a_fifth_change_in_a_slot_and_closes_on_a_long_request(stand_in):
    own, link = stand_in
    for least in range(1, 7):
        assert "error" not in own.remote.answer(json.dumps(command(CELL, "urllc", Quota(0, least, 100))), 7)
    assert own.remote.quotas["urllc"].minimum == 4
    link.send(" " * 16_385)
    with pytest.raises(ConnectionClosedError, match="no close frame"):
        link.recv(5)


def test_the_command_serves_an_export_s_cell_until_it_is_told_to_quit(srsran):
    words = [sys.executable, "-m", "bandwise", "gnb", srsran, "--port=0", "--steps=200", "--speed=2"]
    with subprocess.Popen(words, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        line = next(each for each in process.stderr if "Waiting" in each)
        assert "--user=0-19=embb --user=20-29=urllc" in line
        address = next(each for each in line.split() if each.startswith("ws://"))
        sources = bandwise.control(srsran, None, io.StringIO(), connect=address, users=USERS, steps=4, timeout_s=60)
        with connect(address, proxy=None) as link:
            link.send('{"cmd": "quit"}')
        assert process.communicate(timeout=30)[0].startswith("Steps that violated the SLA: any slice")
    assert sources == {"policy": 4}
