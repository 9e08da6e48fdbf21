"""From a statistic with a scale of its own to that of a bank's eta0, by equal false-alarm rates."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hybridsearch.coincidence.eta0 import to_eta0, to_log_ratio

_MONTHLY = 7.3  # the eta0 that noise exceeds once a month. Its rate falls as 1 / Lambda.
_RATES = np.geomspace(1e4, 1e-2, 13)  # false alarms a month, at which the scales are matched
_LEAST_EVENTS = 5  # of noise, that must be louder for a rate to be known
_SLOPE = 0.5  # beyond the last match; a bank's eta0 grows about as fast with a merger's SNR


@dataclass(frozen=True)
class Scale:
    """A rising map, which is linear between pairs of values and beyond the last."""

    own: list[float]
    eta0: list[float]

    def __post_init__(self) -> None:
        if len(self.own) < 2 or np.diff([self.own, self.eta0]).min() <= 0:
            raise ValueError("the scale does not rise")

    @classmethod
    def of_noise(cls, stat: np.ndarray, per_month: np.ndarray) -> Self:
        """Match the scales on noise events, each of which stands for so many a month."""
        order = np.argsort(-stat)
        far = np.cumsum(per_month[order])
        rows = np.unique(far.searchsorted(_RATES).clip(_LEAST_EVENTS, len(far) - 1))[::-1]
        eta0 = to_eta0(to_log_ratio(_MONTHLY) - np.log(far[rows]))
        return cls([0.0, *stat[order][rows].tolist()], [0.0, *eta0.tolist()])

    def __call__(self, stat: np.ndarray) -> np.ndarray:
        return np.interp(stat, self.own, self.eta0) + _SLOPE * np.maximum(stat - self.own[-1], 0)
