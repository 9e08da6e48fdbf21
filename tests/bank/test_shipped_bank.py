import itertools
import json

import numpy as np
import pytest

from hybridsearch.bank.bank import Bank, bank_path
from hybridsearch.bank.matches import InnerProduct
from hybridsearch.bank.settings import BankSettings
from hybridsearch.bank.verify import fitting_factors
from hybridsearch.errors import InputError
from hybridsearch.evaluation.recovery import recovered
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.populations import POPULATIONS
from hybridsearch.physics.waveforms import PARAMETERS
from hybridsearch.ranking.model import model_path
from hybridsearch.stages.choice import bank_stages


@pytest.fixture(scope="module")
def bank():
    return Bank.read()


@pytest.fixture(scope="module")
def part(bank):
    (only,) = bank.parts
    return only


@pytest.fixture(scope="module", params=["O3", "H1/psd-1.hdf", "L1/psd-7.hdf"])
def fit(request, part):
    """Fitting factors in the bank's own noise, and in that of the published dataset 2."""
    if request.param == "O3":
        inner_product, templates = (
            part.inner_product,
            part.inner_product.vectors(part.amplitude, part.phase),
        )
    else:
        path = request.getfixturevalue("data") / "challenge/psds" / request.param
        inner_product = InnerProduct.from_curve(noise_curve(path), 20)
        templates = inner_product.embed(part.binaries)
    return lambda binaries, level: (
        fitting_factors(inner_product, binaries, templates, level)[0] >= level
    )


def test_it_is_the_default_and_under_10_mb(bank):
    assert bank.settings == BankSettings()
    assert bank_path("bbh").stat().st_size < 10e6


def test_every_template_has_a_prior_and_is_reached_from_a_coarse_one(bank, part):
    assert bank.prior.min() > 0
    assert bank.prior.sum() == pytest.approx(1)
    assert bank.prior[bank.binaries[:, 0] <= 50].sum() > 0.5
    np.testing.assert_array_equal(np.unique(part.coarse.neighbours), np.arange(len(bank)))


@pytest.mark.parametrize("dataset", [2, 3])
def test_it_covers_the_challenge(fit, dataset):
    drawn = POPULATIONS[dataset].draw(60_000, np.random.default_rng(dataset))
    binaries = np.column_stack([drawn[name] for name in PARAMETERS])
    assert fit(binaries[:1000], 0.97).mean() >= 0.97
    for low, high in itertools.pairwise([6, 8, 10, 15, 20, 30, 44]):
        inside = binaries[(drawn["mchirp"] >= low) & (drawn["mchirp"] < high)][:300]
        assert len(inside) == 300
        assert fit(inside, 0.90).mean() >= 0.99


def heavy_binaries(lightest, heaviest, count):
    """Uniform in log total mass, in mass ratio from 1/10 and in spins, with components over 7."""
    rng = np.random.default_rng(lightest)
    total = lightest * (heaviest / lightest) ** rng.random(count)
    mass1 = total / (1 + rng.uniform(0.1, 1, count))
    return np.column_stack([mass1, total - mass1, rng.uniform(-0.99, 0.99, (count, 2))])


@pytest.mark.parametrize("totals", [(100, 200), (200, 400), (400, 1000)])
def test_it_covers_the_heavy_tail(fit, totals):
    assert fit(heavy_binaries(*totals, 400), 0.97).mean() >= 0.95


BELOW_THE_FLOOR = pytest.mark.xfail(strict=True, reason="glitches explain the heaviest too well")


@pytest.mark.parametrize("totals", [(100, 800), pytest.param((800, 1000), marks=BELOW_THE_FLOOR)])
def test_the_search_finds_heavy_mergers(totals):
    assert recovered("bbh", heavy_binaries(*totals, 40), workers=1).sum() >= 38


def test_the_prior_has_no_cliff(bank, part):
    """The share that explains a signal of SNR 8 changes slowly with its mass."""
    rng, templates = (
        np.random.default_rng(0),
        part.inner_product.vectors(part.amplitude, part.phase),
    )
    heavy = bank.binaries[:, :2].sum(axis=1) > 40
    shifts, log_shares = part.inner_product.shifts(np.arange(-8, 9) / 2000), []
    for total in np.geomspace(70, 900, 28):  # 10% apart
        mass1 = total / (1 + rng.uniform(0.6, 1, 30))
        spins = rng.uniform(-0.5, 0.5, (30, 2))
        signals = part.inner_product.embed(np.column_stack([mass1, total - mass1, spins]))
        match = np.abs(signals * shifts[:, None] @ templates[heavy].conj().T).max(axis=0)
        log_shares.append(np.log(np.exp(8**2 / 2 * (match**2 - 1)) @ bank.prior[heavy]).mean())
    assert np.abs(np.diff(log_shares)).max() < np.log(2)
    assert np.ptp(log_shares) < np.log(100)


@pytest.mark.parametrize(
    ("mass", "expected"), [(6.9, True), (10, False), (35, False), (200, False), (600, True)]
)
def test_mergers_beyond_the_bank_are_matched_at_its_edge(bank, part, mass, expected):
    templates = part.inner_product.vectors(part.amplitude, part.phase)
    _, (best,) = fitting_factors(part.inner_product, np.array([[mass, mass, 0, 0]]), templates, 1)
    assert bank.at_edge[best] == expected


def test_a_model_trained_with_the_first_default_bank_ranks_with_this_one(tmp_path):
    content = json.loads(model_path("bbh").read_text()) | {"bank": "dff32f8024dee2c4"}
    (own := tmp_path / "own.json").write_text(json.dumps(content))
    assert bank_stages("bbh", own)[0].model_file == own
    with pytest.raises(InputError, match="another bank"):
        bank_stages("imbh", own)
