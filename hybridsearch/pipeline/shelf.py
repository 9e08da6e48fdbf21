"""Snapshots that wait on the disk, while the significance of a long search needs the memory."""

import os
import tempfile
import weakref
from collections.abc import Sequence
from typing import Any

from hybridsearch.followup.snapshots import Snapshots
from hybridsearch.workers.encoding import decode, encode

_MOST_IN_MEMORY = 200  # events; so few take 5 MB


def shelved(snapshots: Sequence[Snapshots | None]) -> list[Snapshots | None]:
    """Return the same snapshots, which are read from a temporary file if there are many."""
    if sum(own is not None for own in snapshots) <= _MOST_IN_MEMORY:
        return list(snapshots)
    shelf = _Shelf()
    return [None if own is None else _Shelved(shelf, shelf.put(own)) for own in snapshots]


class _Shelf:
    """A temporary file, which lasts as long as anything on it is wanted."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, snapshots: Snapshots) -> range:
        """Store snapshots, and return the bytes of the file that they take."""
        start = self._file.seek(0, os.SEEK_END)
        return range(start, start + self._file.write(encode(snapshots)))

    def get(self, place: range) -> Snapshots:
        self._file.seek(place.start)
        return decode(self._file.read(len(place)))


class _Shelved(Snapshots):
    """Snapshots whose columns are read whenever they are asked for."""

    def __init__(self, shelf: _Shelf, place: range) -> None:
        self._shelf, self._place = shelf, place

    def __getattr__(self, column: str) -> Any:
        return getattr(self._shelf.get(self._place), column)
