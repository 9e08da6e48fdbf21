"""Neutron stars' events: their estimates, their pictures and the files that hand them on."""

import configparser

import numpy as np
import pytest
from igwn_ligolw import lsctables
from igwn_ligolw.utils import load_filename

import hybridsearch as hs
from hybridsearch.cli import bilby
from hybridsearch.followup.snapshots import INSPIRAL_RATE, INSPIRAL_STEP, Snapshots
from hybridsearch.physics.waveforms import chirp_mass, chirp_time
from hybridsearch.report.long_chirp import chirplet_transform, gathered_share, gathered_snr
from hybridsearch.significance.events import SearchResult

START = 1_240_000_000
MASSES = 1.42, 1.37
CHIRP_MASS = chirp_mass(*MASSES)


@pytest.fixture(scope="module")
def result(simulate, add_blip, long_bank, tmp_path_factory):
    """Two neutron stars with a glitch in L1 just before they merge, and two black holes."""
    strain = simulate(200, (170, *MASSES, 30), (188, 36, 29, 15))
    add_blip(strain[1], 168.9, 3000)
    path = tmp_path_factory.mktemp("stars") / "events.hdf"
    hs.search(strain, bank=[long_bank, "bbh"], slides=0, model=None, workers=1).write(path)
    return SearchResult.read(path)


def row_at(result, second):
    return int(np.abs(result.events["time"] - START - second).argmin())


def assert_is_measured(event, precision):
    assert event["mchirp_low"] < CHIRP_MASS < event["mchirp_high"]
    assert event["mchirp_high"] - event["mchirp_low"] < precision * CHIRP_MASS
    assert event["mtotal_low"] - 0.01 < sum(MASSES) < event["mtotal_high"]
    assert -0.06 < event["chi_eff_low"] < event["chi_eff_high"] < 0.06
    assert event["bns_fraction"] > 0.99


def test_the_source_is_measured_across_a_hole(result):
    assert_is_measured(result.event(row_at(result, 170)), 5e-4)
    assert result.event(row_at(result, 188))["bns_fraction"] == 0


@pytest.mark.parametrize("detectors", [("H1", "L1", "V1"), ("L1",)])
def test_a_signal_that_began_before_the_data_is_measured(simulate, long_bank, detectors):
    strain = simulate(32, (24, *MASSES, 20), detectors=detectors)
    found = hs.search(strain, bank=long_bank, slides=0, model=None, workers=1)
    event = found.event(found.loud[0])
    assert_is_measured(event, 2e-3)
    assert 20 < event["distance_low"] < event["distance_high"] < 250
    assert len(hs.plot_candidate(found).axes) == 3 * len(detectors) + 1


def test_only_the_long_chirp_has_a_track(result):
    stars, holes = (result.snapshots(row_at(result, second)) for second in (170, 188))
    assert stars.is_long and not holes.is_long
    early = stars.track_frequency[0] < 100
    expected = chirp_time(CHIRP_MASS, stars.track_frequency[0, early])
    assert -stars.track_time[0, early] == pytest.approx(expected, rel=0.04)
    assert sum(column.nbytes for column in vars(stars).values()) < 2 * 24_000

    as_released = Snapshots(*list(vars(holes).values())[:8])
    assert as_released.inspiral.shape == (2, 0)
    joined = Snapshots.concatenate([as_released, stars, as_released])
    assert not joined[:2].is_long and np.array_equal(joined[2:4].inspiral, stars.inspiral)


def test_the_spectrogram_is_bright_on_the_track_alone(result):
    stars, rows = result.snapshots(row_at(result, 170)), np.arange(60.0, 120, 5)
    time = -chirp_time(CHIRP_MASS, rows)
    white = stars.inspiral[0] * INSPIRAL_STEP
    energy = chirplet_transform(white, INSPIRAL_RATE, rows, -8 / 3 * time / rows)
    on_track = np.interp(rows, stars.track_frequency[0], stars.track_time[0])
    assert energy[np.arange(len(rows)), stars.inspiral_times[0].searchsorted(on_track)].mean() > 10
    assert np.median(energy) == pytest.approx(np.log(2), rel=0.2)  # as for noise of mean one


def test_the_snr_is_gathered_as_expected_and_not_in_the_hole(result):
    stars = result.snapshots(row_at(result, 170))
    for i, snr in enumerate(np.abs(stars.snr[[0, 1], stars.peak])):
        assert gathered_snr(stars, i) == pytest.approx(snr * gathered_share(stars, i), abs=1.5)
    at_glitch = np.abs(stars.track_time[1] + 1.1).argmin()
    assert stars.track_share[1, at_glitch] < 1e-6 and stars.track_share[0, at_glitch] > 5e-3


def test_each_coinc_names_its_templates_start_frequency(result, tmp_path):
    for second, f_lower in ((170, 22), (188, 20)):
        hs.write_coinc(result, row_at(result, second), tmp_path / "coinc.xml")
        singles = lsctables.SnglInspiralTable.get_table(load_filename(str(tmp_path / "coinc.xml")))
        assert [single.alpha6 for single in singles] == [f_lower] * 2


def test_bilby_gets_tides_the_whole_chirp_and_a_warning_of_the_glitch(result, tmp_path, capsys):
    result.write(tmp_path / "events.hdf")
    bilby.main([str(tmp_path / "events.hdf"), str(tmp_path), "--channel", "GWOSC"])
    assert f"L1 data hold a loud glitch at GPS {START + 168.9:.1f}" in capsys.readouterr().out
    parser = configparser.ConfigParser()
    parser.read_string("[bilby]\n" + next(tmp_path.glob("*.ini")).read_text())
    given = parser["bilby"]
    chirp = chirp_time(CHIRP_MASS, given.getfloat("minimum-frequency"))
    assert chirp + 2 < given.getint("duration") < 3 * chirp
    assert "NRTidal" in given["waveform-approximant"]
    priors = (tmp_path / given["prior-file"]).read_text()
    assert "lambda_2 = " in priors and "name='a_1', minimum=0, maximum=0.05" in priors
