"""One suite for every back end, against NumPy in double precision."""

import itertools

import numpy as np
import pytest

from hybridsearch.backend.base import HALFWAY_SHARE, ScanWeights


@pytest.fixture(autouse=True)
def _several_batches(monkeypatch):
    monkeypatch.setattr("hybridsearch.backend.cuda._BATCH", 8192)


def noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(np.complex64)


def assert_close(found, expected):
    assert found.dtype == np.complex64
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * np.abs(expected).max(initial=0))


@pytest.mark.parametrize("shape", [(0, 512), (1, 8), (37, 512), (3, 32768)])
def test_fft(backend, shape):
    series = noise(np.random.default_rng(0), *shape)
    found = backend.to_host(backend.fft(backend.xp.asarray(series)))
    assert_close(found, np.fft.fft(series.astype(complex)))


@pytest.mark.parametrize("count", [0, 1, 23])
def test_correlate(backend, count):
    rng = np.random.default_rng(count)
    for bins in (1024, 512):  # the second must be padded with zeros, not with what the first left
        spectra, filters = noise(rng, count, bins), noise(rng, 7, bins)
        rows = rng.integers(7, size=(count, 3))
        on_device = map(backend.xp.asarray, (spectra, filters))
        found = backend.to_host(backend.correlate(*on_device, rows, 1024, range(100, 301)))
        expected = 1024 * np.fft.ifft(spectra[:, None].astype(complex) * filters[rows], 1024)
        assert_close(found, expected[..., 100:301])


@pytest.mark.parametrize(
    ("blocks", "count", "cell"), [(0, 2, 16), (1, 1, 16), (11, 7, 16), (3, 5, 7)]
)
def test_scan(backend, blocks, count, cell):
    rng, size = np.random.default_rng(blocks), 512
    keep = range(33, 33 + 25 * cell)
    spectra, filters = noise(rng, blocks, size), noise(rng, count, size)
    threshold = np.float32(4 * size * rng.uniform(3, 5, count))  # E|z|² is 4 size
    gain, bonus = np.float32(rng.uniform(0.5, 1, count) / size), np.float32(rng.normal(size=count))
    halfway = np.complex64(0.7 * np.exp(1j * rng.uniform(-np.pi, np.pi, count)))

    z = size * np.fft.ifft(spectra[:, None].astype(complex) * filters)
    expected = np.full((blocks, 25, 3), [-np.inf, 0, 0])
    for block, k, i in itertools.product(range(blocks), range(count), keep):
        here, after = z[block, k, i : i + 2]
        if abs(here) ** 2 > HALFWAY_SHARE * threshold[k]:
            best = expected[block, (i - keep.start) // cell]
            for half, value in enumerate([here, here * halfway[k].conj() + after * halfway[k]]):
                score = gain[k] * abs(value) ** 2 + bonus[k]
                if abs(value) ** 2 > threshold[k] and score > best[0]:
                    best[:] = score, k, 2 * ((i - keep.start) % cell) + half

    weights = ScanWeights(threshold, gain, bonus, halfway)
    on_device = map(backend.xp.asarray, (spectra, filters))
    score, winner, place = backend.scan(*on_device, weights, keep, cell)
    np.testing.assert_allclose(score, expected[..., 0], rtol=1e-4)
    np.testing.assert_array_equal(winner, expected[..., 1])
    np.testing.assert_array_equal(place, expected[..., 2])
    if blocks > 1:  # empty cells, and peaks both on and between samples, have all been tried
        assert np.isinf(score).any()
        assert set(place[np.isfinite(score)] % 2) == {0, 1}
