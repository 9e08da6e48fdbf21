import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import integrate, stats

from hybridsearch.filtering import glitch_model
from hybridsearch.filtering.chisq import DEGREES
from hybridsearch.filtering.fits import Fits
from hybridsearch.filtering.glitch_model import TYPICAL_RATE, weigh
from hybridsearch.filtering.glitch_times import GlitchTimes
from hybridsearch.filtering.shapes import F0

BANDWIDTH, RATE = 30.0, 1024  # Hz


def fits_of(snr, chisq, shape_snr, time_bandwidth=3.0, overlap=0.9):
    """Return fits in which one shape has `shape_snr`, and the rest see nothing."""
    snr, chisq, shape_snr, time_bandwidth, overlap = np.broadcast_arrays(
        np.atleast_1d(snr).astype(float), chisq, shape_snr, time_bandwidth, overlap
    )
    one_shape = np.arange(len(F0)) == 0
    return Fits(
        ringing_time=np.ones(len(snr)),
        z=snr.astype(complex),
        chisq=chisq,
        bandwidth=np.full(len(snr), BANDWIDTH),
        time_bandwidth=time_bandwidth,
        shape_power=np.outer(shape_snr**2, one_shape),
        shape_overlap=np.outer(overlap, one_shape),
    )


def evidence_of(*values, rate=TYPICAL_RATE):
    return weigh(fits_of(*values), np.full(len(F0), BANDWIDTH), rate)


@pytest.mark.parametrize("snr", [5, 10, 30, 300])
def test_the_chisq_likelihood_is_that_of_the_noncentral_distribution(snr):
    """In each bin of mismatch, over the central 90% of the chi-squared there."""
    edges = glitch_model._MISMATCH_EDGES
    for index in range(0, len(edges) - 1, 4):
        added = snr**2 * np.geomspace(edges[index], edges[index + 1], 41)
        if added[0] > 1000:  # The bin is then wider than the distribution; see the next test.
            break
        chisq = stats.ncx2.ppf([0.05, 0.25, 0.5, 0.75, 0.95], DEGREES, added[20])
        exact = np.log(stats.ncx2.pdf(chisq[:, None], DEGREES, added).mean(axis=1))
        ours = glitch_model._log_chisq_likelihood(fits_of(snr, chisq / DEGREES, 0))[:, index]
        # It is widened by half a bin, where an even spread has 1 / sqrt(12) of one.
        assert ours + stats.chi2.logpdf(chisq, DEGREES) == pytest.approx(exact, abs=np.log(3) / 2)


@pytest.mark.parametrize("snr", [6, 10, 30, 300])
@pytest.mark.parametrize("mismatch", [0.01, 0.05, 0.2, 1])
def test_a_mergers_chisq_is_weighed_as_the_integral_over_mismatches(snr, mismatch):
    chisq, mismatches = DEGREES + mismatch * snr**2, np.geomspace(1e-6, 100, 5000)
    density = stats.ncx2.pdf(chisq, DEGREES, mismatches * snr**2)
    priors = stats.lomax(glitch_model._MISMATCH_POWERS, scale=glitch_model._MISMATCH_SCALES)
    exact = integrate.trapezoid(density * priors.pdf(mismatches), mismatches)
    fits = fits_of(snr, chisq / DEGREES, 0)
    ours = glitch_model._merger_leftovers(fits, glitch_model._log_chisq_likelihood(fits))[0, :2]
    assert ours + stats.chi2.logpdf(chisq, DEGREES) == pytest.approx(np.log(exact), abs=0.3)


def test_a_shapes_odds_are_the_integral_over_amplitude_phase_and_time():
    """For a pulse of SNR 20 with a Gaussian spectrum; the number of glitches goes as SNR^-1.5."""
    snr, time = np.linspace(10, 30, 401)[:, None], np.linspace(-0.003, 0.003, 401)
    z = 20 * np.exp(-((2 * np.pi * BANDWIDTH * time) ** 2) / 2)
    likelihood = stats.rice.pdf(z, snr) / stats.rayleigh.pdf(z)
    rate = TYPICAL_RATE / len(F0) * stats.pareto.pdf(snr, 1.5, scale=7.5)
    exact = integrate.trapezoid(integrate.trapezoid(rate * likelihood, time), snr[:, 0])
    assert evidence_of(0, 1, 20).log_glitch_odds == pytest.approx(np.log(exact), abs=0.05)


@given(st.floats(0, 1e4), st.floats(0, 1e7), st.floats(0, 1e4), st.floats(0, 1e4), st.floats(0, 1))
@example(0, 0, 0, 0, 1)
@example(1e4, 1, 1e4, 0, 1)
def test_the_evidence_is_finite(snr, chisq, shape_snr, time_bandwidth, overlap):
    with np.errstate(divide="raise", over="raise", invalid="raise"):
        evidence = evidence_of(snr, chisq, shape_snr, time_bandwidth, overlap)
        assert np.isfinite([evidence.log_evidence, evidence.log_glitch_odds]).all()


@given(st.tuples(*[st.floats(3, 30)] * 3, st.floats(0, 300), st.floats(0, 1)), st.integers(0, 4))
def test_the_evidence_is_continuous_in_each_input(values, which):
    """The greatest step of a continuous function shrinks with the spacing, and a jump does not."""
    low, high = [(3, 30), (0.3, 10), (3, 30), (0.1, 300), (0, 0.99)][which]
    values = [values[0], values[1] / 6, *values[2:]]
    steps = []
    for _ in range(3):
        values[which] = grid = np.linspace(low, high, 401)
        change = np.abs(np.diff(evidence_of(*values).log_evidence))
        low, high = grid[change.argmax() :][:2]
        steps.append(change.max())
    assert steps[-1] < 1e-3 * steps[0] + 1e-9


@given(st.floats(8, 1e4), st.floats(0.3, 1), st.floats(0, 1000))
def test_a_glitch_cancels_itself_however_loud(shape_snr, match, time_bandwidth):
    """Only the glitch's own prior is left, which goes as SNR^-4.5."""
    snr = match * shape_snr
    chisq = 1 + (shape_snr**2 - snr**2) / DEGREES
    evidence = evidence_of(snr, chisq, shape_snr, time_bandwidth, match)
    assert evidence.log_evidence < 11 + 4.5 * np.log(shape_snr)
    assert evidence.glitch_probability > 0.99


@given(st.floats(4, 100), st.floats(0.5, 5), st.floats(0.3, 1))
def test_more_glitches_never_favour_a_merger_that_fits(snr, chisq, compactness):
    calm, busy = (evidence_of(snr, chisq, compactness * snr, rate=rate) for rate in (1e-3, 0.1))
    assert busy.log_evidence <= calm.log_evidence + 1e-3


def test_a_transient_on_the_track_explains_ringing_and_costs_a_clean_merger_little():
    ringing, clean = fits_of(7, 2.5, 3, 400, 0.1), fits_of(7, 1.0, 3, 400, 0.1)

    def cost(fits):
        without, with_one = (weigh(fits, np.full(len(F0), BANDWIDTH), 0.01, n) for n in (0, 1))
        return without.log_evidence - with_one.log_evidence

    assert cost(ringing) > 10
    assert 0 < cost(clean) < 3


def glitches_at(seconds, length):
    samples = np.array(seconds, int) * RATE
    return GlitchTimes(samples, *np.ones((4, len(samples))), length * RATE, RATE)


@pytest.mark.parametrize(
    ("length", "at", "count", "watched"),
    [(8, 4, 0, 8), (96, 50, 4, 96), (2000, 50, 5, 306), (2000, 1000, 0, 512)],
)
def test_the_rate_is_the_mean_of_the_gamma_poisson_posterior(length, at, count, watched):
    """The glitch at 51 s is the candidate's own, and that at 400 s is beyond its window."""
    seconds = [second for second in (10, 20, 30, 51, 90, 300, 400) if second < length]
    rates = np.linspace(0, 0.5, 50_001)
    posterior = stats.expon.pdf(rates, scale=TYPICAL_RATE) * stats.poisson.pmf(
        count, rates * watched
    )
    expected = integrate.trapezoid(rates * posterior) / integrate.trapezoid(posterior)
    ours = glitches_at(seconds, length).rate(np.array([at * RATE]))
    assert ours == pytest.approx(expected, rel=1e-4)


def test_what_two_detectors_saw_at_once_does_not_raise_the_rate():
    own = glitches_at([10, 20, 30], 96).discounting(glitches_at([20, 31], 96))
    assert own.counted.tolist() == [1, 0, 1]
    assert own.probability_at(own.sample).tolist() == [1, 1, 1]
