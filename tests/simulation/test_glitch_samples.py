import h5py
import numpy as np
import pytest

from hybridsearch.errors import InputError
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.simulation.glitch_samples import denoise
from hybridsearch.simulation.glitches import Glitches, GlitchyNoise
from hybridsearch.simulation.noise import GaussianNoise

START = 1_240_000_000


def sine_gaussian(frequency, width, rate=2048):
    t = np.arange(-2 * rate, 2 * rate) / rate
    wave = np.exp(-((t / width) ** 2)) * np.cos(2 * np.pi * frequency * t)
    return wave / np.linalg.norm(wave)


def noise(size=8192):
    return np.random.default_rng(0).standard_normal(size)


def write(path, series, rate=2048, name="data"):
    with h5py.File(path, "w") as file:
        file[name] = series
        file.attrs["sample_rate"] = rate
    return path


@pytest.mark.parametrize(("frequency", "width"), [(200, 0.003), (40, 0.03), (25, 0.5)])
def test_a_glitch_is_parted_from_noise_and_lines(frequency, width):
    glitch, line = sine_gaussian(frequency, width), 0.5 * np.sin(1.55 * np.arange(8192))
    found = denoise(15 * glitch + noise() + line, 2048)
    assert found @ glitch > 0.93 * np.linalg.norm(found)
    assert np.linalg.norm(denoise(glitch, 2048) - glitch) < 0.01


def test_real_glitches_keep_about_their_published_snr(data):
    with h5py.File(data / "glitches/o3a_whitened.hdf") as file:
        groups = [file[f"{d}/{name}"] for d in file for name in ("Blip", "Tomte")]
        kept = [np.linalg.norm(denoise(x.astype(float), 2048)) for g in groups for x in g["data"]]
        ratios = kept / np.concatenate([group["snr"] for group in groups])
    assert ratios.min() > 0.7 and ratios.max() < 1.7


@pytest.mark.parametrize("rate", [1024, 4096])
def test_samples_reach_the_strain_at_their_own_frequency(tmp_path, rate):
    rows = [noise(4 * rate), 30 * sine_gaussian(150, 0.05, rate) + noise(4 * rate)]
    glitches = Glitches((), drift=False, samples=write(tmp_path / "own.hdf", rows, rate, "a/data"))
    listed = glitches.between(START, START + 10**4, 1, ["H1"])
    assert set(listed.family) == {"sample"}
    curve, time = noise_curve("O3"), int(listed.time[0])
    plain = GaussianNoise.between("H1", time - 4, time + 4, curve, 1)
    strain = GlitchyNoise.of(plain, glitches).read(0, plain.length) - plain.read(0, plain.length)
    f = np.fft.rfftfreq(plain.length, 1 / 2048)
    power = 4 / 8 * np.abs(np.fft.rfft(strain) / 2048) ** 2 / curve(f)
    assert np.sqrt(power[(f > 120) & (f < 180)].sum()) == pytest.approx(listed.snr[0], rel=0.02)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ((noise(), 0), "sample_rate"),
        ((noise(), "fast"), "sample_rate"),
        ((noise(), 2048, "strain"), "named 'data'"),
        ((noise(100),), "512 samples"),
        ((np.arange(8192),), "give floats"),
        ((noise() * np.nan,), "not finite"),
        (([noise(), np.zeros(8192)],), "stands out"),
    ],
)
def test_bad_files_are_refused_at_once(tmp_path, contents, message):
    with pytest.raises(InputError, match=message):
        Glitches(samples=write(tmp_path / "own.hdf", *contents))
