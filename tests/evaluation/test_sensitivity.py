import numpy as np
import pytest

from hybridsearch.evaluation.background import Background
from hybridsearch.evaluation.score import challenge_volumes
from hybridsearch.evaluation.sensitivity import Sensitivity
from hybridsearch.simulation.injections import Injections


def toy_campaign(rng):
    """Sources out to 3,000 Mpc, drawn uniformly in distance, with statistic 8,000 Mpc / distance.

    Noise exceeds x at a rate exp(8 - x) Hz, so at 1 Hz the search reaches 1,000 Mpc.
    """
    distance = rng.uniform(0, 3000, 10_000)
    volume = 4 * np.pi * distance**2 * 3000 / len(distance)
    noise = 6 + rng.exponential(size=rng.poisson(100 * np.e**2))
    return Sensitivity(8000 / distance, volume, Background.of_events(noise, 100))


def test_importance_sampling_is_unbiased_and_its_errors_match_repeats():
    rng = np.random.default_rng(0)
    estimates = [toy_campaign(rng).at(1.0) for _ in range(300)]
    distances = [estimate.distance for estimate in estimates]
    assert np.mean(distances) == pytest.approx(1000, abs=4)
    assert np.mean([e.error for e in estimates]) == pytest.approx(np.std(distances), rel=0.15)


def test_sampling_error_is_binomial_and_a_tie_is_missed():
    background = Background.of_events(np.full(5, 599.0), 1)
    estimate = Sensitivity(np.arange(1000.0), np.ones(1000), background).at(1)
    assert estimate.found == 400
    assert estimate.threshold_error == 0
    relative = np.sqrt(1000 * 0.4 * 0.6) / 400 / 3
    assert estimate.sampling_error / estimate.distance == pytest.approx(relative, rel=1e-3)


def test_nothing_found_is_no_distance():
    background = Background.of_events(np.arange(5.0), 1)
    estimate = Sensitivity(np.full(9, -np.inf), np.ones(9), background).at([1, 2])
    assert not estimate.distance.any() and not estimate.error.any()


def test_without_chirp_distance_injections_share_the_sphere_equally():
    injections = Injections({"tc": np.arange(4.0), "distance": np.array([1.0, 3, 2, 1])}, {})
    np.testing.assert_allclose(challenge_volumes(injections), 36 * np.pi / 4)
