"""The coarse pass: a few templates, over the lowest part of the band, at all times.

Its output has `CoarsePass.rate` complex samples a second, which are called coarse samples here.
"""

import numpy as np

from hybridsearch.filtering.clustering import loudest_nearby
from hybridsearch.filtering.echoes import is_echo
from hybridsearch.filtering.matched_filter import MatchedFilter
from hybridsearch.filtering.preselection import Preselection

PEAK_WINDOW = 0.09  # s within which peaks are taken to have one cause
_OUTSHONE = 12.0  # log odds by which a peak of another family must be likelier to be that cause
_BIN_SIZE = 64  # coarse samples in a time bin; each coarse template has one peak in each bin


def coarse_peaks(
    matched: MatchedFilter, searched: range, preselection: Preselection
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sub-bank and the even sample of each coarse peak that is worth refining.

    A peak must be above the threshold, and not much less likely than any other beside it. Those
    among the `searched` samples are all found, and some beyond.
    """
    filters, threshold = matched.filters, preselection.threshold
    by_set = [
        _peaks_above(matched, i, searched, threshold) for i in range(len(filters.coarse.sets))
    ]
    sub_banks, samples, power = map(np.concatenate, zip(*by_set, strict=True))
    if filters.part.is_long:
        is_own = ~is_echo(samples // filters.sample_rate, power)
        sub_banks, samples, power = sub_banks[is_own], samples[is_own], power[is_own]
    sub_bank_prior = np.exp(filters.log_prior[sub_banks], dtype=float).sum(axis=1)
    above_threshold = (power - threshold**2) / 2  # in log likelihood
    log_odds = above_threshold + np.log(sub_bank_prior)

    times = samples / filters.sample_rate
    best_nearby = loudest_nearby(times, log_odds, PEAK_WINDOW, filters.family[sub_banks])
    allowance = preselection.rivalry * np.sqrt(np.abs(above_threshold))
    is_rival = (log_odds + allowance >= best_nearby) & ~is_outshone(times, log_odds, allowance)
    return sub_banks[is_rival], samples[is_rival]


def is_outshone(
    times: np.ndarray, log_odds: np.ndarray, allowance: np.ndarray | float = 0.0
) -> np.ndarray:
    """Return which peaks lie beside one of any family that is far likelier, and so caused them."""
    return log_odds + allowance + _OUTSHONE < loudest_nearby(times, log_odds, PEAK_WINDOW)


def _peaks_above(
    matched: MatchedFilter, index: int, searched: range, threshold: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the sub-bank, the sample and the SNR² of each peak of one set above an SNR."""
    filters, norms, coarse = matched.filters, matched.norms, matched.filters.coarse
    own, coarse_sample = coarse.sets[index], filters.sample_rate // coarse.rate
    step = coarse_sample * len(coarse.keep)
    first, last = searched.start + own.lateness.min(), searched.stop + own.lateness.max()
    first_kept = np.arange(first // step * step, last, step)
    spectra = matched.coarse_spectra(index, first_kept - coarse_sample * coarse.keep.start)

    only_set, halfway = np.zeros(len(first_kept), int), norms.coarse_halfway[None, own.sub_banks]
    power, place = matched.backend.peaks(
        spectra, own.filters, only_set, halfway, coarse.keep, _BIN_SIZE
    )
    # The set's first template, at the end of each block, stands for all in what data they lack.
    first_filter = filters.sub_bank_filters[own.sub_banks[0], 0].repeat(len(first_kept))
    gain = matched.gain(first_filter, first_kept + step - own.lateness[0])
    power *= ((gain[:, None] * norms.coarse_scale[own.sub_banks]) ** 2)[:, None]
    bin_starts = first_kept[:, None] + np.arange(0, step, coarse_sample * _BIN_SIZE)
    matched.follow_variance(index, bin_starts - np.median(own.lateness), power)
    is_above = power > (threshold**2 + coarse.handicap[own.sub_banks]).astype(np.float32)
    found = np.unravel_index(np.flatnonzero(is_above), is_above.shape)

    block, time_bin, member = found
    in_bin = place[found].astype(int) * (coarse_sample // 2)
    samples = bin_starts[block, time_bin] + in_bin - own.lateness[member]
    return own.sub_banks[member], samples, power[found]
