"""The regions of a bank's parameter space, and random binaries in them."""

from dataclasses import dataclass, replace

import numpy as np

from hybridsearch.bank.settings import BankSettings, part_number
from hybridsearch.physics.neutron_stars import MAX_STAR_MASS
from hybridsearch.physics.populations import LIGHT_MASS

# Factor in mass that the heavy tail spans. Draws from a wider one would neglect its lighter end.
_TAIL_WIDTH = 4
_MASS_STEP, _SPIN_STEP = 0.05, 0.08  # to a neighbour, in ln mass and of the spin's range
_TRIALS = 20_000  # draws that must all miss a region for it to count as empty
# The classes of light binaries: the ranges of the heavier and of the lighter mass.
_LIGHT_CLASSES = {
    "light BBH": ((MAX_STAR_MASS, np.inf), (MAX_STAR_MASS, LIGHT_MASS)),
    "NSBH": ((MAX_STAR_MASS, np.inf), (0.0, MAX_STAR_MASS)),
    "BNS": ((0.0, MAX_STAR_MASS), (0.0, MAX_STAR_MASS)),
}


@dataclass(frozen=True)
class Region:
    """The binaries of a bank whose heavier component lies between two masses."""

    name: str
    lightest: float
    heaviest: float
    settings: BankSettings
    lighter: tuple[float, float] = (LIGHT_MASS, np.inf)  # the range of the other component
    part: int | None = None  # if given, only the binaries of that `part_number`

    def draw(self, rng: np.random.Generator, count: int, slope: float = 0.0) -> np.ndarray:
        """Return binaries, shape (count, 4), of density (mass1 mass2)^slope and uniform spins."""
        masses = np.empty((0, 2))
        while len(masses) < count:
            masses = np.vstack([masses, self._masses(rng, count, slope)])
        return np.hstack([masses[:count], rng.uniform(*self.spin_limits(masses[:count]))])

    def near(self, binaries: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a random neighbour of each of the binaries that has one in the region.

        Those that would lie beyond the least mass or the greatest spin are put on that edge.
        """
        masses = binaries[:, :2] * rng.lognormal(0, _MASS_STEP, (len(binaries), 2))
        masses = np.maximum(np.sort(masses)[:, ::-1], self.settings.min_mass)
        least, most = self.spin_limits(masses)
        spins = rng.normal(binaries[:, 2:], _SPIN_STEP * (most - least)).clip(least, most)
        return np.hstack([masses, spins])[self._holds(*masses.T)]

    @property
    def is_empty(self) -> bool:
        """Whether the bank's limits leave next to nothing of it."""
        low, high = self._lighter_range
        if self.lightest >= self.heaviest or low >= high:
            return True
        return not len(self._masses(np.random.default_rng(0), _TRIALS, 0.0))

    @property
    def _lighter_range(self) -> tuple[float, float]:
        return max(self.settings.min_mass, self.lighter[0]), min(self.heaviest, self.lighter[1])

    def _masses(self, rng: np.random.Generator, trials: int, slope: float) -> np.ndarray:
        """Return the pairs of masses, among so many trials, that lie in the region."""
        mass1 = _power_law(rng, self.lightest, self.heaviest, slope, trials)
        mass2 = _power_law(rng, *self._lighter_range, slope, trials)
        return np.column_stack([mass1, mass2])[self._holds(mass1, mass2)]

    def _holds(self, mass1: np.ndarray, mass2: np.ndarray) -> np.ndarray:
        settings, (least, most) = self.settings, self._lighter_range
        low, high = settings.total_mass or (0, settings.heaviest_total)
        inside = (mass1 >= self.lightest) & (mass1 <= self.heaviest)
        inside &= (mass2 >= least) & (mass2 <= most)
        inside &= (mass2 <= mass1) & (mass1 <= settings.max_mass_ratio * mass2)
        inside &= (mass1 + mass2 >= low) & (mass1 + mass2 <= high)
        return inside if self.part is None else inside & (part_number(mass1, mass2) == self.part)

    def spin_limits(self, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and the greatest aligned spin at each mass."""
        settings = self.settings
        limit = np.where(masses < MAX_STAR_MASS, settings.max_star_spin or 0, 1)
        return np.clip(settings.min_spin, -limit, limit), np.clip(settings.max_spin, -limit, limit)


def whole_range(settings: BankSettings) -> Region:
    """Return all the binaries that a bank covers, but for the light ones, as one region."""
    lightest = settings.total_mass[0] / 2 if settings.total_mass else settings.min_mass
    return Region("whole range", max(lightest, LIGHT_MASS), settings.heaviest_component, settings)


def regions(settings: BankSettings, part: int | None = None) -> list[Region]:
    """Return the regions that a bank has, or only what one `part` has of them."""
    every = (replace(each, part=part) for each in _heavy_regions(settings) + _classes(settings))
    return [region for region in every if not region.is_empty]


def _heavy_regions(settings: BankSettings) -> list[Region]:
    """Return the core and whatever tails lie beyond it, or else the range of total mass."""
    if settings.total_mass:
        return [whole_range(settings)]
    heaviest = settings.heaviest_component
    # A far tail must be wide enough to draw from.
    is_split = heaviest > 1.5 * _TAIL_WIDTH * settings.max_mass
    split = _TAIL_WIDTH * settings.max_mass if is_split else heaviest
    limits = {
        "core": (settings.min_mass, settings.max_mass),
        "heavy tail": (settings.max_mass, split),
        "far tail": (split, heaviest),
    }
    return [Region(name, max(a, LIGHT_MASS), b, settings) for name, (a, b) in limits.items()]


def _classes(settings: BankSettings) -> list[Region]:
    """Return a region for each of the `_LIGHT_CLASSES`."""
    found = []
    for name, ((low, high), lighter) in _LIGHT_CLASSES.items():
        heaviest = min(high, settings.heaviest_component, settings.max_mass_ratio * lighter[1])
        found.append(Region(name, max(low, settings.min_mass), heaviest, settings, lighter))
    return found


def _power_law(
    rng: np.random.Generator, low: float, high: float, slope: float, count: int
) -> np.ndarray:
    if slope == -1:
        return low * (high / low) ** rng.random(count)
    ends = sorted([low ** (slope + 1), high ** (slope + 1)])
    return rng.uniform(ends[0], ends[1], count) ** (1 / (slope + 1))
