"""Cheap upper bounds on ln B, which dismiss nearly every time slide of nearly every trigger.

A pair's bound is its incoherent evidence, from the trigger's best template alone, less a constant:

    ln B <= ln p + ln E + (3/2) ln(sum_d s_d² / 2) + (the partners' peak SNR²) / 2 - constant,

with p and E the trigger's prior and evidence, and s_d the detectors' sensitivities. The bound is
empirical, and a few pairs exceed it. But it also decides in how many slides a pair is sought, and
so what the pair counts for. Dismissing pairs therefore cannot bias the false-alarm rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hybridsearch.coincidence.eta0 import to_eta0
from hybridsearch.coincidence.sky import Sky
from hybridsearch.coincidence.slides import ChunkSlides
from hybridsearch.columns import Columns
from hybridsearch.filtering.stream import Stream
from hybridsearch.filtering.triggers import Triggers

_SHORTFALL = 10.75  # the constant; ln B is further than this below the evidence for most pairs
_THIRD_SHORTFALL = 1  # is added to it with three detectors, which have more ways to disagree
_THIRD_NOISE = 5.0  # SNR² that noise in a third detector typically has somewhere
_RARE = 11.0  # ln B of about one noise event a month
_LIGO_TRAVEL = 0.010  # s, the light travel time between Hanford and Livingston
_BATCH = 4096


@dataclass(frozen=True, eq=False)
class Screened(Columns):
    """Triggers in the slides where they may clear the floor."""

    trigger: np.ndarray  # its index in `Stream.triggers`
    slide: np.ndarray
    partner_samples: np.ndarray  # (n, detectors - 1), that go with the trigger's in that slide
    upper_bound: np.ndarray  # on ln B


def screen(
    streams: Sequence[Stream], places: np.ndarray, sky: Sky, slides: ChunkSlides, slack: float
) -> Screened:
    """Return the first stream's triggers, each in the slides where its bound clears the floor.

    Parameters
    ----------
    places
        How far after the first stream's detector each partner comes in the network's order, which
        sets its time shifts; shape (detectors - 1,).
    sky
        The dictionary, with the detectors in the order of the streams.
    slack
        What is added to the bounds.
    """
    (own, *partners), triggers = streams, streams[0].triggers
    own_part = _own_part(own, partners) + slack
    greatest_power = _greatest_partner_power(triggers)
    travel = sky.travel[0, 1:]
    # A farther detector has more delays at which to agree by chance, so its SNR² counts for less.
    ligo_travel = round(_LIGO_TRAVEL * own.sample_rate)
    handicap = 2 * len(partners) * np.log(travel[:, None] / ligo_travel)

    # No slide need be read in which even the loudest possible partners would not do.
    best_case = _relaxed(own_part + _partners_power(greatest_power - handicap) / 2)
    indices, numbers = slides.repeat_triggers(triggers.sample, slides.reaching(to_eta0(best_case)))

    tables = []
    for batch in own.backend.batches(len(indices), _BATCH):
        index, slide = indices[batch], numbers[batch]
        partner_samples = slides.move(triggers.sample[index], slide, places[:, None])
        peak_power = [
            partner.matched.loudest(triggers.filter_index[index], samples, reach + 1)
            for partner, samples, reach in zip(partners, partner_samples, travel, strict=True)
        ]
        counted_power = np.minimum(peak_power, greatest_power[index]) - handicap
        upper_bound = _relaxed(own_part[index] + _partners_power(counted_power) / 2)

        pairs = Screened(index, slide, partner_samples.T, upper_bound)
        pairs = pairs[slide <= slides.reaching(to_eta0(upper_bound))]
        is_clear = slides.is_clear(pairs.partner_samples).all(axis=1)
        tables.append(pairs[(pairs.slide == 0) | is_clear])
    return Screened.concatenate(tables)


def _own_part(own: Stream, partners: Sequence[Stream]) -> np.ndarray:
    """Return each trigger's bound without the term for its partners' SNR²."""
    triggers = own.triggers
    own_square = own.sensitivity.at(triggers.filter_index, triggers.sample) ** 2
    partners_square = sum(each.sensitivity.typical(triggers.filter_index) ** 2 for each in partners)
    # A much weaker detector is seldom the loudest, so its triggers do not get the whole volume.
    network_square = np.minimum(own_square + partners_square, 4 * own_square)
    log_volume = 1.5 * np.log(network_square / 2)
    evidence = triggers.log_prior + triggers.log_evidence
    # Long templates clear the floor only at higher SNRs, where ln B falls further short.
    shortfall = _SHORTFALL + np.maximum(own.filters.coarse.handicap[triggers.sub_bank], 0)
    return evidence + log_volume - shortfall - _THIRD_SHORTFALL * (len(partners) - 1)


def _partners_power(power: np.ndarray) -> np.ndarray:
    """Return the SNR² that one or two partners add, given theirs with shape (partners, n)."""
    return np.maximum(np.max(power, axis=0), np.sum(power, axis=0) - _THIRD_NOISE)


def _relaxed(upper_bound: np.ndarray) -> np.ndarray:
    """Loosen the bounds above `_RARE`, where pairs are too few for their cost to matter."""
    return upper_bound + 1.5 * np.maximum(upper_bound - _RARE, 0)


def _greatest_partner_power(triggers: Triggers) -> np.ndarray:
    """Return the most SNR² that counts in a partner; a louder one has a trigger of its own.

    It may be a little below the trigger's SNR², as such pairs seldom reach their bound. Where the
    prior is low the coarse pass is less sure to find the partner's trigger, so there it is higher.
    """
    return triggers.snr.astype(float) ** 2 + np.clip(-triggers.log_prior - 8, -2, 6)
