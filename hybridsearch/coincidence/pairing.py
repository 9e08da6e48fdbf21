"""Each trigger against the other detector's data, unshifted and in every slide alike.

The other detector needs no trigger of its own: a tenth of the volume found has SNR below 4 there.
Cheap ceilings on ln B dismiss most pairs. ln B is then held to those ceilings, so that a pair
dismissed could not have reached its slide's floor, and all slides measure the same statistic.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hybridsearch.coincidence.bayes_factor import log_bayes_factor
from hybridsearch.coincidence.eta0 import coherent_snr, eta0
from hybridsearch.coincidence.sky import Sky
from hybridsearch.coincidence.slides import Slides
from hybridsearch.columns import Columns
from hybridsearch.filtering.stream import Stream
from hybridsearch.filtering.triggers import REACH, Triggers
from hybridsearch.filtering.vetoes import measure_fits

_SHORTFALL = 10.5  # ln B is further than this below the incoherent evidence for 19 pairs in 20
_RARE = 7.0  # ln B of about 100 noise events a month
_BATCH = 2048  # pairs


@dataclass(frozen=True, eq=False)
class Pairs(Columns):
    """Columns of shape (n, detectors) are in the order of the streams."""

    slide: np.ndarray  # 0 if unshifted
    row: np.ndarray  # the best template's filter
    log_bayes: np.ndarray
    tick: np.ndarray  # (n, detectors)
    delay: np.ndarray  # ticks by which the second detector is later, once slid


@dataclass(frozen=True, eq=False)
class Candidates(Pairs):
    eta0: np.ndarray
    z: np.ndarray  # (n, detectors), the complex SNR at its peak
    chisq: np.ndarray  # (n, detectors), per degree of freedom
    glitch_snr: np.ndarray  # (n, detectors)


def find_candidates(streams: Sequence[Stream], sky: Sky, slides: Slides, span: range) -> Candidates:
    """Every coincidence in a span of ticks whose eta0 is above its slide's floor, unclustered."""
    forward = _pairs(streams[0], streams[1], sky, slides, span, +1)
    backward = _pairs(streams[1], streams[0], sky.reversed(), slides, span, -1)
    pairs = Pairs.concatenate([forward, backward])
    fits = [
        measure_fits(s.matched, pairs.row, t) for s, t in zip(streams, pairs.tick.T, strict=True)
    ]
    z, chisq, glitch_snr, trust = (
        np.column_stack([getattr(fit, name) for fit in fits])
        for name in ("z", "chisq", "glitch_snr", "trust")
    )
    stat = eta0(pairs.log_bayes, np.abs(z), trust)
    found = Candidates(**vars(pairs), eta0=stat, z=z, chisq=chisq, glitch_snr=glitch_snr)
    return found[found.slide <= slides.reaching(stat)]


def _pairs(
    own: Stream, other: Stream, sky: Sky, slides: Slides, span: range, direction: int
) -> Pairs:
    """The coincidences that start from `own`'s triggers and whose B clears their slide's floor."""
    triggers = own.triggers[(own.triggers.centre >= span.start) & (own.triggers.centre < span.stop)]
    rows = triggers.rows[:, 0]
    own_sensitivity = own.sensitivity(rows, triggers.tick)
    volume = ((own_sensitivity**2 + other.sensitivity(rows) ** 2) / 2) ** 1.5
    alone = triggers.log_evidence + np.log(volume) - _SHORTFALL
    ceiling = alone + _loudest_partner(triggers) / 2
    counts = slides.reaching(coherent_snr(_relaxed(ceiling))) + 1
    counts = np.where(slides.clear(triggers.tick), counts, np.minimum(counts, 1))
    ends, tables = np.cumsum(counts), []
    for first in range(0, counts.sum() + 1, _BATCH):
        numbers = np.arange(first, min(first + _BATCH, counts.sum()))
        index = np.searchsorted(ends, numbers, "right")
        slide = numbers - (ends - counts)[index]
        centre = slides.move(triggers.centre[index], direction * slide, span)
        beside = centre + (triggers.tick - triggers.centre)[index]
        partner = np.abs(other.matched.snr(rows[index, None], beside, sky.reach + 1)).max(
            axis=(1, 2)
        )
        limit = _relaxed(np.minimum(alone[index] + partner**2 / 2, ceiling[index]))
        passed = slide <= slides.reaching(coherent_snr(limit))
        passed[passed] = (slide[passed] == 0) | slides.clear(beside[passed])

        index, slide, centre, limit = (column[passed] for column in (index, slide, centre, limit))
        sensitivity = np.column_stack(
            [own_sensitivity[index], other.sensitivity(rows[index], centre)]
        )
        row, log_bayes, ticks = _combine(triggers[index], other, centre, sensitivity, sky)
        delay = direction * (ticks[:, 1] - ticks[:, 0] - centre + triggers.centre[index])
        pairs = Pairs(slide, row, np.minimum(log_bayes, limit), ticks[:, ::direction], delay)
        tables.append(pairs[slide <= slides.reaching(coherent_snr(pairs.log_bayes))])
    return Pairs.concatenate(tables)


def _relaxed(ceiling: np.ndarray) -> np.ndarray:
    """A ceiling that soon stops binding where pairs are too rare for their cost to matter."""
    return ceiling + 1.5 * np.maximum(ceiling - _RARE, 0)


def _loudest_partner(triggers: Triggers) -> np.ndarray:
    """The SNR² beyond which a partner is left to its own trigger.

    It may be a little below the trigger's own, as such pairs seldom reach their ceiling. The
    coarse pass is less sure to find that where the prior is low, so there the two overlap more.
    """
    power = triggers.snr.astype(float) ** 2
    return power + np.clip(power / 2 - triggers.log_evidence - 8, -2, 6)


def _combine(
    triggers: Triggers, other: Stream, centre: np.ndarray, sensitivity: np.ndarray, sky: Sky
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best row, ln B, and the two ticks, of triggers against `other` about `centre`."""
    z = other.matched.snr(triggers.rows, centre, REACH + sky.reach)
    log_bayes, best = log_bayes_factor(sky, triggers.log_prior, triggers.z, z, sensitivity)
    ticks = np.column_stack([triggers.centre - REACH, centre - REACH - sky.reach]) + best[:, 1:]
    return triggers.rows[np.arange(len(best)), best[:, 0]], log_bayes, ticks
