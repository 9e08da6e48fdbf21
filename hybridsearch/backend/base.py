"""The few operations on large arrays that a device must provide."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

Array = Any  # a complex64 array on the back end's device


class ScanWeights(NamedTuple):
    """How `Backend.scan` scores each filter's output z; host arrays of shape (filters,)."""

    threshold: np.ndarray  # float32; |z|² below this is ignored
    gain: np.ndarray  # float32; the score is gain |z|² + bonus
    bonus: np.ndarray  # float32
    # complex64; |z[i] conj(c) + z[i + 1] c|² stands for |z|² halfway between two samples
    halfway: np.ndarray


# A peak halfway between samples is sought only after one that reaches this share of the threshold.
HALFWAY_SHARE = 0.6


class Backend(ABC):
    """Transforms are along the last axis and are not normalised in either direction."""

    name: str
    xp: Any  # the array module

    @abstractmethod
    def to_host(self, array: Array) -> np.ndarray: ...

    @abstractmethod
    def windows(self, series: Array, starts: np.ndarray, size: int) -> Array:
        """The `size` samples of a series from each start; shape (len(starts), size)."""

    @abstractmethod
    def fft(self, series: Array) -> Array:
        """The transform of each row of a two-dimensional array."""

    @abstractmethod
    def correlate(
        self, spectra: Array, filters: Array, rows: np.ndarray, size: int, keep: range
    ) -> Array:
        """Samples `keep` of the inverse transform of `spectra[i] * filters[rows[i, k]]`.

        The product is padded with zeros to `size`. The result has shape (*rows.shape, len(keep)).
        """

    @abstractmethod
    def scan(
        self, spectra: Array, filters: Array, weights: ScanWeights, keep: range, cell: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best peak, over all filters, in each run of `cell` samples of `keep`.

        Returns its score (minus infinity for none), its filter, and its place in the cell in half
        samples: host arrays of shape (len(spectra), len(keep) // cell).
        """
