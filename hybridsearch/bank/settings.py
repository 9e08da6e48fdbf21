"""What a bank covers."""

from dataclasses import dataclass, replace
from typing import Self

from hybridsearch.errors import InputError
from hybridsearch.physics.noise_curves import TYPICAL_O3

MAX_DURATION = 32.0  # s from f_lower; longer templates need another design of filter
MAX_TEMPLATES = 50_000
# Total mass times f_lower. Here the band starts at twice a typical ringdown's frequency, and at
# twice this the waveforms end.
MAX_MASS_FREQUENCY = 30_000.0


def chirp_time(chirp_mass: float, f_lower: float) -> float:
    """Seconds from a frequency to merger, to leading order."""
    return 2.18 * (1.21 / chirp_mass) ** (5 / 3) * (100 / f_lower) ** (8 / 3)


@dataclass(frozen=True)
class BankSettings:
    """Masses are in solar masses in the detector frame, and of the components unless total."""

    min_mass: float = 7.0  # 7 to 50 and spins to 0.99: the space of MLGWSC-1
    max_mass: float = 50.0
    tail_mass: float = 200.0  # the heavier component reaches this with a small prior: GW190521
    max_mass_ratio: float = 10.0
    min_spin: float = -0.99
    max_spin: float = 0.99
    psd: str = TYPICAL_O3
    f_lower: float = 20.0  # Hz; O3 noise leaves little below
    min_match: float = 0.97
    seed: int = 0
    total_mass: tuple[float, float] | None = None  # set by `with_total_mass`
    imported: bool = False  # if so, the limits are those that its templates reach

    def with_total_mass(self, low: float, high: float) -> Self:
        """Every binary in a range of total mass, with no core and no tail."""
        if low >= high:
            raise InputError(f"--total-mass {low:g} {high:g} is no range; give the lower first")
        lighter = 1 / (1 + self.max_mass_ratio)
        least, most = low * lighter, high * (1 - lighter)
        return replace(self, min_mass=least, max_mass=most, tail_mass=most, total_mass=(low, high))

    def check(self) -> None:
        """Refuse what cannot be built, or searched well."""
        if not self.min_mass < self.max_mass <= self.tail_mass:
            raise InputError(
                f"the masses {self.min_mass:g}, {self.max_mass:g} and {self.tail_mass:g} are out "
                "of order; give --min-mass < --max-mass <= --tail-mass"
            )
        if self.min_spin > self.max_spin:
            raise InputError("--min-spin is above --max-spin; swap them")
        lightest, heaviest = self.total_mass or (2 * self.min_mass, 2 * self.tail_mass)
        chirp_mass = (self.min_mass * (lightest - self.min_mass)) ** 0.6 / lightest**0.2
        if (duration := chirp_time(chirp_mass, self.f_lower)) > MAX_DURATION:
            raise InputError(
                f"the lightest template would last {duration:.0f} s, over the limit of "
                f"{MAX_DURATION:.0f} s; raise the lowest mass or --f-lower"
            )
        if heaviest * self.f_lower > MAX_MASS_FREQUENCY:
            raise InputError(
                f"binaries of total mass {heaviest:g} merge too far below {self.f_lower:g} Hz; "
                f"keep that to {MAX_MASS_FREQUENCY / self.f_lower:.0f} or lower --f-lower"
            )
