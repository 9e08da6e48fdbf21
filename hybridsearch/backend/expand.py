"""Making sixteen filters at once, one in each vector lane, from their coordinates in a basis."""

import numpy as np

from hybridsearch.backend.lanes import Lanes, inline, kernel, load, splat, store

_ROUNDER = 1.5 * 2.0**23  # adding this to a float32 rounds it to a whole number
Four = tuple[Lanes, Lanes, Lanes, Lanes]


def _fitted(values: np.ndarray, turns: np.ndarray, first_power: int) -> tuple[np.float32, ...]:
    """Return the coefficients of every other power of `turns` that fit the values best."""
    powers = turns[:, None] ** np.arange(first_power, 10, 2)
    return tuple(np.linalg.lstsq(powers, values)[0].astype(np.float32))


# Within half a turn of zero, these are good to 5e-5.
_TURNS = np.cos(np.linspace(0, np.pi, 200)) / 2
_COSINE = _fitted(np.cos(2 * np.pi * _TURNS), _TURNS, 0)
_SINE = _fitted(np.sin(2 * np.pi * _TURNS), _TURNS, 1)


@kernel
def expand(
    coordinates: np.ndarray, basis: np.ndarray, amplitude_terms: int, filters: np.ndarray
) -> None:
    """Fill `filters`, shape (bins, 2, LANES), for a batch of `FilterSets` that have a basis.

    Four bins are made together, so that their sums do not wait for each other.
    """
    for first in range(0, len(basis), 4):
        amplitude = _sums(coordinates, basis, first, 0, amplitude_terms)
        turns = _sums(coordinates, basis, first, amplitude_terms, basis.shape[1])
        _put(filters, first, amplitude[0], turns[0])
        _put(filters, first + 1, amplitude[1], turns[1])
        _put(filters, first + 2, amplitude[2], turns[2])
        _put(filters, first + 3, amplitude[3], turns[3])


@inline
def _sums(coordinates: np.ndarray, basis: np.ndarray, first: int, start: int, stop: int) -> Four:
    """Return the sum of the terms from `start` up to `stop`, in the four bins from `first`."""
    a = b = c = d = splat(0)
    rows = basis[first], basis[first + 1], basis[first + 2], basis[first + 3]
    for term in range(np.uint64(start), np.uint64(stop)):
        own = load(coordinates, term)
        a, b = a + own * splat(rows[0][term]), b + own * splat(rows[1][term])
        c, d = c + own * splat(rows[2][term]), d + own * splat(rows[3][term])
    return a, b, c, d


@inline
def _put(filters: np.ndarray, index: int, amplitude: Lanes, turns: Lanes) -> None:
    """Set a bin of the filters to amplitude * exp(2 pi i turns)."""
    x = turns - ((turns + splat(_ROUNDER)) - splat(_ROUNDER))
    store(filters, 2 * index, amplitude * _polynomial(_COSINE, x * x))
    store(filters, 2 * index + 1, amplitude * x * _polynomial(_SINE, x * x))


@inline
def _polynomial(coefficients: tuple[np.float32, ...], x: Lanes) -> Lanes:
    a, b, c, d, e = coefficients
    return splat(a) + x * (splat(b) + x * (splat(c) + x * (splat(d) + x * splat(e))))
