"""Each trigger against the other detector's data, unshifted and in every slide alike.

The other detector needs no trigger of its own: a tenth of the volume found has SNR below 4 there.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hybridsearch.coincidence.bayes_factor import log_bayes_factor
from hybridsearch.coincidence.eta0 import FLOOR, MIN_LOG_BAYES, eta0
from hybridsearch.coincidence.sky import Sky
from hybridsearch.coincidence.slides import Slides
from hybridsearch.columns import Columns
from hybridsearch.filtering.stream import Stream
from hybridsearch.filtering.triggers import REACH, Triggers, find_triggers
from hybridsearch.filtering.vetoes import measure_fits

_GATE = 9.0  # ln B falls at least this far short of the incoherent evidence of the best template
_BATCH = 4096  # pairs


@dataclass(frozen=True, eq=False)
class Pairs(Columns):
    """Columns of shape (n, detectors) are in the order of the streams."""

    slide: np.ndarray
    row: np.ndarray  # the best template's filter
    log_bayes: np.ndarray
    tick: np.ndarray  # (n, detectors)


@dataclass(frozen=True, eq=False)
class Candidates(Columns):
    slide: np.ndarray  # 0 if unshifted
    template: np.ndarray
    eta0: np.ndarray
    tick: np.ndarray  # (n, detectors)
    snr: np.ndarray  # (n, detectors)
    chisq: np.ndarray  # (n, detectors), per degree of freedom


def find_candidates(streams: Sequence[Stream], sky: Sky, slides: Slides) -> Candidates:
    """Every coincidence whose eta0 is above the floor, unclustered."""
    forward = _pairs(streams[0], streams[1], sky, slides, +1)
    backward = _pairs(streams[1], streams[0], sky.reversed(), slides, -1)
    pairs = Pairs.concatenate([forward, backward])
    fits = [
        measure_fits(s.matched, pairs.row, t) for s, t in zip(streams, pairs.tick.T, strict=True)
    ]
    snr, chisq, trust = (
        np.column_stack([getattr(fit, name) for fit in fits]) for name in ("snr", "chisq", "trust")
    )
    template = streams[0].matched.filters.waveform[pairs.row]
    stat = eta0(pairs.log_bayes, snr, trust)
    return Candidates(pairs.slide, template, stat, pairs.tick, snr, chisq)[stat > FLOOR]


def _pairs(own: Stream, other: Stream, sky: Sky, slides: Slides, direction: int) -> Pairs:
    """The coincidences that start from `own`'s triggers and whose B could clear the floor."""
    triggers = find_triggers(own.matched, slides.first, slides.stop)
    # A trigger that needs a louder partner is left to that partner's own trigger.
    sensitivity = own.sensitivity(triggers.rows[:, 0], triggers.tick)
    triggers = triggers[_needed_power(triggers.log_evidence, sensitivity) < triggers.snr**2]
    fits = measure_fits(own.matched, triggers.rows[:, 0], triggers.tick)
    triggers = triggers[fits.snr**2 * fits.trust > 16]

    count = len(triggers) * (slides.count + 1)
    tables = []
    for first in range(0, count + 1, _BATCH):
        index, slide = np.divmod(np.arange(first, min(first + _BATCH, count)), slides.count + 1)
        centre = slides.move(triggers.centre[index], direction * slide)
        rows, offset = triggers.rows[index, :1], (triggers.tick - triggers.centre)[index]
        sensitivity = np.column_stack(
            [
                own.sensitivity(rows[:, 0], triggers.centre[index]),
                other.sensitivity(rows[:, 0], centre),
            ]
        )
        loudest = np.abs(other.matched.snr(rows, centre + offset, sky.reach + 1)).max(axis=(1, 2))
        needed = _needed_power(
            triggers.log_evidence[index], np.sqrt(np.mean(sensitivity**2, axis=1))
        )
        passed = loudest**2 > needed
        chosen, centre = triggers[index[passed]], centre[passed]
        row, log_bayes, ticks = _combine(chosen, other, centre, sensitivity[passed], sky)
        pairs = Pairs(slide[passed], row, log_bayes, ticks[:, ::direction])
        tables.append(pairs[log_bayes > MIN_LOG_BAYES])
    return Pairs.concatenate(tables)


def _needed_power(log_evidence: np.ndarray, sensitivity: np.ndarray) -> np.ndarray:
    """The SNR² below which the other detector cannot lift a trigger over the floor."""
    return 2 * (MIN_LOG_BAYES + _GATE - log_evidence - 3 * np.log(sensitivity))


def _combine(
    triggers: Triggers, other: Stream, centre: np.ndarray, sensitivity: np.ndarray, sky: Sky
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best row, ln B, and the two ticks, of triggers against `other` about `centre`."""
    z = other.matched.snr(triggers.rows, centre, REACH + sky.reach)
    log_bayes, best = log_bayes_factor(sky, triggers.log_prior, triggers.z, z, sensitivity)
    ticks = np.column_stack([triggers.centre - REACH, centre - REACH - sky.reach]) + best[:, 1:]
    return triggers.rows[np.arange(len(best)), best[:, 0]], log_bayes, ticks
