import numpy as np
import pytest

from hybridsearch.bank.bank import Bank
from hybridsearch.bank.regions import regions
from hybridsearch.bank.settings import BankSettings
from hybridsearch.bank.verify import fitting_factors
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.waveforms import APPROXIMANT, PARAMETERS

filters = pytest.importorskip("pycbc.filter")
types = pytest.importorskip("pycbc.types")
waveform = pytest.importorskip("pycbc.waveform")

DELTA_F, BINS = 1 / 16, 16385
PSD = types.FrequencySeries(noise_curve("O3")(np.arange(BINS) * DELTA_F), DELTA_F)
# Corners where banks have holes, then binaries whose best template is far from zero lag.
HARD = [
    (7.1, 7.07, 0.86, 0.56),
    (11.57, 7.08, -0.98, -0.97),
    (149.34, 16.98, 0.99, 0.81),
    (26.06, 8.17, 0.93, 0.77),
    (27.58, 7.27, 0.78, 0.96),
    (14.74, 7.05, -0.1, 0.51),
]


@pytest.fixture(scope="module")
def part():
    return Bank.read().parts[0]


def full_waveform(binary):
    parameters = dict(zip(PARAMETERS, binary, strict=True))
    plus, _ = waveform.get_fd_waveform(
        approximant=APPROXIMANT, **parameters, f_lower=20, f_final=1024, delta_f=DELTA_F
    )
    plus.resize(BINS)
    return plus


def pycbc_match(a, b):
    pair = full_waveform(a), full_waveform(b)
    return filters.match(*pair, PSD, 20, 1024, subsample_interpolation=True)[0]


def test_fitting_factors_are_pycbcs_matches_with_the_templates_named(part):
    rng, inner_product = np.random.default_rng(0), part.inner_product
    signals = np.vstack([HARD, *(region.draw(rng, 15, -1) for region in regions(BankSettings()))])
    templates = inner_product.vectors(part.amplitude, part.phase)
    for factors, winners in (
        inner_product.best_match(inner_product.embed(signals), templates),
        fitting_factors(inner_product, signals, templates, enough=1),
    ):
        expected = list(map(pycbc_match, signals, part.binaries[winners]))
        # PyCBC interpolates its peak between samples 1/2048 s apart, and we do not.
        np.testing.assert_allclose(factors, expected, rtol=0, atol=0.006)


def test_poor_fits_are_those_of_a_search_over_every_template_and_lag(part):
    inner_product = part.inner_product
    templates = inner_product.vectors(part.amplitude, part.phase)
    shifts = inner_product.shifts(np.arange(-120, 121) / 4096)
    expected = [
        np.abs(s * shifts @ templates.conj().T).max() for s in inner_product.embed(np.array(HARD))
    ]
    factors, _ = fitting_factors(inner_product, np.array(HARD), templates, enough=1)
    np.testing.assert_allclose(factors, expected, rtol=0, atol=0.003)


def test_stored_amplitudes_give_pycbcs_optimal_snr(part):
    rows = np.linspace(0, len(part) - 1, 12).astype(int)
    expected = [filters.sigma(full_waveform(b), PSD, 20, 1024) for b in part.binaries[rows]]
    error = np.abs(part.inner_product.sigma(part.amplitude[rows]) / expected - 1)
    # The heaviest templates are the steep end of a ringdown, which spans only a few nodes.
    assert np.all(error < np.where(part.binaries[rows, :2].sum(axis=1) < 400, 0.003, 0.015))
