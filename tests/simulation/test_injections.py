import dataclasses

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hybridsearch.errors import InputError
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.populations import POPULATIONS
from hybridsearch.simulation.injections import InjectedSeries, Injections, optimal_snr
from hybridsearch.strain.series import ArraySeries

START = 1_238_205_077
CURVE = noise_curve("aLIGOZeroDetHighPower")
HEAVY = dataclasses.replace(POPULATIONS[3], masses=(150, 200))
LIGHT = dataclasses.replace(POPULATIONS[3], masses=(7, 12))


def draw(population, times, seed=0, **fixed):
    columns = population.draw(len(times), np.random.default_rng(seed))
    return Injections({**columns, "tc": START + np.array(times)}, population.static_args | fixed)


def signals(injections, seconds, detector="H1", start=START, rate=2048):
    silence = ArraySeries(detector, start, rate, seconds * rate, np.zeros(seconds * rate))
    return InjectedSeries.of(silence, injections)


def whole(series):
    return series.read(0, series.length)


def whitened(samples, rate=2048):
    """Its norm is the SNR from 20 Hz."""
    f = np.fft.rfftfreq(len(samples), 1 / rate)
    return np.fft.rfft(samples) / rate * np.sqrt(4 * f[1] * (f >= 20) / CURVE(f))


def mismatch(a, b):
    return 1 - np.vdot(a, b).real / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize(
    ("population", "fixed"),
    [
        (POPULATIONS[1], {}),
        (POPULATIONS[2], {}),
        (POPULATIONS[3], {}),
        (POPULATIONS[3], {"mode_array": "22 33", "f_lower": 30.0}),
        (HEAVY, {}),
        (POPULATIONS[2], {"approximant": "IMRPhenomT", "mode_array": "22", "taper": "TAPER_NONE"}),
    ],
)
def test_signals_and_file_agree_with_pycbc(population, fixed, tmp_path):
    inject, types = (pytest.importorskip(f"pycbc.{name}") for name in ("inject", "types"))
    draw(population, [60.3217], seed=5, **fixed).write(tmp_path / "injections.hdf")
    injections = Injections.read(tmp_path / "injections.hdf")
    for detector in ("H1", "L1"):
        theirs = types.TimeSeries(np.zeros(64 * 2048), 1 / 2048, epoch=START)
        inject.InjectionSet(str(tmp_path / "injections.hdf")).apply(theirs, detector)
        ours, theirs = whole(signals(injections, 64, detector)), theirs.numpy()
        assert mismatch(ours, theirs) < 1e-4
        assert mismatch(whitened(ours), whitened(theirs)) < 1e-4
        snr = np.linalg.norm(whitened(theirs))
        assert np.linalg.norm(whitened(ours)) == pytest.approx(snr, rel=0.005)
        if "f_lower" not in fixed:
            quick = optimal_snr(injections, {detector: CURVE})[detector]
            assert quick == pytest.approx([snr], rel=0.02)


CROWD = signals(
    Injections.concatenate([draw(LIGHT, [-0.1, 150.7]), draw(HEAVY, [20.2, 21.9, 161.0])]), 160
)
CROWD_SAMPLES = whole(CROWD)


@given(st.integers(0, CROWD.length - 1), st.integers(1, 30_000))
def test_any_piece_is_part_of_the_whole(first, count):
    stop = min(first + count, CROWD.length)
    assert np.array_equal(CROWD.read(first, stop), CROWD_SAMPLES[first:stop])


@given(
    st.floats(5, 300),
    st.floats(5, 300),
    st.floats(15, 40),
    st.sampled_from(["IMRPhenomXPHM", "IMRPhenomXP"]),
)
def test_no_part_of_a_signal_is_outside_its_extent(mass1, mass2, f_lower, approximant):
    one = draw(POPULATIONS[3], [700.0], f_lower=f_lower, approximant=approximant, mode_array="")
    one = one.replace(mass1=np.array([mass1]), mass2=np.array([mass2]))
    first, last = START + np.flatnonzero(whole(signals(one, 720)))[[0, -1]] / 2048
    assert len(one.overlapping(START, first)) == len(one.overlapping(last, START + 720)) == 1


def test_other_rates_and_fractional_starts_sample_the_same_signal():
    one = draw(HEAVY, [12.3456])
    fine = whole(signals(one, 16, rate=4096))
    coarse = whole(signals(one, 16, start=START + 1 / 4096))
    assert np.abs(coarse - fine[1::2]).max() < 1e-3 * np.abs(fine).max()


@pytest.mark.parametrize("population", [LIGHT, POPULATIONS[2], HEAVY])
def test_a_very_loud_signal_leaves_no_click_after_its_ringdown(population):
    white = whitened(whole(signals(draw(population, [120.0]), 128)))
    f = np.fft.rfftfreq(128 * 2048, 1 / 2048)
    after = np.fft.irfft(white * np.interp(f, [20, 40, 900, 1000], [0, 1, 1, 0]))[
        int(120.3 * 2048) :
    ]
    assert np.linalg.norm(after) < 1e-3 * np.linalg.norm(np.fft.irfft(white))


def test_a_time_domain_model_is_tapered():
    pair = (
        draw(POPULATIONS[1], [12.0], approximant="IMRPhenomT", taper=t) for t in ("start", "none")
    )
    tapered, abrupt = (whole(signals(one, 16)) for one in pair)
    onset = np.flatnonzero(abrupt)[0] + np.arange(64)
    assert np.linalg.norm(tapered[onset]) < 0.2 * np.linalg.norm(abrupt[onset])


def test_selection_and_round_trip(tmp_path):
    injections = draw(POPULATIONS[3], [10.0, 40.0, 70.0])
    injections[injections["tc"] > START + 20].write(tmp_path / "two.hdf")
    again = Injections.read(tmp_path / "two.hdf")
    assert list(again.signals()) == list(injections[1:].signals())
    assert again[1]["mchirp"] == injections["mchirp"][2]
    assert again["f_lower"].tolist() == [20, 20]


@pytest.mark.parametrize(
    ("stored", "meant"), [(22.0, "22"), (b"22 33", "22 33"), ([[2, 2], [2, -1]], "22 2-1")]
)
def test_spellings_of_mode_array(stored, meant, tmp_path):
    draw(POPULATIONS[1], [10.0], mode_array=stored).write(tmp_path / "one.hdf")
    assert Injections.read(tmp_path / "one.hdf").static_args["mode_array"] == meant


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("mass1", None, "lacks mass1"),
        ("mass1", [30.0], "one value for each"),
        ("mass2", [np.nan, 10], "not a finite number"),
        ("distance", [100, -1], "distance is -1"),
        ("spin1x", [1.2, 0], "spin1 is 1.2"),
        ("tc", np.float32([1e9, 1.1e9]), "float64"),
        ("lambda1", [400, 0], "lambda1"),
        ("approximant", [b"Nope", b"Nope"], "approximant 'Nope'"),
        ("mode_array", [b"two", b"22"], "mode_array"),
    ],
)
def test_bad_files_are_named(name, value, message, tmp_path):
    draw(POPULATIONS[1], [10.0, 40.0]).write(tmp_path / "bad.hdf")
    with h5py.File(tmp_path / "bad.hdf", "a") as file:
        file.pop(name, None)
        if value is not None:
            file[name] = value
    with pytest.raises(InputError, match=message):
        Injections.read(tmp_path / "bad.hdf")
