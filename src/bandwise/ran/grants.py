"""What the allocator hands to the link: one UE's transmission in one slot."""

import numpy as np

from bandwise.core.arrays import record_type

DIRECTIONS = ("downlink", "uplink")

GRANT = record_type(
    ue=np.uint32,
    prbs=np.int32,
    direction=np.uint8,
    symbols=np.uint8,
    rank=np.uint8,
    mcs=np.uint8,
    transmission=np.uint8,  # 1, or more for a HARQ retransmission
    subbands=np.uint32,  # a bit for each that it has PRBs in; 0 on a wideband link
    preempted=np.float32,  # the share of its resource elements that mini-slots overwrote
    # The link fills in the rest as it transmits.
    failed=np.bool_,
    sinr_db=np.float32,  # of each layer; for a retransmission, combined with the earlier ones
    slot=np.int32,
    bits=np.float64,  # the size of a new transport block, and 0 for a retransmission
)
