"""Single-detector triggers: coarse peaks, refined over their neighbouring templates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from hybridsearch.bank.hierarchy import COARSE_THRESHOLD
from hybridsearch.columns import Columns
from hybridsearch.filtering.coarse import coarse_peaks
from hybridsearch.filtering.matched_filter import MatchedFilter

REACH = 16  # ticks to each side of a coarse peak within which its neighbours peak
_KEPT = 32  # templates of a trigger that enter the coherent sum; the rest only scale it
_BATCH = 256  # peaks


@dataclass(frozen=True, eq=False)
class Triggers(Columns):
    centre: np.ndarray  # the even tick of the coarse peak
    tick: np.ndarray  # where the likeliest template peaks
    snr: np.ndarray  # its SNR there
    log_evidence: np.ndarray  # ln of the sum over neighbours of prior * exp(peak SNR² / 2)
    rows: np.ndarray  # (n, kept): the likeliest templates' filters, best first
    log_prior: np.ndarray  # (n, kept): theirs, raised to stand for the neighbours left out
    z: np.ndarray  # (n, kept, 2 REACH + 1): their SNR series about the centre


def find_triggers(
    matched: MatchedFilter, first: int, stop: int, threshold: float = COARSE_THRESHOLD
) -> Triggers:
    """The triggers between two ticks, which lie at least 2.25 s inside the data."""
    cells, ticks = coarse_peaks(matched, threshold)
    inside = np.flatnonzero((ticks >= first) & (ticks < stop))
    batches = np.array_split(inside, len(inside) // _BATCH + 1)
    return Triggers.concatenate([_refine(matched, cells[b], ticks[b]) for b in batches])


def _refine(matched: MatchedFilter, cells: np.ndarray, centres: np.ndarray) -> Triggers:
    filters = matched.filters
    rows = filters.neighbour_rows[cells]
    z = matched.snr(rows, centres, REACH)
    log_prior = np.log(filters.bank.prior[filters.waveform[rows]])
    size = np.abs(z)
    terms = log_prior + size.max(axis=2).astype(float) ** 2 / 2
    each = np.arange(len(cells))
    kept = each[:, None], np.argsort(-terms, axis=1)[:, :_KEPT]
    best, log_evidence = size[each, kept[1][:, 0]], logsumexp(terms, axis=1)
    return Triggers(
        centre=centres,
        tick=centres + best.argmax(axis=1) - REACH,
        snr=best.max(axis=1),
        log_evidence=log_evidence,
        rows=rows[kept],
        log_prior=log_prior[kept] + (log_evidence - logsumexp(terms[kept], axis=1))[:, None],
        z=z[kept],
    )
