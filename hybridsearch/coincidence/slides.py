"""Time slides: the second detector's data moved round the searched span."""

from dataclasses import dataclass
from typing import Self

import numpy as np

MIN_STEP = 100  # ticks; noise triggers a tenth of a second apart are independent


@dataclass(frozen=True)
class Slides:
    """Slide s pairs the first detector at t with the second at t + s step. Slide 0 is unshifted."""

    first: int  # the span, in even ticks
    stop: int
    count: int  # beside slide 0

    @classmethod
    def at_most(cls, count: int, first: int, stop: int) -> Self:
        return cls(first, stop, min(count, max((stop - first) // MIN_STEP - 1, 0)))

    def move(self, ticks: np.ndarray, slides: np.ndarray) -> np.ndarray:
        """The second detector's ticks for the first's; negative slides go the other way."""
        length = self.stop - self.first
        step = length // (self.count + 1) // 2 * 2
        return self.first + (ticks - self.first + slides * step) % length
