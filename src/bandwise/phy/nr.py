"""5G NR tables: channel widths (TS 38.101), and modulation, CQI and transport blocks (TS 38.214)."""

import functools
import math

import numpy as np

from bandwise.core.arrays import Floats

SUBCARRIERS_PER_PRB = 12
MOST_PRBS = 275

FR2_FROM_HZ = 24.25e9

# PRBs by frequency range, subcarrier spacing in kHz and channel width in MHz: Table 5.3.2-1 of TS 38.101-1 and -2.
# fmt: off
CHANNEL_PRBS = {
    "FR1": {
        15: {5: 25, 10: 52, 15: 79, 20: 106, 25: 133, 30: 160, 35: 188, 40: 216, 45: 242, 50: 270},
        30: {5: 11, 10: 24, 15: 38, 20: 51, 25: 65, 30: 78, 35: 92, 40: 106, 45: 119, 50: 133, 60: 162, 70: 189,
             80: 217, 90: 245, 100: 273},
        60: {10: 11, 15: 18, 20: 24, 25: 31, 30: 38, 35: 44, 40: 51, 45: 58, 50: 65, 60: 79, 70: 93, 80: 107,
             90: 121, 100: 135},
    },
    "FR2": {60: {50: 66, 100: 132, 200: 264}, 120: {50: 32, 100: 66, 200: 132, 400: 264}},
}

# Code rates in 1024ths, by bits per symbol: MCS table 2 (Table 5.1.3.1-2) and CQI table 2 (Table 5.2.2.1-3).
_MCS_RATES = {
    2: (120, 193, 308, 449, 602),
    4: (378, 434, 490, 553, 616, 658),
    6: (466, 517, 567, 616, 666, 719, 772, 822, 873),
    8: (682.5, 711, 754, 797, 841, 885, 916.5, 948),
}
_CQI_RATES = {2: (78, 193, 449), 4: (378, 490, 616), 6: (466, 567, 666, 772, 873), 8: (711, 797, 885, 948)}
# CQI table 1 (Table 5.2.2.1-2), which is also LTE's.
_CQI_RATES_64QAM = {2: (78, 120, 193, 308, 449, 602), 4: (378, 490, 616), 6: (466, 567, 666, 772, 873, 948)}

# Table 5.1.3.2-1
_SMALL_TBS_BITS = (
    *range(24, 193, 8), *range(208, 385, 16), *range(408, 577, 24), *range(608, 769, 32), 808, 848, 888, 928, 984,
    1032, 1064, 1128, 1160, 1192, 1224, 1256, 1288, 1320, 1352, 1416, 1480, 1544, 1608, 1672, 1736, 1800, 1864,
    1928, 2024, 2088, 2152, 2216, 2280, 2408, 2472, 2536, 2600, 2664, 2728, 2792, 2856, 2976, 3104, 3240, 3368,
    3496, 3624, 3752, 3824,
)
# fmt: on

MCS = [(order, rate / 1024) for order, rates in _MCS_RATES.items() for rate in rates]
MCS_EFFICIENCY = np.array([order * rate for order, rate in MCS])
CQI_EFFICIENCY, CQI_EFFICIENCY_64QAM = (
    np.array([order * rate / 1024 for order, rates in table.items() for rate in rates])
    for table in (_CQI_RATES, _CQI_RATES_64QAM)
)
"""Bits per resource element at CQI 1 to 15."""


def slot_duration_s(spacing_hz: float) -> float:
    """A slot lasts 1 ms at 15 kHz, and halves as the spacing doubles."""
    return 15.0 / spacing_hz


def transport_block_bits(prbs: int, order: int, rate: float, res_per_prb: int = 156, layers: int = 1) -> int:
    """The transport block size on `prbs` PRBs of `res_per_prb` resource elements each (TS 38.214, 5.1.3.2)."""
    information = prbs * res_per_prb * rate * order * layers
    if information <= 3824:
        grain = 2 ** max(3, math.floor(math.log2(information)) - 6)
        return next(size for size in _SMALL_TBS_BITS if size >= max(24, grain * (information // grain)))
    grain = 2 ** (math.floor(math.log2(information - 24)) - 5)
    coded = max(3840, grain * math.floor((information - 24) / grain + 0.5)) + 24
    segments = math.ceil(coded / 3816) if rate <= 0.25 else math.ceil(coded / 8424) if coded > 8448 else 1
    return int(8 * segments * math.ceil(coded / (8 * segments)) - 24)


@functools.lru_cache(32)
def transport_block_table(res_per_prb: int, layers: int) -> Floats:
    """Bits by [MCS, PRBs]."""
    sizes = [[transport_block_bits(n, *mcs, res_per_prb, layers) for n in range(1, MOST_PRBS + 1)] for mcs in MCS]
    return np.pad(np.array(sizes, np.float32), ((0, 0), (1, 0)))


def subbands_of(prbs: int) -> int:
    """How many sub-bands a UE reports, at the smaller size of TS 38.214, Table 5.2.1.4-2. Under 24 PRBs there is 1."""
    return 1 if prbs < 24 else -(-prbs // (4 if prbs <= 72 else 8 if prbs <= 144 else 16))
