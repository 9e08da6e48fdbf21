"""Chirplets: wavelets whose frequency may rise or fall, along a straight or a bent track.

A chirplet's power is a Gaussian in ln f, with its centre at f0 and the standard deviation `width`.
The frequency f arrives at the time

    t(f) = sweep / (pi f0 width²) * ((f / f0)^bend - 1) / bend.

So with no sweep it is nearly a sine-Gaussian, of Q = 1 / (sqrt(2) width), and a bend of 1 is a
linear chirp. Rising and falling tracks are treated alike. Only the ranking model prefers any.
"""

import functools
import itertools
from dataclasses import dataclass

import numpy as np
from scipy import fft

from hybridsearch.conditioning.ramps import ramp
from hybridsearch.physics.band import Band

BAND = Band(20.0)
RATE = BAND.sample_rate
FRAME = 2 * RATE  # samples in which a waveform is held
REACH = 0.75  # s to each side of a frame's centre, beyond which every waveform is zero
FREQUENCIES = fft.rfftfreq(FRAME, 1 / RATE)

# The resolutions of the first pass: the width, the step in ln f0, the bend and the sweeps.
_RESOLUTIONS = (
    (0.45, 0.45, -2, (0, 0.6, 1.2, 1.9, 2.7, 3.6)),
    (0.45, 0.6, 1, (1, 2)),
    (0.2, 0.35, -1, (0, 1, 2)),
    (0.08, 0.16, 1, (0,)),
    (0.03, 0.06, 1, (0,)),
    (0.012, 0.024, 1, (0,)),
)
_LOWEST, _HIGHEST = 26.0, 470.0  # Hz, of their centres
_HIGHEST_CHIRP = 220.0  # Hz; the cost grows with f0, and clusters of pixels join higher tracks
_LONGEST = 0.15  # s, the standard deviation of a chirplet's power in time

# The chirplets that are tried around each of the first pass.
_CENTRE_STEPS = (-0.5, 0, 0.5)  # in widths
_WIDTH_FACTORS = (0.75, 1, 1.3)
_SWEEP_STEPS = (-0.5, -0.25, 0, 0.25, 0.5)
_BEND_STEPS = (-1, 0, 1)
_TIME_STEPS = 0.5 * np.arange(-5, 6)  # in radians across the bandwidth


@dataclass(frozen=True)
class Chirplet:
    centre: float  # f0, in Hz
    width: float
    sweep: float  # positive if the frequency rises
    bend: float

    @property
    def bandwidth(self) -> float:
        """The standard deviation of its power in frequency, in Hz."""
        return self.centre * self.width

    @property
    def slope(self) -> float:
        """The seconds in which its frequency rises by a factor of e, at the centre."""
        return self.sweep / (np.pi * self.centre * self.width**2)

    @property
    def log_prior(self) -> float:
        """The weight of one time resolution of it, if each octave is as likely to hold a burst."""
        return -np.log(self.centre / 100)

    def bins(self, frequencies: np.ndarray, widths: float) -> slice:
        """Return which of some frequencies lie in the band, within so many widths of the centre."""
        ends = self.centre * np.exp(np.array([-widths, widths]) * self.width)
        return slice(*frequencies.searchsorted(ends.clip(BAND.f_lower, BAND.f_upper)))

    def envelope(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the amplitude of its spectrum, with no particular normalisation."""
        ratio = frequencies / self.centre
        return np.exp(-((np.log(ratio) / self.width) ** 2) / 4) / np.sqrt(ratio)

    def track(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the phase factor that delays evenly spaced frequencies by t(f), within `REACH`."""
        ratio = frequencies / self.centre
        delay = self.slope * ((ratio**self.bend - 1) / self.bend if self.bend else np.log(ratio))
        cycles = (np.cumsum(delay) - delay / 2) * (frequencies[1] - frequencies[0])
        return ramp(-np.abs(delay), -REACH, 0.2 - REACH) * np.exp(-2j * np.pi * cycles)


@functools.cache
def first_pass() -> tuple[Chirplet, ...]:
    """Return the chirplets that are sought at every time."""
    chirplets = []
    for width, step, bend, sweeps in _RESOLUTIONS:
        centres = np.exp(np.arange(np.log(_LOWEST), np.log(_HIGHEST), step)).tolist()
        both_ways = sorted({*sweeps, *(-sweep for sweep in sweeps)})
        for centre, sweep in itertools.product(centres, both_ways):
            duration = np.hypot(1, 4 * sweep) / (4 * np.pi * centre * width)
            if duration < _LONGEST and (not sweep or centre < _HIGHEST_CHIRP):
                chirplets.append(Chirplet(centre, width, sweep, bend))
    return tuple(chirplets)


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The chirplets around one: every product of an envelope, a track and a shift in time.

    The three are spectra over the `bins` of `FREQUENCIES`, each of the shape (n, bins).
    """

    bins: slice
    envelopes: np.ndarray
    tracks: np.ndarray
    shifts: np.ndarray
    centre: np.ndarray  # of each envelope, in Hz
    width: np.ndarray  # of each envelope
    slope: np.ndarray  # of each track, in seconds
    bend: np.ndarray  # of each track


@functools.cache
def neighbourhood(seed: Chirplet) -> Neighbourhood:
    """Return the finer grid of chirplets that is tried where one of the first pass is loud."""
    bins = seed.bins(FREQUENCIES, 4.2)
    frequencies = FREQUENCIES[bins]
    resized = [
        Chirplet(seed.centre * np.exp(step * seed.width), factor * seed.width, 0, 0)
        for step, factor in itertools.product(_CENTRE_STEPS, _WIDTH_FACTORS)
    ]
    swept = [
        Chirplet(seed.centre, seed.width, seed.sweep + sweep_step, seed.bend + bend_step)
        for sweep_step, bend_step in itertools.product(_SWEEP_STEPS, _BEND_STEPS)
    ]
    phases = np.outer(_TIME_STEPS, frequencies / seed.bandwidth)
    return Neighbourhood(
        bins=bins,
        envelopes=np.array([each.envelope(frequencies) for each in resized], np.float32),
        tracks=np.array([each.track(frequencies) for each in swept], np.complex64),
        shifts=np.exp(-1j * phases).astype(np.complex64),
        centre=np.array([each.centre for each in resized]),
        width=np.array([each.width for each in resized]),
        slope=np.array([each.slope for each in swept]),
        bend=np.array([each.bend for each in swept]),
    )
