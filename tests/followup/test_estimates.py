"""The parts of the posterior, against LAL, Astropy and sums by brute force."""

from dataclasses import replace

import numpy as np
import pytest

from hybridsearch import search
from hybridsearch.bank.matches import InnerProduct
from hybridsearch.coincidence.slides import Slides
from hybridsearch.evaluation.importance import network_snr
from hybridsearch.followup import estimates, masses
from hybridsearch.followup.distance import sample_distances
from hybridsearch.followup.likelihood import SERIES_RATE, SERIES_REACH, EventData
from hybridsearch.followup.waveform_table import component_masses, nodes_between, waveforms
from hybridsearch.physics.cosmology import redshift_at, volume_over_euclidean
from hybridsearch.physics.detectors import DETECTORS
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.populations import POPULATIONS
from hybridsearch.physics.waveforms import amplitude_and_phase
from hybridsearch.pipeline.engine import Engine
from hybridsearch.simulation.injections import Injections

LEVELS = np.array([0.05, 0.5, 0.95])


def quantiles(values, weights):
    return np.quantile(values, LEVELS, weights=weights, method="inverted_cdf")


def searched(strain):
    """The loudest event, and the data, template and SNR from which its masses were sampled."""
    calls = []
    with pytest.MonkeyPatch.context() as patch:

        def spy(*arguments):
            calls.append(arguments[:3])
            return masses.sample_masses(*arguments)

        patch.setattr(estimates, "sample_masses", spy)
        result = search(strain, slides=0, model=None, workers=1)
    return result.event(result.events["stat"].argmax()), *max(calls, key=lambda call: call[2])


@pytest.fixture(scope="module")
def merger(simulate):
    return searched(simulate(64, (30, 36, 24, 13), seed=4))


@pytest.mark.parametrize(("lightest", "heaviest", "stride"), [(4, 150, 2), (0.87, 4, 1)])
def test_the_table_gives_the_waveforms_of_lal(lightest, heaviest, stride):
    rng, nodes = np.random.default_rng(0), nodes_between(20, 496, stride)
    limits = [np.log(lightest), np.log(0.05), -0.95], [np.log(heaviest), 0, 0.95]
    sources = rng.uniform(*limits, (60, 3))
    spin = sources[:, 2]
    binaries = np.column_stack([*component_masses(*np.exp(sources[:, :2].T)), spin, spin])
    fine = 20 * np.exp(0.025 * np.arange(stride * len(nodes)))
    exact_amplitude, exact_phase = (
        part[:, ::stride] for part in amplitude_and_phase(binaries, fine)
    )
    amplitude, phase = waveforms(sources, nodes)

    product = InnerProduct(nodes, nodes / noise_curve("O3")(nodes))
    assert product.sigma(amplitude * 1e-23) == pytest.approx(product.sigma(exact_amplitude), 0.02)
    overlaps = product.vectors(amplitude, phase) * product.vectors(exact_amplitude, -exact_phase)
    matches = np.abs(overlaps @ product.shifts(np.linspace(-2e-3, 2e-3, 81)).T).max(axis=1)
    assert np.median(matches) > 0.9999 and matches.min() > 0.99


def test_the_templates_snr_is_that_of_a_plain_matched_filter(simulate, monkeypatch):
    calls, of = [], EventData.of
    monkeypatch.setattr(EventData, "of", lambda *given: calls.append(given) or of(*given))
    *_, snr = searched(simulate(32, (20, 12, 9, 20)))
    ((streams, template, samples),) = calls
    bank, size = streams[0].filters.part, len(streams[0].data.white)
    frequencies = np.fft.rfftfreq(size, 1 / 1024)
    band = frequencies >= 20
    (amplitude,), (phase,) = amplitude_and_phase(bank.binaries[[template]], frequencies[band])
    plain = []
    for stream, sample in zip(streams, samples, strict=True):
        merger_time = sample / 1024 + bank.merger_time[template]
        whitened = amplitude * stream.data.whitener.response(size)[band]
        signal = whitened * np.exp(1j * (phase - 2 * np.pi * frequencies[band] * merger_time))
        overlap = np.vdot(signal, np.fft.rfft(stream.data.white)[band])
        plain.append(abs(overlap) / np.linalg.norm(signal) / np.sqrt(size / 2))
    series = of(streams, template, samples).series
    assert np.abs(series[:, SERIES_REACH]) == pytest.approx(plain, rel=0.01)
    assert snr == pytest.approx(np.linalg.norm(plain), rel=0.02)


def test_the_masses_are_those_of_a_sum_over_the_prior(merger):
    event, data, _, snr = merger
    rng, count = np.random.default_rng(1), 100_000
    mchirp, ratio = 15 * 3 ** rng.random(count), rng.uniform(0.05, 1, count)
    spin = rng.normal(0, 0.3, count).clip(-0.99, 0.99)
    sources = np.column_stack([np.log(mchirp), np.log(ratio), spin])
    power, _ = data.power(*data.aligned_waveforms(sources))
    weights = np.exp(masses._log_likelihood(sources, power, snr))
    for name, values in {"mchirp": mchirp, "mass_ratio": ratio, "chi_eff": spin}.items():
        expected = quantiles(values, weights)
        found = [event[name + ending] for ending in ("_low", "", "_high")]
        assert found == pytest.approx(expected, abs=0.06 * np.ptp(expected))


@pytest.mark.parametrize("network", [("H1", "L1"), ("H1",)])
def test_the_distances_are_those_of_a_sum_over_the_prior(merger, network):
    """Over random sources, with a grid of distances and the exact integral over phase."""
    from scipy.special import i0e

    rng, count = np.random.default_rng(2), 40_000
    by_detector = ("weights", "products", "series", "centres")
    data = replace(merger[1], **{k: getattr(merger[1], k)[: len(network)] for k in by_detector})
    sin_declination, cosine = rng.uniform(-1, 1, (2, count))
    angles = np.arcsin(sin_declination), *rng.uniform(0, 2 * np.pi, (2, count))
    plus, cross, delay = np.swapaxes([DETECTORS[d].response(*angles) for d in network], 0, 1)
    response = data.sigma[:, None] * (plus * (1 + cosine**2) / 2 - 1j * cross * cosine)
    arrival = data.centres[0] + rng.uniform(-2e-3, 2e-3, count) + delay - delay[0]
    peaks = np.rint((arrival - data.centres[:, None]) * SERIES_RATE).astype(int) + SERIES_REACH
    z = np.take_along_axis(data.series, peaks, axis=1)
    distance = np.linspace(100, 4000, 100)[:, None]
    overlap = np.abs(np.sum(response.conj() * z, axis=0)) / distance
    power = np.sum(np.abs(response) ** 2, axis=0) / distance**2
    likelihood = np.sum(i0e(overlap) * np.exp(overlap - power / 2), axis=1)
    weights = likelihood * (distance**2 * volume_over_euclidean(distance)).ravel()

    found = quantiles(*sample_distances(data, network, 1.0, 20_000, rng))
    assert found == pytest.approx(quantiles(distance.ravel(), weights), rel=0.07)


def test_three_detectors_find_the_distance(simulate):
    detectors = "H1", "L1", "V1"
    event, *_ = searched(simulate(64, (30, 36, 24, 25), detectors=detectors))
    place = {"ra": 1.0, "dec": 0.7, "polarization": 0.3, "inclination": 0.5, "distance": 1.0}
    columns = {"tc": np.array([1_240_000_030.0]), "mass1": np.array([36.0]), "mass2": np.r_[24.0]}
    at_one_mpc = Injections(columns, POPULATIONS[3].static_args | place)
    true = network_snr(at_one_mpc, dict.fromkeys(detectors, noise_curve("O3"))).item() / 25
    assert true / 4 < event["distance_low"] < true < event["distance_high"] < 3 * true


def test_strain_in_unknown_units_gives_masses_and_no_distance(simulate):
    strain = simulate(64, (30, 36, 24, 13), seed=4)
    for series in strain:
        series.samples[:] *= 1e9
    event, *_ = searched(strain)
    assert event["mchirp_low"] < 25.5 < event["mchirp_high"]
    assert np.isnan([event[name] for name in ("distance", "mass1_source", "nsbh_fraction")]).all()


def test_neutron_stars_are_counted_in_the_source_frame():
    binaries = np.array([[3.5, 3.2], [20, 3.2], [20, 3.2], [20, 10]])
    sources = np.array([estimates._as_source(np.r_[masses, 0, 0]) for masses in binaries])
    samples = masses.Samples(sources, np.array([0.1, 0.2, 0.3, 0.4]), np.ones(4))
    summary = estimates._summary(samples, np.array([1000.0, 1000, 100, 1000]))  # z = 0.2 and 0.02
    found = dict(zip(estimates.ESTIMATES, summary, strict=True))
    assert (found["bns_fraction"], found["nsbh_fraction"]) == pytest.approx((0.1, 0.2))


def test_the_cosmology_is_astropys():
    planck = pytest.importorskip("astropy.cosmology").Planck15
    redshift = np.array([0.01, 0.3, 1, 3])
    distance = planck.luminosity_distance(redshift).value
    assert redshift_at(distance) == pytest.approx(redshift, rel=3e-3)
    slope = (planck.luminosity_distance(redshift + 1e-5).value - distance) / 1e-5
    volume = planck.differential_comoving_volume(redshift).value / (1 + redshift) / slope
    assert volume_over_euclidean(distance) == pytest.approx(volume / distance**2, rel=5e-3)


def test_leaving_out_the_estimates_changes_no_event(simulate):
    engine = Engine.of(model=None)
    (chunk,) = engine.plan(simulate(32, (16, 36, 24, 13)))
    whole, bare = (
        each.search_chunk(chunk, Slides(0, 0)).stretches[0].findings
        for each in (engine, engine.without_estimates())
    )
    assert whole.events.stat.tolist() == bare.events.stat.tolist()
    assert np.isfinite(whole.parameters["mchirp"][0]) and np.isnan(bare.parameters["mchirp"][0])
