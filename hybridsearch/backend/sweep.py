"""One spectrum through sixteen filters at once: the product, its inverse FFT, and its peaks.

With a filter in each vector lane the FFT needs no shuffling and stays in cache, which makes this
several times as fast as an FFT library between two loops. Arrays of lanes end in axes (2, LANES):
real and imaginary parts. A batch is the sixteen filters that share the lanes.
"""

import numpy as np

from hybridsearch.backend.base import SWEEP, FilterSets
from hybridsearch.backend.expand import expand
from hybridsearch.backend.lanes import (
    LANES,
    Lanes,
    inline,
    kernel,
    load,
    prefetch,
    splat,
    store,
    where_above,
)

ComplexLanes = tuple[Lanes, Lanes]  # the real and imaginary parts
TWIDDLES = np.exp(2j * np.pi * np.arange(SWEEP) / SWEEP).astype(np.complex64)
ORDER = np.arange(SWEEP).reshape(8, 8, 8).T.ravel()  # of frequencies, in which filters are read


@kernel
def find_peaks(
    spectra: np.ndarray,
    filters: FilterSets,
    sets: np.ndarray,
    halfway: np.ndarray,
    start: int,
    bin_size: int,
    scratch: np.ndarray,
    peaks: np.ndarray,
) -> None:
    """Fill `peaks` with the two results of `Backend.peaks`: (2, spectra, time bins, filters).

    The filters' table has the shape (sets, batches, bins or coordinates, 2, LANES), and `scratch`
    has room for two batches. Successive spectra that use the same set are called a run.
    """
    table, z, first, bin_count = filters.table, scratch[0], 0, peaks.shape[2]
    while first < len(sets):
        stop = _run_end(sets, first)
        for batch in range(table.shape[1]):  # outside the run, so that its filters stay in cache
            in_lanes = table[sets[first], batch]
            if filters.amplitude_terms:
                expand(in_lanes, filters.basis, filters.amplitude_terms, scratch[1])
                in_lanes = scratch[1]
            for i in range(first, stop):
                ahead = _ahead(table, sets, first, stop, batch, i)
                _transform(spectra[i], in_lanes, table, ahead, z, start, bin_count * bin_size + 1)
                factor = _get(halfway[sets[i], batch], 0)
                for time_bin in range(bin_count):
                    power, place = _peak(z, start + time_bin * bin_size, bin_size, factor)
                    store(peaks[0, i, time_bin], batch, power)
                    store(peaks[1, i, time_bin], batch, place)
        first = stop


@kernel
def find_series(
    spectra: np.ndarray,
    filters: FilterSets,
    sets: np.ndarray,
    kept: np.ndarray,
    scale: np.ndarray,
    start: int,
    scratch: np.ndarray,
    samples: np.ndarray,
) -> None:
    """Fill `samples`, shape (*kept.shape, times), with `scale * z` from sample `start`.

    The other arguments are as for `Backend.snr_series` and `find_peaks`.
    """
    table, z, first, times = filters.table, scratch[0], 0, samples.shape[2]
    while first < len(sets):
        stop = _run_end(sets, first)
        for batch in range(table.shape[1]):
            in_lanes = table[sets[first], batch]
            if filters.amplitude_terms:
                expand(in_lanes, filters.basis, filters.amplitude_terms, scratch[1])
                in_lanes = scratch[1]
            for i in range(first, stop):
                ahead, ready = _ahead(table, sets, first, stop, batch, i), False
                for k in range(kept.shape[1]):
                    lane, row, factor = kept[i, k] - batch * LANES, samples[i, k], scale[i, k]
                    if 0 <= lane < LANES:
                        if not ready:
                            _transform(spectra[i], in_lanes, table, ahead, z, start, times)
                            ready = True
                        for t, both in enumerate(z[start : start + times]):
                            row[t] = complex(both[0, lane] * factor, both[1, lane] * factor)
        first = stop


@inline
def _run_end(sets: np.ndarray, first: int) -> int:
    """Return the index of the first spectrum after `first` that uses another set of filters."""
    stop = first + 1
    while stop < len(sets) and sets[stop] == sets[first]:
        stop += 1
    return stop


@inline
def _ahead(
    table: np.ndarray, sets: np.ndarray, first: int, stop: int, batch: int, i: int
) -> tuple[int, int]:
    """Return the first and the number of the cache lines that spectrum `i` is to prefetch.

    The spectra of a run share out the fetching of the batch of filters that is needed next. In a
    search that was measured to save 4% of the time in `find_peaks`, and 7 to 11% in `find_series`.
    """
    batches, run = table.shape[1], stop - first
    lines = 2 * table.shape[2]  # in a batch
    if batch + 1 < batches:
        next_batch = sets[i] * batches + batch + 1
    else:
        next_batch = sets[stop % len(sets)] * batches
    return next_batch * lines + (i - first) * lines // run, lines // run + 1


@inline
def _peak(z: np.ndarray, first: int, count: int, halfway: ComplexLanes) -> tuple[Lanes, Lanes]:
    """Return the greatest |z|² in `count` samples from `first`, and its place in half samples."""
    best = place = now = splat(0)
    here = _get(z, first)
    for t in range(first + 1, first + count + 1):
        after = _get(z, t)
        total, change = _plus_minus(after, here)
        real = total[0] * halfway[0] - change[1] * halfway[1]
        imag = total[1] * halfway[0] + change[0] * halfway[1]
        for power in (here[0] * here[0] + here[1] * here[1], real * real + imag * imag):
            place = where_above(power, best, now, place)
            best = where_above(power, best, power, best)
            now = now + splat(1)
        here = after
    return best, place


@kernel
def _transform(
    spectrum: np.ndarray,
    filters: np.ndarray,
    table: np.ndarray,
    ahead: tuple[int, int],
    z: np.ndarray,
    start: int,
    count: int,
) -> None:
    """Fill `z` with IFFT(spectrum * filters), at least for `count` samples from `start`.

    The 512 points take three rounds of radix 8, of which the last is summed directly if few samples
    are wanted. Meanwhile the lines `ahead` of the table are fetched.
    """
    for a in range(8):
        for b in range(8):
            at = 64 * a + 8 * b
            for line in range(ahead[1] * at // SWEEP, ahead[1] * (at + 8) // SWEEP):
                prefetch(table, ahead[0] + line)
            first = _times(filters, at, spectrum[a + 8 * b])
            _radix8(first, filters, at, 1, spectrum, a + 8 * b, 64, z)
        for k in range(8):
            _radix8(_get(z, 64 * a + k), z, 64 * a + k, 8, TWIDDLES, 0, 8 * k, z)
    if count > 64:
        for k in range(64):
            _radix8(_get(z, k), z, k, 64, TWIDDLES, 0, k, z)
        return
    for t in range(start, start + count):
        real, imag = _get(z, t % 64)
        for a in range(1, 8):
            term = _times(z, 64 * a + t % 64, TWIDDLES[a * t % SWEEP])
            real, imag = real + term[0], imag + term[1]
        store(z, 2 * t, real)
        store(z, 2 * t + 1, imag)


@inline
def _radix8(
    first: ComplexLanes,
    x: np.ndarray,
    i: int,
    di: int,
    w: np.ndarray,
    j: int,
    dj: int,
    y: np.ndarray,
) -> None:
    """Set y[i::di] to the inverse FFT of eight products x[i::di] * w[j::dj], given the first."""
    even = _radix4(first, x, i, 2 * di, w, j, 2 * dj)
    odd = _radix4(_times(x, i + di, w[j + dj]), x, i + di, 2 * di, w, j + dj, 2 * dj)
    _put_two(y, i, 4 * di, _plus_minus(even[0], odd[0]))
    _put_two(y, i + di, 4 * di, _plus_minus(even[1], _eighth_turn(odd[1])))
    _put_two(y, i + 2 * di, 4 * di, _plus_minus_i(even[2], odd[2]))
    _put_two(y, i + 3 * di, 4 * di, _plus_minus_i(even[3], _eighth_turn(odd[3])))


@inline
def _radix4(
    first: ComplexLanes, x: np.ndarray, i: int, di: int, w: np.ndarray, j: int, dj: int
) -> tuple[ComplexLanes, ...]:
    """Return the inverse FFT of four products x[i::di] * w[j::dj], given the first."""
    a, b = _plus_minus(first, _times(x, i + 2 * di, w[j + 2 * dj]))
    c, d = _plus_minus(_times(x, i + di, w[j + dj]), _times(x, i + 3 * di, w[j + 3 * dj]))
    (y0, y2), (y1, y3) = _plus_minus(a, c), _plus_minus_i(b, d)
    return y0, y1, y2, y3


@inline
def _times(x: np.ndarray, i: int, w: complex) -> ComplexLanes:
    """Return x[i] * w."""
    (a, b), c, d = _get(x, i), splat(w.real), splat(w.imag)
    return a * c - b * d, a * d + b * c


@inline
def _plus_minus(a: ComplexLanes, b: ComplexLanes) -> tuple[ComplexLanes, ComplexLanes]:
    """Return a + b and a - b."""
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inline
def _plus_minus_i(a: ComplexLanes, b: ComplexLanes) -> tuple[ComplexLanes, ComplexLanes]:
    """Return a + i b and a - i b."""
    return (a[0] - b[1], a[1] + b[0]), (a[0] + b[1], a[1] - b[0])


@inline
def _eighth_turn(a: ComplexLanes) -> ComplexLanes:
    """Return a exp(i pi / 4)."""
    root = splat(0.5**0.5)
    return (a[0] - a[1]) * root, (a[0] + a[1]) * root


@inline
def _get(x: np.ndarray, i: int) -> ComplexLanes:
    return load(x, 2 * i), load(x, 2 * i + 1)


@inline
def _put_two(y: np.ndarray, k: int, apart: int, values: tuple[ComplexLanes, ComplexLanes]) -> None:
    """Set y[k] and y[k + apart] to the two values."""
    for part in range(2):
        store(y, 2 * k + part, values[0][part])
        store(y, 2 * (k + apart) + part, values[1][part])
