"""Bursts: short waves of a given shape and size, with no model of their source.

The size is hrss, the root of the integral of h+² + hx² over time, in strain per root Hz.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import lal
import lalsimulation
import numpy as np

LEAST_AREA = 2 / np.pi  # of a white-noise burst: its duration times its bandwidth
_WIDTHS = 5  # standard deviations at which a Gaussian envelope ends


@dataclass(frozen=True, eq=False)
class Waveform:
    """Both polarizations, in any unit."""

    polarizations: np.ndarray  # h+ and hx, shape (2, samples)
    rate: int  # Hz, a power of two
    origin: int  # the sample that arrives at `tc`

    @property
    def hrss(self) -> float:
        return float(np.linalg.norm(self.polarizations) / math.sqrt(self.rate))


@dataclass(frozen=True)
class Burst(ABC):
    """One injection. Its time at the Earth's centre and its angles are those of a `Merger`."""

    tc: float
    ra: float
    dec: float
    polarization: float
    hrss: float

    @property
    @abstractmethod
    def extent(self) -> tuple[float, float]:
        """The seconds that it lasts before and after `tc`. Parameters may be arrays."""

    @abstractmethod
    def sampled(self) -> Waveform:
        """Return its shape, at a sample rate that holds all its frequencies."""


@dataclass(frozen=True)
class SineGaussian(Burst):
    """A tone in a Gaussian envelope, as in LAL.

    h+ and hx go as cos(x - phase) and ellipticity sin(x - phase), times exp(-x² / 2 q²), where
    x = 2 pi frequency t.
    """

    frequency: float  # Hz
    q: float
    ellipticity: float = 0.0  # 0 is linear polarization, and ±1 circular
    phase: float = 0.0

    @property
    def extent(self) -> tuple[float, float]:
        half = _WIDTHS * self.q / (2 * np.pi * self.frequency)
        return half, half

    def sampled(self) -> Waveform:
        rate = rate_holding(self.frequency * (1 + _WIDTHS / self.q))
        half = math.floor(self.extent[0] * rate)
        x = 2 * np.pi * self.frequency * np.arange(-half, half + 1) / rate
        wave = np.exp(1j * (x - self.phase) - (x / self.q) ** 2 / 2)
        return Waveform(np.array([wave.real, self.ellipticity * wave.imag]), rate, half)


@dataclass(frozen=True)
class WhiteNoiseBurst(Burst):
    """LAL's noise in Gaussian envelopes of time and frequency, with independent polarizations.

    `duration` and `bandwidth` are each two standard deviations of an envelope of the amplitude,
    and hold 84% of the energy on average.
    """

    frequency: float  # Hz, at the centre
    bandwidth: float  # Hz
    duration: float  # s
    seed: int

    @property
    def extent(self) -> tuple[float, float]:
        half = _WIDTHS * self.duration / 2
        return half, half

    def sampled(self) -> Waveform:
        rate = rate_holding(self.frequency + _WIDTHS * self.bandwidth / 2)
        generator = lal.gsl_rng("mt19937", int(self.seed))
        pair = lalsimulation.GenerateBandAndTimeLimitedWhiteNoiseBurst(
            self.duration, self.frequency, self.bandwidth, 0, 0, 1, 1 / rate, generator
        )
        middle, half = pair[0].data.length // 2, math.floor(self.extent[0] * rate)
        kept = slice(middle - half, middle + half + 1)
        return Waveform(np.array([series.data.data[kept] for series in pair]), rate, half)


@dataclass(frozen=True)
class UserWaveform(Burst):
    """A user's samples, scaled to `hrss`."""

    waveform: Waveform

    @property
    def extent(self) -> tuple[float, float]:
        before, samples = self.waveform.origin, self.waveform.polarizations.shape[1]
        return before / self.waveform.rate, (samples - before) / self.waveform.rate

    def sampled(self) -> Waveform:
        return self.waveform


# By the name that an injection file gives as its `approximant`.
BURSTS: dict[str, type[Burst]] = {
    kind.__name__: kind for kind in (SineGaussian, WhiteNoiseBurst, UserWaveform)
}


def rate_holding(frequency: float) -> int:
    """Return the least power of two that is twice a frequency (Hz) or more, and 256 at least."""
    return 2 ** max(math.ceil(math.log2(2 * frequency)), 8)
