"""Injections drawn where they can be found, each standing for a volume of the population.

Of the challenge's own injections only a few in a hundred are loud enough to tell anything.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from hybridsearch.physics.noise_curves import NoiseCurve
from hybridsearch.physics.populations import Population, from_chirp_distance
from hybridsearch.physics.waveforms import chirp_mass
from hybridsearch.simulation.injections import Injections, optimal_snr

MONTH_OF_INJECTIONS = 95_719  # as many as the challenge scored
_POOL = 6  # binaries drawn for each injection made
_DISTANCES = 32  # at which each is considered, in shells of equal volume
_EARTH_ROTATION = 7.292115855e-5  # rad/s


def importance_sample(
    population: Population,
    curves: Mapping[str, NoiseCurve],
    tc: np.ndarray,
    rng: np.random.Generator,
) -> Injections:
    """Draw an injection at each time, with `snr` and `weight`: how many plain draws it stands for.

    Every binary at every distance has some chance, so sums of weights are unbiased whatever the
    search can find; the optimal SNR in `curves` only steers the effort.
    """
    count = _POOL * len(tc)
    pool = Injections(
        population.draw(count, rng) | {"tc": np.tile(tc, _POOL)}, population.static_args
    )
    shells = (np.arange(_DISTANCES) + rng.random((count, _DISTANCES))) / _DISTANCES
    chirp_distance = np.cbrt(np.interp(shells, (0, 1), np.power(population.chirp_distances, 3)))
    # A binary keeps its place over the Earth, and so its SNR, when it moves to another time.
    reach = network_snr(pool, curves) * pool["chirp_distance"]
    snr = reach[:, None] / chirp_distance
    chance = (np.sqrt(expit(2 * (snr - 7)) + 1e-4) * pool["mchirp"][:, None] ** 1.5).ravel()
    chance /= chance.sum()

    picks = systematic_picks(chance, snr, len(tc), rng)
    chosen, distances = pool[picks // _DISTANCES], chirp_distance.ravel()[picks]
    turn = _EARTH_ROTATION * (tc - chosen["tc"])
    return chosen.replace(
        tc=tc,
        ra=(chosen["ra"] + turn) % (2 * np.pi),
        chirp_distance=distances,
        distance=from_chirp_distance(distances, chosen["mchirp"]),
        snr=snr.ravel()[picks],
        weight=1 / (chance[picks] * chance.size),
    )


def systematic_picks(
    chance: np.ndarray, snr: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw indices by chances that sum to one, evenly in order of SNR, and shuffle them."""
    order = np.argsort(snr, axis=None)
    steps = (np.arange(count) + rng.random()) / count
    return rng.permutation(order[np.searchsorted(np.cumsum(chance[order])[:-1], steps)])


def network_snr(
    injections: Injections, curves: Mapping[str, NoiseCurve], f_lower: float = 20.0
) -> np.ndarray:
    return np.linalg.norm(list(optimal_snr(injections, curves, f_lower).values()), axis=0)


def at_network_snr(
    injections: Injections,
    curves: Mapping[str, NoiseCurve],
    snr: np.ndarray | float,
    f_lower: float = 20.0,
) -> Injections:
    """Return the injections made as loud as `snr`, which becomes a column."""
    scaled = injections.louder(snr / network_snr(injections, curves, f_lower))
    return scaled.replace(snr=snr * np.ones(len(scaled)))


def month_volume(population: Population, mchirp: np.ndarray) -> np.ndarray:
    """Return what the challenge's score gives an injection, times their number, in Mpc³.

    The score takes its limits from the largest distance and chirp mass drawn, which fall a little
    short of the population's. This is its mean over months of injections.
    """
    rng, scales = np.random.default_rng(0), []
    near, far = population.chirp_distances
    for _ in range(100):
        masses = chirp_mass(*rng.uniform(*population.masses, (2, MONTH_OF_INJECTIONS)))
        cubes = rng.uniform(near**3, far**3, MONTH_OF_INJECTIONS)
        scales.append(from_chirp_distance(np.cbrt(cubes), masses).max() ** 3 / masses.max() ** 2.5)
    return 4 * np.pi / 3 * np.mean(scales) * mchirp**2.5
