"""The stretches of time to simulate, in whole GPS seconds."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.strain.spans import union
from hybridsearch.tables import read_numbers

FIRST_START = 1238205077  # where the challenge's first segment begins
LAST_TIME = 2**31 - 1  # the latest GPS time that LAL can hold


class Segment(NamedTuple):
    start: int
    end: int

    @property
    def duration(self) -> int:
        return self.end - self.start


def default_segments() -> Iterator[Segment]:
    """Segments of 2 to 28 hours, spaced as in O3a and always the same, up to `LAST_TIME`."""
    rng, start = np.random.default_rng(FIRST_START), FIRST_START
    while True:
        end = start + min(7200 + round(rng.exponential(12_500)), 28 * 3600)
        if end > LAST_TIME:
            return
        yield Segment(start, end)
        start = end + 10 + round(rng.exponential(24_000))


def read_segments(path: Path) -> list[Segment]:
    """A segment list, merged, sorted and shrunk to whole seconds.

    A row is a start and an end, with perhaps an index before them and a duration after them.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such file; check the path")
    table = read_numbers(path, "GPS start and end", columns=(2, 3, 4))
    if not np.isfinite(table).all():
        raise InputError(f"{path} holds a value that is not finite; give GPS times in seconds")
    ends_in_duration = table.shape[1] > 2 and np.allclose(
        table[:, -2] - table[:, -3], table[:, -1], rtol=0, atol=1
    )
    if table.shape[1] == 4 and not ends_in_duration:
        raise InputError(
            f"{path}: its four columns are not index, start, end, duration; correct it"
        )
    spans = (table[:, -3:-1] if ends_in_duration else table[:, -2:]).tolist()
    for start, end in spans:
        if not 0 <= start <= end <= LAST_TIME:
            raise InputError(
                f"{path}: {start:.15g} to {end:.15g} is not a segment; "
                f"give a GPS start and then a later end, from 0 to {LAST_TIME}"
            )
    segments = whole_seconds(spans)
    if not segments:
        raise InputError(f"{path} covers no whole second; give longer segments")
    return segments


def whole_seconds(spans: Iterable[Iterable[float]]) -> list[Segment]:
    """The whole seconds inside the union of (start, end) pairs."""
    merged = union(spans, tolerance=0)
    shrunk = (Segment(math.ceil(start), math.floor(end)) for start, end in merged)
    return [segment for segment in shrunk if segment.duration > 0]


def select(
    segments: Iterable[Segment], offset: int, duration: int
) -> list[tuple[Segment, Segment]]:
    """Up to `duration` seconds of livetime after the first `offset`, as (segment, part used)."""
    chosen = []
    for segment in segments:
        start = segment.start + offset
        offset = max(offset - segment.duration, 0)
        if start < segment.end:
            part = Segment(start, min(start + duration, segment.end))
            chosen.append((segment, part))
            duration -= part.duration
        if duration <= 0:
            break
    return chosen
