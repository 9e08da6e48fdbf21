"""What a bank is built to cover."""

from dataclasses import dataclass

from hybridsearch.errors import InputError
from hybridsearch.physics.noise_curves import TYPICAL_O3

MAX_DURATION = 32.0  # s from f_lower; longer templates need another design of filter
MAX_TEMPLATES = 50_000


@dataclass(frozen=True)
class BankSettings:
    """Masses are of the components, in solar masses in the detector frame."""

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

    def __post_init__(self) -> None:
        if not self.min_mass < self.max_mass <= self.tail_mass:
            raise InputError(
                f"the masses {self.min_mass:g}, {self.max_mass:g} and {self.tail_mass:g} are out "
                "of order; give --min-mass < --max-mass <= --tail-mass"
            )
        if self.min_spin > self.max_spin:
            raise InputError("--min-spin is above --max-spin; swap them")
        duration = 2.18 * (1.39 / self.min_mass) ** (5 / 3) * (100 / self.f_lower) ** (8 / 3)
        if duration > MAX_DURATION:
            raise InputError(
                f"the lightest template would last {duration:.0f} s, over the limit of "
                f"{MAX_DURATION:.0f} s; raise --min-mass or --f-lower"
            )
        if self.tail_mass * self.f_lower > 4000:
            raise InputError(
                f"masses of {self.tail_mass:g} merge too near {self.f_lower:g} Hz; "
                f"keep them to {4000 / self.f_lower:.0f} or lower --f-lower"
            )
