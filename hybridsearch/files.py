"""Opening users' files with clear errors, and writing outputs whole or not at all."""

import errno
import io
import json
import os
import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hybridsearch.errors import InputError

FileName = str | os.PathLike
FileNames = FileName | Sequence[FileName]  # one or several

_NO_ROOM = re.compile(rf"[Ee]rrno (?:= )?({errno.ENOSPC}|{errno.EDQUOT}|{errno.EFBIG})\b")


def listed(names: FileNames) -> list[FileName]:
    """Return one file's name, or several, as a list."""
    return [names] if isinstance(names, FileName) else list(names)


def shipped_folder(folder: str) -> Path:
    """Return the folder `banks` or `models`: inside an installed package, or beside a clone's."""
    package = Path(__file__).resolve().parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def shipped(folder: str, source: str | Path, suffix: str) -> Path:
    """Return the file that `source` names: a path, or else one that ships in a `folder`."""
    ours = shipped_folder(folder) / f"{source}{suffix}"
    return ours if ours.is_file() and not Path(source).is_file() else Path(source).resolve()


def open_hdf(path: Path) -> h5py.File:
    """Open an HDF5 file to read."""
    if not path.is_file():
        raise InputError(f"{path}: no such file; check the path")
    try:
        return open_unlocked(path)
    except PermissionError:
        raise InputError(f"{path} cannot be read; check its permissions") from None
    except OSError as error:
        if "truncated" in str(error):
            raise InputError(f"{path} is truncated; copy or download it again") from None
        raise InputError(f"{path} is not a readable HDF5 file; check the path") from None


@contextmanager
def read_hdf(path: Path) -> Iterator[h5py.File]:
    """Open one of our own files, in which anything missing or unreadable means damage."""
    with open_hdf(path) as file:
        try:
            yield file
        except (KeyError, OSError, RuntimeError, TypeError, json.JSONDecodeError):
            raise InputError(f"{path} is damaged; copy or make it again") from None


def read_arrays(group: h5py.Group) -> dict[str, np.ndarray]:
    """Return the datasets that lie directly in a group, by name."""
    items = {name: group[name] for name in group}  # `group.items` would pass over damaged ones
    return {name: item[:] for name, item in items.items() if isinstance(item, h5py.Dataset)}


def check_format_version(path: Path, version: int, newest_known: int) -> None:
    """Refuse a bank, model or events file that a later release wrote in a newer format."""
    if version > newest_known:
        raise InputError(f"{path} has a newer format; upgrade hybridsearch")


def open_unlocked(path: Path) -> h5py.File:
    """Open to read with no lock, which network file systems may refuse."""
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if "locking" not in str(error):
            raise
        return h5py.File(path, "r")  # this process has it open already, with a lock


def check_output(path: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work starts, an output that cannot or must not be written."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name for the output")
    if path.exists():
        if any(other.exists() and path.samefile(other) for other in inputs):
            raise InputError(f"{path} is also an input; give another name for the output")
        if not path.is_file():
            raise InputError(f"{path} is not a regular file; give another name for the output")
        if not force:
            raise InputError(f"{path} exists; use --force to overwrite it")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror}; choose a folder that exists and is writable"
        ) from None


def check_folder(folder: Path, paths: Iterable[Path], force: bool, inputs: Sequence[Path]) -> None:
    """Make a folder for some outputs, and apply `check_output` to each."""
    if folder.is_file():
        raise InputError(f"{folder} is a file; give a folder for the output")
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        check_output(path, force, inputs)


def check_plot(path: Path, force: bool) -> None:
    """Apply `check_output` to a figure."""
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"{path} is not a name for a plot; end it in .png, .pdf or .svg")
    check_output(path, force)


def check_page(path: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Apply `check_output` to a report."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} is not a name for a page; end it in .html")
    check_output(path, force, inputs)


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that replaces `path` if the block succeeds."""
    path = Path(path).resolve()
    scratch = path.with_name(f".{path.stem}.{secrets.token_hex(4)}.part{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    except (OSError, RuntimeError) as error:  # h5py raises either, and may give errno only as text
        if not (number := _NO_ROOM.search(str(error))):
            raise
        cause = os.strerror(int(number[1]))
        raise InputError(f"cannot write {path}: {cause}; make room and run again") from None
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, *parts: bytes | memoryview) -> None:
    """Write a file, which takes its name only once it is on the disk."""
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file)


@contextmanager
def new_hdf(path: Path, libver: str | None = None) -> Iterator[h5py.File]:
    """Yield a file to fill, which takes its name only once it is on the disk."""
    with atomic(path) as scratch, _WatchedFile(scratch, "w+") as target:
        try:
            with h5py.File(target, "w", libver=libver) as file:
                yield file
        finally:
            if target.error:
                raise target.error
        os.fsync(target)


class _WatchedFile(io.FileIO):
    """A file that keeps its errors of writing from h5py, which ignores a full disk on closing."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error
            return 0
