"""An episode's identity, from which all of its randomness follows."""

import hashlib
from typing import Literal, NamedTuple

import numpy as np

Split = Literal["train", "tune", "test"]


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
        return np.random.Generator(np.random.Philox(key=self.key(stream) % 2**64))


def episodes(seed: int, split: Split, count: int, first: int = 0) -> list[Episode]:
    """`count` consecutive episodes."""
    return [Episode(seed, split, number) for number in range(first, first + count)]
