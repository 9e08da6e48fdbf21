"""The long templates of `broad`, against PyCBC on the same data and against the laws of noise."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import signal

from hybridsearch.backend.cpu import CpuBackend
from hybridsearch.bank.bank import Bank
from hybridsearch.conditioning.condition import condition
from hybridsearch.conditioning.resample import resample
from hybridsearch.conditioning.spectrum import NO_HOLES, estimate_psd
from hybridsearch.conditioning.whitening import Whitener
from hybridsearch.filtering.chisq import BINS, DEGREES, power_chisq
from hybridsearch.filtering.long_templates import LongFilters
from hybridsearch.filtering.norms import Norms
from hybridsearch.physics.band import Band
from hybridsearch.physics.waveforms import APPROXIMANT, PARAMETERS
from hybridsearch.strain.sources import open_sources

CPU, BAND = CpuBackend(), Band(20)
RATE, RAW_RATE, STEPS = BAND.sample_rate, 2048, 4  # PyCBC gives so many outputs for each of ours
SECONDS, SNR = 256, 25
REAL_NOISE = "noise/H1_O3a_500s_pycbc.hdf"
SOURCES = {  # the part of the bank, the second of merger, and the binary
    "1+1": (0, 232, (1, 1, 0, 0)),
    "1.4+1.4": (0, 238, (1.4, 1.4, 0, 0)),
    "spinning NSBH": (0, 244, (9, 1.4, 0.8, 0)),
    "heavy and unequal": (1, 250, (70, 5, 0.3, 0)),
}
HOLE_ENDS = np.arange(30, 250, 14)  # s; each hole lasts a second
MERGER_TIMES = {  # s
    "whole": np.linspace(60, 250, 600),
    "begun before the data": np.linspace(3.5, 12, 40),
    "across a hole": np.add.outer(HOLE_ENDS, [0.4, 0.9, 3]).ravel(),
}


@pytest.fixture(scope="module")
def by_part():
    return [LongFilters(part, CPU) for part in Bank.read("broad").parts if part.is_long]


def nearest_filter(filters, binary):
    """Return the sub-bank, the place in it and the filter index of the template most like this."""
    binaries = filters.part.binaries
    distance = np.c_[np.log(binaries[:, :2] / binary[:2]), 0.2 * (binaries[:, 2:] - binary[2:])]
    template = np.linalg.norm(distance, axis=1).argmin()
    sub_bank, place = np.argwhere(filters.part.coarse.neighbours == template)[0]
    return sub_bank, place, filters.sub_bank_filters[sub_bank, place]


def pycbc_template(filters, filter_index):
    """Return LAL's waveform, with time zero where the bank's phase has it."""
    part, template = filters.part, filters.template[filter_index]
    named = dict(zip(PARAMETERS, part.binaries[template], strict=True))
    plus, _ = pytest.importorskip("pycbc.waveform").get_fd_waveform(
        approximant=APPROXIMANT, delta_f=1 / SECONDS, f_lower=21, f_final=512, **named
    )
    plus.data *= np.exp(-2j * np.pi * plus.sample_frequencies.numpy() * part.merger_time[template])
    plus.resize(SECONDS * RATE * STEPS // 2 + 1)
    return plus


@pytest.fixture(scope="module")
def sources(by_part):
    made = {}
    for name, (part, second, binary) in SOURCES.items():
        filters = by_part[part]
        sub_bank, place, index = nearest_filter(filters, np.array(binary))
        made[name] = SimpleNamespace(
            filters=filters,
            sub_bank=np.array([sub_bank]),
            place=place,
            index=np.array([index]),
            sample=np.array([second * RATE]),
            template=pycbc_template(filters, index),
        )
    return made


def whitened(raw):
    """Return whitened strain, its whitener, and the PSD which that stands for."""
    from pycbc.types import FrequencySeries

    strain, scale = resample(CPU, raw.copy(), RAW_RATE, 0, BAND)
    whitener = Whitener.from_psd(estimate_psd(CPU, strain[RATE:-RATE], BAND), BAND)
    psd = (whitener.asd * scale / (np.abs(whitener.response(SECONDS * RATE)) + 1e-9)) ** 2
    psd = np.pad(psd, (0, SECONDS * RATE * (STEPS - 1) // 2), "edge")
    return whitener.whiten(CPU, strain), whitener, FrequencySeries(psd, 1 / SECONDS)


@pytest.fixture(scope="module", params=["Gaussian", "real"])
def strain(request, sources, simulate):
    """Noise with all the sources in it, for us and for PyCBC."""
    from pycbc.filter import highpass, make_frequency_series, sigma
    from pycbc.types import TimeSeries

    if request.param == "real":
        (series,) = open_sources(f"H1:{request.getfixturevalue('data') / REAL_NOISE}")
    else:
        (series,) = simulate(SECONDS, detectors=("H1",))
    raw = series.read(0, SECONDS * RAW_RATE)
    psd, frequencies = whitened(raw)[2], np.fft.rfftfreq(len(raw), 1 / RAW_RATE)
    for source in sources.values():
        spectrum = source.template.numpy()[: len(frequencies)] * RAW_RATE
        spectrum *= SNR / sigma(source.template, psd, 22, BAND.f_upper)
        raw += np.fft.irfft(spectrum * np.exp(-2j * np.pi * frequencies * source.sample / RATE))

    white, whitener, psd = whitened(raw)
    data = highpass(TimeSeries(raw, 1 / RAW_RATE), 12)
    data.data *= signal.windows.tukey(len(raw), 2 / SECONDS)
    data = make_frequency_series(data)
    data.resize(len(psd))
    return SimpleNamespace(white=white, whitener=whitener, psd=psd, data=data)


def filtered_by_both(source, strain, white, missing, f_lower):
    """Return the source with our matched filter, and with PyCBC's SNR and chi-squared."""
    from pycbc.filter import matched_filter_core
    from pycbc.vetoes.chisq import power_chisq_at_points_from_precomputed, power_chisq_bins

    band = strain.psd, f_lower, BAND.f_upper
    z, products, norm = matched_filter_core(source.template, strain.data, *band)
    edges = power_chisq_bins(source.template, BINS, *band)

    def chisq(at):
        values = power_chisq_at_points_from_precomputed(products, z.numpy()[at], norm, edges, at)
        return values / DEGREES

    norms, searched = Norms(source.filters, strain.whitener), range(220 * RATE, 252 * RATE)
    matched = source.filters.matched_to(norms, white, searched, np.array(missing))
    return SimpleNamespace(**vars(source), matched=matched, z=z.numpy() * norm, chisq=chisq)


@pytest.fixture(scope="module", params=SOURCES)
def both(request, sources, strain):
    return filtered_by_both(sources[request.param], strain, strain.white, [(-np.inf, 0)], 22)


def peak_snrs(both):
    """Return the greatest SNR by each way of filtering, over PyCBC's at the same times."""
    matched, index, sample, sub_bank = both.matched, both.index, both.sample, both.sub_bank
    at_samples = np.abs(both.z[STEPS * (sample + np.arange(-12, 13))]).max()
    between = np.abs(both.z[STEPS * sample + np.arange(-2, 3)]).max()
    peaks, _ = matched.sub_bank_peaks(sub_bank, sample, 12)
    with_sub_bank = matched.sub_bank_snr(sub_bank, sample, 12)[0, both.place]
    assert at_samples > 12
    return {
        "snr": np.abs(matched.snr(index, sample, 12)).max() / at_samples,
        "loudest": np.sqrt(matched.loudest(index, sample, 12)[0]) / at_samples,
        "sub_bank_peaks": np.sqrt(peaks[0, both.place]) / at_samples,
        "sub_bank_snr": np.abs(with_sub_bank).max() / at_samples,
        "power_chisq": np.abs(power_chisq(matched, index, sample)[0][0]) / between,
    }


def test_every_way_of_filtering_gives_pycbcs_snr(both):
    ratios = peak_snrs(both)
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), abs=0.01)


@pytest.mark.parametrize("with_its_sub_bank", [False, True])
def test_the_snr_series_is_pycbcs(both, with_its_sub_bank):
    if with_its_sub_bank:
        ours = both.matched.sub_bank_snr(both.sub_bank, both.sample, 26)[0, both.place]
    else:
        ours = both.matched.snr(both.index, both.sample, 26)[0]
    theirs = both.z[STEPS * (both.sample + np.arange(-26, 27))]
    theirs = theirs * np.exp(1j * np.angle(np.vdot(theirs, ours)))
    assert np.sqrt(np.mean(np.abs(ours - theirs) ** 2)) < 0.14


def test_the_chisq_is_pycbcs_in_a_signal_and_in_noise(both):
    samples = np.r_[both.sample, np.arange(222 * RATE, 228 * RATE, RATE // 8)]
    _, ours = power_chisq(both.matched, both.index.repeat(len(samples)), samples)
    around = STEPS * samples[:, None] + np.arange(-2, 3)
    peaks = around[np.arange(len(samples)), np.abs(both.z[around]).argmax(axis=1)]
    error = ours - both.chisq(peaks)
    assert abs(error[0]) < 0.13  # half a standard deviation
    assert abs(error.mean()) < 0.04 and error.std() < 0.13


@pytest.mark.parametrize("name", ["1+1", "1.4+1.4"])
@pytest.mark.parametrize("seconds", [6, 20])
def test_a_signal_that_began_earlier_has_pycbcs_snr_from_a_higher_frequency(
    sources, strain, name, seconds
):
    source = sources[name]
    first, white = source.sample[0] - seconds * RATE, strain.white.copy()
    white[:first] = 0
    template = source.template.numpy()[22 * SECONDS : 100 * SECONDS]
    before_peak = np.angle(template[1:] / template[:-1]) % (2 * np.pi) * SECONDS / (2 * np.pi)
    f_lower = 22 + np.argmax(before_peak < seconds) / SECONDS
    ratios = peak_snrs(filtered_by_both(source, strain, white, [(-np.inf, first)], f_lower))
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), abs=0.01)


@pytest.fixture(scope="module", params=[0, 1], ids=["light", "heavy"])
def filters(request, by_part):
    return by_part[request.param]


@pytest.fixture(scope="module", params=MERGER_TIMES)
def in_noise(request, filters, simulate):
    """A matched filter of noise, with random filters and even samples for them."""
    (series,), rng = simulate(SECONDS, detectors=("H1",)), np.random.default_rng(0)
    gaps = RATE * np.c_[HOLE_ENDS - 1, HOLE_ENDS] if request.param == "across a hole" else NO_HOLES
    data = condition(CPU, *resample(CPU, series.samples, RAW_RATE, 0, BAND), BAND, None, gaps)
    searched = range(3 * RATE, 252 * RATE)
    matched = filters.matched_to(Norms(filters, data.whitener), data.white, searched, data.missing)

    seconds = rng.choice(MERGER_TIMES[request.param], 2000) + rng.uniform(0, 0.3, 2000)
    samples = 2 * np.rint(seconds * RATE / 2).astype(int)
    return matched, rng.integers(len(filters.template), size=2000), samples


def test_noise_has_unit_variance_and_a_chisq_of_mean_one(in_noise):
    """Without the gain for what is missing, the light templates' variance would be about 0.8."""
    matched, index, samples = in_noise
    assert np.mean(np.abs(matched.snr(index, samples, 40)) ** 2) / 2 == pytest.approx(1, abs=0.05)
    _, chisq = power_chisq(matched, index, samples)
    assert chisq.mean() == pytest.approx(1, abs=0.05)
    assert chisq.std() == pytest.approx(np.sqrt(2 / DEGREES), rel=0.1)


def test_the_loudest_nearby_is_that_of_the_snr_series(in_noise):
    matched, index, samples = in_noise
    z = np.abs(matched.snr(index, samples, 14))[:, 1:-1]
    # It looks at every even sample within reach, and at the two odd samples beside the loudest.
    offsets = np.arange(-13, 14)
    beside = np.abs(offsets - offsets[np.argmax(z * (offsets % 2 == 0), axis=1), None]) <= 1
    error = np.sqrt(matched.loudest(index, samples, 12)) - np.max(z * beside, axis=1)
    assert abs(error.mean()) < 0.03
    assert error.std() < 0.06
