"""What no policy can change: the arrivals of packets, and background traffic in the unlicensed band."""

import math

import numpy as np

from bandwise.compiled.draws import below, exponential, fork, uniform
from bandwise.compiled.jit import part
from bandwise.core.arrays import Record
from bandwise.problems.urllc.engine.state import NEVER, EnvView

_GAP, _CLASS, _LENGTH, _WIDTH, _POWER, _SWAP, _DRAWS = range(7)
_BACKGROUND_STREAM = -2
POLICY_STREAM = -3


@part
def _drawn_gap(env: EnvView) -> float:
    gap = env.system.gap * exponential(env.state.start.key, env.state.arrivals * _DRAWS + _GAP)
    return np.floor(gap) + 1.0 if env.system.one_a_step else gap  # type: ignore[no-any-return]


@part
def begin_arrivals(env: EnvView) -> None:
    """Draw the first arrival time, and draw the state of the background traffic from its stationary distribution."""
    system, state = env.system, env.state
    state.arrivals = state.switches = state.taken = 0
    state.next_arrival = state.start.first_gap if len(env.trace) else _drawn_gap(env)
    state.next_switch = NEVER
    if system.background_share > 0:
        present = uniform(fork(state.start.key, _BACKGROUND_STREAM), 0) < system.background_share
        state.taken = 0 if present else system.background_prbs
        state.next_switch = 0.0
        switch_background(env)


@part
def switch_background(env: EnvView) -> None:
    """Switch the background traffic on or off, for an exponentially distributed time."""
    system, state = env.system, env.state
    state.switches += 1
    state.taken = system.background_prbs - state.taken
    draw = exponential(fork(state.start.key, _BACKGROUND_STREAM), state.switches)
    state.next_switch += draw * system.background_steps[int(state.taken > 0)]


@part
def draw_packet(env: EnvView, packet: Record) -> None:
    """Fill in the packet that arrives now, and draw the next arrival time."""
    system, state = env.system, env.state
    key, index = state.start.key, state.arrivals * _DRAWS
    width = system.least[2] + below(key, index + _WIDTH, system.choices[2])
    power = system.least[3] + below(key, index + _POWER, system.choices[3])
    if system.swap_share > 0 and uniform(key, index + _SWAP) < system.swap_share:
        width, power = power, width
    packet.arrival, packet.width, packet.power = int(state.next_arrival), width, power
    packet.seat = -1
    state.arrivals += 1
    if len(env.trace):
        start = state.start
        packet.length = max(1, math.ceil(env.trace[start.trace_at].prb_steps / width))
        start.trace_at = start.trace_at + 1 if start.trace_at + 1 < start.trace_end else start.trace_first
        state.next_arrival += env.trace[start.trace_at].gap
    else:
        kind = int(uniform(key, index + _CLASS) >= system.short_share)
        packet.length = system.least[kind] + below(key, index + _LENGTH, system.choices[kind])
        state.next_arrival += _drawn_gap(env)
    packet.log_length = math.log(np.float32(packet.length))
    packet.log_size = math.log(np.float32((width * system.per_mean[1] + power * system.per_mean[2]) / 2))
