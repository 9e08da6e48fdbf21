from dataclasses import replace
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from scipy import integrate, stats

import hybridsearch
from hybridsearch import InputError, LogNormalMasses, PowerLawPeak, VolumeTime
from hybridsearch.evaluation.background import Background
from hybridsearch.evaluation.odds import MergerOdds
from hybridsearch.evaluation.volume_time import MASS_EDGES, MassBins
from hybridsearch.physics.detectors import DETECTORS
from hybridsearch.significance.far import YEAR
from hybridsearch.significance.p_astro import noise_density
from hybridsearch.significance.single import RankedTriggers, SingleBackground
from hybridsearch.simulation.injections import Injections


@pytest.mark.parametrize("population", [PowerLawPeak(), LogNormalMasses(20, 18)], ids=str)
def test_a_populations_density_is_that_of_its_draws(population):
    drawn = population.draw(20_000, np.random.default_rng(0))
    grid = np.linspace(4, 90, 861)
    density = population.mass_density(*np.meshgrid(grid, grid - 0.05, indexing="ij"))
    for name, axis, shift in (("mass1_source", 1, 0), ("mass2_source", 0, 0.05)):
        below = integrate.cumulative_trapezoid(density.sum(axis=axis) * 0.1, grid, initial=0)
        assert below[-1] == pytest.approx(1, abs=0.005)
        assert stats.kstest(np.interp(drawn[name] + shift, grid, below), "uniform").pvalue > 0.01
    assert stats.kstest(drawn["mass1_source"], population.share_below).pvalue > 0.01


def test_log_normal_masses_are_scipys():
    mass1, mass2 = np.array([33.0, 36, 40]), np.array([30.0, 35, 31])
    each = stats.lognorm(0.1, scale=35)
    expected = each.pdf(mass1) * each.pdf(mass2) / each.cdf(mass1)
    assert LogNormalMasses(35, 35).mass_density(mass1, mass2) == pytest.approx(expected, rel=2e-3)
    with pytest.raises(InputError, match="heavier mass first"):
        LogNormalMasses(10, 20)


@pytest.fixture(scope="module")
def spheres():
    """Mergers uniform within 1 Gpc, found within 900 Mpc if over 20 solar masses, or else 450."""
    rng, population = np.random.default_rng(0), PowerLawPeak()
    drawn = population.draw(40_000, rng)
    distance = 1000 * np.cbrt(rng.random(40_000))
    stat = np.where(distance < np.where(drawn["mass1_source"] > 20, 900, 450), 10, -np.inf)
    columns = drawn | {"mass1": drawn["mass1_source"], "mass2": drawn["mass2_source"]}
    columns |= {"tc": np.arange(4e4), "distance": distance, "stat": stat}
    columns |= {"volume": np.full(40_000, 4e9 / 3 * np.pi / 40_000), "p_astro": 1.0 * (stat > 0)}
    background = Background.of_events(np.linspace(6, 8, 50), 2 * YEAR)
    return VolumeTime(
        Injections(columns, population.static_args),
        *(background, YEAR, "Spheres", [], {}),
        mass_bins=MassBins("source", np.diff(population.share_below(MASS_EDGES))),
    )


def test_each_bin_of_mass_has_the_volume_of_its_own_sphere(spheres):
    for bins in (spheres.by_mass(1 / YEAR), spheres.by_mass()):
        assert bins["low"].tolist() == [5, 10, 20, 30, 50]
        expected = 4 / 3 * np.pi * np.where(bins["low"] < 20, 0.45, 0.9) ** 3
        assert np.all(np.abs(bins["vt"] - expected) < 3 * bins["vt_error"])
        assert bins["vt_error"] / bins["vt"] == pytest.approx(bins["found"] ** -0.5, rel=0.05)
    shares = spheres.mass_bins.share[spheres.mass_bins.share > 0]
    assert shares @ bins["vt"] == pytest.approx(spheres.at_p_astro()["vt"].item())


def test_a_file_of_the_first_release_gives_its_curve(spheres, tmp_path):
    small = spheres.injections[:500]
    small = small.replace(stat=np.linspace(5, 9, 500))
    written = replace(spheres, injections=small)
    written.write(tmp_path / "vt.hdf")
    with h5py.File(tmp_path / "vt.hdf", "a") as file:
        del file["background"], file["by_mass"], file["p_astro"]
        del file.attrs["format_version"], file.attrs["notes"], file.attrs["draws"]
    read = VolumeTime.read(tmp_path / "vt.hdf")
    far = written.curve["far"]
    assert read.at(far)["vt"] == pytest.approx(written.at(far)["vt"])
    assert np.isnan(read.by_mass(far[0])["vt"]).all()
    assert hybridsearch.plot_by_mass(read).axes[0].get_ylabel() == "Share of injections found"

    small.write(tmp_path / "injections.hdf")
    with pytest.raises(InputError, match="output of hybrid-sensitivity"):
        VolumeTime.read(tmp_path / "injections.hdf")


def test_an_injections_p_astro_is_what_the_search_gives_an_event(simulate):
    mergers = [(150 + 300 * i, 35, 30, snr) for i, snr in enumerate(np.linspace(6, 10, 12))]
    strain = simulate(3700, *mergers)
    measured = hybridsearch.sensitivity(strain, injections=100, slides=200, workers=1)
    result = measured.search
    stat, p_astro = result.events["stat"], result.events["p_astro"]
    assert np.sum((p_astro > 0.2) & (p_astro < 0.95)) >= 3
    for row in range(len(stat)):
        others = {name: np.delete(column, row) for name, column in result.events.items()}
        odds = MergerOdds.of(replace(result, events=others))
        further = odds.mergers / (odds.mergers + noise_density(stat[[row]], odds.noise))
        assert further == pytest.approx(p_astro[row], abs=0.05)

    injections = measured.injections
    is_found = injections["p_astro"] > 0.5
    assert injections["stat"][~is_found].max() < stat[p_astro > 0.6].min()
    assert injections["stat"][is_found].min() > stat[p_astro < 0.4].max()
    vt = injections["volume"][is_found].sum() / 1e9 * result.livetime / YEAR
    assert measured.at_p_astro()["vt"] == pytest.approx(vt)
    assert "| p_astro > 0.5" in hybridsearch.volume_time_table(measured)

    # Data too brief for a p_astro of their own take it from an earlier search.
    loud = injections[[injections["stat"].argmax()]].replace(tc=np.array([strain[0].start + 50]))
    loud = loud.replace(distance=loud["distance"] / 10)
    brief = [series.crop(series.start, series.start + 100) for series in strain]
    options = {"population": loud, "slides": 10, "workers": 1}
    assert np.isnan(hybridsearch.sensitivity(brief, **options).at_p_astro()["found"])
    assert hybridsearch.sensitivity(brief, background=result, **options).at_p_astro()["found"] == 1


def test_in_one_detector_it_is_what_the_trigger_would_be_given_among_the_rest():
    rng = np.random.default_rng(0)
    stat = np.r_[np.sqrt(6.1**2 + rng.exponential(2, 60)), 12, 10, 9, 7.9, 7.0, 6.5]
    triggers = RankedTriggers(np.arange(66.0), stat, np.resize([30.0, 80], 66))
    given = SingleBackground.fit(triggers, 1e5, True).columns()["p_astro"]
    assert np.ptp(given[-3:]) > 0.2
    for row in (63, 64, 65):
        rest = SingleBackground.fit(triggers[np.arange(66) != row], 1e5, True)
        assert rest.p_astro(stat[[row]], triggers.mass[[row]]) == pytest.approx(
            given[row], abs=0.01
        )


def test_time_with_one_detector_has_its_own_p_astro_and_brief_time_has_none(simulate):
    h1, l1 = simulate(3800, (100, 35, 30, 30), (1000, 35, 30, 30), seed=3)
    result = hybridsearch.search([h1.crop(h1.start, h1.start + 150), l1], slides=10, workers=1)
    odds = MergerOdds.of(result)
    assert odds.is_known and list(odds.unknown) == ["two or more detectors"]

    snr = np.full((3, len(DETECTORS)), np.nan)
    snr[:, list(DETECTORS).index("L1")] = snr[0, list(DETECTORS).index("H1")] = 10
    events = SimpleNamespace(snr=snr, stat=np.array([12, 12, 6.1]), total_mass=np.full(3, 65.0))
    together, loud, quiet = odds.p_astro(events)
    assert together == 0 and loud > 0.99 and 0 < quiet < 0.5
