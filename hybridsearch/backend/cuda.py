"""The CUDA back end: cuFFT for long blocks, and a kernel for each other operation.

A method allocates its result and calls `Card.run` with a kernel's name, the number of thread blocks
and the kernel's arguments. Their order is that of its signature in `kernels/`. A kernel sees only
pointers, so each array is grouped here with the sizes that describe it.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hybridsearch.backend.base import (
    NO_BASIS,
    NO_FADE,
    SWEEP,
    Array,
    Backend,
    BandWindows,
    FilterSets,
    Waves,
)
from hybridsearch.backend.card import THREADS, Card

_BATCH = 3 * 2**20  # samples of long blocks transformed at once, whatever the series' length
_PIECE = 2048  # samples that one thread block copies; PIECE in blocks.cu
_FILTERS_AT_ONCE = 8  # that one thread block applies; WIDTH in sweep.cu


class CudaBackend(Backend):
    name = "cuda"
    batch_factor = 16

    def __init__(self, card: Card) -> None:
        self.card = card

    def most_workers(self, filters: int) -> int:
        filter_bytes = filters * SWEEP * np.dtype(np.complex64).itemsize
        return max(self.card.room(filter_bytes), 1)

    def to_device(self, array: np.ndarray) -> Array:
        return self.card.upload(array)

    def to_host(self, array: Array) -> np.ndarray:
        return self.card.download(array)

    def block_spectra(
        self,
        series: Array,
        size: int,
        keep: range,
        response: np.ndarray,
        offset: float = 0,
        fade: np.ndarray = NO_FADE,
        count: int | None = None,
    ) -> Array:
        card, bins = self.card, len(response)
        source = series, len(series)
        offset_and_fade = float(offset), fade, len(fade)
        out = card.empty("c8", count or math.ceil(len(series) / len(keep)), bins)
        for first, filled, padded in _block_batches(len(out), size):
            blocks = card.empty(series.dtype, padded, size)
            start_and_step = first * len(keep) - keep.start, len(keep)
            inputs = *source, *start_and_step, *offset_and_fade
            card.run(f"cut_{series.dtype}", _thread_blocks(padded, size), *inputs, size, blocks)

            spectra = card.transform("rfft", blocks, size)
            factors = spectra, spectra.shape[1], response.astype(spectra.dtype), bins
            card.run(
                f"respond_{spectra.dtype}", _thread_blocks(filled, bins), *factors, out[first:]
            )
        return out

    def real_series(self, spectra: Array, size: int, keep: range, length: int) -> Array:
        flat = np.ones((1, size // 2 + 1), np.complex64)
        return self._series("irfft", "f4", spectra, 0, flat, size, keep, length)

    def complex_series(
        self, spectra: Array, filters: Array, keep: range, length: int, first_bin: int = 0
    ) -> Array:
        return self._series(
            "ifft", "c8", spectra, first_bin, filters, filters.shape[1], keep, length
        )

    def periodograms(self, series: Array, window: np.ndarray, first: int, count: int) -> np.ndarray:
        power = self.card.empty("f4", count, len(window) // 2 + 1)
        self.card.run("periodograms", count, series, len(series), window, len(window), first, power)
        return self.to_host(power)

    def equalise(
        self, series: Array, window: np.ndarray, gain: np.ndarray, shares: np.ndarray
    ) -> Array:
        out = self.card.empty("f4", len(series))
        half_frames = math.ceil(2 * len(series) / len(window))
        frames = series, len(series), window, len(window)
        self.card.run("equalise", half_frames, *frames, gain, shares, len(shares), out)
        return out

    def spectra(self, series: Array, starts: np.ndarray, size: int, bins: range) -> Array:
        out = self.card.empty("c8", len(starts), len(bins))
        windows = series, len(series), starts, size
        self.card.run("spectra", len(starts), *windows, bins.start, len(bins), out)
        return out

    def add_spectra(
        self,
        spectra: Array,
        which: np.ndarray,
        series: Array,
        starts: np.ndarray,
        factors: np.ndarray,
        factor_index: np.ndarray,
    ) -> Array:
        out = self.card.empty("c8", len(which), spectra.shape[1])
        wide_band = spectra, spectra.shape[1], which
        narrow_band = series, len(series), starts, factors, factor_index, factors.shape[1]
        self.card.run("add_spectra", len(which), *wide_band, *narrow_band, out)
        return out

    def join_bands(self, bands: Sequence[BandWindows], gain: np.ndarray, bins: int) -> Array:
        out = self.card.empty("c8", len(gain), bins)
        zeros = first = bins - sum(len(band.bins) for band in bands)
        for series, starts, size, kept, coordinates, basis in bands:
            windows = series, len(series), starts, size, kept.start, len(kept)
            factors = coordinates, basis, len(basis), gain
            self.card.run("join_band", len(gain), *windows, *factors, zeros, first, bins, out)
            zeros, first = 0, first + len(kept)
        return out

    def waves(self, waves: Waves) -> Array:
        amplitude, angle, below, share = waves
        out = self.card.empty("c8", len(angle), len(below))
        at_nodes = amplitude, angle, angle.shape[1]
        dense_grid = below, share, len(below)
        self.card.run("waves", len(angle), *at_nodes, *dense_grid, out)
        return out

    def correlate(
        self, spectra: Array, filters: Array, filter_index: np.ndarray, size: int, keep: range
    ) -> Array:
        out = self.card.empty("c8", len(filter_index), len(keep))
        inputs = spectra, filters, filters.shape[1], filter_index
        self.card.run("correlate", len(filter_index), *inputs, size, keep.start, len(keep), out)
        return out

    def loudest(
        self,
        z: Array,
        series_index: np.ndarray,
        starts: np.ndarray,
        count: int,
        half_sample_taps: np.ndarray,
    ) -> np.ndarray:
        power = self.card.empty("f4", len(series_index))
        windows = z, z.shape[1], series_index, starts, len(starts), count
        taps = half_sample_taps, half_sample_taps.shape[1]
        self.card.run("loudest", math.ceil(len(starts) / THREADS), *windows, *taps, power)
        return self.to_host(power)

    def band_sums(
        self,
        spectra: Array,
        filters: Array,
        filter_index: np.ndarray,
        edges: np.ndarray,
        shifts: np.ndarray,
    ) -> np.ndarray:
        bands = edges.shape[1] - 1
        sums = self.card.empty("c8", len(filter_index), len(shifts), bands)
        inputs = spectra, filters, filters.shape[1], filter_index
        bands_and_shifts = edges, bands, shifts, len(shifts)
        self.card.run("band_sums", len(filter_index), *inputs, *bands_and_shifts, sums)
        return self.to_host(sums)

    def pack(self, filters: Callable[[int], Waves], sets: int) -> FilterSets:
        amplitude, angle, below, share = zip(*map(filters, range(sets)), strict=True)
        table = self.waves(Waves(np.vstack(amplitude), np.vstack(angle), below[0], share[0]))
        return FilterSets(table, len(angle[0]), self.to_device(NO_BASIS))

    def _pack_coordinates(self, pairs: np.ndarray, basis: np.ndarray) -> tuple[Array, Array]:
        return self.to_device(pairs), self.to_device(basis)

    def snr_series(
        self,
        spectra: Array,
        filters: FilterSets,
        sets: np.ndarray,
        kept: np.ndarray,
        scale: np.ndarray,
        start: int,
        matrix: np.ndarray,
    ) -> Array:
        kept_count = kept.shape[1]
        out = self.card.empty("c8", len(kept), kept_count, matrix.shape[1])
        chosen_filters = *_described(filters), sets, kept, scale, kept_count
        interpolation = start, matrix, *matrix.shape
        thread_blocks = len(sets) * math.ceil(kept_count / _FILTERS_AT_ONCE)
        self.card.run("snr_series", thread_blocks, spectra, *chosen_filters, *interpolation, out)
        return out

    def peaks(
        self,
        spectra: Array,
        filters: FilterSets,
        sets: np.ndarray,
        halfway: np.ndarray,
        keep: range,
        bin_size: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        bin_count = len(keep) // bin_size
        out = self.card.empty("f4", 2, len(sets), bin_count, filters.size)
        inputs = spectra, *_described(filters), sets, halfway
        time_bins = keep.start, bin_count, bin_size
        thread_blocks = len(sets) * math.ceil(filters.size / _FILTERS_AT_ONCE)
        peak_count = out.size // 2
        self.card.run("peaks", thread_blocks, *inputs, *time_bins, peak_count, out)
        power, place = self.to_host(out)
        return power, place

    def coherent_sums(
        self,
        table: np.ndarray,
        offsets: np.ndarray,
        sensitivity: np.ndarray,
        log_prior: np.ndarray,
        first: Array,
        which: np.ndarray,
        others: Sequence[Array],
        depth: float,
        x2_floor: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        _, templates, times = first.shape
        delays, detectors = len(offsets), 1 + len(others)
        sky = table, len(table) // delays, offsets, delays, detectors
        weights = sensitivity, log_prior, templates
        # With two detectors the kernel does not read the third series.
        snr = first, which, times, others[0], others[-1], others[0].shape[2]
        out = self.card.empty("f8", len(which), 3)
        self.card.run("coherent_sums", len(which), *sky, *weights, *snr, depth, x2_floor, out)

        largest_exponent, relative_sum, flat_index = self.to_host(out).T
        largest_at = np.unravel_index(flat_index.astype(int), (templates, times, delays))
        return largest_exponent + np.log(relative_sum + 1e-300), np.column_stack(largest_at)

    def _series(
        self,
        inverse: str,
        kind: str,
        spectra: Array,
        first_bin: int,
        filters: Array,
        size: int,
        keep: range,
        length: int,
    ) -> Array:
        """Filter the blocks' spectra, transform them back, and join their samples `keep`.

        `inverse` names the transform in `cupy.fft`, and `kind` is the type of the result.
        """
        card, bins = self.card, filters.shape[1]
        out = card.empty(kind, len(filters) * length)
        for first, count, padded in _block_batches(len(filters) * len(spectra), size):
            products = card.empty("c8", padded, bins)
            factors = spectra, *spectra.shape, first_bin, filters, *filters.shape
            card.run("products", _thread_blocks(padded, bins), *factors, first, products)

            blocks = card.transform(inverse, products, size)
            kept = blocks, size, keep.start, len(keep)
            destination = first, len(spectra), length, out
            card.run(f"join_{out.dtype}", _thread_blocks(count, len(keep)), *kept, *destination)
        return out


def _described(filters: FilterSets) -> tuple[Array, int, Array, int, int]:
    """Return sets of filters as the kernels of sweep.cu take them."""
    table, size, basis, amplitude_terms = filters
    return table, size, basis, basis.shape[1], amplitude_terms


def _block_batches(blocks: int, size: int) -> Iterator[tuple[int, int, int]]:
    """Yield each batch's first block, its number of blocks, and the number that it is padded to.

    These are the overlap-save blocks, of `size` samples. Batches of one shape share a cuFFT plan.
    """
    padded = max(_BATCH // size, 1)
    for first in range(0, blocks, padded):
        yield first, min(padded, blocks - first), padded


def _thread_blocks(rows: int, columns: int) -> int:
    """Return how many thread blocks cover an array, with `_PIECE` columns for each."""
    return rows * math.ceil(columns / _PIECE)
