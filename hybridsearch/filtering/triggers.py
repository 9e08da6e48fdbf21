"""Single-detector triggers: peaks of the coarse pass, refined over their sub-banks."""

from dataclasses import dataclass

import numpy as np

from hybridsearch.columns import Columns
from hybridsearch.filtering.clustering import loudest_in_window
from hybridsearch.filtering.coarse import PEAK_WINDOW, coarse_peaks, is_outshone
from hybridsearch.filtering.matched_filter import MatchedFilter
from hybridsearch.filtering.preselection import Preselection

_REACH = 0.039  # s to each side of a coarse peak within which its sub-bank's templates peak
NEAR = 0.012  # s to each side of a trigger within which its likely templates peak
_BATCH = 4096


@dataclass(frozen=True, eq=False)
class Triggers(Columns):
    """Each is the likeliest template of a sub-bank: the one with the most p_k exp(SNR_k² / 2).

    Here p_k is a template's prior, and SNR_k its peak SNR near the coarse peak.
    """

    sub_bank: np.ndarray
    filter_index: np.ndarray  # of the likeliest template
    sample: np.ndarray  # where that peaks
    snr: np.ndarray  # its SNR there
    # ln sum_k p_k exp((SNR_k² - snr²) / 2): the prior of all the templates that fit about as well.
    log_prior: np.ndarray
    # (n, members): each term of that sum over the largest, or 0 unless it peaks within `NEAR`.
    shares: np.ndarray


def find_triggers(matched: MatchedFilter, searched: range, preselection: Preselection) -> Triggers:
    """Return the clustered triggers whose coarse peaks lie among the `searched` samples.

    Those must lie at least 2.25 s inside the data.
    """
    sub_banks, samples = coarse_peaks(matched, searched, preselection)
    inside = np.flatnonzero((samples >= searched.start) & (samples < searched.stop))
    # In this order a sub-bank's filters stay in the processor's cache.
    inside = inside[np.argsort(sub_banks[inside], kind="stable")]
    batches = (inside[batch] for batch in matched.backend.batches(len(inside), _BATCH))
    found = Triggers.concatenate([_refine(matched, sub_banks[b], samples[b]) for b in batches])

    times, log_odds = found.sample / matched.filters.sample_rate, found.log_prior + found.snr**2 / 2
    kept = loudest_in_window(matched.filters.family[found.sub_bank], times, log_odds, PEAK_WINDOW)
    return found[kept[~is_outshone(times[kept], log_odds[kept])]]


def _refine(matched: MatchedFilter, sub_banks: np.ndarray, samples: np.ndarray) -> Triggers:
    """Return a trigger for each coarse peak, by trying its whole sub-bank over the whole band."""
    filters = matched.filters
    power, offsets = matched.sub_bank_peaks(sub_banks, samples, filters.band.even_samples(_REACH))
    log_odds = filters.log_prior[sub_banks] + power / 2
    each, best = np.arange(len(sub_banks)), log_odds.argmax(axis=1)

    shares = np.exp(log_odds - log_odds[each, best, None])
    is_near = np.abs(offsets - offsets[each, best, None]) <= filters.band.even_samples(NEAR)
    return Triggers(
        sub_bank=sub_banks,
        filter_index=filters.sub_bank_filters[sub_banks, best],
        sample=samples + offsets[each, best].astype(int),
        snr=np.sqrt(power[each, best]),
        log_prior=filters.log_prior[sub_banks, best] + np.log(shares.sum(axis=1, dtype=float)),
        shares=shares * is_near,
    )
