"""One detector's part of a work unit: from resampled strain to a filter with a sensitivity."""

from functools import partial

import numpy as np

from hybridsearch.conditioning.condition import condition
from hybridsearch.conditioning.drift import HOP
from hybridsearch.filtering.filters import UNIT_ASD, Filters
from hybridsearch.filtering.loud import merger_behind
from hybridsearch.filtering.matched_filter import MatchedFilter


class Stream:
    def __init__(self, filters: Filters, strain: np.ndarray, unit: float) -> None:
        f_lower = filters.bank.settings.f_lower
        self.data = condition(strain, unit, f_lower, partial(merger_behind, filters))
        self.matched = MatchedFilter(filters, self.data.white, self.data.whitener)
        by_band = np.float32(self.data.drift.shares(filters.nodes) * self.matched.weights)
        self._by_band = filters.amplitude**2 @ by_band.T / self.matched.sigma[:, None]

    def sensitivity(self, rows: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """The SNR of each row's template at its tick, over that in the bank's own noise."""
        by_band = self._by_band[self.matched.filters.waveform[rows]]
        return (
            np.sum(by_band * self.data.drift.gain[ticks // HOP], axis=1) * UNIT_ASD / self.data.asd
        )
