"""Each trigger's waveforms in the other detectors' data, at zero lag and in every time slide.

The detector whose trigger is the likeliest leads, and the others are its partners. Before any
model, a candidate is ranked by the likelihood ratio

    Lambda = E(B) (A + U),        A = C E(exp(partners' SNR² / 2)).

B is the trigger's Bayes factor. A is for partners that see a waveform like the trigger's, and need
no trigger of their own. C is the mean of their likelihood over the trigger's waveforms and over the
sky, relative to its best value. U is for partners that have unlike power in the same pixels, as
when a burst's two polarisations differ. E(x) = 1 / (1 / x + 1 / limit) levels off, since anything
loud in one detector may be a glitch.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hybridsearch.backend.cpu import CpuBackend
from hybridsearch.burst.chirplets import RATE
from hybridsearch.burst.clusters import excess_log_ratio
from hybridsearch.burst.frames import Frames
from hybridsearch.burst.triggers import Trigger, TriggerTable
from hybridsearch.coincidence.bayes_factor import log_bayes_factor
from hybridsearch.coincidence.eta0 import to_eta0
from hybridsearch.coincidence.sky import Sky, sky_dictionary
from hybridsearch.coincidence.slides import ChunkSlides
from hybridsearch.columns import Columns

_LEAD_LIMIT, _PARTNER_LIMIT, _EXCESS_LIMIT = 9.0, 18.0, 13.0  # ln of the limits, for B, A and U
_UNLIKE_COST = 5.0  # in ln U
_RESOLVED_SNR = 10.0  # a louder trigger is compared with its partners as if it were no louder
_LOG_SCALE = 8.0  # is added to ln C, so that noise gives ln Lambda about the rates of a bank's
_BEST_COHERENCE, _QUIET_SNR = -3.0, 5.5  # few pairs of that SNR have a higher ln C
_HEADROOM = 2.0  # by which the model may raise a quiet pair's ln Lambda
_SAME_TRANSIENT = 0.35  # s from a partner's likelier trigger, within which that one leads
_COINCIDENT = 0.125  # s between two detectors' triggers, within which U is computed
_BATCH = 256  # pairs


@dataclass(frozen=True, eq=False)
class Pairs(Columns):
    """One trigger in several slides. Columns of shape (n, detectors) have its detector first."""

    slide: np.ndarray  # 0 at zero lag
    slides: np.ndarray  # how many slides keep a pair as quiet as this
    waveform: np.ndarray  # the index of the likeliest of the trigger's
    sample: np.ndarray  # (n, detectors), of its time zero in each detector's own data
    z: np.ndarray  # (n, detectors), its complex SNR
    log_coherence: np.ndarray  # ln C
    unlike_gain: np.ndarray  # ln (1 + U / A)
    log_ratio: np.ndarray  # ln Lambda


@dataclass(frozen=True, eq=False)
class Candidates:
    """A trigger, with the slides in which its partners may share it."""

    trigger: Trigger
    order: list[int]  # the indices in the network of its detector and of its partners
    frames: list[Frames]  # in that order
    loudest_nearby: float  # the greatest SNR of its detector's other triggers within 3 s
    pairs: Pairs


def find_candidates(
    frames: Sequence[Frames],
    triggers: Sequence[list[Trigger]],
    network: tuple[str, ...],
    slides: ChunkSlides,
) -> Iterator[Candidates]:
    """Yield those of each detector's triggers that are above the floor of some slide."""
    tables = [TriggerTable.of(own) for own in triggers]
    for lead, own_triggers in enumerate(triggers):
        order = [lead, *(other for other in range(len(frames)) if other != lead)]
        sky, ordered = sky_dictionary(network, RATE).reordered(order), [frames[i] for i in order]
        partners = [tables[i] for i in order[1:]]
        for trigger in own_triggers:
            trials = _trials(trigger, partners, np.array(order) - lead, slides)
            if len(trials) and len(pairs := _pairs(trigger, ordered, sky, slides, trials)):
                yield Candidates(trigger, order, ordered, tables[lead].loudest_near(trigger), pairs)


@dataclass(frozen=True, eq=False)
class _Trials(Columns):
    """The slides in which a trigger leads."""

    slide: np.ndarray
    sample: np.ndarray  # (n, detectors), that the slide brings into coincidence with the trigger
    is_met: np.ndarray  # whether a partner has a trigger of its own there


def _trials(
    trigger: Trigger, partners: Sequence[TriggerTable], places: np.ndarray, slides: ChunkSlides
) -> _Trials:
    """Return a trigger's slides. `places` are the detectors' in the network, less the leader's."""
    _, slide = slides.repeat_triggers(np.array([trigger.sample]), np.array([slides.count]))
    samples = slides.move(np.array(trigger.sample), slide[:, None], places)
    is_met, leads = np.zeros(len(slide), bool), (slide == 0) | slides.is_clear(samples).all(axis=1)
    for table, own in zip(partners, samples.T[1:], strict=True):
        similar = table.in_band_of(trigger)
        leads &= ~similar[similar.log_bayes > trigger.log_bayes].any_near(own, _SAME_TRANSIENT)
        is_met |= similar.any_near(own, _COINCIDENT)
    return _Trials(slide, samples, is_met)[leads]


def _pairs(
    trigger: Trigger, frames: Sequence[Frames], sky: Sky, slides: ChunkSlides, trials: _Trials
) -> Pairs:
    """Return a trigger in those of its slides where it clears the floor.

    A cheap bound dismisses most slides. It also decides in how many a pair is sought, and so what
    the pair counts for. Dismissing pairs therefore cannot bias the false-alarm rate.
    """
    own, unlike = levelled(trigger.log_bayes, _LEAD_LIMIT), _unlike(trigger, frames, trials)
    bound = own + np.logaddexp(_upper_bound(trigger, frames, sky, trials.sample), unlike)
    last = slides.reaching(to_eta0(bound + _HEADROOM))
    rows = np.flatnonzero(trials.slide <= last)
    if not len(rows):
        return Pairs.none()
    tables = []
    for batch in np.array_split(rows, len(rows) // _BATCH + 1):
        slide, samples = trials.slide[batch], trials.sample[batch]
        waveform, sample, z, log_coherence = _sum_coherently(trigger, frames, sky, samples)
        alike = _alike(log_coherence, np.sum(np.abs(z[:, 1:]) ** 2, axis=1))
        log_ratio = own + np.logaddexp(alike, unlike[batch])
        reached = np.minimum(last[batch], slides.reaching(to_eta0(log_ratio + _HEADROOM)))
        gain = log_ratio - own - alike
        tables.append(Pairs(slide, reached, waveform, sample, z, log_coherence, gain, log_ratio))
    pairs = Pairs.concatenate(tables)
    return pairs[pairs.slide <= pairs.slides]


def _alike(log_coherence: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Return ln A, given ln C and the partners' summed SNR²."""
    return log_coherence + levelled(power / 2, _PARTNER_LIMIT)


def _unlike(trigger: Trigger, frames: Sequence[Frames], trials: _Trials) -> np.ndarray:
    """Return ln U, from the energy in the trigger's cluster of the partner that has the most."""
    log_ratio, cluster = np.full(len(trials), -np.inf), trigger.cluster
    if trials.is_met.any():
        energies = [
            np.sum(np.abs(cluster.pixels_of(partner.around(own))) ** 2, axis=1)
            for partner, own in zip(frames[1:], trials.sample[trials.is_met].T[1:], strict=True)
        ]
        evidence = levelled(excess_log_ratio(np.max(energies, axis=0), cluster.size), _EXCESS_LIMIT)
        log_ratio[trials.is_met] = evidence + trigger.log_weight[-1] - _UNLIKE_COST
    return log_ratio


def _upper_bound(
    trigger: Trigger, frames: Sequence[Frames], sky: Sky, samples: np.ndarray
) -> np.ndarray:
    """Return what ln A seldom exceeds, from the best chirplet and the reconstruction alone."""
    waveforms, log_weight = trigger.waveforms[[0, -1]], trigger.log_weight
    powers = [
        np.abs(partner.snr(waveforms, own, reach)).max(axis=2).astype(float) ** 2
        for partner, own, reach in zip(frames[1:], samples.T[1:], sky.travel[0, 1:], strict=True)
    ]
    log_shares = np.array([np.logaddexp.reduce(log_weight[:-1]), log_weight[-1]])
    # Loud sources are rare, by the factor 1 / SNR⁵ in C.
    rarity = 5 * np.log(max(_tempering(trigger) * trigger.snr / _QUIET_SNR, 1))
    return _alike(_BEST_COHERENCE - rarity + log_shares, np.sum(powers, axis=0)).max(axis=1)


def _sum_coherently(
    trigger: Trigger, frames: Sequence[Frames], sky: Sky, samples: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the columns `waveform`, `sample`, `z` and `log_coherence` of `Pairs`."""
    count, reach = len(samples), int(sky.travel[0].max())
    partners = [
        partner.snr(trigger.waveforms, own, reach)
        for partner, own in zip(frames[1:], samples.T[1:], strict=True)
    ]
    norms = np.array([own.norm(trigger.best) for own in frames])
    tempering = _tempering(trigger)
    own = (tempering * trigger.z).astype(np.complex64)
    log_prior = np.maximum(trigger.log_weight, -1e4) - np.abs(own) ** 2 / 2
    log_bayes, waveform, peaks = log_bayes_factor(
        CpuBackend(),
        sky,
        sensitivity=np.tile(norms / np.sqrt(np.mean(norms**2)), (count, 1)),
        log_prior=np.tile(log_prior, (count, 1)),
        first=own[None, :, None],
        which=np.zeros(count, int),
        others=[tempering * series for series in partners],
    )
    rows = np.arange(count)
    at_peaks = [
        series[rows, waveform, at] for series, at in zip(partners, peaks.T[1:], strict=True)
    ]
    z = np.column_stack([trigger.z[waveform], *at_peaks]).astype(complex)
    delays = np.column_stack([peaks[:, 0], peaks[:, 1:] - reach])
    half_power = np.sum(np.abs(tempering * z[:, 1:]) ** 2, axis=1) / 2
    return waveform, samples + delays, z, log_bayes - half_power + _LOG_SCALE


def _tempering(trigger: Trigger) -> float:
    """Return the factor on the SNRs that are compared between detectors."""
    return float((1 + (trigger.snr / _RESOLVED_SNR) ** 4) ** -0.25)


def levelled(log_evidence: np.ndarray | float, limit: float) -> np.ndarray:
    """Return ln E, which follows its argument and then levels off at the limit."""
    return -np.logaddexp(-log_evidence, -limit)
