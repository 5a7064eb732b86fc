"""A cell as plain data. Slots count from the start of the current step, so those of older packets are negative."""

from typing import NamedTuple, Protocol

import numpy as np

from bandwise.core.arrays import Floats, Ints, Record, Records, record_type

MOST_SUBBANDS = 32
THIRDS = 3
ISOLATED, BORROWING, POOLED, LENDING, GUARANTEED, NVS, TURNS = range(7)
"""The rules of `inter_slice`, and that of `turns`."""
DYNAMIC, ALIGNED, OCCASIONS = range(3)
"""How a slice's UEs get grants: by the scheduler; configured for each packet's known time; or at fixed occasions."""

GNB = record_type(
    prbs=np.int64,
    slot_s=np.float64,
    slots=np.int64,  # in a step
    first_slot=np.int64,  # of this step, since the episode began
    rule=np.int64,  # see inter_slice
    borrower=np.int64,
    lender=np.int64,
    lender_floor=np.int64,  # PRBs that each of the lender's waiting UEs keeps
    finishes_late=np.bool_,  # whether a packet that was begun is finished after its deadline
    exact_demands=np.bool_,  # whether the link asks for the same PRBs however many more are on offer
    cqi_period_slots=np.int64,
    grants=np.int64,  # the most in a slot
    sure_grants=np.int64,  # the least that any slice has
    lends_grants=np.bool_,
    subband_cqi=np.bool_,  # whether UEs report, and schedulers choose, by sub-band
    coupled=np.bool_,  # whether other cells are simulated, whose load sets each UE's `coming_db`
    reads=np.int64,  # all that any of its schedulers reads; see hook
    average_weight=np.float64,  # of a slot, in a UE's average rate
    logged_grants=np.int64,
    pattern_slots=np.int64,  # the length of each lane's part of `frame`
    parts=np.int64,  # mini-slots in a slot
    preempts=np.bool_,
    one_auction=np.bool_,  # whether, under the guarantee, all slices' UEs bid for the sub-bands together
    band_ends=(np.int16, MOST_SUBBANDS + 1),  # the PRBs before each sub-band
    band_thirds=(np.uint8, MOST_SUBBANDS),  # the third of the band that each counts to
    handicaps=(np.int16, MOST_SUBBANDS),  # CQIs by which a scheduler is shown each as worse
    third_prbs=(np.int64, THIRDS),  # used in this step
    cces=np.int64,  # on the control channel, for `turns`
    ssb_slots=np.int64,  # between two SSBs
    ssb_prbs=np.int64,
    # In the current slot.
    cqi_slot=np.int64,  # when the latest CQIs were measured
    phase=np.int64,  # its place in `frame`
    lane=np.int64,  # that is being scheduled
    free_prbs=np.int64,  # for that lane
    auctions=np.bool_,  # whether that is so for this lane
    lone_bidder=np.bool_,  # whether only one UE waits, so that it needs no priority
    unsold_prbs=np.int64,
    unsold=(np.int16, MOST_SUBBANDS),  # and by sub-band
    held_grants=np.int64,  # see mini_slots
    held_prbs=np.int64,
    made_grants=np.int64,
)

SLICE = record_type(
    first_ue=np.int64,
    stop_ue=np.int64,
    first_word=np.int64,  # of its UEs' bits in `backlogged` and `calendar`
    stop_word=np.int64,
    full_buffer=np.bool_,
    lane=np.int64,  # 2 for the uplink, plus 1 for mini-slots
    access=np.int64,
    occasion_slots=np.int64,  # between a UE's chances to ask for a grant, or between its configured ones
    blind_bits=np.float64,  # the size of a grant for a queue that the gNB does not know
    repetitions=np.int64,  # of each transport block, the first included, with no feedback
    repetition_db=np.float64,  # what they add to the SINR
    most_olla_db=np.float64,
    need_scale=np.float64,  # of `needed_prbs`, for its lane
    priority_class=np.int64,  # the number of slices with a higher priority
    equals=np.int64,  # and with the same, itself included
    nth_in_priority=np.int64,  # in record n, the slice that is nth in order of priority
    deadline_slots=np.int64,
    min_bits_per_slot=np.float64,  # for each packet
    min_ue_bits_per_slot=np.float64,  # for each UE of a best-effort slice, while it has data
    target=np.float64,  # the share of packets that must be in time
    urgency_per_slot=np.float64,  # see `hook.Ue.urgency`
    most_transmissions=np.int64,
    bler_target=np.float64,
    harq_s=np.float64,  # the longest from a transmission to its retransmission
    grants=np.int64,  # in a slot, that it is sure of
    track=np.int64,  # which of the link's fading tracks its UEs read
    gain_db=np.float64,  # what the receiver adds to their mean SINR
    coverage_db=np.float64,  # a UE whose mean SINR is lower cannot be served
    track_speed=np.float64,  # fading samples a slot
    promised_db=np.float64,  # the least mean SINR to which the SLA is promised
    log_first=np.int64,  # its rows in the link's channel logs
    log_rows=np.int64,  # 0 without a log
    log_speed=np.float64,  # rows a slot
    # Its quota for this step.
    dedicated_prbs=np.int64,
    min_prbs=np.int64,
    max_prbs=np.int64,
    patient=np.bool_,  # whether it forgoes its minimum while it is in no danger; see subbands
    # In the current slot.
    start=np.int64,  # its part of `waiting`
    stop=np.int64,
    demand=np.int64,  # PRBs, up to its maximum
    budget=np.int64,
    granted=np.bool_,  # whether its grants are already made, since all its UEs get what they need
    shortlisted=np.bool_,  # whether some of its UEs were left out for lack of grants
    held_prbs=np.int64,
    open_grants=np.int64,  # that it may still make in an auction
    claimed=np.int64,  # of its budget, by the UEs that the pool has come to; in `turns`, its PRBs so far
    # What the rules remember from slot to slot.
    turn=np.int64,  # the next UE in a round robin
    short_slots=np.int64,  # since it was last satisfied
    mean_prbs=np.float64,  # for NVS and `turns`
    granted_slot=np.int64,
    # Of the step before.
    last_arrived=np.int64,  # packets
    last_load=np.float64,  # the share of the cell's PRBs that were used in its direction
    # What the step brought.
    arrived=np.int64,  # packets
    arrived_bits=np.float64,
    carried_over=np.int64,  # packets left from the step before
    needed_prbs=np.float64,  # a slot, for the arrived bits at each UE's CQI
    mean_cqi=np.float64,
    uncovered=np.int64,  # UEs
    unreached=np.int64,  # their packets, which are lost: of UEs with the promise
    unreached_exempt=np.int64,  # and of the others
    met=np.int64,  # whether it reached its target when the step was last simulated
)

UE = record_type(
    # Its queue, as places in `packets`.
    head=np.int32,  # the oldest packet that is neither delivered nor dropped
    unsent=np.int32,  # the oldest packet with bits that were never sent
    sent_bits=np.float64,  # of that packet
    extra_bits=np.float64,  # to send first: the rest of a packet that already counts as late, or a full buffer
    bit=np.uint64,  # its bit in `backlogged` and `calendar`
    # Its link.
    key=np.int64,
    sinr=np.float32,  # the mean, before fading; with a channel log, over the step
    sinr_db=np.float32,
    coming_db=np.float32,  # what that will be in the next step, given the other cells' load
    bursts=(np.float32, 3),  # see `interference.Heard`
    location_db=np.float32,  # and what it is at a usual load, by which the worst locations are told
    track_start=np.float64,
    log_start=np.float64,
    cqi_slot=np.int64,
    olla_db=np.float32,
    margin_db=np.float32,  # beyond that, for the BLER target that its scheduler chose
    bler_odds=np.float32,  # of that target, over the odds of its slice's
    cqi=np.uint8,
    rank=np.uint8,
    processes=np.uint8,  # HARQ processes that wait for a retransmission
    # In the uplink. These slots count from the start of the episode.
    powered_prbs=np.float32,
    occasion=np.int32,  # its first
    known_to=np.int64,  # the gNB knows of the packets that arrived before this
    told_from=np.int64,  # the first buffer report that is still on its way
    told_to=np.int64,  # and after the last
    # Its places in other arrays.
    slice=np.uint16,
    row=np.uint16,  # of `counters`
    word=np.uint16,
    # What it got in this step.
    waiting_slots=np.int32,
    arrived=np.int32,  # packets
    failed=np.int32,
    received_bits=np.float64,
    # What schedulers may read.
    average_bits=np.float64,  # a slot, as it stood after its last grant
    granted_slot=np.int64,
    summed_from=np.int32,
    summed_to=np.int32,
    summed_bits=np.float64,  # in the packets between those two places
    mean_cqi=np.uint8,  # without fading, in this step
    mean_prb_bits=np.float64,
    subband_cqi_slot=np.int64,
    subband_cqis=(np.uint8, MOST_SUBBANDS),
)

THIRD = record_type(gain_db=np.float32, bursts=(np.float32, 3))
"""What a UE hears on a third of the band: its SINR over its `sinr_db`, and its own `bursts`."""


class Link(Protocol):
    """What happens to a UE's bits on the air. Each kind of link gets a compiled slot loop of its own."""

    def direction(self) -> int:
        """0 for the downlink, 1 for the uplink. A slot loop serves only the slices of its link's direction."""

    def may_send(self, cell: Cell, index: int, now: int) -> bool:
        """Whether a backlogged UE can have a grant now."""

    def mean_sinr_db(self, cell: Cell, ue: Record, index: int) -> float:
        """A UE's SINR in the coming step, before fading. It is asked once a step, before anything else."""

    def expected(self, cell: Cell, ue: Record) -> tuple[float, float]:
        """A UE's mean CQI in the coming step, and the PRBs that a bit then takes."""

    def quality(self, cell: Cell, ue: Record, now: int) -> tuple[int, float]:
        """The CQI that the gNB knows, and the bits that one PRB carries at it."""

    def mean_quality(self, cell: Cell, ue: Record) -> tuple[int, float]:
        """The same at the UE's mean SINR."""

    def request(self, cell: Cell, grant: Record, now: int, most: int) -> None:
        """Fill in a grant for its UE's data, with the fewest PRBs that hold it, or else `most`, which is at least 1."""

    def transmit(self, cell: Cell, grant: Record, now: int, loss_db: float) -> None:
        """Send a grant's transport block with `loss_db` less SINR, and note its size and its fate in the grant."""


class Cell(NamedTuple):
    """One episode. `opening` is the state at the start of the step, from which it can be simulated many times."""

    gnb: Records  # [1]
    frame: Records  # [slot of the TDD pattern], lane after lane
    link: Link
    slices: Records  # [slice]
    opening_slices: Records
    schedulers: Records  # [slice], and last the one for a pool of all; see hook
    average_kept: Floats  # [slots]: what is left of an average rate after so many
    ues: Records  # [UE]
    opening_ues: Records
    processes: Records  # [UE, HARQ process]
    opening_processes: Records
    packets: Records  # see queues
    calendar: Ints  # [slot, word]: a bit for each UE with an arrival in that slot
    backlogged: Ints  # [word]: a bit for each UE with data waiting
    # Scratch space for one slot.
    waiting: Ints  # [entry]: those UEs, slice by slice
    demands: Ints  # [entry], in PRBs
    priorities: Floats  # [entry]
    seen: Records  # [1]: what a scheduler sees of one UE
    grants: Records  # [entry], and one spare
    held: Records  # [entry]; see mini_slots
    bands: Ints  # [entry, sub-band]: the PRBs of its grant, in those of its `subbands`
    thirds: Records  # [UE, third of the band], or empty where interference is even over the band
    # Results of the step.
    counters: Records  # [slice], then again for the packets of UEs without the promise, if there can be any
    ue_counters: Records  # [UE], or empty if no gNB stack's reports are formed
    delays: Ints  # [slice, bin]
    fates: Records  # [packet], or empty if nothing is recorded
    grant_log: Records  # [grant], likewise
