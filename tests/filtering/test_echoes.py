import numpy as np
import pytest

from hybridsearch.filtering.echoes import is_echo, raised_variance


def mean_peaks(rng, templates, variance):
    """The mean over templates of the greatest SNR² of 64 independent samples, in each time bin."""
    power = rng.exponential(2, (len(variance), templates, 64)).max(axis=2)
    return power.mean(axis=1) * variance


@pytest.mark.parametrize("templates", [1, 16, 100])
def test_steady_noise_and_a_signal_are_left_alone(templates):
    variance = np.ones(2000)
    variance[1000:1004] = 30
    found = raised_variance(mean_peaks(np.random.default_rng(templates), templates, variance))
    assert found.min() == 1 and found.mean() < 1.002 and found[1000:1004].max() < 1.05


def test_a_lasting_rise_is_followed():
    variance = np.ones(2000)
    variance[500:600] = 3
    found = raised_variance(mean_peaks(np.random.default_rng(0), 50, variance))
    np.testing.assert_allclose(found[505:595], 3, rtol=0.06)
    assert found[:480].max() < 1.02


def test_only_far_quieter_peaks_beside_a_loud_one_are_its_echoes():
    seconds, snr = np.array([300, 302, 302, 400, 400, 700]), np.array([200, 40, 60, 8, 12, 5])
    assert is_echo(seconds, snr**2.0).tolist() == [False, True, False, True, False, False]
    assert not is_echo(seconds, np.array([19, 5, 5, 5, 5, 5]) ** 2.0).any()
    assert len(is_echo(seconds[:0], snr[:0] ** 2.0)) == 0
