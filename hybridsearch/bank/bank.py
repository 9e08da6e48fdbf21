"""The bank and its file, whose layout `docs/formats.md` gives."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import h5py
import numpy as np

from hybridsearch.bank.expansion import Curves, Expansion
from hybridsearch.bank.matches import InnerProduct
from hybridsearch.bank.part import Hierarchy, Part
from hybridsearch.bank.settings import BankSettings
from hybridsearch.errors import InputError
from hybridsearch.files import check_format_version, new_hdf, open_hdf, shipped
from hybridsearch.physics.band import Band
from hybridsearch.physics.waveforms import APPROXIMANT, PARAMETERS, chirp_mass

FORMAT_VERSION = 2
DEFAULT_BANK = "bbh"
GROUP = "hybridsearch"
_LONG = "long"  # the group within it that holds a numbered group for each long part
# The fingerprints of the default bank in each release, oldest first.
_DEFAULT_RELEASES = ("dff32f8024dee2c4", "f0124eb3710c5a29")
# A merger from just beyond a bank is best matched within these fractions of its limits. A signal
# fixes its chirp mass better than its total mass.
_CHIRP_MASS_EDGE, _TOTAL_MASS_EDGE = 0.05, 0.15


@dataclass(frozen=True, eq=False)
class Bank:
    """Templates, in parts that are filtered separately. The short ones, if any, come first."""

    settings: BankSettings
    parts: tuple[Part, ...]

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    @cached_property
    def binaries(self) -> np.ndarray:
        """Shape (templates, 4): mass1, mass2, spin1z, spin2z."""
        return self._gathered("binaries")

    @cached_property
    def prior(self) -> np.ndarray:
        """Each template's share of the detections expected."""
        stored = self._gathered("prior")  # some of which are rounded
        return stored / stored.sum()

    @cached_property
    def duration(self) -> np.ndarray:
        """Each template's seconds from its start frequency to merger."""
        return self._gathered("duration")

    @property
    def fingerprint(self) -> str:
        """The same for banks that have the same templates. Importing gives them another prior."""
        origin = f"imported at {self.settings.f_lower}" if self.settings.imported else ""
        content = self.binaries.astype("<f4").tobytes() + origin.encode()
        return hashlib.sha256(content).hexdigest()[:16]

    @cached_property
    def at_edge(self) -> np.ndarray:
        """Whether each template is among the lightest or the heaviest; shape (templates,).

        A source that such a template matches best may lie outside the bank.
        """
        mass1, mass2 = self.binaries[:, :2].T
        total, mchirp = mass1 + mass2, chirp_mass(mass1, mass2)
        return (
            (mchirp <= (1 + _CHIRP_MASS_EDGE) * mchirp.min())
            | (total <= (1 + _TOTAL_MASS_EDGE) * total.min())
            | (total >= (1 - _TOTAL_MASS_EDGE) * total.max())
        )

    def write(self, path: str | Path) -> None:
        """Write the bank as HDF5, whole or not at all. PyCBC can read its templates too."""
        f_lower = np.empty(len(self))
        for part in self.parts:
            f_lower[part.rows] = part.band.f_lower
        columns = dict(zip(PARAMETERS, self.binaries.T, strict=True))
        columns |= {"f_lower": f_lower, "approximant": np.full(len(self), APPROXIMANT.encode())}
        with new_hdf(Path(path)) as file:
            _write_arrays(file, columns)
            file.attrs["parameters"] = list(columns)
            group = file.create_group(GROUP)
            group.attrs["format_version"] = FORMAT_VERSION
            group.attrs["settings"] = json.dumps(asdict(self.settings))
            for index, part in enumerate(self.parts):
                _write_part(group.create_group(f"{_LONG}/{index}") if part.is_long else group, part)

    @classmethod
    def read(cls, source: str | Path = DEFAULT_BANK) -> Self:
        """Read a bank from a hybridsearch file, or a shipped one by its name."""
        path = bank_path(source)
        with open_hdf(path) as file:
            try:
                group = file[GROUP]
                check_format_version(path, group.attrs["format_version"], FORMAT_VERSION)
                settings = BankSettings.from_record(json.loads(group.attrs["settings"]))
                binaries = np.column_stack([file[name] for name in PARAMETERS])
                stored = [(group, settings.band)] if "phase" in group else []
                stored += [(own, settings.long_band) for own in group.get(_LONG, {}).values()]
                parts = [_read_part(own, band, binaries) for own, band in stored]
                if sum(map(len, parts)) != len(binaries):
                    raise KeyError("a part is missing")
                return cls(settings, tuple(parts))
            except (KeyError, OSError, TypeError, json.JSONDecodeError):
                raise InputError(f"{path} is damaged; copy or build it again") from None

    def _gathered(self, name: str) -> np.ndarray:
        """Return an attribute of the parts, in the order of the bank's rows."""
        order = np.argsort(np.concatenate([part.rows for part in self.parts]))
        return np.concatenate([getattr(part, name) for part in self.parts])[order]


def lineage(fingerprint: str) -> str:
    """Return a name that is the same for banks between which a ranking model carries over.

    A model reads the properties of a template and not its index, so one that was trained with any
    release of the default bank serves them all.
    """
    return DEFAULT_BANK if fingerprint in _DEFAULT_RELEASES else fingerprint


def bank_path(source: str | Path) -> Path:
    """Return the file of a bank that is given by its path or by a shipped name."""
    return shipped("banks", source, ".hdf")


def _write_part(group: h5py.Group, part: Part) -> None:
    arrays = {name: getattr(part, name) for name in ("rows", "prior", "merger_time")}
    arrays |= vars(part.inner_product) | {"coarse/neighbours": part.coarse.neighbours}
    for name in ("amplitude", "phase"):
        for prefix, curves in (("", getattr(part, name)), ("coarse/", getattr(part.coarse, name))):
            if isinstance(curves, Expansion):
                arrays |= {prefix + name: curves.coordinates.T, f"{name}_basis": curves.basis}
            else:
                arrays[prefix + name] = curves
    _write_arrays(group, arrays)


def _write_arrays(group: h5py.Group, arrays: dict[str, np.ndarray]) -> None:
    for name, array in arrays.items():
        group.create_dataset(name, data=array, compression="gzip", shuffle=True)


def _read_part(group: h5py.Group, band: Band, binaries: np.ndarray) -> Part:
    def curves(prefix: str, name: str) -> Curves:
        stored, basis = group[prefix + name][:], group.get(f"{name}_basis")
        return stored if basis is None else Expansion(np.ascontiguousarray(stored.T), basis[:])

    rows = group["rows"][:] if "rows" in group else np.arange(len(binaries))  # as in version 1
    coarse = curves("coarse/", "amplitude"), curves("coarse/", "phase")
    return Part(
        band=band,
        inner_product=InnerProduct(group["frequencies"][:], group["weights"][:]),
        rows=rows,
        binaries=binaries[rows],
        prior=group["prior"][:].astype(float),
        amplitude=curves("", "amplitude"),
        phase=curves("", "phase"),
        merger_time=group["merger_time"][:].astype(float),
        coarse=Hierarchy(*coarse, group["coarse/neighbours"][:]),
    )
