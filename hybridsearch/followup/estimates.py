"""A source's masses and spin, from the weights of the templates around its own.

A template's weight is its prior times its likelihood. The bank is discrete and lacks precession,
so the weights alone would pin a loud event to one template, and wrongly. The likelihood is
therefore flattened to what the bank can resolve, and the intervals have a least width.
"""

from collections.abc import Sequence

import numpy as np

from hybridsearch.filtering.stream import Stream
from hybridsearch.physics.waveforms import chirp_mass

QUANTITIES = ("mchirp", "mtotal", "chi_eff")  # masses are in the detector frame
LEVELS = {"": 0.5, "_low": 0.05, "_high": 0.95}  # the quantiles, by their columns' endings

_CELLS = 4  # whose neighbours are weighed
_REACH = 16  # ticks to each side within which they peak
# These two are set on injections, by the method of benchmarks/estimates.py.
_RESOLVED_SNR = 9.0  # no event tells templates apart better than an exact model would at this
_LEAST = np.array([0.005, 0.025, 0.07])  # to each side: in the masses' logarithms, and in spin


def estimate(streams: Sequence[Stream], template: int, ticks: np.ndarray) -> np.ndarray:
    """`QUANTITIES` by `LEVELS`, for the event whose best template peaks at each stream's tick."""
    bank = streams[0].matched.filters.bank
    templates, power = _neighbourhood(streams, template, ticks)
    return _intervals(bank.binaries[templates], bank.prior[templates], power)


def quantities(binaries: np.ndarray) -> np.ndarray:
    """`QUANTITIES` of rows of mass1, mass2, spin1z and spin2z; shape (3, n)."""
    mass1, mass2, spin1z, spin2z = binaries.T
    total = mass1 + mass2
    return np.array([chirp_mass(mass1, mass2), total, (mass1 * spin1z + mass2 * spin2z) / total])


def _neighbourhood(
    streams: Sequence[Stream], template: int, ticks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The templates that share a cell with one, and their peak network SNR² at its delays."""
    neighbours = streams[0].matched.filters.bank.coarse.neighbours
    cells, place = np.nonzero(neighbours == template)
    cells = cells[np.argsort(place, kind="stable")[:_CELLS]]
    templates, first = np.unique(neighbours[cells], return_index=True)
    power = np.zeros((len(templates), 2 * _REACH))
    for stream, tick in zip(streams, ticks, strict=True):
        z = stream.matched.cell_snr(cells, np.full(len(cells), tick), _REACH)
        power += np.abs(z.reshape(-1, z.shape[2])[first, tick % 2 :][:, : 2 * _REACH]) ** 2
    peak = power[:, 1:-1].argmax(axis=1)[:, None] + np.arange(3)
    before, top, after = np.take_along_axis(power, peak, axis=1).T
    bend = np.maximum(2 * top - before - after, np.abs(after - before) + 1e-9)
    return templates, top + (after - before) ** 2 / (8 * bend)  # a parabola's summit


def _intervals(binaries: np.ndarray, prior: np.ndarray, power: np.ndarray) -> np.ndarray:
    weight = prior * np.exp((power - power.max()) / 2 / (1 + power.max() / _RESOLVED_SNR**2))
    values = quantities(binaries)
    values[:2] = np.log(values[:2])
    median, low, high = np.transpose([_quantiles(row, weight) for row in values])
    below, above = np.hypot(median - low, _LEAST), np.hypot(high - median, _LEAST)
    found = np.column_stack([median, median - below, median + above])
    return np.vstack([np.exp(found[:2]), np.clip(found[2], -1, 1)])


def _quantiles(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    order = np.argsort(values)
    reached = np.cumsum(weight[order]) - weight[order] / 2
    return np.interp(list(LEVELS.values()), reached / weight.sum(), values[order])
