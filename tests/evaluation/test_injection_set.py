"""The LVK's sets, on files made here in the layouts that their releases document."""

import h5py
import numpy as np
import pytest
from astropy.cosmology import Planck15
from scipy import integrate, stats

import hybridsearch
from hybridsearch import InjectionSet, InputError, LogNormalMasses, PowerLawPeak, VolumeTime
from hybridsearch.cli.sensitivity import main
from hybridsearch.evaluation import injection_set
from hybridsearch.physics.cosmology import luminosity_distance
from hybridsearch.report.volume_time import volume_time_tables
from hybridsearch.significance.far import YEAR

START = 1_240_000_000
ALWAYS = np.array([[0, 2e9]])
LAYOUTS = ("O3", "O4 factors", "O4 Cartesian", "O4 polar")
POLAR = [
    f"spin{i}_{part}" for i in "12" for part in ("magnitude", "polar_angle", "azimuthal_angle")
]
CARTESIAN = [f"spin{i}{axis}" for i in "12" for axis in "xyz"]


def shell(z):
    """Mpc³ for each unit of redshift, over the slowing of clocks."""
    return 4 * np.pi * Planck15.differential_comoving_volume(z).value / (1 + z)


def draw(tc, mass1, mass2, z, max_spin, seed=0):
    """Parameters and their log densities, from SciPy's distributions; `mass2` takes `mass1`."""
    rng, count, columns = np.random.default_rng(seed), len(tc), {}

    def add(name, distribution, given=""):
        columns[name] = distribution.rvs(count, random_state=rng)
        columns[f"lnpdraw_{name}{given}"] = distribution.logpdf(columns[name])

    add("mass1_source", mass1)
    add("mass2_source", mass2(columns["mass1_source"]), "_GIVEN_mass1_source")
    add("z", z)
    for body in "12":
        add(f"spin{body}_magnitude", stats.uniform(0, max_spin))
        add(f"spin{body}_polar_angle", stats.anglit(np.pi / 2, 2))  # sin(angle) / 2
        add(f"spin{body}_azimuthal_angle", stats.uniform(0, 2 * np.pi))
    return columns | {
        "time_geocenter": tc,
        "luminosity_distance": luminosity_distance(columns["z"]),
        "right_ascension": rng.uniform(0, 2 * np.pi, count),
        "declination": np.arcsin(rng.uniform(-1, 1, count)),
        "inclination": np.arccos(rng.uniform(-1, 1, count)),
        "polarization": rng.uniform(0, np.pi, count),
        "weights": np.ones(count),
    }


def write(path, layout, columns, draws, seconds):
    columns = dict(columns)
    if layout != "O4 factors":
        ln_density = sum(columns.pop(name) for name in list(columns) if "lnpdraw" in name)
        spins = POLAR if layout == "O4 polar" else CARTESIAN
        for i in "12" if spins is CARTESIAN else "":
            size, polar, azimuth = (columns.pop(name) for name in POLAR if i in name)
            columns[f"spin{i}x"] = size * np.sin(polar) * np.cos(azimuth)
            columns[f"spin{i}y"] = size * np.sin(polar) * np.sin(azimuth)
            columns[f"spin{i}z"] = size * np.cos(polar)
            ln_density -= np.log(size**2 * np.sin(polar))
        columns["redshift"] = columns.pop("z")
        if layout == "O3":
            columns["sampling_pdf"] = np.exp(ln_density)
        else:
            columns["lnpdraw_mass1_source_mass2_source_redshift_" + "_".join(spins)] = ln_density
    with h5py.File(path, "w") as file:
        if layout == "O3":
            renamed = {"time_geocenter": "gps_time", "luminosity_distance": "distance"}
            renamed["weights"] = "mixture_weight"
            group = file.create_group("injections")
            group.update({renamed.get(name, name): column for name, column in columns.items()})
            group.attrs.update(total_generated=draws, analysis_time_s=seconds)
        else:
            file["events"] = np.rec.fromarrays(list(columns.values()), names=list(columns))
            file.attrs.update(total_generated=draws, total_analysis_time=seconds)
    return path


def rows(columns, kept):
    return {name: column[kept] for name, column in columns.items()}


@pytest.fixture(scope="module")
def broad():
    """Draws over 1e6 s that resemble no population, in no order of time."""
    tc = START + np.random.default_rng(1).uniform(0, 1e6, 100_000)
    masses = stats.loguniform(4, 100), lambda mass1: stats.uniform(4, mass1 - 4)
    return draw(tc, *masses, stats.powerlaw(3, scale=0.6), max_spin=0.998)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_part_of_a_run_has_its_time_times_the_comoving_volume(layout, broad, tmp_path, monkeypatch):
    monkeypatch.setattr(injection_set, "_BLOCK", 7000)
    # Those beyond a redshift of 0.5 are hopeless, and half of the early ones stand for the rest.
    is_early = broad["time_geocenter"] < START + 3e5
    kept = (broad["z"] < 0.5) & ~(is_early & (np.arange(100_000) % 2 == 0))
    listed = rows(broad | {"weights": 1.0 + is_early}, kept)
    path = write(tmp_path / "set.hdf", layout, listed, 100_000, 1e6)
    segments = START + np.array([[1e5, 4e5], [5e5, 9e5]])
    expected = 7e5 * integrate.quad(shell, 0, 0.5)[0]
    for population in (PowerLawPeak(max_spin=0.8), LogNormalMasses(20, 10, width=0.2)):
        volume = InjectionSet(path, population).within(segments).injections["volume"]
        error = np.linalg.norm(volume)
        assert error < 0.025 * expected
        assert volume.sum() == pytest.approx(expected, abs=3 * error)


def test_the_layouts_give_the_same_mergers_and_volumes(broad, tmp_path):
    few = rows(broad, slice(500))
    first, *others = (
        InjectionSet(write(tmp_path / name, name, few, 500, 1e6)).within(ALWAYS).injections
        for name in LAYOUTS
    )
    assert first["mass1"] == pytest.approx(first["mass1_source"] * (1 + first["redshift"]))
    for other in others:
        for name in ("tc", "mass2", "distance", "ra", "dec", "volume", *CARTESIAN):
            assert other[name] == pytest.approx(first[name], rel=1e-9)


def test_a_stated_density_of_inclination_is_divided_out(broad, tmp_path):
    few = rows(broad, slice(500))
    flat = few | {"lnpdraw_inclination": np.full(500, -np.log(np.pi))}
    plain, tilted = (
        InjectionSet(write(tmp_path / "set.hdf", "O4 factors", each, 500, 1e6)).within(ALWAYS)
        for each in (few, flat)
    )
    ratio = tilted.injections["volume"] / plain.injections["volume"]
    assert ratio == pytest.approx(np.pi / 2 * np.sin(plain.injections["inclination"]))


def test_o4s_rates_and_reference_frequency_are_taken(broad, tmp_path):
    population = LogNormalMasses(30, 30, width=1)
    results = {"cwb-bbh_far": [np.inf, np.nan, 2, 0], "cwb-bbh_p_astro": [np.nan, 0, -1, 1]}
    columns = rows(broad, slice(4)) | results | {"fref": np.full(4, 10.0)}
    path = write(tmp_path / "set.hdf", "O4 factors", columns, 4, 1e6)
    injections = InjectionSet(path, population).within(ALWAYS).injections
    assert injections["far_hz_cwb-bbh"] * YEAR == pytest.approx([np.inf, np.inf, 2, 0])
    assert injections["p_astro_cwb-bbh"] == pytest.approx([0, 0, np.nan, 1], nan_ok=True)
    merger = next(injections.signals())
    assert merger.f_ref == 10 and merger.frequency_domain(np.array([20.0, 30.0])).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c.pop("declination"), "lacks declination"),
        (lambda c: c.update(time_geocenter=np.float32(c["time_geocenter"])), "too coarse"),
        (lambda c: c.update(time_geocenter=c["time_geocenter"] + 1e9), "the set for its run"),
        (lambda c: c.update(weights=-c["weights"]), "not positive"),
        (lambda c: c.update(lnpdraw_z=c["lnpdraw_z"] - np.inf), "not positive"),
        (lambda c: c.update(mass2_source=c["z"] + 1), "population's masses"),
        (lambda c: c.update(luminosity_distance=c["z"] * np.nan), "distance is not a finite"),
    ],
)
def test_unusable_sets_are_refused(change, message, broad, tmp_path):
    columns = rows(broad, slice(100))
    change(columns)
    with pytest.raises(InputError, match=message):
        InjectionSet(write(tmp_path / "set.hdf", "O3", columns, 100, 1e6)).within(ALWAYS)


@pytest.fixture(scope="module")
def near():
    """A draw every 4 s for 2,000 s, of GWTC-3's 35 + 35 within a redshift of 0.01.

    Every second one is listed, so the rest count as missed. Other pipelines found some.
    """
    tc = START - 1000 + 1.0 + 4 * np.arange(500)

    class Lighter:
        def __init__(self, mass1):
            self.logarithm = stats.truncnorm(-np.inf, np.log(mass1 / 35) / 0.1, np.log(35), 0.1)

        def rvs(self, count, random_state):
            return np.exp(self.logarithm.rvs(count, random_state=random_state))

        def logpdf(self, mass):
            return self.logarithm.logpdf(np.log(mass)) - np.log(mass)

    mass1, z = stats.lognorm(0.1, scale=35), stats.powerlaw(3, scale=0.01)
    listed = rows(draw(tc, mass1, Lighter, z, 0.998), slice(None, None, 2))
    is_fourth = np.arange(250) % 4 == 0
    return listed | {
        "far_gstlal": np.where(is_fourth, 0.5, np.inf),
        "pastro_gstlal": np.where(is_fourth, 0.9, 0),
        "far_mbta": np.full(250, 0.5 * YEAR),
        "ifar_mbta": np.full(250, 2 / YEAR),
        "pastro_mbta": np.full(250, -1.0),
    }


@pytest.fixture(scope="module")
def strain_file(simulate, tmp_path_factory):
    path = tmp_path_factory.mktemp("strain") / "strain.hdf"
    with h5py.File(path, "w") as file:
        for series in simulate(165):  # of which 160 s are searched
            dataset = file.create_dataset(f"{series.detector}/{START}", data=series.samples)
            dataset.attrs.update(start_time=START, delta_t=1 / series.rate)
    return path


def test_a_dense_set_gives_the_volume_of_its_sphere(near, strain_file, tmp_path, capsys):
    path = write(tmp_path / "a$_{$set.hdf", "O3", near, 500, 2000)
    options = "--masses", "35", "35", "--workers", "1", "--slides", "300"
    main([str(strain_file), str(tmp_path / "vt.hdf"), "--injection-file", str(path), *options])
    measured = VolumeTime.read(tmp_path / "vt.hdf")
    assert hybridsearch.volume_time_table(measured) in capsys.readouterr().out
    assert (tmp_path / "vt-by-mass.png").stat().st_size > 10_000

    far, whole = measured.quoted_far, 160 / YEAR * integrate.quad(shell, 0, 0.01)[0] / 1e9
    ours, gstlal, mbta = (measured.at(far, name) for name in (None, *measured.pipelines))
    assert (ours["found"], gstlal["found"], mbta["found"]) == (20, 5, 0)
    assert ours["vt"] == pytest.approx(whole / 2, rel=0.01)
    assert ours["vt_error"] / ours["vt"] == pytest.approx(np.sqrt(1 / 20 - 1 / 500), rel=0.01)
    assert gstlal["vt"] == pytest.approx(whole / 8, rel=0.01)
    assert measured.at_p_astro("gstlal")["vt"] == gstlal["vt"]
    assert measured.at([0.4, 0.6], "mbta")["found"].tolist() == [0, 20]
    assert np.isnan([measured.at_p_astro(name)["vt"] for name in (None, "mbta")]).all()
    by_pipeline = volume_time_tables(measured)["By pipeline, for the same injections"]
    assert [row[:2] for row in by_pipeline[1:]] == [
        ["This search", "20"],
        ["gstlal", "5"],
        ["mbta", "0"],
    ]
    with pytest.raises(InputError, match="give gstlal or mbta"):
        measured.at(far, "cwb")


@pytest.mark.parametrize("lost", ["sampling_pdf", "total_generated"])
def test_a_set_that_does_not_state_its_draw_is_only_counted(lost, near, strain_file, tmp_path):
    path = write(tmp_path / "set.hdf", "O3", rows(near, slice(None, None, 8)), 500, 2000)
    with h5py.File(path, "a") as file:
        for holder in (file["injections"], file["injections"].attrs):
            holder.pop(lost, None)
    measured = hybridsearch.sensitivity(strain_file, population=path, slides=10, workers=1)
    assert measured.at(measured.quoted_far)["found"] == 3  # at 25, 89 and 153 s
    table = hybridsearch.volume_time_table(measured)
    assert "Gpc" not in table and "only counted" in " ".join(table.split()) and "gstlal" in table


def test_a_set_that_ends_early_is_noted(near, strain_file, tmp_path):
    path = write(tmp_path / "set.hdf", "O3", rows(near, slice(127)), 254, 1016)
    source = InjectionSet(path, LogNormalMasses(35, 35))
    measured = hybridsearch.sensitivity(strain_file, population=source, slides=10, workers=1)
    assert "154 s of the time searched lie beyond the set, and add no VT." in measured.notes


def test_statements_that_do_not_suit_the_file_are_refused(near, strain_file, tmp_path):
    path = write(tmp_path / "set.hdf", "O3", near, 500, 2000)
    distances = hybridsearch.Distances("volume", 0, 100)
    with pytest.raises(InputError, match="own draw density"):
        hybridsearch.sensitivity(strain_file, population=path, distances=distances)
    with pytest.raises(InputError, match="not one of the LVK's"):
        hybridsearch.sensitivity(strain_file, population=InjectionSet(strain_file))
