import numpy as np
import pytest
from astropy.cosmology import Planck15
from scipy import integrate, stats

from hybridsearch.evaluation.cosmic import HOPELESS, cosmic_sample
from hybridsearch.evaluation.importance import network_snr
from hybridsearch.physics.cosmology import (
    luminosity_distance,
    observed_volume,
    volume_over_euclidean,
)
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.populations import COSMIC_POPULATIONS, PowerLawPeak
from hybridsearch.simulation.injections import Injections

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


@pytest.mark.parametrize("name", ["bns", "nsbh"])
def test_neutron_stars_are_drawn_where_they_can_be_found_and_weighted_for_it(name):
    population, rng = COSMIC_POPULATIONS[name], np.random.default_rng(0)
    curves, tc = dict.fromkeys(("H1", "L1"), noise_curve("O3")), np.full(400, 1.24e9)
    drawn = cosmic_sample(population, curves, tc, rng)
    loud = network_snr(drawn, curves) > 9
    assert loud.mean() > 0.25
    assert np.linalg.norm([drawn[f"spin2{axis}"] for axis in "xyz"], axis=0).max() <= 0.05
    assert ("lambda1" in drawn) == (name == "bns")

    # Plain draws at one redshift, each seen as far as its SNR there allows in flat space.
    plain, z = population.draw(400, rng), np.median(drawn["redshift"][loud])
    plain |= {f"mass{n}": plain[f"mass{n}_source"] * (1 + z) for n in "12"} | {"tc": tc}
    reach = network_snr(Injections(plain, population.static_args | {"distance": 1.0}), curves) / 9
    expected = np.mean(4 / 3 * np.pi * reach**3 * volume_over_euclidean(0.75 * reach))
    assert np.mean(drawn["volume"] * loud) == pytest.approx(expected, rel=0.25)


def test_the_masses_of_neutron_star_populations_have_their_densities():
    mass1, mass2 = np.array([2.5, 1.2, 10.0]), np.array([1.1, 1.15, 2.0])
    bns, nsbh = (COSMIC_POPULATIONS[name].mass_density(mass1, mass2) for name in ("bns", "nsbh"))
    assert bns == pytest.approx([0.5, 0.5, 0], rel=0.01)
    assert nsbh == pytest.approx([0, 0, 1 / (2 * 10 * np.log(20 / 3))], rel=0.01)
