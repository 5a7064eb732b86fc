"""One comparison out of several that each held out other blocks of the same traces."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from bandwise.evaluate.comparison import Comparison
from bandwise.evaluate.samples import Sample, joined


def pooled(folds: Sequence[Comparison]) -> Comparison:
    """Every block's results, each from the models that never saw it. The models kept are those of the first fold."""
    firsts = np.cumsum([0, *(fold.entries[0].samples[0].blocks.max() + 1 for fold in folds)])
    entries = []
    for entry in folds[0].entries:
        by_seed = zip(*(fold[entry.name].samples for fold in folds), strict=True)
        samples = [joined(list(map(_numbered_from, each, firsts))) for each in by_seed]
        entries.append(dataclasses.replace(entry, samples=samples))
    failing = list(dict.fromkeys(name for fold in folds for name in fold.failing))
    return Comparison(folds[0].scenario, entries, folds[0].columns, failing, [])


def _numbered_from(sample: Sample, first: int) -> Sample:
    moved = {name: each._replace(counts=np.roll(each.counts, first, 0)) for name, each in sample.distributions.items()}
    return dataclasses.replace(sample, blocks=sample.blocks + first, distributions=moved)
