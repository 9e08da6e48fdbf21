"""Families of injections for the benchmarks, as functions for `campaign.redraw`."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from hybridsearch.bank.regions import regions
from hybridsearch.bank.settings import BankSettings
from hybridsearch.bank.verify import CHIRP_MASS_EDGES
from hybridsearch.evaluation.importance import at_network_snr
from hybridsearch.physics.populations import LIGHT_BINARIES
from hybridsearch.physics.waveforms import chirp_mass
from hybridsearch.simulation.injections import Injections

DATA = Path(os.environ.get("HYBRIDSEARCH_DATA", "../shared/data"))
PSDS = DATA / "challenge/psds"


def share(found):
    """Return the share of signals that was found, with its binomial error, as text."""
    p = found.mean()
    return f"{p:.1%} ± {np.sqrt(p * (1 - p) / len(found)):.1%} of {len(found)}"


def every(dataset, seconds):
    """The dataset with times for injections that far apart."""
    tc = np.concatenate([np.arange(s.start + 14, s.end - 6, seconds) for s in dataset.segments])
    return replace(dataset, injections=Injections({"tc": tc.astype(float)}, {}))


def at_snr(columns, static_args, curves, tc, snr):
    masses = {"mchirp": chirp_mass(columns["mass1"], columns["mass2"])}
    drawn = Injections(columns | masses | {"tc": tc}, static_args)
    return at_network_snr(drawn, curves, snr)


def in_volume(rng, count, least=8.0):
    return least / np.cbrt(1 - rng.random(count))


def by_chirp_mass(population, curves, tc, rng, snr):
    """The population, with as many in each chirp-mass bin."""
    pool = population.draw(500 * len(tc), rng)
    bins = np.digitize(pool["mchirp"], CHIRP_MASS_EDGES)
    rarity = 1 / np.bincount(bins)[bins]
    picks = rng.choice(len(bins), len(tc), p=rarity / rarity.sum())
    return at_snr({k: v[picks] for k, v in pool.items()}, population.static_args, curves, tc, snr)


def snr_12_by_chirp_mass(population, curves, tc, rng):
    return by_chirp_mass(population, curves, tc, rng, 12)


def marginal_by_chirp_mass(population, curves, tc, rng):
    """SNR from 5.5 up, in proportion to its inverse square: volume is then its inverse square."""
    return by_chirp_mass(population, curves, tc, rng, 5.5 / rng.uniform(0.3, 1, len(tc)))


def snr_12_heavy_tail(population, curves, tc, rng):
    """Uniform in the masses of the bank's tail, with the population's spins and modes."""
    mass1, mass2 = regions(BankSettings())[1].draw(rng, len(tc))[:, :2].T
    columns = population.draw(len(tc), rng) | {"mass1": mass1, "mass2": mass2}
    return at_snr(columns, population.static_args, curves, tc, 12)


def light(population, curves, tc, rng, name, snr=12, spins="isotropic"):
    """A class of `LIGHT_BINARIES` at a network SNR, with `aligned` or `isotropic` spins."""
    binaries = replace(LIGHT_BINARIES[name], spins=spins)
    return at_snr(binaries.draw(len(tc), rng), binaries.static_args, curves, tc, snr)


def loud(population, curves, tc, rng):
    snr = 30 * (1000 / 30) ** rng.random(len(tc))
    return at_snr(population.draw(len(tc), rng), population.static_args, curves, tc, snr)


def precessing(population, curves, tc, rng):
    """Mass ratios from 1/4 to 1/20, and a primary spin of 0.7 to 0.95 in the orbital plane."""
    mass2, ratio = rng.uniform(5, 10, len(tc)), rng.uniform(4, 20, len(tc))
    spin = rng.uniform(0.7, 0.95, len(tc)) * np.exp(2j * np.pi * rng.random(len(tc)))
    columns = population.draw(len(tc), rng) | {"mass1": mass2 * ratio, "mass2": mass2}
    columns |= {"spin1x": spin.real, "spin1y": spin.imag, "spin1z": np.zeros(len(tc))}
    return at_snr(columns, population.static_args, curves, tc, in_volume(rng, len(tc), 10))


def eccentric(population, curves, tc, rng):
    """LAL's EccentricTD, an inspiral without merger: masses 7 to 20, e 0.05 to 0.3 at 20 Hz."""
    columns = replace(population, masses=(7, 20), spins="none").draw(len(tc), rng)
    columns["eccentricity"] = rng.uniform(0.05, 0.3, len(tc))
    model = {"approximant": "EccentricTD", "f_lower": 20.0, "f_ref": 20.0, "taper": "startend"}
    return at_snr(columns, model, curves, tc, in_volume(rng, len(tc), 10))


def heavy(population, curves, tc, rng, lightest, heaviest):
    """SNR 12 from 20 Hz; uniform in log total mass, and in mass ratio from 1/10 to 1."""
    total = lightest * (heaviest / lightest) ** rng.random(len(tc))
    mass1 = total / (1 + rng.uniform(0.1, 1, len(tc)))
    columns = population.draw(len(tc), rng) | {"mass1": mass1, "mass2": total - mass1}
    return at_snr(
        columns, population.static_args | {"f_lower": 10.0, "f_ref": 10.0}, curves, tc, 12
    )


def total_100_400(population, curves, tc, rng):
    return heavy(population, curves, tc, rng, 100, 400)


def total_400_1000(population, curves, tc, rng):
    return heavy(population, curves, tc, rng, 400, 1000)
