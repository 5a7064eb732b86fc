"""An episode's identity, from which all of its randomness follows."""

import hashlib
from typing import Any, Literal, NamedTuple

import numpy as np

Split = Literal["train", "tune", "test"]


class _Key(np.random.bit_generator.ISeedSequence):
    """Gives Philox its key. With `key=`, it would first gather entropy that it does not use, at thrice the cost."""

    def __init__(self, key: int) -> None:
        self._key = key % 2**64

    def generate_state(self, n_words: int, dtype: Any = np.uint64) -> Any:
        return np.array([self._key, 0], dtype)


class Episode(NamedTuple):
    """One draw of users, traffic and fading. No policy, batch size or worker count changes it.

    "train" is for fitting and "tune" for choosing among fits; both use the training rows of a measured
    trace. "test" uses the held-out rows, and nothing is ever fitted on it.
    """

    seed: int
    split: Split
    number: int
    recorded: bool = False
    """Whether its outcome should have `tables`. It changes no result."""

    def key(self, stream: str) -> int:
        """The signed 64-bit key of a named stream, for `compiled.draws` in compiled code."""
        text = f"{self.seed}/{self.split}/{self.number}/{stream}"
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)

    def generator(self, stream: str) -> np.random.Generator:
        """A named stream for NumPy code, from the counter-based Philox generator."""
        return np.random.Generator(np.random.Philox(_Key(self.key(stream))))  # type: ignore[arg-type]


def episodes(seed: int, split: Split, count: int, first: int = 0) -> list[Episode]:
    """`count` consecutive episodes."""
    return [Episode(seed, split, number) for number in range(first, first + count)]
