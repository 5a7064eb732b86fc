"""One episode of one cell, step by step: simulate a step any number of times, then close it."""

import copy
from typing import Any

import numpy as np

from bandwise.core.arrays import Floats, Ints, Records
from bandwise.core.errors import InputError
from bandwise.problems.slicing.engine.building import Blueprint, scheduler_records, with_other_ues
from bandwise.problems.slicing.engine.handover import Travellers
from bandwise.problems.slicing.engine.kernels import kernels_for
from bandwise.problems.slicing.engine.recording import Recorder
from bandwise.problems.slicing.engine.reporting import BY_UE, close_step
from bandwise.problems.slicing.reports import FIELDS, GRANTED
from bandwise.problems.slicing.scenario import MOST_PACKETS_PER_STEP
from bandwise.ran.counters import COUNTS
from bandwise.ran.hook import NoPriorityError
from bandwise.ran.nr_link import NrLink
from bandwise.ran.queues import PACKET
from bandwise.ran.state import ISOLATED, POOLED, TURNS, Cell
from bandwise.ran.turns import simulate_step_in_turns
from bandwise.ran.uplink import UplinkLink
from bandwise.traffic.arrivals import Law
from bandwise.traffic.windows import Window


class RunningCell:
    """One of a `RunningNetwork`'s cells, with its traffic. `speeds` [step, slice] and `scales` multiply its rates."""

    def __init__(
        self,
        blueprint: Blueprint,
        cell: Cell,
        uplink: NrLink | None,
        sources: Records,
        laws: list[Law],
        window: Window,
        speeds: Floats,
        scales: list[float],
    ) -> None:
        self.scenario = scenario = blueprint.scenario
        self.slots, self.cell, self.window, self.speeds = scenario.step_slots, cell, window, speeds
        self._blueprint, self._scales, offer, episode = blueprint, scales, blueprint.offer, window.episode
        self._uplink, self._ways = uplink, [each.uplink for each in scenario.slices.values()]
        self._is_open = False
        self._simulated: tuple[bytes, bool] | None = None  # the shares whose results the cell holds, and if they passed
        self.step = -scenario.settling_steps
        self.report = np.zeros((len(scenario.slices), len(FIELDS)))
        self.delays = np.zeros_like(cell.delays)
        self.by_ue: Floats = np.zeros((len(BY_UE), len(cell.ues)))
        """Sums over the scored steps."""
        self.numbers: Ints = np.zeros(0, np.int64)
        """Its UEs' numbers in the network."""
        self.recorder = Recorder(blueprint, speeds, len(cell.ues)) if episode.recorded else None
        self.sources, self._laws = np.array([sources, sources]), laws
        self._spare_packets = np.zeros(0, PACKET)
        self._usual_room = int(1.2 * offer.packets_per_step * speeds[0].max()) + 2 * len(cell.ues) + 1
        self._choose_kernels()

    def __deepcopy__(self, memo: dict[int, object]) -> RunningCell:
        constants = (self._blueprint, self.scenario, self.speeds, self._laws, self.window, self.cell.link, self._uplink)
        twin = object.__new__(RunningCell)
        twin.__dict__ = copy.deepcopy(self.__dict__, memo | {id(each): each for each in (*constants, self._kernels)})
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kernels": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A scheduler's machine code has another address in another process."""
        self.__dict__ = dict(state)
        self.cell = self.cell._replace(schedulers=scheduler_records(self._blueprint))
        self._choose_kernels()

    def _choose_kernels(self) -> None:
        self._kernels = kernels_for(self.cell, self._uplink)

    @property
    def counts(self) -> Floats:
        """What the last `simulate` counted: [row of `Cell.counters`, count], in the order of `COUNTS`."""
        counts: Floats = self.cell.counters.view(np.float64).reshape(-1, len(COUNTS))
        return counts

    def _open_step(self) -> None:
        """Draw the coming step's arrivals. They are the same whatever was decided before."""
        if self._is_open:
            return
        old = self.cell.packets
        self.cell = self.cell._replace(packets=self._spare_packets)
        while not self._fill(old):
            if len(self.cell.packets) >= MOST_PACKETS_PER_STEP:
                raise InputError(
                    f"A step holds over {MOST_PACKETS_PER_STEP:,} packets, which is the limit. "
                    "Lower traffic_scale or the rates, or shorten step."
                )
            size = min(max(2 * len(self.cell.packets), len(old), self._usual_room), MOST_PACKETS_PER_STEP)
            self.cell = self.cell._replace(packets=np.empty(size, PACKET))
        self._spare_packets = old
        self.sources[0] = self.sources[1]
        self._is_open = True

    def _fill(self, old_packets: Ints) -> bool:
        end, step, kernels = 0, max(self.step, 0), self._kernels
        cells = [kernels.as_argument(self.cell)]
        cells += [kernels.for_uplink_arrivals(self.cell._replace(link=self._uplink))] if self._uplink else []
        self.cell.calendar.fill(0)
        for number, (law, pieces) in enumerate(zip(self._laws, self._blueprint.offer.pieces, strict=True)):
            if pieces > 1:
                speeds = self.window.scales(number, step - 1, 1, "", pieces)
            else:
                speeds = self.speeds[step, number : number + 1]
            cell, scale = cells[self._ways[number]], self._scales[number]
            end = kernels.open_slice(cell, number, law, speeds, scale, self.sources, old_packets, end)
            if end < 0:
                return False
        self._packets_end = end
        return True

    def _simulate(self, rule: int, first: int, stop: int, stop_early: bool = False) -> bool:
        if self.recorder and self.step > 0:
            self.cell = self.recorder.with_empty_logs(self.cell, self._packets_end)
        kernels, ways, met = self._kernels, self._ways[first:stop], True
        in_turns = simulate_step_in_turns if rule == TURNS else None
        try:
            if not all(ways):
                met = (in_turns or kernels.downlink)(kernels.as_argument(self.cell), rule, first, stop, stop_early)
            if self._uplink and any(ways):
                cell = kernels.for_uplink(self.cell._replace(link=UplinkLink(self._uplink)))  # type: ignore[arg-type]
                met &= (in_turns or kernels.uplink)(cell, rule, first, stop, stop_early)
        except NoPriorityError:
            view = self.cell.seen[0]
            failed = self._blueprint.schedulers[-1 if rule == POOLED else view["slice"]]
            raise failed.explain_failure(view, list(self.scenario.slices)[view["slice"]]) from None
        return met

    def warm_up(self) -> None:
        """Simulate the first step, in which no slice has a quota. Each runs as if alone, so none can harm another."""
        self._open_step()
        self.cell.slices["min_prbs"] = self.scenario.cell.total_prbs
        self._simulate(ISOLATED, 0, len(self._laws))
        self.close_step()
        self.report[:, GRANTED] = 0

    def simulate(self, shares: Ints | None) -> bool:
        """Simulate the coming step with these shares, or with one pool for all. Returns whether it met the SLA.

        Each slice's cap may follow the shares.
        """
        self._open_step()
        slices, key = self.cell.slices, b"" if shares is None else shares.tobytes()
        if self._simulated and self._simulated[0] == key:
            return self._simulated[1]
        count, blueprint = len(slices), self._blueprint
        if shares is None:
            slices["min_prbs"] = 0
        elif blueprint.quota_prbs is None:
            slices["min_prbs"] = blueprint.share_prbs[shares[:count]]
        else:
            quotas = blueprint.quota_prbs[:, shares[:count], np.arange(count)]
            slices["dedicated_prbs"], slices["min_prbs"], slices["max_prbs"] = quotas
        if shares is not None and len(shares) > count:
            slices["max_prbs"] = blueprint.share_prbs[shares[count:]]
        met = self._simulate(POOLED if shares is None else self._blueprint.rule, 0, len(self._laws))
        self._simulated = key, met
        return met

    def meets_alone(self, number: int, share: int) -> bool:
        """Whether an isolated slice would meet its target with this share. A failing trial ends early."""
        self._open_step()
        self._simulated = None
        self.cell.slices["min_prbs"][number] = self._blueprint.share_prbs[share] if self.scenario.quotas else share
        return self._simulate(ISOLATED, number, number + 1, stop_early=True)

    def weigh(self, weights: Floats) -> None:
        """Give a fitted scheduler other weights."""
        self.cell.seen["weights"][0, : len(weights)], self._simulated = weights, None

    def travellers(self) -> Travellers:
        """Its UEs, after a step is closed."""
        return Travellers.of(self.cell, self.sources[0], self.by_ue)

    def take_in(self, travellers: Travellers) -> None:
        """Serve these UEs from the next step on, and no others."""
        self.cell = with_other_ues(self._blueprint, self.cell, travellers)
        self.sources, self.by_ue = np.array([travellers.sources] * 2), travellers.totals.T.copy()
        self._choose_kernels()

    def coming_need(self) -> Floats:
        """The PRBs a slot that each slice's arrivals in the coming step need."""
        self._open_step()
        need: Floats = self.cell.slices["needed_prbs"]
        return need

    def close_step(self) -> None:
        """Accept the last `simulate`, and fill in `report`. The totals leave out the steps up to step 0."""
        close_step(self._kernels.as_argument(self.cell), self.report, self.delays, self.by_ue)
        if self.step <= 0:
            self.delays[:] = self.by_ue[:] = 0
        elif self.recorder:
            self.recorder.add_step(self.cell, self.report, self.numbers)
        self.step += 1
        self._is_open, self._simulated = False, None
