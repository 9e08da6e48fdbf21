"""The matched-filter stage: one template bank, with the model that ranks its events."""

import functools
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hybridsearch.bank.bank import Bank
from hybridsearch.coincidence.candidates import Candidates, find_candidates
from hybridsearch.coincidence.slides import ChunkSlides
from hybridsearch.conditioning.transients import MergerTest
from hybridsearch.filtering.clustering import loudest_in_window
from hybridsearch.filtering.filters import Filters
from hybridsearch.filtering.long_templates import LongFilters
from hybridsearch.filtering.loud import merger_behind, without_others_mergers
from hybridsearch.filtering.preselection import DEFAULT_PRESELECTION, Preselection
from hybridsearch.filtering.short_templates import ShortFilters
from hybridsearch.filtering.stream import Stream, filter_network
from hybridsearch.followup.diagnostics import (
    BackgroundSnapshots,
    Diagnostics,
    sample_triggers,
    worth_keeping,
)
from hybridsearch.followup.estimates import ESTIMATES, estimate
from hybridsearch.followup.snapshots import Snapshots, is_loud, take_snapshot
from hybridsearch.physics.band import Band
from hybridsearch.physics.waveforms import PARAMETERS
from hybridsearch.ranking.forms import FORMS
from hybridsearch.ranking.inputs import measure_inputs
from hybridsearch.ranking.model import Model, stat_floor
from hybridsearch.stages.events import Events, Findings, in_detector_columns
from hybridsearch.stages.interface import ConditionedChunk, TriggerStage, Workspace

# The parameters of a bank's events. Every events file has them, blank where there is no template.
TEMPLATE_COLUMNS = {"bank_id": int, "template_id": int, "at_bank_edge": bool} | dict.fromkeys(
    [*PARAMETERS, *ESTIMATES], float
)


@dataclass(frozen=True)
class BankStage(TriggerStage):
    """A bank and its model, as file names. Each process reads them once."""

    bank_id: int  # its place among the banks that are searched
    bank_file: Path  # as the user gave it
    prepared_file: Path  # the same, or the bank that was made from PyCBC's file
    model_file: Path | None
    modified: tuple[int, int]  # ns, of the last two, so that rewritten files are read again
    preselection: Preselection = DEFAULT_PRESELECTION
    estimates_sources: bool = field(default=True, compare=False)  # else those columns are NaN

    def find_events(
        self, data: ConditionedChunk, slides: ChunkSlides, keep_features: bool
    ) -> Findings:
        by_part = [
            self._search_part(filters, data, slides, keep_features)
            for filters in self.filters(data.workspace)
        ]
        return Findings.concatenate(by_part)

    def _search_part(
        self, filters: Filters, data: ConditionedChunk, slides: ChunkSlides, keep_features: bool
    ) -> Findings:
        streams = self.trigger(filters, data, slides)
        candidates = self.combine(data, streams, slides)
        events = self.rank(data, streams, candidates, keep_features)

        above_floor = events.stat > self.floor
        zero_lag = candidates[above_floor & (candidates.slide == 0)]
        parameters = self._parameters(data, streams, zero_lag)
        diagnostics = _diagnostics(
            data, streams, slides, candidates[above_floor], events[above_floor]
        )
        snapshots = _snapshots(data, streams, zero_lag)
        return Findings(events[above_floor], parameters, snapshots, diagnostics)

    def trigger(
        self, filters: Filters, data: ConditionedChunk, slides: ChunkSlides
    ) -> list[Stream]:
        """Filter each detector's strain with a part of the bank, for its triggers and glitches."""
        if filters.part.is_long:
            strain = [without_others_mergers(filters, each) for each in data.strain]
            return filter_network(filters, strain, self.preselection, slides.segment)
        # Short templates find the glitches around the searched time too, which give their rate.
        return filter_network(filters, data.strain, self.preselection)

    def combine(
        self, data: ConditionedChunk, streams: list[Stream], slides: ChunkSlides
    ) -> Candidates:
        """Sum the detectors coherently around each trigger, in every slide, and cluster by eta0."""
        candidates = find_candidates(streams, data.network, slides, self.preselection.slack)
        seconds = candidates.sample[:, 0] / data.sample_rate
        return candidates[loudest_in_window(candidates.slide, seconds, candidates.eta0)]

    def rank(
        self,
        data: ConditionedChunk,
        streams: list[Stream],
        candidates: Candidates,
        keep_features: bool,
    ) -> Events:
        """Return an event for each candidate, with the weight W that the model gives it."""
        count, model = len(candidates), self.model
        features, w_xgb = np.empty((count, 0), np.float32), np.ones(count)
        if model or keep_features:
            of_network = keep_features or bool(model and FORMS[model.form].reads == "network")
            inputs = measure_inputs(candidates, streams, data.network, of_network)
            if model:
                w_xgb = model.penalty(candidates.eta0, inputs, sum(data.searched) / 2)
            if keep_features:
                features = inputs

        part, template = streams[0].filters.part, _templates(streams, candidates)
        merger_times = data.gps(candidates.sample) + part.merger_time[template, None]
        snr = np.abs(candidates.z)
        return Events(
            slide=candidates.slide,
            slides=candidates.slides,
            time=merger_times[np.arange(count), snr.argmax(axis=1)],
            eta0=candidates.eta0,
            w_xgb=w_xgb,
            total_mass=part.binaries[template, :2].sum(axis=1),
            times=in_detector_columns(data.network, merger_times),
            snr=in_detector_columns(data.network, snr),
            chisq=in_detector_columns(data.network, candidates.chisq),
            features=features,
        )

    def _parameters(
        self, data: ConditionedChunk, streams: list[Stream], candidates: Candidates
    ) -> dict[str, np.ndarray]:
        """Return the `TEMPLATE_COLUMNS`: each candidate's template, and estimates of its source."""
        template = _templates(streams, candidates)
        template_id = streams[0].filters.part.rows[template]
        estimates = np.full((len(candidates), len(ESTIMATES)), np.nan)
        if self.estimates_sources:
            for row, (samples, eta0) in enumerate(
                zip(candidates.sample, candidates.eta0, strict=True)
            ):
                estimates[row] = estimate(streams, data.network, template[row], samples, eta0)
        return {
            "bank_id": np.full(len(candidates), self.bank_id),
            "template_id": template_id,
            "at_bank_edge": self.bank.at_edge[template_id],
            **dict(zip(PARAMETERS, self.bank.binaries[template_id].T, strict=True)),
            **dict(zip(ESTIMATES, estimates.T, strict=True)),
        }

    def merger_test(self, workspace: Workspace) -> MergerTest:
        return functools.partial(merger_behind, self.filters(workspace))

    def filters(self, workspace: Workspace) -> list[Filters]:
        """Return each part's filters on a back end. They are made for a worker's first chunk."""
        if self.bank not in workspace.cache:
            workspace.cache[self.bank] = [
                (LongFilters if part.is_long else ShortFilters)(part, workspace.backend)
                for part in self.bank.parts
            ]
        return workspace.cache[self.bank]

    @property
    def bank(self) -> Bank:
        return read_bank(self.prepared_file, self.modified[0])

    @property
    def filters_held(self) -> int:
        """How many filters a device holds for the bank; long ones are made as they are used."""
        hierarchies = ((part.coarse, part.is_long) for part in self.bank.parts)
        return sum(len(coarse) if long else coarse.neighbours.size for coarse, long in hierarchies)

    @property
    def model(self) -> Model | None:
        return read_model(self.model_file, self.modified[1]) if self.model_file else None

    @property
    def name(self) -> str:
        return self.bank_file.name

    @property
    def band(self) -> Band:
        return self.bank.parts[0].band

    @property
    def floor(self) -> float:
        return stat_floor(self.model)

    @property
    def lead(self) -> int:
        return max(part.lead for part in self.bank.parts)

    @property
    def time_offsets(self) -> tuple[float, float]:
        merger_times = [part.merger_time for part in self.bank.parts]
        return min(map(np.min, merger_times)), max(map(np.max, merger_times))

    @property
    def chunk_boundaries(self) -> list[float]:
        return self.model.cuts if self.model else []


@functools.cache
def read_bank(file: Path, modified: int) -> Bank:
    """Read a bank, unless this process has done so since the file was `modified`."""
    return Bank.read(file)


@functools.cache
def read_model(file: Path, modified: int) -> Model:
    """Read a model, unless this process has done so since the file was `modified`."""
    return Model.read(file)


def _templates(streams: list[Stream], candidates: Candidates) -> np.ndarray:
    """Return the index in its part of each candidate's template."""
    return streams[0].filters.template[candidates.filter_index]


def _snapshots(
    data: ConditionedChunk, streams: list[Stream], candidates: Candidates
) -> list[Snapshots | None]:
    """Return the data around each candidate in every detector, or None if it is not loud."""

    def around(index: int) -> Snapshots:
        filter_index, samples = candidates.filter_index[index], candidates.sample[index]
        centre = samples[np.abs(candidates.z[index]).argmax()]
        by_detector = [
            take_snapshot(stream, name, filter_index, sample, centre, data.start)
            for name, stream, sample in zip(data.network, streams, samples, strict=True)
        ]
        return Snapshots.concatenate(by_detector)

    seconds = data.searched[1] - data.searched[0]
    return [around(i) if is_loud(eta0, seconds) else None for i, eta0 in enumerate(candidates.eta0)]


def _diagnostics(
    data: ConditionedChunk,
    streams: list[Stream],
    slides: ChunkSlides,
    candidates: Candidates,
    events: Events,
) -> Diagnostics:
    """Return each detector's loudest triggers, and the data of the loudest background events."""
    filters, network = streams[0].filters, list(zip(data.network, streams, strict=True))

    def behind(index: int) -> BackgroundSnapshots:
        filter_index, samples = candidates.filter_index[index], candidates.sample[index]
        by_detector = [
            take_snapshot(stream, name, filter_index, sample, sample, data.start, with_asd=False)
            for (name, stream), sample in zip(network, samples, strict=True)
        ]
        mass1, mass2 = filters.part.binaries[filters.template[filter_index], :2]
        return BackgroundSnapshots(
            **vars(Snapshots.concatenate(by_detector)),
            eta0=events.eta0[index].repeat(len(network)),
            w_xgb=events.w_xgb[index].repeat(len(network)),
            mass1=mass1.repeat(len(network)),
            mass2=mass2.repeat(len(network)),
            chisq=candidates.chisq[index],
        )

    samples = [sample_triggers(stream, name, data.start, data.searched) for name, stream in network]
    times, snr = data.gps(candidates.sample), np.abs(candidates.z)
    loudest = worth_keeping(events.slide, events.stat, times, snr, slides)
    background = Diagnostics(background=[behind(index) for index in loudest])
    return Diagnostics.join([*map(Diagnostics, samples), background])
