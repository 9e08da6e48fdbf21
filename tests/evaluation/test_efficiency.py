from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import hybridsearch as hs
from hybridsearch.evaluation.background import Background
from hybridsearch.significance.far import YEAR

THRESHOLD = stats.lognorm(0.6, scale=1e-22)  # the hrss above which each burst is found


def measure(seed=0, **ranges):
    rng = np.random.default_rng(seed)
    bursts = hs.Injections.draw(hs.SineGaussians(**ranges), np.arange(2000.0), rng)
    stat = np.where(bursts["hrss"] > THRESHOLD.rvs(2000, rng), 10, -np.inf)
    background = Background.of_events(np.linspace(6, 8, 50), 2 * YEAR)
    return hs.Efficiency(bursts.replace(stat=stat), background, 1e5, "Bursts", [], {})


def test_hrss_at_half_and_nine_tenths_is_right_within_its_error():
    quoted = [measure(seed).at(1 / YEAR) for seed in range(20)]
    for name, level in (("hrss_50", 0.5), ("hrss_90", 0.9)):
        values, errors = (np.ravel([row[key] for row in quoted]) for key in (name, f"{name}_error"))
        assert values.mean() / THRESHOLD.ppf(level) == pytest.approx(1, abs=0.05)
        assert 0.6 < values.std() / errors.mean() < 1.5


def test_bins_hold_the_share_found():
    bins = measure().by_hrss(1 / YEAR)
    assert bins["injected"].sum() == 2000
    assert np.all((bins["low"] <= bins["hrss"]) & (bins["hrss"] < bins["high"]))
    least, most = stats.binom.interval(0.999, bins["injected"], THRESHOLD.cdf(bins["hrss"]))
    assert np.all((least <= bins["found"]) & (bins["found"] <= most))
    interval = stats.binomtest(int(bins["found"][4]), bins["injected"][4]).proportion_ci(
        0.682689, "wilson"
    )
    assert (bins["lower"][4], bins["upper"][4]) == pytest.approx(tuple(interval), rel=1e-4)


@pytest.mark.parametrize("hrss", [(1e-23, 5e-23), (1e-21, 1e-20), (1e-22, 1e-22)])
def test_an_hrss_outside_those_injected_is_not_guessed(hrss):
    measured = measure(hrss=hrss)
    assert np.isnan([measured.at(1 / YEAR)[name] for name in ("hrss_50", "hrss_90")]).all()
    assert "does not cross 50% or 90%" in hs.efficiency_table(measured)


def test_a_rate_that_the_background_cannot_measure_has_no_efficiency():
    assert np.isnan(measure().at(0.01 / YEAR)["found"])
    assert np.isnan(measure().by_hrss(0.01 / YEAR)["efficiency"]).all()


def test_the_file_gives_the_same_tables_and_a_page(tmp_path):
    measured = replace(measure(), notes=["A note."])
    measured.write(tmp_path / "efficiency.hdf")
    again = hs.Efficiency.read(tmp_path / "efficiency.hdf")
    assert hs.efficiency_table(again) == hs.efficiency_table(measured)
    hs.write_report(tmp_path / "efficiency.hdf", tmp_path / "page.html")
    assert "hrss at 90%" in (tmp_path / "page.html").read_text()
