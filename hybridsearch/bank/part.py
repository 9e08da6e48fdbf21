"""The templates of a bank that are filtered in one way. A bank has a part for each kind."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hybridsearch.bank.expansion import Curves, Expansion
from hybridsearch.bank.matches import InnerProduct, time_at_nodes
from hybridsearch.physics.band import Band


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """The few coarse templates that are filtered everywhere, and the sub-bank tried around each."""

    amplitude: Curves  # (coarse, nodes), of the coarse templates, on any scale
    phase: Curves  # (coarse, nodes), rad
    neighbours: np.ndarray  # (coarse, n): the templates of each one's sub-bank, the nearest first

    def __len__(self) -> int:
        return len(self.neighbours)


@dataclass(frozen=True, eq=False)
class Part:
    """Short or long templates, with everything that a search needs to know of them.

    Short templates hold their waveforms as arrays, and long ones as an `Expansion`.
    """

    band: Band
    inner_product: InnerProduct  # the frequency nodes, and the noise that the bank was placed for
    rows: np.ndarray  # (templates,), where each is in the bank
    binaries: np.ndarray  # (templates, 4): mass1, mass2, spin1z, spin2z
    prior: np.ndarray  # (templates,), shares of the detections expected with the whole bank
    amplitude: Curves  # (templates, nodes), 1/Hz, face-on at 1 Mpc
    phase: Curves  # (templates, nodes), rad
    merger_time: np.ndarray  # (templates,), s after the time that the phase refers to
    coarse: Hierarchy

    def __len__(self) -> int:
        return len(self.binaries)

    @property
    def is_long(self) -> bool:
        return isinstance(self.phase, Expansion)

    @cached_property
    def delay(self) -> Curves:
        """When each template passes each node, in s; shape (templates, nodes)."""
        nodes = self.inner_product.frequencies
        if isinstance(self.phase, Expansion):
            return replace(self.phase, basis=time_at_nodes(self.phase.basis, nodes).astype("f4"))
        return time_at_nodes(self.phase, nodes)

    @cached_property
    def duration(self) -> np.ndarray:
        """Seconds from the start frequency to merger."""
        if isinstance(self.delay, Expansion):
            return self.merger_time - self.delay.coordinates @ self.delay.basis[:, 0]
        return self.merger_time - self.delay[:, 0]

    @cached_property
    def lead(self) -> int:
        """The seconds of data that the longest template needs before a merger."""
        return int(np.ceil(self.duration.max())) + 1
