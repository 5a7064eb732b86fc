"""One comparison out of several that each held out other periods of the same traces."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.entries import Entry
from bandwise.evaluate.samples import Sample, joined


def pooled(folds: Sequence[Comparison]) -> Comparison:
    """Every period's results, each from the models that never saw it."""
    entries = [pooled_entry([fold[entry.name] for fold in folds]) for entry in folds[0].entries]
    failing = list(dict.fromkeys(name for fold in folds for name in fold.failing))
    return dataclasses.replace(folds[0], entries=entries, failing=failing, notes=[], folder=None)


def pooled_entry(folds: Sequence[Entry]) -> Entry:
    """One policy's results over the folds. The models kept are those of the first."""
    firsts = np.cumsum([0, *(fold.samples[0].blocks.max() + 1 for fold in folds)])
    by_seed = zip(*(fold.samples for fold in folds), strict=True)
    return dataclasses.replace(
        folds[0], samples=[joined(list(map(_numbered_from, each, firsts, strict=False))) for each in by_seed]
    )


def _numbered_from(sample: Sample, first: int) -> Sample:
    moved = {name: each._replace(counts=np.roll(each.counts, first, 0)) for name, each in sample.distributions.items()}
    return dataclasses.replace(sample, blocks=sample.blocks + first, distributions=moved)
