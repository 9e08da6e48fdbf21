"""Whether what one detector saw looks like its template."""

from dataclasses import dataclass

import numpy as np

from hybridsearch.columns import Columns
from hybridsearch.conditioning.resample import RATE
from hybridsearch.filtering.chisq import DEGREES, power_chisq
from hybridsearch.filtering.matched_filter import MatchedFilter

_GLITCH_REACH = RATE // 8  # ticks
_BATCH = 32


@dataclass(frozen=True, eq=False)
class Fits(Columns):
    """A template against one detector's data."""

    snr: np.ndarray
    chisq: np.ndarray  # per degree of freedom
    glitch_snr: np.ndarray  # of the best glitch shape nearby

    @property
    def trust(self) -> np.ndarray:
        """The share of SNR² that counts: one for the bulk of Gaussian noise and of signals.

        Real mergers differ a little from every template, so each allowance grows with SNR².
        """
        power = self.snr.astype(float) ** 2
        misfit = self.chisq / (1.5 + 0.06 * power / DEGREES)
        trust = np.maximum(misfit, 1) ** -1.5
        trust /= 1 + np.maximum(self.glitch_snr**2 - 1.03 * power - 6, 0) / (2 + 0.05 * power)
        return trust * (self.chisq < 3 + 0.7 * power / DEGREES)


def measure_fits(matched: MatchedFilter, rows: np.ndarray, ticks: np.ndarray) -> Fits:
    """The fit of each row at its tick. Repeats, which time slides make, are measured once."""
    count = len(matched.filters.waveform)
    keys, inverse = np.unique(ticks * count + rows, return_inverse=True)
    batches = np.array_split(keys, len(keys) // _BATCH + 1)
    return Fits.concatenate([_measure(matched, b % count, b // count) for b in batches])[inverse]


def _measure(matched: MatchedFilter, rows: np.ndarray, ticks: np.ndarray) -> Fits:
    shapes = np.tile(matched.filters.glitch_rows, (len(rows), 1))
    glitch_snr = np.abs(matched.snr(shapes, ticks, _GLITCH_REACH)).max(axis=(1, 2))
    return Fits(*power_chisq(matched, rows, ticks), glitch_snr)
