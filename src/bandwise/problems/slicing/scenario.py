"""The keys of a slicing scenario."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self, cast

import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator

from bandwise.contract.actions import Shares
from bandwise.contract.problem import SETTLING_DEADLINES
from bandwise.contract.scenario import Evaluation, Scenario, Training
from bandwise.core.arrays import Ints
from bandwise.core.errors import InputError, suggest
from bandwise.core.settings import Name, Quantity, Settings, derived
from bandwise.phy.deployment import MOST_CELLS
from bandwise.phy.layouts import Layout
from bandwise.problems.slicing.floors import prbs_for_rate
from bandwise.problems.slicing.hot_spots import HotSpot
from bandwise.problems.slicing.radios import NrCell, PaperCell, Radio
from bandwise.problems.slicing.stacks import SRSRAN_NAMES
from bandwise.problems.slicing.timing import DISCARD_S, Timing, timing_mistakes
from bandwise.ran.schedulers import SCHEDULERS, find_scheduler
from bandwise.ran.state import ALIGNED, DYNAMIC, OCCASIONS
from bandwise.traffic.channel import ChannelLog
from bandwise.traffic.models import ONE_PACE, Drawn, FullBuffer, Periodic, Poisson, Traffic, lacks_rate, mean_load
from bandwise.traffic.own import OwnTraffic
from bandwise.traffic.profiles import MeasuredProfile, Profile

MOST_SLICES = 32
MOST_UES = 100_000
MOST_NETWORK_UES = 200_000
MOST_SLOTS_PER_STEP = 200_000
MOST_UE_SLOTS_PER_STEP = 10**9
MOST_PACKETS_PER_STEP = 20_000_000
_LEAST_EPISODES, _FEW_UES = 20, 3
_MOST_DELAY_STEPS = 100
_MOST_SETTLING_STEPS = 10_000

Lag = Annotated[float, Quantity("time", "0 s", "1 h")]


class Slice(Settings):
    """One service: its UEs, their traffic, and what is promised to them."""

    # Best effort and a full buffer need no deadline.
    model_config = ConfigDict(json_schema_extra={"required": ["users"]})

    users: int = Field(ge=1, le=MOST_UES)
    """UEs in each cell, on average. Its traffic is also for one such cell."""
    deadline_s: Annotated[float, Quantity("time", "10 us", "100 s")]
    target: float = Field(0.99, gt=0, le=1)
    """The share of packets that must be in time, in every step."""
    coverage: float = Field(1.0, gt=0, le=1)
    """The share of locations to which that is promised. UEs at the others are still served, and count in `loss`."""
    traffic: Traffic = Poisson(model="poisson")
    profile: Profile | None = None
    """A load curve that scales the traffic. In a unit of rate or volume, it gives the rate if `traffic` does not."""
    channel: ChannelLog | None = None
    """A measured log that sets each UE's mean SINR, in place of the cell's geometry."""
    min_rate_bps: Annotated[float, Quantity("rate", "0 bit/s", "1000 Gbit/s")] = 0.0
    scheduler: Name = Field("earliest-deadline", examples=list(SCHEDULERS))
    """A built-in one, or the name of a function with `@bandwise.scheduler`. For best effort, "proportional-fair"."""
    priority: float = Field(1.0, gt=0, le=1000)
    """The weight of its QoE in the utility, and of its target when not all can be met."""
    scheduling_priority: float | None = Field(None, ge=0, le=1000)
    """The highest gets the PRBs beyond all floors first. By default it is `priority`, or 0 for best effort."""
    min_share: float | None = Field(None, ge=0, le=1)
    """Its floor: the share of the PRBs that it gets whenever it needs them. By default, what it needs in training."""
    guaranteed_rate_bps: Annotated[float, Quantity("rate", "1 bit/s", "1000 Gbit/s")] | None = None
    """In place of `min_share`: a floor of the PRBs that carry this rate for 95% of placements of its UEs."""
    max_share: float = Field(1.0, gt=0, le=1)
    """Its cap."""
    best_effort: bool = False
    """It has no deadline. If `min_rate` is set, that is the throughput which `target` of its UEs must get."""
    traffic_scale: float = Field(1.0, gt=0, le=1e6)
    flood: float = Field(1.0, ge=1, le=1000)
    """Multiplies its traffic in the test alone. It has then broken its contract, so the SLA leaves it out."""
    speed_mps: Annotated[float, Quantity("speed", "0 km/h", "500 km/h")] = 5 / 6
    block_error_target: float | None = Field(None, ge=1e-7, le=0.5)
    """By default it follows from `target` and the time to retransmit, and is at most 10%."""
    direction: Literal["downlink", "uplink"] = "downlink"
    uplink_keys: dict[str, Any] | None = Field(None, alias="uplink")
    """For traffic both ways: the keys that differ in the uplink. That half becomes the slice NAME-up."""
    grant: Literal["dynamic", "configured"] = "dynamic"
    """In the uplink. Configured grants need no request."""
    grant_period_slots: int | None = Field(None, ge=1, le=5120)
    """Between a UE's configured grants. By default they follow periodic traffic, and are otherwise in every slot."""
    repetitions: int = Field(1, ge=1, le=16)
    """How often each transport block is sent, with no wait for feedback."""
    mini_slots: bool = False
    """Whether it uses the cell's mini-slots."""

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_best_effort(cls, table: Any) -> Any:
        traffic = table.get("traffic") if isinstance(table, dict) else None
        is_full = isinstance(traffic, dict) and traffic.get("model") == "full-buffer"
        if is_full or (isinstance(table, dict) and table.get("best_effort") is True):
            return {"deadline": f"{DISCARD_S} s", "scheduler": "proportional-fair"} | table
        return table

    @field_validator("scheduler")
    @classmethod
    def _could_name_a_scheduler(cls, name: str) -> str:
        if name not in SCHEDULERS and not name.isidentifier():
            raise ValueError(f"is not known. {suggest(name, SCHEDULERS)}")
        return name

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.grant == "configured" and (not self.uplink or self.full_buffer):
            raise ValueError('configured grants are for uplink packets. Set direction = "uplink", or leave grant out')
        if self.grant_period_slots and self.grant != "configured":
            raise ValueError('grant_period_slots is for configured grants. Set grant = "configured"')
        if self.full_buffer and self.profile:
            raise ValueError("a full buffer has no load for a profile to scale. Leave the profile out")
        if self.min_share is not None and self.guaranteed_rate_bps:
            raise ValueError("min_share and guaranteed_rate are two ways to give one floor. Keep one")
        if (self.min_share or 0) > self.max_share:
            raise ValueError("min_share is above max_share. Lower the one or raise the other")
        if lacks_rate(self.traffic) and not isinstance(self.profile, MeasuredProfile):
            raise ValueError(f"traffic has no rate. In traffic, {ONE_PACE}; or give a measured profile with a unit")
        return self

    def own_names(self) -> list[tuple[str, str]]:
        """See `plugins.own_names`."""
        return [] if self.scheduler in SCHEDULERS else [("scheduler", self.scheduler)]

    @property
    def uplink(self) -> bool:
        """Whether its UEs are the senders."""
        return self.direction == "uplink"

    @property
    def access(self) -> int:
        """See `ran.state.DYNAMIC`."""
        on_a_beat = isinstance(self.traffic, Periodic) and not self.traffic.jitter_s and not self.grant_period_slots
        return DYNAMIC if self.grant == "dynamic" else ALIGNED if on_a_beat else OCCASIONS

    @property
    def full_buffer(self) -> bool:
        """Whether its UEs always have data."""
        return isinstance(self.traffic, FullBuffer)

    @property
    def has_deadline(self) -> bool:
        """Whether its packets are judged. Those of best effort are not, and a full buffer has none."""
        return not (self.best_effort or self.full_buffer)

    @property
    def judged(self) -> bool:
        """Whether it has a target to meet."""
        return self.has_deadline or self.min_rate_bps > 0

    @property
    def has_floor(self) -> bool:
        """Whether the scenario states its floor."""
        return self.min_share is not None or self.guaranteed_rate_bps is not None

    @property
    def precedence(self) -> float:
        """`scheduling_priority`, with its default."""
        return self.priority * self.has_deadline if self.scheduling_priority is None else self.scheduling_priority

    @property
    def load(self) -> tuple[float, float]:
        """Its mean packets and bits a second, before the scenario's `traffic_scale`. It reads any packet trace."""
        packets, bits = mean_load(self.offered, self.users)
        return packets * self.traffic_scale, bits * self.traffic_scale

    @property
    def packet_bits(self) -> float:
        """The mean size of its packets, which for a full buffer has no limit."""
        packets, bits = self.load
        return bits / packets if packets else math.inf

    @property
    def offered(self) -> Traffic:
        """`traffic` with its rate, which may come from the profile's file."""
        if not (lacks_rate(self.traffic) and isinstance(self.profile, MeasuredProfile)):
            return self.traffic
        if not (rate_bps := self.profile.mean_rate_bps()):
            raise InputError(
                f"neither traffic nor {self.profile.file.name} gives a rate. Give the profile a unit, such as "
                'unit = "GB" or "Mbit/s", or give traffic a rate, such as "10 Mbit/s".'
            )
        return self.traffic.model_copy(update={"rate_bps": rate_bps})


class Quotas(Settings):
    """O-RAN quotas. The controller sets each slice's minimum in whole percent, and the other two follow."""

    target: Literal["generic", "srsran", "ocudu", "oai"] = "generic"
    """The gNB stack that will apply them. srsRAN and OCUDU are alike, and ignore the dedicated ratio."""
    rule: Literal["target", "ideal"] = "target"
    """Whether PRBs are lent by the target's own inter-slice rule, where that is known."""
    max_move: int = Field(100, ge=1, le=100)
    """Points of percent by which a minimum may move in one step."""
    dedicated: float = Field(0.0, ge=0, le=1)
    """The share of the minimum that stays empty when the slice does not use it."""
    headroom: int = Field(100, ge=0, le=100)
    """Points of percent from the minimum up to the maximum. At 100 the maximum is the slice's cap; 0 is walls."""

    @model_validator(mode="after")
    def _honoured_by_the_target(self) -> Self:
        if self.target in SRSRAN_NAMES and self.dedicated:
            raise ValueError('srsRAN ignores dedicated ratios. Set dedicated = 0, or target = "generic"')
        return self


class Control(Settings):
    """What the controller sees, and when."""

    observations: Literal["full", "standard", "arrived", "delivered"] = "full"
    """"standard" is throughput, PRBs used and delay alone. The last two are the paper's packet counts."""
    reports: Literal["kpm", "websocket", "ideal"] = "kpm"
    """How standard ones come: as `quotas.target` sends them to a RIC, as srsRAN's JSON metrics, or exactly."""
    report_age_s: Lag = 0.0
    """From the end of a step until its report reaches the controller; whole steps."""
    actuation_delay_s: Lag = 0.0
    """From a decision until it takes effect; whole steps."""
    smoothing: float = Field(0.0, ge=0, lt=1)
    """The weight of the previous report in each new one."""
    caps: bool = False
    """Let environments and your own policies set each slice's cap, as well as its floor."""
    guard: bool = True
    """Let `demand-model` hand over to `tuned` on unfamiliar reports, or when it does worse."""


class SlicingEvaluation(Evaluation):
    episodes: int = Field(210, ge=1, le=100_000)
    steps: int = Field(20, ge=1, le=2_000_000)


class SlicingTraining(Training):
    learners: tuple[str, ...] = ("demand-model",)
    """By default `slot-scorer` in an NR cell that lends, unless `[quotas]` or `[control]` is set."""
    steps: int = Field(8000, ge=1, le=300_000)
    """Simulated steps that learners and rules are fitted on."""
    label_blocks: int | None = Field(None, ge=1, le=10_000)
    """Label training steps on a cell of this many PRBs, so that cells of nearby widths can share the labels."""
    learning_rate: float | None = Field(None, gt=0, le=1e6)
    """Adam's first rate: by default 0.01 for the paper's networks and 0.003 for `demand-model`."""


class SlicingScenario(Scenario):
    """One or many cells, each divided among the same slices."""

    problem: Literal["slicing"] = "slicing"
    step_s: Annotated[float, Quantity("time", "100 us", "1 h")] = 1.0
    """The time between decisions."""
    traffic_scale: float = Field(1.0, gt=0, le=1e6)
    objective: Literal["sla", "utility"] = "sla"
    """What rules are tuned for and verdicts rest on: fewer SLA violations, or the paper's utility."""
    reward: Literal["auto", "sla", "clipped", "utility"] = "auto"
    """What the paper's four learners and the environments are paid. "auto" follows the headline metric."""
    own_reward: Name | None = None
    """A reward of your own in its place, by the name that `register_reward` gave it."""
    inter_slice: Literal["lending", "isolated"] = "lending"
    """Whether PRBs that a slice leaves idle go to the others. The paper's cell is isolated by default."""
    borrowing: bool = False
    """The paper's rule: each waiting UE of the most urgent slice takes a PRB from the least urgent one."""
    borrowing_floor: int = Field(1, ge=0, le=10_000)
    """PRBs that each of the lender's waiting UEs keeps."""
    quotas: Quotas | None = None
    cells: int | None = Field(None, ge=1, le=MOST_CELLS)
    """Those that are simulated together, from the first. By default 1, or all of your own sites or gains."""
    cell: Radio = NrCell()
    hot_spots: dict[Name, HotSpot] = Field(default_factory=dict, max_length=100)
    attachment_offsets: dict[int, Annotated[float, Quantity("gain", "-30 dB", "30 dB")]] = Field(default_factory=dict)
    """By cell, from 1: what a UE adds to its gain when it chooses a cell."""
    control: Control = Control()
    slices: dict[Name, Slice] = Field(min_length=1, max_length=MOST_SLICES)
    evaluation: SlicingEvaluation = SlicingEvaluation()
    training: SlicingTraining = SlicingTraining()

    @model_validator(mode="before")
    @classmethod
    def _walls_for_the_paper(cls, table: Any) -> Any:
        cell = table.get("cell") if isinstance(table, dict) else None
        walled = isinstance(cell, dict) and cell.get("model") == "paper" and not table.get("quotas")
        return {"inter_slice": "isolated"} | table if walled else table

    @model_validator(mode="before")
    @classmethod
    def _fewer_episodes_for_many_cells(cls, table: Any) -> Any:
        cells, size = (table.get("cells"), table.get("evaluation", {})) if isinstance(table, dict) else (None, None)
        if isinstance(cells, int) and cells > 1 and isinstance(size, dict):
            return table | {
                "evaluation": {"episodes": max(SlicingEvaluation().episodes // cells, _LEAST_EPISODES)} | size
            }
        return table

    @model_validator(mode="after")
    def _scorer_where_quotas_cannot_win(self) -> Self:
        lends = self.lends and isinstance(self.cell, NrCell) and self.objective == "sla"
        if lends and not self.quotas and self.control == Control() and "learners" not in self.training.model_fields_set:
            object.__setattr__(self, "training", self.training.model_copy(update={"learners": ("slot-scorer",)}))
        return self

    @field_validator("slices", mode="before")
    @classmethod
    def _one_slice_for_each_direction(cls, slices: Any) -> Any:
        halves = {}
        for name, table in slices.items() if isinstance(slices, dict) else ():
            keys = table.get("uplink") if isinstance(table, dict) else None
            if not isinstance(keys, dict):
                halves[name] = table
                continue
            if f"{name}-up" in slices or "direction" in table or "direction" in keys:
                raise ValueError(f"{name}.uplink makes the slice {name}-up. Give no direction, and no such slice")
            halves[name] = down = {key: value for key, value in table.items() if key != "uplink"}
            same = {
                key: down[key] | own
                for key, own in keys.items()
                if isinstance(own, dict) and isinstance(down.get(key), dict) and "model" not in own
            }
            halves[f"{name}-up"] = down | keys | same | {"direction": "uplink"}
        return halves or slices

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        mistakes = timing_mistakes(self) or [*self._timing_mistakes(), *self._size_mistakes()]
        if self.borrowing and self.quotas:
            mistakes.append("borrowing and [quotas] are two sharing rules. Keep one")
        if isinstance(self.cell, PaperCell) and any(each.channel for each in self.slices.values()):
            mistakes.append('a channel log needs an NR link. Set cell.model = "nr"')
        if isinstance(self.cell, PaperCell) and (self.cells or 1) > 1:
            mistakes.append('the paper\'s cell has no neighbours. Set cell.model = "nr", or leave cells out')
        if self.control.reports == "websocket" and not (self.on_srsran and self.control.observations == "standard"):
            mistakes.append('control.reports = "websocket" needs quotas.target = "srsran" and standard observations')
        plain = isinstance(self.cell, NrCell) and self.cell.subband_count == 1 and not self.cell.mini_slot_symbols
        if not plain and (self.measures_ues or (self.on_srsran and self.quotas and self.quotas.rule == "target")):
            mistakes.append('this quotas.target needs a wideband NR cell with no mini-slots. Set it to "generic"')
        if sum(each.share for each in self.hot_spots.values()) > 1 + 1e-9:
            mistakes.append("the hot spots' shares add up to over 1. Lower them")
        if mistakes:
            raise ValueError(". Also, ".join(mistakes))
        return self

    def _timing_mistakes(self) -> list[str]:
        slot = f"{self.cell.slot_s * 1e3:g} ms"
        mistakes, slots = [], round(self.step_s / self.cell.slot_s)
        if not math.isclose(self.step_s, slots * self.cell.slot_s) or self.step_slots > MOST_SLOTS_PER_STEP:
            mistakes.append(f"step must be 1 to {MOST_SLOTS_PER_STEP // self.cell.frame.parts} whole slots of {slot}")
        for key, lag_s in (
            ("report_age", self.control.report_age_s),
            ("actuation_delay", self.control.actuation_delay_s),
        ):
            if not math.isclose(lag_s, self.steps_in(lag_s) * self.step_s) or self.steps_in(lag_s) > _MOST_DELAY_STEPS:
                mistakes.append(f"control.{key} must be 0 to {_MOST_DELAY_STEPS} whole steps of {self.step_s:g} s")
        return mistakes

    def _size_mistakes(self) -> list[str]:
        mistakes, users = [], self.ue_count
        if users > MOST_UES or users * self.step_slots > MOST_UE_SLOTS_PER_STEP:
            mistakes.append(
                f"{users} UEs in steps of {self.step_slots} slots is over the limit ({MOST_UES} UEs, "
                f"{MOST_UE_SLOTS_PER_STEP:.0e} UE-slots). Lower the slices' users, or step"
            )
        drawn = [
            each for each in self.slices.values() if isinstance(each.traffic, Drawn) and not lacks_rate(each.traffic)
        ]
        mistakes += self._load_mistakes(drawn, self.cells or 1)
        if (labelled := self.training.label_blocks) and not self.least_prbs <= labelled <= self.cell.most_prbs:
            mistakes.append(f"training.label_blocks must be {self.least_prbs} to {self.cell.most_prbs} here")
        stated = max(sum(each.min_share or 0 for each in self.slices.values() if each.uplink == up) for up in (0, 1))
        if stated > 1 + 1e-9:
            mistakes.append(f"the slices' min_share add up to {stated:g}. Lower them to 1 in all")
        elif len(self.slices) > self.cell.total_prbs:
            mistakes.append(f"{self.cell.total_prbs} PRBs cannot give each slice one. Raise cell.bandwidth")
        elif not any(each.guaranteed_rate_bps for each in self.slices.values()):
            mistakes += self.floor_mistakes()
        return mistakes

    def floor_mistakes(self) -> list[str]:
        """Why the floors do not fit in the cell, if they do not. A guaranteed rate may need a channel log read."""
        least, unit = self.shares.least, "%" if self.quotas else " PRBs"
        listed = ", ".join(f"{name} {share}{unit}" for name, share in zip(self.slices, least, strict=True))
        if not self.shares.fits(least):
            return [
                f"the floors ({listed}) do not fit in {self.cell.total_prbs} PRBs. Lower them, or raise cell.bandwidth"
            ]
        if not self.lends and any(
            floor == 0 and each.min_share != 0 for floor, each in zip(least, self.slices.values(), strict=True)
        ):
            return [f"the floors ({listed}) leave a slice no PRB behind its wall. Lower them, or raise cell.bandwidth"]
        over = [
            name for (name, each), floor, cap in zip(self.slices.items(), least, self.caps, strict=True) if floor > cap
        ]
        return [f"slices.{name}.guaranteed_rate needs more than its max_share. Raise that" for name in over]

    def _load_mistakes(self, slices: Iterable[Slice], cells: int) -> list[str]:
        packets = cells * sum(each.load[0] * each.flood for each in slices) * self.traffic_scale * self.step_s
        advice = "Lower traffic_scale, the slices' rates, or step"
        over = f"{packets:.2g} packets a step is over the limit of {MOST_PACKETS_PER_STEP:,}. {advice}"
        return [over] if packets > MOST_PACKETS_PER_STEP else []

    def mistakes_with_files(self) -> list[str]:
        mistakes = []
        for name, each in self.slices.items():
            try:
                _ = each.offered, find_scheduler(each.scheduler)
            except InputError as error:
                mistakes.append(f"slices.{name}: {error}")
        measured = [each for each in self.slices.values() if not isinstance(each.traffic, OwnTraffic)]
        if mistakes := mistakes or [f"{mistake}." for mistake in self._network_mistakes()]:
            return mistakes
        return [f"{mistake}." for mistake in self._load_mistakes(measured, self.cell_count) + self.floor_mistakes()]

    def _network_mistakes(self) -> list[str]:
        cells, own = self.cell_count, isinstance(self.cell, NrCell) and self.cell.own_cells
        if own and cells > own:
            return [f"cells is {cells}, but the sites or gains serve UEs in only {own}. Lower it, or leave it out"]
        if cells > MOST_CELLS or cells * self.ue_count > MOST_NETWORK_UES:
            limit = f"{MOST_CELLS:,} cells, {MOST_NETWORK_UES:,} UEs"
            return [f"{cells} cells of {self.ue_count} UEs is over the limit ({limit}). Lower cells, or the users"]
        if cells * self.step_slots * (self.ue_count + 64 * len(self.slices)) > 8 * MOST_UE_SLOTS_PER_STEP:
            return [f"steps of {self.step_slots} slots are too long for {cells} cells. Lower step, or cells"]
        if cells == 1 and (self.hot_spots or self.attachment_offsets):
            return ["hot spots and attachment offsets move UEs between cells. Set cells, such as cells = 21"]
        if self.hot_spots and isinstance(self.cell, NrCell) and self.cell.gains:
            return ["a table of gains cannot place a hot spot. Repeat the rows of its locations instead"]
        strays = [number for number in self.attachment_offsets if not 1 <= number <= cells]
        return [f"attachment_offsets has no cell {number}. Give 1 to {cells}" for number in strays]

    @property
    def cell_count(self) -> int:
        """`cells`, with its default. It reads any file of sites or gains."""
        return _cell_count(self)

    @property
    def layout(self) -> Layout:
        """Where UEs are dropped."""
        return _layout(self)

    def own_names(self) -> list[tuple[str, str]]:
        """See `plugins.own_names`."""
        return [("reward", self.own_reward)] if self.own_reward else []

    @property
    def ue_count(self) -> int:
        """UEs in all slices of an average cell."""
        return sum(each.users for each in self.slices.values())

    @property
    def packets_per_step(self) -> float:
        """The mean, over all slices of a cell. It reads any packet traces."""
        per_second = sum(each.load[0] for each in self.slices.values())
        return per_second * self.traffic_scale * self.step_s

    @property
    @derived
    def step_slots(self) -> int:
        """Slots, or mini-slots, in a step."""
        return round(self.step_s / self.cell.tti_s)

    @property
    @derived
    def settling_steps(self) -> int:
        """Unscored steps after the first decision. Without them, queues that start empty would hide an overload."""
        longest_s = max((each.deadline_s for each in self.slices.values() if each.has_deadline), default=0.0)
        return min(math.floor(SETTLING_DEADLINES * longest_s / self.step_s + 1e-9), _MOST_SETTLING_STEPS)

    @property
    def has_sla(self) -> bool:
        """Whether any slice has a target to meet."""
        return any(each.judged for each in self.slices.values())

    @property
    @derived
    def exempts(self) -> bool:
        """Whether the SLA leaves out any packets: those at the worst locations, of best effort, or of a flood."""
        return any(each.coverage < 1 or each.best_effort or each.flood > 1 for each in self.slices.values())

    @property
    def least_prbs(self) -> int:
        """The narrowest cell that gives each slice a PRB. With quotas, an equal whole percent must come to one."""
        return math.ceil(100 / (100 // len(self.slices))) if self.quotas else len(self.slices)

    def steps_in(self, duration_s: float) -> int:
        """A duration in whole steps."""
        return round(duration_s / self.step_s)

    def timing(self, of: Slice) -> Timing:
        """How a slice meets the frame."""
        return Timing(self.cell, of)

    def deadline_slots(self, of: Slice) -> int:
        """See `Timing`."""
        return self.timing(of).deadline_slots

    def bler_target(self, of: Slice) -> float:
        """See `Timing`."""
        return self.timing(of).bler_target

    @property
    def share_prbs(self) -> Ints:
        """The PRBs that each size of share gives. Quotas are in percent, rounded down as gNBs do."""
        blocks = self.cell.total_prbs
        return np.arange(101) * blocks // 100 if self.quotas else np.arange(blocks + 1)

    @property
    def shares(self) -> Shares:
        """Each slice's minimum quota, in PRBs or, with `[quotas]`, in percent. None is under its stated floor."""
        return _shares(self)

    @property
    def caps(self) -> Ints:
        """Each slice's `max_share` in the same unit. It is at least a PRB."""
        total = len(self.share_prbs) - 1
        caps = np.array([math.floor(each.max_share * total + 1e-9) for each in self.slices.values()])
        return np.asarray(np.maximum(caps, np.searchsorted(self.share_prbs, 1)))

    @property
    def isolated(self) -> bool:
        """Whether no slice's traffic can affect another, so that each can be replayed alone."""
        walls = self.inter_slice == "isolated" or bool(self.quotas and not self.quotas.headroom)
        return walls and not self.borrowing

    @property
    def lends(self) -> bool:
        """Whether idle PRBs go to the slices that need them."""
        return not (self.isolated or self.borrowing)

    @property
    def on_srsran(self) -> bool:
        """Whether its quotas are for srsRAN or OCUDU."""
        return bool(self.quotas and self.quotas.target in SRSRAN_NAMES)

    @property
    def takes_turns(self) -> bool:
        """Whether slices share by `ran.turns`. A policy that brings sub-bands has changed the gNB, and does not."""
        wideband = isinstance(self.cell, NrCell) and self.cell.subband_count == 1
        return bool(self.on_srsran and wideband and self.quotas and self.quotas.rule == "target")

    @property
    def measures_ues(self) -> bool:
        """Whether reports are formed UE by UE, as a real stack forms them."""
        real = bool(self.quotas and self.quotas.target != "generic")
        return real and self.control.observations == "standard" and self.control.reports != "ideal"

    def capped_by_minimum(self, each: Slice) -> bool:
        """Whether a slice so often has one waiting UE that it may do better with no minimum; see `ran.turns`."""
        return self.takes_turns and self.lends and each.users <= _FEW_UES


@derived
def _cell_count(scenario: SlicingScenario) -> int:
    return scenario.cells or (isinstance(scenario.cell, NrCell) and scenario.cell.own_cells) or 1


@derived
def _layout(scenario: SlicingScenario) -> Layout:
    cell = scenario.cell
    return cell.layout(cell.carrier_hz, scenario.cell_count) if isinstance(cell, NrCell) else cast(Layout, cell)


@derived
def _shares(scenario: SlicingScenario) -> Shares:
    share_prbs, total = scenario.share_prbs, len(scenario.share_prbs) - 1
    one_prb = int(np.searchsorted(share_prbs, 1))

    def floor_of(each: Slice) -> int:
        if not each.guaranteed_rate_bps:
            return math.floor((each.min_share or 0) * total + 1e-9)
        prbs = prbs_for_rate(scenario, each, each.guaranteed_rate_bps)
        return int(np.searchsorted(share_prbs, prbs)) if scenario.quotas else prbs

    least = np.array([floor_of(each) for each in scenario.slices.values()])
    # Where there is room, a slice has at least a PRB, unless it asks for none or can live on what the others lend.
    needs_one = [
        each.min_share != 0
        and (each.has_floor or (each.judged and not scenario.capped_by_minimum(each)) or not scenario.lends)
        for each in scenario.slices.values()
    ]
    raised = np.maximum(least, one_prb * np.array(needs_one))
    ways = np.array([each.uplink for each in scenario.slices.values()])
    pools = (np.flatnonzero(~ways), np.flatnonzero(ways)) if 0 < ways.sum() < len(ways) else ()
    shares = Shares(tuple(scenario.slices), total, least, scenario.caps, pools=pools)
    least = np.where(shares.sums(raised) <= total, raised, least)
    most = np.maximum(np.minimum(scenario.caps, total - shares.sums(least) + least), least)
    return dataclasses.replace(shares, least=least, most=most)
