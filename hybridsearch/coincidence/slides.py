"""Time slides: the second detector's data moved round the searched span.

Quiet noise events are so common that a few slides measure their rate. So each later slide has a
higher floor, where events are as much rarer as the slides are more.
"""

from dataclasses import dataclass

import numpy as np

from hybridsearch.coincidence.eta0 import FLOOR

MIN_STEP = 100  # ticks; noise triggers a tenth of a second apart are independent


@dataclass(frozen=True)
class Slides:
    """How many slides to make beside slide 0, which is unshifted."""

    count: int
    full: int  # how many of them reach down to the search's own floor

    def within(self, ticks: int) -> "Slides":
        """As many as a span has room for."""
        return Slides(min(self.count, max(ticks // MIN_STEP - 1, 0)), self.full)

    def reaching(self, stat: np.ndarray) -> np.ndarray:
        """The last slide whose floor lies below each statistic, or -1 below the search's floor."""
        gain = np.exp(np.minimum((stat**2 - FLOOR**2) / 2, 30))
        return np.where(stat > FLOOR, np.minimum(self.full * gain, self.count), -1).astype(int)

    def move(self, ticks: np.ndarray, slides: np.ndarray, span: range) -> np.ndarray:
        """The second detector's ticks for the first's; negative slides go the other way."""
        step = len(span) // (self.count + 1) // 2 * 2
        return span.start + (ticks - span.start + slides * step) % len(span)
