import numpy as np
import pytest
from scipy import stats

from hybridsearch.physics.populations import POPULATIONS


def is_uniform(values, low, high):
    return stats.kstest(values, "uniform", (low, high - low)).pvalue > 1e-3


@pytest.mark.parametrize(("number", "lightest"), [(1, 10), (2, 7), (3, 7)])
def test_masses_distances_and_angles(number, lightest):
    population = POPULATIONS[number]
    p = population.draw(20_000, np.random.default_rng(number))
    assert np.all(p["mass1"] >= p["mass2"])
    assert is_uniform(np.r_[p["mass1"], p["mass2"]], lightest, 50)
    assert is_uniform(p["chirp_distance"] ** 3, 130**3, 350**3)
    assert np.allclose(p["distance"], p["chirp_distance"] * (p["mchirp"] / 1.2188) ** (5 / 6), 1e-4)
    assert is_uniform(np.sin(p["dec"]), -1, 1)
    assert is_uniform(np.cos(p["inclination"]), -1, 1)
    assert all(is_uniform(p[name], 0, 2 * np.pi) for name in ("ra", "polarization", "coa_phase"))
    assert 0.99 < p["mchirp"].max() / population.max_chirp_mass < 1
    assert 0.97 < p["distance"].max() / population.max_distance < 1


@pytest.mark.parametrize("body", "12")
def test_spins(body):
    draws = (POPULATIONS[n].draw(20_000, np.random.default_rng(n)) for n in (1, 2, 3))
    none, aligned, isotropic = (np.array([p[f"spin{body}{a}"] for a in "xyz"]) for p in draws)
    assert not none.any()
    assert not aligned[:2].any()
    assert is_uniform(aligned[2], -0.99, 0.99)
    size = np.linalg.norm(isotropic, axis=0)
    assert is_uniform(size, 0, 0.99)
    assert all(is_uniform(component / size, -1, 1) for component in isotropic)
