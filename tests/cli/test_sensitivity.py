from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hybridsearch
from hybridsearch.cli.sensitivity import main
from hybridsearch.evaluation.importance import network_snr
from hybridsearch.evaluation.visits import SPACING, drawn_visits, listed_visits
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.populations import POPULATIONS, PowerLawPeak
from hybridsearch.pipeline.chunks import Chunk
from hybridsearch.significance.far import YEAR
from hybridsearch.simulation.injections import Injections

START, QUICK = 1_240_000_000, ("--workers", "1", "--slides", "300")
CURVES = dict.fromkeys(("H1", "L1"), noise_curve("O3"))


@pytest.fixture(scope="module")
def strain(simulate):
    return simulate(1000, (500, 35, 30, 25))


@pytest.fixture(scope="module")
def strain_file(strain, tmp_path_factory):
    path = tmp_path_factory.mktemp("strain") / "strain.hdf"
    with h5py.File(path, "w") as file:
        for series in strain:
            dataset = file.create_dataset(f"{series.detector}/{START}", data=series.samples)
            dataset.attrs.update(start_time=START, delta_t=1 / series.rate)
    return path


def listed(seconds, snr):
    columns = POPULATIONS[1].draw(len(seconds), np.random.default_rng(0))
    del columns["chirp_distance"]
    drawn = Injections(columns | {"tc": START + np.array(seconds)}, POPULATIONS[1].static_args)
    return drawn.replace(distance=drawn["distance"] * network_snr(drawn, CURVES) / snr)


def test_the_volume_is_that_within_which_mergers_are_loud(strain_file, tmp_path, capsys):
    main([str(strain_file), str(tmp_path / "vt.hdf"), "--injections", "120", *QUICK])
    assert "| 100 a month" in capsys.readouterr().out
    assert (tmp_path / "vt-volume-time.png").stat().st_size > 10_000
    injections = Injections.read(tmp_path / "vt.hdf")
    snr = network_snr(injections, CURVES)
    with h5py.File(tmp_path / "vt.hdf") as file:
        volume, error = (file[f"sensitivity/{k}"][0] * 1e9 * YEAR / 995 for k in ("vt", "vt_error"))
        assert file["sensitivity/stat"][0] < 7.5  # the merger in the data sets no threshold
    assert injections["volume"][snr > 9].sum() < volume < injections["volume"][snr > 5.5].sum()
    assert 0.03 < error / volume < 0.3

    measured = hybridsearch.VolumeTime.read(tmp_path / "vt.hdf")
    replace(measured, population="<b>Mine</b>").write(tmp_path / "mine.hdf")
    hybridsearch.write_report(tmp_path / "mine.hdf", tmp_path / "vt.html")
    page = (tmp_path / "vt.html").read_text()
    assert f"<td>{measured.curve['distance'][0]:,.0f} ±" in page and page.count("<img") == 2
    assert "&lt;b&gt;Mine" in page


def test_injections_without_volumes_are_counted(strain_file, tmp_path, capsys):
    # One is outside the data, two are crowded, and one is too quiet; so is that on the merger.
    listed([-50, 100, 100.5, 300, 500.0], np.array([20, 20, 20, 1, 1])).write(tmp_path / "in.hdf")
    options = "--injection-file", str(tmp_path / "in.hdf"), *QUICK
    main([str(strain_file), str(tmp_path / "vt.hdf"), *options])
    assert "only counted" in " ".join(capsys.readouterr().out.split())
    written = Injections.read(tmp_path / "vt.hdf")
    found = dict(zip(written["tc"] - START, written["stat"] > 8, strict=True))
    assert found == {100: True, 100.5: True, 300: False}


def test_a_sample_that_looks_uniform_in_volume_is_still_only_counted(strain):
    injections = listed(20 + 48.0 * np.arange(20), 1)
    injections = injections.replace(distance=900 * np.cbrt(np.linspace(0.05, 1, 20)))
    measured = hybridsearch.sensitivity(strain, population=injections, slides=100, workers=1)
    assert measured.curve["found"].min() > 5
    assert all(np.isnan(measured.curve[name]).all() for name in ("vt", "vt_error", "distance"))
    assert "Gpc" not in repr(measured) + hybridsearch.volume_time_table(measured)
    assert hybridsearch.plot_volume_time(measured).axes[0].get_ylabel() == "Injections found"


def test_a_stated_distribution_gives_the_volume_of_its_shell(strain_file, tmp_path):
    midpoints = 100 + 10 * (np.arange(10) + 0.5)  # Mpc; so near that all are found
    injections = listed(30 + 96.0 * np.arange(10), 1)
    injections.replace(distance=midpoints, inclination=np.zeros(10)).write(tmp_path / "in.hdf")
    stated = ["--uniform-in", "distance", "--distances", "100", "200"]
    options = "--injection-file", str(tmp_path / "in.hdf"), *stated, *QUICK
    main([str(strain_file), str(tmp_path / "vt.hdf"), *options])
    with h5py.File(tmp_path / "vt.hdf") as file:
        volume = file["sensitivity/vt"][0] * 1e9 * YEAR / file.attrs["livetime"]
    assert volume == pytest.approx(4 * np.pi / 3 * (200**3 - 100**3), rel=1e-3)
    measured = hybridsearch.VolumeTime.read(tmp_path / "vt.hdf")
    bins, mass = measured.by_mass(measured.quoted_far), measured.injections["mass1"]
    shells = 4 * np.pi * measured.injections["distance"] ** 2 * 100
    means = [
        shells[(mass >= low) & (mass < high)].mean()
        for low, high in zip(bins["low"], bins["high"], strict=True)
    ]
    assert bins["vt"] * 1e9 * YEAR / measured.livetime == pytest.approx(means)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--injection-file plain.hdf --uniform-in volume", "half stated"),
        ("--injection-file plain.hdf --distances 1 2", "half stated"),
        ("--injection-file plain.hdf --uniform-in volume --distances 1 2", "injections span"),
        ("--injection-file plain.hdf --uniform-in volume --distances 2 1", "no range"),
        ("--injection-file plain.hdf --uniform-in log-distance --distances 0 1e5", "above 0"),
        ("--injection-file sized.hdf --uniform-in volume --distances 0 1e5", "own volumes"),
        ("--uniform-in volume --distances 0 1e5", "give their file"),
    ],
)
def test_a_statement_that_cannot_hold_is_refused(
    strain_file, tmp_path, monkeypatch, options, message
):
    monkeypatch.chdir(tmp_path)
    listed([100.0], 10).write("plain.hdf")
    listed([100.0], 10).replace(volume=np.ones(1)).write("sized.hdf")
    with pytest.raises(SystemExit, match=message):
        main([str(strain_file), "vt.hdf", *options.split()])


def test_listed_volumes_count_in_pycbcs_units_and_around_a_gap(strain):
    scaled = [replace(series, samples=series.samples * 5.9029581035870565e20) for series in strain]
    for series in scaled:
        series.samples[700 * 2048 : 750 * 2048] = 0
    injections = listed([100, 200, 300, 720.0], np.array([20, 20, 1, 20]))
    injections = injections.replace(volume=np.full(4, 1e9))
    measured = hybridsearch.sensitivity(scaled, population=injections, slides=300, workers=1)
    assert measured.search.livetime == pytest.approx(940)
    assert measured.at(1e-5)["vt"] == pytest.approx(4 * 2 / 3 * 940 / YEAR)
    assert np.isnan(measured.at(1e-9)["vt"])
    assert np.isnan(measured.by_mass(1e-5)["vt"]).all()  # the volumes may weigh the masses too
    assert "3 injections" in repr(measured)


def test_unusable_input_is_refused(strain, strain_file, tmp_path):
    white = [replace(s, samples=s.samples * 1e30) for s in strain]
    with pytest.raises(hybridsearch.InputError, match="calibrated strain"):
        hybridsearch.sensitivity(white)
    with pytest.raises(hybridsearch.InputError, match="no injection merges"):
        hybridsearch.sensitivity(strain, population=listed([5000.0], 10))
    with pytest.raises(hybridsearch.InputError, match="can be searched"):
        hybridsearch.sensitivity(strain, start=START + 5000)
    with pytest.raises(SystemExit, match="never overwritten"):
        main([str(tmp_path / "other.hdf"), str(strain_file), "--force"])


@given(st.lists(st.floats(2, 1024), min_size=1, max_size=40), st.integers(100, 3000))
def test_visits_hold_about_the_number_asked_for(lengths, count):
    chunks = [Chunk((), (0, 0), (2e3 * i, 2e3 * i + length)) for i, length in enumerate(lengths)]
    times = [visit.draw.args[1] for visit in drawn_visits(chunks, PowerLawPeak(), count, 0)]
    assert count / 4 < sum(map(len, times)) < 4 * count
    assert all(np.all(np.diff(tc) > SPACING - 1e-6) for tc in times)


@given(st.lists(st.floats(0, 299), min_size=1, max_size=40))
def test_each_listed_injection_is_made_once_and_apart_from_the_others(times):
    chunks = [Chunk((), (0, 0), (0, 100)), Chunk((), (0, 0), (100, 300))]
    made = [
        v.draw({})["tc"] for v in listed_visits(chunks, Injections({"tc": np.array(times)}, {}))
    ]
    assert sorted(np.concatenate(made)) == sorted(times)
    assert all(np.all(np.diff(tc) > SPACING - 1e-6) for tc in made)


def test_slides_with_no_event_leave_the_floor_as_the_threshold(simulate):
    strain = [replace(series, samples=3 * series.samples) for series in simulate(32)]
    measured = hybridsearch.sensitivity(strain, injections=100, workers=1)
    slides = measured.search.exclusive
    assert slides.livetime > 10_000 and not len(slides.stat)
    unresolved, lowest = measured.at(np.array([0.5, 1]) / slides.livetime)["stat"]
    assert np.isnan(unresolved) and lowest == measured.search.settings["floor"]
    assert (
        measured.at(1 / slides.livetime)["found"] == np.isfinite(measured.injections["stat"]).sum()
    )


def test_a_users_waveform_gets_an_efficiency(strain_file, tmp_path, capsys):
    merger = next(
        listed([0.0], 10).replace(mass1=np.array([40.0]), mass2=np.array([35.0])).signals()
    )
    start, polarizations = merger.time_domain(2048)
    time = start + np.arange(polarizations.shape[1]) / 2048
    np.savetxt(tmp_path / "wave.txt", np.c_[time, polarizations.T])
    options = "--waveform", str(tmp_path / "wave.txt"), "--injections", "100", *QUICK
    main([str(strain_file), str(tmp_path / "out.hdf"), *options])
    assert "--burst adds" in " ".join(capsys.readouterr().out.split())
    assert (tmp_path / "out-efficiency.png").stat().st_size > 10_000
    measured = hybridsearch.Efficiency.read(tmp_path / "out.hdf")
    quoted, injections = measured.at(measured.quoted_far), measured.injections
    found, snr = injections["stat"] > quoted["stat"], network_snr(injections, CURVES)
    assert found[snr > 15].mean() > 0.9 and not found[snr < 3].any()
    assert 5 < quoted["hrss_50"] * np.median(snr / injections["hrss"]) < 12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--population bns", "bbh.* do not cover.*--bank broad"),
        ("--population nsbh", "do not cover"),
        ("--masses 1.4 10", "do not cover"),
        ("--masses 30 30 --population bns", "population of its own"),
        ("--q 9", "--q does not apply"),
        ("--population white-noise --q 9", "--q does not apply"),
        ("--population sine-gaussian --frequency 400:70", "the lower first"),
        ("--population white-noise --bandwidth 5", "no burst is as small"),
        ("--population white-noise --injection-file in.hdf", "one or the other"),
        ("--population white-noise --uniform-in volume --distances 1 2", "no distance"),
        ("--waveform absent.txt", "no such file"),
    ],
)
def test_a_population_that_cannot_be_measured_is_refused(strain_file, tmp_path, options, message):
    with pytest.raises(SystemExit, match=message):
        main([str(strain_file), str(tmp_path / "vt.hdf"), *options.split()])
