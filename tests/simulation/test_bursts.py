import h5py
import lal
import lalsimulation
import numpy as np
import pytest

from hybridsearch.errors import InputError
from hybridsearch.evaluation.importance import at_network_snr
from hybridsearch.physics.burst_populations import SineGaussians, UserWaveforms, WhiteNoiseBursts
from hybridsearch.physics.bursts import SineGaussian, WhiteNoiseBurst
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.signals import response
from hybridsearch.simulation.injections import InjectedSeries, Injections
from hybridsearch.simulation.waveform_file import read_waveform
from hybridsearch.strain.series import ArraySeries
from hybridsearch.workers.digests import digest

START = 1_238_205_077
CURVES = dict.fromkeys(("H1", "L1"), noise_curve("O3"))


def draw(population, times=(4.3217,), seed=0):
    return Injections.draw(population, START + np.array(times), np.random.default_rng(seed))


def strain(injections, detector="H1", rate=2048):
    silence = ArraySeries(detector, START, rate, 8 * rate, np.zeros(8 * rate))
    return InjectedSeries.of(silence, injections).read(0, 8 * rate)


def chirplet(t):
    """Return h+ and hx, which change fastest near zero."""
    wave = np.exp(2j * np.pi * (120 * t + 300 * t**2) - (t / 0.03) ** 2)
    return np.array([wave.real, 0.5 * wave.imag])


@pytest.fixture
def text_file(tmp_path):
    time = np.arange(-0.2, 0.3, 1 / 5000)
    np.savetxt(tmp_path / "wave.txt", np.c_[time, chirplet(time).T], header="time h+ hx")
    return tmp_path / "wave.txt"


@pytest.mark.parametrize(
    ("frequency", "q", "rate"), [(70, 3, 2048), (420, 60, 1024), (235, 9, 16384)]
)
def test_sine_gaussians_agree_with_lal(frequency, q, rate):
    injections = draw(SineGaussians(frequency=(frequency, frequency), q=(q, q)))
    injections = injections.replace(ellipticity=np.array([0.6]))
    (burst,) = injections.signals()
    plus, cross = lalsimulation.SimBurstSineGaussian(
        q, frequency, burst.hrss, 0.8, burst.phase, 1 / 65536
    )
    f_plus, f_cross, delay = response(burst, "H1")
    their_time = float(plus.epoch) + np.arange(plus.data.length) / 65536
    our_time = np.arange(8 * rate) / rate - (burst.tc - START + delay)
    theirs = np.interp(our_time, their_time, f_plus * plus.data.data + f_cross * cross.data.data)
    assert np.linalg.norm(strain(injections, rate=rate) - theirs) < 1e-3 * np.linalg.norm(theirs)


def test_white_noise_bursts_have_their_hrss_duration_and_bandwidth():
    injections = draw(WhiteNoiseBursts(frequency=(200, 200)), np.full(40, 4.0))
    # Overhead H1 with its arms along the axes, so that the strain is h+, with half the energy.
    overhead = 4.19912 + lal.GreenwichMeanSiderealTime(START + 4)
    angle = np.linspace(0, np.pi, 1000)
    f_plus = [
        response(SineGaussian(START + 4, overhead, 0.8108, a, 1, 1, 1), "H1")[0] for a in angle
    ]
    place = {"ra": overhead, "dec": 0.8108, "polarization": angle[np.argmax(f_plus)], "hrss": 1e-21}
    injections = injections.replace(**{name: np.full(40, value) for name, value in place.items()})
    waves = np.array([strain(injections[i]) for i in range(40)])
    assert np.mean(np.sum(waves**2, axis=1)) / 2048 / 1e-42 == pytest.approx(0.5, abs=0.05)
    energy, power = (waves**2).sum(axis=0), (np.abs(np.fft.rfft(waves)) ** 2).sum(axis=0)
    in_time = np.abs(np.arange(8 * 2048) / 2048 - (4 - 0.0212)) < 0.05
    in_band = np.abs(np.arange(len(power)) / 8 - 200) < 50
    assert energy[in_time].sum() / energy.sum() == pytest.approx(0.84, abs=0.04)
    assert power[in_band].sum() / power.sum() == pytest.approx(0.84, abs=0.04)


def test_a_white_noise_burst_is_set_by_its_seed_at_any_rate():
    one = draw(WhiteNoiseBursts())
    assert isinstance(next(one.signals()), WhiteNoiseBurst)
    coarse, fine = strain(one), strain(one, rate=8192)
    assert np.abs(coarse - fine[::4]).max() < 1e-4 * np.abs(fine).max()
    other = strain(one.replace(seed=one["seed"] + 1))
    assert np.linalg.norm(coarse - other) > 0.5 * np.linalg.norm(coarse)


@pytest.mark.parametrize("layout", ["text", "uneven", "rounded", "delta_t", "time", "plus"])
def test_a_users_waveform_reaches_the_detector(layout, tmp_path):
    time, path = np.arange(-0.25, 0.25, 1 / 4096), tmp_path / "wave"
    if layout == "uneven":
        time = np.sinh(12 * time) / 40
    polarizations = 3e5 * chirplet(time)
    if layout in ("delta_t", "time"):
        with h5py.File(path, "w") as file:
            file["hplus"], file["hcross"] = polarizations
            (file if layout == "time" else file.attrs)[layout] = (
                time if layout == "time" else 1 / 4096
            )
    else:
        table = np.c_[time.round(4 if layout == "rounded" else 12), polarizations.T]
        np.savetxt(path, table[:, : 2 if layout == "plus" else 3])
    waveform = read_waveform(path)
    injections = draw(UserWaveforms(waveform))
    (burst,) = injections.signals()
    *pattern, delay = response(burst, "L1")
    origin = time[0] + waveform.origin / waveform.rate
    assert abs(origin) < 0.01
    expected = chirplet(np.arange(8 * 2048) / 2048 - (burst.tc - START + delay) + origin)
    expected[1] *= layout != "plus"
    expected = pattern @ expected * burst.hrss / np.sqrt(np.sum(expected**2) / 2048)
    error = np.linalg.norm(strain(injections, "L1") - expected) / np.linalg.norm(expected)
    assert error < (0.03 if layout == "rounded" else 1e-3)


def test_a_waveform_with_memory_ends_without_a_click(tmp_path):
    time = np.arange(-0.1, 0.1, 1 / 4096)
    np.savetxt(tmp_path / "step.txt", np.c_[time, 1 + np.tanh(time / 0.005)])
    samples = strain(draw(UserWaveforms(read_waveform(tmp_path / "step.txt"))))
    curvature = np.abs(np.diff(samples, 2))
    assert curvature[int(4.38 * 2048) :].max() < 0.01 * curvature.max()


@pytest.fixture(params=["sine-gaussian", "white-noise", "user"])
def population(request, text_file):
    if request.param == "user":
        return UserWaveforms(read_waveform(text_file))
    return SineGaussians() if request.param == "sine-gaussian" else WhiteNoiseBursts()


@pytest.mark.parametrize("seed", range(3))
def test_snr_and_extent_are_those_of_the_strain(population, seed):
    injections = at_network_snr(draw(population, seed=seed), CURVES, 12)
    samples = np.array([strain(injections, name) for name in CURVES])
    f = np.fft.rfftfreq(8 * 2048, 1 / 2048)
    power = np.abs(np.fft.rfft(samples) / 2048) ** 2 * (f >= 20) / CURVES["H1"](f)
    assert np.sqrt(4 * f[1] * power.sum()) == pytest.approx(12, rel=0.002)
    first, last = START + np.flatnonzero(samples[0])[[0, -1]] / 2048
    assert len(injections.overlapping(START, first)) == 1
    assert len(injections.overlapping(last, START + 8)) == 1
    assert len(injections.overlapping(last + 0.2, START + 8)) == 0


def test_bursts_round_trip(population, tmp_path):
    injections = draw(population, [2.0, 6.0])
    injections.write(tmp_path / "bursts.hdf")
    again = Injections.read(tmp_path / "bursts.hdf")
    assert again.are_bursts
    assert np.abs(strain(again) - strain(injections)).max() < 1e-6 * np.abs(strain(again)).max()
    assert digest(again) == digest(Injections.read(tmp_path / "bursts.hdf"))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("hrss", None, "lacks hrss"),
        ("hrss", [0.0], "hrss is 0"),
        ("seed", [-1], "seed is -1"),
        ("duration", [0.002], "too small"),
    ],
)
def test_bad_burst_files_are_named(name, value, message, tmp_path):
    draw(WhiteNoiseBursts()).write(tmp_path / "bad.hdf")
    with h5py.File(tmp_path / "bad.hdf", "a") as file:
        del file[name]
        if value is not None:
            file[name] = value
    with pytest.raises(InputError, match=message):
        Injections.read(tmp_path / "bad.hdf")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table[:, 1], "give time"),
        (lambda table: table[:, 1:], "does not rise"),
        (lambda table: table[:5], "5 samples"),
        (lambda table: table * [1000, 1, 1], "in seconds"),
        (lambda table: table * [1, 0, 0], "constant"),
        (lambda table: table * [1, np.nan, 1], "sample 1 is not a finite"),
    ],
)
def test_bad_waveform_files_are_named(change, message, text_file):
    np.savetxt(text_file, change(np.loadtxt(text_file)))
    with pytest.raises(InputError, match=message):
        read_waveform(text_file)
