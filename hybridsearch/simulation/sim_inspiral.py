"""Injections in a LIGO_LW `sim_inspiral` table, taken as PyCBC takes them."""

import re
from pathlib import Path

import h5py
import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.tables import first_bytes, read_ligolw, refuse_web_page

_OUR_NAMES = {"longitude": "ra", "latitude": "dec"}
_NEEDED = (
    *("geocent_end_time", "mass1", "mass2", "distance", "longitude", "latitude"),
    *("inclination", "polarization", "f_lower"),
)
_ZERO_IF_ABSENT = (
    "geocent_end_time_ns",
    *("coa_phase", "lambda1", "lambda2"),
    *(f"spin{body}{axis}" for body in "12" for axis in "xyz"),
)
# LAL's names for the order of the phase, which follow that of the model.
_FULL_ORDER = re.compile("(threePointFive|pseudoFour)PN$")
_LOWER_ORDER = re.compile("(newtonian|(oneHalf|(one|two|three)(PointFive)?)PN)$")


def is_ligolw(path: Path) -> bool:
    """Return whether a file begins as XML does, or as a compressed file."""
    if not path.is_file() or h5py.is_hdf5(path):
        return False
    return first_bytes(path).startswith((b"<", b"\x1f\x8b", b"BZh", b"\xfd7zXZ"))


def read_sim_inspiral(path: Path) -> dict[str, np.ndarray]:
    """Return the table's columns under PyCBC's names. Its masses are in the detector frame."""
    from igwn_ligolw import ligolw

    refuse_web_page(path)
    tables = ligolw.Table.getTablesByName(read_ligolw(path), "sim_inspiral")
    if len(tables) != 1:
        raise InputError(f"{path} has {len(tables)} sim_inspiral tables; give a file with one")
    (table,) = tables
    if missing := [name for name in (*_NEEDED, "waveform") if name not in table.columnnames]:
        raise InputError(f"{path} lacks {', '.join(missing)}; give a whole sim_inspiral table")

    def cells(name: str) -> list:
        """Return a column, with None for each empty cell."""
        return [getattr(row, name, None) for row in table]

    try:
        columns = {_OUR_NAMES.get(name, name): np.array(cells(name), float) for name in _NEEDED}
        for name in _ZERO_IF_ABSENT:
            columns[name] = np.array([cell or 0 for cell in cells(name)], float)
    except ValueError:
        raise InputError(f"{path} has text in a column of numbers; make it again") from None
    tc = columns.pop("geocent_end_time") + 1e-9 * columns.pop("geocent_end_time_ns")
    return columns | {
        "tc": tc,
        "approximant": np.array([_model(path, str(cell)) for cell in cells("waveform")], str),
        "taper": np.array([cell or "none" for cell in cells("taper")], str),
    }


def _model(path: Path, waveform: str) -> str:
    """Return the model in a name such as SEOBNRv4pseudoFourPN. Only Taylor models use the order."""
    name = _FULL_ORDER.sub("", waveform)
    if "Taylor" in name and _LOWER_ORDER.search(name):
        raise InputError(
            f"{path}: {waveform} is of a lower order than is simulated; give threePointFivePN"
        )
    return _LOWER_ORDER.sub("", name)
