"""A whole search: plan the units, run them on workers, and gather the result."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from hybridsearch import __version__
from hybridsearch.bank.bank import DEFAULT_BANK, Bank
from hybridsearch.coincidence.slides import Slides
from hybridsearch.errors import InputError
from hybridsearch.filtering.clustering import loudest_in_window
from hybridsearch.physics.waveforms import PARAMETERS
from hybridsearch.pipeline import selection
from hybridsearch.pipeline.engine import Engine
from hybridsearch.pipeline.plan import MIN_DURATION, NETWORK, Unit
from hybridsearch.pipeline.unit import Events, Outcome
from hybridsearch.ranking.model import stat_floor
from hybridsearch.significance.events import SearchResult
from hybridsearch.significance.far import SlideCurve
from hybridsearch.strain.gaps import good_spans
from hybridsearch.strain.series import Series
from hybridsearch.strain.spans import contains, difference, duration, intersection, union

VAR = 0.2  # s; covers the timing error of the lightest templates
MIN_SLIDES, MAX_SLIDES = 100, 10_000
_SLID_TIME = 300_000  # s of background that short data get by default, if they have room
_FULL_SLIDES, _FULL_TIME = 3, 60_000  # the least that reach the floor, in number and in s
_LIBRARIES = ("numpy", "scipy", "numba", "pyfftw", "h5py")


def search(
    strain: Sequence[Series],
    *,
    start: float | None = None,
    end: float | None = None,
    segments: selection.Spans | None = None,
    vetoes: selection.Spans = (),
    bank: str | Path = DEFAULT_BANK,
    model: str | Path | None = "auto",
    slides: int | None = None,
    workers: int | None = None,
    device: str = "auto",
) -> SearchResult:
    """Search strain for mergers.

    Parameters
    ----------
    strain
        Any number of series, in any order. Those of detectors other than H1 and L1 are ignored.
    start, end
        The GPS times between which to search. The data around them still serve for the spectrum.
    segments
        GPS (start, end) pairs outside which the data are not used at all.
    vetoes
        GPS (start, end) pairs that hold no events, slid or not, and count as no livetime.
    bank
        A bank file, or the name of a shipped bank.
    model
        A model file, or None to rank by eta0. `auto` is the shipped model if it fits the bank.
    slides
        Time slides, as far as the data allow steps of 0.1 s. The default is 100, or as many more
        as make 300,000 s of background.
    workers
        Processes; by default one for each core available.
    device
        `auto`, `cpu` or `cuda`.
    """
    if slides is not None and not 0 <= slides <= MAX_SLIDES:
        raise InputError(f"cannot make {slides} slides; ask for 0 to {MAX_SLIDES:,}")
    network = [series for series in strain if series.detector in NETWORK]
    excluded = selection.unwanted(start, end, segments, vetoes)
    engine = Engine.of(bank, model, device)
    units = engine.plan(strain, excluded=excluded)
    _refuse_copies(units)
    planned = union(unit.search for unit in units)
    plan = plan_slides(max(duration(planned), 1), slides)
    results = list(engine.run(units, plan, workers))

    # Units search a little beyond their ends, which may be into a veto.
    excluded = selection.with_flags(excluded, network)
    barred = selection.unsearched(excluded)
    outcomes = [
        replace(outcome, events=outcome.events[~contains(barred, outcome.events.time)])
        for result in results
        for outcome in result.outcomes
    ]
    searched = union(outcome.searched for outcome in outcomes)
    given = union((s.start, s.end) for s in strain)
    covered = [union((s.start, s.end) for s in network if s.detector == name) for name in NETWORK]
    lacking = {
        "one_detector": difference(given, functools.reduce(intersection, covered)),
        "gap": difference(planned, union(span for result in results for span in result.present)),
    }
    skipped = selection.account(difference(given, searched), selection.merged(excluded, lacking))
    if not outcomes:
        raise InputError(
            f"nothing from GPS {given[0, 0]:.0f} to {given[-1, 1]:.0f} can be searched "
            f"({selection.describe(skipped)}); give or select a longer stretch, in which "
            f"{' and '.join(NETWORK)} both have {MIN_DURATION:.0f} s "
            "without a gap (NaN, infinite or constant samples)"
        )
    background = slide_curve(outcomes)
    return SearchResult(
        events=_event_columns(outcomes, engine.bank, background),
        background=background,
        searched=searched,
        skipped=skipped,
        removed={
            name: intersection(union(hole for o in outcomes for hole in o.removed[i]), searched)
            for i, name in enumerate(NETWORK)
        },
        settings={
            "detectors": list(NETWORK),
            "ignored_detectors": sorted({s.detector for s in strain} - set(NETWORK)),
            "repeated_seconds": sum(s.end - s.start for s in network) - sum(map(duration, covered)),
            "bank": engine.bank_file.name,
            "model": engine.model_file and engine.model_file.name,
            "bank_settings": asdict(engine.bank.settings),
            "slides": plan.count,
            "floor": stat_floor(engine.model),
            "device": engine.device,
        },
        versions={"hybridsearch": __version__} | {name: version(name) for name in _LIBRARIES},
    )


def _refuse_copies(units: Sequence[Unit]) -> None:
    """Compare the detectors in the first second tried that holds data."""
    tries = ((u, time) for u in units for time in np.linspace(*u.read, 8, endpoint=False).tolist())
    for unit, time in tries:
        seconds = [series.crop(time, time + 1) for series in unit.series]
        if all(duration(good_spans(s.samples)) > s.rate / 2 for s in seconds):
            for a, b in itertools.combinations(seconds, 2):
                if np.array_equal(a.samples, b.samples, equal_nan=True):
                    raise InputError(
                        f"{a.detector} and {b.detector} have the same samples at GPS "
                        f"{time:.0f}; give each detector its own strain"
                    )
            return


def plan_slides(seconds: float, count: int | None = None) -> Slides:
    """The slides for that much data."""
    if count is None:
        count = min(max(MIN_SLIDES, math.ceil(_SLID_TIME / seconds)), MAX_SLIDES)
    return Slides(count, max(_FULL_SLIDES, math.ceil(_FULL_TIME / seconds)))


def slide_curve(outcomes: Sequence[Outcome]) -> SlideCurve:
    parts = [outcome.events[outcome.events.slide > 0] for outcome in outcomes]
    slid, unit = (
        Events.concatenate(parts),
        np.repeat(np.arange(len(parts)), [len(p) for p in parts]),
    )
    lengths = np.diff([outcome.searched for outcome in outcomes]).ravel()
    counts = np.array([outcome.slides.count for outcome in outcomes])
    return SlideCurve.from_events(
        slid.stat, slid.slides, unit, lengths[counts > 0].sum(), float(lengths @ counts)
    )


def _event_columns(
    outcomes: list[Outcome], bank: Bank, background: SlideCurve
) -> dict[str, np.ndarray]:
    events = Events.concatenate([outcome.events[outcome.events.slide == 0] for outcome in outcomes])
    events = events[loudest_in_window(events.slide, events.time, events.stat)]
    far, is_limit = background.rate(events.stat)
    return {
        "time": events.time,
        "stat": events.stat,
        "var": np.full(len(events), VAR),
        "far": far,
        "far_is_limit": is_limit,
        "eta0": events.eta0,
        "w_xgb": events.w_xgb,
        "template_id": events.template,
        **dict(zip(PARAMETERS, bank.binaries[events.template].T, strict=True)),
        **{f"snr_{name}": snr for name, snr in zip(NETWORK, events.snr.T, strict=True)},
        **{f"chisq_{name}": chisq for name, chisq in zip(NETWORK, events.chisq.T, strict=True)},
    }
