"""Fitting one set of trees, in any form."""

import json
from typing import Any

import numpy as np
import xgboost
from scipy.special import expit

from hybridsearch.coincidence.eta0 import to_log_ratio
from hybridsearch.ranking.burst_features import BURST_FEATURES
from hybridsearch.ranking.features import DETECTOR_FEATURES, SNR_CAP
from hybridsearch.ranking.forms import burst_start, log_ratio_lost
from hybridsearch.ranking.model import Fold
from hybridsearch.significance.far import MONTH
from hybridsearch.training.examples import Examples
from hybridsearch.training.signals import SPACING

PARAMETERS: dict[str, dict[str, Any]] = {
    # Mishra et al., arXiv:2201.01495
    "published": {
        "objective": "binary:logistic",
        "base_score": 0.5,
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
        "base_score": 0.0,
        "max_depth": 3,
        "learning_rate": 0.1,
        "min_child_weight": 1,
        "colsample_bytree": 0.6,
        "subsample": 0.6,
        "gamma": 2,
        "max_delta_step": 2,
        "disable_default_eval_metric": True,
        # The output counts against a merger.
        "monotone_constraints": tuple(-feature.trend for feature in DETECTOR_FEATURES.values()),
    },
    # The published form, with shallower, monotone trees that start from the untrained ln Lambda.
    "burst": {
        "objective": "binary:logistic",
        "max_depth": 6,
        "learning_rate": 0.07,
        "min_child_weight": 3,
        "colsample_bytree": 0.5,
        "subsample": 0.6,
        "gamma": 2,
        "max_delta_step": 3,
        "monotone_constraints": tuple(feature.trend for feature in BURST_FEATURES.values()),
    },
}
GRID = {"subsample": [0.4, 0.6, 0.8], "gamma": [2, 5, 10]}
_MOST_TREES = 20_000
_PATIENCE = 40  # trees without an improvement, after which the fit stops
# The published form weighs noise in bins of eta0 above a floor. Of N bins, number i has the further
# factor A^((1 - i / N)^q).
_PUBLISHED_FLOOR, _BINS, _A, _Q = 6.2, 100, 40, 5
_PIVOT = 6.3  # the statistic at which the loss takes noise and mergers to be equally common
# The logistic loss would let the trees bring a loud merger down to just above the pivot. So one
# that two detectors each see above this SNR must clear it by a margin in ln Lambda, and
# weighs more.
_SURE_SNR, _SURE_MARGIN, _SURE_WEIGHT = 9.0, 8.0, 4.0
# Where a glitch seems unlikely, the output at first hardly moves the log odds. The slope between
# them is taken as at least this, or the trees would never find a glitch that eta0 cannot see.
_LEAST_SLOPE = 0.3
_START = -2.0  # the residual form's output before the first tree
# The burst form's trees start from even odds at this ln Lambda. One false alarm a month weighs as
# much as a share of the signals, so the trees attend to rates from one to a hundred a month.
_BURST_PIVOT, _FALSE_ALARM_WEIGHT = 9.0, 0.02
_BURST_OFFSET = -10.0  # to the log odds; W is then about a quarter at one false alarm a month


def fit(
    form: str, train: Examples, check: Examples, changes: dict[str, Any], seed: int, threads: int
) -> Fold:
    """Grow trees on `train` until they stop improving on `check`.

    `changes` holds any XGBoost parameters that are to differ from the form's `PARAMETERS`.
    """
    parameters = PARAMETERS[form] | changes
    parameters |= {"tree_method": "hist", "seed": seed % 2**31, "nthread": threads}
    loss: dict[str, Any]
    if form == "published":
        matrices, loss, offset = (_published_matrix(train), _published_matrix(check)), {}, 0.0
    elif form == "burst":
        matrices, loss, offset = (_burst_matrix(train), _burst_matrix(check)), {}, _BURST_OFFSET
    else:
        fitted, checked = _ResidualLoss(train), _ResidualLoss(check)
        matrices, offset = (fitted.matrix, checked.matrix), _START
        loss = {"obj": fitted.derivatives, "custom_metric": checked.value}
    booster = xgboost.train(
        parameters,
        matrices[0],
        _MOST_TREES,
        evals=[(matrices[1], "check")],
        early_stopping_rounds=_PATIENCE,
        verbose_eval=False,
        **loss,
    )
    return Fold(json.loads(booster[: booster.best_iteration + 1].save_raw("json")), offset, [])


class _ResidualLoss:
    """The logistic loss of candidates, as a function of the trees' output for their detectors.

    A candidate's log odds of being a merger are its ln Lambda, less that of the pivot. The trees
    see a row for each detector of each candidate, so what one glitch teaches holds in any network.
    """

    def __init__(self, examples: Examples) -> None:
        glitch_probability = examples.features["glitch_probability"]
        rows = glitch_probability > 0  # the others are masked or absent
        self.candidate, self.glitch_probability = np.nonzero(rows)[0], glitch_probability[rows]
        self.matrix = xgboost.DMatrix(examples.features["detector"][rows])
        self.is_signal = examples.is_signal

        snr = examples.features["detector"][..., list(DETECTOR_FEATURES).index("snr")]
        is_sure = self.is_signal & (np.sum(snr > _SURE_SNR, axis=1) >= 2)
        self.untrained = to_log_ratio(examples.eta0) - to_log_ratio(_PIVOT) - _SURE_MARGIN * is_sure
        weight = _residual_weights(examples)
        self.weight = np.where(is_sure, np.maximum(weight, _SURE_WEIGHT), weight)

    def value(self, output: np.ndarray, _: xgboost.DMatrix) -> tuple[str, float]:
        """Return the name and the value of the loss, as XGBoost wants them for early stopping."""
        log_odds = self._log_odds(self._lost(output))
        wrong_way = np.where(self.is_signal, -log_odds, log_odds)
        return "loss", float(self.weight @ np.logaddexp(0, wrong_way))

    def derivatives(self, output: np.ndarray, _: xgboost.DMatrix) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and a Gauss-Newton curvature, for each row."""
        lost = self._lost(output)
        merger = expit(self._log_odds(lost))
        error = merger - self.is_signal
        slope = np.minimum(np.expm1(-lost), -_LEAST_SLOPE)  # of the log odds, against the output
        # A candidate that is ranked far too high has no curvature of its own to limit the step.
        curvature = np.maximum(merger * (1 - merger), np.abs(error) / 4)
        gradient = (self.weight * error)[self.candidate] * slope
        return gradient, (self.weight * curvature)[self.candidate] * np.abs(slope)

    def _lost(self, output: np.ndarray) -> np.ndarray:
        """Return what each row, one detector of one candidate, takes from ln Lambda."""
        return log_ratio_lost(output + _START, self.glitch_probability)

    def _log_odds(self, lost: np.ndarray) -> np.ndarray:
        """Return each candidate's log odds of being a merger."""
        return self.untrained - np.bincount(self.candidate, lost, len(self.untrained))


def _residual_weights(examples: Examples) -> np.ndarray:
    """Return weights that average one for signals, and make the odds even at the pivot.

    Noise counts at its true rate, and Lambda is the ratio of the two densities. Heavy mergers stay
    as common as they were drawn: at the prior's share, the trees would give them up to glitches.
    """
    signal = examples.is_signal
    mergers = examples.volume * examples.share[signal].mean()
    weight = np.where(signal, mergers / np.exp(to_log_ratio(_PIVOT)), examples.rate)
    return weight / weight[signal].mean()


def _burst_matrix(examples: Examples) -> xgboost.DMatrix:
    """Return the examples with noise at its true rate, so that P gives a likelihood ratio."""
    signal, log_odds = (
        examples.is_signal,
        burst_start(examples.features["log_ratio"]) - _BURST_PIVOT,
    )
    signals_a_month = MONTH / SPACING
    weight = np.where(
        signal, 1, examples.rate / examples.volume * _FALSE_ALARM_WEIGHT * signals_a_month
    )
    features = np.ascontiguousarray(examples.features["burst"])
    return xgboost.DMatrix(features, signal, weight=weight, base_margin=log_odds)


def _published_matrix(examples: Examples) -> xgboost.DMatrix:
    features = np.ascontiguousarray(examples.features["network"])
    return xgboost.DMatrix(features, examples.is_signal, weight=published_weights(examples))


def published_weights(examples: Examples) -> np.ndarray:
    """Return the weight of each example in the published form.

    Up to `SNR_CAP`, each signal weighs one, and eta0 is cut into bins with equally many signals.
    The noise in a bin weighs as much as its signals, or up to `_A` times more in the lowest bins.
    Above the cap each noise event weighs one, and the signals together no more than the noise.
    """
    eta0, signal = examples.eta0, examples.is_signal
    is_binned = (eta0 > _PUBLISHED_FLOOR) & (eta0 < SNR_CAP)
    edges = np.quantile(eta0[signal & is_binned], np.arange(1, _BINS) / _BINS)
    bins = np.searchsorted(edges, eta0)
    signal_count = np.bincount(bins[is_binned & signal], minlength=_BINS)
    noise_count = np.bincount(bins[is_binned & ~signal], minlength=_BINS)
    emphasis = _A ** ((1 - np.arange(_BINS) / _BINS) ** _Q)
    noise_weight = signal_count / np.maximum(noise_count, 1) * emphasis

    is_loud = eta0 >= SNR_CAP
    loud_noise, loud_signals = np.sum(is_loud & ~signal), np.sum(is_loud & signal)
    loud_signal_weight = min(max(loud_noise, 1) / max(loud_signals, 1), 1)

    weight = np.zeros(len(eta0))
    weight[is_binned] = np.where(signal, 1, noise_weight[bins])[is_binned]
    weight[is_loud] = np.where(signal, loud_signal_weight, 1)[is_loud]
    return weight
