"""The stages in order, for one unit of work."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from hybridsearch.coincidence.clustering import loudest_in_window
from hybridsearch.coincidence.pairing import Candidates, find_candidates
from hybridsearch.coincidence.sky import sky_dictionary
from hybridsearch.coincidence.slides import Slides
from hybridsearch.columns import Columns
from hybridsearch.conditioning.condition import EDGE
from hybridsearch.conditioning.resample import RATE, resample
from hybridsearch.filtering.filters import Filters
from hybridsearch.filtering.stream import Stream
from hybridsearch.pipeline.plan import MIN_DURATION, Unit
from hybridsearch.strain.gaps import good_spans
from hybridsearch.strain.spans import intersection

_SEAM = 0.05  # s searched beyond each end, so that no merger falls between two units


@dataclass(frozen=True, eq=False)
class Events(Columns):
    """Unshifted candidates."""

    time: np.ndarray  # GPS time of merger in the loudest detector
    template: np.ndarray
    eta0: np.ndarray
    snr: np.ndarray  # (n, detectors)
    chisq: np.ndarray  # (n, detectors)


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one gapless stretch of a unit gave."""

    searched: tuple[float, float]  # GPS
    events: Events
    slides: int
    background: np.ndarray  # the statistic of each slid event
    removed: list[np.ndarray]  # for each detector, (n, 2) GPS times of holes


@dataclass(frozen=True, eq=False)
class UnitResult:
    present: np.ndarray  # (n, 2), GPS times at which every detector has data
    outcomes: list[Outcome] = field(default_factory=list)


def search_unit(filters: Filters, unit: Unit, slides: int) -> UnitResult:
    firsts = [max(series.index(unit.read[0]), 0) for series in unit.series]
    stops = [min(series.index(unit.read[1]), series.length) for series in unit.series]
    if any(stop <= first for first, stop in zip(firsts, stops, strict=True)):
        return UnitResult(np.empty((0, 2)))
    raw = [s.read(first, stop) for s, first, stop in zip(unit.series, firsts, stops, strict=True)]
    good = (
        series.start + (first + good_spans(samples)) / series.rate
        for series, first, samples in zip(unit.series, firsts, raw, strict=True)
    )
    result = UnitResult(functools.reduce(intersection, good))
    for start, end in result.present.tolist():
        searched = max(start + EDGE, unit.search[0]), min(end - EDGE, unit.search[1])
        if end - start >= MIN_DURATION and searched[0] < searched[1]:
            streams = list(_streams(filters, unit, raw, firsts, start, end))
            result.outcomes.append(_search(filters, unit, streams, start, searched, slides))
    return result


def _streams(
    filters: Filters, unit: Unit, raw: list[np.ndarray], firsts: list[int], start: float, end: float
) -> Iterator[Stream]:
    for series, samples, first in zip(unit.series, raw, firsts, strict=True):
        low = max(series.index(start), first)
        delay = start - series.start - low / series.rate
        piece = samples[low - first : series.index(end) - first]
        yield Stream(filters, *resample(piece, series.rate, delay, filters.bank.settings.f_lower))


def _search(
    filters: Filters,
    unit: Unit,
    streams: list[Stream],
    start: float,
    searched: tuple[float, float],
    count: int,
) -> Outcome:
    first, stop = (2 * round((t - start) * RATE / 2) for t in np.add(searched, (-_SEAM, _SEAM)))
    slides = Slides.at_most(count, first, stop)
    sky = sky_dictionary(tuple(series.detector for series in unit.series))
    found = find_candidates(streams, sky, slides)
    found = found[loudest_in_window(found.slide, found.tick[:, 0] / RATE, found.eta0)]
    return Outcome(
        searched,
        _events(found[found.slide == 0], filters, start),
        slides.count,
        found.eta0[found.slide > 0],
        [start + stream.data.holes / RATE for stream in streams],
    )


def _events(found: Candidates, filters: Filters, start: float) -> Events:
    tick = found.tick[np.arange(len(found)), found.snr.argmax(axis=1)]
    time = start + tick / RATE + filters.bank.merger_time[found.template]
    return Events(time, found.template, found.eta0, found.snr, found.chisq)
