"""How far rays spread in angle and in delay (TR 38.901, Tables 7.5-6 to 7.5-9)."""

import math

import numpy as np

from bandwise.core.arrays import Bools, Floats, Records
from bandwise.phy.pathloss import FACTORIES, PathLoss, from_db

_MOST_ZENITH_DEG, _MOST_AZIMUTH_DEG = 52.0, 104.0
_RICE_DB = {"urban-macro": (9.0, 3.5), "urban-micro": (9.0, 5.0), "rural-macro": (7.0, 4.0)}

_FACTORY_DELAY_SPREAD_S = 55e-9  # in a hall of 120 by 60 by 10 m (Table 7.5-6, part 3)


def scatter(
    departures: Records,
    law: PathLoss,
    ground_m: Floats,
    in_sight: Bools,
    indoors: Bools,
    generator: np.random.Generator,
) -> None:
    """Fill in the spread of each link's rays. One cluster stands in for all of the standard's."""
    log_zenith, deviation, offset_deg = _zenith(law, ground_m, in_sight)
    draws, state = generator.standard_normal((3, *ground_m.shape)), np.where(indoors, 2, ~in_sight)
    log_azimuth, azimuth_deviation = (np.take(each, state) for each in _azimuth(law))
    departures["zenith_spread_deg"] = np.minimum(from_db(10 * (log_zenith + deviation * draws[0])), _MOST_ZENITH_DEG)
    azimuth_deg = from_db(10 * (log_azimuth + azimuth_deviation * draws[1]))
    departures["azimuth_spread_deg"] = np.minimum(azimuth_deg, _MOST_AZIMUTH_DEG)
    departures["offset_deg"] = offset_deg * ~in_sight
    rice = from_db(_RICE_DB[law.environment][0] + _RICE_DB[law.environment][1] * draws[2])
    departures["direct_share"] = (state == 0) * rice / (1 + rice)


def delay_spread_s(law: PathLoss, indoor_share: float) -> float:
    """The median delay spread, between that of indoor links and that of outdoor ones with and without sight."""
    if law.environment in FACTORIES:
        return _FACTORY_DELAY_SPREAD_S
    log_ghz = _log_carrier(law)
    outdoor, indoor = {
        "urban-macro": (-6.6175 - 0.15 * log_ghz, -6.62),
        "urban-micro": (-6.985 - 0.24 * log_ghz, -6.62),
        "rural-macro": (-7.46, -7.47),
    }[law.environment]
    return math.pow(10, indoor_share * indoor + (1 - indoor_share) * outdoor)


def _log_carrier(law: PathLoss) -> float:
    ghz = law.carrier_hz / 1e9
    return math.log10(1 + max(ghz, 2) if law.environment == "urban-micro" else max(ghz, 6))


def _azimuth(law: PathLoss) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The mean and the deviation of the spread's logarithm: with sight, without, and indoors."""
    log_ghz = _log_carrier(law)
    return {
        "urban-macro": ((1.06 + 0.1114 * log_ghz, 1.5 - 0.1144 * log_ghz, 1.25), (0.28, 0.28, 0.42)),
        "urban-micro": ((1.21 - 0.05 * log_ghz, 1.53 - 0.23 * log_ghz, 1.25), (0.41, 0.33 + 0.11 * log_ghz, 0.42)),
        "rural-macro": ((0.9, 0.95, 0.67), (0.38, 0.45, 0.18)),
    }[law.environment]


def _zenith(law: PathLoss, ground_m: Floats, in_sight: Bools) -> tuple[Floats, Floats | float, Floats]:
    """The mean and the deviation of the spread's logarithm, and the offset of rays that have no line of sight."""
    km, raised_m, above_m = ground_m / 1e3, law.ue_height_m - 1.5, law.ue_height_m - law.site_height_m
    if law.environment == "urban-macro":
        log_ghz, log_m = _log_carrier(law), np.log10(np.maximum(ground_m, 25))
        mean = np.maximum(np.where(in_sight, 0.75, 0.9) - 2.1 * km - 0.01 * raised_m, -0.5)
        power = (0.208 * log_ghz - 0.782) * log_m - 0.13 * log_ghz + 2.03 - 0.07 * raised_m
        return mean, np.where(in_sight, 0.4, 0.49), 7.66 * log_ghz - 5.96 - from_db(10 * power)
    if law.environment == "urban-micro":
        seen = np.maximum(0.83 - 14.8 * km + 0.01 * np.abs(above_m), -0.21)
        blocked = np.maximum(0.2 - 3.1 * km + 0.01 * np.maximum(above_m, 0), -0.5)
        return np.where(in_sight, seen, blocked), 0.35, -(10**3.3) * np.maximum(ground_m, 10) ** -1.5
    mean = np.maximum(np.where(in_sight, 0.22 - 0.17 * km, 0.28 - 0.19 * km) - 0.01 * raised_m, -1)
    return mean, np.where(in_sight, 0.34, 0.3), np.degrees(np.arctan(31.5 / ground_m) - np.arctan(33.5 / ground_m))
