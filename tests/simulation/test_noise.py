import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from hybridsearch.physics.noise_curves import NoiseCurve, noise_curve
from hybridsearch.simulation.noise import GaussianNoise

START = 1_238_205_077
CURVE = noise_curve("aLIGOZeroDetHighPower")
NOISE = GaussianNoise.between("H1", START, START + 200, CURVE, seed=1)
WHOLE = NOISE.read(0, NOISE.length)


@pytest.mark.parametrize("rate", [1024, 2048, 3000])
def test_spectrum_is_the_curve_above_15_hz_and_nothing_below(rate):
    noise = GaussianNoise.between("L1", START, START + 1024, CURVE, 2, rate)
    f, psd = signal.welch(noise.read(0, noise.length), rate, nperseg=16 * rate)
    ratio = psd / CURVE(f)
    for low, high, tolerance in [(16, 30, 0.04), (30, 100, 0.02), (100, rate / 2 - 1, 0.005)]:
        assert ratio[(f > low) & (f < high)].mean() == pytest.approx(1, abs=tolerance)
    assert psd[f < 14.8].max() < 1e-4 * CURVE(16)


def test_spectrum_follows_the_lines_of_a_measured_psd(data):
    curve = noise_curve(data / "challenge/psds/H1/psd-1.hdf")
    noise = GaussianNoise.between("H1", START, START + 1024, curve, 3)
    f, psd = signal.welch(noise.read(0, noise.length), 2048, nperseg=8 * 2048)
    band = (f >= 16) & (f < 1016)
    measured, wanted = (x[band].reshape(-1, 16).mean(axis=1) for x in (psd, curve(f)))
    assert np.percentile(np.abs(measured / wanted - 1), 99) < 0.1  # Welch blurs the tallest lines


@given(st.integers(0, NOISE.length - 1), st.integers(1, 130_000))
def test_any_piece_is_part_of_the_whole(first, count):
    stop = min(first + count, NOISE.length)
    assert np.array_equal(NOISE.read(first, stop), WHOLE[first:stop])


def test_a_later_series_continues_the_same_noise():
    later = pickle.loads(
        pickle.dumps(GaussianNoise.between("H1", START + 77, START + 200, CURVE, 1))
    )
    assert np.array_equal(later.read(0, later.length), WHOLE[77 * 2048 :])


def test_there_are_no_seams():
    """Any break in narrow-band noise would ring far outside the band."""
    narrow = NoiseCurve("narrow", np.array([20.0, 30.0]), np.array([1e-46, 1e-46]))
    samples = GaussianNoise.between("H1", START, START + 300, narrow, 4).read(0, 300 * 2048)
    outside = signal.sosfilt(signal.butter(12, 200, "high", fs=2048, output="sos"), samples)
    assert np.abs(outside[2048:]).max() < 1e-5 * samples.std()


@pytest.mark.parametrize(
    ("detector", "seed", "start"), [("L1", 1, 0), ("H1", 2, 0), ("H1", 1, 200)]
)
def test_detectors_seeds_and_times_are_independent(detector, seed, start):
    other = GaussianNoise.between(detector, START + start, START + start + 200, CURVE, seed)
    correlation = signal.correlate(other.read(0, other.length), WHOLE) / (WHOLE @ WHOLE)
    assert np.abs(correlation).max() < 0.05
