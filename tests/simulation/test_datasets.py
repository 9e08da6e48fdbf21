import h5py
import numpy as np
import pytest
from scipy import signal

from hybridsearch.errors import InputError
from hybridsearch.simulation.datasets import make_dataset
from hybridsearch.simulation.segments import Segment

START = 1_240_000_000


def whole(series):
    return series.read(0, series.length)


def save(path, samples, rate=2048, start=START):
    with h5py.File(path, "w") as file:
        for detector in ("H1", "L1"):
            file[f"{detector}/{int(start)}"] = samples
            file[f"{detector}/{int(start)}"].attrs.update(start_time=start, delta_t=1 / rate)
    return path


def test_a_month_has_the_challenges_spacing():
    dataset = make_dataset(3)
    tc = dataset.injections["tc"]
    assert dataset.duration == 2_592_000
    assert len(tc) == pytest.approx(95_719, rel=0.003)
    assert dataset.inside.all()
    for start, end in dataset.segments:
        inside = tc[(tc > start) & (tc < end)]
        assert 30 <= inside[0] - start < 60
        assert 30 <= end - inside[-1] < 60
        assert np.all(np.abs(np.diff(inside) - 27) <= 3)


def test_an_offset_gives_part_of_the_same_data():
    segments = [Segment(START, START + 100), Segment(START + 500, START + 900)]
    full = make_dataset(3, seed=4, segments=segments)
    part = make_dataset(3, 200, 4, start_offset=150, segments=segments)
    assert part.segments == [(START + 550, START + 750)]
    for ours, theirs in zip(part.background, full.background[2:], strict=True):
        assert np.array_equal(whole(ours), theirs.read(50 * 2048, 250 * 2048))
    assert set() < set(part.injections.signals()) < set(full.injections.signals())
    other = make_dataset(3, seed=5, segments=segments)
    assert not set(other.injections["mass1"]) & set(full.injections["mass1"])


def test_which_psds_are_used(data):
    psds = data / "challenge/psds"
    one, two, three = (make_dataset(number, psds=psds) for number in (1, 2, 3))
    assert {curve.name for curve in one.curves} == {"aLIGOZeroDetHighPower"}
    assert {(s.detector, s.curve.name) for s in two.background} == {
        ("H1", "psd-1.hdf"),
        ("L1", "psd-7.hdf"),
    }
    assert len(set(three.curves)) > 35
    assert not any(dataset.stand_in_psds for dataset in (one, two, three))
    assert make_dataset(2, 100).stand_in_psds


def test_real_noise_is_unscaled_and_l1_is_shifted(tmp_path):
    ramp = np.arange(1, 1000 * 2048 + 1, dtype=np.float32)
    path = save(tmp_path / "noise.hdf", ramp)
    shifts = set()
    for seed in range(8):
        dataset = make_dataset(4, seed=seed, noise=[path])
        hanford, livingston = (whole(s) * 5.9029581035870565e20 for s in dataset.background)
        assert dataset.segments == [(START, START + 760)]
        assert np.allclose(hanford, ramp[: 760 * 2048], 1e-12)
        assert np.ptp(livingston - hanford) < 1e-6
        shifts.add((livingston[0] - hanford[0]) / 2048)
    assert len(shifts) == 8
    assert 0 < min(shifts) < 100 < 140 < max(shifts) <= 240


@pytest.mark.parametrize("rate", [1024, 4096])
def test_real_noise_is_resampled_around_its_gaps(rate, tmp_path):
    samples = 1e-21 * np.sin(2 * np.pi * 301.3 * (np.arange(100 * rate) / rate - 0.25))
    samples[int(40.5 * rate)] = np.nan
    dataset = make_dataset(4, noise=[save(tmp_path / "noise.hdf", samples, rate, START - 0.25)])
    assert np.subtract(dataset.segments, START).tolist() == [[1, 29], [42, 84]]
    for series in dataset.background[::2]:
        times = series.start - START + np.arange(series.length) / 2048
        assert np.allclose(whole(series), 1e-21 * np.sin(2 * np.pi * 301.3 * times), 0, 1e-25)
    last = dataset.background[-1]
    assert np.array_equal(last.read(3001, 9000), whole(last)[3001:9000])


def test_real_noise_stays_inside_the_segments(tmp_path):
    path = save(tmp_path / "noise.hdf", np.ones(100 * 2048, np.float32))
    allowed = [Segment(START - 50, START + 40), Segment(START + 500, START + 600)]
    assert make_dataset(4, noise=[path], segments=allowed).segments == [(START, START + 30)]
    with pytest.raises(InputError, match="no L1"):
        make_dataset(4, noise=[f"H1:{path}"])


def test_gwosc_files_keep_their_spectrum(data):
    files = sorted(data.glob("events/*_LOSC_4_V2-1126259446-32.hdf5"))
    hanford = make_dataset(4, noise=files).background[0]
    with h5py.File(files[0]) as file:
        raw = file["strain/Strain"][4096:][: 2 * hanford.length]
    f, ours = signal.welch(whole(hanford), 2048, nperseg=8192)
    theirs = signal.welch(raw, 4096, nperseg=16384)[1][: len(f)]
    assert np.allclose((ours / theirs)[(f > 20) & (f < 880)], 1, atol=0.02)
