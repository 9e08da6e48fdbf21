"""A whole search: plan the units, run them on workers, and gather the result."""

import functools
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from hybridsearch import __version__
from hybridsearch.backend.select import select_backend
from hybridsearch.bank.bank import DEFAULT_BANK, Bank, bank_path
from hybridsearch.coincidence.clustering import loudest_in_window
from hybridsearch.coincidence.eta0 import FLOOR
from hybridsearch.errors import InputError
from hybridsearch.filtering.filters import Filters
from hybridsearch.physics.waveforms import PARAMETERS
from hybridsearch.pipeline.plan import MIN_DURATION, NETWORK, Unit, plan_units
from hybridsearch.pipeline.unit import Events, Outcome, UnitResult, search_unit
from hybridsearch.significance.events import SearchResult
from hybridsearch.significance.far import MONTH, SlideCurve
from hybridsearch.strain.series import Series
from hybridsearch.strain.spans import difference, duration, union
from hybridsearch.workers import run_tasks

VAR = 0.2  # s; covers the timing error of the lightest templates
MIN_SLIDES, MAX_SLIDES = 100, 10_000
_LIBRARIES = ("numpy", "scipy", "numba", "pyfftw", "h5py")


@dataclass(frozen=True)
class Engine:
    """A bank on a device. It travels to workers, each of which prepares its filters once."""

    bank: Path
    device: str
    modified: int  # ns; a bank built again under the same name is another engine

    @classmethod
    def of(cls, bank: str | Path = DEFAULT_BANK, device: str = "auto") -> "Engine":
        path = bank_path(bank)
        return cls(path, select_backend(device).name, path.stat().st_mtime_ns)

    def search(self, unit: Unit, slides: int) -> UnitResult:
        return search_unit(_filters(self), unit, slides)


@functools.lru_cache(maxsize=1)
def _filters(engine: Engine) -> Filters:
    return Filters(Bank.read(engine.bank), select_backend(engine.device))


def search(
    strain: Sequence[Series],
    *,
    bank: str | Path = DEFAULT_BANK,
    slides: int | None = None,
    workers: int | None = None,
    device: str = "auto",
) -> SearchResult:
    """Search strain for mergers.

    Parameters
    ----------
    strain
        Any number of series, in any order. Those of detectors other than H1 and L1 are ignored.
    bank
        A bank file, or the name of a shipped bank.
    slides
        Time slides, as far as the data allow steps of 0.1 s. The default is 100, or as many more
        as make a month of background.
    workers
        Processes; by default one for each core available.
    device
        `auto`, `cpu` or `cuda`.
    """
    if slides is not None and not 0 <= slides <= MAX_SLIDES:
        raise InputError(f"cannot make {slides} slides; ask for 0 to {MAX_SLIDES:,}")
    templates, engine = Bank.read(bank), Engine.of(bank, device)
    units = plan_units(strain, lead=max(templates.duration.max(), MIN_DURATION) + 4)
    common = union(unit.search for unit in units)
    if slides is None:
        slides = min(max(MIN_SLIDES, math.ceil(MONTH / duration(common))), MAX_SLIDES)

    results = list(
        run_tasks(functools.partial(engine.search, slides=slides), units, workers, "Searching")
    )
    outcomes = [outcome for result in results for outcome in result.outcomes]
    if not outcomes:
        raise InputError(
            f"{' and '.join(NETWORK)} never both have {MIN_DURATION:.0f} s of data without a gap "
            "(NaN, infinite or constant samples); give a longer stretch"
        )
    searched = union(outcome.searched for outcome in outcomes)
    present = union(span for result in results for span in result.present)
    given = union((s.start, s.end) for s in strain if s.detector in NETWORK)
    background = _background(outcomes)
    return SearchResult(
        events=_event_columns(outcomes, templates, background),
        background=background,
        searched=searched,
        skipped={
            "one_detector": difference(given, common),
            "gap": difference(common, present),
            "edge_or_too_short": difference(present, searched),
        },
        removed={
            name: union(hole for outcome in outcomes for hole in outcome.removed[i])
            for i, name in enumerate(NETWORK)
        },
        settings={
            "detectors": list(NETWORK),
            "ignored_detectors": sorted({s.detector for s in strain} - set(NETWORK)),
            "bank": engine.bank.name,
            "bank_settings": asdict(templates.settings),
            "slides": slides,
            "floor": FLOOR,
            "device": engine.device,
        },
        versions={"hybridsearch": __version__} | {name: version(name) for name in _LIBRARIES},
    )


def _background(outcomes: list[Outcome]) -> SlideCurve:
    lengths = np.diff([outcome.searched for outcome in outcomes]).ravel()
    slides = np.array([outcome.slides for outcome in outcomes])
    return SlideCurve.from_events(
        np.concatenate([outcome.background for outcome in outcomes]),
        np.repeat(slides, [len(outcome.background) for outcome in outcomes]),
        searched=lengths[slides > 0].sum(),
        livetime=float(lengths @ slides),
    )


def _event_columns(
    outcomes: list[Outcome], bank: Bank, background: SlideCurve
) -> dict[str, np.ndarray]:
    events = Events.concatenate([outcome.events for outcome in outcomes])
    events = events[loudest_in_window(np.zeros(len(events), int), events.time, events.eta0)]
    far, is_limit = background.rate(events.eta0)
    return {
        "time": events.time,
        "stat": events.eta0,
        "var": np.full(len(events), VAR),
        "far": far,
        "far_is_limit": is_limit,
        "eta0": events.eta0,
        "template_id": events.template,
        **dict(zip(PARAMETERS, bank.binaries[events.template].T, strict=True)),
        **{f"snr_{name}": snr for name, snr in zip(NETWORK, events.snr.T, strict=True)},
        **{f"chisq_{name}": chisq for name, chisq in zip(NETWORK, events.chisq.T, strict=True)},
    }
