"""One episode of one cell, step by step: play a step any number of times, then close it."""

import copy

import numpy as np

from bandwise.core.arrays import Array, Floats, Ints
from bandwise.core.episodes import Episode
from bandwise.core.errors import InputError
from bandwise.mac.queues import PACKET
from bandwise.problems.slicing.engine.building import build_cell
from bandwise.problems.slicing.engine.slots import play_slots
from bandwise.problems.slicing.engine.state import BORROWING, COUNTS, ISOLATED, POOLED, QUOTAS
from bandwise.problems.slicing.engine.steps import close_step, open_slice
from bandwise.problems.slicing.quotas import quota_ratios
from bandwise.problems.slicing.reports import FIELDS, GRANTED
from bandwise.problems.slicing.scenario import MOST_PACKETS_PER_STEP, SlicingScenario
from bandwise.radio.link import sinr_of_cqi_db
from bandwise.radio.pathloss import to_db
from bandwise.traffic.models import start_sources


class RunningCell:
    """A cell with its traffic. Step 0 is for warming up; `steps` more follow it."""

    def __init__(self, scenario: SlicingScenario, episode: Episode, steps: int, traffic_factor: float = 1.0) -> None:
        self.scenario = scenario
        self.slots = scenario.step_slots
        self._is_open = False
        self._scale = scenario.traffic_scale * traffic_factor
        self.cell = build_cell(scenario, episode)
        self.step = 0
        self.speeds = _speeds(scenario, episode, steps)  # [step, slice]
        self.report = np.zeros((len(scenario.slices), len(FIELDS)))
        self.delays = np.zeros_like(self.cell.delays)
        started = [
            start_sources(each.traffic, each.users, scenario.cell.slot_s, episode, f"traffic/{name}")
            for name, each in scenario.slices.items()
        ]
        self._laws = [law for law, _ in started]
        self._sources = np.stack([np.concatenate([sources for _, sources in started])] * 2)
        self._spare_packets = np.zeros(0, PACKET)
        self._usual_room = int(1.2 * scenario.packets_per_step) + 2 * scenario.user_count
        self._logs = _channel_logs(scenario, episode)
        self._share_blocks = scenario.share_blocks
        self._quota_blocks = _quota_blocks(scenario)
        self._sharing = ISOLATED if scenario.isolated else BORROWING if scenario.borrowing else QUOTAS

    def __deepcopy__(self, memo: dict[int, object]) -> "RunningCell":
        constants = (self.scenario, self.speeds, self._laws, self._logs, self.cell.track_db, self.cell.block_bits)
        twin = copy.copy(self)
        twin.__dict__ = copy.deepcopy(self.__dict__, memo | {id(each): each for each in constants})
        return twin

    @property
    def counts(self) -> Floats:
        """What the last play did: [slice, count], in the order of `COUNTS`."""
        counts: Floats = self.cell.tallies.view(np.float64).reshape(-1, len(COUNTS))
        return counts

    def _open_step(self) -> None:
        """Draw the coming step's arrivals. They are the same whatever was decided before."""
        if self._is_open:
            return
        for users, sinr_db, rows, rows_per_step in self._logs:
            self.cell.users["sinr_db"][users] = sinr_db[(rows + int(self.step * rows_per_step)) % len(sinr_db)]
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
        end = 0
        for number, (law, speed) in enumerate(zip(self._laws, self.speeds[self.step].tolist(), strict=True)):
            end = open_slice(self.cell, number, law, speed * self._scale, self._sources, old_packets, end)
            if end < 0:
                return False
        return True

    def warm_up(self) -> None:
        """Play step 0, in which no slice has a grant yet. Each runs as if alone, so none can harm another."""
        self._open_step()
        self.cell.slices["blocks"] = self.scenario.cell.total_blocks
        play_slots(self.cell, ISOLATED, 0, len(self._laws), False)
        self.close_step()
        self.report[:, GRANTED] = self.delays[:] = 0

    def play(self, shares: Ints | None) -> bool:
        """Play the coming step with these shares, or with one pool for all. Returns whether it met the SLA."""
        self._open_step()
        slices = self.cell.slices
        if shares is not None and self._quota_blocks is not None:
            quotas = self._quota_blocks[:, shares, np.arange(len(shares))]
            slices["dedicated"], slices["blocks"], slices["most"] = quotas
        else:
            slices["blocks"] = 0 if shares is None else shares
        return play_slots(self.cell, POOLED if shares is None else self._sharing, 0, len(self._laws), False)

    def meets_alone(self, number: int, share: int) -> bool:
        """Whether an isolated slice would meet its target with this share. A failing try ends early."""
        self._open_step()
        self.cell.slices["blocks"][number] = self._share_blocks[share] if self.scenario.quotas else share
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
        self._is_open = False


def _quota_blocks(scenario: SlicingScenario) -> Ints | None:
    """Blocks by [(dedicated, minimum, maximum), share, slice], where there are quotas."""
    if not (quotas := scenario.quotas):
        return None
    shares = np.arange(101)[:, None].repeat(len(scenario.slices), axis=1)
    return scenario.share_blocks[quota_ratios(shares, quotas.dedicated, quotas.headroom, scenario.caps_percent)]


def _speeds(scenario: SlicingScenario, episode: Episode, steps: int) -> Floats:
    columns = [
        each.profile.scales(episode, steps, f"profile/{name}") if each.profile else None
        for name, each in scenario.slices.items()
    ]
    if all(column is None for column in columns):
        return np.broadcast_to(1.0, (steps + 1, len(columns)))
    scales = np.stack([np.ones(steps) if column is None else column for column in columns], axis=1)
    # The warm-up takes the second row, which is as like the first as the row before it, without being the first.
    return np.concatenate([scales[min(1, steps - 1)][None], scales]).astype(np.float64)


def _channel_logs(scenario: SlicingScenario, episode: Episode) -> list[tuple[slice, Array, Array, float]]:
    """For each slice with a log: its users, the SINR of each row, each user's first row, and the rows in a step."""
    logs, first = [], 0
    for name, each in scenario.slices.items():
        if each.channel:
            values, row_s = each.channel.loop(episode)
            sinr_db = sinr_of_cqi_db(values) if each.channel.quantity == "cqi" else values
            rows = episode.generator(f"channel/{name}").integers(len(values), size=each.users)
            per_layer_db = sinr_db - to_db(getattr(scenario.cell, "layers", 1))
            logs.append((slice(first, first + each.users), per_layer_db, rows, scenario.step_s / row_s))
        first += each.users
    return logs
