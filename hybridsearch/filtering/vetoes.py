"""Whether what one detector saw looks like its template."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from hybridsearch.columns import Columns
from hybridsearch.conditioning.resample import RATE
from hybridsearch.filtering.chisq import DEGREES, power_chisq
from hybridsearch.filtering.matched_filter import MatchedFilter

_GLITCH_REACH = RATE // 8  # ticks
_NOISE_GLITCH = 14.0  # the SNR² that the best glitch shape often finds in Gaussian noise
_BATCH = 64

Table = TypeVar("Table", bound=Columns)


@dataclass(frozen=True, eq=False)
class Fits(Columns):
    """A template against one detector's data."""

    z: np.ndarray  # the complex SNR at its peak
    chisq: np.ndarray  # per degree of freedom
    glitch_snr: np.ndarray  # of the best glitch shape nearby

    @property
    def snr(self) -> np.ndarray:
        return np.abs(self.z)

    @property
    def is_glitch(self) -> np.ndarray:
        """Whether it is plainly no merger; this is rarely so of mergers or Gaussian noise."""
        return (self.trust < 0.7) | (self.glitch_snr**2 > 1.03 * self.snr**2 + 2)

    @property
    def trust(self) -> np.ndarray:
        """The share of SNR² that counts: one for the bulk of Gaussian noise and of signals.

        Real mergers differ a little from every template, so each allowance grows with SNR².
        """
        power = self.snr.astype(float) ** 2
        misfit = self.chisq / (1.7 + 0.06 * power / DEGREES)
        trust = np.maximum(misfit, 1) ** -1.5
        trust /= 1 + np.maximum(
            self.glitch_snr**2 - 1.03 * np.maximum(power, _NOISE_GLITCH) - 6, 0
        ) / (2 + 0.05 * power)
        return trust * (self.chisq < 3 + 0.7 * power / DEGREES)


def measure_fits(matched: MatchedFilter, rows: np.ndarray, ticks: np.ndarray) -> Fits:
    """The fit of each row at its tick."""
    return once_each(functools.partial(_measure, matched), rows, ticks, matched.backend.width)


def once_each(
    measure: Callable[[np.ndarray, np.ndarray], Table],
    rows: np.ndarray,
    ticks: np.ndarray,
    width: int = 1,
) -> Table:
    """`measure(rows, ticks)` in small batches, and only once for the repeats that slides make."""
    count = rows.max(initial=0) + 1
    keys, inverse = np.unique(ticks * count + rows, return_inverse=True)
    batches = np.array_split(keys, len(keys) // (_BATCH * width) + 1)
    tables = [measure(batch % count, batch // count) for batch in batches]
    return type(tables[0]).concatenate(tables)[inverse]


def _measure(matched: MatchedFilter, rows: np.ndarray, ticks: np.ndarray) -> Fits:
    return Fits(*power_chisq(matched, rows, ticks), matched.glitch_snr(ticks, _GLITCH_REACH))
