"""A cell as plain data. Slots are counted from the start of the current step, so older packets' are negative."""

from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Floats, Ints, Records, record_type

ISOLATED, BORROWING, QUOTAS, POOLED = range(4)

RADIO = record_type(
    slots=np.int64,  # in a step
    first_slot=np.int64,  # of this step, since the episode began
    blocks=np.int64,
    sharing=np.int64,
    borrower=np.int64,
    lender=np.int64,
    lender_floor=np.int64,  # blocks that each of the lender's waiting users keeps
    downlink=np.int64,  # bit i says whether slot i of the pattern carries data
    pattern_slots=np.int64,
    shannon_bits=np.float32,  # per block and slot, at 1 bit/s/Hz; 0 for an NR link
    elements=np.float32,  # per block and slot, over all layers
    report_slots=np.int64,  # between CQI reports
    measured_slot=np.int64,  # of the latest ones
    round_trip_slots=np.int64,
)

SLICE = record_type(
    first_user=np.int64,
    stop_user=np.int64,
    first_word=np.int64,  # of its users' bits in `backlogged` and `calendar`
    stop_word=np.int64,
    scheduler=np.int64,
    deadline_slots=np.int64,
    min_bits_per_slot=np.float64,
    target=np.float64,
    tries=np.int64,
    error_target=np.float64,
    track_speed=np.float64,  # fading samples per slot
    promised_db=np.float64,  # the least mean SINR to which the SLA is promised
    log_first=np.int64,  # its rows in `log_db`
    log_rows=np.int64,  # 0 without a channel log
    log_speed=np.float64,  # rows per slot
    # Its quota for this step, in blocks.
    dedicated=np.int64,
    blocks=np.int64,
    most=np.int64,
    # In the current slot.
    start=np.int64,  # its part of `waiting`
    stop=np.int64,
    turn_entry=np.int64,
    usable=np.int64,
    # Round robin's next user, now and at the start of the step.
    turn=np.int64,
    opening_turn=np.int64,
    # What the step brought.
    arrived=np.int64,
    arrived_bits=np.float64,
    carried=np.int64,  # packets left from the step before
    needed_blocks=np.float64,  # per slot, for the arrived bits at each user's CQI
    mean_cqi=np.float64,
    uncovered=np.int64,  # UEs
    unreached=np.int64,  # their packets, which are lost: of UEs with the promise
    unreached_exempt=np.int64,  # and of the others
    met=np.int64,  # whether its QoE reached its target in the last play
)

# What one play of a step did for a slice. All are doubles, so that they can be summed as one array.
COUNTS = (
    "served",  # packets delivered by their deadline
    "timely",  # those that also had `min_rate`
    "dropped",  # packets late or lost
    "served_bits",
    "carried_bits",  # in transport blocks that were received, late packets' included
    "granted_bits",
    "used_blocks",
    "delay_slots",
    "sent",
    "errors",
    "uncovered",
)
TALLY = record_type(**dict.fromkeys(COUNTS, np.float64))

USER = record_type(
    head=np.int32,  # the oldest packet that is neither served nor dropped
    unsent=np.int32,  # the oldest packet with bits that were never sent
    sent_bits=np.float64,  # of that packet
    late_bits=np.float64,  # left to send of a packet that was begun, and is already counted as late
    key=np.int64,
    snr=np.float32,  # mean, on one block, for a Shannon link
    sinr_db=np.float32,  # mean, for an NR link; with a channel log, over the step
    track_start=np.float64,
    log_start=np.float64,
    log_average=np.float64,
    measured_slot=np.int64,  # when its CQI was measured
    bit=np.uint64,  # its place in `backlogged` and `calendar`
    word=np.uint32,
    margin_db=np.float32,
    cqi=np.uint8,
    mcs=np.uint8,  # for a new block in this slot
    processes=np.uint8,
    slice=np.uint16,
    row=np.uint16,  # of `tallies`, in which its packets count
)


class Cell(NamedTuple):
    """One episode. `opening` is the state at the start of the step, from which it can be played many times."""

    radio: Records  # [1]
    slices: Records  # [slice]
    tallies: Records  # [slice], then again for the packets of UEs without the promise, if there can be any
    delays: Ints  # [slice, bin], in this step
    users: Records  # [user]
    opening_users: Records
    processes: Records  # [user, HARQ process]
    opening_processes: Records
    packets: Records  # see mac.queues
    calendar: Ints  # [slot, word]: a bit for each user with an arrival in that slot
    backlogged: Ints  # [word]: a bit for each user with a packet waiting
    waiting: Ints  # [entry]: those users, slice by slice
    wants: Ints  # [entry], and then [slice]
    grants: Ints
    keys: Floats  # [entry]: urgency, or bits granted
    track_db: Floats
    log_db: Floats
    block_bits: Floats  # [MCS, blocks]
