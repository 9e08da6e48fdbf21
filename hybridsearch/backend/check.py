"""Checking one back end against another, operation by operation, on a moment of made-up data."""

from collections.abc import Iterator

import numpy as np

from hybridsearch.backend.base import ENTRIES, SWEEP, Backend, BandWindows, FilterSets, Waves

# Of the largest value in a result. Single precision leaves about 1e-6, the fast exponentials of the
# coherent sum leave more, and an error of 1e-3 moves an SNR of 10 by only 0.01.
TOLERANCE = 1e-3
_SAMPLES = 8192  # in the made-up series
_Results = Iterator[tuple[str, np.ndarray]]  # the name of an operation, and what it gave


class Disagreement(Exception):
    """Two back ends gave different results for the same input."""


def check_backend(backend: Backend, reference: Backend) -> None:
    """Raise `Disagreement` at the first operation whose result differs from the reference's."""
    results = zip(_results(backend), _results(reference), strict=True)
    for (operation, found), (_, expected) in results:
        error = np.abs(found - expected).max() / np.abs(expected).max()
        if not error <= TOLERANCE:  # which is also so for NaN
            raise Disagreement(f"relative error {error:.2g} in {operation}")


def _results(backend: Backend) -> _Results:
    """Run every operation of a back end on the same random numbers each time."""
    rng = np.random.default_rng(0)
    for stage in (_conditioning, _filtering, _filter_sets, _coherent_sums):
        yield from stage(backend, rng)


def _conditioning(backend: Backend, rng: np.random.Generator) -> _Results:
    """Run the operations on long real series."""
    size, keep = 4096, range(256, 3840)
    response, fade = _noise(rng, size // 2 + 1), rng.random(100)
    for precision in (np.float64, np.float32):
        strain = backend.to_device(rng.standard_normal(_SAMPLES).astype(precision))
        spectra = backend.block_spectra(strain, size, keep, response, 0.5, fade)
        yield "block_spectra", backend.to_host(spectra)
    yield "real_series", backend.to_host(backend.real_series(spectra, size, keep, _SAMPLES))

    filters = backend.to_device(_noise(rng, 2, 1024))
    filtered = backend.complex_series(spectra, filters, range(64, 960), _SAMPLES // 4, 100)
    yield "complex_series", backend.to_host(filtered)

    window, hop = _uniform(rng, 1024), 512
    yield "periodograms", backend.periodograms(strain, window, 0, 8)
    gain, shares = _uniform(rng, _SAMPLES // hop + 1, 3), _uniform(rng, 3, hop + 1)
    yield "equalise", backend.to_host(backend.equalise(strain, window, gain, shares))


def _filtering(backend: Backend, rng: np.random.Generator) -> _Results:
    """Run the operations that filter short windows of a complex series with single templates."""
    windows, templates, size = 6, 3, 1024
    series = backend.to_device(_noise(rng, _SAMPLES))
    starts = rng.integers(_SAMPLES, size=windows)
    filter_index = rng.integers(templates, size=windows)
    spectra = backend.spectra(series, starts, size, range(size))
    yield "spectra", backend.to_host(spectra)

    factors, order = _noise(rng, templates, 128), rng.permutation(windows)
    sums = backend.add_spectra(spectra, order, series, starts, factors, filter_index)
    yield "add_spectra", backend.to_host(sums)

    coordinates, basis = _uniform(rng, windows, 4), 10 * _uniform(rng, 4, 100)
    bands = [BandWindows(series, starts, n, range(20, 120), coordinates, basis) for n in (128, 512)]
    yield "join_bands", backend.to_host(backend.join_bands(bands, _uniform(rng, windows), 256))

    filters = backend.waves(_waves(rng, templates, size))
    yield "waves", backend.to_host(filters)
    snr = backend.correlate(spectra, filters, filter_index, size, range(100, 200))
    yield "correlate", backend.to_host(snr)
    half_samples, taps = rng.integers(8, 160, windows), _noise(rng, 2, 7) / 3
    yield "loudest", backend.loudest(snr, order, half_samples, 23, taps)

    band_edges, shifts = np.sort(rng.integers(size, size=(windows, 17))), _noise(rng, 3, size)
    yield "band_sums", backend.band_sums(spectra, filters, filter_index, band_edges, shifts)


def _filter_sets(backend: Backend, rng: np.random.Generator) -> _Results:
    """Run the operations that apply whole sets of filters, both held and made as they are used."""
    set_count, set_size = 2, 20
    waves = [_waves(rng, set_size, SWEEP) for _ in range(set_count)]
    yield from _sweeps(backend, rng, backend.pack(waves.__getitem__, set_count), set_count)

    amplitude, angle = (
        (_uniform(rng, set_count, set_size, terms), size * _uniform(rng, terms, SWEEP))
        for terms, size in ((3, 1), (4, 10))
    )
    yield from _sweeps(backend, rng, backend.pack_expansions(amplitude, angle), set_count)


def _sweeps(
    backend: Backend, rng: np.random.Generator, filters: FilterSets, set_count: int
) -> _Results:
    windows, set_size, kept_count = 3, filters.size, 5
    spectra = backend.to_device(_noise(rng, windows, SWEEP))
    sets = rng.integers(set_count, size=windows)

    kept = rng.integers(set_size, size=(windows, kept_count))
    scale, matrix = _uniform(rng, windows, kept_count), _noise(rng, 13, 25)
    samples = backend.snr_series(spectra, filters, sets, kept, scale, 250, matrix)
    yield "snr_series", backend.to_host(samples)

    halfway = _noise(rng, set_count, set_size) / 2
    for power_or_place in backend.peaks(spectra, filters, sets, halfway, range(33, 113), 40):
        yield "peaks", power_or_place


def _coherent_sums(backend: Backend, rng: np.random.Generator) -> _Results:
    """Run the sum over the sky, for two detectors and for three."""
    candidates, templates, times, delays, longest_delay = 4, 5, 9, 7, 5
    depth, x2_floor = 6.0, 9.0
    for detectors in (2, 3):
        responses = rng.standard_normal((2 * delays, 2 * detectors, ENTRIES), np.float32)
        table = np.concatenate([responses, _uniform(rng, 2 * delays, 1, ENTRIES)], axis=1)
        offsets = rng.integers(longest_delay + 1, size=(delays, detectors - 1))
        sensitivity = 0.5 + _uniform(rng, candidates, detectors)
        log_prior = -5 * _uniform(rng, candidates, templates)
        first = backend.to_device(2 * _noise(rng, candidates, templates, times))
        others = [
            backend.to_device(2 * _noise(rng, candidates, templates, times + longest_delay))
            for _ in range(detectors - 1)
        ]
        which = rng.permutation(candidates)
        for sum_or_place in backend.coherent_sums(
            table, offsets, sensitivity, log_prior, first, which, others, depth, x2_floor
        ):
            yield "coherent_sums", sum_or_place


def _waves(rng: np.random.Generator, count: int, samples: int) -> Waves:
    nodes = 20
    below, share = np.divmod(np.linspace(0, nodes - 1, samples, endpoint=False), 1)
    amplitude, angle = _uniform(rng, count, nodes), 10 * _uniform(rng, count, nodes)
    return Waves(amplitude, angle, below.astype(np.int32), share.astype(np.float32))


def _noise(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(np.complex64)


def _uniform(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.random(shape, np.float32)
