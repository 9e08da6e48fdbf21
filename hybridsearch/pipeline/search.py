"""The plan of a search, and running it whole or as one shard."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hybridsearch.coincidence.slides import Slides
from hybridsearch.errors import InputError
from hybridsearch.files import FileName
from hybridsearch.pipeline.assemble import assemble
from hybridsearch.pipeline.chunks import Chunk, searched_time
from hybridsearch.pipeline.coverage import Coverage
from hybridsearch.pipeline.engine import Engine
from hybridsearch.pipeline.results import MergedResults
from hybridsearch.pipeline.selection import Selection
from hybridsearch.pipeline.shards import Shard, identify, share
from hybridsearch.significance.earlier import EarlierSearch
from hybridsearch.significance.events import SearchResult
from hybridsearch.stages.interface import TriggerStage
from hybridsearch.strain.gaps import good_segments
from hybridsearch.strain.segments import duration
from hybridsearch.workers.journal import Journal

if TYPE_CHECKING:
    from distributed import Client

MIN_SLIDES, MAX_SLIDES = 100, 10_000
_DEFAULT_BACKGROUND = 300_000  # s of slides that short data get by default, if they have room
# The slides that keep even the quietest events are at least so many, and make so many seconds.
_FULL_SLIDES, _FULL_BACKGROUND = 2, 60_000


@dataclass(frozen=True, eq=False)
class SearchPlan:
    """What is to be searched, and how. Making it reads little more than the files' headers."""

    engine: Engine
    chunks: list[Chunk]
    slides: Slides
    coverage: Coverage
    earlier: EarlierSearch | None  # the search whose background is to be used
    recorded: dict[str, Any]  # further settings for the events file

    @classmethod
    def of(
        cls,
        selection: Selection,
        stages: Sequence[TriggerStage],
        slides: int | None = None,
        background: SearchResult | FileName | None = None,
    ) -> Self:
        """Plan a search. `slides` and `background` are as in `hybridsearch.search`."""
        engine = Engine(tuple(stages))
        chunks = engine.plan(selection.strain, excluded=selection.excluded)
        coincident = [chunk for chunk in chunks if len(chunk.network) > 1]
        _refuse_copies(coincident)
        coverage = selection.coverage
        if engine.fewest_detectors > 1:
            coverage = coverage.without_lone_time(selection.strain)
        slide_plan = plan_slides(max(duration(searched_time(coincident)), 1), slides)

        earlier = None if background is None else EarlierSearch.of(background)
        if earlier:
            networks = {"".join(chunk.network) for chunk in chunks}
            earlier.check(engine.ranking, networks, duration(searched_time(chunks)))
        recorded = {"idle_vetoes": selection.idle_vetoes, "strain_channels": selection.channels}
        return cls(engine, chunks, slide_plan, coverage, earlier, recorded)

    def recording(self, settings: dict[str, Any]) -> Self:
        """Return the same plan, with more settings to store beside its result."""
        return replace(self, recorded=self.recorded | settings)

    def settings(self, engine: Engine) -> dict[str, Any]:
        """Return all that is known of the search before it runs on an engine."""
        return engine.settings | {"slides": self.slides.count} | self.recorded

    def run(
        self,
        workers: int | None = None,
        device: str = "auto",
        client: "Client | None" = None,
        journal: Journal | None = None,
    ) -> SearchResult:
        """Search every chunk, and compute the significance of the events."""
        engine = self.engine.on(device, client)
        results = engine.run(self.chunks, self.slides, workers, client=client, journal=journal)
        merged = MergedResults.of(results, self.coverage).for_assembly()
        if journal and not len(merged.stretches):
            journal.clear()  # the input is about to be refused, so there is nothing to resume
        result = assemble(merged, self.coverage, self.settings(engine))
        return self.earlier.apply_to(result) if self.earlier else result

    def run_shard(
        self,
        number: int,
        count: int,
        workers: int | None = None,
        device: str = "auto",
        client: "Client | None" = None,
        journal: Journal | None = None,
    ) -> Shard:
        """Search one of `count` shares. Shard 0 is shard `count`, so jobs may count from 0 or 1."""
        if not 0 <= number <= count or count < 1:
            raise InputError(f"there is no shard {number}/{count}; give I/N with I from 1 to N")
        if self.earlier:
            raise InputError("a shard has no rates yet; give --background to hybrid-merge instead")
        engine, number = self.engine.on(device, client), number or count
        identity = identify(engine, self.chunks, self.slides, self.coverage)
        chunks = share(self.chunks, number, count)
        results = engine.run(chunks, self.slides, workers, client=client, journal=journal)
        merged = MergedResults.of(results, self.coverage)
        return Shard(number, count, identity, self.settings(engine), self.coverage, merged)


def plan_slides(seconds: float, count: int | None = None) -> Slides:
    """Return the time slides for so many seconds of coincident data; by default, enough."""
    if count is None:
        count = min(max(MIN_SLIDES, math.ceil(_DEFAULT_BACKGROUND / seconds)), MAX_SLIDES)
    if not 0 <= count <= MAX_SLIDES:
        raise InputError(f"cannot make {count} slides; ask for 0 to {MAX_SLIDES:,}")
    full = max(_FULL_SLIDES, math.ceil(_FULL_BACKGROUND / seconds))
    return Slides(count, full, planned=count * seconds)


def _refuse_copies(chunks: Sequence[Chunk]) -> None:
    """Refuse one detector's strain given as another's, judging by the first second with data."""
    for chunk in chunks:
        for time in np.linspace(*chunk.read, 8, endpoint=False).tolist():
            pieces = [series.crop(time, time + 1) for series in chunk.series]
            if any(duration(good_segments(piece.samples)) <= piece.rate / 2 for piece in pieces):
                continue
            for one, other in itertools.combinations(pieces, 2):
                if np.array_equal(one.samples, other.samples, equal_nan=True):
                    raise InputError(
                        f"{one.detector} and {other.detector} have the same samples at GPS "
                        f"{time:.0f}; give each detector its own strain"
                    )
            return
