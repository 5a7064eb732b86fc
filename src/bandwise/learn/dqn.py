"""DQN, Double DQN and Dueling DQN: a network, its target copy and its replay memory."""

import numpy as np

from bandwise.contract.network import Network
from bandwise.core.arrays import Array, Floats
from bandwise.learn.descent import TrainState
from bandwise.learn.exploring import Transitions
from bandwise.learn.q_learning import ONLINE, TARGET, Variant, update

HIDDEN = (32, 32)
BATCH = 32
REPLAY = 20_000
COPY_EVERY = 64


def dueling_q(value: Floats, advantage: Floats) -> Floats:
    """Action values whose mean is the state value (slicing paper, Eq. (20)). Actions are the last axis."""
    values: Floats = value + advantage - advantage.mean(axis=-1, keepdims=True)
    return values


class Dqn:
    """It makes one update for each step of experience. The learning rate falls linearly to zero."""

    def __init__(
        self, features: int, actions: int, *, double: bool, dueling: bool, rate: float, generator: np.random.Generator
    ) -> None:
        self._nets = TrainState.starting_from([Network.glorot((features, *HIDDEN, actions + dueling), generator)] * 2)
        self._variant = Variant(double, dueling, np.zeros((3, HIDDEN[-1] + 1), np.float32))
        self._rate = rate
        self._generator = generator
        observations = np.zeros((REPLAY, features), np.float32)
        self._replay = Transitions(
            observations, np.zeros(REPLAY, np.int32), np.zeros(REPLAY, np.float32), observations.copy()
        )
        self._seen = 0

    def network(self) -> Network:
        """The frozen network, with one output an action. A dueling head is linear, so it folds into its layer."""
        weights, (*sizes, outputs) = self._nets.weights[ONLINE], self._nets.sizes.tolist()
        size = (sizes[-1] + 1) * outputs
        head = weights[-size:].reshape(-1, outputs)
        head = dueling_q(head[:, :1], head[:, 1:]) if self._variant.dueling else head
        return Network(np.concatenate([weights[:-size], head.ravel()]), np.array([*sizes, head.shape[1]]))

    def values(self, observations: Floats) -> Floats:
        return self.network().outputs(observations)

    def to_arrays(self) -> dict[str, Array]:
        return self.network().to_arrays("q")

    def learn(self, fresh: Transitions, progress: float) -> None:
        count = len(fresh.action)
        rows = (self._seen + np.arange(count)) % REPLAY
        for stored, new in zip(self._replay, fresh, strict=True):
            stored[rows] = new
        self._seen += count
        batches = self._generator.integers(min(self._seen, REPLAY), size=(count, BATCH))
        update(self._nets, self._variant, self._replay, batches, float(self._rate * (1 - progress)))
        if self._seen % COPY_EVERY < count:
            self._nets.weights[TARGET] = self._nets.weights[ONLINE]
