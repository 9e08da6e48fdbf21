"""The trigger stages on a device: handing chunks to workers, and what a worker does with one."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from hybridsearch import __version__
from hybridsearch.backend.select import is_stale, room_by_card, select_backend
from hybridsearch.bank.bank import DEFAULT_BANK
from hybridsearch.coincidence.slides import ChunkSlides, Slides
from hybridsearch.conditioning.condition import EDGE
from hybridsearch.files import FileNames
from hybridsearch.filtering.clustering import loudest_in_window
from hybridsearch.physics.detectors import DETECTORS
from hybridsearch.pipeline.chunks import NETWORK_SIZES, Chunk, plan_chunks, read_chunk
from hybridsearch.pipeline.condition import condition_chunk
from hybridsearch.pipeline.coverage import Reasons
from hybridsearch.pipeline.results import ChunkResult, StretchResult
from hybridsearch.stages.bank import BankStage
from hybridsearch.stages.burst import BurstStage
from hybridsearch.stages.choice import bank_stages
from hybridsearch.stages.events import Findings
from hybridsearch.stages.interface import TriggerStage, Workspace
from hybridsearch.stages.joining import one_per_source
from hybridsearch.strain.series import Series
from hybridsearch.workers import Output, Task, run_tasks
from hybridsearch.workers.digests import digest, file_contents
from hybridsearch.workers.journal import Journal
from hybridsearch.workers.processes import cores

if TYPE_CHECKING:
    from distributed import Client

STATISTIC_VERSION = __version__.rpartition(".")[0]  # a patch release does not change it
_OVERLAP = 0.05  # s searched beyond each end of a chunk, so that no merger falls between two


@dataclass(frozen=True)
class Engine:
    """Trigger stages, and the device that runs them. It is small, and is sent to each worker."""

    stages: tuple[TriggerStage, ...]
    device: str = "cpu"
    no_gpu: str = ""  # why no GPU is used, if one was wanted
    most_workers: int | None = field(default=None, compare=False)  # that its memory has room for

    @classmethod
    def of(
        cls, bank: FileNames = DEFAULT_BANK, model: FileNames | None = "auto", device: str = "auto"
    ) -> Self:
        """Return the engine that searches with some banks and models."""
        return cls(bank_stages(bank, model)).on(device)

    def on(self, device: str, client: "Client | None" = None) -> Self:
        """Return the same stages on `cpu`, `cuda` or whichever `auto` finds.

        The workers of a Dask `client` choose for themselves, as they may have GPUs of their own.
        """
        if client:
            return replace(self, device=device, no_gpu="", most_workers=None)
        backend, no_gpu = select_backend(device, self._filters)
        most_workers = None
        if backend.name == "cuda":  # this process may search too, so it keeps its own place
            most_workers = max(sum(room_by_card(self._filters).values()) - 1, 1)
        return replace(self, device=backend.name, no_gpu=no_gpu, most_workers=most_workers)

    def without_estimates(self) -> Self:
        """Return an engine that finds the same events faster, with no estimates of the sources."""
        stages = (
            replace(stage, estimates_sources=False) if isinstance(stage, BankStage) else stage
            for stage in self.stages
        )
        return replace(self, stages=tuple(stages))

    # In the command's process

    def plan(
        self,
        strain: Sequence[Series],
        boundaries: Sequence[float] = (),
        excluded: Reasons | None = None,
        sizes: tuple[int, ...] = NETWORK_SIZES,
    ) -> list[Chunk]:
        """Return `plan_chunks` for these stages. Each holds only the strain that it will read."""
        own_boundaries = [time for stage in self.stages for time in stage.chunk_boundaries]
        sizes = tuple(size for size in sizes if size >= self.fewest_detectors)
        chunks = plan_chunks(strain, self.lead, [*boundaries, *own_boundaries], excluded, sizes)
        return [chunk.trimmed() for chunk in chunks]

    def run(
        self,
        chunks: Sequence[Chunk],
        slides: Slides,
        workers: int | None,
        keep_features: bool = False,
        client: "Client | None" = None,
        journal: Journal | None = None,
    ) -> Iterator[ChunkResult]:
        """Yield `search_chunk` of each chunk in order, from the workers."""
        task = functools.partial(self.search_chunk, slides=slides, keep_features=keep_features)
        return self.map(task, chunks, workers, "Searching", client, journal)

    def map(
        self,
        function: Callable[[Task], Output],
        tasks: Sequence[Task],
        workers: int | None,
        label: str,
        client: "Client | None" = None,
        journal: Journal | None = None,
    ) -> Iterator[Output]:
        """Call `run_tasks` for a function that searches, on as many workers as the device holds."""
        if self.most_workers:
            workers = min(workers or cores(), self.most_workers)
        if self.no_gpu:
            label += f" on the CPU, as {self.no_gpu}"
        return run_tasks(function, tasks, workers, label, client, journal)

    # In a worker

    def search_chunk(
        self, chunk: Chunk, slides: Slides, keep_features: bool = False
    ) -> ChunkResult:
        """Read a chunk, split it where a detector has a long gap, and search each stretch."""
        lacking, stretches, out_of_lock = read_chunk(chunk, self.lead)
        results = [self.search_stretch(stretch, slides, keep_features) for stretch in stretches]
        workspace, no_gpu = self._prepared
        device = workspace.backend.name
        return ChunkResult(results, lacking, out_of_lock, device, self.no_gpu or no_gpu)

    def search_stretch(
        self, stretch: Chunk, slides: Slides, keep_features: bool = False
    ) -> StretchResult:
        """Condition strain that is in memory, run every stage on it, and cluster their events."""
        conditioned = condition_chunk(stretch, self.stages, self.workspace)
        own_slides = [_slides_for(stage, stretch, slides) for stage in self.stages]
        by_stage = [
            stage.find_events(data, own, keep_features)
            for stage, data, own in zip(self.stages, conditioned, own_slides, strict=True)
        ]
        findings = _clustered(one_per_source(by_stage), stretch)
        return StretchResult.of(conditioned, own_slides[0], findings)

    @property
    def workspace(self) -> Workspace:
        """This process's back end for these stages."""
        return self._prepared[0]

    @property
    def _prepared(self) -> tuple[Workspace, str]:
        """The `workspace`, and the reason if `auto` took the CPU in this process."""
        needs = self.stages, self.device, self._filters
        if is_stale(_workspace(*needs)[0].backend):
            _workspace.cache_clear()
        return _workspace(*needs)

    @property
    def _filters(self) -> int:
        """How many filters a worker holds."""
        return sum(stage.filters_held for stage in self.banks)

    # What the stages are

    @property
    def banks(self) -> list[BankStage]:
        """The matched-filter stages."""
        return [stage for stage in self.stages if isinstance(stage, BankStage)]

    @property
    def template_free(self) -> list[TriggerStage]:
        """The other stages."""
        return [stage for stage in self.stages if not isinstance(stage, BankStage)]

    @property
    def bursts(self) -> list[BurstStage]:
        """The stage for bursts, if there is one."""
        return [stage for stage in self.stages if isinstance(stage, BurstStage)]

    @property
    def fewest_detectors(self) -> int:
        """The size of the smallest network that any stage can search."""
        return min(stage.fewest_detectors for stage in self.stages)

    @property
    def lead(self) -> int:
        """The seconds of data that the longest signal needs."""
        return max(stage.lead for stage in self.stages)

    @property
    def f_lower(self) -> float:
        """The lowest frequency that is searched, in Hz."""
        return min(stage.band.f_lower for stage in self.stages)

    @property
    def ranking(self) -> dict[str, str]:
        """What two searches must share for their statistics to be comparable, as digests."""
        parts = {
            "bank": tuple(stage.bank_file for stage in self.banks),
            "model": tuple(stage.model_file for stage in self.banks),
            "template-free stage": tuple(self.template_free),
        }
        digests = {name: digest(part, file_contents).hex() for name, part in parts.items() if part}
        return {"statistic": STATISTIC_VERSION} | digests

    @property
    def settings(self) -> dict[str, Any]:
        """What the events file records of the stages."""
        files = [file for stage in self.banks for file in (stage.bank_file, stage.model_file)]
        files += [stage.model_file for stage in self.bursts]
        return {
            "banks": [stage.name for stage in self.banks],
            "models": [stage.model_file and stage.model_file.name for stage in self.banks],
            "bank_settings": [asdict(stage.bank.settings) for stage in self.banks],
            "sha256": [file_contents(file) for file in files if file],
            "template_free_stages": [stage.name for stage in self.template_free],
            "burst_models": [s.model_file and s.model_file.name for s in self.bursts],
            "f_lower": self.f_lower,
            "floor": min(stage.floor for stage in self.stages),
            "ranking": self.ranking,
        }


@functools.lru_cache(maxsize=2)  # filters are large, so only the latest searches' are kept
def _workspace(
    stages: tuple[TriggerStage, ...], device: str, filters: int
) -> tuple[Workspace, str]:
    backend, no_gpu = select_backend(device, filters)
    return Workspace(backend), no_gpu


def _slides_for(stage: TriggerStage, stretch: Chunk, slides: Slides) -> ChunkSlides:
    """Lay the slides out over the samples whose triggers can give events in the time searched."""
    (start, end), (least_offset, most_offset) = stretch.read, stage.time_offsets
    first = max(stretch.search[0] - max(most_offset, 0), start + EDGE) - _OVERLAP
    last = min(stretch.search[1] - min(least_offset, 0), end - EDGE) + _OVERLAP
    segment = range(stage.band.even_samples(first - start), stage.band.even_samples(last - start))
    rate = stage.band.sample_rate
    known_mergers = [(time - start) * rate for time in stretch.known]
    return slides.within(segment, rate, len(stretch.network), known_mergers)


def _clustered(findings: Findings, stretch: Chunk) -> Findings:
    """Keep the events in a stretch's own time, and of those at one time the loudest.

    Every slide is treated like zero lag, so the background includes the trials of all the stages.
    """
    start, end = stretch.search
    time = findings.events.time
    findings = findings[(time > start - _OVERLAP) & (time < end + _OVERLAP)]
    events = findings.events
    in_first_detector = events.times[:, list(DETECTORS).index(stretch.network[0])]
    return findings[loudest_in_window(events.slide, in_first_detector, events.stat)]
