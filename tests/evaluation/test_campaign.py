import h5py
import numpy as np
import pytest

from hybridsearch.cli.challenge import main
from hybridsearch.evaluation.background import Background
from hybridsearch.evaluation.importance import importance_sample, month_volume, network_snr
from hybridsearch.evaluation.sensitivity import Sensitivity, radius
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.populations import POPULATIONS
from hybridsearch.simulation.injections import Injections

CURVES = dict.fromkeys(("H1", "L1"), noise_curve("O3"))


def test_weighted_injections_count_as_plain_ones_do():
    rng, population, tc = (
        np.random.default_rng(0),
        POPULATIONS[2],
        1.24e9 + 27 * np.arange(16_000.0),
    )
    plain = network_snr(
        Injections(population.draw(len(tc), rng) | {"tc": tc}, population.static_args), CURVES
    )
    drawn = importance_sample(population, CURVES, tc[:1000], rng)
    assert network_snr(drawn, CURVES) == pytest.approx(drawn["snr"], rel=1e-4)
    assert np.mean(drawn["snr"] > 7) > 5 * np.mean(plain > 7)
    for least in (4, 7):
        assert np.mean(drawn["weight"] * (drawn["snr"] > least)) == pytest.approx(
            np.mean(plain > least), rel=0.1
        )


def test_a_month_reads_about_one_per_cent_below_the_populations_limit():
    population = POPULATIONS[3]
    distance = radius(month_volume(population, np.array(population.max_chirp_mass)))
    assert distance / population.max_distance == pytest.approx(0.99, abs=0.005)


def test_errors_by_block_include_what_a_block_shares():
    rng, block, totals, errors = np.random.default_rng(0), np.repeat(np.arange(50), 20), [], []
    for _ in range(300):
        stat = rng.normal(size=50)[block] + rng.normal(size=len(block))
        curve = Sensitivity(stat, np.ones(len(block)), Background.of_events(np.zeros(1), 1), block)
        total, error = curve.total(curve.volume, np.zeros(1))
        totals.append(total), errors.append(error)
    assert np.mean(errors) == pytest.approx(np.std(totals), rel=0.1)


@pytest.mark.parametrize(("dataset", "comparable"), [(1, True), (2, False)])
def test_the_challenge_in_one_command(tmp_path, monkeypatch, capsys, dataset, comparable):
    monkeypatch.chdir(tmp_path)
    main(f"--dataset {dataset} --duration 2048 --months 0.1 --workers 1".split())
    printed = capsys.readouterr().out
    assert ("PyCBC" in printed, "Not comparable" in printed) == (comparable, not comparable)
    assert len(list(tmp_path.iterdir())) == 3
    with h5py.File(f"dataset-{dataset}.hdf") as file:
        curve = file["sensitivity"]
        assert np.all(np.diff(curve["distance"]) >= 0)
        assert curve["distance"][-1] == pytest.approx(3400 if comparable else 2300, rel=0.25)
        assert np.mean(file["stat"][file["snr"][:] > 10] > 7.2) > 0.9
