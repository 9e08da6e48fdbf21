"""Injections from a population that fills the universe, drawn where they can be found.

A few in a thousand of its mergers can be. So many are drawn, each is tried at many redshifts with
a rough SNR that needs no waveform of its own, and the injections are picked from among those.
"""

import functools
from collections.abc import Callable, Mapping

import lal
import numpy as np
from scipy.special import expit

from hybridsearch.evaluation.importance import systematic_picks
from hybridsearch.physics.cosmology import luminosity_distance, observed_volume
from hybridsearch.physics.detectors import DETECTORS
from hybridsearch.physics.mergers import Merger
from hybridsearch.physics.noise_curves import NoiseCurve
from hybridsearch.physics.populations import CosmicPopulation
from hybridsearch.simulation.injections import Injections

HOPELESS = 3.0  # the rough network SNR below which a merger counts as missed, untried
# The rough network SNR at which half are found. Neutron stars, with more templates, need more.
_HALF_FOUND, _HALF_FOUND_LIGHT = 7.0, 8.5
_POOL, _LEAST_POOL = 32, 256  # binaries drawn for each injection made, and for however few
_REDSHIFTS = 32  # at which each is considered, in shells that are thinner nearby
_TOTAL_MASSES = np.r_[1.0, 1.5, 2, 2.5, 3, 3.5, np.geomspace(4, 2000, 40)]
_FREQUENCIES = np.arange(20, 500, 0.5)


def informative(snr: np.ndarray, half_found: float = _HALF_FOUND) -> np.ndarray:
    """Return the root of a rough chance of detection, which makes the error of a volume least."""
    return np.sqrt(expit(2 * (snr - half_found))) * (snr > HOPELESS)


def cosmic_sample(
    population: CosmicPopulation,
    curves: Mapping[str, NoiseCurve],
    tc: np.ndarray,
    rng: np.random.Generator,
    effort: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Injections:
    """Draw an injection at each time, as often as in nature times its rough SNR's `effort`.

    That is `informative` by default.
    The mean of `volume` (Mpc³), with zero for those that a search misses, is its sensitive volume.
    """
    half_found = _HALF_FOUND_LIGHT if population.neutron_stars else _HALF_FOUND
    effort = effort or functools.partial(informative, half_found=half_found)
    count = max(_POOL * len(tc), _LEAST_POOL)
    pool = Injections(population.draw(count, rng) | {"tc": np.zeros(count)}, population.static_args)
    root = (np.arange(_REDSHIFTS) + rng.random((count, _REDSHIFTS))) / _REDSHIFTS
    redshift = population.max_redshift * root**2
    volume = (observed_volume(redshift) * 2 * population.max_redshift * root).ravel()
    snr = _rough_snr(pool, redshift, curves).ravel()
    chance = volume * effort(snr)
    chance /= chance.sum()

    picks = systematic_picks(chance, snr, len(tc), rng)
    chosen, z = pool[picks // _REDSHIFTS], redshift.ravel()[picks]
    sidereal = np.array([lal.GreenwichMeanSiderealTime(time) for time in tc.tolist()])
    return chosen.replace(
        tc=tc,
        ra=(chosen["ra"] + sidereal) % (2 * np.pi),
        mass1=chosen["mass1_source"] * (1 + z),
        mass2=chosen["mass2_source"] * (1 + z),
        redshift=z,
        distance=luminosity_distance(z),
        volume=volume[picks] / (chance[picks] * chance.size),
    )


def _rough_snr(
    pool: Injections, redshift: np.ndarray, curves: Mapping[str, NoiseCurve]
) -> np.ndarray:
    """Return the SNR without spins or higher modes, taking `ra` as a longitude."""
    mass1, mass2 = pool["mass1_source"], pool["mass2_source"]
    cosine, total = np.cos(pool["inclination"]), (mass1 + mass2)[:, None] * (1 + redshift)
    square = np.zeros_like(redshift)
    for name, curve in curves.items():
        plus, cross, _ = DETECTORS[name].response(pool["dec"], pool["ra"], pool["polarization"])
        seen = (plus * (1 + cosine**2) / 2) ** 2 + (cross * cosine) ** 2
        best = 4 * np.trapezoid(_equal_mass_power() / curve(_FREQUENCIES), _FREQUENCIES)
        square += seen[:, None] * np.interp(total, _TOTAL_MASSES, best)
    symmetry = 4 * mass1 * mass2 / (mass1 + mass2) ** 2
    return np.sqrt(square * symmetry[:, None]) / luminosity_distance(redshift)


@functools.cache
def _equal_mass_power() -> np.ndarray:
    """Return |h(f)|², face-on at 1 Mpc, with the shape (total masses, frequencies)."""
    mergers = (Merger(0, m / 2, m / 2, 1, 0, 0, 0, "IMRPhenomXAS", 20, 20) for m in _TOTAL_MASSES)
    return np.abs([merger.frequency_domain(_FREQUENCIES)[0] for merger in mergers]) ** 2
