"""What a sharing scenario file may say. The defaults are those of the `sharing` preset."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator, model_validator

from bandwise.contract.scenario import Evaluation, Scenario, Training
from bandwise.core.arrays import Floats
from bandwise.core.settings import Name, Quantity, Settings
from bandwise.core.units import parse_quantity
from bandwise.phy import layouts
from bandwise.phy.deployment import Deployment
from bandwise.phy.geometry import Torus, as_positions, hexagonal_site_count, hexagonal_sites, wrap_shifts
from bandwise.phy.sites import MOST_SITES, SiteFile, checked_sites
from bandwise.problems.sharing.engine.state import MOST_OPERATORS, SLOTS_PER_STEP
from bandwise.traffic.profiles import MeasuredProfile, Profile

MOST_STEPS = 10**6
_PAPER_CELLS = 7
_WINDOWS = {"episodes": 72, "steps": 25}
_HZ_PER_SUBCHANNEL = 200e3  # 180 kHz, and a tenth of the band for guards
_RINGS = {hexagonal_site_count(rings): rings for rings in range(13)}


def slots(seconds: float) -> int:
    """A time in slots of 1 ms."""
    return round(seconds * SLOTS_PER_STEP)


def _whole_slots(seconds: float) -> float:
    if abs(seconds * SLOTS_PER_STEP - slots(seconds)) > 1e-6:
        raise ValueError("is not a whole number of slots. Give a multiple of 1 ms.")
    return seconds


class Operator(Settings):
    """One operator: its band, its UEs and its traffic."""

    bandwidth_hz: Annotated[float, Quantity("frequency", "200 kHz", "400 MHz")] = 10e6
    """The band it owns. Each 200 kHz holds one sub-channel of 180 kHz."""
    users: int = Field(10, ge=1, le=10_000)
    """UEs in each cell."""
    arrival_rate: float | None = Field(None, ge=0, le=1000)
    """Files a second in each cell, each for a random UE. By default 1, or what a profile with a unit gives."""
    file_size_bits: Annotated[float, Quantity("size", "1 B", "10 GB")] = 8e6
    """The size of a file, or its mean."""
    sizes: Literal["fixed", "exponential"] = "fixed"
    profile: Profile | None = None
    """A load curve that multiplies the arrival rate through the day."""
    lend_cap: float | None = Field(None, ge=0, le=1)
    """The most it lends in any second, as a share of its band in all cells."""
    borrow_cap: float | None = Field(None, ge=0, le=1000)
    """The most it borrows in any second, as a multiple of its band in all cells."""

    @property
    def files_per_s(self) -> float:
        """The mean arrival rate in each cell."""
        if self.arrival_rate is not None:
            return self.arrival_rate
        rate_bps = self.profile.mean_rate_bps() if isinstance(self.profile, MeasuredProfile) else None
        return rate_bps / self.file_size_bits if rate_bps else 1.0

    @property
    def subchannels(self) -> int:
        """The width of its band."""
        return int(self.bandwidth_hz / _HZ_PER_SUBCHANNEL + 1e-9)


class Layout(Settings):
    """Where the sites and the UEs are. All operators share every site."""

    spacing_m: Annotated[float, Quantity("distance", "20 m", "10 km")] = 200.0
    """Between neighbouring sites of the hexagonal grid."""
    wrap_around: bool = False
    """Surround the grid with copies of itself, so that no cell is at an edge."""
    sites: tuple[tuple[float, float], ...] | SiteFile | None = None
    """Your own sites in place of the grid: [east, north] pairs in metres, or a file."""
    site_height_m: Annotated[float, Quantity("distance", "3 m", "150 m")] = 25.0
    speed_mps: Annotated[float, Quantity("speed", "0 km/h", "500 km/h")] = parse_quantity("3 km/h", "speed")
    """Sets how often fading is redrawn, and how fast UEs move if they do."""
    moving: bool = False
    """UEs walk straight lines, and are handed over with their files to the strongest site."""

    @model_validator(mode="after")
    def _usable_sites(self) -> Layout:
        if self.sites is not None and self.wrap_around:
            raise ValueError("Only the hexagonal grid can wrap around. Remove wrap_around or sites.")
        if isinstance(self.sites, tuple):
            checked_sites(np.array(self.sites), "The list of sites")
        return self


class Radio(Settings):
    """The downlink."""

    carrier_hz: Annotated[float, Quantity("frequency", "500 MHz", "100 GHz")] = 4e9
    power_dbm: Annotated[float, Quantity("power", "-30 dBm", "80 dBm")] = 46.0
    """For each 10 MHz in use, so borrowing raises a site's total power."""
    antenna_gain_db: Annotated[float, Quantity("gain", "-20 dB", "40 dB")] = 17.0
    noise_figure_db: Annotated[float, Quantity("gain", "0 dB", "30 dB")] = 9.0
    propagation: Literal["line-of-sight", "non-line-of-sight"] = "line-of-sight"
    """Which urban-macro law of TR 38.901 all links follow."""
    shadowing_db: Annotated[float, Quantity("gain", "0 dB", "15 dB")] = 4.0
    rate: Literal["capped", "shannon", "attenuated"] = "capped"
    """log2(1 + SINR) up to 7.4, the same with no cap, or 0.6 of it up to 4.4 and zero below -10 dB (TR 36.942)."""
    group_size: int = Field(5, ge=1, le=2000)
    """Sub-channels that fade together and are allocated together."""
    interference: Literal["actual", "always"] = "actual"
    """Whether other cells interfere only where they transmit, or everywhere at all times."""
    far_cells: Literal["sampled", "exact"] = "sampled"
    """With over 19 cells, hear those beyond the nearest without fading, and only every 40 ms or so."""


class Signalling(Settings):
    """How a borrower learns that an owner is busy in other cells. Any limit here voids the guarantee."""

    radius_m: Annotated[float, Quantity("distance", "0 m", "1000 km")] | None = None
    """Only sites this near are heard. Left out, all are."""
    delay_s: Annotated[float, Quantity("time", "0 ms", "1 s")] = 0.0

    _slots = field_validator("delay_s")(_whole_slots)


class Proportional(Settings):
    """The `proportional` baseline."""

    period_s: Annotated[float, Quantity("time", "1 ms", "10 s")] = 0.1
    floor: float = Field(0.0, ge=0, le=1)
    """The share of its own band that an operator always keeps."""

    _slots = field_validator("period_s")(_whole_slots)


class SharingEvaluation(Evaluation):
    """The size of a comparison. A step is one second."""

    episodes: int = Field(10, ge=1, le=1_000_000)
    steps: int = Field(200, ge=1, le=MOST_STEPS)
    warm_up: float = Field(0.0, ge=0, le=0.99)
    """The share of each episode, to the nearest hundredth, whose arrivals are not scored."""


class SharingTraining(Training):
    """How the two learners are trained."""

    learners: tuple[str, ...] = ("per-band", "neighbour-aware")
    steps: int = Field(100, ge=1, le=MOST_STEPS)
    """Seconds of traffic in a training episode. `per-band` trains on one."""
    learning_rate: float = Field(1e-3, gt=0, le=1000)
    safe: bool = True
    """`per-band` keeps its own band on, and learns only from slots in which it has data."""
    networks: Literal["per-operator", "per-cell"] = "per-operator"
    """Whether an operator's cells share one `per-band` network."""
    from_scratch: bool = False
    """`per-band` starts every test episode from random weights, not from its trained ones."""
    exchange_load: bool = False
    """`per-band` also sees every operator's UE count and arrival rate."""
    hidden: tuple[Annotated[int, Field(ge=1, le=512)], ...] = Field((50, 50), min_length=1, max_length=4)
    """The hidden layers of `per-band`."""
    replay: int = Field(1500, ge=1, le=20_000)
    batch: int = Field(150, ge=1, le=20_000)
    update_period_s: Annotated[float, Quantity("time", "1 ms", "1 h")] = 0.1
    rounds: int = Field(8, ge=1, le=1000)
    """Rounds of policy iteration for `neighbour-aware`."""

    _slots = field_validator("update_period_s")(_whole_slots)


class SharingScenario(Scenario):
    """Operators on shared sites, each with a band of its own that the others may borrow."""

    problem: Literal["sharing"] = "sharing"
    cells: int = _PAPER_CELLS
    """1, 7, 19, 37, 61, ...: a centre and whole rings. With a deployment, any whole number of sites' sectors."""
    protection: bool | Literal["best-effort"] = True
    """Let learners and your own policies borrow a band only while its owner is idle everywhere.

    "best-effort" applies the same mask where it guarantees nothing.
    """
    scheduler: Literal["oldest-first", "round-robin", "least-remaining"] = "oldest-first"
    decision_period_s: Annotated[float, Quantity("time", "1 ms", "1 s")] = 0.001
    owner_preempts: bool = True
    """A borrower yields, instead of colliding, wherever the owner transmits."""
    deadline_s: Annotated[float, Quantity("time", "1 ms", "60 s")] = 0.5
    """The age at which a file is dropped."""
    traffic_scale: float = Field(1.0, ge=0, le=10**6)
    """Multiplies every arrival rate."""
    operators: dict[Name, Operator] = Field(
        default_factory=lambda: dict.fromkeys("abc", Operator(arrival_rate=1)), min_length=1, max_length=MOST_OPERATORS
    )
    layout: Layout = Layout()
    deployment: Deployment | None = None
    """A slicing scenario's sites, antennas and buildings, in place of `layout`'s and of the path loss in `radio`."""
    radio: Radio = Radio()
    signalling: Signalling = Signalling()
    proportional: Proportional = Proportional()
    evaluation: SharingEvaluation = SharingEvaluation()
    training: SharingTraining = SharingTraining()

    _slots = field_validator("decision_period_s", "deadline_s")(_whole_slots)

    @model_validator(mode="before")
    @classmethod
    def _windows_for_profiles(cls, table: Any) -> Any:
        """A day needs many short episodes, where steady traffic is better served by a few long ones."""
        try:
            if any("profile" in operator for operator in table["operators"].values()):
                return {**table, "evaluation": {**_WINDOWS, **table.get("evaluation", {})}}
        except AttributeError, KeyError, TypeError:
            pass  # the keys' own checks name the mistake
        return table

    @property
    def has_profiles(self) -> bool:
        """Whether any operator's traffic follows the time of day."""
        return any(operator.profile for operator in self.operators.values())

    @model_validator(mode="after")
    def _consistent(self) -> SharingScenario:
        if self.deployment:
            self._check_deployment(self.deployment)
        elif self.cells not in _RINGS:
            raise ValueError(
                f"cells = {self.cells} is not a centre with whole rings. Give one of {', '.join(map(str, _RINGS))}, "
                f"or list up to {MOST_SITES} sites in layout.sites."
            )
        if self.layout.sites is not None and self.cells != _PAPER_CELLS:
            raise ValueError("Both cells and layout.sites say how many cells there are. Remove one.")
        if self.protection is True and (flaw := self.guarantee_flaw()):
            raise ValueError(
                f'Protection cannot be guaranteed with {flaw}. Set protection = "best-effort" to apply the mask '
                "anyway and measure the harm it lets through, or protection = false."
            )
        return self

    def _check_deployment(self, deployment: Deployment) -> None:
        if self.layout.moving or self.layout.sites is not None or self.signalling.radius_m is not None:
            raise ValueError("A deployment cannot go with layout.moving, layout.sites or signalling.radius. Keep one.")
        own = deployment.sites is not None or deployment.gains is not None
        if own and self.cells != _PAPER_CELLS:
            raise ValueError("Both cells and the deployment's own network say how many cells there are. Remove one.")
        if not own and (self.cells % deployment.sector_count or not 1 <= self.cells <= MOST_SITES):
            raise ValueError(
                f"cells = {self.cells} must be whole sites of {deployment.sector_count} sectors, and at most "
                f"{MOST_SITES}. Give a number such as {7 * deployment.sector_count}."
            )

    def deployed(self) -> layouts.Layout:
        """The network of `deployment`."""
        assert self.deployment
        return self.deployment.layout(self.radio.carrier_hz, self.deployment.own_cells or self.cells, alone=True)

    def guarantee_flaw(self) -> str | None:
        """The setting, if there is one, under which the mask no longer proves that no file is harmed."""
        if self.scheduler != "oldest-first":
            return f'scheduler = "{self.scheduler}"'
        if self.signalling.delay_s:
            return "a signalling.delay"
        return None if self.signalling.radius_m is None else "a signalling.radius"

    def sites_m(self) -> Floats:
        """East and north of each site [cell, 2]. A sector stands a little way along its bearing."""
        if self.deployment:
            layout, spacing_m = self.deployed(), self.deployment.usual.site_distance_m
            if self.deployment.gains:
                return spacing_m * as_positions(Torus(self.deployment.own_cells or 1).points)
            ahead = np.nan_to_num(np.exp(1j * np.radians(layout.bearings_deg)))
            return as_positions(layout.points_m + 0.27 * spacing_m * ahead)
        sites = self.layout.sites
        if sites is None:
            return hexagonal_sites(_RINGS[self.cells], self.layout.spacing_m)
        return as_positions(np.array(sites.read().points_m)) if isinstance(sites, SiteFile) else np.array(sites)

    def shifts_m(self) -> Floats:
        """The offset [copy, 2] of the layout itself and of any copies around it."""
        wraps = self.layout.wrap_around and self.deployment is None
        return wrap_shifts(_RINGS[self.cells], self.layout.spacing_m) if wraps else np.zeros((1, 2))
