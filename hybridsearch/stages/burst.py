"""The stage without templates: coherent bursts in two or three detectors."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from hybridsearch.burst.candidates import find_candidates
from hybridsearch.burst.chirplets import BAND
from hybridsearch.burst.frames import network_frames
from hybridsearch.burst.properties import Properties, hrss
from hybridsearch.burst.triggers import find_triggers
from hybridsearch.coincidence.eta0 import FLOOR, to_eta0, to_log_ratio
from hybridsearch.coincidence.slides import ChunkSlides
from hybridsearch.columns import Columns
from hybridsearch.filtering.clustering import loudest_in_window
from hybridsearch.followup.snapshots import Snapshots, is_loud, reconstruction_row
from hybridsearch.physics.band import Band
from hybridsearch.ranking.burst_features import BURST_INPUTS, Burst
from hybridsearch.ranking.model import Model
from hybridsearch.stages.bank import read_model
from hybridsearch.stages.events import Events, Findings, in_detector_columns
from hybridsearch.stages.interface import ConditionedChunk, TriggerStage

BURST_COLUMNS = (
    "central_frequency",
    "bandwidth",
    "duration",
    "hrss",
    "coherent_energy",
    "null_energy",
    "network_correlation",
    "burst_eta0",
    "burst_w_xgb",
)


@dataclass(frozen=True)
class BurstStage(TriggerStage):
    """The search for bursts, with the file of the model that ranks them."""

    model_file: Path | None
    modified: int  # ns, so that a rewritten file is read again
    share: float = 1.0  # its prior weight, and so its false alarms, over those of a bank

    def find_events(
        self, data: ConditionedChunk, slides: ChunkSlides, keep_features: bool
    ) -> Findings:
        bursts = self.trigger_and_combine(data, slides)
        pairs = _Pairs.of(bursts, data)
        log_ratio = pairs.inputs["log_ratio"].astype(float)
        pairs = pairs[loudest_in_window(pairs.slide, pairs.times[:, 0], log_ratio)]

        stat, w_xgb = self.rank(pairs.inputs, sum(data.searched) / 2)
        # Training also needs the pairs that a model may yet raise.
        reached = pairs.slides if keep_features else np.minimum(pairs.slides, slides.reaching(stat))
        events = Events(
            slide=pairs.slide,
            slides=reached,
            time=pairs.time,
            eta0=stat,
            w_xgb=np.ones(len(pairs)),
            total_mass=np.full(len(pairs), np.nan),
            times=in_detector_columns(data.network, pairs.times),
            snr=in_detector_columns(data.network, pairs.snr),
            chisq=in_detector_columns(data.network, pairs.chisq),
            features=pairs.inputs if keep_features else np.empty((len(pairs), 0), np.float32),
        )

        is_kept, seconds = pairs.slide <= reached, data.searched[1] - data.searched[0]
        measured, snapshots = [], []
        for row in np.flatnonzero(is_kept & (pairs.slide == 0)):
            burst, pair, time = bursts[pairs.burst[row]], pairs.pair[row], pairs.time[row]
            measured.append((*_measure(burst, pair), w_xgb[row]))
            is_drawn = is_loud(stat[row], seconds)
            snapshots.append(_snapshots(data, burst, pair, time) if is_drawn else None)
        columns = np.reshape(measured, (-1, len(BURST_COLUMNS))).T
        return Findings(events[is_kept], dict(zip(BURST_COLUMNS, columns, strict=True)), snapshots)

    def trigger_and_combine(self, data: ConditionedChunk, slides: ChunkSlides) -> list[Burst]:
        """Find each detector's transients, and measure them in the others in every slide."""
        if len(data.network) < self.fewest_detectors:
            return []
        frames = network_frames(data.strain)
        triggers = [find_triggers(own) for own in frames]
        return list(map(Burst.of, find_candidates(frames, triggers, data.network, slides)))

    def rank(self, inputs: np.ndarray, time: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the statistic, on the banks' scale, and W for records around a GPS time."""
        log_ratio, w_xgb = inputs["log_ratio"].astype(float), np.ones(len(inputs))
        if (model := self.model) and model.scale:
            w_xgb = model.penalty(inputs["eta0"], inputs, time)
            log_ratio = to_log_ratio(model.scale(inputs["eta0"] * w_xgb))
        return to_eta0(log_ratio + np.log(self.share)), w_xgb

    @property
    def model(self) -> Model | None:
        return read_model(self.model_file, self.modified) if self.model_file else None

    @property
    def name(self) -> str:
        return "burst"

    @property
    def band(self) -> Band:
        return BAND

    @property
    def floor(self) -> float:
        return FLOOR

    @property
    def fewest_detectors(self) -> int:
        return 2

    @property
    def chunk_boundaries(self) -> list[float]:
        return self.model.cuts if self.model else []


@dataclass(frozen=True, eq=False)
class _Pairs(Columns):
    """The pairs of all the bursts. Columns of shape (n, detectors) are in the network's order."""

    burst: np.ndarray  # its index
    pair: np.ndarray  # the row of that burst's `pairs`
    slide: np.ndarray
    slides: np.ndarray
    time: np.ndarray  # GPS, of the peak in the leading detector
    times: np.ndarray  # (n, detectors)
    snr: np.ndarray  # (n, detectors)
    chisq: np.ndarray  # (n, detectors); it is the network's, and so the same in each
    inputs: np.ndarray  # records of `BURST_INPUTS`

    @classmethod
    def of(cls, bursts: list[Burst], data: ConditionedChunk) -> Self:
        whole, shape = np.empty(0, int), (0, len(data.network))
        gps, single, inputs = (
            np.empty(shape),
            np.empty(shape, np.float32),
            np.empty(0, BURST_INPUTS),
        )
        tables = [cls(whole, whole, whole, whole, gps[:, 0], gps, single, single, inputs)]
        for index, burst in enumerate(bursts):
            pairs, as_in_network = burst.pairs, np.argsort(burst.found.order)
            times = data.gps(pairs.sample) + burst.properties.peak
            chisq = np.broadcast_to(burst.coherence.chisq[:, None], times.shape)
            table = cls(
                burst=np.full(len(pairs), index),
                pair=np.arange(len(pairs)),
                slide=pairs.slide,
                slides=pairs.slides,
                time=times[:, 0],
                times=times[:, as_in_network],
                snr=np.abs(pairs.z[:, as_in_network]).astype(np.float32),
                chisq=chisq.astype(np.float32),
                inputs=burst.inputs(),
            )
            tables.append(table)
        return cls.concatenate(tables)


def _measure(burst: Burst, pair: int) -> tuple[float, ...]:
    """Return the `BURST_COLUMNS` of one pair, but for W."""
    waveform, coherence = burst.trigger.waveforms[burst.pairs.waveform[pair]], burst.coherence
    frames, snr = burst.found.frames[0], abs(burst.pairs.z[pair, 0])
    properties = Properties.of(waveform, frames)
    return (
        properties.central_frequency,
        properties.bandwidth,
        properties.duration,
        hrss(waveform, snr, frames),
        coherence.coherent_energy[pair],
        coherence.null_energy[pair],
        coherence.network_correlation[pair],
        coherence.eta0[pair],
    )


def _snapshots(data: ConditionedChunk, burst: Burst, pair: int, time: float) -> Snapshots:
    """Return each detector's data around a pair, with the waveform as it is reconstructed there."""
    pairs, rows = burst.pairs, []
    waveform = burst.trigger.waveforms[pairs.waveform[pair]]
    for name, own in zip(data.network, np.argsort(burst.found.order), strict=True):
        frames, sample = burst.found.frames[own], pairs.sample[pair, own]
        fitted = frames.whitened(waveform, pairs.z[pair, own])
        first = sample - len(fitted) // 2
        rows.append(reconstruction_row(frames.data, name, fitted, first, data.start, time))
    return Snapshots.concatenate(rows)
