"""Cutting the time that the detectors share into units of work."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.strain.series import Series, join

NETWORK = ("H1", "L1")
MIN_DURATION = 16.0  # s; less gives no usable spectrum
UNIT_DURATION = 1024.0  # s at most; one spectrum serves a unit, and slides stay within it
_AFTER = 8.0  # s read beyond a unit's end


@dataclass(frozen=True, eq=False)
class Unit:
    """GPS times to read from one series per detector, and among them those to search."""

    series: tuple[Series, ...]
    read: tuple[float, float]
    search: tuple[float, float]
    known: tuple[float, ...] = ()  # GPS times of known mergers, which the slides leave out


def plan_units(series: Sequence[Series], lead: float, cuts: Sequence[float] = ()) -> list[Unit]:
    """Units, in time order, that cover all common time and span none of the GPS times `cuts`.

    Each reads `lead` seconds before its own.
    """
    by_detector = [join([s for s in series if s.detector == name]) for name in NETWORK]
    if not all(by_detector):
        found = " and ".join(sorted({s.detector for s in series})) or "no strain"
        raise InputError(
            f"the input holds only {found}; give strain for both {' and '.join(NETWORK)}"
        )
    stretches = [
        (start, end, parts)
        for parts in itertools.product(*by_detector)
        if (start := max(s.start for s in parts)) < (end := min(s.end for s in parts))
    ]
    if not stretches:
        spans = (f"{s[0].detector} has {s[0].start:.0f} to {s[-1].end:.0f}" for s in by_detector)
        raise InputError(
            f"the detectors share no time ({', '.join(spans)}); give data that overlap"
        )

    units: list[Unit] = []
    for start, end, parts in sorted(stretches, key=lambda stretch: stretch[:2]):
        first = max(start, units[-1].search[1]) if units else start  # times may come at two rates
        for low, high in _pieces([first, *sorted(t for t in set(cuts) if first < t < end), end]):
            read = max(low - lead, start), min(high + _AFTER, end)
            units.append(Unit(parts, read, (low, high)))
    return units


def _pieces(edges: list[float]) -> Iterator[tuple[float, float]]:
    for first, last in itertools.pairwise(edges):
        count = int(np.ceil(max(last - first, 0) / UNIT_DURATION))
        yield from itertools.pairwise(np.linspace(first, last, count + 1).tolist())
