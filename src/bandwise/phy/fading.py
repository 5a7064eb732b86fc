"""Fast fading that is a pure function of time, so that only the slots in which a UE is served cost anything."""

import functools

import numpy as np

from bandwise.compiled.jit import inline
from bandwise.core.arrays import Floats
from bandwise.core.episodes import Episode, Split

SAMPLES_PER_CYCLE = 32
TRACK_SAMPLES = 2**17


@functools.lru_cache(12)
def fading_track_db(split: Split, branches: int) -> Floats:
    """A closed loop of power gain: the mean of `branches` Rayleigh processes with Clarke's Doppler spectrum.

    It is sampled by Doppler cycle, not by time, so UEs of any speed read it, each from a start of its own.
    Training, tuning and testing each have a loop of their own.
    """
    highest = TRACK_SAMPLES // SAMPLES_PER_CYCLE
    lines = np.arange(-highest, highest + 1)
    edges = np.arcsin(np.clip(np.append(lines - 0.5, highest + 0.5) / highest, -1, 1))
    generator = Episode(0, split, 0).generator("fading track")
    power = np.zeros(TRACK_SAMPLES)
    for _ in range(branches):
        spectrum = np.zeros(TRACK_SAMPLES, complex)
        spectrum[lines] = np.sqrt(np.diff(edges)) * np.exp(2j * np.pi * generator.random(len(lines)))
        power += np.abs(np.fft.ifft(spectrum)) ** 2
    track: Floats = (10 * np.log10(power / power.mean())).astype(np.float32)
    return track


@inline
def fading_db(track: Floats, position: float) -> float:
    """The gain at a fractional position of the track, by linear interpolation."""
    sample, last = int(position), len(track) - 1
    before, after = track[sample & last], track[(sample + 1) & last]
    return float(before + (after - before) * (position - sample))
