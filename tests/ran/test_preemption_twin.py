"""Mini-slots beside a full buffer, packet by packet in plain Python, on a link that only pre-emption can break."""

import collections
import itertools

import polars as pl
import pytest

from bandwise.contract.method import Fitting
from bandwise.core.episodes import Episode
from bandwise.phy.nr import MCS, transport_block_bits
from bandwise.problems.slicing.problem import PROBLEM

PRBS = 51


def twin(arrivals, room, size_of, last):
    """Oldest first, and each UE takes all it needs. Returns each packet's last mini-slot, and the PRBs used in each."""
    queues, ends, used = collections.defaultdict(list), {}, collections.Counter()
    for now in range(last):
        for number, ue, bits in arrivals.get(now, []):
            queues[ue].append([now, number, bits])
        for ue in sorted((ue for ue in queues if queues[ue]), key=lambda ue: (queues[ue][0][0], ue)):
            if not (free := room - used[now]):
                break
            queue = queues[ue]
            prbs = next((n for n in range(1, free) if size_of(n) >= sum(each[2] for each in queue)), free)
            used[now], left = used[now] + prbs, size_of(prbs)
            while queue and queue[0][2] <= left:
                left -= queue[0][2]
                ends[queue.pop(0)[1]] = now
            if queue:
                queue[0][2] -= left
    return ends, used


@pytest.mark.parametrize(("symbols", "elements"), [(2, 12), (4, 36), (7, 63)])
@pytest.mark.parametrize(("preempts", "room"), [(True, 21), (False, 12)])
def test_each_packet_ends_and_each_block_fails_as_in_the_twin(cell_with, symbols, elements, preempts, room):
    """The minimums are 12 and 30 PRBs, so mini-slots get their own 12, or with pre-emption all but the 30."""
    cell = {"environment": "factory-sparse-high", "neighbour_load": 0, "diversity": 64, "power": "40 dBm"}
    cell |= {"processing": "0 s", "short_block_loss": "0 dB", "mini_slot_symbols": symbols, "preemption": preempts}
    urgent = {"users": 3, "deadline": "9 ms", "mini_slots": True, "block_error_target": 0.1}
    urgent["traffic"] = {"model": "poisson", "rate": "3 Mbit/s", "size": "500 B"}
    full = {"users": 1, "deadline": "100 s", "traffic": {"model": "full-buffer"}}
    scenario = cell_with(urgent, full, cell=cell | {"harq_tries": 1}, inter_slice="lending", evaluation={"steps": 4})
    static, parts = PROBLEM.methods["static"], 14 // symbols
    (played,) = static.play(scenario, static.fit(scenario, Fitting(0, 0, "a=12,b=30")), [Episode(0, "test", 0, True)])
    packets, grants = (pl.DataFrame(played.tables[name]) for name in ("packets", "grants"))
    slots = packets.select((pl.col("arrival_s", "delay_s") * parts / 0.0005).round(), "ue", "bits").rows()
    # The twin starts empty, so it begins after the first long pause.
    times = sorted(int(each[0]) for each in slots)
    start = next(later for earlier, later in itertools.pairwise(times) if later - earlier > 8 * parts)
    arrivals = collections.defaultdict(list)
    for number, (arrival, _, ue, bits) in enumerate(slots):
        arrivals[arrival] += [(number, ue, bits)] * (arrival >= start)

    ends, used = twin(arrivals, room, lambda prbs: transport_block_bits(prbs, *MCS[27], elements), 800 * parts)

    assert len(ends) > 200
    assert ends == {number: slots[number][0] + slots[number][1] - 1 for number in ends}
    for slot, prbs, mcs, failed in grants.filter(pl.col("slot") > start, slice=1)[
        "slot", "prbs", "mcs", "failed"
    ].rows():
        lost = preempts * sum(used[slot + each] for each in range(parts)) * symbols / (14 * PRBS)
        assert prbs == PRBS - room * (not preempts)
        assert failed == (MCS[mcs][1] / (1 - lost) > 0.95)
