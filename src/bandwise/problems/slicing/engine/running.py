"""One episode of one cell, step by step: play a step any number of times, then close it."""

import copy

import numpy as np

from bandwise.core.arrays import Floats, Ints
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.problems.slicing.engine.building import Blueprint, build_cell
from bandwise.problems.slicing.engine.offering import load_scales
from bandwise.problems.slicing.engine.slots import play_slots
from bandwise.problems.slicing.engine.state import BORROWING, COUNTS, ISOLATED, POOLED, QUOTAS
from bandwise.problems.slicing.engine.steps import close_step, open_slice
from bandwise.problems.slicing.reports import FIELDS, GRANTED
from bandwise.problems.slicing.scenario import MOST_PACKETS_PER_STEP
from bandwise.ran.queues import PACKET
from bandwise.traffic.arrivals import SOURCE


class RunningCell:
    """A cell with its traffic. The steps up to step 0 are for warming up; `steps` more follow them."""

    def __init__(
        self,
        blueprint: Blueprint,
        episode: Episode,
        steps: int,
        traffic_factor: float = 1.0,
        favour_busy: bool = False,
    ) -> None:
        self.scenario = scenario = blueprint.scenario
        self.slots = scenario.step_slots
        self._is_open = False
        self._played: tuple[bytes, bool] | None = None  # the shares whose results the cell holds, and if they passed
        self._scale = scenario.traffic_scale * traffic_factor
        self._offer = offer = blueprint.offer
        self.window = offer.timetable.window(episode, steps, favour_busy)
        self.cell = build_cell(blueprint, self.window, steps)
        self.step = -scenario.settling_steps
        self.speeds = load_scales(scenario, self.window, steps)  # [step, slice]
        self.report = np.zeros((len(scenario.slices), len(FIELDS)))
        self.delays = np.zeros_like(self.cell.delays)
        self._sources = np.zeros((2, scenario.ue_count), SOURCE)
        stops = self.cell.slices["stop_user"].tolist()
        self._laws = [
            sources.start(self._sources[0, first:stop], episode, f"traffic/{name}")
            for sources, name, first, stop in zip(offer.sources, scenario.slices, [0, *stops], stops, strict=False)
        ]
        self._spare_packets = np.zeros(0, PACKET)
        self._usual_room = (
            int(1.2 * offer.packets_per_step * traffic_factor * self.speeds[0].max()) + 2 * scenario.ue_count
        )
        self._share_prbs = blueprint.share_prbs
        self._quota_blocks = blueprint.quota_blocks
        self._sharing = ISOLATED if scenario.isolated else BORROWING if scenario.borrowing else QUOTAS

    def __deepcopy__(self, memo: dict[int, object]) -> "RunningCell":
        tables = self.cell.track_db, self.cell.log_db, self.cell.block_bits
        constants = (self.scenario, self.speeds, self._laws, self._offer, self.window, *tables)
        twin = copy.copy(self)
        twin.__dict__ = copy.deepcopy(self.__dict__, memo | {id(each): each for each in constants})
        return twin

    @property
    def counts(self) -> Floats:
        """What the last play did: [row of `Cell.tallies`, count], in the order of `COUNTS`."""
        counts: Floats = self.cell.tallies.view(np.float64).reshape(-1, len(COUNTS))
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
        self._sources[0] = self._sources[1]
        self._is_open = True

    def _fill(self, old_packets: Ints) -> bool:
        end, step = 0, max(self.step, 0)
        for number, (law, pieces) in enumerate(zip(self._laws, self._offer.pieces, strict=True)):
            if pieces > 1:
                speeds = self.window.scales(number, step - 1, 1, "", pieces)
            else:
                speeds = self.speeds[step, number : number + 1]
            end = open_slice(self.cell, number, law, speeds, self._scale, self._sources, old_packets, end)
            if end < 0:
                return False
        return True

    def warm_up(self) -> None:
        """Play the first step, in which no slice has a grant yet. Each runs as if alone, so none can harm another."""
        self._open_step()
        self.cell.slices["blocks"] = self.scenario.cell.total_prbs
        play_slots(self.cell, ISOLATED, 0, len(self._laws), False)
        self.close_step()
        self.report[:, GRANTED] = self.delays[:] = 0

    def play(self, shares: Ints | None) -> bool:
        """Play the coming step with these shares, or with one pool for all. Returns whether it met the SLA."""
        self._open_step()
        slices, key = self.cell.slices, b"" if shares is None else shares.tobytes()
        if self._played and self._played[0] == key:
            return self._played[1]
        if shares is not None and self._quota_blocks is not None:
            quotas = self._quota_blocks[:, shares, np.arange(len(shares))]
            slices["dedicated"], slices["blocks"], slices["most"] = quotas
        else:
            slices["blocks"] = 0 if shares is None else shares
        met = play_slots(self.cell, POOLED if shares is None else self._sharing, 0, len(self._laws), False)
        self._played = key, met
        return met

    def meets_alone(self, number: int, share: int) -> bool:
        """Whether an isolated slice would meet its target with this share. A failing try ends early."""
        self._open_step()
        self._played = None
        self.cell.slices["blocks"][number] = self._share_prbs[share] if self.scenario.quotas else share
        return play_slots(self.cell, ISOLATED, number, number + 1, True)

    def coming_need(self) -> Floats:
        """The blocks a slot that each slice's arrivals in the coming step need."""
        self._open_step()
        need: Floats = self.cell.slices["needed_blocks"]
        return need

    def close_step(self) -> None:
        """Accept the last `play`, and fill in `report`."""
        close_step(self.cell, self.report, self.delays)
        self.step += 1
        self._is_open, self._played = False, None
