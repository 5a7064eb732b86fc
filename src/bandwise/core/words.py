"""Lists in sentences."""

from collections.abc import Sequence


def first_few(texts: Sequence[str], joint: str = " ", most: int = 4) -> str:
    """Some texts in a row. Past the first few, the rest are counted."""
    return joint.join(texts[:most]) + f" (and {len(texts) - most:,} more)" * (len(texts) > most)
