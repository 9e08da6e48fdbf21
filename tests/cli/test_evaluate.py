import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from hybridsearch.cli import report, simulate
from hybridsearch.cli.evaluate import main

GPS = 1_238_205_077
TC = GPS + 40.3 + 25 * np.arange(36)
# Twenty events on injections, with statistics 10 to 29, then three false alarms.
FOREGROUND = {
    "time": np.r_[TC[:20] + 0.1, TC[:3] + 9],
    "stat": np.r_[10.0:30, 5, 12, 27],
    "var": np.full(23, 0.2),
}
BACKGROUND = {"time": TC[:4] + 5, "stat": np.array([20.0, 0, 25, 15]), "var": np.full(4, 0.2)}
INJECTIONS = {"tc": TC, "distance": np.linspace(100, 1000, 36)}
COMMAND = (
    "--injection-file inj.hdf --foreground-files strain.hdf --foreground-events fg.hdf "
    "--output-file out.hdf"
)


def write(name, columns, **changes):
    with h5py.File(name, "w") as file:
        file.update({key: value for key, value in (columns | changes).items() if value is not None})


def write_strain(name, start, duration):
    with h5py.File(name, "w") as file:
        for detector in ("H1", "L1"):
            segment = file.create_dataset(f"{detector}/{start}", (2048 * duration,), float)
            segment.attrs.update(start_time=float(start), delta_t=1 / 2048)


def add_slides(name, stat, far, livetime):
    with h5py.File(name, "a") as file:
        file.update({"background/stat": stat, "background/far": far})
        file["background"].attrs["livetime"] = livetime


def evaluate(flags="", background="--background-events bg.hdf"):
    main(f"{COMMAND} {background} {flags}".split())
    with h5py.File("out.hdf") as file:
        return {name: file[name][:] for name in file if name != "evaluation"}


def refused(words, *args):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(SystemExit, match=words) as stop:
        evaluate(*args)
    assert "\n" not in str(stop.value) and "; " in str(stop.value)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def distances(found):
    return 1000 * np.cbrt(np.array(found) / 36)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("fg.hdf", FOREGROUND)
    write("bg.hdf", BACKGROUND)
    write("inj.hdf", INJECTIONS)
    write_strain("strain.hdf", GPS, 1000)


def test_output_equals_the_challenges(data, capsys):
    Path("ref").symlink_to(data / "challenge/scoring")
    ours = evaluate(
        "--injection-file ref/injections.hdf --foreground-files ref/foreground_spans.hdf "
        "--foreground-events ref/foreground_events.hdf --dataset 3 --run-time 33",
        "--background-events ref/background_events.hdf",
    )
    with h5py.File("ref/expected.hdf") as expected:
        for name, dataset in expected.items():
            np.testing.assert_allclose(ours[name], dataset[:], 1e-12, err_msg=name, strict=True)
    printed = capsys.readouterr().out
    assert "1577" in printed and "2,592" in printed
    for plot in ("out-sensitivity.png", "out-found-missed.png"):
        assert Path(plot).read_bytes().startswith(b"\x89PNG")


def test_background_events_set_the_rate():
    result = evaluate()
    np.testing.assert_allclose(result["far"], [3e-3, 2e-3, 1e-3, 0])
    np.testing.assert_allclose(result["sensitive-distance"], distances([20, 14, 9, 4]))
    assert not list(Path().glob("*.png"))


def test_the_foreground_alone_sets_the_rate():
    result = evaluate("--far-from foreground", "")
    np.testing.assert_array_equal(result["far"], result["fg-far"])
    np.testing.assert_allclose(result["sensitive-distance"], distances([20, 17, 2]))


def test_slides_set_the_rate_and_the_backgrounds_are_preferred():
    add_slides("fg.hdf", [11.0, 21, 23], [50e-6, 2e-6, 1e-6], 1e6)
    add_slides("bg.hdf", [28.0], [1e-7], 1e7)
    result = evaluate("--far-from slides", "")
    np.testing.assert_allclose(result["far"], [49e-6, 1e-6, 0], atol=1e-15)
    np.testing.assert_allclose(result["sensitive-distance"], distances([18, 8, 6]))
    assert evaluate("--far-from slides --force")["threshold"] == [28]


def test_several_files_score_as_one():
    whole = evaluate()
    for name, columns in (("fg", FOREGROUND), ("bg", BACKGROUND)):
        for part, rows in enumerate((np.s_[:2], np.s_[2:], np.s_[:0])):
            write(f"{name}{part}", {key: column[rows] for key, column in columns.items()})
    write_strain("early", GPS, 950)
    write_strain("late", GPS + 5000, 50)
    parts = evaluate(
        "--force --foreground-files late early --foreground-events fg0 fg1 fg2",
        "--background-events bg0 bg1 bg2",
    )
    np.testing.assert_equal(parts, whole)


def test_unsorted_injections_are_scored_correctly_with_a_warning(caplog):
    write("inj.hdf", {name: column[::-1] for name, column in INJECTIONS.items()})
    np.testing.assert_allclose(evaluate()["sensitive-distance"], distances([20, 14, 9, 4]))
    assert "not sorted" in caplog.text


def test_events_outside_the_strain_get_a_warning(caplog):
    write("bg.hdf", BACKGROUND, time=BACKGROUND["time"] + [0, 0, 0, 5000])
    evaluate()
    assert "1 of 4 background events lie outside" in caplog.text


@pytest.mark.parametrize(
    ("made", "claimed", "words"),
    [(1, 1, "PyCBC"), (2, 2, "not the challenge's PSDs"), (3, 4, "holds dataset 3")],
)
def test_simulated_files_are_compared_only_as_what_they_are(made, claimed, words, capsys):
    simulate.main(f"-d {made} --duration 100 --workers 1 -f strain.hdf -i inj.hdf --force".split())
    with h5py.File("inj.hdf") as file:
        time = file["tc"][0] + np.array([0, 5])
    write("fg.hdf", {"time": time, "stat": [9, 5], "var": [0.2, 0.2]})
    capsys.readouterr()
    evaluate(f"--dataset {claimed} --far-from foreground", "")
    printed = " ".join(capsys.readouterr().out.split())
    assert words in printed
    assert ("PyCBC" in printed) != ("Not comparable" in printed)


def test_the_fewest_columns_can_be_plotted_but_not_compared(capsys):
    evaluate("--dataset 1")
    assert "Not comparable" in capsys.readouterr().out
    assert len(list(Path().glob("*.png"))) == 2


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("fg", {"var": np.full(23, 12.0)}, "var is 12 s"),
        ("fg", {"var": np.full(23, -0.2)}, "positive window"),
        ("fg", {"var": 0.2}, "one dimension"),
        ("fg", {"var": None}, "no dataset 'var'"),
        ("fg", {"stat": np.r_[np.nan, 1:23]}, "stat is NaN in 1 of 23"),
        ("fg", {"stat": np.ones(22)}, "equal in length"),
        ("fg", {"stat": [b"loud"] * 23}, "as numbers"),
        ("fg", {"time": np.float32(FOREGROUND["time"])}, "float32"),
        ("fg", {"time": np.float32(FOREGROUND["time"]).astype(float)}, "float32"),
        ("fg", {"time": np.full(23, np.inf)}, "GPS seconds"),
        ("fg", {"time": FOREGROUND["time"] - GPS}, "outside the foreground"),
        ("fg", {"time": FOREGROUND["time"] + 1}, "the nearest is 1.1 s away"),
        ("fg", dict.fromkeys(FOREGROUND, np.empty(0)), "no foreground events"),
        ("bg", dict.fromkeys(BACKGROUND, np.empty(0)), "no false alarms"),
        ("bg", {"stat": np.full(4, np.nan)}, "NaN"),
        ("bg", FOREGROUND, "swapped"),
        ("inj", {"tc": np.float32(TC)}, "float32"),
        ("inj", {"tc": TC + 1e5}, "no injection at least 30 s inside"),
        ("inj", {"tc": np.repeat(TC[:18], 2)}, "repeats a tc"),
        ("inj", {"distance": np.zeros(36)}, "distance is not positive"),
        ("inj", {"chirp_distance": np.ones(36)}, "no dataset 'mass1'"),
    ],
)
def test_bad_contents_are_refused(name, changes, words):
    write(f"{name}.hdf", {"fg": FOREGROUND, "bg": BACKGROUND, "inj": INJECTIONS}[name], **changes)
    refused(words, "--dataset 3")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--foreground-events absent.hdf", "no such file"),
        ("--foreground-events fg.hdf ./fg.hdf", "given twice"),
        ("--background-events fg.hdf", "given twice"),
        ("--foreground-files strain.hdf strain.hdf", "count twice"),
        ("--foreground-files fg.hdf", "holds no strain"),
        ("--far-from slides", "no time slides"),
        ("--output-file fg.hdf --force", "also an input"),
        ("--output-file strain.hdf --force", "never overwritten"),
        ("--output-file absent/out.hdf", "cannot write"),
    ],
)
def test_bad_flags_are_refused(flags, words):
    refused(words, flags)


def test_background_events_are_needed_by_default():
    refused("give --background-events", "", "")


def test_slides_out_of_order_are_refused():
    add_slides("bg.hdf", [2.0, 1.0], [1e-6, 2e-6], 1e6)
    refused("must fall", "--far-from slides")


def test_a_wide_window_can_be_allowed():
    write("fg.hdf", FOREGROUND, var=np.full(23, 10.0))
    assert evaluate("--max-var 10")["true-positives"].shape == (3, 23)


@pytest.mark.parametrize("name", ["out.hdf", "out-sensitivity.png", "out-found-missed.png"])
def test_existing_output_needs_force(name):
    Path(name).write_text("earlier")
    refused("--force", "--dataset 3")


def test_help_imports_nothing_heavy():
    code = "import sys, hybridsearch.cli.evaluate as c; c.parser(); exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_output_alone_makes_a_report():
    evaluate("--name Mine")
    report.main(["out.hdf", "out.html"])
    assert "Sensitivity: Mine" in Path("out.html").read_text()
