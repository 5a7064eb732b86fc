"""Bringing a queue's bits and the ledger up to now. Between two events its rate is constant, so that can wait."""

import numpy as np

from bandwise.compiled.bits import count_ones
from bandwise.compiled.jit import part
from bandwise.core.arrays import Record
from bandwise.problems.sharing.engine.state import PARTS, TIME_BINS, State


@part
def bring_up_to_date(state: State, queue: Record) -> None:
    """Book what a queue has sent since the last call, which must come before any change to what it sends."""
    run = state.run[0]
    span, queue.booked_slot, time_bin = run.now - queue.booked_slot, run.now, run.time_bin
    if not (span and queue.sends):
        return
    if queue.collided:
        _book_collisions(state, queue, time_bin, span)
    for band in range(len(state.operators)):
        used = span * queue.held[band]
        queue.used[band] += used
        state.usage[time_bin, queue.operator, band] += used
        if run.capped and band != queue.operator:
            state.operators[band].lent_this_second += used
            state.operators[queue.operator].borrowed_this_second += used
    file = state.files[queue.served]
    bits = min(file.left_bits, span * queue.bits_per_slot)
    file.left_bits -= bits
    file.scored_bits += bits * (run.first_scored_bin <= time_bin < TIME_BINS)
    state.delivered_bits[time_bin, queue.operator] += bits


@part
def _book_collisions(state: State, queue: Record, time_bin: int, span: int) -> None:
    """Of a group on which n operators collide, each has used 1 / n. The rest of what it radiated is overlap."""
    state.usage[time_bin, queue.operator, len(state.operators)] += span * queue.collided
    for band in range(len(state.operators)):
        for group in range(state.operators[band].first_group, state.operators[band].end_group):
            senders = state.senders[queue.cell, group]
            if senders >> queue.operator & 1 and senders & (senders - 1):
                parts = PARTS - PARTS // count_ones(np.uint64(senders))
                state.overlap[time_bin, queue.operator, band] += span * int(state.widths[group]) * parts
