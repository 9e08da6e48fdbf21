"""The steps of the search for bursts, against LAL, SciPy and closed forms."""

import lalsimulation
import numpy as np
import pytest
from scipy import fft, signal

from hybridsearch.burst.candidates import find_candidates
from hybridsearch.burst.chirplets import FRAME, FREQUENCIES, RATE, Chirplet, first_pass
from hybridsearch.burst.clusters import Cluster
from hybridsearch.burst.coherence import Coherence
from hybridsearch.burst.frames import network_frames
from hybridsearch.burst.pixels import pixels
from hybridsearch.burst.triggers import find_triggers
from hybridsearch.coincidence.slides import Slides
from hybridsearch.pipeline.chunks import read_chunk
from hybridsearch.pipeline.condition import condition_chunk
from hybridsearch.pipeline.engine import Engine
from hybridsearch.ranking.forms import FORMS
from hybridsearch.ranking.scale import Scale
from hybridsearch.stages.choice import trigger_stages

MERGER = 40


def waveform(chirplet):
    spectrum, bins = np.zeros(len(FREQUENCIES), np.complex64), chirplet.bins(FREQUENCIES, 5)
    spectrum[bins] = chirplet.envelope(FREQUENCIES[bins]) * chirplet.track(FREQUENCIES[bins])
    return spectrum


def analytic(spectrum):
    return fft.fftshift(fft.ifft(spectrum, FRAME))


@pytest.fixture(scope="module")
def frames(simulate):
    engine = Engine(trigger_stages(None, None, burst=True))
    (chunk,) = engine.plan(simulate(96, (MERGER, 45, 35, 60)))
    (stretch,) = read_chunk(chunk, engine.lead).stretches
    return network_frames(condition_chunk(stretch, engine.stages, engine.workspace)[0].strain)


def test_a_chirplet_without_a_sweep_is_lals_sine_gaussian():
    plus, cross = lalsimulation.SimBurstSineGaussian(20, 150, 1, 0, 0, 1 / RATE)
    theirs = plus.data.data + 1j * cross.data.data
    ours = analytic(waveform(Chirplet(150, 1 / (np.sqrt(2) * 20), 0, 1)))
    overlap = np.abs(signal.correlate(ours, theirs)).max()
    assert overlap / np.linalg.norm(ours) / np.linalg.norm(theirs) > 0.999


def test_a_bend_of_one_is_scipys_linear_chirp():
    chirplet, t = Chirplet(150, 0.1, 3, 1), (np.arange(FRAME) - FRAME // 2) / RATE
    ours, hz_per_second = analytic(waveform(chirplet)), 150 / chirplet.slope
    theirs = np.abs(ours) * signal.hilbert(signal.chirp(t, 150, 1, 150 + hz_per_second))
    assert abs(np.vdot(ours, theirs)) / np.linalg.norm(ours) / np.linalg.norm(theirs) > 0.99


def test_the_first_pass_prefers_no_direction_in_time():
    assert {Chirplet(c.centre, c.width, -c.sweep, c.bend) for c in first_pass()} == {*first_pass()}


def test_the_snr_is_scipys_correlation_and_has_the_variance_two(frames):
    own, spectrum = frames[0], waveform(Chirplet(110, 0.3, 1.5, -1))
    template = analytic(spectrum * own.response)
    template *= np.sqrt(2) / np.linalg.norm(template)
    expected = signal.correlate(own.data.white, template, "valid")

    samples = np.arange(45 * RATE, 90 * RATE, 37)
    z = own.snr(spectrum[None], samples, 3)[:, 0]
    assert z == pytest.approx(expected[samples[:, None] - FRAME // 2 + np.arange(-3, 4)], abs=0.1)
    assert np.mean(np.abs(z) ** 2) == pytest.approx(2, rel=0.08)


@pytest.mark.parametrize("window", [32, 256])
def test_pixels_hold_a_waveforms_energy_and_give_it_back(window):
    wave = analytic(waveform(Chirplet(200, 0.15, 2, 1))).real.astype(np.float32)
    (all_pixels,) = pixels(wave[None], window)
    assert np.sum(np.abs(all_pixels) ** 2) == pytest.approx(np.sum(wave**2), rel=1e-3)
    again = Cluster(window, np.ones(all_pixels.shape, bool), 0, all_pixels).excess_strain()
    assert again == pytest.approx(wave, abs=0.01 * float(wave.max()))


def test_a_loud_mergers_coherent_energy_is_that_of_its_snrs(frames):
    """For one waveform with energies a and b in two detectors, E_c is 2 a b / (a + b)."""
    slides = Slides(0, 1).within(range(3 * RATE, 90 * RATE), RATE, 2)
    triggers = [find_triggers(own) for own in frames]
    candidates = find_candidates(frames, triggers, ("H1", "L1"), slides)
    found = max(candidates, key=lambda each: each.trigger.snr)
    (a, b), coherence = np.abs(found.pairs.z[0]) ** 2, Coherence.of(found)
    assert np.sqrt(a + b) == pytest.approx(60, rel=0.06)
    assert coherence.coherent_energy == pytest.approx(2 * a * b / (a + b), rel=0.06)
    assert coherence.network_correlation > 0.95
    assert coherence.eta0**2 == pytest.approx(coherence.coherent_energy)


def test_w_has_the_published_form_of_the_trees_plus_the_likelihood_ratio():
    w = FORMS["burst"].penalty(np.full(2, 8.0), np.array([-3.0, 20]), np.array([3.0, 3]))
    assert w == pytest.approx([-np.log(1 - 0.995 * np.sqrt(0.5)) / 5.3, 1], abs=1e-3)


def test_the_scale_gives_noise_a_banks_rates():
    """Exponential noise of 10,000 events a month has one a month above ln 10,000."""
    stat = np.random.default_rng(0).exponential(size=1_000_000)
    scale = Scale.of_noise(stat, np.full(len(stat), 0.01))
    expected = np.sqrt(7.3**2 - 2 * np.log([100, 1]))
    assert scale(np.log([100, 10_000])) == pytest.approx(expected, abs=0.04)
    assert np.all(np.diff(scale(np.linspace(0, 30, 300))) > 0)
