"""The time that is left out of a search, and why."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.physics.detectors import DETECTORS
from hybridsearch.strain.series import Series
from hybridsearch.strain.spans import complement, difference, duration, intersection, shared, union

Spans = Iterable[Sequence[float]]
Reasons = Mapping[str, np.ndarray]  # GPS spans (n, 2), by the reason for skipping them

# Time that is skipped for several reasons counts under the first.
REASONS = {
    "outside_range": "outside the start and end",
    "outside_segments": "outside the segments",
    "one_detector": "with one detector",
    "gap": "in gaps",
    "quality": "failing CAT1",
    "injection": "with hardware injections",
    "vetoed": "vetoed",
    "edge_or_too_short": "at edges or in short stretches",
}
_LONG_VETO = 32.0  # s; the noise in a longer one could spoil the spectrum


def choose_detectors(
    strain: Sequence[Series], wanted: Sequence[str] | None
) -> dict[str, list[Series]]:
    """The series of each detector to use, in the order of `DETECTORS`."""
    found = sorted({series.detector for series in strain})
    holds = f"the input holds {'only ' + ' and '.join(found) if found else 'no strain'}"
    for name in wanted or ():
        if name not in DETECTORS:
            raise InputError(f"cannot search {name}; choose among {', '.join(DETECTORS)}")
        if name not in found:
            raise InputError(f"{holds}; give strain for {name}, or leave it out of --detectors")
    names = [name for name in DETECTORS if name in (found if wanted is None else wanted)]
    if len(names) < 2:
        cause = holds if wanted is None else "one detector is not searched alone"
        raise InputError(f"{cause}; give two or more of {', '.join(DETECTORS)}")
    network = {name: [series for series in strain if series.detector == name] for name in names}
    covered = {name: union((s.start, s.end) for s in own) for name, own in network.items()}
    if not len(shared(covered.values())):
        spans = (
            f"{name} has {min(s.start for s in own):.0f} to {max(s.end for s in own):.0f}"
            for name, own in network.items()
        )
        raise InputError(
            f"the detectors share no time ({', '.join(spans)}); give data that overlap"
        )
    return network


def unwanted(
    start: float | None, end: float | None, segments: Spans | None, vetoes: Spans
) -> dict[str, np.ndarray]:
    """What the user leaves out."""
    first, last = -math.inf if start is None else start, math.inf if end is None else end
    if not first < last:
        raise InputError(f"cannot search from {first:.15g} to {last:.15g}; give a later end")
    wanted = [(-math.inf, math.inf)] if segments is None else segments
    return {
        "outside_range": union(complement(np.array([[first, last]]))),
        "outside_segments": union(complement(_checked(wanted))),
        "vetoed": _checked(vetoes),
    }


def _checked(spans: Spans) -> np.ndarray:
    pairs = list(spans)
    if not all(np.shape(pair) == (2,) and pair[0] <= pair[1] for pair in pairs):
        raise InputError("segments and vetoes are pairs; give a GPS start and then a later end")
    return union(pairs)


def merged(*reasons: Reasons) -> dict[str, np.ndarray]:
    """All the spans for each of `REASONS`."""
    return {
        name: union(span for given in reasons for span in given.get(name, ())) for name in REASONS
    }


def with_flags(excluded: Reasons, strain: Iterable[Series]) -> dict[str, np.ndarray]:
    return merged(excluded, *(series.flags for series in strain))


def unsearched(excluded: Reasons) -> np.ndarray:
    return union(span for spans in excluded.values() for span in spans)


def unread(excluded: Reasons) -> np.ndarray:
    """The spans whose data may be bad, and so serve for nothing, not even the spectrum."""
    vetoes = union([*excluded["injection"], *excluded["vetoed"]])
    long = vetoes[vetoes[:, 1] - vetoes[:, 0] > _LONG_VETO]
    return union([*excluded["outside_segments"], *excluded["gap"], *excluded["quality"], *long])


def account(skipped: np.ndarray, reasons: Reasons) -> dict[str, np.ndarray]:
    """The `skipped` spans shared out among `REASONS`. The last takes what no other explains."""
    *explained, last = REASONS
    shares = {}
    for name in explained:
        shares[name] = intersection(skipped, reasons[name])
        skipped = difference(skipped, reasons[name])
    return shares | {last: skipped}


def describe(skipped: Reasons) -> str:
    """An account in words; empty if nothing was skipped."""
    seconds = {name: duration(skipped[name]) for name in REASONS if name in skipped}
    return ", ".join(f"{s:,.1f} s {REASONS[name]}" for name, s in seconds.items() if s >= 0.05)
