"""Telling data from the NaNs, infinities and constants that stand in for it."""

import numpy as np

from hybridsearch.strain.spans import complement, runs, union

_FLAT = 32  # equal samples in a row that mark a gap


def good_spans(samples: np.ndarray) -> np.ndarray:
    """First and stop indices of the runs of real data."""
    finite, repeats = np.isfinite(samples), samples[1:] == samples[:-1]
    missing = np.empty((0, 2)) if finite.all() else runs(~finite)
    flat = runs(repeats) + np.array([0, 1])
    gaps = union([*missing, *flat[flat[:, 1] - flat[:, 0] >= _FLAT]])
    spans = np.clip(complement(gaps), 0, len(samples)).astype(int)
    return spans[spans[:, 1] > spans[:, 0]]
