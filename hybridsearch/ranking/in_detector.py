"""Candidates as one detector saw them, which is what the features are computed from."""

import functools
from dataclasses import dataclass

import numpy as np

from hybridsearch.coincidence.candidates import Candidates
from hybridsearch.filtering.repeats import once_each
from hybridsearch.filtering.stream import Stream
from hybridsearch.ranking.residual import Residual, measure_residual


@dataclass(frozen=True, eq=False)
class InDetector:
    """Some candidates and one of their detectors. Each property has an entry for each candidate."""

    candidates: Candidates
    stream: Stream
    index: int  # of the detector, in the candidates' columns

    def own(self, column: str) -> np.ndarray:
        """Return this detector's part of a column of `Candidates` with the shape (n, detectors)."""
        return getattr(self.candidates, column)[:, self.index]

    @property
    def sample(self) -> np.ndarray:
        return self.own("sample")

    @property
    def snr(self) -> np.ndarray:
        return np.abs(self.own("z"))

    @property
    def filter_index(self) -> np.ndarray:
        return self.candidates.filter_index

    @property
    def template(self) -> np.ndarray:
        """The index of the template in the bank."""
        return self.stream.filters.template[self.filter_index]

    @property
    def binary(self) -> np.ndarray:
        """The template's mass1, mass2, spin1z and spin2z, shape (4, n)."""
        return self.stream.filters.part.binaries[self.template].T

    @property
    def duration(self) -> np.ndarray:
        """The template's seconds from the start frequency to merger."""
        return self.stream.filters.part.duration[self.template]

    @functools.cached_property
    def sensitivity(self) -> np.ndarray:
        """The template's optimal SNR at that time, over that in the bank's noise."""
        return self.stream.sensitivity.at(self.filter_index, self.sample)

    @functools.cached_property
    def residual(self) -> Residual:
        """What is left around the candidate once its template is subtracted."""
        measure = functools.partial(measure_residual, self.stream)
        return once_each(self.stream.backend, measure, self.filter_index, self.sample)
