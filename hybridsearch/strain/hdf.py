"""Finding strain in HDF5 files: the challenge's layout, GWOSC's, gwpy's and PyCBC's."""

import re
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.files import open_hdf, open_unlocked
from hybridsearch.strain.chunks import read_samples
from hybridsearch.strain.series import Series

RATES = (1024, 16384)  # Hz, least and most
_DETECTOR = re.compile(r"[A-Z]\d(?=$|[:_-])")
# The attributes that hold a dataset's start and spacing: challenge and PyCBC, GWOSC, gwpy.
_TIMING = (("start_time", "delta_t"), ("Xstart", "Xspacing"), ("x0", "dx"))


@dataclass(frozen=True, eq=False)
class FileSeries(Series):
    """Strain in an HDF5 dataset."""

    path: Path
    dataset: str

    def read(self, first: int, stop: int) -> np.ndarray:
        with open_hdf(self.path) as file:
            try:
                return read_samples(file[self.dataset], first, stop)
            except OSError:
                raise InputError(
                    f"{self.path} is damaged in {self.dataset}; copy or download it again"
                ) from None


def split_source(source: str | Path) -> tuple[str | None, Path]:
    """The detector, if any, and the path in `path` or `H1:path`."""
    named = re.fullmatch(r"([A-Z]\d):(.+)", str(source))
    if named and not Path(source).exists():
        return named[1], Path(named[2]).expanduser()
    return None, Path(source)


def open_strain(source: str | Path) -> list[Series]:
    """Every strain series in a file, given as `path` or `H1:path`. No samples are read."""
    detector, path = split_source(source)
    with open_hdf(path) as file:
        try:
            found = [_series(path, dataset, detector) for dataset in _strain_datasets(file)]
        except (OSError, RuntimeError, KeyError):
            raise InputError(f"{path} is damaged; copy or download it again") from None
    if not found:
        raise InputError(f"{path} holds no strain; give the challenge's, GWOSC's or gwpy's HDF5")
    wanted = [series for series in found if detector in (None, series.detector)]
    if not wanted:
        raise InputError(f"{path} holds {found[0].detector}, not {detector}; correct the prefix")
    return wanted


def refuse_strain(output: Path) -> None:
    """Refuse an output path that holds strain, as happens when the output is left off."""
    if output.is_file() and holds_strain(output):
        raise InputError(
            f"{output} looks like strain, which is never overwritten; "
            "give another name for the output"
        )


def holds_strain(path: Path) -> bool:
    """Whether a file is strain, or may be: a frame, or HDF5 too damaged to tell."""
    with path.open("rb") as file:
        if file.read(4) == b"IGWD":
            return True
    try:
        with open_unlocked(path) as file:
            return bool(_strain_datasets(file))
    except (OSError, RuntimeError, KeyError):
        return h5py.is_hdf5(path)


def _strain_datasets(file: h5py.File) -> list[h5py.Dataset]:
    names: list[str] = []
    file.visit(names.append)
    return [
        item
        for item in map(file.get, names)
        if isinstance(item, h5py.Dataset)
        and item.ndim == 1
        and item.dtype.kind == "f"
        and _timing(item)
        and _text(item.attrs.get("xunit", "s")) != "Hz"
    ]


def _timing(dataset: h5py.Dataset) -> list[object]:
    pairs = (pair for pair in _TIMING if all(key in dataset.attrs for key in pair))
    return [dataset.attrs[key] for key in next(pairs, ())]


def _series(path: Path, dataset: h5py.Dataset, given: str | None) -> Series:
    detector = _named_detector(dataset) or given
    if detector is None:
        raise InputError(f"{path} names no detector; put its detector first, as in H1:{path}")
    try:
        start, spacing = np.array(_timing(dataset), float).reshape(2).tolist()
    except (TypeError, ValueError):
        start = spacing = np.nan
    if not (np.isfinite(start) and 0 < spacing < np.inf):
        raise InputError(
            f"{path}: {dataset.name} has no valid start time and spacing; correct them"
        )
    rate = 1 / spacing
    if not (RATES[0] - 0.5 < rate < RATES[1] + 0.5 and abs(rate - round(rate)) < 1e-7 * rate):
        raise InputError(
            f"{path} is sampled at {rate:.10g} Hz; "
            f"resample it to a whole rate from {RATES[0]} to {RATES[1]} Hz"
        )
    return FileSeries(detector, start, round(rate), len(dataset), path.resolve(), dataset.name)


def _named_detector(dataset: h5py.Dataset) -> str | None:
    labels = [*dataset.name.split("/"), dataset.attrs.get("channel"), dataset.attrs.get("name")]
    if "meta/Detector" in dataset.file:
        labels.insert(0, dataset.file["meta/Detector"][()])
    matches = (_DETECTOR.match(_text(label)) for label in labels)
    return next((match[0] for match in matches if match), None)


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
