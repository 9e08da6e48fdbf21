import dataclasses

import h5py
import lal
import lalsimulation
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hybridsearch.errors import InputError
from hybridsearch.physics.neutron_stars import deformability
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.populations import LIGHT_BINARIES, POPULATIONS, binary_class
from hybridsearch.physics.signals import response
from hybridsearch.physics.waveforms import chirp_mass, chirp_time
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
        ("lambda1", [-400, 0], "lambda1"),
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


def binary(name, masses, time, spins="isotropic", **fixed):
    one = draw(dataclasses.replace(LIGHT_BINARIES[name], spins=spins), [time], seed=5, **fixed)
    return one.replace(mass1=np.array(masses[:1]), mass2=np.array(masses[1:]))


@pytest.mark.parametrize(
    ("name", "masses", "fixed"),
    [
        ("bns", (1.6, 1.4), {"f_lower": 38.0}),
        ("nsbh", (8, 1.4), {"f_lower": 28.0, "mode_array": "22 33"}),
    ],
)
def test_long_signals_and_their_file_agree_with_pycbc(name, masses, fixed, tmp_path):
    inject, types = (pytest.importorskip(f"pycbc.{name}") for name in ("inject", "types"))
    binary(name, masses, 60.3217, **fixed).write(tmp_path / "injections.hdf")
    injections = Injections.read(tmp_path / "injections.hdf")
    theirs = types.TimeSeries(np.zeros(64 * 2048), 1 / 2048, epoch=START)
    inject.InjectionSet(str(tmp_path / "injections.hdf")).apply(theirs, "H1")
    f_lower = 1.5 * fixed["f_lower"]  # where the 33 mode begins
    in_band = np.fft.rfftfreq(64 * 2048, 1 / 2048) > f_lower
    ours, theirs = (whitened(h) * in_band for h in (whole(signals(injections, 64)), theirs.numpy()))
    assert mismatch(ours, theirs) < 2e-4
    assert np.linalg.norm(ours) == pytest.approx(np.linalg.norm(theirs), rel=0.005)
    quick = optimal_snr(injections, {"H1": CURVE}, f_lower)["H1"]
    assert quick == pytest.approx([np.linalg.norm(theirs)], rel=0.01)


def test_the_modes_of_a_long_signal_add_up_to_lals():
    one = binary("nsbh", (20, 1.2), 60.0).replace(inclination=np.array([1.2]))
    (merger,) = one.signals()
    *pattern, delay = response(merger, "H1")
    f = np.fft.rfftfreq(64 * 2048, 1 / 2048)
    in_band = (f > 40) & (f < 1000)
    shift = np.exp(-2j * np.pi * f[in_band] * (60 + delay))
    theirs = pattern @ merger.frequency_domain(f[in_band]) * shift
    ours = np.fft.rfft(whole(signals(one, 64)))[in_band] / 2048
    assert np.linalg.norm(ours - theirs) < 0.01 * np.linalg.norm(theirs)


def test_tides_change_the_signal_and_need_a_tidal_model():
    one = binary("bns", (1.4, 1.4), 30.0).replace(lambda1=np.array([800.0]))
    point_masses = one.replace(lambda1=np.zeros(1), lambda2=np.zeros(1))
    assert mismatch(*(whitened(whole(signals(each, 32))) for each in (one, point_masses))) > 0.05
    with pytest.raises(InputError, match="IMRPhenomXPHM cannot make"):
        whole(signals(one.replace(approximant=np.array(["IMRPhenomXPHM"])), 32))


@pytest.mark.parametrize(
    ("name", "masses", "fixed"),
    [
        ("bns", (1.0, 1.0), {}),
        ("nsbh", (20, 1.0), {}),
        ("light-bbh", (3.0, 3.0), {}),
        ("light-bbh", (3.0, 3.0), {"approximant": "IMRPhenomXHM"}),
        ("light-bbh", (5.0, 5.0), {"approximant": "IMRPhenomT", "mode_array": ""}),
    ],
)
def test_the_extent_of_a_long_signal_is_tight(name, masses, fixed):
    one = binary(name, masses, 420.0, "aligned", **fixed)
    first, last = np.flatnonzero(whole(signals(one, 424)))[[0, -1]] / 2048
    before, after = one.extent
    chirp = chirp_time(chirp_mass(*masses), 20.0)
    assert 0.95 * chirp < 420 - first < before < 1.6 * chirp
    assert last - 420 < after < 2


def test_deformability_is_near_that_of_an_equation_of_state():
    family = lalsimulation.CreateSimNeutronStarFamily(
        lalsimulation.SimNeutronStarEOSByName("SLY"), 1
    )
    for mass in (1.1, 1.4, 1.6):
        radius = lalsimulation.SimNeutronStarRadius(mass * lal.MSUN_SI, family)
        love = lalsimulation.SimNeutronStarLoveNumberK2(mass * lal.MSUN_SI, family)
        exact = 2 / 3 * love * (radius / (mass * lal.MRSUN_SI)) ** 5
        assert deformability(mass) * (radius / 12e3) ** 6 == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize(
    ("name", "lighter", "spins"),
    [
        ("bns", (1, 3), (0.05, 0.05)),
        ("nsbh", (1, 3), (0.99, 0.05)),
        ("light-bbh", (3, 7), (0.99, 0.99)),
    ],
)
def test_each_class_fills_its_ranges(name, lighter, spins):
    drawn = draw(LIGHT_BINARIES[name], np.zeros(5000))
    assert set(binary_class(drawn["mass1"], drawn["mass2"])) == {name}
    assert (drawn["mass2"].min(), drawn["mass2"].max()) == pytest.approx(lighter, rel=0.02)
    assert drawn["q"].min() >= 1
    assert drawn["q"].max() == pytest.approx(3 if name == "bns" else 20, rel=0.03)
    assert (drawn["spin1_a"].max(), drawn["spin2_a"].max()) == pytest.approx(spins, rel=0.01)
    assert ("lambda1" in drawn) == (name == "bns")
    assert drawn["distance"].max() < LIGHT_BINARIES[name].max_distance
