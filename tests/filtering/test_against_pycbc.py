"""The same data, PSD and template through PyCBC and through the short filters."""

from types import SimpleNamespace

import numpy as np
import pytest

from hybridsearch.backend.cpu import CpuBackend
from hybridsearch.conditioning.resample import resample
from hybridsearch.conditioning.spectrum import estimate_psd
from hybridsearch.conditioning.whitening import Whitener
from hybridsearch.filtering.chisq import BINS, DEGREES, power_chisq
from hybridsearch.filtering.norms import Norms
from hybridsearch.filtering.short_templates import ShortMatchedFilter
from hybridsearch.physics.band import Band
from hybridsearch.strain.hdf import open_hdf_strain

CPU, BAND = CpuBackend(), Band(20)
RATE = BAND.sample_rate
pytest.importorskip("pycbc")

CASES = [(7.5, 7.2), (14, 9), (35, 30), (48, 12), (150, 100), "GW150914"]


@pytest.fixture(scope="module", params=CASES, ids=str)
def both(request, filters, simulate):
    from pycbc.filter import highpass, make_frequency_series, matched_filter
    from pycbc.types import FrequencySeries, TimeSeries
    from pycbc.vetoes import power_chisq as pycbc_chisq
    from pycbc.waveform import get_fd_waveform

    if request.param == "GW150914":
        path = request.getfixturevalue("data") / "events/H-H1_LOSC_4_V2-1126259446-32.hdf5"
        series, masses, second = open_hdf_strain(path)[0], (38, 33), 16.42
    else:
        series, masses, second = simulate(64, (40, *request.param, 25))[0], request.param, 40
    raw = series.read(0, series.length)
    strain, scale = resample(CPU, raw.copy(), series.rate, 0, BAND)
    whitener = Whitener.from_psd(estimate_psd(CPU, strain[RATE:-RATE], BAND), BAND)
    matched = ShortMatchedFilter(filters, Norms(filters, whitener), whitener.whiten(CPU, strain))

    # The filter that fits best among those of about the right chirp mass.
    bank = filters.part
    filter_index = np.flatnonzero(filters.template < len(bank))
    mass1, mass2 = bank.binaries[filters.template[filter_index], :2].T
    filter_index = filter_index[
        np.argsort(np.hypot(np.log(mass1 / masses[0]), np.log(mass2 / masses[1])))[:600]
    ]
    centres = 2 * np.rint(
        (second - bank.merger_time[filters.template[filter_index]]) * RATE / 2
    ).astype(int)
    wide = np.abs(matched.snr(filter_index, centres, 100))
    best, offset = np.unravel_index(wide.argmax(), wide.shape)
    filter_index, sample = filter_index[best : best + 1], centres[best] + offset - 100

    data = highpass(TimeSeries(raw, 1 / series.rate), 12)
    data.data *= (
        np.sin(
            np.pi / 2 * np.clip(np.minimum(t := np.arange(len(raw)), t[::-1]) / series.rate, 0, 1)
        )
        ** 2
    )
    data = make_frequency_series(data)
    data.resize(2 * len(strain) + 1)  # for outputs every quarter of a sample
    response = np.abs(whitener.response(len(strain))) + 1e-9
    psd = np.pad((whitener.asd * scale / response) ** 2, (0, len(data) - len(response)), "edge")
    parameters = dict(
        zip(
            ("mass1", "mass2", "spin1z", "spin2z"),
            bank.binaries[filters.template[filter_index[0]]],
            strict=True,
        )
    )
    template, _ = get_fd_waveform(
        approximant="IMRPhenomXAS", delta_f=data.delta_f, f_lower=20, **parameters
    )
    template.resize(len(data))
    delay = bank.merger_time[filters.template[filter_index[0]]]
    template.data *= np.exp(-2j * np.pi * template.sample_frequencies.numpy() * delay)
    options = {
        "psd": FrequencySeries(psd, data.delta_f),
        "low_frequency_cutoff": 20,
        "high_frequency_cutoff": BAND.f_upper,
    }
    return SimpleNamespace(
        matched=matched,
        filter_index=filter_index,
        sample=sample,
        step=4,
        snr=matched_filter(template, data, **options).numpy(),
        chisq=pycbc_chisq(template, data, BINS, **options).numpy() / DEGREES,
    )


@pytest.mark.parametrize("with_its_sub_bank", [False, True])
def test_snr_series(both, with_its_sub_bank):
    """The error, under a tenth of the noise's scatter, is from wrapping the lowest frequencies."""
    centre = both.sample // 2 * 2
    if with_its_sub_bank:
        sub_bank, place = np.argwhere(both.matched.filters.sub_bank_filters == both.filter_index)[0]
        ours = both.matched.sub_bank_snr(np.array([sub_bank]), np.array([centre]), 26)[0, place]
    else:
        ours = both.matched.snr(both.filter_index, np.array([centre]), 26)[0]
    theirs = both.snr[(centre + np.arange(-26, 27)) * both.step]
    theirs = theirs * np.exp(1j * np.angle(np.vdot(theirs, ours)))
    assert np.abs(theirs).max() > 12
    assert np.abs(ours).max() == pytest.approx(np.abs(theirs).max(), rel=0.005)
    assert np.sqrt(np.mean(np.abs(ours - theirs) ** 2)) < 0.14


def test_peak_snr_and_chisq(both):
    """Our bins' edges lie on a coarser grid, which moves a little noise between them."""
    z, chisq = power_chisq(both.matched, both.filter_index, np.array([both.sample]))
    around = both.sample * both.step + np.arange(-both.step // 2, both.step // 2 + 1)
    peak = around[np.abs(both.snr[around]).argmax()]
    assert abs(z[0]) == pytest.approx(abs(both.snr[peak]), rel=0.005)
    assert chisq[0] == pytest.approx(both.chisq[peak], abs=0.13)


def test_chisq_of_noise_follows_pycbcs(both):
    """Half a standard deviation of the reduced chi-squared is 0.13."""
    samples = np.arange(13 * RATE, 15 * RATE, 16)
    _, ours = power_chisq(both.matched, np.repeat(both.filter_index, len(samples)), samples)
    theirs = both.chisq[samples * both.step]
    assert np.std(ours - theirs) < 0.13
    assert ours.mean() == pytest.approx(theirs.mean(), abs=0.04)
