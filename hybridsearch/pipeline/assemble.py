"""From the merged results of all the chunks to the result of the search. No strain is needed."""

from importlib.metadata import version
from typing import Any

import numpy as np

from hybridsearch import __version__
from hybridsearch.columns import concatenate_named
from hybridsearch.errors import InputError
from hybridsearch.followup.diagnostics import Diagnostics
from hybridsearch.followup.snapshots import Snapshots
from hybridsearch.physics.detectors import DETECTORS
from hybridsearch.pipeline.chunks import MIN_DURATION
from hybridsearch.pipeline.coverage import Coverage, describe
from hybridsearch.pipeline.results import BackgroundEvents, MergedResults, Stretches
from hybridsearch.significance.alone import TimeAlone
from hybridsearch.significance.assess import assess
from hybridsearch.significance.background import SlideBackground
from hybridsearch.significance.events import BackgroundSample, Details, SearchResult, rows_alone
from hybridsearch.significance.single import RankedTriggers
from hybridsearch.stages.bank import TEMPLATE_COLUMNS
from hybridsearch.stages.events import Findings
from hybridsearch.strain.segments import (
    NO_SEGMENTS,
    NamedSegments,
    contains,
    difference,
    duration,
    intersection,
    union,
)
from hybridsearch.tuning import release_memory

VAR = 0.2  # s, the challenge's `var`: an event's timing error, which the lightest templates set
_SAMPLE = 2_500  # background events that are kept for being the loudest, and as many of the rest
_LOUDEST_BACKGROUND = 10  # events whose data are kept
_FOUND_BY = np.array([b"other", b"bank", b"burst", b"bank+burst"])
_LIBRARIES = ("numpy", "scipy", "numba", "pyfftw", "h5py")


def assemble(merged: MergedResults, coverage: Coverage, settings: dict[str, Any]) -> SearchResult:
    """Give the events their significance, and account for every second of the input.

    `merged` comes from `for_assembly`. `settings` are those of `SearchPlan.settings`, to which what
    the data showed is added.
    """
    release_memory()
    filtered = union(merged.stretches.searched.tolist())
    gaps = merged.lacking.get("gap", NO_SEGMENTS)  # the short ones were filtered through
    searched = difference(filtered, gaps)
    skipped = coverage.skipped(searched, merged.lacking)
    if not len(merged.stretches):
        raise _nothing_searched(coverage, skipped)
    networks = _time_by_network(merged.stretches, gaps)
    detectors = [name for name in DETECTORS if any(name in network for network in networks)]

    zero_lag = merged.zero_lag
    events = _event_columns(zero_lag, detectors)

    # Coincident time is judged by its slides, and each detector's time alone by its own triggers.
    floor = settings["floor"]
    triggers = RankedTriggers(events["time"], events["stat"], zero_lag.events.total_mass)
    coincident_rows = np.flatnonzero(events["network_size"] > 1)
    coincident = assess(triggers[coincident_rows], _slide_background(merged, gaps), floor)
    judged, alone = [(coincident_rows, coincident.columns)], {}
    for name in (name for name in detectors if name in networks):
        rows = rows_alone(events, name)
        alone[name] = TimeAlone(triggers[rows], networks[name])
        judged.append((rows, alone[name].columns(floor)))

    no_p_astro = coincident.no_p_astro if networks.keys() - alone.keys() else None
    notes = _data_notes(merged, coverage, networks, detectors) | {"no_p_astro": no_p_astro}
    events |= _in_time_order(judged)
    diagnostics = _diagnostics(merged.diagnostics, searched, events["time"][events["confident"]])
    return SearchResult(
        events=events,
        background=coincident.background,
        exclusive=coincident.exclusive,
        alone=alone,
        networks=networks,
        skipped=skipped,
        removed={name: intersection(merged.removed[name], searched) for name in detectors},
        inpainted={name: intersection(merged.inpainted[name], filtered) for name in detectors},
        details=Details(
            merged.noise, _snapshots(zero_lag), _sample(merged.background), diagnostics
        ),
        settings=notes | settings,
        versions={"hybridsearch": __version__} | {name: version(name) for name in _LIBRARIES},
    )


def _nothing_searched(coverage: Coverage, skipped: NamedSegments) -> InputError:
    return InputError(
        f"nothing from GPS {coverage.given[0, 0]:.0f} to {coverage.given[-1, 1]:.0f} can be "
        f"searched ({describe(skipped)}); give or select a longer stretch, in which a "
        f"detector has {MIN_DURATION:.0f} s without a long gap (NaN, infinite or constant samples)"
    )


def _time_by_network(stretches: Stretches, gaps: np.ndarray) -> NamedSegments:
    """Return the segments that each network searched, by its name, such as H1L1."""
    networks = {}
    for name in dict.fromkeys(stretches.network.tolist()):
        own = stretches.searched[stretches.network == name]
        networks[name.decode()] = difference(union(own.tolist()), gaps)
    return networks


def _event_columns(zero_lag: Findings, detectors: list[str]) -> dict[str, np.ndarray]:
    """Return the columns of the events file, but for those of significance."""
    events = zero_lag.events
    columns = {
        "time": events.time,
        "stat": events.stat,
        "var": np.full(len(events), VAR),
        "network_size": np.isfinite(events.snr).sum(axis=1),
        "eta0": events.eta0,
        "w_xgb": events.w_xgb,
    }
    for index, name in enumerate(DETECTORS):
        if name in detectors:
            columns[f"snr_{name}"] = events.snr[:, index]
            columns[f"chisq_{name}"] = events.chisq[:, index]
    absent = {name: np.empty(0, dtype) for name, dtype in TEMPLATE_COLUMNS.items()}
    for name in zero_lag.parameters:
        absent.pop(name, None)
    columns |= concatenate_named([absent, {}], [0, len(events)]) | zero_lag.parameters
    if "burst_eta0" in columns:
        by_bank, by_burst = columns["template_id"] >= 0, np.isfinite(columns["burst_eta0"])
        columns["found_by"] = _FOUND_BY[by_bank + 2 * by_burst]
    return columns


def _in_time_order(judged: list[tuple[np.ndarray, dict[str, np.ndarray]]]) -> dict[str, np.ndarray]:
    """Join the columns of several sets of events, each of which comes with its rows in the file."""
    rows, tables = zip(*judged, strict=True)
    order = np.argsort(np.concatenate(rows))
    joined = concatenate_named(tables, [len(own) for own in rows])
    return {name: column[order] for name, column in joined.items()}


def _slide_background(merged: MergedResults, gaps: np.ndarray) -> SlideBackground:
    """Return the events of the slides with their livetime, which leaves out the short `gaps`."""
    stretches, events = merged.stretches, merged.background
    seconds = np.diff(stretches.searched).ravel() - _time_within(gaps, stretches.searched)
    network_size = np.strings.str_len(stretches.network) // 2
    has_slides = stretches.slides > 0
    searched = seconds[has_slides].sum()
    return SlideBackground(
        stat=events.stat,
        slides=events.slides,
        stretch=np.repeat(np.arange(len(stretches), dtype=np.int32), stretches.background_events),
        times=events.times,
        searched=searched,
        livetime=float(seconds @ stretches.slides),
        detectors=float((seconds * network_size)[has_slides].sum() / max(searched, 1)),
    )


def _time_within(segments: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return the seconds of the segments that lie between each pair of `bounds`, shape (n, 2)."""
    if not len(segments):
        return np.zeros(len(bounds))
    elapsed = np.r_[0, np.cumsum(np.diff(segments))]
    at_each_edge = elapsed.repeat(2)[1:-1]
    return np.diff(np.interp(bounds, segments.ravel(), at_each_edge)).ravel()


def _data_notes(
    merged: MergedResults, coverage: Coverage, networks: NamedSegments, detectors: list[str]
) -> dict[str, Any]:
    """Return the settings that say which data and devices were used, and what was guessed."""
    has_no_range = np.isnan(merged.noise.range[:, 0])
    uncalibrated = set(merged.noise.detector[has_no_range].astype(str).tolist())
    out_of_lock_seconds = {}
    for name in coverage.detectors:
        others = (own for network, own in networks.items() if name not in network)
        searched_without = union(segment for own in others for segment in own)
        unlocked = merged.out_of_lock.get(name, NO_SEGMENTS)
        out_of_lock_seconds[name] = duration(intersection(unlocked, searched_without))
    return {
        "detectors": detectors,
        "ignored_detectors": sorted(set(coverage.found) - set(detectors)),
        "whitened_detectors": sorted(merged.whitened),
        "unknown_units": sorted(uncalibrated - merged.whitened),
        "out_of_lock_seconds": out_of_lock_seconds,
        "repeated_seconds": coverage.repeated,
        "device": ", ".join(sorted(merged.devices)),
        "no_gpu": max(merged.no_gpu),  # one reason, if any worker had one
    }


def _snapshots(zero_lag: Findings) -> Snapshots:
    """Return the snapshots of all the events that have any, loudest first."""
    loudest_first = np.argsort(-zero_lag.events.stat, kind="stable")
    kept = [own for row in loudest_first if (own := zero_lag.snapshots[row]) is not None]
    return Snapshots.concatenate(kept or [Snapshots.none()])


def _sample(background: BackgroundEvents) -> BackgroundSample:
    """Return the loudest background events, and then an even share of the rest."""
    loudest, rest = np.split(np.argsort(-background.stat), [_SAMPLE])
    rows = np.r_[loudest, rest[:: len(rest) // _SAMPLE + 1]]
    return BackgroundSample(background.eta0[rows], background.w_xgb[rows])


def _diagnostics(merged: Diagnostics, searched: np.ndarray, confident: np.ndarray) -> Diagnostics:
    """Keep the triggers in the time searched, and the loudest of the exclusive background.

    `confident` holds the GPS times of the events that hierarchical removal took out.
    """
    triggers = merged.triggers[contains(searched, merged.triggers.time)]
    return Diagnostics(triggers, merged.apart_from(confident).background[:_LOUDEST_BACKGROUND])
