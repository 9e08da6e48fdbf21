"""The few coarse templates that are filtered everywhere, and the neighbours tried around each."""

import numpy as np
from scipy import sparse

from hybridsearch.bank.matches import Metric

COARSE_BANDWIDTH = 256  # Hz above f_lower that the coarse pass sees
COARSE_THRESHOLD = 4.5  # SNR at which it hands over to the neighbours
NEIGHBOURS = 48

_QUIETEST_SNR = 4.75  # in the louder detector, of a candidate worth having in the likeliest cell
_LAGS = np.arange(-5, 6) / 800  # s
_SHORTLIST = 4 * NEIGHBOURS


def choose_coarse(vectors: np.ndarray, prior: np.ndarray, metric: Metric) -> np.ndarray:
    """Template indices, shape (coarse, neighbours); each row starts with its coarse template.

    A template of lower prior needs a louder signal to matter, so a poorer match to a coarse
    template still lifts that signal over the coarse threshold.
    """
    nearby, matches = _nearest(vectors, metric)
    rows = np.arange(len(vectors))
    local_prior = np.sum(prior[nearby] * (matches > 0.95 * matches[:, :1]), axis=1)
    needed_snr = np.sqrt(_QUIETEST_SNR**2 + 1.2 * np.log(local_prior.max() / local_prior))
    serves = matches >= COARSE_THRESHOLD / needed_snr[nearby]
    serves[:, 0] = True
    serves &= np.cumsum(serves, axis=1) <= NEIGHBOURS
    served_by = sparse.csc_array((np.ones(serves.sum()), (np.nonzero(serves)[0], nearby[serves])))

    waiting, chosen = np.ones(len(vectors)), []
    while waiting.any():
        chosen.append(rows[np.argmax(served_by @ waiting)])
        waiting[nearby[chosen[-1], serves[chosen[-1]]]] = 0
    chosen.sort()

    # Beside those that it serves, each gets the templates likeliest to lie behind its triggers.
    odds = np.log(prior[nearby]) + _QUIETEST_SNR**2 * matches**2 + 1e3 * serves
    odds[:, 0] = np.inf
    order = np.argsort(-odds[chosen], axis=1)[:, :NEIGHBOURS]
    return np.take_along_axis(nearby[chosen], order, axis=1)


def _nearest(vectors: np.ndarray, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    """For each template cut to the coarse band: itself, then those that it matches best."""
    coarse = vectors * (metric.frequencies < metric.frequencies[0] + COARSE_BANDWIDTH)
    coarse /= np.linalg.norm(coarse, axis=1, keepdims=True)
    conjugates, nearby, matches = vectors.conj().T, [], []
    for rows in np.array_split(np.arange(len(vectors)), len(vectors) // 128 + 1):
        match = np.max([np.abs(coarse[rows] * lag @ conjugates) for lag in metric.shifts(_LAGS)], 0)
        rank = match + (np.arange(len(vectors)) == rows[:, None])
        nearby.append(np.argsort(-rank, axis=1)[:, :_SHORTLIST].copy())
        matches.append(np.take_along_axis(match, nearby[-1], axis=1))
    return np.vstack(nearby), np.vstack(matches)
