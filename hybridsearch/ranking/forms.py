"""The two ways of turning a classifier's log odds into the penalty W, between 0 and 1."""

import numpy as np
from scipy.special import expit

FORMS = ("residual", "published")
# Events are kept above these values of eta0 W, which leave thousands a month in Gaussian noise.
FLOORS = {"residual": 5.5, "published": 0.2}
_PIVOT = 7.0  # eta0 near the threshold of detection
_CLIP = 5.0  # beyond this margin the loss has no curvature left to learn from


def base_margin(form: str, eta0: np.ndarray) -> np.ndarray:
    """The log odds that the trees start from: in the residual form, those of Gaussian noise."""
    return np.clip((eta0**2 - _PIVOT**2) / 2, -_CLIP, _CLIP) * (form == "residual")


def penalty(form: str, eta0: np.ndarray, trees: np.ndarray, glitch_odds: np.ndarray) -> np.ndarray:
    """W, from what the trees add to the base margin and the feature `glitch_odds`."""
    if form == "published":
        return np.minimum(-np.log1p(-0.995 * np.sqrt(expit(trees))) / 5.3, 1)
    # A correction c says that glitches imitate this candidate exp(-c) - 1 times as often as
    # Gaussian noise does. Where there are few glitches, so much the less.
    correction = -np.log1p(glitch_odds * np.expm1(-np.clip(trees, -50, 0)))
    # The trees' odds already allow for eta0 beyond the clip, so any doubt soon cancels that part.
    doubted = np.maximum(eta0**2 - _PIVOT**2 - 2 * _CLIP, 0) * -np.expm1(correction)
    return np.sqrt(np.maximum(1 + (2 * correction - doubted) / eta0**2, 0))
