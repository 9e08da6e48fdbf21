"""A detector's strain, readable in pieces wherever it is kept."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Series(ABC):
    """Evenly sampled strain from one detector. Instances travel to workers by pickle."""

    detector: str
    start: float  # GPS time of the first sample
    rate: int  # samples per second
    length: int  # samples

    @property
    def end(self) -> float:
        """GPS time just after the last sample."""
        return self.start + self.length / self.rate

    def index(self, time: float) -> int:
        """The sample nearest to a GPS time."""
        return round((time - self.start) * self.rate)

    def crop(self, start: float, end: float) -> "ArraySeries":
        """The samples between two GPS times, read into memory."""
        first, stop = max(self.index(start), 0), min(self.index(end), self.length)
        samples = self.read(first, stop) if first < stop else np.empty(0)
        begins = self.start + first / self.rate
        return ArraySeries(self.detector, begins, self.rate, len(samples), samples)

    @abstractmethod
    def read(self, first: int, stop: int) -> np.ndarray:
        """Samples `first` to `stop - 1`, as float64; 0 <= first < stop <= length."""


@dataclass(frozen=True, eq=False)
class ArraySeries(Series):
    """Strain held in memory."""

    samples: np.ndarray

    def read(self, first: int, stop: int) -> np.ndarray:
        return self.samples[first:stop].astype(np.float64)


@dataclass(frozen=True, eq=False)
class JoinedSeries(Series):
    """Series on one sampling grid that touch or overlap. Where both have data the first wins."""

    parts: tuple[Series, ...]

    def read(self, first: int, stop: int) -> np.ndarray:
        samples = np.full(stop - first, np.nan)
        for part in self.parts:
            offset = self.index(part.start)
            low, high = max(first, offset), min(stop, offset + part.length)
            if low < high:
                piece = samples[low - first : high - first]
                np.copyto(piece, part.read(low - offset, high - offset), where=np.isnan(piece))
        return samples


def join(series: list[Series]) -> list[Series]:
    """Merge one detector's series wherever one continues another; the result is in time order."""
    runs: list[list[Series]] = []
    for part in sorted(series, key=lambda part: part.start):
        if runs and _continues(runs[-1], part):
            runs[-1].append(part)
        else:
            runs.append([part])
    return [_joined(run) for run in runs]


def _continues(run: list[Series], part: Series) -> bool:
    offset = (part.start - run[0].start) * part.rate
    on_grid = part.rate == run[0].rate and abs(offset - round(offset)) < 0.05
    return on_grid and part.start < max(other.end for other in run) + 0.5 / part.rate


def _joined(run: list[Series]) -> Series:
    head = run[0]
    length = max(head.index(part.end) for part in run)
    if len(run) == 1:
        return head
    return JoinedSeries(head.detector, head.start, head.rate, length, tuple(run))
