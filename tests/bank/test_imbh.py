import numpy as np
import pytest

from hybridsearch import search
from hybridsearch.backend.cpu import CpuBackend
from hybridsearch.bank.bank import Bank
from hybridsearch.bank.matches import InnerProduct
from hybridsearch.bank.settings import BankSettings
from hybridsearch.bank.verify import fitting_factors
from hybridsearch.conditioning.condition import condition
from hybridsearch.conditioning.resample import resample
from hybridsearch.filtering.preselection import Preselection
from hybridsearch.filtering.short_templates import ShortFilters
from hybridsearch.filtering.stream import filter_detector
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.waveforms import APPROXIMANT, PARAMETERS
from hybridsearch.simulation.injections import InjectedSeries, Injections, optimal_snr
from hybridsearch.strain.sources import open_sources

CPU = CpuBackend()


@pytest.fixture(scope="module")
def bank():
    return Bank.read("imbh")


def draw(count, spacing=np.geomspace):
    rng, total = np.random.default_rng(0), spacing(100, 1500, count)
    mass1 = total / (1 + rng.uniform(0.1, 1, count))
    return np.column_stack([mass1, total - mass1, rng.uniform(-0.99, 0.99, (count, 2))])


def test_it_has_the_documented_settings_and_every_template_is_reached(bank):
    assert bank.settings == BankSettings(f_lower=15, min_match=0.98).with_total_mass(100, 1500)
    (part,) = bank.parts
    np.testing.assert_array_equal(np.unique(part.coarse.neighbours), np.arange(len(bank)))


@pytest.mark.parametrize("spacing", [np.geomspace, np.linspace])
@pytest.mark.parametrize("psd", ["O3", "H1/psd-1.hdf", "L1/psd-7.hdf"])
def test_it_covers_its_range(request, bank, psd, spacing):
    source = psd if psd == "O3" else request.getfixturevalue("data") / "challenge/psds" / psd
    inner_product = InnerProduct.from_curve(noise_curve(source), 15)
    factors, _ = fitting_factors(
        inner_product, draw(1000, spacing), inner_product.embed(bank.binaries), 0.97
    )
    assert all(np.mean(quarter >= 0.97) >= 0.95 for quarter in np.split(factors, 4))


def test_pycbc_agrees_with_those_fitting_factors(bank):
    waveform, types = pytest.importorskip("pycbc.waveform"), pytest.importorskip("pycbc.types")
    match = pytest.importorskip("pycbc.filter").match
    psd = types.FrequencySeries(noise_curve("O3")(np.arange(16385) / 16), 1 / 16)

    def made(binary):
        named = dict(zip(PARAMETERS, binary, strict=True))
        band = {"f_lower": 15, "f_final": 1024, "delta_f": 1 / 16}
        return waveform.get_fd_waveform(approximant=APPROXIMANT, **named, **band)[0]

    (part,) = bank.parts
    signals, templates = draw(30), part.inner_product.vectors(part.amplitude, part.phase)
    factors, winners = fitting_factors(part.inner_product, signals, templates, 0.97)
    pairs = zip(signals, bank.binaries[winners], strict=True)
    expected = np.array([match(made(a), made(b), psd, 15, 1024)[0] for a, b in pairs])
    assert np.all((factors < expected + 0.003) & (factors > expected - 0.015))


@pytest.fixture(scope="module")
def stream(bank, simulate):
    series = simulate(512)[0]
    band = bank.settings.band
    data = condition(
        CPU, *resample(CPU, series.samples, series.rate, 0, band), band, lambda *_: None
    )
    return filter_detector(ShortFilters(bank.parts[0], CPU), data, Preselection())


def test_the_band_without_noise_has_no_weight(stream):
    response = np.abs(stream.data.whitener.response(4 * stream.sample_rate))
    assert response[: 15 * 4].max() < response[16 * 4]


def test_no_template_is_noisier_than_it_should_be_in_short_transforms(stream):
    samples = np.arange(20 * stream.sample_rate, 500 * stream.sample_rate, 2 * stream.sample_rate)
    for sub_bank in range(len(stream.matched.filters.sub_bank_filters)):
        z = stream.matched.sub_bank_snr(np.full(len(samples), sub_bank), samples, 12)
        assert np.mean(np.abs(z) ** 2, axis=(0, 2)).max() < 2 * 1.25


def search_for_five(simulate, snr):
    """Return the events, and the times of mergers that start below the noise."""
    noise, total = simulate(200), np.array([110.0, 300, 700, 1100, 1450])
    fixed = {"ra": 1.0, "dec": 0.7, "polarization": 0.3, "inclination": 0.5, "distance": 1.0}
    signals = Injections(
        {"tc": noise[0].start + np.arange(40, 190, 30), "mass1": 0.6 * total, "mass2": 0.4 * total},
        fixed | {"approximant": "IMRPhenomXPHM", "f_lower": 10.0, "f_ref": 10.0},
    )
    each = optimal_snr(signals, dict.fromkeys(("H1", "L1"), noise_curve("O3")), 15)
    signals = signals.replace(distance=np.hypot(*each.values()) / snr)
    strain = [InjectedSeries.of(series, signals) for series in noise]
    return search(strain, bank="imbh", model=None, slides=0, workers=1).events, signals["tc"]


@pytest.mark.parametrize("snr", [14, 60])
def test_mergers_that_start_below_the_noise_are_found(simulate, snr):
    events, tc = search_for_five(simulate, snr)
    # Higher modes, which the templates lack, hold up to two fifths of the heaviest ones' SNR².
    found = (events["eta0"] > 7.3) & (np.hypot(events["snr_H1"], events["snr_L1"]) > 0.75 * snr)
    assert events["time"][found] == pytest.approx(tc, abs=0.15)


def test_a_loud_heavy_merger_gives_one_event(simulate):
    events, tc = search_for_five(simulate, 60)
    assert events["time"][events["eta0"] > 8] == pytest.approx(tc, abs=0.15)


def test_it_finds_gw190521(data):
    files = [f"{d}:{next(data.glob(f'events/GW190521_{d}_gwpy.hdf5'))}" for d in ("H1", "L1")]
    events = search(open_sources(*files), bank="imbh", slides=0, workers=1).events
    found = events["stat"] > 8
    assert events["time"][found] == pytest.approx([1242442967.45], abs=0.1)
    assert np.hypot(events["snr_H1"], events["snr_L1"])[found] > 13
