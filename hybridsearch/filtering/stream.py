"""One detector's part of a work unit: its triggers, and what the other detector's may ask of it."""

import numpy as np

from hybridsearch.conditioning.condition import EDGE, Conditioned
from hybridsearch.conditioning.drift import HOP
from hybridsearch.conditioning.resample import RATE
from hybridsearch.filtering.filters import UNIT_ASD, Filters
from hybridsearch.filtering.gates import Gates
from hybridsearch.filtering.matched_filter import MatchedFilter
from hybridsearch.filtering.norms import norms_of
from hybridsearch.filtering.triggers import find_triggers
from hybridsearch.filtering.vetoes import measure_fits

_TESTED_SNR = 6.0  # quieter triggers are nearly all Gaussian noise, and face the vetoes when paired
_VETOED_SNR = 4.0  # what is left of a trigger's SNR, at most, when it is dropped


class Stream:
    """Conditioned strain, filtered.

    Attributes
    ----------
    triggers
        Those that the vetoes leave.
    glitches
        Ascending ticks, over a second apart, of what was removed or is plainly no merger.
    """

    def __init__(self, filters: Filters, data: Conditioned, gates: Gates) -> None:
        norms = norms_of(filters, data.whitener)
        self.data, self.matched = data, MatchedFilter(norms, data.on_device)
        by_band = (data.drift.shares(filters.nodes) * norms.weights).astype(np.float32)
        self._by_band = (by_band @ filters.power.T * norms.scale / np.sqrt(2 * RATE)).T

        margin = int((EDGE - 0.1) * RATE)
        triggers = find_triggers(self.matched, margin, len(data.white) - margin, gates)
        loud = np.flatnonzero(triggers.snr > _TESTED_SNR)
        fits = measure_fits(self.matched, triggers.row[loud], triggers.tick[loud])
        vetoed = loud[fits.snr**2 * fits.trust < _VETOED_SNR**2]
        self.triggers = triggers[np.delete(np.arange(len(triggers)), vetoed)]

        odd = triggers.tick[loud[fits.is_glitch & (fits.snr > _TESTED_SNR)]]
        ticks = np.sort(np.r_[odd[~data.mergers[odd]], data.holes.sum(axis=1) // 2])
        self.glitches = ticks[np.diff(ticks, prepend=-np.inf) > RATE]

    def glitching(self, ticks: np.ndarray) -> np.ndarray:
        """Which ticks lie within half a second of a glitch."""
        return np.any(np.abs(ticks[:, None] - self.glitches) < RATE // 2, axis=1)

    def sensitivity(self, rows: np.ndarray, ticks: np.ndarray | None = None) -> np.ndarray:
        """Each row's optimal SNR, at its tick or typically, over that in the bank's noise."""
        gain = 1 if ticks is None else self.data.drift.gain[ticks // HOP]
        by_band = self._by_band[self.matched.filters.waveform[rows]]
        return np.sum(by_band * gain, axis=1, dtype=float) * UNIT_ASD / self.data.asd
