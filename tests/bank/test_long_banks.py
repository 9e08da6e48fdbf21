"""Banks with long templates: their coverage by PyCBC's match, their files, and PyCBC's banks."""

import h5py
import numpy as np
import pytest

from hybridsearch import search
from hybridsearch.bank.bank import Bank, bank_path
from hybridsearch.bank.imported import open_bank
from hybridsearch.bank.regions import regions
from hybridsearch.bank.verify import best_fits, verify_bank
from hybridsearch.errors import InputError
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.physics.populations import binary_class
from hybridsearch.physics.waveforms import APPROXIMANT, PARAMETERS, chirp_mass
from hybridsearch.stages.choice import bank_stages

START = 1_240_000_000
SECONDS, BAND = 128, (22, 496)  # of the transforms for PyCBC, and in Hz
# Short templates, and long ones of both parts, in no order.
MIXED = np.array(
    [
        (30, 22, 0, 0),
        (1.4, 1.4, 0, 0),
        (60, 5, 0, 0),
        (1.2, 1.1, 0, 0),
        (12, 9, 0, 0),
        (8, 1.5, 0, 0),
    ]
)


@pytest.fixture(scope="module")
def bank(long_bank):
    return Bank.read(long_bank)


@pytest.fixture(scope="module")
def broad():
    return Bank.read("broad")


@pytest.fixture
def write(tmp_path):
    """A function that writes binaries as a PyCBC bank."""

    def as_pycbc_bank(binaries, f_lower=20.0):
        with h5py.File(tmp_path / "bank.hdf", "w") as file:
            file.update(zip(PARAMETERS, np.transpose(binaries).astype(float), strict=True))
            file["f_lower"] = np.full(len(binaries), f_lower)
        return tmp_path / "bank.hdf"

    return as_pycbc_bank


def whole_waveform(binary):
    named = dict(zip(PARAMETERS, binary, strict=True))
    plus, _ = pytest.importorskip("pycbc.waveform").get_fd_waveform(
        approximant=APPROXIMANT, **named, f_lower=BAND[0], f_final=512, delta_f=1 / SECONDS
    )
    return plus


def pycbc_match(first, second):
    filters, types = pytest.importorskip("pycbc.filter"), pytest.importorskip("pycbc.types")
    pair = whole_waveform(first), whole_waveform(second)
    for waveform in pair:
        waveform.resize(2048 * SECONDS + 1)  # so that the lags lie close together
    psd = types.FrequencySeries(noise_curve("O3")(pair[0].sample_frequencies.numpy()), 1 / SECONDS)
    return filters.match(*pair, psd, *BAND)[0]


def best_template(part, binary):
    """Return the binary of the template that matches best, of all that a part has."""
    inner_product, nodes = part.inner_product, part.inner_product.frequencies
    amplitude, phase, _ = inner_product.waveforms(binary[None])
    difference = part.phase[:] - phase
    weight = np.sqrt(amplitude[0] ** 2 * inner_product.weights * (nodes < 300))
    intercept, slope = np.polynomial.polynomial.polyfit(nodes, difference.T, 1, w=weight)
    left = difference - intercept[:, None] - np.outer(slope, nodes)
    products = inner_product.vectors(part.amplitude[:], left) * inner_product.vectors(amplitude, 0)
    matches = np.abs(products @ inner_product.shifts(np.arange(-24, 25) / 4096).T).max(axis=1)
    return part.binaries[matches.argmax()]


def test_a_built_bank_keeps_to_its_limits_and_covers_them(bank):
    masses = bank.binaries[:, :2]  # which have single precision
    assert np.float32(1.35) <= masses.min() < masses.max() <= np.float32(1.45)
    assert np.abs(bank.binaries[:, 2:]).max() <= 0.05
    (stars,), _ = verify_bank(bank, 1000, seed=1)
    assert stars.name == "BNS" and np.mean(stars.fitting_factor >= 0.97) >= 0.95


def test_its_fitting_factors_are_pycbcs_matches(bank):
    (stars,), _ = verify_bank(bank, 200, seed=1)
    worst_to_best = np.argsort(stars.fitting_factor)[[0, 5, 50, 199]]
    expected = [
        pycbc_match(binary, best_template(bank.parts[0], binary))
        for binary in stars.binaries[worst_to_best]
    ]
    np.testing.assert_allclose(stars.fitting_factor[worst_to_best], expected, rtol=0, atol=0.004)


@pytest.mark.parametrize("number", [1, 2])
def test_the_stored_waveforms_of_broad_are_lals(broad, number):
    part = broad.parts[number]
    chosen, inner_product = np.arange(0, len(part), len(part) // 1000), part.inner_product
    amplitude, phase, merger_time = inner_product.waveforms(part.binaries[chosen])
    later = 2 * np.pi * np.outer(merger_time - part.merger_time[chosen], inner_product.frequencies)
    stored = inner_product.vectors(part.amplitude[chosen], part.phase[chosen])
    overlap = np.abs(np.vecdot(stored, inner_product.vectors(amplitude, phase + later)))
    assert overlap.min() > 0.98 and np.median(overlap) > 0.999
    sigmas = inner_product.sigma(part.amplitude[chosen]), inner_product.sigma(amplitude)
    np.testing.assert_allclose(*sigmas, rtol=0.01)


@pytest.mark.parametrize("name", ["BNS", "NSBH", "light BBH"])
def test_broad_covers_each_class_and_has_no_hole_among_its_lightest(broad, name):
    (region,) = (region for region in regions(broad.settings) if region.name == name)
    rng = np.random.default_rng(17)
    even, lightest = (best_fits(broad, region.draw(rng, 1000, slope)) for slope in (0, -30))
    assert np.mean(even >= 0.97) > 0.95
    assert lightest.min() > 0.75 and np.mean(lightest > 0.9) > 0.98


def test_broad_is_small_and_reaches_every_template_and_class(broad):
    (stage,) = bank_stages("broad")
    assert stage.model_file.name == "broad.json"
    assert bank_path("broad").stat().st_size + stage.model_file.stat().st_size < 15e6
    for part in broad.parts:
        assert len(np.unique(part.coarse.neighbours)) == len(part)
    classes = binary_class(*broad.binaries[:, :2].T)
    for name in ("bns", "nsbh", "light-bbh"):
        assert broad.prior[classes == name].sum() == pytest.approx(0.05, abs=0.001)


@pytest.mark.parametrize("has_short_templates", [False, True])
def test_the_file_holds_everything(bank, write, tmp_path, has_short_templates):
    if has_short_templates:
        bank = open_bank(write(MIXED))
    bank.write(tmp_path / "again.hdf")
    again = Bank.read(tmp_path / "again.hdf")
    assert (again.settings, again.fingerprint) == (bank.settings, bank.fingerprint)
    for theirs, ours in zip(again.parts, bank.parts, strict=True):
        assert theirs.band == ours.band
        for name in ("rows", "binaries", "prior", "amplitude", "phase", "merger_time"):
            np.testing.assert_array_equal(getattr(theirs, name)[:], getattr(ours, name)[:], name)
        for name, curves in vars(ours.coarse).items():
            np.testing.assert_array_equal(getattr(theirs.coarse, name)[:], curves[:], name)


def test_a_file_that_lacks_a_part_is_refused(write, tmp_path):
    open_bank(write(MIXED)).write(tmp_path / "cut.hdf")
    with h5py.File(tmp_path / "cut.hdf", "r+") as file:
        del file["hybridsearch/long/2"]
    with pytest.raises(InputError, match="damaged"):
        Bank.read(tmp_path / "cut.hdf")


def test_pycbc_reads_the_file(write, tmp_path):
    open_bank(write(MIXED)).write(tmp_path / "ours.hdf")
    theirs = pytest.importorskip("pycbc.waveform.bank").TemplateBank(str(tmp_path / "ours.hdf"))
    np.testing.assert_allclose(np.column_stack([theirs.table[n] for n in PARAMETERS]), MIXED)
    assert theirs.table["f_lower"].tolist() == [20, 22, 22, 22, 20, 22]
    assert {theirs.approximant(index) for index in range(len(MIXED))} == {APPROXIMANT}


def loud_events(strain, bank):
    events = search(strain, bank=bank, slides=0, workers=1).events
    found = {name: column[events["eta0"] > 10] for name, column in events.items()}
    return found | {"snr": np.hypot(found["snr_H1"], found["snr_L1"])}


@pytest.fixture(scope="module")
def each_of_mixed(simulate):
    """Strain with a merger for each of `MIXED` in turn, at an SNR of 20, and their times."""
    seconds = 80 + 20 * np.arange(len(MIXED))
    mergers = np.column_stack([seconds, MIXED[:, :2], np.full(len(MIXED), 20)])
    return simulate(200, *mergers), START + seconds


@pytest.mark.parametrize("f_lower", [10, 30])
def test_a_mixed_bank_names_each_template_by_its_row(write, each_of_mixed, f_lower):
    strain, times = each_of_mixed
    found = loud_events(strain, write(MIXED, f_lower))
    assert found["time"] == pytest.approx(times, abs=0.1)
    assert found["template_id"].tolist() == list(range(len(MIXED)))
    np.testing.assert_allclose(np.column_stack([found[name] for name in PARAMETERS]), MIXED)
    assert found["snr"] == pytest.approx(20, abs=2.5)


def test_one_long_template_finds_its_merger(write, each_of_mixed):
    strain, times = each_of_mixed
    found = loud_events(strain, write(MIXED[1:2]))
    assert found["time"] == pytest.approx(times[1:2], abs=0.05)
    assert found["snr"] == pytest.approx(20, abs=2.5)


def test_part_of_a_real_bank_with_tides_finds_a_merger(data, tmp_path, each_of_mixed):
    with (
        h5py.File(data / "banks/3ogc_bns.hdf") as whole,
        h5py.File(tmp_path / "part.hdf", "w") as part,
    ):
        mchirp = chirp_mass(whole["mass1"][:], whole["mass2"][:])
        is_near = np.abs(mchirp / chirp_mass(1.4, 1.4) - 1) < 0.02
        part.update({name: column[:][is_near] for name, column in whole.items()})
    strain, times = each_of_mixed
    found = loud_events(strain, tmp_path / "part.hdf")
    assert found["time"] == pytest.approx(times[1:2], abs=0.05)
    assert mchirp[is_near][found["template_id"]] == pytest.approx(chirp_mass(1.4, 1.4), rel=1e-3)
    assert found["snr"] == pytest.approx(20, abs=2.5)
