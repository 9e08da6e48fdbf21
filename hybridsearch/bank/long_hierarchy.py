"""Choosing the coarse templates and the sub-banks of long templates.

The coarse pass sees only a narrow band, in which many templates look alike. They are divided into
cells by k-means, and each cell's mean waveform is a coarse template.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from hybridsearch.bank.expansion import Expansion
from hybridsearch.bank.long_waveforms import typical_power, without_trend
from hybridsearch.bank.matches import InnerProduct, time_at_nodes
from hybridsearch.bank.part import Hierarchy

COARSE_START, COARSE_RATE = 34, 128  # Hz; the coarse pass sees that band, and 87% of the SNR in O3
NEIGHBOURS = 96  # templates in a sub-bank
_MISMATCH = 0.1  # the most by which a cell's templates may differ from its mean, on average
_FULL_BAND = 0.15  # how much distances over the whole band count, against those in the coarse band
_ROUNDS = 8  # of k-means
# The seconds by which a template may be ahead of its coarse one or behind, once it has gathered the
# first `_EARLY` of its SNR². What comes earlier may be lost to the short transforms.
_MOST_DELAY, _EARLY = 0.25, 0.025
_DIMENSIONS = 5
_SAMPLE = 2000  # templates that give the typical power


def build_long_hierarchy(
    amplitude: Expansion, phase: Expansion, inner_product: InnerProduct
) -> Hierarchy:
    """Return coarse templates, and sub-banks that hold every template."""
    unit_amplitude = amplitude.coordinates / inner_product.sigma(amplitude)[:, None]
    sample = unit_amplitude[:: len(amplitude) // _SAMPLE + 1] @ amplitude.basis
    nodes, power = inner_product.frequencies, typical_power(sample, inner_product)
    points = _points(phase, nodes, power)
    delay = replace(phase, basis=time_at_nodes(phase.basis, nodes)[:, np.cumsum(power) > _EARLY])
    cells = _divided([np.arange(len(points))], points, delay)
    for _ in range(_ROUNDS):
        _, owner = KDTree([points[cell].mean(axis=0) for cell in cells]).query(points)
        order = np.argsort(owner, kind="stable")
        cells = np.split(order, np.flatnonzero(np.diff(owner[order])) + 1)
    cells = _divided(cells, points, delay)

    def means(coordinates: np.ndarray) -> np.ndarray:
        return np.array([coordinates[cell].mean(axis=0, dtype=float) for cell in cells], np.float32)

    tree = KDTree(points)
    return Hierarchy(
        replace(amplitude, coordinates=means(unit_amplitude)),
        replace(phase, coordinates=means(phase.coordinates)),
        np.array([_sub_bank(cell, tree, delay) for cell in cells], np.int32),
    )


def _points(phase: Expansion, nodes: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Return points whose squared distances are about twice the mismatches in the coarse band."""
    f_start = max(COARSE_START, nodes[0])
    in_band = power * (nodes >= f_start) * (nodes < f_start + COARSE_RATE)
    in_band /= in_band.sum()
    coarse, full = (
        without_trend(phase.basis.astype(float), nodes, weights)[0] * np.sqrt(weights)
        for weights in (in_band, power)
    )
    weighted = np.hstack([coarse, _FULL_BAND * full])
    directions, sizes, _ = np.linalg.svd(weighted, full_matrices=False)
    points = phase.coordinates @ (directions * sizes)
    # Only the directions in which the templates spread most are kept.
    points -= points.mean(axis=0)
    return points @ np.linalg.eigh(points.T @ points)[1][:, -_DIMENSIONS:]


def _divided(cells: list[np.ndarray], points: np.ndarray, delay: Expansion) -> list[np.ndarray]:
    """Return the cells, halved across their longest axes until each makes a sub-bank."""
    done, waiting = [], cells[::-1]
    while waiting:
        cell = waiting.pop()
        offsets = points[cell] - points[cell].mean(axis=0)
        is_small = len(cell) <= NEIGHBOURS and np.mean(np.sum(offsets**2, axis=1)) / 2 <= _MISMATCH
        if is_small and _is_in_step(cell, cell, delay).all():
            done.append(cell)
        else:
            longest_axis = np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
            waiting += np.array_split(cell[np.argsort(offsets @ longest_axis)], 2)
    return done


def _sub_bank(cell: np.ndarray, tree: KDTree, delay: Expansion) -> np.ndarray:
    """Return a cell's templates and then the nearest others. If too few are near, they repeat."""
    centre = tree.data[cell].mean(axis=0)
    _, nearest = tree.query(centre, range(1, min(2 * NEIGHBOURS, tree.n) + 1))
    others = nearest[~np.isin(nearest, cell) & _is_in_step(nearest, cell, delay)]
    own = cell[np.argsort(np.linalg.norm(tree.data[cell] - centre, axis=1))]
    return np.resize(np.r_[own, others], NEIGHBOURS)


def _is_in_step(templates: np.ndarray, cell: np.ndarray, delay: Expansion) -> np.ndarray:
    """Return which templates stay within `_MOST_DELAY` of a cell's mean."""
    offsets = delay.coordinates[templates] - delay.coordinates[cell].mean(axis=0)
    return np.abs(offsets @ delay.basis).max(axis=1) <= _MOST_DELAY
