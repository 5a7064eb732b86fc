"""The two kinds of `[cell]` table: a 5G NR cell, and the slicing paper's."""

import contextlib
import math
import re
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from bandwise.core.arrays import Array, Ints
from bandwise.core.errors import InputError
from bandwise.core.settings import Quantity, Settings, derived
from bandwise.core.units import parse_quantity
from bandwise.phy import nr
from bandwise.phy.deployment import Deployment
from bandwise.phy.layouts import Links
from bandwise.phy.mimo import Layers, layers_of
from bandwise.phy.pathloss import from_db, noise_dbm
from bandwise.phy.scattering import delay_spread_s
from bandwise.ran.frame import SYMBOLS_PER_SLOT, Frame
from bandwise.ran.power_control import PowerControl
from bandwise.ran.state import MOST_SUBBANDS

Width = Annotated[float, Quantity("frequency", "1 kHz", "10 GHz")]
Power = Annotated[float, Quantity("power", "-30 dBm", "80 dBm")]
Gain = Annotated[float, Quantity("gain", "0 dB", "60 dB")]

_PRBS_PER_GRANT, _FEWEST_GRANTS, _MOST_GRANTS = 6, 4, 16
_MOST_PAPER_PRBS = 10_000
_PATTERN = r"^[DSU]*D[DSU]*$"
_PROCESSING_SYMBOLS = 9  # at each end, the 4.5 of a fast UE at 30 kHz (TS 38.214, Table 5.3-2)


class Uplink(Settings):
    """What the uplink has of its own. It has one layer, and is wideband."""

    power_dbm: Power = 23.0
    """A UE's most."""
    p0_dbm: Annotated[float, Quantity("power", "-202 dBm", "24 dBm")] = -80.0
    alpha: float = Field(0.8, ge=0, le=1)
    """The share of its path loss that a UE makes up for."""
    noise_figure_db: Gain = 5.0
    antennas: int = Field(2, ge=1, le=8)
    """That the gNB combines, beyond the gain of its column or beam."""
    elements: int = Field(132, ge=12, le=154)
    request_period_slots: int = Field(20, ge=1, le=640)
    """Between a UE's chances to ask for a grant. It is rounded up to whole TDD patterns."""
    first_grant_bits: Annotated[float, Quantity("size", "3 B", "100 kB")] = 4096.0
    """What a request is answered with."""


class NrCell(Deployment):
    """Each NR cell, and the network that it stands in."""

    model: Literal["nr"] = "nr"
    bandwidth_hz: Width = 20e6
    """A channel width of TS 38.101, or an exact number of PRBs' width."""
    blocks: int | None = Field(None, ge=1, le=nr.MOST_PRBS)
    """PRBs, in place of those that `bandwidth` gives."""
    subcarrier_spacing_hz: Width = 30e3
    carrier_hz: Annotated[float, Quantity("frequency", "500 MHz", "100 GHz")] = 3.5e9
    """At a spacing of 120 kHz it is 28 GHz by default, and the UEs are then in the street."""
    frequency_range: Literal["FR1", "FR2"] | None = None
    """Whose spacings and widths apply. By default, the carrier's."""
    power_dbm: Power | None = None
    """For each sector, over its whole bandwidth."""
    noise_figure_db: Gain | None = None
    neighbour_load: float = Field(0.5, ge=0, le=1)
    """The share of their PRBs that the cells which are not simulated use."""
    bursty_neighbours: bool = True
    """Whether interference changes from slot to slot, as neighbours use a PRB or not, or stays at its mean."""
    layers: int = Field(1, ge=1, le=4)
    """The most spatial layers."""
    ue_antennas: int = Field(2, ge=1, le=8)
    """A UE has at least as many as `layers`."""
    mimo: Literal["adaptive", "fixed"] = "adaptive"
    """"fixed" always sends `layers` ideal layers, and gains nothing by combining antennas."""
    diversity: int | None = Field(None, ge=1, le=64)
    """Independent Rayleigh branches that a link's power is averaged over. By default the radio gives it."""
    delay_spread_s: Annotated[float, Quantity("time", "1 ns", "10 us")] | None = None
    subbands: int | None = Field(None, ge=1, le=MOST_SUBBANDS)
    """Parts of the band that fade apart. 1 is wideband. By default only the policies made for them have more."""
    subband_cqi: bool = True
    """Whether UEs report each sub-band, and schedulers choose among them."""
    elements: int = Field(126, ge=12, le=156)
    """Resource elements of a PRB that carry data in a D slot."""
    pattern: str = Field("D", pattern=_PATTERN, max_length=60)
    """The TDD pattern, such as "DDDSU"."""
    special_symbols: int = Field(10, ge=0, le=13)
    """Downlink symbols in an S slot."""
    cqi_period_slots: int = Field(10, ge=1, le=10_000)
    harq_slots: int = Field(5, ge=1, le=32)
    """The least from a failed transmission to its HARQ retransmission."""
    harq_feedback: Literal["uplink-slot", "any-slot"] = "uplink-slot"
    """When a NACK can be sent."""
    harq_tries: int = Field(4, ge=1, le=16)
    """The most transmissions of one transport block."""
    grants_per_slot: int | None = Field(None, ge=1, le=10_000)
    """By default one for every 6 PRBs, from 4 to 16."""
    average_slots: int = Field(1000, ge=2, le=100_000)
    """The memory of the average rate that schedulers see. Proportional fair gains only from fades shorter than that."""
    short_block_loss_db: Gain = 1.4
    """The SINR that the shortest transport blocks need beyond long ones."""
    implementation_loss_db: Annotated[float, Quantity("gain", "-30 dB", "60 dB")] = 0.0
    """Taken off every SINR. `fleet` fits it, and may find it negative."""
    mini_slot_symbols: Literal[2, 4, 7] | None = None
    """For the slices with `mini_slots`. A slot holds 7, 3 or 2 of them."""
    preemption: bool = True
    """Whether downlink mini-slots overwrite other grants. Otherwise their slices' minimums are kept free."""
    processing_s: Annotated[float, Quantity("time", "0 s", "1 s")] | None = None
    """What is added to each packet's delay. By default 0 or, with mini-slots, one of those and 9 symbols."""
    uplink: Uplink = Uplink()

    @model_validator(mode="before")
    @classmethod
    def _millimetre_waves(cls, table: Any) -> Any:
        with contextlib.suppress(InputError, KeyError, TypeError):  # the keys' own checks name any mistake
            if "carrier" not in table and parse_quantity(table["subcarrier_spacing"], "frequency") == 120e3:
                return {"carrier": "28 GHz", "indoor_share": 0, "in_cars": False} | table
        return table

    @field_validator("pattern", mode="before")
    @classmethod
    def _is_a_pattern(cls, pattern: object) -> object:
        if isinstance(pattern, str) and not re.fullmatch(_PATTERN, pattern):
            raise ValueError('is no TDD pattern. Give the capitals D, S and U, with at least one D, such as "DDDSU"')
        return pattern

    @field_validator("subcarrier_spacing_hz")
    @classmethod
    def _is_a_numerology(cls, spacing_hz: float) -> float:
        if spacing_hz not in (15e3, 30e3, 60e3, 120e3):
            raise ValueError("is not an NR spacing. Give 15, 30, 60 or 120 kHz")
        return spacing_hz

    @model_validator(mode="after")
    def _has_whole_prbs(self) -> Self:
        if self.subcarrier_spacing_hz / 1e3 not in (spacings := nr.CHANNEL_PRBS[self._range]):
            raise ValueError(
                f"a carrier of {self.carrier_hz / 1e9:g} GHz is in {self._range}, which has no subcarrier spacing of "
                f"{self.subcarrier_spacing_hz / 1e3:g} kHz. Set cell.subcarrier_spacing to "
                f"{' or '.join(map(str, spacings))} kHz, or change cell.carrier"
            )
        exact = self.bandwidth_hz / self.block_hz
        whole = math.isclose(exact, round(exact)) and exact <= nr.MOST_PRBS
        if not (self.blocks or whole or self.bandwidth_hz / 1e6 in self.channels):
            raise ValueError(
                f"a bandwidth of {self.bandwidth_hz / 1e6:g} MHz is no {self._range} channel at this spacing. Set "
                f"cell.bandwidth to one of {', '.join(f'{mhz:g}' for mhz in self.channels)} MHz, or cell.blocks to any "
                "number of PRBs"
            )
        return self

    @property
    def _range(self) -> str:
        return self.frequency_range or ("FR2" if self.carrier_hz >= nr.FR2_FROM_HZ else "FR1")

    @property
    def channels(self) -> dict[float, int]:
        """PRBs by standard channel width in MHz."""
        widths = nr.CHANNEL_PRBS[self._range][round(self.subcarrier_spacing_hz / 1e3)]
        return {float(mhz): prbs for mhz, prbs in widths.items()}

    @property
    def block_hz(self) -> float:
        """The width of a PRB."""
        return nr.SUBCARRIERS_PER_PRB * self.subcarrier_spacing_hz

    @property
    @derived
    def total_prbs(self) -> int:
        """PRBs in the cell."""
        return self.blocks or self.channels.get(self.bandwidth_hz / 1e6) or round(self.bandwidth_hz / self.block_hz)

    @property
    def most_prbs(self) -> int:
        """PRBs in the widest channel at this spacing, or in this cell if it has more."""
        return max(*self.channels.values(), self.total_prbs)

    @property
    def spectrum_hz(self) -> float:
        """The spectrum that the PRBs take, guard bands included. Between standard channels it is interpolated."""
        counts, widths_hz = np.array(list(self.channels.values())), 1e6 * np.array(list(self.channels))
        return self.total_prbs * float(np.interp(self.total_prbs, counts, widths_hz / counts))

    @property
    def slot_s(self) -> float:
        """The length of a slot."""
        return nr.slot_duration_s(self.subcarrier_spacing_hz)

    @property
    @derived
    def tti_s(self) -> float:
        """What the slot loop counts in: mini-slots, if the cell has them."""
        return self.slot_s / self.frame.parts

    @property
    def fixed_delay_s(self) -> float:
        """`processing`, with its default."""
        usual_s = self.tti_s + _PROCESSING_SYMBOLS * self.slot_s / SYMBOLS_PER_SLOT if self.mini_slot_symbols else 0.0
        return usual_s if self.processing_s is None else self.processing_s

    @property
    def power_control(self) -> PowerControl:
        """The uplink's."""
        keys = self.uplink
        prb_dbm = keys.p0_dbm + 10 * math.log10(self.subcarrier_spacing_hz / 15e3)
        return PowerControl(prb_dbm, keys.alpha, keys.power_dbm, noise_dbm(self.block_hz, keys.noise_figure_db))

    def in_direction(self, uplink: bool) -> NrCell:
        """For the uplink, the cell whose downlink keys describe that link."""
        return _reversed(self) if uplink else self

    @property
    def noise_share(self) -> float:
        """A UE's noise over a sector's power."""
        return _noise_share(self)

    @property
    @derived
    def frame(self) -> Frame:
        """The pattern with its timing."""
        timed = self.harq_feedback == "uplink-slot"
        mini_symbols = self.mini_slot_symbols or SYMBOLS_PER_SLOT
        return Frame(self.pattern, self.elements, self.special_symbols, self.harq_slots, timed, False, mini_symbols)

    @property
    def grants(self) -> int:
        """`grants_per_slot`, with its default. Two control symbols hold about that many downlink messages."""
        return self.grants_per_slot or min(max(self.total_prbs // _PRBS_PER_GRANT, _FEWEST_GRANTS), _MOST_GRANTS)

    @property
    def cces(self) -> int:
        """On srsRAN's control channel: one for every 6 PRBs in each of two symbols, or of one past 50 MHz."""
        by_width = self.total_prbs // 6 * (1 if self.spectrum_hz > 50.001e6 else 2)
        return max(2 * self.grants_per_slot if self.grants_per_slot else by_width, 4)

    @property
    def antennas(self) -> int:
        """A UE's."""
        return max(self.ue_antennas, self.layers)

    @property
    def spatial_layers(self) -> Layers:
        """How SINR turns into rank."""
        return layers_of(self.layers, self.antennas, self.mimo == "adaptive")

    @property
    def subband_count(self) -> int:
        """`subbands`, or fewer if the cell has fewer PRBs."""
        return min(self.subbands or 1, self.total_prbs)

    @property
    def subband_cycles(self) -> float:
        """The width of a sub-band, or else of the band, times the delay spread."""
        spread_s = self.delay_spread_s or delay_spread_s(self.propagation(self.carrier_hz).law, self.usual.indoor_share)
        return spread_s * self.block_hz * self.total_prbs / self.subband_count


@derived
def _reversed(cell: NrCell) -> NrCell:
    keys = {"layers": 1, "subbands": 1, "ue_antennas": cell.uplink.antennas, "elements": cell.uplink.elements}
    return cell.model_copy(update=keys | {"mimo": "adaptive"})


@derived
def _noise_share(cell: NrCell) -> float:
    return float(from_db(noise_dbm(cell.total_prbs * cell.block_hz, cell.usual.noise_figure_db) - cell.usual.power_dbm))


class PaperCell(Settings):
    """The slicing paper's cell: Shannon rates, a new Rayleigh fade each slot, and no interference.

    It is its own `phy.layouts.Layout`, whose gains are SNRs.
    """

    model: Literal["paper"]
    bandwidth_hz: Width = 20e6
    blocks: int | None = Field(None, ge=1, le=_MOST_PAPER_PRBS)
    """PRBs, in place of those that `bandwidth` gives."""
    block_hz: Width = 1e5
    slot_s: Annotated[float, Quantity("time", "10 us", "100 ms")] = 0.5e-3
    radius_m: Annotated[float, Quantity("distance", "2 m", "10 km")] = 50.0
    power_dbm: Power = 46.0
    """For each link."""
    receive_gain_db: Gain = 20.0
    rate_gain: float = Field(64 * math.log10(2), gt=0, le=1000)
    """The factor on every rate. The paper prints none, but its figures need this one."""

    frame: ClassVar[Frame] = Frame()
    neighbour_load: ClassVar[float] = 0.0
    average_slots: ClassVar[int] = 100
    bursty_neighbours: ClassVar[bool] = False
    noise_share: ClassVar[float] = 1.0
    fixed_delay_s: ClassVar[float] = 0.0

    @model_validator(mode="after")
    def _has_prbs(self) -> Self:
        if not 1 <= self.total_prbs <= _MOST_PAPER_PRBS:
            raise ValueError(f"bandwidth / block is {self.total_prbs} PRBs. Make it 1 to {_MOST_PAPER_PRBS}")
        return self

    @property
    def tti_s(self) -> float:
        """It has no mini-slots."""
        return self.slot_s

    def in_direction(self, uplink: bool) -> PaperCell:
        """It has no uplink."""
        return self

    @property
    def channels(self) -> dict[float, int]:
        """The paper's cell has no standard widths."""
        return {}

    @property
    def total_prbs(self) -> int:
        """PRBs in the cell."""
        return self.blocks or math.floor(self.bandwidth_hz / self.block_hz + 1e-9)

    @property
    def most_prbs(self) -> int:
        """The widest cell of this kind."""
        return _MOST_PAPER_PRBS

    @property
    def spectrum_hz(self) -> float:
        """The spectrum that the PRBs take."""
        return self.total_prbs * self.block_hz

    def served_by(self, cells: Ints, generator: np.random.Generator) -> Links:
        """UEs uniform by area from 1 m out, with their SNR on one PRB."""
        distance_m: Array = np.sqrt(generator.uniform(1, self.radius_m**2, len(cells)))
        loss_db = 145.4 + 37.5 * np.log10(distance_m[:, None] / 1e3)
        snrs = from_db(self.power_dbm + self.receive_gain_db - loss_db - noise_dbm(self.block_hz, 0.0))
        return Links(distance_m + 0j, cells[:, None], snrs, snrs)


def _nr_unless_named(table: Any) -> Any:
    return {"model": "nr", **table} if isinstance(table, dict) else table


Radio = Annotated[NrCell | PaperCell, Field(discriminator="model"), BeforeValidator(_nr_unless_named)]
