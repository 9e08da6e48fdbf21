"""Families of bursts to draw from, isotropic on the sky and in polarization."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.physics.bursts import (
    LEAST_AREA,
    SineGaussian,
    UserWaveform,
    Waveform,
    WhiteNoiseBurst,
)

Range = tuple[float, float]  # a parameter is uniform in its logarithm between these, or fixed

LIMITS = {
    "hrss": (1e-30, 1e-15),  # per root Hz
    "frequency": (10, 2048),  # Hz
    "q": (1, 200),
    "bandwidth": (1, 2048),  # Hz
    "duration": (1e-3, 8),  # s
}


@dataclass(frozen=True, kw_only=True)
class BurstPopulation(ABC):
    """Bursts of one family. Each `Range` is uniform in its logarithm, or fixed by equal ends."""

    hrss: Range = (1e-23, 2e-21)  # from unseen to loud in O3's noise, at 70 to 420 Hz

    def __post_init__(self) -> None:
        for name, (low, high) in self._ranges.items():
            least, most = LIMITS[name]
            if not least <= low <= high <= most:
                raise InputError(
                    f"cannot draw {name} from {low:g} to {high:g}; "
                    f"give values from {least:g} to {most:g}, the lower first"
                )

    @property
    def _ranges(self) -> dict[str, Range]:
        return {name: value for name, value in vars(self).items() if name in LIMITS}

    @property
    @abstractmethod
    def static_args(self) -> dict[str, str | Waveform]:
        """What all its bursts share."""

    def draw(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Return all columns but `tc`. A longer draw begins with a shorter one."""
        ra, dec, polarization, *rest = rng.random((count, 5 + len(self._ranges))).T
        columns = {
            "ra": 2 * np.pi * ra,
            "dec": np.arcsin(2 * dec - 1),
            "polarization": 2 * np.pi * polarization,
        }
        for (name, (low, high)), uniform in zip(self._ranges.items(), rest[2:], strict=True):
            columns[name] = low * (high / low) ** uniform
        return columns | self._other_columns(*rest[:2])

    def _other_columns(self, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
        """Return the columns that are no `Range`, from two that are uniform from 0 to 1."""
        return {}

    def __str__(self) -> str:
        ranges = ", ".join(
            f"{name} {low:g}" + f" to {high:g}" * (high > low)
            for name, (low, high) in self._ranges.items()
        )
        return f"{self._name} ({ranges})"

    @property
    @abstractmethod
    def _name(self) -> str: ...


@dataclass(frozen=True, kw_only=True)
class SineGaussians(BurstPopulation):
    """Sine-Gaussians, polarized as from a rotating source that is seen from any side."""

    frequency: Range = (70.0, 420.0)
    q: Range = (6.0, 60.0)

    _name = "Sine-Gaussians"

    @property
    def static_args(self) -> dict[str, str | Waveform]:
        return {"approximant": SineGaussian.__name__}

    def _other_columns(self, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
        cos_inclination = 2 * first - 1
        ellipticity = 2 * cos_inclination / (1 + cos_inclination**2)
        return {"ellipticity": ellipticity, "phase": 2 * np.pi * second}


@dataclass(frozen=True, kw_only=True)
class WhiteNoiseBursts(BurstPopulation):
    """White-noise bursts, each with noise of its own."""

    frequency: Range = (100.0, 400.0)
    bandwidth: Range = (100.0, 100.0)
    duration: Range = (0.1, 0.1)

    _name = "White-noise bursts"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.duration[0] * self.bandwidth[0] <= LEAST_AREA:
            raise InputError(
                f"no burst is as small as {self.bandwidth[0]:g} Hz by {self.duration[0]:g} s; "
                f"give a bandwidth and duration whose product is over {LEAST_AREA:.2f}"
            )

    @property
    def static_args(self) -> dict[str, str | Waveform]:
        return {"approximant": WhiteNoiseBurst.__name__}

    def _other_columns(self, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
        return {"seed": (first * 2**31).astype(int)}


@dataclass(frozen=True)
class UserWaveforms(BurstPopulation):
    """One waveform, the same from every side of its source."""

    waveform: Waveform = field(repr=False)
    name: str = "the user's waveform"

    @property
    def _name(self) -> str:
        return f"Copies of {self.name}"

    @property
    def static_args(self) -> dict[str, str | Waveform]:
        return {"approximant": UserWaveform.__name__, "waveform": self.waveform}
