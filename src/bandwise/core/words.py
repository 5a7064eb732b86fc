"""Counts and lists in sentences."""

from collections.abc import Sequence


def first_few(texts: Sequence[str], joint: str = " ", most: int = 4) -> str:
    """Some texts in a row. Past the first few, the rest are counted."""
    return joint.join(texts[:most]) + f" (and {len(texts) - most:,} more)" * (len(texts) > most)


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 row" and "8,928 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
