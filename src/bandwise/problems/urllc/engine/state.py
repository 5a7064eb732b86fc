"""The simulator's data, as compiled code reads it. Times are in steps."""

from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Array, Record, Records, record_type
from bandwise.ran.delays import DELAY_BINS

POOLS = ("unlicensed", "licensed", "power")
UNLICENSED, LICENSED, POWER = range(3)
SLOWDOWN, DELAY, LOSS = range(3)
WAIT = -1
"""The move that ends a step. Any other is 2 x a packet's place in the queue + its band."""
NEVER = 2**60

HISTORY_STEPS = 512
HISTORY_COLUMNS = (*POOLS, "background", "waiting", "dropped")

SYSTEM = record_type(
    capacity=(np.int64, 3),
    per_capacity=(np.float32, 3),
    steps=np.int64,
    deadline=np.int64,
    late_after=np.int64,
    patience=np.int64,  # the deadline, or `late_after` if there is none
    window=np.int64,
    objective=np.int64,
    gap=np.float64,  # scales an exponential draw to the time between arrivals
    one_a_step=np.bool_,
    short_share=np.float64,
    swap_share=np.float64,
    least=(np.int64, 4),  # of a short length, a long length, a width and a power
    choices=(np.int64, 4),
    longest_short=np.int64,
    per_mean=(np.float32, 3),  # 1 / the mean length, width and power
    log_per_length=np.float32,
    per_crowd=np.float32,  # 1 / the packets in a busy queue
    narrowest=np.int64,
    per_most=(np.float32, 3),
    background_prbs=np.int64,
    background_share=np.float64,
    background_steps=(np.float64, 2),  # mean time absent, and present
    by_length=np.bool_,
    ties_by_seat=np.bool_,
    masked=np.bool_,
    may_wait=np.bool_,
)
START = record_type(key=np.int64, trace_first=np.int64, trace_end=np.int64, trace_at=np.int64, first_gap=np.float64)
TRACED = record_type(gap=np.float64, prb_steps=np.float64)
PACKET = record_type(
    arrival=np.int64,
    length=np.int32,
    width=np.int32,
    power=np.int32,
    seat=np.int32,  # in DeepRM's window, or -1
    log_length=np.float32,
    log_size=np.float32,
)
STATE = record_type(
    start=START,
    clock=np.int64,
    free=(np.int64, 3),
    taken=np.int64,  # unlicensed PRBs that background traffic holds or is waiting for
    head=np.int64,
    tail=np.int64,
    waiting_weight=np.float64,  # the sum of 1 / length over the queue
    next_arrival=np.float64,
    next_expiry=np.int64,
    next_switch=np.float64,
    arrivals=np.int64,
    switches=np.int64,
    decisions=np.int64,
    reward=np.float64,
    ended=np.bool_,
    overflowed=np.int64,
    used=(np.int64, 3),  # units x steps
    sent=(np.int64, 2),  # this and the next five are by length class
    dropped=(np.int64, 2),
    late=(np.int64, 2),
    delay=(np.int64, 2),
    slowdown=(np.float64, 2),
    top_bin=np.int64,
    delay_counts=(np.int64, (DELAY_BINS, 2)),
    history=(np.int32, (HISTORY_STEPS, len(HISTORY_COLUMNS))),  # a ring of the latest steps
)


class World(NamedTuple):
    """The arrays of a batch of environments."""

    system: Records  # one SYSTEM
    trace: Records  # TRACED [packet]; empty when arrivals are drawn
    states: Records  # STATE [env]
    queues: Records  # PACKET [env, place]; oldest first, from `head` to `tail`, and never over half full
    releases: Array  # int32 [env, step, 4]; a ring of what comes back to each pool, padded


class EnvView(NamedTuple):
    """One environment's part of a `World`, as views that share its memory."""

    system: Record
    trace: Records
    state: Record
    queue: Records
    releases: Array
