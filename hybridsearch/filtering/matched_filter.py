"""One detector's SNR series, for any template at any time.

Times are ticks: samples at `RATE` from the start of the data. The complex SNR z has E|z|² = 2 in
noise. A template's time is the one that its phase refers to, `Bank.merger_time` before merger.
"""

import numpy as np
from scipy import fft

from hybridsearch.backend.base import Array
from hybridsearch.bank.matches import node_weights
from hybridsearch.conditioning.blocks import overlapping
from hybridsearch.conditioning.resample import RATE
from hybridsearch.conditioning.whitening import Whitener
from hybridsearch.filtering.filters import COMPLEX_RATE, LONG, SHORT, Filters


class MatchedFilter:
    """Whitened strain with each group's chirp taken out.

    Attributes
    ----------
    series
        (groups, samples): on the device, at `COMPLEX_RATE`.
    weights
        (nodes,): the inner product, with the noise relative to `Whitener.asd`.
    sigma, scale
        (waveforms,): the norm of each, and the factor that makes its filter's output an SNR.
    """

    def __init__(self, filters: Filters, white: np.ndarray, whitener: Whitener) -> None:
        self.filters, self.backend = filters, filters.backend
        xp, size = self.backend.xp, filters.block * COMPLEX_RATE
        response = whitener.response(2 * size)[:size]
        self.response = response[:: filters.block // LONG]  # at the frequencies of LONG transforms
        self.weights = node_weights(filters.nodes, np.arange(size) / filters.block, response**2)
        self.sigma = np.sqrt(filters.power @ self.weights.astype(np.float32))
        self.scale = np.float32(np.sqrt(2 * RATE)) / self.sigma

        keep = range(filters.lead * COMPLEX_RATE, size - COMPLEX_RATE)
        blocks = overlapping(white, 2 * size, range(2 * keep.start, 2 * keep.stop))
        spectra = xp.asarray(fft.rfft(blocks)[:, :size] * response.astype(np.float32))
        groups = len(filters.chirps)
        self.series = xp.empty((groups, len(white) // 2), np.complex64)
        for group in range(groups):
            rows = np.full((len(blocks), 1), group)
            outputs = self.backend.correlate(spectra, filters.chirps, rows, size, keep)
            self.series[group] = outputs.ravel()[: len(white) // 2]

    def spectra(self, groups: np.ndarray, ticks: np.ndarray, seconds: int) -> Array:
        """Transforms of `seconds` of the groups' series, centred on even ticks."""
        size = seconds * COMPLEX_RATE
        starts = groups * self.series.shape[1] + ticks // 2 - size // 2
        return self.backend.fft(self.backend.windows(self.series.ravel(), starts, size))

    def snr(self, rows: np.ndarray, ticks: np.ndarray, reach: int) -> np.ndarray:
        """z from `reach` ticks before to `reach` after even ticks; shape (n, k, 2 reach + 1).

        `rows` has shape (n, k), and each line of it lies in one group.
        """
        spectra = self.spectra(self.filters.group[rows[:, 0]], ticks, SHORT)
        size = SHORT * RATE
        keep = range(size // 2 - reach, size // 2 + reach + 1)
        z = self.backend.to_host(
            self.backend.correlate(spectra, self.filters.short, rows, size, keep)
        )
        z *= self.scale[self.filters.waveform[rows]][..., None]
        return z
