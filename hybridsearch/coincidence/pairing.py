"""Each trigger against the other detectors' data, unshifted and in every slide alike.

They need no trigger of their own: a tenth of the volume found has SNR below 4 in the second.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hybridsearch.coincidence.bayes_factor import log_bayes_factor
from hybridsearch.coincidence.eta0 import coherent_snr, eta0
from hybridsearch.coincidence.screening import Screened, screen
from hybridsearch.coincidence.sky import Sky
from hybridsearch.coincidence.slides import Slides
from hybridsearch.columns import Columns
from hybridsearch.filtering.stream import Stream
from hybridsearch.filtering.triggers import NEAR, Triggers
from hybridsearch.filtering.vetoes import measure_fits

_KEPT = 32  # templates of a trigger that enter the coherent sum; the rest only scale it
# The most by which ln B may exceed its ceiling. Such a pair was sought in fewer slides than others
# as loud, up to a factor of three, and counts for that much more.
_OVERSHOOT = 1.5
_MUTED = 1e-3  # the share of its SNR and sensitivity that a detector left out keeps
_BATCH = 128


@dataclass(frozen=True, eq=False)
class Pairs(Columns):
    """Columns of shape (n, detectors) are in the order of the streams."""

    slide: np.ndarray  # 0 if unshifted
    slides: np.ndarray  # how many slides it could have been found in
    row: np.ndarray  # the best template's filter
    log_bayes: np.ndarray
    tick: np.ndarray  # (n, detectors)
    delay: np.ndarray  # (n, detectors), ticks after the trigger, once slid
    heeded: np.ndarray  # (n, detectors): 1, or nearly 0 for a detector that is left out


@dataclass(frozen=True, eq=False)
class Candidates(Pairs):
    eta0: np.ndarray
    z: np.ndarray  # (n, detectors), the complex SNR at its peak
    chisq: np.ndarray  # (n, detectors), per degree of freedom
    glitch_snr: np.ndarray  # (n, detectors)


def find_candidates(
    streams: Sequence[Stream], sky: Sky, slides: Slides, slack: float
) -> Candidates:
    """Every coincidence in the slides' span whose eta0 is above its slide's floor, unclustered.

    The ceilings on ln B are raised by `slack`.
    """
    pairs = Pairs.concatenate(list(_pairs(streams, sky, slides, slack)))
    pairs = pairs[pairs.slide <= pairs.slides]
    fits = [
        measure_fits(s.matched, pairs.row, t) for s, t in zip(streams, pairs.tick.T, strict=True)
    ]
    z, chisq, glitch_snr, trust = (
        np.column_stack([getattr(fit, name) for fit in fits])
        for name in ("z", "chisq", "glitch_snr", "trust")
    )
    z, glitch_snr = z * pairs.heeded, glitch_snr * pairs.heeded
    stat = eta0(pairs.log_bayes, np.abs(z), trust)
    pairs = replace(pairs, slides=np.minimum(pairs.slides, slides.reaching(stat)))
    found = Candidates(**vars(pairs), eta0=stat, z=z, chisq=chisq, glitch_snr=glitch_snr)
    return found[found.slide <= found.slides]


def _pairs(streams: Sequence[Stream], sky: Sky, slides: Slides, slack: float) -> Iterator[Pairs]:
    """Starting from each detector's triggers in turn."""
    for own in range(len(streams)):
        order = [own, *(other for other in range(len(streams)) if other != own)]
        led, turned, back = [streams[i] for i in order], sky.reordered(order), np.argsort(order)
        screened = screen(led, np.array(order[1:]) - own, turned, slides, slack)
        screened = screened[np.argsort(led[0].triggers.cell[screened.trigger], kind="stable")]
        weights = _heeded(led, screened)
        screened, weights = screened[weights[:, 0] == 1], weights[weights[:, 0] == 1]
        for batch in led[0].matched.backend.batches(len(screened), _BATCH):
            part, heeded = screened[batch], weights[batch]
            row, log_bayes, ticks = _combine(led, turned, part, heeded)
            delay = ticks - _ticks(led, part)
            reached = slides.reaching(coherent_snr(np.minimum(log_bayes, part.limit)))
            log_bayes = np.minimum(log_bayes, part.limit + _OVERSHOOT)
            yield Pairs(
                part.slide, reached, row, log_bayes, *(a[:, back] for a in (ticks, delay, heeded))
            )


def _ticks(streams: Sequence[Stream], pairs: Screened) -> np.ndarray:
    return np.column_stack([streams[0].triggers.tick[pairs.trigger], pairs.beside])


def _heeded(streams: Sequence[Stream], pairs: Screened) -> np.ndarray:
    """The weakest of three detectors is left out while it glitches, and the other two go on."""
    heeded = np.ones((len(pairs), len(streams)), np.float32)
    if len(streams) > 2:
        weakest = int(np.argmax([stream.data.asd for stream in streams]))
        heeded[streams[weakest].glitching(_ticks(streams, pairs)[:, weakest]), weakest] = _MUTED
    return heeded


def _combine(
    streams: Sequence[Stream], sky: Sky, pairs: Screened, heeded: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best row, ln B, and each detector's tick, for triggers of the first stream."""
    matched, (distinct, again) = streams[0].matched, np.unique(pairs.trigger, return_inverse=True)
    triggers, reach = streams[0].triggers[distinct], NEAR + (sky.travel.max() + 1) // 2 * 2
    kept, log_prior = _likeliest(triggers, matched.filters.log_prior)
    first = matched.cell_snr(triggers.cell, triggers.tick, NEAR, kept)
    cells, rows = triggers.cell[again], triggers.row[again]
    kept, ticks = kept[again], _ticks(streams, pairs)
    others = [
        stream.matched.cell_snr(cells, ticks[:, i], reach, kept, heeded[:, i, None])
        for i, stream in enumerate(streams)
        if i
    ]
    sensitivity = np.column_stack(
        [s.sensitivity(rows, t) for s, t in zip(streams, ticks.T, strict=True)]
    )
    log_bayes, template, samples = log_bayes_factor(
        matched.backend, sky, sensitivity * heeded, log_prior[again], first, again, others
    )
    best = kept[np.arange(len(pairs)), template]
    starts = ticks // 2 * 2 - [NEAR, *[reach] * len(others)]
    return matched.filters.cell_rows[cells, best], log_bayes, starts + samples


def _likeliest(triggers: Triggers, log_prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which neighbours to keep, and their log prior, raised to stand for those left out."""
    shares = triggers.shares
    kept = np.argsort(-shares, axis=1, kind="stable")[:, :_KEPT]
    share = np.take_along_axis(shares, kept, axis=1).sum(axis=1) / shares.sum(axis=1)
    return kept, log_prior[triggers.cell[:, None], kept] - np.log(share)[:, None]
