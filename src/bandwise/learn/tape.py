"""What compiled rollouts write down for a policy gradient, and how much credit each decision gets. No JAX."""

import math
from typing import NamedTuple

import numpy as np

from bandwise.compiled.jit import kernel, part
from bandwise.core.arrays import Floats, Ints, Records, record_type

DECISION = record_type(
    clock=np.int64,
    reward=np.float64,  # earned before it, since the rollout began
    value=np.float32,  # the critic's guess at what is still to come
    doubt=np.float32,  # the chance of any other choice
    first_row=np.int32,
    rows=np.int32,  # 0 marks a rollout's end
    advantage=np.float64,
    target=np.float64,  # for the critic
)


class Tape(NamedTuple):
    """Rollouts one after another, those of one trace together. A decision may run the network on several rows."""

    decisions: Records  # DECISION [decision]
    situations: Floats  # float32 [decision, feature]; what the critic saw
    inputs: Floats  # float32 [row, feature]
    slopes: Floats  # float32 [row, output]; of the choice's log-probability, with respect to each output
    filled: Ints  # decisions and rows; past the arrays' ends if they were too short

    @staticmethod
    def blank(decisions: int, rows: int, situation: int, inputs: int, outputs: int) -> "Tape":
        """Room for this many decisions and rows, of these widths."""
        shapes = ((decisions, situation), (rows, inputs), (rows, outputs))
        situations, features, slopes = (np.zeros(shape, np.float32) for shape in shapes)
        return Tape(np.zeros(decisions, DECISION), situations, features, slopes, np.zeros(2, np.int64))


NO_TAPE = Tape.blank(0, 0, 0, 0, 0)
"""For playing without learning."""


@part
def has_room(tape: Tape, rows: int) -> bool:
    """Whether one more decision, of this many rows, can be written."""
    return tape.filled[0] < len(tape.decisions) and tape.filled[1] + rows <= len(tape.inputs)  # type: ignore[no-any-return]


@part
def note_decision(tape: Tape, clock: int, reward: float, value: float, doubt: float, rows: int) -> None:
    """Close a decision, whose situation and rows the caller has written where `filled` points."""
    if has_room(tape, rows):
        decision = tape.decisions[tape.filled[0]]
        decision.clock, decision.reward, decision.value, decision.doubt = clock, reward, value, doubt
        decision.first_row, decision.rows = tape.filled[1], rows
    tape.filled[0] += 1
    tape.filled[1] += rows


@part
def note_end(tape: Tape, clock: int, reward: float) -> None:
    """Close a rollout."""
    if len(tape.decisions):
        note_decision(tape, clock, reward, 0.0, 0.0, 0)


@part
def best_option(logits: Floats, count: int) -> int:
    """The first of the highest among the first `count`."""
    best, highest = 0, logits[0]
    for option in range(count):
        if logits[option] > highest:
            best, highest = option, logits[option]
    return best


@part
def draw_option(logits: Floats, count: int, draw: float) -> int:
    """Sample the softmax of the first `count` logits, and replace each by its slope: taken less probability."""
    taken = best_option(logits, count)
    highest, total = logits[taken], np.float32(0)
    for option in range(count):
        logits[option] = math.exp(logits[option] - highest) if logits[option] > highest - 20 else 0
        total += logits[option]
    left = draw * total
    for option in range(count):
        if 0 <= left < logits[option]:
            taken = option
        left -= logits[option]
        logits[option] /= -total
    logits[taken] += 1
    return taken


@part
def _look_back(decisions: Records, first: int, end: int, discount: float, trust: float, by_clock: Floats) -> None:
    """Give a rollout's decisions their advantages, and add these to `by_clock`, in straight lines between them."""
    decisions[end].advantage = decisions[end].target = 0.0
    for index in range(end - 1, first - 1, -1):
        now, then = decisions[index], decisions[index + 1]
        kept = trusted = 1.0
        for _ in range(then.clock - now.clock):
            kept, trusted = kept * discount, trusted * trust
        surprise = then.reward - now.reward + kept * then.value - now.value
        now.advantage = surprise + kept * trusted * then.advantage
        now.target = now.value + now.advantage
        if index == first or decisions[index - 1].clock < now.clock:
            by_clock[now.clock] += now.advantage
        for clock in range(now.clock + 1, then.clock):
            by_clock[clock] += now.advantage + (then.advantage - now.advantage) * (clock - now.clock) / (
                then.clock - now.clock
            )


@kernel
def assign_credit(decisions: Records, rollouts: int, discount: float, trust: float, by_clock: Floats) -> None:
    """Each decision's advantage, less that of the same trace's other rollouts from the same clock step.

    Advantages are generalised ones (Schulman et al., ICLR 2016), `trust` being their lambda for a step of the
    clock; at 1 with no critic they are plain returns. Subtracting the other rollouts' cancels the luck of the
    traffic (Mao et al., ICLR 2019). `by_clock` is scratch space, longer than any rollout.
    """
    group = first = ended = 0
    for end in range(len(decisions)):
        if decisions[end].rows:
            continue
        if first == group:
            for clock in range(len(by_clock)):
                by_clock[clock] = 0
        _look_back(decisions, first, end, discount, trust, by_clock)
        first, ended = end + 1, ended + 1
        if ended % rollouts == 0:
            own, own_clock = 0.0, -1
            for index in range(group, first):
                decision = decisions[index]
                if decision.clock != own_clock:
                    own = decision.advantage
                own_clock = decision.clock if decision.rows else -1
                decision.advantage -= (by_clock[decision.clock] - own) / (rollouts - 1)
            group = first


@kernel
def gather_rows(tape: Tape, offset: float, inputs: Floats, pushes: Floats) -> None:
    """Fill `inputs` and `pushes` with an unbiased sample of the rows and of their slopes x advantages.

    Most decisions were all but certain, and add nothing to the gradient. So each is kept with a chance in
    proportion to its push, by systematic sampling from `offset` in [0, 1), and is scaled up to match.
    """
    decisions, budget, per_push = tape.decisions[: tape.filled[0]], 0.95 * len(inputs), 0.0
    # Chances stop at 1, so the factor that spends the budget is approached from below.
    for _ in range(4):
        certain = rest = 0.0
        for decision in decisions:
            push = abs(decision.advantage) * decision.doubt
            certain += decision.rows if per_push * push >= 1 else 0
            rest += 0 if per_push * push >= 1 else push * decision.rows
        per_push = (budget - certain) / rest if rest > 0 else per_push
    filled = 0
    for decision in decisions:
        chance = min(1.0, per_push * abs(decision.advantage) * decision.doubt)
        offset += chance
        if offset < 1:
            continue
        offset -= 1
        if filled + decision.rows > len(inputs):
            continue
        for row in range(decision.first_row, decision.first_row + decision.rows):
            for column in range(inputs.shape[1]):
                inputs[filled, column] = tape.inputs[row, column]
            for column in range(pushes.shape[1]):
                pushes[filled, column] = tape.slopes[row, column] * decision.advantage / chance
            filled += 1
    for row in range(filled, len(pushes)):
        for column in range(pushes.shape[1]):
            pushes[row, column] = 0
