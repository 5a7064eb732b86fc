"""The rollout buffer that compiled code fills for a policy gradient, and the advantages of its decisions."""

import math
from typing import NamedTuple

import numpy as np

from bandwise.compiled.choosing import argmax
from bandwise.compiled.jit import kernel, part
from bandwise.core.arrays import Floats, Ints, Records, record_type

DECISION = record_type(
    clock=np.int64,
    reward=np.float64,  # the sum from the start of the rollout up to this decision
    value=np.float32,  # the critic's estimate of the return
    uncertainty=np.float32,  # 1 - the probability of the action taken
    first_row=np.int32,
    rows=np.int32,  # 0 marks a rollout's end
    advantage=np.float64,
    target=np.float64,  # the TD(lambda) target of the critic
)


class RolloutBuffer(NamedTuple):
    """Rollouts one after another, those of one trace together. A decision may run the network on several rows."""

    decisions: Records  # DECISION [decision]
    critic_inputs: Floats  # float32 [decision, feature]
    inputs: Floats  # float32 [row, feature]
    logit_gradients: Floats  # float32 [row, output]; d log(probability of the action) / d output
    filled: Ints  # the counts of decisions and of rows; they go on rising when the arrays are full

    @staticmethod
    def blank(decisions: int, rows: int, critic_width: int, inputs: int, outputs: int) -> RolloutBuffer:
        """Room for this many decisions and rows, of these widths."""
        shapes = ((decisions, critic_width), (rows, inputs), (rows, outputs))
        arrays = (np.zeros(shape, np.float32) for shape in shapes)
        return RolloutBuffer._make([np.zeros(decisions, DECISION), *arrays, np.zeros(2, np.int64)])


NO_BUFFER = RolloutBuffer.blank(0, 0, 0, 0, 0)
"""For evaluation, which stores nothing."""


@part
def has_room(buffer: RolloutBuffer, rows: int) -> bool:
    """Whether one more decision, of this many rows, can be written."""
    return buffer.filled[0] < len(buffer.decisions) and buffer.filled[1] + rows <= len(buffer.inputs)  # type: ignore[no-any-return]


@part
def add_decision(buffer: RolloutBuffer, clock: int, reward: float, value: float, uncertainty: float, rows: int) -> None:
    """Store a decision. The caller has already written its inputs and gradients at the positions in `filled`."""
    if has_room(buffer, rows):
        decision = buffer.decisions[buffer.filled[0]]
        decision.clock, decision.reward, decision.value, decision.uncertainty = clock, reward, value, uncertainty
        decision.first_row, decision.rows = buffer.filled[1], rows
    buffer.filled[0] += 1
    buffer.filled[1] += rows


@part
def end_rollout(buffer: RolloutBuffer, clock: int, reward: float) -> None:
    """Mark the end of a rollout."""
    if len(buffer.decisions):
        add_decision(buffer, clock, reward, 0.0, 0.0, 0)


@part
def sample_softmax(logits: Floats, count: int, draw: float) -> int:
    """Sample the softmax of the first `count` logits, and overwrite them with one_hot(action) - probabilities."""
    taken = argmax(logits, count)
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
def _add_gae(decisions: Records, first: int, end: int, discount: float, gae_lambda: float, by_clock: Floats) -> None:
    """Compute one rollout's advantages. Add them to `by_clock`, interpolated linearly between decisions."""
    decisions[end].advantage = decisions[end].target = 0.0
    for index in range(end - 1, first - 1, -1):
        now, then = decisions[index], decisions[index + 1]
        discount_power = lambda_power = 1.0
        for _ in range(then.clock - now.clock):
            discount_power, lambda_power = discount_power * discount, lambda_power * gae_lambda
        td_error = then.reward - now.reward + discount_power * then.value - now.value
        now.advantage = td_error + discount_power * lambda_power * then.advantage
        now.target = now.value + now.advantage
        if index == first or decisions[index - 1].clock < now.clock:
            by_clock[now.clock] += now.advantage
        for clock in range(now.clock + 1, then.clock):
            by_clock[clock] += now.advantage + (then.advantage - now.advantage) * (clock - now.clock) / (
                then.clock - now.clock
            )


@kernel
def compute_advantages(decisions: Records, rollouts: int, discount: float, gae_lambda: float, by_clock: Floats) -> None:
    """Each decision's advantage, minus the mean of the same trace's other rollouts at the same clock step.

    Advantages are by GAE (Schulman et al., ICLR 2016); with lambda 1 and no critic they are plain returns. The
    baseline from the other rollouts removes the variance that the traffic causes (Mao et al., ICLR 2019).
    `by_clock` is a scratch buffer, longer than any rollout.
    """
    group = first = ended = 0
    for end in range(len(decisions)):
        if decisions[end].rows:
            continue
        if first == group:
            for clock in range(len(by_clock)):
                by_clock[clock] = 0
        _add_gae(decisions, first, end, discount, gae_lambda, by_clock)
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
def sample_rows(buffer: RolloutBuffer, offset: float, inputs: Floats, output_gradients: Floats) -> None:
    """Draw an unbiased sample of rows: their inputs, and their logit gradients times their advantages.

    Most decisions were almost certain, and add little to the gradient. So each is kept with a probability in proportion
    to |advantage| * uncertainty, by systematic sampling from `offset` in [0, 1), and is divided by that probability.
    """
    decisions, budget, per_weight = buffer.decisions[: buffer.filled[0]], 0.95 * len(inputs), 0.0
    # Probabilities are capped at 1, so the factor that fills the budget is found by iteration, from below.
    for _ in range(4):
        certain = rest = 0.0
        for decision in decisions:
            weight = abs(decision.advantage) * decision.uncertainty
            certain += decision.rows if per_weight * weight >= 1 else 0
            rest += 0 if per_weight * weight >= 1 else weight * decision.rows
        per_weight = (budget - certain) / rest if rest > 0 else per_weight
    filled = 0
    for decision in decisions:
        chance = min(1.0, per_weight * abs(decision.advantage) * decision.uncertainty)
        offset += chance
        if offset < 1:
            continue
        offset -= 1
        if filled + decision.rows > len(inputs):
            continue
        for row in range(decision.first_row, decision.first_row + decision.rows):
            for column in range(inputs.shape[1]):
                inputs[filled, column] = buffer.inputs[row, column]
            for column in range(output_gradients.shape[1]):
                output_gradients[filled, column] = buffer.logit_gradients[row, column] * decision.advantage / chance
            filled += 1
    for row in range(filled, len(output_gradients)):
        for column in range(output_gradients.shape[1]):
            output_gradients[row, column] = 0
