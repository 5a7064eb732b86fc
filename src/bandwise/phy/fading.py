"""Fast fading that is a pure function of time, so that only the slots in which a UE is served cost anything."""

import functools
import math

import numpy as np
from scipy import special

from bandwise.compiled.jit import inline
from bandwise.core.arrays import Array, Floats
from bandwise.core.episodes import Episode, Split

SAMPLES_PER_CYCLE = 32
TRACK_SAMPLES = 2**17
DEEP_LAPS = 32
_PROCESSES = 4
_GOLDEN = (5**0.5 - 1) / 2


@functools.lru_cache(3)
def _rayleigh(split: Split) -> Array:
    """A few closed loops of complex gain with Clarke's Doppler spectrum. Each split has its own."""
    highest = TRACK_SAMPLES // SAMPLES_PER_CYCLE
    lines = np.arange(-highest, highest + 1)
    edges = np.arcsin(np.clip(np.append(lines - 0.5, highest + 0.5) / highest, -1, 1))
    phases = Episode(0, split, 0).generator("fading track").random((_PROCESSES, len(lines)))
    spectra = np.zeros((_PROCESSES, TRACK_SAMPLES), np.complex64)
    spectra[:, lines] = np.sqrt(np.diff(edges) / np.pi) * np.exp(2j * np.pi * phases)
    return np.fft.ifft(spectra, norm="forward")


def _branch(split: Split, number: int) -> Array:
    """Any number of independent loops: those few, read from starts that are far apart."""
    lap, process = divmod(number, _PROCESSES)
    return np.asarray(np.roll(_rayleigh(split)[process], int(lap * _GOLDEN % 1 * TRACK_SAMPLES)))


@functools.lru_cache(48)
def fading_track_db(split: Split, branches: int) -> Floats:
    """A closed loop of power gain: the mean of `branches` Rayleigh processes.

    It is sampled by Doppler cycle, not by time, so UEs of any speed read it, each from a start of its own.
    """
    return np.asarray(10 * np.log10(sum(np.abs(_branch(split, each)) ** 2 for each in range(branches)) / branches))


@functools.lru_cache(8)
def deep_track_db(split: Split, branches: int) -> Floats:
    """A loop of `DEEP_LAPS` times the length, whose values follow their Gamma law down to a chance of 1 in 8 million.

    In each lap the branches are shifted against each other. Each sample then gets the exact quantile of its rank.
    """
    shifts = Episode(0, split, 0).generator("deep track").integers(TRACK_SAMPLES, size=(DEEP_LAPS, branches))
    laps = np.zeros((DEEP_LAPS, TRACK_SAMPLES), np.float32)
    for number, starts in enumerate(TRACK_SAMPLES - shifts.T):
        twice = np.tile(np.abs(_branch(split, number)) ** 2, 2)
        for lap, start in zip(laps, starts, strict=True):
            lap += twice[start : start + TRACK_SAMPLES]
    power = laps.ravel()
    logits, track_db = np.linspace(-17, 17, 2000), np.empty(len(power), np.float32)
    quantiles_db = 10 * np.log10(special.gammaincinv(branches, special.expit(logits)) / branches)
    track_db[power.argsort()] = np.interp(
        special.logit((np.arange(len(power)) + 0.5) / len(power)), logits, quantiles_db
    )
    return track_db


@functools.lru_cache(6)
def subband_track_db(split: Split, branches: int, subbands: int, spread_cycles: float) -> Floats:
    """The same for each of some sub-bands: [sample, sub-band]. `spread_cycles` is their width x the delay spread.

    With an exponential delay profile, gains that are f apart have the correlation 1 / (1 + j 2 pi f x spread).
    """
    apart = np.subtract.outer(np.arange(subbands), np.arange(subbands))
    values, vectors = np.linalg.eigh(1 / (1 + 2j * np.pi * spread_cycles * apart))
    mixing, power = (vectors * np.sqrt(np.maximum(values, 0))).astype(np.complex64), np.float32(0)
    for first in range(0, branches * subbands, subbands):
        power += np.abs(mixing @ np.array([_branch(split, first + each) for each in range(subbands)])) ** 2
    return np.ascontiguousarray(10 * np.log10(power / branches).T)


def frequency_branches(spread_cycles: float) -> float:
    """The independent branches whose mean varies as much as a band's power, from its width x the delay spread."""
    turn = 2 * math.pi * spread_cycles + 1e-6
    return 1 / (2 * math.atan(turn) / turn - math.log1p(turn**2) / turn**2)


def mean_fade_db(branches: int) -> float:
    """The mean, in dB, of the mean power of some branches: -2.5 dB for one, and nearer to 0 for more."""
    return float(special.digamma(branches) - math.log(branches)) * 10 / math.log(10)


@inline
def fading_db(track: Floats, position: float) -> float:
    """The gain at a fractional position of the track, by linear interpolation."""
    sample, last = int(position), len(track) - 1
    before, after = track[sample & last], track[(sample + 1) & last]
    return float(before + (after - before) * (position - sample))
