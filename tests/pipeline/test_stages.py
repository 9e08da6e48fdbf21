"""A stage with no templates goes beside the banks, or alone, from the strain to every output."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import hybridsearch as hs
from hybridsearch.cli.coinc import main as write_coincs
from hybridsearch.cli.csv import main as write_csv
from hybridsearch.filtering.clustering import loudest_in_window
from hybridsearch.physics.band import Band
from hybridsearch.pipeline import condition
from hybridsearch.pipeline.search import SearchPlan
from hybridsearch.pipeline.selection import Selection
from hybridsearch.stages.choice import bank_stages
from hybridsearch.stages.events import Events, Findings, in_detector_columns
from hybridsearch.stages.interface import TriggerStage

START, MERGER, BURST, LOUD_BURST = 1_240_000_000, 30, 60, 90


@dataclass(frozen=True)
class ExcessPower(TriggerStage):
    """A toy, whose statistic is the least of the detectors' SNRs in a window of 1/8 s."""

    name = "excess-power"
    band = Band(20.0)
    floor = 6.0

    def find_events(self, data, slides, keep_features):
        size, places = data.sample_rate // 8, np.arange(len(data.network))
        energy = [np.convolve(each.white**2 - 1, np.ones(size), "same") for each in data.strain]
        snr_series = np.sqrt(np.maximum(energy, 0))

        triggers = np.flatnonzero(snr_series[0] > self.floor)[::8]
        index, slide = slides.repeat_triggers(triggers, np.full(len(triggers), slides.count))
        samples = slides.move(triggers[index, None], slide[:, None], places)
        snr, times = snr_series[places, samples], data.gps(samples)

        kept = loudest_in_window(slide, times[:, 0], snr.min(axis=1))
        kept = kept[snr[kept].min(axis=1) > self.floor]
        events = Events(
            slide=slide[kept],
            slides=np.full(len(kept), slides.count),
            time=times[kept, 0],
            eta0=snr[kept].min(axis=1),
            w_xgb=np.ones(len(kept)),
            total_mass=np.full(len(kept), np.nan),
            times=in_detector_columns(data.network, times[kept]),
            snr=in_detector_columns(data.network, snr[kept]),
            chisq=in_detector_columns(data.network, snr[kept] * np.nan),
            features=np.empty((len(kept), 0)),
        )
        zero_lag = events[events.slide == 0]
        energy = np.nansum(zero_lag.snr**2, axis=1)
        return Findings(events, {"energy": energy}, [None] * len(zero_lag))


@pytest.fixture(scope="module")
def strain(simulate):
    """A light merger, and two bursts of white noise, of which the louder is gated for the banks."""
    strain, rng = simulate(128, (MERGER, 10, 9, 16)), np.random.default_rng(0)
    for second, amplitude in ((BURST, 3.5e-22), (LOUD_BURST, 2e-21)):
        burst = amplitude * rng.normal(size=200)
        for series in strain:
            series.samples[second * series.rate - 100 :][:200] += burst
    return strain


def plan(strain, *stages):
    return SearchPlan.of(Selection.of(strain), stages, slides=50)


def at(result, second):
    (row,) = np.flatnonzero(np.abs(result.events["time"] - START - second) < 0.2)
    return result.event(row)


@pytest.fixture(scope="module")
def together(strain):
    return plan(strain, *bank_stages(), ExcessPower()).run(workers=1, device="cpu")


def test_each_source_is_one_event_with_what_each_stage_measured(together):
    merger, burst = at(together, MERGER), at(together, LOUD_BURST)
    assert (merger["bank_id"], burst["bank_id"], burst["template_id"]) == (0, -1, -1)
    assert merger["mchirp"] == pytest.approx(8.3, rel=0.05) and merger["energy"] > 2 * 6**2
    assert burst["energy"] > 1000 and np.isnan([burst["mass1"], burst["mchirp"]]).all()
    assert burst["far_is_limit"] and burst["far"] == 1 / together.background.livetime


def test_it_sees_what_is_gated_for_the_banks(strain, together):
    banks_alone = plan(strain, *bank_stages()).run(workers=1, device="cpu")
    for gates in banks_alone.removed.values():
        assert np.any((gates[:, 0] < START + LOUD_BURST) & (gates[:, 1] > START + LOUD_BURST))
    assert at(together, LOUD_BURST)["stat"] > 30
    assert at(together, MERGER)["stat"] == at(banks_alone, MERGER)["stat"]


@pytest.mark.parametrize("banks", [["bbh"], []], ids=["beside a bank", "alone"])
def test_its_events_reach_the_file_the_csv_and_the_report(strain, banks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stages = [*(bank_stages(banks) if banks else ()), ExcessPower()]
    with hs.Journal("events.partial") as journal:
        plan(strain, *stages).run(workers=1, device="cpu", journal=journal).write("events.hdf")
    result = hs.read_events("events.hdf")
    burst = at(result, LOUD_BURST)

    write_csv(["events.hdf", "events.csv"])
    loudest = pd.read_csv("events.csv").iloc[0]
    assert loudest["energy"] == pytest.approx(burst["energy"]) and np.isnan(loudest["mass1"])

    first_row = hs.summary(result).splitlines()[1].split()
    assert first_row[1] == f"{burst['time']:.3f}" and first_row[-6:-4] == ["-", "-"]
    hs.write_report("events.hdf", "report.html", sky_maps=False)
    page = (tmp_path / "report.html").read_text()
    assert f"{burst['time']:.3f}" in page and "excess-power searched without templates" in page
    assert "nan" not in page.partition("<tbody>")[2].partition("</tbody>")[0]
    if banks:
        write_coincs(["events.hdf", "coincs"])
        assert (tmp_path / f"coincs/{at(result, MERGER)['time']:.3f}-coinc.xml").exists()
    else:
        assert not any(map(len, result.removed.values()))
    with pytest.raises(hs.InputError, match="has no template"):
        hs.write_coinc(result, result.events["stat"].argmax(), "coinc.xml")


def test_the_report_draws_an_event_that_has_snapshots_and_no_template(together, tmp_path):
    blank = {"template_id": -1, "mass1": np.nan, "mchirp": np.nan}
    columns = {name: np.full_like(together.events[name], value) for name, value in blank.items()}
    hs.write_report(replace(together, events=together.events | columns), tmp_path / "page.html", 1)
    page = (tmp_path / "page.html").read_text()
    assert page.count("<article") == 1 and "The best template has" not in page


def test_its_events_go_through_shards(strain, together, tmp_path):
    whole, paths = plan(strain, *bank_stages(), ExcessPower()), [tmp_path / "1", tmp_path / "2"]
    for number, path in enumerate(paths, 1):
        whole.run_shard(number, 2, workers=1, device="cpu").write(path)
    np.testing.assert_equal(hs.merge(paths).events, together.events)


def test_a_background_without_it_is_refused(strain, together):
    with pytest.raises(hs.InputError, match="another template-free stage"):
        hs.search(strain, background=together)


def test_its_events_in_one_detector_get_rates(strain):
    result = plan(strain[:1], ExcessPower()).run(workers=1, device="cpu")
    assert 0 < at(result, LOUD_BURST)["far_exclusive"] < 1 / result.livetime


def test_banks_share_one_conditioning_from_the_lowest_frequency(strain, monkeypatch):
    bands, original = [], condition.condition

    def counted(backend, samples, scale, band, *rest):
        bands.append(band)
        return original(backend, samples, scale, band, *rest)

    monkeypatch.setattr(condition, "condition", counted)
    hs.search(strain, bank=["bbh", "imbh"], slides=0, workers=1, device="cpu")
    assert bands == [Band(15.0)] * 2  # once for each detector
