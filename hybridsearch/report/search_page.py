"""What the page on a search shows, with its box open or closed."""

from typing import Any

import numpy as np
from tqdm import tqdm

from hybridsearch.files import FileName
from hybridsearch.followup.diagnostics import BackgroundSnapshots
from hybridsearch.pipeline.coverage import REASONS
from hybridsearch.report import data, sky_map
from hybridsearch.report.background import plot_counts, plot_ranking, plot_rates
from hybridsearch.report.candidate import plot_candidate, plot_snapshots
from hybridsearch.report.closed_box import closed_box
from hybridsearch.report.coinc import source_classes
from hybridsearch.report.events import catalog_notes, search_notes
from hybridsearch.report.render import embedded, render
from hybridsearch.report.significance import no_p_astro
from hybridsearch.report.table import cells
from hybridsearch.report.triggers import plot_triggers
from hybridsearch.significance.catalog import cross_match
from hybridsearch.significance.events import SearchResult
from hybridsearch.significance.far import YEAR
from hybridsearch.strain.segments import duration

_MOST_ROWS, _MOST_DRAWN, _BACKGROUND_DRAWN = 500, 30, 3


def search_page(
    result: SearchResult,
    source: str,
    loudest: int | None,
    sky_maps: bool,
    catalog: FileName | None = None,
) -> str:
    """Return the page, with the data of the `loudest` candidates or of those that stand out."""
    match = cross_match(result, catalog) if catalog else None
    order = np.argsort(-result.events["stat"], kind="stable")
    drawn = _outstanding(result) if loudest is None else result.loud[:loudest]
    listed = np.isin(order, drawn) | (np.arange(len(order)) < _MOST_ROWS)
    images = {i: embedded(plot_candidate(result, i)) for i in _progress(drawn, "Drawing")}
    reconstructions = {
        i: embedded(plot_snapshots(burst, result.f_lower))
        for i in np.intersect1d(drawn, result.loud_with_template)
        if len(burst := result.reconstruction(i))
    }
    can_locate = sky_map.is_available()
    maps = _sky_maps(result, drawn) if sky_maps and can_locate else {}

    def row(rank: int, index: int) -> dict[str, Any]:
        event = result.event(index) | (match.row(index) if match else {})
        return {
            "rank": rank + 1,
            "event": event,
            "cells": cells(event, result.settings["detectors"]),
            "classes": source_classes(event),
            "image": images.get(index),
            "reconstruction": reconstructions.get(index),
            "is_long": index in images and result.snapshots(index).is_long,
            "sky_map": maps.get(index),
        }

    return render(
        "open_box.html",
        source=source,
        count=len(order),
        rows=list(map(row, np.flatnonzero(listed), order[listed])),
        can_locate=can_locate,
        catalog_notes=catalog_notes(result, match) if match else [],
        notes=search_notes(result),
        no_p_astro=no_p_astro(result),
        counts=embedded(plot_counts(result)),
        ranking=embedded(plot_ranking(result)),
        **_background_and_data(result, loudest, drawn),
    )


def closed_box_page(result: SearchResult, source: str, loudest: int | None) -> str:
    """Return the page without the candidates, and with the `loudest` background events drawn."""
    closed = closed_box(result)
    return render(
        "closed_box.html",
        source=source,
        rates=embedded(plot_rates(closed.exclusive)) if len(closed.exclusive.stat) else None,
        **_background_and_data(closed, loudest, np.empty(0, int)),
    )


def _outstanding(result: SearchResult) -> np.ndarray:
    """Return the loudest event, and those that noise is not expected to match once."""
    events, loud = result.events, result.loud
    rare = (events["far_exclusive"] * result.livetime < 1) | events["far_exclusive_is_limit"]
    return loud[rare[loud] | (np.arange(len(loud)) == 0)][:_MOST_DRAWN]


def _sky_maps(result: SearchResult, rows: np.ndarray) -> dict[int, str]:
    with_template = rows[np.isin(rows, result.loud_with_template)]
    slow = _progress(with_template, "Sky maps (--no-sky-maps skips them)")
    return {index: embedded(sky_map.plot_sky_map(result, index)) for index in slow}


def _progress(rows: np.ndarray, label: str) -> tqdm:
    return tqdm(rows, label, leave=False, delay=2)


def _background_and_data(
    result: SearchResult, loudest: int | None, drawn: np.ndarray
) -> dict[str, Any]:
    """Return the values for search.html, which is the part that both boxes share."""
    times = {f"Searched with {name}": duration(own) for name, own in result.networks.items()}
    times |= {
        f"Skipped, {words}": duration(result.skipped[reason])
        for reason, words in REASONS.items()
        if reason in result.skipped
    }
    ranges = {
        name: data.typical(noise, np.median(noise.range, axis=1))
        for name, noise in data.calibrated(result).items()
    }
    diagnostics = result.details.diagnostics
    most_drawn = _BACKGROUND_DRAWN if loudest is None else loudest
    return {
        "result": result,
        "times": {name: seconds for name, seconds in times.items() if seconds},
        "ranges": ranges,
        "spectra": embedded(data.plot_spectra(result)),
        "timeline": embedded(data.plot_timeline(result)),
        "triggers": embedded(plot_triggers(result, drawn)) if len(diagnostics.triggers) else None,
        "background": [
            _background_row(result, event, is_drawn=rank < most_drawn)
            for rank, event in enumerate(diagnostics.background)
        ],
    }


def _background_row(
    result: SearchResult, event: BackgroundSnapshots, is_drawn: bool
) -> dict[str, Any]:
    (far,), _ = result.exclusive.rate(np.array([event.stat]))
    snr = np.abs(event.snr[np.arange(len(event)), event.peak])
    triggers = zip(event.time, snr, event.chisq, strict=True)
    return {
        "event": event,
        "far_per_year": far * YEAR,
        "triggers": dict(zip(event.detector.astype(str), triggers, strict=True)),
        "image": embedded(plot_snapshots(event, result.f_lower)) if is_drawn else None,
    }
