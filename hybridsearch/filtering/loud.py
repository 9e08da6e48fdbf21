"""Telling loud mergers from loud glitches, before any data are removed."""

import numpy as np

from hybridsearch.conditioning.resample import RATE
from hybridsearch.conditioning.transients import Transient
from hybridsearch.conditioning.whitening import Whitener
from hybridsearch.filtering.filters import Filters
from hybridsearch.filtering.gates import Gates
from hybridsearch.filtering.matched_filter import MatchedFilter
from hybridsearch.filtering.norms import norms_of
from hybridsearch.filtering.triggers import find_triggers
from hybridsearch.filtering.vetoes import measure_fits

_SLACK = RATE // 2  # ticks beyond a transient at which its merger may lie
_MARGIN = 3 * RATE  # to each side; the loud part of even the lightest merger is no longer


def merger_behind(
    filters: Filters, whitener: Whitener, white: np.ndarray, transient: Transient
) -> slice | None:
    """The samples of the merger that explains a transient, or None if it is a glitch.

    The test is lenient: a glitch that is kept still faces the vetoes, but a merger removed is lost.
    """
    start = transient.first - _MARGIN
    piece = white[max(start, 0) : transient.stop + _MARGIN]
    piece = np.pad(piece, (max(-start, 0), max(transient.stop + _MARGIN - len(white), 0)))
    piece /= np.sqrt(transient.noise)
    matched = MatchedFilter(norms_of(filters, whitener), filters.backend.to_device(piece))
    span = transient.first - start - _SLACK, transient.stop - start + _SLACK
    triggers = find_triggers(matched, *span, Gates(0.4 * np.sqrt(transient.energy)))
    if not len(triggers):
        return None
    best = triggers[np.argsort(triggers.snr)[-1:]]
    fit = measure_fits(matched, best.row, best.tick)
    as_merger, as_glitch = np.r_[fit.snr, fit.glitch_snr] ** 2 / transient.energy
    # Strong precession spoils a chirp's fit, but no glitch shape comes near it. Very heavy mergers
    # of unequal masses can resemble a glitch more than any template.
    chirps = as_merger > max(0.3, 1.8 * as_glitch)
    fits = as_merger > max(0.5, as_glitch) or (as_merger > 0.73 and as_glitch < 0.94)
    if not (chirps or (fits and fit.trust[0])):
        return None
    duration = filters.bank.duration[filters.waveform[best.row[0]]]
    merger = start + int(best.tick[0])
    return slice(merger - int(duration * RATE) - _SLACK, merger + _SLACK)
