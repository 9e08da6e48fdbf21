"""Allen's power chi-squared: does the SNR build up over frequency as the template's would?"""

import numba
import numpy as np

from hybridsearch.conditioning.resample import RATE
from hybridsearch.filtering.filters import COMPLEX_RATE, LONG
from hybridsearch.filtering.matched_filter import MatchedFilter

BINS = 16
DEGREES = 2 * BINS - 2
_FREQUENCIES = np.arange(LONG * COMPLEX_RATE) / LONG
# Shifts from the start of a transform to its middle, and then from -1/2 to 3/2 ticks on.
_OFFSETS = np.arange(-2, 7) / 4
_SHIFTS = np.exp(2j * np.pi * np.outer(LONG / 2 + _OFFSETS / RATE, _FREQUENCIES)).astype("c8")


def power_chisq(
    matched: MatchedFilter, rows: np.ndarray, ticks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The complex SNR and the chi-squared per degree of freedom, at the peak within half a tick."""
    filters = matched.filters
    ratios = filters.ratios(rows, LONG)
    products = ratios * matched.backend.to_host(matched.spectra(filters.group[rows], ticks, LONG))
    products *= matched.scale[filters.waveform[rows], None]
    nearby = np.abs(products @ _SHIFTS.T) * (np.abs(_OFFSETS - ticks[:, None] % 2) <= 0.5)
    products *= _SHIFTS[nearby.argmax(axis=1)]
    expected = np.abs(ratios) * np.float32(matched.response * filters.tilt(_FREQUENCIES))
    return products.sum(axis=1), _chisq(products, expected**2) / DEGREES


@numba.njit(cache=True)
def _chisq(products: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Sum |z_b|² / p_b - |z|² over bins b that each hold a share p_b, near 1/BINS, of the power."""
    chisq = np.zeros(len(products))
    for i in range(len(products)):
        total, z, part, share, reached, edge = power[i].sum(), 0j, 0j, 0.0, 0.0, 1
        for j in range(products.shape[1]):
            step = power[i, j] / total
            if edge < BINS and (reached + share + step / 2) * BINS > edge and share > 0.1 / BINS:
                chisq[i] += abs(part) ** 2 / share
                z, reached, part, share = z + part, reached + share, 0j, 0.0
                edge = max(edge + 1, round(reached * BINS) + 1)
            part += products[i, j]
            share += step
        chisq[i] += abs(part) ** 2 / max(share, 1e-3) - abs(z + part) ** 2
    return chisq
