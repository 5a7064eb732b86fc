"""The rules of the system. Every policy, compiled or stepped from Python, acts through `begin` and `apply_move`.

A step is: release finished packets, add arrivals, drop what can no longer be on time, decide, tick.
"""

from bandwise.compiled.jit import part, pasted
from bandwise.core.arrays import Record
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
    EnvView,
    World,
)
from bandwise.ran.delays import delay_bin


@pasted
def env_view(world: World, index: int) -> EnvView:
    """One environment's arrays. Numba cannot return records in a tuple, so this is pasted into its callers."""
    return EnvView(world.system[0], world.trace, world.states[index], world.queues[index], world.releases[index])


@part
def waiting(env: EnvView) -> int:
    """Packets in the window and the backlog."""
    return env.state.tail - env.state.head  # type: ignore[no-any-return]


@part
def visible(env: EnvView) -> int:
    """Packets in the window."""
    return min(waiting(env), env.system.window)


@part
def packet_at(env: EnvView, place: int) -> Record:
    """The waiting packet at this place in the queue. Place 0 is the oldest."""
    return env.queue[env.state.head + place]


@part
def rooms(env: EnvView) -> tuple[int, int, int]:
    """The unlicensed PRBs, licensed PRBs and power units that are free for a packet that starts now."""
    free = env.state.free
    return max(0, free[UNLICENSED] - env.state.taken), free[LICENSED], free[POWER]


@part
def fits(packet: Record, prbs: int, power: int) -> bool:
    """Nothing is booked ahead, so room only grows, and what fits now fits for its whole length (Eq. 9)."""
    return (packet.width <= prbs) & (packet.power <= power)  # type: ignore[no-any-return]


@part
def can_wait(env: EnvView) -> bool:
    """A policy may not wait while nothing is being sent, so that no policy can stall for ever."""
    return env.system.may_wait and env.state.free[POWER] < env.system.capacity[POWER]  # type: ignore[no-any-return]


@part
def unlicensed_first(env: EnvView, place: int) -> int:
    """The move that starts a packet that fits, in the unlicensed band if it fits there."""
    return 2 * place + int(packet_at(env, place).width > rooms(env)[UNLICENSED])


@part
def oldest_that_fits(env: EnvView) -> int:
    """The place of that packet in the window, or -1."""
    unlicensed, licensed, power = rooms(env)
    for place in range(visible(env)):
        if fits(packet_at(env, place), max(unlicensed, licensed), power):
            return place
    return -1


@part
def training_reward(env: EnvView) -> float:
    """The reward so far. For loss it is minus the drops, which has less variance than the count of packets sent."""
    state = env.state
    return -float(state.dropped[0] + state.dropped[1]) if env.system.objective == LOSS else state.reward


@part
def _length_class(env: EnvView, packet: Record) -> int:
    return int(packet.length > env.system.longest_short)


@part
def _count_sent(env: EnvView, packet: Record) -> None:
    state, kind = env.state, _length_class(env, packet)
    delay = state.clock - packet.arrival + packet.length
    state.sent[kind] += 1
    state.delay[kind] += delay
    state.slowdown[kind] += delay / packet.length
    state.late[kind] += delay > env.system.late_after
    place = delay_bin(delay)
    state.delay_counts[place, kind] += 1
    state.top_bin = max(state.top_bin, place)
    if env.system.objective == LOSS:
        state.reward += 1.0


@part
def _start(env: EnvView, place: int, band: int) -> None:
    state, packet = env.state, packet_at(env, place)
    ends = (state.clock + packet.length) & (len(env.releases) - 1)
    for pool, amount in ((band, packet.width), (POWER, packet.power)):
        state.free[pool] -= amount
        state.used[pool] += amount * packet.length
        env.releases[ends, pool] += amount
    _count_sent(env, packet)
    state.waiting_weight -= 1 / packet.length
    # Only packets in the window move, so the cost does not grow with the backlog.
    for index in range(state.head + place, state.head, -1):
        env.queue[index] = env.queue[index - 1]
    state.head += 1
    if state.head == state.tail:
        state.head = state.tail = 0
        state.waiting_weight, state.next_expiry = 0.0, NEVER


@part
def _admit(env: EnvView) -> None:
    state, queue = env.state, env.queue
    if state.tail == len(queue):
        for place in range(waiting(env)):
            queue[place] = packet_at(env, place)
        state.head, state.tail = 0, waiting(env)
    packet = queue[state.tail]
    draw_packet(env, packet)
    if waiting(env) >= len(queue) // 2:
        state.overflowed += 1
        state.dropped[_length_class(env, packet)] += 1
        return
    state.tail += 1
    state.waiting_weight += 1 / packet.length
    state.next_expiry = min(state.next_expiry, packet.arrival + env.system.deadline - packet.length + 1)


@part
def _drop_expired(env: EnvView) -> None:
    state, kept, next_expiry = env.state, env.state.head, NEVER
    for index in range(state.head, state.tail):
        packet = env.queue[index]
        expiry = packet.arrival + env.system.deadline - packet.length + 1
        if expiry <= state.clock:
            state.dropped[_length_class(env, packet)] += 1
            state.waiting_weight -= 1 / packet.length
        else:
            env.queue[kept] = packet
            kept, next_expiry = kept + 1, min(next_expiry, expiry)
    state.tail, state.next_expiry = kept, next_expiry


@part
def _open_step(env: EnvView) -> bool:
    """Release, admit and drop. Returns whether anything changed."""
    state, due = env.state, env.state.clock & (len(env.releases) - 1)
    changed: bool = env.releases[due, POWER] > 0
    for pool in range(3):
        state.free[pool] += env.releases[due, pool]
        env.releases[due, pool] = 0
    while state.next_switch <= state.clock:
        switch_background(env)
        changed = True
    while state.next_arrival < min(state.clock + 1, env.system.steps):
        _admit(env)
        changed = True
    if state.next_expiry <= state.clock:
        _drop_expired(env)
        changed = True
    return changed


@part
def _close_step(env: EnvView) -> None:
    system, state = env.system, env.state
    if system.objective == SLOWDOWN:
        state.reward -= state.waiting_weight
    elif system.objective == DELAY:
        state.reward -= waiting(env)
    row = state.clock & (HISTORY_STEPS - 1)
    for pool in range(3):
        state.history[row, pool] = state.free[pool]
    state.history[row, 3] = state.taken
    state.history[row, 4] = waiting(env)
    state.history[row, 5] = state.dropped[0] + state.dropped[1]
    state.clock += 1


@part
def _run_to_decision(env: EnvView, step_is_open: bool) -> None:
    """Advance the clock until a visible packet fits, or the episode ends."""
    system, state = env.system, env.state
    may_fit = True
    while True:
        if not step_is_open:
            may_fit |= _open_step(env)
        if may_fit and oldest_that_fits(env) >= 0:
            return
        if state.clock >= system.steps and waiting(env) == 0 and state.free[POWER] == system.capacity[POWER]:
            state.ended = True
            return
        _close_step(env)
        may_fit = step_is_open = False


@part
def begin(env: EnvView, start: Record) -> None:
    """Start an episode with empty pools, and run to its first decision."""
    state = env.state
    state.start = start
    state.clock = state.head = state.tail = state.decisions = state.overflowed = 0
    state.waiting_weight = state.reward = 0.0
    state.next_expiry, state.ended = NEVER, False
    for pool in range(3):
        state.free[pool], state.used[pool] = env.system.capacity[pool], 0
        for step in range(len(env.releases)):
            env.releases[step, pool] = 0
    for kind in range(2):
        state.sent[kind] = state.dropped[kind] = state.late[kind] = state.delay[kind] = state.slowdown[kind] = 0
        for place in range(state.top_bin + 1):
            state.delay_counts[place, kind] = 0
    state.top_bin = 0
    begin_arrivals(env)
    _run_to_decision(env, False)


@part
def apply_move(env: EnvView, move: int) -> None:
    """Make a move and run to the next decision.

    A move that does not fit is a wait, and a wait that is not allowed starts the oldest packet that fits. So no
    caller can take more than a pool holds.
    """
    env.state.decisions += 1
    room = rooms(env)
    if not (0 <= move < 2 * visible(env) and fits(packet_at(env, move >> 1), room[move & 1], room[POWER])):
        move = WAIT if can_wait(env) else unlicensed_first(env, oldest_that_fits(env))
    if move == WAIT:
        _close_step(env)
    else:
        _start(env, move >> 1, move & 1)
    _run_to_decision(env, move != WAIT)
