"""The CPU back end: FFTW on batches that stay in cache, and a vector kernel for sets of filters."""

import functools
from collections.abc import Callable

import numba
import numpy as np
import pyfftw

from hybridsearch.backend.base import SWEEP, Backend, FilterSets
from hybridsearch.backend.lanes import LANES
from hybridsearch.backend.sweep import ORDER, find_peaks, find_samples

_BATCH = 16384  # samples transformed at once: 128 kB in and 128 kB out


class CpuBackend(Backend):
    name = "cpu"
    xp = np

    def __init__(self) -> None:
        self._plan = functools.cache(_plan)
        self._scratch = _aligned(SWEEP, 2, LANES)

    def to_host(self, array: np.ndarray) -> np.ndarray:
        return array

    def spectra(self, series: np.ndarray, starts: np.ndarray, size: int) -> np.ndarray:
        plan, spectra = self._plan(size, "FORWARD"), np.empty((len(starts), size), np.complex64)
        for first in range(0, len(starts), len(plan.input_array)):
            count = _gather(series, starts[first:], plan.input_array)
            plan.execute()
            spectra[first : first + count] = plan.output_array[:count]
        return spectra

    def correlate(
        self, spectra: np.ndarray, filters: np.ndarray, rows: np.ndarray, size: int, keep: range
    ) -> np.ndarray:
        plan, result = self._plan(size, "BACKWARD"), np.empty((len(rows), len(keep)), np.complex64)
        products, kept = plan.input_array, plan.output_array[:, keep.start : keep.stop]
        products[:, filters.shape[1] :] = 0
        for first in range(0, len(rows), len(products)):
            count = _multiply(spectra[first:], filters, rows[first:], products)
            plan.execute()
            result[first : first + count] = kept[:count]
        return result

    def pack(self, filters: Callable[[int], np.ndarray], sets: int) -> FilterSets:
        size = len(filters(0))
        table = _aligned(sets, -(-size // LANES), SWEEP, 2, LANES)
        for index in range(sets):
            _transpose(filters(index).take(ORDER, axis=1)[None], table[index : index + 1])
        return FilterSets(table, size)

    def samples(
        self,
        spectra: np.ndarray,
        filters: FilterSets,
        sets: np.ndarray,
        kept: np.ndarray,
        keep: range,
    ) -> np.ndarray:
        samples, kept = np.empty((*kept.shape, len(keep)), np.complex64), np.array(kept, order="C")
        find_samples(spectra, filters.table, sets, kept, keep.start, self._scratch, samples)
        return samples

    def peaks(
        self,
        spectra: np.ndarray,
        filters: FilterSets,
        sets: np.ndarray,
        halfway: np.ndarray,
        keep: range,
        cell: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        peaks = _aligned(len(sets), len(keep) // cell, 2, filters.table.shape[1] * LANES)
        factors = _aligned(*filters.table.shape[:2], 1, 2, LANES)
        _transpose(np.ascontiguousarray(halfway[..., None], np.complex64), factors)
        find_peaks(spectra, filters.table, sets, factors, keep.start, cell, self._scratch, peaks)
        return peaks[:, :, 0, : filters.size], peaks[:, :, 1, : filters.size]


def _plan(size: int, direction: str) -> pyfftw.FFTW:
    """An estimated plan: unlike a measured one it is free, and rounds the same way every run."""
    source, target = (pyfftw.zeros_aligned((max(1, _BATCH // size), size), "c8") for _ in range(2))
    return pyfftw.FFTW(source, target, direction=f"FFTW_{direction}", flags=["FFTW_ESTIMATE"])


def _aligned(*shape: int) -> np.ndarray:
    return pyfftw.empty_aligned(shape, np.float32, n=4 * LANES)


@numba.njit(cache=True)
def _transpose(values: np.ndarray, table: np.ndarray) -> None:
    """Complex (sets, size, n) into (sets, batches, n, 2, LANES), with zeros in spare lanes."""
    for s, batch in np.ndindex(table.shape[:2]):
        rows, out = values[s, batch * LANES : (batch + 1) * LANES], table[s, batch]
        for j in range(len(out)):
            for lane in range(LANES):
                value = rows[lane, j] if lane < len(rows) else np.complex64(0)
                out[j, 0, lane], out[j, 1, lane] = value.real, value.imag


@numba.njit(cache=True)
def _gather(series: np.ndarray, starts: np.ndarray, windows: np.ndarray) -> int:
    """Fill as many of `windows` as there are starts for, and return how many that was."""
    count = min(len(windows), len(starts))
    for i in range(count):
        source, out = series[starts[i] : starts[i] + windows.shape[1]], windows[i]
        for j in range(len(source)):
            out[j] = source[j]
    return count


@numba.njit(cache=True, fastmath=True)
def _multiply(
    spectra: np.ndarray, filters: np.ndarray, rows: np.ndarray, products: np.ndarray
) -> int:
    """Fill as many of `products` as there are rows for, and return how many that was."""
    count = min(len(products), len(rows))
    for i in range(count):
        a, b, out = spectra[i], filters[rows[i]], products[i]
        for j in range(len(b)):
            out[j] = a[j] * b[j]
    return count
