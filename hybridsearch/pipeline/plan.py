"""Cutting the time that the detectors share into units of work."""

import itertools
from collections.abc import Sequence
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


def plan_units(series: Sequence[Series], lead: float) -> list[Unit]:
    """Units, in time order, that cover all common time; each reads `lead` seconds before its own."""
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
        count = int(np.ceil(max(end - first, 0) / UNIT_DURATION))
        for low, high in itertools.pairwise(np.linspace(first, end, count + 1).tolist()):
            units.append(
                Unit(parts, (max(low - lead, start), min(high + _AFTER, end)), (low, high))
            )
    return units
