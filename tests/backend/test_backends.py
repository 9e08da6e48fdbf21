"""One suite for every back end, against NumPy in double precision."""

import numpy as np
import pytest

from hybridsearch.backend.base import SWEEP


@pytest.fixture(autouse=True)
def _several_batches(monkeypatch):
    monkeypatch.setattr("hybridsearch.backend.cuda._BATCH", 8192)


def noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(np.complex64)


def assert_close(found, expected):
    assert found.dtype == np.complex64
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * np.abs(expected).max(initial=0))


@pytest.mark.parametrize(("count", "size"), [(0, 512), (1, 8), (37, 512), (3, 32768)])
def test_spectra(backend, count, size):
    rng = np.random.default_rng(0)
    series, starts = noise(rng, 40_000), rng.integers(40_001 - size, size=count)
    found = backend.to_host(backend.spectra(backend.xp.asarray(series), starts, size))
    assert_close(found, np.fft.fft(series[starts[:, None] + np.arange(size)].astype(complex)))


@pytest.mark.parametrize("count", [0, 1, 23])
def test_correlate(backend, count):
    rng = np.random.default_rng(count)
    for bins in (1024, 512):  # the second must be padded with zeros, not with what the first left
        spectra, filters = noise(rng, count, 1025), noise(rng, 7, bins)
        rows = rng.integers(7, size=count)
        on_device = map(backend.xp.asarray, (spectra, filters))
        found = backend.to_host(backend.correlate(*on_device, rows, 1024, range(100, 301)))
        expected = 1024 * np.fft.ifft(spectra[:, :bins].astype(complex) * filters[rows], 1024)
        assert_close(found, expected[:, 100:301])


@pytest.fixture(params=[(0, 2), (1, 1), (11, 16), (3, 37)], ids=str)
def sweep(request, backend):
    """The first arguments of `samples` and `peaks`, and the outputs of all their filters."""
    (count, size), rng = request.param, np.random.default_rng(1)
    spectra, filters = noise(rng, count, SWEEP), noise(rng, 3, size, SWEEP)
    sets = rng.integers(3, size=count)
    z = SWEEP * np.fft.ifft(spectra[:, None].astype(complex) * filters[sets])
    return (backend.xp.asarray(spectra), backend.pack(filters.__getitem__, 3), sets), z


@pytest.mark.parametrize("keep", [range(SWEEP), range(250, 263)])
def test_samples(backend, sweep, keep):
    arguments, z = sweep
    kept = np.random.default_rng(3).integers(z.shape[1], size=(len(z), 5))
    expected = np.take_along_axis(z, kept[..., None], axis=1)[..., keep]
    assert_close(backend.samples(*arguments, kept, keep), expected)


@pytest.mark.parametrize("cell", [7, 64])
def test_peaks(backend, sweep, cell):
    (arguments, z), keep = sweep, range(33, 33 + 5 * cell)
    angles = np.random.default_rng(2).uniform(-np.pi, np.pi, (3, z.shape[1]))
    halfway = np.complex64(0.7 * np.exp(1j * angles))
    c, here = halfway[arguments[2], :, None], z[..., keep]
    both = np.stack([here, here * c.conj() + z[..., np.add(keep, 1)] * c], axis=-1)
    expected = np.abs(both.reshape(*z.shape[:2], 5, 2 * cell).swapaxes(1, 2)) ** 2

    power, place = backend.peaks(*arguments, halfway, keep, cell)
    np.testing.assert_allclose(power, expected.max(axis=-1), rtol=1e-4)
    np.testing.assert_array_equal(place, expected.argmax(axis=-1))
