"""The ways in which trees give the penalty W, between 0 and 1."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from hybridsearch.burst.candidates import levelled
from hybridsearch.coincidence.eta0 import FLOOR
from hybridsearch.ranking.burst_features import BURST_FEATURES
from hybridsearch.ranking.features import DETECTOR_FEATURES, Feature
from hybridsearch.ranking.network_features import NETWORK_FEATURES

# The least probability of a glitch that W assumes in a detector that takes part. It stands for
# glitches that the statistic cannot see, but that the trees' features may show.
UNSEEN_GLITCH = 0.02
_BURST_LIMIT = 14.0  # in ln Lambda


@dataclass(frozen=True)
class Form:
    """What a form's trees read, and what it makes of their output."""

    reads: str  # the field of `INPUTS` or `BURST_INPUTS` that the trees are given
    features: Mapping[str, Feature]  # the columns of that field
    floor: float  # of eta0 W, above which events are kept: thousands a month in Gaussian noise
    # W, from eta0, the trees' output and the field `adjusts` of the inputs.
    penalty: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    adjusts: str = "glitch_probability"


def log_ratio_lost(trees: np.ndarray, glitch_probability: np.ndarray) -> np.ndarray:
    """Return what each detector takes from ln Lambda, given the trees' output t for it.

    The trees raise the odds O of a glitch by the factor 1 + exp(t). That raises the denominator
    1 + O by the factor 1 + p exp(t), where p = O / (1 + O) is the `glitch_probability`.
    """
    return np.log1p(glitch_probability * np.exp(np.minimum(trees, 100), dtype=float))


def _residual(eta0: np.ndarray, trees: np.ndarray, glitch_probability: np.ndarray) -> np.ndarray:
    """Return the W for which (eta0 W)² = eta0² - 2 sum_d ln(1 + p_d exp(t_d))."""
    lost = log_ratio_lost(trees, glitch_probability).sum(axis=1)
    return np.sqrt(np.maximum(1 - 2 * lost / eta0**2, 0))


def _network(eta0: np.ndarray, trees: np.ndarray, glitch_probability: np.ndarray) -> np.ndarray:
    """Return W for trees that correct ln B. The detector likeliest to glitch takes the loss."""
    return _residual(eta0, -trees[:, None], glitch_probability.max(axis=1, keepdims=True))


def _published(eta0: np.ndarray, trees: np.ndarray, _: np.ndarray) -> np.ndarray:
    """Return the W of Mishra et al. (arXiv:2201.01495), for trees that give a merger's log odds."""
    return np.minimum(-np.log1p(-0.995 * np.sqrt(expit(trees))) / 5.3, 1)


def burst_start(log_ratio: np.ndarray) -> np.ndarray:
    """Return the log odds to which a burst's trees add.

    They level off near one false alarm a month, so only the trees can make a burst certain. Pairs
    of glitches are too rare for them to learn every kind.
    """
    return levelled(log_ratio, _BURST_LIMIT)


def _burst(eta0: np.ndarray, trees: np.ndarray, log_ratio: np.ndarray) -> np.ndarray:
    """Return the published W, for trees that add to a burst's untrained ln Lambda."""
    return _published(eta0, trees + burst_start(log_ratio), log_ratio)


FORMS = {
    "residual": Form("detector", DETECTOR_FEATURES, 5.5, _residual),
    "published": Form("network", NETWORK_FEATURES, 0.2, _published),
    "network": Form("network", NETWORK_FEATURES, 5.5, _network),  # version 1's residual form
    "burst": Form("burst", BURST_FEATURES, FLOOR, _burst, "log_ratio"),  # floor after its `Scale`
}
TRAINED_FORMS = ("residual", "published")
