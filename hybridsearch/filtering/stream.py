"""The filtering steps in order, which turn one detector's conditioned strain into a `Stream`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hybridsearch.backend.base import Backend
from hybridsearch.conditioning.condition import EDGE, Conditioned
from hybridsearch.filtering.filters import Filters
from hybridsearch.filtering.fits import measure_fits
from hybridsearch.filtering.glitch_model import TYPICAL_RATE, weigh
from hybridsearch.filtering.glitch_times import GlitchTimes, find_glitches
from hybridsearch.filtering.matched_filter import MatchedFilter
from hybridsearch.filtering.measurement import Measurement
from hybridsearch.filtering.norms import norms_of
from hybridsearch.filtering.preselection import Preselection
from hybridsearch.filtering.sensitivity import RelativeSensitivity
from hybridsearch.filtering.single import log_occam_factor
from hybridsearch.filtering.triggers import Triggers, find_triggers
from hybridsearch.filtering.vetoes import is_vetoed

# A trigger is loud, and is measured at once, if it has this SNR or this ln B on its own. The rest
# are nearly all Gaussian noise, and are measured only if another detector agrees with them.
_LOUD_SNR, _LOUD_LOG_BAYES = 6.0, 2.0
_OVERHANG = 0.1  # s beyond the searched time in which triggers are sought, as peaks may move


@dataclass(frozen=True, eq=False)
class WeighedTriggers(Triggers):
    """Triggers with the two parts of their ln Lambda in one detector."""

    log_evidence: np.ndarray  # ln E of `glitch_model` if the trigger is loud, or else SNR² / 2
    log_occam: np.ndarray  # ln B - SNR² / 2

    @property
    def log_ratio(self) -> np.ndarray:
        """ln Lambda in this detector alone."""
        return self.log_evidence + self.log_occam


@dataclass(frozen=True, eq=False)
class Stream:
    """One detector's part of a chunk, filtered with one part of a bank."""

    data: Conditioned
    matched: MatchedFilter
    sensitivity: RelativeSensitivity
    triggers: WeighedTriggers  # those that passed the vetoes
    vetoed: WeighedTriggers  # the rest, which only the report shows
    glitches: GlitchTimes

    @property
    def filters(self) -> Filters:
        return self.matched.filters

    @property
    def backend(self) -> Backend:
        return self.matched.backend

    @property
    def sample_rate(self) -> int:
        return self.data.sample_rate

    def measure(self, filter_index: np.ndarray, samples: np.ndarray) -> Measurement:
        """Fit each filter at its sample, and weigh it given the glitches around that."""
        fits = measure_fits(self.matched, self.data.white, filter_index, samples)
        rate = self.glitches.rate(samples)
        on_track = self.glitches.on_track(samples, fits.ringing_time, fits.snr)
        evidence = weigh(fits, self.matched.norms.shapes.bandwidth, rate, on_track)
        return Measurement(self.data, self.matched, filter_index, samples, fits, evidence)


def filter_network(
    filters: Filters,
    network: Sequence[Conditioned],
    preselection: Preselection,
    wanted: range | None = None,
) -> list[Stream]:
    """Filter each detector's data. What two of them saw at once does not count as a glitch."""
    streams = [filter_detector(filters, data, preselection, wanted) for data in network]
    for own, other in itertools.permutations(range(len(streams)), 2):
        glitches = streams[own].glitches.discounting(streams[other].glitches)
        streams[own] = replace(streams[own], glitches=glitches)
    return streams


def filter_detector(
    filters: Filters, data: Conditioned, preselection: Preselection, wanted: range | None = None
) -> Stream:
    """Filter one detector's data, find and weigh its triggers, list its glitches, and veto.

    Triggers are sought in all the data, or only around the samples `wanted`.
    """
    edge, overhang = int(EDGE * data.sample_rate), int(np.ceil(_OVERHANG * data.sample_rate))
    first, stop = edge, len(data.white) - edge
    if wanted is not None:
        first, stop = max(first, wanted.start), min(stop, wanted.stop)
    searched = range(first - overhang, stop + overhang)

    norms = norms_of(filters, data.whitener)
    matched = filters.matched_to(norms, data.on_device, searched, data.missing)
    sensitivity = RelativeSensitivity(norms, data)
    found = find_triggers(matched, searched, preselection)
    triggers = _in_gaussian_noise(found, matched, sensitivity)

    loud_power = _LOUD_SNR**2 + 2 * np.maximum(filters.coarse.handicap[triggers.sub_bank], 0)
    is_loud = (triggers.snr**2 > loud_power) | (triggers.log_ratio > _LOUD_LOG_BAYES)
    loud = _measure_triggers(triggers[is_loud], data, matched)
    triggers.log_evidence[is_loud] = loud.evidence.log_evidence
    glitches = find_glitches(loud, triggers.log_ratio[is_loud])

    is_kept = ~is_loud
    is_kept[is_loud] = ~is_vetoed(loud, are_triggers=True)
    return Stream(data, matched, sensitivity, triggers[is_kept], triggers[~is_kept], glitches)


def _in_gaussian_noise(
    triggers: Triggers, matched: MatchedFilter, sensitivity: RelativeSensitivity
) -> WeighedTriggers:
    """Return the triggers with the ln Lambda that they would have if there were no glitches."""
    at_triggers = sensitivity.at(triggers.filter_index, triggers.sample)
    return WeighedTriggers(
        **vars(triggers),
        log_evidence=triggers.snr.astype(float) ** 2 / 2,
        log_occam=log_occam_factor(matched.norms, triggers, at_triggers),
    )


def _measure_triggers(triggers: Triggers, data: Conditioned, matched: MatchedFilter) -> Measurement:
    """Measure triggers at the typical glitch rate, since the actual rate is estimated from them."""
    fits = measure_fits(matched, data.white, triggers.filter_index, triggers.sample)
    evidence = weigh(fits, matched.norms.shapes.bandwidth, TYPICAL_RATE)
    return Measurement(data, matched, triggers.filter_index, triggers.sample, fits, evidence)
