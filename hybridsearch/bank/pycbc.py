"""Reading the templates of a PyCBC bank, in HDF5 or LIGO_LW."""

from pathlib import Path

import h5py
import numpy as np

from hybridsearch.bank.settings import MAX_TEMPLATES
from hybridsearch.errors import InputError
from hybridsearch.files import open_hdf
from hybridsearch.physics.waveforms import PARAMETERS
from hybridsearch.tables import read_ligolw

# Columns for physics that our waveforms lack, and its name. They lack tides too, but a template
# with slightly other masses makes up for those.
_BEYOND = {
    **dict.fromkeys(("spin1x", "spin1y", "spin2x", "spin2y"), "precessing spins"),
    "eccentricity": "eccentricity",
}
_COLUMNS = (*PARAMETERS, "f_lower", *_BEYOND)


def read_templates(path: Path) -> tuple[np.ndarray, float | None]:
    """Return the binaries, with the heavier component first, and the lowest start frequency."""
    columns = _from_hdf(path) if h5py.is_hdf5(path) else _from_ligolw(path)
    if not {"mass1", "mass2"} <= columns.keys():
        raise InputError(f"{path} is not a bank, as it lacks mass1 or mass2; check the path")
    count = len(columns["mass1"])
    _check_size(path, count)
    for name, column in columns.items():
        if len(column) != count or not np.isfinite(column).all():
            raise InputError(f"{path} needs one finite {name} for each template; make it again")
        if name in _BEYOND and column.any():
            raise InputError(
                f"{path} has templates with {_BEYOND[name]} ({name}), which this search lacks; "
                "give a bank of circular binaries with aligned spins"
            )
    binaries = np.column_stack([columns.get(name, np.zeros(count)) for name in PARAMETERS])
    if binaries[:, :2].min() <= 0 or np.abs(binaries[:, 2:]).max() > 1:
        raise InputError(
            f"{path} has unphysical templates; give positive masses, and spins from -1 to 1"
        )
    binaries = np.where(binaries[:, :1] < binaries[:, 1:2], binaries[:, [1, 0, 3, 2]], binaries)
    starts = columns.get("f_lower", np.zeros(0))
    return binaries, min(starts[starts > 0].tolist(), default=None)


def _check_size(path: Path, count: int) -> None:
    if not 0 < count <= MAX_TEMPLATES:
        raise InputError(f"{path} has {count:,} templates; give a bank of 1 to {MAX_TEMPLATES:,}")


def _from_hdf(path: Path) -> dict[str, np.ndarray]:
    with open_hdf(path) as file:
        found = {name: file[name] for name in _COLUMNS if name in file}
        for name, item in found.items():
            if getattr(item, "ndim", 0) != 1 or item.dtype.kind not in "fiu":
                raise InputError(f"{name} in {path} is not a column of numbers; make it again")
            _check_size(path, len(item))
        return {name: item[:].astype(float) for name, item in found.items()}


def _from_ligolw(path: Path) -> dict[str, np.ndarray]:
    from igwn_ligolw import ligolw

    try:
        table = ligolw.Table.get_table(read_ligolw(path), "sngl_inspiral")
        names = {"f_lower" if name == "alpha6" else name: name for name in table.columnnames}
        return {
            ours: np.array([value or 0 for value in table.getColumnByName(theirs)], float)
            for ours, theirs in names.items()
            if ours in _COLUMNS
        }
    except (InputError, ValueError, TypeError):
        raise InputError(
            f"{path} is not a whole bank; give HDF5, or LIGO_LW with one sngl_inspiral table"
        ) from None
