"""Raw strain to the band, rate and sampling grid that every detector shares."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from hybridsearch.conditioning.blocks import fade_ends, padded, ramp

RATE = 1024  # Hz
F_UPPER = 496.0  # Hz; below the violin modes of LIGO's suspensions
_BLOCK, _MARGIN = 16, 2  # s
_BATCH = 4  # blocks at a time, to stay in cache


def resample(
    samples: np.ndarray, rate: int, delay: float, f_lower: float
) -> tuple[np.ndarray, float]:
    """Band-passed float32 strain at `RATE`, starting `delay` seconds (under a sample) later.

    Returns it with its unit, since strain is too small for float32.
    """
    keep = range(_MARGIN * rate, (_BLOCK - _MARGIN) * rate)
    longer, _ = padded(samples, _BLOCK * rate, keep)
    inner = longer[keep.start : keep.start + len(samples)]
    inner -= inner[:: rate // 4].mean()
    unit = float(np.abs(inner[:: rate // 4]).mean()) or 1.0
    fade_ends(inner, 0, rate)

    frequencies = fft.rfftfreq(_BLOCK * RATE, 1 / RATE)
    band = ramp(frequencies, 0.5 * f_lower, 0.9 * f_lower) * ramp(-frequencies, -510, -F_UPPER)
    response = band * np.exp(2j * np.pi * frequencies * delay) * (RATE / rate / unit)
    blocks = sliding_window_view(longer, _BLOCK * rate)[:: len(keep)]
    strain = np.empty((len(blocks), (_BLOCK - 2 * _MARGIN) * RATE), np.float32)
    for first in range(0, len(blocks), _BATCH):
        spectra = fft.rfft(blocks[first : first + _BATCH])[:, : len(response)] * response
        filtered = fft.irfft(spectra.astype(np.complex64))
        strain[first : first + _BATCH] = filtered[:, _MARGIN * RATE : -_MARGIN * RATE]
    return strain.ravel()[: len(samples) * RATE // rate], unit
