"""Strain that was whitened before it came.

Its mergers were whitened with it, by a spectrum that is lost. O3's is the best guess at that.
"""

import numpy as np
from scipy import fft

from hybridsearch.conditioning.ramps import ramp
from hybridsearch.conditioning.resample import RATE
from hybridsearch.conditioning.spectrum import FREQUENCIES
from hybridsearch.physics.noise_curves import TYPICAL_O3, noise_curve

_BANDS = ((30, 40), (45, 55), (70, 130), (160, 240))  # Hz
_FLAT = 1.4


def is_white(psd: np.ndarray) -> bool:
    """Whether it is flat from 45 to 240 Hz and no higher below, as no detector's is."""
    lowest, *rest = _levels(psd)
    return bool(max(lowest, *rest) < _FLAT * min(rest))


def recolour(strain: np.ndarray, psd: np.ndarray) -> tuple[np.ndarray, float]:
    """White strain with the spectrum of O3, and its unit."""
    size, curve = fft.next_fast_len(len(strain) + RATE, real=True), noise_curve(TYPICAL_O3)
    frequencies, unit = fft.rfftfreq(size, 1 / RATE), 1e-22
    asd = np.sqrt(curve(np.maximum(frequencies, 18))) * ramp(frequencies, 5, 10) / unit
    coloured = fft.irfft(fft.rfft(strain, size) * asd / np.sqrt(_levels(psd)[2]), size)
    return coloured[: len(strain)].astype(np.float32), unit


def _levels(psd: np.ndarray) -> list[float]:
    return [
        float(np.median(psd[(low <= FREQUENCIES) & (high > FREQUENCIES)])) for low, high in _BANDS
    ]
