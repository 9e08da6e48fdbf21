"""The CPU back end: FFTW on batches that stay in cache, between compiled loops."""

import functools

import numba
import numpy as np
import pyfftw

from hybridsearch.backend.base import HALFWAY_SHARE, Backend, ScanWeights

_BATCH = 16384  # samples transformed at once: 128 kB in and 128 kB out


class CpuBackend(Backend):
    name = "cpu"
    xp = np

    def __init__(self) -> None:
        self._plan = functools.cache(_plan)

    def to_host(self, array: np.ndarray) -> np.ndarray:
        return array

    def windows(self, series: np.ndarray, starts: np.ndarray, size: int) -> np.ndarray:
        return np.lib.stride_tricks.sliding_window_view(series, size)[starts]

    def fft(self, series: np.ndarray) -> np.ndarray:
        plan, spectra = self._plan(series.shape[1], "FORWARD"), np.empty(series.shape, np.complex64)
        batch = len(plan.input_array)
        for first in range(0, len(series), batch):
            count = min(batch, len(series) - first)
            plan.input_array[:count] = series[first : first + count]
            plan.execute()
            spectra[first : first + count] = plan.output_array[:count]
        return spectra

    def correlate(
        self, spectra: np.ndarray, filters: np.ndarray, rows: np.ndarray, size: int, keep: range
    ) -> np.ndarray:
        plan, result = self._plan(size, "BACKWARD"), np.empty((rows.size, len(keep)), np.complex64)
        products, kept = plan.input_array, plan.output_array[:, keep.start : keep.stop]
        products[:, spectra.shape[1] :] = 0
        chosen = rows.astype(np.int64).ravel()
        for first in range(0, rows.size, len(products)):
            count = _multiply(spectra, filters, chosen, rows.shape[1], first, products)
            plan.execute()
            result[first : first + count] = kept[:count]
        return result.reshape(*rows.shape, len(keep))

    def scan(
        self, spectra: np.ndarray, filters: np.ndarray, weights: ScanWeights, keep: range, cell: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        plan, shape = self._plan(spectra.shape[1], "BACKWARD"), (len(spectra), len(keep) // cell)
        products, outputs = plan.input_array, plan.output_array
        score = np.full(shape, -np.inf, np.float32)
        winner, place = np.zeros(shape, np.int32), np.zeros(shape, np.int32)
        chosen = np.tile(np.arange(len(filters)), len(spectra))
        for first in range(0, len(chosen), len(products)):
            count = _multiply(spectra, filters, chosen, len(filters), first, products)
            plan.execute()
            _update_peaks(outputs, first, count, *weights, keep.start, cell, score, winner, place)
        return score, winner, place


def _plan(size: int, direction: str) -> pyfftw.FFTW:
    """An estimated plan: unlike a measured one it is free, and rounds the same way every run."""
    source, target = (pyfftw.zeros_aligned((max(1, _BATCH // size), size), "c8") for _ in range(2))
    return pyfftw.FFTW(source, target, direction=f"FFTW_{direction}", flags=["FFTW_ESTIMATE"])


@numba.njit(cache=True, fastmath=True)
def _multiply(
    spectra: np.ndarray,
    filters: np.ndarray,
    chosen: np.ndarray,
    per_spectrum: int,
    first: int,
    products: np.ndarray,
) -> int:
    """Fill `products` with the pairs from `first` on, and return how many there were."""
    count = min(len(products), len(chosen) - first)
    for i in range(count):
        a, b, out = spectra[(first + i) // per_spectrum], filters[chosen[first + i]], products[i]
        for j in range(len(a)):
            out[j] = a[j] * b[j]
    return count


@numba.njit(cache=True, fastmath={"contract", "reassoc", "nsz"})
def _update_peaks(
    outputs: np.ndarray,
    first: int,
    count: int,
    threshold: np.ndarray,
    gain: np.ndarray,
    bonus: np.ndarray,
    halfway: np.ndarray,
    start: int,
    cell: int,
    score: np.ndarray,
    winner: np.ndarray,
    place: np.ndarray,
) -> None:
    length = score.shape[1] * cell
    flags = np.zeros(length + 8, np.uint8)
    words = flags[: len(flags) // 8 * 8].view(np.uint64)
    for row in range(count):
        block, k = divmod(first + row, len(gain))
        z, low = outputs[row, start:], np.float32(HALFWAY_SHARE) * threshold[k]
        for i in range(length):
            flags[i] = z[i].real * z[i].real + z[i].imag * z[i].imag > low
        for word in range(len(words)):
            if words[word] == 0:
                continue
            for i in range(8 * word, 8 * word + 8):
                if not flags[i]:
                    continue
                for half in range(2):
                    value = z[i] * halfway[k].conjugate() + z[i + 1] * halfway[k] if half else z[i]
                    power = value.real * value.real + value.imag * value.imag
                    merit = gain[k] * power + bonus[k]
                    if power > threshold[k] and merit > score[block, i // cell]:
                        score[block, i // cell], winner[block, i // cell] = merit, k
                        place[block, i // cell] = 2 * (i % cell) + half
