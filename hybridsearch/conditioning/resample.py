"""Raw strain to the band, rate and sampling grid that every detector shares."""

import functools

import numpy as np

from hybridsearch.backend.base import Array, Backend
from hybridsearch.conditioning.ramps import ramp

RATE = 1024  # Hz
F_UPPER = 496.0  # Hz; below the violin modes of LIGO's suspensions
_BLOCK, _MARGIN = 16, 2  # s
_FREQUENCIES = np.fft.rfftfreq(_BLOCK * RATE, 1 / RATE)


def resample(
    backend: Backend, samples: np.ndarray, rate: int, delay: float, f_lower: float
) -> tuple[Array, float]:
    """Band-passed float32 strain at `RATE`, starting `delay` seconds (under a sample) later.

    Returns it with its unit, since strain is too small for float32. Its ends fade over a second.
    It goes in as float64, since raw strain may be far louder below the band.
    """
    sparse = samples[:: rate // 4]
    mean = sparse.mean()
    unit = float(np.abs(sparse - mean).mean()) or 1.0
    response = _band(f_lower, delay) / (_BLOCK * rate * unit)
    raw, fade = backend.to_device(np.ascontiguousarray(samples, float)), _fade(rate)
    spectra = backend.block_spectra(raw, *_blocks(rate), response, mean, fade)
    return backend.real_series(spectra, *_blocks(RATE), len(samples) * RATE // rate), unit


def _blocks(rate: int) -> tuple[int, range]:
    return _BLOCK * rate, range(_MARGIN * rate, (_BLOCK - _MARGIN) * rate)


@functools.lru_cache(maxsize=4)
def _fade(rate: int) -> np.ndarray:
    return ramp(np.arange(rate), 0, rate)


@functools.lru_cache(maxsize=4)
def _band(f_lower: float, delay: float) -> np.ndarray:
    band = ramp(_FREQUENCIES, 0.5 * f_lower, 0.9 * f_lower) * ramp(-_FREQUENCIES, -510, -F_UPPER)
    return band * np.exp(2j * np.pi * _FREQUENCIES * delay)
