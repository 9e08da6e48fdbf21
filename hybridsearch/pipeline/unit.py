"""The stages in order, for one unit of work."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hybridsearch.coincidence.pairing import find_candidates
from hybridsearch.coincidence.sky import sky_dictionary
from hybridsearch.coincidence.slides import Slides
from hybridsearch.columns import Columns
from hybridsearch.conditioning.condition import EDGE, Conditioned, condition
from hybridsearch.conditioning.resample import RATE, resample
from hybridsearch.conditioning.units import in_strain
from hybridsearch.filtering.clustering import loudest_in_window
from hybridsearch.filtering.filters import Filters
from hybridsearch.filtering.gates import Gates
from hybridsearch.filtering.loud import merger_behind
from hybridsearch.filtering.stream import Stream
from hybridsearch.pipeline.plan import MIN_DURATION, Unit
from hybridsearch.ranking.features import measure_features
from hybridsearch.ranking.model import Model, stat_floor
from hybridsearch.strain.gaps import good_spans
from hybridsearch.strain.series import ArraySeries
from hybridsearch.strain.spans import intersection

_SEAM = 0.05  # s searched beyond each end, so that no merger falls between two units


@dataclass(frozen=True, eq=False)
class Events(Columns):
    """Clustered candidates, unshifted or slid."""

    slide: np.ndarray  # 0 if unshifted
    slides: np.ndarray  # how many slides of its stretch reach down to its eta0
    time: np.ndarray  # GPS time of merger in the loudest detector
    template: np.ndarray
    eta0: np.ndarray
    w_xgb: np.ndarray
    snr: np.ndarray  # (n, detectors)
    chisq: np.ndarray  # (n, detectors)
    features: np.ndarray  # (n, features), or (n, 0) unless they are wanted

    @property
    def stat(self) -> np.ndarray:
        return self.eta0 * self.w_xgb


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one gapless stretch of a unit gave."""

    searched: tuple[float, float]  # GPS
    slides: Slides
    events: Events
    removed: list[np.ndarray]  # for each detector, (n, 2) GPS times of holes


@dataclass(frozen=True, eq=False)
class UnitResult:
    present: np.ndarray  # (n, 2), GPS times at which every detector has data
    outcomes: list[Outcome]


@dataclass(frozen=True, eq=False)
class Searcher:
    filters: Filters
    model: Model | None
    gates: Gates
    slides: Slides
    keep_features: bool = False

    def search(self, unit: Unit) -> UnitResult:
        raw = [series.crop(*unit.read) for series in unit.series]
        good = (series.start + good_spans(series.samples) / series.rate for series in raw)
        present, outcomes = functools.reduce(intersection, good), []
        for start, end in present.tolist():
            searched = max(start + EDGE, unit.search[0]), min(end - EDGE, unit.search[1])
            if end - start >= MIN_DURATION and searched[0] < searched[1]:
                network = in_strain(list(self._condition(raw, start, end)))
                outcomes.append(self._search(unit, network, start, searched))
        return UnitResult(present, outcomes)

    def _condition(self, raw: list[ArraySeries], start: float, end: float) -> Iterator[Conditioned]:
        f_lower = self.filters.bank.settings.f_lower
        for series in raw:
            first = max(series.index(start), 0)
            delay = start - series.start - first / series.rate
            strain = resample(
                series.samples[first : series.index(end)], series.rate, delay, f_lower
            )
            yield condition(*strain, f_lower, functools.partial(merger_behind, self.filters))

    def _search(
        self,
        unit: Unit,
        network: list[Conditioned],
        start: float,
        searched: tuple[float, float],
    ) -> Outcome:
        span = range(
            *(2 * round((t - start) * RATE / 2) for t in np.add(searched, (-_SEAM, _SEAM)))
        )
        slides = self.slides.within(len(span), ((time - start) * RATE for time in unit.known))
        streams = [Stream(self.filters, data, self.gates) for data in network]
        sky = sky_dictionary(tuple(series.detector for series in unit.series))
        found = find_candidates(streams, sky, slides, span, self.gates.slack)
        found = found[loudest_in_window(found.slide, found.tick[:, 0] / RATE, found.eta0)]

        features, w_xgb = np.empty((len(found), 0), np.float32), np.ones(len(found))
        if self.model or self.keep_features:
            features = measure_features(found, streams, slides)
        if self.model:
            w_xgb = self.model.penalty(found.eta0, features, sum(searched) / 2)

        snr, template = np.abs(found.z), self.filters.waveform[found.row]
        tick = found.tick[np.arange(len(found)), snr.argmax(axis=1)]
        events = Events(
            slide=found.slide,
            slides=slides.reaching(found.eta0),
            time=start + tick / RATE + self.filters.bank.merger_time[template],
            template=template,
            eta0=found.eta0,
            w_xgb=w_xgb,
            snr=snr,
            chisq=found.chisq,
            features=features if self.keep_features else features[:, :0],
        )
        holes = [start + data.holes / RATE for data in network]
        return Outcome(searched, slides, events[events.stat > stat_floor(self.model)], holes)
