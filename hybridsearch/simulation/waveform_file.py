"""A user's waveform, in text or HDF5."""

import math
from pathlib import Path

import h5py
import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.files import open_hdf
from hybridsearch.physics.bursts import Waveform, rate_holding
from hybridsearch.tables import read_numbers

_LEAST_SAMPLES = 8
_LONGEST = 32.0  # s
_LONGEST_STEP = 1 / 64  # s
_SHORTEST_STEP = 2.0**-16  # s; finer samples hold nothing that a detector sees
_RATE_ROUNDING = 0.999  # a rate this near a power of two is that power


def read_waveform(path: str | Path) -> Waveform:
    """Return the waveform in a file, with its origin where it changes fastest.

    Text has columns of time (s), h+ and perhaps hx. HDF5 has datasets `hplus` and perhaps `hcross`,
    with a dataset `time` or an attribute `delta_t`. Steps of time need not be equal.
    """
    path = Path(path)
    if h5py.is_hdf5(path):
        with open_hdf(path) as file:
            return stored_waveform(path, file)
    time, *polarizations = read_numbers(path, "time (s), h+ and perhaps hx", columns=(2, 3)).T
    return _resampled(path, time, polarizations)


def stored_waveform(path: Path, group: h5py.Group) -> Waveform:
    """Return the waveform in a group of an HDF5 file."""
    series = {
        name: item[()]
        for name in ("time", "hplus", "hcross")
        if isinstance(item := group.get(name), h5py.Dataset)
    }
    delta_t = np.asarray(group.attrs.get("delta_t", ""))
    if "time" not in series and "hplus" in series and delta_t.dtype.kind == "f":
        series["time"] = delta_t.max() * np.arange(np.size(series["hplus"]))
    are_real = all(np.ndim(each) == 1 and each.dtype.kind in "iuf" for each in series.values())
    if not ({"time", "hplus"} <= set(series) and are_real):
        raise InputError(
            f"{path} holds no waveform; give real series 'hplus' and perhaps 'hcross', "
            "with a series 'time' or an attribute 'delta_t', in seconds"
        )
    if len({len(each) for each in series.values()}) > 1:
        raise InputError(f"{path}: {', '.join(series)} differ in length; give each for every time")
    time = series.pop("time").astype(float)
    return _resampled(path, time, [each.astype(float) for each in series.values()])


def store_waveform(waveform: Waveform, group: h5py.Group) -> None:
    group["hplus"], group["hcross"] = waveform.polarizations
    group.attrs["delta_t"] = 1 / waveform.rate


def _resampled(path: Path, time: np.ndarray, polarizations: list[np.ndarray]) -> Waveform:
    """Return one or both polarizations at a rate that is a power of two, by a cubic spline."""
    from scipy.interpolate import CubicSpline

    _check_samples(path, time, np.array(polarizations))
    time = time - time[0]
    even, step = np.linspace(0, time[-1], len(time), retstep=True)
    if np.abs(time - even).max() < step / 4:  # the times were only rounded when printed
        time = even
    rate = rate_holding(_RATE_ROUNDING / (2 * max(np.diff(time).min(), _SHORTEST_STEP)))
    grid = np.arange(math.floor(time[-1] * rate + 0.25) + 1) / rate
    both = np.zeros((2, len(grid)))
    both[: len(polarizations)] = CubicSpline(time, polarizations, axis=1)(grid)
    return Waveform(both, rate, int(np.hypot(*np.diff(both)).argmax()))


def _check_samples(path: Path, time: np.ndarray, polarizations: np.ndarray) -> None:
    if len(time) < _LEAST_SAMPLES:
        raise InputError(f"{path} has {len(time)} samples; give {_LEAST_SAMPLES} or more")
    (damaged,) = np.nonzero(~np.isfinite([time, *polarizations]).all(axis=0))
    if len(damaged):
        raise InputError(f"{path}: sample {damaged[0] + 1} is not a finite number; correct it")
    steps = np.diff(time)
    (backward,) = np.nonzero(steps <= 0)
    if len(backward):
        raise InputError(
            f"{path}: the time does not rise after {time[backward[0]]:.12g}; give rising times "
            "in the first column, with enough digits to tell them apart"
        )
    length, step = time[-1] - time[0], np.median(steps)
    if not _LEAST_SAMPLES * _SHORTEST_STEP < length <= _LONGEST or step > _LONGEST_STEP:
        raise InputError(
            f"{path} lasts {length:.4g} s in steps of {step:.3g} s; give times in seconds, "
            f"for up to {_LONGEST:g} s, in steps under {_LONGEST_STEP:.2g} s"
        )
    if not np.ptp(polarizations, axis=1).any():
        raise InputError(f"{path} holds a constant; give h+ with enough digits to show the wave")
