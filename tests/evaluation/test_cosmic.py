import numpy as np
import pytest
from astropy.cosmology import Planck15
from scipy import integrate, stats

from hybridsearch.evaluation.cosmic import HOPELESS, cosmic_sample
from hybridsearch.evaluation.importance import network_snr
from hybridsearch.physics.cosmology import luminosity_distance, observed_volume
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.populations import PowerLawPeak

CURVES = dict.fromkeys(("H1", "L1", "V1"), noise_curve("O3"))


def astropy_volume(z):
    return 4 * np.pi * Planck15.differential_comoving_volume(z).value / (1 + z)


def sample(count, **options):
    tc = 1.24e9 + 1000.0 * np.arange(count)
    return cosmic_sample(PowerLawPeak(), CURVES, tc, np.random.default_rng(0), **options)


def test_the_cosmology_is_astropys():
    z = np.geomspace(1e-3, 3, 30)
    assert luminosity_distance(z) == pytest.approx(Planck15.luminosity_distance(z).value, rel=5e-4)
    assert observed_volume(z) == pytest.approx(astropy_volume(z), rel=1e-3)


def test_the_masses_are_those_of_rejection_sampling_from_the_formulae():
    rng = np.random.default_rng(1)

    def survives(mass):
        x = np.clip(mass - 5.1, 1e-2, 4.8 - 1e-2)
        return rng.random(len(mass)) < 1 / (np.exp(4.8 / x + 4.8 / (x - 4.8)) + 1)

    power = stats.truncpareto(2.4, 87 / 5.1, scale=5.1).rvs(40_000, random_state=rng)
    mass1 = np.where(rng.random(40_000) < 0.04, rng.normal(34, 3.6, 40_000), power)
    mass1 = mass1[survives(mass1)]
    mass2, left = np.empty_like(mass1), np.arange(len(mass1))
    for _ in range(3000):
        mass2[left] = rng.uniform(5.1**2.1, mass1[left] ** 2.1) ** (1 / 2.1)
        left = left[~survives(mass2[left])]
    drawn = PowerLawPeak().draw(20_000, rng)
    assert stats.ks_2samp(drawn["mass1_source"], mass1).pvalue > 0.01
    assert (
        stats.ks_2samp(drawn["mass2_source"] / drawn["mass1_source"], mass2 / mass1).pvalue > 0.01
    )


def test_the_volumes_add_up_to_that_of_a_sphere_whatever_the_effort():
    drawn = sample(4000, effort=lambda snr: np.minimum(snr, 8) ** 2 + 0.05)
    inside = drawn["volume"] * (drawn["redshift"] < 1)
    error = inside.std() / np.sqrt(len(inside))
    assert error < 0.04 * inside.mean()
    assert inside.mean() == pytest.approx(integrate.quad(astropy_volume, 0, 1)[0], abs=3 * error)
    assert drawn["mass1"] == pytest.approx(drawn["mass1_source"] * (1 + drawn["redshift"]))


def test_what_is_left_untried_is_too_quiet_to_find():
    drawn = sample(300, effort=lambda snr: np.abs(snr / HOPELESS - 1) < 0.02)
    snr = network_snr(drawn, CURVES)
    assert np.median(snr) == pytest.approx(HOPELESS, rel=0.05)
    assert np.quantile(snr, 0.99) < 4.5
