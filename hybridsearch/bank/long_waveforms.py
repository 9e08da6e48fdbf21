"""Long waveforms as points in a space of few dimensions (Roulet et al., arXiv:1904.01683).

Each phase is a short sum of basis functions, and so is each amplitude. The phase's functions are
orthonormal under the typical template's power and have no trend with frequency, so half the squared
distance between two nearby points is about their mismatch. A k-d tree therefore finds the few
templates that may match a waveform.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from hybridsearch.bank.expansion import Expansion
from hybridsearch.bank.matches import TREND_BAND, InnerProduct, binary_floor, rounded
from hybridsearch.columns import Columns

_PILOT = 6000  # binaries from which the basis is made
_TOLERANCE, _OUTLIERS = 3e-4, 0.003  # the mismatch that the basis may leave, but for this share
_MOST_TERMS = 20
_PHASE_STEP, _AMPLITUDE_STEP = 2.0**-6, 2.0**-8  # to which coordinates are rounded, for storage
_TIME_STEP = 2.0**-16  # s
_LAGS = np.arange(-6, 7) / 4096  # s, over which a match is maximised
_DIMENSIONS = 5  # of the k-d tree; the phase's other terms are small
_BATCH = 2048


@dataclass(frozen=True, eq=False)
class LongWaveforms(Columns):
    """Binaries, with their waveforms' coordinates in a `LongBasis`."""

    binaries: np.ndarray  # (n, 4)
    amplitude: np.ndarray  # (n, terms), of the waveform at an SNR of one
    sigma: np.ndarray  # its optimal SNR, face-on at 1 Mpc
    phase: np.ndarray  # (n, terms)
    merger_time: np.ndarray  # s after the time that the phase refers to

    @property
    def points(self) -> np.ndarray:
        """The coordinates by which neighbours are found."""
        return self.phase[:, :_DIMENSIONS]


@dataclass(frozen=True, eq=False)
class LongBasis:
    """The functions of frequency that make up long waveforms, each of shape (terms, nodes)."""

    inner_product: InnerProduct
    power: np.ndarray  # (nodes,), from `typical_power`
    amplitude: np.ndarray
    phase: np.ndarray

    @classmethod
    def of(cls, binaries: np.ndarray, inner_product: InnerProduct) -> Self:
        """Return the principal components of an evenly spread sample of these binaries."""
        sample = binaries[:: len(binaries) // _PILOT + 1]
        amplitude, phase, _ = inner_product.waveforms(sample)
        amplitude /= inner_product.sigma(amplitude)[:, None]
        power = typical_power(amplitude, inner_product)
        phase, _ = without_trend(phase, inner_product.frequencies, power)
        return cls(
            inner_product,
            power,
            _principal_components(amplitude, inner_product.weights),
            _principal_components(phase, power),
        )

    def expand(self, binaries: np.ndarray) -> LongWaveforms:
        """Return the binaries with the coordinates of their waveforms."""
        batches = np.array_split(binaries, len(binaries) // _BATCH + 1)
        return LongWaveforms.concatenate([self._expand(batch) for batch in batches])

    def curves(self, waveforms: LongWaveforms) -> tuple[Expansion, Expansion, np.ndarray]:
        """Return the amplitudes, face-on at 1 Mpc, the phases, and the merger times.

        A phase with no trend refers to a time seconds before merger. So each is moved later, in
        proportion to its first coordinate, which hardly moves similar waveforms apart.
        """
        sigma, first = waveforms.sigma[:, None], waveforms.phase[:, 0].astype(float)
        scaled = rounded(waveforms.amplitude * sigma, _AMPLITUDE_STEP * binary_floor(sigma))
        later = first @ waveforms.merger_time / (first @ first)
        phase_basis = self.phase.copy()
        phase_basis[0] += 2 * np.pi * later * self.inner_product.frequencies
        return (
            Expansion(scaled, self.amplitude.astype(np.float32)),
            Expansion(waveforms.phase, phase_basis.astype(np.float32)),
            rounded(waveforms.merger_time - later * first, _TIME_STEP),
        )

    def matches(self, ours: LongWaveforms, theirs: LongWaveforms, pairs: np.ndarray) -> np.ndarray:
        """Return the match of each pair of an index in `ours` and one in `theirs`, shape (2, n)."""
        whitened, phase, shifts = self._in_single_precision
        found = []
        for first, second in np.array_split(pairs, pairs.shape[1] // _BATCH + 1, axis=1):
            power = (ours.amplitude[first] @ whitened) * (theirs.amplitude[second] @ whitened)
            angle = (ours.phase[first] - theirs.phase[second]) @ phase
            product = np.empty(angle.shape, np.complex64)
            product.real, product.imag = power * np.cos(angle), power * np.sin(angle)
            found.append(np.abs(product @ shifts).max(axis=1))
        return np.concatenate(found)

    def best_match(
        self, signals: LongWaveforms, templates: LongWaveforms, enough: float = 1.0
    ) -> np.ndarray:
        """Return each signal's fitting factor, or any match that is `enough`."""
        factors, tree = np.zeros(len(signals)), KDTree(templates.points)
        for ranks in _shortlists(len(templates)):
            wanting = np.flatnonzero(factors < enough)
            _, nearest = tree.query(signals.points[wanting], ranks)
            pairs = np.array([wanting.repeat(len(ranks)), nearest.ravel()])
            matches = self.matches(signals, templates, pairs).reshape(nearest.shape)
            factors[wanting] = np.maximum(factors[wanting], matches.max(axis=1))
        return factors

    def _expand(self, binaries: np.ndarray) -> LongWaveforms:
        inner_product = self.inner_product
        amplitude, phase, merger_time = inner_product.waveforms(binaries)
        phase, later = without_trend(phase, inner_product.frequencies, self.power)
        sigma = inner_product.sigma(amplitude)
        of_amplitude = amplitude @ (self.amplitude * inner_product.weights).T / sigma[:, None]
        of_phase = phase @ (self.phase * self.power).T
        return LongWaveforms(
            binaries,
            of_amplitude.astype(np.float32),
            sigma,
            rounded(of_phase, _PHASE_STEP),
            merger_time + later,
        )

    @cached_property
    def _in_single_precision(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The whitened amplitude's basis, the phase's, and the factors for `_LAGS`."""
        whitened = self.amplitude * np.sqrt(self.inner_product.weights)
        return whitened.astype("f4"), self.phase.astype("f4"), self.inner_product.shifts(_LAGS).T


def typical_power(amplitude: np.ndarray, inner_product: InnerProduct) -> np.ndarray:
    """Return the mean share of SNR² at each node, fading out above `TREND_BAND`.

    `amplitude` has some waveforms of equal SNR, shape (n, nodes).
    """
    fading = np.exp(-((inner_product.frequencies / TREND_BAND) ** 2))
    power = np.mean(np.square(amplitude, dtype=float), axis=0) * inner_product.weights * fading
    return power / power.sum()


def without_trend(
    phase: np.ndarray, nodes: np.ndarray, power: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return phases less their best straight lines under one `power`, and their slopes / 2 pi."""
    offset = nodes - power @ nodes
    slope = phase @ (power * offset) / (power @ offset**2)
    return phase - (phase @ power)[:, None] - np.outer(slope, offset), slope / (2 * np.pi)


def _principal_components(curves: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return as few functions, orthonormal under the weights, as hold the curves to tolerance."""
    directions, sizes, _ = np.linalg.svd(curves * np.sqrt(weights), full_matrices=False)
    left_by_fewer = np.cumsum((directions * sizes)[:, ::-1] ** 2, axis=1)[:, ::-1] / 2
    is_needed = np.quantile(left_by_fewer, 1 - _OUTLIERS, axis=0) > _TOLERANCE
    terms = np.clip(is_needed.sum(), 1, _MOST_TERMS)
    return (directions[:, :terms] / sizes[:terms]).T @ curves


def _shortlists(templates: int) -> list[Sequence[int]]:
    """Return the ranks of the neighbours to try in turn. The nearest is usually the best."""
    turns = (range(1, 2), range(2, 5), range(5, 17))
    return [list(ranks[: templates + 1 - ranks.start]) for ranks in turns if ranks[0] <= templates]
