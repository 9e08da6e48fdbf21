"""What a trigger stage is given, and what it must provide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hybridsearch.backend.base import Backend
from hybridsearch.coincidence.slides import ChunkSlides
from hybridsearch.conditioning.condition import Conditioned
from hybridsearch.conditioning.transients import MergerTest
from hybridsearch.physics.band import Band
from hybridsearch.stages.events import Findings


@dataclass(frozen=True, eq=False)
class Workspace:
    """A worker's back end, and what the stages keep there from one chunk to the next."""

    backend: Backend
    cache: dict[Any, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class ConditionedChunk:
    """The whitened strain of a network of detectors, over a time with no long gap."""

    network: tuple[str, ...]  # the detectors' names
    strain: list[Conditioned]  # in the same order
    start: float  # GPS time of their first sample
    searched: tuple[float, float]  # GPS times between which events are wanted
    workspace: Workspace

    @property
    def sample_rate(self) -> int:
        return self.strain[0].sample_rate

    def gps(self, samples: np.ndarray) -> np.ndarray:
        """Return the GPS times of samples."""
        return self.start + samples / self.sample_rate


class TriggerStage(ABC):
    """One way of finding events, such as matched filtering with one bank.

    A stage is sent to the workers and is fingerprinted for resuming. So it must be a small frozen
    dataclass, which holds paths in place of large data.
    """

    @property
    @abstractmethod
    def name(self) -> str:
        """The name by which the summary calls it."""

    @property
    @abstractmethod
    def band(self) -> Band:
        """Its sample rate, and the lowest frequency that it needs. It may be given lower ones."""

    @property
    @abstractmethod
    def floor(self) -> float:
        """The ranking statistic above which it reports events."""

    @abstractmethod
    def find_events(
        self, data: ConditionedChunk, slides: ChunkSlides, keep_features: bool
    ) -> Findings:
        """Return the events in zero lag and in each of the slides, clustered in time.

        Their statistic must be on the scale of eta0, since the loudest of all the stages' events
        at one time is the one that is kept. Training asks to `keep_features`.
        """

    def merger_test(self, workspace: Workspace) -> MergerTest | None:
        """Return the test that tells a loud signal from a loud glitch, which is then inpainted.

        A stage that has no such test is given strain with every loud transient still in it.
        """
        return None

    @property
    def fewest_detectors(self) -> int:
        """The size of the smallest network in which it can find anything."""
        return 1

    @property
    def lead(self) -> int:
        """The seconds of data that its longest signal needs before the event's time."""
        return 1

    @property
    def time_offsets(self) -> tuple[float, float]:
        """The least and most seconds by which an event's time follows its trigger's sample."""
        return 0.0, 0.0

    @property
    def chunk_boundaries(self) -> list[float]:
        """The GPS times that no chunk may cross, because events are ranked differently there."""
        return []
