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
from hybridsearch.filtering.triggers import Triggers
from hybridsearch.filtering.vetoes import measure_fits

_SHORTFALL = 11.0  # ln B is further than this below the incoherent evidence for most pairs
_RARE = 11.0  # ln B of about one noise event a month
_REACH = 12  # ticks to each side of a trigger within which its likely templates peak
_KEPT = 32  # templates of a trigger that enter the coherent sum; the rest only scale it
_BATCH, _SUMS = 4096, 32  # pairs that are screened, and summed, at a time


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


def find_candidates(
    streams: Sequence[Stream], sky: Sky, slides: Slides, span: range, slack: float
) -> Candidates:
    """Every coincidence in a span of ticks whose eta0 is above its slide's floor, unclustered.

    The ceilings are raised by `slack`.
    """
    forward = _pairs(streams[0], streams[1], sky, slides, span, slack, +1)
    backward = _pairs(streams[1], streams[0], sky.reversed(), slides, span, slack, -1)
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
    own: Stream, other: Stream, sky: Sky, slides: Slides, span: range, slack: float, direction: int
) -> Pairs:
    """The coincidences that start from `own`'s triggers and whose B clears their slide's floor."""
    triggers = own.triggers[(own.triggers.tick >= span.start) & (own.triggers.tick < span.stop)]
    index, slide, beside, limit = _screen(own, triggers, other, sky, slides, span, slack, direction)
    tables = []
    for part in np.array_split(np.arange(len(index)), len(index) // _SUMS + 1):
        row, log_bayes, ticks = _combine(own, triggers, index[part], other, beside[part], sky)
        delay = direction * (ticks[:, 1] - beside[part] - ticks[:, 0] + triggers.tick[index[part]])
        log_bayes = np.minimum(log_bayes, limit[part])
        tables.append(Pairs(slide[part], row, log_bayes, ticks[:, ::direction], delay))
    pairs = Pairs.concatenate(tables)
    return pairs[pairs.slide <= slides.reaching(coherent_snr(pairs.log_bayes))]


def _screen(
    own: Stream,
    triggers: Triggers,
    other: Stream,
    sky: Sky,
    slides: Slides,
    span: range,
    slack: float,
    direction: int,
) -> list[np.ndarray]:
    """The trigger, slide, partner's tick and ceiling of each pair that may clear its floor."""
    square = (
        own.sensitivity(triggers.row, triggers.tick) ** 2 + other.sensitivity(triggers.row) ** 2
    )
    alone = triggers.log_evidence + 1.5 * np.log(square / 2) - _SHORTFALL + slack
    ceiling = alone + _loudest_partner(triggers) / 2
    counts = slides.reaching(coherent_snr(_relaxed(ceiling))) + 1
    counts = np.where(slides.clear(triggers.tick), counts, np.minimum(counts, 1))
    ends, tables = np.cumsum(counts), []
    for first in range(0, counts.sum() + 1, _BATCH):
        numbers = np.arange(first, min(first + _BATCH, counts.sum()))
        index = np.searchsorted(ends, numbers, "right")
        slide = numbers - (ends - counts)[index]
        beside = slides.move(triggers.tick[index], direction * slide, span)
        partner = other.matched.loudest(triggers.row[index], beside, sky.reach + 1)
        limit = _relaxed(np.minimum(alone[index] + partner**2 / 2, ceiling[index]))
        passed = slide <= slides.reaching(coherent_snr(limit))
        passed[passed] = (slide[passed] == 0) | slides.clear(beside[passed])
        tables.append([column[passed] for column in (index, slide, beside, limit)])
    return [np.concatenate(column) for column in zip(*tables, strict=True)]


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
    own: Stream, triggers: Triggers, index: np.ndarray, other: Stream, beside: np.ndarray, sky: Sky
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best row, ln B, and the two ticks, of some triggers against `other` about `beside`."""
    distinct, again = np.unique(index, return_inverse=True)
    filters, cells, paired = own.matched.filters, triggers.cell[distinct], triggers[index]
    z = own.matched.cell_snr(cells, triggers.tick[distinct], _REACH)
    log_prior = np.log(filters.bank.prior[filters.bank.coarse.neighbours[cells]])
    terms = log_prior + np.abs(z).max(axis=2).astype(float) ** 2 / 2
    kept = np.argsort(-terms, axis=1)[:, :_KEPT]
    shares = np.exp(terms - terms.max(axis=1, keepdims=True))
    log_prior += np.log(shares.sum(1) / np.take_along_axis(shares, kept, 1).sum(1))[:, None]

    each, kept = np.arange(len(index)), kept[again]
    first = z[again[:, None], kept]
    second = other.matched.cell_snr(paired.cell, beside, _REACH + sky.reach, kept)
    sensitivity = np.column_stack(
        [own.sensitivity(paired.row, paired.tick), other.sensitivity(paired.row, beside)]
    )
    log_bayes, best = log_bayes_factor(
        sky, log_prior[again[:, None], kept], first, second, sensitivity
    )
    starts = np.column_stack([paired.tick, beside]) // 2 * 2 - [_REACH, _REACH + sky.reach]
    return filters.cell_rows[paired.cell, kept[each, best[:, 0]]], log_bayes, starts + best[:, 1:]
