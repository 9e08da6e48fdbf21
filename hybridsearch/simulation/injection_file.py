"""Reading and checking injection files: PyCBC's HDF5 layout, and LIGO_LW."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import lalsimulation
import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.files import open_hdf
from hybridsearch.physics import burst_populations
from hybridsearch.physics.bursts import BURSTS, LEAST_AREA, UserWaveform, Waveform, WhiteNoiseBurst
from hybridsearch.physics.mergers import TAPERS, Merger
from hybridsearch.simulation.sim_inspiral import is_ligolw, read_sim_inspiral
from hybridsearch.simulation.waveform_file import stored_waveform

_LIMITS = {
    "tc": (0, 2**31 - 1),
    "mass1": (0.5, 1e4),
    "mass2": (0.5, 1e4),
    "distance": (1e-6, 1e12),
    "dec": (-1.5708, 1.5708),
    "f_lower": (1, 512),
    "f_ref": (0, 1024),
    "eccentricity": (0, 1),
    "spin1": (0, 1),
    "spin2": (0, 1),
    "lambda1": (0, 1e5),
    "lambda2": (0, 1e5),
    **burst_populations.LIMITS,
    "ellipticity": (-1, 1),
    "seed": (0, 2**31 - 1),
}

Parameters = tuple[dict[str, np.ndarray], dict[str, float | str | Waveform]]


def signal_type(values: Mapping[str, object]) -> Any:
    """Return the class of burst that a fixed `approximant` names, or else `Merger`."""
    return BURSTS.get(str(values.get("approximant")), Merger)


def read_parameters(path: Path) -> Parameters:
    """Return the columns and the fixed arguments, spelled as in `Merger` or a burst."""
    return checked(path, read_sim_inspiral(path) if is_ligolw(path) else _read_pycbc(path))


def _read_pycbc(path: Path) -> dict[str, object]:
    with open_hdf(path) as file:
        found = {name: item[()] for name, item in file.items() if isinstance(item, h5py.Dataset)}
        if isinstance(group := file.get("waveform"), h5py.Group):
            found["waveform"] = stored_waveform(path, group)
        fixed = _decoded(file.attrs.get("static_args", list(file.attrs))).ravel().tolist()
        return {name: file.attrs[name] for name in fixed if name in file.attrs} | found


def checked(path: Path, found: Mapping[str, object]) -> Parameters:
    """Return the columns and the fixed arguments among a file's values, if they make signals."""
    values = {name: _spelled(name, _decoded(value)) for name, value in found.items()}
    _check_layout(path, values)
    _check_numbers(path, values)
    if signal_type(values) is Merger:
        _check_names(path, values)
    else:
        _check_bursts(path, values)
    values["tc"] = np.atleast_1d(values["tc"]).astype(float)
    columns = {name: value for name, value in values.items() if value.shape == values["tc"].shape}
    return columns, {name: value.item() for name, value in values.items() if value.ndim == 0}


def _decoded(value: object) -> np.ndarray:
    array = np.asarray(value)
    is_text = array.dtype.kind in "OS" and not isinstance(value, Waveform)
    return array.astype(str) if is_text else array


def _spelled(name: str, value: np.ndarray) -> np.ndarray:
    if name == "mode_array" and value.dtype.kind in "iuf":  # 22.0, or a list of modes or (l, m)
        modes = value.astype(int).astype(str)
        listed = dict.fromkeys("".join(np.ravel(mode)) for mode in np.atleast_1d(modes))
        return np.array(" ".join(listed))
    if name == "taper" and value.size:
        return np.asarray(np.char.replace(np.char.lower(value.astype(str)), "taper_", ""))
    return value


def _check_layout(path: Path, values: dict[str, np.ndarray]) -> None:
    fields = dataclasses.fields(signal_type(values))
    missing = [f.name for f in fields if f.default is dataclasses.MISSING and f.name not in values]
    if missing:
        raise InputError(
            f"{path} lacks {', '.join(missing)}; give an injection file in PyCBC's HDF5 layout"
        )
    for name in (field.name for field in fields if field.name in values):
        if values[name].shape not in ((), (values["tc"].size,)):
            raise InputError(
                f"{path}: {name} has shape {values[name].shape}; "
                f"give one value for each of the {values['tc'].size} injections"
            )
    if values["tc"].dtype.itemsize < 8 and values["tc"].dtype.kind == "f":
        raise InputError(f"{path}: tc is {values['tc'].dtype}, too coarse for GPS; save as float64")


def _check_numbers(path: Path, values: dict[str, np.ndarray]) -> None:
    fields = dataclasses.fields(signal_type(values))
    names = [f.name for f in fields if f.type in (float, int)]
    numbers = {name: values[name] for name in names if name in values}
    for name, value in numbers.items():
        if value.dtype.kind not in "iuf" or not np.isfinite(value).all():
            raise InputError(f"{path}: {name} is not a finite number throughout; correct it")
    for spin in ("spin1", "spin2"):
        numbers[spin] = np.sqrt(sum(numbers.get(spin + axis, 0) ** 2 for axis in "xyz"))
    for name, (low, high) in _LIMITS.items():
        column = np.ravel(numbers.get(name, low))
        wrong = column[(column < low) | (column > high)]
        if len(wrong):
            raise InputError(
                f"{path}: {name} is {wrong[0]:.10g}; give values from {low:.10g} to {high:.10g}"
            )


def _check_bursts(path: Path, values: dict[str, np.ndarray]) -> None:
    kind = signal_type(values)
    if kind is UserWaveform and values["waveform"].dtype != object:
        raise InputError(f"{path}: waveform is no group; give one with hplus and delta_t")
    if kind is WhiteNoiseBurst and np.any(values["duration"] * values["bandwidth"] <= LEAST_AREA):
        raise InputError(
            f"{path}: a burst is too small; give a duration times bandwidth over {LEAST_AREA:.2f}"
        )


def _check_names(path: Path, values: dict[str, np.ndarray]) -> None:
    for name, known, example in (
        ("approximant", _is_model, "IMRPhenomXPHM"),
        ("taper", TAPERS.__contains__, "start"),
        ("mode_array", re.compile(r"\s*([2-8]-?[0-8](\s+|$))*").fullmatch, "22 33"),
    ):
        for value in np.unique(values.get(name, example)).astype(str).tolist():
            if not known(value):
                raise InputError(f"{path}: cannot use {name} {value!r}; give one like {example!r}")


def _is_model(name: str) -> bool:
    return any(
        lalsimulation.SimInspiralImplementedTDApproximants(number)
        and lalsimulation.GetStringFromApproximant(number) == name
        for number in range(lalsimulation.NumApproximants)
    )
