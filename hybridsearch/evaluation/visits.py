"""Injecting into a search's chunks, a few signals at a time, and searching them again.

A chunk is visited as often as its injections need, so short data can take any number.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hybridsearch.conditioning.units import known_scale
from hybridsearch.errors import InputError
from hybridsearch.evaluation.cosmic import cosmic_sample
from hybridsearch.evaluation.importance import network_snr
from hybridsearch.evaluation.odds import MergerOdds
from hybridsearch.evaluation.scale import CommonScale
from hybridsearch.physics.burst_populations import BurstPopulation
from hybridsearch.physics.noise_curves import NoiseCurve
from hybridsearch.physics.populations import CosmicPopulation
from hybridsearch.pipeline.assemble import VAR
from hybridsearch.pipeline.chunks import Chunk
from hybridsearch.pipeline.engine import Engine
from hybridsearch.pipeline.search import plan_slides
from hybridsearch.simulation.injections import InjectedSeries, Injections
from hybridsearch.simulation.measured import measured_curve
from hybridsearch.strain.gaps import good_segments
from hybridsearch.strain.series import ArraySeries

SPACING = 48.0  # s; closer signals would raise the estimate of the noise. Long ones may overlap.
_BUCKET = np.arange(80.0, 300.0)  # Hz

Curves = Mapping[str, NoiseCurve]
Drawn = CosmicPopulation | BurstPopulation


@dataclass(frozen=True, eq=False)
class Visit:
    """Its injections have `weight`, their time's. Mergers have `volume`, as in `cosmic_sample`."""

    chunk: Chunk
    draw: Callable[[Curves], Injections]


def drawn_visits(chunks: Sequence[Chunk], population: Drawn, count: int, seed: int) -> list[Visit]:
    """Return visits with about `count` injections in all, spread evenly over the chunks."""
    rng, lengths = np.random.default_rng(seed), np.diff([chunk.search for chunk in chunks]).ravel()
    room = np.maximum(lengths // SPACING, 1).astype(int)
    step = room.sum() / count
    visits = []
    for block, i in enumerate(np.arange(step * rng.random(), len(chunks), step).astype(int)):
        slot = lengths[i] / room[i]
        tc = chunks[i].search[0] + slot * (np.arange(room[i]) + rng.random())
        visits.append(
            Visit(chunks[i], functools.partial(_drawn, population, tc, slot, seed, block))
        )
    return visits


def _drawn(
    population: Drawn, tc: np.ndarray, slot: float, seed: int, block: int, curves: Curves
) -> Injections:
    rng = np.random.default_rng([seed, block + 1])
    if isinstance(population, BurstPopulation):
        drawn = Injections.draw(population, tc, rng)
        drawn = drawn.replace(snr=network_snr(drawn, curves))
    else:
        drawn = cosmic_sample(population, curves, tc, rng)
    return drawn.replace(weight=np.full(len(tc), slot), block=np.full(len(tc), block))


def listed_visits(chunks: Sequence[Chunk], injections: Injections) -> list[Visit]:
    """Return visits with the injections that merge in the chunks. Crowded ones take turns."""
    injections = injections.replace(weight=np.ones(len(injections)))[np.argsort(injections["tc"])]
    visits = []
    for chunk in chunks:
        own = injections[slice(*np.searchsorted(injections["tc"], chunk.search))]
        crowds = np.searchsorted(own["tc"], own["tc"] + SPACING) - np.arange(len(own))
        turns = crowds.max(initial=0)
        visits += [Visit(chunk, functools.partial(_listed, own[i::turns])) for i in range(turns)]
    return visits


def _listed(injections: Injections, curves: Curves) -> Injections:
    return injections


def recover(engine: Engine, common: CommonScale, odds: MergerOdds, visit: Visit) -> Injections:
    """Return a visit's injections, with `stat` on the common scale and `p_astro`.

    Those that were missed have -inf and 0.
    """
    strain, curves, scale = read_noise(engine, visit.chunk)
    injections = visit.draw(curves)
    scaled = injections.louder(scale)
    chunk = replace(visit.chunk, series=tuple(InjectedSeries.of(s, scaled) for s in strain))
    stretches = engine.without_estimates().search_chunk(chunk, plan_slides(1, 0)).stretches
    found = (each.events for each in stretches)
    ranked = ([events.time, common.stat(events), odds.p_astro(events)] for events in found)
    time, *columns = np.hstack([np.empty((3, 0)), *ranked])
    earliest, latest = event_window(injections)
    finds = (earliest[:, None] <= time) & (time <= latest[:, None])
    stat, p_astro = (
        np.where(finds, each, -np.inf).max(axis=1, initial=-np.inf) for each in columns
    )
    return injections.replace(stat=stat, p_astro=np.maximum(p_astro, 0))


def event_window(injections: Injections) -> tuple[np.ndarray, np.ndarray]:
    """Return the GPS times between which an event finds each: near a merger, or during a burst."""
    before, after = injections.burst_duration if injections.are_bursts else (0.0, 0.0)
    return injections["tc"] - before - VAR, injections["tc"] + after + VAR


def read_noise(engine: Engine, chunk: Chunk) -> tuple[list[ArraySeries], Curves, float]:
    """Return a chunk's data, their noise curves in strain, and the factor on the strain."""
    strain = [_with_nan_gaps(series) for series in chunk.load()]
    measured = {series.detector: measured_curve(series, engine.f_lower) for series in strain}
    # A detector with no data here is given O3's curve, which says nothing of the others' units.
    real = [curve for name, curve in measured.items() if curve.name == name]
    asd = min((math.sqrt(np.median(curve(_BUCKET))) for curve in real), default=None)
    if not (scale := 1 if asd is None else known_scale(asd)):
        raise InputError(
            f"the noise at GPS {chunk.search[0]:.0f} is {asd:.2g} per root Hz, so distances in it "
            "are unknown; give calibrated strain that has not been whitened"
        )
    curves = measured | {curve.name: replace(curve, psd=curve.psd / scale**2) for curve in real}
    return strain, curves, scale


def _with_nan_gaps(series: ArraySeries) -> ArraySeries:
    """Mark every gap as NaN, since a signal added to a constant gap would pass for data."""
    samples = np.full(series.length, np.nan)
    for first, stop in good_segments(series.samples):
        samples[first:stop] = series.samples[first:stop]
    return replace(series, samples=samples)
