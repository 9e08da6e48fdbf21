import gzip
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridsearch import search
from hybridsearch.bank import hierarchy
from hybridsearch.bank.bank import Bank
from hybridsearch.bank.imported import open_bank, prepared
from hybridsearch.bank.prior import bank_prior
from hybridsearch.bank.pycbc import read_templates
from hybridsearch.cli.bank import main
from hybridsearch.errors import InputError
from hybridsearch.physics.waveforms import PARAMETERS
from hybridsearch.stages.choice import bank_stages

START = 1_240_000_000
SAMPLE = "banks/H1L1-SMALL_TEST_BANK-1129383017-1371600"


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def write(name="bank.hdf", **columns):
    with h5py.File(name, "w") as file:
        file.update({"mass1": [30.0], "mass2": [22.0]} | columns)
    return Path(name)


def write_xml(name, **columns):
    from igwn_ligolw import ligolw, lsctables, utils

    table = lsctables.SnglInspiralTable.new(list(columns))
    for values in zip(*columns.values(), strict=True):
        table.append(table.RowType(**dict(zip(columns, values, strict=True))))
    document = ligolw.Document()
    document.appendChild(ligolw.LIGO_LW()).appendChild(table)
    utils.write_filename(document, name)
    return Path(name)


@pytest.mark.parametrize("suffix", [".hdf", ".xml.gz"])
def test_templates_are_those_that_pycbc_reads(data, suffix):
    path = data / f"{SAMPLE}{suffix}"
    table = pytest.importorskip("pycbc.waveform.bank").TemplateBank(str(path)).table
    theirs = np.column_stack([table[name] for name in PARAMETERS])
    swapped = theirs[:, 0] < theirs[:, 1]
    theirs[swapped] = theirs[swapped][:, [1, 0, 3, 2]]
    np.testing.assert_allclose(read_templates(path)[0], theirs, rtol=1e-6)


def test_both_formats_and_any_name_share_one_prepared_bank(capsys):
    columns = {"mass1": [20.0, 40.0], "mass2": [30.0, 35.0], "spin1z": [0.5, 0.0]}
    kept = prepared(write(f_lower=[18.0, 25.0], **columns))
    assert "Preparing bank.hdf" in capsys.readouterr().err
    for name in ("bank.xml", "bank.xml.gz"):
        assert prepared(write_xml(name, alpha6=[18.0, 25.0], **columns)) == kept
    assert not capsys.readouterr().err
    bank = Bank.read(kept)
    assert bank.binaries.tolist() == [[30, 20, 0, 0.5], [40, 35, 0, 0]]
    assert bank.parts[0].inner_product.frequencies[0] == 18
    assert prepared(write(f_lower=[19.0, 25.0], **columns)) != kept
    assert prepared(write(f_lower=[18.0, 25.0], **columns | {"spin1z": [0.4, 0.0]})) != kept


@pytest.mark.parametrize(
    ("mass", "given", "used"), [(30, 0, 20), (30, 5, 10), (30, 45, 30), (7, 10, 20)]
)
def test_the_start_frequency(mass, given, used):
    assert open_bank(write(mass1=[mass], mass2=[mass], f_lower=[given])).settings.f_lower == used


def test_one_template_finds_its_merger_in_two_workers(simulate, capfd):
    strain = simulate(1100, (40, 30, 22, 20), (1000, 30, 22, 20))
    result = search(strain, bank=write(), slides=5, workers=2)
    found = {name: column[result.events["stat"] > 12] for name, column in result.events.items()}
    assert found["time"] - START == pytest.approx([40, 1000], abs=0.05)
    assert np.hypot(found["snr_H1"], found["snr_L1"]) == pytest.approx(20, abs=3)
    assert (result.settings["banks"], result.settings["models"]) == (["bank.hdf"], [None])
    assert capfd.readouterr().err.count("Preparing") == 1


def test_a_sparse_bank_finds_each_template_at_its_snr(simulate):
    masses = np.geomspace(4.7, 60, 12)
    chosen = [0, 1, 3, 6, 11]
    strain = simulate(240, *[(50 + 40 * n, *masses[[i, i]], 20) for n, i in enumerate(chosen)])
    events = search(strain, bank=write(mass1=masses, mass2=masses), slides=0, workers=1).events
    loud = events["eta0"] > 10
    assert events["template_id"][loud].tolist() == chosen
    assert np.hypot(events["snr_H1"], events["snr_L1"])[loud] == pytest.approx(20, abs=2.5)


def test_a_bank_made_in_batches_finds_mergers(data, simulate, monkeypatch):
    monkeypatch.setattr(hierarchy, "_LARGEST_WHOLE", 400)
    monkeypatch.setattr(hierarchy, "_BATCH_SIZE", 150)
    strain = simulate(128, (40, 11, 10, 14), (70, 25, 15, 14), (100, 45, 40, 14))
    events = search(strain, bank=data / "banks/nonspinning_10_50.hdf", slides=0, workers=1).events
    assert events["time"][events["eta0"] > 10] - START == pytest.approx([40, 70, 100], abs=0.1)


@settings(max_examples=10)
@given(st.lists(st.tuples(*[st.floats(4.7, 300)] * 2, *[st.floats(-1, 1)] * 2), min_size=1))
def test_every_template_of_any_small_bank_is_reached(binaries):
    bank = open_bank(write(**dict(zip(PARAMETERS, np.transpose(binaries), strict=True))))
    assert len(bank) == len(binaries)
    for part in bank.parts:
        reached = part.coarse.neighbours
        if not part.is_long:
            lead = hierarchy.lead_times(part.delay, part.inner_product)
            reached = reached[hierarchy.sharing_a_chirp(reached, lead)]
        assert len(np.unique(reached)) == len(part)
        assert np.isfinite([part.coarse.amplitude[:], part.coarse.phase[:]]).all()
    assert bank.prior.min() > 0 and bank.prior.sum() == pytest.approx(1)


def test_every_template_of_a_crowded_bank_is_reached():
    bank = open_bank(write(mass1=np.full(250, 30.0), mass2=np.full(250, 22.0)))
    assert len(np.unique(bank.parts[0].coarse.neighbours)) == 250


def test_the_smooth_prior_is_near_the_default_banks_own():
    bank = Bank.read()
    as_imported, inner_product = replace(bank.settings, imported=True), bank.parts[0].inner_product
    smooth = bank_prior(bank.binaries, as_imported, inner_product, np.random.default_rng(0))
    assert bank.prior @ np.log(bank.prior / smooth) < 0.3


def test_a_shipped_model_serves_its_bank_under_any_name_but_not_its_bare_templates():
    (shipped,) = bank_stages("imbh", "auto")
    (copy,) = bank_stages(shutil.copy(shipped.bank_file, "copy.hdf"), "auto")
    assert copy.model_file.name == "imbh.json"
    bare = write(**dict(zip(PARAMETERS, shipped.bank.binaries.T, strict=True)))
    assert bank_stages(bare, "auto")[0].model is None
    with pytest.raises(InputError, match="trained with another bank"):
        bank_stages(bare, "imbh")


def test_info_states_the_prior_and_verify_runs(capsys):
    main(["info", str(write())])
    assert "smooth in chirp mass" in capsys.readouterr().out
    main(["verify", "bank.hdf", "--signals", "20", "--injections", "2"])
    assert capsys.readouterr().out.splitlines()[1].split()[:2] == ["core", "20"]


def test_verify_refuses_a_bank_with_no_range_to_draw_from():
    with pytest.raises(SystemExit, match="no range of masses"):
        main(["verify", str(write(mass2=[30.0]))])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"mass1": [0.9], "mass2": [0.9], "f_lower": [45.0]}, "chirp mass under 0.85"),
        ({"mass1": [900.0], "mass2": [900.0]}, "total mass over 1500"),
        ({"mass1": [300.0], "mass2": [2.0]}, "mass ratio over 100"),
        ({"mass1": np.full(50_001, 30.0), "mass2": np.full(50_001, 22.0)}, "50,001 templates"),
        ({"mass1": np.full(1_000_001, 1.4)}, "1,000,001 templates"),
        ({"mass1": [], "mass2": []}, "0 templates"),
        ({"spin1x": [0.3]}, "precessing"),
        ({"eccentricity": [0.1]}, "eccentricity"),
        ({"spin1z": [1.2]}, "unphysical"),
        ({"mass2": [-3.0]}, "unphysical"),
        ({"mass2": [np.nan]}, "finite mass2"),
        ({"spin2z": [0.0, 0.0]}, "finite spin2z for each"),
        ({"mass1": [b"30"]}, "not a column of numbers"),
        ({"mass1": 30.0}, "not a column of numbers"),
    ],
)
def test_what_cannot_be_searched_is_refused_before_any_work(columns, message):
    with pytest.raises(InputError, match=message):
        open_bank(write(**columns))
    assert not Path("cache").exists()


def test_a_cache_that_cannot_be_written_is_done_without():
    without = Path("cache")
    without.touch()
    fingerprint = open_bank(write()).fingerprint
    without.unlink()
    assert open_bank(write()).fingerprint == fingerprint


@given(st.floats(0, 0.98), st.binary(max_size=3), st.booleans(), st.booleans())
@settings(max_examples=100)
def test_a_damaged_ligolw_file_is_read_or_refused(place, junk, cut, zipped):
    whole = write_xml("whole.xml", mass1=[30.0, 40.0], mass2=[22.0, 30.0]).read_bytes()
    whole = gzip.compress(whole, mtime=0) if zipped else whole
    at = int(place * len(whole))
    Path("bad.xml").write_bytes(whole[:at] + junk + (b"" if cut else whole[at + 1 :]))
    try:
        binaries, _ = read_templates(Path("bad.xml"))
    except InputError as error:
        assert "bad.xml" in str(error)
    else:
        assert np.all(binaries[:, 0] >= binaries[:, 1])
