"""The few operations on large arrays that a device must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Array = Any  # an array on the back end's device
SWEEP = 512  # frequencies in each filter of a set


class FilterSets(NamedTuple):
    """Sets of filters, each of which is applied to a spectrum as a whole."""

    table: Array  # laid out as the back end likes
    size: int  # filters in each set


class Backend(ABC):
    """Transforms are complex64, along the last axis, and not normalised in either direction."""

    name: str
    xp: Any  # the array module

    @abstractmethod
    def to_host(self, array: Array) -> np.ndarray: ...

    @abstractmethod
    def spectra(self, series: Array, starts: np.ndarray, size: int) -> Array:
        """Transforms of the `size` samples of a series from each start."""

    @abstractmethod
    def correlate(
        self, spectra: Array, filters: Array, rows: np.ndarray, size: int, keep: range
    ) -> Array:
        """Samples `keep` of the inverse transform of each `spectra[i] * filters[rows[i]]`.

        The spectra are cut to the filters' length, and the products padded with zeros to `size`.
        """

    @abstractmethod
    def pack(self, filters: Callable[[int], np.ndarray], sets: int) -> FilterSets:
        """From a function that gives each set, with shape (size, SWEEP)."""

    @abstractmethod
    def samples(
        self, spectra: Array, filters: FilterSets, sets: np.ndarray, kept: np.ndarray, keep: range
    ) -> np.ndarray:
        """Samples `keep` of the inverse transform z of `spectra[i]` times filters of `sets[i]`.

        The result is on the host, for the filters `kept[i]`; its shape is (*kept.shape, len(keep)).
        """

    @abstractmethod
    def peaks(
        self,
        spectra: Array,
        filters: FilterSets,
        sets: np.ndarray,
        halfway: np.ndarray,
        keep: range,
        cell: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The greatest |z|² of every filter in each `cell` of them, and its place in half samples.

        `halfway` gives each filter a c for which z[t] conj(c) + z[t + 1] c stands for z[t + 1/2].
        The results are float32 on the host, with shape (len(spectra), cells, filters.size).
        """
