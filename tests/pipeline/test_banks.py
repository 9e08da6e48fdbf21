from dataclasses import replace

import numpy as np
import pytest

from hybridsearch import search
from hybridsearch.bank.bank import Bank, bank_path
from hybridsearch.errors import InputError
from hybridsearch.physics.band import Band
from hybridsearch.pipeline.search import SearchPlan
from hybridsearch.pipeline.selection import Selection
from hybridsearch.ranking.model import Model
from hybridsearch.ranking.network_features import NETWORK_FEATURES
from hybridsearch.stages.bank import BankStage
from hybridsearch.stages.choice import bank_stages

START = 1_240_000_000
BOTH = ["bbh", "imbh"]


class From15Hz(BankStage):
    """A bank whose strain is conditioned as it is when `imbh` is searched too."""

    band = Band(15.0)


def alone_from_15_hz(strain, bank):
    (stage,) = bank_stages(bank)
    return SearchPlan.of(Selection.of(strain), [From15Hz(**vars(stage))], slides=0).run(workers=1)


def test_conditioning_from_a_lower_frequency_hardly_changes_a_banks_events(simulate):
    strain = simulate(160, (40, 10, 9, 12), (70, 30, 25, 12), (100, 70, 55, 12))
    own, lower = search(strain, slides=0, workers=1), alone_from_15_hz(strain, "bbh")
    loud = [result.events["stat"][result.events["stat"] > 7.5] for result in (own, lower)]
    assert len(loud[0]) == 3 and loud[1] == pytest.approx(loud[0], rel=0.01)


def test_each_merger_is_reported_once_from_the_bank_that_ranks_it_highest(simulate):
    strain = simulate(
        160, (40, 10, 9, 16), (70, 70, 55, 16), (100, 130, 40, 16), (130, 450, 300, 16)
    )
    both = search(strain, bank=BOTH, slides=0, workers=1).events
    alone = [alone_from_15_hz(strain, bank).events for bank in BOTH]
    loud = both["stat"] > 7.5
    times = START + np.array([40, 70, 100, 130])
    assert both["time"][loud] == pytest.approx(times, abs=0.15)
    each = np.array(
        [[e["stat"][np.abs(e["time"] - t) < 0.2].max(initial=0) for t in times] for e in alone]
    )
    assert np.all(each[:, 1:3] > 10)  # both banks find these
    assert both["stat"][loud] == pytest.approx(each.max(axis=0))
    assert both["bank_id"][loud].tolist() == each.argmax(axis=0).tolist()
    assert both["bank_id"][loud][[0, -1]].tolist() == [0, 1]
    banks = [Bank.read(name) for name in BOTH]
    for bank, row, mass1 in zip(both["bank_id"], both["template_id"], both["mass1"], strict=True):
        assert banks[bank].binaries[row, 0] == mass1


@pytest.fixture(scope="module")
def quiet_noise(simulate):
    """Twice as quiet as O3's, so that many events clear the floor."""
    return [replace(series, samples=series.samples / 2) for series in simulate(2000, seed=7)]


def test_zero_lag_noise_follows_the_common_slides(quiet_noise):
    both, *alone = (
        search(quiet_noise, bank=bank, model=None, slides=20, workers=1) for bank in (BOTH, *BOTH)
    )
    assert min(np.bincount(both.events["bank_id"], minlength=2)) > 8
    for expected in (10, 30, both.background.far[0] * both.livetime):
        count = np.sum(both.events["far"] * both.livetime <= expected)
        assert abs(count - expected) < 3 * np.sqrt(expected)
    rates = [result.background.far[0] for result in alone]
    assert 1.2 * max(rates) < both.background.far[0] <= sum(rates)


def test_banks_that_add_nothing_cost_no_trials(quiet_noise, tmp_path):
    bank = Bank.read("imbh")
    twins = [tmp_path / f"twin{number}.hdf" for number in range(4)]
    for number, twin in enumerate(twins, 1):
        lighter = replace(bank.parts[0], binaries=bank.binaries * 0.9999**number)
        replace(bank, parts=(lighter,)).write(twin)
    repeated, once = (
        search(quiet_noise, end=START + 1000, bank=banks, model=None, slides=20, workers=1)
        for banks in (["imbh", *twins], "imbh")
    )
    assert len(once.events["far"])
    np.testing.assert_array_equal(repeated.events["far"], once.events["far"])


@pytest.mark.parametrize(
    ("models", "expected"),
    [
        ("auto", ["bbh.json", "imbh.json"]),
        (["imbh", "bbh"], ["bbh.json", "imbh.json"]),
        ("own.json", ["bbh.json", "own.json"]),
        ("none", [None, None]),
        (None, [None, None]),
    ],
)
@pytest.mark.usefixtures("_own_models")
def test_models_go_to_the_banks_that_they_were_trained_with(models, expected):
    assert [s.model_file and s.model_file.name for s in bank_stages(BOTH, models)] == expected


@pytest.fixture
def _own_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Model.read("imbh").write(tmp_path / "own.json")
    published = replace(Model.read("imbh"), form="published", features=list(NETWORK_FEATURES))
    published.write(tmp_path / "published.json")


@pytest.mark.parametrize(
    ("banks", "models", "message"),
    [
        ([], "auto", "give at least one"),
        (["imbh", bank_path("imbh")], "auto", "give each bank once"),
        (["bbh", "missing.hdf"], "auto", "no such file"),
        (BOTH, "missing.json", "no such file"),
        (BOTH, ["none", "imbh"], "one or the other"),
        ("bbh", "imbh", "trained with another bank"),
        (BOTH, ["imbh", "own.json"], "for the same bank"),
        (BOTH, "published.json", "scale of its own"),
    ],
)
@pytest.mark.usefixtures("_own_models")
def test_choices_that_cannot_go_together(banks, models, message):
    with pytest.raises(InputError, match=message):
        bank_stages(banks, models)
