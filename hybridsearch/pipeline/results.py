"""What a worker returns for a chunk, and the tables into which those results are merged.

A long search has tens of thousands of results, each of dozens of small objects. So they are merged
in batches as they arrive, and only what significance and the events file need is kept.
"""

import functools
import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hybridsearch.coincidence.slides import Slides
from hybridsearch.columns import Columns
from hybridsearch.filtering.clustering import WINDOW
from hybridsearch.followup.diagnostics import Diagnostics
from hybridsearch.followup.noise import Noise, measure_noise
from hybridsearch.physics.detectors import DETECTORS
from hybridsearch.pipeline.chunks import CHUNK_DURATION
from hybridsearch.pipeline.coverage import Coverage
from hybridsearch.pipeline.shelf import shelved
from hybridsearch.stages.events import Events, Findings
from hybridsearch.stages.interface import ConditionedChunk
from hybridsearch.stages.joining import is_piece_of_chirp
from hybridsearch.strain.segments import NamedSegments, contains, duration, union_by_name
from hybridsearch.tuning import release_memory

_BATCH = 64  # chunks that are merged at a time
_MOST_SNAPSHOTS = 2_000  # events whose data are kept; 13 kB in each detector, or 23 if long
_MOST_SPECTRA = 2_000  # of each detector, but for gaps and changes of band; each takes 2 kB


@dataclass(frozen=True, eq=False)
class StretchResult:
    """What one network of detectors gave in a time with no long gap. Segments are GPS times."""

    network: tuple[str, ...]
    searched: tuple[float, float]
    slides: Slides
    findings: Findings
    noise: Noise
    removed: NamedSegments  # by detector, the loud glitches that were inpainted
    inpainted: NamedSegments  # by detector, the short gaps in the input, with their tapers
    whitened: set[str]  # the detectors whose input had been whitened already

    @classmethod
    def of(
        cls, conditioned: Sequence[ConditionedChunk], slides: Slides, findings: Findings
    ) -> Self:
        """Add to the findings what conditioning showed, from the strain that each stage had.

        The noise is measured in the widest of their bands.
        """
        data = max(conditioned, key=lambda each: (each.sample_rate, -each.strain[0].band.f_lower))
        strain = dict(zip(data.network, data.strain, strict=True))
        noise = [
            measure_noise(own, name, data.searched, data.start) for name, own in strain.items()
        ]
        removed = [
            {name: each.gps(own.holes)}
            for each in conditioned
            for name, own in zip(each.network, each.strain, strict=True)
        ]
        return cls(
            network=data.network,
            searched=data.searched,
            slides=slides,
            findings=findings,
            noise=Noise.concatenate(noise),
            removed=union_by_name(removed),
            inpainted={name: data.gps(own.gaps) for name, own in strain.items()},
            whitened={name for name, own in strain.items() if own.was_white},
        )

    @property
    def events(self) -> Events:
        return self.findings.events


@dataclass(frozen=True, eq=False)
class ChunkResult:
    """What a worker returns. A chunk has one stretch, unless reading it showed long gaps."""

    stretches: list[StretchResult]
    lacking: NamedSegments  # by reason, the time in which too few detectors had usable data
    out_of_lock: NamedSegments  # by detector, whether or not the others were searched then
    device: str  # that searched it
    no_gpu: str  # why no GPU did, if one was wanted


@dataclass(frozen=True, eq=False)
class Stretches(Columns):
    """A row for each stretch that was searched."""

    network: np.ndarray  # its detectors' names as bytes, such as H1L1
    searched: np.ndarray  # (n, 2), GPS
    slides: np.ndarray  # how many were made
    background_events: np.ndarray  # how many they hold


@dataclass(frozen=True, eq=False)
class BackgroundEvents(Columns):
    """The few columns of `Events` that are kept of the time slides, in the stretches' order."""

    eta0: np.ndarray
    w_xgb: np.ndarray
    slides: np.ndarray
    times: np.ndarray  # (n, chosen detectors)

    @property
    def stat(self) -> np.ndarray:
        return self.eta0 * self.w_xgb


@dataclass(frozen=True, eq=False)
class MergedResults:
    """The results of consecutive chunks. However they are grouped and joined, they are the same.

    The segments are those of `ChunkResult` and `StretchResult`.
    """

    chunks: int
    lacking: NamedSegments
    out_of_lock: NamedSegments
    removed: NamedSegments
    inpainted: NamedSegments
    whitened: set[str]
    devices: set[str]
    no_gpu: set[str]
    stretches: Stretches
    noise: Noise
    background: BackgroundEvents
    zero_lag: Findings
    diagnostics: Diagnostics

    @classmethod
    def of(cls, results: Iterable[ChunkResult], coverage: Coverage) -> "MergedResults":
        """Merge results that come in time order, holding only one batch of them at a time."""
        remaining, vetoed = iter(results), functools.cache(coverage.excluded_for)

        def batches() -> Iterator[MergedResults]:
            while batch := list(itertools.islice(remaining, _BATCH)):
                by_chunk = (_of_chunk(result, coverage.detectors, vetoed) for result in batch)
                yield _concatenated([part for parts in by_chunk for part in parts])

        return cls.join(batches(), coverage)

    @classmethod
    def join(cls, parts: Iterable["MergedResults"], coverage: Coverage) -> "MergedResults":
        """Return any number of parts, which are in time order, as one.

        What only the report draws is thinned as each part arrives, so it never grows large.
        """
        interval = duration(coverage.chosen) / _MOST_SPECTRA
        tables, diagnostics = [], Diagnostics()
        for part in _with_few_snapshots(parts):
            diagnostics = Diagnostics.join([diagnostics, part.diagnostics])
            noise = _with_few_spectra(part.noise, interval)
            tables.append(replace(part, noise=noise, diagnostics=Diagnostics()))
        release_memory()
        whole = _concatenated(tables)
        del tables
        release_memory()
        noise = _with_few_spectra(whole.noise, interval)
        return replace(whole, noise=noise, diagnostics=diagnostics)

    def for_assembly(self) -> Self:
        """Return a whole search's results with each zero-lag event once, in time order.

        Neighbouring chunks overlap a little, so both may have found an event. The caller should
        keep only what is returned, as its snapshots can then leave the memory.
        """
        rows = _loudest_at_each_time(self.zero_lag.events)
        zero_lag = self.zero_lag[rows[~is_piece_of_chirp(self.zero_lag)[rows]]]
        return replace(self, zero_lag=replace(zero_lag, snapshots=shelved(zero_lag.snapshots)))


_NOTHING = MergedResults(
    chunks=0,
    lacking={},
    out_of_lock={},
    removed={},
    inpainted={},
    whitened=set(),
    devices=set(),
    no_gpu=set(),
    stretches=Stretches.none(),
    noise=Noise.none(),
    background=BackgroundEvents.none(),
    zero_lag=Findings(Events.none(), {}, []),
    diagnostics=Diagnostics(),
)


def _concatenated(parts: Sequence[MergedResults]) -> MergedResults:
    searched = [part for part in parts if len(part.stretches)] or [_NOTHING]
    return MergedResults(
        chunks=sum(part.chunks for part in parts),
        lacking=union_by_name(part.lacking for part in parts),
        out_of_lock=union_by_name(part.out_of_lock for part in parts),
        removed=union_by_name(part.removed for part in parts),
        inpainted=union_by_name(part.inpainted for part in parts),
        whitened={name for part in parts for name in part.whitened},
        devices={name for part in parts for name in part.devices},
        no_gpu={reason for part in parts for reason in part.no_gpu},
        stretches=Stretches.concatenate([part.stretches for part in searched]),
        noise=Noise.concatenate([part.noise for part in searched]),
        background=BackgroundEvents.concatenate([part.background for part in searched]),
        zero_lag=Findings.concatenate([part.zero_lag for part in searched]),
        diagnostics=Diagnostics.join([part.diagnostics for part in parts]),
    )


def _of_chunk(
    result: ChunkResult, detectors: list[str], vetoed: Callable[[tuple[str, ...]], np.ndarray]
) -> Iterator[MergedResults]:
    """Yield a part for what reading a chunk showed, and then one for each of its stretches.

    A worker searches through short gaps, and a little way into any veto beside its chunk. The
    events there are dropped. `vetoed` gives the segments in which a network may have none.
    """
    yield replace(
        _NOTHING,
        chunks=1,
        lacking=result.lacking,
        out_of_lock=result.out_of_lock,
        devices={result.device},
        no_gpu={result.no_gpu},
    )
    for stretch in result.stretches:
        time = stretch.events.time
        is_dropped = contains(result.lacking["gap"], time) | contains(vetoed(stretch.network), time)
        yield _of_stretch(stretch, stretch.findings[~is_dropped], detectors)


def _of_stretch(stretch: StretchResult, findings: Findings, detectors: list[str]) -> MergedResults:
    is_zero_lag = findings.events.slide == 0
    background = findings.events[~is_zero_lag]
    is_chosen = [name in detectors for name in DETECTORS]
    # A background event's data go with it, if it was dropped or clustered with a louder one.
    kept = [own for own in findings.diagnostics.background if own.stat in background.stat]
    return replace(
        _NOTHING,
        removed=stretch.removed,
        inpainted=stretch.inpainted,
        whitened=stretch.whitened,
        stretches=Stretches(
            network=np.array(["".join(stretch.network)], "S"),
            searched=np.array([stretch.searched]),
            slides=np.array([stretch.slides.count]),
            background_events=np.array([len(background)]),
        ),
        noise=stretch.noise,
        background=BackgroundEvents(
            eta0=background.eta0,
            w_xgb=background.w_xgb,
            slides=background.slides.astype(np.int16),
            times=background.times[:, is_chosen],
        ),
        zero_lag=replace(findings[is_zero_lag], diagnostics=Diagnostics()),
        diagnostics=replace(findings.diagnostics, background=kept),
    )


def _loudest_at_each_time(events: Events) -> np.ndarray:
    """Return what `cluster_in_time` does, without the 44 MB that starting Numba would take."""
    order = np.argsort(events.time, kind="stable")
    time, stat = events.time[order], events.stat[order]
    is_beaten, lag = np.zeros(len(order), bool), 1
    while (is_near := time[lag:] - time[:-lag] <= WINDOW).any():
        later_wins = stat[lag:] > stat[:-lag]
        is_beaten[:-lag] |= is_near & later_wins
        is_beaten[lag:] |= is_near & ~later_wins
        lag += 1
    return order[~is_beaten]


def _with_few_spectra(noise: Noise, interval: float) -> Noise:
    """Return the noise with about one row for each detector in every `interval` seconds.

    A row is extended over those that continue it with the same band and calibration. It keeps its
    own spectrum and median range, so the result does not depend on how the rows were grouped.
    """
    if interval <= CHUNK_DURATION or not len(noise):
        return noise
    by_detector = np.argsort(noise.detector, kind="stable")
    rows = noise[by_detector]
    start, end = rows.span.T
    is_new = np.r_[True, (rows.detector[1:] != rows.detector[:-1]) | (start[1:] != end[:-1])]
    for shared in (start[:, None] // interval, np.isfinite(rows.asd), np.isnan(rows.range)):
        is_new[1:] |= np.any(shared[1:] != shared[:-1], axis=1)

    is_last = np.r_[is_new[1:], True]
    kept = rows[is_new]
    median_range = np.median(kept.range, axis=1, keepdims=True)
    extended = replace(
        kept,
        span=np.column_stack([start[is_new], end[is_last]]),
        range=np.where(is_last[is_new, None], kept.range, median_range),
    )
    return extended[np.argsort(by_detector[is_new])]


def _with_few_snapshots(parts: Iterable[MergedResults]) -> Iterator[MergedResults]:
    """Yield copies of the parts, in which only the loudest events of all keep their snapshots.

    A part that has been yielded still loses its snapshots to louder events in later parts.
    """
    quietest_first: list[tuple[float, int, list, int]] = []  # a heap
    age = itertools.count(0, -1)  # of two events as loud, the earlier is kept
    for part in parts:
        snapshots = list(part.zero_lag.snapshots)
        for row, stat in enumerate(part.zero_lag.events.stat.tolist()):
            if snapshots[row] is not None:
                heapq.heappush(quietest_first, (stat, next(age), snapshots, row))
        while len(quietest_first) > _MOST_SNAPSHOTS:
            _, _, holder, row = heapq.heappop(quietest_first)
            holder[row] = None
        yield replace(part, zero_lag=replace(part.zero_lag, snapshots=snapshots))
