"""An event's template as one detector saw it: when it passed each frequency, and with what gain."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline

from hybridsearch.bank.expansion import Curves
from hybridsearch.filtering.stream import Stream
from hybridsearch.strain.segments import contains

_IN_HOLE = 1e-6  # not zero, so that a template that is wholly inpainted still has a norm


@dataclass(frozen=True, eq=False)
class Track:
    """A template that peaks at a sample of a stream. Its methods take frequencies in Hz."""

    stream: Stream
    template: int
    sample: int

    def amplitude(self, frequencies: np.ndarray) -> np.ndarray:
        """Return |h| in 1/Hz, face-on at 1 Mpc."""
        return self._interpolated(self.stream.filters.part.amplitude, frequencies)

    def phase(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the phase, cubic between the nodes, as straight lines would smear a long chirp."""
        nodes = self.stream.filters.nodes
        return self._spline(np.log(frequencies.clip(nodes[0], nodes[-1])))

    def delay(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the seconds after `sample` at which the template passes each frequency."""
        return self._interpolated(self.stream.filters.part.delay, frequencies)

    def presence(self, frequencies: np.ndarray) -> np.ndarray:
        """Return one, or next to zero where it passes in a hole or before the data begin."""
        return np.where(contains(self.stream.data.missing, self._passing(frequencies)), _IN_HOLE, 1)

    def gain(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the factor by which the drift correction multiplied it at each frequency."""
        drift, passing = self.stream.data.drift, self._passing(frequencies).clip(0, self.sample)
        return np.vecdot(drift.gain_at(passing), drift.shares(frequencies).T)

    @cached_property
    def _spline(self) -> CubicSpline:
        """The phase as a function of ln f."""
        filters = self.stream.filters
        return CubicSpline(np.log(filters.nodes), filters.part.phase[self.template])

    def _passing(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the sample at which it passes each frequency."""
        return self.sample + np.rint(self.delay(frequencies) * self.stream.sample_rate).astype(int)

    def _interpolated(self, curves: Curves, frequencies: np.ndarray) -> np.ndarray:
        return np.interp(frequencies, self.stream.filters.nodes, curves[self.template])
