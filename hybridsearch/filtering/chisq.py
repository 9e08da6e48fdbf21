"""Allen's power chi-squared (arXiv:gr-qc/0405045).

A signal spreads its SNR evenly over bands of equal expected power, and a glitch does not.
"""

import functools

import numba
import numpy as np

from hybridsearch.filtering.chirps import reference_amplitude
from hybridsearch.filtering.matched_filter import MatchedFilter
from hybridsearch.filtering.norms import Norms

BINS = 16  # the number of bands
DEGREES = 2 * BINS - 2  # of freedom
_DURATION = 4  # s in the transform, so the edges of the bands lie on a grid of 0.25 Hz
_LEAK = 0.01  # of its amplitude, that a template is taken to keep where the data are missing
# A transform is centred on an even sample. The peak is sought at these offsets from it, in samples,
# which come within half a sample of both that one and the next.
_OFFSETS = np.arange(-2, 7) / 4


def power_chisq(
    matched: MatchedFilter, filter_index: np.ndarray, samples: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return z and the reduced chi-squared of each filter, at its peak within half a sample.

    With z_b the SNR in band b, p_b the share of the template's power there, and z = sum_b z_b,

        chi² = sum_b |z_b|² / p_b - |z|².

    The arguments and both results have the shape (n,).
    """
    filters, backend = matched.filters, matched.backend
    distinct, index = np.unique(filter_index, return_inverse=True)
    waves = matched.waves(distinct, _DURATION)
    # An entry that lacks some data has bands of its own, which divide what it does have.
    entries, lacks = matched.absent(filter_index, samples)
    partial = waves.amplitude[index[entries]] * np.where(lacks, _LEAK, 1)
    expected = np.vstack([waves.amplitude, partial])
    bands = index.copy()
    bands[entries] = len(distinct) + np.arange(len(entries))
    amplitude = filters.interpolate(expected.astype(np.float32), _DURATION)
    edges, shares = _equal_power_bands((amplitude * _whitened_reference(matched.norms)) ** 2)

    spectra = matched.spectra(filter_index, samples, _DURATION)
    shifts = _time_shifts(filters.sample_rate)
    by_offset = backend.band_sums(spectra, backend.waves(waves), index, edges[bands], shifts)
    is_near = np.abs(_OFFSETS - samples[:, None] % 2) <= 0.5
    peak = np.argmax(np.abs(by_offset.sum(axis=2)) * is_near, axis=1)

    band_z = by_offset[np.arange(len(samples)), peak].astype(complex)
    z = band_z.sum(axis=1)
    chisq = np.sum(np.abs(band_z) ** 2 / shares[bands], axis=1) - np.abs(z) ** 2
    return z, chisq / DEGREES


def _frequencies(sample_rate: int) -> np.ndarray:
    """Return the frequencies of the transform, in Hz."""
    return np.arange(_DURATION * sample_rate // 2) / _DURATION


@functools.cache
def _time_shifts(sample_rate: int) -> np.ndarray:
    """Return exp(2 pi i f t) for the times t at `_OFFSETS`, shape (offsets, frequencies)."""
    times = _DURATION / 2 + _OFFSETS / sample_rate
    return np.exp(2j * np.pi * np.outer(times, _frequencies(sample_rate))).astype(np.complex64)


@functools.lru_cache(maxsize=6)
def _whitened_reference(norms: Norms) -> np.ndarray:
    """Return the factor that turns a filter's amplitude into that of its whitened template."""
    band = norms.filters.band
    reference = reference_amplitude(_frequencies(band.sample_rate), band.f_lower)
    return (norms.response_at(_DURATION)[:-1] * reference).astype(np.float32)


@numba.njit(cache=True, fastmath=True)
def _equal_power_bands(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Divide each template's `power`, shape (templates, frequencies), into `BINS` equal bands.

    Return the index of the frequency at each edge, shape (templates, BINS + 1), and the share of
    the power that each band really holds. Where one frequency holds more than a band's share, the
    last bands are left empty.
    """
    edges = np.full((len(power), BINS + 1), power.shape[1])
    shares = np.ones((len(power), BINS))
    for i in range(len(power)):
        normalisation = 1 / power[i].sum()
        band, share = 0, 0.0  # the band being filled, and its share so far
        share_below = 0.0  # of the bands before it
        target = 1  # the band ends where the cumulative share is nearest to target / BINS
        edges[i, 0] = 0
        for j in range(power.shape[1]):
            step = power[i, j] * normalisation
            is_full = (share_below + share + step / 2) * BINS > target
            if target < BINS and is_full and share > 0.1 / BINS:
                shares[i, band], edges[i, band + 1] = share, j
                share_below += share
                band, share = band + 1, 0.0
                target = max(target + 1, round(share_below * BINS) + 1)
            share += step
        shares[i, band] = max(share, 1e-3)
    return edges, shares
