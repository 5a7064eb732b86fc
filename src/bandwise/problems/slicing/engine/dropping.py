"""Each episode's UEs: where they are, which cell serves them, and their random streams."""

import functools
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.episodes import Episode
from bandwise.core.settings import derived
from bandwise.phy.fading import TRACK_SAMPLES
from bandwise.phy.layouts import Layout, Links
from bandwise.problems.slicing.hot_spots import HotSpot
from bandwise.problems.slicing.radios import NrCell
from bandwise.ran.interference import Attached, Heard, attach

if TYPE_CHECKING:
    from bandwise.problems.slicing.scenario import SlicingScenario

_DROPPED_TOGETHER, _LEAKING_UES = 256, 4000
_ONE_CELL = np.zeros(1)


class Drop(NamedTuple):
    """UEs in order of cell, and within a cell of slice."""

    counts: Ints  # [cell, slice]
    slices: Ints  # [UE]
    keys: Ints
    track_starts: Floats
    attached: Attached
    numbers: Ints
    """Each UE's place in the order before any handover."""
    links: Links | None = None
    """Where UEs may change cells."""

    def regrouped(self, attached: Attached) -> tuple[Drop, Ints]:
        """The same UEs with other cells, and the place that each had before."""
        order = np.argsort(groups := attached.cells * self.counts.shape[1] + self.slices, kind="stable")
        counts = np.bincount(groups, minlength=self.counts.size).reshape(self.counts.shape)
        own = (each[order] for each in (self.slices, self.keys, self.track_starts))
        links = self.links and self.links.take(order)
        return Drop(counts, *own, attached.take(order), self.numbers[order], links), order  # type: ignore[call-arg]


def drop_ues(scenario: SlicingScenario, episode: Episode, movable: bool = False) -> Drop:
    """Every cell gets each slice's `users`. Hot spots and attachment offsets then move some of them."""
    cells, parts, heard = scenario.cell_count, [], list[Links]()
    for name, each in scenario.slices.items():
        if cells == 1:
            parts.append(_of_one_cell(scenario.layout, name, each.users, episode))
        else:
            generator = episode.generator(f"users/{name}")
            streams = _streams(cells * each.users, generator)
            links = _placed(
                scenario.layout, scenario.hot_spots.values(), cells, np.arange(cells).repeat(each.users), generator
            )
            parts.append((*streams, *attach(links, stated_offsets_db(scenario))))
            heard += [links] * movable
    keys, starts, *fields = (np.concatenate(each) for each in zip(*parts, strict=True))
    users = np.array([each.users for each in scenario.slices.values()])
    slices, numbers = np.arange(len(parts)).repeat(cells * users), np.arange(len(keys))
    kept = Links._make(map(np.concatenate, zip(*heard, strict=True))) if heard else None
    drop = Drop(np.tile(users, (cells, 1)), slices, keys, starts, Attached(*fields), numbers, kept)
    return drop.regrouped(drop.attached)[0]._replace(numbers=numbers) if cells > 1 else drop


def stated_offsets_db(scenario: SlicingScenario) -> Floats:
    """Each cell's attachment offset."""
    offsets_db = np.zeros(scenario.cell_count)
    offsets_db[[number - 1 for number in scenario.attachment_offsets]] = list(scenario.attachment_offsets.values())
    return offsets_db


def sample_locations(scenario: SlicingScenario, ues: int, load: float, uplink: bool = False) -> Heard:
    """What as many UEs from all over the network hear, or their gNBs, with the simulated cells at this load."""
    cell, attached = scenario.cell, _sampled(scenario, ues)
    attached, noise = (at_the_gnb(scenario, attached), 1.0) if uplink else (attached, cell.noise_share)
    return attached.heard(np.full(scenario.cell_count, load), cell.neighbour_load, noise, cell.bursty_neighbours)


def at_the_gnb(scenario: SlicingScenario, ues: Attached) -> Attached:
    """See `PowerControl.at_the_gnb`."""
    return cast(NrCell, scenario.cell).power_control.at_the_gnb(ues, scenario.cell_count, _leakage(scenario))


@derived
def _leakage(scenario: SlicingScenario) -> tuple[float, float]:
    return cast(NrCell, scenario.cell).power_control.leakage(_sampled(scenario, _LEAKING_UES))


def _sampled(scenario: SlicingScenario, ues: int) -> Attached:
    return _sample(scenario.layout, tuple(scenario.hot_spots.values()), tuple(stated_offsets_db(scenario)), ues)


@functools.lru_cache(8)
def _sample(layout: Layout, spots: tuple[HotSpot, ...], offsets_db: tuple[float, ...], ues: int) -> Attached:
    """Slices share it, as do scenarios that differ only in traffic or PRBs."""
    generator, cells = Episode(0, "train", 0).generator("locations"), len(offsets_db)
    return attach(_placed(layout, spots, cells, generator.integers(cells, size=ues), generator), np.array(offsets_db))


def _placed(
    layout: Layout, spots: Collection[HotSpot], cells: int, homes: Ints, generator: np.random.Generator
) -> Links:
    links = layout.served_by(homes, generator)
    if spots:
        ends = np.floor(np.cumsum([each.share for each in spots]) * len(homes) + generator.random()).astype(int)
        for spot, ues in zip(spots, np.split(generator.permutation(len(homes)), ends), strict=False):
            spot.gather(links, ues, layout, cells, generator)
    return links


def _streams(ues: int, generator: np.random.Generator) -> tuple[Ints, Floats]:
    """Each UE's random key, and its start on the fading track."""
    return generator.integers(2**63, size=ues), generator.uniform(0, TRACK_SAMPLES, ues)


def _of_one_cell(layout: Layout, name: str, ues: int, episode: Episode) -> tuple[Array, ...]:
    """Several episodes' UEs are dropped at once, since a few hundred cost hardly more than ten."""
    together = max(_DROPPED_TOGETHER // ues, 1)
    batch, place = divmod(episode.number, together)
    drop = _batch if together > 1 else _batch.__wrapped__
    dropped = drop(layout, name, together * ues, Episode(episode.seed, episode.split, batch))
    return tuple(each[place * ues : (place + 1) * ues] for each in dropped)


@functools.lru_cache(2048)
def _batch(layout: Layout, name: str, ues: int, batch: Episode) -> tuple[Array, ...]:
    generator = batch.generator(f"users/{name}")
    return *_streams(ues, generator), *attach(layout.served_by(np.zeros(ues, np.int64), generator), _ONE_CELL)
