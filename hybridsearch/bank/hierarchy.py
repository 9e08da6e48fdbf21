"""Choosing the coarse templates and the sub-banks of short templates.

A coarse template is no binary's waveform. It is the weighted mean of those that it stands for, so
it fades where they drift out of phase, and matches them better than any one of them would. They are
found much as in k-means, with waveforms as the unit vectors of `matches.py`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr
from tqdm import tqdm

from hybridsearch.bank.matches import InnerProduct, time_at_nodes
from hybridsearch.bank.part import Hierarchy

COARSE_BANDWIDTH = 256  # Hz above f_lower that the coarse pass sees
COARSE_TIMES = (-0.55, 0.2)  # s, the first and last that a coarse template covers
COARSE_THRESHOLD = 4.7  # coarse SNR that signals should reach; `Preselection` lets in a little less
NEIGHBOURS = 96  # templates in a sub-bank

_QUIETEST_SNR = 5.32  # in the louder detector, at 1 a month, where the prior is highest
_MISSED = 0.118  # the share of such signals that one detector's coarse pass may miss
_AVOIDABLE = 0.07  # or this more than it would with a coarse template for each, as in light banks
_TEMPERING = 0.25  # power of the prior by which templates weigh; rare ones must be found too
_STEP = 16  # coarse templates added at a time
_ROUNDS = 3  # of averaging after each step
_LAGS = np.arange(-15, 16) / 500  # s by which a template may be shifted to match a coarse one
_FADE = 0.1  # s over which a coarse template is tapered at each end
_SAME_CHIRP = 0.8  # s by which templates' lead times may differ if they are to share a chirp
# The work grows as the cube of the templates taken together, so larger banks go in batches.
_LARGEST_WHOLE, _BATCH_SIZE = 8000, 1500
# Beyond this many coarse templates, and one for so many templates, more of them gain little. They
# are then added only to reach every template.
_PLENTY, _PER_COARSE = 400, 32


def build_hierarchy(
    amplitude: np.ndarray,
    phase: np.ndarray,
    prior: np.ndarray,
    inner_product: InnerProduct,
    rng: np.random.Generator,
) -> Hierarchy:
    """Add coarse templates where signals would be missed, until few would be.

    `amplitude` and `phase` are the templates', shape (templates, nodes).
    """
    vectors, window = inner_product.vectors(amplitude, phase), _windows(phase, inner_product)
    lead = lead_times(time_at_nodes(phase, inner_product.frequencies), inner_product)
    batch_count = 1 if len(lead) <= _LARGEST_WHOLE else len(lead) // _BATCH_SIZE
    by_batch = [np.sort(templates) for templates in np.array_split(np.argsort(lead), batch_count)]
    snr = _needed_snr(vectors, prior, by_batch)
    weight = prior**_TEMPERING / np.sum(prior**_TEMPERING)
    batches = [
        _Batch(vectors[own], window[own], lead[own], prior[own], weight[own], snr[own])
        for own in by_batch
    ]

    match_with_own_window = np.abs(np.vecdot(_normalised(vectors * window), vectors))
    unavoidable = weight @ ndtr(-_margin(match_with_own_window, snr))
    _grow(batches, max(_MISSED, unavoidable + _AVOIDABLE), inner_product, rng)

    coarse = np.vstack([batch.coarse for batch in batches])
    neighbours = np.vstack(
        [own[batch.neighbours] for own, batch in zip(by_batch, batches, strict=True)]
    )
    # The vectors are turned back into waveforms, with each phase unwrapped along a template's.
    nearest = neighbours[:, 0]
    coarse_phase = phase[nearest] + np.unwrap(np.angle(coarse * vectors[nearest].conj()))
    whitening = np.sqrt(np.where(inner_product.weights > 0, inner_product.weights, np.inf))
    coarse_amplitude = np.abs(coarse) / whitening
    coarse_amplitude *= amplitude[nearest].max() / coarse_amplitude.max()
    order = np.argsort(nearest, kind="stable")
    return Hierarchy(
        coarse_amplitude[order].astype(np.float32),
        coarse_phase[order].astype(np.float32),
        neighbours[order].astype(np.int32),
    )


def lead_times(delay: np.ndarray, inner_product: InnerProduct) -> np.ndarray:
    """Return the seconds that each template lasts from 15% above the start frequency."""
    nodes = inner_product.frequencies
    return -delay[:, np.searchsorted(nodes, 1.15 * nodes[0])]


def sharing_a_chirp(neighbours: np.ndarray, lead: np.ndarray) -> np.ndarray:
    """Return which templates of each sub-bank last about as long as its first.

    In a sparse bank the others only fill the sub-bank up.
    """
    return np.abs(lead[neighbours] - lead[neighbours[:, :1]]) < _SAME_CHIRP


@dataclass(eq=False)
class _Batch:
    """Templates of similar lead time, and their coarse templates so far."""

    vectors: np.ndarray  # (templates, nodes)
    window: np.ndarray  # (templates, nodes), from `_windows`
    lead: np.ndarray  # s
    prior: np.ndarray
    weight: np.ndarray  # how much each template counts towards the share of signals missed
    snr: np.ndarray  # at which each one's signals should be found

    def __post_init__(self) -> None:
        self.coarse = self.vectors[:0]
        # Each template's best match with a coarse template whose sub-bank holds it, or else zero.
        self.match = np.zeros(len(self.vectors), np.float32)
        self.missed = np.ones(len(self.vectors))  # the chance that the coarse pass misses each
        self.gain = np.inf  # by how much the last step lowered the share missed

    @property
    def is_full(self) -> bool:
        return len(self.coarse) >= len(self.vectors)

    @property
    def reaches_all(self) -> bool:
        return bool(self.match.all())

    def grow(self, inner_product: InnerProduct, rng: np.random.Generator) -> None:
        """Seed `_STEP` coarse templates where signals are missed, and settle all of them again."""
        vectors, window, weight, missed_before = self.vectors, self.window, self.weight, self.missed
        chance = weight * (missed_before**2 + 1e-9) + (self.match == 0) / len(vectors)
        seeds = rng.choice(len(chance), min(_STEP, len(chance)), False, chance / chance.sum())
        self.coarse = np.vstack([self.coarse, _normalised(vectors[seeds] * window[seeds])])
        for _ in range(_ROUNDS):
            self.coarse = _average(self.coarse, vectors, window, weight, self.snr, inner_product)

        matches, _ = _matches(self.coarse, vectors, inner_product)
        self.neighbours = _sub_banks(matches, self.prior, self.lead)
        member_matches = np.take_along_axis(matches, self.neighbours, axis=1)
        if len(np.unique(self.neighbours)) == len(vectors):  # once all are in some sub-bank
            member_matches *= sharing_a_chirp(self.neighbours, self.lead)
        self.match[:] = 0
        np.maximum.at(self.match, self.neighbours, member_matches)

        self.missed = ndtr(-_margin(self.match, self.snr))
        # One unlucky step must not rule a batch out for ever.
        self.gain = max(weight @ (missed_before - self.missed), min(self.gain, weight.sum()) / 8)

    def reach_stragglers(self, inner_product: InnerProduct) -> None:
        """Add a sub-bank for the first template that is in none, as where templates crowd."""
        seed = self.match.argmin(axis=0, keepdims=True)
        coarse = _normalised(self.vectors[seed] * self.window[seed])
        match = _matches(coarse, self.vectors, inner_product)[0][0]
        priority = match + (self.match == 0) * (match > 0.95 * match[seed])
        priority[seed] = np.inf
        members = np.argsort(-priority)[None, :NEIGHBOURS]
        np.maximum.at(self.match, members, match[members] * sharing_a_chirp(members, self.lead))
        self.coarse = np.vstack([self.coarse, coarse])
        self.neighbours = np.vstack([self.neighbours, members])


def _grow(
    batches: list[_Batch], allowed: float, inner_product: InnerProduct, rng: np.random.Generator
) -> None:
    """Grow the batches that gain most, until at most the `allowed` share of signals is missed."""
    most = max(_PLENTY, sum(len(batch.vectors) for batch in batches) // _PER_COARSE)
    with tqdm(desc="Choosing", unit=" coarse templates", leave=False, delay=2) as progress:
        for _ in range(0, most, _STEP):
            is_enough = sum(batch.weight @ batch.missed for batch in batches) <= allowed
            wanting = [p for p in batches if not (p.is_full or (is_enough and p.reaches_all))]
            if not wanting:
                break
            max(wanting, key=lambda batch: batch.gain).grow(inner_product, rng)
            progress.update(_STEP)
        for batch in batches:
            while not batch.reaches_all:
                batch.reach_stragglers(inner_product)
                progress.update()


def _windows(phase: np.ndarray, inner_product: InnerProduct) -> np.ndarray:
    """Return tapers, shape (templates, nodes), that keep the coarse pass's band and times."""
    nodes, (first, last) = inner_product.frequencies, COARSE_TIMES
    time = time_at_nodes(phase, nodes)
    in_time = np.clip(np.minimum(time - first, last + _FADE / 2 - time) / _FADE, 0, 1)
    return (in_time * (nodes < nodes[0] + COARSE_BANDWIDTH)).astype(np.float32)


def _needed_snr(vectors: np.ndarray, prior: np.ndarray, by_batch: list[np.ndarray]) -> np.ndarray:
    """Return the SNR at which each template's signals become detectable.

    It is higher where the prior of the templates nearby is low, so there a poorer match will do.
    """
    local_prior = np.empty(len(prior))
    for templates in by_batch:
        others = vectors[templates].T
        for some in np.array_split(templates, len(templates) // 256 + 1):
            overlap = np.abs(vectors[some].conj() @ others) ** 2
            local_prior[some] = np.exp(_QUIETEST_SNR**2 * (overlap - 1)) @ prior[templates]
    return np.sqrt(_QUIETEST_SNR**2 + 1.25 * np.log(local_prior.max() / local_prior))


def _margin(match: np.ndarray, snr: np.ndarray) -> np.ndarray:
    """Return the standard deviations by which the coarse SNR is expected to clear the threshold.

    Given a template's `snr`, a coarse one of match m has m `snr` plus noise of variance 1 - m².
    """
    match = 0.985 * np.maximum(match, 0.3)  # real signals lie between templates
    variance = 1 - match**2
    expected = match * snr + variance / (2 * match * snr)
    return (expected - COARSE_THRESHOLD) / np.sqrt(variance)


def _matches(
    coarse: np.ndarray, vectors: np.ndarray, inner_product: InnerProduct
) -> tuple[np.ndarray, np.ndarray]:
    """Return the matches, and the index of the best of `_LAGS`; shape (coarse, templates)."""
    shape, conjugates = (len(coarse), len(vectors)), vectors.conj().T
    match, lag = np.zeros(shape, np.float32), np.zeros(shape, np.int8)
    for index, shift in enumerate(inner_product.shifts(_LAGS)):
        at_lag = np.abs((coarse * shift) @ conjugates)
        np.putmask(lag, at_lag > match, index)
        np.maximum(match, at_lag, out=match)
    return match, lag


def _average(
    coarse: np.ndarray,
    vectors: np.ndarray,
    window: np.ndarray,
    weight: np.ndarray,
    snr: np.ndarray,
    inner_product: InnerProduct,
) -> np.ndarray:
    """Return each coarse template moved to the mean of the templates that it matches best.

    They are aligned with it in time and phase, and those that are barely found weigh most.
    """
    match, lag = _matches(coarse, vectors, inner_product)
    owner = match.argmax(axis=0)
    aligned = vectors * inner_product.shifts(-_LAGS)[lag[owner, np.arange(len(vectors))]]
    pull = weight * np.exp(-(np.clip(_margin(match.max(axis=0), snr), 0, 3) ** 2) / 2)
    aligned *= (pull * np.exp(-1j * np.angle(np.vecdot(coarse[owner], aligned))))[:, None]
    total = coarse * np.float32(1e-12)  # one that owns no template stays where it is
    np.add.at(total, owner, aligned)
    return _normalised(total * window[match.argmax(axis=1)])


def _sub_banks(match: np.ndarray, prior: np.ndarray, lead: np.ndarray) -> np.ndarray:
    """Return `Hierarchy.neighbours`, from matches of shape (coarse, templates).

    A sub-bank has the templates that its coarse template matches best, and then the likeliest
    behind its peaks. A template belongs, if it can, to a coarse template whose chirp it shares.
    """
    nearest = match.argmax(axis=1)
    claim = match + (np.abs(lead - lead[nearest, None]) < _SAME_CHIRP)
    is_owned = claim == claim.max(axis=0)
    priority = _TEMPERING * np.log(prior) + _QUIETEST_SNR**2 * match**2 / 2 + 1e3 * is_owned
    priority[np.arange(len(match)), nearest] = np.inf
    return np.argsort(-priority, axis=1)[:, :NEIGHBOURS]


def _normalised(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
