"""One suite for every back end, against NumPy and SciPy in double precision."""

import itertools

import numpy as np
import pytest
from scipy import signal, special

from hybridsearch.backend.base import ENTRIES, SWEEP, BandWindows, Waves


@pytest.fixture(autouse=True)
def _several_batches(monkeypatch):
    monkeypatch.setattr("hybridsearch.backend.cuda._BATCH", 30_000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(np.complex64)


def assert_close(found, expected, tolerance=1e-5):
    assert found.dtype == ("c8" if np.iscomplexobj(expected) else "f4")
    assert found.shape == expected.shape
    scale = np.abs(expected).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale)


def windows(series, starts, size):
    """With zeros beyond the ends."""
    index = np.add.outer(starts, np.arange(size))
    return series.take(index, mode="clip") * np.where((index >= 0) & (index < len(series)), 1.0, 0)


@pytest.mark.parametrize(("count", "size"), [(0, 3), (1, 3), (48, 3), (49, 3), (1000, 7)])
def test_batches_cover_everything_once(backend, count, size):
    batches = [range(count)[part] for part in backend.batches(count, size)]
    assert list(itertools.chain(*batches)) == list(range(count))
    assert max(map(len, batches)) <= size * backend.batch_factor


@pytest.mark.parametrize("kind", ["f4", "f8"])
@pytest.mark.parametrize(("length", "size"), [(90, 64), (40_000, 4096), (70_001, 6000)])
def test_block_spectra(backend, rng, kind, length, size):
    level, keep = 1e9 if kind == "f8" else 2.0, range(size // 8, size - size // 4)
    series, fade = (rng.standard_normal(length) + level).astype(kind), rng.random(size // 3)
    response, shaped = noise(rng, size // 4 + 1), series - np.float64(level)
    shaped[: len(fade)] *= fade
    shaped[-len(fade) :] *= fade[::-1]
    blocks = windows(shaped, np.arange(0, length, len(keep)) - keep.start, size)
    found = backend.block_spectra(backend.to_device(series), size, keep, response, level, fade)
    assert_close(backend.to_host(found), np.fft.rfft(blocks)[:, : len(response)] * response)


@pytest.mark.parametrize("count", [1, 4, 12])
def test_block_spectra_gives_as_many_blocks_as_are_asked_for(backend, rng, count):
    """The series fills five blocks, and the first is padded at its start."""
    series, keep = rng.standard_normal(14_000).astype("f4"), range(3500, 6500)
    blocks = windows(series, len(keep) * np.arange(count) - keep.start, 4096)
    found = backend.block_spectra(backend.to_device(series), 4096, keep, np.ones(600), count=count)
    assert_close(backend.to_host(found), np.fft.rfft(blocks)[:, :600])


@pytest.mark.parametrize("length", [1, 3000, 50_001])
def test_blocks_convolve(backend, rng, length):
    series, taps = rng.standard_normal(length).astype("f4"), rng.standard_normal(101)
    size, keep = 4096, range(70, 4000)
    response = np.fft.rfft(np.roll(np.pad(taps, (0, size - 101)), -50)) / size
    spectra = backend.block_spectra(backend.to_device(series), size, keep, response)
    found = backend.to_host(backend.real_series(spectra, size, keep, length))
    assert_close(found, signal.convolve(series, taps, "same"))


@pytest.mark.parametrize("first_bin", [0, 9])
@pytest.mark.parametrize(("blocks", "count", "size"), [(1, 1, 512), (11, 3, 4096)])
def test_complex_series(backend, rng, blocks, count, size, first_bin):
    spectra, filters = noise(rng, blocks, size + 9), noise(rng, count, size)
    keep = range(100, size - 50)
    length = blocks * len(keep) - 7
    on_device = map(backend.to_device, (spectra, filters))
    found = backend.complex_series(*on_device, keep, length, first_bin)
    in_band = spectra[:, first_bin : first_bin + size].astype(complex)
    z = size * np.fft.ifft(in_band * filters[:, None])[..., keep]
    assert_close(backend.to_host(found), z.reshape(count, -1)[:, :length].ravel())


@pytest.mark.parametrize(("size", "first", "count"), [(4096, 0, 3), (1024, -512, 41)])
def test_periodograms(backend, rng, size, first, count):
    series, window = rng.standard_normal(20_000).astype("f4"), rng.random(size).astype("f4")
    frames = windows(series, first + size // 2 * np.arange(count), size)
    found = backend.periodograms(backend.to_device(series), window, first, count)
    assert_close(found, np.abs(np.fft.rfft(frames * window)) ** 2)


@pytest.mark.parametrize("length", [512, 20_001])
def test_equalise(backend, rng, length):
    starts = np.arange(-512, length, 512)
    series, window = rng.standard_normal(length).astype("f4"), rng.random(1024).astype("f4")
    gain, shares = rng.random((len(starts), 3)).astype("f4"), rng.random((3, 513)).astype("f4")
    frames = np.fft.irfft(np.fft.rfft(windows(series, starts, 1024) * window) * (gain @ shares))
    total = np.zeros(starts[-1] + 1536)
    np.add.at(total, np.add.outer(starts + 512, np.arange(1024)), 1024 * frames * window)
    found = backend.equalise(backend.to_device(series), window, gain, shares)
    assert_close(backend.to_host(found), total[512 : 512 + length])


@pytest.mark.parametrize(("count", "size"), [(0, 512), (1, 8), (37, 512), (9, 4096)])
def test_spectra(backend, rng, count, size):
    series, bins = noise(rng, 5000), range(size // 4, size)
    starts = rng.integers(-size, 5000, count)
    found = backend.spectra(backend.to_device(series), starts, size, bins)
    assert_close(backend.to_host(found), np.fft.fft(windows(series, starts, size))[:, bins])


@pytest.mark.parametrize("count", [0, 150])
def test_add_spectra(backend, rng, count):
    spectra, series, factors = noise(rng, 5, 512), noise(rng, 3000), noise(rng, 4, 128)
    which, starts, rows = (rng.integers(stop, size=count) for stop in (5, 3000, 4))
    expected = spectra[which].astype(complex)
    expected[:, :128] += np.fft.fft(windows(series, starts, 128)) * factors[rows]
    spectra, series = map(backend.to_device, (spectra, series))
    found = backend.add_spectra(spectra, which, series, starts, factors, rows)
    assert_close(backend.to_host(found), expected)


@pytest.mark.parametrize(("count", "zeros"), [(0, 5), (1, 0), (150, 22)])
def test_join_bands(backend, rng, count, zeros):
    gain, bands, expected = 1 + rng.random(count, "f4"), [], [np.zeros((count, zeros))]
    for size, kept in [(16, range(3, 13)), (128, range(128)), (2048, range(500, 2048))]:
        series, starts = noise(rng, 3000), rng.integers(-size, 3000, count)
        coordinates, basis = rng.random((count, 5), "f4"), 20 * rng.random((5, len(kept)), "f4")
        bands.append(BandWindows(backend.to_device(series), starts, size, kept, coordinates, basis))
        turned = np.exp(1j * coordinates.astype(float) @ basis)
        expected.append(gain[:, None] * turned * np.fft.fft(windows(series, starts, size))[:, kept])
    expected = np.hstack(expected)
    found = backend.join_bands(bands, gain, expected.shape[1])
    assert_close(backend.to_host(found), expected, 2e-5)


def draw_waves(rng, rows, place, angles=10):
    """Waves at places among 20 nodes, and their values."""
    amplitude, angle = (rng.uniform(-a, a, (rows, 20)).astype("f4") for a in (1, angles))
    below = np.minimum(place, 18).astype(np.int32)
    length, turn = (
        np.reshape([np.interp(place, range(20), row) for row in y], (rows, len(place)))
        for y in (amplitude, angle)
    )
    return Waves(amplitude, angle, below, np.float32(place - below)), length * np.exp(1j * turn)


@pytest.mark.parametrize(("rows", "angles"), [(0, 1), (3, 10), (3, 1000)])
def test_waves(backend, rng, rows, angles):
    waves, expected = draw_waves(rng, rows, np.linspace(0, 19, 777), angles)
    assert_close(backend.to_host(backend.waves(waves)), expected, 1e-6 * angles)


@pytest.mark.parametrize("count", [0, 1, 23])
def test_correlate(backend, rng, count):
    for bins in (1024, 512):  # the second must be padded with zeros, not with what the first left
        spectra, filters = noise(rng, count, bins), noise(rng, 7, bins)
        rows = rng.integers(7, size=count)
        on_device = map(backend.to_device, (spectra, filters))
        found = backend.to_host(backend.correlate(*on_device, rows, 1024, range(100, 301)))
        expected = 1024 * np.fft.ifft(spectra.astype(complex) * filters[rows], 1024)
        assert_close(found, expected[:, 100:301])


@pytest.mark.parametrize("count", [0, 600])
def test_loudest(backend, rng, count):
    z, either_side = noise(rng, 6, 100), noise(rng, 2, 7) / 3
    rows, starts, expected = rng.integers(6, size=count), rng.integers(8, 160, count), []
    for row, start in zip(z[rows], starts, strict=True):
        whole = [half // 2 for half in range(start, start + 23) if half % 2 == 0]
        t = whole[np.abs(row[whole]).argmax()]
        expected.append(np.abs([row[t], *either_side @ row[t - 3 : t + 4]]).max() ** 2)
    found = backend.loudest(backend.to_device(z), rows, starts, 23, either_side)
    assert_close(found, np.array(expected))


@pytest.mark.parametrize("count", [0, 5])
def test_band_sums(backend, rng, count):
    spectra, filters, shifts = (noise(rng, rows, 2048) for rows in (count, 3, 9))
    rows, edges = rng.integers(3, size=count), np.sort(rng.integers(2049, size=(count, 17)))
    edges[:, -2:] = 2048  # an empty band
    inside = (edges[:, :-1, None] <= range(2048)) & (edges[:, 1:, None] > range(2048))
    found = backend.band_sums(*map(backend.to_device, (spectra, filters)), rows, edges, shifts)
    assert_close(found, np.einsum("nf,sf,nbf->nsb", spectra * filters[rows], shifts, inside * 1.0))


def held_filters(backend, rng, size):
    """Three sets of filters, on the device and as values."""
    place = rng.uniform(0, 19, SWEEP)
    waves, filters = zip(*(draw_waves(rng, size, place) for _ in range(3)), strict=True)
    return backend.pack(waves.__getitem__, 3), np.array(filters)


def expanded_filters(backend, rng, size, terms):
    """Likewise, for filters with so many terms in their amplitudes and their angles."""
    amplitude, angle = (
        (rng.uniform(-1, 1, (3, size, count)), rng.uniform(-most, most, (count, SWEEP)))
        for count, most in zip(terms, (1, 10), strict=True)
    )
    filters = np.matmul(*amplitude) * np.exp(1j * np.matmul(*angle))
    return backend.pack_expansions(amplitude, angle), filters


@pytest.fixture(
    params=[(0, 2), (1, 1), (11, 16), (3, 37), (0, 2, 1, 1), (11, 16, 1, 2), (3, 37, 5, 13)],
    ids=str,
)
def sweep(request, backend, rng):
    """The first arguments of `snr_series` and `peaks`, and the outputs of all their filters."""
    count, size, *terms = request.param
    packed, filters = (
        expanded_filters(backend, rng, size, terms) if terms else held_filters(backend, rng, size)
    )
    spectra, sets = noise(rng, count, SWEEP), rng.integers(3, size=count)
    z = SWEEP * np.fft.ifft(spectra[:, None] * filters[sets])
    return (backend.to_device(spectra), packed, sets), z


@pytest.mark.parametrize("keep", [range(SWEEP), range(250, 263)])
@pytest.mark.parametrize("repeats", [1, 6])
def test_snr_series(backend, rng, sweep, keep, repeats):
    (arguments, z), matrix = sweep, noise(rng, len(keep), 25)
    kept = rng.integers(z.shape[1], size=(len(z), 11)).repeat(repeats, axis=0)
    spectra, filters, sets = arguments
    turns = np.exp(1j * np.arange(len(kept))).astype("c8")[:, None]
    spectra = backend.to_device(backend.to_host(spectra).repeat(repeats, axis=0) * turns)
    arguments, z = (spectra, filters, sets.repeat(repeats)), z.repeat(repeats, 0) * turns[..., None]
    scale = rng.random(kept.shape).astype("f4")
    expected = np.take_along_axis(z, kept[..., None], axis=1)[..., keep] * scale[..., None] @ matrix
    found = backend.snr_series(*arguments, kept, scale, keep.start, matrix)
    # The CPU expands filters with shorter polynomials for the sine and cosine.
    assert_close(backend.to_host(found), expected, 5e-5 if filters.amplitude_terms else 1e-5)


@pytest.mark.parametrize("bin_size", [7, 40, 64])
def test_peaks(backend, rng, sweep, bin_size):
    (arguments, z), keep = sweep, range(33, 33 + 5 * bin_size)
    halfway = np.complex64(0.7 * np.exp(1j * rng.uniform(-np.pi, np.pi, (3, z.shape[1]))))
    c, here = halfway[arguments[2], :, None], z[..., keep]
    both = np.stack([here, here * c.conj() + z[..., np.add(keep, 1)] * c], axis=-1)
    expected = np.abs(both.reshape(*z.shape[:2], 5, 2 * bin_size).swapaxes(1, 2)) ** 2

    power, place = backend.peaks(*arguments, halfway, keep, bin_size)
    is_expanded = arguments[1].amplitude_terms
    np.testing.assert_allclose(power, expected.max(axis=-1), rtol=3e-4 if is_expanded else 1e-4)
    np.testing.assert_array_equal(place, expected.argmax(axis=-1))


@pytest.mark.parametrize(
    ("count", "detectors", "loudness", "x2_floor"),
    [(0, 2, 1, 9.0), (4, 2, 1.5, 9.0), (4, 2, 1.5, 25.0), (3, 3, 30, 9.0)],
)
def test_coherent_sums(backend, rng, count, detectors, loudness, x2_floor):
    delays, rows, templates, times, depth = 7, 2, 5, 9, 6.0
    u, weight = noise(rng, delays, rows, detectors, ENTRIES), rng.random((delays, rows, 1, ENTRIES))
    table = np.concatenate([u.real, u.imag, weight], 2, dtype="f4").reshape(delays * rows, -1, 16)
    table = np.asfortranarray(table)  # any order must do
    offsets, which = rng.integers(6, size=(delays, detectors - 1)), rng.integers(2, size=count)
    sensitivity = rng.uniform(0.3, 2, (count, detectors)).astype("f4")
    log_prior = rng.uniform(-9, -3, (count, templates)).astype("f4")
    first = loudness * noise(rng, 2, templates, times)
    others = loudness * noise(rng, detectors - 1, count, templates, times + 5)

    # With axes for the candidate, template, time, delay, row and entry.
    later = [
        z[..., np.add.outer(range(times), at)] for z, at in zip(others, offsets.T, strict=True)
    ]
    z = np.stack(np.broadcast_arrays(first[which][..., None], *later), axis=-1).astype(complex)
    seen = u * sensitivity[:, None, None, :, None].astype(float)
    length = np.linalg.norm(seen, axis=3)[:, None, None]
    half = np.abs(np.einsum("nktod,norde->nktore", z, seen.conj()) / length) ** 2 / 2
    exponent = half + log_prior[..., None, None, None, None]
    g = np.maximum(2 * half.max(axis=-1, keepdims=True), x2_floor) ** -2.5
    peak = exponent.max(axis=(1, 2, 3, 4, 5), keepdims=True)
    terms = weight[:, :, 0] * length**3 * g * (exponent.max(axis=-1, keepdims=True) > peak - depth)

    on_device = backend.to_device(first), which, list(map(backend.to_device, others))
    log_sum, best = backend.coherent_sums(
        table, offsets, sensitivity, log_prior, *on_device, depth, x2_floor
    )
    assert len(log_sum) == len(best) == count
    for i in range(count):
        assert log_sum[i] == pytest.approx(special.logsumexp(exponent[i], b=terms[i]), abs=3e-3)
        assert tuple(best[i]) == np.unravel_index(exponent[i].argmax(), exponent[i].shape)[:3]
