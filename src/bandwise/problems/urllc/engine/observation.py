"""The paper's view of a decision: each pool's next ten steps, the window's slots and the backlog."""

import numpy as np

from bandwise.compiled.jit import part
from bandwise.core.arrays import Bools, Floats, Ints
from bandwise.problems.urllc.engine.dynamics import can_wait, fits, packet_at, rooms, visible, waiting
from bandwise.problems.urllc.engine.state import LICENSED, POOLS, POWER, UNLICENSED, WAIT, EnvView

LOOK_AHEAD = 10
_FIRST_SLOT = 3 * LOOK_AHEAD
_MOST = np.float32(10)
"""Waits and backlogs have no limit of their own, and a network cannot use numbers far beyond those it trained on."""


def feature_names(slots: int) -> tuple[str, ...]:
    """What `observe` writes."""
    pools = [f"free_{pool}_in_{step}" for pool in POOLS for step in range(LOOK_AHEAD)]
    packets = [f"slot{slot}_{name}" for slot in range(slots) for name in ("length", "width", "power", "wait")]
    return (*pools, *packets, "backlog")


@part
def _fill_slots(env: EnvView, order: Ints) -> int:
    """Put the place of each slot's packet in `order`, and return how many slots are filled."""
    filled = 0
    for place in range(visible(env)):
        slot, length = filled, packet_at(env, place).length
        while env.system.by_length and slot > 0 and packet_at(env, order[slot - 1]).length > length:
            if slot < len(order):
                order[slot] = order[slot - 1]
            slot -= 1
        if slot < len(order):
            order[slot] = place
        filled = min(filled + 1, len(order))
    return filled


@part
def _observe_pools(env: EnvView, features: Floats) -> None:
    state, ring = env.state, len(env.releases) - 1
    unlicensed, licensed, power = state.free[UNLICENSED] - state.taken, state.free[LICENSED], state.free[POWER]
    scale = env.system.per_capacity
    for step in range(LOOK_AHEAD):
        due = (state.clock + step) & ring
        unlicensed += env.releases[due, UNLICENSED]
        licensed += env.releases[due, LICENSED]
        power += env.releases[due, POWER]
        features[step] = np.float32(max(unlicensed, 0)) * scale[UNLICENSED]
        features[LOOK_AHEAD + step] = np.float32(licensed) * scale[LICENSED]
        features[2 * LOOK_AHEAD + step] = np.float32(power) * scale[POWER]


@part
def observe(env: EnvView, order: Ints, features: Floats, mask: Bools) -> None:
    """Write the features and the mask for `len(order)` slots.

    `order` is -1 for an empty slot. Only slots that were or are filled are written, so all three arrays must be
    as the last call left them, or new.
    """
    system, room, slots = env.system, rooms(env), len(order)
    _observe_pools(env, features)
    filled, any_open = _fill_slots(env, order), False
    per_patience = np.float32(1 / system.patience)
    for slot in range(filled):
        packet, at = packet_at(env, order[slot]), _FIRST_SLOT + 4 * slot
        features[at] = np.float32(packet.length) * system.per_most[0]
        features[at + 1] = np.float32(packet.width) * system.per_most[1]
        features[at + 2] = np.float32(packet.power) * system.per_most[2]
        features[at + 3] = min(np.float32(env.state.clock - packet.arrival) * per_patience, _MOST)
        for band in range(2):
            mask[2 * slot + band] = fits(packet, room[band], room[POWER]) | (not system.masked)
            any_open |= mask[2 * slot + band]
    for slot in range(filled, slots):
        if order[slot] < 0:
            break
        order[slot] = -1
        for at in range(_FIRST_SLOT + 4 * slot, _FIRST_SLOT + 4 * slot + 4):
            features[at] = 0
        mask[2 * slot] = mask[2 * slot + 1] = not system.masked
    features[_FIRST_SLOT + 4 * slots] = min(np.float32(waiting(env) - filled) / np.float32(slots), _MOST)
    mask[2 * slots] = can_wait(env) or not any_open or not system.masked


@part
def move_of(action: int, order: Ints) -> int:
    """The move for an action: 2 x a slot + a band, or the last, to wait."""
    if 0 <= action < 2 * len(order) and order[action >> 1] >= 0:
        return 2 * order[action >> 1] + (action & 1)  # type: ignore[no-any-return]
    return WAIT
