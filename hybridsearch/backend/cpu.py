"""The CPU back end: FFTW between compiled loops, and vector kernels for the heaviest work."""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyfftw

from hybridsearch.backend import loops
from hybridsearch.backend.base import NO_FADE, SWEEP, Backend, BandWindows, FilterSets, Waves
from hybridsearch.backend.coherent import coherent_sums
from hybridsearch.backend.fftw import Transform
from hybridsearch.backend.lanes import LANES
from hybridsearch.backend.sweep import ORDER, find_peaks, find_series

_FORWARD, _BACKWARD = "FFTW_FORWARD", "FFTW_BACKWARD"
# If the same chosen filters are used more often than this, it pays to pack them into fewer lanes.
_REPEATS = 4
Batches = Iterator[tuple[slice, np.ndarray]]


class CpuBackend(Backend):
    name = "cpu"
    batch_factor = 1

    def __init__(self) -> None:
        self._transform = functools.cache(Transform)
        self._scratch = _aligned(2, SWEEP, 2, LANES)

    def to_device(self, array: np.ndarray) -> np.ndarray:
        return array

    def to_host(self, array: np.ndarray) -> np.ndarray:
        return array

    def block_spectra(
        self,
        series: np.ndarray,
        size: int,
        keep: range,
        response: np.ndarray,
        offset: float = 0,
        fade: np.ndarray = NO_FADE,
        count: int | None = None,
    ) -> np.ndarray:
        def fill(part: slice, out: np.ndarray) -> None:
            loops.cut(series, starts[part], series.dtype.type(offset), fade, out)

        starts = np.arange(count or -(-len(series) // len(keep))) * len(keep) - keep.start
        real_type, complex_type = f"f{series.itemsize}", f"c{2 * series.itemsize}"
        transform = self._transform(size, real_type, complex_type, _FORWARD)
        spectra = np.empty((len(starts), len(response)), np.complex64)
        filters, filter_index = response.astype(transform.output.dtype)[None], np.zeros_like(starts)
        for part, blocks in transform.of(len(starts), fill):
            loops.multiply(blocks, filters, filter_index, spectra[part])
        return spectra

    def real_series(self, spectra: np.ndarray, size: int, keep: range, length: int) -> np.ndarray:
        transform = self._transform(size, "c8", "f4", _BACKWARD)
        blocks = transform.of(len(spectra), lambda part, out: np.copyto(out, spectra[part]))
        return _kept(blocks, keep, np.empty((len(spectra), len(keep)), "f4")).ravel()[:length]

    def complex_series(
        self, spectra: np.ndarray, filters: np.ndarray, keep: range, length: int, first_bin: int = 0
    ) -> np.ndarray:
        def fill(part: slice, out: np.ndarray) -> None:
            for i, row in enumerate(out, part.start):
                np.multiply(in_band[i % len(spectra)], filters[i // len(spectra)], out=row)

        size, count = filters.shape[1], len(filters) * len(spectra)
        in_band = spectra[:, first_bin : first_bin + size]
        blocks = self._transform(size, "c8", "c8", _BACKWARD).of(count, fill)
        series = _kept(blocks, keep, np.empty((count, len(keep)), np.complex64))
        return series.reshape(len(filters), -1)[:, :length].ravel()

    def periodograms(
        self, series: np.ndarray, window: np.ndarray, first: int, count: int
    ) -> np.ndarray:
        power = np.empty((count, len(window) // 2 + 1), np.float32)
        for part, spectra in self._frames(series, window, first, count):
            loops.power(spectra, power[part])
        return power

    def equalise(
        self, series: np.ndarray, window: np.ndarray, gain: np.ndarray, shares: np.ndarray
    ) -> np.ndarray:
        hop = len(window) // 2
        back = self._transform(len(window), "c8", "f4", _BACKWARD)
        halves = np.empty((len(gain) + 1, hop), np.float32)  # the result, half a frame in each row
        both_parts = shares.repeat(2, axis=1)  # for the real and the imaginary part of each bin
        halves[0] = 0
        for part, spectra in self._frames(series, window, -hop, len(gain)):
            filtered = back.input[: len(spectra)].view(np.float32)
            np.multiply(spectra.view(np.float32), gain[part] @ both_parts, out=filtered)
            back.execute()
            loops.overlap_add(back.output[: len(spectra)], window, halves[part.start :])
        return halves[1:].ravel()[: len(series)]

    def spectra(self, series: np.ndarray, starts: np.ndarray, size: int, bins: range) -> np.ndarray:
        spectra = np.empty((len(starts), len(bins)), np.complex64)
        return _kept(self._windows(series, starts, size), bins, spectra)

    def add_spectra(
        self,
        spectra: np.ndarray,
        which: np.ndarray,
        series: np.ndarray,
        starts: np.ndarray,
        factors: np.ndarray,
        factor_index: np.ndarray,
    ) -> np.ndarray:
        sums = spectra.take(which, axis=0)
        for part, narrow_band in self._windows(series, starts, factors.shape[1]):
            loops.add_products(narrow_band, factors, factor_index[part], sums[part])
        return sums

    def join_bands(self, bands: Sequence[BandWindows], gain: np.ndarray, bins: int) -> np.ndarray:
        joined, stop = np.empty((len(gain), bins), np.complex64), bins
        for series, starts, size, kept, coordinates, basis in reversed(bands):
            first = stop - len(kept)
            for part, spectra in self._windows(series, starts, size):
                angle = coordinates[part] @ basis
                loops.turn(spectra, kept.start, angle, gain[part], joined[part], first)
            stop = first
        joined[:, :stop] = 0
        return joined

    def waves(self, waves: Waves) -> np.ndarray:
        return loops.waves(*waves)

    def correlate(
        self,
        spectra: np.ndarray,
        filters: np.ndarray,
        filter_index: np.ndarray,
        size: int,
        keep: range,
    ) -> np.ndarray:
        outputs = self._transform(size, "c8", "c8", _BACKWARD).of(
            len(filter_index),
            lambda part, out: loops.multiply(spectra[part], filters, filter_index[part], out),
        )
        return _kept(outputs, keep, np.empty((len(filter_index), len(keep)), np.complex64))

    def loudest(
        self,
        z: np.ndarray,
        series_index: np.ndarray,
        starts: np.ndarray,
        count: int,
        half_sample_taps: np.ndarray,
    ) -> np.ndarray:
        return loops.loudest(z, series_index, starts, count, half_sample_taps)

    def band_sums(
        self,
        spectra: np.ndarray,
        filters: np.ndarray,
        filter_index: np.ndarray,
        edges: np.ndarray,
        shifts: np.ndarray,
    ) -> np.ndarray:
        parts = np.stack([shifts.real, shifts.imag], axis=1)
        return loops.band_sums(spectra, filters, filter_index, edges, parts)

    def pack(self, filters: Callable[[int], Waves], sets: int) -> FilterSets:
        size = len(filters(0).angle)
        table = _aligned(sets, -(-size // LANES), SWEEP, 2, LANES)
        for index in range(sets):
            amplitude, angle, below, share = filters(index)
            values = loops.waves(amplitude, angle, below[ORDER], share[ORDER])
            loops.into_lanes(values[None], table[index : index + 1])
        return FilterSets(table, size)

    def _pack_coordinates(
        self, pairs: np.ndarray, basis: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return _in_lanes(pairs), np.ascontiguousarray(basis[ORDER])

    def snr_series(
        self,
        spectra: np.ndarray,
        filters: FilterSets,
        sets: np.ndarray,
        kept: np.ndarray,
        scale: np.ndarray,
        start: int,
        matrix: np.ndarray,
    ) -> np.ndarray:
        z = np.empty((*kept.shape, len(matrix)), np.complex64)
        table, kept = filters.table, np.array(kept, order="C")
        new = np.ones(len(sets), bool)  # whether a spectrum uses other filters than the last did
        new[1:] = (sets[1:] != sets[:-1]) | np.any(kept[1:] != kept[:-1], axis=1)
        if len(sets) > _REPEATS * new.sum() or filters.amplitude_terms:
            table = _aligned(new.sum(), -(-kept.shape[1] // LANES), *table.shape[2:])
            loops.pick_lanes(filters.table, sets[new], kept[new], table)
            sets, kept = np.cumsum(new) - 1, np.indices(kept.shape)[1]
        find_series(
            spectra, filters._replace(table=table), sets, kept, scale, start, self._scratch, z
        )
        return (z.reshape(-1, len(matrix)) @ matrix).reshape(*kept.shape, matrix.shape[1])

    def peaks(
        self,
        spectra: np.ndarray,
        filters: FilterSets,
        sets: np.ndarray,
        halfway: np.ndarray,
        keep: range,
        bin_size: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        peaks = _aligned(2, len(sets), len(keep) // bin_size, filters.table.shape[1] * LANES)
        factors = _in_lanes(np.ascontiguousarray(halfway[..., None], np.complex64))
        find_peaks(spectra, filters, sets, factors, keep.start, bin_size, self._scratch, peaks)
        return peaks[0, ..., : filters.size], peaks[1, ..., : filters.size]

    def coherent_sums(
        self,
        table: np.ndarray,
        offsets: np.ndarray,
        sensitivity: np.ndarray,
        log_prior: np.ndarray,
        first: np.ndarray,
        which: np.ndarray,
        others: Sequence[np.ndarray],
        depth: float,
        x2_floor: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        table = np.ascontiguousarray(table)  # lanes are read straight from memory
        series = first[which], np.stack(others, axis=2)
        limits = np.float32(depth), np.float32(x2_floor)
        return coherent_sums(table, offsets, sensitivity, log_prior, *series, *limits)

    def _frames(self, series: np.ndarray, window: np.ndarray, first: int, count: int) -> Batches:
        """Yield, in batches, the spectra of windowed, half-overlapping frames of a real series."""

        def fill(part: slice, out: np.ndarray) -> None:
            loops.cut(series, starts[part], np.float32(0), NO_FADE, out)
            out *= window

        starts = first + len(window) // 2 * np.arange(count)
        return self._transform(len(window), "f4", "c8", _FORWARD).of(count, fill)

    def _windows(self, series: np.ndarray, starts: np.ndarray, size: int) -> Batches:
        """Yield, in batches, the spectra of `size` samples of a complex series from each start."""

        def fill(part: slice, out: np.ndarray) -> None:
            loops.cut(as_real, real_starts[part], np.float32(0), NO_FADE, out.view(np.float32))

        as_real, real_starts = series.view(np.float32), 2 * starts  # two numbers in each sample
        return self._transform(size, "c8", "c8", _FORWARD).of(len(starts), fill)


def _kept(batches: Batches, keep: range, out: np.ndarray) -> np.ndarray:
    """Gather the samples `keep` of every transform in `out`, and return it."""
    for part, rows in batches:
        out[part] = rows[:, keep.start : keep.stop]
    return out


def _in_lanes(values: np.ndarray) -> np.ndarray:
    """Return complex values of shape (sets, filters, n) as (sets, batches, n, 2, LANES)."""
    sets, size, count = values.shape
    table = _aligned(sets, -(-size // LANES), count, 2, LANES)
    loops.into_lanes(values, table)
    return table


def _aligned(*shape: int) -> np.ndarray:
    return pyfftw.empty_aligned(shape, np.float32, n=4 * LANES)
