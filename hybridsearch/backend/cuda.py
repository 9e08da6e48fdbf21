"""The CUDA back end: cuFFT through CuPy, and one kernel that finds peaks."""

from collections.abc import Iterator
from importlib import resources
from typing import Any

import numpy as np

from hybridsearch.backend.base import HALFWAY_SHARE, Array, Backend, ScanWeights

KERNELS = resources.files("hybridsearch.backend") / "peaks.cu"
_BATCH = 2**24  # samples transformed at once: 134 MB in and 134 MB out
_THREADS = 128


class CudaBackend(Backend):
    name = "cuda"

    def __init__(self, cupy: Any) -> None:
        self.xp = cupy
        self._best_peaks = cupy.RawKernel(KERNELS.read_text(), "best_peaks")
        self._best_peaks.compile()

    def to_host(self, array: Array) -> np.ndarray:
        return self.xp.asnumpy(array)

    def windows(self, series: Array, starts: np.ndarray, size: int) -> Array:
        return series[self.xp.asarray(starts)[:, None] + self.xp.arange(size)]

    def fft(self, series: Array) -> Array:
        return self.xp.fft.fft(series) if len(series) else series.copy()

    def correlate(
        self, spectra: Array, filters: Array, rows: np.ndarray, size: int, keep: range
    ) -> Array:
        xp = self.xp
        result = xp.empty((*rows.shape, len(keep)), np.complex64)
        for part in _batches(len(spectra), rows.shape[1] * size):
            products = spectra[part, None] * filters[xp.asarray(rows[part])]
            result[part] = xp.fft.ifft(products, size, norm="forward")[..., keep.start : keep.stop]
        return result

    def scan(
        self, spectra: Array, filters: Array, weights: ScanWeights, keep: range, cell: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        xp, shape = self.xp, (len(spectra), len(keep) // cell)
        score = xp.full(shape, -np.inf, np.float32)
        winner, place = xp.zeros(shape, np.int32), xp.zeros(shape, np.int32)
        factors = (*map(xp.asarray, weights), np.float32(HALFWAY_SHARE))
        for part in _batches(len(spectra), filters.size):
            z = xp.ascontiguousarray(xp.fft.ifft(spectra[part, None] * filters, norm="forward"))
            sizes = map(np.int32, (*z.shape, keep.start, shape[1], cell))
            arguments = (z, *factors, *sizes, score[part], winner[part], place[part])
            self._best_peaks((len(z) * shape[1] // _THREADS + 1,), (_THREADS,), arguments)
        return self.to_host(score), self.to_host(winner), self.to_host(place)


def _batches(count: int, samples_each: int) -> Iterator[slice]:
    step = max(1, _BATCH // samples_each)
    return (slice(first, first + step) for first in range(0, count, step))
