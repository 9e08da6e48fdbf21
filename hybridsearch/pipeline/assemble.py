"""From the units' outcomes to the result of a search. No strain is needed."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib.metadata import version

import numpy as np

from hybridsearch import __version__
from hybridsearch.bank.bank import Bank
from hybridsearch.coincidence.slides import Slides
from hybridsearch.errors import InputError
from hybridsearch.filtering.clustering import loudest_in_window
from hybridsearch.physics.detectors import DETECTORS
from hybridsearch.physics.waveforms import PARAMETERS
from hybridsearch.pipeline.coverage import Coverage
from hybridsearch.pipeline.details import estimate_columns, gather_details
from hybridsearch.pipeline.engine import Engine
from hybridsearch.pipeline.outcomes import Events, Outcome, UnitResult
from hybridsearch.pipeline.plan import MIN_DURATION
from hybridsearch.pipeline.selection import describe
from hybridsearch.ranking.model import stat_floor
from hybridsearch.significance.assess import assess
from hybridsearch.significance.events import SearchResult
from hybridsearch.significance.slid import Slid
from hybridsearch.strain.spans import contains, intersection, union

VAR = 0.2  # s; covers the timing error of the lightest templates
_LIBRARIES = ("numpy", "scipy", "numba", "pyfftw", "h5py")


def assemble(
    engine: Engine, slides: Slides, coverage: Coverage, results: Sequence[UnitResult]
) -> SearchResult:
    outcomes = [outcome for result in results for outcome in result.outcomes]
    # Units search a little beyond their ends, which may be into a veto.
    barred = {names: coverage.barred(names) for names in dict.fromkeys(o.network for o in outcomes)}
    outcomes = [
        replace(o, events=o.events[~contains(barred[o.network], o.events.time)]) for o in outcomes
    ]
    searched = union(outcome.searched for outcome in outcomes)
    skipped = coverage.skipped(searched, union(span for result in results for span in result.gaps))
    if not outcomes:
        raise InputError(
            f"nothing from GPS {coverage.given[0, 0]:.0f} to {coverage.given[-1, 1]:.0f} can be "
            f"searched ({describe(skipped)}); give or select a longer stretch, in which two "
            f"detectors both have {MIN_DURATION:.0f} s "
            "without a gap (NaN, infinite or constant samples)"
        )
    setups, unshifted = engine.setups, _unshifted(outcomes)
    floor = min(stat_floor(setup.model) for setup in setups)
    significance = assess(unshifted.time, unshifted.stat, slid_events(outcomes), floor)
    used = [name for name in DETECTORS if any(name in names for names in barred)]
    holes = {name: union(h for o in outcomes for h in o.removed.get(name, ())) for name in used}
    events = _event_columns(unshifted, [s.bank for s in setups], used, significance.columns)
    return SearchResult(
        events=events | estimate_columns(outcomes, unshifted.time, unshifted.stat),
        details=gather_details(outcomes, unshifted.time, unshifted.stat),
        background=significance.background,
        exclusive=significance.exclusive,
        networks={
            "".join(names): union(o.searched for o in outcomes if o.network == names)
            for names in barred
        },
        skipped=skipped,
        removed={name: intersection(spans, searched) for name, spans in holes.items()},
        settings={
            "detectors": used,
            "ignored_detectors": sorted(set(coverage.found) - set(used)),
            "whitened_detectors": sorted({name for o in outcomes for name in o.whitened}),
            "repeated_seconds": coverage.repeated,
            "banks": [setup.bank_file.name for setup in setups],
            "models": [setup.model_file and setup.model_file.name for setup in setups],
            "bank_settings": [asdict(setup.bank.settings) for setup in setups],
            "slides": slides.count,
            "floor": floor,
            "no_p_astro": significance.no_p_astro,
            "device": engine.device,
        },
        versions={"hybridsearch": __version__} | {name: version(name) for name in _LIBRARIES},
    )


def slid_events(outcomes: Sequence[Outcome]) -> Slid:
    parts = [(outcome.events, outcome.events.slide > 0) for outcome in outcomes]
    used = [any(name in outcome.network for outcome in outcomes) for name in DETECTORS]
    lengths = np.diff([outcome.searched for outcome in outcomes]).ravel()
    counts = np.array([outcome.slides.count for outcome in outcomes])
    return Slid(
        np.concatenate([events.stat[slid] for events, slid in parts]),
        np.concatenate([events.slides[slid] for events, slid in parts]),
        np.repeat(np.arange(len(parts)), [slid.sum() for _, slid in parts]),
        np.concatenate([events.times[slid][:, used] for events, slid in parts]),
        searched=lengths[counts > 0].sum(),
        livetime=float(lengths @ counts),
        detectors=np.average([len(outcome.network) for outcome in outcomes], weights=lengths),
    )


def _unshifted(outcomes: Sequence[Outcome]) -> Events:
    events = Events.concatenate([outcome.events[outcome.events.slide == 0] for outcome in outcomes])
    return events[loudest_in_window(events.slide, events.time, events.stat)]


def _event_columns(
    events: Events, banks: list[Bank], detectors: list[str], significance: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    offsets = np.cumsum([0, *map(len, banks)])
    binaries = np.vstack([bank.binaries for bank in banks])[offsets[events.bank] + events.template]
    each = [(name, i) for i, name in enumerate(DETECTORS) if name in detectors]
    return {
        "time": events.time,
        "stat": events.stat,
        "var": np.full(len(events), VAR),
        **significance,
        "eta0": events.eta0,
        "w_xgb": events.w_xgb,
        "bank_id": events.bank,
        "template_id": events.template,
        **dict(zip(PARAMETERS, binaries.T, strict=True)),
        **{f"snr_{name}": events.snr[:, i] for name, i in each},
        **{f"chisq_{name}": events.chisq[:, i] for name, i in each},
    }
