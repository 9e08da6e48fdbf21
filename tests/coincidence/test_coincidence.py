import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special

from hybridsearch.coincidence.bayes_factor import log_bayes_factor
from hybridsearch.coincidence.eta0 import FLOOR, coherent_snr, eta0
from hybridsearch.coincidence.sky import sky_dictionary
from hybridsearch.coincidence.slides import STEP, Slides
from hybridsearch.filtering.clustering import WINDOW, loudest_in_window

SKY = sky_dictionary(("H1", "L1"))


@pytest.fixture(scope="module")
def sources():
    """Responses and delays of isotropic sources, from LAL."""
    import lal

    rng, detectors, rows = (
        np.random.default_rng(1),
        [lal.cached_detector_by_prefix[d] for d in ("H1", "L1")],
        [],
    )
    time = lal.LIGOTimeGPS(1e9)
    gmst = lal.GreenwichMeanSiderealTime(time)
    for ra, sine, psi, c in rng.uniform([0, -1, 0, -1], [2 * np.pi, 1, np.pi, 1], (60_000, 4)):
        patterns = [
            lal.ComputeDetAMResponse(d.response, ra, np.arcsin(sine), psi, gmst) for d in detectors
        ]
        delay = lal.ArrivalTimeDiff(
            detectors[1].location, detectors[0].location, ra, np.arcsin(sine), time
        )
        rows.append([*(p * (1 + c * c) / 2 - 1j * x * c for p, x in patterns), delay * 1024])
    return np.array(rows)[:, :2], np.rint(np.array(rows)[:, 2].real).astype(int)


def log_g(x):
    """The exact integral over distance and phase."""
    rho = np.linspace(3, 30, 500)[:, None]
    integrand = rho**-4 * special.i0e(rho * x) * np.exp(-((rho - x) ** 2) / 2)
    return np.log(integrate.trapezoid(integrand, rho, axis=0)) + x**2 / 2


@pytest.mark.parametrize(
    ("second", "delay", "sensitivity"),
    [
        (-5.5, 0, (1, 1)),
        (-4 + 2j, 7, (1, 1)),
        (5, -3, (1, 1)),
        (-2.5, 2, (1, 1)),
        (-3, -6, (1.2, 0.6)),
    ],
)
def test_bayes_factor_is_the_integral_over_sources(sources, second, delay, sensitivity):
    responses, delays = sources
    seen = responses[delays == delay] * sensitivity
    length = np.linalg.norm(seen, axis=1)
    x = np.abs(seen.conj() @ [6.5, second]) / length
    exact = special.logsumexp(log_g(x), b=length**3) - np.log(
        np.sum(np.linalg.norm(responses, axis=1) ** 3)
    )

    z = np.zeros((1, 1, 2 * SKY.reach + 1), "c8")
    z[..., SKY.reach + delay] = second
    alone = type(SKY)(SKY.response, SKY.weight * (np.arange(z.size) == SKY.reach + delay)[:, None])
    ours, _ = log_bayes_factor(
        alone, np.zeros((1, 1)), np.full((1, 1, 1), 6.5, "c8"), z, np.array([sensitivity], float)
    )
    # The asymptote of g lacks a slowly varying factor of about 1.25. The dictionary is
    # finite; half a unit of ln B is 1% of eta0 at the threshold.
    assert ours[0] + np.log(1.25) == pytest.approx(exact, abs=0.5)


@given(st.floats(8, 1000), st.floats(0.7, 1), st.floats(0, 2 * np.pi), st.integers(-9, 9))
def test_bayes_factor_does_not_depend_on_which_detector_triggered(snr, ratio, phase, delay):
    def one_way(sky, own, other, lag, sensitivity):
        first, second = np.zeros((1, 1, 21), "c8"), np.zeros((1, 1, 21 + 2 * sky.reach), "c8")
        first[..., 10], second[..., 10 + sky.reach + lag] = own, other
        return log_bayes_factor(sky, np.zeros((1, 1)), first, second, np.array([sensitivity]))[0][0]

    a, b = snr, snr * ratio * np.exp(1j * phase)
    forward = one_way(SKY, a, b, delay, (1.0, 0.7))
    assert np.isfinite(forward)
    assert forward < (abs(a) ** 2 + abs(b) ** 2) / 2
    assert forward == pytest.approx(
        one_way(SKY.reversed(), b, a, -delay, (0.7, 1.0)), abs=0.05, rel=1e-5
    )


@given(st.floats(0, 1e5), st.floats(1, 500), st.floats(1, 500), st.floats(0, 1), st.floats(0, 1))
def test_eta0_never_exceeds_the_coherent_snr(log_b, snr1, snr2, trust1, trust2):
    log_b = np.array([log_b])
    assert (
        0
        <= eta0(log_b, np.array([[snr1, snr2]]), np.array([[trust1, trust2]]))
        <= coherent_snr(log_b) + 1e-9
    )


def test_one_detector_alone_cannot_outrank_a_merger_of_snr_nine_and_a_half():
    glitch = eta0(np.array([5e5]), np.array([[1000, 2.5]]), np.ones((1, 2)))
    merger = eta0(np.array([28.0]), np.array([[7.5, 5.8]]), np.ones((1, 2)))
    assert 8 < glitch < merger


@given(st.integers(1, 10_000), st.integers(200, 500_000), st.integers(0, 10**6))
def test_slides_are_distinct_stay_in_the_span_and_reverse(count, half, place):
    span = range(4096, 4096 + 2 * half)
    slides, tick = Slides(count, 5).within(len(span), []), span[place % len(span)]
    numbers = np.arange(slides.count + 1)
    moved = slides.move(tick, numbers, span)
    assert moved[0] == tick
    assert np.all((moved >= span.start) & (moved < span.stop))
    assert np.diff(np.r_[np.sort(moved), moved.min() + len(span)]).min() >= STEP
    assert np.all(slides.move(moved, -numbers, span) == tick)


def test_louder_events_are_sought_in_more_slides():
    reaching = Slides(1000, 5).reaching(np.array([0, FLOOR, FLOOR + 1e-6, 6.5, 7.2, 1e3]))
    assert reaching.tolist() == [-1, -1, 5, 41, 1000, 1000]


@given(st.lists(st.tuples(st.integers(0, 2), st.floats(0, 10)), max_size=40), st.integers(0, 99))
def test_clustering_keeps_exactly_the_unbeaten(events, seed):
    slide, time = np.array(events).reshape(-1, 2).T
    stat = np.random.default_rng(seed).random(len(time))
    rivals = (slide[:, None] == slide) & (np.abs(time[:, None] - time) <= WINDOW)
    unbeaten = np.flatnonzero(~np.any(rivals & (stat > stat[:, None]), axis=1))
    assert sorted(loudest_in_window(slide, time, stat)) == unbeaten.tolist()
