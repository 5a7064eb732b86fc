"""What the scorer knows of each possible start, and what its critic knows of a whole decision.

A start is a packet and the band to send it in. Lengths, widths and powers are divided by their means. Room is the free
share of a pool after the start. A packet's weight is mean length / (2 * its length). Features are scaled to about ±1.
"""

from typing import NamedTuple

import numpy as np

from bandwise.compiled.jit import part, vectorised
from bandwise.core.arrays import Floats, Ints
from bandwise.problems.urllc.engine.dynamics import packet_at, visible, waiting
from bandwise.problems.urllc.engine.state import LICENSED, POWER, UNLICENSED, EnvView

_HORIZON = 24
_STEPS_AHEAD = (0, 3, 8, 16)
_PACKET = ("length", "log_length", "width", "power", "log_size", "deadline_used", "urgency", "weight")
_ROOM = tuple(f"{pool}_in_{steps}" for steps in _STEPS_AHEAD for pool in ("this_band", "other_band", "power"))
_OTHERS = ("still_fit", "blocked_now", "blocked_soon", "delayed", "doomed", "largest_that_fits")
_QUEUE = ("window", "backlog", "window_weight", "best_that_fits", "next_release", "longest_wait")
FEATURES = (*_PACKET, *_ROOM, *_OTHERS, *_QUEUE, "band_full", "licensed")
CRITIC_INPUTS, _MOST_SUMMED = 32, 256
_AT_ROOM, _AT_OTHERS, _AT_QUEUE, _AT_FLAGS = np.cumsum(
    [len(group) for group in (_PACKET, _ROOM, _OTHERS, _QUEUE)]
).tolist()

# Rows of `Scratch.packets`. The first three are what each pool could spare when the packet first fits.
_EARLIEST, _SLACK, _WEIGHT, _SIZE, _PACKET_ROWS = range(3, 8)
_ZERO, _HALF, _ONE, _TWO, _FOUR = map(np.float32, (0, 0.5, 1, 2, 4))


class Scratch(NamedTuple):
    """Scratch buffers for one decision."""

    room: Floats  # [pool, step ahead]
    packets: Floats  # [row, place]
    queue: Floats  # the features that all starts share
    moves: Ints  # [option]
    inputs: Floats  # [option, feature]
    logits: Floats  # [option]

    @staticmethod
    def blank(slots: int) -> Scratch:
        """Room for a window of this size."""
        options = 2 * slots + 1
        room, packets, queue, inputs, logits = (
            np.zeros(shape, np.float32)
            for shape in ((3, _HORIZON + 1), (_PACKET_ROWS, slots), len(_QUEUE), (options, len(FEATURES)), options)
        )
        return Scratch(room, packets, queue, np.zeros(options, np.int64), inputs, logits)


@part
def _squash(amount: np.float32) -> np.float32:
    """Close to `amount` while that is small, and never over 4."""
    return amount * _FOUR / (_FOUR + amount)


@part
def _forecast_room(env: EnvView, room: Floats) -> int:
    """Fill in each pool's room at each step ahead, and return the steps to the next release."""
    state, ring, next_release = env.state, len(env.releases) - 1, _HORIZON
    unlicensed, licensed, power = state.free[UNLICENSED] - state.taken, state.free[LICENSED], state.free[POWER]
    for step in range(_HORIZON + 1):
        due = (state.clock + step) & ring
        unlicensed += env.releases[due, UNLICENSED]
        licensed += env.releases[due, LICENSED]
        power += env.releases[due, POWER]
        room[UNLICENSED, step], room[LICENSED, step], room[POWER, step] = max(unlicensed, 0), licensed, power
        next_release = min(next_release, step if env.releases[due, POWER] else _HORIZON)
    return next_release


@vectorised
def _steps_until_fit(room: Floats, width: np.float32, power: np.float32) -> int:
    """Room only grows with time, so counting the steps with too little gives the wait, with no branch."""
    steps = _ZERO
    for step in range(room.shape[1] - 1):
        no_prbs = (width > room[UNLICENSED, step]) & (width > room[LICENSED, step])
        steps += _ONE if no_prbs | (power > room[POWER, step]) else _ZERO
    return int(steps)


@part
def _describe_queue(env: EnvView, scratch: Scratch) -> None:
    system, room, packets = env.system, scratch.room, scratch.packets
    next_release = _forecast_room(env, room)
    total = best = _ZERO
    for place in range(visible(env)):
        packet = packet_at(env, place)
        width, power, length = np.float32(packet.width), np.float32(packet.power), np.float32(packet.length)
        step = _steps_until_fit(room, width, power)
        packets[UNLICENSED, place] = room[UNLICENSED, step] - width
        packets[LICENSED, place] = room[LICENSED, step] - width
        packets[POWER, place] = room[POWER, step] - power
        packets[_EARLIEST, place] = step
        packets[_SLACK, place] = system.patience - (env.state.clock - packet.arrival + packet.length)
        packets[_SIZE, place] = _HALF * (width * system.per_mean[1] + power * system.per_mean[2])
        packets[_WEIGHT, place] = weight = _HALF / (length * system.per_mean[0])
        total += weight
        best = max(best, weight if step == 0 else _ZERO)
    scratch.queue[0] = _squash(np.float32(visible(env)) / _FOUR) - _ONE
    scratch.queue[1] = _squash(np.float32(waiting(env) - visible(env)) / _FOUR)
    scratch.queue[2] = _squash(total * _HALF) - _ONE
    scratch.queue[3] = _squash(best) - _ONE
    scratch.queue[4] = _squash(np.float32(next_release) * system.per_mean[0] * _FOUR) - _ONE
    scratch.queue[5] = _squash(np.float32((env.state.clock - packet_at(env, 0).arrival) / system.patience)) - _HALF


@vectorised
def _effect_on_others(
    packets: Floats, count: int, own: int, band: int, width: np.float32, power: np.float32, length: np.float32
) -> tuple[np.float32, ...]:
    """Weigh the other packets by what this start does to the moment at which each would first fit."""
    still_fit = blocked_now = blocked_soon = delayed = doomed = largest = _ZERO
    for place in range(count):
        weight = _ZERO if place == own else packets[_WEIGHT, place]
        earliest, slack = packets[_EARLIEST, place], packets[_SLACK, place]
        no_prbs = (packets[band, place] < width) & (packets[1 - band, place] < _ZERO)
        blocked = weight if (earliest < length) & (no_prbs | (packets[POWER, place] < power)) else _ZERO
        fitting = weight - blocked if earliest == _ZERO else _ZERO
        still_fit += fitting
        blocked_now += blocked if earliest == _ZERO else _ZERO
        blocked_soon += _ZERO if earliest == _ZERO else blocked * _FOUR / (_TWO + earliest)
        delayed += blocked * (length - earliest)
        doomed += blocked if (earliest <= slack) & (slack < length) else _ZERO
        largest = max(largest, packets[_SIZE, place] if fitting > _ZERO else _ZERO)
    return still_fit, blocked_now, blocked_soon, delayed, doomed, largest


@part
def _describe_start(env: EnvView, scratch: Scratch, place: int, band: int, row: Floats) -> None:
    system, packet, room = env.system, packet_at(env, place), scratch.room
    width, power, length = np.float32(packet.width), np.float32(packet.power), np.float32(packet.length)
    per_length, per_width, per_power = system.per_mean[0], system.per_mean[1], system.per_mean[2]
    slack = max(scratch.packets[_SLACK, place], _ZERO)
    row[0] = min(length * per_length, np.float32(8)) - _ONE
    row[1] = packet.log_length + system.log_per_length
    row[2], row[3] = _TWO * (width * per_width - _ONE), _TWO * (power * per_power - _ONE)
    row[4] = _TWO * packet.log_size
    row[5] = _ONE - _TWO * slack / np.float32(system.patience)
    row[6] = _TWO / (_ONE + slack * per_length * _FOUR)
    row[7] = _squash(scratch.packets[_WEIGHT, place]) - _HALF
    for ahead in range(len(_STEPS_AHEAD)):
        step = _STEPS_AHEAD[ahead]
        held, at = _ONE if step < packet.length else _ZERO, _AT_ROOM + 3 * ahead
        row[at] = (room[band, step] - held * width) * system.per_capacity[band] * np.float32(3) - _ONE
        row[at + 1] = room[1 - band, step] * system.per_capacity[1 - band] * np.float32(3) - _ONE
        row[at + 2] = (room[POWER, step] - held * power) * system.per_capacity[POWER] * np.float32(3) - _ONE
    still_fit, blocked_now, blocked_soon, delayed, doomed, largest = _effect_on_others(
        scratch.packets, visible(env), place, band, width, power, length
    )
    row[_AT_OTHERS], row[_AT_OTHERS + 1] = _squash(still_fit), _squash(blocked_now)
    row[_AT_OTHERS + 2], row[_AT_OTHERS + 3] = _squash(blocked_soon), _squash(delayed * per_length)
    row[_AT_OTHERS + 4], row[_AT_OTHERS + 5] = _squash(_TWO * doomed), largest
    for column in range(len(_QUEUE)):
        row[_AT_QUEUE + column] = scratch.queue[column]
    row[_AT_FLAGS], row[_AT_FLAGS + 1] = room[band, 0] - width < system.narrowest, band


@part
def describe_starts(env: EnvView, scratch: Scratch) -> int:
    """List every start that fits in `scratch.moves`, oldest packet first, with its inputs. Returns how many."""
    _describe_queue(env, scratch)
    count = 0
    for place in range(visible(env)):
        for band in range(2):
            if scratch.packets[_EARLIEST, place] == 0 and scratch.packets[band, place] >= 0:
                scratch.moves[count] = 2 * place + band
                _describe_start(env, scratch, place, band, scratch.inputs[count])
                count += 1
    return count


@part
def describe_for_critic(env: EnvView, scratch: Scratch, row: Floats) -> None:
    """The critic's inputs, after `describe_starts`. Only training uses them, so they may include the time.

    In order: the room ahead (13), the time left (2), then sums over the queue (6), over the window (8) and over
    the backlog (3) of what packets need, how much they weigh and how near they are to being dropped.
    """
    system, state, room = env.system, env.state, scratch.room
    for column in range(CRITIC_INPUTS):
        row[column] = 0
    for ahead in range(len(_STEPS_AHEAD)):
        step = _STEPS_AHEAD[ahead]
        one, other = room[0, step] * system.per_capacity[0], room[1, step] * system.per_capacity[1]
        row[3 * ahead], row[3 * ahead + 1] = _TWO * max(one, other) - _ONE, _TWO * min(one, other) - _ONE
        row[3 * ahead + 2] = _TWO * room[POWER, step] * system.per_capacity[POWER] - _ONE
    row[12] = _TWO * (room[0, _HORIZON] * system.per_capacity[0] + room[1, _HORIZON] * system.per_capacity[1]) - _FOUR
    left = np.float32(max(system.steps - state.clock, 0))
    row[13], row[14] = _TWO * left / np.float32(system.steps) - _ONE, min(left / np.float32(system.patience), _ONE)
    for place in range(min(waiting(env), _MOST_SUMMED)):
        packet = packet_at(env, place)
        length = np.float32(packet.length) * system.per_mean[0]
        width, power = np.float32(packet.width) * system.per_mean[1], np.float32(packet.power) * system.per_mean[2]
        area, weight = _HALF * length * (width + power), _HALF / length
        row[15] += _ONE
        row[16] += length * width
        row[17] += length * power
        row[18] += weight
        row[19] += weight * width
        row[20] += min(area, _ONE)
        if place < visible(env):
            earliest = scratch.packets[_EARLIEST, place]
            spare = (scratch.packets[_SLACK, place] - earliest) * system.per_mean[0]
            risk = _ONE / (_ONE + max(spare, _ZERO))
            row[21] += weight * earliest * system.per_mean[0] * _FOUR
            row[22] += _TWO * risk
            row[23] += _TWO * risk * min(area, _TWO)
            row[24] += _FOUR if spare < 0 else _ZERO
            row[25] += _TWO if earliest == 0 else _ZERO
            row[26] += _TWO * risk * width
            row[27] += _TWO * risk * risk
            row[28] += width
        else:
            row[29] += weight
            row[30] += weight * np.float32(place - visible(env)) / _FOUR
            row[31] += area
    for column in range(15, CRITIC_INPUTS):
        row[column] = row[column] * system.per_crowd
