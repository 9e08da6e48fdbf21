import re
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from matplotlib.image import imread

from hybridsearch.bank.bank import Bank, bank_path
from hybridsearch.bank.settings import BankSettings
from hybridsearch.cli.bank import main

SMALL = (
    "--min-mass 30 --max-mass 45 --tail-mass 55 --max-mass-ratio 1.5 --min-spin -0.2 "
    "--max-spin 0.3 --psd aLIGOZeroDetHighPower --f-lower 24 --min-match 0.95 --seed 5"
)
TINY = "--min-mass 40 --max-mass 42 --max-spin 0.1 --min-match 0.8"


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("bank") / "small.hdf"
    main(["build", str(path), *SMALL.split()])
    return path


def test_templates_keep_to_the_options(small):
    bank = Bank.read(small)
    expected = BankSettings(30, 45, 55, 1.5, -0.2, 0.3, "aLIGOZeroDetHighPower", 24, 0.95, 5)
    assert bank.settings == expected
    mass1, mass2, *spins = bank.binaries.T
    assert np.all((mass2 >= 30) & (mass2 <= mass1) & (mass1 <= np.minimum(55, 1.5 * mass2)))
    assert -0.2 <= np.min(spins) < np.max(spins) <= 0.3
    assert bank.parts[0].inner_product.frequencies[0] == 24
    assert bank.prior.sum() == pytest.approx(1)


def test_a_range_of_total_mass_is_covered_and_not_left(capsys):
    main(["build", "range.hdf", "--total-mass", "200", "400", "--max-mass-ratio", "3"])
    mass1, mass2 = Bank.read("range.hdf").binaries[:, :2].T
    assert np.all((mass1 + mass2 >= 200) & (mass1 + mass2 <= 400) & (mass1 <= 3 * mass2))
    capsys.readouterr()
    found = shares(capsys, "range.hdf")
    assert list(found)[:2] == ["whole range", "total mass 200 to 238"]
    assert found["whole range"][0] >= 97


def test_the_seed_fixes_the_file():
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        main(["build", name, *TINY.split(), "--seed", str(seed)])
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert not np.array_equal(Bank.read("a").binaries, Bank.read("c").binaries)
    assert (Bank.read("a").settings.tail_mass, Bank.read("a").settings.min_spin) == (42, -0.1)


def test_round_trip(small):
    Bank.read(small).write(Path("again.hdf"))
    assert Path("again.hdf").read_bytes() == small.read_bytes()


@pytest.mark.parametrize("shipped", [False, True])
def test_pycbc_makes_the_stored_waveforms_from_the_file(small, shipped):
    path = bank_path("bbh") if shipped else small
    filter_bank = pytest.importorskip("pycbc.waveform").FilterBank
    ours, theirs = Bank.read(path).parts[0], filter_bank(str(path), 65537, 1 / 64, np.complex64)
    assert len(theirs) == len(ours)
    for i in (0, len(ours) - 1):
        template = theirs[i]
        assert template.approximant == "IMRPhenomXAS"
        assert template.f_lower == ours.band.f_lower
        size = np.interp(
            ours.inner_product.frequencies, np.arange(65537) / 64, np.abs(template.numpy())
        )
        loud = ours.amplitude[i] > 0.01 * ours.amplitude[i].max()
        ratio = (size[loud] / ours.amplitude[i, loud])[1:]
        np.testing.assert_allclose(ratio, pytest.importorskip("pycbc").DYN_RANGE_FAC, rtol=1e-3)


def test_info_describes_the_shipped_bank_by_default(capsys):
    main(["info"])
    with h5py.File(bank_path("bbh")) as file:
        assert capsys.readouterr().out.split()[:2] == ["templates", f"{len(file['mass1']):,},"]


def shares(capsys, path):
    """By row of the table, the percentages fitted to the bank's match and to 0.9."""
    main(["verify", str(path), "--signals", "3000", "--injections", "2", "--force"])
    rows = capsys.readouterr().out.splitlines()[1:-1]
    return {row[:24].strip(): [*map(float, re.findall(r"(\S+)% ±", row))] for row in rows}


def test_verify_passes_a_bank_and_plots_it(small, capsys):
    found = shares(capsys, small)
    assert list(found)[:4] == ["core", "heavy tail", "chirp mass 20 to 30", "chirp mass 30 to 44"]
    assert found["core"][0] >= 97 and found["heavy tail"][0] >= 95
    assert all(share >= 99 for _, share in found.values())
    assert imread("fitting-factors.png").std() > 0


def test_info_and_verify_take_a_bank_of_long_templates_alone(long_bank, capsys):
    main(["info", str(long_bank)])
    described = capsys.readouterr().out
    assert "components of 1.35 to 1.45" in described and "bns 100%" in described
    main(["verify", str(long_bank), "--signals", "1000", "--injections", "3"])
    row = capsys.readouterr().out.splitlines()[1]
    assert row.startswith("BNS") and row.endswith("3 of 3")


def test_neutron_stars_keep_their_own_spins_where_the_others_must_spin_faster(capsys):
    limits = "--min-mass 2.95 --max-mass 3.05 --min-spin 0.3 --max-spin 0.35"
    main(["build", "fast.hdf", *limits.split()])
    masses, spins = np.hsplit(Bank.read("fast.hdf").binaries, 2)
    assert np.all(spins[masses < 2.999] == 0.05) and spins[masses > 3.001].min() >= 0.3
    capsys.readouterr()
    found = shares(capsys, "fast.hdf")
    assert min(found[name][0] for name in ("light BBH", "NSBH", "BNS")) >= 95


def test_verify_shows_what_a_bank_does_not_cover(small, capsys):
    bank = Bank.read(small)
    replace(bank, settings=replace(bank.settings, min_mass=12)).write(Path("wide.hdf"))
    assert shares(capsys, "wide.hdf")["chirp mass 10 to 15"] == [0, 0]


def found(capsys, path):
    """Of 20 signals injected into the first row of the table, the number found."""
    main(["verify", str(path), "--signals", "20", "--injections", "20", "--force"])
    return int(re.search(r"(\d+) of 20$", capsys.readouterr().out.splitlines()[1])[1])


def test_verify_shows_what_the_coarse_pass_loses(small, capsys):
    assert found(capsys, small) == 20
    bank = Bank.read(small)
    (part,) = bank.parts
    late = part.coarse.phase - np.float32(2 * np.pi * 0.15) * part.inner_product.frequencies
    blind = replace(part, coarse=replace(part.coarse, phase=late.astype(np.float32)))
    replace(bank, parts=(blind,)).write("blind.hdf")
    assert shares(capsys, "blind.hdf")["core"][0] >= 97
    assert found(capsys, "blind.hdf") <= 5


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required"),
        ("build out --min-mass 60", "out of order"),
        ("build out --min-mass 0.9", "not between"),
        ("build out --f-lower 10", "a duration over 32 s"),
        ("build out --min-mass nan", "not between"),
        ("build out --min-mass ten", "invalid float"),
        ("build out --max-mass 800", "merge too far below"),
        ("build out --total-mass 100 2000", "merge too far below"),
        ("build out --total-mass 2 100", "chirp mass under 0.85"),
        ("build out --total-mass 300 100", "lower first"),
        ("build out --total-mass 100 300 --max-mass 90", "omit those"),
        ("build out --min-spin 0.5 --max-spin 0.1", "swap them"),
        ("build out --max-spin 1.5", "not between"),
        ("build out --min-match 1", "not between"),
        ("build out --seed -1", "not between"),
        ("build out --psd missing.txt", "neither a file nor"),
        ("build out --psd narrow.txt", "covers 50 to 200 Hz"),
        ("build missing/out", "cannot write"),
        ("build bank.hdf", "--force"),
        ("build narrow.txt --psd narrow.txt --force", "also an input"),
        ("build strain.hdf --force", "never overwritten"),
        ("info missing.hdf", "no such file"),
        ("info narrow.txt", "not a whole bank"),
        ("info strain.hdf", "is not a bank"),
        ("info cut.hdf", "truncated"),
        ("info incomplete.hdf", "damaged"),
        ("info newer.hdf", "upgrade"),
        ("verify bank.hdf --plot plot.txt", "not a name for a plot"),
    ],
)
def test_errors_take_one_line_and_change_no_file(small, capsys, line, message):
    for name in ("bank.hdf", "incomplete.hdf", "newer.hdf"):
        shutil.copy(small, name)
    Path("cut.hdf").write_bytes(small.read_bytes()[:5000])
    Path("narrow.txt").write_text("50 1e-46\n200 1e-46\n")
    with h5py.File("incomplete.hdf", "r+") as incomplete, h5py.File("newer.hdf", "r+") as newer:
        del incomplete["hybridsearch/phase"]
        newer["hybridsearch"].attrs["format_version"] += 1
    with h5py.File("strain.hdf", "w") as file:
        file.create_dataset("H1/0", (2048,), "f8").attrs.update(start_time=0, delta_t=1 / 2048)
    before = {path: path.read_bytes() for path in Path().iterdir()}

    with pytest.raises(SystemExit) as stop:
        main(line.split())
    code = stop.value.code
    (error,) = (code if isinstance(code, str) else capsys.readouterr().err).splitlines()
    assert code and message in error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
