import itertools

import numpy as np
import pytest

from hybridsearch.bank.bank import Bank, bank_path
from hybridsearch.bank.matches import Metric
from hybridsearch.bank.settings import BankSettings
from hybridsearch.bank.verify import fitting_factors
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.populations import POPULATIONS
from hybridsearch.physics.waveforms import PARAMETERS


@pytest.fixture(scope="module")
def bank():
    return Bank.read()


@pytest.fixture(scope="module", params=["O3", "H1/psd-1.hdf", "L1/psd-7.hdf"])
def fit(request, bank):
    """Fitting factors in the bank's own noise, and in that of the published dataset 2."""
    if request.param == "O3":
        metric, templates = bank.metric, bank.metric.vectors(bank.amplitude, bank.phase)
    else:
        path = request.getfixturevalue("data") / "challenge/psds" / request.param
        metric = Metric.from_curve(noise_curve(path), 20)
        templates = metric.embed(bank.binaries)
    return lambda binaries, level: fitting_factors(metric, binaries, templates, level)[0] >= level


def test_it_is_the_default_and_under_10_mb(bank):
    assert bank.settings == BankSettings()
    assert bank_path("bbh").stat().st_size < 10e6


def test_every_template_has_a_prior_and_is_reached_from_a_coarse_one(bank):
    assert bank.prior.min() > 0
    assert bank.prior.sum() == pytest.approx(1)
    assert bank.prior[bank.binaries[:, 0] <= 50].sum() > 0.5
    np.testing.assert_array_equal(np.unique(bank.coarse.neighbours), np.arange(len(bank)))


@pytest.mark.parametrize("dataset", [2, 3])
def test_it_covers_the_challenge(fit, dataset):
    drawn = POPULATIONS[dataset].draw(60_000, np.random.default_rng(dataset))
    binaries = np.column_stack([drawn[name] for name in PARAMETERS])
    assert fit(binaries[:1000], 0.97).mean() >= 0.97
    for low, high in itertools.pairwise([6, 8, 10, 15, 20, 30, 44]):
        inside = binaries[(drawn["mchirp"] >= low) & (drawn["mchirp"] < high)][:300]
        assert len(inside) == 300
        assert fit(inside, 0.90).mean() >= 0.99


def test_it_covers_the_heavy_tail(fit):
    low, high = (50, 7, -0.99, -0.99), (200, 200, 0.99, 0.99)
    binaries = np.random.default_rng(0).uniform(low, high, (1000, 4))
    ratio = binaries[:, 0] / binaries[:, 1]
    assert fit(binaries[(ratio >= 1) & (ratio <= 10)], 0.97).mean() >= 0.95
