import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from hybridsearch.cli.simulate import main
from hybridsearch.evaluation.comparability import why_not_comparable
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.simulation.datasets import make_dataset
from hybridsearch.simulation.glitches import Glitches
from hybridsearch.simulation.injections import Injections
from hybridsearch.simulation.segments import Segment

OUTPUTS = "-b b.hdf -f f.hdf -i i.hdf"


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def simulate(line, *more):
    main(["--workers", "1", *line.split(), *map(str, more)])


def strain(path):
    with h5py.File(path) as file:
        return {f"{d}/{start}": file[d][start][:] for d in file for start in file[d]}


def mismatch(a, b):
    return 1 - np.vdot(a, b).real / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize("options", ["", "--compress --workers 2"])
def test_files_hold_the_dataset_in_the_challenges_layout(options, capsys):
    Path("list").write_text("1240001000 1240001003\n1240000000 1240000301\n")
    simulate(f"--data-set 3 -s 7 --segments list {OUTPUTS} {options}")
    segments = [Segment(1240000000, 1240000301), Segment(1240001000, 1240001003)]
    dataset = make_dataset(3, seed=7, segments=segments)
    for path, expected in (("b.hdf", dataset.background), ("f.hdf", dataset.foreground)):
        with h5py.File(path) as file:
            assert list(file) == ["H1", "L1"]
            assert "LAL's O3 curves" in file.attrs["psds"]
            for series in expected:
                stored = file[f"{series.detector}/{series.start}"]
                assert stored.dtype == np.float64
                assert stored.attrs["start_time"] == series.start
                assert stored.attrs["delta_t"] == 1 / 2048
                assert (stored.compression == "gzip") == stored.shuffle == bool(options)
                assert np.array_equal(stored[:], series.read(0, series.length))
    assert list(Injections.read(Path("i.hdf")).signals()) == list(dataset.injections.signals())
    assert "not the challenge's PSDs" in capsys.readouterr().out
    assert {path.name for path in Path().iterdir()} == {"list", "b.hdf", "f.hdf", "i.hdf"}


def test_glitchy_files_say_so_and_are_not_comparable(capsys):
    simulate(f"--glitches --duration 300 {OUTPUTS}")
    series = make_dataset(1, 300, glitches=Glitches()).foreground[1]
    assert np.array_equal(strain("f.hdf")[f"L1/{series.start}"], series.read(0, series.length))
    assert "Simulated glitches: blip" in capsys.readouterr().out
    assert "glitches" in why_not_comparable(1, Injections.read(Path("i.hdf")), [Path("f.hdf")])


def test_real_glitches_can_be_mixed_in(data):
    simulate("--duration 10 -b b.hdf --glitch-samples", data / "glitches/o3a_whitened.hdf")
    with h5py.File("b.hdf") as file:
        assert "samples from o3a_whitened.hdf" in file.attrs["glitches"]


def test_pycbc_reads_the_strain():
    types = pytest.importorskip("pycbc.types")
    simulate("--duration 10 -b b.hdf")
    series = types.load_timeseries("b.hdf", group="L1/1238205077")
    assert (series.start_time, series.duration, series.sample_rate) == (1238205077, 10, 2048)


def test_reproduces_the_challenges_signals(data):
    sample = data / "challenge/sample"
    line = f"-d 3 --start-offset 933 --duration 64 {OUTPUTS} --injection-file"
    simulate(line, sample / "injections.hdf")
    foreground, background = strain("f.hdf"), strain("b.hdf")
    f = np.fft.rfftfreq(64 * 2048, 1 / 2048)
    for name, theirs in strain(sample / "signals_only.hdf").items():
        ours = foreground[name] - background[name]
        weight = (f >= 15) / np.sqrt(noise_curve(data / f"challenge/psds/{name[:2]}/psd-1.hdf")(f))
        assert mismatch(ours, theirs) < 1e-5
        assert mismatch(np.fft.rfft(ours) * weight, np.fft.rfft(theirs) * weight) < 1e-5
        assert np.linalg.norm(ours) / np.linalg.norm(theirs) == pytest.approx(1, abs=1e-3)
    assert Path("i.hdf").read_bytes() == (sample / "injections.hdf").read_bytes()


def test_dataset_4_takes_our_own_background():
    simulate("--duration 200 -b noise.hdf")
    simulate(f"-d 4 --noise noise.hdf {OUTPUTS}")
    name = "H1/1238205077"
    assert np.array_equal(strain("b.hdf")[name], strain("noise.hdf")[name][: 150 * 2048])
    assert np.any(strain("f.hdf")[name] != strain("b.hdf")[name])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "nothing to write"),
        ("-b x.hdf -f ./x.hdf", "same file"),
        ("-b x.hdf -i old.hdf", "--force"),
        ("--injection-file old.hdf -i old.hdf --force", "also an input"),
        ("-d 4 --noise H1:old.hdf -b old.hdf --force", "also an input"),
        ("-b nowhere/x.hdf", "cannot write"),
        ("-d 4 -b x.hdf", "--noise"),
        ("--noise old.hdf -b x.hdf", "--dataset 4"),
        ("-d 4 --noise old.hdf -b x.hdf", "no strain"),
        ("-d 4 --noise old.hdf --glitches -b x.hdf", "dataset 1 to 3"),
        ("--glitch-samples nowhere -b x.hdf", "no such file"),
        ("--glitch-samples old.hdf -b x.hdf", "sample_rate"),
        ("--glitch-samples old.hdf -b old.hdf --force", "also an input"),
        ("-d 2 --psds . -b x.hdf", "psds folder"),
        ("--segments nowhere -b x.hdf", "no such file"),
        ("--segments list --duration 500 -b x.hdf", "only 100 s"),
        ("--segments list --start-offset 100 -b x.hdf", "only 0 s"),
        ("--injection-file list -f x.hdf", "not a readable HDF5"),
        ("--injection-file old.hdf --segments list -f x.hdf", "no injection"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(line, message):
    Path("list").write_text("1000 1100\n")
    simulate("--duration 200 -i old.hdf")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(SystemExit, match=message) as exit:
        simulate(line)
    assert "\n" not in str(exit.value)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_full_disk_is_foreseen(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=100e9))
    with pytest.raises(SystemExit, match=r"169\.9 GB"):
        simulate(OUTPUTS)


def test_a_failure_part_way_keeps_the_old_files():
    simulate(f"-d 3 --duration 200 {OUTPUTS}")
    precessing = Injections.read(Path("i.hdf"))
    aligned_only = {**precessing.static_args, "approximant": "IMRPhenomD", "mode_array": ""}
    Injections(precessing.columns, aligned_only).write(Path("bad.hdf"))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(SystemExit, match="IMRPhenomD cannot make"):
        simulate(f"--duration 200 --injection-file bad.hdf {OUTPUTS} --force")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_parsing_imports_nothing_heavy():
    code = (
        "import sys, hybridsearch.cli.simulate as s; s.parser(); sys.exit('numpy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("options", "column", "limits"),
    [
        ("--population bns", "lambda2", (3, 3000)),
        ("--population nsbh", "mass2", (1, 3)),
        ("--population sine-gaussian --q 9", "q", (9, 9)),
        ("--population white-noise --burst-duration 0.05:0.2", "duration", (0.05, 0.2)),
        ("--waveform wave.txt --hrss 1e-21", "hrss", (1e-21, 1e-21)),
    ],
)
def test_other_populations_are_injected_again_from_their_file(options, column, limits):
    time = np.linspace(-0.1, 0.1, 1000)
    np.savetxt("wave.txt", np.c_[time, np.sin(900 * time) * np.exp(-((time / 0.02) ** 2))])
    simulate(f"--duration 100 {options} {OUTPUTS}")
    simulate("--duration 100 --injection-file i.hdf -f again.hdf")
    values = Injections.read(Path("i.hdf"))[column]
    assert limits[0] <= values.min() <= values.max() <= limits[1]
    noise, first, again = (np.hstack([*strain(f"{n}.hdf").values()]) for n in ("b", "f", "again"))
    assert np.abs(again - first).max() < 1e-5 * np.abs(first - noise).max()
