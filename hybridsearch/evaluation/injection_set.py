"""The LVK's injection sets, which span a run and state the density that they were drawn from.

Of N draws over T seconds, one with the weight w stands for the volume-time

    T w / N  x  p(masses) p(spins) dVc/dz / (1 + z)  /  p_draw(masses, spins, z)

of a population p (Tiwari 2018, Essick 2021). Draws that were too quiet to list count in N, and
would be missed. So the sum over those found in any part of the run is the volume-time of that part.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import h5py
import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.files import FileName, open_hdf, read_hdf
from hybridsearch.physics.populations import CosmicPopulation, PowerLawPeak
from hybridsearch.significance.far import YEAR
from hybridsearch.simulation.injection_file import checked
from hybridsearch.simulation.injections import Injections
from hybridsearch.strain.segments import contains

_SPINS = tuple(f"spin{body}{axis}" for body in "12" for axis in "xyz")
# Our name for each parameter, and those that the releases have given it.
_PARAMETERS = {
    "tc": ("gps_time", "time_geocenter"),
    "redshift": ("redshift", "z"),
    "distance": ("distance", "luminosity_distance"),
    "ra": ("right_ascension",),
    "dec": ("declination",),
} | {name: (name,) for name in ("mass1_source", "mass2_source", "inclination", "polarization")}
_POLAR = tuple(
    f"spin{body}_{part}"
    for body in "12"
    for part in ("magnitude", "polar_angle", "azimuthal_angle")
)
_JOINT = "lnpdraw_mass1_source_mass2_source_redshift_"
_FACTORS = ("mass1_source", "mass2_source_GIVEN_mass1_source", "z", *_POLAR)
# The columns that add up to the log density in O4's files, and whether its spins are polar.
_LOG_DENSITIES = {
    (_JOINT + "_".join(_SPINS),): False,
    (_JOINT + "_".join(_POLAR),): True,
    tuple(f"lnpdraw_{name}" for name in _FACTORS): True,
}
_RATE = re.compile(r"far_([^/]+)|([^/]+)_far")  # a year, by pipeline
_OTHERS = re.compile(
    r"sampling_pdf|mixture_weight|weights|coa_phase|fref|lnpdraw_.*|pastro_.*|.*_p_astro"
)
_BLOCK = 50_000  # rows read at a time; a row of O4's table takes about a kilobyte

Table: TypeAlias = h5py.Group | h5py.Dataset
Columns = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class SetRows:
    """The injections of a set that merge in some time, and that the population gives weight."""

    injections: Injections  # their `volume` is in Mpc³ s, and NaN if the file states no draw
    draws: float | None  # in the whole set
    extent: np.ndarray  # the GPS times of the set's first and last injections


@dataclass(frozen=True)
class InjectionSet:
    """A file of the LVK's injections for O3 or O4, and the population to reweight them to."""

    path: FileName
    population: CosmicPopulation = field(default_factory=PowerLawPeak)

    def within(self, segments: np.ndarray) -> SetRows:
        """Read the injections that merge in GPS segments, shape (n, 2)."""
        path = Path(self.path)
        with read_hdf(path) as file:
            if (table := _table(file)) is None:
                raise InputError(
                    f"{path} is not one of the LVK's injection sets, so it cannot be reweighted to "
                    "a population; give the file alone, without --masses or --population"
                )
            columns, extent = _read_rows(path, table, segments)
            stated = {**file.attrs, **table.attrs}
        injections = self._mergers(columns)
        draws = stated.get("total_generated")
        seconds = stated.get("analysis_time_s", stated.get("total_analysis_time"))
        drawn = _draw_density(columns, injections)
        if draws is None or seconds is None or drawn is None:
            return SetRows(
                injections.replace(volume=np.full(len(injections), np.nan)), None, extent
            )

        weight = columns.get("weights", columns.get("mixture_weight", 1.0))
        with np.errstate(all="ignore"):
            volume = np.divide(seconds, draws) * weight * self._density(injections) / drawn
        if not (seconds > 0 and np.all(np.isfinite(volume) & (volume >= 0))):
            raise InputError(
                f"{path} has draw densities, weights or totals that are not positive numbers; "
                "download it again"
            )
        if not volume.any():
            raise InputError(
                f"none of the {len(volume):,} injections of {path} in the time searched has the "
                "population's masses and spins; give more strain, or a set that covers them"
            )
        return SetRows(injections.replace(volume=volume)[volume > 0], float(draws), extent)

    def _mergers(self, columns: Columns) -> Injections:
        """Return the rows as mergers of our own waveform, with the other pipelines' results."""
        found = {name: columns[name] for name in _PARAMETERS} | _cartesian_spins(columns)
        for body in "12":
            found[f"mass{body}"] = found[f"mass{body}_source"] * (1 + found["redshift"])
        any_phase = np.random.default_rng(0).uniform(0, 2 * np.pi, len(found["tc"]))
        found["coa_phase"] = columns.get("coa_phase", any_phase)  # O3's files list none
        if "fref" in columns:
            found["f_ref"] = columns["fref"]
        values = self.population.static_args | found | _pipelines(columns)
        return Injections(*checked(Path(self.path), values))

    def _density(self, injections: Injections) -> np.ndarray:
        """Return the population's Mpc³ for each unit of masses, Cartesian spins and redshift."""
        population = self.population
        masses = population.mass_density(injections["mass1_source"], injections["mass2_source"])
        first, second = (population.spin_density(_spin_size(injections, n), int(n)) for n in "12")
        return masses * first * second * population.volume_density(injections["redshift"])


def is_injection_set(path: Path) -> bool:
    """Return whether a file has the layout of one of the LVK's sets."""
    if not (path.is_file() and h5py.is_hdf5(path)):
        return False
    with open_hdf(path) as file:
        return _table(file) is not None


def _table(file: h5py.File) -> Table | None:
    """Return O3's group of columns, or O4's table."""
    for item in (file.get("injections"), file.get("events")):
        if isinstance(item, h5py.Group) or (item is not None and item.dtype.names):
            return item
    return None


def _read_rows(path: Path, table: Table, segments: np.ndarray) -> tuple[Columns, np.ndarray]:
    """Return the columns of use, for the rows in some segments, and the extent of all the times."""
    present = list(table) if isinstance(table, h5py.Group) else table.dtype.names
    names = _names_to_read(path, present)
    tc = table[names["tc"]][:]
    if tc.dtype != np.float64:
        raise InputError(f"{path}: {names['tc']} is {tc.dtype}, too coarse for GPS; give float64")
    is_wanted = contains(segments, tc)
    if not is_wanted.any():
        span = f"spans GPS {tc.min():.0f} to {tc.max():.0f}" if len(tc) else "is empty"
        raise InputError(
            f"no injection merges in the time searched, from GPS {segments[0, 0]:.0f} to "
            f"{segments[-1, 1]:.0f}, and {path} {span}; give more strain, or the set for its run"
        )
    parts: dict[str, list[np.ndarray]] = {ours: [] for ours in names}
    for first in _BLOCK * np.unique(np.flatnonzero(is_wanted) // _BLOCK):
        rows = slice(first, first + _BLOCK)
        if isinstance(table, h5py.Group):
            block = {name: table[name][rows] for name in names.values()}
        else:
            block = table.fields(list(names.values()))[rows]
        for ours, theirs in names.items():
            parts[ours].append(block[theirs][is_wanted[rows]])
    columns = {name: np.concatenate(own, dtype=float) for name, own in parts.items()}
    return columns, np.array([np.nanmin(tc), np.nanmax(tc)])


def _names_to_read(path: Path, present: Collection[str]) -> dict[str, str]:
    """Return the file's name for each column of use, by ours."""
    spins = _POLAR if set(_POLAR) <= set(present) else _SPINS
    names, missing = {}, []
    for ours, known in (_PARAMETERS | {name: (name,) for name in spins}).items():
        names[ours] = next((name for name in known if name in present), "")
        if not names[ours]:
            missing.append(" or ".join(known))
    if missing:
        raise InputError(
            f"{path} lacks {', '.join(missing)}; give a set of the LVK's for O3 or O4 that lists "
            "every parameter of its injections"
        )
    others = (name for name in present if _OTHERS.fullmatch(name) or _RATE.fullmatch(name))
    return names | {name: name for name in others}


def _cartesian_spins(columns: Columns) -> dict[str, np.ndarray]:
    if "spin1x" in columns:
        return {name: columns[name] for name in _SPINS}
    components = []
    for size, polar, azimuth in np.reshape([columns[name] for name in _POLAR], (2, 3, -1)):
        in_plane = size * np.sin(polar)
        components += [in_plane * np.cos(azimuth), in_plane * np.sin(azimuth), size * np.cos(polar)]
    return dict(zip(_SPINS, components, strict=True))


def _spin_size(injections: Injections, body: str, axes: str = "xyz") -> np.ndarray:
    return np.linalg.norm([injections[f"spin{body}{axis}"] for axis in axes], axis=0)


def _draw_density(columns: Columns, injections: Injections) -> np.ndarray | None:
    """Return it for each unit of source masses, Cartesian spins and redshift, if it is stated."""
    if "sampling_pdf" in columns:
        return columns["sampling_pdf"]
    names = next((names for names in _LOG_DENSITIES if set(names) <= columns.keys()), None)
    if names is None:
        return None
    density = np.exp(np.sum([columns[name] for name in names], axis=0))
    if _LOG_DENSITIES[names]:
        for body in "12":  # the Jacobian is size² sin(polar angle)
            density /= _spin_size(injections, body) * _spin_size(injections, body, "xy")
    if "lnpdraw_inclination" in columns:  # this factor is 1 for an isotropic draw
        density *= np.exp(columns["lnpdraw_inclination"]) / (np.sin(columns["inclination"]) / 2)
    return density


def _pipelines(columns: Columns) -> dict[str, np.ndarray]:
    """Return each pipeline's rates in Hz, and its p_astro, which is NaN where it gave none."""
    results = {}
    for match in filter(None, map(_RATE.fullmatch, columns)):
        name, far = match[1] or match[2], columns[match[0]]
        results[f"far_hz_{name}"] = np.where(far >= 0, far / YEAR, np.inf)
        p_astro = columns.get(f"pastro_{name}", columns.get(f"{name}_p_astro"))
        if p_astro is not None:
            is_found = np.isfinite(results[f"far_hz_{name}"])
            given = np.where(p_astro >= 0, p_astro, np.nan)  # O3's files have -1 for none
            results[f"p_astro_{name}"] = np.where(is_found, given, 0)
    return results
