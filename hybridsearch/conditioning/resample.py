"""Raw strain to the band, rate and sampling grid that every detector shares."""

import numpy as np
import pyfftw

from hybridsearch.conditioning.blocks import ramp

RATE = 1024  # Hz
F_UPPER = 496.0  # Hz; below the violin modes of LIGO's suspensions
_BLOCK, _MARGIN = 16, 2  # s
_STRIDE = _BLOCK - 2 * _MARGIN


def resample(
    samples: np.ndarray, rate: int, delay: float, f_lower: float
) -> tuple[np.ndarray, float]:
    """Band-passed float32 strain at `RATE`, starting `delay` seconds (under a sample) later.

    Returns it with its unit, since strain is too small for float32. Its ends fade over a second.
    """
    sparse, length = samples[:: rate // 4], len(samples)
    mean = sparse.mean()
    unit = float(np.abs(sparse - mean).mean()) or 1.0
    frequencies = np.fft.rfftfreq(_BLOCK * RATE, 1 / RATE)
    band = ramp(frequencies, 0.5 * f_lower, 0.9 * f_lower) * ramp(-frequencies, -510, -F_UPPER)
    response = band * np.exp(2j * np.pi * frequencies * delay) / (_BLOCK * rate * unit)

    forward, backward = _plans(rate)
    block = forward.input_array
    starts = range(-_MARGIN * rate, length - _MARGIN * rate, _STRIDE * rate)
    strain = np.empty((len(starts), _STRIDE * RATE), np.float32)
    for start, out in zip(starts, strain, strict=True):
        if rate <= start <= length - rate - len(block):
            np.subtract(samples[start : start + len(block)], mean, out=block)
        else:
            index = np.arange(start, start + len(block))
            fade = ramp(np.minimum(index, length - 1 - index), 0, rate)
            block[:] = (samples.take(index, mode="clip") - mean) * fade
        forward.execute()
        np.multiply(forward.output_array[: len(response)], response, out=backward.input_array)
        backward.execute()
        out[:] = backward.output_array[_MARGIN * RATE : -_MARGIN * RATE]
    return strain.ravel()[: length * RATE // rate], unit


def _plans(rate: int) -> tuple[pyfftw.FFTW, pyfftw.FFTW]:
    """Double precision on the way in, since raw strain may be far louder below the band."""
    estimated = {"planner_effort": "FFTW_ESTIMATE", "threads": 1}
    return (
        pyfftw.builders.rfft(np.empty(_BLOCK * rate), **estimated),
        pyfftw.builders.irfft(np.empty(_BLOCK * RATE // 2 + 1, np.complex64), **estimated),
    )
