import numpy as np
import pytest
from scipy import signal, special, stats

from hybridsearch.backend.cpu import CpuBackend
from hybridsearch.conditioning.condition import condition
from hybridsearch.conditioning.resample import resample
from hybridsearch.filtering.chisq import DEGREES
from hybridsearch.filtering.preselection import Preselection
from hybridsearch.filtering.repeats import once_each
from hybridsearch.filtering.single import log_occam_factor
from hybridsearch.filtering.stream import filter_network
from hybridsearch.physics.band import Band
from hybridsearch.physics.detectors import DETECTORS

CPU, BAND = CpuBackend(), Band(20)
RATE = BAND.sample_rate


def conditioned(series):
    """Return the series with no transient removed."""
    strain = resample(CPU, series.samples, series.rate, 0, BAND)
    return condition(CPU, *strain, BAND, lambda *_: slice(0, 1))


def stream_of(filters, series):
    return filter_network(filters, [conditioned(series)], Preselection())[0]


@pytest.fixture(scope="module")
def noise_fits(filters, simulate):
    rng = np.random.default_rng(0)
    filter_index = rng.choice(filters.sub_bank_filters[:, 0], 3000)
    samples = rng.integers(15 * RATE, 505 * RATE, len(filter_index))
    stream = stream_of(filters, simulate(512)[0])
    z = stream.matched.snr(filter_index, samples // 2 * 2, 0)[:, 0]
    return stream, filter_index, z, stream.measure(filter_index, samples)


def test_snr_and_chisq_of_noise_have_their_distributions(noise_fits):
    z, fits = noise_fits[2], noise_fits[3].fits
    assert stats.kstest(np.abs(z) ** 2, stats.chi2(2).cdf).pvalue > 0.01
    assert fits.chisq.mean() == pytest.approx(1, abs=0.02)
    assert fits.chisq.std() == pytest.approx(np.sqrt(2 / DEGREES), rel=0.06)


@pytest.mark.parametrize("step", [64, 5001])
def test_the_loudest_nearby_is_that_of_the_snr_series(noise_fits, step):
    matched, filter_index = noise_fits[0].matched, np.repeat(noise_fits[1][:20], 40)
    samples = 20 * RATE + step * np.tile(np.arange(40), 20)
    z, offsets = np.abs(matched.snr(filter_index, samples, 14)), np.arange(-14, 15)
    # It looks at every even sample within reach, and at the two odd samples beside the loudest.
    even = (offsets % 2 == 0) & (np.abs(offsets - samples[:, None] % 2) <= 11)
    beside = np.abs(offsets - offsets[np.argmax(z * even, axis=1), None]) <= 1
    error = np.sqrt(matched.loudest(filter_index, samples, 11)) - np.max(z * beside, axis=1)
    assert abs(error.mean()) < 0.03
    assert error.std() < 0.06


def test_sensitivity_is_one_in_the_banks_own_noise(noise_fits):
    stream, filter_index, _, _ = noise_fits
    assert stream.sensitivity.typical(filter_index) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("masses", [(7.3, 7.1), (12, 8), (45, 8), (30, 25), (190, 120), (120, 15)])
def test_the_coarse_pass_and_its_neighbours_reach_the_best_of_the_whole_bank(
    filters, simulate, masses
):
    stream = stream_of(filters, simulate(96, (60, *masses, 20))[0])
    filter_index = np.flatnonzero(filters.template < len(filters.part))
    samples = np.rint(
        (60 - filters.part.merger_time[filters.template[filter_index]]) * RATE
    ).astype(int)
    everywhere = np.sqrt(stream.matched.loudest(filter_index, samples, 100).max())
    assert everywhere > 10
    assert stream.triggers.snr.max() > 0.97 * everywhere


@pytest.mark.parametrize("f0", [20, 60, 200])
def test_a_lone_blip_cancels_itself_and_is_counted(filters, simulate, add_blip, f0):
    series = simulate(96)[0]
    add_blip(series, 50, snr=17, f0=f0, gbw=1)
    stream = stream_of(filters, series)
    near = stream.triggers[np.abs(stream.triggers.sample - 50 * RATE) < RATE]
    # Against Gaussian noise alone ln B would be about 100; an event at the threshold has 11.6.
    assert np.all(near.log_evidence + near.log_occam < 4)
    counted = stream.glitches.counted > 0.5
    assert stream.glitches.sample[counted] / RATE == pytest.approx([50], abs=0.5)
    assert stream.glitches.probability_at(np.array([50, 60]) * RATE) == pytest.approx([1, 0])


def test_repeats_are_measured_once(noise_fits):
    fits, asked = noise_fits[3].fits, []

    def measure(filter_index, samples):
        asked.extend(zip(filter_index, samples, strict=True))
        return fits[filter_index + samples]

    filter_index, samples = np.array([3, 0, 3, 3]), np.array([10, 10, 20, 10])
    assert np.array_equal(
        once_each(CPU, measure, filter_index, samples).z, fits.z[filter_index + samples]
    )
    assert sorted(asked) == [(0, 10), (3, 10), (3, 20)]


def test_no_ticks_give_no_evidence(noise_fits):
    stream, nothing = noise_fits[0], np.zeros(0, int)
    assert stream.measure(nothing, nothing).evidence.log_evidence.shape == (0,)


def test_the_glitch_model_costs_gaussian_noise_nothing(noise_fits):
    """Every M is a likelihood ratio against noise, so its mean in noise is one."""
    fits, evidence = noise_fits[3].fits, noise_fits[3].evidence
    assert np.exp(evidence.by_kind[:, 0] - fits.snr**2 / 2).mean() == pytest.approx(1, abs=0.01)
    assert evidence.glitch_probability.mean() < 0.01


@pytest.mark.parametrize("masses", [(9, 8), (36, 29), (150, 110)])
def test_one_detectors_bayes_factor_is_the_sum_over_times_and_orientations(
    filters, simulate, masses
):
    stream = stream_of(filters, simulate(64, (40, *masses, 12), detectors=("L1",))[0])
    best = stream.triggers[[stream.triggers.snr.argmax()]]
    # The peak is narrower than a sample, so it is summed in eighths of one.
    z = stream.matched.snr(best.filter_index, best.sample, 200)[0].astype(complex)
    snr = np.abs(signal.resample(z, 8 * len(z)))[8 * 160 : 8 * 240]
    over_times = special.logsumexp(snr**2 / 2 - 5 * np.log(np.maximum(snr, 3)), b=1 / 8)

    rng = np.random.default_rng(0)
    sine, cosine = rng.uniform(-1, 1, (2, 100_000))
    angles = np.arcsin(sine), *rng.uniform(0, 2 * np.pi, (2, 100_000))
    h1, l1 = (
        np.hypot(plus * (1 + cosine**2) / 2, cross * cosine)
        for plus, cross, _ in (DETECTORS[name].response(*angles) for name in ("H1", "L1"))
    )
    share = np.mean(l1**3) / np.mean(np.hypot(h1, l1) ** 3)
    expected = best.log_prior + np.log(share * 0.8**3) + over_times - snr.max() ** 2 / 2
    # Noise changes the width of the peak by about one part in the SNR.
    ours = log_occam_factor(stream.matched.norms, best, 0.8)
    assert ours == pytest.approx(expected, abs=3 / 12)


@pytest.mark.parametrize("masses", [(9, 8), (36, 29), (90, 70)])
def test_loud_mergers_do_not_raise_the_rate_of_glitches(filters, simulate, masses):
    """Had each counted as a glitch, the rate would be 17 times as high."""
    mergers = [(second, *masses, 25) for second in range(30, 500, 30)]
    rates = []
    for strain in (simulate(512), simulate(512, *mergers)):
        streams = filter_network(filters, list(map(conditioned, strain)), Preselection())
        rates.append(np.array([s.glitches.rate(np.array([255 * RATE])) for s in streams]))
    assert np.all(rates[1] < 2 * rates[0])
