"""Frame caches: LAL's, Virgo's FFL, and plain lists of paths."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from hybridsearch.errors import InputError
from hybridsearch.tables import read_lines

_FFL = re.compile(r"(.+?)(?:\s+[\d.]+){4}")  # path, start, duration and two times of events
_LAL = re.compile(r"\S+\s+\S+\s+[-\d.]+\s+[-\d.]+\s+(.+)")  # site, type, start, duration, URL


def read_cache(path: Path) -> list[Path]:
    """The files that a cache lists. Relative paths start from its own folder."""
    files = []
    for number, line in enumerate(read_lines(path, "HDF5, a frame, or a frame cache"), start=1):
        if not (location := _location(line)):
            continue
        file = path.parent / location
        if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on a long name)
            raise InputError(
                f"{path}, line {number}: {location[:200]!r} is no local file; "
                "give HDF5, frames, or a cache of their paths, whole or from its own folder"
            )
        files.append(file)
    if not files:
        raise InputError(f"{path} lists no files; give HDF5, frames, or a cache of them")
    return files


def _location(line: str) -> str:
    line = re.sub(r"(^|\s)#.*", "", line).strip()
    entry = _FFL.fullmatch(line) or _LAL.fullmatch(line)
    location = (entry[1] if entry else line).strip("\"'")
    url = re.fullmatch(r"file://[^/]*(/.*)", location)
    return unquote(url[1]) if url else location
