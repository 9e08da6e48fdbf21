"""Fitting one set of trees, in either form."""

import json
from typing import Any

import numpy as np
import xgboost

from hybridsearch.ranking.features import ETA0_CAP, FEATURES
from hybridsearch.ranking.forms import base_margin
from hybridsearch.ranking.model import Fold
from hybridsearch.training.examples import Examples

_COMMON = {"objective": "binary:logistic", "tree_method": "hist", "base_score": 0.5}
PARAMETERS: dict[str, dict[str, Any]] = {
    # Mishra et al., arXiv:2201.01495
    "published": {
        "grow_policy": "lossguide",
        "max_depth": 13,
        "learning_rate": 0.03,
        "min_child_weight": 10,
        "colsample_bytree": 1,
        "subsample": 0.6,
        "gamma": 2,
        "eval_metric": "aucpr",
    },
    # Shallower and monotone: only a correction is left to learn, and must hold for new glitches.
    "residual": {
        "max_depth": 5,
        "learning_rate": 0.07,
        "min_child_weight": 5,
        "colsample_bytree": 0.6,
        "subsample": 0.6,
        "gamma": 2,
        "max_delta_step": 2,
        "eval_metric": "logloss",
        "monotone_constraints": tuple(feature.trend for feature in FEATURES.values()),
    },
}
GRID = {"subsample": [0.4, 0.6, 0.8], "gamma": [2, 5, 10]}
_MOST_TREES, _PATIENCE = 20_000, 40
_PUBLISHED_FLOOR, _BINS, _A, _Q = 6.2, 100, 40, 5


def fit(
    form: str, train: Examples, check: Examples, changes: dict[str, Any], seed: int, threads: int
) -> Fold:
    """Trees grown on `train` until they stop improving on `check`."""
    booster = xgboost.train(
        _COMMON | PARAMETERS[form] | changes | {"seed": seed % 2**31, "nthread": threads},
        _matrix(form, train),
        _MOST_TREES,
        evals=[(_matrix(form, check), "check")],
        early_stopping_rounds=_PATIENCE,
        verbose_eval=False,
    )
    trees = json.loads(booster[: booster.best_iteration + 1].save_raw("json"))
    if form == "published":
        return Fold(trees, 0.0, [])
    # W cannot exceed one, so it tells apart only the candidates below this level of the output.
    near_threshold = check.features[check.is_signal & (check.eta0 < 8)]
    return Fold(trees, -float(np.percentile(Fold(trees, 0.0, []).output(near_threshold), 70)), [])


def _matrix(form: str, examples: Examples) -> xgboost.DMatrix:
    weight = published_weights(examples) if form == "published" else _residual_weights(examples)
    margin = base_margin(form, examples.eta0)
    return xgboost.DMatrix(examples.features, examples.is_signal, weight=weight, base_margin=margin)


def _residual_weights(examples: Examples) -> np.ndarray:
    """Noise at its true relative rates, scaled so that the base margin starts about right."""
    # Every stretch gets as many injections, so noise counts for less where more could be seen.
    rate, near = examples.rate / examples.volume, np.abs(examples.eta0 - 6.5) < 0.2
    odds = np.exp(base_margin("residual", examples.eta0))
    expected = np.sum((rate * odds)[near & ~examples.is_signal])
    scale = max(examples.share[near & examples.is_signal].sum(), 1) / max(expected, 1e-3)
    return np.where(examples.is_signal, examples.share, rate * scale)


def published_weights(examples: Examples) -> np.ndarray:
    """Signals weigh one. Noise weighs as much in each percentile of them, and more in the lowest.

    Above the cap the signals are scaled down to the count of noise, in place of resampling them.
    """
    eta0, signal = examples.eta0, examples.is_signal
    inside = (eta0 > _PUBLISHED_FLOOR) & (eta0 < ETA0_CAP)
    edges = np.quantile(eta0[signal & inside], np.arange(1, _BINS) / _BINS)
    bins = np.searchsorted(edges, eta0)
    signals, noise = (
        np.bincount(bins[inside & kind], minlength=_BINS) for kind in (signal, ~signal)
    )
    by_bin = signals / np.maximum(noise, 1) * _A ** ((1 - np.arange(_BINS) / _BINS) ** _Q)
    loud = eta0 >= ETA0_CAP
    thinning = min(max(np.sum(loud & ~signal), 1) / max(np.sum(loud & signal), 1), 1)
    return np.select(
        [inside & signal, inside, loud & signal, loud], [1, by_bin[bins], thinning, 1], 0
    )
