"""One episode of all a scenario's cells. They meet only between steps, when each hears the load of the last.

So within a step each cell can be replayed alone.
"""

import copy
import itertools

import numpy as np

from bandwise.core.arrays import Floats
from bandwise.core.episodes import Episode
from bandwise.phy.nr import MOST_PRBS
from bandwise.problems.slicing.engine.building import Blueprint, build_cell
from bandwise.problems.slicing.engine.dropping import at_the_gnb, drop_ues
from bandwise.problems.slicing.engine.handover import Travellers
from bandwise.problems.slicing.engine.offering import load_scales, start_sources
from bandwise.problems.slicing.engine.running import RunningCell
from bandwise.problems.slicing.engine.steady import cell_needs, coordinated, mean_ue_bps, needed_prbs, settled
from bandwise.problems.slicing.engine.thirds import Thirds
from bandwise.problems.slicing.radios import NrCell
from bandwise.problems.slicing.reports import ARRIVED_BITS, USED
from bandwise.ran.interference import Heard, loud_share

_STEADY_ROUNDS = 25


class RunningNetwork:
    """The steps up to step 0 are for warming up; `steps` more follow them."""

    def __init__(
        self, blueprint: Blueprint, episode: Episode, steps: int, traffic_factor: float = 1.0, favour_busy: bool = False
    ) -> None:
        self.scenario = scenario = blueprint.scenario
        self.window = blueprint.offer.timetable.window(episode, steps, favour_busy)
        self.speeds = load_scales(scenario, self.window, steps)  # [step, slice]
        self._blueprint, self.handovers = blueprint, 0
        self.drop = drop = drop_ues(scenario, episode, movable=bool(blueprint.coordination))
        sources, laws = start_sources(blueprint.offer, scenario.slices, episode, drop.counts)
        floods = [each.flood if episode.split == "test" else 1 for each in scenario.slices.values()]
        scales = [
            scenario.traffic_scale * traffic_factor * each.traffic_scale * flood
            for each, flood in zip(scenario.slices.values(), floods, strict=True)
        ]
        self._modelled = np.array([not each.channel for each in scenario.slices.values()])[drop.slices, None]
        self._ways = np.array([each.uplink for each in scenario.slices.values()], np.int64)  # [slice]
        self._senders = np.flatnonzero(self._ways[drop.slices])
        self._at_the_gnb = at_the_gnb(scenario, drop.attached.take(self._senders)) if self._ways.any() else None
        self.loads = np.full((2, len(drop.counts)), scenario.cell.neighbour_load)
        """[direction, cell]: the share of its PRBs that each cell used in the last step."""
        heard = self.heard()
        usual_db, self.sending, self._thirds = heard.sinr_db, blueprint.sending, None
        if len(drop.counts) > 1:
            ue_bps = mean_ue_bps(scenario, traffic_factor * self.speeds[0] * floods)
            if blueprint.coordination:
                self.levers_db, attached, _ = settled(blueprint, drop, ue_bps, blueprint.coordination.weights)
                self.drop, order = drop.regrouped(attached)
                drop, sources, usual_db = self.drop, sources[order], usual_db[order]
            heard = self._settle(ue_bps)
        self.cells = []
        for number, ues in enumerate(self._parts()):
            placed = {
                "key": drop.keys[ues],
                "track_start": drop.track_starts[ues],
                "sinr_db": heard.sinr_db[ues],
                "bursts": heard.bursts[ues],
                "location_db": usual_db[ues],
            }
            if self._at_the_gnb and isinstance(scenario.cell, NrCell):
                powered = scenario.cell.power_control.powered_prbs(drop.attached.signal[ues])
                placed["powered_prbs"] = np.where(self._modelled[ues, 0], powered, MOST_PRBS)
            cell, uplink = build_cell(blueprint, self.window, steps, number, drop.counts[number], placed)
            self.cells.append(
                RunningCell(blueprint, cell, uplink, sources[ues], laws, self.window, self.speeds, scales)
            )
            self.cells[-1].numbers = drop.numbers[ues]
        if blueprint.coordination and blueprint.coordination.handicap:
            self._thirds = Thirds(blueprint, blueprint.coordination.handicap)
            self._thirds.tell(self.cells, self._parts(), drop.attached, self.loads[0], heard)

    def _parts(self) -> list[slice]:
        """Each cell's UEs."""
        stops = self.drop.counts.sum(axis=1).cumsum().tolist()
        return list(itertools.starmap(slice, itertools.pairwise([0, *stops])))

    def __deepcopy__(self, memo: dict[int, object]) -> RunningNetwork:
        twin = copy.copy(self)
        twin.cells, twin.loads = copy.deepcopy(self.cells, memo), self.loads.copy()
        return twin

    def warm_up(self) -> None:
        """Simulate the first step. See `RunningCell.warm_up`."""
        for each in self.cells:
            each.warm_up()
        self.couple()

    def couple(self) -> None:
        """After every cell has closed a step, set each UE's SINR for the next."""
        if len(self.cells) == 1:
            return
        gnb = self.cells[0].cell.gnb[0]
        slots = np.arange(gnb["first_slot"] - gnb["slots"], gnb["first_slot"])
        used = np.array([each.report for each in self.cells])[..., USED]
        for way, share in enumerate(self.sending.take(slots, axis=1, mode="wrap").mean(axis=1)):
            if share:
                self.loads[way] = np.minimum(used[:, self._ways == way].sum(axis=1) / (gnb["prbs"] * share), 1)
        if self._thirds:
            self._thirds.measure(self.cells, self.drop.attached, self.loads[0])
        if coordination := self._blueprint.coordination:
            self._coordinate(coordination.weights)
        heard = self.heard()
        if self.cells[0].step == 1 - self.scenario.settling_steps:
            self._steady_olla(heard)
        self.hear(heard)
        if self._thirds:
            self._thirds.tell(self.cells, self._parts(), self.drop.attached, self.loads[0], heard)

    def _steady_olla(self, heard: Heard) -> None:
        """The offsets began at the fluid's loads. At a low BLER target they would take minutes to follow."""
        shares = np.array([loud_share(each) for each in self._blueprint.slices["bler_target"]])[self.drop.slices]
        for each, ues in zip(self.cells, self._parts(), strict=True):
            each.cell.ues["olla_db"] -= shares[ues] * (heard.bursts[ues, 1] - each.cell.ues["bursts"][:, 1])

    def _coordinate(self, weights: Floats) -> None:
        """Move the levers by what the last step brought, and hand over the UEs that they move."""
        scenario, drop = self.scenario, self.drop
        bits = np.sum([each.report[:, ARRIVED_BITS] for each in self.cells], axis=0)
        ue_bps = bits / (drop.counts.sum(axis=0) * scenario.step_s)
        needs = cell_needs(self._blueprint, drop.slices, drop.attached, self.loads[0], ue_bps)
        self.levers_db, attached = coordinated(self._blueprint, drop, weights, needs, self.levers_db)
        self.drop, order = drop.regrouped(attached)
        if moved := int((attached.cells != drop.attached.cells).sum()):
            self.handovers += moved * (self.cells[0].step > 1)
            everyone = Travellers.gathered([each.travellers() for each in self.cells], order)
            for each, ues in zip(self.cells, self._parts(), strict=True):
                if not np.array_equal(each.numbers, self.drop.numbers[ues]):
                    each.take_in(everyone.take(ues))
                    each.numbers = self.drop.numbers[ues]

    def hear(self, heard: Heard) -> None:
        """Give each UE its interference from the next step on."""
        for each, ues in zip(self.cells, self._parts(), strict=True):
            each.cell.ues["coming_db"], each.cell.ues["bursts"] = heard.sinr_db[ues], heard.bursts[ues]

    def heard(self) -> Heard:
        """Under `loads`. A channel log holds its own interference."""
        cell = self.scenario.cell
        heard = self.drop.attached.heard(self.loads[0], cell.neighbour_load, cell.noise_share, cell.bursty_neighbours)
        if self._at_the_gnb:
            uplink = self._at_the_gnb.heard(self.loads[1], cell.neighbour_load, 1.0, cell.bursty_neighbours)
            heard.sinr_db[self._senders], heard.bursts[self._senders] = uplink
        return heard._replace(bursts=heard.bursts * self._modelled)

    def _settle(self, ue_bps: Floats) -> Heard:
        """Find the loads at which each cell just carries its mean traffic, and return what is heard under them.

        Simulated, they would creep up for many steps, and those steps would flatter.
        """
        drop = self.drop
        self.loads, places = np.zeros_like(self.loads), self._ways[drop.slices] * len(drop.counts) + drop.attached.cells
        for _ in range(_STEADY_ROUNDS):
            prbs = needed_prbs(self._blueprint, drop.slices, self.heard(), ue_bps)
            loads = np.bincount(places, prbs, self.loads.size).reshape(2, -1) / self.scenario.cell.total_prbs
            before, self.loads = self.loads, np.minimum(loads, 1)
            if np.abs(self.loads - before).max() < 0.005:
                break
        return self.heard()
