"""Telling loud mergers from loud glitches, before any data are removed."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hybridsearch.conditioning.condition import Conditioned, before_the_data
from hybridsearch.conditioning.transients import Transient, remove_glitches
from hybridsearch.conditioning.whitening import Whitener
from hybridsearch.filtering.chisq import DEGREES
from hybridsearch.filtering.filters import Filters
from hybridsearch.filtering.fits import measure_fits
from hybridsearch.filtering.glitch_model import TYPICAL_RATE, weigh
from hybridsearch.filtering.norms import norms_of
from hybridsearch.filtering.preselection import Preselection
from hybridsearch.filtering.single import log_occam_factor
from hybridsearch.filtering.triggers import find_triggers
from hybridsearch.strain.segments import runs, union

_LEEWAY = 0.5  # s beyond a transient at which its merger may lie
_MARGIN = 3.0  # s filtered to each side; the loud part of a short template is no longer
_LEAST_SHARE = 0.4  # of a transient's SNR, that a template must find to be worth weighing
# ln Lambda in one detector, below which even a second detector could not make it a detection.
_HOPELESS = -5.0


def merger_behind(
    by_part: Sequence[Filters], whitener: Whitener, white: np.ndarray, transient: Transient
) -> slice | None:
    """Return the samples of the merger that may explain a transient, or None if it is a glitch.

    The verdict is that of the ranking statistic, and is lenient: a glitch that is kept is still
    ranked as one, but a merger that is removed is lost.
    """
    mergers = (_merger_in_part(filters, whitener, white, transient) for filters in by_part)
    return next(filter(None, mergers), None)


def without_others_mergers(filters: Filters, data: Conditioned) -> Conditioned:
    """Return the data with every loud transient inpainted that these templates do not explain.

    Many loud glitches pass for heavy mergers, and so are kept. Each would set the long templates
    off for as long as they last.
    """
    white = data.white.copy()
    in_hole, _ = remove_glitches(white, data.whitener, functools.partial(_merger_in_part, filters))
    if not in_hole.any():
        return data
    holes = union([*data.holes, *runs(in_hole)]).astype(int)
    return replace(data, white=white, on_device=filters.backend.to_device(white), holes=holes)


def _merger_in_part(
    filters: Filters, whitener: Whitener, white: np.ndarray, transient: Transient
) -> slice | None:
    leeway, margin = filters.band.even_samples(_LEEWAY), filters.band.even_samples(_MARGIN)
    lead = filters.part.lead * filters.sample_rate if filters.part.is_long else 0
    start = transient.first - lead - margin
    excerpt = _excerpt(white, start, transient.stop + margin)
    excerpt /= np.sqrt(transient.noise)

    norms = norms_of(filters, whitener)
    searched = range(lead + margin - leeway, len(excerpt) - margin + leeway)
    missing = np.array([before_the_data(filters.band, -start)])
    matched = filters.matched_to(norms, filters.backend.to_device(excerpt), searched, missing)
    preselection = Preselection(threshold=_LEAST_SHARE * np.sqrt(transient.energy))
    triggers = find_triggers(matched, searched, preselection)
    if not len(triggers):
        return None

    best = triggers[np.argsort(triggers.snr)[-1:]]
    fit = measure_fits(matched, excerpt, best.filter_index, best.sample)
    # The chi-squared sees only part of what the template leaves, and here the whole is known.
    unexplained = transient.energy - fit.snr**2
    fit = replace(fit, chisq=np.maximum(fit.chisq, unexplained / DEGREES))
    evidence = weigh(fit, norms.shapes.bandwidth, TYPICAL_RATE)
    if evidence.log_evidence + log_occam_factor(norms, best) < _HOPELESS:
        return None

    duration = filters.part.duration[filters.template[best.filter_index[0]]]
    merger = start + int(best.sample[0])
    return slice(merger - int(duration * filters.sample_rate) - leeway, merger + leeway)


def _excerpt(series: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Return a copy of the samples from `start` up to `stop`, with zeros beyond the ends."""
    return np.pad(series[max(start, 0) : stop], (max(-start, 0), max(stop - len(series), 0)))
