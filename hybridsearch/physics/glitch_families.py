"""How often each kind of glitch came in O3, and how loud."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from hybridsearch.physics import glitch_draws as draws

COUNTED_SNR = 7.5  # Gravity Spy's threshold
MIN_SNR = 5.0  # weaker glitches are lost among the noise's own triggers
MAX_SNR = 10_000.0

Shape = Callable[[np.random.Generator], np.ndarray]


@dataclass(frozen=True)
class Family:
    """Glitches whose number above an SNR falls as a power of it, up to `MAX_SNR`."""

    shape: Shape
    per_hour: Mapping[str, float]  # above `COUNTED_SNR`, by detector
    slope: float
    burst_size: float = 1.5  # mean glitches in a burst; assumed
    burst_gap: float = 30.0  # s, the mean between a burst's glitches; assumed

    def rate(self, detector: str) -> float:
        """Glitches per second, of any SNR. Detectors with no count get the mean of the others."""
        counted = self._louder(COUNTED_SNR) / self._louder(MIN_SNR)
        per_hour = self.per_hour.get(detector, sum(self.per_hour.values()) / len(self.per_hour))
        return per_hour / 3600 / counted

    def draw_snr(self, count: int, rng: np.random.Generator) -> np.ndarray:
        louder = rng.random(count) * self._louder(MIN_SNR)
        return (louder + MAX_SNR**-self.slope) ** (-1 / self.slope)

    def _louder(self, snr: float) -> float:
        return snr**-self.slope - MAX_SNR**-self.slope


# Rates and slopes of Gravity Spy's classes over all of O3, before vetoes. The last family stands
# for every other class, and brings each detector to 40 an hour. Its slope is assumed, and puts a
# quarter of those counted above SNR 100.
FAMILIES = {
    "blip": Family(draws.blip, {"H1": 1.6, "L1": 1.0}, 1.3),
    "tomte": Family(draws.tomte, {"H1": 0.5, "L1": 8.4}, 1.4),
    "koi_fish": Family(draws.koi_fish, {"H1": 2.4, "L1": 2.0}, 0.4),
    "slow_scattering": Family(draws.slow_scattering, {"H1": 12.8, "L1": 10.3}, 1.4, 6, 10),
    "fast_scattering": Family(draws.fast_scattering, {"H1": 0.5, "L1": 13.7}, 3.5, 8, 10),
    "whistle": Family(draws.whistle, {"H1": 1.5, "L1": 1.5}, 1.7, 2),
    "very_loud": Family(draws.very_loud, {"H1": 20.7, "L1": 3.1}, 0.5),
}
