"""The rules of the system. Every policy, compiled or stepped from Python, plays through `begin` and `play_move`.

A step is: release finished packets, add arrivals, drop what can no longer be on time, decide, tick.
"""

import numba

from bandwise.core.arrays import Record
from bandwise.core.jit import part
from bandwise.mac.delays import delay_bin
from bandwise.problems.urllc.engine.arrivals import begin_arrivals, draw_packet, switch_background
from bandwise.problems.urllc.engine.state import (
    DELAY,
    HISTORY_STEPS,
    LICENSED,
    LOSS,
    NEVER,
    POWER,
    SLOWDOWN,
    UNLICENSED,
    WAIT,
    Lane,
    World,
)


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def lane_of(world: World, index: int) -> Lane:
    """One lane's arrays. Numba cannot return records in a tuple, so it pastes this function into its callers."""
    return Lane(world.system[0], world.trace, world.states[index], world.queues[index], world.releases[index])


@part
def waiting(lane: Lane) -> int:
    """Packets in the window and the backlog."""
    return lane.state.tail - lane.state.head  # type: ignore[no-any-return]


@part
def visible(lane: Lane) -> int:
    """Packets in the window."""
    return min(waiting(lane), lane.system.window)


@part
def packet_at(lane: Lane, place: int) -> Record:
    """The waiting packet that has `place` older ones."""
    return lane.queue[lane.state.head + place]


@part
def rooms(lane: Lane) -> tuple[int, int, int]:
    """What a packet that starts now may have of each pool."""
    free = lane.state.free
    return max(0, free[UNLICENSED] - lane.state.taken), free[LICENSED], free[POWER]


@part
def fits(packet: Record, blocks: int, power: int) -> bool:
    """Nothing is booked ahead, so room only grows, and what fits now fits for its whole length (Eq. 9)."""
    return (packet.width <= blocks) & (packet.power <= power)  # type: ignore[no-any-return]


@part
def can_wait(lane: Lane) -> bool:
    """Waiting is barred while nothing is being sent, so that no policy can stall for ever."""
    return lane.system.may_wait and lane.state.free[POWER] < lane.system.capacity[POWER]  # type: ignore[no-any-return]


@part
def unlicensed_first(lane: Lane, place: int) -> int:
    """The move that starts a packet that fits, in the unlicensed band if it fits there."""
    return 2 * place + int(packet_at(lane, place).width > rooms(lane)[UNLICENSED])


@part
def oldest_that_fits(lane: Lane) -> int:
    """The place of that packet in the window, or -1."""
    unlicensed, licensed, power = rooms(lane)
    for place in range(visible(lane)):
        if fits(packet_at(lane, place), max(unlicensed, licensed), power):
            return place
    return -1


@part
def training_reward(lane: Lane) -> float:
    """The reward so far. For loss it is less the packets that have come and gone, which no policy changes."""
    state = lane.state
    return -float(state.dropped[0] + state.dropped[1]) if lane.system.objective == LOSS else state.reward


@part
def _length_class(lane: Lane, packet: Record) -> int:
    return int(packet.length > lane.system.longest_short)


@part
def _count_sent(lane: Lane, packet: Record) -> None:
    state, kind = lane.state, _length_class(lane, packet)
    delay = state.clock - packet.arrival + packet.length
    state.sent[kind] += 1
    state.delay[kind] += delay
    state.slowdown[kind] += delay / packet.length
    state.late[kind] += delay > lane.system.late_after
    place = delay_bin(delay)
    state.delay_counts[place, kind] += 1
    state.top_bin = max(state.top_bin, place)
    if lane.system.objective == LOSS:
        state.reward += 1.0


@part
def _start(lane: Lane, place: int, band: int) -> None:
    state, packet = lane.state, packet_at(lane, place)
    ends = (state.clock + packet.length) & (len(lane.releases) - 1)
    for pool, amount in ((band, packet.width), (POWER, packet.power)):
        state.free[pool] -= amount
        state.used[pool] += amount * packet.length
        lane.releases[ends, pool] += amount
    _count_sent(lane, packet)
    state.waiting_weight -= 1 / packet.length
    # Only packets in the window move, so the cost does not grow with the backlog.
    for index in range(state.head + place, state.head, -1):
        lane.queue[index] = lane.queue[index - 1]
    state.head += 1
    if state.head == state.tail:
        state.head = state.tail = 0
        state.waiting_weight, state.next_expiry = 0.0, NEVER


@part
def _admit(lane: Lane) -> None:
    state, queue = lane.state, lane.queue
    if state.tail == len(queue):
        for place in range(waiting(lane)):
            queue[place] = packet_at(lane, place)
        state.head, state.tail = 0, waiting(lane)
    packet = queue[state.tail]
    draw_packet(lane, packet)
    if waiting(lane) >= len(queue) // 2:
        state.overflowed += 1
        state.dropped[_length_class(lane, packet)] += 1
        return
    state.tail += 1
    state.waiting_weight += 1 / packet.length
    state.next_expiry = min(state.next_expiry, packet.arrival + lane.system.deadline - packet.length + 1)


@part
def _drop_expired(lane: Lane) -> None:
    state, kept, next_expiry = lane.state, lane.state.head, NEVER
    for index in range(state.head, state.tail):
        packet = lane.queue[index]
        expiry = packet.arrival + lane.system.deadline - packet.length + 1
        if expiry <= state.clock:
            state.dropped[_length_class(lane, packet)] += 1
            state.waiting_weight -= 1 / packet.length
        else:
            lane.queue[kept] = packet
            kept, next_expiry = kept + 1, min(next_expiry, expiry)
    state.tail, state.next_expiry = kept, next_expiry


@part
def _open_step(lane: Lane) -> bool:
    """Release, admit and drop. Returns whether anything changed."""
    state, due = lane.state, lane.state.clock & (len(lane.releases) - 1)
    changed: bool = lane.releases[due, POWER] > 0
    for pool in range(3):
        state.free[pool] += lane.releases[due, pool]
        lane.releases[due, pool] = 0
    while state.next_switch <= state.clock:
        switch_background(lane)
        changed = True
    while state.next_arrival < min(state.clock + 1, lane.system.steps):
        _admit(lane)
        changed = True
    if state.next_expiry <= state.clock:
        _drop_expired(lane)
        changed = True
    return changed


@part
def _close_step(lane: Lane) -> None:
    system, state = lane.system, lane.state
    if system.objective == SLOWDOWN:
        state.reward -= state.waiting_weight
    elif system.objective == DELAY:
        state.reward -= waiting(lane)
    row = state.clock & (HISTORY_STEPS - 1)
    for pool in range(3):
        state.history[row, pool] = state.free[pool]
    state.history[row, 3] = state.taken
    state.history[row, 4] = waiting(lane)
    state.history[row, 5] = state.dropped[0] + state.dropped[1]
    state.clock += 1


@part
def _run_to_decision(lane: Lane, step_is_open: bool) -> None:
    """Tick without asking until a visible packet fits, or the episode ends."""
    system, state = lane.system, lane.state
    may_fit = True
    while True:
        if not step_is_open:
            may_fit |= _open_step(lane)
        if may_fit and oldest_that_fits(lane) >= 0:
            return
        if state.clock >= system.steps and waiting(lane) == 0 and state.free[POWER] == system.capacity[POWER]:
            state.ended = True
            return
        _close_step(lane)
        may_fit = step_is_open = False


@part
def begin(lane: Lane, start: Record) -> None:
    """Start an episode with empty pools, and run to its first decision."""
    state = lane.state
    state.start = start
    state.clock = state.head = state.tail = state.decisions = state.overflowed = 0
    state.waiting_weight = state.reward = 0.0
    state.next_expiry, state.ended = NEVER, False
    for pool in range(3):
        state.free[pool], state.used[pool] = lane.system.capacity[pool], 0
        for step in range(len(lane.releases)):
            lane.releases[step, pool] = 0
    for kind in range(2):
        state.sent[kind] = state.dropped[kind] = state.late[kind] = state.delay[kind] = state.slowdown[kind] = 0
        for place in range(state.top_bin + 1):
            state.delay_counts[place, kind] = 0
    state.top_bin = 0
    begin_arrivals(lane)
    _run_to_decision(lane, False)


@part
def play_move(lane: Lane, move: int) -> None:
    """Make a move and run to the next decision.

    A move that does not fit is a wait, and a wait that is barred starts the oldest packet that fits. So no
    caller can overdraw a pool.
    """
    lane.state.decisions += 1
    room = rooms(lane)
    if not (0 <= move < 2 * visible(lane) and fits(packet_at(lane, move >> 1), room[move & 1], room[POWER])):
        move = WAIT if can_wait(lane) else unlicensed_first(lane, oldest_that_fits(lane))
    if move == WAIT:
        _close_step(lane)
    else:
        _start(lane, move >> 1, move & 1)
    _run_to_decision(lane, move != WAIT)
