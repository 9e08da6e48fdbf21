"""Other people's templates as a bank, which is made on first use and kept in the user's cache."""

import hashlib
import sys
from pathlib import Path

import h5py
import numpy as np

from hybridsearch import __version__
from hybridsearch.bank.bank import FORMAT_VERSION, GROUP, Bank, bank_path
from hybridsearch.bank.pycbc import read_templates
from hybridsearch.bank.settings import (
    MAX_DURATION,
    MAX_SHORT_TEMPLATES,
    SHORT,
    BankSettings,
    part_number,
    search_faults,
)
from hybridsearch.caches import cache_file
from hybridsearch.errors import InputError
from hybridsearch.files import open_hdf
from hybridsearch.physics.neutron_stars import MAX_STAR_MASS
from hybridsearch.physics.waveforms import chirp_mass, chirp_time

_F_LOWER, _F_LOWER_RANGE = 20.0, (10.0, 30.0)  # Hz


def open_bank(source: str | Path) -> Bank:
    """Open a shipped bank by its name, or any bank file of hybridsearch's or PyCBC's."""
    return Bank.read(prepared(bank_path(source)))


def prepared(path: Path) -> Path:
    """Return the file from which `Bank.read` gives this bank, making it first if it is PyCBC's."""
    if not path.is_file() or h5py.is_hdf5(path):
        with open_hdf(path) as file:
            if GROUP in file:
                return path
    binaries, f_lower = read_templates(path)
    settings = _settings(path, binaries, f_lower)
    recipe = f"{__version__} {FORMAT_VERSION} {settings}".encode()
    key = hashlib.sha256(recipe + binaries.astype("<f8").tobytes()).hexdigest()[:32]
    kept = cache_file(f"banks/{key}.hdf")
    if not kept.exists():
        _prepare(path, settings, binaries, kept)
    return kept


def _prepare(path: Path, settings: BankSettings, binaries: np.ndarray, kept: Path) -> None:
    from hybridsearch.bank.build import complete_bank

    kept.parent.mkdir(parents=True, exist_ok=True)
    print(f"Preparing {path.name} once, as {kept}", file=sys.stderr)
    complete_bank(settings, binaries).write(kept)


def _settings(path: Path, binaries: np.ndarray, f_lower: float | None) -> BankSettings:
    """Return the limits that the templates reach, or refuse any that cannot be searched well."""
    mass1, mass2, spins = binaries[:, 0], binaries[:, 1], binaries[:, 2:]
    short_masses = chirp_mass(mass1, mass2)[part_number(mass1, mass2) == SHORT]
    if len(short_masses) > MAX_SHORT_TEMPLATES:
        raise InputError(
            f"{path} has {len(short_masses):,} templates that are too heavy to count as long; "
            f"give a bank with at most {MAX_SHORT_TEMPLATES:,} of those"
        )
    f_lower = float(np.clip(f_lower or _F_LOWER, *_F_LOWER_RANGE))
    if chirp_time(short_masses.min(initial=np.inf), f_lower) > MAX_DURATION:
        f_lower = max(f_lower, _F_LOWER)
    for fault, remedy, which in search_faults(binaries[:, :2], f_lower):
        if which.any():
            raise InputError(
                f"{which.sum():,} of the {len(which):,} templates in {path} have {fault}; {remedy}"
            )
    return BankSettings(
        min_mass=float(mass2.min()),
        max_mass=float(mass1.max()),
        tail_mass=float(mass1.max()),
        max_mass_ratio=max(float(np.max(mass1 / mass2)), 1.01),
        min_spin=float(spins.min()),
        max_spin=float(spins.max()),
        max_star_spin=float(np.abs(spins[binaries[:, :2] < MAX_STAR_MASS]).max(initial=0)),
        f_lower=f_lower,
        imported=True,
    )
