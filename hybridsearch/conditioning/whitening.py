"""The whitening filter, and the removal of samples as if they had never been recorded."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, linalg, ndimage

from hybridsearch.backend.base import Array, Backend
from hybridsearch.conditioning.resample import F_UPPER, RATE
from hybridsearch.conditioning.spectrum import FREQUENCIES, PIECE

REACH = PIECE * RATE // 2  # samples that the filter extends to each side
_BLOCK = 16 * RATE
_BUCKET = 100 * PIECE
_WALL = 19 * PIECE  # the frequencies below 19 Hz, where noise rises steeply as they fall


@dataclass(frozen=True, eq=False)
class Whitener:
    """A zero-phase filter whose response is 1/sqrt(PSD) in the band, times `asd`."""

    taps: np.ndarray  # (2 REACH + 1,)
    asd: float  # the typical ASD, in the data's unit per root Hz
    live: np.ndarray  # which of FREQUENCIES hold noise

    @classmethod
    def from_psd(cls, psd: np.ndarray, f_lower: float) -> Self:
        """Bands far quieter than the bucket were filtered out, signals too, and get no weight."""
        typical = np.median(psd[(FREQUENCIES > 80) & (FREQUENCIES < 300)])
        live = (f_lower - 1 <= FREQUENCIES) & (FREQUENCIES < F_UPPER) & (psd > 0.1 * typical)
        live &= ~_below_high_pass(psd) & ~_below_late_high_pass(psd)
        impulse = fft.irfft(live * np.sqrt(typical / psd))
        taps = np.r_[impulse[-REACH:], impulse[: REACH + 1]] * np.hanning(2 * REACH + 1)
        return cls(taps, float(np.sqrt(typical)), live)

    def response(self, size: int) -> np.ndarray:
        """The response at the frequencies of a real FFT of `size` >= 2 REACH samples."""
        one_sided = np.r_[self.taps[REACH], 2 * self.taps[REACH + 1 : -1]]
        return fft.rfft(one_sided, size).real

    def whiten(self, backend: Backend, strain: Array) -> Array:
        """The strain with, in the band, the spectrum of white noise of unit variance."""
        keep = range(REACH, _BLOCK - REACH)
        response = self.response(_BLOCK) / (_BLOCK * self.asd * np.sqrt(RATE / 2))
        spectra = backend.block_spectra(strain, _BLOCK, keep, response)
        return backend.real_series(spectra, _BLOCK, keep, len(strain))

    def inpaint(self, white: np.ndarray, first: int, stop: int) -> None:
        """Give the strain's samples `first` to `stop` the values that minimise `white`, in place.

        No template then responds to anything that happened in between, and no line rings.
        """
        low, high = max(first - REACH, 0), min(stop + REACH, len(white))
        size = fft.next_fast_len(((stop - first) // RATE + 1) * RATE + 4 * REACH, real=True)
        (response, covariance), hole = _inpainting(self, size), slice(first - low, stop - low)
        overlap = fft.irfft(fft.rfft(white[low:high].astype(float), size) * response, size)[hole]
        change = np.zeros(size)
        change[hole] = linalg.solve_toeplitz(covariance[: stop - first], overlap)
        white[low:high] -= fft.irfft(fft.rfft(change) * response, size)[: high - low]


@functools.lru_cache(maxsize=8)
def _inpainting(whitener: Whitener, size: int) -> tuple[np.ndarray, np.ndarray]:
    response = whitener.response(size)
    covariance = fft.irfft(response**2, size)
    covariance[0] *= 1 + 1e-8  # the filter is blind outside its band
    return response, covariance


def _below_late_high_pass(psd: np.ndarray) -> np.ndarray:
    """Frequencies that a high-pass within the band has weakened, and mergers with them.

    Noise only rises towards low frequencies, so a deep dip there shows such a filter.
    """
    smooth = ndimage.median_filter(psd, 8 * PIECE + 1)[:_BUCKET]
    dip = np.maximum.accumulate(smooth[::-1])[::-1] / smooth
    if dip[_WALL + 2 * PIECE :].max() < 4:
        return np.zeros(len(psd), bool)
    hump = _WALL + smooth[_WALL:].argmax()
    deep = dip[:hump] > np.where(FREQUENCIES[:hump] < 45, 2, 4)  # the higher band is dearer
    return np.arange(len(psd)) <= np.flatnonzero(deep).max(initial=0)


def _below_high_pass(psd: np.ndarray) -> np.ndarray:
    """Frequencies on the low wall that are quieter than higher ones, lines aside.

    They hold only what leaks from above, which may be as quiet as the bucket. A heavy template
    would put all its weight there.
    """
    wall = np.maximum.accumulate(ndimage.median_filter(psd, 2 * PIECE + 1)[:_WALL][::-1])[::-1]
    return psd < np.pad(wall / 4, (0, len(psd) - _WALL))
