"""What a bank covers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.physics.band import DEFAULT_SAMPLE_RATE, Band
from hybridsearch.physics.neutron_stars import MAX_STAR_SPIN
from hybridsearch.physics.noise_curves import TYPICAL_O3
from hybridsearch.physics.populations import LIGHT_MASS
from hybridsearch.physics.waveforms import chirp_mass, chirp_time

MIN_CHIRP_MASS = 0.85  # solar masses, just under that of two of one solar mass
_LONG_TOTAL_MASS = 150.0  # solar masses; below it a light binary's template is called long
# Long templates make one part of a bank below this chirp mass, and another above it. The first
# merge above the band and the second within it, so neither's basis would suit the other.
_MERGING_IN_BAND = 10.0
SHORT, LONG_PARTS = 0, (1, 2)  # the numbers of the parts
# Long templates start no lower. From here to 496 Hz lies 98% of their SNR in O3 and in O4.
_LONG_F_LOWER = 22.0  # Hz
_LEAST_SHORT_CHIRP_MASS = 4.0  # the coarse pass for short templates misses many that are lighter
MAX_MASS_RATIO = 100.0  # IMRPhenomXAS is calibrated to 18, and to a test mass
MAX_DURATION = 32.0  # s from f_lower, of a template that is not long
MAX_TEMPLATES, MAX_SHORT_TEMPLATES = 1_000_000, 50_000  # which a worker holds in under 2 GB
# Total mass times f_lower. Here the band starts at twice a typical ringdown's frequency, and at
# twice this the waveforms end.
MAX_MASS_FREQUENCY = 30_000.0
# The rates that can be searched. The filters' kernel has 512 bins, which must span both the band
# and a second of data, and the scale of eta0 is that of a sum over samples at this rate.
SAMPLE_RATES = (DEFAULT_SAMPLE_RATE,)
DEFAULT_TOTAL_MASS = 1000.0  # solar masses; heavier binaries ring down below the default band


@dataclass(frozen=True)
class BankSettings:
    """What a bank covers. Masses are the components' unless total, in the detector frame."""

    min_mass: float = 7.0  # 7 to 50 and spins to 0.99: the space of MLGWSC-1
    max_mass: float = 50.0
    tail_mass: float | None = None  # of the heavier component; if None, see `heaviest_total`
    max_mass_ratio: float = 10.0
    min_spin: float = -0.99
    max_spin: float = 0.99
    psd: str = TYPICAL_O3
    f_lower: float = 20.0  # Hz; O3 noise leaves little below
    min_match: float = 0.97
    seed: int = 0
    total_mass: tuple[float, float] | None = None  # set by `with_total_mass`
    imported: bool = False  # if so, the limits are those that its templates reach
    sample_rate: int = DEFAULT_SAMPLE_RATE  # Hz, which a file that gives none also means
    # The limit of a neutron star's spin. It is None in a light bank that has no long templates.
    max_star_spin: float | None = MAX_STAR_SPIN

    def __post_init__(self) -> None:
        if self.sample_rate not in SAMPLE_RATES:
            raise InputError(
                f"a bank with a sample rate of {self.sample_rate} Hz cannot be searched; "
                f"build it for {' or '.join(map(str, SAMPLE_RATES))} Hz"
            )

    @property
    def band(self) -> Band:
        """The frequencies over which the bank is filtered, and their sample rate."""
        return Band(self.f_lower, self.sample_rate)

    @property
    def long_band(self) -> Band:
        """The same for its long templates."""
        return Band(max(self.f_lower, _LONG_F_LOWER), self.sample_rate)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Return the settings that a bank file or an events file holds as JSON."""
        total_mass = tuple(record.get("total_mass") or ()) or None
        if record["min_mass"] < LIGHT_MASS:  # format version 1 had only short templates
            record = {"max_star_spin": None} | record
        return replace(cls(**record), total_mass=total_mass)

    def with_total_mass(self, low: float, high: float) -> Self:
        """Return settings for every binary in a range of total mass, with no core and no tail."""
        if low >= high:
            raise InputError(f"--total-mass {low:g} {high:g} is no range; give the lower first")
        lighter = 1 / (1 + self.max_mass_ratio)
        least, most = low * lighter, high * (1 - lighter)
        return replace(self, min_mass=least, max_mass=most, tail_mass=most, total_mass=(low, high))

    @property
    def heaviest_total(self) -> float:
        """The greatest total mass: unless limited, the default or as much as `f_lower` allows."""
        if self.total_mass:
            return self.total_mass[1]
        if self.tail_mass:
            return 2 * self.tail_mass
        return max(min(DEFAULT_TOTAL_MASS, MAX_MASS_FREQUENCY / self.f_lower), 2 * self.max_mass)

    @property
    def heaviest_component(self) -> float:
        """The greatest mass of the heavier component."""
        lightest_partner = max(self.min_mass, self.heaviest_total / (1 + self.max_mass_ratio))
        return self.tail_mass or self.heaviest_total - lightest_partner

    @property
    def coverage(self) -> str:
        """The masses covered, in words."""
        lightest, total = _number(self.min_mass), _number(self.heaviest_total)
        if self.total_mass:
            masses = f"total masses of {_number(self.total_mass[0])} to {total}"
        elif self.tail_mass:
            masses = f"components of {lightest} to {_number(self.tail_mass)}"
        else:
            masses = f"components from {lightest} up to a total of {total}"
        ratio = _number(np.max(self._extremes[:, 0] / self._extremes[:, 1]))
        return f"{masses} solar masses in the detector frame, at mass ratios up to {ratio}"

    @property
    def _extremes(self) -> np.ndarray:
        """The masses of the lightest, heaviest, most unequal and longest short binary; (4, 2)."""
        lightest_total = self.total_mass[0] if self.total_mass else 2 * self.min_mass
        unequal = min(self.max_mass_ratio * self.min_mass, self.heaviest_component)
        equal = np.clip(LIGHT_MASS, lightest_total / 2, self.heaviest_total / 2)
        return np.array(
            [
                (lightest_total - self.min_mass, self.min_mass),
                (self.heaviest_total / 2, self.heaviest_total / 2),
                (unequal, self.min_mass),
                (equal, equal),
            ]
        )

    def check(self) -> None:
        """Refuse what cannot be built, or searched well."""
        if not self.min_mass < self.max_mass <= (self.tail_mass or self.max_mass):
            given = filter(None, (self.min_mass, self.max_mass, self.tail_mass))
            raise InputError(
                f"the masses {', '.join(f'{mass:g}' for mass in given)} are out of order; "
                "give --min-mass < --max-mass <= --tail-mass"
            )
        if self.min_spin > self.max_spin:
            raise InputError("--min-spin is above --max-spin; swap them")
        if self.fault:
            raise InputError(f"some templates would have {self.fault}")

    @property
    def fault(self) -> str | None:
        """What the search cannot handle within these limits, and the remedy.

        An imported bank's templates need not fill its limits, so they are checked themselves.
        """
        if self.imported:
            return None
        if self.max_star_spin is None and chirp_mass(*self._extremes[0]) < _LEAST_SHORT_CHIRP_MASS:
            return "a chirp mass under 4, but are filtered as if short; build the bank again"
        faults = search_faults(self._extremes, self.f_lower)
        return next((f"{fault}; {remedy}" for fault, remedy, which in faults if which.any()), None)


def part_number(mass1: np.ndarray, mass2: np.ndarray) -> np.ndarray:
    """Return the part of a bank that each binary belongs in: `SHORT`, or one of `LONG_PARTS`."""
    is_long = (mass2 < LIGHT_MASS) & (mass1 + mass2 < _LONG_TOTAL_MASS)
    long_part = np.where(chirp_mass(mass1, mass2) < _MERGING_IN_BAND, *LONG_PARTS)
    return np.where(is_long, long_part, SHORT)


def search_faults(masses: np.ndarray, f_lower: float) -> list[tuple[str, str, np.ndarray]]:
    """Return what the search cannot handle in any bank: each fault, its remedy, and who has it.

    Parameters
    ----------
    masses
        The heavier and the lighter mass of each binary, shape (n, 2).
    """
    mass1, mass2 = masses.T
    mchirp, heaviest = chirp_mass(mass1, mass2), MAX_MASS_FREQUENCY / f_lower
    return [
        (
            f"a chirp mass under {MIN_CHIRP_MASS:g}, and so last too long",
            "keep the lighter mass above one solar mass",
            mchirp < MIN_CHIRP_MASS,
        ),
        (
            f"a duration over {MAX_DURATION:g} s from {f_lower:g} Hz",
            "raise the start frequency",
            (chirp_time(mchirp, f_lower) > MAX_DURATION) & (part_number(mass1, mass2) == SHORT),
        ),
        (
            f"a total mass over {heaviest:.0f}, and so merge too far below {f_lower:g} Hz",
            "lower the highest mass or the start frequency",
            mass1 + mass2 > heaviest * (1 + 1e-9),  # a bank may end at this, to rounding
        ),
        (
            f"a mass ratio over {MAX_MASS_RATIO:g}, beyond the waveform model",
            "lower the highest mass ratio",
            mass1 > MAX_MASS_RATIO * mass2,
        ),
    ]


def _number(value: float) -> str:
    return f"{round(value, 2 if value < 3 else 1):,g}"
