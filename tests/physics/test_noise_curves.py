import h5py
import lalsimulation
import numpy as np
import pytest

from hybridsearch.errors import InputError
from hybridsearch.physics.noise_curves import O3_CURVE, noise_curve


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "psd.txt").write_bytes(text.encode(encoding))
        return noise_curve(tmp_path / "psd.txt")

    return read


def test_analytic_curve_is_lals():
    frequencies = np.array([15.0, 20.3, 100.0, 1000.7])
    expected = [lalsimulation.SimNoisePSDaLIGOZeroDetHighPower(f) for f in frequencies]
    np.testing.assert_allclose(noise_curve("aLIGOZeroDetHighPower")(frequencies), expected, 1e-3)


def test_tabulated_curve_is_pycbcs():
    psd = pytest.importorskip("pycbc.psd").from_string(O3_CURVE, 1025, 1.0, 10)
    np.testing.assert_allclose(noise_curve(O3_CURVE)(np.arange(15, 1000)), psd.numpy()[15:1000])


def test_typical_o3_is_the_harmonic_mean_of_the_challenges_spectra(data):
    inverses = []
    for path in data.glob("challenge/psds/*/psd-*.hdf"):
        with h5py.File(path) as file:
            inverses.append(1 / file["data"][20:1000])
    ratio = noise_curve("O3")(np.arange(20, 1000)) * np.mean(inverses, axis=0)
    for band in np.split(ratio, [10, 30, 80, 280]):
        assert np.median(band) == pytest.approx(1, abs=0.15)


def test_pycbc_frequency_series(tmp_path):
    with h5py.File(tmp_path / "psd.hdf", "w") as file:
        file["data"] = [0, 4e-46, 2e-46, 0]
        file["data"].attrs["delta_f"] = 10.0
    psd = noise_curve(tmp_path / "psd.hdf")(np.array([5, 10, 15, 20, 25]))
    np.testing.assert_allclose(psd, [np.inf, 4e-46, 3e-46, 2e-46, np.inf])


@pytest.mark.parametrize("content", [{"mass1": [1.0]}, {"data/x": [1.0]}, {"data": [1e-46] * 3}])
def test_other_hdf5(tmp_path, content):
    with h5py.File(tmp_path / "psd.hdf", "w") as file:
        file.update(content)
    with pytest.raises(InputError, match="is not a PSD"):
        noise_curve(tmp_path / "psd.hdf")


@pytest.mark.parametrize(
    "text",
    [
        "10 4e-46\n100 1e-46\n",
        "10 2e-23\n100 1e-23",
        "0 0\n5 inf\n10\t4E-46\n100\t1E-46\n",
        "\ufeffO3 noise\r\n\r\nfrequency;PSD\r\n10;4e-46\r\n100;1e-46\r\n;\r\n",
        '"f","psd"\n"10","4e-46"\n"100","1e-46"\n',
        "#5 9e-46\n% Hz 1/Hz\n 10 4e-46 # first\n 100 1e-46\n",
    ],
)
def test_text_as_people_save_it(read, text):
    curve = read(text)
    assert curve.frequencies.tolist() == [10, 100]
    np.testing.assert_allclose(curve.psd, [4e-46, 1e-46])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no numbers"),
        ("10 4e-46\n", "two or more"),
        ("10 4e-46\n50 -1e-46\n100 1e-46", "positive values"),
        ("4e-46 10\n1e-46 100", "frequency first"),
        ("10 4\n100 1", "minimum at 1"),
        ("10 4e-46 1\n100 1e-46 1", "line 1"),
        ("10;4,5e-46\n100;1,5e-46", "line 1"),
        ("10,4e-46\n#DIV/0!,2e-46\n100,1e-46", "line 2"),
        ("n/a,4e-46\n50,2e-46\n100,1e-46", "line 1"),
    ],
)
def test_unusable_text(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_other_encodings_are_named(read):
    with pytest.raises(InputError, match="save it as UTF-8"):
        read("10 4e-46\n100 1e-46\n", "utf-16")


@pytest.mark.parametrize("name", ["missing.txt", "", "Ptr"])
def test_unknown_name(name):
    with pytest.raises(InputError, match="neither a file nor"):
        noise_curve(name)
