"""Cutting the time that two or more detectors share into units of work."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hybridsearch.conditioning.condition import EDGE
from hybridsearch.physics.detectors import DETECTORS
from hybridsearch.pipeline.selection import Reasons, unread, unsearched, unwanted, with_flags
from hybridsearch.strain.gaps import good_spans
from hybridsearch.strain.series import Series, join
from hybridsearch.strain.spans import complement, difference, shared, union

MIN_DURATION = 16.0  # s; less gives no usable spectrum
UNIT_DURATION = 1024.0  # s at most; one spectrum serves a unit, and slides stay within it
_SETTLING, _AFTER = 4.0, 8.0  # s read before the longest template, and beyond a unit's end
_CONTEXT = 128.0  # s that a shorter unit reads, where there are so many, for its spectrum
_SLIVER = 0.01  # s, too little to search


@dataclass(frozen=True, eq=False)
class Unit:
    """GPS times to read from one series per detector, and among them those to search."""

    series: tuple[Series, ...]
    read: tuple[float, float]
    search: tuple[float, float]
    known: tuple[float, ...] = ()  # GPS times of known mergers, which the slides leave out

    @property
    def network(self) -> tuple[str, ...]:
        return tuple(series.detector for series in self.series)


def plan_units(
    series: Sequence[Series],
    lead: float,
    cuts: Sequence[float] = (),
    excluded: Reasons | None = None,
) -> list[Unit]:
    """Units, in time order, that span none of the GPS times `cuts`.

    Each time that is not `excluded` goes to the largest network, of three detectors at most, that
    has unflagged data for `EDGE` around it. Each unit reads at least `lead` seconds before its own,
    where the data there are sound.
    """
    joined = {name: join([s for s in series if s.detector == name]) for name in DETECTORS}
    present = [name for name in DETECTORS if joined[name]]
    units: list[Unit] = []
    for network in (names for size in (3, 2) for names in itertools.combinations(present, size)):
        reasons = with_flags(excluded or {}, (s for s in series if s.detector in network))
        sound, done = complement(unread(reasons)), -np.inf  # times may come at two rates
        wanted = difference(complement(unsearched(reasons)), union(unit.search for unit in units))
        for start, end, parts in _stretches([joined[name] for name in network]):
            for low, high in _within(sound, start, end):
                if high - low < MIN_DURATION:
                    continue
                # Where a third detector joins, the other two have the start of a long signal.
                joins = len(parts) > 2 and sum(part.start < low - 1 for part in parts) > 1
                begins = max(low + (lead if joins else EDGE), done)
                for first, last in _within(wanted, begins, high - EDGE):
                    owns, done = _pieces(first, last, cuts), last
                    units += [Unit(parts, _read(own, lead, low, high), own) for own in owns]
    return sorted(units, key=lambda unit: unit.search)


def read_unit(unit: Unit, lead: float) -> tuple[np.ndarray, list[Unit]]:
    """The times read at which no two detectors have data, and units in memory for the rest.

    Gaps are found only on reading, so the unit's time is shared out afresh.
    """
    raw = [series.crop(*unit.read) for series in unit.series]
    good = [[series.view(*span) for span in good_spans(series.samples)] for series in raw]
    present = shared(union((piece.start, piece.end) for piece in pieces) for pieces in good)
    outside = unwanted(*unit.search, None, ())
    parts = plan_units([piece for pieces in good for piece in pieces], lead, (), outside)
    gaps = difference(np.array([unit.read]), present)
    return gaps, [replace(part, known=unit.known) for part in parts]


def _stretches(by_detector: list[list[Series]]) -> list[tuple[float, float, tuple[Series, ...]]]:
    """The start, end and series of each unbroken time that all detectors have, earliest first."""
    stretches: list[tuple[float, float, tuple[Series, ...]]] = [(-np.inf, np.inf, ())]
    for series in by_detector:
        starts, ends = np.transpose([(s.start, s.end) for s in series])
        stretches = [
            (max(start, series[i].start), min(end, series[i].end), (*parts, series[i]))
            for start, end, parts in stretches
            for i in np.flatnonzero((starts < end) & (ends > start))
        ]
    return sorted(stretches, key=lambda stretch: (stretch[0], -stretch[1]))


def _within(spans: np.ndarray, start: float, end: float) -> list[list[float]]:
    clipped = np.clip(spans, start, end)
    return clipped[clipped[:, 0] < clipped[:, 1]].tolist()


def _read(own: tuple[float, float], lead: float, start: float, end: float) -> tuple[float, float]:
    before = max(lead, MIN_DURATION) + _SETTLING
    first = max(min(own[0] - before, (own[0] + own[1] - _CONTEXT) / 2, end - _CONTEXT), start)
    return first, min(max(own[1] + _AFTER, first + _CONTEXT), end)


def _pieces(start: float, end: float, cuts: Sequence[float]) -> Iterator[tuple[float, float]]:
    for first, last in itertools.pairwise(
        [start, *sorted({t for t in cuts if start < t < end}), end]
    ):
        count = int(np.ceil((last - first - _SLIVER) / UNIT_DURATION))
        yield from itertools.pairwise(np.linspace(first, last, count + 1).tolist())
