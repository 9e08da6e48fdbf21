"""The CUDA back end: cuFFT through CuPy, and one kernel that finds peaks."""

from collections.abc import Callable, Iterator
from importlib import resources
from typing import Any

import numpy as np

from hybridsearch.backend.base import SWEEP, Array, Backend, FilterSets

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

    def spectra(self, series: Array, starts: np.ndarray, size: int) -> Array:
        windows = series[self.xp.asarray(starts)[:, None] + self.xp.arange(size)]
        return self.xp.fft.fft(windows) if len(starts) else windows

    def correlate(
        self, spectra: Array, filters: Array, rows: np.ndarray, size: int, keep: range
    ) -> Array:
        xp = self.xp
        result = xp.empty((len(rows), len(keep)), np.complex64)
        for part in _batches(len(rows), size):
            products = spectra[part, : filters.shape[1]] * filters[xp.asarray(rows[part])]
            result[part] = xp.fft.ifft(products, size, norm="forward")[:, keep.start : keep.stop]
        return result

    def pack(self, filters: Callable[[int], np.ndarray], sets: int) -> FilterSets:
        table = self.xp.asarray(np.array([filters(index) for index in range(sets)]))
        return FilterSets(table, table.shape[1])

    def samples(
        self, spectra: Array, filters: FilterSets, sets: np.ndarray, kept: np.ndarray, keep: range
    ) -> np.ndarray:
        xp = self.xp
        samples = xp.empty((*kept.shape, len(keep)), np.complex64)
        for part in _batches(len(sets), kept.shape[1] * SWEEP):
            chosen = filters.table[xp.asarray(sets[part, None]), xp.asarray(kept[part])]
            z = xp.fft.ifft(spectra[part, None] * chosen, norm="forward")
            samples[part] = z[..., keep.start : keep.stop]
        return self.to_host(samples)

    def peaks(
        self,
        spectra: Array,
        filters: FilterSets,
        sets: np.ndarray,
        halfway: np.ndarray,
        keep: range,
        cell: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        xp, shape = self.xp, (len(sets), len(keep) // cell, filters.size)
        power, place = xp.empty(shape, np.float32), xp.empty(shape, np.float32)
        factors = xp.asarray(halfway[sets])
        for part in _batches(len(sets), filters.size * SWEEP):
            products = spectra[part, None] * filters.table[xp.asarray(sets[part])]
            z = xp.ascontiguousarray(xp.fft.ifft(products, norm="forward"))
            sizes = map(np.int32, (*z.shape, keep.start, shape[1], cell))
            arguments = (z, factors[part], *sizes, power[part], place[part])
            self._best_peaks((power[part].size // _THREADS + 1,), (_THREADS,), arguments)
        return self.to_host(power), self.to_host(place)


def _batches(count: int, samples_each: int) -> Iterator[slice]:
    step = max(1, _BATCH // samples_each)
    return (slice(first, first + step) for first in range(0, count, step))
