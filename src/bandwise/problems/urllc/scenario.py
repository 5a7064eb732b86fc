"""The URLLC scenario: three pools, the packets that ask for them, and how schedulers are trained and tested."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    SerializerFunctionWrapHandler,
    ValidatorFunctionWrapHandler,
    WrapSerializer,
    WrapValidator,
    model_validator,
)

from bandwise.contract.scenario import Evaluation, Scenario, Training
from bandwise.core.settings import Quantity, Settings
from bandwise.traffic.replay import PacketTrace

EXITS = 4
LONGEST_PACKET = 4000
WIDEST_WINDOW = 256
MOST_ARRIVALS_PER_STEP = 1000
POOL_PRESETS = {"default": (12, 12, 100), "tight": (10, 10, 40), "wide": (520, 520, 4333)}


def _or_word(word: str, meaning: float) -> tuple[object, ...]:
    """Let files write `word` for a number outside the setting's range."""

    def read(value: object, handler: ValidatorFunctionWrapHandler) -> Any:
        if str(value).lower() == word:
            return meaning
        if isinstance(value, str) and value.isalpha():
            raise ValueError(f'is not a value that this key takes. The only word that it knows is "{word}".')
        return handler(value)

    def write(value: object, handler: SerializerFunctionWrapHandler) -> Any:
        return word if value == meaning else handler(value)

    return WrapValidator(read), WrapSerializer(write), Field(json_schema_extra={"x-word": [word, meaning]})


def _rising(ends: tuple[int, int]) -> tuple[int, int]:
    if ends[0] > ends[1]:
        raise ValueError("is backwards. Give the least value first, such as [2, 20].")
    return ends


_Steps = Annotated[int, Field(ge=1, le=LONGEST_PACKET)]
_Units = Annotated[int, Field(ge=1, le=100_000)]
_StepRange = Annotated[tuple[_Steps, _Steps], AfterValidator(_rising)]
_UnitRange = Annotated[tuple[_Units, _Units], AfterValidator(_rising)]
_Duration = Annotated[float, Quantity("time", "1 ns", "10 s")]


class Pools(Settings):
    """The gNB's resources. `pools = "tight"` and `pools = "wide"` name other sizes."""

    unlicensed: int = Field(12, ge=0, le=100_000)
    """PRBs in the unlicensed band."""
    licensed: int = Field(12, ge=1, le=100_000)
    """PRBs in the licensed band."""
    power: int = Field(100, ge=1, le=100_000)
    """Units of transmit power, shared by both bands."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if value not in POOL_PRESETS:
            raise ValueError(f"is not a known set of pools. Choose from: {', '.join(POOL_PRESETS)}.")
        return dict(zip(cls.model_fields, POOL_PRESETS[value], strict=True))


class Packets(Settings):
    """What packets ask for. Each range is of equally likely whole numbers, ends included."""

    short: _StepRange = (2, 20)
    """Length of a short packet, in steps. Results count any packet up to this range's end as short."""
    long: _StepRange = (20, 40)
    """Length of a long packet, in steps."""
    short_share: float = Field(0.8, ge=0, le=1)
    width: _UnitRange = (2, 10)
    """PRBs, all in one band."""
    power: _UnitRange = (10, 40)
    """Units of power."""
    swap_share: float = Field(0.0, ge=0, le=1)
    """The share of packets whose width and power change places, as DeepRM's jobs do."""
    arrivals: Literal["poisson", "bernoulli"] = "poisson"
    """Any number of packets a step, or at most one and none in the first step."""

    @property
    def most_a_step(self) -> int:
        """The highest mean rate of arrivals."""
        return 1 if self.arrivals == "bernoulli" else MOST_ARRIVALS_PER_STEP

    @property
    def mean_length(self) -> float:
        """In steps."""
        return (self.short_share * sum(self.short) + (1 - self.short_share) * sum(self.long)) / 2

    def demands(self) -> list[tuple[float, tuple[int, int], tuple[int, int]]]:
        """The share, width range and power range of the packets that are not swapped, and of those that are."""
        kinds = [(1 - self.swap_share, self.width, self.power), (self.swap_share, self.power, self.width)]
        return [kind for kind in kinds if kind[0] > 0]

    @property
    def mean_width(self) -> float:
        """In PRBs."""
        return sum(share * sum(width) / 2 for share, width, _ in self.demands())

    @property
    def mean_power(self) -> float:
        """In power units."""
        return sum(share * sum(power) / 2 for share, _, power in self.demands())

    @property
    def least_width(self) -> int:
        """In PRBs."""
        return min(width[0] for _, width, _ in self.demands())

    @property
    def most_width(self) -> int:
        """In PRBs."""
        return max(width[1] for _, width, _ in self.demands())

    @property
    def most_power(self) -> int:
        """In power units."""
        return max(power[1] for _, _, power in self.demands())


class UrllcTrace(PacketTrace):
    """Measured packets in place of drawn ones. A packet lasts as many steps as its bits need at its drawn width."""

    model: Literal["trace"] = "trace"
    block_size_bits: Annotated[float, Quantity("size", "1 bit", "1 MB")] = 168.0
    """What one PRB carries in one step: by default 12 subcarriers x 7 symbols x 2 bits."""
    pace: Literal["load", "measured"] = "load"
    """Speed the trace up or down until its mean is `load`, or keep its own times and ignore `load`."""


class Background(Settings):
    """Other systems' traffic in the unlicensed band. It starts and stops at random, and interrupts no packet."""

    share: float = Field(0.0, ge=0, le=1)
    """The share of the time for which it is on."""
    hold_s: _Duration = 500e-6
    """The mean time for which it stays on."""
    band_share: float = Field(1.0, gt=0, le=1)
    """The share of the band that it takes while it is on."""


class Decisions(Settings):
    """How the choice is put to a policy. The paper as printed has order = "age" and masked = false."""

    order: Literal["length", "age"] = "length"
    """The order of the window's slots, for `multipath`, Gymnasium and your own policies."""
    masked: bool = True
    """Hide the choices that do not fit from those same policies. If false, such a choice ends the step."""
    may_wait: bool = True
    """Let any policy hold back a packet that fits."""
    ties: Literal["oldest", "slot"] = "oldest"
    """Which packet `sff`, `least-slack` and `tetris` favour in a tie. In DeepRM, a packet keeps the first free slot."""


class Exits(Settings):
    """The early exits of `multipath`. Costs come from this table and never from the clock, so that runs repeat."""

    layer_costs_s: tuple[_Duration, _Duration, _Duration, _Duration] = (0.6e-6, 0.3e-6, 0.3e-6, 0.3e-6)
    """The time that each hidden layer takes. An exit costs the sum of the layers up to it."""
    slowness: float = Field(1.0, gt=0, le=1e6)
    """Multiplies every cost, to stand for a slower processor."""
    only: int = Field(0, ge=0, le=EXITS)
    """Always leave by this exit, counted from 1. With 0, the most urgent packet's slack decides."""


class UrllcEvaluation(Evaluation):
    """The size of a comparison."""

    episodes: int = Field(20, ge=1, le=1_000_000)
    """Test episodes, the same ones for every policy."""
    steps: int = Field(50_000, ge=1, le=10**9)
    """Steps in which packets arrive. An episode then runs on until each is sent or dropped."""


class UrllcTraining(Training):
    """How `scorer` and `multipath` are trained, and how `tuned` is searched for."""

    learners: tuple[str, ...] = ("scorer",)
    updates: int = Field(2000, ge=1, le=1_000_000)
    """Gradient steps."""
    traces: int = Field(6, ge=1, le=64)
    """Fresh traces in each update."""
    rollouts: int = Field(4, ge=2, le=64)
    """How often each trace is simulated. The baseline of a rollout is the mean of the others."""
    trace_steps: int = Field(500, ge=1, le=100_000)
    """The most steps of arrivals in a training trace. Shorter test episodes make it that short too."""
    discount: float = Field(1.0, gt=0, le=1)
    """Applies to each clock step. Below 1, a policy gains by postponing costs."""
    learning_rate: Annotated[float, Field(gt=0, le=10), *_or_word("auto", 0)] = 0
    """At the first update; it falls linearly to zero. "auto" is each learner's own."""
    search_rounds: int = Field(20, ge=1, le=10_000)
    """Rounds of the cross-entropy search that fits `tuned`."""


class UrllcScenario(Scenario):
    """One gNB's downlink (Huang, Xie and Cheriet, EURASIP JWCN 2020:250)."""

    problem: Literal["urllc"] = "urllc"
    load: float = Field(0.86, gt=0, le=100)
    """Offered work over capacity, in whichever of spectrum and power is scarcer."""
    deadline_s: Annotated[_Duration, *_or_word("none", math.inf)] = 1e-3
    """A packet that can no longer end in time is dropped. With "none", nothing is."""
    window: Annotated[int, Field(ge=1, le=WIDEST_WINDOW), *_or_word("all", 0)] = 0
    """How many of the oldest waiting packets a policy sees. "all" is the whole queue, up to 256 packets."""
    objective: Literal["auto", "slowdown", "delay", "loss"] = "auto"
    """What fitting lowers. "auto" is loss where there is a deadline, and otherwise slowdown."""
    step_s: Annotated[float, Quantity("time", "100 ns", "1 s")] = 15.625e-6
    """Seven symbols at a subcarrier spacing of 480 kHz."""
    late_after_s: _Duration = 1e-3
    """A longer delay counts as late. Without a deadline, slack is measured against this."""
    pools: Pools = Pools()
    packets: Packets = Packets()
    trace: UrllcTrace | None = None
    background: Background = Background()
    decisions: Decisions = Decisions()
    exits: Exits = Exits()
    evaluation: UrllcEvaluation = UrllcEvaluation()
    training: UrllcTraining = UrllcTraining()

    @property
    def drops(self) -> bool:
        """Whether there is a deadline. It makes the regime steady: only dropping keeps a queue stable at any load."""
        return math.isfinite(self.deadline_s)

    @property
    def resolved_objective(self) -> Literal["slowdown", "delay", "loss"]:
        """The objective, with "auto" replaced by what it means here."""
        if self.objective != "auto":
            return self.objective
        return "loss" if self.drops else "slowdown"

    def whole_steps(self, duration_s: float) -> int:
        """How many steps end within a duration."""
        return math.floor(duration_s / self.step_s + 1e-9)

    def load_of(self, prb_steps: float, power_steps: float) -> float:
        """The load of traffic that asks for this much of the spectrum and of the power in each step."""
        return max(prb_steps / (self.pools.unlicensed + self.pools.licensed), power_steps / self.pools.power)

    @property
    def drawn_rate(self) -> float:
        """Packets a step, of the generated kind, that make up `load`."""
        packets = self.packets
        return self.load / self.load_of(packets.mean_width, packets.mean_power) / packets.mean_length

    def lasting(self, steps: int) -> Self:
        """The same scenario with episodes of this length."""
        # No other setting is checked against the evaluation, so checking that table alone is enough.
        return self.model_copy(update={"evaluation": UrllcEvaluation(**dict(self.evaluation) | {"steps": steps})})

    @model_validator(mode="after")
    def _every_packet_can_be_sent(self) -> Self:
        widest_band = max(self.pools.licensed, 0 if self.background.share else self.pools.unlicensed)
        if self.packets.most_width > widest_band:
            raise ValueError(
                f"A packet may be {self.packets.most_width} PRBs wide, but no band is sure to have more than "
                f"{widest_band}. Lower packets.width or raise pools.licensed."
            )
        if self.packets.most_power > self.pools.power:
            raise ValueError(
                f"A packet may need {self.packets.most_power} units of power, but there are {self.pools.power}. "
                "Lower packets.power or raise pools.power."
            )
        if self.drops and self.whole_steps(self.deadline_s) < 1:
            raise ValueError("The deadline is shorter than one step. Raise deadline or lower step.")
        return self

    @model_validator(mode="after")
    def _objective_suits_the_regime(self) -> Self:
        if self.resolved_objective == "loss" and not self.drops:
            raise ValueError('Without a deadline nothing is lost. Give a deadline, or set objective = "slowdown".')
        if self.resolved_objective != "loss" and self.drops:
            raise ValueError(
                f"With a deadline, the way to lower {self.resolved_objective} is to lose packets. "
                'Set deadline = "none", or objective = "loss".'
            )
        return self

    @model_validator(mode="after")
    def _arrivals_are_possible(self) -> Self:
        most = self.packets.most_a_step
        if self.trace is None and self.drawn_rate > most:
            raise ValueError(
                f"This load takes {self.drawn_rate:.3g} packets a step, but {self.packets.arrivals} arrivals allow "
                f"{most}. Lower load to {self.load * most / self.drawn_rate:.3g} or less."
            )
        return self
