"""The CPU back end's compiled loops around FFTW. `Backend` says what they are for."""

import math

import numba
import numpy as np

from hybridsearch.backend.lanes import LANES

_loop = numba.njit(cache=True, fastmath=True, error_model="numpy")
_inline = numba.njit(fastmath=True, error_model="numpy", forceinline=True)
_SINE, _COSINE = (  # Taylor's series, good to single precision within a quarter turn of zero
    tuple(np.float32((-1) ** n / math.factorial(2 * n + odd)) for n in range(6, -1, -1))
    for odd in (1, 0)
)


@_loop
def cut(
    series: np.ndarray, starts: np.ndarray, offset: np.floating, fade: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out[i]` with the series from `starts[i]`, less `offset` and faded at its two ends."""
    for i, start in enumerate(starts):
        low, high = max(start, 0), min(start + out.shape[1], len(series))
        if high - low < out.shape[1]:
            out[i] = 0
        source, row = series[low : max(high, low)], out[i, low - start :]
        for j in range(len(source)):
            row[j] = source[j] - offset
        for t in range(low, min(high, len(fade))):
            row[t - low] *= fade[t]
        for t in range(max(low, len(series) - len(fade)), high):
            row[t - low] *= fade[len(series) - 1 - t]


@_loop
def multiply(
    spectra: np.ndarray, filters: np.ndarray, filter_index: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with `spectra * filters[filter_index]`, and with zeros beyond the filters."""
    for i in range(len(out)):
        a, b, row = spectra[i], filters[filter_index[i]], out[i]
        for j in range(len(b)):
            row[j] = a[j] * b[j]
        row[len(b) :] = 0


@_loop
def add_products(
    spectra: np.ndarray, filters: np.ndarray, filter_index: np.ndarray, out: np.ndarray
) -> None:
    """Add `spectra * filters[filter_index]` to the lowest bins of `out`."""
    for i in range(len(out)):
        a, b, row = spectra[i], filters[filter_index[i]], out[i]
        for j in range(len(b)):
            row[j] += a[j] * b[j]


@_loop
def power(spectra: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with |spectra|²."""
    for i in range(len(out)):
        z, row = spectra[i], out[i]
        for j in range(len(z)):
            row[j] = _square(z[j])


@_loop
def overlap_add(frames: np.ndarray, window: np.ndarray, halves: np.ndarray) -> None:
    """Add each windowed frame's first half to its row of `halves`, and start the next row."""
    rising, falling = window[: halves.shape[1]], window[halves.shape[1] :]
    for i in range(len(frames)):
        early, late, this, following = frames[i], frames[i, len(rising) :], halves[i], halves[i + 1]
        for j in range(len(rising)):
            this[j] += early[j] * rising[j]
        for j in range(len(falling)):
            following[j] = late[j] * falling[j]


@_loop
def interpolate(values: np.ndarray, below: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Return values of shape (n, nodes) on a dense grid, which is given as in `Waves`."""
    out = np.empty((len(values), len(below)), values.dtype)
    for i in range(len(out)):
        at_nodes, row = values[i], out[i]
        for j in range(len(row)):
            row[j] = _between(at_nodes, below[j], share[j])
    return out


@_loop
def waves(
    amplitude: np.ndarray, angle: np.ndarray, below: np.ndarray, share: np.ndarray
) -> np.ndarray:
    """Do as `Backend.waves`."""
    out = np.empty((len(angle), len(below)), np.complex64)
    length, turns = np.empty(len(below), np.float32), np.empty(len(below), np.float32)
    for i in range(len(out)):
        a, b, row = amplitude[i], angle[i], out[i]
        for j in range(len(row)):
            length[j] = _between(a, below[j], share[j])
            turns[j] = _between(b, below[j], share[j]) * np.float32(0.5 / np.pi)
        for j in range(len(row)):
            real, imag = _phasor(turns[j])
            row[j] = complex(length[j] * real, length[j] * imag)
    return out


@_loop
def turn(
    spectra: np.ndarray, first: int, angle: np.ndarray, gain: np.ndarray, out: np.ndarray, at: int
) -> None:
    """Write the spectra from bin `first`, times gain * exp(i angle), to `out` from bin `at`."""
    for i in range(len(out)):
        z, own, factor, row = spectra[i, first:], angle[i], gain[i], out[i, at:]
        for j in range(len(own)):
            real, imag = _phasor(own[j] * np.float32(0.5 / np.pi))
            row[j] = z[j] * np.complex64(complex(factor * real, factor * imag))


@_loop
def loudest(
    z: np.ndarray,
    series_index: np.ndarray,
    starts: np.ndarray,
    count: int,
    half_sample_taps: np.ndarray,
) -> np.ndarray:
    """Do as `Backend.loudest`."""
    most, taps = np.empty(len(series_index), np.float32), half_sample_taps.shape[1]
    for i in range(len(series_index)):
        first, stop = (starts[i] + 1) // 2, (starts[i] + count + 1) // 2
        row, top, best = z[series_index[i], first:stop], np.float32(-1), 0
        for t in range(len(row)):
            here = _square(row[t])
            best, top = t if here > top else best, max(top, here)
        near = z[series_index[i], first + best - taps // 2 :]
        before = after = np.complex64(0)  # z half a sample to each side of the best
        for j in range(taps):
            before += near[j] * half_sample_taps[0, j]
            after += near[j] * half_sample_taps[1, j]
        most[i] = max(top, _square(before), _square(after))
    return most


@_loop
def band_sums(
    spectra: np.ndarray,
    filters: np.ndarray,
    filter_index: np.ndarray,
    edges: np.ndarray,
    shifts: np.ndarray,
) -> np.ndarray:
    """Do as `Backend.band_sums`, with `shifts` as real and imaginary parts: (shifts, 2, bins)."""
    bands = edges.shape[1] - 1
    sums = np.empty((len(filter_index), len(shifts), bands), np.complex64)
    products = np.empty_like(shifts[0])
    for i in range(len(filter_index)):
        for j in range(len(spectra[i])):
            product = spectra[i, j] * filters[filter_index[i], j]
            products[0, j], products[1, j] = product.real, product.imag
        for shift, band in np.ndindex(len(shifts), bands):
            within = slice(edges[i, band], edges[i, band + 1])
            a, b = products[0, within], products[1, within]
            c, d = shifts[shift, 0, within], shifts[shift, 1, within]
            real = imag = np.float32(0)
            for j in range(len(a)):
                real, imag = real + a[j] * c[j] - b[j] * d[j], imag + a[j] * d[j] + b[j] * c[j]
            sums[i, shift, band] = complex(real, imag)
    return sums


@_loop
def into_lanes(values: np.ndarray, table: np.ndarray) -> None:
    """Copy complex `values`, shape (sets, filters, n), into a table with a filter in each lane.

    The table has the shape (sets, batches, n, 2, LANES), and gets zeros in its spare lanes.
    """
    for s, batch in np.ndindex(table.shape[:2]):
        rows, out = values[s, batch * LANES : (batch + 1) * LANES], table[s, batch]
        for j in range(len(out)):
            for lane in range(LANES):
                value = rows[lane, j] if lane < len(rows) else np.complex64(0)
                out[j, 0, lane], out[j, 1, lane] = value.real, value.imag


@_loop
def pick_lanes(table: np.ndarray, sets: np.ndarray, kept: np.ndarray, out: np.ndarray) -> None:
    """Make set i of `out` the filters `kept[i]` of `sets[i]`, with the last in spare lanes too."""
    for i, k in np.ndindex(len(out), out.shape[1] * LANES):
        batch, lane = divmod(kept[i, min(k, kept.shape[1] - 1)], LANES)
        source, target = (
            table[sets[i], batch].ravel()[lane:],
            out[i, k // LANES].ravel()[k % LANES :],
        )
        for j in range(0, len(target), LANES):
            target[np.uint64(j)] = source[np.uint64(j)]


@_loop
def _between(at_nodes: np.ndarray, below: int, share: np.float32) -> np.float32:
    """Return the value a `share` of the way from node `below` to the next."""
    this, following = at_nodes[np.uint32(below)], at_nodes[np.uint32(below + 1)]
    return this + (following - this) * share


@_inline
def _phasor(turns: np.float32) -> tuple[np.float32, np.float32]:
    """Return the cosine and sine of so many turns, from polynomials, which are vectorised.

    The angle is reduced to one turn and halved, and the double-angle formulae restore it.
    """
    half = np.float32(np.pi) * (turns - np.rint(turns))
    sine, cosine = half * _polynomial(_SINE, half * half), _polynomial(_COSINE, half * half)
    return cosine * cosine - sine * sine, sine * (cosine + cosine)


@_loop
def _square(z: np.complex64) -> np.float32:
    return z.real * z.real + z.imag * z.imag


@_loop
def _polynomial(coefficients: tuple[np.float32, ...], x: np.float32) -> np.float32:
    a, b, c, d, e, f, g = coefficients
    return (((((a * x + b) * x + c) * x + d) * x + e) * x + f) * x + g
