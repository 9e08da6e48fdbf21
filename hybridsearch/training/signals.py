"""Mergers to train on: drawn from a bank's prior, but precessing and with higher modes or tides."""

from collections.abc import Mapping

import numpy as np

from hybridsearch.bank.bank import Bank
from hybridsearch.evaluation.importance import network_snr
from hybridsearch.physics.neutron_stars import (
    MAX_STAR_MASS,
    MAX_STAR_SPIN,
    MIN_STAR_MASS,
    TIDAL_MODEL,
    tides,
)
from hybridsearch.physics.noise_curves import NoiseCurve
from hybridsearch.physics.populations import LIGHT_BINARIES, POPULATIONS, binary_class
from hybridsearch.physics.waveforms import chirp_mass
from hybridsearch.simulation.injections import Injections

SPACING = 12.0  # s; closer signals would raise the noise estimate by over 1%
QUIETEST = 6.0  # network SNR
ORIENTATIONS = 4  # drawn for each binary, of which one is chosen
ANGLES = ("ra", "dec", "polarization", "inclination", "coa_phase")
_CHALLENGE = POPULATIONS[3]  # MLGWSC-1's third, which gives the angles and the waveform model
_MASS_SCATTER = 0.04  # in ln mass, so that signals fall between the templates
_PRECESSING = 0.7  # the share of spins that have a component in the orbital plane
_START_TIMES_MASS = 2000.0  # a waveform's start frequency (Hz) times its total mass
_LOWEST_START = 6.0  # Hz
_LOUD_SHARE, _LOUD_RANGE = 0.1, (10.0, 300.0)  # of signals whose ln SNR is uniform, and their SNRs
_LEAST_CLASS_SHARE = 0.1  # of the signals, for each class of light binary that a bank has


def draw_signals(
    bank: Bank, curves: Mapping[str, NoiseCurve], tc: np.ndarray, rng: np.random.Generator
) -> Injections:
    """Return a signal for each GPS time `tc`, in detectors with these noise curves.

    The column `share` gives the number of draws from the bank's prior that each stands for.
    """
    count = len(tc)
    classes = binary_class(*bank.binaries[:, :2].T)
    oversampling = _oversampling(bank, classes)
    chance = bank.prior * oversampling
    drawn = rng.choice(len(chance), count, p=chance / chance.sum())
    share = chance.sum() / oversampling[drawn]
    intrinsic = _intrinsic_parameters(bank.binaries[drawn], bank.settings.f_lower, rng) | {"tc": tc}
    if "bns" in classes:
        intrinsic |= _models(intrinsic, classes[drawn] == "bns")

    # Each binary is placed at 1 Mpc in several orientations.
    angles = _CHALLENGE.draw(ORIENTATIONS * count, rng)
    columns = {name: np.repeat(column, ORIENTATIONS) for name, column in intrinsic.items()}
    columns |= {name: angles[name] for name in ANGLES}
    fixed = {name: value for name, value in _CHALLENGE.static_args.items() if name not in intrinsic}
    oriented = Injections(columns, fixed | {"distance": 1.0})
    chosen, snr_at_1_mpc = seen_most(oriented, curves, bank.settings.f_lower, rng)
    return chosen.replace(distance=snr_at_1_mpc / draw_snr(count, rng), share=share)


def seen_most(
    oriented: Injections, curves: Mapping[str, NoiseCurve], f_lower: float, rng: np.random.Generator
) -> tuple[Injections, np.ndarray]:
    """Return one of each source's consecutive `ORIENTATIONS`, and its network SNR.

    It is chosen in proportion to the volume in which it can be seen, by the Gumbel-max trick.
    """
    snr = network_snr(oriented, curves, f_lower)
    log_volume = 3 * np.log(snr).reshape(-1, ORIENTATIONS)
    orientation = np.argmax(log_volume + rng.gumbel(size=log_volume.shape), axis=1)
    chosen = ORIENTATIONS * np.arange(len(orientation)) + orientation
    return oriented[chosen], snr[chosen]


def start_frequency(total_mass: np.ndarray, f_lower: float) -> np.ndarray:
    """Return where waveforms begin, in Hz. A heavy merger must not begin inside the band."""
    return np.clip(_START_TIMES_MASS / total_mass, _LOWEST_START, f_lower)


def _oversampling(bank: Bank, classes: np.ndarray) -> np.ndarray:
    """Return how much more often than by its prior each template is drawn.

    Heavy mergers look most like glitches, so the trees need more of them. They also need enough of
    each class of light binary, however rare.
    """
    total_mass = bank.binaries[:, :2].sum(axis=1)
    oversampling = np.clip(total_mass / 100, 1, 3) ** 1.3
    chance = bank.prior * oversampling
    # This is still the least share once every class has been raised to it.
    least = chance.sum() * _LEAST_CLASS_SHARE / (1 - len(LIGHT_BINARIES) * _LEAST_CLASS_SHARE)
    for name in LIGHT_BINARIES:
        members = classes == name
        if 0 < (own := chance[members].sum()) < least:
            oversampling[members] *= least / own
    return oversampling


def _models(parameters: Mapping[str, np.ndarray], is_bns: np.ndarray) -> dict[str, np.ndarray]:
    """Return each signal's waveform model and tides, which only two neutron stars have."""
    tidal = TIDAL_MODEL | tides(parameters["mass1"], parameters["mass2"])
    otherwise = _CHALLENGE.static_args | {"lambda1": 0.0, "lambda2": 0.0}
    return {name: np.where(is_bns, value, otherwise[name]) for name, value in tidal.items()}


def _intrinsic_parameters(
    binaries: np.ndarray, f_lower: float, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return masses and precessing spins near those of templates, and start frequencies."""
    count = len(binaries)
    masses = binaries[:, :2] * rng.lognormal(0, _MASS_SCATTER, (count, 2))
    is_star = binaries[:, :2] < MAX_STAR_MASS
    as_star = masses.clip(
        np.minimum(binaries[:, :2], MIN_STAR_MASS), np.nextafter(MAX_STAR_MASS, 0)
    )
    masses = np.where(is_star, as_star, np.maximum(masses, MAX_STAR_MASS))
    mass2, mass1 = np.sort(masses, axis=1).T
    parameters = {"mass1": mass1, "mass2": mass2, "mchirp": chirp_mass(mass1, mass2)}

    start = start_frequency(mass1 + mass2, f_lower)
    parameters |= {"f_lower": start, "f_ref": start}

    max_spins = np.where(is_star, MAX_STAR_SPIN, 1).astype(binaries.dtype)
    for name, spin, greatest in zip(
        ("spin1", "spin2"), binaries[:, 2:].T, max_spins.T, strict=True
    ):
        aligned = spin.clip(-greatest, greatest)
        magnitude = np.sqrt(greatest**2 - aligned**2) * rng.random(count)
        in_plane = magnitude * np.exp(2j * np.pi * rng.random(count))
        in_plane *= rng.random(count) < _PRECESSING
        parameters |= {f"{name}x": in_plane.real, f"{name}y": in_plane.imag, f"{name}z": aligned}
    return parameters


def draw_snr(count: int, rng: np.random.Generator, quietest: float = QUIETEST) -> np.ndarray:
    """Return network SNRs. Most are uniform in volume; the rest show the trees loud mergers."""
    is_loud = rng.random(count) < _LOUD_SHARE
    log_low, log_high = np.log(_LOUD_RANGE)
    loud = np.exp(rng.uniform(log_low, log_high, count))
    uniform_in_volume = quietest / np.cbrt(1 - rng.random(count))
    return np.where(is_loud, loud, uniform_in_volume)
