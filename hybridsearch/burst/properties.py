"""The time, frequency and size of a reconstructed waveform."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from hybridsearch.burst.chirplets import FRAME, FREQUENCIES, RATE
from hybridsearch.burst.frames import Frames

_TIMES = fft.fftfreq(FRAME, RATE / FRAME)  # s, in the order of a transform
_TAIL = 0.01  # the share of the SNR² at each end of the band that hrss leaves out


@dataclass(frozen=True)
class Properties:
    """Moments of a waveform's power, as one detector's noise whitens it."""

    peak: float  # s after its time zero, at which its envelope is highest
    duration: float  # s, a standard deviation
    central_frequency: float  # Hz, the mean
    bandwidth: float  # Hz, a standard deviation

    @classmethod
    def of(cls, waveform: np.ndarray, frames: Frames) -> Self:
        spectrum = waveform * frames.response
        in_time = np.abs(fft.ifft(spectrum, FRAME)) ** 2
        _, duration = mean_and_spread(_TIMES, in_time)
        frequency, bandwidth = mean_and_spread(FREQUENCIES, np.abs(spectrum) ** 2)
        return cls(_TIMES[in_time.argmax()], float(duration), float(frequency), float(bandwidth))


def hrss(waveform: np.ndarray, snr: float, frames: Frames) -> float:
    """Return the root of the integral of the squared strain in a detector, or NaN if uncalibrated.

    It is sqrt(sum of SNR² PSD / 2) over frequency. The ends of the band are left out: a little SNR
    there, which may be noise, stands for much strain.
    """
    if not frames.data.calibrated:
        return np.nan
    share_below = np.cumsum(np.abs(waveform * frames.response) ** 2) / frames.norm(waveform) ** 2
    first, last = share_below.searchsorted([_TAIL, 1 - _TAIL])
    strain = (waveform * frames.mean_asd)[first : last + 1] / frames.norm(waveform)
    return float(snr * np.linalg.norm(strain) / np.sqrt(2))


def mean_and_spread(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and standard deviation of `values`, under weights of shape (..., values)."""
    shares = weights / weights.sum(axis=-1, keepdims=True)
    mean = shares @ values
    return mean, np.sqrt(np.maximum(shares @ values**2 - mean**2, 0))
