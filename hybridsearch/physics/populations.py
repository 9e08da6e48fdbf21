"""Populations of binaries: those that the challenge injects, and those that fill the universe."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

import numpy as np
from scipy.special import expit, ndtr

from hybridsearch.errors import InputError
from hybridsearch.physics.cosmology import observed_volume
from hybridsearch.physics.neutron_stars import (
    MAX_STAR_MASS,
    MAX_STAR_SPIN,
    MIN_STAR_MASS,
    TIDAL_MODEL,
    tides,
)
from hybridsearch.physics.waveforms import chirp_mass

REFERENCE_CHIRP_MASS = 1.4 / 2**0.2  # solar masses; here chirp distance equals distance
_MASS_CELLS = 4096
_WIDTHS = 4  # at which a log-normal ends, so that injections of no weight need not be made


def from_chirp_distance(chirp_distance: np.ndarray, mchirp: np.ndarray) -> np.ndarray:
    return chirp_distance * (mchirp / REFERENCE_CHIRP_MASS) ** (5 / 6)


@dataclass(frozen=True)
class Population:
    """Binaries isotropic on the sky and in orientation. The defaults are the challenge's."""

    masses: tuple[float, float]  # each is uniform between these, in detector-frame solar masses
    spins: Literal["none", "aligned", "isotropic"]
    modes: str  # the multipoles, as PyCBC's `mode_array`
    max_spin: float = 0.99  # sizes are uniform up to this, for black holes
    chirp_distances: tuple[float, float] = (130.0, 350.0)  # Mpc; uniform in volume between these
    neutron_stars: int = 0  # 1 if the lighter body is one, and 2 if both are

    @property
    def max_chirp_mass(self) -> float:
        return self.masses[1] / 2**0.2

    @property
    def max_distance(self) -> float:
        """The greatest luminosity distance, in Mpc."""
        return self.chirp_distances[1] * (self.max_chirp_mass / REFERENCE_CHIRP_MASS) ** (5 / 6)

    @property
    def static_args(self) -> dict[str, float | str]:
        """The waveform arguments that all binaries share."""
        shared: dict[str, float | str] = {
            "approximant": "IMRPhenomXPHM",
            "f_lower": 20.0,
            "f_ref": 20.0,
            "mode_array": self.modes,
            "taper": "start",
        }
        return shared | (TIDAL_MODEL if self.neutron_stars == 2 else {})

    @property
    def max_spins(self) -> tuple[float, float]:
        """The greatest spin of the heavier body, and of the lighter."""
        hole, star = self.max_spin, MAX_STAR_SPIN
        return ((hole, hole), (hole, star), (star, star))[self.neutron_stars]

    def draw(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Columns under PyCBC's names, all but `tc`. A longer draw begins with a shorter one."""
        uniform = rng.random((count, 14)).T
        mass1, mass2 = self._masses(uniform[:2])
        mchirp = chirp_mass(mass1, mass2)
        chirp_distance = np.cbrt(np.interp(uniform[2], (0, 1), np.power(self.chirp_distances, 3)))
        return {
            "mass1": mass1,
            "mass2": mass2,
            "mchirp": mchirp,
            "q": mass1 / mass2,
            "chirp_distance": chirp_distance,
            "distance": from_chirp_distance(chirp_distance, mchirp),
            "ra": 2 * np.pi * uniform[3],
            "dec": np.arcsin(2 * uniform[4] - 1),
            "polarization": 2 * np.pi * uniform[5],
            "inclination": np.arccos(2 * uniform[6] - 1),
            "coa_phase": 2 * np.pi * uniform[7],
            **self._spin("spin1", self.max_spins[0], uniform[8:11]),
            **self._spin("spin2", self.max_spins[1], uniform[11:14]),
            **(tides(mass1, mass2) if self.neutron_stars == 2 else {}),
        }

    def _masses(self, uniform: np.ndarray) -> np.ndarray:
        """Return the heavier and the lighter masses from uniform numbers; shapes (2, count)."""
        return np.sort(np.interp(uniform, (0, 1), self.masses), axis=0)[::-1]

    def _spin(self, name: str, greatest: float, uniform: np.ndarray) -> dict[str, np.ndarray]:
        if self.spins != "isotropic":
            zero, aligned = np.zeros_like(uniform[0]), greatest * (2 * uniform[0] - 1)
            along = aligned if self.spins == "aligned" else zero.copy()
            return {f"{name}x": zero, f"{name}y": zero.copy(), f"{name}z": along}
        size, azimuth = greatest * uniform[0], 2 * np.pi * uniform[1]
        polar = np.arccos(2 * uniform[2] - 1)
        return {
            f"{name}_a": size,
            f"{name}_azimuthal": azimuth,
            f"{name}_polar": polar,
            f"{name}x": size * np.sin(polar) * np.cos(azimuth),
            f"{name}y": size * np.sin(polar) * np.sin(azimuth),
            f"{name}z": size * np.cos(polar),
        }


@dataclass(frozen=True)
class UnequalPopulation(Population):
    """`masses` bound the lighter body. The heavier is a black hole, uniform in log mass."""

    max_mass_ratio: float = 20.0

    @property
    def max_chirp_mass(self) -> float:
        return chirp_mass(self.max_mass_ratio * self.masses[1], self.masses[1])

    def _masses(self, uniform: np.ndarray) -> np.ndarray:
        mass2 = np.interp(uniform[1], (0, 1), self.masses)
        least, most = np.maximum(mass2, MAX_STAR_MASS), self.max_mass_ratio * mass2
        return np.array([least * (most / least) ** uniform[0], mass2])


_PRECESSING = Population((7.0, 50.0), "isotropic", "22 21 33 32 44")
POPULATIONS = {  # by dataset
    1: Population((10.0, 50.0), "none", "22"),
    2: Population((7.0, 50.0), "aligned", "22"),
    3: _PRECESSING,
    4: _PRECESSING,
}
LIGHT_MASS = 7.0  # solar masses; a binary with a lighter component is called light
LIGHT_BINARIES = {  # the classes that lie below the challenge's masses
    "bns": Population((MIN_STAR_MASS, MAX_STAR_MASS), "isotropic", "22", neutron_stars=2),
    "nsbh": UnequalPopulation(
        (MIN_STAR_MASS, MAX_STAR_MASS), "isotropic", _PRECESSING.modes, neutron_stars=1
    ),
    "light-bbh": UnequalPopulation((MAX_STAR_MASS, LIGHT_MASS), "isotropic", _PRECESSING.modes),
}


def binary_class(mass1: np.ndarray, mass2: np.ndarray) -> np.ndarray:
    """Return the name in `LIGHT_BINARIES` of each binary's class, or else `bbh`."""
    lighter, heavier = np.sort([mass1, mass2], axis=0)
    tests = [heavier < MAX_STAR_MASS, lighter < MAX_STAR_MASS, lighter < LIGHT_MASS]
    return np.select(tests, list(LIGHT_BINARIES), "bbh")


class CosmicPopulation(ABC):
    """Mergers that are uniform in comoving volume and in their own time.

    Source-frame masses follow p(m1) p(m2 | m1), where the second is one function cut off at m1.
    Spins are isotropic, with uniform sizes. Each kind of population is a frozen dataclass.
    """

    name: ClassVar[str]
    max_spin: float
    max_redshift: float

    @property
    def neutron_stars(self) -> int:
        """1 if the lighter body is a neutron star, and 2 if both are."""
        return 0

    @property
    def _binaries(self) -> Population:
        """The population whose spins, angles and waveforms it has."""
        return replace(_PRECESSING, max_spin=self.max_spin, neutron_stars=self.neutron_stars)

    @abstractmethod
    def _mass_cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the edges of narrow cells of mass, and each cell's weight as m1 and as m2."""

    def draw(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Return source-frame masses, spins, angles and any tides."""
        edges, *weights = self._mass_cells()
        first, second = map(_cumulative, weights)
        mass1 = np.interp(rng.random(count) * first[-1], first, edges)
        mass2 = np.interp(rng.random(count) * np.interp(mass1, edges, second), second, edges)
        rest = self._binaries.draw(count, rng)
        angles = ("ra", "dec", "polarization", "inclination", "coa_phase")
        kept = (*angles, *(f"spin{body}{axis}" for body in "12" for axis in "xyz"))
        columns = {"mass1_source": mass1, "mass2_source": mass2} | {n: rest[n] for n in kept}
        return columns | (tides(mass1, mass2) if self.neutron_stars == 2 else {})

    def mass_density(self, mass1: np.ndarray, mass2: np.ndarray) -> np.ndarray:
        """Return the probability for each unit of both source-frame masses, the heavier first."""
        edges, first, second = self._mass_cells()

        def per_unit_mass(weights: np.ndarray, mass: np.ndarray) -> np.ndarray:
            return np.r_[0, weights / np.diff(edges), 0][np.searchsorted(edges, mass)]

        joint = per_unit_mass(first, mass1) * per_unit_mass(second, mass2) * (mass2 <= mass1)
        norm = first.sum() * np.interp(mass1, edges, _cumulative(second))
        return np.divide(joint, norm, out=np.zeros_like(joint), where=norm > 0)

    def spin_density(self, size: np.ndarray, body: int) -> np.ndarray:
        """Return the probability for each unit of the Cartesian components of spin 1 or 2."""
        greatest = self._binaries.max_spins[body - 1]
        return (size <= greatest) / (4 * np.pi * size**2 * greatest)

    def volume_density(self, redshift: np.ndarray) -> np.ndarray:
        """Return the Mpc³ that the population fills for each unit of redshift."""
        return observed_volume(redshift) * (redshift <= self.max_redshift)

    def share_below(self, mass1: np.ndarray) -> np.ndarray:
        """Return the share of mergers whose heavier source-frame mass is below each value."""
        edges, first, _ = self._mass_cells()
        return np.interp(mass1, edges, _cumulative(first) / first.sum())

    @property
    def static_args(self) -> dict[str, float | str]:
        return self._binaries.static_args

    def __str__(self) -> str:
        values = ", ".join(f"{name} {value:g}" for name, value in vars(self).items())
        return f"{self.name}, uniform in comoving volume ({values})"


@dataclass(frozen=True)
class PowerLawPeak(CosmicPopulation):
    """Source-frame masses after Talbot and Thrane (2018). The defaults are GWTC-3's medians."""

    name: ClassVar[str] = "Power Law + Peak"

    alpha: float = 3.4  # the primary's mass falls as this power
    beta: float = 1.1  # the mass ratio rises as this power
    min_mass: float = 5.1
    max_mass: float = 87.0
    peak_share: float = 0.04  # before the taper
    peak_mass: float = 34.0
    peak_width: float = 3.6
    taper: float = 4.8  # solar masses above the least, over which both masses fade in
    max_spin: float = 0.5  # isotropic, with sizes uniform up to this: the observed mean is 0.25
    max_redshift: float = 3.0  # beyond the reach of any present detector

    def _mass_cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        edges = np.linspace(self.min_mass, self.max_mass, _MASS_CELLS + 1)
        mass = (edges[1:] + edges[:-1]) / 2
        x = np.clip((mass - self.min_mass) / self.taper, 1e-9, 1 - 1e-9)
        fading = expit(1 / (1 - x) - 1 / x)
        power = mass**-self.alpha
        peak = np.exp(-(((mass - self.peak_mass) / self.peak_width) ** 2) / 2)
        mixed = (1 - self.peak_share) * power / power.sum() + self.peak_share * peak / peak.sum()
        return edges, mixed * fading, mass**self.beta * fading


@dataclass(frozen=True)
class LogNormalMasses(CosmicPopulation):
    """Source-frame masses near two values. The defaults are those of GWTC-3's table of VT."""

    name: ClassVar[str] = "Log-normal masses"

    mass1: float  # the median of the heavier
    mass2: float
    width: float = 0.1  # of the natural logarithm of each
    max_spin: float = 0.998
    max_redshift: float = 3.0

    def __post_init__(self) -> None:
        if not (0 < self.mass2 <= self.mass1 < np.inf and self.width > 0):
            raise InputError(
                f"masses of {self.mass1:g} and {self.mass2:g} with a width of {self.width:g} make "
                "no population; give positive values, with the heavier mass first"
            )

    @property
    def neutron_stars(self) -> int:
        return sum(median < MAX_STAR_MASS for median in (self.mass1, self.mass2))

    def _mass_cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        reach = np.exp(_WIDTHS * self.width)
        edges = np.geomspace(self.mass2 / reach, self.mass1 * reach, _MASS_CELLS + 1)
        scores = (np.log(edges / median) / self.width for median in (self.mass1, self.mass2))
        first, second = (np.diff(ndtr(score.clip(-_WIDTHS, _WIDTHS))) for score in scores)
        return edges, first, second


@dataclass(frozen=True)
class NeutronStarBinaries(CosmicPopulation):
    """Two neutron stars with tides, each uniform in source-frame mass."""

    name: ClassVar[str] = "Binary neutron stars"

    min_mass: float = MIN_STAR_MASS
    max_mass: float = MAX_STAR_MASS
    max_spin: float = field(default=MAX_STAR_SPIN, init=False)
    max_redshift: float = 0.5  # beyond the reach of any present detector

    def __post_init__(self) -> None:
        if not 0.5 <= self.min_mass < self.max_mass <= MAX_STAR_MASS:
            raise InputError(
                f"neutron stars of {self.min_mass:g} to {self.max_mass:g} make no population; "
                f"give a range within 0.5 to {MAX_STAR_MASS:g} solar masses"
            )

    @property
    def neutron_stars(self) -> int:
        return 2

    def _mass_cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        edges = np.linspace(self.min_mass, self.max_mass, _MASS_CELLS + 1)
        return edges, np.arange(_MASS_CELLS) + 0.5, np.ones(_MASS_CELLS)


@dataclass(frozen=True)
class NeutronStarBlackHoles(CosmicPopulation):
    """A neutron star uniform in source-frame mass, and a black hole uniform in its logarithm."""

    name: ClassVar[str] = "Neutron star and black hole"

    max_mass: float = 20.0  # of the black hole, which keeps mass ratios under 20
    max_spin: float = 0.99  # of the black hole
    max_redshift: float = 1.0  # beyond the reach of any present detector

    def __post_init__(self) -> None:
        if not (MAX_STAR_MASS < self.max_mass < np.inf and 0 < self.max_spin <= 1):
            raise InputError(
                f"black holes up to {self.max_mass:g} with spins to {self.max_spin:g} make no "
                f"population; give a mass over {MAX_STAR_MASS:g} and a spin above 0, up to 1"
            )

    @property
    def neutron_stars(self) -> int:
        return 1

    def _mass_cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        stars = np.linspace(MIN_STAR_MASS, MAX_STAR_MASS, _MASS_CELLS, endpoint=False)
        holes = np.geomspace(MAX_STAR_MASS, self.max_mass, _MASS_CELLS + 1)
        is_hole = np.repeat([0.0, 1.0], _MASS_CELLS)
        return np.r_[stars, holes], is_hole, 1 - is_hole


COSMIC_POPULATIONS: dict[str, CosmicPopulation] = {
    "bbh": PowerLawPeak(),
    "bns": NeutronStarBinaries(),
    "nsbh": NeutronStarBlackHoles(),
}


def _cumulative(weights: np.ndarray) -> np.ndarray:
    """Return the sum of the cells below each edge."""
    return np.r_[0, np.cumsum(weights)]
