"""False-alarm rates from time slides."""

from dataclasses import dataclass
from typing import Self

import numpy as np

MONTH = 2_592_000  # s
_EXACT = 20_000  # the loudest slid events are all kept; below them, one in each 0.05% of rate


@dataclass(frozen=True, eq=False)
class SlideCurve:
    """The rate at which slid events reach each statistic."""

    stat: np.ndarray  # ascending
    far: np.ndarray  # Hz, at or above that statistic
    livetime: float  # s, of all the slides together

    @classmethod
    def from_events(
        cls, stat: np.ndarray, slides: np.ndarray, searched: float, livetime: float
    ) -> Self:
        """From each slid event's statistic and the number of slides that could have held it.

        Each second of the `searched` time counts the same, however often it could be slid.
        """
        order = np.argsort(-stat, kind="stable")
        far = np.cumsum(1 / slides[order]) / searched
        ranks = np.arange(len(stat))
        level = np.floor(np.log1p(ranks) / 5e-4)
        kept = (ranks < _EXACT) | (np.diff(level, append=np.inf) > 0)
        return cls(stat[order][kept][::-1], far[kept][::-1], livetime)

    def rate(self, stat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The false-alarm rate (Hz) of statistics, and whether it is only an upper limit.

        Without slides the rate is infinite, and a limit.
        """
        limit = 1 / self.livetime if self.livetime else np.inf
        index = np.searchsorted(self.stat, stat)
        return np.r_[np.maximum(self.far, limit), limit][index], index == len(self.stat)
