"""Measuring sensitivity: search strain for its thresholds, and then again with injections."""

import functools
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hybridsearch.errors import InputError
from hybridsearch.evaluation.campaign import slides_for
from hybridsearch.evaluation.distances import Distances
from hybridsearch.evaluation.efficiency import Efficiency
from hybridsearch.evaluation.injection_set import InjectionSet, is_injection_set
from hybridsearch.evaluation.odds import MergerOdds
from hybridsearch.evaluation.scale import REFERENCE_MASS, CommonScale
from hybridsearch.evaluation.suitability import refuse_uncovered, suitability_notes
from hybridsearch.evaluation.visits import (
    Visit,
    drawn_visits,
    event_window,
    listed_visits,
    read_noise,
    recover,
)
from hybridsearch.evaluation.volume_time import MASS_EDGES, MassBins, VolumeTime
from hybridsearch.physics.burst_populations import BurstPopulation
from hybridsearch.physics.populations import CosmicPopulation
from hybridsearch.pipeline.assemble import VAR
from hybridsearch.pipeline.chunks import Chunk, searched_time
from hybridsearch.pipeline.search import MIN_SLIDES, SearchPlan, plan_slides
from hybridsearch.significance.events import SearchResult
from hybridsearch.significance.far import MONTH
from hybridsearch.significance.single import CLASSES, COUNTABLE
from hybridsearch.simulation.injections import Injections
from hybridsearch.strain.segments import contains, difference, duration, union
from hybridsearch.workers.journal import Journal

if TYPE_CHECKING:
    from distributed import Client

COUNT, LEAST_COUNT = 2000, 100  # injections
_UNCOVERED = 0.01  # the share of the time searched beyond a set's ends that is worth a note

Source = CosmicPopulation | BurstPopulation | InjectionSet | Injections


@dataclass(frozen=True, eq=False)
class _Trial:
    """The injections to make, and what is stated about them."""

    visits: list[Visit]
    description: str
    population: CosmicPopulation | None = None  # that their volumes are for
    draws: float | None = None  # in the whole of an LVK set, whose volumes are Mpc³ s
    notes: list[str] = field(default_factory=list)


def are_bursts(source: Source) -> bool:
    return isinstance(source, BurstPopulation) or (
        isinstance(source, Injections) and source.are_bursts
    )


def open_injections(path: Path) -> InjectionSet | Injections:
    """Open an injection file of any kind. An LVK set is reweighted to the observed population."""
    return InjectionSet(path) if is_injection_set(path) else Injections.read(path)


def measure_sensitivity(
    plan: SearchPlan,
    source: Source,
    count: int = COUNT,
    seed: int = 0,
    distances: Distances | None = None,
    workers: int | None = None,
    device: str = "auto",
    client: "Client | None" = None,
    journal: Journal | None = None,
) -> VolumeTime | Efficiency:
    """Run a planned search for its thresholds, and then again with injections.

    `count` injections are drawn from a population. `distances` says how listed ones were drawn.
    Mergers give a volume-time, and bursts an efficiency.
    """
    if distances and isinstance(source, InjectionSet):
        raise InputError(
            "an LVK set is weighted by its own draw density; state no distances for it"
        )
    if distances and are_bursts(source):
        raise InputError("bursts have an hrss and no distance; state no distances for them")
    if distances and not isinstance(source, Injections):
        raise InputError("a distribution of distances describes listed injections; give their file")
    if count < LEAST_COUNT:
        raise InputError(f"{count} injections are too few; ask for {LEAST_COUNT} or more")
    engine, chunks = plan.engine.on(device, client), plan.chunks
    if not chunks:
        plan.run(workers, device)  # which says why there is nothing to search
    trial = _trial(chunks, source, count, seed, distances)
    if trial.population:
        refuse_uncovered(engine.stages, trial.population)
    if not trial.visits:
        raise InputError(
            f"no injection merges in the time searched, from GPS {chunks[0].search[0]:.0f} to "
            f"{chunks[-1].search[1]:.0f}; give injections with their tc in it"
        )
    read_noise(engine, trial.visits[0].chunk)  # to refuse unusable data before the long search

    result = plan.run(workers, device, client, journal)
    common = CommonScale.of(result)
    odds = MergerOdds.of(result, plan.earlier.result if plan.earlier else None)
    task = functools.partial(recover, engine, common, odds)
    found = engine.map(task, trial.visits, workers, "Injecting", client, journal)
    injections = _counted(Injections.concatenate(list(found)), result, bool(trial.draws))
    if not odds.is_known:
        injections = injections.replace(p_astro=np.full(len(injections), np.nan))
    notes = [
        *trial.notes,
        *suitability_notes(engine.stages, injections),
        *_threshold_notes(result),
        *([] if injections.are_bursts else _p_astro_notes(odds)),
    ]
    measured = (injections, common.background, result.livetime, trial.description, notes)
    if injections.are_bursts:
        return Efficiency(*measured, result.settings, result)
    bins = _mass_bins(injections, trial.population, distances)
    return VolumeTime(*measured, result.settings, result, mass_bins=bins, draws=trial.draws)


def with_long_background(plan: SearchPlan) -> SearchPlan:
    """Return a plan whose time slides make 30 months, and so set thresholds at low rates.

    Slides of three detectors cost far more, so a plan that has any is left as it is.
    """
    if max((len(chunk.network) for chunk in plan.chunks), default=0) != 2:
        return plan
    seconds = duration(searched_time(chunk for chunk in plan.chunks if len(chunk.network) == 2))
    count = max(slides_for(seconds), MIN_SLIDES)
    return replace(plan, slides=plan_slides(max(seconds, 1), count))


def _trial(
    chunks: list[Chunk], source: Source, count: int, seed: int, distances: Distances | None
) -> _Trial:
    if isinstance(source, InjectionSet):
        return _from_set(chunks, source)
    if not isinstance(source, Injections):
        cosmic = source if isinstance(source, CosmicPopulation) else None
        return _Trial(drawn_visits(chunks, source, count, seed), str(source), cosmic)
    if source.are_bursts:
        return _Trial(listed_visits(chunks, source), "The given bursts")
    listed, description = _with_volumes(source, distances)
    return _Trial(listed_visits(chunks, listed), description)


def _from_set(chunks: list[Chunk], source: InjectionSet) -> _Trial:
    """Return the trial of those of a set's injections that merge in the chunks."""
    searched = searched_time(chunks)
    rows, name = source.within(searched), Path(source.path).name
    visits = listed_visits(chunks, rows.injections)
    if not rows.draws:
        reason = "it does not state its draw density, `total_generated` and analysis time"
        return _Trial(visits, f"The injections of {name}, which are only counted, since {reason}")
    notes = ["Mergers outside the set's range of masses, spins and redshifts count as missed."]
    uncovered = duration(difference(searched, rows.extent[None]))
    if uncovered > _UNCOVERED * duration(searched):
        notes.append(f"{uncovered:,.0f} s of the time searched lie beyond the set, and add no VT.")
    description = f"The injections of {name}, reweighted to {source.population}"
    return _Trial(visits, description, source.population, rows.draws, notes)


def _with_volumes(injections: Injections, distances: Distances | None) -> tuple[Injections, str]:
    """Add the volume that each would stand for alone, and say in words where that comes from.

    It comes from the user or from the file. A sample cannot tell how it was drawn.
    """
    volume = injections["volume"] if "volume" in injections else np.full(len(injections), np.nan)
    if volume.dtype.kind not in "iuf" or np.any(np.isinf(volume) | (volume < 0)):
        raise InputError("an injection's volume is not a size; give Mpc³, zero or more")
    is_listed = not np.isnan(volume).any()
    if distances and is_listed:
        raise InputError("the injections list their own volumes; state no distances for them")
    if distances:
        volume = distances.volumes(injections)
        words = f"stated to have {distances}; no other space is counted"
    elif is_listed:
        words = "with the volumes that they list"
    else:
        volume = np.full(len(injections), np.nan)
        words = (
            "which are only counted. To measure a volume, give each a `volume`, or state how "
            "their distances were drawn (--uniform-in)"
        )
    return injections.replace(volume=volume * len(injections)), f"The given injections, {words}"


def _counted(injections: Injections, result: SearchResult, are_volume_times: bool) -> Injections:
    """Return the injections in the time searched that lie on no event of the strain's own.

    Each merger's `volume` becomes the Mpc³ that it adds when found.
    """
    events = np.sort(result.events["time"])
    earliest, latest = event_window(injections)
    is_clear = events.searchsorted(earliest) == events.searchsorted(latest, "right")
    kept = injections[is_clear & contains(result.searched, injections["tc"])]
    if not len(kept):
        raise InputError("every injection lies in a gap or on an event; give some at other times")
    columns = dict(kept.columns)
    weight = columns.pop("weight")
    if not kept.are_bursts:
        free = difference(result.searched, union(events[:, None] + [-VAR, VAR]))
        share = 1 / duration(free) if are_volume_times else weight / weight.sum()
        columns["volume"] = columns["volume"] * share
    if "block" in columns:
        columns["block"] = np.unique(columns["block"], return_inverse=True)[1]
    return Injections(columns, kept.static_args)


def _mass_bins(
    injections: Injections, population: CosmicPopulation | None, distances: Distances | None
) -> MassBins:
    """Return the bins, with their shares where the injections' volumes can be told apart by mass.

    Stated `distances` hold for every mass, so each bin's injections are a population of their own.
    Listed volumes may include weights for mass, and then say nothing of one bin alone.
    """
    if population:
        return MassBins("source", np.diff(population.share_below(MASS_EDGES)))
    bins = MassBins.unknown(injections)
    if not distances:
        return bins
    index = replace(bins, frame="detector").index(injections)
    return MassBins("detector", np.bincount(index, minlength=len(bins.share)) / len(index))


def _threshold_notes(result: SearchResult) -> list[str]:
    """Return sentences on where the thresholds come from."""
    notes = [f"The search used {' and '.join(result.networks)}."]
    if len(result.coincident):
        notes.append(
            f"The thresholds come from {result.exclusive.livetime:,.0f} s of time slides, without "
            "confident events; lower rates need more data or more slides."
        )
    for name, alone in result.alone.items():
        notes.append(
            f"For {name} alone they come from its own triggers, and are extrapolated below "
            f"about {COUNTABLE * CLASSES * MONTH / alone.livetime:,.1f} a month."
        )
    if not len(result.coincident):
        notes.append(f"The stat shown is that for a total mass of {REFERENCE_MASS:g}.")
    return notes


def _p_astro_notes(odds: MergerOdds) -> list[str]:
    effect = ", and adds nothing at that threshold" if odds.is_known else ""
    return [
        f"Time with {time} has no p_astro{effect}: {why}." for time, why in odds.unknown.items()
    ]
