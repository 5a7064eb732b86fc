"""Sionna's side of `benchmarks.matched`. It runs in the peers' environment, and prints JSON.

57 urban-macro cells at 6 GHz, with one column of ten elements each. 570 UEs with one antenna stand still, behind
low-loss walls or in the street, and have full buffers. Each slot goes whole to one UE of a cell.
"""

import json
import math
import sys
import time

import torch
from sionna.phy import config
from sionna.phy.channel import cir_to_ofdm_channel
from sionna.phy.channel.tr38901 import PanelArray, UMa
from sionna.sys import EESM, OuterLoopLinkAdaptation, PFSchedulerSUMIMO, PHYAbstraction, gen_tr38901_multicell_topology

CARRIER_HZ, PRB_HZ, PRBS, ELEMENTS, CELLS, UES, ROWS = 6e9, 360e3, 51, 126, 57, 10, 10
SLOT_S, SLOTS, UNSCORED = 0.5e-3, 1000, 300
NOISE_SHARE = 10 ** ((-174 + 10 * math.log10(PRBS * PRB_HZ) + 9 - 49) / 10)
TABLE = {"mcs_table_index": 2, "mcs_category": 1}


def drop():
    """[UE, cell, PRB]: the power gains."""
    ue, column = (
        PanelArray(rows, 1, "single", "V", pattern, CARRIER_HZ) for rows, pattern in ((1, "omni"), (ROWS, "38.901"))
    )
    steering = torch.exp(-2j * math.pi * column.ant_pos[:, 2] * CARRIER_HZ / 299_792_458 * math.cos(math.radians(102)))
    points, masts, facing, bearings, speeds, indoors, _, copies, sites, _, depths = gen_tr38901_multicell_topology(
        "uma", 1, UES, CARRIER_HZ
    )
    bearings[..., 1], powers = 0, []
    for some in torch.arange(CELLS * UES).chunk(UES):  # all at once would take 10 GB
        model = UMa(CARRIER_HZ, "low", ue, column, "downlink")
        own = points[:, some], masts, facing[:, some], bearings, speeds[:, some], indoors[:, some]
        model.set_topology(*own, None, copies[:, :, some], sites, None, depths[:, some])
        paths, delays = model(1, 1.0)
        paths = (paths * steering[:, None, None]).sum(dim=4, keepdim=True) / math.sqrt(ROWS)
        powers.append(cir_to_ofdm_channel(torch.arange(PRBS) * PRB_HZ, paths, delays).abs().square().squeeze())
    return torch.cat(powers)


def sinrs(power):
    """By name, [cell, UE, PRB] for the UEs that hear each cell best, padded with zeros. Each has one detail less."""
    cells = power.mean(dim=2).argmax(dim=1)
    signal = power[torch.arange(len(power)), cells]
    rest = power.sum(dim=1) - signal + NOISE_SHARE
    flat, rayleigh = rest.mean(dim=1, keepdim=True), torch.empty_like(signal).exponential_()
    cases = {
        "its whole channel": signal / rest,
        "with interference unfaded": signal / flat,
        "and Rayleigh fading even in line of sight": signal.mean(dim=1, keepdim=True) * rayleigh / flat,
    }
    return {
        name: torch.nn.utils.rnn.pad_sequence([sinr[cells == cell] for cell in range(CELLS)], batch_first=True)
        for name, sinr in cases.items()
    }


def throughputs_bps(sinr):
    """[cell, UE]. The scheduler averages what it granted, so that a UE that decodes nothing cannot hold the cell."""
    phy, eesm, ues = PHYAbstraction(), EESM(), sinr.shape[1]
    adaptation = OuterLoopLinkAdaptation(phy, ues, batch_size=[CELLS], delta_up=0.5)
    scheduler = PFSchedulerSUMIMO(ues, 1, 1, batch_size=[CELLS])
    rates, by_prb = torch.log2(1 + sinr).mean(dim=2), sinr.transpose(1, 2)[:, None, :, :, None]
    granted, total, effective = torch.zeros(CELLS, ues), torch.zeros(CELLS, ues), 2**rates - 1
    feedback = -torch.ones(CELLS, ues, dtype=torch.int32)
    for slot in range(SLOTS + UNSCORED):
        chosen = scheduler(granted, rates[:, None, None, :]).sum(dim=(1, 2, 4)) * (rates > 0)
        granted, elements = chosen * rates, (chosen * PRBS * ELEMENTS).to(torch.int32)
        mcs = adaptation(elements, feedback, effective, **TABLE)
        effective = eesm(by_prb * chosen[:, None, None, :, None], mcs_index=mcs, **TABLE)
        bits, feedback, *_ = phy(mcs, sinr_eff=effective, num_allocated_re=elements, **TABLE)
        total += bits * (slot >= UNSCORED)
    return total / (SLOTS * SLOT_S)


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


@torch.no_grad()
def main(drops):
    found = {"gains_db": [], "ue_bps": {}, "drop_s": math.inf}
    for _ in range(drops):
        power, seconds = timed(drop)
        found["drop_s"] = min(found["drop_s"], seconds)
        found["gains_db"] += (10 * torch.log10(power.mean(dim=2))).tolist()
        for name, sinr in sinrs(power).items():
            found["ue_bps"].setdefault(name, []).extend(throughputs_bps(sinr)[sinr.sum(dim=2) > 0].tolist())
    # Padding is left out of the timing.
    found["second_s"] = timed(throughputs_bps, sinr[:, :UES])[1] / ((SLOTS + UNSCORED) * SLOT_S)
    print(json.dumps(found))


torch.set_num_threads(1)
config.seed = 0
main(int(sys.argv[1]))
