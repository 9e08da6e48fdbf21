"""A detector's sensitivity to each template: its optimal SNR, over that in the bank's own noise."""

import numpy as np

from hybridsearch.bank.expansion import weighted_squares
from hybridsearch.conditioning.condition import Conditioned
from hybridsearch.filtering.filters import UNIT_ASD
from hybridsearch.filtering.missing import missing_nodes
from hybridsearch.filtering.norms import Norms

_LEAST_SHARE = 1e-3  # of the sensitivity that is left inside a hole, since the sums divide by it


class RelativeSensitivity:
    """One detector's sensitivity to a bank, over one chunk of data."""

    def __init__(self, norms: Norms, data: Conditioned) -> None:
        self._norms, self._filters, self._data = norms, norms.filters, data
        self._missing = data.missing
        # Each drift band's part of each template's optimal SNR, shape (templates, bands).
        band_weights = (data.drift.shares(self._filters.nodes) * norms.weights).astype(np.float32)
        band_power = weighted_squares(self._filters.amplitude, band_weights)
        self._by_band = (band_power * norms.scale / np.sqrt(2 * data.sample_rate)).T

    def typical(self, filter_index: np.ndarray) -> np.ndarray:
        """Return the sensitivity to each filter's template, in the chunk's mean PSD."""
        return self._with_gain(filter_index, 1.0)

    def at(self, filter_index: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Return the sensitivity at each sample, allowing for drift and for missing data."""
        with_drift = self._with_gain(filter_index, self._data.drift.gain_at(samples))
        share_left = np.sqrt(np.maximum(1 - self._share_missing(filter_index, samples), 0))
        return with_drift * np.maximum(share_left, _LEAST_SHARE)

    def _with_gain(self, filter_index: np.ndarray, gain: np.ndarray | float) -> np.ndarray:
        by_band = self._by_band[self._filters.template[filter_index]]
        return np.sum(by_band * gain, axis=1, dtype=float) * UNIT_ASD / self._data.asd

    def _share_missing(self, filter_index: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Return the share of each template's SNR² that falls where there is no strain."""
        templates, share = self._filters.template[filter_index], np.zeros(len(samples))
        entries, lacks = missing_nodes(self._filters.part, templates, samples, self._missing)
        share[entries] = self._norms.share_at(templates[entries], lacks)
        return share
