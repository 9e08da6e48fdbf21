import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import hybridsearch
from hybridsearch.cli.csv import main as write_csv

START = 1_240_000_000


@pytest.fixture(scope="module")
def arrays(simulate):
    return {s.detector: s.samples for s in simulate(64, (20, 30, 25, 8), (40, 35, 30, 25))}


@pytest.fixture(scope="module")
def result(arrays):
    return hybridsearch.search(arrays, sample_rate=2048, gps_start=START, slides=500)


def test_importing_is_instant_and_every_export_exists():
    code = "import hybridsearch, sys; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    exports = {name: getattr(hybridsearch, name) for name in hybridsearch.__all__}
    assert set(exports.pop("LIGHT_BINARIES")) == {"bns", "nsbh", "light-bbh"}
    assert all(map(callable, exports.values()))


def test_the_loud_merger_leaves_the_quiet_ones_background(result):
    loud, quiet = (row for _, row in result.to_pandas().head(2).iterrows())
    assert [loud["time"], quiet["time"]] == pytest.approx([START + 40, START + 20], abs=0.1)
    assert loud["confident"]
    assert quiet["far_exclusive"] < quiet["far"] / 3
    assert "No p_astro" in hybridsearch.summary(result)
    assert repr(result).startswith("<SearchResult: 2 events in 59 s of H1L1; stat")


def test_p_astro_tells_mergers_from_noise(simulate):
    mergers = [(100 + 300 * i, 35, 30, 11) for i in range(12)]
    table = hybridsearch.search(simulate(3700, *mergers), workers=1).to_pandas()
    real = np.abs((table["time"] - START + 50) % 300 - 150) < 0.2
    assert real.sum() == 12
    assert table["p_astro"][real].min() > 0.9
    assert table["p_astro"][~real].mean() < 0.5


def test_gwpy_and_pycbc_series_are_their_arrays(arrays):
    from gwpy.timeseries import TimeSeries, TimeSeriesDict

    pycbc = pytest.importorskip("pycbc.types")
    start = START + 0.25
    gwpy = [TimeSeries(x, t0=start, sample_rate=2048, channel=f"{d}:X") for d, x in arrays.items()]
    for given in (
        gwpy,
        TimeSeriesDict({str(series.channel): series for series in gwpy}),
        {name: pycbc.TimeSeries(x, 1 / 2048, epoch=start) for name, x in arrays.items()},
    ):
        for series, name in zip(hybridsearch.open_strain(given), arrays, strict=True):
            assert (series.detector, series.start, series.rate) == (name, start, 2048)
            assert np.array_equal(series.read(0, series.length), arrays[name])
    with pytest.raises(hybridsearch.InputError, match="is H1's"):
        hybridsearch.open_strain({"L1": gwpy[0]})
    with pytest.raises(hybridsearch.InputError):
        hybridsearch.open_strain({"H1": gwpy[0].psd(4)})


def test_paths_and_lists_of_segments(data, tmp_path):
    hanford, livingston = sorted((data / "events").glob("*1126259446-32.hdf5"))
    (tmp_path / "vetoes.txt").write_text("1126259450 1126259452\n")
    found = hybridsearch.search(
        str(hanford), {"L1": livingston}, vetoes=tmp_path / "vetoes.txt", detectors="H1,L1"
    )
    assert found.livetime == pytest.approx(25)
    assert found.to_pandas()["time"].iloc[0] == pytest.approx(1126259462.42, abs=0.05)


@pytest.mark.parametrize(
    ("strain", "options", "remedy"),
    [
        (np.ones(9), {}, "names no detector"),
        ({"Hanford": np.ones(9)}, {}, "is no detector"),
        ({"H1": np.ones(9)}, {"sample_rate": 2048}, "gps_start"),
        ({"H1": np.ones(9)}, {"sample_rate": 100, "gps_start": 0}, "resample"),
        ({"H1": np.ones((2, 9))}, {}, "one row"),
        ({"H1": np.ones(9, complex)}, {}, "real"),
        ({"H1": [1.0, 2.0]}, {}, "NumPy arrays"),
        ([], {}, "no strain"),
    ],
)
def test_bad_strain_is_refused(strain, options, remedy):
    with pytest.raises(hybridsearch.InputError, match=remedy):
        hybridsearch.search(strain, **options)


def test_the_file_and_the_csv_keep_every_digit(result, tmp_path):
    result.write(str(tmp_path / "events.hdf"))
    again = hybridsearch.read_events(str(tmp_path / "events.hdf"))
    assert np.array_equal(again.exclusive.far, result.exclusive.far)
    write_csv([str(tmp_path / "events.hdf"), str(tmp_path / "events.csv")])
    table = pd.read_csv(tmp_path / "events.csv", index_col="event", dtype=str)
    assert {*table} == {*result.columns} > {*result.events}
    for name in ("time", "stat", "far_exclusive"):
        assert [*map(float, table[name])] == result.events[name][table.index.astype(int)].tolist()
    for output, remedy in (("events.csv", "--force"), ("other.hdf", "end it in .csv")):
        with pytest.raises(SystemExit, match=remedy):
            write_csv([str(tmp_path / "events.hdf"), str(tmp_path / output)])


def test_simulating_searching_and_scoring(tmp_path):
    dataset = hybridsearch.simulate(1, 300, seed=1)
    paths = [tmp_path / f"{name}.hdf" for name in ("injections", "events", "strain")]
    dataset.injections.write(paths[0])
    hybridsearch.write_strain(dataset, {"foreground": paths[2]}, workers=1)
    found = hybridsearch.search(paths[2])
    found.write(paths[1])
    with pytest.raises(hybridsearch.InputError, match="never overwritten"):
        found.write(paths[2])
    scored = hybridsearch.evaluate(*paths, far_from="slides")
    assert len(scored.sensitivity.stat) == len(dataset.injections)


def test_workers_in_a_notebooks_kernel():
    from jupyter_client.manager import run_kernel

    cell = "import hybridsearch as hs; hs.search(hs.simulate(1, 2100).background, workers=2)"
    shown = []
    with run_kernel() as kernel:
        reply = kernel.execute_interactive(cell, timeout=300, output_hook=shown.append)
    assert reply["content"]["status"] == "ok", reply["content"]
    (output,) = (m["content"]["data"] for m in shown if m["msg_type"] == "execute_result")
    assert "in 2,095 s of H1L1" in output["text/plain"]
