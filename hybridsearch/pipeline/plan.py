"""Cutting the time that the detectors share into units of work."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.pipeline.selection import Reasons, unread, unsearched, with_flags
from hybridsearch.strain.series import Series, join
from hybridsearch.strain.spans import complement

NETWORK = ("H1", "L1")
MIN_DURATION = 16.0  # s; less gives no usable spectrum
UNIT_DURATION = 1024.0  # s at most; one spectrum serves a unit, and slides stay within it
_AFTER = 8.0  # s read beyond a unit's end
_CONTEXT = 128.0  # s that a shorter unit reads, where there are so many, for its spectrum


@dataclass(frozen=True, eq=False)
class Unit:
    """GPS times to read from one series per detector, and among them those to search."""

    series: tuple[Series, ...]
    read: tuple[float, float]
    search: tuple[float, float]
    known: tuple[float, ...] = ()  # GPS times of known mergers, which the slides leave out


def plan_units(
    series: Sequence[Series],
    lead: float,
    cuts: Sequence[float] = (),
    excluded: Reasons | None = None,
) -> list[Unit]:
    """Units, in time order, that span none of the GPS times `cuts`.

    They cover the common time that is neither `excluded` nor flagged. Each reads at least `lead`
    seconds before its own, where the data there are sound.
    """
    excluded = with_flags(excluded or {}, (s for s in series if s.detector in NETWORK))
    sound, wanted = complement(unread(excluded)), complement(unsearched(excluded))
    units: list[Unit] = []
    for start, end, parts in _stretches(series):
        for readable in _within(sound, start, end):
            done = units[-1].search[1] if units else start  # times may come at two rates
            for first, last in _within(wanted, max(readable[0], done), readable[1]):
                edges = [first, *sorted(t for t in set(cuts) if first < t < last), last]
                units += [Unit(parts, _read(own, lead, readable), own) for own in _pieces(edges)]
    return units


def _stretches(series: Sequence[Series]) -> list[tuple[float, float, tuple[Series, ...]]]:
    """The start, end and series of each unbroken time that all detectors have, earliest first."""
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
    return sorted(stretches, key=lambda stretch: (stretch[0], -stretch[1]))


def _within(spans: np.ndarray, start: float, end: float) -> list[list[float]]:
    clipped = np.clip(spans, start, end)
    return clipped[clipped[:, 0] < clipped[:, 1]].tolist()


def _read(own: tuple[float, float], lead: float, readable: list[float]) -> tuple[float, float]:
    start, end = readable
    first = max(min(own[0] - lead, (own[0] + own[1] - _CONTEXT) / 2, end - _CONTEXT), start)
    return first, min(max(own[1] + _AFTER, first + _CONTEXT), end)


def _pieces(edges: list[float]) -> Iterator[tuple[float, float]]:
    for first, last in itertools.pairwise(edges):
        count = int(np.ceil(max(last - first, 0) / UNIT_DURATION))
        yield from itertools.pairwise(np.linspace(first, last, count + 1).tolist())
