"""The classic rules and the tuned one, simulating whole episodes in compiled code.

Ties go to the oldest packet or, with `ties = "slot"`, to the lowest seat (a packet's fixed slot in DeepRM's window).
"""

import math

import numpy as np

from bandwise.compiled.draws import below, fork
from bandwise.compiled.jit import kernel, part
from bandwise.core.arrays import Floats, Ints, Records
from bandwise.problems.urllc.engine.arrivals import POLICY_STREAM
from bandwise.problems.urllc.engine.dynamics import (
    apply_move,
    begin,
    can_wait,
    env_view,
    fits,
    oldest_that_fits,
    packet_at,
    rooms,
    training_reward,
    unlicensed_first,
    visible,
    waiting,
)
from bandwise.problems.urllc.engine.state import LICENSED, POWER, UNLICENSED, WAIT, EnvView, World

RANDOM, SFF, GREEDY, LEAST_SLACK, TETRIS, TUNED = range(6)
_SEATS = 1024
NO_TERMS = np.zeros(0)
TUNED_TERMS = ("size", "room_left", "age", "eagerness", "spare", "crowd")


@part
def _random(env: EnvView) -> int:
    unlicensed, licensed, power = rooms(env)
    prbs, count = max(unlicensed, licensed), 0
    for place in range(visible(env)):
        count += fits(packet_at(env, place), prbs, power)
    left, place = below(fork(env.state.start.key, POLICY_STREAM), env.state.decisions, count), -1
    while left >= 0:
        place += 1
        left -= fits(packet_at(env, place), prbs, power)
    return unlicensed_first(env, place)


@part
def _assign_seats(env: EnvView) -> None:
    """Give each packet that has entered the window the lowest seat that is free."""
    for place in range(visible(env)):
        seat = 0
        while packet_at(env, place).seat < 0:
            holders = 0
            for older in range(place):
                holders += packet_at(env, older).seat == seat
            packet_at(env, place).seat = -1 if holders else seat
            seat += 1


@part
def _least(env: EnvView, by_slack: bool) -> int:
    """The shortest packet that fits, or the one with the least slack."""
    unlicensed, licensed, power = rooms(env)
    best, least = 0, 2**62
    for place in range(visible(env)):
        packet = packet_at(env, place)
        value = (packet.arrival - packet.length if by_slack else packet.length) * _SEATS + packet.seat
        if fits(packet, max(unlicensed, licensed), power) & (value < least):
            best, least = place, value
    return unlicensed_first(env, best)


@part
def _tetris(env: EnvView) -> int:
    """The largest dot product of demand and room, as shares of capacity (Grandl et al., SIGCOMM 2014)."""
    room, capacity = rooms(env), env.system.capacity
    best, most, seat = WAIT, -1.0, 0
    for place in range(visible(env)):
        packet = packet_at(env, place)
        for band in range(2):
            if fits(packet, room[band], room[POWER]):
                # Multiplied through by the power's capacity squared, and divided last, so that ties are exact.
                prbs = float(packet.width * room[band]) * capacity[POWER] ** 2 / capacity[band] ** 2
                alignment = prbs + packet.power * room[POWER]
                if alignment > most or (alignment == most and packet.seat < seat):
                    best, most, seat = 2 * place + band, alignment, packet.seat
    return best


@part
def tuned_move(env: EnvView, terms: Floats) -> int:
    """Prefer short, small, old packets that fill a band; hold one back if it would leave too little for others."""
    system, room = env.system, rooms(env)
    size, room_left, age, eagerness, spare, crowd = terms[0], terms[1], terms[2], terms[3], terms[4], terms[5]
    per_prb = 1 / (system.capacity[UNLICENSED] + system.capacity[LICENSED])
    threshold = crowd * min(waiting(env), 10) / 10 - eagerness if can_wait(env) else -math.inf
    best, most = WAIT, -math.inf
    for place in range(visible(env)):
        packet = packet_at(env, place)
        if not fits(packet, max(room[UNLICENSED], room[LICENSED]), room[POWER]):
            continue
        used = min((env.state.clock - packet.arrival + packet.length) / system.patience, 1.0)
        prbs_left = (room[UNLICENSED] + room[LICENSED] - packet.width) * per_prb
        bonus = spare * min(prbs_left, (room[POWER] - packet.power) * system.per_capacity[POWER])
        for band in range(2):
            left = (room[band] - packet.width) * system.per_capacity[band]
            score = age * used - packet.log_length - size * packet.log_size - room_left * left
            if packet.width <= room[band] and score > most and score + bonus >= threshold:
                best, most = 2 * place + band, score
    return best


@part
def _move(env: EnvView, rule: int, terms: Floats) -> int:
    if env.system.ties_by_seat:
        _assign_seats(env)
    if rule == RANDOM:
        return _random(env)
    if rule == GREEDY:
        return unlicensed_first(env, oldest_that_fits(env))
    if rule == TETRIS:
        return _tetris(env)
    if rule == TUNED:
        return tuned_move(env, terms)
    return _least(env, rule == LEAST_SLACK)


@kernel
def simulate_rule(world: World, starts: Records, rule: int, terms: Floats, rewards: Floats) -> None:
    """Simulate each episode and store its `training_reward`. With too few environments, they are reused."""
    for index in range(len(starts)):
        env = env_view(world, index % len(world.states))
        begin(env, starts[index])
        while not env.state.ended:
            apply_move(env, _move(env, rule, terms))
        rewards[index] = training_reward(env)


@kernel
def rule_moves(world: World, rule: int, terms: Floats, moves: Ints) -> None:
    """Each environment's next move."""
    for index in range(len(moves)):
        moves[index] = _move(env_view(world, index), rule, terms)
