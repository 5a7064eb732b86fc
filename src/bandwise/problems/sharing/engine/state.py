"""Everything that compiled code knows about one episode.

Operator `n` owns band `n`, so one kind of bit mask serves for sets of operators and sets of bands.
"""

from typing import NamedTuple

import numpy as np

from bandwise.core.arrays import Floats, Ints, Records, record_type

SLOTS_PER_STEP = 1000
TIME_BINS = 100
MOST_OPERATORS = 16
FADING_STARTS = 2**15
NONE = -1
FOREVER = 2**62  # a slot that never comes
OLDEST_FIRST, ROUND_ROBIN, LEAST_REMAINING = range(3)
PARTS = 720_720
"""The parts of a sub-channel slot. Any number of colliding operators, up to 16, divides it evenly."""

RUN = record_type(
    # Settings.
    end_slot=np.int64,
    first_scored_bin=np.int64,  # the time bin in which the warm-up is over
    deadline_slots=np.int64,
    period_slots=np.int64,
    coherence_slots=np.int64,
    sample_slots=np.int64,  # between samples of the far cells; 0 if no cell is far
    signal_delay_slots=np.int64,
    fading_key=np.int64,
    scheduler=np.int64,
    subchannels=np.int64,
    mean_file_bits=np.float64,
    metres_per_slot=np.float64,  # 0 unless UEs move
    attenuation=np.float32,
    most_efficiency=np.float32,
    least_sinr=np.float32,
    protecting=np.bool_,
    capped=np.bool_,
    owner_preempts=np.bool_,
    always_interfering=np.bool_,
    splits_bands=np.bool_,  # whether the policy sets `holders`
    books_late=np.bool_,  # whether nothing reads a file's bits or the ledger before the end
    # What changes.
    now=np.int64,
    first_end_slot=np.int64,  # the least of `ends`
    time_bin=np.int64,
    bin_end_slot=np.int64,
    sample_slot=np.int64,  # the next
    round=np.int64,  # of finding rates
    fading_interval=np.int64,
    cap_second=np.int64,
    next_file=np.int64,
    oldest_file=np.int64,
    waiting_files=np.int64,
    signals_sent=np.int64,
    signals_heard=np.int64,
    lenders_at_cap=np.int64,
    borrowers_at_cap=np.int64,
    sender_count=np.int64,
    changed_count=np.int64,
    slots_since_decision=np.int64,
    report_slot=np.int64,
    news=np.bool_,  # a queue or a mask has changed; the policy clears it
    rates_stale=np.bool_,
)
OPERATOR = record_type(
    first_group=np.int64,
    end_group=np.int64,
    subchannels=np.int64,
    ues=np.int64,
    # All six are in sub-channel slots.
    lend_cap=np.int64,
    borrow_cap=np.int64,
    most_lent_in_a_slot=np.int64,
    most_borrowed_in_a_slot=np.int64,
    lent_this_second=np.int64,
    borrowed_this_second=np.int64,
)
CELL = record_type(
    east_m=np.float64,
    north_m=np.float64,
    busy=np.int64,  # operators with data here
    signalled=np.int64,  # `busy`, as last sent to other cells
    heard_busy=np.int64,  # operators known to have data in some cell within the radius
    on_air=np.int64,  # bands radiated
    moved=np.int64,  # bands whose senders differed when last worked out
    front=np.int64,  # the operator whose file has the fewest bits left
    front_file=np.int64,
    heard_count=(np.int32, MOST_OPERATORS),
    undecided=np.bool_,  # its queues have changed; a rule clears it
    changed=np.bool_,  # since its transmissions were last worked out
    silent=np.bool_,
)
QUEUE = record_type(
    cell=np.int64,
    operator=np.int64,
    # Its files form a list in order of arrival.
    first=np.int64,
    last=np.int64,
    length=np.int64,
    served=np.int64,
    requested=np.int64,  # bands
    sends=np.int64,  # bands
    bits_per_slot=np.int64,
    heard_for=np.int64,  # the UE and coherence interval for which its interference is up to date
    heard_round=np.int64,
    booked_slot=np.int64,  # up to which its bits and its use of the bands are counted
    sender_place=np.int64,  # in `active`
    collided=np.int64,  # sub-channels
    held=(np.int64, MOST_OPERATORS),  # sub-channels of each band
    used=(np.int64, MOST_OPERATORS),  # sub-channel slots of each band, since the start
    # Since the last decision.
    slots_with_data=np.int32,
    slots_sent=(np.int32, MOST_OPERATORS),
    slots_free=(np.int32, MOST_OPERATORS),
)
FILE = record_type(
    left_bits=np.int64,
    scored_bits=np.int64,  # delivered between the warm-up and the end of arrivals
    ue=np.int64,
    operator=np.int64,
    cell=np.int64,
    before=np.int64,
    after=np.int64,
    end_slot=np.int32,  # the slot after its last; 0 while it waits
    charged_slots=np.float32,  # the delay that rewards have already counted
)
UE = record_type(
    cell=np.int64,
    placed_interval=np.int64,
    # A moving UE goes back and forth along a line.
    from_east_m=np.float64,
    from_north_m=np.float64,
    heading_east=np.float64,
    heading_north=np.float64,
    length_m=np.float64,
    first_along_m=np.float64,
)
SIGNAL = record_type(due_slot=np.int32, cell=np.int32, busy=np.int32, was_busy=np.int32)


class State(NamedTuple):
    """One episode. Axes of groups are padded with empty ones to a length that suits SIMD."""

    run: Records  # [1]
    operators: Records  # [operator]
    cells: Records  # [cell]
    queues: Records  # [cell * operator count + operator]
    ues: Records  # [ue]
    arrivals: Records  # [file], in order of time, with a last one that never arrives
    files: Records  # [file]
    signals: Records  # a ring
    hears: Ints  # [cell, cell], 1 within the signalling radius
    neighbours: Ints  # [cell, neighbour], nearest first
    listeners: Ints  # [cell, place]: itself and the cells with a UE to which it is near, and then `NONE`
    near: Ints  # [ue, place]: the other cells that it hears exactly; these three are empty if it hears all so
    far_gains: Floats  # [ue, cell], 0 for those and its own
    far_power: Floats  # [of all operators or of the owner, band, cell], when it was last sampled
    ends: Ints  # [queue]: the slot after that in which its file ends at its present rate
    gains: Floats  # [ue, site], the mean SNR
    shadowing: Floats  # [ue, site]; this and the next two are for UEs who move
    gain_by_metre: Floats  # [distance]
    shifts_m: Floats  # [copy, 2]
    rayleigh: Floats  # [FADING_STARTS + group], power gains that links read from a random start
    widths: Floats  # [group], in sub-channels
    holders: Ints  # [cell, group], operators that the policy admits; all, unless it splits bands
    senders: Ints  # [cell, group], operators that transmit
    power: Floats  # [cell, the level or its last change, group], 1 for each sender
    interference: Floats  # [queue, group], with the noise
    active: Ints  # [3, queue]: the queues that transmit, the cells that just changed, and who heard that
    usage: Ints  # [time bin, operator, band] in sub-channel slots; a last column counts those that collided
    overlap: Ints  # [time bin, operator, band] in `PARTS`; what `usage` counts more than once in collisions
    delivered_bits: Ints  # [time bin, operator]
