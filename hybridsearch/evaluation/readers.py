"""Reading any entry's events, time slides and injections, refusing what would score wrongly."""

from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.evaluation.background import Background
from hybridsearch.evaluation.matching import EventList
from hybridsearch.files import open_hdf
from hybridsearch.simulation.injections import Injections

_OPTIONAL = (
    *("ra", "dec", "polarization", "inclination"),
    *("spin1x", "spin1y", "spin1z", "spin2x", "spin2y"),
)


def read_event_files(paths: Sequence[Path], max_var: float) -> EventList:
    """Return the events of several files, one after another.

    No `var` may exceed `max_var` seconds.
    """
    return EventList(*np.concatenate([_read_event_rows(path, max_var) for path in paths], axis=1))


def _read_event_rows(path: Path, max_var: float) -> np.ndarray:
    with open_hdf(path) as file:
        time, stat, var = _columns(file, ("time", "stat", "var"), "a search's events")
    _check_times(path, "time", time)
    if np.any(var <= 0):
        raise InputError(f"{path}: var is {var.min():g}; give a positive window, such as 0.2 s")
    if np.any(var > max_var):
        raise InputError(
            f"{path}: var is {var.max():g} s, above {max_var:g} s, so noise would find injections "
            "by chance; narrow it (entries used 0.2 to 0.3 s) or raise --max-var"
        )
    return np.array([time, stat, var], float)


def read_slides(paths: Sequence[Path]) -> Background:
    """Return the time slides in hybrid-search's events files, each of different data."""
    parts = [_read_slides(path) for path in paths]
    filled = [part for part in parts if len(part.stat)]
    if not filled:
        raise InputError(f"{paths[0]} has no events in its time slides; search more data")
    whole = Background.combine(filled)
    return Background(whole.stat, whole.louder, sum(part.livetime for part in parts))


def _read_slides(path: Path) -> Background:
    with open_hdf(path) as file:
        if "background" not in file:
            raise InputError(
                f"{path} holds no time slides; give hybrid-search's events, or another --far-from"
            )
        stat, far = _columns(file, ("background/stat", "background/far"), "hybrid-search's events")
        livetime = file["background"].attrs.get("livetime")
        error = file["background/far_error"][:] if "far_error" in file["background"] else None
    if not (isinstance(livetime, np.integer | np.floating) and 0 < livetime < np.inf):
        raise InputError(f"{path}: the slides' livetime is {livetime}; search more data")
    if np.any(stat[1:] < stat[:-1]) or np.any(far[1:] > far[:-1]) or np.any(far < 0):
        raise InputError(f"{path}: background/far must fall as background/stat rises; sort them")
    return Background.of_rates(stat.astype(float), far.astype(float), float(livetime), error)


def read_injections(path: Path) -> Injections:
    """Read the parameters that the score needs, and any of those that the report uses.

    Unlike `Injections.read`, this asks for nothing that only generating the signals needs.
    """
    with open_hdf(path) as file:
        present = {*file, *file.attrs}
        if "hrss" in present and "distance" not in present:
            raise InputError(
                f"{path} lists bursts, which have no distance to score; "
                "give it to hybrid-sensitivity --injection-file for their efficiency"
            )
        masses = ("mass1", "mass2")
        if "chirp_distance" in file:
            positive = ["distance", *masses, "chirp_distance"]
        else:
            positive = ["distance", *(name for name in masses if name in present)]
        names = ["tc", *positive, *(name for name in _OPTIONAL if name in present)]
        columns = dict(zip(names, _columns(file, names, "an injection file"), strict=True))
    _check_times(path, "tc", columns["tc"])
    for name in positive:
        if not np.all(np.isfinite(columns[name]) & (columns[name] > 0)):
            raise InputError(f"{path}: {name} is not positive and finite throughout; correct it")
    return Injections({name: column.astype(float) for name, column in columns.items()}, {})


def _columns(file: h5py.File, names: Sequence[str], expected: str) -> list[np.ndarray]:
    """Read numeric columns of one length, without NaN. A root attribute is a constant column."""
    path, columns = file.filename, list[np.ndarray]()
    for name in names:
        if isinstance(file.get(name), h5py.Dataset):
            try:
                column = np.asarray(file[name][()])
            except OSError:
                raise InputError(f"{path} is damaged in {name}; copy it again") from None
        elif columns and name in file.attrs and np.ndim(file.attrs[name]) == 0:
            column = np.full(len(columns[0]), file.attrs[name])
        else:
            raise InputError(f"{path} has no dataset '{name}'; give {expected}")
        if column.ndim != 1 or column.dtype.kind not in "iuf":
            raise InputError(
                f"{path}: {name} is {column.dtype} of shape {column.shape}; "
                "store it as numbers in one dimension"
            )
        if columns and len(column) != len(columns[0]):
            raise InputError(
                f"{path} has {len(column)} values of {name} and {len(columns[0])} of {names[0]}; "
                "make them equal in length"
            )
        if np.isnan(column).any():
            raise InputError(
                f"{path}: {name} is NaN in {np.isnan(column).sum()} of {len(column)} rows; "
                "correct or remove them"
            )
        columns.append(column)
    return columns


def _check_times(path: Path, name: str, time: np.ndarray) -> None:
    """Refuse times that single precision has rounded, even if they were widened afterwards."""
    if not np.all(np.abs(time) < 1e10):
        raise InputError(f"{path}: {name} reaches {np.abs(time).max():g}; give GPS seconds")
    step = np.spacing(np.float32(np.abs(time).max(initial=0)))
    narrow = time.dtype.kind == "f" and time.dtype.itemsize < 8
    widened = step > 1 and len(time) > 3 and np.array_equal(time, time.astype(np.float32))
    if (narrow and step > 0.01) or widened:
        raise InputError(
            f"{path}: {name} has been rounded to float32, in steps of {step:g} s; "
            "compute and store it as float64"
        )
