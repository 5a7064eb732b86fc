"""The keys of a slicing scenario."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from bandwise.contract.actions import Shares
from bandwise.contract.problem import SETTLING_DEADLINES
from bandwise.contract.scenario import Evaluation, Scenario, Training
from bandwise.core.arrays import Ints
from bandwise.core.errors import InputError, suggest
from bandwise.core.settings import Name, Quantity, Settings
from bandwise.problems.slicing.radios import NrCell, PaperCell, Radio
from bandwise.ran.schedulers import SCHEDULERS, find_scheduler
from bandwise.traffic.channel import ChannelLog
from bandwise.traffic.models import ONE_PACE, Drawn, FullBuffer, Poisson, Traffic, lacks_rate, mean_load
from bandwise.traffic.own import OwnTraffic
from bandwise.traffic.profiles import MeasuredProfile, Profile

MOST_SLICES = 32
MOST_UES = 100_000
MOST_SLOTS_PER_STEP = 200_000
MOST_UE_SLOTS_PER_STEP = 10**9
MOST_PACKETS_PER_STEP = 20_000_000
_MOST_DELAY_STEPS = 100
_MOST_SETTLING_STEPS = 10_000

Lag = Annotated[float, Quantity("time", "0 s", "1 h")]


class Slice(Settings):
    """One service: its UEs, their traffic, and what is promised to them."""

    users: int = Field(ge=1, le=MOST_UES)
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
    """A built-in one, or the name of a function with `@bandwise.scheduler`. For a full buffer, "proportional-fair"."""
    priority: float = Field(1.0, gt=0, le=1000)
    """The weight of its QoE in the utility, and of its target when not all can be met."""
    max_share: float = Field(1.0, gt=0, le=1)
    speed_mps: Annotated[float, Quantity("speed", "0 km/h", "500 km/h")] = 5 / 6
    block_error_target: float | None = Field(None, ge=1e-6, le=0.5)
    """10% by default, or 0.1% if the deadline leaves no time to retransmit."""

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_a_full_buffer(cls, table: Any) -> Any:
        traffic = table.get("traffic") if isinstance(table, dict) else None
        is_full = isinstance(traffic, dict) and traffic.get("model") == "full-buffer"
        return {"deadline": "100 s", "scheduler": "proportional-fair"} | table if is_full else table

    @field_validator("scheduler")
    @classmethod
    def _could_name_a_scheduler(cls, name: str) -> str:
        if name not in SCHEDULERS and not name.isidentifier():
            raise ValueError(f"is not known. {suggest(name, SCHEDULERS)}")
        return name

    @model_validator(mode="after")
    def _has_a_rate(self) -> Self:
        if self.full_buffer and (self.profile or self.min_rate_bps):
            raise ValueError("a full buffer has no packets for profile or min_rate to act on. Leave those out")
        if lacks_rate(self.traffic) and not isinstance(self.profile, MeasuredProfile):
            raise ValueError(f"traffic has no rate. In traffic, {ONE_PACE}; or give a measured profile with a unit")
        return self

    def own_names(self) -> list[tuple[str, str]]:
        """See `catalog.own_code`."""
        return [] if self.scheduler in SCHEDULERS else [("scheduler", self.scheduler)]

    @property
    def full_buffer(self) -> bool:
        """Whether its UEs always have data."""
        return isinstance(self.traffic, FullBuffer)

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

    target: Literal["generic", "srsran"] = "generic"
    """The gNB that will apply them. srsRAN ignores the dedicated ratio."""
    dedicated: float = Field(0.0, ge=0, le=1)
    """The share of the minimum that stays empty when the slice does not use it."""
    headroom: int = Field(10, ge=0, le=100)
    """Points of percent from the minimum up to the maximum. 0 isolates the slices."""

    @model_validator(mode="after")
    def _honoured_by_the_target(self) -> Self:
        if self.target == "srsran" and self.dedicated:
            raise ValueError('srsRAN ignores dedicated ratios. Set dedicated = 0, or target = "generic"')
        return self


class Control(Settings):
    """What the controller sees, and when."""

    observations: Literal["full", "standard", "arrived", "delivered"] = "full"
    """"standard" is throughput, PRBs used and delay alone. The last two are the paper's packet counts."""
    report_age_s: Lag = 0.0
    """From the end of a step until its report reaches the controller; whole steps."""
    actuation_delay_s: Lag = 0.0
    """From a decision until it takes effect; whole steps."""
    smoothing: float = Field(0.0, ge=0, lt=1)
    """The weight of the previous report in each new one."""
    guard: bool = True
    """Let `demand-model` hand over to `tuned` on unfamiliar reports, or when it does worse."""


class SlicingEvaluation(Evaluation):
    episodes: int = Field(210, ge=1, le=100_000)
    steps: int = Field(20, ge=1, le=2_000_000)


class SlicingTraining(Training):
    learners: tuple[str, ...] = ("demand-model",)
    steps: int = Field(8000, ge=1, le=300_000)
    """Simulated steps that learners and rules are fitted on."""
    label_blocks: int | None = Field(None, ge=1, le=10_000)
    """Label training steps on a cell of this many PRBs, so that cells of nearby widths can share the labels."""
    learning_rate: float | None = Field(None, gt=0, le=1e6)
    """Adam's first rate: by default 0.01 for the paper's networks and 0.003 for `demand-model`."""


class SlicingScenario(Scenario):
    """One cell, divided among slices."""

    problem: Literal["slicing"] = "slicing"
    step_s: Annotated[float, Quantity("time", "100 us", "1 h")] = 1.0
    """The time between decisions."""
    traffic_scale: float = Field(1.0, gt=0, le=1e6)
    objective: Literal["sla", "utility"] = "sla"
    """What rules are tuned for and verdicts rest on: fewer SLA violations, or the paper's utility."""
    reward: Literal["sla", "clipped", "utility"] = "sla"
    """What the paper's four learners and the environments are paid."""
    own_reward: Name | None = None
    """A reward of your own in its place, by the name that `register_reward` gave it."""
    borrowing: bool = False
    """The paper's rule: each waiting UE of the most urgent slice takes a PRB from the least urgent one."""
    borrowing_floor: int = Field(1, ge=0, le=10_000)
    """PRBs that each of the lender's waiting UEs keeps."""
    quotas: Quotas | None = None
    cell: Radio = NrCell()
    control: Control = Control()
    slices: dict[Name, Slice] = Field(min_length=1, max_length=MOST_SLICES)
    evaluation: SlicingEvaluation = SlicingEvaluation()
    training: SlicingTraining = SlicingTraining()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        mistakes = [*self._timing_mistakes(), *self._size_mistakes()]
        if self.borrowing and self.quotas:
            mistakes.append("borrowing and [quotas] are two sharing rules. Keep one")
        if isinstance(self.cell, PaperCell) and any(each.channel for each in self.slices.values()):
            mistakes.append('a channel log needs an NR link. Set cell.model = "nr"')
        if mistakes:
            raise ValueError(". Also, ".join(mistakes))
        return self

    def _timing_mistakes(self) -> list[str]:
        slot = f"{self.cell.slot_s * 1e3:g} ms"
        mistakes = [
            f"slices.{name}.deadline is under one slot. Give at least {slot}"
            for name, each in self.slices.items()
            if self.deadline_slots(each) < 1
        ]
        if not math.isclose(self.step_s, self.step_slots * self.cell.slot_s) or self.step_slots > MOST_SLOTS_PER_STEP:
            mistakes.append(f"step must be 1 to {MOST_SLOTS_PER_STEP} whole slots of {slot}")
        for key, lag_s in (
            ("report_age", self.control.report_age_s),
            ("actuation_delay", self.control.actuation_delay_s),
        ):
            if not math.isclose(lag_s, self.steps_in(lag_s) * self.step_s) or self.steps_in(lag_s) > _MOST_DELAY_STEPS:
                mistakes.append(f"control.{key} must be 0 to {_MOST_DELAY_STEPS} whole steps of {self.step_s:g} s")
        return mistakes

    def _size_mistakes(self) -> list[str]:
        mistakes, users, shares = [], self.ue_count, self.shares
        if users > MOST_UES or users * self.step_slots > MOST_UE_SLOTS_PER_STEP:
            mistakes.append(
                f"{users} UEs in steps of {self.step_slots} slots is over the limit ({MOST_UES} UEs, "
                f"{MOST_UE_SLOTS_PER_STEP:.0e} UE-slots). Lower the slices' users, or step"
            )
        drawn = [
            each for each in self.slices.values() if isinstance(each.traffic, Drawn) and not lacks_rate(each.traffic)
        ]
        mistakes += self._load_mistakes(drawn)
        if (labelled := self.training.label_blocks) and not self.least_prbs <= labelled <= self.cell.most_prbs:
            mistakes.append(f"training.label_blocks must be {self.least_prbs} to {self.cell.most_prbs} here")
        if len(self.slices) > self.cell.total_prbs or shares.least.sum() > shares.total:
            mistakes.append(f"{self.cell.total_prbs} PRBs cannot give each slice one. Raise cell.bandwidth")
        return mistakes

    def _load_mistakes(self, slices: Iterable[Slice]) -> list[str]:
        packets = sum(mean_load(each.offered, each.users)[0] for each in slices) * self.traffic_scale * self.step_s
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
        return mistakes or [f"{mistake}." for mistake in self._load_mistakes(measured)]

    def own_names(self) -> list[tuple[str, str]]:
        """See `catalog.own_code`."""
        return [("reward", self.own_reward)] if self.own_reward else []

    @property
    def ue_count(self) -> int:
        """UEs in all slices."""
        return sum(each.users for each in self.slices.values())

    @property
    def packets_per_step(self) -> float:
        """The mean, over all slices. It reads any packet traces."""
        per_second = sum(mean_load(each.offered, each.users)[0] for each in self.slices.values())
        return per_second * self.traffic_scale * self.step_s

    @property
    def step_slots(self) -> int:
        """Slots in a step."""
        return round(self.step_s / self.cell.slot_s)

    @property
    def settling_steps(self) -> int:
        """Unscored steps after the first decision. Without them, queues that start empty would hide an overload."""
        longest_s = max((each.deadline_s for each in self.slices.values() if not each.full_buffer), default=0.0)
        return min(math.floor(SETTLING_DEADLINES * longest_s / self.step_s + 1e-9), _MOST_SETTLING_STEPS)

    @property
    def has_sla(self) -> bool:
        """Whether any slice has packets, and so deadlines to meet."""
        return not all(each.full_buffer for each in self.slices.values())

    @property
    def exempts(self) -> bool:
        """Whether the SLA leaves out the worst locations of any slice."""
        return any(each.coverage < 1 for each in self.slices.values())

    @property
    def least_prbs(self) -> int:
        """The narrowest cell that gives each slice a PRB. With quotas, an equal whole percent must come to one."""
        return math.ceil(100 / (100 // len(self.slices))) if self.quotas else len(self.slices)

    def steps_in(self, duration_s: float) -> int:
        """A duration in whole steps."""
        return round(duration_s / self.step_s)

    def deadline_slots(self, of: Slice) -> int:
        """The most slots that a packet may take, its first included."""
        return math.floor(of.deadline_s / self.cell.slot_s + 1e-9)

    @property
    def share_prbs(self) -> Ints:
        """The PRBs that each size of share gives. Quotas are in percent, rounded down as gNBs do."""
        blocks = self.cell.total_prbs
        return np.arange(101) * blocks // 100 if self.quotas else np.arange(blocks + 1)

    @property
    def shares(self) -> Shares:
        """The action: at least one PRB for each slice, in PRBs or, with quotas, in percent."""
        total = len(self.share_prbs) - 1
        least = np.full(len(self.slices), np.searchsorted(self.share_prbs, 1))
        most = np.array([math.floor(each.max_share * total + 1e-9) for each in self.slices.values()])
        return Shares(tuple(self.slices), total, least, np.maximum(np.minimum(most, total - least[1:].sum()), least))

    @property
    def caps_percent(self) -> Ints:
        """Each slice's `max_share` in whole percent."""
        return np.array([int(100 * each.max_share + 1e-9) for each in self.slices.values()])

    @property
    def isolated(self) -> bool:
        """Whether no slice's traffic can affect another, so that each can be replayed alone."""
        return not self.borrowing and not (self.quotas and self.quotas.headroom)
