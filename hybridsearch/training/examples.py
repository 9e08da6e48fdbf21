"""The examples to train on: noise events and injections, as the search finds them.

The noise is the time slides, or in one detector what lies between the injections. Both kinds come
from the same strain, with the injections in it. Otherwise the model would learn to tell them apart
by the traces that other injections leave in the noise level and the count of glitches.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hybridsearch.bank.bank import Bank
from hybridsearch.bank.matches import node_weights
from hybridsearch.coincidence.slides import CLEARANCE, Slides
from hybridsearch.columns import Columns
from hybridsearch.conditioning.spectrum import psd_frequencies
from hybridsearch.evaluation.matching import EventList, match
from hybridsearch.physics.detectors import ONE_DETECTOR_SHARE
from hybridsearch.physics.noise_curves import NoiseCurve
from hybridsearch.pipeline.assemble import VAR
from hybridsearch.pipeline.chunks import Chunk
from hybridsearch.pipeline.engine import Engine
from hybridsearch.ranking.burst_features import BURST_INPUTS
from hybridsearch.ranking.inputs import INPUTS
from hybridsearch.simulation.injections import InjectedSeries, Injections
from hybridsearch.simulation.measured import measured_curve
from hybridsearch.strain.segments import contains, duration, intersection, union
from hybridsearch.strain.series import Series
from hybridsearch.training.burst_signals import draw_bursts
from hybridsearch.training.signals import QUIETEST, SPACING, draw_signals
from hybridsearch.workers.journal import Journal

SLIDES = 100
_BURST_SLIDES = 400  # their model also needs the rate of its loudest noise
_FULL_TIME = 1e6  # s of background that are to keep even the quietest events, if `SLIDES` allows
CLEAR_SHARE = 1 - 2 * CLEARANCE / SPACING  # of one detector's time, that is clear of injections


@dataclass(frozen=True, eq=False)
class Examples(Columns):
    """Events to train on: found injections, which are called signals, and noise."""

    is_signal: np.ndarray
    time: np.ndarray  # GPS, in the middle of the stretch that it came from
    eta0: np.ndarray
    rate: np.ndarray  # for noise, the zero-lag events that it stands for
    share: np.ndarray  # for a signal, the draws from the prior that it stands for
    volume: np.ndarray  # for a signal, the mergers that it stands for, in the units of Lambda
    snr: np.ndarray  # of the network
    alone: np.ndarray  # whether its time has only one detector
    features: np.ndarray  # rows of `INPUTS`, or of `BURST_INPUTS`

    @classmethod
    def none(cls, inputs: np.dtype = INPUTS) -> "Examples":
        """Return a table with no rows."""
        real, flags = np.empty(0), np.empty(0, bool)
        return cls(flags, real, real, real, real, real, real, flags, np.empty(0, inputs))


def gather_examples(
    engine: Engine,
    chunks: Sequence[Chunk],
    mergers: np.ndarray,
    signals: int,
    seed: int,
    workers: int | None,
    journal: Journal | None = None,
) -> tuple[Examples, np.ndarray, np.ndarray]:
    """Return examples, the GPS segments searched, and those of them that had only one detector.

    The strain is searched in several passes, each with new injections, until there have been about
    so many `signals`. No example has data from near the GPS times of the real `mergers`.
    """
    seconds = sum(chunk.search[1] - chunk.search[0] for chunk in chunks)
    passes = max(round(signals * SPACING / seconds), 1)
    full_time = _FULL_TIME * (2 if engine.bursts else 1)  # their trees have all of it to learn
    slides = Slides(slide_count(engine), max(math.ceil(full_time / (seconds * passes)), 5))
    task = functools.partial(_examples, engine, seed, passes, slides)
    chunks = [
        replace(chunk, known=tuple(mergers[contains(np.array([chunk.read]), mergers)]))
        for chunk in chunks
    ]
    tasks = list(itertools.product(range(passes), chunks))
    results = engine.map(task, tasks, workers, "Searching", None, journal)
    tables, searched, alone = zip(*results, strict=True)
    return Examples.concatenate(tables), union(np.vstack(searched)), union(np.vstack(alone))


def slide_count(engine: Engine) -> int:
    """Return the number of time slides that give an engine's noise examples."""
    return _BURST_SLIDES if engine.bursts else SLIDES


def _examples(
    engine: Engine, seed: int, passes: int, slides: Slides, task: tuple[int, Chunk]
) -> tuple[Examples, np.ndarray, np.ndarray]:
    """Return what `gather_examples` does, for one pass over one chunk."""
    number, chunk = task
    rng = np.random.default_rng([seed, number, abs(int(chunk.search[0]))])
    tc = np.arange(chunk.search[0] - rng.uniform(0, SPACING), chunk.search[1] + SPACING, SPACING)
    strain = chunk.load()
    curves = {series.detector: measured_curve(series, engine.f_lower) for series in strain}
    if engine.bursts:
        kinds, share = draw_bursts(curves, tc, rng), np.ones(len(tc))
    else:
        kinds = [draw_signals(engine.banks[0].bank, curves, tc, rng)]
        share = kinds[0]["share"]
    injected = tuple(_with_signals(series, kinds) for series in strain)
    known = (*tc, *chunk.known)
    engine = engine.without_estimates()
    stretches = engine.search_chunk(
        replace(chunk, series=injected, known=known), slides, keep_features=True
    ).stretches
    near_mergers = union((time - CLEARANCE, time + CLEARANCE) for time in chunk.known)

    tables = [Examples.none(BURST_INPUTS if engine.bursts else INPUTS)]
    for stretch in stretches:
        events, searched = stretch.events, np.array([stretch.searched])
        nearest = match(EventList(events.time, events.eta0, np.full(len(events), VAR)), tc)
        alone, zero_lag = len(stretch.network) == 1, events.slide == 0
        is_signal = zero_lag & nearest.hit
        is_noise = (nearest.gap > CLEARANCE) & (alone | ~zero_lag)
        # Noise is gathered only where every detector is clear of injections and real mergers.
        share_real = duration(intersection(near_mergers, searched)) / duration(searched)
        share_clear = (CLEAR_SHARE * (1 - share_real)) ** len(stretch.network)
        own_curves = [curves[d] for d in stretch.network]
        volume = (1 if engine.bursts else _volume(own_curves, engine.banks[0].bank)) / passes
        kept = (is_signal | is_noise) & ~contains(near_mergers, events.time)
        events = events[kept]
        examples = Examples(
            is_signal=is_signal[kept],
            time=np.full(len(events), sum(stretch.searched) / 2),
            eta0=events.eta0,
            rate=1 / (np.maximum(events.slides, 1) * passes * share_clear),
            share=share[nearest.nearest[kept]],
            volume=np.full(len(events), volume),
            snr=np.sqrt(np.nansum(events.snr**2, axis=1)),
            alone=np.full(len(events), alone),
            features=events.features,
        )
        tables.append(examples)
    segments = np.reshape([stretch.searched for stretch in stretches], (-1, 2))
    is_alone = np.array([len(stretch.network) == 1 for stretch in stretches], bool)
    return Examples.concatenate(tables), segments, segments[is_alone]


def _with_signals(series: Series, kinds: list[Injections]) -> Series:
    for signals in kinds:
        series = InjectedSeries.of(series, signals)
    return series


def _volume(curves: Sequence[NoiseCurve], bank: Bank) -> float:
    """Return the mergers that one injection stands for, as B's prior counts them.

    That prior has sensitivity³ / SNR⁴ mergers in each sample and unit of SNR, where two detectors
    in the bank's noise have a sensitivity of one. Here it is that of the likeliest template.
    """
    part = max(bank.parts, key=lambda part: part.prior.max())
    power = part.amplitude[int(part.prior.argmax())].astype(float) ** 2
    nodes, frequencies = part.inner_product.frequencies, psd_frequencies(bank.settings.band)
    sigmasq = sum(power @ node_weights(nodes, frequencies, 1 / psd(frequencies)) for psd in curves)
    sigmasq_in_bank_noise = power @ part.inner_product.weights
    volume = ONE_DETECTOR_SHARE * (sigmasq / sigmasq_in_bank_noise) ** 1.5
    # Integrate over the SNR from the quietest injected, and over the samples between injections.
    return float(volume * QUIETEST**-3 / 3 * SPACING * bank.settings.sample_rate)
