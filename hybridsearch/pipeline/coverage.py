"""The time that the input covers, and the reasons for which some of it is not searched."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.physics.detectors import DETECTORS
from hybridsearch.strain.segments import (
    NO_SEGMENTS,
    NamedSegments,
    difference,
    duration,
    intersection,
    shared,
    union,
    union_by_name,
)
from hybridsearch.strain.series import Series

Reasons = Mapping[str, np.ndarray]  # GPS segments (n, 2), by the reason for skipping them

# Each reason, with the words for it. Time that is skipped for several counts under the first.
REASONS = {
    "outside_range": "outside the start and end times",
    "outside_segments": "outside the given segments",
    "other_detectors": "with none of the chosen detectors",
    "one_detector": "with one detector",  # in a search for bursts alone, or of release 0.1.0
    "gap": "in gaps in the data",
    "quality": "failing CAT1",
    "injection": "with hardware injections",
    "vetoed": "vetoed",
    "out_of_lock": "with a detector dead or out of lock",
    "edge_or_too_short": "at the edges of the data or in short segments",
}
_LONG_VETO = 32.0  # s; the noise in a longer one could spoil the spectrum


@dataclass(frozen=True, eq=False)
class Coverage:
    """What the input holds, so that every second of it can be accounted for."""

    found: list[str]  # every detector in the input
    given: np.ndarray  # the GPS segments in which any of them has data
    chosen: np.ndarray  # those in which one of the chosen detectors has
    excluded: dict[str, NamedSegments]  # by chosen detector and reason: its flags and the user's
    repeated: float  # s of the chosen detectors' strain that is in more than one input

    @classmethod
    def of(
        cls, strain: Sequence[Series], chosen: Mapping[str, Sequence[Series]], excluded: Reasons
    ) -> Self:
        """Describe all the `strain`, given each chosen detector's and what the user excluded."""
        by_detector = [time_covered(own) for own in chosen.values()]
        seconds_given = sum(series.end - series.start for own in chosen.values() for series in own)
        return cls(
            found=sorted({series.detector for series in strain}),
            given=time_covered(strain),
            chosen=union(segment for own in by_detector for segment in own),
            excluded={name: with_flags(excluded, own) for name, own in chosen.items()},
            repeated=seconds_given - sum(map(duration, by_detector)),
        )

    @property
    def detectors(self) -> list[str]:
        """The chosen detectors, in the order of `DETECTORS`."""
        return [name for name in DETECTORS if name in self.excluded]

    def without_lone_time(self, strain: Sequence[Series]) -> Self:
        """Exclude the time in which only one detector of the chosen `strain` has data."""
        by_detector = (time_covered(s for s in strain if s.detector == d) for d in self.detectors)
        if not len(together := shared(by_detector)):
            raise InputError(
                "the search for bursts needs two detectors at once, and these data never have "
                "them; give a second detector's strain, or search with a bank"
            )
        alone = {"one_detector": difference(self.chosen, together)}
        return replace(self, excluded={name: own | alone for name, own in self.excluded.items()})

    def excluded_for(self, network: Sequence[str]) -> np.ndarray:
        """Return the segments in which these detectors together may have no event."""
        return unsearched(_by_reason(*(self.excluded[name] for name in network)))

    def skipped(self, searched: np.ndarray, lacking: Reasons) -> NamedSegments:
        """Return the time that was not `searched`, shared out among the `REASONS`.

        `lacking` is what was found unusable on reading. The last reason takes what is left over.
        """
        ignored = {"other_detectors": difference(self.given, self.chosen)}
        reasons = _by_reason(*self.excluded.values(), ignored, lacking)
        *explained, last = REASONS
        left, shares = difference(self.given, searched), {}
        for name in explained:
            shares[name] = intersection(left, reasons[name])
            left = difference(left, reasons[name])
        return shares | {last: left}


def time_covered(strain: Iterable[Series]) -> np.ndarray:
    """Return the GPS segments in which any of the series has samples."""
    return union((series.start, series.end) for series in strain)


def with_flags(excluded: Reasons, strain: Iterable[Series]) -> NamedSegments:
    """Return the `excluded` time and that which the series flag, with a key for every reason."""
    return _by_reason(excluded, *(series.flags for series in strain))


def unsearched(excluded: Reasons) -> np.ndarray:
    """Return the segments that are excluded for any reason."""
    return union(segment for segments in excluded.values() for segment in segments)


def unread(excluded: Reasons) -> np.ndarray:
    """Return the segments whose data may be bad, and so serve not even for the spectrum."""
    vetoes = union([*excluded["injection"], *excluded["vetoed"]])
    long_vetoes = vetoes[vetoes[:, 1] - vetoes[:, 0] > _LONG_VETO]
    bad = [*excluded["outside_segments"], *excluded["gap"], *excluded["quality"]]
    return union([*bad, *long_vetoes])


def describe(skipped: Reasons) -> str:
    """Return the seconds skipped for each reason, in words. It is empty if there are none."""
    seconds = {words: duration(skipped[name]) for name, words in REASONS.items() if name in skipped}
    return ", ".join(f"{time:,.1f} s {words}" for words, time in seconds.items() if time >= 0.05)


def _by_reason(*reasons: Reasons) -> NamedSegments:
    return dict.fromkeys(REASONS, NO_SEGMENTS) | union_by_name(reasons)
