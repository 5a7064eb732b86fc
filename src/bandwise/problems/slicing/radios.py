"""The two kinds of `[cell]` table: a 5G NR cell, and the slicing paper's."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from bandwise.core.arrays import Floats
from bandwise.core.settings import Quantity, Settings
from bandwise.phy import nr
from bandwise.phy.geometry import drop_ues, ground_distances, hexagonal_sites
from bandwise.phy.pathloss import Environment, PathLoss, from_db, noise_dbm, to_db

Width = Annotated[float, Quantity("frequency", "1 kHz", "10 GHz")]
Power = Annotated[float, Quantity("power", "-30 dBm", "80 dBm")]
Gain = Annotated[float, Quantity("gain", "0 dB", "60 dB")]

_NEAREST_UE_M = 10.0
_MOST_PAPER_PRBS = 10_000


class NrCell(Settings):
    """A downlink NR cell with six interfering neighbours."""

    model: Literal["nr"] = "nr"
    bandwidth_hz: Width = 20e6
    """A channel width of TS 38.101, or an exact number of PRBs' width."""
    blocks: int | None = Field(None, ge=1, le=nr.MOST_PRBS)
    """PRBs, in place of those that `bandwidth` gives."""
    subcarrier_spacing_hz: Width = 30e3
    carrier_hz: Annotated[float, Quantity("frequency", "500 MHz", "100 GHz")] = 3.5e9
    environment: Environment = "urban-micro"
    site_distance_m: Annotated[float, Quantity("distance", "30 m", "5 km")] = 200.0
    mast_height_m: Annotated[float, Quantity("distance", "2 m", "150 m")] = 10.0
    power_dbm: Power = 44.0
    noise_figure_db: Gain = 9.0
    neighbour_load: float = Field(0.2, ge=0, le=1)
    layers: int = Field(1, ge=1, le=4)
    """Spatial layers, which share the power."""
    diversity: int = Field(4, ge=1, le=64)
    """Independent Rayleigh branches (antennas and parts of the band) that a link's power is averaged over."""
    elements: int = Field(156, ge=12, le=156)
    """Resource elements of a PRB that carry data."""
    pattern: str = Field("D", pattern=r"^[DSU]*D[DSU]*$", max_length=60)
    """The TDD pattern, such as "DDDSU". Only D slots carry data."""
    cqi_period_slots: int = Field(10, ge=1, le=10_000)
    harq_slots: int = Field(4, ge=1, le=32)
    """From a failed transmission to its HARQ retransmission."""
    harq_tries: int = Field(4, ge=1, le=16)
    """The most transmissions of one transport block."""

    @field_validator("subcarrier_spacing_hz")
    @classmethod
    def _is_a_numerology(cls, spacing_hz: float) -> float:
        if spacing_hz / 1e3 not in nr.CHANNEL_PRBS:
            raise ValueError(f"is not an NR spacing. Give {', '.join(map(str, nr.CHANNEL_PRBS))} kHz")
        return spacing_hz

    @model_validator(mode="after")
    def _has_whole_prbs(self) -> Self:
        exact = self.bandwidth_hz / self.block_hz
        whole = math.isclose(exact, round(exact)) and exact <= nr.MOST_PRBS
        if not (self.blocks or whole or self.bandwidth_hz / 1e6 in self.channels):
            raise ValueError(
                f"a bandwidth of {self.bandwidth_hz / 1e6:g} MHz is no NR channel at this spacing. Set cell.bandwidth "
                f"to one of {', '.join(map(str, self.channels))} MHz, or cell.blocks to any number of PRBs"
            )
        return self

    @property
    def channels(self) -> dict[float, int]:
        """PRBs by standard channel width in MHz."""
        return {float(mhz): n for mhz, n in nr.CHANNEL_PRBS[round(self.subcarrier_spacing_hz / 1e3)].items()}

    @property
    def block_hz(self) -> float:
        """The width of a PRB."""
        return nr.SUBCARRIERS_PER_PRB * self.subcarrier_spacing_hz

    @property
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

    def mean_sinr_db(self, ues: int, generator: np.random.Generator) -> Floats:
        """Each layer's SINR, before fading, for UEs dropped where this site is the strongest."""
        sites = hexagonal_sites(1, self.site_distance_m)
        loss = PathLoss(self.environment, self.carrier_hz, self.mast_height_m)

        def received_mw(positions: Floats) -> Floats:
            return from_db(self.power_dbm - loss.draw_db(ground_distances(positions, sites), generator))

        homes = np.zeros(ues, np.int64)
        heard = drop_ues(sites, homes, self.site_distance_m, _NEAREST_UE_M, received_mw, generator).gains
        noise_mw = from_db(noise_dbm(self.total_prbs * self.block_hz, self.noise_figure_db))
        return to_db(heard[:, 0] / (self.neighbour_load * heard[:, 1:].sum(axis=1) + noise_mw) / self.layers)


class PaperCell(Settings):
    """The slicing paper's cell: Shannon rates, a new Rayleigh fade each slot, and no interference."""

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

    pattern: ClassVar[str] = "D"

    @model_validator(mode="after")
    def _has_prbs(self) -> Self:
        if not 1 <= self.total_prbs <= _MOST_PAPER_PRBS:
            raise ValueError(f"bandwidth / block is {self.total_prbs} PRBs. Make it 1 to {_MOST_PAPER_PRBS}")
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

    def mean_sinr_db(self, ues: int, generator: np.random.Generator) -> Floats:
        """The SNR on one PRB, before fading, for UEs uniform by area from 1 m out."""
        distance_km = np.sqrt(generator.uniform(1, self.radius_m**2, ues)) / 1e3
        loss_db = 145.4 + 37.5 * np.log10(distance_km)
        snr_db: Floats = self.power_dbm + self.receive_gain_db - loss_db - noise_dbm(self.block_hz, 0.0)
        return snr_db


def _nr_unless_named(table: Any) -> Any:
    return {"model": "nr", **table} if isinstance(table, dict) else table


Radio = Annotated[NrCell | PaperCell, Field(discriminator="model"), BeforeValidator(_nr_unless_named)]
