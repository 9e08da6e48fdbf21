"""The coarse pass: a few templates, over a narrow band, at all times."""

import numpy as np
from scipy import ndimage

from hybridsearch.backend.base import ScanWeights
from hybridsearch.bank.hierarchy import COARSE_BANDWIDTH
from hybridsearch.conditioning.blocks import overlapping
from hybridsearch.conditioning.resample import RATE
from hybridsearch.filtering.filters import COMPLEX_RATE, LONG
from hybridsearch.filtering.matched_filter import MatchedFilter

_CELL = 16  # coarse samples; one peak is kept in each cell
_MARGIN = 6 * _CELL  # 0.375 s, over half a group's width
_KEEP = range(_MARGIN, LONG * COARSE_BANDWIDTH - _MARGIN)


def coarse_peaks(matched: MatchedFilter, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """The coarse template and even tick of each peak above an SNR that beats those beside it."""
    filters, backend = matched.filters, matched.backend
    weights, finer = _scan_weights(matched, threshold), COMPLEX_RATE // COARSE_BANDWIDTH
    found = []
    for series, cells, coarse in zip(matched.series, filters.cells, filters.coarse, strict=True):
        if len(cells):
            keep = range(finer * _KEEP.start, finer * _KEEP.stop)
            blocks = overlapping(series, LONG * COMPLEX_RATE, keep, backend.xp)
            spectra = backend.fft(blocks)[:, filters.coarse_bins].copy()
            own = ScanWeights(*(column[cells] for column in weights))
            score, winner, place = backend.scan(spectra, coarse, own, _KEEP, _CELL)
            found.append((score.ravel(), cells[winner.ravel()], place.ravel()))

    scores, winners, places = map(np.array, zip(*found, strict=True))
    best = scores.max(axis=0)
    peaks = np.flatnonzero(np.isfinite(best) & (best == ndimage.maximum_filter1d(best, 3)))
    groups = scores[:, peaks].argmax(axis=0)
    half_samples = 2 * _CELL * peaks + places[groups, peaks]
    return winners[groups, peaks], half_samples * (RATE // (2 * COARSE_BANDWIDTH))


def _scan_weights(matched: MatchedFilter, threshold: float) -> ScanWeights:
    """Score peaks by their log likelihood plus the log prior of their neighbourhood."""
    filters, bank = matched.filters, matched.filters.bank
    above_start = filters.nodes - filters.coarse_bins.start / LONG
    weights = matched.weights * (above_start < COARSE_BANDWIDTH)
    power = filters.power[bank.neighbours[:, 0]] * weights
    variance = power.sum(axis=1) / (2 * RATE)
    next_sample = power @ np.exp(2j * np.pi * above_start / COARSE_BANDWIDTH) / power.sum(axis=1)
    halfway = np.exp(-0.5j * np.angle(next_sample)) / np.sqrt(2 + 2 * np.abs(next_sample))
    bonus = np.log(bank.prior[bank.neighbours].sum(axis=1))
    reals = (
        column.astype(np.float32) for column in (threshold**2 * variance, 0.5 / variance, bonus)
    )
    threshold_power, gain, bonus = reals
    return ScanWeights(threshold_power, gain, bonus, halfway.astype(np.complex64))
