"""The search for bursts as a user runs it, alone and beside a bank."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import hybridsearch as hs
from hybridsearch.cli import coinc, csv, report, search
from hybridsearch.evaluation.importance import at_network_snr
from hybridsearch.physics.burst_populations import SineGaussians, WhiteNoiseBursts
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.ranking.model import Model
from hybridsearch.simulation.injections import InjectedSeries, Injections
from hybridsearch.strain.segments import duration

START, THRESHOLD = 1_240_000_000, 7.3
MERGER, TONE, NOISE_BURST, LOUD_TONE, BLIP, TWO_BLIPS = 20, 40, 60, 80, 100, 115
FREQUENCY, Q = 235, 30
RUNNING = {"workers": 1, "device": "cpu", "slides": 50}


def burst(population, second, snr, detectors=("H1", "L1")):
    drawn = Injections.draw(population, np.array([START + second]), np.random.default_rng(0))
    placed = drawn.replace(ra=np.array([1.0]), dec=np.array([0.7]))  # as `simulate` places mergers
    return at_network_snr(placed, dict.fromkeys(detectors, noise_curve("O3")), snr)


def tone(second, snr, detectors=("H1", "L1")):
    population = SineGaussians(frequency=(FREQUENCY, FREQUENCY), q=(Q, Q))
    return burst(population, second, snr, detectors)


def add(strain, *bursts):
    for series in strain:
        for signals in bursts:
            InjectedSeries.of(series, signals).add_signals(series.samples, 0)
    return strain


@pytest.fixture(scope="module")
def strain(simulate, add_blip):
    noise_burst = burst(WhiteNoiseBursts(frequency=(200, 200)), NOISE_BURST, 25)
    strain = simulate(128, (MERGER, 40, 32, 18))
    add_blip(strain[0], BLIP, 300)
    add_blip(strain[0], TWO_BLIPS, 60, f0=30, gbw=3)
    add_blip(strain[1], TWO_BLIPS + 0.05, 40, f0=150)
    return add(strain, tone(TONE, 20), noise_burst, tone(LOUD_TONE, 300))


@pytest.fixture(scope="module")
def alone(strain):
    return hs.search(strain, bank=None, burst=True, **RUNNING)


@pytest.fixture(scope="module")
def together(strain):
    return hs.search(strain, burst=True, **RUNNING)


def row(result, second):
    (index,) = np.flatnonzero(np.abs(result.events["time"] - START - second) < 0.2)
    return index


def at(result, second):
    return result.event(row(result, second))


def test_every_signal_is_found_and_no_glitch(alone):
    found = alone.events["time"][alone.events["stat"] > THRESHOLD] - START
    assert found == pytest.approx([MERGER, TONE, NOISE_BURST, LOUD_TONE], abs=0.1)
    assert at(alone, LOUD_TONE)["stat"] > THRESHOLD + 4
    assert set(alone.columns["found_by"]) == {"burst"}
    assert alone.background.livetime > 50 * 120


@pytest.mark.parametrize(("second", "snr", "tolerance"), [(TONE, 20, 0.25), (LOUD_TONE, 300, 0.05)])
def test_a_sine_gaussian_is_measured(alone, simulate, second, snr, tolerance):
    event, silence = at(alone, second), simulate(128)
    for series in silence:
        series.samples[:] = 0
    seen = {s.detector: np.linalg.norm(s.samples) for s in add(silence, tone(second, snr))}
    loudest = max(seen, key=lambda name: event[f"snr_{name}"])
    assert event["hrss"] == pytest.approx(seen[loudest] / np.sqrt(2048), rel=tolerance, abs=0)
    assert event["network_snr"] == pytest.approx(snr, rel=tolerance)
    assert event["central_frequency"] == pytest.approx(FREQUENCY, rel=0.01)
    assert event["bandwidth"] == pytest.approx(FREQUENCY / Q / np.sqrt(2), rel=2 * tolerance)
    assert event["duration"] == pytest.approx(Q / FREQUENCY / np.pi / 8**0.5, rel=2 * tolerance)


def test_a_white_noise_burst_is_reconstructed(alone, simulate):
    silence = simulate(128)[:1]
    silence[0].samples[:] = 0
    (injected,) = add(silence, burst(WhiteNoiseBursts(frequency=(200, 200)), NOISE_BURST, 25))
    rows = alone.reconstruction(row(alone, NOISE_BURST))
    first = round((rows.start[0] - START) * 2048)
    truth = signal.resample_poly(injected.samples[first : first + 4096], 1, 2)
    ours = rows.template[0].astype(float)
    assert ours @ truth / np.linalg.norm(ours) / np.linalg.norm(truth) > 0.8


def test_a_source_that_both_stages_find_is_one_event(strain, alone, together):
    merger, by_bank = at(together, MERGER), at(hs.search(strain, **RUNNING), MERGER)
    assert merger["found_by"] == "bank+burst"
    for name in ("time", "template_id", "mchirp", "snr_H1"):
        assert merger[name] == by_bank[name]
    assert merger["hrss"] == at(alone, MERGER)["hrss"]
    assert merger["stat"] >= by_bank["stat"]
    assert not together.snapshots(row(together, MERGER)).is_burst.any()
    assert len(together.reconstruction(row(together, MERGER))) == 2


def test_a_template_that_misses_most_of_a_burst_gives_it_no_masses(simulate):
    strain = add(simulate(64), burst(SineGaussians(frequency=(70, 70), q=(20, 20)), TONE, 25))
    by_bank = at(hs.search(strain, **RUNNING), TONE)
    event = at(hs.search(strain, burst=True, **RUNNING), TONE)
    assert by_bank["network_snr"] < 0.7 * event["network_snr"]
    assert event["found_by"] == "burst" and np.isnan(event["mass1"])
    assert event["network_snr"] == pytest.approx(25, rel=0.2)


def test_a_loud_long_chirp_is_one_event(simulate, long_bank):
    strain = add(simulate(96, (80, 1.4, 1.4, 60)), tone(70, 20))
    pieces = hs.search(strain, bank=None, burst=True, **RUNNING).events
    assert np.sum(pieces["stat"] > THRESHOLD) > 3
    events = hs.search(strain, bank=long_bank, burst=True, **RUNNING).events
    assert events["time"][events["stat"] > THRESHOLD] - START == pytest.approx([70, 80], abs=0.1)


def test_beside_a_bank_a_burst_pays_for_the_trials(alone, together):
    own, beside = at(alone, LOUD_TONE), at(together, LOUD_TONE)
    assert beside["found_by"] == "burst" and np.isnan(beside["mass1"])
    assert THRESHOLD < beside["stat"] < own["stat"]


def test_the_other_commands_take_bursts(together, alone, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    together.write("events.hdf")
    csv.main(["events.hdf", "events.csv"])
    assert {"burst", "bank+burst"} <= set(pd.read_csv("events.csv")["found_by"])
    report.main(["events.hdf", "report.html", "--no-sky-maps", "--loudest", "1"])
    assert "reconstructed" in Path("report.html").read_text(encoding="utf-8")
    coinc.main(["events.hdf", "coincs"])
    assert "Bursts have no template" in capsys.readouterr().out
    assert len(list(Path("coincs").glob(f"{at(together, MERGER)['time']:.3f}-coinc.xml"))) == 1

    alone.write("bursts.hdf")
    with pytest.raises(SystemExit, match="needs a template"):
        coinc.main(["bursts.hdf", "none"])
    with pytest.raises(hs.InputError, match="has no template"):
        hs.write_bilby(alone, "bilby")


def test_shards_and_an_earlier_background_give_the_same_events(strain, alone, together, tmp_path):
    hs.search_shard(strain, shard=(1, 1), bank=None, burst=True, **RUNNING).write(tmp_path / "1")
    merged = hs.merge([tmp_path / "1"], "none", "burst", background=alone)
    for name in ("stat", "found_by", "hrss", "far"):
        np.testing.assert_array_equal(merged.events[name], alone.events[name])
    with pytest.raises(hs.InputError, match="searched with another"):
        hs.merge([tmp_path / "1"], background=together)


def test_three_detectors_are_searched_together_and_one_is_not(simulate):
    network = ("H1", "L1", "V1")
    hanford, *others = add(simulate(96, detectors=network), tone(TONE, 18, network))
    strain = [hanford, *(series.crop(START, START + 64) for series in others)]
    result = hs.search(strain, bank="none", burst=True, **RUNNING)
    assert at(result, TONE)["stat"] > THRESHOLD and at(result, TONE)["network_size"] == 3
    assert list(result.networks) == ["H1L1V1"]
    assert duration(result.skipped["one_detector"]) == 32

    with pytest.raises(hs.InputError, match="needs two detectors"):
        hs.search(hanford, bank=None, burst=True)
    assert list(hs.search(hanford, burst=True, **RUNNING).networks) == ["H1"]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"bank": "none"}, "add --burst"),
        ({"bank": ["none", "bbh"], "burst": True}, "give one or the other"),
        ({"model": "burst"}, "add --burst"),
        ({"bank": None, "model": "bbh", "burst": True}, "give that bank"),
        ({"model": ["none", "burst"], "burst": True}, "give one or the other"),
    ],
)
def test_options_that_conflict_are_refused(strain, options, remedy):
    with pytest.raises(hs.InputError, match=remedy):
        hs.search(strain, **options)


def test_gw150914_is_found_and_nothing_else(data, tmp_path, capsys):
    files = map(str, data.glob("events/*-1126259446-32.hdf5"))
    search.main([*files, str(tmp_path / "out.hdf"), "--burst", "--bank", "none", "--workers", "1"])
    events = hs.read_events(tmp_path / "out.hdf").events
    assert events["time"][events["stat"] > 6.8] == pytest.approx([1126259462.42], abs=0.03)
    assert events["stat"].max() > THRESHOLD + 4
    assert "GW150914_095045" in capsys.readouterr().out


def test_a_model_is_trained_and_ranks(simulate, strain, tmp_path):
    options = {"signals": 300, "workers": 1, "device": "cpu", "allow_worse": True}
    training = hs.train(simulate(3620, seed=1), burst=True, **options)
    assert {"cuts", "untrained", "shipped", "burst"} == set(training.scores)
    training.model.write(tmp_path / "model.json")
    assert Model.read(tmp_path / "model.json").scale == training.model.scale

    result = hs.search(strain, bank=None, burst=True, model=tmp_path / "model.json", **RUNNING)
    assert at(result, TONE)["stat"] > THRESHOLD


def test_a_line_that_wanders_in_virgo_gives_no_burst(data):
    """It lies at 457 Hz, in 22 s of data."""
    result = hs.search(data / "events/GW190720_000836.hdf", bank=None, burst=True, **RUNNING)
    assert "H1L1V1" in result.networks
    assert not np.any(result.events["central_frequency"] > 400)
